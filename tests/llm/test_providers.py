"""What must hold for every provider's real LangChain class."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from math import isnan

import pytest

from tests.llm.service import City, Service, in_turn, matching, providers, row_of
from tests.llm.wires import KEY, WIRES, Answer
from tests.support.fakes import WordComparer
from uqlm_like import ModelUnavailableError, NoLogprobsError, WhiteBoxUQ


@providers()
async def test_the_answer_is_greedy_and_the_samples_are_sampled(serve, provider):
    service = serve(in_turn("Paris", "Paris", "Paris", "Paris", "Rome"), provider)
    llm = service.model(temperature=0.3, **({} if provider == "ollama" else {"streaming": True}))
    before = dict(vars(llm))

    row = await row_of(llm, 4, sampling_temperature=0.9)

    assert (row.response, row.confidence, row.greedy, row.error) == ("Paris", 0.75, True, None)
    asked = sorted((request.temperature, request.n) for request in service.requests)
    assert asked == [(0, 1), *([(0.9, 4)] if service.wire.takes_n else [(0.9, 1)] * 4)]
    assert (row.input_tokens, row.output_tokens) == (10 * len(asked), 5)
    assert not any(r.logprobs or r.body.get("stream") for r in service.requests)
    assert all(vars(llm)[name] is value for name, value in before.items())


@providers()
def test_one_model_serves_sync_calls_its_owner_and_many_loops(serve, provider):
    service = serve(lambda request: request.prompt, provider)
    llm = service.model()
    uq = matching(llm)

    async def ours(prompt):
        return (await uq.generate_and_score([prompt], 1))[0].response

    async def owner():
        assert uq.generate_and_score_sync(["sync"], 1)[0].response == "sync"
        assert (await llm.ainvoke("own")).text == "own"
        assert await ours("same loop") == "same loop"

    asyncio.run(owner())
    assert [asyncio.run(ours(prompt)) for prompt in "ab"] == ["a", "b"]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda prompt: asyncio.run(ours(prompt)), "xyz")) == ["x", "y", "z"]
    assert uq.generate_and_score_sync(["again"], 1)[0].response == "again"
    assert len(service.requests) == 8 * 2 + 1  # so no retry hid a broken connection


@providers()
async def test_thinking_is_not_compared(serve, provider):
    service = serve(lambda r: [Answer("Paris", f"{random.random()}") for _ in range(r.n)], provider)
    row = await row_of(service.model())
    assert (row.response, row.sampled_responses, row.confidence) == ("Paris", ["Paris"] * 2, 1)


@providers()
async def test_empty_cut_off_and_refused_answers_are_flagged(serve, provider):
    answers = {
        "empty": Answer(""),
        "cut off": Answer("The capital is", ending="cut off"),
        "only thought": Answer("", "Let me see", ending="cut off"),
    }
    if WIRES[provider].can_refuse:
        answers["refused"] = Answer("I cannot", ending="refused")
    service = serve(lambda request: answers[request.prompt], provider)

    empty, cut_off, thought, *refused = await matching(service.model()).generate_and_score(
        list(answers), 2
    )

    assert isnan(empty.confidence) and empty.error == "the answer is empty"
    assert (cut_off.truncated, empty.truncated) == (True, False)
    assert isnan(thought.confidence) and "cut off" in thought.error
    for row in refused:
        assert isnan(row.confidence) and row.error == "the provider refused to answer"


@providers("can_refuse")
async def test_a_refused_sample_counts_against_the_answer(serve, provider):
    def script(request):
        if request.temperature == 0:
            return "Paris"
        refused = Answer("Paris", ending="refused")
        return [refused if request.n > 1 else next(singles), *["Paris"] * (request.n - 1)]

    singles = iter([Answer("Paris", ending="refused"), "Paris", "Paris", "Paris"])
    row = await row_of(serve(script, provider).model(), 4)
    assert (row.confidence, row.num_samples) == (0.75, 4)


@providers()
async def test_tool_calls_agree_by_name_and_values(serve, provider):
    paris = Answer(tool=("City", {"name": "Paris", "size": 2}))
    samples = [
        Answer(tool=("City", {"size": 2, "name": "Paris"})),
        Answer(tool=("City", {"name": "Paris", "size": 3})),
        Answer(tool=("Town", {"name": "Paris", "size": 2})),
        Answer(tool=("City", {"name": "Paris", "size": 2.0})),
    ]
    service = serve(in_turn(paris, *samples), provider)

    row = await row_of(service.model().bind_tools([City]), 4)

    assert row.confidence == 0.5
    assert all("A city." in str(request.body) for request in service.requests)


@providers()
@pytest.mark.parametrize("include_raw", [False, True])
async def test_structured_output_agrees_by_values(serve, provider, include_raw):
    texts = ['{"name": "Paris", "size": 2}', '{"size":2,"name":"Paris"}', '{"name":"X","size":2}']
    service = serve(in_turn(*texts), provider)
    schema = City.model_json_schema() if provider == "hugging_face" else City

    row = await row_of(service.model().with_structured_output(schema, include_raw=include_raw))

    assert row.confidence == 0.5
    assert all("size" in str(request.body) for request in service.requests)


@providers("takes_seed")
async def test_a_seed_gives_distinct_samples_and_repeatable_runs(serve, provider):
    service = serve(lambda request: f"seed {request.seed}", provider)  # all choices alike
    llm = service.model(**{service.wire.seed_option: 7})
    for _ in range(2):
        row = await row_of(llm, 3)
        assert [row.response, *row.sampled_responses] == ["seed 7", "seed 8", "seed 9", "seed 10"]


@providers("gives_logprobs")
async def test_logprobs_are_read(serve, provider):
    service = serve(lambda _: "It is Paris", provider)
    scorers = ["sequence_probability", "probability_margin", "monte_carlo_entropy"]

    uq = WhiteBoxUQ(service.model(), scorers, nli=WordComparer())
    [row] = await uq.generate_and_score(["Q?"], 2)

    assert list(row.scores.values()) == pytest.approx([0.8, 0.7, 0.22314355])
    assert row.evidence.tokens.texts == ("It", " is", " Paris")


@pytest.mark.parametrize("provider", [name for name in WIRES if not WIRES[name].gives_logprobs])
async def test_a_provider_without_logprobs_is_not_called_for_them(serve, provider):
    service = serve(lambda _: "Paris", provider)
    with pytest.raises(NoLogprobsError, match="Use BlackBoxUQ"):
        await WhiteBoxUQ(service.model()).generate_and_score(["Q?"])
    assert not service.requests


@providers()
async def test_a_refused_temperature_is_given_up_once_and_reported(serve, provider):
    def script(request):
        fixed = request.temperature in (None, 1)
        return "Paris" if fixed else service.error(400, "`temperature` may only be 1")

    service = serve(script, provider)
    uq = matching(service.model(temperature=0.5))
    await uq.generate_and_score(["first"], 1)
    service.requests.clear()

    [row] = await uq.generate_and_score(["second"], 1)

    assert (row.confidence, row.greedy, len(service.requests)) == (1, False, 2)


@providers()
async def test_faults_stay_in_their_rows_and_retries_do_not_multiply(serve, provider):
    def script(request):
        tries = sum(r.prompt == request.prompt for r in service.requests)
        if request.prompt.isdigit():
            return service.error(int(request.prompt), f"you sent {KEY}")
        return service.error(503) if request.prompt == "flaky" and tries < 3 else "Paris"

    service = serve(script, provider)
    result = await matching(service.model()).generate_and_score(["flaky", "400", "500"], 1)

    assert result[0].confidence == 1
    assert all(isnan(row.confidence) and "you sent [redacted]" in row.error for row in result[1:])
    assert KEY not in "".join(row.model_dump_json() for row in result)
    prompts = [request.prompt for request in service.requests]
    assert [prompts.count(prompt) for prompt in ("flaky", "400", "500")] == [4, 2, 10]


@providers()
@pytest.mark.parametrize("status", [401, 403, 404])
async def test_a_bad_key_or_model_ends_the_run_at_once(serve, provider, status):
    service = serve(lambda _: service.error(status, f"no use: {KEY}"), provider)
    uq = matching(service.model(), max_concurrency=2)
    with pytest.raises(ModelUnavailableError, match=r"no use: \[redacted\]"):
        await uq.generate_and_score([f"Q{i}" for i in range(100)], 1)
    assert len(service.requests) <= 6


@providers()
@pytest.mark.usefixtures("serve")
async def test_a_server_that_is_down_ends_the_run(provider):
    with Service(provider, str) as stopped:
        llm = stopped.model()
    with pytest.raises(ModelUnavailableError):
        await row_of(llm, 1)


@pytest.mark.parametrize("provider", [name for name in WIRES if name != "ollama"])
async def test_a_429_is_recognised_with_its_retry_after(serve, provider):
    service = serve(lambda _: service.error(429, headers={"Retry-After": "86400"}), provider)
    uq = matching(service.model(), max_concurrency=1)
    with pytest.raises(ModelUnavailableError):  # nobody wants to wait for a day
        await uq.generate_and_score(["Q?"], 1)
    assert len(service.requests) == 1


@providers()
async def test_requests_fill_the_concurrency_limit_and_no_more(serve, provider):
    limit, is_full = 40, asyncio.Event()  # above any default thread pool

    async def script(_):
        if service.in_flight == limit:
            is_full.set()
        await is_full.wait()
        return "Paris"

    service = serve(script, provider)
    uq = matching(service.model(), max_concurrency=limit, timeout=30)
    result = await uq.generate_and_score([f"Q{i}" for i in range(21)], 1)
    assert ({row.confidence for row in result}, service.most_at_once) == ({1}, limit)


@providers()
async def test_a_hung_request_is_retried(serve, provider):
    hangs = threading.Event()

    async def script(request):
        if hangs.is_set() and request.prompt == "hangs":
            hangs.clear()
            await asyncio.Event().wait()
        return "Paris"

    service = serve(script, provider)
    llm = service.model()
    await row_of(llm, 1)  # so that imports on first use do not eat the timeout
    hangs.set()
    result = await matching(llm, timeout=0.5).generate_and_score(["fine", "hangs"], 1)
    assert [row.confidence for row in result] == [1, 1]
    assert sum(request.prompt == "hangs" for request in service.requests) >= 3
