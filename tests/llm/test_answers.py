"""Reading answers and their logprobs, and what happens when a server gives too little."""

import math

import pytest
from langchain_core.messages import AIMessage

from tests.llm.service import in_turn, row_of
from tests.llm.wires import Answer
from uqlm_like import NoLogprobsError, WhiteBoxUQ
from uqlm_like.llm.answers import read_message

PROMPTS = [f"Q{i}" for i in range(50)]


def read(text, logprobs=None):
    return read_message(AIMessage(text, response_metadata={"logprobs": logprobs}))


def listed(*tokens):
    return {"content": [{"token": token, "logprob": -i / 10} for i, token in enumerate(tokens)]}


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("<think>Rome?</think>\n\nParis", "Paris"),
        ("Rome?</think>Paris", "Paris"),
        ("\n<thinking>a</thinking> <thinking>b</thinking>Paris", "Paris"),
        ("<reasoning>Rome?</reasoning>Paris", "Paris"),
        ("[THINK]Rome?[/THINK]Paris", "Paris"),
        ("<think>It may be Paris, or", ""),
        ("Put it between <think> and </think>.", "Put it between <think> and </think>."),
        ([{"type": "reasoning", "reasoning": "Rome?"}, {"type": "text", "text": "Paris"}], "Paris"),
        (["Pa", {"type": "text", "text": "ris"}], "Paris"),
    ],
)
def test_the_answer_is_read_without_the_reasoning(said, answer):
    assert read(said).text == answer


@pytest.mark.parametrize(
    ("text", "tokens", "kept"),
    [
        (
            "<think>Paris</think>\nParis",
            ["<think>", "Paris", "</think>", "\n", "Par", "is"],
            [4, 5],
        ),
        ("Paris", ["Maybe", " Paris", "<|end|>", "Paris", "<|return|>"], [3]),
        ("Paris.", ["Paris", ".", ""], [0, 1]),
        ("Paris", ["Paris", "</s>"], [0]),
        ("Paris", ["Paris", "\n", "STOP"], [0]),
        ("<think>a</think>New York", ["<think>", "a", "</think>", "New", "\u0120York"], [3, 4]),
    ],
)
def test_only_the_answers_own_tokens_are_scored(text, tokens, kept):
    assert read(text, listed(*tokens)).tokens.logprobs == tuple(-i / 10 for i in kept)


def test_a_character_split_over_tokens_keeps_them_all():
    halves = [{"token": "", "bytes": [byte], "logprob": -1} for byte in "\u00e9".encode()]
    assert read("\u00e9", halves).tokens.logprobs == (-1, -1)


def test_logprobs_with_one_list_a_field_are_read():
    tops = [{"b": -2, "a": -1}]
    tokens = read("a", {"tokens": ["a"], "token_logprobs": [-1], "top_logprobs": tops}).tokens
    assert (tokens.logprobs, tokens.alternatives) == ((-1,), ((("a", -1), ("b", -2)),))


@pytest.mark.parametrize("value", [None, math.nan, 0.7, "x"])
def test_a_value_that_is_no_logprob_gives_no_tokens(value):
    assert read("a", [{"token": "a", "logprob": value}]).tokens is None


def test_the_placeholder_for_unlikely_tokens_stays_unlikely_and_finite():
    tops = [{"token": "b", "logprob": -0.1}, {"token": "a", "logprob": -9999.0}]
    tokens = read("a", [{"token": "a", "logprob": -9999.0, "top_logprobs": tops}]).tokens
    assert (tokens.logprobs, tokens.alternatives) == ((-20,), ((("b", -0.1),),))


async def test_content_blocks_of_the_v1_format_are_read(serve):
    service = serve(in_turn(Answer("Paris", "a"), Answer("Paris", "b"), "Rome"), "anthropic")
    assert (await row_of(service.model(output_version="v1"))).confidence == 0.5


async def test_a_refusal_in_its_own_field_is_flagged(serve):
    def script(request):
        reply = service.wire.reply(request, [Answer()] * request.n)
        for choice in reply["choices"]:
            choice["message"] |= {"content": None, "refusal": "I cannot help."}
        return reply

    service = serve(script)
    row = await row_of(service.model())
    assert (row.response, row.error) == ("I cannot help.", "the provider refused to answer")


def with_logprobs(service, request, logprobs):
    reply = service.wire.reply(request, [Answer("Paris")])
    reply["choices"][0]["logprobs"] = logprobs
    return reply


@pytest.mark.parametrize(
    "logprobs", [None, {"content": None}, {"content": []}, {"content": [{"token": "Paris"}]}, [1]]
)
async def test_missing_logprobs_stop_the_run_at_the_first_response(serve, logprobs):
    service = serve(lambda request: with_logprobs(service, request, logprobs))
    with pytest.raises(NoLogprobsError, match="Use BlackBoxUQ"):
        await WhiteBoxUQ(service.model()).generate_and_score(PROMPTS)
    assert len(service.requests) == 1


@pytest.mark.parametrize(
    ("status", "said"),
    [(400, "logprobs is not supported"), (403, "You are not allowed to request logprobs")],
)
async def test_refused_logprobs_stop_the_run_with_the_way_out(serve, status, said):
    service = serve(lambda request: service.error(status, said) if request.logprobs else "Paris")
    with pytest.raises(NoLogprobsError, match="Use BlackBoxUQ"):
        await WhiteBoxUQ(service.model()).generate_and_score(PROMPTS)
    assert {request.prompt for request in service.requests} == {"Q0"}


async def test_missing_alternatives_stop_the_scorers_that_need_them(serve):
    service = serve(lambda request: with_logprobs(service, request, listed("Paris")))
    with pytest.raises(NoLogprobsError, match="Use sequence_probability"):
        await WhiteBoxUQ(service.model(), ["probability_margin"]).generate_and_score(PROMPTS)
    assert len(service.requests) == 1


@pytest.mark.parametrize(("cap", "asked"), [(20, [30, 20, 20]), (5, [30, 20, 5, 5])])
async def test_a_cap_on_alternatives_is_learned(serve, cap, asked):
    service = serve(lambda r: service.error(400, "top_logprobs") if r.top_logprobs > cap else "A")
    uq = WhiteBoxUQ(service.model(), ["probability_margin"], top_k_logprobs=30)
    result = await uq.generate_and_score(["a", "b"])
    assert [row.scores["probability_margin"] for row in result] == pytest.approx([0.7, 0.7])
    assert [request.top_logprobs for request in service.requests] == asked


async def test_one_reply_without_logprobs_costs_only_its_row(serve):
    odd = {"empty": Answer(""), "tool": Answer(tool=("look", {}))}

    def script(request):
        if request.prompt == "bare":
            return with_logprobs(service, request, None)
        return odd.get(request.prompt, "Paris")

    service = serve(script)
    uq = WhiteBoxUQ(service.model())
    rows = [(await uq.generate_and_score([p]))[0] for p in ("empty", "tool", "a", "bare", "b")]
    expected = [math.nan, math.nan, 0.8, math.nan, 0.8]
    assert [row.confidence for row in rows] == pytest.approx(expected, nan_ok=True)
