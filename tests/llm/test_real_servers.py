"""Real Ollama and llama-server. `benchmarks/real_servers.sh` starts both and runs these.

To use servers of your own, set UQLM_OLLAMA_URL or UQLM_LLAMA_SERVER_URL (4 slots), and UQLM_MODEL.
UQLM_SPECULATIVE_URL is a llama-server with a draft model.
"""

import os

import pytest

from tests.llm.service import matching, row_of
from tests.llm.wires import WIRES
from uqlm_like import ModelUnavailableError, WhiteBoxUQ
from uqlm_like.parts.token_spans import tokens_in_span

MODEL = os.environ.get("UQLM_MODEL", "small")
OPEN_ENDED = "Invent a name for a cat."


def connect(server, **options):
    variable = "UQLM_LLAMA_SERVER_URL" if server == "llama-server" else "UQLM_OLLAMA_URL"
    url = os.environ.get(variable) or pytest.skip(f"{variable} is not set")
    options = {"model": MODEL} | options
    if server == "ollama":
        return WIRES["ollama"].model(url, num_predict=10, **options)
    return WIRES["openai"].model(f"{url}/v1", extra_body={"max_tokens": 10}, **options)


each_server = pytest.mark.parametrize("server", ["ollama", "ollama /v1", "llama-server"])


@each_server
async def test_logprobs_spell_the_answer(server):
    uq = WhiteBoxUQ(connect(server), ["sequence_probability", "probability_margin"])
    [row] = await uq.generate_and_score(["What is the capital of France?"])
    assert "Paris" in row.response and row.error is None
    assert "".join(row.evidence.tokens.texts) == row.response
    assert all(row.evidence.tokens.texts)  # no stop token
    assert 0.3 < row.scores["sequence_probability"] < 1


@pytest.mark.parametrize("server", ["ollama", "llama-server"])
async def test_each_greedy_token_is_the_likeliest(server):
    uq = WhiteBoxUQ(connect(server), ["probability_margin"], top_k_logprobs=30)
    [row] = await uq.generate_and_score(["Repeat: the cat and the cat and the cat and"])
    tokens = row.evidence.answer.tokens
    assert tokens.texts == tuple(choices[0][0] for choices in tokens.alternatives)
    assert row.greedy and row.truncated


@each_server
@pytest.mark.parametrize("count", [3, 5])
async def test_samples_differ_whatever_becomes_of_n(server, count):
    row = await row_of(connect(server), count, OPEN_ENDED)
    honours_n = server == "llama-server" and count <= 4
    assert row.num_samples == count and not row.evidence.failures
    assert len(set(row.sampled_responses)) >= count - 1
    assert row.evidence.usage.requests == (2 if honours_n else 1 + count)


@each_server
def test_a_seed_repeats_a_run_but_not_a_sample(server):
    # One at a time, since a server's arithmetic depends on what shares a batch.
    uq = matching(connect(server, seed=7), max_concurrency=1)
    first, second = (uq.generate_and_score_sync([OPEN_ENDED], 3)[0] for _ in range(2))
    assert first.sampled_responses == second.sampled_responses
    assert len(set(first.sampled_responses)) == 3


@pytest.mark.parametrize("server", ["ollama", "ollama /v1"])
async def test_an_unknown_model_ends_the_run(server):
    with pytest.raises(ModelUnavailableError, match="not found"):
        await row_of(connect(server, model="no-such-model"))


@pytest.mark.parametrize("server", ["ollama", "llama-server"])
async def test_a_split_character_is_scored_by_all_its_tokens_or_not_at_all(server):
    [row] = await WhiteBoxUQ(connect(server)).generate_and_score(["Repeat exactly: \U0001f992, ok"])
    answer, place = row.evidence.answer, row.response.index("\U0001f992")
    if answer.logprob_fault:
        assert "first tokens of a character" in answer.logprob_fault
    else:
        assert len(tokens_in_span(answer, place, place + 1).texts) == 3


async def test_speculative_decoding_leaves_the_answer_unscored():
    url = os.environ.get("UQLM_SPECULATIVE_URL") or pytest.skip("UQLM_SPECULATIVE_URL is not set")
    model = WIRES["openai"].model(f"{url}/v1", extra_body={"max_tokens": 10})
    [row] = await WhiteBoxUQ(model).generate_and_score(["What is the capital of France?"])
    assert "Paris" in row.response and "speculative decoding" in row.error
