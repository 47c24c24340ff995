"""The options of the classes that score an answer claim by claim."""

from numbers import Real

from uqlm_like.errors import InputError, unknown_name
from uqlm_like.scorers.claims import ClaimScoring

_AGGREGATIONS = ("mean", "min")


def claim_scoring(
    measures: ClaimScoring, aggregation: str, refines: bool, threshold: object
) -> ClaimScoring:
    """`measures` with a caller's aggregation and refinement, once these are checked."""
    if aggregation not in _AGGREGATIONS:
        raise unknown_name("aggregation", aggregation, _AGGREGATIONS)
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= 1:
        raise InputError(f"`response_refinement_threshold` is in [0, 1], not {threshold!r}.")
    return measures.replace(
        aggregation=aggregation, threshold=float(threshold) if refines else None
    )
