"""Runs under load, against an OpenAI-style server on loopback in a process of its own.

    PYTHONPATH=. python benchmarks/load.py COMMAND

rate-limit    a limit of 20 requests a second that nobody configured
stall         the event loop's longest pause while the NLI model runs
stream        many prompts through `stream`, with 2% of replies 500
"""

import argparse
import asyncio
import contextlib
import gc
import math
import multiprocessing
import random
import resource
import sys
import time

from langchain_openai import ChatOpenAI

from tests.llm.limiters import LIMITERS
from tests.support.server import Server, completion, failure, prompt_of
from uqlm_like import BlackBoxUQ
from uqlm_like.llm.variation import OPEN_ENDED_PROMPT

SAMPLES = 5
CONCURRENCY = 32
CITIES = ["Paris", "Lyon", "Rome", "Madrid", "Vienna", "Oslo"]
WORDINGS = ["{}", "It is {}.", "The answer is {}.", "Most sources say that it was {}."]


def serve(pipe, *, latency=0.0, failing=0.0, varied=False, limiter=None, rate=0, says_when=False):
    """Sends its URL, serves until told to stop, and sends the number of requests it refused."""
    chance, refused = random.Random(0), 0
    take = LIMITERS[limiter](rate, 1) if limiter else lambda _: 0

    async def handle(body):
        nonlocal refused
        server.bodies.clear()
        server.paths.clear()
        if wait := take(time.monotonic()):
            refused += 1
            return failure(429, headers={"Retry-After": str(math.ceil(wait))} if says_when else {})
        if chance.random() < failing:
            refused += 1
            return failure(500)
        await asyncio.sleep(latency)
        # A model that repeats itself even on the open-ended prompt has its samples set aside.
        if not varied and prompt_of(body) != OPEN_ENDED_PROMPT:
            return completion(body, f"The answer to {prompt_of(body)}")
        count = body.get("n") or 1
        texts = [chance.choice(WORDINGS).format(chance.choice(CITIES)) for _ in range(count)]
        return completion(body, texts)

    with Server(handle) as server:
        pipe.send(server.url)
        pipe.recv()
    pipe.send(refused)


@contextlib.contextmanager
def served_model(**manner):
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    server = processes.Process(target=serve, args=[theirs], kwargs=manner, daemon=True)
    server.start()
    theirs.close()
    # Only the bare calls use these retries. They make as many attempts as a quantifier does.
    yield ChatOpenAI(model="m", api_key="dummy", base_url=ours.recv(), max_retries=4)
    ours.send("stop")
    print(f"  the server refused {ours.recv():,} requests")
    server.join()


def questions(count):
    return (f"In which city was treaty number {i} signed?" for i in range(count))


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


async def rate_limit(options):
    allowed = 2 * options.prompts / options.rate
    for limiter in LIMITERS:
        for says_when in (True, False):
            manner = {"limiter": limiter, "rate": options.rate, "says_when": says_when}
            with served_model(latency=0.05, **manner) as llm:
                uq, start = BlackBoxUQ(llm, ["exact_match"]), time.perf_counter()
                result = await uq.generate_and_score(questions(options.prompts), SAMPLES, False)
                took = time.perf_counter() - start
                scored = sum(row.num_samples == SAMPLES and not row.error for row in result)
                print(
                    f"{limiter}, {'with' if says_when else 'without'} Retry-After: {scored} of "
                    f"{options.prompts} scored in {took:.1f} s, {took / allowed:.2f}x the "
                    f"{allowed:.1f} s that the limit allows"
                )


async def pauses_during(work):
    """By how much each 1 ms sleep overran, in ms and in rising order."""
    task, pauses = asyncio.ensure_future(work), []
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        pauses.append(1000 * (time.perf_counter() - start) - 1)
    assert not any(row.error for row in task.result())
    return sorted(pauses)


async def stall(options):
    with served_model(latency=0.05, varied=True) as llm:
        uq = BlackBoxUQ(llm)
        for label, count in (
            ("first call, which loads the model", 1),
            ("after", options.prompts),
            ("after gc.freeze()", options.prompts),
        ):
            if "freeze" in label:
                gc.freeze()
            pauses = await pauses_during(uq.generate_and_score(questions(count), SAMPLES, False))
            print(
                f"{label}: {count} prompts, longest pause {pauses[-1]:.1f} ms, "
                f"99th percentile {pauses[int(0.99 * len(pauses))]:.1f} ms"
            )


async def bare_calls(llm, count):
    """The same requests through LangChain alone, with nothing kept or scored."""
    prompts = questions(count)

    async def work():
        for prompt in prompts:
            await llm.ainvoke(prompt, temperature=0)
            await llm.ainvoke(prompt, temperature=1, n=SAMPLES)

    await asyncio.gather(*(work() for _ in range(CONCURRENCY)))


async def streamed(uq, count, on_tenth=lambda _: None):
    """How many prompts did not come back exactly once, scored, with their own answer."""
    seen, done = bytearray(count), 0
    async for row in uq.stream(questions(count), SAMPLES):
        is_whole = row.confidence == 1 and row.num_samples == SAMPLES
        seen[row.index] += is_whole and row.response.endswith(f" {row.index} signed?")
        done += 1
        if done % max(1, count // 10) == 0:
            on_tenth(done)
    return count - seen.count(1)


async def stream(options):
    with served_model(failing=0.02) as llm:
        uq = BlackBoxUQ(llm, ["exact_match"], max_concurrency=CONCURRENCY)
        await streamed(uq, 2 * CONCURRENCY)
        await bare_calls(llm, 2 * CONCURRENCY)

        def report(done):
            took = time.perf_counter() - start
            print(f"{done:>9,} rows {took:8.1f} s, peak memory {peak_megabytes():.0f} MB")

        start, cpu = time.perf_counter(), time.process_time()
        lost = await streamed(uq, options.prompts, report)
        ours = (time.process_time() - cpu) / options.prompts
        print(f"lost {lost} of {options.prompts:,}; client CPU {1000 * ours:.2f} ms a prompt")
        if options.bare:
            cpu = time.process_time()
            await bare_calls(llm, options.bare)
            bare = (time.process_time() - cpu) / options.bare
            print(f"bare LangChain {1000 * bare:.2f} ms a prompt; ratio {ours / bare:.2f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for run, prompts in ((rate_limit, 200), (stall, 100), (stream, 10_000)):
        command = commands.add_parser(run.__name__.replace("_", "-"))
        command.set_defaults(run=run)
        command.add_argument("--prompts", type=int, default=prompts)
    commands.choices["rate-limit"].add_argument("--rate", type=int, default=20, help="a second")
    commands.choices["stream"].add_argument(
        "--bare", type=int, default=2000, help="prompts for the bare baseline; 0 leaves it out"
    )
    options = parser.parse_args()
    asyncio.run(options.run(options))


if __name__ == "__main__":
    main()
