"""Choosing the confidence from which an answer is accepted."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from uqlm_like.engine.stored import comparison_of
from uqlm_like.errors import InputError, unknown_name
from uqlm_like.evidence import Evidence, Record
from uqlm_like.learn.labels import as_labels, as_scores
from uqlm_like.learn.risk_control import (
    Cut,
    cuts_of,
    fewest_to_pass,
    growth_needed,
    loosest_certified,
    p_value,
    worth_judging,
)
from uqlm_like.result import UQResult
from uqlm_like.settings import Compare, Sampling

Scores = UQResult | Iterable[float | None]


class Certificate(Record):
    """A threshold, and the promise that it carries.

    With probability 1 - `delta` over the labelled prompts, at most `max_error` of the answers
    that it accepts are wrong, as long as live prompts are drawn like the labelled ones.
    """

    threshold: float
    """Accept an answer when its confidence is at least this. Infinite if none is certified."""
    coverage: float
    """The share of the labelled answers that it accepts."""
    max_error: float
    delta: float
    message: str
    more_labels: int | None = None
    """Where nothing is certified, about how many more labels it takes, if that is in sight."""
    sampling: Sampling | None = None
    """Known when the certificate was made from a `UQResult`."""
    compare: Compare | None = Field(default="whole", exclude_if=lambda given: given == "whole")
    """The comparison behind the certified scores. None if they came as plain numbers."""
    peers: tuple[str, ...] = Field(default=(), exclude_if=lambda given: not given)
    """The peers whose answers the certified scores were made from."""
    model: str | None = Field(default=None, exclude_if=lambda given: given is None)
    """The only model that it may guard, where `uqlm-like evaluate` was told which that is."""

    def check_model(self, name: str | None) -> None:
        if self.model and name and name != self.model:
            raise InputError(
                f"The threshold was certified for {self.model!r}, and promises nothing about "
                f'{name!r}. Certify again, or if the two are one model, change "model" in the file.'
            )

    def accepts(self, confidence: float) -> bool:
        return confidence >= self.threshold and self.threshold < math.inf

    def __str__(self) -> str:
        return self.message


def rounded_down(threshold: float, decimals: int) -> str:
    """Whoever copied 2/3 as 0.667 would reject all the answers that score exactly 2/3."""
    shown = round(threshold, decimals)
    return f"{shown - (shown > threshold) * 10**-decimals:.{decimals}f}"


def lost_a_reply(row: Evidence) -> bool:
    """Whether a failed request lowered the row's confidence.

    A threshold that was set by such rows would pass too much once the requests succeed.
    """
    return bool(row.samples_lost) or any(peer.reply is None for peer in (row.peers or {}).values())


def _lowered_rows(confidence: Scores) -> list[int]:
    rows = confidence if isinstance(confidence, UQResult) else ()
    return [place for place, row in enumerate(rows) if lost_a_reply(row.evidence)]


def _cuts(confidence: Scores, correct: Iterable[Any]) -> tuple[list[Cut], list[bool]]:
    scores = as_scores(confidence)
    for place in _lowered_rows(confidence):
        scores[place] = math.nan
    labels = as_labels(correct, len(scores))
    return cuts_of(scores, labels), labels


def check_promise(max_error: float, delta: float) -> None:
    for name, value in (("max_error", max_error), ("delta", delta)):
        if not 0 < value < 1:
            raise InputError(f"`{name}` is a share between 0 and 1, such as 0.05, not {value!r}.")


def certify_threshold(
    confidence: Scores, correct: Iterable[Any], max_error: float = 0.1, delta: float = 0.05
) -> Certificate:
    """The loosest threshold at which at most `max_error` of the accepted answers are wrong.

    This is Learn-then-Test with exact binomial tests. The labels must not have been used to fit
    or choose the scores. Pass the `UQResult` itself, so that the certificate knows how samples
    were drawn.
    """
    check_promise(max_error, delta)
    sampling = _sampling_of(confidence)
    cuts, labels = _cuts(confidence, correct)
    best = loosest_certified(cuts, max_error, delta)
    promise = f"at most {max_error:.3g} of the accepted answers are wrong"
    more_labels = None if best else _more_labels(cuts, len(labels), max_error, delta)
    if best:
        message = (
            f"From confidence {rounded_down(best.threshold, 3)}, {promise}, with probability "
            f"{1 - delta:g}. That accepts {best.accepted / len(labels):.0%} of the answers."
        )
    else:
        outlook = (
            f"It would take about {more_labels:,} more."
            if more_labels
            else _outlook(cuts, max_error)
        )
        message = f"{len(labels)} labels certify no threshold at which {promise}. {outlook}"
    if lowered := _lowered_rows(confidence):
        message += f" Rows that lost a request count as unscored ({len(lowered):,}); rescore them."
    return Certificate(
        threshold=best.threshold if best else math.inf,
        coverage=best.accepted / len(labels) if best else 0.0,
        max_error=max_error,
        delta=delta,
        message=message,
        more_labels=more_labels,
        sampling=sampling,
        peers=confidence.metadata.get("peers", ()) if isinstance(confidence, UQResult) else (),
        compare=comparison_of(confidence)[0] if isinstance(confidence, UQResult) else None,
    )


def _sampling_of(confidence: Scores) -> Sampling | None:
    described = confidence.metadata.get("sampling") if isinstance(confidence, UQResult) else None
    sampling = Sampling.model_validate(described) if described else None
    if sampling and sampling.threshold is not None:
        raise InputError(
            "These scores come from a run that a threshold cut short, so they hold for that "
            "threshold only. Score the prompts without `threshold=`, then certify."
        )
    return sampling


def _more_labels(cuts: list[Cut], labels: int, max_error: float, delta: float) -> int | None:
    if not cuts:
        return None if labels else fewest_to_pass(max_error, delta)
    growth = growth_needed(cuts, max_error, delta)
    return math.ceil(labels * (growth - 1)) if growth else None


def _outlook(cuts: list[Cut], max_error: float) -> str:
    """What to say when no threshold's error rate is clearly below `max_error`."""
    if not cuts:
        return "No answer has a score."
    if all(
        c.wrong and p_value(c.wrong - 1, c.accepted, max_error) > 0.95 for c in worth_judging(cuts)
    ):
        return "More would not help: even the most confident answers are wrong too often."
    return "More may not help: the most confident answers are wrong about that often, or more."


def tune_threshold(
    confidence: Scores,
    correct: Iterable[Any],
    objective: Literal["fbeta", "accuracy"] = "fbeta",
    beta: float = 1.0,
) -> float:
    """The threshold with the best F-beta or accuracy on these labels. It promises nothing.

    Right answers are the positive class, so `beta` below 1 favours accepting few wrong ones.
    """
    if objective not in ("fbeta", "accuracy"):
        raise unknown_name("objective", objective, ("fbeta", "accuracy"))
    if not 0 < beta < math.inf:
        raise InputError(f"`beta` must be above 0, not {beta!r}.")
    cuts, labels = _cuts(confidence, correct)
    right = sum(labels)
    if not cuts:
        raise InputError("There is no scored row to choose a threshold on.")

    def merit(cut: Cut) -> float:
        hits = cut.accepted - cut.wrong
        if objective == "accuracy":
            return hits - cut.wrong
        return hits and hits / (beta**2 * right + cut.accepted)

    return max([Cut(math.inf, 0, 0), *cuts], key=merit).threshold
