"""What fewer samples cost, replayed on the held-out halves of the recordings.

PYTHONPATH=. python benchmarks/adaptive.py DATA
"""

import argparse
from collections import defaultdict

import numpy as np
from chat_answers import read_half
from recordings import RECORDINGS, print_table
from sklearn.metrics import roc_auc_score

from uqlm_like import BlackBoxUQ, EnsembleUQ, WhiteBoxUQ
from uqlm_like.collectors.pieces import first_samples
from uqlm_like.learn.adaptive import adaptive_for
from uqlm_like.learn.stopping import Goal

CEILING = 10
GOALS = {
    "Threshold 0.3": Goal(CEILING, 0.3),
    "Threshold 0.5": Goal(CEILING, 0.5),
    "Threshold 0.7": Goal(CEILING, 0.7),
    "A certificate at 0.7": Goal(CEILING, 0.7, is_certified=True, stops_when_sure=False),
}


def confidences(score, rows):
    """An unscored row has 0, since a guard rejects it."""
    return np.nan_to_num([score(row).confidence for row in rows])


def fixed(uq, rows, count):
    return confidences(uq.scoring, (first_samples(row, count) for row in rows))


def replay(uq, rows, goal):
    """Each row's confidence under adaptive sampling, and the mean number of samples."""
    adaptive = adaptive_for(uq.scoring, goal)
    parts = [adaptive.replay(row) for row in rows]
    return confidences(adaptive, parts), np.mean([len(part.samples) for part in parts])


def rankings(rows, right):
    """The AUROC of each way of sampling."""

    def adaptively(uq):
        confidence, samples = replay(uq, rows, Goal(CEILING))
        return f"{roc_auc_score(right, confidence):.3f} ({samples:.1f} samples)"

    def with_count(uq, count):
        return f"{roc_auc_score(right, fixed(uq, rows, count)):.3f}"

    for count in (CEILING, 5, 3, 1):
        yield f"`BlackBoxUQ`, a fixed {count}", with_count(BlackBoxUQ(), count)
    yield "`BlackBoxUQ`, adaptive", adaptively(BlackBoxUQ())
    if rows[0].answer.tokens:
        both = EnsembleUQ(scorers=["answer_support", "answer_probability"])
        yield "`WhiteBoxUQ`, no samples", with_count(WhiteBoxUQ(), 0)
        yield "Both together, a fixed 10", with_count(both, CEILING)
        yield "Both together, adaptive", adaptively(both)


def decisions(rows):
    """How often stopping at a threshold decides as all the samples would."""
    uq = BlackBoxUQ()
    for name, goal in GOALS.items():
        confidence, samples = replay(uq, rows, goal)
        full = fixed(uq, rows, CEILING) >= goal.threshold
        same, same_if_fixed = (
            np.mean((scores >= goal.threshold) == full)
            for scores in (confidence, fixed(uq, rows, round(samples)))
        )
        yield name, f"{same:.1%} at {samples:.1f} samples ({same_if_fixed:.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    data = parser.parse_args().data
    aurocs, agreement = defaultdict(list), defaultdict(list)
    for name in RECORDINGS:
        evidence, right = read_half(data, name, tuning=False)
        rows = [row.evidence for row in BlackBoxUQ().rescore_sync(evidence)]
        for table, cells in ((aurocs, rankings(rows, right)), (agreement, decisions(rows))):
            for line, cell in cells:
                table[line].append(cell)
    for title, table in (("AUROC", aurocs), ("same decision (with a fixed count)", agreement)):
        print_table([title, *RECORDINGS], ([line, *cells] for line, cells in table.items()))


if __name__ == "__main__":
    main()
