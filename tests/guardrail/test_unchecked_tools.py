"""Named tools run without a score, and every other call and answer is still checked."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from tests.guardrail.models import call, guarding, replying, voting
from tests.support.fakes import WordComparer, answering
from tests.support.server import Server
from uqlm_like import BlackBoxUQ, GroundedUQ, Guardrail, InputError, WhiteBoxUQ
from uqlm_like.guardrail import ABSTENTION
from uqlm_like.guardrail.middleware import GuardrailMiddleware

POLICY = "Returns are accepted for 30 days after delivery."


@tool
def search(query: str) -> str:
    """Search the help pages."""
    return POLICY


@tool
def refund(amount: int) -> str:
    """Pay money back."""
    return f"paid {amount}"


def support(body, sample):
    """Words each search in its own way. Asked about Mars, it strays from what it has found."""
    question, last = body["messages"][0]["content"], body["messages"][-1]
    if last["role"] == "tool":
        return f"Returns are accepted for {90 if 'Mars' in question else 30} days."
    if "refund" in question:
        return call("refund", amount=20 + (sample or 0))
    return call("search", query=f"returns, in wording {sample}")


def ask(agent, question):
    return agent.invoke({"messages": [("user", question)]})["messages"][1:]


def decisions(messages):
    return [m.response_metadata["uq"]["decision"] for m in messages if m.type == "ai"]


@pytest.mark.parametrize("as_middleware", [False, True])
@pytest.mark.parametrize(
    "nli", [WordComparer(), pytest.param(None, marks=pytest.mark.real_models)], ids=["words", "NLI"]
)
def test_the_documented_agent_answers_from_its_tools_results(as_middleware, nli):
    with Server(replying(support)) as server:
        model, tools = server.chat_openai(), [search, refund]
        if as_middleware:
            guard = GuardrailMiddleware(GroundedUQ(nli=nli), 0.5, unchecked_tools=[search])
            agent = create_agent(model, tools, middleware=[guard])
        else:
            guard = Guardrail(GroundedUQ(model, nli=nli), 0.5, unchecked_tools=["search"])
            agent = create_agent(guard, tools)

        messages = ask(agent, "How long do I have to return a lamp?")
        assert [m.text for m in messages] == ["", POLICY, "Returns are accepted for 30 days."]
        assert (decisions(messages), len(server.bodies)) == (["unchecked", "accepted"], 2)

        messages = ask(agent, "How long do I have to return a lamp from Mars?")
        assert (decisions(messages), messages[-1].text) == (["unchecked", "abstained"], ABSTENTION)

        # A tool call makes no claim for the sources to dispute, so samples vote on it.
        assert [m.text for m in ask(agent, "I want a refund")] == [ABSTENTION]


async def test_an_unchecked_call_does_not_wait_for_its_samples():
    async def handle(body):
        await asyncio.sleep(60 if body["temperature"] else 0)
        reply = replying(support)(body)
        reply["choices"][0]["message"]["content"] = "secret, unscored words"
        return reply

    with Server(handle) as server:
        guard = guarding(server.chat_openai(), unchecked_tools=["search"], on_reject="raise")
        message = await asyncio.wait_for(guard.bind_tools([search]).ainvoke("Returns?"), 20)
    report = message.response_metadata["uq"]
    assert (message.text, message.tool_calls[0]["name"]) == ("", "search")
    assert (report["decision"], report["confidence"], report["error"]) == ("unchecked", None, None)


def both(body, sample):
    """Searches in its own words or not at all, beside a refund that the prompt may make unsure."""
    question = body["messages"][0]["content"]
    paying = [call("refund", amount=20 + (sample or 0) * ("unsure" in question))]
    searching = [call("search", query=f"wording {sample}")]
    if "only search" in question and sample is not None:
        return searching
    return paying if sample == 1 else searching + paying


@pytest.mark.parametrize(
    "uq", [voting(), BlackBoxUQ(nli=WordComparer()), WhiteBoxUQ(nli=WordComparer())], ids=repr
)
@pytest.mark.parametrize("adaptive", [False, True])
def test_a_reply_with_both_kinds_is_scored_for_the_checked_calls(uq, adaptive):
    with Server(replying(both)) as server:
        options = {"llm": server.chat_openai(), "adaptive": adaptive, "unchecked_tools": ["search"]}
        guard = Guardrail(uq, 0.7, **options).bind_tools([search, refund])
        sure, unsure, alone = guard.batch(["sure", "unsure", "samples only search"])
    assert [entry["name"] for entry in sure.tool_calls] == ["search", "refund"]
    assert decisions([sure, unsure, alone]) == ["accepted", "abstained", "abstained"]
    assert unsure.tool_calls == alone.tool_calls == []


def test_a_call_that_was_cut_off_does_not_run():
    calls = [{"name": "search", "args": {}, "id": "1"}]
    reply = AIMessage("", tool_calls=calls, response_metadata={"finish_reason": "length"})
    assert guarding(answering(reply), unchecked_tools="search").invoke("Q").text == ABSTENTION


@pytest.mark.parametrize("name", ["serach", "Search"])
def test_a_mistyped_name_is_refused_before_any_request(name):
    with Server(replying(support)) as server:
        model = server.chat_openai()
        with pytest.raises(InputError, match="Did you mean 'search'"):
            guarding(model.bind_tools([search, refund]), unchecked_tools=[name])
        middleware = [GuardrailMiddleware(voting(), 0.5, unchecked_tools=[name])]
        with pytest.raises(InputError, match="the tools are: refund, search"):
            ask(create_agent(model, [search, refund], middleware=middleware), "Returns?")
        with pytest.warns(UserWarning, match="names 'weather'"):
            guarding(model, unchecked_tools=["weather"]).bind_tools([search])
    assert not server.bodies


def test_what_is_no_tool_is_refused():
    with pytest.raises(InputError, match="list of tools"):
        guarding(unchecked_tools=[3])
