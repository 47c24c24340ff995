"""What failures cost, and callers that share one object."""

import asyncio
import gc
import itertools
import pickle
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from math import isnan
from types import SimpleNamespace

import httpx
import pytest

from tests.llm.service import matching, row_of
from tests.support.fakes import ScriptedChat, answering
from uqlm_like import ModelUnavailableError
from uqlm_like.llm.faults import retry_after

PROMPTS = [f"Q{i}" for i in range(200)]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


async def test_one_prompt_that_is_always_refused_costs_one_row(serve):
    service = serve(lambda r: service.error(400, "too long") if r.prompt == "Q7" else r.prompt)

    result = await matching(service.model()).generate_and_score(PROMPTS)

    assert [row.prompt for row in result if row.error] == ["Q7"]
    assert isnan(result[7].confidence) and "too long" in result[7].error
    assert sum(row.confidence == 1 and row.response == row.prompt for row in result) == 199
    assert service.most_at_once <= 32


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (403, "flagged by moderation"),
        (400, "invalid model output"),
        (429, "Request too large for m on tokens per min"),
        (404, "No endpoints found that support image input"),
    ],
)
async def test_a_quick_complaint_about_the_first_prompt_does_not_end_the_run(serve, status, said):
    async def script(request):
        if request.prompt == "Q0":
            await until(lambda: len(service.requests) >= 6)
            return service.error(status, said)
        await asyncio.sleep(0.2)
        return "A"

    service = serve(script)
    result = await matching(service.model()).generate_and_score(PROMPTS[:3], 1)
    assert [row.error is None for row in result] == [False, True, True]


async def test_failed_samples_count_against_the_answer(serve):
    def script(request):
        return {0: "A", 1: "A", 2: "B"}.get(request.seed) or service.error(500)

    service = serve(script)
    row = await row_of(service.model(seed=0), 4)
    assert (row.confidence, row.num_samples) == (0.25, 2)


@pytest.mark.parametrize(
    ("status", "said"),
    [(401, "revoked"), (429, "insufficient_quota"), (403, "token expired"), (503, "down")],
)
async def test_a_fault_that_sets_in_midway_raises_with_the_finished_rows(serve, status, said):
    service = serve(lambda r: "A" if r.prompt in PROMPTS[:5] else service.error(status, said))
    uq = matching(service.model(), max_concurrency=1)

    with pytest.raises(ModelUnavailableError, match=said) as caught:
        await uq.generate_and_score(PROMPTS, 1)

    assert [row.prompt for row in caught.value.partial_result if not row.error] == PROMPTS[:5]
    assert len({request.prompt for request in service.requests}) <= 16


async def test_a_request_that_always_hangs_fails_its_row(serve):
    service = serve(lambda r: asyncio.Event().wait() if r.prompt == "hangs" else "A")
    llm = service.model()
    await row_of(llm)
    fine, hung = await matching(llm, timeout=0.25).generate_and_score(["fine", "hangs"], 1)
    assert (fine.confidence, hung.error) == (1, "TimeoutError: no reply within 0.25 s")


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "ollama"])
async def test_cancelling_stops_the_requests_and_keeps_the_finished_rows(serve, provider):
    service = serve(lambda r: "A" if r.prompt == "Q0" else asyncio.Event().wait(), provider)
    uq, rows = matching(service.model(), max_concurrency=4), []
    run = asyncio.create_task(uq.generate_and_score(PROMPTS, 1, on_row=rows.append))
    await until(lambda: rows and service.in_flight == 4)

    run.cancel()
    with pytest.raises(asyncio.CancelledError) as caught:
        await run

    await until(lambda: service.in_flight == 0)
    assert [row.prompt for row in caught.value.partial_result] == ["Q0"]
    assert len(service.requests) == 6
    assert (await uq.generate_and_score(["Q0"], 1))[0].confidence == 1  # the slots came back


def test_twenty_callers_on_several_loops_share_one_limit_and_never_mix(serve):
    async def script(request):
        await asyncio.sleep(0.005)
        return request.prompt

    service = serve(script)
    llm = service.model(temperature=0.3)
    uq = matching(llm, max_concurrency=3)

    async def four(prompts):
        return await asyncio.gather(*(uq.generate_and_score([prompt], 2) for prompt in prompts))

    def call(prompts):
        if "Q0" in prompts:
            return [uq.generate_and_score_sync([prompt], 2) for prompt in prompts]
        return asyncio.run(four(prompts))

    with ThreadPoolExecutor(5) as pool:
        groups = pool.map(call, [PROMPTS[i : i + 4] for i in range(0, 20, 4)])
        rows = [result[0] for group in groups for result in group]

    assert [[r.prompt, r.response, *r.sampled_responses] for r in rows] == [
        [prompt] * 4 for prompt in PROMPTS[:20]
    ]
    assert (service.most_at_once <= 3, llm.temperature, llm.n) == (True, 0.3, None)


def test_the_callers_http_client_keeps_its_settings_on_every_loop(serve):
    service, hooked = serve(lambda _: "A"), []

    async def hook(request):
        hooked.append(request.headers["x-team"])

    client = httpx.AsyncClient(headers={"x-team": "ours"}, event_hooks={"request": [hook]})
    llm = service.model(http_async_client=client)
    assert [asyncio.run(row_of(llm, 1)).confidence for _ in range(2)] == [1, 1]
    assert asyncio.run(llm.ainvoke("Q?")).text == "A"
    assert hooked == ["ours"] * 5


def test_closed_loops_are_let_go(serve):
    uq, loops = matching(serve(lambda _: "A").model()), []

    async def call():
        loops.append(weakref.ref(asyncio.get_running_loop()))
        await uq.generate_and_score(["Q?"], 1)

    for _ in range(5):
        asyncio.run(call())
    gc.collect()
    assert [loop() for loop in loops[:-1]] == [None] * 4


async def test_a_change_to_the_model_is_seen_by_the_next_call(serve):
    llm = serve(lambda request: request.body["model"]).model()
    uq = matching(llm)
    await uq.generate_and_score(["Q?"], 1)
    llm.model_name = "other"
    assert (await uq.generate_and_score(["Q?"], 1))[0].response == "other"


@pytest.mark.parametrize(
    ("headers", "said", "seconds"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, "", 0.25),
        ({"retry-after": "soon"}, "", 0),
        ({"retry-after": formatdate(1030, usegmt=True)}, "", 30),
        ({}, "'retryDelay': '12s'", 12),
    ],
)
def test_retry_after_is_read_in_each_form(monkeypatch, headers, said, seconds):
    monkeypatch.setattr(time, "time", lambda: 1000)
    error = RuntimeError(said)
    error.response = SimpleNamespace(headers=headers)
    assert retry_after(error) == seconds


async def test_stream_reads_an_endless_source_only_a_little_ahead():
    numbers = itertools.count()
    stream = matching(ScriptedChat(script=lambda prompt, _: prompt)).stream(
        (f"Q{i}" for i in numbers), 1
    )
    rows = [await anext(stream) for _ in range(100)]
    await asyncio.sleep(0.05)
    await stream.aclose()

    assert all(row.response == f"Q{row.index}" for row in rows)
    assert next(numbers) <= 100 + 64 + 1
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_stream_holds_on_to_no_row():
    held = []
    async for row in matching(answering("A")).stream(iter(PROMPTS), 1):
        held.append(weakref.ref(row.evidence))
        if len(held) == 150:
            gc.collect()
            assert sum(evidence() is not None for evidence in held) <= 2


async def test_stream_loses_nothing_to_500s_or_a_bad_prompt(serve):
    service = serve(lambda r: service.error(500) if len(service.requests) % 10 == 0 else r.prompt)

    async def prompts():
        for prompt in [*PROMPTS[:70], None]:
            yield prompt

    rows = {row.index: row async for row in matching(service.model()).stream(prompts(), 1)}

    assert [(rows[i].response, rows[i].confidence) for i in range(70)] == [
        (prompt, 1) for prompt in PROMPTS[:70]
    ]
    assert "a prompt is a string" in rows[70].error


async def test_stream_hands_over_what_was_begun_when_its_source_breaks():
    def prompts():
        yield from PROMPTS[:3]
        raise OSError("disk")

    rows = []
    with pytest.raises(OSError, match="disk"):
        async for row in matching(answering("A", delay=0.01)).stream(prompts(), 1):
            rows.append(row.index)
    assert sorted(rows) == [0, 1, 2]


async def test_a_used_client_can_be_sent_to_another_process():
    uq = matching(answering("A"), max_concurrency=7)
    await uq.generate_and_score(["Q?"], 1)
    assert pickle.loads(pickle.dumps(uq.client)).limits == uq.client.limits


def test_importing_a_quantifier_loads_nothing_heavy():
    heavy = ["torch", "transformers", "openai", "langchain_core.runnables.base", "sklearn"]
    code = f"import sys; from uqlm_like import BlackBoxUQ; print({set(heavy)} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
