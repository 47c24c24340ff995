"""One measurement of one library, for `versus_uqlm.py`. It runs in that library's environment.

All but the latency is CPU time, on one thread.
"""

import asyncio
import importlib
import json
import os
import sys
import time
from pathlib import Path

UQLMS_DEFAULTS = ["semantic_negentropy", "noncontradiction", "exact_match", "cosine_sim"]


def time_import(library):
    start = time.process_time()
    module = importlib.import_module(library)
    _ = module.BlackBoxUQ, module.WhiteBoxUQ
    seconds = round(time.process_time() - start, 2)
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return {"seconds": seconds, "MiB": int(peak) // 1024, "torch": "torch" in sys.modules}


def time_latency(library, url):
    from langchain_openai import ChatOpenAI

    llm = ChatOpenAI(model="any", api_key="unused", base_url=url)
    # For uqlm, choosing a best answer would load an NLI model.
    options = {"use_best": False} if library == "uqlm" else {}
    uq = importlib.import_module(library).BlackBoxUQ(llm=llm, scorers=["exact_match"], **options)

    async def calls():
        seconds = []
        for number in range(6):
            start = time.perf_counter()
            await uq.generate_and_score(
                [f"Question {number}?"], num_responses=10, show_progress_bars=False
            )
            seconds.append(round(time.perf_counter() - start, 3))
        return seconds

    return {"seconds": asyncio.run(calls())}


def time_interfaces(library, url, rows, logprobs, asked, **shared):
    """Seconds for work that needs no local model. The first `asked` prompts go to the server."""
    import pandas  # noqa: F401 - so that `to_df` is not charged with it
    from langchain_openai import ChatOpenAI

    module, is_uqlm = importlib.import_module(library), library == "uqlm"
    llm = ChatOpenAI(model="any", api_key="unused", base_url=url)
    options = {"scorers": ["exact_match"], **({"use_best": False} if is_uqlm else {})}
    # Two of them, since uqlm's would carry one call's prompts into the next.
    black, given_text = (module.BlackBoxUQ(llm, **options, **shared) for _ in range(2))
    white = module.WhiteBoxUQ(llm, scorers=["sequence_probability", "min_probability"], **shared)
    quiet, loop = {"show_progress_bars": False}, asyncio.new_event_loop()

    def calls(count):
        given = {name: values[:count] for name, values in rows.items()}
        prompts = given.pop("prompts")
        tokens = {"responses": given["responses"], "logprobs_results": logprobs[:count]}
        # After an async call, uqlm's sync form fails on a connection of the other event loop.
        blocking = black.generate_and_score if is_uqlm else black.generate_and_score_sync
        return {
            "score, text": lambda: given_text.score(**given, **quiet),
            "score, logprobs": lambda: white.score(prompts=prompts, **tokens, **quiet),
            "async": lambda: black.generate_and_score(prompts[:asked], 10, **quiet),
            "sync": lambda: blocking(prompts[:asked], 10, **quiet),
        }

    seconds = {}
    for size, count in (("warm-up", 1), ("one", 1), ("many", None)):
        for name, call in calls(count).items():
            start = time.process_time()
            result = call()
            result = loop.run_until_complete(result) if asyncio.iscoroutine(result) else result
            middle = time.process_time()
            seconds[f"{name}, {size}"] = middle - start
            if name == "score, text":
                result.to_df()
                seconds[f"to_df, {size}"] = time.process_time() - middle
    return {name: value for name, value in seconds.items() if "warm-up" not in name}


def time_defaults(library, model, sets, warm_up):
    """CPU seconds of `BlackBoxUQ().score` on each set, after `warm_up` has loaded the models."""
    # Ours loads the same weights by name. uqlm's `score` fails unless its defaults are spelled out.
    options = {"scorers": UQLMS_DEFAULTS, "nli_model_name": model} if library == "uqlm" else {}
    uq = importlib.import_module(library).BlackBoxUQ(device="cpu", **options)

    def seconds(prompts, **answers):
        start, system = time.process_time(), os.times().system
        if library == "uqlm":
            uq.score(**answers, show_progress_bars=False)
        else:
            result = uq.score_sync(prompts, **answers, show_progress_bars=False)
            assert not any(row.error for row in result), "an unscored row would cost less"
        return {"seconds": time.process_time() - start, "system": os.times().system - system}

    for rows in warm_up:
        seconds(**rows)
    return {name: seconds(**rows) for name, rows in sets.items()}


def time_entropy(library, model, rows):
    if library == "uqlm":
        from uqlm import SemanticEntropy

        score = SemanticEntropy(nli_model_name=model, device="cpu").score
    else:
        from uqlm_like import BlackBoxUQ

        score = BlackBoxUQ(scorers=["semantic_entropy"], device="cpu").score_sync
    warm_up = {"prompts": ["Who?"], "responses": ["Me"], "sampled_responses": [["You", "Them"]]}
    score(**warm_up, show_progress_bars=False)
    start = time.process_time()
    score(**rows, show_progress_bars=False)
    return {"seconds": round(time.process_time() - start, 2)}


def time_sentences(library, model, rows):
    uq = importlib.import_module(library).LongTextUQ(
        granularity="sentence", nli_model_name=model, device="cpu"
    )
    if library == "uqlm":
        del rows["prompts"]

    def score(**given):
        return asyncio.run(uq.score(**given, show_progress_bars=False))

    score(responses=["It rains."], sampled_responses=[["It is wet."]])
    start = time.process_time()
    result = score(**rows)
    seconds = round(time.process_time() - start, 2)
    if library == "uqlm":
        claims = [
            [(c["sentence"], c["entailment"]) for c in own] for own in result.data["claims_data"]
        ]
    else:
        claims = [[(claim.text, claim.confidence) for claim in row.claims] for row in result]
    return {"seconds": seconds, "claims": claims}


if __name__ == "__main__":
    library, task = sys.argv[1:]
    print(json.dumps(globals()[task](library, **json.load(sys.stdin))))
