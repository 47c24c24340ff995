"""Scorers that weigh the samples' agreement with the answer by token probabilities."""

import math

from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need
from uqlm_like.scorers.consistency import capped_by_entailment, cosine_sim
from uqlm_like.scorers.maths import softmax
from uqlm_like.scorers.registry import scorer
from uqlm_like.scorers.token import log_likelihood, tokens_by_sample


@scorer(needs=[Need.RELATIONS, Need.SAMPLE_LOGPROBS], to_unit=capped_by_entailment)
def semantic_density(evidence: Evidence, *, normalize: bool = True) -> float:
    """Qiu and Miikkulainen (2024)."""
    relations = evidence.require(evidence.relations, Need.RELATIONS)
    samples = tokens_by_sample(evidence)
    weights = softmax([log_likelihood(tokens, normalize=normalize) for tokens in samples.values()])
    from_answer = [relations[position][1].closeness for position in samples]
    return math.fsum(w * closeness for w, closeness in zip(weights, from_answer, strict=True))


@scorer(needs=[Need.LOGPROBS, Need.SIMILARITIES], tempered=True)
def consistency_and_confidence(evidence: Evidence, *, normalize: bool = True) -> float:
    """CoCoA, of Vashurin et al. (2025), in uqlm's form."""
    return math.exp(log_likelihood(evidence.tokens, normalize=normalize)) * cosine_sim(evidence)
