"""Choosing the stopping rule for a way of scoring."""

from uqlm_like.learn.cascade import Cascade
from uqlm_like.learn.fitted import FittedCombiner
from uqlm_like.learn.peers_first import PeersFirst
from uqlm_like.learn.posterior import Posterior
from uqlm_like.learn.stopping import Adaptive, Goal, Rule
from uqlm_like.scorers.scoring import Scoring, WeightedMean


def adaptive_for(scoring: Scoring, goal: Goal) -> Adaptive:
    rule = _rule_for(scoring.without_vote(), goal)
    return PeersFirst(rule, scoring) if scoring.vote else Adaptive(rule)


def _rule_for(scoring: Scoring, goal: Goal) -> Rule:
    combiner = scoring.combiner
    if isinstance(combiner, FittedCombiner):
        return Cascade(combiner, goal)
    assert isinstance(combiner, WeightedMean)
    return Posterior([*scoring.scorers, *scoring.hidden], combiner, goal)
