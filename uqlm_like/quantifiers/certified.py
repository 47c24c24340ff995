"""The file with a certified threshold, and the way to score that it was certified for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

from uqlm_like.collectors.setup import ChatModel, Setup
from uqlm_like.engine.provenance import Provenance
from uqlm_like.engine.recipe import keys_of
from uqlm_like.engine.run import Run
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence, Record
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.llm.fingerprint import name_of
from uqlm_like.llm.peers import Peer, named_peers
from uqlm_like.needs import Need
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.grounded import GroundedUQ
from uqlm_like.quantifiers.inputs import each_row
from uqlm_like.quantifiers.options import QuantifierOptions, read_options
from uqlm_like.quantifiers.presets import BlackBoxUQ, WhiteBoxUQ
from uqlm_like.reuse import Key, differences
from uqlm_like.settings import Sampling, Settings
from uqlm_like.storage import PathLike, read_record, write_record

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

_FORMAT, _VERSION = "uqlm_like guard", 1
_CODE_OPTIONS = ("postprocessor", "nli", "claim_decomposition_llm")

PresetName = Literal["WhiteBoxUQ", "GroundedUQ", "BlackBoxUQ"]


class Preset(Record):
    """A quantifier's class and its scorers, by name."""

    name: PresetName
    scorers: tuple[str, ...] | None = None

    def build(self, llm: ChatModel | None, **options: Any) -> Quantifier:
        if self.name == "GroundedUQ":
            return GroundedUQ(llm, **options)
        kind = BlackBoxUQ if self.name == "BlackBoxUQ" else WhiteBoxUQ
        return kind(llm, self.scorers, **options)


class SavedPeer(Record):
    name: str
    model: str | None
    """None where its answers came from a log, which does not say what wrote them."""


class CertifiedFile(Record):
    """JSON with no code, key, address, prompt or answer in it, apart from the system prompt."""

    format: str = _FORMAT
    version: int = _VERSION
    certificate: Certificate
    preset: Preset
    settings: Settings
    peers: tuple[SavedPeer, ...] = ()
    code: dict[str, str]
    """The names of the functions and helper models in use, which the caller passes again."""
    signature: Key
    """What the scores are made from, with the version of each algorithm and local model."""

    @classmethod
    def of(cls, preset: Preset, uq: Quantifier, certificate: Certificate) -> CertifiedFile:
        """`uq` is what `preset` built, with the peers whose answers the certified rows had."""
        resources = uq.recipe.resources
        asked = {peer.name: name_of(peer.llm) for peer in resources.peers}
        return cls(
            certificate=certificate.replace(model=name_of(uq.llm)),
            preset=preset,
            settings=uq.settings,
            peers=tuple(SavedPeer(name=name, model=asked.get(name)) for name in uq.peer_names),
            code={option: name for option, name in resources.names().items() if name},
            signature=_signature(uq, certificate.sampling),
        )

    def write(self, path: PathLike) -> None:
        write_record(self, path)


class _CertifiedQuantifier(Quantifier):
    """Refuses to score otherwise than its threshold was certified for."""

    def start(self, num_responses: int | None = None, **options: Any) -> Run:
        self._count(num_responses)
        return super().start(num_responses, **options)

    def start_on(
        self,
        evidence: Sequence[Evidence],
        num_responses: int | None = None,
        config: RunnableConfig | None = None,
        origin: Provenance | None = None,
    ) -> Run:
        count = self._count(num_responses)
        each_row(lambda row: self._checked(row, count), evidence)
        return super().start_on(evidence, count, config, origin)

    def _count(self, wanted: int | None) -> int | None:
        """The certified number of samples, or None where no scorer reads any."""
        if Need.SAMPLES not in self.scoring.needs:
            return wanted
        count = self.sampling.num_responses
        if wanted not in (None, count):
            raise InputError(f"The threshold holds for num_responses={count}, not {wanted}.")
        return count

    def _checked(self, row: Evidence, count: int | None) -> Evidence:
        if row.answer is None or row.answer.is_blank:
            return row
        given, can_ask = len(row.samples), bool(row.prompt or row.messages)
        is_topped_up = can_ask and self.llm is not None and given < (count or 0)
        if count is not None and given != count and not is_topped_up:
            raise InputError(f"the threshold holds for {count} samples, and it has {given}")
        peers = {*(row.peers or ()), *(peer.name for peer in self.recipe.resources.peers)}
        if peers != set(self.peer_names):
            raise InputError(
                f"the threshold holds for the peers {list(self.peer_names)}, and it has "
                f"{sorted(peers)}"
            )
        return row


def load_certified(
    path: PathLike, llm: ChatModel | None = None, **options: Unpack[QuantifierOptions]
) -> Quantifier:
    """The quantifier in a file from `uqlm-like evaluate`. Its `threshold` is the certificate.

    It scores as the certified rows were scored. Whatever would change that is an error.

    Args:
        llm: The model that wrote the logged answers. Scoring given answers may need none.
        options: Limits and `device`; and `peers` and `nli`, if the certified scores used them.
    """
    saved = read_record(CertifiedFile, _FORMAT, _VERSION, path)
    certificate = saved.certificate
    certificate.check_model(name_of(llm))
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    given["peers"] = _as_certified(named_peers(given.get("peers")), saved.peers, path)
    settings = {**dict(saved.settings), **given}
    resources, _ = read_options(settings)
    if changed := differences(dict(saved.settings), dict(resources.settings)):
        raise InputError(
            f"The threshold in {path} holds only for the `{changed[0]}` that is saved there. Leave "
            "that option out, or certify again."
        )
    for option in _CODE_OPTIONS:
        if (used := saved.code.get(option)) != resources.names()[option]:
            remedy = f"with {option}={used}. Pass it again" if used else f"without `{option}`"
            raise InputError(f"The threshold in {path} was certified {remedy}.")

    built = saved.preset.build(llm, **settings).with_given_peers(peer.name for peer in saved.peers)
    recipe = replace(built.recipe, sampling=certificate.sampling or built.sampling)
    uq = _CertifiedQuantifier(llm, recipe, built.client)
    now = _signature(uq, certificate.sampling)
    if changed := [n for n in saved.signature | now if saved.signature.get(n) != now.get(n)]:
        raise InputError(
            f"This release would not score as the rows behind {path} were scored: the {changed[0]} "
            "differs. Run `uqlm-like evaluate` again; it keeps the replies that it paid for."
        )
    uq.threshold = certificate
    return uq


def _as_certified(given: Sequence[Peer], saved: Sequence[SavedPeer], path: PathLike) -> list[Peer]:
    """The caller's peers under their certified names. Given answers need no peers to ask."""
    if not given:
        return []
    models = [name_of(peer.llm) for peer in given]
    if len(given) != len(saved) or any(
        peer.model not in (None, model) for peer, model in zip(saved, models, strict=True)
    ):
        wanted = [peer.model or peer.name for peer in saved]
        raise InputError(
            f"The threshold in {path} was certified with the peers {wanted}, in that order, and "
            f"does not hold for {models}."
        )
    return [replace(peer, name=old.name) for peer, old in zip(given, saved, strict=True)]


def _signature(uq: Quantifier, sampling: Sampling | None) -> Key:
    """Models are compared by name elsewhere, so their options and the peers are left out here."""
    count = (sampling or uq.sampling).num_responses
    resources = replace(uq.recipe.resources, peers=())
    keys = keys_of(Setup(resources, uq.plan(count), uq.client))
    return {"confidence": uq.scoring.for_samples(count).description} | {
        f"{part} of {piece}": value
        for piece, key in keys.items()
        for part, value in key.items()
        if not part.endswith(" options")
    }
