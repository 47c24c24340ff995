"""Sparing the NLI model the pairs of final answers that have nothing to do with each other.

Most wrong samples are simply another name. A small embedding model sees that at a twentieth of the
cost, and it reads each answer once, where the NLI model reads each pair.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from uqlm_like.collectors.meaning import Comparer
from uqlm_like.collectors.setup import Setup
from uqlm_like.evidence import DIFFERENT, Relation
from uqlm_like.local.loading import load_embedder
from uqlm_like.parts.language import FUNCTION_WORDS
from uqlm_like.parts.wording import stems_of
from uqlm_like.settings import DEFAULT_EMBEDDING_MODEL, DEFAULT_NLI_MODEL

if TYPE_CHECKING:
    from uqlm_like.local.embeddings import Vector

# The limits were set for this model, on the tuning rows of benchmarks/screening.py.
_MODEL = DEFAULT_EMBEDDING_MODEL
_LEAST_RELATED_COSINE = 0.4
_LEAST_SIMILAR_SPELLING = 0.6
_LONGEST_SCREENED = 200
_FUNCTION_STEMS = stems_of(" ".join(FUNCTION_WORDS["en"]))


def _screens(setup: Setup) -> bool:
    """Another judge was chosen for what it knows, so it sees every pair."""
    is_default = setup.resources.nli is None and setup.settings.nli_model_name == DEFAULT_NLI_MODEL
    return is_default and setup.settings.compare == "auto"


def screened(comparer: Comparer, setup: Setup) -> Comparer | None:
    """One row's comparer behind a screen, or None if this run has no screen."""
    return _Screened(comparer, setup.resources.device) if _screens(setup) else None


async def load_screening_model(setup: Setup) -> None:
    if _screens(setup):
        await load_embedder(_MODEL, setup.resources.device)


def _is_readable(text: str) -> bool:
    """The embedding model knows the Latin script only."""
    return len(text) <= _LONGEST_SCREENED and all(c < "\u0250" for c in text if c.isalpha())


def _look_unrelated(first: str, second: str) -> bool:
    """Whether two texts share no word, and neither could be the other misspelt."""
    if not (_is_readable(first) and _is_readable(second)):
        return False
    if stems_of(first) & stems_of(second) - _FUNCTION_STEMS:
        return False
    one, other = sorted([first.lower(), second.lower()])  # the ratio depends on the order
    return SequenceMatcher(a=one, b=other, autojunk=False).ratio() < _LEAST_SIMILAR_SPELLING


class _Screened:
    """A `Comparer` for English answers that passes on only the pairs that may agree."""

    def __init__(self, comparer: Comparer, device: str | None) -> None:
        self._comparer, self._device = comparer, device
        self._vectors: dict[str, Vector] = {}

    async def relate(self, question: str, pairs: Sequence[tuple[str, str]]) -> list[Relation]:
        found = dict.fromkeys(await self._unrelated(pairs), DIFFERENT)
        if others := [pair for pair in pairs if pair not in found]:
            found.update(zip(others, await self._comparer.relate(question, others), strict=True))
        return [found[pair] for pair in pairs]

    async def _unrelated(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        suspects = [pair for pair in pairs if _look_unrelated(*pair)]
        if new := sorted({text for pair in suspects for text in pair} - self._vectors.keys()):
            model = await load_embedder(_MODEL, self._device)
            self._vectors.update(zip(new, await model.embed(new), strict=True))
        return [
            (first, second)
            for first, second in suspects
            if self._vectors[first] @ self._vectors[second] < _LEAST_RELATED_COSINE
        ]
