"""GroundedUQ on RAGTruth, and LongTextUQ on the WikiBio biographies, against people's labels.

python benchmarks/sources.py DATA ragtruth
python benchmarks/sources.py DATA biographies
python benchmarks/sources.py DATA cases
python benchmarks/sources.py DATA time

A hash of each source's id puts it in the tuning half or the held-out half. NLI verdicts are kept
on disk, so a run that was stopped carries on. `time` uses none of them.
"""

import argparse
import gzip
import json
import time
import zlib
from pathlib import Path
from statistics import fmean

import source_cases
from recordings import StoredNLI, print_table
from sklearn.metrics import roc_auc_score

from uqlm_like import GroundedUQ, LongTextUQ

TASKS = {"QA": "questions", "Summary": "summaries", "Data2txt": "data to text"}
SAMPLES = 5


def read_half(data, name, half, count=None):
    """The rows of the first `count` sources of each task in one half, in the order of the hash."""
    with gzip.open(data / "real" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = list(map(json.loads, file))
    by_task = {}
    for row in rows:
        source = zlib.crc32(str(row.get("source_id", row["id"])).encode())
        if source % 2 == (half == "held-out"):
            by_task.setdefault(row.get("task"), {}).setdefault(source, []).append(row)
    return [row for own in by_task.values() for key in sorted(own)[:count] for row in own[key]]


def check_ragtruth(rows, **options):
    return GroundedUQ(**options).score_sync(
        [row["question"] for row in rows],
        [row["response"] for row in rows],
        documents=[[row["context"]] for row in rows],
    )


def check_biographies(rows, **options):
    return LongTextUQ(**options).score_sync(
        responses=[row["response"] for row in rows],
        sampled_responses=[row["samples"][:SAMPLES] for row in rows],
    )


def is_marked(claim, record):
    return any(span["start"] < claim.end and claim.start < span["end"] for span in record["spans"])


def figures(pairs):
    """From (confidence, is_right) pairs: the AUROC, and the shares of each kind that pass 0.5."""
    passed = [fmean(c >= 0.5 for c, is_right in pairs if is_right == kind) for kind in (1, 0)]
    return roc_auc_score([is_right for _, is_right in pairs], [c for c, _ in pairs]), *passed


def cells(pairs):
    auroc, right, wrong = figures(pairs)
    return len(pairs), f"{auroc:.3f}", f"{right:.1%}", f"{wrong:.1%}"


def ragtruth(arguments):
    records = read_half(arguments.data, "grounded_ragtruth", arguments.half, arguments.sources)
    scored = list(zip(check_ragtruth(records, nli=StoredNLI()), records, strict=True))
    # A guard rejects an answer that it could not score.
    print(f"{sum(row.error is not None for row, _ in scored)} unscored responses count as 0.\n")
    lines, aurocs = [], []
    for task, name in {**TASKS, None: "pooled"}.items():
        own = [(row, record) for row, record in scored if task in (None, record["task"])]
        answers = [(0 if row.error else row.confidence, not r["hallucinated"]) for row, r in own]
        claims = [
            (claim.confidence, not is_marked(claim, record))
            for row, record in own
            for claim in row.claims
            if claim.start is not None and not row.error
        ]
        sources = len({record["source_id"] for _, record in own})
        lines.append([name, sources, *cells(answers), *cells(claims)[:2]])
        aurocs.append(figures(answers)[0])
    headings = ["responses", "AUROC", "clean pass", "hallucinated pass", "sentences", "their AUROC"]
    print_table(["task", "sources", *headings], lines)
    print(f"The mean of the three tasks is {fmean(aurocs[:-1]):.3f}.")


def by_labelled_sentence(row, record, value):
    """Each sentence that people labelled, with the lowest value of the claims that lie in it."""
    position = 0
    for sentence, label in zip(record["sentences"], record["labels"], strict=True):
        start = record["response"].index(sentence, position)
        position = start + len(sentence)
        inside = [value(c) for c in row.claims if c.start < position and start < c.end]
        yield min(inside, default=1.0), label == "accurate"


def biographies(arguments):
    records = read_half(arguments.data, "biographies_wikibio", arguments.half, arguments.sources)
    scored = list(zip(check_biographies(records, nli=StoredNLI()), records, strict=True))
    lines = []
    for name in scored[0][0].scores:
        pairs = [
            pair
            for row, record in scored
            for pair in by_labelled_sentence(row, record, lambda c, name=name: c.scores[name])
        ]
        lines.append([name, *cells(pairs)])
    print(f"{len(records)} biographies with {SAMPLES} samples each.\n")
    print_table(["score", "sentences", "AUROC", "true ones stay", "false ones stay"], lines)


def short_cases(_arguments):
    documents, questions, answers, labels = zip(*source_cases.cases(), strict=True)
    result = GroundedUQ(nli=StoredNLI()).score_sync(questions, answers, documents=documents)
    for is_right, kind in ((True, "right"), (False, "wrong")):
        own = result[[label == is_right for label in labels]]
        print(f"{sum(row.confidence >= 0.5 for row in own)} of {len(own)} {kind} answers pass.")
        for row in own:
            if (row.confidence >= 0.5) != is_right:
                print(f"  {row.confidence:.2f}  {row.prompt}  {row.response}")


def timings(arguments):
    count = arguments.sources or 2
    records = read_half(arguments.data, "grounded_ragtruth", arguments.half, count)
    lives = read_half(arguments.data, "biographies_wikibio", arguments.half, 2 * count)
    jobs = {
        name: (check_ragtruth, [record for record in records if record["task"] == task])
        for task, name in TASKS.items()
    }
    GroundedUQ().score_sync("When?", "It opens in May.", documents="It opens in June.")
    lines = []
    for name, (check, rows) in (jobs | {"biographies": (check_biographies, lives)}).items():
        start = time.process_time()
        check(rows)
        lines.append([name, len(rows), f"{(time.process_time() - start) / len(rows):.2f}"])
    print_table(["", "responses", "CPU seconds a response"], lines)


if __name__ == "__main__":
    commands = {
        "ragtruth": ragtruth,
        "biographies": biographies,
        "cases": short_cases,
        "time": timings,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--sources", type=int, help="How many of each task. By default, all.")
    parsed = parser.parse_args()
    commands[parsed.command](parsed)
