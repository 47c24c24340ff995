"""What a guard adds to a call, and how it holds up in a web service.

    PYTHONPATH=. python benchmarks/guardrail.py overhead
    PYTHONPATH=. python benchmarks/guardrail.py load      # needs fastapi and uvicorn

The chat model is scripted, so the figures are about the guard and the real NLI model.
"""

import argparse
import asyncio
import inspect
import multiprocessing
import socket
import time
from statistics import fmean, median

import aiohttp
import numpy as np

from tests.support.fakes import ScriptedChat, answering
from tests.support.server import Server, completion
from uqlm_like import BlackBoxUQ, Guardrail, WhiteBoxUQ
from uqlm_like.guardrail import ABSTENTION
from uqlm_like.local.loading import load_nli
from uqlm_like.settings import DEFAULT_NLI_MODEL

ANSWER = " ".join(["word"] * 30)
CITIES = ["Paris", "Lima", "Oslo", "Cairo", "Tokyo", "Quito", "Dublin"]
SAMPLES = 5
THRESHOLD = 0.7
MODEL_SECONDS = 0.05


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


def question(number):
    return f"Where was parcel {number} sent?"


def script(prompt, sample):
    """Every text names its parcel, and the parcel's number sets how many samples agree."""
    number = int(prompt.split()[3])
    if sample is None:
        return f"Parcel {number} was sent to {CITIES[number % 7]}."
    turn = sample % SAMPLES
    city = CITIES[(number if turn < agreeing(number) else number + 1 + turn) % 7]
    return f"They {('sent', 'shipped')[turn % 2]} parcel {number} to {city}."


def agreeing(number):
    return (0, 1, 5, 5)[number % 4]


async def serve(listener, nli_model, clients):
    import uvicorn
    from fastapi import FastAPI

    llm = ScriptedChat(script=script, delay=MODEL_SECONDS)
    uq = BlackBoxUQ(llm, nli_model_name=nli_model, max_concurrency=2 * clients)
    guard = Guardrail(uq, THRESHOLD, num_responses=SAMPLES)
    batcher, batches = (await load_nli(nli_model, None))._batcher, []
    work = batcher._work

    def watched(jobs):
        batches.append({"pairs": len(jobs), "requests": len({job.request[0] for job in jobs})})
        work(jobs)

    batcher._work = watched
    app = FastAPI()

    @app.get("/ask")
    async def ask(question: str):
        message = await guard.ainvoke(question)
        return {"text": message.text, **message.response_metadata["uq"]}

    @app.post("/batches")
    async def take_batches():
        taken, batches[:] = batches.copy(), []
        return taken

    config = uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)
    await uvicorn.Server(config).serve([listener])


def run_server(*arguments):
    asyncio.run(serve(*arguments))


async def drive(session, numbers, clients):
    """Send a request for each number from so many clients, print a row, and return the replies."""
    waiting, replies, latencies = iter(numbers), {}, []

    async def client():
        for number in waiting:
            sent = time.perf_counter()
            async with session.get("/ask", params={"question": question(number)}) as response:
                replies[number] = await response.json()
            latencies.append(1000 * (time.perf_counter() - sent))

    await session.post("/batches")
    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    rate = len(replies) / (time.perf_counter() - started)
    batches = await (await session.post("/batches")).json()
    print(
        f"| {clients} | {len(replies)} | {median(latencies):.0f} "
        f"| {np.percentile(latencies, 99):.0f} | {rate:.1f} "
        f"| {fmean(batch['pairs'] for batch in batches):.1f} "
        f"| {fmean(batch['requests'] for batch in batches):.1f} |"
    )
    return replies


async def load(port, clients, requests):
    async with aiohttp.ClientSession(
        f"http://127.0.0.1:{port}", connector=aiohttp.TCPConnector(limit=0), raise_for_status=True
    ) as session:
        await session.get("/ask", params={"question": question(requests)})  # loads the model
        print(
            "| clients | requests | p50 ms | p99 ms | requests/s | pairs a batch | from requests |"
        )
        print("|---|---|---|---|---|---|---|")
        alone = await drive(session, range(min(clients, requests)), 1)
        together = await drive(session, range(requests), clients)
    wrong = [
        number
        for number, reply in together.items()
        if reply["text"] != (script(question(number), None) if agreeing(number) > 1 else ABSTENTION)
    ]
    drift = max(abs(alone[n]["confidence"] - together[n]["confidence"]) for n in alone)
    print(f"\nReplies with another request's text or decision: {len(wrong)} of {len(together)}")
    print(f"Largest change in confidence from being asked alone: {drift:.5f}")
    # Padding moves the last digits, in bfloat16 most. One swapped sample would move far more.
    if wrong or drift > 0.02:
        raise SystemExit("Requests were mixed up.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["overhead", "load"])
    parser.add_argument("--rounds", type=int, default=500)
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--nli", default=DEFAULT_NLI_MODEL)
    options = parser.parse_args()
    if options.part == "overhead":
        asyncio.run(overhead(options.rounds))
        return
    # The server has its own process, so that the clients do not share its event loop or GIL.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, arguments = listener.getsockname()[1], (listener, options.nli, options.clients)
        server = multiprocessing.get_context("spawn").Process(target=run_server, args=arguments)
        server.start()
    try:
        asyncio.run(load(port, options.clients, options.requests))
    finally:
        server.terminate()
        server.join()


if __name__ == "__main__":
    main()
