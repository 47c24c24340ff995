"""The columns of a result, before and after those of its scorers."""

from collections.abc import Collection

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
# A user's scorer may have one of these names, and then it has the column.
_YIELDING_COLUMNS = ("final_answer", "declined")
REFINED_COLUMNS = ("refined_response", "refined_confidence")


def trailing_columns(scorers: Collection[str], *, has_peers: bool = False) -> list[str]:
    yielding = [*_YIELDING_COLUMNS, *["peer_responses"] * has_peers]
    return [*TRAILING_COLUMNS, *(name for name in yielding if name not in scorers)]


def columns_for(
    scorers: Collection[str], *, is_refined: bool, has_peers: bool = False
) -> list[str]:
    trailing = trailing_columns(scorers, has_peers=has_peers)
    return [*LEADING_COLUMNS, *scorers, *trailing, *REFINED_COLUMNS * is_refined]
