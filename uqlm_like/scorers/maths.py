"""Formulas that several scorers share."""

import math
from collections.abc import Iterable, Sequence


def entropy(probabilities: Iterable[float]) -> float:
    """-sum p ln p."""
    return max(0.0, -math.fsum(p * math.log(p) for p in probabilities if p > 0))


def softmax(logs: Sequence[float]) -> list[float]:
    """Probabilities in proportion to exp(logs), however small those are."""
    largest = max(logs)
    weights = [math.exp(value - largest) for value in logs]
    total = math.fsum(weights)
    return [weight / total for weight in weights]
