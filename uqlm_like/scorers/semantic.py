"""Scorers of how the samples spread over meanings."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need
from uqlm_like.scorers.base import Scorer
from uqlm_like.scorers.maths import entropy, softmax
from uqlm_like.scorers.registry import scorer

EntropyForm = Literal["weighted", "discrete"]


def _sum_by_cluster(evidence: Evidence, values: Sequence[float]) -> list[float]:
    cluster_of = evidence.require(evidence.clusters, Need.CLUSTERS).of_samples
    members: list[list[float]] = [[] for _ in range(max(cluster_of) + 1)]
    for cluster, value in zip(cluster_of, values, strict=True):
        members[cluster].append(value)
    return [math.fsum(cluster) for cluster in members]


def cluster_shares(evidence: Evidence) -> list[float]:
    """Each cluster's share of the samples."""
    count = len(evidence.samples)
    return [size / count for size in _sum_by_cluster(evidence, [1] * count)]


def entropy_form(evidence: Evidence) -> EntropyForm:
    """Likelihoods can weigh the clusters only if every sample has one."""
    return "weighted" if all(sample.tokens for sample in evidence.samples) else "discrete"


def cluster_weights(evidence: Evidence) -> list[float]:
    """Each cluster's share of the samples' length-normalised likelihoods; they sum to 1."""
    if entropy_form(evidence) == "discrete":
        return cluster_shares(evidence)
    logs = [sample.tokens.mean_logprob for sample in evidence.samples if sample.tokens]
    return _sum_by_cluster(evidence, softmax(logs))


def _entropy_to_unit(value: float, evidence: Evidence) -> float:
    count = len(evidence.samples)
    return max(0.0, 1 - value / math.log(count)) if count > 1 else 1.0


def count_to_unit(clusters: float, evidence: Evidence) -> float:
    count = len(evidence.samples)
    return (count - clusters) / (count - 1) if count > 1 else 1.0


@scorer(needs=[Need.CLUSTERS], higher_is_surer=False, to_unit=count_to_unit, tempered=True)
def num_clusters(evidence: Evidence) -> float:
    return len(cluster_shares(evidence))


@scorer(needs=[Need.CLUSTERS], tempered=True, min_samples=2)
def semantic_sets_confidence(evidence: Evidence) -> float:
    return count_to_unit(num_clusters(evidence), evidence)


@scorer(needs=[Need.CLUSTERS], higher_is_surer=False, to_unit=_entropy_to_unit, tempered=True)
def discrete_semantic_entropy(evidence: Evidence) -> float:
    return entropy(cluster_shares(evidence))


@scorer(
    needs=[Need.CLUSTERS],
    wants=[Need.SAMPLE_LOGPROBS],
    higher_is_surer=False,
    to_unit=_entropy_to_unit,
    tempered=True,
)
def semantic_entropy(evidence: Evidence) -> float:
    return entropy(cluster_weights(evidence))


@scorer(needs=[Need.CLUSTERS], wants=[Need.SAMPLE_LOGPROBS], tempered=True, min_samples=2)
def semantic_negentropy(evidence: Evidence) -> float:
    return _entropy_to_unit(semantic_entropy(evidence), evidence)


def _without_likelihoods(function: Callable[[Evidence], float], evidence: Evidence) -> float:
    if entropy_form(evidence) == "weighted":
        evidence = evidence.replace(samples=tuple(s.replace(tokens=None) for s in evidence.samples))
    return function(evidence)


def in_form(chosen: Scorer, form: EntropyForm) -> Scorer:
    """A scorer that can weigh clusters either way, held to one."""
    if Need.SAMPLE_LOGPROBS not in chosen.wants:
        return chosen
    if form == "weighted":
        return replace(chosen, needs=chosen.needs | {Need.SAMPLE_LOGPROBS})
    function = functools.partial(_without_likelihoods, chosen.function)
    return replace(chosen, function=function, wants=chosen.wants - {Need.SAMPLE_LOGPROBS})
