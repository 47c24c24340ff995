"""Scorers that report a model's own verdict on the answer."""

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need
from uqlm_like.scorers.registry import scorer


@scorer(needs=[Need.P_TRUE])
def p_true(evidence: Evidence) -> float:
    return evidence.require(evidence.p_true, Need.P_TRUE)


@scorer(needs=[Need.HIDDEN_STATE])
def p_ik(evidence: Evidence) -> float:
    """Fitting puts a trained probe in the place of this function."""
    raise Unscorable("the probe is not trained yet; call fit or tune")
