"""Working with a large result, and fitting, in CPU time.

python benchmarks/results.py DATA
"""

import sys
import tempfile
import time
from pathlib import Path

from recordings import read_recording

from uqlm_like import BlackBoxUQ, EnsembleUQ, UQResult, WhiteBoxUQ


def timed(name, action):
    start = time.process_time()
    outcome = action()
    print(f"{name}: {time.process_time() - start:.2f} s", flush=True)
    return outcome


def main(data):
    evidence, correct = read_recording(data, "smollm2_triviaqa")
    uq = WhiteBoxUQ(scorers=["perplexity", "exact_match"])
    result = timed("score 1,000 rows", lambda: uq.rescore_sync(evidence))
    for name in ("fit 1,000 rows, imports included", "fit them again"):
        timed(name, lambda: EnsembleUQ(features="single").fit(result, correct))
    print("100,000 rows, each with ten samples and their logprobs")
    handle(UQResult.concat([result] * 100))
    texts = {"sampled_responses": [row.sampled_responses for row in result]}
    plain = BlackBoxUQ(scorers=["exact_match"]).score_sync(
        [row.prompt for row in result], [row.response for row in result], **texts
    )
    print("100,000 rows, each with ten samples as text")
    handle(UQResult.concat([plain] * 100))


def handle(large):
    timed("display", large._repr_html_)
    timed("least_confident", large.least_confident)
    timed("to_df", large.to_df)
    with tempfile.TemporaryDirectory() as folder:
        timed("save", lambda: large.save(Path(folder) / "large.jsonl"))
        timed("load", lambda: UQResult.load(Path(folder) / "large.jsonl"))


if __name__ == "__main__":
    main(sys.argv[1])
