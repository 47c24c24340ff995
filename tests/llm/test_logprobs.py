"""Logprobs must belong to the answer, and to the model's real distribution."""

import math

import pytest
from langchain_core.messages import AIMessage
from openai.types.chat.chat_completion import ChoiceLogprobs

from tests.support.fakes import ScriptedChat
from tests.support.server import Server, completion, prompt_of
from uqlm_like import NoLogprobsError, WhiteBoxUQ
from uqlm_like.errors import Unscorable
from uqlm_like.llm.answers import read_text
from uqlm_like.llm.true_or_false import probability_of_true, stated_verdict

BAD = "\ufffd"


def log(probability):
    return math.log(probability) if probability else -9999.0


def entry(token, probability, choices=None, **fields):
    """A token, which by default is listed beside one unlikely rival."""
    choices = [(token, probability), ("?", 1e-4)] if choices is None else choices
    listed = [{"token": text, "logprob": log(p)} for text, p in choices]
    return {"token": token, "logprob": log(probability), "top_logprobs": listed, **fields}


def serving(script):
    """A server that answers with `script(body)`, a text and its entries, as OpenAI would."""

    def handle(body):
        text, entries = script(body)
        reply, count = completion(body, text), body.get("top_logprobs", 0)
        listed = entries and [e | {"top_logprobs": e["top_logprobs"][:count]} for e in entries]
        reply["choices"][0]["logprobs"] = listed and {"content": listed}
        return reply

    return Server(handle)


async def row_of(text, entries, scorers=("min_probability", "probability_margin")):
    uq = WhiteBoxUQ(scorers=list(scorers))
    return (await uq.score(["Q"], [text], logprobs_results=[entries]))[0]


@pytest.mark.parametrize(
    ("text", "entries", "cause"),
    [
        (
            "Born in 1874",
            [entry("Born", 0.95), *(entry(token, 1, []) for token in (" in", " 18", "74"))],
            "speculative decoding",
        ),
        ("1874", [entry(t, 1, [(t, 1), ("x", 0), ("y", 0)]) for t in ("18", "74")], "temperature"),
        ("1874", [entry(t, 1, [(t, 1)]) for t in ("18", "74")], "temperature"),
        ("1874", [entry("1874", 1, [("1874", 0.6), ("1875", 0.4)])], "placeholders"),
        ("The treaty was signed in 1648.", [entry(".", 0.99)], "do not spell"),
        ("Signed in 1648", [entry("Signed", 0.99), entry(" in", 0.99)], "do not spell"),
        ("Oslo", [entry(t, 0.99) for t in ("<think>", "Oslo", "</think>")], "do not spell"),
        ("Oslo", [entry(t, 0.99) for t in ("<think>", "Oslo")], "do not spell"),
        ("A", [entry("Answer", 0.99)], "do not spell"),
    ],
)
async def test_logprobs_that_are_not_the_answers_leave_it_unscored(text, entries, cause):
    with serving(lambda _: (text, entries)) as server:
        [asked] = await WhiteBoxUQ(server.chat_openai()).generate_and_score(["Q"])
    for row in (asked, await row_of(text, entries)):
        assert math.isnan(row.confidence) and cause in row.error and "BlackBoxUQ" in row.error


async def test_a_real_zero_with_real_alternatives_is_scored_in_one_request():
    entries = [entry(t, 1, [(t, 1), ("x", 1e-12)]) for t in ("18", "74")]
    with serving(lambda _: ("1874", entries)) as server:
        [row] = await WhiteBoxUQ(server.chat_openai()).generate_and_score(["Q"])
    assert (row.confidence, len(server.bodies)) == (1, 1)
    assert row.evidence.tokens.alternatives is None  # They were only asked for as a check.


async def test_one_hot_logprobs_are_fetched_again_at_temperature_1():
    def script(body):
        if body["temperature"] == 0:
            return "1874", [entry("1874", 1, [("1874", 1), ("1875", 0)])]
        year = "1875" if len(server.bodies) == 2 else "1874"
        chances = {"1874": 0.6, "1875": 0.4}
        return year, [entry(year, chances[year], chances.items())]

    with serving(script) as server:
        uq = WhiteBoxUQ(server.chat_openai(), ["min_probability", "probability_margin"])
        [row] = await uq.generate_and_score(["Q"])
    assert (row.response, row.greedy) == ("1874", True)
    assert row.scores == pytest.approx({"min_probability": 0.6, "probability_margin": 0.2})
    assert [body["temperature"] for body in server.bodies] == [0, 1, 1]


async def test_a_server_that_is_always_one_hot_is_soon_not_asked_again():
    with serving(lambda _: ("1874", [entry("1874", 1, [("1874", 1)])])) as server:
        uq = WhiteBoxUQ(server.chat_openai(), max_concurrency=1)
        for number in range(15):
            await uq.generate_and_score([f"Q{number}"])
    assert sum(body["temperature"] == 1 for body in server.bodies) == 10


BORN = [("Born", 0.99), ("In", 0.005)]
UNSURE = [("Born", 0.5), ("In", 0.1)]


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("Born 1874", [entry("Born", 0.99, BORN), entry(" 1874", 0.2, BORN)]),
        ("Born 1874", [entry("Born", 0.5, UNSURE), entry(" 1874", 0.2, UNSURE)]),
        ("1874", [entry("1874", 0.2, [("1874", 0.99), ("1875", 0.005)])]),
    ],
)
async def test_alternatives_of_another_distribution_are_not_read(text, entries):
    with serving(lambda _: (text, entries)) as server:
        uq = WhiteBoxUQ(server.chat_openai(), ["min_probability", "probability_margin"])
        [row] = await uq.generate_and_score(["Q"])
    assert row.scores["min_probability"] == pytest.approx(0.2)
    assert math.isnan(row.scores["probability_margin"]) and "alternatives" in row.error


async def test_alternatives_that_leave_out_the_chosen_token_get_it():
    row = await row_of("a", [entry("a", 0.6, [("b", 0.3), ("c", 0.05)])])
    assert row.scores["probability_margin"] == pytest.approx(0.3)


def split(character, *probabilities):
    """The bytes of a character as OpenAI lists them, each in a token of its own."""
    pairs = zip(character.encode(), probabilities, strict=True)
    return [entry(f"\\x{byte:x}", p, bytes=[byte]) for byte, p in pairs]


@pytest.mark.parametrize(
    ("text", "tokens", "least"),
    [
        ("Évora", [("", 0.3), ("É", 0.99), ("vora", 0.99)], 0.3),
        ("Évora", [(BAD, 0.9), (BAD, 0.9), ("vora", 0.9), ("\n\n", 0.05)], 0.9),
        ("東", [("東", 0.99), ("</think>", 0.99), (BAD, 0.3), (BAD, 0.9)], 0.3),
        ("東", [("東", 0.1), ("</think>", 0.1), ("", 0.3), ("東", 0.9), ("", 0.1)], 0.3),
        ("A", [("A", 0.35), ("\n", 0.98), ("Answer", 0.98), (":", 0.98)], 0.35),
        ("A", [("A", 0.35), ("\n", 0.1), ("A", 0.98), (":", 0.1)], 0.35),
        ("A", [("A", 0.99), (" is", 0.1), (" right", 0.1), ("\n", 0.1), ("A", 0.35)], 0.35),
        ("A", [("Hm", 0.1), ("</", 0.1), ("think", 0.1), (">A", 0.35), ("<|end|>", 0.1)], 0.35),
        ("Oslo.", [("", 0.3), ("Oslo.", 0.9)], 0.3),
        ("At </think> stop", [("At", 0.3), (" </think>", 0.9), (" stop", 0.9), ("", 0.1)], 0.3),
    ],
)
async def test_the_answers_tokens_are_scored_and_no_others(text, tokens, least):
    row = await row_of(text, [entry(*token) for token in tokens])
    assert (row.scores["min_probability"], row.error) == (pytest.approx(least), None)


def test_bytes_are_put_together_into_the_text():
    tokens = read_text("東é", [*split("東", 0.3, 0.9, 0.9), *split("é", 0.8, 0.7)]).tokens
    assert tokens.texts == ("", "", "東", "", "é")
    assert tokens.total_logprob == pytest.approx(math.log(0.3 * 0.9 * 0.9 * 0.8 * 0.7))


async def test_a_character_whose_first_tokens_are_left_out_is_unscored():
    last = entry("東", 0.99, [(BAD, 0.99), (BAD, 0.001)], bytes=list("東".encode()))
    last["top_logprobs"][0]["bytes"] = [0xB1]
    assert "first tokens of a character" in (await row_of("東", [last])).error
    assert (await row_of("東", [entry("", 0.3), last])).scores["min_probability"] == 0.3


async def test_the_openai_sdks_object_is_read():
    logprobs = ChoiceLogprobs(content=[entry("Os", 0.5), entry("lo", 0.5)])
    uq = WhiteBoxUQ(scorers=["min_probability"])
    [row] = await uq.score(["Q"], ["Oslo"], [["Oslo"]], [logprobs], [[logprobs]])
    assert row.scores["min_probability"] == pytest.approx(0.5)
    assert row.evidence.samples[0].tokens == row.evidence.tokens


@pytest.mark.parametrize("before", [[], [entry("In", 0.9)]])
async def test_a_null_logprob_in_the_first_reply_costs_only_its_row(before):
    def script(body):
        logprob = None if prompt_of(body) == "Q0" else log(0.8)
        entries = [*before, entry(" Oslo", 0.8) | {"logprob": logprob}]
        return "".join(each["token"] for each in entries), entries

    with serving(script) as server:
        uq = WhiteBoxUQ(server.chat_openai())
        rows = [*await uq.generate_and_score([f"Q{i}" for i in range(6)])]
        rows += await uq.generate_and_score(["later"])
    assert [row.error is None for row in rows] == [False] + [True] * 6


async def test_a_first_reply_without_logprobs_does_not_end_later_runs():
    with serving(lambda b: ("A", [entry("A", 0.8)] if prompt_of(b) == "good" else None)) as server:
        uq = WhiteBoxUQ(server.chat_openai())
        with pytest.raises(NoLogprobsError):
            await uq.generate_and_score(["bad"])
        [row] = await uq.generate_and_score(["good"])
    assert row.scores["min_probability"] == pytest.approx(0.8)


ECHO = [entry("True", 0.98), entry("/", 0.9), entry("False", 0.99), entry(":", 0.9)]


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([entry("True", 0.55, [("True", 0.55), ("False", 0.44), ("False", 0.0005)])], 0.5553),
        ([*ECHO, entry(" False", 0.95, [(" False", 0.95), (" True", 0.04)])], 0.0404),
        ([entry("True", 0.6, [("True", 0.6), ("False", 0.2)]), entry(". B is false", 0.5)], 0.75),
    ],
)
async def test_p_true_is_read_at_the_verdict(entries, expected):
    text = "".join(each["token"] for each in entries)
    verdict = AIMessage(text, response_metadata={"logprobs": {"content": entries}})
    model = ScriptedChat(script=lambda prompt, _: verdict if "True or False" in prompt else "Oslo")
    [row] = await WhiteBoxUQ(model, ["p_true"]).generate_and_score(["Q"])
    assert row.scores["p_true"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "tokens", [["True", "/", "False", ":"], ["True", " or"], ["True", "\nFalse"]]
)
def test_a_reply_that_only_repeats_the_options_is_no_verdict(tokens):
    reply = read_text("".join(tokens), [entry(token, 0.98) for token in tokens])
    assert stated_verdict(reply) is None
    with pytest.raises(Unscorable):
        probability_of_true(reply.tokens)
