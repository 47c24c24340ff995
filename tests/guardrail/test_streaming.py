"""An annotating guard streams the answer's tokens. The other modes release nothing early."""

import asyncio
import json
import operator
import random
import threading
from functools import reduce
from itertools import pairwise

import pytest
from aiohttp import web
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from langchain_core.tools import tool
from langchain_ollama import ChatOllama

from tests.guardrail.models import Tokens, call, guarding, replying, voting
from tests.support.fakes import answering, logprobs_for
from tests.support.server import Server, failure
from uqlm_like import Guardrail, WhiteBoxUQ
from uqlm_like.guardrail import ABSTENTION
from uqlm_like.guardrail.middleware import GuardrailMiddleware
from uqlm_like.guardrail.tokens import TokenRelease
from uqlm_like.llm.reasoning import answer_span

ANSWER = "It is Paris"
WORDS = ["It", " is", " Paris"]


def openai_events(body, answer):
    def event(delta, **more):
        choices = [{"index": 0, "delta": delta, **more}]
        return {"id": "chatcmpl-9", "model": "test-model", "choices": choices}

    yield event({"role": "assistant", "content": ""})
    if isinstance(answer, str):
        for token in logprobs_for(answer):
            logprobs = {"content": [token]} if body.get("logprobs") else None
            yield event({"content": token["token"]}, logprobs=logprobs)
    else:
        arguments = answer["function"]["arguments"]
        start = answer | {"index": 0, "function": answer["function"] | {"arguments": arguments[:3]}}
        yield event({"tool_calls": [start]})
        yield event({"tool_calls": [{"index": 0, "function": {"arguments": arguments[3:]}}]})
    yield event({}, finish_reason="stop" if isinstance(answer, str) else "tool_calls")
    usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}
    yield event({}) | {"choices": [], "usage": usage}


class Streaming(Server):
    """Streams the greedy answer, and sends its end only once `may_end` is set."""

    def __init__(self, script=lambda _, sample: "secret" if sample == 0 else ANSWER):
        super().__init__(self.reply)
        self.script, self.may_end = script, threading.Event()
        self.breaks_after = None

    async def reply(self, body):
        if not body.get("stream"):
            return replying(self.script)(body)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request := self.last_request)
        for place, event in enumerate(openai_events(body, self.script(body, None))):
            if place == self.breaks_after:
                self.breaks_after = None
                await asyncio.sleep(0.05)
                request.transport.close()
                return response
            if place == 2:
                assert await asyncio.to_thread(self.may_end.wait, 10)
            await response.write(f"data: {json.dumps(event)}\n\n".encode())
        return response

    def model(self, **options):
        return self.chat_openai(stream_usage=True, **options)


@pytest.fixture
def server():
    with Streaming() as server:
        yield server
        server.may_end.set()


def annotating(llm, **options):
    return guarding(llm, 0.9, on_reject="annotate", **options)


def added(chunks):
    return reduce(operator.add, chunks)


async def _events(runnable):
    async for event in runnable.astream_events("Q"):
        if event["event"] == "on_chat_model_stream":
            yield event["data"]["chunk"]


async def _in_a_thread(items):
    while (item := await asyncio.to_thread(next, items, None)) is not None:
        yield item


async def _messages(parts):
    async for message, _ in parts:
        yield message


def _agent(guard):
    middleware = GuardrailMiddleware(guard.uq, 0.9, on_reject="annotate")
    return create_agent(guard.llm, middleware=[middleware])


ASKED = {"messages": [("user", "Q")]}
WAYS = {
    "stream": lambda guard: _in_a_thread(guard.stream("Q")),
    "astream": lambda guard: guard.astream("Q"),
    "events": _events,
    "events of a chain": lambda guard: _events(guard | StrOutputParser()),
    "agent": lambda guard: _messages(create_agent(guard).astream(ASKED, stream_mode="messages")),
    "middleware": lambda guard: _messages(
        _in_a_thread(_agent(guard).stream(ASKED, stream_mode="messages"))
    ),
}


@pytest.mark.parametrize("way", WAYS)
async def test_tokens_come_before_the_answer_ends_and_the_report_comes_last(server, way):
    chunks = []
    async for chunk in WAYS[way](annotating(server.model())):
        chunks.append(chunk)
        while len(server.bodies) < 2:  # noqa: ASYNC110 - the samples are drawn meanwhile
            await asyncio.sleep(0.01)
        server.may_end.set()
    assert [chunk.text for chunk in chunks] == [*WORDS, ""]
    assert ["uq" in chunk.response_metadata for chunk in chunks] == [False] * 3 + [True]
    assert [chunk.chunk_position for chunk in chunks] == [None] * 3 + ["last"]
    assert len({chunk.id for chunk in chunks}) == 1
    whole = added(chunks)
    report = whole.response_metadata["uq"]
    assert (report["decision"], report["confidence"]) == ("flagged", 0.8)
    assert (whole.usage_metadata["total_tokens"], len(server.bodies)) == (26, 2)
    assert whole.response_metadata["finish_reason"] == "stop"
    assert "secret" not in repr(chunks)


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
async def test_version_3_of_the_event_protocol_streams_too(server):
    server.may_end.set()
    guard = annotating(server.model())
    first, second = guard.stream_events("Q", version="v3"), guard.astream_events("Q", version="v3")
    second = await second
    assert list(first.text) == [text async for text in second.text] == WORDS
    for message in (first.output, await second.output):
        assert message.response_metadata["uq"]["decision"] == "flagged"


def test_callbacks_hear_each_token_once_and_usage_is_counted_once(server):
    server.may_end.set()
    inner, outer = Tokens(), Tokens()
    with get_usage_metadata_callback() as counter:
        list(annotating(server.model(callbacks=[inner])).stream("Q", {"callbacks": [outer]}))
    assert (inner.heard, outer.heard) == ([], [*WORDS, ""])
    assert counter.usage_metadata["test-model"]["total_tokens"] == 26


@pytest.mark.parametrize("output_version", ["v0", "v1"])
def test_streamed_logprobs_give_the_score_of_invoke(server, output_version):
    server.may_end.set()
    uq = WhiteBoxUQ(server.model())
    guard = Guardrail(uq, on_reject="annotate", output_version=output_version)
    streamed, whole = added(guard.stream("Q")), guard.invoke("Q")
    assert [bool(body.get("stream")) for body in server.bodies] == [True, False]
    assert streamed.response_metadata["uq"] == whole.response_metadata["uq"]
    assert whole.response_metadata["uq"]["confidence"] is not None
    assert (streamed.text, len(streamed.content_blocks)) == (ANSWER, 1)
    assert "logprobs" not in streamed.response_metadata


async def test_a_streamed_tool_call_runs_once():
    looked_up = []

    @tool
    def search(query: str) -> str:
        """Look something up."""
        looked_up.append(query)
        return "Paris"

    def script(body, _):
        return ANSWER if body["messages"][-1]["role"] == "tool" else call("search", query="France")

    with Streaming(script) as server:
        server.may_end.set()
        agent = create_agent(annotating(server.model()), [search])
        parts = [p async for p in agent.astream(ASKED, stream_mode=["messages", "values"])]
    chunks = [part[0] for mode, part in parts if mode == "messages"]
    assert added(chunks[:3]).tool_calls[0]["args"] == {"query": "France"}
    assert [chunk.text for chunk in chunks[3:]] == ["Paris", *WORDS, ""]
    assert (looked_up, parts[-1][1]["messages"][-1].text) == (["France"], ANSWER)


@pytest.mark.parametrize(("threshold", "text"), [(0.5, ANSWER), (0.9, ABSTENTION)])
async def test_a_blocking_guard_asks_for_no_stream(server, threshold, text):
    chunks = [chunk async for chunk in _events(guarding(server.model(streaming=True), threshold))]
    assert [chunk.text for chunk in chunks] == [text]
    assert not any(body.get("stream") for body in server.bodies)


def test_a_model_that_may_not_or_cannot_stream_gives_one_chunk(server):
    guards = [
        annotating(server.model(disable_streaming=True)),
        annotating(server.model(), disable_streaming=True),
        annotating(answering(ANSWER)),
    ]
    for guard in guards:
        [chunk] = guard.stream("Q")
        assert (chunk.text, "uq" in chunk.response_metadata) == (ANSWER, True)


def test_a_stream_that_fails_before_its_first_token_is_retried(server):
    server.may_end.set()
    server.breaks_after = 1
    assert added(annotating(server.model()).stream("Q")).text == ANSWER


def test_a_stream_that_breaks_off_raises_and_repeats_no_token(server):
    server.may_end.set()
    server.breaks_after, heard = 2, []
    llm = server.model().with_fallbacks([server.model(model="spare", disable_streaming=True)])
    with pytest.raises(Exception, match=r"(?i)connection|incomplete"):
        heard.extend(chunk.text for chunk in annotating(llm).stream("Q"))
    assert heard == ["It"]
    assert sum(not body["temperature"] for body in server.bodies) == 1


def test_a_failed_sample_does_not_end_the_stream(server):
    server.may_end.set()
    server.handle = lambda body: server.reply(body) if body["stream"] else failure(400, "filtered")
    whole = added(annotating(server.model()).stream("Q"))
    assert (whole.text, whole.response_metadata["uq"]["decision"]) == (ANSWER, "flagged")


@pytest.mark.parametrize("is_async", [False, True])
async def test_leaving_a_stream_ends_its_request(server, is_async):
    guard = annotating(server.model())
    stream = guard.astream("Q") if is_async else guard.stream("Q")
    await anext(stream) if is_async else next(stream)
    await stream.aclose() if is_async else stream.close()
    async with asyncio.timeout(5):
        while server.in_flight:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert asyncio.all_tasks() == {asyncio.current_task()}


def test_reasoning_is_held_back_however_the_reply_is_cut():
    long = "The capital of France is Paris, which lies on the Seine."
    replies = [
        f"<think>Is it Lyon? No.</think>\n\n{long}",
        " <think>Lyon?</think> Paris",
        f"Here is my thought process: Lyon? Here is my response: {long}",
        f"<b>Paris</b>. {long}",
        f"Here is my answer. {long}",
        "[1]",
        long,
    ]
    draw = random.Random(0)
    for reply in replies * 20:
        cuts = sorted({0, len(reply), *draw.choices(range(len(reply)), k=draw.randrange(40))})
        start, end = answer_span(reply)
        tokens = TokenRelease("id", as_blocks=False)
        pieces = [AIMessageChunk(reply[a:b]) for a, b in pairwise(cuts)]
        early = [chunk for chunk in map(tokens.release, pieces) if chunk]
        assert added([*early, tokens.last(AIMessage(reply[start:end]))]).text == reply[start:end]
        assert early or not reply.endswith(long)


def test_anthropics_blocks_add_up_in_their_order():
    blocks = [
        ({"type": "thinking", "thinking": ""}, [{"type": "thinking_delta", "thinking": "Hm."}]),
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in WORDS]),
    ]
    usage = {"input_tokens": 3, "output_tokens": 2}
    message = {"id": "m", "role": "assistant", "model": "claude", "content": [], "usage": usage}

    def claude(body):
        if not body.get("stream"):
            return message | {"content": [{"type": "text", "text": ANSWER}]}
        events = [{"type": "message_start", "message": message}]
        for index, (block, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
        text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in [*events, end])
        return web.Response(text=text, content_type="text/event-stream")

    with Server(claude) as server:
        thinking = {"type": "enabled", "budget_tokens": 1024}
        llm = ChatAnthropic(model="claude", api_key="key", base_url=server.url, thinking=thinking)
        chunks = list(Guardrail(voting(llm), 0.9, on_reject="annotate").stream("Q"))
    assert [chunk.text for chunk in chunks if chunk.text] == WORDS
    assert [block["type"] for block in added(chunks).content] == ["thinking", "text"]
    assert added(chunks).response_metadata["uq"]["confidence"] == 1


def test_ollamas_logprobs_survive_the_stream():
    def ollama(_):
        lines = [
            {"message": {"role": "assistant", "content": token["token"]}, "logprobs": [token]}
            for token in logprobs_for(ANSWER)
        ]
        end = {"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": "stop"}
        lines = [{"model": "m", "done": False} | line for line in (*lines, end)]
        return web.Response(text="\n".join(map(json.dumps, lines)))

    with Server(ollama) as server:
        uq = WhiteBoxUQ(ChatOllama(model="m", base_url=server.url), ["min_probability"])
        chunks = list(Guardrail(uq, on_reject="annotate").stream("Q"))
    assert server.bodies[0]["stream"]
    assert [chunk.text for chunk in chunks] == [*WORDS, ""]
    assert chunks[-1].response_metadata["uq"]["scores"] == {"min_probability": pytest.approx(0.8)}
