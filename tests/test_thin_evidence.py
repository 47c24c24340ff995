"""Samples that were lost, or that could not have differed, never raise a confidence."""

import math

import pytest
from langchain_core.messages import AIMessage

from tests.support.fakes import OneAtATime, ScriptedChat
from tests.support.server import Server, completion
from uqlm_like import BlackBoxUQ, Guardrail
from uqlm_like.llm.variation import OPEN_ENDED_PROMPT

TICKETS = [f"Invent a random number for ticket {number}." for number in range(30)]
TOWNS = ["Lyon", "Lyon", "Nice", "Lille", "Lyon", "Brest", "Nice", "Metz", "Pau", "Caen"]


@pytest.fixture
def trust_unvarying_models():
    """These tests are about the check that the other tests turn off."""


def losing(count):
    def script(_, sample):
        if sample is not None and sample < count:
            raise ValueError("refused")
        return "Oslo"

    return OneAtATime(script=script)


async def test_a_row_that_lost_most_samples_is_unscored_and_can_be_completed():
    uq = BlackBoxUQ(losing(6), ["exact_match"])
    [row] = result = await uq.generate_and_score(["Q?"], 8)
    assert math.isnan(row.confidence)
    assert row.error == "6 of 8 samples are missing: ValueError: refused"
    [again] = await uq.rescore(result, 8)
    assert (again.confidence, again.num_samples, again.error) == (1, 8, None)


async def test_a_lost_sample_counts_as_disagreeing():
    [row] = await BlackBoxUQ(losing(2), ["exact_match"]).generate_and_score(["Q?"], 8)
    assert (row.confidence, row.error) == (6 / 8, "2 of 8 samples are missing: ValueError: refused")


async def test_aborted_replies_are_lost_and_asked_for_again(tmp_path):
    def aborting(_, sample):
        return AIMessage("Os", response_metadata={"finish_reason": "abort"})

    async def run(script):
        uq = BlackBoxUQ(ScriptedChat(script=script), ["exact_match"])
        return (await uq.generate_and_score(["Q?"], 3, checkpoint=tmp_path / "job"))[0]

    assert math.isnan((await run(aborting)).confidence)
    only_samples = await run(lambda _, sample: "Oslo" if sample is None else aborting(_, sample))
    assert (only_samples.response, only_samples.num_samples) == ("Oslo", 0)
    assert "abort" in only_samples.error
    assert (await run(lambda *_: "Oslo")).confidence == 1


async def in_rounds(failing):
    """The row, when the first request that `failing` picks out fails."""
    failed = []

    def script(prompt, sample):
        if not failed and failing(prompt, sample):
            failed.append(prompt)
            raise ValueError("refused")
        if "Second answer" in prompt:
            return "entailment" if prompt.count("Lyon") == 2 else "contradiction"
        return "Lyon" if sample is None else ["Lyon", "In Lyon", *TOWNS[2:]][sample]

    uq = BlackBoxUQ(ScriptedChat(script=script), ["entailment"], nli=ScriptedChat(script=script))
    [row] = await uq.generate_and_score(["Where?"], 10, adaptive=True, threshold=0.7)
    return row


@pytest.mark.parametrize(
    "failing",
    [
        lambda prompt, sample: (prompt, sample) == ("Where?", None),
        lambda p, _: "Second answer" in p,
    ],
)
async def test_a_failure_does_not_end_adaptive_sampling(failing):
    sound, row = await in_rounds(lambda *_: False), await in_rounds(failing)
    assert (row.num_samples, row.confidence) == (sound.num_samples, sound.confidence)
    assert row.num_samples > 2
    assert row.confidence < 0.7


def fixed(on_probe):
    def script(prompt, sample):
        return on_probe(sample) if prompt == OPEN_ENDED_PROMPT else prompt[-3:]

    return ScriptedChat(script=script)


def probes(llm):
    return sum(call["messages"][-1].text == OPEN_ENDED_PROMPT for call in llm.calls)


@pytest.mark.parametrize("has_checkpoint", [False, True])
async def test_a_server_that_ignores_the_temperature_is_found_out(has_checkpoint, tmp_path):
    checkpoint = tmp_path / "job" if has_checkpoint else None
    with Server(lambda body: completion(body, "42")) as server:
        for _ in range(2):
            uq = BlackBoxUQ(server.chat_openai(), ["exact_match"])
            result = await uq.generate_and_score(TICKETS, checkpoint=checkpoint)
            assert [row.response for row in result if math.isnan(row.confidence)] == ["42"] * 30
            assert all("same reply every time" in row.error for row in result)


async def test_a_model_that_is_merely_sure_is_scored_after_one_probe():
    result = await BlackBoxUQ(llm := fixed(str), ["exact_match"]).generate_and_score(TICKETS * 2)
    assert ([row.confidence for row in result], probes(llm)) == ([1] * 60, 1)


async def test_a_probe_that_fails_proves_nothing():
    llm = fixed(lambda _: 1 / 0)
    result = await BlackBoxUQ(llm, ["exact_match"]).generate_and_score(TICKETS)
    assert [(row.confidence, row.error) for row in result] == [(1, None)] * 30
    assert probes(llm)


async def test_no_probe_is_paid_for_once_a_row_has_varied():
    llm = ScriptedChat(script=lambda prompt, sample: str(sample if prompt == TICKETS[3] else 0))
    await BlackBoxUQ(llm, ["exact_match"]).generate_and_score(TICKETS)
    assert probes(llm) == 0


async def test_a_guard_finds_it_out_across_its_calls():
    guard = Guardrail(BlackBoxUQ(fixed(lambda _: "same"), ["exact_match"]), 0.7)
    decisions = [(await guard.ainvoke(t)).response_metadata["uq"]["decision"] for t in TICKETS]
    assert decisions[19:] == ["abstained"] * 11
