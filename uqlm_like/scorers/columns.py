"""The columns of a result, before and after those of its scorers."""

from collections.abc import Iterable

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


def columns_for(scorers: Iterable[str], *, is_refined: bool) -> list[str]:
    return [*LEADING_COLUMNS, *scorers, *TRAILING_COLUMNS, *REFINED_COLUMNS * is_refined]
