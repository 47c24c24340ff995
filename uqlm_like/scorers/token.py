"""Scorers of token probabilities: the greedy answer's, and the samples'."""

import math
from statistics import fmean

from uqlm_like.evidence import Evidence, Tokens
from uqlm_like.needs import Need
from uqlm_like.scorers.maths import entropy
from uqlm_like.scorers.registry import scorer

_LARGEST_EXPONENT = 700.0


def perplexity_of(tokens: Tokens) -> float:
    return math.exp(min(-tokens.mean_logprob, _LARGEST_EXPONENT))


def _inverse(value: float, _evidence: Evidence) -> float:
    return 1 / value


def _exp(value: float, _evidence: Evidence) -> float:
    return math.exp(value)


@scorer(needs=[Need.LOGPROBS], higher_is_surer=False, to_unit=_inverse)
def perplexity(evidence: Evidence) -> float:
    return perplexity_of(evidence.tokens)


def log_likelihood(tokens: Tokens, *, normalize: bool) -> float:
    return tokens.mean_logprob if normalize else tokens.total_logprob


@scorer(needs=[Need.LOGPROBS])
def sequence_probability(evidence: Evidence, *, normalize: bool = True) -> float:
    return math.exp(log_likelihood(evidence.tokens, normalize=normalize))


@scorer(needs=[Need.LOGPROBS], to_unit=_exp)
def sequence_logprob(evidence: Evidence) -> float:
    return evidence.tokens.total_logprob


@scorer(needs=[Need.LOGPROBS])
def min_probability(evidence: Evidence) -> float:
    return math.exp(min(evidence.tokens.logprobs))


def _listed_probabilities(evidence: Evidence) -> list[list[float]]:
    alternatives = evidence.require(evidence.tokens.alternatives, Need.TOP_LOGPROBS)
    return [[math.exp(logprob) for _, logprob in choices] for choices in alternatives]


def _with_the_rest(listed: list[float]) -> list[float]:
    return [*listed, max(0.0, 1 - math.fsum(listed))]


def _top_choices(evidence: Evidence) -> tuple[list[list[float]], int]:
    """Each token's alternatives, and k. A list shorter than k gains the mass that it leaves out."""
    listed = _listed_probabilities(evidence)
    k = max(2, *map(len, listed))
    return [choices if len(choices) == k else _with_the_rest(choices) for choices in listed], k


@scorer(needs=[Need.TOP_LOGPROBS])
def probability_margin(evidence: Evidence) -> float:
    return fmean(max(0.0, first - second) for first, second, *_ in _top_choices(evidence)[0])


def _negentropies(evidence: Evidence) -> list[float]:
    tops, k = _top_choices(evidence)
    totals = [math.fsum(choices) for choices in tops]
    return [
        max(0.0, 1 - entropy(p / total for p in choices) / math.log(k))
        for choices, total in zip(tops, totals, strict=True)
    ]


@scorer(needs=[Need.TOP_LOGPROBS])
def mean_token_negentropy(evidence: Evidence) -> float:
    return fmean(_negentropies(evidence))


@scorer(needs=[Need.TOP_LOGPROBS])
def min_token_negentropy(evidence: Evidence) -> float:
    return min(_negentropies(evidence))


def token_entropies(evidence: Evidence) -> list[float]:
    """Exact where the model gives them; else over the top k, and the rest as one outcome."""
    if evidence.tokens.entropies is not None:
        return list(evidence.tokens.entropies)
    return [entropy(_with_the_rest(listed)) for listed in _listed_probabilities(evidence)]


def _inverse_exp(value: float, _evidence: Evidence) -> float:
    return math.exp(-value)


@scorer(needs=[Need.TOP_LOGPROBS], higher_is_surer=False, to_unit=_inverse_exp)
def mean_token_entropy(evidence: Evidence) -> float:
    return fmean(token_entropies(evidence))


def tokens_by_sample(evidence: Evidence) -> dict[int, Tokens]:
    """By the sample's position. A blank sample has no likelihood; it counts in the tempering."""
    return {i: s.tokens for i, s in enumerate(evidence.samples) if s.tokens and not s.is_blank}


def sample_tokens(evidence: Evidence) -> list[Tokens]:
    return list(tokens_by_sample(evidence).values())


@scorer(needs=[Need.SAMPLE_LOGPROBS], higher_is_surer=False, to_unit=_inverse_exp, tempered=True)
def monte_carlo_entropy(evidence: Evidence) -> float:
    return -fmean(tokens.mean_logprob for tokens in sample_tokens(evidence))


@scorer(needs=[Need.LOGPROBS, Need.SAMPLE_LOGPROBS], tempered=True)
def monte_carlo_probability(evidence: Evidence, *, normalize: bool = True) -> float:
    answers = [evidence.tokens, *sample_tokens(evidence)]
    return fmean(math.exp(log_likelihood(tokens, normalize=normalize)) for tokens in answers)


def _by_monte_carlo(_value: float, evidence: Evidence) -> float:
    # The value itself tends to 0 for long or unlikely answers, which would read as certainty.
    return math.exp(-monte_carlo_entropy(evidence))


@scorer(needs=[Need.SAMPLE_LOGPROBS], higher_is_surer=False, to_unit=_by_monte_carlo, tempered=True)
def regular_entropy(evidence: Evidence) -> float:
    return entropy(math.exp(tokens.total_logprob) for tokens in sample_tokens(evidence))
