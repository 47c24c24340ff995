"""Scoring a tool call by the share of samples that make the same one."""

from uqlm_like.collectors.setup import Resources
from uqlm_like.engine.recipe import Recipe
from uqlm_like.guardrail.policy import Policy
from uqlm_like.needs import LOGPROB_NEEDS
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.row import Row
from uqlm_like.scorers.consistency import exact_match
from uqlm_like.scorers.scoring import Scoring, WeightedMean


def goes_to_a_vote(policy: Policy, row: Row) -> bool:
    """Tool calls have no logprobs for the scorers that need them."""
    if row.evidence.answer is None or not row.evidence.answer.is_tool_call:
        return False
    inputs = policy.uq.scoring.combiner.inputs
    return policy.tool_threshold is not None or any(s.needs & LOGPROB_NEEDS for s in inputs)


def vote_threshold(policy: Policy) -> float:
    return 1.0 if policy.tool_threshold is None else policy.tool_threshold


def voter(uq: Quantifier) -> Quantifier:
    """Counts the samples that make the very same calls, within `uq`'s settings and limits."""
    scoring = Scoring([exact_match], WeightedMean.of([exact_match]))
    return Quantifier(None, Recipe(scoring, Resources(uq.settings), white_box=False), uq.client)
