"""What a scorer is."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence
from uqlm_like.needs import Need

ToUnit = Callable[[float, Evidence], float]

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Scorer:
    """A pure function of `Evidence`, with what it needs and how to read its value."""

    name: str
    function: Callable[[Evidence], float]
    needs: frozenset[str] = frozenset()
    wants: frozenset[str] = frozenset()
    higher_is_surer: bool = True
    to_unit: ToUnit | None = None
    tempered: bool = False
    min_samples: int = 1

    @property
    def needs_for_confidence(self) -> frozenset[str]:
        """`needs`, and the clusters that tempering reads."""
        return self.needs | {Need.CLUSTERS, Need.SAMPLES} if self.tempered else self.needs

    def can_do_with(self, num_samples: int) -> bool:
        return Need.SAMPLES not in self.needs or num_samples >= self.min_samples

    def __call__(self, evidence: Evidence) -> float:
        """The raw score. Raises `Unscorable` where the evidence does not allow one."""
        evidence.response  # noqa: B018 - raises where there is no answer to score
        for need in sorted(self.needs):
            if not evidence.has(need):
                raise Unscorable(evidence.why_missing(need))
        if Need.SAMPLES in self.needs and len(evidence.samples) < self.min_samples:
            raise Unscorable(
                f"it takes {self.min_samples} samples, and there are {len(evidence.samples)}"
            )
        value = float(self.function(evidence))
        if math.isnan(value):
            raise Unscorable("the scorer returned NaN")
        return value

    def confidence(self, value: float, evidence: Evidence) -> float:
        """A raw score as a number in [0, 1] about the greedy answer; higher is surer."""
        if self.to_unit:
            unit = self.to_unit(value, evidence)
        else:
            unit = value if self.higher_is_surer else 1 - value
        if not -_ROUNDING <= unit <= 1 + _ROUNDING:
            raise Unscorable(
                f"{value:g} is not in [0, 1]; give the scorer a `to_unit` that maps it there"
            )
        unit = min(1.0, max(0.0, unit))
        return min(unit, agreement(evidence)) if self.tempered else unit


def needs_of(scorers: Iterable[Scorer]) -> frozenset[str]:
    return frozenset[str]().union(*(scorer.needs for scorer in scorers))


def agreement(evidence: Evidence) -> float:
    """The share of samples that mean what the greedy answer means."""
    clusters = evidence.require(evidence.clusters, Need.CLUSTERS)
    return clusters.of_samples.count(clusters.of_answer) / len(clusters.of_samples)
