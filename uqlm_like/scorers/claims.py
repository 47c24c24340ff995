"""Scorers of how well the references bear out each claim of an answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Record, Relation
from uqlm_like.needs import Need, with_prerequisites
from uqlm_like.scorers.base import Scorer
from uqlm_like.scorers.judges import AGGREGATIONS
from uqlm_like.scorers.registry import register
from uqlm_like.scorers.support import claim_support

ByClaim = Callable[[Evidence], list[float]]


class Measure(NamedTuple):
    """One way to score each claim."""

    values: ByClaim
    confidences: ByClaim
    """The values as they count towards a claim's confidence."""


def _entailment(relation: Relation) -> float:
    return relation.entailment


def _noncontradiction(relation: Relation) -> float:
    return relation.noncontradiction


def _contrast(relation: Relation) -> float:
    decided = relation.entailment + (1 - relation.noncontradiction)
    return relation.entailment / decided if decided > 0 else 0.5


def _mean_over_samples(formula: Callable[[Relation], float], evidence: Evidence) -> list[float]:
    support = evidence.require(evidence.support, Need.SUPPORT)
    return [fmean(map(formula, relations)) for relations in support]


def _silence_counts_half(formula: Callable[[Relation], float]) -> Measure:
    def capped(relation: Relation) -> float:
        return min(formula(relation), relation.closeness)

    return Measure(partial(_mean_over_samples, formula), partial(_mean_over_samples, capped))


_mean_entailment = partial(_mean_over_samples, _entailment)
MEASURES = {
    "support": Measure(claim_support, claim_support),
    "entailment": Measure(_mean_entailment, _mean_entailment),
    "noncontradiction": _silence_counts_half(_noncontradiction),
    "contrasted_entailment": _silence_counts_half(_contrast),
}


def aggregate(aggregation: str, values: list[float]) -> float:
    """An answer's score from those of its claims. One that asserts nothing cannot be wrong."""
    return AGGREGATIONS[aggregation](values) if values else 1.0


@dataclass(frozen=True)
class _Column:
    measure: str
    aggregation: str

    def __call__(self, evidence: Evidence) -> float:
        return aggregate(self.aggregation, MEASURES[self.measure].values(evidence))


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
    trusted: tuple[str, ...] = ("support",)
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
        return aggregate(self.aggregation, self._confidences(evidence))

    def _confidences(self, evidence: Evidence) -> list[float]:
        by_measure = [MEASURES[name].confidences(evidence) for name in self.trusted]
        return [fmean(own) for own in zip(*by_measure, strict=True)]

    def claims(self, evidence: Evidence) -> tuple[ScoredClaim, ...]:
        """Each claim, with NaN for what cannot be computed. The row's `error` says why."""
        claims, answer = evidence.claims, evidence.answer
        if not claims or answer is None:
            return ()

        def attempt(by_claim: ByClaim) -> list[float]:
            try:
                return by_claim(evidence)
            except Unscorable:
                return [math.nan] * len(claims)

        scores = {name: attempt(MEASURES[name].values) for name in self.columns}
        confidences = attempt(self._confidences)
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
