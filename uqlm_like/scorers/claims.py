"""Scorers of how well the references bear out each claim of an answer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Claim, Evidence, Record, Relation
from uqlm_like.needs import Need, with_prerequisites
from uqlm_like.parts.structure import answer_spans, overlaps, readable_structure
from uqlm_like.scorers.base import Scorer
from uqlm_like.scorers.grounding import Finding, claim_groundedness, finding_of
from uqlm_like.scorers.judges import AGGREGATIONS
from uqlm_like.scorers.registry import register
from uqlm_like.scorers.support import claim_support

ByClaim = Callable[[Evidence], list[float]]


class Measure(NamedTuple):
    """One way to score each claim."""

    values: ByClaim
    confidences: ByClaim
    """The values as they count towards a claim's confidence."""
    need: Need = Need.SUPPORT

    def claims(self, evidence: Evidence) -> Sequence[Claim]:
        """The claims that the values belong to."""
        if self.need == Need.SOURCE_CHECKS and evidence.source_checks is not None:
            return [check.claim for check in evidence.source_checks]
        return evidence.claims or ()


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
SAMPLE_MEASURES = {
    "support": Measure(claim_support, claim_support),
    "entailment": Measure(_mean_entailment, _mean_entailment),
    "noncontradiction": _silence_counts_half(_noncontradiction),
    "contrasted_entailment": _silence_counts_half(_contrast),
}
MEASURES = SAMPLE_MEASURES | {
    "groundedness": Measure(claim_groundedness, claim_groundedness, Need.SOURCE_CHECKS)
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
    verdict: Finding | None = None
    """What the sources say of it. This and the fields below are None without `groundedness`."""
    document: int | None = None
    """The position among the row's sources of the one that it was checked against."""
    metadata: dict[str, Any] | None = None
    passage: str | None = None


class ClaimScoring(Record):
    """How claims get their confidence, and the answer its own from theirs."""

    columns: tuple[str, ...] = tuple(SAMPLE_MEASURES)
    trusted: tuple[str, ...] = ("support",)
    """The measures whose mean is a claim's confidence."""
    aggregation: str = "mean"
    threshold: float | None = None
    """Claims below it are removed from the refined answer. None asks for no such answer."""

    def scorers(self, prefix: str = "") -> list[Scorer]:
        return [
            Scorer(
                prefix + name,
                _Column(name, self.aggregation),
                with_prerequisites([MEASURES[name].need]),
                to_unit=self._whole,
            )
            for name in self.columns
        ]

    def _whole(self, _value: float, evidence: Evidence) -> float:
        # From the claims' confidences and not the column: a minimum of means is no mean of minima.
        return self.of_answer(evidence, self._confidences(evidence))

    def of_answer(self, evidence: Evidence, confidences: Sequence[float | None]) -> float:
        """The answer's confidence from its claims'. None stands for a claim that was removed.

        Where the answer is JSON or code, what the samples say of the prose around it is left out.
        """
        measure, spans = MEASURES[self.trusted[0]], answer_spans(evidence.response)
        is_all = not spans or measure.need != Need.SUPPORT
        counted = [
            confidence
            for claim, confidence in zip(measure.claims(evidence), confidences, strict=True)
            if confidence is not None and (is_all or overlaps(claim.start, claim.end, spans))
        ]
        if not counted:
            counted = [confidence for confidence in confidences if confidence is not None]
        return aggregate(self.aggregation, counted)

    def _confidences(self, evidence: Evidence) -> list[float]:
        by_measure = [MEASURES[name].confidences(evidence) for name in self.trusted]
        return [fmean(own) for own in zip(*by_measure, strict=True)]

    def claims(self, evidence: Evidence) -> tuple[ScoredClaim, ...]:
        """Each claim, with NaN for what cannot be computed. The row's `error` says why."""
        leading = MEASURES[self.trusted[0]]
        claims, answer = leading.claims(evidence), evidence.answer
        if not claims or answer is None:
            return ()

        def attempt(measure: Measure, by_claim: ByClaim) -> list[float]:
            try:
                values = dict(zip(measure.claims(evidence), by_claim(evidence), strict=True))
            except Unscorable:
                values = {}
            return [values.get(claim, math.nan) for claim in claims]

        scores = {name: attempt(MEASURES[name], MEASURES[name].values) for name in self.columns}
        confidences = attempt(leading, self._confidences)
        findings = _findings(evidence) if leading.need == Need.SOURCE_CHECKS else {}
        # Sources check JSON field by field, in the text that has the keys in their own order.
        structure = readable_structure(answer) if findings else None
        offset = answer.text.rfind(structure.text if structure else answer.compared_text)
        return tuple(
            ScoredClaim(
                text=claim.text,
                confidence=confidences[place],
                scores={name: values[place] for name, values in scores.items()},
                start=claim.start + offset if offset >= 0 else None,
                end=claim.end + offset if offset >= 0 else None,
                removed=self.threshold is not None and not confidences[place] >= self.threshold,
                **findings.get(claim, {}),
            )
            for place, claim in enumerate(claims)
        )


def _findings(evidence: Evidence) -> dict[Claim, dict[str, Any]]:
    return {
        check.claim: {
            "verdict": finding_of(check),
            "document": check.document,
            "metadata": check.metadata,
            "passage": check.passage,
        }
        for check in evidence.source_checks or ()
    }


BY_SOURCES = ClaimScoring(columns=("groundedness",), trusted=("groundedness",), aggregation="min")
_BY_SAMPLES = ClaimScoring()
_BY_BOTH = BY_SOURCES.replace(columns=tuple(MEASURES))


def claim_scoring_for(evidence: Evidence) -> ClaimScoring:
    """How a row's claims are scored in a class that has no way of its own."""
    if evidence.source_checks is None:
        return _BY_SAMPLES
    return BY_SOURCES if evidence.support is None else _BY_BOTH


register(*BY_SOURCES.scorers())
for _measure in SAMPLE_MEASURES:
    register(*ClaimScoring(columns=(_measure,), trusted=(_measure,)).scorers("claim_"))
