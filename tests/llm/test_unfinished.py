"""Replies that were aborted, or cut off by the token limit."""

import math

import pytest
from langchain_core.messages import AIMessage

from tests.support.fakes import ScriptedChat, answering
from tests.support.server import Server, completion
from uqlm_like import BlackBoxUQ, WhiteBoxUQ
from uqlm_like.guardrail import Guardrail
from uqlm_like.llm.answers import read_message

DOSE = "Take two tablets every"
CAPITAL = "What is the capital of Australia?"


def ended(text, reason, key="finish_reason", **fields):
    return AIMessage(text, response_metadata={key: reason}, **fields)


def matching(model):
    return BlackBoxUQ(model, scorers=["exact_match"])


def ending_with(*reasons):
    """A server whose replies have these finish reasons in turn, and then the last one."""

    def handle(body):
        reply = completion(body, DOSE)
        reply["choices"][0]["finish_reason"] = reasons[min(len(server.bodies), len(reasons)) - 1]
        return reply

    server = Server(handle)
    return server


@pytest.mark.parametrize(
    "reason",
    ["error", "abort", "insufficient_system_resource", "pause_turn", "schema_enforcement_failed"],
)
async def test_a_reply_that_is_aborted_twice_is_unscored(reason):
    with ending_with(reason) as server:
        [row] = await WhiteBoxUQ(server.chat_openai()).generate_and_score(["Q"])
    assert math.isnan(row.confidence) and reason in row.error
    assert row.evidence.usage.requests == len(server.bodies) == 2


async def test_an_aborted_reply_is_asked_for_again():
    with ending_with("abort", "stop") as server:
        [row] = await WhiteBoxUQ(server.chat_openai()).generate_and_score(["Q"])
    assert row.error is None and row.scores["min_probability"] == pytest.approx(0.8)


@pytest.mark.parametrize(
    "details",
    [
        {"stopReason": "malformed_model_output"},
        {"stopReason": "malformed_tool_use"},
        {"finish_reason": "MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "a_reason_of_next_year"},
        {"object": "response", "status": "failed"},
        {"done": False},
    ],
)
async def test_a_reason_that_is_not_known_to_mean_finished_is_unscored(details):
    reply = AIMessage(DOSE, response_metadata=details)
    [asked] = await matching(answering(reply)).generate_and_score(["Q"])
    [given] = await matching(None).score(["Q"], [reply], [[reply] * 5])
    for row in (asked, given):
        assert math.isnan(row.confidence) and "not finished" in row.error


@pytest.mark.parametrize(
    "reason",
    [
        None,
        "",
        "stop",
        "STOP",
        "FinishReason.STOP",
        "stopstop",
        "end_turn",
        "eos_token",
        "COMPLETE",
    ],
)
def test_the_ways_to_say_finished(reason):
    details = {"finish_reason": reason, "normalized_finish_reason": reason and "other"}
    assert not read_message(AIMessage("Oslo", response_metadata=details)).is_blank


@pytest.mark.parametrize("reason", ["length", "abort"])
async def test_unfinished_samples_do_not_agree(reason):
    whole = "The answer is"
    [row] = await matching(None).score(["Q"], [whole], [[whole, *[ended(whole, reason)] * 3]])
    assert row.confidence == 0.25


async def test_an_aborted_sample_is_drawn_again():
    model = ScriptedChat(script=lambda _, sample: ended("Os", "abort") if sample == 1 else "Oslo")
    [row] = await matching(model).generate_and_score(["Q"], 3)
    assert (row.sampled_responses, row.confidence) == (["Oslo"] * 3, 1)


UNANSWERED = [
    "The",
    "The capital",
    "The capital of Australia",
    "The capital of Australia is",
    "The capital of Australia is the beautiful",
    "The capital of Australia is **Canb",
    "The capital of Australia is St.",
    "The capital of Australia is:\n\n",
    "Australia's capital city",
    "Die Hauptstadt von Australien ist",
    "\u6fb3\u5927\u5229\u4e9a\u7684\u9996\u90fd\u662f",
    "As an assistant, a",
    "Sure! The capital of Australia is",
    "Great question. The capital of Australia is",
    "What is the capital of Australia? It",
    "## Answer\nThe capital is",
    "Okay, the user wants the author of Dracula. Let me",
    "Okay, so I need to figure out the capital. I remember Sydney is big.",
    "Hmm, that is tricky. Sydney is the largest city. But",
    "We need to name the capital. Sydney is the largest, though",
    "Many people guess wrongly here. The answer is",
    "She sold 48 clips in April. In May she sold 48 / 2 = 24 clips. Together that",
    "To solve this, add the two. That gives 12 apples. Then",
    DOSE,
    "It was founded in 19",
    "457 - 63 =",
    "Sydney, Melbourne, and",
    '{"capital": "Canberra", "founded": 19',
    "Here is the code.\n```python\nprint(",
]
ANSWERED = [
    "B",
    "A",
    "yes",
    "42",
    "Canberra",
    "Bram Stoker",
    "Canberra, which lies between the",
    "Canberra (founded in",
    "Canberra\n\nExplanation: the",
    "The capital of Australia is Canberra",
    "The capital of Australia is Canberra.",
    "The capital of Australia is Canberra, a city in the",
    "Sure! The capital is Canberra. It was chosen as a",
    "It was founded in 1913. Its",
    "Yes. It is the",
    "Die Hauptstadt ist Canberra. Sie liegt im",
    "\u9996\u90fd\u662f\u582a\u57f9\u62c9\u3002\u5b83\u4f4d\u4e8e",
    "Let me work it out. 48 + 24 = 72. The answer is 72.\n\nTo check this, we",
    "Let's see: 48 + 24 = 72, so \\boxed{72}. To check",
    "<think>Let me see.</think>Canberra. It lies",
    '{"capital": "Canberra"}\nThis gives the',
    "```python\nprint(1)\n```\nThis prints the",
]


@pytest.mark.parametrize("text", UNANSWERED + ANSWERED)
def test_a_reply_at_the_token_limit_is_accepted_only_if_it_had_answered(text):
    guard = Guardrail(matching(answering(ended(text, "length"))), threshold=0.7)
    report = guard.invoke(CAPITAL).response_metadata["uq"]
    assert report["truncated"]
    if text in ANSWERED:
        assert (report["decision"], report["confidence"]) == ("accepted", 1)
    else:
        assert report["decision"] == "abstained" and "cut off" in report["error"]


def test_a_tool_call_that_is_cut_off_is_unfinished():
    call = {"name": "pay", "args": {"to": "Ann"}, "id": "1"}
    assert read_message(ended("", "max_tokens", "stop_reason", tool_calls=[call])).is_blank
