"""What adaptive sampling aims at, and what any rule for it provides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from uqlm_like.collectors.base import asked_last
from uqlm_like.collectors.pieces import first_samples
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.needs import Need
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.by_shape import settled_by_shape
from uqlm_like.scorers.forecast import expected_score
from uqlm_like.scorers.scoring import Scored, Scoring
from uqlm_like.settings import Sampling

_FIRST_ROUNDS = (2, 3, 5, 7, 10)
_LATER_GROWTH = 1.5
BLIND_SAMPLES = 3
"""Without logprobs or a threshold, no rule that reads the samples ranks better than this many."""


def rounds_up_to(ceiling: int) -> list[int]:
    """The total number of samples after each round."""
    counts = list(_FIRST_ROUNDS)
    while counts[-1] < ceiling:
        counts.append(math.ceil(counts[-1] * _LATER_GROWTH))
    return [*(count for count in counts if count < ceiling), ceiling]


@dataclass(frozen=True)
class Goal:
    """When sampling may stop short of `ceiling`."""

    ceiling: int
    threshold: float | None = None
    is_certified: bool = False
    """The threshold may then end sampling only where the decision cannot change."""
    stops_when_sure: bool = True
    """False under a certificate for a fixed number of samples."""

    @classmethod
    def of(cls, ceiling: int, threshold: float | Certificate | None) -> "Goal":
        if not isinstance(threshold, Certificate):
            if threshold is not None and not (0 <= threshold <= 1 or threshold == math.inf):
                raise InputError(f"`threshold` is a confidence in [0, 1], not {threshold!r}.")
            return cls(ceiling, threshold)
        if threshold.sampling is None:
            raise InputError(
                "This certificate does not know how its scores were sampled, so adaptive sampling "
                "could break its promise. Pass the UQResult itself to certify_threshold."
            )
        return cls(ceiling, threshold.threshold, True, threshold.sampling.adaptive)

    @classmethod
    def from_sampling(cls, sampling: Sampling) -> "Goal":
        """The goal of a run that sampled in this way."""
        certified = sampling.certified_adaptive
        return cls(
            sampling.num_responses,
            sampling.threshold,
            certified is not None,
            certified is not False,
        )

    @property
    def sampling(self) -> Sampling:
        return Sampling(
            num_responses=self.ceiling,
            adaptive=True,
            threshold=self.threshold,
            certified_adaptive=self.stops_when_sure if self.is_certified else None,
        )


class Rule(Protocol):
    """Decides when a row has enough samples. `scores` holds those that could be computed."""

    @property
    def goal(self) -> Goal: ...
    @property
    def scorers(self) -> Sequence[Scorer]: ...
    @property
    def rounds(self) -> Sequence[int]: ...
    def is_settled(self, scores: Mapping[str, float], evidence: Evidence) -> bool: ...
    def confidence(self, scores: Mapping[str, float], evidence: Evidence) -> float: ...


@dataclass(frozen=True)
class _Estimate:
    rule: Rule
    inputs: Sequence[Scorer]
    description = "a forecast"

    def __call__(self, scores: Mapping[str, float], evidence: Evidence) -> float:
        return self.rule.confidence(_computed(scores), evidence)


def _computed(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if not math.isnan(value)}


@dataclass(frozen=True)
class Adaptive:
    """Applies a rule to rows, whether they are being collected or were recorded."""

    rule: Rule

    @property
    def rounds(self) -> Sequence[int]:
        return self.rule.rounds

    @property
    def scorers(self) -> Sequence[Scorer]:
        return self.rule.scorers

    @property
    def sampling(self) -> Sampling:
        return self.rule.goal.sampling

    @property
    def description(self) -> str:
        """Checkpoints store this text."""
        return repr(self.rule.goal)

    def _due(self, evidence: Evidence) -> list[Scorer]:
        """The scorers that this many samples allow."""
        return [s for s in self.rule.scorers if s.can_do_with(len(evidence.samples))]

    def is_settled(self, evidence: Evidence) -> bool:
        """Also true for a row that more samples cannot make scorable."""
        if not evidence.samples and Need.SAMPLES in evidence.failures:
            return True
        try:
            if settled_by_shape(evidence) is not None:
                return True
            due = [scorer for scorer in self._due(evidence) if not asked_last(scorer.needs)]
            evidence.response  # noqa: B018 - raises where there is no answer
            return self.rule.is_settled({s.name: s(evidence) for s in due}, evidence)
        except Exception:  # scoring meets the same error, and reports it
            return True

    def __call__(self, evidence: Evidence) -> Scored:
        """The row's scores, as they are expected to be at the ceiling."""
        may_have_none = 0 in self.rounds and Need.SAMPLES not in evidence.failures
        has_failed = not evidence.samples and not may_have_none
        due = self.rule.scorers if has_failed or evidence.answer is None else self._due(evidence)
        scores, confidence, error = Scoring(due, _Estimate(self.rule, due))(evidence)
        ceiling = self.rule.goal.ceiling
        expected = {
            s.name: expected_score(s, scores.get(s.name, math.nan), evidence, ceiling)
            for s in self.rule.scorers
        }
        return Scored(expected, confidence, error)

    def replay(self, evidence: Evidence) -> Evidence:
        """The part of a fully sampled row that this rule would have collected."""
        for count in self.rounds:
            part = first_samples(evidence, count)
            if self.is_settled(part):
                break
        return part
