"""Temperatures, `n`, seeds and caches: each sample is a draw of its own, whatever is configured."""

import itertools
import random
from math import isnan
from unittest.mock import AsyncMock, MagicMock, Mock

import pytest
from aiohttp import web
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tests.llm.service import City, in_turn, matching, row_of
from tests.llm.wires import WIRES, Answer, Request


def counting():
    numbers = itertools.count()
    return lambda request: [str(next(numbers)) for _ in range(request.n)]


@pytest.mark.parametrize("where", ["global", "model"])
async def test_a_cache_does_not_turn_samples_into_one(serve, where):
    cache, service = InMemoryCache(), serve(in_turn("A", "A", "B", "C", "D"), "anthropic")
    llm = service.model(cache=cache if where == "model" else None)
    set_llm_cache(cache if where == "global" else None)
    try:
        await llm.ainvoke("Q?")
        rows = [await row_of(llm, 4, max_concurrency=1) for _ in range(2)]
    finally:
        set_llm_cache(None)
    assert [row.confidence for row in rows] == [0.25, 0.25]


@pytest.mark.parametrize(
    ("provider", "fields", "bound"),
    [
        ("openai", {"extra_body": {"temperature": 0, "top_k": 1, "min_p": 1, "n": 9}}, {}),
        ("openai", {"top_p": 0.1, "n": 3}, {"temperature": 0}),
        ("openai", {}, {"extra_body": {"temperature": 0}, "top_p": 0}),
        ("anthropic", {"top_k": 1, "model_kwargs": {"extra_body": {"temperature": 0}}}, {}),
        ("gemini", {"top_k": 1, "n": 3}, {"generation_config": {"temperature": 0, "top_p": 0.1}}),
        ("ollama", {"top_k": 1}, {}),
        ("ollama", {}, {"options": {"temperature": 0, "top_k": 1}}),
        ("converse", {}, {"inference_config": {"temperature": 0, "topP": 0.1}}),
        ("converse", {"additional_model_request_fields": {"top_k": 1}}, {"temperature": 0}),
        ("invoke_model", {"model_kwargs": {"temperature": 0, "top_k": 1}}, {}),
        ("hugging_face", {"model_kwargs": {"temperature": 0, "top_p": 0.1}, "n": 3}, {}),
    ],
)
async def test_settings_that_would_make_samples_greedy_are_overruled(
    serve, provider, fields, bound
):
    service = serve(counting(), provider)

    row = await row_of(service.model(**fields).bind(**bound))

    assert (row.num_samples, row.greedy) == (2, True)
    assert sum(request.n for request in service.requests) == 3
    assert {request.temperature for request in service.sample_requests} == {1}
    for request in service.sample_requests:
        sent = str(request.body).lower().replace("_", "")
        assert not any(f"'{s}" in sent for s in ("topk': 1", "topp': 0", "minp': 1"))


async def test_ollamas_own_sampling_defaults_are_turned_off_and_the_callers_kept(serve):
    service = serve(counting(), "ollama")
    await row_of(service.model(num_ctx=99, top_p=0.9).bind(stop=["."]), 1, max_concurrency=1)
    shared = {"num_ctx": 99, "top_p": 0.9, "stop": ["."], "repeat_penalty": 1}
    assert [request.body["options"] for request in service.requests] == [
        shared | {"temperature": 0},
        shared | {"temperature": 1, "top_k": 0, "min_p": 0},
    ]


async def test_a_greedy_request_to_mistral_has_the_top_p_that_it_demands(serve):
    service = serve(counting(), "mistral")
    await row_of(service.model(top_p=0.9))
    assert {r.temperature: r.body["top_p"] for r in service.requests} == {0: 1, 1: 0.9}


async def test_a_server_that_refuses_only_zero_still_samples_at_our_temperature(serve):
    strict = "`temperature` must be strictly positive"
    service = serve(lambda r: service.error(422, strict) if r.temperature == 0 else "Paris")
    uq = matching(service.model(), sampling_temperature=0.8)
    await uq.generate_and_score(["first"], 2)
    service.requests.clear()

    [row] = await uq.generate_and_score(["second"], 2)

    assert row.greedy is False
    assert sorted((r.temperature, r.n) for r in service.requests) == [(0.01, 1), (0.8, 2)]


async def test_a_refused_sampling_temperature_is_announced_and_keeps_n(serve):
    service = serve(lambda r: service.error(400, "temperature: 0..1") if r.temperature > 1 else "A")
    with pytest.warns(UserWarning, match="refuses temperature 1.5.*at temperature 1.0"):
        row = await row_of(service.model(), 3, sampling_temperature=1.5)
    assert (row.greedy, row.num_samples, row.evidence.usage.requests) == (True, 3, 2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("responses", {"model": "gpt-5"}),
        ("anthropic", {"model": "claude-sonnet-5-5", "max_tokens": 9}),
        ("gemini", {"model": "gemini-3.6-flash"}),
        ("converse", {"profile": {"temperature": False}}),
    ],
)
async def test_an_integration_that_drops_the_temperature_is_not_called_greedy(
    serve, provider, fields
):
    service = serve(lambda _: "Paris", provider)
    row = await row_of(service.model(**fields))
    assert (row.confidence, row.greedy) == (1, False)
    assert not any(request.temperature in (0, 0.01) for request in service.requests)


async def test_what_a_thinking_model_refuses_is_not_held_against_its_plain_form(serve):
    def script(request):
        refuses = "thinking" in request.body and request.temperature not in (None, 1)
        return service.error(400, "`temperature` may only be 1") if refuses else "Paris"

    service = serve(script, "anthropic")
    uq = matching(service.model(thinking={"type": "enabled", "budget_tokens": 1024}))
    assert (await uq.generate_and_score(["Q?"], 1))[0].greedy is False
    uq.llm = service.model()
    assert (await uq.generate_and_score(["Q?"], 1))[0].greedy is True


@pytest.mark.parametrize(
    ("manner", "sizes_once_learned"),
    [
        ("honours", [5]),
        ("ignores", [1] * 5),
        ("caps", [1, 2, 2]),
        ("refuses", [1] * 5),
        ("refuses and quotes the request", [1] * 5),
        ("breaks", [1] * 5),
    ],
)
async def test_there_are_always_m_samples_and_a_lesson_is_paid_once(
    serve, manner, sizes_once_learned
):
    count = counting()

    def script(request):
        if request.n == 1 or manner == "honours":
            return count(request)
        if manner in ("ignores", "caps"):
            return count(request)[: 1 if manner == "ignores" else 2]
        said = str(request.body) if "quotes" in manner else "no"
        return service.error(500 if manner == "breaks" else 400, said)

    service = serve(script)
    uq = matching(service.model())
    [first] = await uq.generate_and_score(["first"], 5)
    service.requests.clear()
    [second] = await uq.generate_and_score(["second"], 5)

    assert len(set(first.sampled_responses)) == len(set(second.sampled_responses)) == 5
    assert sorted(request.n for request in service.sample_requests) == sizes_once_learned
    assert {request.temperature for request in service.sample_requests} == {1}
    assert (second.input_tokens, second.output_tokens) == (10 + 10 * len(sizes_once_learned), 6)


@pytest.mark.parametrize("trouble", ["always 400", "always 500", "filtered", "blocked"])
async def test_one_prompts_trouble_does_not_cost_the_others_their_n(serve, trouble):
    def script(request):
        if request.prompt == "good":
            return "Paris"
        if trouble == "blocked":
            return {"promptFeedback": {"blockReason": "SAFETY"}}
        if trouble == "filtered":
            return Answer("", ending="refused")
        return service.error(int(trouble[-3:]))

    service = serve(script, {"filtered": "azure", "blocked": "gemini"}.get(trouble, "openai"))
    uq = matching(service.model())
    [bad] = await uq.generate_and_score(["bad"], 3)
    await uq.generate_and_score(["good"], 3)

    assert isnan(bad.confidence)
    assert ("refused to answer" in bad.error) == (trouble in ("filtered", "blocked"))
    assert [r.n for r in service.sample_requests if r.prompt == "good"] == [3]


async def test_an_n_that_has_worked_is_kept_after_one_refusal(serve):
    service = serve(lambda r: service.error(400) if r.prompt == "long" and r.n > 1 else "Paris")
    uq = matching(service.model())
    rows = [(await uq.generate_and_score([prompt], 3))[0] for prompt in ("a", "long", "b")]
    assert [(row.num_samples, row.evidence.usage.requests) for row in rows] == [
        (3, 2),
        (3, 4),
        (3, 2),
    ]


async def test_more_samples_never_repeat_a_seed(serve):
    service = serve(lambda request: str(request.seed))
    uq = matching(service.model().bind(seed=2**31 - 2))
    [row] = await uq.rescore(await uq.generate_and_score(["Q?"], 2), 4)
    assert row.sampled_responses == [str(2**31 - 1), "0", "1", "2"]


async def test_a_negative_seed_stays_random(serve):
    service = serve(counting(), "ollama")
    await row_of(service.model(seed=-1))
    assert {request.seed for request in service.requests} == {None}


async def test_structured_samples_that_fail_to_parse_count_against_the_answer(serve):
    good, cut = '{"name": "Paris", "size": 2}', Answer('{"name": "Pa', ending="cut off")
    for samples in ([good, cut], [good, '{"name": 5}']):
        service = serve(in_turn(good, *samples))
        row = await row_of(service.model().with_structured_output(City))
        assert (row.confidence, row.num_samples, row.input_tokens) == (0.5, 2, 20)
    assert (await row_of(serve(lambda _: cut).model().with_structured_output(City))).truncated


@pytest.mark.parametrize(
    "garbled",
    [
        {"error": {"code": 502, "message": "upstream failed"}},
        {"choices": None},
        {"choices": []},
        "<html>busy</html>",
        '{"choices": [',
    ],
)
async def test_a_garbled_200_is_retried(serve, garbled):
    if isinstance(garbled, str):
        kind = "text/html" if "html" in garbled else "application/json"
        garbled = web.Response(text=garbled, content_type=kind)
    replies = iter([garbled])
    row = await row_of(serve(lambda _: next(replies, "Paris")).model(), 1)
    assert (row.confidence, row.num_samples, row.greedy) == (1, 1, True)


async def test_chat_bedrock_can_go_through_converse(serve):
    service = serve(in_turn("A", "A", "B"), "converse")
    row = await row_of(WIRES["invoke_model"].model(service.url, beta_use_converse_api=True))
    assert (row.confidence, row.greedy) == (0.5, True)


async def test_a_client_that_the_caller_mocked_is_used(serve):
    service = serve(lambda _: "from the server")
    llm = service.model()
    reply = service.wire.reply(Request("Q?"), [Answer("mocked")])
    llm.async_client = MagicMock()
    llm.async_client.with_raw_response.create = AsyncMock(return_value=Mock(parse=lambda: reply))
    assert (await row_of(llm, 1)).response == "mocked"


class Unknown(BaseChatModel):
    """It has no temperature field and no async method."""

    _llm_type = property(lambda _: "unknown")

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return self._say(str(random.random()) if options.get("temperature") else "greedy")

    def _say(self, text):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text))])


class WithoutOptions(Unknown):
    def _generate(self, messages, stop=None):
        return self._say("fixed")


async def test_an_unknown_model_is_offered_the_temperature_but_not_vouched_for():
    row = await row_of(Unknown(), 3)
    assert (row.response, len(set(row.sampled_responses)), row.greedy) == ("greedy", 3, False)


async def test_an_unknown_model_that_takes_no_options_still_answers():
    row = await row_of(WithoutOptions())
    assert (row.response, row.num_samples, row.greedy) == ("fixed", 2, False)


async def test_a_required_field_named_n_is_not_taken_for_the_number_of_choices():
    class Echo(Unknown):
        n: int

        def _generate(self, messages, stop=None, **options):
            return self._say("abcdef"[: self.n])

    row = await row_of(Echo(n=3), 2)
    assert (row.response, list(row.sampled_responses)) == ("abc", ["abc", "abc"])


async def test_an_unknown_model_keeps_its_state_between_requests():
    row = await row_of(FakeListChatModel(responses=["A", "A", "B", "C", "D"]), 4, max_concurrency=1)
    assert row.confidence == 0.25
