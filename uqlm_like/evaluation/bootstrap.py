"""95% intervals for AUROC, and for differences in it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from uqlm_like.evaluation.metrics import auroc, levels
from uqlm_like.learn.regression import Array

_LEVEL = 0.95
_CELLS_AT_ONCE = 2_000_000


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def text(self, sign: str = "") -> str:
        if math.isnan(self.value):
            return "-"
        value, low, high = (format(number, f"{sign}.3f") for number in self)
        return value if math.isnan(self.low) else f"{value} ({low} to {high})"


@dataclass(frozen=True)
class Bootstrap:
    """Every method's AUROC on the same resamples, which is what makes differences paired."""

    observed: dict[str, float]
    draws: dict[str, Array]

    @classmethod
    def of(
        cls, scores: Mapping[str, Array], right: Array, groups: Sequence[int], count: int, seed: int
    ) -> Self:
        """Repeats of a prompt, which share a number in `groups`, are drawn together."""
        random, size = np.random.default_rng(seed), max(groups) + 1
        step = max(1, _CELLS_AT_ONCE // len(right))
        parts: dict[str, list[Array]] = {name: [] for name in scores}
        for done in range(0, count, step):
            times = random.multinomial(size, np.full(size, 1 / size), min(step, count - done))
            weights = times[:, groups]
            weights = weights[(weights @ right > 0) & (weights @ ~right > 0)]
            for name, column in scores.items():
                parts[name].append(auroc(levels(column, right, weights)))
        observed = {name: float(auroc(levels(column, right))) for name, column in scores.items()}
        return cls(observed, {name: np.concatenate(parts[name]) for name in scores})

    def _gain(self, name: str, over: str | None) -> tuple[float, Array]:
        if over is None:
            return self.observed[name], self.draws[name]
        return self.observed[name] - self.observed[over], self.draws[name] - self.draws[over]

    def interval(self, name: str, over: str | None = None) -> Interval:
        """The percentile interval of a method's AUROC, or of its gain `over` another."""
        value, draws = self._gain(name, over)
        if not len(draws):
            return Interval(value, math.nan, math.nan)
        low, high = np.quantile(draws, [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2])
        return Interval(value, float(low), float(high))

    def joint_intervals(self, names: Sequence[str], over: str | None = None) -> dict[str, Interval]:
        """Intervals that hold all at once, so that the luckiest of many does not look better."""
        if not names:
            return {}
        values, draws = map(np.array, zip(*(self._gain(n, over) for n in names), strict=True))
        spreads = np.maximum(draws.std(1), 1e-12)
        strays = np.abs(draws - values[:, None]) / spreads[:, None]
        margins = np.quantile(strays.max(0), _LEVEL) * spreads
        return {
            name: Interval(value, value - margin, value + margin)
            for name, value, margin in zip(names, values.tolist(), margins.tolist(), strict=True)
        }
