"""Does another model's answer catch more wrong answers than another sample does?

python benchmarks/peers.py worked DATA     worked solutions, with other models' from the same set
python benchmarks/peers.py record DATA     ask the local models; run it again to carry on
python benchmarks/peers.py short DATA      short answers, with the peers that were recorded
python benchmarks/peers.py latency         one prompt, on a loopback server that takes 0.3 s

Each set is split as in chat_answers.py. Ensembles are fitted on the tuning half, and the tables
are about the other. Comparisons are kept under --out, so delete its .result files after a change.
"""

import argparse
import asyncio
import gzip
import json
import statistics
import time
import zlib
from functools import partial
from pathlib import Path

import numpy as np
from chat_answers import figures
from recordings import CACHE, print_table, read_jsonl

from tests.support.server import Server, completion
from uqlm_like import BlackBoxUQ, EnsembleUQ, LocalChatModel, UQResult
from uqlm_like.collectors.pieces import first_samples, only_peers
from uqlm_like.evaluation.peer_advice import confidences_with
from uqlm_like.evaluation.prompts import question_prompt
from uqlm_like.evaluation.questions import read_questions
from uqlm_like.learn.matching import alias_match
from uqlm_like.llm import variation

OTHER_FAMILY = "google/flan-t5-base"
SMALL, SMALLEST = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "135M"))
SMALL_SAMPLES = f"{SMALL}-samples"
MAX_TOKENS, BATCH, SHOTS = 16, 20, 3
SAMPLES, SERVER_SECONDS = 5, 0.3


def encoder_decoder(name):
    """A function from questions to greedy answers, for a model that `LocalChatModel` cannot run."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype="bfloat16")

    def answer(questions):
        texts = [f"Answer the question. {question}" for question in questions]
        tokens = tokenizer(texts, return_tensors="pt", padding=True)
        written = model.generate(**tokens, max_new_tokens=MAX_TOKENS, do_sample=False)
        return tokenizer.batch_decode(written, skip_special_tokens=True)

    return answer


def chat_model(name, shots, **options):
    """A function from questions to answers; with `n`, to that many samples for each."""
    llm = LocalChatModel(name, max_tokens=MAX_TOKENS, **options)

    async def answer(questions):
        replies = await llm.agenerate([question_prompt(question, shots) for question in questions])
        texts = [[choice.text for choice in reply] for reply in replies.generations]
        return texts if "n" in options else [text for [text] in texts]

    return lambda questions: asyncio.run(answer(questions))


def recording_of(arguments, name):
    return arguments.out / f"{Path(name).name}.jsonl"


def record(arguments):
    rows = read_jsonl(arguments.data / "recorded" / "smollm2_triviaqa.jsonl")[: arguments.limit]
    shots = read_questions(arguments.data / "questions" / "nq_open.jsonl")[:SHOTS]
    arguments.out.mkdir(parents=True, exist_ok=True)
    makers = {name: partial(chat_model, name, shots) for name in (SMALL, SMALLEST)}
    makers[OTHER_FAMILY] = partial(encoder_decoder, OTHER_FAMILY)
    makers[SMALL_SAMPLES] = partial(chat_model, SMALL, shots, temperature=1, n=2, seed=0)
    for name, make in makers.items():
        path = recording_of(arguments, name)
        done = len(read_jsonl(path)) if path.exists() else 0
        if done >= len(rows):
            continue
        answer = make()
        for start in range(done, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            answers = answer([row["question"] for row in batch])
            with path.open("a", encoding="utf-8") as file:
                for row, text in zip(batch, answers, strict=True):
                    print(json.dumps({"id": row["id"], "answer": text}), file=file)


def compared(arguments, name, records, responses, samples, peers):
    """The rows, with all their references compared."""
    path = arguments.out / f"{name}-{len(records)}.result"
    if not path.exists():
        questions = [record["question"] for record in records]
        uq = BlackBoxUQ(scorers=["answer_support"])
        path.parent.mkdir(parents=True, exist_ok=True)
        uq.score_sync(questions, responses, samples, peer_responses=peers).save(path)
    return UQResult.load(path)


def show(arguments, result, labels, choices):
    """A line for each choice of a number of samples and some peers."""
    is_even = np.array([zlib.crc32(row.prompt.encode()) % 2 == 0 for row in result])
    tuning, right, lines = is_even != arguments.tuning, np.array(labels, dtype=bool), []
    for label, (samples, peers) in choices.items():
        rows = UQResult(
            row.replace(evidence=only_peers(first_samples(row.evidence, samples), peers))
            for row in result
        )
        held = [row.evidence for row in rows[~tuning]]
        ensemble = EnsembleUQ(scorers=["answer_support"]).fit(rows[tuning], right[tuning])
        fitted = np.array([ensemble.scoring(row).confidence for row in held])
        weights = ", ".join(f"{weight:.2f}" for weight in ensemble.peer_weights.values())
        default = figures(confidences_with(held, samples, peers), right[~tuning])
        lines.append([label, *default, *figures(fitted, right[~tuning]), weights])
    print(f"{(~tuning).sum()} rows, of which {right[~tuning].mean():.0%} are right.\n")
    passing = "right / wrong at 0.5 or more"
    print_table(["references", "AUROC", passing, "fitted: AUROC", passing, "peers' weights"], lines)


def worked(arguments):
    with gzip.open(arguments.data / "real" / "worked_reasoning_gym.jsonl.gz", "rb") as lines:
        records = [json.loads(line) for line in lines]
    columns = (
        [record[name] for record in records] for name in ("response", "samples", "other_answers")
    )
    choices = {
        "2 samples": (2, []),
        "1 sample, 1 peer": (1, ["peer_1"]),
        "1 sample, the other peer": (1, ["peer_2"]),
        "2 peers": (0, ["peer_1", "peer_2"]),
        "2 samples, 2 peers": (2, ["peer_1", "peer_2"]),
    }
    result = compared(arguments, "worked", records, *columns)
    show(arguments, result, [record["correct"] for record in records], choices)


def short(arguments):
    records = read_jsonl(arguments.data / "recorded" / "smollm2_triviaqa.jsonl")[: arguments.limit]

    def recorded(name):
        by_id = {row["id"]: row["answer"] for row in read_jsonl(recording_of(arguments, name))}
        return [by_id[record["id"]] for record in records]

    # EVOUNA has GPT-3.5's answers to the same questions.
    judged = json.loads((arguments.data / "judged" / "evouna_triviaqa.json").read_bytes())
    hosted = {record["question"].strip(): record["answer_gpt35"] for record in judged}
    answers = {
        "GPT-3.5": [hosted[record["question"].strip()] for record in records],
        "SmolLM2-1.7B": [record["greedy"]["text"] for record in records],
        "SmolLM2-360M": recorded(SMALL),
        "SmolLM2-135M": recorded(SMALLEST),
        "flan-t5-base": recorded(OTHER_FAMILY),
    }
    accepted = [record["answers"] for record in records]
    right = {
        name: list(map(alias_match, map(str, texts), accepted)) for name, texts in answers.items()
    }
    print_table(["model", "right"], [[name, f"{np.mean(own):.0%}"] for name, own in right.items()])
    right["SmolLM2-1.7B"] = [record["correct"] for record in records]
    samples = {
        "SmolLM2-1.7B": [[s["text"] for s in record["samples"][:SAMPLES]] for record in records],
        "SmolLM2-360M": recorded(SMALL_SAMPLES),
    }
    for model, drawn in samples.items():
        peers, most = (
            {name: texts for name, texts in answers.items() if name != model},
            len(drawn[0]),
        )
        choices = {f"{count} samples": (count, []) for count in (2, most)}
        choices |= {f"1 sample, {name}": (1, [name]) for name in peers}
        choices[f"{most} samples, all four"] = (most, list(peers))
        print(f"Answers of {model}: ", end="")
        result = compared(arguments, model, records, answers[model], drawn, peers)
        show(arguments, result, right[model], choices)


def latency(arguments):
    async def reply(body):
        await asyncio.sleep(SERVER_SECONDS)
        is_probe = body["messages"][-1]["content"] == variation.OPEN_ENDED_PROMPT
        return completion(body, [f"{n}" for n in range(body.get("n", 1))] if is_probe else "Lima")

    async def seconds(uq):
        times = []
        for _ in range(arguments.repeats + 1):
            started = time.perf_counter()
            [row] = await uq.generate_and_score("What is the capital of Peru?")
            times.append(time.perf_counter() - started)
            assert row.confidence == 1, row.error
        return f"{statistics.median(times[1:]):.3f}"  # the first call loads the NLI model

    lines = []
    with Server(reply) as server:
        for count in (0, 2):
            peers = [server.chat_openai(model=f"peer-{number}") for number in range(count)]
            lines.append(
                [count, asyncio.run(seconds(BlackBoxUQ(server.chat_openai(), peers=peers)))]
            )
    print_table(["peers", "median seconds for a prompt with 5 samples"], lines)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    parsers = {run: commands.add_parser(run.__name__) for run in (worked, record, short, latency)}
    for run, command in parsers.items():
        command.set_defaults(run=run)
    for run in (worked, record, short):
        parsers[run].add_argument("data", type=Path)
        parsers[run].add_argument("--out", type=Path, default=CACHE / "peers")
    for run in (record, short):
        parsers[run].add_argument("--limit", type=int, default=600, help="the first questions")
    for run in (worked, short):
        parsers[run].add_argument("--tuning", action="store_true", help="swap the two halves")
    parsers[latency].add_argument("--repeats", type=int, default=15)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
