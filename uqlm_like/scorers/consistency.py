"""Scorers of the samples' mean agreement with the greedy answer."""

from collections import Counter
from statistics import fmean

from uqlm_like.evidence import Evidence, Generation, Relation
from uqlm_like.needs import Need
from uqlm_like.scorers.registry import scorer
from uqlm_like.text import comes_in_order, word_f1, words

# "t" is what is left of "isn't".
_NEGATIONS = {"cannot", "neither", "never", "no", "non", "none", "nor", "not", "t", "without"}


@scorer(needs=[Need.SAMPLES])
def exact_match(evidence: Evidence) -> float:
    answer = evidence.response.compared_identity
    return fmean(sample.compared_identity == answer for sample in evidence.samples)


def _only_adds_words(first: list[str], second: list[str]) -> bool:
    """Whether one text is the other with more words put in, none of them a negation."""
    shorter, longer = sorted((first, second), key=len)
    is_in_order = comes_in_order(shorter, longer)
    return is_in_order and _NEGATIONS.isdisjoint(Counter(longer) - Counter(shorter))


def _mean_overlap(evidence: Evidence, weight_if_changed: float) -> float:
    answer = evidence.response.as_compared()
    answers_words = words(answer.compared_text)

    def overlap(sample: Generation) -> float:
        if sample.is_blank or sample.structured or answer.structured:
            return float(sample.identity == answer.identity)
        if sample.compared_text == answer.compared_text:
            return 1.0
        own = words(sample.compared_text)
        f1 = word_f1(answers_words, own)
        is_whole = not f1 or weight_if_changed == 1 or _only_adds_words(answers_words, own)
        return f1 if is_whole else weight_if_changed * f1

    return fmean(overlap(sample.as_compared()) for sample in evidence.samples)


def _overlap_to_unit(_value: float, evidence: Evidence) -> float:
    # "born in 1950" and "born in 1987" share most words, so such an overlap counts for half.
    return _mean_overlap(evidence, 0.5)


@scorer(needs=[Need.SAMPLES], to_unit=_overlap_to_unit)
def token_overlap(evidence: Evidence) -> float:
    return _mean_overlap(evidence, 1)


def _both_directions(evidence: Evidence) -> list[Relation]:
    pairs = evidence.require(evidence.relations, Need.RELATIONS)
    return [relation for pair in pairs for relation in pair]


@scorer(needs=[Need.RELATIONS])
def entailment(evidence: Evidence) -> float:
    return fmean(relation.entailment for relation in _both_directions(evidence))


def capped_by_entailment(value: float, evidence: Evidence) -> float:
    # Unrelated answers do not contradict each other either.
    pairs = evidence.require(evidence.relations, Need.RELATIONS)
    return min(value, fmean(forward.entails or back.entails for forward, back in pairs))


@scorer(needs=[Need.RELATIONS], to_unit=capped_by_entailment)
def noncontradiction(evidence: Evidence) -> float:
    return fmean(relation.noncontradiction for relation in _both_directions(evidence))


# Embeddings place "Paris" close to "Rome", so the cosine alone cannot vouch for an answer.
@scorer(needs=[Need.SIMILARITIES], tempered=True)
def cosine_sim(evidence: Evidence) -> float:
    cosines = evidence.require(evidence.similarities, Need.SIMILARITIES)
    return fmean((1 + cosine) / 2 for cosine in cosines)


def _at_least_zero(value: float, _evidence: Evidence) -> float:
    return max(0.0, value)


@scorer(needs=[Need.BERT_SCORES], to_unit=_at_least_zero, tempered=True)
def bert_score(evidence: Evidence) -> float:
    return fmean(evidence.require(evidence.bert_scores, Need.BERT_SCORES))
