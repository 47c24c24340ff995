"""The feature groups of Xiong et al., "Efficient and effective uncertainty quantification"."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from uqlm_like.errors import InputError, unknown_name
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need, with_prerequisites
from uqlm_like.scorers import Scorer, get_scorer, semantic, token, verdict
from uqlm_like.scorers.base import agreement

_QUANTILES = (0, 25, 50, 75, 100)
_SORTED_SAMPLES = 10


def _quantile(values: Callable[[Evidence], Sequence[float]], share: float, of: Evidence) -> float:
    """By linear interpolation, which also resamples a sorted vector to another length."""
    ordered = sorted(values(of))
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)


def _feature(
    name: str, function: Callable[[Evidence], float], need: Need, *, surer: bool = True
) -> Scorer:
    return Scorer(name, function, with_prerequisites(frozenset({need})), higher_is_surer=surer)


def _token_probabilities(evidence: Evidence) -> list[float]:
    return [math.exp(logprob) for logprob in evidence.tokens.logprobs]


def _sample_probabilities(evidence: Evidence) -> list[float]:
    return [math.exp(tokens.total_logprob) for tokens in token.sample_tokens(evidence)]


def _sample_perplexities(evidence: Evidence) -> list[float]:
    return [token.perplexity_of(tokens) for tokens in token.sample_tokens(evidence)]


def _summaries(
    name: str,
    values: Callable[[Evidence], Sequence[float]],
    need: Need,
    shares: dict[str, float],
    *,
    surer: bool = True,
) -> list[Scorer]:
    return [
        _feature(f"{name}_{suffix}", functools.partial(_quantile, values, share), need, surer=surer)
        for suffix, share in shares.items()
    ]


def _length(evidence: Evidence) -> float:
    return len(evidence.tokens.logprobs)


def _largest_cluster_ratio(evidence: Evidence) -> float:
    return max(semantic.cluster_shares(evidence))


def _largest_cluster_probability(evidence: Evidence) -> float:
    return max(
        zip(semantic.cluster_shares(evidence), semantic.cluster_weights(evidence), strict=True)
    )[1]


def _greedy_cluster_probability(evidence: Evidence) -> float:
    cluster = evidence.require(evidence.clusters, Need.CLUSTERS).of_answer
    return 0.0 if cluster is None else semantic.cluster_weights(evidence)[cluster]


def _weighted(name: str, function: Callable[[Evidence], float]) -> Scorer:
    return replace(
        semantic.semantic_entropy, name=name, function=function, higher_is_surer=True, to_unit=None
    )


_BY_PERCENT = {f"q{percent}": percent / 100 for percent in _QUANTILES}
_BY_RANK = {str(rank + 1): rank / (_SORTED_SAMPLES - 1) for rank in range(_SORTED_SAMPLES)}
GROUPS: dict[str, list[Scorer]] = {
    "single": [
        token.perplexity,
        token.sequence_logprob,
        token.mean_token_entropy,
        *_summaries("token_probability", _token_probabilities, Need.LOGPROBS, _BY_PERCENT),
        *_summaries(
            "token_entropy", token.token_entropies, Need.TOP_LOGPROBS, _BY_PERCENT, surer=False
        ),
        _feature("length", _length, Need.LOGPROBS, surer=False),
    ],
    "probe": [verdict.p_ik],
    "multi": [
        token.regular_entropy,
        verdict.p_true,
        *_summaries("sample_probability", _sample_probabilities, Need.SAMPLE_LOGPROBS, _BY_RANK),
        *_summaries(
            "sample_perplexity", _sample_perplexities, Need.SAMPLE_LOGPROBS, _BY_RANK, surer=False
        ),
    ],
    "cluster": [
        semantic.semantic_entropy,
        semantic.discrete_semantic_entropy,
        semantic.num_clusters,
        _weighted("largest_cluster_probability", _largest_cluster_probability),
        _feature("largest_cluster_ratio", _largest_cluster_ratio, Need.CLUSTERS),
        _weighted("greedy_cluster_probability", _greedy_cluster_probability),
        _feature("greedy_cluster_ratio", agreement, Need.CLUSTERS),
    ],
}
COMBINATIONS = ("single", "single+probe", "single+multi", "single+multi+cluster", "all")
_BY_NAME = {feature.name: feature for group in GROUPS.values() for feature in group}


def features_of(combination: str) -> list[Scorer]:
    """The features of "all", or of group names joined by "+"."""
    if not isinstance(combination, str):
        raise InputError(f"`features` is a name such as 'single+multi', not {combination!r}.")
    names = [name.strip() for name in combination.lower().split("+")]
    for name in names:
        if name not in (*GROUPS, "all"):
            raise unknown_name("feature group", name, (*GROUPS, "all"))
    return [f for name, group in GROUPS.items() if {name, "all"} & {*names} for f in group]


def get_feature(name: str) -> Scorer:
    return _BY_NAME.get(name) or get_scorer(name)
