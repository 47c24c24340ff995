"""Checking the labels and scores that a caller hands in."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

from uqlm_like.errors import InputError
from uqlm_like.llm.prompts import in_order
from uqlm_like.result import UQResult

FEWEST_ROWS = 20
FEWEST_OF_A_CLASS = 5
_HIGHEST_SEED = 2**32 - 1


def as_labels(correct: Iterable[Any], rows: int) -> list[bool]:
    """One bool a row. Strings are refused, as "False" would count as true."""
    labels = list(in_order(correct, "correct"))
    if len(labels) != rows:
        raise InputError(f"There are {len(labels)} labels for {rows} rows.")
    for index, label in enumerate(labels):
        is_number = isinstance(label, int | float) or hasattr(label, "dtype")
        if not is_number or label not in (0, 1):
            raise InputError(f"Label {index} is {label!r}; labels are True and False, or 1 and 0.")
    return [bool(label) for label in labels]


def as_scores(scores: UQResult | Iterable[float | None]) -> list[float]:
    """A result's confidences, or the numbers themselves, with NaN for None."""
    if isinstance(scores, UQResult):
        return [row.confidence for row in scores]
    try:
        return [math.nan if score is None else float(score) for score in in_order(scores, "scores")]
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"Scores must be numbers. {error}.") from error


def check_seed(seed: object) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= _HIGHEST_SEED:
        raise InputError(f"`seed` is a whole number, at least 0 and below 2**32, not {seed!r}.")


def check_enough(labels: Sequence[bool], given: int) -> None:
    """Raise unless these labels, the usable ones of `given`, can be learned from."""
    usable = f" of {given} could be used" if len(labels) < given else " were given"
    if len(labels) < FEWEST_ROWS:
        raise InputError(
            f"Too few labels: fitting takes at least {FEWEST_ROWS}, and {len(labels)}{usable}. "
            "A few hundred are better."
        )
    right = sum(labels)
    if min(right, len(labels) - right) < FEWEST_OF_A_CLASS:
        raise InputError(
            f"Fitting takes both classes, at least {FEWEST_OF_A_CLASS} right and as many wrong "
            f"answers, but {right} are right and {len(labels) - right} wrong."
        )
