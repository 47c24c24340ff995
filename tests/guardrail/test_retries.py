"""A framework's retries do not ask again until a rejected answer passes by chance."""

import pytest
from langchain_core.output_parsers import StrOutputParser
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy

from tests.guardrail.models import guarding, replying
from tests.support.server import Server
from uqlm_like.guardrail import LowConfidenceError, rejection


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


def test_a_rejection_expires(server, monkeypatch):
    monkeypatch.setattr(rejection, "_SECONDS_UPHELD", 0)
    chain = guarding(server.chat_openai(), on_reject="raise") | StrOutputParser()
    with pytest.raises(LowConfidenceError):
        chain.invoke("Q?")
    assert chain.invoke("Q?") == "A"
