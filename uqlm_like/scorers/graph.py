"""Scorers of the graph in which samples are joined by how far they entail each other.

The `graph_` scores are those of Lin et al. (2024), kernel language entropy is Nikitin et al.'s
(2024), and SAR is Duan et al.'s (2024). The constants are the papers' own.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from uqlm_like.evidence import Evidence, Relation
from uqlm_like.needs import Need
from uqlm_like.scorers.base import Scorer, ToUnit
from uqlm_like.scorers.maths import entropy
from uqlm_like.scorers.registry import scorer
from uqlm_like.scorers.semantic import count_to_unit
from uqlm_like.scorers.token import tokens_by_sample

# Each function imports numpy itself, which takes a tenth off the time to import the package.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Matrix = NDArray[np.float64]

_LARGEST_EMBEDDED_EIGENVALUE = 0.9
_HEAT_TIME = 0.3
_SAR_TEMPERATURE = 0.001


def _of_the_graph(to_unit: ToUnit, *needs: Need) -> Callable[[Callable[[Evidence], float]], Scorer]:
    return scorer(
        needs=[Need.SAMPLE_RELATIONS, *needs],
        higher_is_surer=False,
        to_unit=to_unit,
        tempered=True,
        min_samples=2,
    )


def _weights(evidence: Evidence, weigh: Callable[[Relation], float]) -> Matrix:
    """The mean of the two directions between each two samples."""
    import numpy as np

    table = evidence.require(evidence.sample_relations, Need.SAMPLE_RELATIONS)
    one_way = np.array([[weigh(relation) for relation in row] for row in table])
    both_ways: Matrix = (one_way + one_way.T) / 2
    return both_ways


def _entailments(evidence: Evidence) -> Matrix:
    return _weights(evidence, lambda relation: relation.entailment)


def _spectrum(evidence: Evidence) -> tuple[Matrix, Matrix]:
    """The eigenvalues of the normalised Laplacian, and its eigenvectors as columns."""
    import numpy as np

    weights = _entailments(evidence)
    scale = weights.sum(axis=1) ** -0.5
    return np.linalg.eigh(np.eye(len(weights)) - weights * np.outer(scale, scale))


def _degree_to_unit(value: float, evidence: Evidence) -> float:
    return 1 - value / (1 - 1 / len(evidence.samples))


@_of_the_graph(_degree_to_unit)
def graph_degree(evidence: Evidence) -> float:
    return float(1 - _entailments(evidence).mean())


@_of_the_graph(count_to_unit)
def graph_eigenvalues(evidence: Evidence) -> float:
    import numpy as np

    return float(np.maximum(0, 1 - _spectrum(evidence)[0]).sum())


def _eccentricity_to_unit(value: float, evidence: Evidence) -> float:
    # Its square is one less than the number of clusters, where these are clean.
    return count_to_unit(1 + value**2, evidence)


@_of_the_graph(_eccentricity_to_unit)
def graph_eccentricity(evidence: Evidence) -> float:
    import numpy as np

    values, vectors = _spectrum(evidence)
    places = vectors[:, values < _LARGEST_EMBEDDED_EIGENVALUE]
    return float(np.linalg.norm(places - places.mean(axis=0)))


def _heat_entropy(closeness: Matrix) -> float:
    """The von Neumann entropy of the graph's heat kernel, as a share of its largest value."""
    import numpy as np

    weights = 2 * closeness
    values, vectors = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)
    kernel = (vectors * np.exp(-_HEAT_TIME * values)) @ vectors.T
    scale = (len(kernel) * kernel.diagonal()) ** -0.5
    return entropy(np.linalg.eigvalsh(kernel * np.outer(scale, scale))) / math.log(len(kernel))


def _heat_entropy_to_unit(value: float, evidence: Evidence) -> float:
    import numpy as np

    # Few samples have a high entropy even when they are all the same.
    least = _heat_entropy(np.ones((len(evidence.samples),) * 2))
    return (1 - value) / (1 - least)


@_of_the_graph(_heat_entropy_to_unit)
def kernel_language_entropy(evidence: Evidence) -> float:
    return _heat_entropy(_weights(evidence, lambda relation: relation.closeness))


def _sar_to_unit(value: float, evidence: Evidence) -> float:
    return math.exp(-value) / (1 + (len(evidence.samples) - 1) / _SAR_TEMPERATURE)


@_of_the_graph(_sar_to_unit, Need.SAMPLE_LOGPROBS)
def sentence_sar(evidence: Evidence) -> float:
    import numpy as np

    samples = tokens_by_sample(evidence)
    relevance = _entailments(evidence)[np.ix_(list(samples), list(samples))] / _SAR_TEMPERATURE
    np.fill_diagonal(relevance, 1)
    # In logs, since the probability of a paragraph is below the smallest float.
    with np.errstate(divide="ignore"):
        terms = np.log(relevance) + [tokens.total_logprob for tokens in samples.values()]
    return float(-np.logaddexp.reduce(terms, axis=1).mean())
