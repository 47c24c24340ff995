"""Fitted models as plain numbers: they save to JSON, and apply without scikit-learn."""

import math
import operator
from bisect import bisect_right
from collections.abc import Sequence
from typing import Literal

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Record
from uqlm_like.learn.scales import Scale, on_scale
from uqlm_like.needs import Need

Calibration = Literal["platt", "isotonic"]


def sigmoid(log_odds: float) -> float:
    return 0.5 * (1 + math.tanh(log_odds / 2))


class Term(Record):
    """One feature's part in a logistic regression."""

    feature: str
    scale: Scale
    """That of all the numbers below."""
    weight: float
    """The change in log-odds for one standard deviation."""
    mean: float
    deviation: float
    lowest: float
    highest: float
    """A value beyond the range seen in fitting may lower the probability, but not raise it."""

    def __call__(self, value: float) -> float:
        value = on_scale(self.scale, value)
        held = min(value, self.highest) if self.weight > 0 else max(value, self.lowest)
        return self.weight * (held - self.mean) / self.deviation


class Curve(Record):
    """A piecewise linear function, level beyond its ends."""

    xs: tuple[float, ...]
    ys: tuple[float, ...]

    def __call__(self, x: float) -> float:
        right = bisect_right(self.xs, x)
        if right in (0, len(self.xs)):
            return self.ys[right and -1]
        (x0, x1), (y0, y1) = self.xs[right - 1 : right + 1], self.ys[right - 1 : right + 1]
        return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


class Regression(Record):
    """The probability of being right, from some features."""

    terms: tuple[Term, ...]
    intercept: float
    isotonic: Curve | None = None
    """From log-odds to probability, in place of the sigmoid."""

    def __call__(self, values: Sequence[float]) -> float:
        parts = (term(value) for term, value in zip(self.terms, values, strict=True))
        return (self.isotonic or sigmoid)(self.intercept + math.fsum(parts))


class Probe(Record):
    """P(I know): a logistic regression on the hidden state."""

    weights: tuple[float, ...]
    intercept: float

    def __call__(self, evidence: Evidence) -> float:
        state = evidence.require(evidence.response.hidden_state, Need.HIDDEN_STATE)
        if len(state) != len(self.weights):
            raise Unscorable("the probe was fitted on another model's hidden states")
        return sigmoid(self.intercept + sum(map(operator.mul, self.weights, state)))
