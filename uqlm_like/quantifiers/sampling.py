"""Choosing how a run samples, so that no certificate's promise is broken."""

import warnings

from uqlm_like.engine.recipe import checked_count
from uqlm_like.errors import InputError
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.settings import Sampling


def sampling_for(
    default: Sampling,
    num_responses: int | None,
    adaptive: bool | None,
    threshold: float | Certificate | None = None,
) -> Sampling:
    """The caller's choices, filled in from the certificate if there is one, else from `default`."""
    certified = threshold.sampling if isinstance(threshold, Certificate) else None
    default = certified or default
    count = checked_count(default.num_responses if num_responses is None else num_responses)
    adaptive = default.adaptive if adaptive is None else bool(adaptive)
    # Scores certified at a fixed count may still be cut short where the decision is safe.
    if (
        certified
        and (certified.num_responses or (isinstance(threshold, Certificate) and threshold.peers))
        and (count != certified.num_responses or certified.adaptive > adaptive)
    ):
        raise InputError(
            f"The certificate holds for num_responses={certified.num_responses} and "
            f"adaptive={certified.adaptive}. Use those, or certify again."
        )
    return Sampling(num_responses=count, adaptive=adaptive)


def warn_if_uncertified(own: float | Certificate | None, sampling: Sampling) -> None:
    """For a run that departs from the way in which a quantifier's own threshold was certified."""
    if isinstance(own, Certificate) and own.sampling not in (None, sampling):
        warnings.warn(
            "This run samples in another way than its quantifier's threshold was certified for, "
            "so that threshold promises nothing about these scores.",
            stacklevel=4,
        )
