"""Choosing the stopping rule for a way of scoring."""

from uqlm_like.learn.cascade import Cascade
from uqlm_like.learn.fitted import FittedCombiner
from uqlm_like.learn.posterior import Posterior
from uqlm_like.learn.stopping import Adaptive, Goal
from uqlm_like.scorers.scoring import Scoring, WeightedMean


def adaptive_for(scoring: Scoring, goal: Goal) -> Adaptive:
    combiner = scoring.combiner
    if isinstance(combiner, FittedCombiner):
        return Adaptive(Cascade(combiner, goal))
    assert isinstance(combiner, WeightedMean)
    return Adaptive(Posterior([*scoring.scorers, *scoring.hidden], combiner, goal))
