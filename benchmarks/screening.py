"""What the screen in front of the NLI model saves, and what it changes.

python benchmarks/screening.py DATA [--limit ROWS] [--tuning]
"""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
from chat_answers import figures, read_half
from recordings import StoredNLI, print_table

from uqlm_like import BlackBoxUQ
from uqlm_like.collectors import relations, screening

SETS = ("smollm2_triviaqa", "chat_triviaqa", "chat_nq")


def score(evidence, least_cosine):
    """The confidences, and the number of pairs a row that reach the NLI model."""
    stored, asked = StoredNLI(), []

    async def relate(question, pairs):
        asked.extend(pairs)
        return await stored.relate(question, pairs)

    with (
        mock.patch.object(screening, "_LEAST_RELATED_COSINE", least_cosine),
        mock.patch.object(relations, "load_nli", return_value=mock.Mock(relate=relate)),
    ):
        result = BlackBoxUQ().rescore_sync(evidence, show_progress_bars=False)
    return np.array([row.confidence for row in result]), len(asked) / len(evidence)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--limit", type=int, default=150, help="the most rows of a set")
    parser.add_argument("--tuning", action="store_true", help="score the tuning half instead")
    parser.add_argument("--cosines", nargs="+", type=float)
    arguments = parser.parse_args()
    lines = []
    for name in arguments.sets:
        evidence, right = read_half(arguments.data, name, tuning=arguments.tuning)
        evidence, right = evidence[: arguments.limit], right[: arguments.limit]
        unscreened, pairs = score(evidence, -1)
        lines.append([name, "none", f"{pairs:.1f}", *figures(unscreened, right), ""])
        for cosine in arguments.cosines or [screening._LEAST_RELATED_COSINE]:
            confidence, pairs = score(evidence, cosine)
            flipped = f"{((confidence >= 0.5) != (unscreened >= 0.5)).sum()} of {len(right)}"
            lines.append([name, cosine, f"{pairs:.1f}", *figures(confidence, right), flipped])
    passing = "right / wrong at 0.5 or more"
    print_table(["set", "least cosine", "pairs a row", "AUROC", passing, "crossed 0.5"], lines)


if __name__ == "__main__":
    main()
