"""What a collector is, and the decorator that registers one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence, Set
from typing import Any, ClassVar, TypeVar

from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.setup import Setup
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need, declare, prerequisites
from uqlm_like.reuse import Key, differences


class Collector(ABC):
    """One kind of evidence: how to fetch it, what makes it, and what it costs.

    Subclass it and decorate the class with `@collector`. A scorer can then list `makes` among its
    `needs`, and read the piece with `evidence.piece(makes)`.
    """

    makes: ClassVar[str]
    """The name of the piece. Its requests are billed under this name, unless `purpose` is set."""
    rests_on: ClassVar[Sequence[str]] = ()
    """The pieces that it is made from, besides the answer. A `Need` declares its own."""
    settings: ClassVar[Sequence[str]] = ()
    """The names of the settings that shape it."""
    version: ClassVar[int] = 1
    """Raise this when the algorithm changes, so that stored pieces are made again."""
    purpose: ClassVar[str] = ""
    local_model: ClassVar[str] = ""
    """The local model that it runs. Collectors that share one take turns, and share its work."""
    waits_for_all_samples: ClassVar[bool] = False
    """Whether it costs too much to be fetched again in each round of adaptive sampling."""
    compares_parts: ClassVar[bool] = False
    """Whether it reads the replies' `parts`, so that it is made again when those change."""

    @abstractmethod
    async def fetch(self, draft: Draft) -> Any:
        """The piece for `draft.evidence`. Raise `Unscorable` if this row cannot have one."""

    def key(self, setup: Setup) -> Key:
        """All that makes the piece, apart from the row's own texts. It must hold no secret."""
        return {"version": self.version, **setup.settings.key(*self.settings)}

    def inputs(self, evidence: Evidence) -> list[Any]:
        """The parts of a row that the piece is made from."""
        bases = prerequisites(self.makes)
        replies = [evidence.answer, *(evidence.samples if Need.SAMPLES in bases else ())]
        texts: list[Any] = [reply and reply.compared_text for reply in replies]
        if self.compares_parts and evidence.shape:
            texts += [reply and reply.parts for reply in replies]
        return [evidence.prompt, texts, *(evidence.piece(n) for n in bases if n in _collectors)]

    def first_samples(self, piece: Any, count: int) -> Any:
        """The piece as it would be with only the first `count` samples; None to make it again."""
        return None

    async def prepare(self, setup: Setup) -> None:  # noqa: B027 - most kinds have nothing to load
        """Load local models now, so that a wrong name fails before any request is paid for."""

    async def warm_up(self, setup: Setup) -> None:
        """Load all that `fetch` can come to need, also what `prepare` leaves until it is needed."""
        await self.prepare(setup)

    def check(self, rows: Sequence[Evidence], setup: Setup) -> None:  # noqa: B027
        """Raise `InputError` if the piece cannot be fetched for these given answers."""

    def is_missing(self, evidence: Evidence, setup: Setup) -> bool:
        return evidence.piece(self.makes) is None

    def differences(self, evidence: Evidence, setup: Setup) -> list[str]:
        """The options with which the row's piece was made otherwise than `setup` would make it."""
        return differences(evidence.keys.get(self.makes, {}), key_in(setup, self))

    def requests(self, evidence: Evidence, setup: Setup, sample_requests: int) -> int:
        """For a dry run, the LLM requests that `fetch` makes. The row may have no answer yet.

        Drawing all of the row's samples takes `sample_requests`.
        """
        return 0

    def generations(self, evidence: Evidence, needs: Set[str]) -> dict[str, int]:
        """For a cost table, the LLM replies that the piece took, by their purpose."""
        purpose, spent = self.purpose or self.makes, evidence.usage.by_purpose
        return {purpose: spent[purpose][0]} if purpose in spent else {}


C = TypeVar("C", bound=type[Collector])
_collectors: dict[str, Collector] = {}


def collector(kind: C) -> C:
    """Register a `Collector` class, so that scorers can ask for what it makes."""
    name = kind.makes
    if not isinstance(name, Need):
        if name in tuple(Need) or name in Evidence.model_fields:
            raise InputError(f"The name {name!r} is taken; give the evidence another.")
        declare(name, kind.rests_on)
    _collectors[name] = kind()
    return kind


def collectors_for(needs: Iterable[str] | None = None) -> list[Collector]:
    """The collectors of these needs, or all. Each comes after those that it rests on."""
    return [found for name, found in _collectors.items() if needs is None or name in needs]


def key_in(setup: Setup, kind: Collector) -> Key:
    return setup.once(kind, lambda: kind.key(setup))


def asked_last(needs: Iterable[str]) -> frozenset[str]:
    """Those of these needs that adaptive sampling leaves until the samples are complete."""
    late = {name for name, found in _collectors.items() if found.waits_for_all_samples}
    return frozenset(need for need in needs if need in late or late & {*prerequisites(need)})
