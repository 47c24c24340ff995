"""LangChain's wrappers, callbacks and rate limiters keep their meaning."""

from math import isnan

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.rate_limiters import BaseRateLimiter
from langchain_core.runnables import ConfigurableField, RunnableLambda

from tests.llm.service import in_turn, matching, row_of
from tests.llm.wires import KEY
from uqlm_like import InputError, ModelUnavailableError, WhiteBoxUQ

WRAPPERS = {
    "bind": lambda llm: llm,
    "with_retry": lambda llm: llm.with_retry(),
    "with_config": lambda llm: llm.with_config(tags=["mine"]),
    "with_fallbacks": lambda llm: llm.with_fallbacks([llm]),
    "parser": lambda llm: llm | StrOutputParser(),
    "nested": lambda llm: llm.with_retry().with_fallbacks([llm]).with_config(run_name="x"),
}


class Listener(BaseCallbackHandler):
    def __init__(self):
        self.starts, self.choices = [], 0

    def on_chat_model_start(self, serialized, messages, *, tags, metadata, **_):
        self.starts.append((set(tags), metadata.get("user")))

    def on_llm_end(self, response, **_):
        self.choices += len(response.generations[0])


@pytest.mark.parametrize("wrapper", WRAPPERS)
async def test_bound_options_reach_every_request(serve, wrapper):
    service = serve(in_turn("A", "A", "B"))
    llm = service.model().bind(stop=["END"], top_p=0.9, temperature=0.2, stream=True)

    row = await row_of(WRAPPERS[wrapper](llm))

    assert row.confidence == 0.5
    assert sorted(
        (r.temperature, r.n, r.body["stop"], r.body["top_p"]) for r in service.requests
    ) == [
        (0, 1, ["END"], 0.9),
        (1, 2, ["END"], 0.9),
    ]


@pytest.mark.parametrize("kind", ["init_chat_model", "configurable_fields"])
async def test_a_configurable_model_follows_its_config(serve, kind):
    from langchain.chat_models import init_chat_model

    service = serve(lambda request: request.body["model"])
    if kind == "init_chat_model":
        llm = init_chat_model(model_provider="openai", base_url=service.url, api_key=KEY)
    else:
        llm = service.model().configurable_fields(model_name=ConfigurableField("model"))

    bound = await row_of(llm.with_config(configurable={"model": "one"}))
    config = {"configurable": {"model": "two"}}
    [given] = await matching(llm).generate_and_score(["Q?"], 2, config=config)

    assert (bound.response, bound.confidence, bound.evidence.model) == ("one", 1, "one")
    assert (given.response, given.confidence, given.evidence.model) == ("two", 1, "two")


@pytest.mark.parametrize("provider", ["openai", "converse"])
async def test_callbacks_tags_and_the_rate_limiter_see_every_request(serve, provider):
    turns = []

    class Limiter(BaseRateLimiter):
        def acquire(self, *, blocking=True):
            turns.append(1)
            return True

        async def aacquire(self, *, blocking=True):
            return self.acquire()

    service, listeners = serve(lambda _: "A", provider), [Listener() for _ in range(3)]
    llm = service.model(callbacks=listeners[:1], tags=["model"], rate_limiter=Limiter())
    llm = llm.with_config(callbacks=listeners[1:2], tags=["bound"])
    config = {"callbacks": listeners[2:], "tags": ["call"], "metadata": {"user": "me"}}

    await matching(llm).generate_and_score(["Q?"], 2, config=config)

    assert len(turns) == len(service.requests)
    for listener in listeners:
        assert (len(listener.starts), listener.choices) == (len(service.requests), 3)
        assert all(
            {"model", "bound", "call"} < tags and who == "me" for tags, who in listener.starts
        )


async def test_samples_stay_apart_inside_a_streaming_chain(serve):
    llm = serve(in_turn("A", "A", "B")).model(streaming=True)

    async def step(_):
        return (await row_of(llm)).sampled_responses

    events = [event async for event in RunnableLambda(step).astream_events("")]

    assert events[-1]["data"]["output"] == ["A", "B"]
    assert sum(event["event"] == "on_chat_model_end" for event in events) == 2


@pytest.mark.parametrize(("attempts", "expected"), [(3, 5), (7, 7)])
async def test_with_retry_can_raise_the_attempts_but_does_not_multiply(serve, attempts, expected):
    service = serve(lambda request: "A" if request.temperature else service.error(500))
    await row_of(service.model().with_retry(stop_after_attempt=attempts))
    assert sum(request.temperature == 0 for request in service.requests) == expected


@pytest.mark.parametrize("status", [400, 401, 429, 500])
async def test_a_fallback_takes_over_the_whole_row_with_its_own_options(serve, status):
    first = serve(lambda r: "first" if r.temperature else first.error(status))
    second = serve(lambda request: f"seed {request.seed}", "ollama")
    llm = first.model(seed=100).with_fallbacks([second.model(model="spare", seed=7)])

    row = await row_of(llm)

    assert [row.response, *row.sampled_responses] == ["seed 7", "seed 8", "seed 9"]
    assert (row.evidence.model, row.error) == ("spare", None)


async def test_a_long_retry_after_goes_straight_to_the_fallback(serve):
    first = serve(lambda _: first.error(429, headers={"Retry-After": "200"}))
    llm = first.model().with_fallbacks([serve(lambda _: "B").model()])
    result = await matching(llm).generate_and_score([f"Q{i}" for i in range(10)], 1)
    assert ({row.response for row in result}, len(first.requests)) == ({"B"}, 20)


async def test_a_fallback_is_only_for_the_errors_that_it_names(serve):
    first, second = serve(lambda _: first.error(400)), serve(lambda _: "B")
    row = await row_of(
        first.model().with_fallbacks([second.model()], exceptions_to_handle=(OSError,))
    )
    assert isnan(row.confidence) and not second.requests


async def test_the_run_ends_when_the_last_fallback_is_unusable(serve):
    service = serve(lambda _: service.error(401))
    with pytest.raises(ModelUnavailableError, match="'spare'"):
        await row_of(service.model().with_fallbacks([service.model(model="spare")]))


async def test_a_fallback_without_logprobs_is_passed_over_for_a_logprob_scorer(serve):
    first = serve(lambda request: first.error(400) if request.prompt == "bad" else "A")
    second = serve(lambda _: "B", "anthropic")
    uq = WhiteBoxUQ(first.model().with_fallbacks([second.model()]))

    good, bad = await uq.generate_and_score(["good", "bad"])

    assert good.confidence == pytest.approx(0.8)
    assert "400" in bad.error and not second.requests


def test_a_chain_with_other_steps_is_refused(serve):
    llm = serve(str).model()
    for chain in (ChatPromptTemplate(["{q}"]) | llm, llm | RunnableLambda(str), "gpt-4o"):
        with pytest.raises(InputError, match="must be a LangChain chat model"):
            matching(chain)
