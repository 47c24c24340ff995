"""Scoring speed, latency, requests and import time beside uqlm, in one run.

    python -m venv /tmp/uqlm && /tmp/uqlm/bin/pip install uqlm==0.6.7 "pyarrow<22" langchain-openai
    PYTHONPATH=. python benchmarks/versus_uqlm.py DATA --uqlm-python /tmp/uqlm/bin/python

Each measurement runs `contestant.py` in a fresh process of the library's own environment.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import planted
import torch
import transformers
from chat_answers import read_half
from recordings import NLI, print_table, read_jsonl
from sklearn.metrics import roc_auc_score

from tests.support.fakes import logprobs_for
from tests.support.server import Server, completion

SERVER_SECONDS = 0.3
ASKED = 200
WHOLE = {"compare": "whole"}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
DEFAULT_SETS = ("smollm2_triviaqa", "chat_nq", "worked_gsm8k")
DTYPES = ["float32", *["bfloat16"] * torch.cpu._is_avx512_bf16_supported()]


def contest(python, library, task, dtype=None, **arguments):
    script = Path(__file__).with_name("contestant.py")
    finished = subprocess.run(
        [python, script, library, task],
        input=json.dumps(arguments),
        env=os.environ | ONE_THREAD | ({"UQLM_LIKE_DTYPE": dtype} if dtype else {}),
        capture_output=True,
        text=True,
    )
    if finished.returncode:
        sys.exit(finished.stderr)
    return json.loads(finished.stdout.splitlines()[-1])


def save_in_uqlms_label_order(folder):
    """uqlm assumes contradiction, neutral, entailment, whatever the config says."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        NLI, dtype=torch.float32
    )
    names = ["contradiction", "neutral", "entailment"]
    order = [model.config.label2id[name] for name in names]
    model.classifier.weight.data = model.classifier.weight.data[order]
    model.classifier.bias.data = model.classifier.bias.data[order]
    model.config.id2label = dict(enumerate(names))
    model.config.label2id = {name: index for index, name in enumerate(names)}
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(NLI).save_pretrained(folder)


def given_answers(records):
    return {
        "prompts": [record["question"] for record in records],
        "responses": [record["greedy"]["text"] for record in records],
        "sampled_responses": [[sample["text"] for sample in r["samples"]] for r in records],
    }


def race(pythons, task, title, rows):
    """Each contestant's figures, by name, once its time beside uqlm's is printed."""
    with tempfile.TemporaryDirectory() as folder:
        save_in_uqlms_label_order(folder)
        found = {"uqlm": contest(pythons["uqlm"], "uqlm", task, model=folder, rows=rows)}
        for dtype in DTYPES:
            found[dtype] = contest(
                sys.executable, "uqlm_like", task, dtype, model=folder, rows=rows
            )
            theirs, ours = found["uqlm"]["seconds"], found[dtype]["seconds"]
            print(f"{title}, {dtype}: uqlm {theirs} s, ours {ours} s, {theirs / ours:.1f}x")
    return found


def default_rows(data, count):
    """For each set, `count` rows drawn from its held-out half, and one more to warm up with."""
    sets, warm_up = {}, []
    for name in DEFAULT_SETS:
        evidence, _ = read_half(data, name, tuning=False)
        first, *others = random.Random(0).sample(evidence, len(evidence))[: count + 1]
        warm_up.append(as_given([first]))
        sets[name] = as_given(others)
    return {"sets": sets, "warm_up": warm_up}


def as_given(evidence):
    return {
        "prompts": [row.prompt for row in evidence],
        "responses": [row.answer.text for row in evidence],
        "sampled_responses": [[sample.text for sample in row.samples] for row in evidence],
    }


def defaults(pythons, arguments):
    """Default against default, in CPU time on one thread."""
    rows, count = default_rows(arguments.data, arguments.prompts), arguments.prompts
    with tempfile.TemporaryDirectory() as folder:
        save_in_uqlms_label_order(folder)
        theirs = contest(pythons["uqlm"], "uqlm", "time_defaults", model=folder, **rows)
        ours = [
            contest(sys.executable, "uqlm_like", "time_defaults", dtype, model=folder, **rows)
            for dtype in DTYPES
        ]

    def line(name):
        seconds, system = theirs[name]["seconds"], theirs[name]["system"]
        own = [figures[name]["seconds"] for figures in ours]
        cells = [f"{each / count:.3f} s ({seconds / each:.1f}x)" for each in own]
        return [name, f"{seconds / count:.2f} s", f"{system / seconds:.0%}", *cells]

    headings = [f"CPU time a row, of {count}", "uqlm", "of that in the system", *DTYPES]
    print_table(headings, map(line, DEFAULT_SETS))


def entropy(pythons, arguments):
    records = read_jsonl(arguments.data / "recorded" / f"{arguments.recording}.jsonl")
    rows = given_answers(records[-arguments.prompts :])
    race(pythons, "time_entropy", f"{arguments.prompts} of {arguments.recording}", rows)


def sentences(pythons, arguments):
    kinds = ("biographies", "digests")
    cases = [
        case
        for kind in kinds
        for case in planted.cases(arguments.data, kind, arguments.answers, arguments.samples, 0)
    ]
    found = race(pythons, "time_sentences", f"{len(cases)} long answers", planted.as_rows(cases))
    for name, figures in found.items():
        # The two libraries may cut sentences differently.
        marks = [
            (is_right, min(score for claim, score in claims if claim in text or text in claim))
            for (_, answer, _), claims in zip(cases, figures["claims"], strict=True)
            for text, is_right in answer
        ]
        doubted = Counter((is_right, score < 0.5) for is_right, score in marks)
        print(
            f"{name}: AUROC {roc_auc_score(*zip(*marks, strict=True)):.3f}; below 0.5 are",
            f"{doubted[False, True]} of {doubted[False, True] + doubted[False, False]} planted and",
            f"{doubted[True, True]} of {doubted[True, True] + doubted[True, False]} others",
        )


def requests(pythons, _arguments):
    async def handle(body):
        await asyncio.sleep(SERVER_SECONDS)
        return completion(body, "Paris")

    for library, python in pythons.items():
        with Server(handle) as server:
            figures = contest(python, library, "time_latency", url=f"{server.url}/v1")
        each = len(server.bodies) / len(figures["seconds"])
        print(f"one prompt, 10 samples, {library}: {figures}, {each:g} requests")


def interfaces(pythons, arguments):
    """With no local model, and a server that replies at once: each library's own overhead."""
    records = read_jsonl(arguments.data / "recorded" / "smollm2_triviaqa.jsonl") * 3
    lives = planted.cases(arguments.data, "biographies", len(records), 10, seed=1, facts=5)
    for kind, rows in (("short", given_answers(records)), ("paragraphs", planted.as_rows(lives))):
        logprobs = [logprobs_for(answer) for answer in rows["responses"]]

        replies = itertools.cycle(itertools.chain(*rows["sampled_responses"]))

        async def handle(body, replies=replies):
            return completion(body, list(itertools.islice(replies, body.get("n") or 1)))

        found, given = [], {"rows": rows, "logprobs": logprobs, "asked": ASKED}
        for library, options in [("uqlm", {}), ("uqlm_like", {}), ("uqlm_like", WHOLE)]:
            with Server(handle) as server:
                inputs = given | options | {"url": f"{server.url}/v1"}
                found.append(contest(pythons[library], library, "time_interfaces", **inputs))
        print(f"{kind}: many is {len(records):,} given rows, or {ASKED} prompts to the server")
        print_table(
            ["seconds", "uqlm", "ours", 'ours with compare="whole"'],
            ([name, *(f"{own[name]:.4f}" for own in found)] for name in found[0]),
        )


def imports(pythons, _arguments):
    for library, python in pythons.items():
        runs = sorted(
            (contest(python, library, "time_import") for _ in range(3)), key=lambda r: r["seconds"]
        )
        print(f"import, {library}: {runs[1]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    listed = (defaults, imports, requests, interfaces, entropy, sentences)
    parts = {part.__name__: part for part in listed}
    parser.add_argument("data", type=Path)
    parser.add_argument("--uqlm-python", required=True)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--recording", default="smollm2_triviaqa")
    parser.add_argument("--prompts", type=int, default=40)
    parser.add_argument("--answers", type=int, default=2, help="long answers of each kind")
    parser.add_argument("--samples", type=int, default=5, help="for each long answer")
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name]({"uqlm": arguments.uqlm_python, "uqlm_like": sys.executable}, arguments)


if __name__ == "__main__":
    main()
