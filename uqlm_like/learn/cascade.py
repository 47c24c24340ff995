"""Adaptive sampling for a fitted ensemble: more samples only for the rows in doubt."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence, Need
from uqlm_like.learn.fitted import FittedCombiner, Stage
from uqlm_like.learn.stopping import Goal, rounds_up_to
from uqlm_like.scorers import Scorer

# How far from a threshold a row must be, in units of what more samples typically change.
_SETTLED_SPREADS = 1.4
_FADING = 0.25
_TINY = 1e-9


def log_odds(probability: float) -> float:
    held = min(1 - _TINY, max(_TINY, probability))
    return math.log(held / (1 - held))


def doubt(probability: float, samples: int) -> float:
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
        if any(Need.P_TRUE in feature.needs for feature in self.combiner.features.values()):
            raise InputError(
                "This fit uses p_true, which would be asked again in every round. For adaptive "
                "sampling, fit with `budget=`."
            )

    @property
    def scorers(self) -> list[Scorer]:
        return list(self.combiner.features.values())

    @property
    def rounds(self) -> list[int]:
        ceiling = self.goal.ceiling
        return [
            *(count for count in rounds_of(self.combiner.fit.stages) if count < ceiling),
            ceiling,
        ]

    def is_settled(self, scores: Mapping[str, float], evidence: Evidence) -> bool:
        probability, threshold = self.confidence(scores, evidence), self.goal.threshold
        stage = self.combiner.stage_for(evidence)
        if threshold is None or self.goal.is_certified:
            is_sure = doubt(probability, stage.num_samples) <= self.combiner.fit.price
            return self.goal.stops_when_sure and is_sure
        return abs(log_odds(probability) - log_odds(threshold)) > _SETTLED_SPREADS * stage.spread

    def confidence(self, scores: Mapping[str, float], evidence: Evidence) -> float:
        return self.combiner(scores, evidence)
