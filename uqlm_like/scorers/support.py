"""How well the samples bear out each claim, allowing for those that are silent on it.

A sample tells the story in its own way, so few of them entail even a true claim in full. One that
neither entails nor contradicts it is therefore given credit for the claim's words that it has.
The constants were chosen on the tuning half of the biographies in benchmarks/sources.py.
"""

import math
import re
from collections.abc import Sequence, Set
from statistics import fmean

from uqlm_like.evidence import Evidence, Relation
from uqlm_like.needs import Need
from uqlm_like.parts.language import language_of
from uqlm_like.parts.question import question_in
from uqlm_like.parts.sentences import is_code
from uqlm_like.parts.subjects import subject_of
from uqlm_like.parts.terms import terms

_MOST_CREDIT_FOR_SILENCE = 0.6
_MOST_TRUST = 1.5
_NAME_OR_NUMBER = re.compile(r"(?<= )[A-Z]\w+|\d[\d.,]*")


def claim_support(evidence: Evidence) -> list[float]:
    """The confidence of each of `evidence.claims`.

    Where the samples plainly entail or contradict a claim, it is the share that entail it.
    """
    table = evidence.require(evidence.support, Need.SUPPORT)
    rows = list(zip(table, _overlaps(evidence), strict=True))
    first = [_support(*row, trust=1) for row in rows]
    if len(rows) < 2:
        return first
    # A model that invents one part of an answer tends to invent the rest.
    trust = min(_MOST_TRUST, 4 * fmean(first))
    return [_support(*row, trust=trust) for row in rows]


def open_ended_support(evidence: Evidence) -> float:
    """The mean support of the claims, unless the samples flatly contradict one of them."""
    told = [terms(sample.compared_text) for sample in evidence.samples]
    table, worst = evidence.require(evidence.support, Need.SUPPORT), 0.0
    for claim, relations in zip(evidence.claims or (), table, strict=True):
        if is_code(claim.text):  # a sample with another example does not contradict this one
            continue
        # NLI models also see a contradiction between texts that have nothing in common.
        disputes = (
            (relation.contradiction or 0) * min(1, 2 * _share(terms(claim.text), own))
            for relation, own in zip(relations, told, strict=True)
        )
        worst = max(worst, fmean(disputes))
    return min(fmean(claim_support(evidence) or [1.0]), 1 - worst**2)


def _share(wanted: Set[str], told: Set[str]) -> float:
    return len(wanted & told) / len(wanted) if wanted else 1.0


def _overlaps(evidence: Evidence) -> list[list[float]]:
    """For each claim, how much of it each sample has in words. Names and numbers count most."""
    language = language_of(evidence.response.compared_text)
    told = [terms(sample.compared_text) for sample in evidence.samples]
    asked, overlaps = terms(question_in(evidence.prompt)), []
    for claim in evidence.claims or ():
        # That a sample is about the same subject says nothing for the claim.
        topic = (asked | terms(subject_of(claim.text))).intersection(*told)
        wanted = terms(claim.text, language) - topic
        specifics = wanted & terms(" ".join(_NAME_OR_NUMBER.findall(claim.text)))
        shares = (_share(wanted, own) * math.sqrt(_share(specifics, own)) for own in told)
        overlaps.append([share if wanted else 0.0 for share in shares])
    return overlaps


def _support(relations: Sequence[Relation], overlaps: Sequence[float], trust: float) -> float:
    if any(relation.contradiction is None for relation in relations):
        return fmean(relation.entailment for relation in relations)
    credit = fmean(
        _credit(r, overlap, trust) for r, overlap in zip(relations, overlaps, strict=True)
    )
    # The root lets a few samples vouch for a claim, as long as the others do not dispute it.
    return min(math.sqrt(credit), fmean(relation.noncontradiction for relation in relations))


def _credit(relation: Relation, overlap: float, trust: float) -> float:
    silence = max(0.0, relation.noncontradiction - relation.entailment)
    for_silence: float = min(_MOST_CREDIT_FOR_SILENCE, overlap**1.5 * trust)
    return relation.entailment + silence * for_silence
