"""Adaptive sampling for a fitted ensemble: more samples only near a threshold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uqlm_like.collectors.base import asked_last
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence
from uqlm_like.learn.fitted import FittedCombiner, Stage
from uqlm_like.learn.stopping import BLIND_SAMPLES, Goal, rounds_up_to
from uqlm_like.scorers import Scorer

# How far from a threshold a row must be, in units of what more samples typically change.
_SETTLED_SPREADS = 1.4
_FADING = 0.25
_TINY = 1e-9


def log_odds(probability: float) -> float:
    held = min(1 - _TINY, max(_TINY, probability))
    return math.log(held / (1 - held))


def _doubt(probability: float, samples: int) -> float:
    """What another round may be worth: most at even odds, and less with each sample seen."""
    return probability * (1 - probability) / math.pow(1 + samples, _FADING)


def check_budget(budget: float, first_round: int) -> None:
    if budget < first_round:
        raise InputError(
            f"A budget of {budget:g} is too low: without logprob features, each prompt takes at "
            f"least {first_round} samples."
        )


def rounds_of(stages: Sequence[Stage]) -> list[int]:
    """The numbers of samples at which a row may stop."""
    counts = [stage.num_samples for stage in stages]
    return [count for count in counts if count in (0, *rounds_up_to(counts[-1]))]


@dataclass(frozen=True)
class Cascade:
    """Each stage's probability is calibrated, so rows that stop at different stages compare."""

    combiner: FittedCombiner
    goal: Goal

    def __post_init__(self) -> None:
        for feature in self.scorers:
            if asked_last(feature.needs):
                raise InputError(
                    f"This fit uses {feature.name}, which would be asked again in every round. "
                    "For adaptive sampling, fit with `budget=`."
                )

    @property
    def scorers(self) -> list[Scorer]:
        return list(self.combiner.features.values())

    @property
    def rounds(self) -> list[int]:
        fit, ceiling = self.combiner.fit, self.goal.ceiling
        if self._follows_threshold or fit.price is not None:
            return [*(count for count in rounds_of(fit.stages) if count < ceiling), ceiling]
        if not self.goal.stops_when_sure:
            return [ceiling]
        # Without a threshold, a fixed count ranks as well as any rule that looks at the samples.
        budget = BLIND_SAMPLES if fit.budget is None else fit.budget
        counts = [stage.num_samples for stage in fit.stages]
        return [min(ceiling, max((n for n in counts if n <= budget), default=counts[0]))]

    @property
    def _follows_threshold(self) -> bool:
        return self.goal.threshold is not None and not self.goal.is_certified

    def is_settled(self, scores: Mapping[str, float], evidence: Evidence) -> bool:
        probability, price = self.confidence(scores, evidence), self.combiner.fit.price
        stage = self.combiner.stage_for(evidence)
        if self.goal.threshold is not None and self._follows_threshold:
            distance = abs(log_odds(probability) - log_odds(self.goal.threshold))
            return distance > _SETTLED_SPREADS * stage.spread
        is_sure = price is not None and _doubt(probability, stage.num_samples) <= price
        return self.goal.stops_when_sure and is_sure

    def confidence(self, scores: Mapping[str, float], evidence: Evidence) -> float:
        return self.combiner(scores, evidence)
