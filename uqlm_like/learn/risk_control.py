"""The statistical tests behind a certificate.

A cut is a threshold with the answers that it accepts. It is safe if their true error rate is at
most `max_error`. Exact binomial tests run from one cut towards looser ones, and stop at the first
that fails (Learn-then-Test with a fixed sequence).

The first cut matters most: a strict one has too few answers to pass, and a loose one too many
errors. So it is chosen from the labels, but only from those of the answers that it rejects. This
costs none of `delta`, as long as the unsafe cuts are the loosest ones. Call the strictest of them
U. Whether testing starts beyond U depends only on labels beyond U. If it does, an unsafe cut's test
must pass, on labels that played no part in choosing it. If it does not, U's test must pass, again
on labels that played no part. Either has a chance of at most `delta`.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

_WINDOW = 1.5
_MOST_GROWTH_STEPS = 75
_FEWEST_TO_JUDGE_A_RATE = 10


class Cut(NamedTuple):
    threshold: float
    accepted: int
    wrong: int


def cuts_of(scores: Sequence[float], labels: Sequence[bool]) -> list[Cut]:
    """Each distinct score as a threshold, strictest first. NaN is never accepted."""
    ranked = sorted(
        (pair for pair in zip(scores, labels, strict=True) if not math.isnan(pair[0])), reverse=True
    )
    wrong = accumulate(not label for _, label in ranked)
    cuts = {
        score: Cut(score, count, int(errors))
        for count, ((score, _), errors) in enumerate(zip(ranked, wrong, strict=True), 1)
    }
    return list(cuts.values())


def p_value(wrong: float, accepted: int, max_error: float) -> float:
    """The chance of so few errors if the true rate were `max_error`."""
    from scipy.special import bdtr

    return float(bdtr(math.floor(wrong), accepted, max_error))


def fewest_to_pass(max_error: float, delta: float) -> int:
    """The fewest answers that pass a test, all being right."""
    return math.ceil(math.log(delta) / math.log1p(-max_error))


def loosest_certified(cuts: Sequence[Cut], max_error: float, delta: float) -> Cut | None:
    tested = _worth_testing(cuts, max_error, delta)
    promising = (
        place
        for place in reversed(range(len(tested)))
        if _is_good_start(tested[place], cuts, max_error, delta)
    )
    best = None
    for cut in [*tested[next(promising, 0) :], *cuts[-1:]]:
        if p_value(cut.wrong, cut.accepted, max_error) > delta:
            break
        best = cut
    return best


def _worth_testing(cuts: Sequence[Cut], max_error: float, delta: float) -> list[Cut]:
    """The cuts at which a test first tolerates one more error. This ignores the labels.

    A cut between two of them has more answers and no more allowance, so it could only end the
    sequence early.
    """
    tested, allowed = [], -1
    for cut in cuts:
        before = allowed
        while p_value(allowed + 1, cut.accepted, max_error) <= delta:
            allowed += 1
        if allowed > before:
            tested.append(cut)
    return tested


def _is_good_start(cut: Cut, cuts: Sequence[Cut], max_error: float, delta: float) -> bool:
    """Whether the answers just below the cut are good enough that a stricter one would gain little.

    This must not depend on the labels of the answers that `cut` accepts.
    """
    reach = bisect_left(cuts, cut.accepted * _WINDOW, key=lambda other: other.accepted)
    end = cuts[min(reach, len(cuts) - 1)]
    # Without labels to show otherwise, answers are taken to be wrong twice as often as is allowed.
    rate = (end.wrong - cut.wrong + 2) / (end.accepted - cut.accepted + 1 / max_error)
    # Cuts smaller than this seldom pass, so the bar drops as they near.
    fewest = fewest_to_pass(max_error, delta)
    small = max(2 * fewest, 0.7 * math.sqrt(fewest * cuts[-1].accepted))
    return rate <= max_error * (1 + (small / cut.accepted) ** 3)


def worth_judging(cuts: Sequence[Cut]) -> list[Cut]:
    """The cuts that accept enough answers for their error rate to mean something."""
    scored = cuts[-1].accepted
    enough = max(min(_FEWEST_TO_JUDGE_A_RATE, scored // 4), scored // 20)
    return [cut for cut in cuts if cut.accepted >= enough]


def growth_needed(cuts: Sequence[Cut], max_error: float, delta: float) -> float | None:
    """How many times as many labels like these would certify a threshold, if that is in sight."""
    hopeful = [cut for cut in worth_judging(cuts) if cut.wrong / cut.accepted < max_error]
    if not hopeful:
        return None
    best = min(hopeful, key=lambda cut: p_value(cut.wrong, cut.accepted, max_error))
    # The best of many cuts looks better than it is, so it has to pass a harder test.
    level = delta / min(len(cuts), 10)
    for growth in (1.1**step for step in range(1, _MOST_GROWTH_STEPS)):
        if p_value(best.wrong * growth, math.ceil(best.accepted * growth), max_error) <= level:
            return growth
    return None
