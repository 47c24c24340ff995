"""One prompt's outcome."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from uqlm_like.evidence import Evidence, Record
from uqlm_like.scorers.claims import ScoredClaim
from uqlm_like.scorers.columns import LEADING_COLUMNS, REFINED_COLUMNS, trailing_columns
from uqlm_like.scorers.fields import ScoredField
from uqlm_like.scorers.refining import Refined
from uqlm_like.scorers.semantic import EntropyForm


def _commonest(texts: Sequence[str]) -> str:
    return max(texts, key=texts.count)


@dataclass(frozen=True)
class Meaning:
    """Samples that say the same thing."""

    members: tuple[str, ...]
    share: float
    has_answer: bool
    """Whether the greedy answer means this too."""

    @property
    def text(self) -> str:
        """The commonest wording."""
        return _commonest(self.members)


class Row(Record):
    """The answer to one prompt, its scores, and the evidence behind them."""

    index: int
    """The prompt's position in the run's input."""
    confidence: float
    """In [0, 1], higher is surer. NaN where it could not be computed."""
    scores: dict[str, float]
    error: str | None
    """Why a score is NaN."""
    evidence: Evidence
    semantic_entropy_form: EntropyForm | None = None
    """Whether likelihoods or counts weighed the clusters; None without clusters."""
    claims: tuple[ScoredClaim, ...] = ()
    """Empty unless the answer was scored claim by claim."""
    refined: Refined | None = None
    fields: tuple[ScoredField, ...] = ()
    """Empty unless the answer is JSON, a tool call or code."""
    label_probabilities: dict[str, float] = Field(default_factory=dict)
    """With `labels`, each one's share of the samples, or its probability in the one reply."""

    @property
    def prompt(self) -> str:
        return self.evidence.prompt

    @property
    def response(self) -> str | None:
        """The greedy answer; None if its request failed."""
        return self.evidence.answer.text if self.evidence.answer else None

    @property
    def final_answer(self) -> str | None:
        """The label, or the part of `response` that answers. None for an open-ended text."""
        return self.evidence.answer.final_answer if self.evidence.answer else None

    @property
    def declined(self) -> bool:
        """Whether the model said that it does not know, or will not answer."""
        return self.evidence.shape == "declined"

    @property
    def refined_response(self) -> str | None:
        """The answer without its doubtful claims, where `LongTextUQ` was asked for that."""
        return self.refined.text if self.refined else None

    @property
    def refined_confidence(self) -> float:
        return self.refined.confidence if self.refined else math.nan

    @property
    def sampled_responses(self) -> list[str]:
        return [sample.text for sample in self.evidence.samples]

    @property
    def num_samples(self) -> int:
        return len(self.evidence.samples)

    @property
    def input_tokens(self) -> int:
        return self.evidence.usage.input_tokens

    @property
    def output_tokens(self) -> int:
        return self.evidence.usage.output_tokens

    @property
    def truncated(self) -> bool:
        """Whether the greedy answer was cut off by a token limit."""
        return self.evidence.answer is not None and self.evidence.answer.truncated

    @property
    def greedy(self) -> bool | None:
        """False when the model would not take temperature 0; None for an answer that was given."""
        return self.evidence.greedy

    def _by_meaning(self) -> list[tuple[list[str], bool]]:
        """The samples' texts in groups, largest first, and whether each is the answer's."""
        evidence = self.evidence
        labels: Sequence[object]
        own: object
        if evidence.clusters:
            labels, own = evidence.clusters.of_samples, evidence.clusters.of_answer
        else:
            labels = [sample.as_compared().identity for sample in evidence.samples]
            own = evidence.answer.as_compared().identity if evidence.answer else None
        groups: dict[object, list[str]] = {}
        for label, sample in zip(labels, evidence.samples, strict=True):
            groups.setdefault(label, []).append(sample.text)
        found = [(texts, label == own) for label, texts in groups.items()]
        return sorted(found, key=lambda group: (-len(group[0]), not group[1]))

    @property
    def meanings(self) -> list[Meaning]:
        """The samples by meaning, largest first; by wording where no scorer clustered them."""
        return [Meaning(tuple(t), len(t) / self.num_samples, own) for t, own in self._by_meaning()]

    @property
    def majority_response(self) -> str | None:
        """A sample with the commonest meaning. `confidence` is not about this one."""
        texts = self.sampled_responses
        if not texts:
            return None
        if 2 * texts.count(commonest := _commonest(texts)) > len(texts):
            return commonest
        largest, _ = self._by_meaning()[0]
        return _commonest(largest)

    def to_dict(self) -> dict[str, Any]:
        """The columns of `UQResult.to_df()`."""
        return {
            **{name: getattr(self, name) for name in LEADING_COLUMNS},
            **self.scores,
            **{name: getattr(self, name) for name in trailing_columns(self.scores)},
            **{name: getattr(self, name) for name in (REFINED_COLUMNS if self.refined else ())},
        }

    def __eq__(self, other: object) -> bool:
        # Through JSON, so that a row with NaN in it equals its own copy.
        return isinstance(other, Row) and self.model_dump_json() == other.model_dump_json()

    def __hash__(self) -> int:
        return hash((self.index, self.prompt, self.response))

    def __repr__(self) -> str:
        error = f", error={self.error!r}" if self.error else ""
        texts = f"prompt={self.prompt[:80]!r}, response={self.response!r}"
        return f"Row({texts}, confidence={self.confidence:.3f}{error})"

    __str__ = __repr__

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        from uqlm_like.display import row_html

        return row_html(self)
