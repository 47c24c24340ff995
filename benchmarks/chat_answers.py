"""How well the default confidences tell right from wrong on what chat models really write.

python benchmarks/chat_answers.py DATA [--sets NAME ...] [--half both] [--before ROWS]

Each set is split in two by a hash of the question. Constants were set on the tuning half, and the
table is about the other. `--before` also scores the first ROWS rows with compare="whole".
"""

import argparse
import gzip
import json
import time
import zlib
from pathlib import Path

import numpy as np
from langchain_core.messages import AIMessage
from recordings import print_table
from sklearn.metrics import roc_auc_score

from uqlm_like import BlackBoxUQ, WhiteBoxUQ
from uqlm_like.quantifiers.inputs import given_evidence

SETS = {
    "chat_triviaqa": [BlackBoxUQ],
    "chat_nq": [BlackBoxUQ],
    "worked_gsm8k": [BlackBoxUQ],
    "worked_reasoning_gym": [BlackBoxUQ],
    "smollm2_chat": [BlackBoxUQ, WhiteBoxUQ],
    "smollm2_triviaqa": [BlackBoxUQ, WhiteBoxUQ],
    "smollm2_svamp": [BlackBoxUQ, WhiteBoxUQ],
    "gpt35_nq": [BlackBoxUQ],
}
HALVES = {"held-out": [False], "tuning": [True], "both": [False, True]}


def message(record):
    """A recorded reply as a provider sends it, so that the library's own reader reads it."""
    if isinstance(record, str):
        return record
    details = {"finish_reason": record.get("finish_reason", "stop")}
    if record.get("logprobs"):
        pairs = zip(record["tokens"], record["logprobs"], strict=True)
        tokens = [{"token": token, "logprob": logprob} for token, logprob in pairs]
        for token, top in zip(tokens, record.get("top", ()), strict=False):
            token["top_logprobs"] = [{"token": text, "logprob": logprob} for text, logprob in top]
        details["logprobs"] = {"content": tokens}
    return AIMessage(record["text"], response_metadata=details)


def read_half(data, name, *, tuning):
    """The evidence and the labels of one half of a set."""
    [path] = Path(data).glob(f"*/{name}.jsonl*")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    records = [r for r in records if (zlib.crc32(r["question"].encode()) % 2 == 0) == tuning]
    evidence = [
        given_evidence(
            record["question"],
            message(record["greedy"] if "greedy" in record else record["response"]),
            [message(sample) for sample in record["samples"]],
        )
        for record in records
    ]
    return evidence, np.array([record["correct"] for record in records], dtype=bool)


def measure(uq, evidence):
    """Each row's confidence, with 0 for one that is unscored, and the CPU seconds a row."""
    if uq.plan().num_samples:  # so that loading the NLI model is not timed
        uq.score_sync("Who won?", "The red team", ["Red", "Blue"])
    started = time.process_time()
    result = uq.rescore_sync(evidence, show_progress_bars=False)
    seconds = (time.process_time() - started) / len(evidence)
    return np.array([row.confidence for row in result]), seconds


def figures(confidence, right):
    scores = np.nan_to_num(confidence)  # a guard rejects an unscored row
    passed = scores >= 0.5
    shares = f"{passed[right].mean():.0%} / {passed[~right].mean():.0%}"
    return [f"{roc_auc_score(right, scores):.3f}", shares]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--limit", type=int, help="the most rows of a set")
    parser.add_argument("--before", type=int, default=0, metavar="ROWS")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    arguments = parser.parse_args()
    now, before = [], []
    for name in arguments.sets:
        halves = [read_half(arguments.data, name, tuning=t) for t in HALVES[arguments.half]]
        evidence = [row for rows, _ in halves for row in rows]
        right = np.concatenate([labels for _, labels in halves])
        evidence, right = evidence[: arguments.limit], right[: arguments.limit]
        for kind in SETS[name]:
            confidence, seconds = measure(kind(compare="auto"), evidence)
            line = [name, kind.__name__, len(right), *figures(confidence, right)]
            now.append([*line, np.isnan(confidence).sum(), f"{seconds:.3f}"])
            if count := min(arguments.before, len(right)):
                whole, seconds = measure(kind(compare="whole"), evidence[:count])
                both = [*figures(whole, right[:count]), *figures(confidence[:count], right[:count])]
                before.append([name, kind.__name__, count, *both, f"{seconds:.3f}"])
    passing = "right / wrong at 0.5 or more"
    print_table(["set", "class", "rows", "AUROC", passing, "unscored", "CPU s a row"], now)
    if before:
        compared = ["whole: AUROC", passing, "auto: AUROC", passing, "whole: CPU s a row"]
        print_table(["set", "class", "rows", *compared], before)


if __name__ == "__main__":
    main()
