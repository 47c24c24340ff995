import contextlib
import sqlite3

import pytest

from tests.support.fakes import ScriptedChat, WordComparer, answering
from tests.support.server import completion
from uqlm_like import BlackBoxUQ, EnsembleUQ, InputError, NoLogprobsError, WhiteBoxUQ
from uqlm_like.engine.checkpoint import checkpointed_rows
from uqlm_like.quantifiers.checkpoint import Checkpoint, CheckpointMismatch

PROMPTS = [f"q{number}" for number in range(6)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.checkpoint"


def echo(**fields):
    return ScriptedChat(script=lambda prompt, i: prompt if i != 1 else "other", **fields)


def asked(llm):
    return sorted(call["messages"][-1].text for call in llm.calls)


async def score(llm, path, prompts=PROMPTS, samples=2, scorers=("exact_match",), **options):
    uq = BlackBoxUQ(llm, scorers, **options)
    return await uq.generate_and_score(prompts, samples, checkpoint=path)


async def test_a_finished_job_is_repeated_without_requests(path):
    first = await score(echo(), path, scorers=["entailment"], nli=WordComparer())
    assert await score(llm := echo(), path, scorers=["entailment"], nli=WordComparer()) == first
    assert llm.calls == []
    assert [row.confidence for row in first] == [0.5] * 6


async def test_only_failed_requests_are_repeated(path):
    def flaky(prompt, sample):
        if (prompt, sample is None) in [("q1", True), ("q4", False)]:
            raise ValueError("no")
        return prompt

    first = await score(ScriptedChat(script=flaky), path)
    assert [row.index for row in first if row.error] == [1, 4]
    llm = ScriptedChat(script=lambda prompt, _: prompt)
    second = await score(llm, path)
    assert [(row.confidence, row.num_samples) for row in second] == [(1, 2)] * 6
    made = {(call["messages"][-1].text, call["temperature"]) for call in llm.calls}
    assert made == {("q1", 0), ("q4", 1)}


async def test_repeated_prompts_keep_their_own_samples(path):
    def counting():
        return ScriptedChat(script=lambda _, sample: str(sample))

    first = await score(counting(), path, ["q", "q"])
    assert first[0].sampled_responses != first[1].sampled_responses
    Checkpoint(path).allow_changes()
    second = await score(counting(), path, ["new", "q", "q"])
    assert {tuple(r.sampled_responses) for r in second[1:]} == {
        tuple(r.sampled_responses) for r in first
    }


async def test_changed_input_is_refused_before_any_request(path):
    await score(echo(), path, PROMPTS[:3])
    llm, edited = echo(), ["q0", "q1", "edited", *PROMPTS[3:]]
    with pytest.raises(CheckpointMismatch, match="row 3 of the input"):
        await score(llm, path, edited)
    assert llm.calls == []

    Checkpoint(path).allow_changes()
    result = await score(llm, path, ["q1", "edited", "q0"])
    assert [row.response for row in result] == ["q1", "edited", "q0"]
    assert set(asked(llm)) == {"edited"}
    with pytest.raises(CheckpointMismatch):
        await score(llm, path, PROMPTS[:3])

    Checkpoint(path).allow_changes()
    await score(llm, path, PROMPTS[:3])
    assert set(asked(llm)) == {"edited"}  # q2 was kept aside


async def test_a_stream_is_checked_as_it_comes(path):
    async def rows(uq, prompts):
        found = checkpointed_rows(uq.start(2), iter(prompts), path)
        return {row.index: row.error or row.response async for row in found}

    uq = BlackBoxUQ(llm := echo(), ["exact_match"])
    assert await rows(uq, ["a", " ", "b"]) == {0: "a", 1: "the prompt is empty", 2: "b"}
    llm.calls.clear()
    assert await rows(uq, ["a", "c", "b"]) == {0: "a", 1: "c", 2: "b"}
    with pytest.raises(CheckpointMismatch, match="row 3"):
        await rows(uq, ["a", "c", "d"])
    assert set(asked(llm)) == {"c"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"samples": 3}, "num_samples changed from 2 to 3"),
        ({"sampling_temperature": 0.5}, "sampling_temperature changed from 1.0 to 0.5"),
        ({"system_prompt": "Be brief."}, "system_prompt changed"),
        ({"scorers": ["token_overlap"]}, "scorers changed from"),
        ({"postprocessor": lambda text: text[:1]}, "postprocessor changed"),
        ({"nli": WordComparer()}, "nli changed"),
    ],
)
async def test_changed_settings_are_named(path, change, words):
    await score(echo(), path)
    with pytest.raises(CheckpointMismatch, match=words):
        await score(llm := echo(), path, **change)
    assert llm.calls == []


async def test_a_model_is_known_by_its_options_and_not_by_its_key(path, server):
    await score(server.chat_openai(api_key="first-secret", default_headers={"x": "hush"}), path)
    server.bodies.clear()
    await score(server.chat_openai(api_key="second", timeout=5), path, max_concurrency=2)
    model = server.chat_openai()
    for other, words in [
        (server.chat_openai(model="large"), "test-model.* to .*large"),
        (server.chat_openai(top_p=0.5), "option top_p changed from none to 0.5"),
        (server.chat_openai(base_url=f"{server.url}/v2"), "address changed"),
        (model.bind(stop=["."]), "option stop changed"),
        (model.with_fallbacks([echo()]), "fallback 1 changed"),
    ]:
        with pytest.raises(CheckpointMismatch, match=words):
            await score(other, path)
    assert server.bodies == []
    assert b"first-secret" not in path.read_bytes()
    assert b"hush" not in path.read_bytes()


async def test_a_users_own_model_is_known_by_its_usual_options(path):
    class Own(ScriptedChat):
        max_tokens: int = 5

    await score(Own(script=lambda *_: "a"), path)
    with pytest.raises(CheckpointMismatch, match="option max_tokens changed"):
        await score(Own(script=lambda *_: "a", max_tokens=9), path)


@pytest.mark.parametrize(
    ("name", "value"), [("engine", "large"), ("max_new_tokens", 9), ("cached_content", "other")]
)
async def test_a_users_own_model_is_known_by_its_texts_and_not_by_its_counters(path, name, value):
    class Own(ScriptedChat):
        engine: str = "small"
        max_new_tokens: int = 5
        cached_content: str | None = None
        answered: int = 0

    await score(Own(script=lambda *_: "a"), path)
    await score(Own(script=lambda *_: "a", answered=7), path)
    with pytest.raises(CheckpointMismatch, match=f"option {name} changed"):
        await score(Own(script=lambda *_: "a", **{name: value}), path)


async def test_allowing_changes_never_allows_mixing(path):
    await score(echo(), path)
    Checkpoint(path).allow_changes()
    for change in ({"system_prompt": "Be brief."}, {"samples": 1}):
        with pytest.raises(CheckpointMismatch):
            await score(echo(), path, **change)
    with pytest.raises(CheckpointMismatch):
        await WhiteBoxUQ(echo()).generate_and_score(PROMPTS, checkpoint=path)
    result = await score(llm := echo(), path, samples=3, scorers=["token_overlap"])
    assert asked(llm) == PROMPTS
    assert result[0].scores == {"token_overlap": pytest.approx(2 / 3)}


async def test_new_weights_score_the_kept_evidence_anew(path):
    async def confidence(llm, weights):
        uq = EnsembleUQ(llm, ["exact_match", "min_probability"], weights=weights)
        return (await uq.generate_and_score(["q"], 2, checkpoint=path))[0].confidence

    assert await confidence(echo(), [1, 0]) == 0.5
    llm = echo()
    assert await confidence(llm, [0, 1]) == pytest.approx(0.8)
    assert llm.calls == []


async def test_a_postprocessor_that_changed_unseen_is_applied_anew(path):
    async def confidence(length):
        llm = answering("a b", ["a c"])
        options = {"nli": WordComparer(), "postprocessor": lambda text: text[:length]}
        return (await score(llm, path, ["q"], 2, ["entailment"], **options))[0].confidence

    assert [await confidence(1), await confidence(3), await confidence(1)] == [1, 0, 1]


async def test_adaptive_sampling_carries_on_to_the_same_rows(path):
    async def run(llm, adaptive=True):
        uq = BlackBoxUQ(llm, ["exact_match"])
        return await uq.generate_and_score(PROMPTS, 10, adaptive=adaptive, checkpoint=path)

    first = await run(answering("a"))
    assert first[0].num_samples < 10
    llm = answering("a")
    assert await run(llm) == first
    assert llm.calls == []
    with pytest.raises(CheckpointMismatch, match="rule changed"):
        await run(llm, adaptive=False)


async def test_a_fallbacks_samples_never_meet_the_first_models_answer(path):
    class Spare(ScriptedChat):
        pass

    def down(*_):
        raise ValueError("down")

    def spare():
        return Spare(script=lambda _, sample: down() if sample is None else "spare")

    [row] = await score(ScriptedChat(script=down).with_fallbacks([spare()]), path, ["q"])
    assert (row.response, row.sampled_responses) == (None, ["spare"] * 2)
    [row] = await score(answering("own").with_fallbacks([spare()]), path, ["q"])
    assert (row.response, row.sampled_responses) == ("own", ["own"] * 2)


async def test_a_model_without_logprobs_costs_one_request_each_time(path, server):
    server.handle = lambda body: completion(body | {"logprobs": False}, "a")
    for total in (1, 2):
        with pytest.raises(NoLogprobsError):
            await WhiteBoxUQ(server.chat_openai()).generate_and_score(PROMPTS, checkpoint=path)
        assert len(server.bodies) == total
    assert (await score(server.chat_openai(), path))[0].confidence == 1


async def test_one_run_at_a_time(path):
    with Checkpoint(path), pytest.raises(InputError, match="in use by another run"):
        await score(echo(), path)
    assert len(await score(echo(), path)) == 6


async def test_another_file_is_left_as_it_is(tmp_path):
    (text := tmp_path / "notes.txt").write_text("my notes\n" * 100)
    with contextlib.closing(sqlite3.connect(database := tmp_path / "mine.db")) as db:
        db.execute("CREATE TABLE rows (x)")
    for path in (text, database):
        before = path.read_bytes()
        with pytest.raises(InputError, match="not a whole uqlm_like checkpoint"):
            await score(echo(), path)
        assert path.read_bytes() == before


async def test_a_newer_format_is_refused(path):
    with Checkpoint(path) as checkpoint:
        checkpoint.write_note("header", {"format": "uqlm_like checkpoint", "version": 99})
    with pytest.raises(InputError, match="format version 99"):
        await score(echo(), path)
