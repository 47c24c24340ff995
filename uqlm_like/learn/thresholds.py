"""Choosing the confidence from which an answer is accepted."""

import math
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from uqlm_like.errors import InputError, unknown_name
from uqlm_like.evidence import Record
from uqlm_like.learn.labels import as_labels, as_scores
from uqlm_like.result import UQResult
from uqlm_like.settings import Sampling

Scores = UQResult | Iterable[float | None]

_START_RATIO = 2.5
_STEP_RATIO = 1.02
_MOST_STARTS = 3
_MOST_GROWTH_STEPS = 75
_FEWEST_TO_JUDGE_A_RATE = 10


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

    def accepts(self, confidence: float) -> bool:
        return confidence >= self.threshold and self.threshold < math.inf

    def __str__(self) -> str:
        return self.message


class _Cut(NamedTuple):
    threshold: float
    accepted: int
    wrong: int


def _cuts(confidence: Scores, correct: Iterable[Any]) -> tuple[list[_Cut], list[bool]]:
    """Each distinct score as a threshold, strictest first. NaN is never accepted."""
    scores = as_scores(confidence)
    labels = as_labels(correct, len(scores))
    ranked = sorted(
        (pair for pair in zip(scores, labels, strict=True) if not math.isnan(pair[0])), reverse=True
    )
    wrong = accumulate(not label for _, label in ranked)
    cuts = {
        score: _Cut(score, count, int(errors))
        for count, ((score, _), errors) in enumerate(zip(ranked, wrong, strict=True), 1)
    }
    return list(cuts.values()), labels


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
    best = _loosest_certified(cuts, max_error, delta)
    promise = f"at most {max_error:.3g} of the accepted answers are wrong"
    more_labels = None if best else _more_labels(cuts, len(labels), max_error, delta)
    if best:
        message = (
            f"From confidence {best.threshold:.3f}, {promise}, with probability {1 - delta:g}. "
            f"That accepts {best.accepted / len(labels):.0%} of the answers."
        )
    else:
        outlook = (
            f"It would take about {more_labels:,} more."
            if more_labels
            else _outlook(cuts, max_error)
        )
        message = f"{len(labels)} labels certify no threshold at which {promise}. {outlook}"
    return Certificate(
        threshold=best.threshold if best else math.inf,
        coverage=best.accepted / len(labels) if best else 0.0,
        max_error=max_error,
        delta=delta,
        message=message,
        more_labels=more_labels,
        sampling=sampling,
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


def _p_value(wrong: float, accepted: int, max_error: float) -> float:
    """The chance of so few errors if the true rate were `max_error`."""
    from scipy.special import bdtr

    return float(bdtr(math.floor(wrong), accepted, max_error))


def _flawless_run(max_error: float, level: float) -> int:
    """The fewest answers that pass a test at `level`, all being right."""
    return math.ceil(math.log(level) / math.log1p(-max_error))


def _starts(scored: int, max_error: float, delta: float) -> list[int]:
    """The numbers of accepted answers at which testing begins afresh. They ignore the labels."""
    fewest = _flawless_run(max_error, delta / _MOST_STARTS) * 1.5
    count = min(_MOST_STARTS, 1 + int(math.log(max(1, scored / fewest), _START_RATIO) + 0.5))
    first = min(scored, fewest)
    return [math.ceil(first * (scored / first) ** (step / count)) for step in range(count)]


def _loosest_certified(cuts: list[_Cut], max_error: float, delta: float) -> _Cut | None:
    """Test from strict to loose, in a fixed sequence with a few fresh starts.

    Each start brings an equal share of `delta`. A test that passes hands its level on, and one
    that fails loses it. So a few confident errors at the top cost one share, not the certificate.
    """
    starts = _starts(cuts[-1].accepted, max_error, delta) if cuts else []
    best, level, begun, next_step = None, 0.0, 0, 0.0
    for cut in cuts:
        reached = sum(cut.accepted >= start for start in starts)
        if reached > begun or (level and (cut.accepted >= next_step or cut is cuts[-1])):
            level += (reached - begun) * delta / len(starts)
            begun, next_step = reached, cut.accepted * _STEP_RATIO
            if _p_value(cut.wrong, cut.accepted, max_error) <= level:
                best = cut
            else:
                level = 0.0
    return best


def _more_labels(cuts: list[_Cut], labels: int, max_error: float, delta: float) -> int | None:
    """How many more labels like these would pass a test."""
    if not cuts:
        return None if labels else _flawless_run(max_error, delta)
    hopeful = [cut for cut in _worth_judging(cuts) if cut.wrong / cut.accepted < max_error]
    if not hopeful:
        return None
    best = min(hopeful, key=lambda cut: _p_value(cut.wrong, cut.accepted, max_error))
    for growth in (1.1**step for step in range(1, _MOST_GROWTH_STEPS)):
        starts = _starts(math.ceil(cuts[-1].accepted * growth), max_error, delta)
        accepted = math.ceil(best.accepted * growth)
        p_value = _p_value(best.wrong * growth, accepted, max_error)
        if accepted >= starts[0] and p_value <= delta / len(starts):
            return math.ceil(labels * (growth - 1))
    return None


def _worth_judging(cuts: list[_Cut]) -> list[_Cut]:
    """The cuts that accept enough answers for their error rate to mean something."""
    scored = cuts[-1].accepted
    enough = max(min(_FEWEST_TO_JUDGE_A_RATE, scored // 4), scored // 20)
    return [cut for cut in cuts if cut.accepted >= enough]


def _outlook(cuts: list[_Cut], max_error: float) -> str:
    """What to say when no threshold's error rate is clearly below `max_error`."""
    if not cuts:
        return "No answer has a score."
    if all(
        c.wrong and _p_value(c.wrong - 1, c.accepted, max_error) > 0.95
        for c in _worth_judging(cuts)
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

    def merit(cut: _Cut) -> float:
        hits = cut.accepted - cut.wrong
        if objective == "accuracy":
            return hits - cut.wrong
        return hits and hits / (beta**2 * right + cut.accepted)

    return max([_Cut(math.inf, 0, 0), *cuts], key=merit).threshold
