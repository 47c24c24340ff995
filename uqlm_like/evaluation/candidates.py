"""The ways of scoring a log that compete for its certificate, and the samples that they get.

These choices never look at the labels. If they did, the certificate would not hold.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, get_args

from uqlm_like.errors import InputError
from uqlm_like.evaluation.logs import Log
from uqlm_like.needs import LOGPROB_NEEDS, WHITE_BOX_NEEDS, Need
from uqlm_like.quantifiers.certified import Preset, PresetName
from uqlm_like.scorers import all_scorers, get_scorer
from uqlm_like.scorers.base import needs_of

_PRESETS: tuple[PresetName, ...] = get_args(PresetName)
_USUAL_SAMPLES = 5
_SHARE_WITH_ENOUGH = 0.95
_NOTHING_TO_SCORE_BY = (
    "The log has no samples, documents, peers' answers or logprobs to score its answers by. Add "
    "--model, so that samples are drawn from the model that wrote them. If the prompts hold the "
    "sources, add --scorers groundedness."
)


class Candidate(NamedTuple):
    name: str
    preset: Preset | None
    """None for the column `confidence` of the log, taken as it is."""

    @property
    def needs(self) -> frozenset[str]:
        return self.preset.build(None).scoring.needs if self.preset else frozenset()

    @property
    def hears_peers(self) -> bool:
        return not self.needs.isdisjoint({Need.SAMPLES, Need.PEERS})


EARLIER_CONFIDENCE = Candidate("confidence", None)


def _of_preset(name: PresetName) -> Candidate:
    return Candidate(name, Preset(name=name))


def _of_scorers(names: Sequence[str]) -> Candidate:
    """Their mean. Without a need for logprobs, none are asked for, as a log seldom has them."""
    for candidate in map(_of_preset, _PRESETS):
        if candidate.preset and set(candidate.preset.build(None).scorers) == set(names):
            return candidate
    is_white_box = needs_of(map(get_scorer, names)) & WHITE_BOX_NEEDS
    preset = Preset(name="WhiteBoxUQ" if is_white_box else "BlackBoxUQ", scorers=tuple(names))
    return Candidate(" and ".join(names), preset)


def named_candidates(names: Iterable[str], log: Log) -> list[Candidate]:
    """One for each scorer or preset that the user named."""
    found = []
    for name in names:
        if name == EARLIER_CONFIDENCE.name and log.has_confidence:
            found.append(EARLIER_CONFIDENCE)
        elif "+" in name or name in ("single", "all", "p_ik"):
            raise InputError(
                f"{name!r} is fitted to labels, so these labels cannot also certify it. In Python, "
                "EnsembleUQ.fit(..., max_error=) fits on one half and certifies on the other."
            )
        else:
            preset = next((each for each in _PRESETS if each.lower() == name.lower()), None)
            found.append(_of_preset(preset) if preset else _of_scorers([name]))
    if not found:
        raise InputError("--scorers is empty. Leave it out to score by what the log has.")
    return list(dict.fromkeys(found))


def usual_candidates(log: Log, *, has_model: bool, has_peers: bool) -> list[Candidate]:
    """One for each kind of evidence that there is, the cheapest first."""
    if log.earlier_columns:
        return [_as_scored_before(log, has_model=has_model)]
    can_compare = has_model or has_peers or log.mostly(lambda row: row.samples)
    is_usable: dict[PresetName, bool] = {
        "WhiteBoxUQ": log.mostly(lambda row: row.has(Need.LOGPROBS)),
        "GroundedUQ": log.has_documents,
        "BlackBoxUQ": can_compare,
    }
    if not any(is_usable.values()):
        own = " To certify its column 'confidence' as it is, add --scorers confidence."
        raise InputError(_NOTHING_TO_SCORE_BY + own * log.has_confidence)
    return [_of_preset(name) for name in _PRESETS if is_usable[name]]


def _as_scored_before(log: Log, *, has_model: bool) -> Candidate:
    """The scorers of an earlier `uqlm-like score`, if its output holds all that they read."""
    names = [name for name in log.earlier_columns if name in all_scorers()]
    if names != ["peer_agreement"]:
        names = [name for name in names if name != "peer_agreement"]
    if not names or "p_ik" in names:
        return EARLIER_CONFIDENCE
    candidate = _of_scorers(names)
    fixed = LOGPROB_NEEDS if has_model else LOGPROB_NEEDS | {Need.P_TRUE, Need.VERDICTS}
    is_whole = log.mostly(lambda row: all(map(row.has, candidate.needs & fixed)))
    return candidate if is_whole else EARLIER_CONFIDENCE


def sample_count(log: Log, wanted: int | None, *, has_model: bool, has_peers: bool) -> int:
    """The samples that every row is scored with, and that the guard will draw."""
    counts = sorted(len(row.samples) for row in log.evidence)
    if has_model:
        usual = Counter(filter(None, counts)).most_common(1)
        return (usual[0][0] if usual else _USUAL_SAMPLES) if wanted is None else wanted
    # A few short rows are left out, so that they do not cost all the others their samples.
    available = counts[int(len(counts) * (1 - _SHARE_WITH_ENOUGH))]
    count = available if wanted is None else wanted
    if count > available or not (count or has_peers):
        short = sum(own < max(count, 1) for own in counts)
        raise InputError(
            f"{short:,} of the {len(counts):,} labelled rows have "
            f"{f'fewer than {count}' if count > 1 else 'no'} samples. Add --model, so that the "
            "missing ones are drawn from the model that wrote the answers."
        )
    return count
