"""Scoring speed, latency, requests and import time beside uqlm, in one run.

    python -m venv /tmp/uqlm && /tmp/uqlm/bin/pip install uqlm==0.6.7 "pyarrow<22" langchain-openai
    PYTHONPATH=. python benchmarks/versus_uqlm.py DATA --uqlm-python /tmp/uqlm/bin/python

Each measurement runs `contestant.py` in a fresh process of the library's own environment.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from recordings import NLI, read_jsonl

from tests.support.server import Server, completion

SERVER_SECONDS = 0.3


def contest(python, library, task, dtype=None, **arguments):
    script = Path(__file__).with_name("contestant.py")
    finished = subprocess.run(
        [python, script, library, task],
        input=json.dumps(arguments),
        env=os.environ | ({"UQLM_LIKE_DTYPE": dtype} if dtype else {}),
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


def semantic_entropy(pythons, data, name, count):
    records = read_jsonl(Path(data) / "recorded" / f"{name}.jsonl")[-count:]
    rows = {
        "prompts": [record["question"] for record in records],
        "responses": [record["greedy"]["text"] for record in records],
        "sampled_responses": [[sample["text"] for sample in r["samples"]] for r in records],
    }
    with tempfile.TemporaryDirectory() as folder:
        save_in_uqlms_label_order(folder)
        theirs = contest(pythons["uqlm"], "uqlm", "entropy", model=folder, rows=rows)
        has_bf16 = torch.cpu._is_avx512_bf16_supported()
        for dtype in ["float32", *["bfloat16"] * has_bf16]:
            ours = contest(sys.executable, "uqlm_like", "entropy", dtype, model=folder, rows=rows)
            ratio = theirs["seconds"] / ours["seconds"]
            print(f"entropy, {count} of {name}, {dtype}: uqlm {theirs}, ours {ours}, {ratio:.1f}x")


def requests(pythons):
    async def handle(body):
        await asyncio.sleep(SERVER_SECONDS)
        return completion(body, "Paris")

    for library, python in pythons.items():
        with Server(handle) as server:
            figures = contest(python, library, "latency", url=f"{server.url}/v1")
        each = len(server.bodies) / len(figures["seconds"])
        print(f"one prompt, 10 samples, {library}: {figures}, {each:g} requests")


def imports(pythons):
    for library, python in pythons.items():
        runs = sorted(
            (contest(python, library, "import") for _ in range(3)), key=lambda r: r["seconds"]
        )
        print(f"import, {library}: {runs[1]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--uqlm-python", required=True)
    parser.add_argument("--recording", default="smollm2_triviaqa")
    parser.add_argument("--prompts", type=int, default=40)
    parser.add_argument("--only", choices=["entropy", "calls"])
    arguments = parser.parse_args()
    pythons = {"uqlm": arguments.uqlm_python, "uqlm_like": sys.executable}
    if arguments.only != "entropy":
        imports(pythons)
        requests(pythons)
    if arguments.only != "calls":
        semantic_entropy(pythons, arguments.data, arguments.recording, arguments.prompts)


if __name__ == "__main__":
    main()
