"""How well the source documents bear out each claim.

The constants were chosen on the tuning part of RAGTruth in benchmarks/sources.py, together with
short cases like those of the tests.
"""

from typing import Literal

from uqlm_like.evidence import Evidence, SourceCheck
from uqlm_like.needs import Need

Finding = Literal["supported", "contradicted", "unsupported"]

_BASE_ODDS = 2.8
_WEIGHT_OF_ENTAILMENT = 0.3
_WEIGHT_OF_MISSING_TERMS = 0.7
_WITH_A_STRANGE_NAME = 0.22
_WITH_A_STRANGE_CLAUSE = 0.35
_WITH_A_WRONG_VALUE = 0.25
_TERMS_OF_A_SHORT_CLAIM = 10
_TERMS_OF_A_FRAGMENT = 3


def claim_groundedness(evidence: Evidence) -> list[float]:
    """The confidence of each of `evidence.source_checks`."""
    return list(map(confidence_in, evidence.require(evidence.source_checks, Need.SOURCE_CHECKS)))


def confidence_in(check: SourceCheck) -> float:
    belief = _belief(check)
    return belief * _WITH_A_WRONG_VALUE if check.missing_values else belief


def finding_of(check: SourceCheck) -> Finding:
    if confidence_in(check) >= 0.5:
        return "supported"
    # NLI models also see a contradiction between texts that have nothing in common.
    is_opposed = (check.relation.contradiction or 0) > 0.5 and check.found_terms > 0
    return "contradicted" if is_opposed else "unsupported"


def _belief(check: SourceCheck) -> float:
    """The checker's probability, corrected by the words that the claim shares with the sources.

    An NLI model seldom finds a long, faithful sentence entailed, and has no ear for a strange
    name. A chat model's verdict and that of a checker trained for this job are taken as they are.
    """
    entailment, contradiction = check.relation.entailment, check.relation.contradiction
    if contradiction is None or entailment in (0, 1):
        return entailment
    odds = _BASE_ODDS * (entailment / (1 - entailment)) ** _WEIGHT_OF_ENTAILMENT
    odds *= (1 - contradiction) * (1 + check.found_terms)
    odds /= (1 + check.missing_terms) ** _WEIGHT_OF_MISSING_TERMS
    odds *= _WITH_A_STRANGE_NAME if check.missing_names else 1
    odds *= _WITH_A_STRANGE_CLAUSE if check.has_strange_clause and entailment < 0.5 else 1
    belief: float = odds / (1 + odds)
    # The shorter a claim is, the less can shared words outweigh what the model says of it.
    length = check.found_terms + check.missing_terms
    is_refused = (length <= _TERMS_OF_A_SHORT_CLAIM and contradiction > 0.5) or (
        length <= _TERMS_OF_A_FRAGMENT and entailment < 0.25
    )
    return belief / 2 if is_refused else belief
