"""The scorers by name, and the decorator that adds one."""

from collections.abc import Callable, Iterable
from typing import overload

from uqlm_like.errors import InputError, unknown_name
from uqlm_like.evidence import Evidence
from uqlm_like.needs import known_needs, with_prerequisites
from uqlm_like.scorers.base import Scorer, ToUnit
from uqlm_like.scorers.columns import LEADING_COLUMNS, REFINED_COLUMNS, TRAILING_COLUMNS

_registry: dict[str, Scorer] = {}
# A user's own scorer may have had one of these names before the library did, and then keeps it.
_YIELDING_NAMES = frozenset(
    {"answer_support", "answer_probability", "groundedness", "claim_support", "peer_agreement"}
)


def check_name(column: str) -> None:
    """Raise unless a caller's scorer may have this name."""
    if column in _YIELDING_NAMES:
        return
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
    needs: Iterable[str] = (),
    wants: Iterable[str] = (),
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
    needs: Iterable[str] = (),
    wants: Iterable[str] = (),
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
            with_prerequisites(known_needs(needs)),
            known_needs(wants),
            higher_is_surer,
            to_unit,
            tempered,
            min_samples,
        )
        return register(made)

    return decorate(function) if function else decorate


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
