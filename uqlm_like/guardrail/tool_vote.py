"""Scoring a tool call by the share of samples that make the same one."""

from statistics import fmean

from uqlm_like.engine.recipe import Recipe
from uqlm_like.evidence import Evidence
from uqlm_like.guardrail.policy import Policy
from uqlm_like.needs import LOGPROB_NEEDS, Need, with_prerequisites
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.row import Row
from uqlm_like.scorers.base import Scorer, needs_of
from uqlm_like.scorers.consistency import exact_match
from uqlm_like.scorers.scoring import Scoring, WeightedMean


def _share_of_same_calls(evidence: Evidence) -> float:
    """A sample makes the same calls if it agrees on each argument that counts."""
    return fmean(each.support for each in evidence.require(evidence.agreements, Need.AGREEMENTS))


_SAME_CALLS = Scorer("same_calls", _share_of_same_calls, with_prerequisites([Need.AGREEMENTS]))


def goes_to_a_vote(policy: Policy, row: Row) -> bool:
    is_call = row.evidence.answer is not None and row.evidence.answer.is_tool_call
    return (is_call and policy.tool_threshold is not None) or is_beyond_scorers(policy.uq, row)


def is_beyond_scorers(uq: Quantifier, row: Row) -> bool:
    """A tool call has no logprobs and makes no claim, so only samples can speak for it."""
    if row.evidence.answer is None or not row.evidence.answer.is_tool_call:
        return False
    needs = needs_of(uq.scoring.combiner.inputs)
    lacks_claims = Need.SOURCE_CHECKS in needs and not row.evidence.answer.fills_schema
    return bool(needs & LOGPROB_NEEDS) or lacks_claims


def vote_threshold(policy: Policy) -> float:
    return 1.0 if policy.tool_threshold is None else policy.tool_threshold


def voter(uq: Quantifier) -> Quantifier:
    """Counts the samples that make the same calls, within `uq`'s settings and limits."""
    whole = Scoring([exact_match], WeightedMean.of([exact_match]))
    scoring = Scoring([exact_match], WeightedMean.of([_SAME_CALLS]), if_whole=whole)
    return Quantifier(None, Recipe(scoring, uq.recipe.resources, white_box=False), uq.client)
