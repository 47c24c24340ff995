"""What a guard adds to a call, and how it holds up in a web service.

    PYTHONPATH=. python benchmarks/guardrail.py overhead
    PYTHONPATH=. python benchmarks/guardrail.py load DATA [--set gpt35_nq] [--workers 1]

`load` serves `Guardrail(BlackBoxUQ(ChatOpenAI(...)))` from FastAPI, with the default scorers and
the real NLI model. The chat server replays recorded answers, each with up to five of its samples.
It needs fastapi, uvicorn and psutil.
"""

import argparse
import asyncio
import contextlib
import inspect
import itertools
import logging
import multiprocessing
import os
import socket
import time
from statistics import fmean, median
from typing import NamedTuple

import aiohttp
import numpy as np

from tests.support.fakes import answering
from tests.support.server import Server, completion, prompt_of
from uqlm_like import BlackBoxUQ, Guardrail, OverloadedError, WhiteBoxUQ

ANSWER = " ".join(["word"] * 30)
SAMPLES = 5
MODEL_SECONDS = 0.3
OVERLOAD = 3
"""The multiple of the measured capacity at which requests then arrive."""
LIMITS = {"max_concurrent_calls": 8, "max_wait": 1}


async def time_in_turns(calls, rounds, requests):
    """Each call's median milliseconds of wall and CPU time, and its requests."""
    measured = [[] for _ in calls]
    for _ in range(rounds):
        for call, rows in zip(calls, measured, strict=True):
            before = (time.perf_counter(), time.process_time(), len(requests))
            reply = call("A question?")
            reply = await reply if inspect.isawaitable(reply) else reply
            after = (time.perf_counter(), time.process_time(), len(requests))
            assert reply.content == ANSWER
            rows.append(np.subtract(after, before) * (1000, 1000, 1))
    return [(*np.median(rows, axis=0)[:2], fmean(row[2] for row in rows)) for rows in measured]


async def overhead(rounds):
    print("| model | call | plain ms | with logprobs | guarded | added | added CPU | requests |")
    print("|---|---|---|---|---|---|---|---|")
    with Server(lambda body: completion(body, ANSWER)) as server:
        stub = answering(ANSWER)
        models = {
            "in process": (stub, stub.calls),
            "ChatOpenAI on loopback": (server.chat_openai(), server.bodies),
        }
        for label, (llm, requests) in models.items():
            guard = Guardrail(WhiteBoxUQ(llm), threshold=0.5)
            for way in ("invoke", "ainvoke"):
                # The middle one shows what the server and its client spend on logprobs alone.
                calls = [getattr(each, way) for each in (llm, llm.bind(logprobs=True), guard)]
                plain, bound, guarded = await time_in_turns(calls, rounds, requests)
                wall, cpu, _ = np.subtract(guarded, plain)
                print(
                    f"| {label} | {way} | {plain[0]:.2f} | {bound[0]:.2f} | {guarded[0]:.2f} "
                    f"| {wall:.2f} | {cpu:.2f} | {guarded[2]:g} |"
                )


def replaying(rows):
    """A chat server's handler, which gives each question its recorded answer and samples."""
    by_question = {row.prompt: row for row in rows}

    async def handle(body):
        await asyncio.sleep(MODEL_SECONDS)
        if (row := by_question.get(prompt_of(body))) is None:  # the probe for varied samples
            return completion(body, [f"Reply {n}" for n in range(body.get("n") or 1)])
        replies = row.samples[: body.get("n") or 1] if body.get("temperature") else [row.answer]
        return completion(body, [reply.text for reply in replies])

    return handle


def serve(listener, chat_url, samples, threads, ready):
    """One worker process of the web service."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    import uvicorn
    from fastapi import FastAPI, HTTPException
    from langchain_openai import ChatOpenAI

    logging.getLogger("uqlm_like.guardrail").setLevel("ERROR")
    llm = ChatOpenAI(model="replay", api_key="none", base_url=chat_url)
    uq = BlackBoxUQ(llm)
    models = {
        "plain": llm,
        "default": Guardrail(uq, 0.5, num_responses=samples),
        "limited": Guardrail(uq, 0.5, num_responses=samples, **LIMITS),
    }

    @contextlib.asynccontextmanager
    async def lifespan(_):
        await models["default"].awarm_up()
        ready.release()
        yield

    app = FastAPI(lifespan=lifespan)

    @app.get("/{model}")
    async def ask(model: str, question: str):
        try:
            message = await models[model].ainvoke(question)
        except OverloadedError as error:
            raise HTTPException(503, str(error)) from error
        return {"text": message.text, **message.response_metadata.get("uq", {})}

    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


class Reply(NamedTuple):
    question: str
    milliseconds: float
    body: dict | None
    """None if the request was refused."""


async def ask(session, model, question):
    sent = time.perf_counter()
    async with session.get(f"/{model}", params={"question": question}) as response:
        if response.status != 503:
            response.raise_for_status()
        body = await response.json() if response.ok else None
    return Reply(question, 1000 * (time.perf_counter() - sent), body)


async def from_clients(session, model, questions, clients):
    """Each client sends its next request when it has its last reply."""
    waiting = iter(questions)

    async def client():
        return [await ask(session, model, question) for question in waiting]

    return [*itertools.chain(*await asyncio.gather(*(client() for _ in range(clients))))]


async def at_a_rate(session, model, questions, rate, seconds):
    """Requests keep coming, whether or not the earlier ones were answered."""
    started, sent = time.perf_counter(), []
    for number, question in zip(range(round(rate * seconds)), itertools.cycle(questions)):
        await asyncio.sleep(started + number / rate - time.perf_counter())
        sent.append(asyncio.create_task(ask(session, model, question)))
    return await asyncio.gather(*sent)


async def measured(label, workers, requests):
    """Print a row of the table, and return the replies that were served and their rate."""

    def cpu_seconds():
        return sum(sum(worker.cpu_times()[:2]) for worker in workers)

    started, cpu = time.perf_counter(), cpu_seconds()
    replies = await requests
    served = [reply for reply in replies if reply.body]
    refused = [reply.milliseconds for reply in replies if not reply.body]
    if late := sum("deadline" in (reply.body.get("error") or "") for reply in served):
        label += f" ({late} missed the deadline)"
    rate = len(served) / (time.perf_counter() - started)
    p50, p99 = np.percentile([reply.milliseconds for reply in served], [50, 99])
    print(
        f"| {label} | {len(served)} | {p50:.0f} | {p99:.0f} | {rate:.1f} "
        f"| {1000 * (cpu_seconds() - cpu) / len(served):.0f} "
        f"| {len(refused)} | {f'{median(refused):.0f}' if refused else ''} |",
        flush=True,
    )
    return served, rate


async def load(port, workers, rows, options):
    questions = [row.prompt for row in rows]
    # A new connection for each request lets any worker take it.
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", connector=connector) as session:
        print("| load | served | p50 ms | p99 ms | a second | CPU ms each | refused | after ms |")
        print("|---|---|---|---|---|---|---|---|")
        few, many = questions[: options.alone], options.clients
        plain, _ = await measured("no guard", workers, from_clients(session, "plain", few[:10], 1))
        alone, _ = await measured("1 client", workers, from_clients(session, "default", few, 1))
        together, rate = await measured(
            f"{many} clients", workers, from_clients(session, "default", questions, many)
        )
        for model in ("limited", "default") if options.seconds else ():
            requests = at_a_rate(session, model, questions, OVERLOAD * rate, options.seconds)
            await measured(f"{OVERLOAD}x capacity, {model}", workers, requests)
    p50s = [median(reply.milliseconds for reply in replies) for replies in (plain, alone)]
    print(f"\nOne client's p50 is {p50s[1] - p50s[0]:.0f} ms above the model's own time.")
    print(f"Memory of a worker: {max(w.memory_info().rss for w in workers) / 1e9:.1f} GB")
    check_not_mixed_up(rows, alone, together)


def check_not_mixed_up(rows, alone, together):
    answers = {row.prompt: row.answer.text.strip() for row in rows}
    passed = [reply for reply in together if reply.body["decision"] == "accepted"]
    wrong = sum(reply.body["text"].strip() != answers[reply.question] for reply in passed)
    confidences = {reply.question: reply.body["confidence"] or 0 for reply in together}
    drift = max(abs((r.body["confidence"] or 0) - confidences.get(r.question, 0)) for r in alone)
    print(f"Accepted replies with another request's text: {wrong} of {len(passed)}")
    print(f"Largest change in confidence from being asked alone: {drift:.4f}")
    # Padding moves the last digits, in bfloat16 most. One swapped sample would move far more.
    if wrong or drift > 0.05:
        raise SystemExit("Requests were mixed up.")


def run_load(options):
    import psutil
    from chat_answers import read_half

    rows, _ = read_half(options.data, options.set, tuning=False)
    rows = [*{row.prompt: row for row in rows}.values()][: options.rows]
    samples = min(SAMPLES, *(len(row.samples) for row in rows))
    words = fmean(len(row.answer.text.split()) for row in rows)
    print(f"{options.set}: answers of {words:.0f} words on average, with {samples} samples")
    # The workers are processes, so that the clients do not share their event loop or GIL.
    spawn = multiprocessing.get_context("spawn")
    with Server(replaying(rows)) as chat, socket.create_server(("127.0.0.1", 0)) as listener:
        ready, started = spawn.Semaphore(0), time.perf_counter()
        threads = options.threads or max(1, os.cpu_count() // options.workers)
        arguments = (listener, chat.url, samples, threads, ready)
        processes = [spawn.Process(target=serve, args=arguments) for _ in range(options.workers)]
        try:
            for process in processes:
                process.start()
            if not all(ready.acquire(timeout=600) for _ in processes):
                raise SystemExit("A worker did not start.")
            print(f"Workers: {options.workers}, with {threads} threads each")
            print(f"Start-up: {time.perf_counter() - started:.1f} s\n")
            workers = [psutil.Process(process.pid) for process in processes]
            asyncio.run(load(listener.getsockname()[1], workers, rows, options))
        finally:
            for process in filter(lambda process: process.pid, processes):
                process.terminate()
                process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("overhead").add_argument("--rounds", type=int, default=500)
    service = parts.add_parser("load")
    service.add_argument("data")
    service.add_argument("--set", default="gpt35_nq")
    service.add_argument("--rows", type=int, default=120)
    service.add_argument("--alone", type=int, default=40, help="the requests of the one client")
    service.add_argument("--clients", type=int, default=32)
    service.add_argument("--seconds", type=int, default=30, help="of overload; 0 leaves it out")
    service.add_argument("--workers", type=int, default=1)
    service.add_argument("--threads", type=int, help="of a worker; by default its share of cores")
    options = parser.parse_args()
    if options.part == "overhead":
        asyncio.run(overhead(options.rounds))
    else:
        run_load(options)


if __name__ == "__main__":
    main()
