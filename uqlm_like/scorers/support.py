"""How well the samples bear out each claim, allowing for those that are silent on it.

A sample tells the story in its own way, so few of them entail even a true claim in full. One that
neither entails nor contradicts it is therefore given credit for the claim's words that it has.
The constants were chosen on the tuning part of the biographies in benchmarks/sources.py.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from uqlm_like.evidence import Evidence, Relation
from uqlm_like.needs import Need
from uqlm_like.parts.language import language_of
from uqlm_like.parts.terms import terms

_MOST_CREDIT_FOR_SILENCE = 0.6
_MOST_TRUST = 1.5


def claim_support(evidence: Evidence) -> list[float]:
    """The confidence of each of `evidence.claims`.

    Where each sample plainly entails or contradicts a claim, it is the share that entail it.
    """
    table = evidence.require(evidence.support, Need.SUPPORT)
    language = language_of(evidence.response.compared_text)
    told = [terms(sample.compared_text) for sample in evidence.samples]
    overlaps = []
    for claim in evidence.claims or ():
        wanted = terms(claim.text, language)
        overlaps.append([len(wanted & own) / max(1, len(wanted)) for own in told])
    rows = list(zip(table, overlaps, strict=True))
    if len(rows) < 2:
        return [_support(relations, shares, trust=1) for relations, shares in rows]
    # A model that invents one part of an answer tends to invent the rest.
    trust = min(_MOST_TRUST, 2 * fmean(_support(*row, trust=1) for row in rows))
    return [_support(*row, trust=trust) for row in rows]


def _support(relations: Sequence[Relation], overlaps: Sequence[float], trust: float) -> float:
    if any(relation.contradiction is None for relation in relations):
        return fmean(relation.entailment for relation in relations)
    credit = fmean(
        _credit(r, overlap, trust) for r, overlap in zip(relations, overlaps, strict=True)
    )
    # The root lets a few samples vouch for a claim, as long as the others do not dispute it.
    return min(math.sqrt(credit), fmean(relation.noncontradiction for relation in relations))


def _credit(relation: Relation, overlap: float, trust: float) -> float:
    entailment, contradiction = relation.entailment, 1 - relation.noncontradiction
    silence = max(0.0, 1 - entailment - contradiction)
    # Even a small probability of contradiction is telling where that of entailment is far smaller.
    leaning = min(1.0, 4 * entailment / (entailment + contradiction)) if entailment else 0.0
    return entailment + silence * min(_MOST_CREDIT_FOR_SILENCE, overlap**2 * leaning * trust)
