"""What a scorer is, and the decorator that makes one."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import overload

from uqlm_like.errors import InputError, Unscorable, unknown_name
from uqlm_like.evidence import Evidence, Need, with_prerequisites

ToUnit = Callable[[float, Evidence], float]

# The columns of a result before and after those of its scorers.
LEADING_COLUMNS = ("prompt", "response", "confidence")
TRAILING_COLUMNS = (
    "sampled_responses",
    "num_samples",
    "input_tokens",
    "output_tokens",
    "truncated",
    "error",
    "greedy",
    "majority_response",
)
REFINED_COLUMNS = ("refined_response", "refined_confidence")
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Scorer:
    """A pure function of `Evidence`, with what it needs and how to read its value."""

    name: str
    function: Callable[[Evidence], float]
    needs: frozenset[Need] = frozenset()
    wants: frozenset[Need] = frozenset()
    higher_is_surer: bool = True
    to_unit: ToUnit | None = None
    tempered: bool = False
    min_samples: int = 1

    @property
    def needs_for_confidence(self) -> frozenset[Need]:
        """`needs`, and the clusters that tempering reads."""
        return self.needs | {Need.CLUSTERS, Need.SAMPLES} if self.tempered else self.needs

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


def columns_for(scorers: Iterable[str], *, is_refined: bool) -> list[str]:
    return [*LEADING_COLUMNS, *scorers, *TRAILING_COLUMNS, *REFINED_COLUMNS * is_refined]


def needs_of(scorers: Iterable[Scorer]) -> frozenset[Need]:
    return frozenset[Need]().union(*(scorer.needs for scorer in scorers))


def agreement(evidence: Evidence) -> float:
    """The share of samples that mean what the greedy answer means."""
    clusters = evidence.require(evidence.clusters, Need.CLUSTERS)
    return clusters.of_samples.count(clusters.of_answer) / len(clusters.of_samples)


_registry: dict[str, Scorer] = {}


def check_name(column: str) -> None:
    """Raise unless a caller's scorer may have this name."""
    is_reserved = column in LEADING_COLUMNS + TRAILING_COLUMNS + REFINED_COLUMNS
    if is_reserved or (column in _registry and _is_built_in(_registry[column].function)):
        raise InputError(f"The name {column!r} is taken; give the scorer another with `name=`.")


def register(made: Scorer) -> Scorer:
    """Make a scorer known by its name."""
    check_name(made.name)
    _registry[made.name] = made
    return made


@overload
def scorer(function: Callable[[Evidence], float], /) -> Scorer: ...
@overload
def scorer(
    *,
    name: str | None = None,
    needs: Iterable[Need | str] = (),
    wants: Iterable[Need | str] = (),
    higher_is_surer: bool = True,
    to_unit: ToUnit | None = None,
    tempered: bool = False,
    min_samples: int = 1,
) -> Callable[[Callable[[Evidence], float]], Scorer]: ...
def scorer(
    function: Callable[[Evidence], float] | None = None,
    /,
    *,
    name: str | None = None,
    needs: Iterable[Need | str] = (),
    wants: Iterable[Need | str] = (),
    higher_is_surer: bool = True,
    to_unit: ToUnit | None = None,
    tempered: bool = False,
    min_samples: int = 1,
) -> Callable[[Callable[[Evidence], float]], Scorer] | Scorer:
    """Make a function of `Evidence` into a scorer, usable in `scorers=` as itself or by name.

    Args:
        name: Its column; by default the function's name.
        needs: The evidence without which the score is NaN.
        wants: Evidence to collect too where the class and the model allow.
        higher_is_surer: Its direction.
        to_unit: Maps `(value, evidence)` to [0, 1], higher being surer, for `confidence`.
            Without it the value itself must lie in [0, 1].
        tempered: For a score that can be high although no sample agrees with the answer. Its
            part in `confidence` is then at most the share of samples that do.
        min_samples: The fewest samples for which it is defined.
    """

    def decorate(function: Callable[[Evidence], float]) -> Scorer:
        # The decorated name now holds the scorer, so pickle must look for the function inside it.
        if _is_built_in(function):
            function.__qualname__ += ".function"
        made = Scorer(
            name or function.__name__,
            function,
            with_prerequisites(_needs(needs)),
            _needs(wants),
            higher_is_surer,
            to_unit,
            tempered,
            min_samples,
        )
        return register(made)

    return decorate(function) if function else decorate


def _needs(names: Iterable[Need | str]) -> frozenset[Need]:
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in tuple(Need):
            raise unknown_name("need", name, map(str, Need))
    return frozenset(map(Need, names))


def _is_built_in(function: Callable[[Evidence], float]) -> bool:
    return str(function.__module__).startswith(f"{__package__}.")


def get_scorer(name: str | Scorer) -> Scorer:
    """The scorer of that name."""
    if isinstance(name, Scorer):
        return name
    if not isinstance(name, str):
        raise InputError(f"{name!r} is not a scorer: give a name, or decorate it with @scorer().")
    if name not in _registry:
        raise unknown_name("scorer", name, _registry)
    return _registry[name]


def all_scorers() -> dict[str, Scorer]:
    """Every scorer by name, users' own included."""
    return dict(_registry)
