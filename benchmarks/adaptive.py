"""Adaptive sampling and certified thresholds, replayed on recorded generations.

    PYTHONPATH=. python benchmarks/adaptive.py DATA [--plot docs/adaptive.png]

The stopping rules' constants were chosen on the first 30% of each file's right and wrong rows.
Figures are for the rest.
"""

import argparse
import asyncio
import itertools
import time

import numpy as np
from recordings import RECORDINGS, StoredNLI, read_recording
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from uqlm_like import BlackBoxUQ, EnsembleUQ, WhiteBoxUQ, certify_threshold
from uqlm_like.collectors.pieces import first_samples
from uqlm_like.learn.adaptive import adaptive_for
from uqlm_like.learn.stopping import Goal

CEILING = 10
COUNTS = range(1, CEILING + 1)
THRESHOLDS = (0.3, 0.5, 0.7)
BUDGET = 2
CANDIDATES = {"scorers": ["entailment", "token_overlap"], "features": "single+multi+cluster"}


def load(data, name, part):
    evidence, correct = read_recording(data, name)
    correct = np.array(correct)
    first = np.zeros(len(correct), dtype=bool)
    for label in (False, True):
        members = np.flatnonzero(correct == label)
        first[members[: int(0.3 * len(members))]] = True
    kept = first if part == "first" else ~first
    uq = WhiteBoxUQ(scorers=["discrete_semantic_entropy", "entailment"], nli=StoredNLI())
    result = uq.rescore_sync([row for row, keep in zip(evidence, kept, strict=True) if keep])
    return result, correct[kept]


def replay(uq, result, goal):
    """Each row's confidence, samples and rounds under adaptive sampling."""
    adaptive = adaptive_for(uq.scoring, goal)
    parts = [adaptive.replay(row.evidence) for row in result]
    samples = np.array([len(part.samples) for part in parts])
    rounds = np.searchsorted(adaptive.rule.rounds, samples) + 1
    return np.array([adaptive(part).confidence for part in parts]), samples, rounds


def fixed(uq, result, count):
    """Each row's confidence from its first `count` samples."""
    adaptive = adaptive_for(uq.scoring, Goal(uq.plan(CEILING).num_samples))
    return np.array([adaptive(first_samples(row.evidence, count)).confidence for row in result])


def compare(name, uq, result, correct):
    curve = [roc_auc_score(correct, fixed(uq, result, count)) for count in COUNTS]
    confidence, samples, rounds = replay(uq, result, Goal(CEILING))
    auroc, equal_cost = roc_auc_score(correct, confidence), np.interp(samples.mean(), COUNTS, curve)
    print(f"  {name}: fixed 1..10 {np.round(curve, 3)}")
    print(
        f"    adaptive {auroc:.3f} at {samples.mean():.2f} samples, {rounds.mean():.2f} rounds; "
        f"fixed at equal cost {equal_cost:.3f}"
    )
    return curve, (samples.mean(), auroc)


def decisions(uq, result):
    full = fixed(uq, result, CEILING)
    for threshold in THRESHOLDS:
        for goal in (Goal(CEILING, threshold), Goal(CEILING, threshold, True, False)):
            confidence, samples, rounds = replay(uq, result, goal)
            same = np.mean((confidence >= threshold) == (full >= threshold))
            blind = np.mean(
                (fixed(uq, result, round(samples.mean())) >= threshold) == (full >= threshold)
            )
            print(
                f"  {'certified ' * goal.is_certified}threshold {threshold}: same decision "
                f"{same:.1%} at {samples.mean():.2f} samples, {rounds.mean():.2f} rounds; "
                f"a fixed {round(samples.mean())}: {blind:.1%}"
            )


def cascade(result, correct):
    """Cross-fitted, and averaged over the folds of three shuffles."""
    figures = []
    for seed in range(3):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(
            correct, correct
        ):
            ensemble = EnsembleUQ(**CANDIDATES, nli=StoredNLI()).fit(
                result[train], correct[train], budget=BUDGET
            )
            confidence, samples, rounds = replay(
                ensemble, result[test], Goal(ensemble.fitted.num_samples)
            )
            others = [fixed(ensemble, result[test], count) for count in (0, BUDGET, CEILING)]
            aurocs = [roc_auc_score(correct[test], scores) for scores in (confidence, *others)]
            figures.append([samples.mean(), rounds.mean(), *aurocs])
    samples, rounds, auroc, none, equal_cost, full = np.mean(figures, 0)
    print(
        f"  fitted cascade: {auroc:.3f} at {samples:.2f} samples, {rounds:.2f} rounds; "
        f"no samples {none:.3f}, a fixed {BUDGET} {equal_cost:.3f}, ten {full:.3f}"
    )
    return samples, auroc


def promise(name, confidence, correct, labels, max_error, draws=1000):
    """Treat these rows as the population, so that each threshold's true error rate is known."""
    random = np.random.default_rng(0)
    best = max(
        (
            np.mean(confidence >= t)
            for t in set(confidence)
            if np.mean(~correct[confidence >= t]) <= max_error
        ),
        default=0,
    )
    broken, coverage = [], []
    for _ in range(draws):
        drawn = random.integers(len(correct), size=labels)
        certificate = certify_threshold(
            confidence[drawn].tolist(), correct[drawn].tolist(), max_error, 0.05
        )
        accepted = confidence >= certificate.threshold
        broken.append(accepted.any() and np.mean(~correct[accepted]) > max_error)
        coverage.append(accepted.mean())
    print(
        f"  {name}, {labels} labels, max_error {max_error}: broken in {np.mean(broken):.1%}, "
        f"coverage {np.mean(coverage):.0%} of a possible {best:.0%}"
    )


def simulations():
    random = np.random.default_rng(1)
    scores = np.round(np.linspace(0, 1, 200_000), 3)
    cases = {"a good scorer": 0.01 + 0.7 * (1 - scores) ** 3, "10.5% wrong at any score": 0.105}
    for name, error_rate in cases.items():
        correct = random.random(len(scores)) > error_rate
        for labels in (300, 1000, 3000):
            promise(name, scores, correct, labels, 0.1)


def latency():
    """Rounds follow one another, so each adds a request's time."""
    from tests.support.server import Server, completion

    answers = itertools.cycle("ab")

    async def handle(body):
        await asyncio.sleep(0.3)
        return completion(
            body, [next(answers) for _ in range(body.get("n", 1))] if body["temperature"] else "a"
        )

    with Server(handle) as server:
        uq = BlackBoxUQ(server.chat_openai(), ["exact_match"])
        for options in ({}, {}, {"adaptive": True}, {"adaptive": True, "threshold": 0.5}):
            start = time.perf_counter()
            [row] = uq.generate_and_score_sync("Q?", CEILING, **options)
            rounds = row.evidence.usage.requests - 1
            print(f"  {options}: {rounds} rounds, {time.perf_counter() - start:.2f} s")


def plot(curves, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, len(curves), figsize=(11, 3.4), layout="constrained")
    for axis, (name, (reference, curve, point, fitted)) in zip(axes, curves.items(), strict=True):
        axis.axhline(reference, color="grey", ls=":", label="discrete semantic entropy, 10 samples")
        axis.plot(COUNTS, curve, ".-", label="BlackBoxUQ, fixed")
        axis.plot(*point, "o", label="BlackBoxUQ, adaptive")
        if fitted:
            axis.plot(*fitted, "s", label="fitted cascade, with logprobs")
        axis.set(title=name, xlabel="mean samples a prompt")
    axes[0].set_ylabel("AUROC")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--part", choices=["first", "rest"], default="rest")
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    curves, text_only = {}, BlackBoxUQ()
    for name in RECORDINGS:
        result, correct = load(arguments.data, name, arguments.part)
        reference = roc_auc_score(correct, -result.to_df().discrete_semantic_entropy)
        print(f"{name}: {len(result)} rows, ten-sample discrete semantic entropy {reference:.3f}")
        curve, point = compare("text only", text_only, result, correct)
        decisions(text_only, result)
        fitted = None
        if result[0].evidence.answer.tokens:
            untrained = EnsembleUQ(scorers=[*WhiteBoxUQ.default_scorers, *text_only.scorers])
            compare("logprobs, no labels", untrained, result, correct)
            fitted = cascade(result, correct)
        adaptive = replay(text_only, result, Goal(CEILING))[0]
        for label, confidence in (
            ("fixed", fixed(text_only, result, CEILING)),
            ("adaptive", adaptive),
        ):
            for labels in (500, 3000):
                promise(label, confidence, correct, labels, 0.25, draws=500)
        curves[name] = (reference, curve, point, fitted)
    print("simulated")
    simulations()
    print("latency, at 300 ms a request")
    latency()
    if arguments.plot:
        plot(curves, arguments.plot)


if __name__ == "__main__":
    main()
