"""Scorers of how well the samples bear out each claim of an answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Need, Record, Relation, with_prerequisites
from uqlm_like.scorers.base import Scorer, register
from uqlm_like.scorers.judges import AGGREGATIONS


def _contrast(relation: Relation) -> float:
    decided = relation.entailment + (1 - relation.noncontradiction)
    return relation.entailment / decided if decided > 0 else 0.5


MEASURES: dict[str, Callable[[Relation], float]] = {
    "entailment": lambda relation: relation.entailment,
    "noncontradiction": lambda relation: relation.noncontradiction,
    "contrasted_entailment": _contrast,
}


def _unit(measure: str, relation: Relation) -> float:
    # A sample that is silent on a claim does not contradict it, but counts for a half at most.
    value = MEASURES[measure](relation)
    return value if measure == "entailment" else min(value, relation.closeness)


def _by_claim(evidence: Evidence, measure: Callable[[Relation], float]) -> list[float]:
    support = evidence.require(evidence.support, Need.SUPPORT)
    return [fmean(map(measure, relations)) for relations in support]


@dataclass(frozen=True)
class _Column:
    measure: str
    aggregation: str

    def __call__(self, evidence: Evidence) -> float:
        return AGGREGATIONS[self.aggregation](_by_claim(evidence, MEASURES[self.measure]))


class ScoredClaim(Record):
    """One claim of an answer, with its scores."""

    text: str
    confidence: float
    scores: dict[str, float]
    start: int | None
    end: int | None
    """Its sentence is `response[start:end]`. None if a postprocessor rewrote the answer."""
    removed: bool = False
    """Whether `refined_response` leaves it out."""


class ClaimScoring(Record):
    """How claims get their confidence, and the answer its own from theirs."""

    columns: tuple[str, ...] = tuple(MEASURES)
    trusted: tuple[str, ...] = ("entailment",)
    """The measures whose mean is a claim's confidence."""
    aggregation: str = "mean"
    threshold: float | None = None
    """Claims below it are removed from the refined answer. None asks for no such answer."""

    def scorers(self, prefix: str = "") -> list[Scorer]:
        needs = with_prerequisites(frozenset({Need.SUPPORT}))
        return [
            Scorer(prefix + name, _Column(name, self.aggregation), needs, to_unit=self._whole)
            for name in self.columns
        ]

    def _whole(self, _value: float, evidence: Evidence) -> float:
        # From the claims' confidences and not the column: a minimum of means is no mean of minima.
        return AGGREGATIONS[self.aggregation](_by_claim(evidence, self._confidence))

    def _confidence(self, relation: Relation) -> float:
        return fmean(_unit(measure, relation) for measure in self.trusted)

    def claims(self, evidence: Evidence) -> tuple[ScoredClaim, ...]:
        """Each claim, with NaN for what cannot be computed. The row's `error` says why."""
        claims, answer = evidence.claims, evidence.answer
        if not claims or answer is None:
            return ()

        def attempt(measure: Callable[[Relation], float]) -> list[float]:
            try:
                return _by_claim(evidence, measure)
            except Unscorable:
                return [math.nan] * len(claims)

        scores = {name: attempt(MEASURES[name]) for name in self.columns}
        confidences = attempt(self._confidence)
        offset = answer.text.rfind(answer.compared_text)
        return tuple(
            ScoredClaim(
                text=claim.text,
                confidence=confidences[place],
                scores={name: values[place] for name, values in scores.items()},
                start=claim.start + offset if offset >= 0 else None,
                end=claim.end + offset if offset >= 0 else None,
                removed=self.threshold is not None and not confidences[place] >= self.threshold,
            )
            for place, claim in enumerate(claims)
        )


for _measure in MEASURES:
    register(*ClaimScoring(columns=(_measure,), trusted=(_measure,)).scorers("claim_"))
