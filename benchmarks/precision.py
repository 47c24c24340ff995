"""Whether the NLI model gives the same clusters in half precision as in float32.

    python benchmarks/precision.py DATA

Half precision is slow where a CPU emulates it, so only the pairs whose float32 verdict is within
`--margin` log-odds of changing are run again. The largest shift shows whether that was enough.
"""

import argparse
import math
from pathlib import Path

from recordings import NLI, RECORDINGS, StoredNLI, print_table, read_recording
from sklearn.metrics import roc_auc_score

from uqlm_like import BlackBoxUQ
from uqlm_like.local.loading import load_nli


def lead_of_entailment(relation):
    rival = max(relation.contradiction, 1 - relation.entailment - relation.contradiction, 1e-9)
    return math.log(max(relation.entailment, 1e-9) / rival)


class CloseCallsInHalf(StoredNLI):
    def __init__(self, dtype, margin):
        super().__init__()
        self.dtype, self.margin, self.shifts = dtype, margin, [0.0]

    async def relate(self, question, pairs):
        found = dict(zip(pairs, await super().relate(question, pairs), strict=True))
        close = [pair for pair in found if abs(lead_of_entailment(found[pair])) < self.margin]
        model = await load_nli(NLI, None, self.dtype)
        for pair, relation in zip(close, await model.relate(question, close), strict=True):
            self.shifts.append(abs(lead_of_entailment(relation) - lead_of_entailment(found[pair])))
            found[pair] = relation
        return [found[pair] for pair in pairs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--margin", type=float, default=0.3)
    parser.add_argument("--dtypes", nargs="+", default=["bfloat16", "float16"])
    arguments = parser.parse_args()
    evidence, correct = read_recording(arguments.data, RECORDINGS[0])

    def cluster(nli):
        result = BlackBoxUQ(scorers=["semantic_entropy"], nli=nli).rescore_sync(evidence)
        auroc = roc_auc_score(correct, -result.to_df().semantic_entropy)
        return [row.evidence.clusters for row in result], auroc

    exact, exact_auroc = cluster(StoredNLI())
    lines = []
    for dtype in arguments.dtypes:
        nli = CloseCallsInHalf(dtype, arguments.margin)
        clusters, auroc = cluster(nli)
        same = sum(a == b for a, b in zip(exact, clusters, strict=True)) / len(exact)
        shifts = [len(nli.shifts) - 1, f"{max(nli.shifts):.3f}"]
        lines.append([dtype, f"{same:.1%}", f"{auroc - exact_auroc:+.4f}", *shifts])
    print_table(["dtype", "same clusters", "AUROC", "close calls", "largest shift"], lines)


if __name__ == "__main__":
    main()
