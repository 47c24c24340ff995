"""Adaptive sampling without labels: a Beta posterior over agreement with the greedy answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from uqlm_like.collectors.base import asked_last
from uqlm_like.evidence import Evidence
from uqlm_like.learn.stopping import BLIND_SAMPLES, Goal, rounds_up_to
from uqlm_like.needs import LOGPROB_NEEDS, Need
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.base import agreement
from uqlm_like.scorers.forecast import beta_binomial, confidence_range
from uqlm_like.scorers.scoring import WeightedMean

# The weight of the prior, in samples: an even guess, or the greedy answer's own probabilities.
_BLIND_PRIOR = 1.0
_INFORMED_PRIOR = 3.0
_SURE_DEVIATION = 0.175
_TOLERATED_FLIPS = 0.06
_EDGE = 0.01
_ROUNDING = 1e-9


class _State(NamedTuple):
    """A row's confidence in two parts: what samples will not change, and what they will."""

    fixed: float
    weight: float
    """Of the part that they will change."""
    units: list[float]
    agreed: float
    """The samples' agreement so far, summed."""
    prior_for: float
    prior_against: float
    drawn: int

    def expected(self, ceiling: int) -> float:
        strength = self.prior_for + self.prior_against
        rate = (self.agreed + self.prior_for) / (self.drawn + strength)
        left = max(0, ceiling - self.drawn)
        return self.fixed + self.weight * (self.agreed + left * rate) / (self.drawn + left)

    def outcomes(self, ceiling: int) -> list[tuple[float, float]]:
        """Each confidence that the row may end with, and its probability."""
        for_it, against = (
            self.agreed + self.prior_for,
            self.drawn - self.agreed + self.prior_against,
        )
        chances = beta_binomial(ceiling - self.drawn, for_it, against)
        return [
            (self.fixed + self.weight * (self.agreed + hits) / ceiling, chance)
            for hits, chance in enumerate(chances)
        ]


@dataclass(frozen=True)
class Posterior:
    """A row's confidence is the one that it is expected to have at the ceiling.

    So rows that stop at different counts compare, and one that reaches the ceiling has exactly
    the confidence that it would have had without adaptive sampling.
    """

    scorers: Sequence[Scorer]
    mean: WeightedMean
    goal: Goal

    @cached_property
    def _moving(self) -> list[tuple[Scorer, float]]:
        pairs = zip(self.mean.inputs, self.mean.weights, strict=True)
        return [
            (s, w)
            for s, w in pairs
            if Need.SAMPLES in s.needs_for_confidence and not asked_last(s.needs)
        ]

    @cached_property
    def _asks_at_the_end(self) -> bool:
        return any(asked_last(scorer.needs) for scorer in self.scorers)

    @cached_property
    def _own_signals(self) -> list[Scorer]:
        return [s for s in self.mean.inputs if s.needs and s.needs_for_confidence <= LOGPROB_NEEDS]

    @cached_property
    def rounds(self) -> list[int]:
        if not self._moving:  # nothing here says when samples suffice
            return [self.goal.ceiling]
        # A user's own scorer may be undefined on few samples; tempered ones fall back on agreement.
        fewest = max(1 if s.tempered else s.min_samples for s, _ in self._moving)
        if not self._own_signals and self.goal.threshold is None:
            fewest = max(fewest, min(BLIND_SAMPLES, self.goal.ceiling))
        opening = [0] if self._own_signals and not self._asks_at_the_end else []
        return [*opening, *(count for count in rounds_up_to(self.goal.ceiling) if count >= fewest)]

    def _state(self, scores: Mapping[str, float], evidence: Evidence) -> _State:
        def unit(scorer: Scorer) -> float:
            if scorer.name in scores:
                return scorer.confidence(scores[scorer.name], evidence)
            return agreement(evidence) if evidence.samples else 0.0

        moving = {scorer.name for scorer, _ in self._moving}
        pairs = zip(self.mean.inputs, self.mean.weights, strict=True)
        fixed = [(unit(s), w) for s, w in pairs if s.name not in moving and s.name in scores]
        weight = math.fsum(w for _, w in self._moving)
        whole = weight + math.fsum(w for _, w in fixed)
        units = [unit(scorer) for scorer, _ in self._moving]
        rate = math.fsum(u * w for u, (_, w) in zip(units, self._moving, strict=True)) / (
            weight or 1
        )
        own = [unit(scorer) for scorer in self._own_signals]
        prior = min(1 - _EDGE, max(_EDGE, math.fsum(own) / len(own))) if own else 0.5
        strength = _INFORMED_PRIOR if own else _BLIND_PRIOR
        count = len(evidence.samples)
        return _State(
            math.fsum(u * w for u, w in fixed) / whole,
            weight / whole,
            units,
            min(1.0, rate) * count,
            strength * prior,
            strength * (1 - prior),
            count,
        )

    def is_settled(self, scores: Mapping[str, float], evidence: Evidence) -> bool:
        state, ceiling = self._state(scores, evidence), self.goal.ceiling
        if state.drawn >= ceiling:
            return True
        threshold = None if self._asks_at_the_end else self.goal.threshold
        if threshold is not None and not self.goal.is_certified:
            expected, outcomes = state.expected(ceiling), state.outcomes(ceiling)
            flips = [p for final, p in outcomes if (final >= threshold) != (expected >= threshold)]
            return math.fsum(flips) <= _TOLERATED_FLIPS
        if self._is_sure(state):
            return True
        if threshold is None:
            return False
        least, most = self._range(state, evidence)
        return least >= threshold + _ROUNDING or most < threshold - _ROUNDING

    def _is_sure(self, state: _State) -> bool:
        if not self.goal.stops_when_sure:
            return False
        if not self._own_signals:
            return state.drawn >= BLIND_SAMPLES
        expected, outcomes = state.expected(self.goal.ceiling), state.outcomes(self.goal.ceiling)
        variance = math.fsum(p * (final - expected) ** 2 for final, p in outcomes)
        return variance <= (_SURE_DEVIATION * state.weight) ** 2

    def _range(self, state: _State, evidence: Evidence) -> tuple[float, float]:
        """The least and the most confidence that the certified way of sampling can end with."""
        ceiling = self.goal.ceiling
        stops = (
            [n for n in self.rounds if n > state.drawn] if self.goal.stops_when_sure else [ceiling]
        )
        weight = math.fsum(w for _, w in self._moving)
        ends = []
        for count in stops:
            ranges = [
                [bound * w / weight for bound in confidence_range(scorer, unit, evidence, count)]
                for (scorer, w), unit in zip(self._moving, state.units, strict=True)
            ]
            for rate in map(math.fsum, zip(*ranges, strict=True)):
                ends.append(state._replace(agreed=rate * count, drawn=count).expected(ceiling))
        return min(ends), max(ends)

    def confidence(self, scores: Mapping[str, float], evidence: Evidence) -> float:
        if len(evidence.samples) >= self.goal.ceiling or not self._moving:
            return self.mean(scores, evidence)
        state = self._state(scores, evidence)
        expected = min(1.0, state.expected(self.goal.ceiling))
        if self.goal.is_certified and not self._asks_at_the_end and not self._is_sure(state):
            least, most = self._range(state, evidence)
            return min(most, max(least, expected))
        return expected
