import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.chat_models import init_chat_model
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from tests.guardrail.models import City, call, geography, guarding, replying, voting
from tests.support.fakes import ScriptedChat, WordComparer, answering
from tests.support.server import Server, prompt_of
from uqlm_like import BlackBoxUQ, Guardrail, InputError, WhiteBoxUQ
from uqlm_like.guardrail import ABSTENTION, LowConfidenceError
from uqlm_like.guardrail.middleware import GuardrailMiddleware

THREAD = {"configurable": {"thread_id": "1"}}


def clerk(body, sample):
    """Sure of Ann's refund, nearly sure of Bob's, and guessing Eve's. "strong" knows them all."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return f"Done: {last['content']}"
    who = last["content"]
    if who == "Ann" or body["model"] == "strong":
        return call("refund", amount="20")
    if who == "Bob":
        return call("refund", amount="secret" if sample == 4 else "30")
    return call("refund", amount=f"secret {sample}")


@pytest.fixture
def server():
    with Server(replying(clerk)) as server:
        yield server


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool
    def refund(amount: str) -> str:
        """Pay money back."""
        paid.append(amount)
        return f"paid {amount}"

    return refund


@pytest.fixture(params=["model", "middleware"])
def agent_with(request, server, refund):
    def build(uq=None, llm=None, tools=(refund,), agent=None, **options):
        uq, llm = uq or BlackBoxUQ(nli=WordComparer()), llm or server.chat_openai()
        agent = {"checkpointer": InMemorySaver()} | (agent or {})
        if request.param == "model":
            return create_agent(Guardrail(uq, 0.7, llm=llm, **options), tools, **agent)
        middleware = [*agent.pop("middleware", ()), GuardrailMiddleware(uq, 0.7, **options)]
        return create_agent(llm, tools, middleware=middleware, **agent)

    return build


def asking(text):
    return {"messages": [("user", text)]}


@pytest.mark.parametrize("is_async", [False, True])
async def test_an_agreed_call_runs_once_and_the_scores_survive_the_checkpointer(
    agent_with, server, paid, is_async
):
    agent = agent_with()
    await agent.ainvoke(asking("Ann"), THREAD) if is_async else agent.invoke(asking("Ann"), THREAD)
    _, decided, _, said = agent.get_state(THREAD).values["messages"]
    assert (paid, said.content) == (["20"], "Done: paid 20")
    for message in (decided, said):
        report = message.response_metadata["uq"]
        assert (report["decision"], report["confidence"]) == ("accepted", pytest.approx(1))
        assert message.usage_metadata["total_tokens"] == 26
    assert [body["tools"][0]["function"]["name"] for body in server.bodies] == ["refund"] * 4


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_disputed_call_never_runs_and_the_thread_goes_on(agent_with, paid, is_async):
    agent = agent_with()
    await agent.ainvoke(asking("Eve"), THREAD) if is_async else agent.invoke(asking("Eve"), THREAD)
    _, reply = agent.get_state(THREAD).values["messages"]
    assert (paid, reply.content, reply.tool_calls) == ([], ABSTENTION, [])
    assert "secret" not in repr(list(agent.get_state_history(THREAD)))
    assert agent.invoke(asking("Ann"), THREAD)["messages"][-1].content == "Done: paid 20"


@pytest.mark.parametrize(
    ("uq", "options", "who", "payments"),
    [
        (WhiteBoxUQ(), {}, "Ann", ["20"]),
        (WhiteBoxUQ(), {}, "Bob", []),
        (WhiteBoxUQ(), {"tool_threshold": 0.8}, "Bob", ["30"]),
        (BlackBoxUQ(scorers=["exact_match"]), {}, "Bob", ["30"]),
        (BlackBoxUQ(scorers=["exact_match"]), {"tool_threshold": 1}, "Bob", []),
        (BlackBoxUQ(scorers=["exact_match"], postprocessor=lambda t: t[:4]), {}, "Eve", []),
    ],
)
def test_samples_vote_on_calls_that_the_scorers_cannot_judge(
    agent_with, server, paid, uq, options, who, payments
):
    messages = agent_with(uq, **options).invoke(asking(who), THREAD)["messages"]
    assert paid == payments
    share = {"Ann": 1, "Bob": 0.8, "Eve": 0}[who]
    assert messages[1].response_metadata["uq"]["scores"] == {"exact_match": share}
    assert sum(len(body["messages"]) == 1 for body in server.bodies) == 2


def test_a_vote_draws_every_sample_even_when_sampling_is_adaptive():
    def script(_prompt, sample):
        return AIMessage("", tool_calls=[{"name": "a", "args": {"x": sample == 7}, "id": "1"}])

    guard = guarding(ScriptedChat(script=script), num_responses=8, adaptive=True, tool_threshold=1)
    report = guard.invoke("Q").response_metadata["uq"]
    assert (report["decision"], report["confidence"]) == ("abstained", 7 / 8)


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.with_retry(), guarding])
def test_a_fallback_model_gets_the_tools(agent_with, server, paid, wrap):
    agent = agent_with(fallback=wrap(server.chat_openai(model="strong")))
    agent.invoke(asking("Eve"), THREAD)
    assert paid == ["20"]
    assert all(body["tools"] for body in server.bodies)


def test_a_fallback_model_that_takes_no_tools_is_refused_before_any_request(server, refund):
    with pytest.raises(InputError, match="ScriptedChat takes no tools"):
        guarding(server.chat_openai(), fallback=answering("A")).bind_tools([refund])


def test_binding_tools_keeps_the_wrappers_options_and_replaces_earlier_tools(server, refund):
    llm = server.chat_openai().bind_tools([City], tool_choice="any").bind(user="me")
    guard = guarding(llm.with_fallbacks([server.chat_openai(model="spare")]).with_retry())
    assert guard.bind_tools([refund]).invoke("Ann").tool_calls[0]["args"] == {"amount": "20"}
    for body in server.bodies:
        assert [entry["function"]["name"] for entry in body["tools"]] == ["refund"]
        assert (body["user"], body.get("tool_choice")) == ("me", None)


@pytest.mark.parametrize(
    ("who", "texts"), [("Ann", ["", "paid 20", "Done: paid 20"]), ("Eve", [ABSTENTION])]
)
async def test_an_agents_streams_hold_each_message_once_and_nothing_else(agent_with, who, texts):
    modes = ["messages", "updates", "values", "debug", "custom"]
    parts = list(agent_with().stream(asking(who), THREAD, stream_mode=modes))
    async_parts = [p async for p in agent_with().astream(asking(who), THREAD, stream_mode=modes)]
    for found in (parts, async_parts):
        assert [part[0].content for mode, part in found if mode == "messages"] == texts
    events = [event async for event in agent_with().astream_events(asking(who), THREAD)]
    assert "secret" not in repr([parts, async_parts, events])


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
@pytest.mark.parametrize(("who", "calls"), [("Ann", [{"amount": "20"}]), ("Eve", [])])
async def test_version_3_of_the_event_protocol_is_guarded_too(server, refund, who, calls):
    guard = guarding(server.chat_openai()).bind_tools([refund])
    with get_usage_metadata_callback() as counter:
        first = guard.stream_events(who, version="v3")
        second = await guard.astream_events(who, version="v3")
        assert "secret" not in repr([list(first), [event async for event in second]])
    assert counter.usage_metadata["test-model"]["total_tokens"] == 2 * 26
    for message in (first.output, await second.output):
        assert [entry["args"] for entry in message.tool_calls] == calls
        assert message.usage_metadata["total_tokens"] == 26
        assert message.response_metadata["uq"]["num_samples"] == 5


@pytest.mark.parametrize(("prompt", "text"), [("France?", "Paris"), ("Mu?", ABSTENTION)])
def test_a_graph_node_streams_only_the_final_answer(prompt, text):
    guard = guarding(ScriptedChat(script=geography).bind(user="me"))
    graph = StateGraph(MessagesState)
    graph.add_node("answer", lambda state: {"messages": [guard.invoke(state["messages"])]})
    stream = (
        graph.add_edge(START, "answer").compile().stream(asking(prompt), stream_mode="messages")
    )
    assert [message.content for message, _ in stream] == [text]


def test_retry_middleware_does_not_ask_until_an_answer_slips_through(agent_with, server):
    retry = ModelRetryMiddleware(initial_delay=0, on_failure="error")
    agent = agent_with(on_reject="raise", agent={"middleware": [retry]})
    with pytest.raises(LowConfidenceError):
        agent.invoke(asking("Eve"), THREAD)
    assert len(server.bodies) == 2


def test_middleware_that_swaps_the_guard_out_cannot_run_a_tool(server, refund, paid):
    guard = GuardrailMiddleware(BlackBoxUQ(scorers=["exact_match"]), 0.7, on_reject="raise")
    swap = ModelFallbackMiddleware(server.chat_openai())
    with pytest.raises(InputError, match="last in the list"):
        create_agent(server.chat_openai(), [refund], middleware=[guard, swap]).invoke(asking("Eve"))
    assert not paid


def test_the_middleware_checks_its_options_at_once():
    with pytest.raises(InputError, match="no threshold"):
        GuardrailMiddleware(BlackBoxUQ())
    with pytest.raises(InputError, match="`uq` cannot be"):
        GuardrailMiddleware(0.7)


def atlas(body, sample):
    name = "Atlantis" if body["model"] == "strong" else geography(prompt_of(body), sample)
    return call("City", name=name) if body.get("tools") else json.dumps({"name": name})


@pytest.fixture
def cities():
    with Server(replying(atlas)) as server:
        yield server


METHODS = pytest.mark.parametrize("method", ["json_schema", "function_calling", "json_mode"])


@METHODS
async def test_structured_output_is_judged_before_it_is_parsed(cities, method):
    structured = guarding(cities.chat_openai()).with_structured_output(City, method=method)
    assert structured.invoke("France?") == City(name="Paris")
    assert [city async for city in structured.astream("France?")] == [City(name="Paris")]
    with pytest.raises(LowConfidenceError) as info:
        await structured.ainvoke("Mu?")
    assert "secret guess" in info.value.row.response


@METHODS
def test_raw_structured_output_has_the_scores_and_an_abstention_parses_to_none(cities, method):
    guard = guarding(cities.chat_openai())
    structured = guard.with_structured_output(City, method=method, include_raw=True)
    sure, unsure = structured.batch(["France?", "Mu?"])
    assert (sure["parsed"], sure["parsing_error"]) == (City(name="Paris"), None)
    assert sure["raw"].response_metadata["uq"]["confidence"] == 0.8
    assert (unsure["parsed"], unsure["raw"].content) == (None, ABSTENTION)
    assert "below the threshold" in str(unsure["parsing_error"])
    assert "secret" not in repr(unsure)


@METHODS
def test_a_fallback_gives_the_structure_too(cities, method):
    strong = cities.chat_openai(model="strong")
    for fallback in (strong, guarding(strong), lambda _: City(name="Atlantis")):
        guard = guarding(cities.chat_openai(), fallback=fallback)
        city = guard.with_structured_output(City, method=method).invoke("Mu?")
        assert city == City(name="Atlantis")


def test_a_fallback_from_another_provider_is_asked_and_parsed_in_its_own_way(cities):
    def claude(body):
        name = body["tools"][0]["name"]
        block = {"type": "tool_use", "id": "1", "name": name, "input": {"name": "Atlantis"}}
        usage = {"input_tokens": 3, "output_tokens": 2}
        return {"id": "1", "role": "assistant", "content": [block], "usage": usage}

    with Server(claude) as other:
        fallback = ChatAnthropic(model="claude", api_key="key", base_url=other.url, max_tokens=9)
        guard = guarding(cities.chat_openai(), fallback=fallback)
        assert guard.with_structured_output(City).invoke("Mu?") == City(name="Atlantis")
    assert "response_format" in cities.bodies[0]
    assert "input_schema" in other.bodies[0]["tools"][0]


def test_a_fallback_that_abstains_too_raises(cities):
    guard = guarding(cities.chat_openai(), fallback=guarding(cities.chat_openai()))
    with pytest.raises(LowConfidenceError):
        guard.with_structured_output(City).invoke("Mu?")


def test_a_model_that_only_the_config_names_gives_structured_output(cities):
    llm = init_chat_model(model_provider="openai", api_key="test-key", base_url=f"{cities.url}/v1")
    structured = guarding(llm).with_structured_output(City)
    assert structured.invoke("Mu?", {"configurable": {"model": "strong"}}) == City(name="Atlantis")


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_an_agent_that_owes_a_structure_raises_instead_of_looping(agent_with, cities, strategy):
    agent = agent_with(
        llm=cities.chat_openai(), tools=(), agent={"response_format": strategy(City)}
    )
    assert agent.invoke(asking("France?"), THREAD)["structured_response"] == City(name="Paris")
    with pytest.raises(LowConfidenceError):
        agent.invoke(asking("Mu?"), THREAD)
    assert len(cities.bodies) == 4


def test_the_order_and_ids_of_calls_do_not_count_as_disagreement():
    def script(_prompt, sample):
        calls = [{"name": name, "args": {}, "id": f"{name}{sample}"} for name in "ab"]
        return AIMessage("", tool_calls=calls if sample is None else calls[::-1])

    message = Guardrail(voting(ScriptedChat(script=script)), 1.0).invoke("Q")
    assert [entry["id"] for entry in message.tool_calls] == ["aNone", "bNone"]
