"""The greedy answer and ten samples to a five-example prompt, beside ChatHuggingFace.

python benchmarks/local_model.py DATA
"""

import argparse
import time
from pathlib import Path

import torch
import transformers
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline

from uqlm_like import BlackBoxUQ, LocalChatModel
from uqlm_like.evaluation.prompts import question_prompt
from uqlm_like.evaluation.questions import read_questions
from uqlm_like.local import runtime
from uqlm_like.local.chat import DEFAULT_MODEL

SAMPLES, MAX_TOKENS, SHOTS = 10, 16, 5


def seconds_each(action, prompts):
    start = time.perf_counter()
    action(prompts)
    return (time.perf_counter() - start) / len(prompts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--prompts", type=int, default=4)
    arguments = parser.parse_args()
    questions = read_questions(arguments.data / "questions" / "nq_open.jsonl")
    shots, asked = questions[:SHOTS], questions[SHOTS:]
    prompts = [question_prompt(question.text, shots) for question in asked[:100]]
    few = prompts[: arguments.prompts]

    device = runtime.pick_device(None)
    dtype = runtime.pick_dtype(None, device, on_cuda=torch.bfloat16)
    pipeline = transformers.pipeline(
        "text-generation", arguments.model, dtype=dtype, device=device, return_full_text=False
    )
    theirs = ChatHuggingFace(llm=HuggingFacePipeline(pipeline=pipeline, model_id=arguments.model))
    greedy = {"max_new_tokens": MAX_TOKENS, "do_sample": False}
    sampled = greedy | {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}

    def call_eleven_times(batch):
        for prompt in batch:
            for options in (greedy, *[sampled] * SAMPLES):
                theirs.invoke(prompt, pipeline_kwargs=options)

    uq = BlackBoxUQ(LocalChatModel(arguments.model, max_tokens=MAX_TOKENS), ["exact_match"])

    def all_at_once(batch):
        uq.generate_and_score_sync(batch, SAMPLES, show_progress_bars=False)

    def one_at_a_time(batch):
        for prompt in batch:
            all_at_once([prompt])

    theirs.invoke("Hello", pipeline_kwargs=greedy)
    all_at_once(["Hello"])
    baseline = seconds_each(call_eleven_times, few)
    print(f"{arguments.model} in {dtype}. ChatHuggingFace: {baseline:.2f} s a prompt")
    for action, batch in ((one_at_a_time, few), (all_at_once, prompts[-32:])):
        ours = seconds_each(action, batch)
        print(f"{len(batch)} prompts, {action.__name__}: {ours:.2f} s each, {baseline / ours:.1f}x")


if __name__ == "__main__":
    main()
