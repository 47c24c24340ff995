"""Peers' answers in results and checkpoints."""

import pickle

import pytest

from tests.peers.models import PROMPT, NamedChat, quantifier, saying
from uqlm_like import Checkpoint, CheckpointMismatch, Peer, UQResult


def failing_at_first(name, answer):
    def script(_prompt, _sample):
        if len(model.calls) == 1:
            raise ValueError("it broke")
        return answer

    model = NamedChat(model_name=name, script=script)
    return model


@pytest.mark.parametrize("samples", [0, 3])
async def test_a_stored_result_is_scored_again_without_any_model(tmp_path, samples):
    uq = quantifier(saying("own", "Sydney"), saying("a", "Canberra"), saying("b", "I don't know."))
    result = await uq.generate_and_score(PROMPT, samples)
    result.save(tmp_path / "result")
    stored = UQResult.load(tmp_path / "result")
    assert stored == result
    assert list(stored.to_df()["peer_responses"]) == [["Canberra", "I don't know."]]
    assert (await quantifier().rescore(stored))[0] == result[0]


async def test_rescore_asks_only_the_peers_that_are_new_or_failed():
    llm, kept, broken = saying("own", "Lima"), saying("a", "Lima"), failing_at_first("b", "Lima")
    result = await quantifier(llm, kept, broken, saying("c", "Quito")).generate_and_score("Q?", 0)
    assert result[0].confidence == pytest.approx(1 / 3)
    new = saying("d", "Lima")
    [row] = await quantifier(llm, new, kept, broken).rescore(result)
    assert (row.confidence, row.error, list(row.peer_scores)) == (1, None, ["d", "a", "b"])
    assert [len(model.calls) for model in (llm, kept, broken, new)] == [1, 1, 2, 1]


async def test_another_model_under_the_same_name_is_asked_anew():
    llm = saying("own", "Lima")
    result = await quantifier(llm, Peer(saying("a", "Lima"), "x")).generate_and_score("Q?", 0)
    [row] = await quantifier(None, Peer(saying("b", "Quito"), "x")).rescore(result)
    assert (row.peer_responses, row.confidence) == (["Quito"], 0)


async def test_given_answers_and_asked_peers_vote_together():
    asked, given = saying("a", "Quito"), saying("b", "Quito")
    uq = quantifier(None, asked, given)
    [row] = await uq.score("Q?", "Lima", peer_responses={"b": "Lima", "log": "Lima"})
    assert row.peer_scores == {"a": 0, "b": 1, "log": 1}
    assert (len(asked.calls), len(given.calls)) == (1, 0)


async def test_a_checkpoint_keeps_peers_answers_and_knows_its_peers(tmp_path):
    llm, kept, broken = saying("own", "Lima"), saying("a", "Lima"), failing_at_first("b", "Lima")
    path = tmp_path / "checkpoint"
    for _attempt in range(3):
        [row] = await quantifier(llm, kept, broken).generate_and_score("Q?", 2, checkpoint=path)
    assert (row.confidence, row.error) == (1, None)
    assert [len(model.calls) for model in (llm, kept, broken)] == [2, 1, 2]
    other = quantifier(llm, kept, saying("c", "Quito"))
    with pytest.raises(CheckpointMismatch, match="peer"):
        await other.generate_and_score("Q?", 2, checkpoint=path)
    Checkpoint(path).allow_changes()
    [row] = await other.generate_and_score("Q?", 2, checkpoint=path)
    assert (row.peer_scores, len(llm.calls), len(kept.calls)) == ({"a": 1, "c": 0}, 2, 1)


def test_a_pickled_client_keeps_each_peers_limits():
    client = quantifier(None, Peer(saying("a", ""), timeout=5), max_concurrency=3).client
    limits = pickle.loads(pickle.dumps(client)).peers["a"].limits
    assert (limits.timeout, limits.max_concurrency) == (5, 3)


async def test_rows_that_the_peers_settled_are_scored_again_as_they_were():
    uq = quantifier(saying("own", "Lima"), saying("a", "Quito"))
    result = await uq.generate_and_score("Q?", 10, adaptive=True, threshold=0.5)
    assert result[0].num_samples == 0
    assert (await uq.rescore(result))[0] == (await quantifier().rescore(result))[0] == result[0]
