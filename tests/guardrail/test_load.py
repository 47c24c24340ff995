"""The deadline for scoring, and the shedding of calls that would wait too long."""

import asyncio
import pickle
import random

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser

from tests.guardrail.models import guarding, voting
from tests.support.fakes import ScriptedChat, answering
from uqlm_like import BlackBoxUQ, Guardrail, InputError, LowConfidenceError, OverloadedError
from uqlm_like.guardrail import ABSTENTION, admission, call
from uqlm_like.guardrail.admission import Gate


class StuckComparer:
    cancelled = False

    async def relate(self, question, pairs):
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled = True


def stuck(comparer=None, **options):
    llm = answering("secret Paris", ["The city on the Seine"])
    uq = BlackBoxUQ(llm, nli=comparer or StuckComparer(), compare="whole")
    return Guardrail(uq, 0.0, **options)


def test_an_answer_that_is_not_scored_in_time_is_rejected_and_its_scoring_ends():
    comparer = StuckComparer()
    message = stuck(comparer, deadline=0.05).invoke("Q")
    report = message.response_metadata["uq"]
    assert (message.text, report["confidence"], comparer.cancelled) == (ABSTENTION, None, True)
    assert report["error"] == "scoring did not end within the deadline of 0.05 s"


def test_a_late_answer_meets_what_on_reject_says():
    with pytest.raises(LowConfidenceError, match="deadline") as info:
        stuck(deadline=0.05, on_reject="raise").invoke("Q")
    assert info.value.row.response == "secret Paris"
    message = stuck(deadline=0.05, on_reject="annotate").invoke("Q")
    assert (message.text, message.response_metadata["uq"]["decision"]) == (
        "secret Paris",
        "flagged",
    )


class SlowSamples(ScriptedChat):
    async def _agenerate(self, *args, **options):
        await asyncio.sleep(0.2 if self.temperature else 0)
        return await super()._agenerate(*args, **options)


async def test_the_default_deadline_spares_a_batch_and_a_given_one_does_not(monkeypatch):
    monkeypatch.setattr(call, "DEFAULT_DEADLINE", 0.01)
    llm = SlowSamples(script=lambda *_: "A")
    assert (await guarding(llm).ainvoke("Q")).text == ABSTENTION
    assert await (guarding(llm) | StrOutputParser()).abatch(["Q", "R"]) == ["A", "A"]
    assert [m.text for m in guarding(llm, deadline=0.01).batch(["Q", "R"])] == [ABSTENTION] * 2


def test_the_deadline_does_not_count_the_wait_for_the_answer():
    assert guarding(answering("A", delay=0.6), deadline=0.5).invoke("Q").text == "A"


class Held(ScriptedChat):
    """Answers once `free` is set."""

    free: asyncio.Event

    async def _agenerate(self, *args, **options):
        await self.free.wait()
        return await super()._agenerate(*args, **options)


@pytest.fixture
def llm():
    return Held(script=lambda *_: "A", free=asyncio.Event())


async def test_a_call_that_would_wait_too_long_is_refused_without_a_request(llm):
    uq = voting(llm)
    guards = [Guardrail(uq, 0.7, max_concurrent_calls=2, max_wait=0.05) for _ in range(5)]
    calls = [asyncio.create_task(guard.ainvoke("Q")) for guard in guards]
    for refused in calls[2:]:
        with pytest.raises(OverloadedError, match=r"more than 0.05 s.*calls=2") as info:
            await refused
    llm.free.set()
    assert [message.text for message in await asyncio.gather(*calls[:2])] == ["A", "A"]
    assert len(llm.calls) == 4
    assert (await guards[0].ainvoke("Q")).text == "A"
    assert pickle.loads(pickle.dumps(info.value)).retry_after >= 1


async def test_a_batch_and_an_agent_under_way_wait_their_turn(llm):
    guard = guarding(llm, max_concurrent_calls=1, max_wait=0)
    searched = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}])
    batch = asyncio.create_task((guard | StrOutputParser()).abatch(["Q"] * 10))
    await asyncio.sleep(0.1)
    step = asyncio.create_task(guard.ainvoke(["Q", searched, ToolMessage("A", tool_call_id="1")]))
    with pytest.raises(OverloadedError):
        await guard.ainvoke("Q")
    llm.free.set()
    assert (await batch, (await step).text) == (["A"] * 10, "A")


async def test_by_default_a_burst_is_served_and_load_that_keeps_coming_is_shed(llm, monkeypatch):
    guard = guarding(llm, max_concurrent_calls=2)
    burst = asyncio.gather(*(guard.ainvoke("Q") for _ in range(20)))
    await asyncio.sleep(0.3)
    monkeypatch.setattr(admission, "DEFAULT_WAIT", 0.01)
    with pytest.raises(OverloadedError):
        await guard.ainvoke("Q")
    llm.free.set()
    assert {message.text for message in await burst} == {"A"}


async def test_no_mix_of_refusals_and_cancellations_loses_or_adds_a_turn():
    draw, gate, inside, most = random.Random(0), Gate(3), set(), 0

    async def visit(max_wait, always_waits, seconds):
        nonlocal most
        async with gate.turn(max_wait, always_waits=always_waits):
            inside.add(asyncio.current_task())
            most = max(most, len(inside))
            try:
                await asyncio.sleep(seconds)
            finally:
                inside.remove(asyncio.current_task())

    visits = []
    for _ in range(300):
        how = draw.choice([None, 0, 0.002]), draw.random() < 0.3, draw.random() / 500
        visits.append(asyncio.create_task(visit(*how)))
        await asyncio.sleep(0)
        if draw.random() < 0.3:
            draw.choice(visits).cancel()
    await asyncio.gather(*visits, return_exceptions=True)
    await asyncio.gather(*(visit(0, False, 0.01) for _ in range(3)))
    assert most == 3


@pytest.mark.parametrize("option", [{"deadline": 0}, {"max_wait": -1}, {"max_concurrent_calls": 0}])
def test_limits_that_cannot_work_are_refused(option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}` cannot be"):
        guarding(**option)
