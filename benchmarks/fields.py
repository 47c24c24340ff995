"""How well the confidences of fields find the wrong ones, and how long large answers take.

python benchmarks/fields.py [--data DATA] [--recording FILE] [--timing]

`--data` scores json_gsm8k. `--recording` scores what benchmarks/extraction.py wrote, on which
nothing was tuned.
"""

import argparse
import json
import random
import time
from pathlib import Path

import numpy as np
from chat_answers import figures, measure, message, read_half
from recordings import print_table, read_jsonl
from sklearn.metrics import roc_auc_score

from uqlm_like import BlackBoxUQ, WhiteBoxUQ
from uqlm_like.quantifiers.inputs import given_evidence

REVIEWED, RESAMPLES = 3, 500


def json_answers(data):
    held_out, right = read_half(data, "json_gsm8k", tuning=False)
    others, others_right = read_half(data, "json_gsm8k", tuning=True)
    right, lines = np.concatenate([right, others_right]), []
    for compare in ("auto", "whole"):
        confidence, _ = measure(BlackBoxUQ(compare=compare), held_out + others)
        for name, count in (("held out", len(held_out)), ("all", len(right))):
            counts = [count, (~right[:count]).sum(), np.isnan(confidence[:count]).sum()]
            lines.append([compare, name, *counts, *figures(confidence[:count], right[:count])])
    headings = ["compare", "part", "rows", "wrong", "unscored", "AUROC"]
    print_table([*headings, "right / wrong at 0.5 or more"], lines)


def plain(value):
    return str(value).casefold().removesuffix("s")


def labels_of(answer, truth):
    """Whether each value is the true one, by path. A reworded `problem` has no sure label."""
    keys = truth.keys() & answer.keys() - {"items", "problem"}
    labels = {key: plain(answer[key]) == plain(truth[key]) for key in sorted(keys)}
    ordered = {item["product"]: item["quantity"] for item in truth["items"]}
    for place, item in enumerate(answer.get("items", ())):
        quantity = ordered.pop(plain(item.get("product")), None)
        labels[f"items[{place}].product"] = quantity is not None
        labels[f"items[{place}].quantity"] = quantity == item.get("quantity")
    return labels


def by_field(row):
    return {field.path: field.confidence for field in row.fields}


def ranking(labels, scores):
    """AUROC with its 95% interval over documents, and the wrong fields that a review would see."""

    def auroc(places):
        return roc_auc_score(
            [right for place in places for right in labels[place].values()],
            [scores[place][path] for place in places for path in labels[place]],
        )

    draw, places = random.Random(0), range(len(labels))
    resampled = [auroc(draw.choices(places, k=len(places))) for _ in range(RESAMPLES)]
    low, high = np.quantile(resampled, [0.025, 0.975])
    caught = []
    for own, score in zip(labels, scores, strict=True):
        for path in (path for path, right in own.items() if not right):
            # Fields with equal scores share the places that are left.
            lower = sum(score[other] < score[path] for other in own)
            equal = sum(score[other] == score[path] for other in own)
            caught.append(np.clip((REVIEWED - lower) / equal, 0, 1))
    right = np.array([right for own in labels for right in own.values()])
    flat = np.array(
        [score[path] for own, score in zip(labels, scores, strict=True) for path in own]
    )
    interval = f"{auroc(places):.3f} ({low:.2f} to {high:.2f})"
    return [interval, figures(flat, right)[1], f"{np.mean(caught):.0%}"]


def extraction(recording):
    records = read_jsonl(recording)
    evidence = [
        given_evidence(r["question"], message(r["greedy"]), list(map(message, r["samples"])))
        for r in records
    ]
    sampled, single, equal, likely = (
        uq.rescore_sync(evidence, show_progress_bars=False)
        for uq in (
            BlackBoxUQ(),
            WhiteBoxUQ(),
            BlackBoxUQ(scorers=["exact_match"], compare="whole"),
            WhiteBoxUQ(scorers=["sequence_probability"], compare="whole"),
        )
    )
    scored = [place for place, row in enumerate(sampled) if row.fields]
    labels = [
        labels_of(json.loads(sampled[place].response), records[place]["truth"]) for place in scored
    ]
    methods = {
        "fields, 5 samples": [by_field(sampled[place]) for place in scored],
        "fields, one request": [by_field(single[place]) for place in scored],
    }
    for name, result in (("whole-answer equality", equal), ("whole-answer probability", likely)):
        methods[name] = [
            dict.fromkeys(own, result[place].confidence)
            for place, own in zip(scored, labels, strict=True)
        ]
    right = [right for own in labels for right in own.values()]
    print(
        f"{records[0]['model']}: {len(scored)} of {len(records)} answers are JSON, with "
        f"{len(right)} labelled fields, of which {right.count(False)} are wrong.\n"
    )
    caught = f"wrong fields among each answer's {REVIEWED} weakest"
    print_table(
        ["method", "AUROC", "right / wrong at 0.5 or more", caught],
        [[name, *ranking(labels, scores)] for name, scores in methods.items()],
    )


def timing():
    draw = random.Random(0)

    def flat():
        return {f"amount_{n}": n + (draw.random() < 0.05) for n in range(1000)}

    def records(changed):
        items = [
            {"sku": f"A-{n}", "name": f"Part {n}", "count": n % 7, "price": n + 0.5, "unit": "box"}
            for n in range(200)
        ]
        for item in items:
            item["price"] += draw.random() * (draw.random() < changed)
        return {"items": draw.sample(items, len(items))}

    cases = {
        "1,000 fields, 5% changed": flat,
        "200 shuffled records, 5% changed": lambda: records(0.05),
        "200 shuffled records, all changed": lambda: records(1),
    }
    uq, lines = BlackBoxUQ(), []
    uq.score_sync("Extract it.", json.dumps(records(1)), [json.dumps(records(1))] * 2)  # imports
    for name, make in cases.items():
        answer, *samples = (json.dumps(make()) for _ in range(6))
        started = time.process_time()
        [row] = uq.score_sync("Extract it.", answer, samples)
        lines.append([name, len(row.fields), f"{time.process_time() - started:.2f}"])
    print_table(["answer, with five samples", "fields", "CPU s"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--recording", type=Path)
    parser.add_argument("--timing", action="store_true")
    arguments = parser.parse_args()
    if arguments.data:
        json_answers(arguments.data)
    if arguments.recording:
        extraction(arguments.recording)
    if arguments.timing:
        timing()
