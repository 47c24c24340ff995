"""Scorers of the samples' mean agreement with the greedy answer."""

from collections import Counter
from statistics import fmean

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Need, Relation
from uqlm_like.scorers.base import scorer
from uqlm_like.text import words


@scorer(needs=[Need.SAMPLES])
def exact_match(evidence: Evidence) -> float:
    answer = evidence.response.identity
    return fmean(sample.identity == answer for sample in evidence.samples)


def _overlaps(evidence: Evidence) -> list[tuple[float, float]]:
    """For each sample, the share of its words in the answer, and of the answer's words in it."""
    answer = evidence.response
    answer_words = Counter(words(answer.compared_text))
    overlaps = []
    for sample in evidence.samples:
        if sample.is_blank or sample.structured or answer.structured:
            overlaps.append((float(sample.identity == answer.identity),) * 2)
        else:
            sample_words = Counter(words(sample.compared_text))
            shared = (sample_words & answer_words).total()
            overlaps.append((shared / sample_words.total(), shared / answer_words.total()))
    return [(precision, recall) for precision, recall in overlaps]


def _f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision else 0.0


def _overlap_to_unit(_value: float, evidence: Evidence) -> float:
    # "born in 1950" and "born in 1987" share most words. Where each text has a word that the
    # other lacks, something was swapped, so the overlap counts for half.
    return fmean(_f1(*pair) * (1 if max(pair) == 1 else 0.5) for pair in _overlaps(evidence))


@scorer(needs=[Need.SAMPLES], to_unit=_overlap_to_unit)
def token_overlap(evidence: Evidence) -> float:
    return fmean(_f1(*pair) for pair in _overlaps(evidence))


def _both_directions(evidence: Evidence) -> list[Relation]:
    pairs = evidence.require(evidence.relations, Need.RELATIONS)
    return [relation for pair in pairs for relation in pair]


@scorer(needs=[Need.RELATIONS])
def entailment(evidence: Evidence) -> float:
    return fmean(relation.entailment for relation in _both_directions(evidence))


def _capped_by_entailment(value: float, evidence: Evidence) -> float:
    # Unrelated answers do not contradict each other either.
    pairs = evidence.require(evidence.relations, Need.RELATIONS)
    return min(value, fmean(forward.entails or back.entails for forward, back in pairs))


@scorer(needs=[Need.RELATIONS], to_unit=_capped_by_entailment)
def noncontradiction(evidence: Evidence) -> float:
    contradictions = [relation.contradiction for relation in _both_directions(evidence)]
    if None in contradictions:
        raise Unscorable("the NLI model has no contradiction label")
    return 1 - fmean(value for value in contradictions if value is not None)


# Embeddings place "Paris" close to "Rome", so the cosine alone cannot vouch for an answer.
@scorer(needs=[Need.SIMILARITIES], tempered=True)
def cosine_sim(evidence: Evidence) -> float:
    cosines = evidence.require(evidence.similarities, Need.SIMILARITIES)
    return fmean((1 + cosine) / 2 for cosine in cosines)
