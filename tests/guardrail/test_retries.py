"""A framework's retries do not ask again until a rejected answer passes by chance."""

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import OutputParserException
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy

from tests.guardrail.models import guarding, replying, voting
from tests.support.server import Server
from uqlm_like.guardrail import ABSTENTION, LowConfidenceError, rejection
from uqlm_like.guardrail.middleware import GuardrailMiddleware


@pytest.fixture
def server():
    """Its samples disagree in the first guarded call, and agree from then on."""

    def script(_, sample):
        return "B" if sample and len(server.bodies) <= 2 else "A"

    with Server(replying(script)) as server:
        yield server


def test_langgraph_does_not_retry_a_rejection(server):
    guard, tries = guarding(server.chat_openai(), on_reject="raise"), []

    def node(state):
        tries.append(state)
        return {"messages": guard.invoke(state["messages"])}

    graph = StateGraph(MessagesState).add_node(node, retry_policy=RetryPolicy())
    with pytest.raises(LowConfidenceError):
        graph.add_edge(START, "node").compile().invoke({"messages": "Q?"})
    assert len(tries) == 1


@pytest.mark.parametrize("wrap", [lambda guard: guard, lambda guard: guard | StrOutputParser()])
async def test_with_retry_meets_the_same_rejection_without_a_request(server, wrap):
    guard = guarding(server.chat_openai(), on_reject="raise")
    chain = wrap(guard).with_retry(wait_exponential_jitter=False)

    with pytest.raises(LowConfidenceError):
        await chain.ainvoke("Q?")
    with pytest.raises(LowConfidenceError):
        chain.invoke("Q?")

    assert len(server.bodies) == 2
    assert chain.invoke("Another question?")
    assert guard.invoke("Q?").text == "A"


@pytest.mark.parametrize("fallback", [ABSTENTION, lambda _: "A colleague will reply."])
def test_a_parser_that_fails_on_an_abstention_gets_no_second_draw(server, fallback):
    chain = guarding(server.chat_openai(), fallback=fallback) | JsonOutputParser()
    with pytest.raises(OutputParserException, match=r"not sure|colleague"):
        chain.with_retry(wait_exponential_jitter=False).invoke("Q?")
    assert len(server.bodies) == 2


def test_middleware_remembers_a_rejection_from_one_run_to_the_next(server):
    agent = create_agent(server.chat_openai(), middleware=[GuardrailMiddleware(voting(), 0.7)])
    for _ in range(2):
        assert agent.invoke({"messages": [("user", "Q?")]})["messages"][-1].text == ABSTENTION
    assert len(server.bodies) == 2


def test_a_rejection_expires(server, monkeypatch):
    monkeypatch.setattr(rejection, "_SECONDS_UPHELD", 0)
    chain = guarding(server.chat_openai(), on_reject="raise") | StrOutputParser()
    with pytest.raises(LowConfidenceError):
        chain.invoke("Q?")
    assert chain.invoke("Q?") == "A"
