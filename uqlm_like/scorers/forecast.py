"""What a score will be at more samples than a row has: in expectation, and at the extremes.

Further samples are modelled by a Chinese restaurant process: each repeats an earlier sample's
meaning, or brings a new one. It is the posterior predictive of a Dirichlet process over meanings.
"""

import functools
import math
from collections import Counter

from uqlm_like.evidence import Clusters, Evidence, Generation
from uqlm_like.needs import Need
from uqlm_like.scorers import consistency, semantic, token
from uqlm_like.scorers.base import Scorer, agreement
from uqlm_like.scorers.by_shape import answer_support, range_by_samples

# The prior weight of a meaning that has not been seen, in samples.
_NOVELTY = 1.0
_MEANS = (
    consistency.exact_match,
    consistency.token_overlap,
    consistency.entailment,
    consistency.noncontradiction,
    consistency.cosine_sim,
    consistency.bert_score,
)
_COUNTS = (semantic.num_clusters, semantic.semantic_sets_confidence)
_ENTROPIES = (
    semantic.discrete_semantic_entropy,
    semantic.semantic_entropy,
    semantic.semantic_negentropy,
)


def _log_rising(start: float, steps: int) -> float:
    return math.lgamma(start + steps) - math.lgamma(start)


def beta_binomial(draws: int, for_it: float, against: float) -> list[float]:
    """The probability of each number of hits, from 0 to `draws`, under a Beta prior."""
    whole = _log_rising(for_it + against, draws)
    return [
        math.exp(
            math.log(math.comb(draws, hits))
            + _log_rising(for_it, hits)
            + _log_rising(against, draws - hits)
            - whole
        )
        for hits in range(draws + 1)
    ]


@functools.lru_cache(maxsize=1024)
def _expected_clusters(sizes: tuple[int, ...], total: int) -> tuple[float, float]:
    """The expected number of clusters, and entropy of their shares, at `total` samples."""
    seen, left = sum(sizes) + _NOVELTY, total - sum(sizes)
    clusters_of_size = [0.0] * (total + 1)
    for size in sizes:
        for joined, chance in enumerate(beta_binomial(left, size, seen - size)):
            clusters_of_size[size + joined] += chance
    for size in range(1, left + 1):
        log_chance = math.lgamma(size) + _log_rising(seen, left - size) - _log_rising(seen, left)
        clusters_of_size[size] += _NOVELTY * math.exp(math.log(math.comb(left, size)) + log_chance)
    entropy = -math.fsum(
        count * size / total * math.log(size / total)
        for size, count in enumerate(clusters_of_size)
        if size
    )
    return math.fsum(clusters_of_size), entropy


def _is_among(scorer: Scorer, family: tuple[Scorer, ...]) -> bool:
    return any(scorer.name == member.name for member in family)


def expected_score(scorer: Scorer, value: float, evidence: Evidence, total: int) -> float:
    """The score to expect at `total` samples. A mean over samples is its own forecast."""
    count = len(evidence.samples)
    if not 0 < count < total:
        return value
    if scorer.name == token.regular_entropy.name:
        return value * total / count
    if evidence.clusters is None or not _is_among(scorer, _COUNTS + _ENTROPIES):
        return value
    sizes = tuple(sorted(Counter(evidence.clusters.of_samples).values()))
    clusters, entropy = _expected_clusters(sizes, total)
    if _is_among(scorer, _COUNTS):
        return (total - clusters) / (total - 1) if scorer.higher_is_surer else clusters
    if Need.SAMPLE_LOGPROBS in scorer.wants | scorer.needs:
        weighting = semantic.semantic_entropy(evidence) - semantic.discrete_semantic_entropy(
            evidence
        )
        entropy = min(math.log(total), max(0.0, entropy + weighting))
    return 1 - entropy / math.log(total) if scorer.higher_is_surer else entropy


def confidence_range(
    scorer: Scorer, now: float, evidence: Evidence, total: int
) -> tuple[float, float]:
    """The least and the most that a scorer's confidence, `now`, can be at `total` samples."""
    count = len(evidence.samples)
    left = total - count
    if scorer.function is answer_support.function:
        return range_by_samples(evidence, now, total)
    if _is_among(scorer, _MEANS):
        return now * count / total, (now * count + left) / total
    if not (count and scorer.tempered and evidence.clusters):
        return 0.0, 1.0
    most = (agreement(evidence) * count + left) / total
    is_by_counts = semantic.entropy_form(evidence) == "discrete" or not scorer.wants
    if not (is_by_counts and _is_among(scorer, _COUNTS + _ENTROPIES)):
        return 0.0, most
    known = evidence.clusters.of_samples
    all_new = evidence.replace(
        samples=(*evidence.samples, *[Generation(text="")] * left),
        clusters=Clusters(
            of_samples=(*known, *range(max(known) + 1, max(known) + 1 + left)),
            of_answer=evidence.clusters.of_answer,
        ),
    )
    return scorer.confidence(scorer(all_new), all_new), most
