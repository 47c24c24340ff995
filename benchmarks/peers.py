"""Does another model's answer catch more wrong answers than another sample does?

python benchmarks/peers.py record DATA     ask the local peers; run it again to carry on
"""

import argparse
import json
from pathlib import Path

from recordings import CACHE, read_jsonl

from uqlm_like import LocalChatModel
from uqlm_like.evaluation.prompts import question_prompt
from uqlm_like.evaluation.questions import read_questions

LOCAL_PEERS = (
    "google/flan-t5-base",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
MAX_TOKENS, BATCH, SHOTS = 16, 20, 3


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


def chat_model(name, shots):
    llm = LocalChatModel(name, max_tokens=MAX_TOKENS)
    return lambda questions: [
        reply.text for reply in llm.batch([question_prompt(q, shots) for q in questions])
    ]


def recording_of(arguments, name):
    return arguments.out / f"{Path(name).name}.jsonl"


def record(arguments):
    rows = read_jsonl(arguments.data / "recorded" / "smollm2_triviaqa.jsonl")[: arguments.limit]
    shots = read_questions(arguments.data / "questions" / "nq_open.jsonl")[:SHOTS]
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in LOCAL_PEERS:
        path = recording_of(arguments, name)
        done = len(read_jsonl(path)) if path.exists() else 0
        if done >= len(rows):
            continue
        answer = encoder_decoder(name) if "t5" in name else chat_model(name, shots)
        for start in range(done, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            answers = answer([row["question"] for row in batch])
            with path.open("a", encoding="utf-8") as file:
                for row, text in zip(batch, answers, strict=True):
                    print(json.dumps({"id": row["id"], "answer": text}), file=file)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for run in (record,):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        command.add_argument("data", type=Path)
        command.add_argument("--out", type=Path, default=CACHE / "peers")
        command.add_argument("--limit", type=int, default=600)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
