"""The greedy answer and ten samples to a five-example prompt, beside transformers' `generate`.

python benchmarks/local_model.py DATA
"""

import argparse
from pathlib import Path

import torch
import transformers
from langchain_core.messages import convert_to_openai_messages
from recordings import print_table
from timing import CLOCK_NAME, seconds_of

from uqlm_like import BlackBoxUQ, LocalChatModel
from uqlm_like.evaluation.prompts import question_prompt
from uqlm_like.evaluation.questions import read_questions
from uqlm_like.local import runtime
from uqlm_like.local.chat import DEFAULT_MODEL

SAMPLES, MAX_TOKENS, SHOTS = 10, 16, 5
SAMPLING = {"do_sample": True, "top_k": 0, "top_p": 1.0, "num_return_sequences": SAMPLES}


def plain_transformers(name):
    """Two calls for a batch: one for the greedy answers, and one for all the samples."""
    device = runtime.pick_device(None)
    dtype = runtime.pick_dtype(None, device, on_cuda=torch.bfloat16)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(device)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    def answer(prompts):
        chats = [convert_to_openai_messages(prompt) for prompt in prompts]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_dict=True, return_tensors="pt"
        ).to(device)
        for options in ({"do_sample": False}, SAMPLING):
            tokenizer.batch_decode(model.generate(**inputs, max_new_tokens=MAX_TOKENS, **options))

    return answer


def local_chat_model(name):
    llm = LocalChatModel(name, max_tokens=MAX_TOKENS)
    uq = BlackBoxUQ(llm, ["exact_match"])
    return lambda prompts: uq.generate_and_score_sync(prompts, SAMPLES, show_progress_bars=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--prompts", type=int, default=4)
    arguments = parser.parse_args()
    questions, count = read_questions(arguments.data / "questions/nq_open.jsonl"), arguments.prompts
    shots, asked = questions[:SHOTS], questions[SHOTS : SHOTS + 2 * count]
    prompts = [question_prompt(question.text, shots) for question in asked]
    cases = {
        "One prompt at a time": [[prompt] for prompt in prompts[:count]],
        f"{count} prompts at once": [prompts[count:]],
    }
    contestants = [plain_transformers(arguments.model), local_chat_model(arguments.model)]
    for answer in contestants:
        answer([question_prompt("Who are you?", [])])
    lines = []
    for name, batches in cases.items():
        theirs, ours = (
            sum(seconds_of(answer, batch) for batch in batches) / count for answer in contestants
        )
        lines.append([name, f"{theirs:.2f} s", f"{ours:.2f} s ({theirs / ours:.1f}x)"])
    print_table([f"{CLOCK_NAME} a prompt", "`generate`", "`LocalChatModel`"], lines)


if __name__ == "__main__":
    main()
