"""Scorers that report a model's own verdict on the answer."""

from uqlm_like.evidence import Evidence, Need
from uqlm_like.scorers.base import scorer


@scorer(needs=[Need.P_TRUE])
def p_true(evidence: Evidence) -> float:
    return evidence.require(evidence.p_true, Need.P_TRUE)
