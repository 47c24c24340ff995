"""How many answers a certificate passes, and how often its promise is broken.

python benchmarks/thresholds.py DATA [--before REVISION] [--draws N]

Labelled sets are drawn from populations whose true error rates are known. The recordings are the
held-out halves of chat_answers.py. `--before` also runs the method of an earlier commit.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
from chat_answers import read_half
from recordings import CACHE, print_table

from uqlm_like import BlackBoxUQ, WhiteBoxUQ, certify_threshold

LABELS = (200, 500, 2000)
SCORES = np.linspace(0, 1, 4001)
SIMULATED = {
    "A good scorer": (SCORES, 0.01 + 0.7 * (1 - SCORES) ** 3),
    "A weak scorer": (SCORES, 0.02 + 0.4 * (1 - SCORES)),
    "Six tied levels": (np.round(SCORES**0.5 * 5), 0.02 + 0.6 * (1 - SCORES) ** 2),
    "Confident errors": (SCORES, np.where(SCORES > 0.95, 0.2, 0.02 + 0.6 * (1 - SCORES) ** 3)),
    "6% wrong at any score": (SCORES, np.full(len(SCORES), 0.06)),
    "10.1% wrong at any score": (SCORES, np.full(len(SCORES), 0.101)),
}
RECORDED = {
    "TriviaQA, `BlackBoxUQ`": ("smollm2_triviaqa", BlackBoxUQ, {}, 0.25),
    "TriviaQA, `exact_match`": ("smollm2_triviaqa", BlackBoxUQ, {"scorers": ["exact_match"]}, 0.25),
    "TriviaQA, `WhiteBoxUQ`": ("smollm2_triviaqa", WhiteBoxUQ, {}, 0.25),
    "SVAMP, `BlackBoxUQ`": ("smollm2_svamp", BlackBoxUQ, {}, 0.25),
    "GSM8K, `BlackBoxUQ`": ("worked_gsm8k", BlackBoxUQ, {}, 0.05),
}


class Population:
    """Scores, each with the chance that its answer is wrong."""

    def __init__(self, scores, chances, max_error):
        self.scores, self.chances, self.max_error = scores, chances, max_error

    def outcome(self, threshold):
        """The share that passes, and whether too many of those are wrong."""
        passes = self.scores >= threshold
        return passes.mean(), passes.any() and self.chances[passes].mean() > self.max_error

    def best_coverage(self):
        outcomes = map(self.outcome, np.unique(self.scores))
        return max((share for share, is_broken in outcomes if not is_broken), default=0)

    def draw(self, random, labels):
        rows = random.integers(len(self.scores), size=labels)
        return self.scores[rows].tolist(), (random.random(labels) >= self.chances[rows]).tolist()

    def measure(self, certify, labels, draws, seed=0):
        """The mean coverage, and the share of broken promises."""
        random = np.random.default_rng(seed)
        found = (certify(*self.draw(random, labels), self.max_error) for _ in range(draws))
        return np.mean([self.outcome(certificate.threshold) for certificate in found], axis=0)


def recorded(data, name, kind, options, max_error, *, reuse):
    path = CACHE / f"confidence-{name}-{kind.__name__}-{len(options)}.npy"
    evidence, right = read_half(data, name, tuning=False)
    if not (reuse and path.exists()):
        CACHE.mkdir(exist_ok=True)
        np.save(path, [row.confidence for row in kind(**options).rescore_sync(evidence)])
    return Population(np.nan_to_num(np.load(path)), 1.0 - right, max_error)


def method_at(revision):
    command = ["git", "show", f"{revision}:uqlm_like/learn/thresholds.py"]
    names = {"__name__": __name__}
    exec(subprocess.check_output(command, cwd=Path(__file__).parent, text=True), names)
    return names["certify_threshold"]


def worst_uneven_curve(certify, draws, curves=200):
    """The proof takes stricter thresholds to be safer. These error rates rise and fall at random.

    The worst of them is measured again on new draws, since its first figure was partly luck.
    """
    random = np.random.default_rng(1)

    def uneven():
        rates = random.choice([0, 0.07, 0.09, 0.1, 0.101, 0.11, 0.13, 0.3], size=6)
        steps = np.searchsorted(np.sort(random.random(5)), SCORES)
        return Population(SCORES, rates[steps], 0.1)

    populations = [uneven() for _ in range(curves)]
    populations.sort(key=lambda each: -each.measure(certify, 500, draws // 10)[1])
    worst = max(populations[:10], key=lambda each: each.measure(certify, 500, draws, seed=1)[1])
    return worst.measure(certify, 500, 4 * draws, seed=2)[1]


def success_with_more_labels(populations, draws):
    """Where 100 labels certify nothing, how often the advised number of further labels does."""
    random, outcomes = np.random.default_rng(2), []
    for population in (each for each in populations if each.best_coverage() >= 0.2):
        for _ in range(draws // 10):
            scores, right = population.draw(random, 100)
            if more := certify_threshold(scores, right, population.max_error).more_labels:
                added = population.draw(random, min(more, 5000))
                again = certify_threshold(scores + added[0], right + added[1], population.max_error)
                outcomes.append(again.coverage > 0)
    return np.mean(outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--before", metavar="REVISION")
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--reuse", action="store_true", help="use the last run's confidences")
    arguments = parser.parse_args()
    methods = [method_at(arguments.before)] if arguments.before else []
    methods.append(certify_threshold)
    populations = {name: Population(*curve, 0.1) for name, curve in SIMULATED.items()}
    for name, recipe in RECORDED.items():
        populations[name] = recorded(arguments.data, *recipe, reuse=arguments.reuse)

    lines = []
    for name, population in populations.items():
        figures = np.array(
            [[population.measure(m, n, arguments.draws) for m in methods] for n in LABELS]
        )
        tied = 1 - len(np.unique(population.scores)) / len(population.scores)
        passed = [" → ".join(f"{share:.0%}" for share in row) for row in figures[:, :, 0]]
        broken = " → ".join(f"{share:.1%}" for share in figures[:, :, 1].max(axis=0))
        best = f"{population.best_coverage():.0%}"
        lines.append([name, population.max_error, f"{tied:.0%}", best, *passed, broken])
    headings = ["population", "`max_error`", "ties", "best", *(f"{n:,} labels" for n in LABELS)]
    print_table([*headings, "broken, at worst"], lines)
    worst = " → ".join(f"{worst_uneven_curve(m, arguments.draws):.1%}" for m in methods)
    print(f"Broken on the worst of 200 uneven curves: {worst}")
    success = success_with_more_labels(populations.values(), arguments.draws)
    print(f"The advised number of further labels gave a certificate in {success:.0%} of cases.")


if __name__ == "__main__":
    main()
