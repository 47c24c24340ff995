"""How well the source documents bear out each claim.

The constants were chosen on the tuning half of RAGTruth and on the short cases, both in
benchmarks/sources.py.
"""

import math
from typing import Literal

from uqlm_like.evidence import Evidence, SourceCheck
from uqlm_like.needs import Need

Finding = Literal["supported", "contradicted", "unsupported"]

_BASE_ODDS = 2.2
_WEIGHT_OF_MISSING_TERMS = 0.6
_WITH_A_STRANGE_PART = 0.2
_WITH_A_WRONG_VALUE = 0.25
_PLAINLY_NOT_ENTAILED = 0.1


def claim_groundedness(evidence: Evidence) -> list[float]:
    """The confidence of each of `evidence.source_checks`."""
    return list(map(confidence_in, evidence.require(evidence.source_checks, Need.SOURCE_CHECKS)))


def confidence_in(check: SourceCheck) -> float:
    belief = _belief(check)
    # A copied sentence is entailed, so where one is not, the phrase that was put in is to blame.
    is_invented = check.has_insertion and check.relation.entailment < _PLAINLY_NOT_ENTAILED
    return belief * _WITH_A_WRONG_VALUE if check.missing_values or is_invented else belief


def finding_of(check: SourceCheck) -> Finding:
    if confidence_in(check) >= 0.5:
        return "supported"
    # NLI models also see a contradiction between texts that have nothing in common.
    is_on_topic = check.found_terms >= check.missing_terms or check.relation.contradiction == 1
    is_opposed = (check.relation.contradiction or 0) > 0.5 and is_on_topic
    return "contradicted" if is_opposed else "unsupported"


def _belief(check: SourceCheck) -> float:
    """The checker's probability, corrected by the words that the claim shares with the sources.

    A chat model's verdict and that of a checker with two labels are taken as they are.
    """
    entailment, contradiction = check.relation.entailment, check.relation.contradiction
    if contradiction is None or entailment in (0, 1):
        return entailment
    found, missing = check.found_terms, check.missing_terms
    # An NLI model seldom finds a long, faithful sentence entailed, so there its word counts less.
    weight = 5 / (4 + found + missing)
    odds = _BASE_ODDS * (entailment / (1 - entailment)) ** weight * (1 - contradiction)
    odds *= (1 + found) / (1 + missing) ** _WEIGHT_OF_MISSING_TERMS
    strange_parts = (
        bool(check.missing_names),
        check.has_strange_clause and entailment < 0.5,
        check.is_negated and missing > found,  # it takes silence on a subject for a denial
    )
    odds *= math.prod(_WITH_A_STRANGE_PART for is_there in strange_parts if is_there)
    return float(odds / (1 + odds))
