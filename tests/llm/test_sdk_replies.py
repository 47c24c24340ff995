"""Replies that the real SDKs fetched from a loopback server are read as generated ones are."""

import json
import math

import anthropic
import openai
import pytest
from langchain_core.messages import AIMessage

from tests.llm import wires
from tests.llm.wires import KEY, Answer
from tests.support.fakes import logprobs_for
from tests.support.server import Server, completion
from uqlm_like import BlackBoxUQ, InputError, WhiteBoxUQ
from uqlm_like.llm.answers import read_message
from uqlm_like.llm.prompts import messages_of, open_evidence
from uqlm_like.quantifiers.inputs import given_evidence

ASK = [{"role": "user", "content": "Capital of Norway?"}]
ANSWERS = [
    Answer("Oslo, I think"),
    Answer("Oslo", thinking="It is not Bergen."),
    Answer(tool=("search", {"query": "Norway", "limit": 3})),
    Answer("The capital of Norway is", ending="cut off"),
    Answer("", ending="refused"),
]


def chat_completions(url, **options):
    client = openai.OpenAI(base_url=url, api_key=KEY)
    return client.chat.completions.create(model="m", messages=ASK, **options)


def responses(url):
    return openai.OpenAI(base_url=url, api_key=KEY).responses.create(model="m", input=ASK)


def messages(url):
    client = anthropic.Anthropic(base_url=url, api_key=KEY)
    return client.messages.create(model="m", messages=ASK, max_tokens=9)


def through_litellm(url, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or importing it would download one
        patch.setenv("LITELLM_MODE", "PRODUCTION")  # or it would read a .env file
        import litellm

        return litellm.completion("openai/m", ASK, api_base=url, api_key=KEY, **options)


def forms_of(reply):
    """As an application holds it, and as logs do."""
    written = reply.model_dump_json(warnings=False)
    fields = reply.model_dump(warnings=False)
    return [reply, fields, json.loads(written), written, str(fields), str(reply)]


def exact_match(*arguments):
    return BlackBoxUQ(scorers=["exact_match"]).score_sync(*arguments)


@pytest.mark.parametrize(
    ("wire", "fetch"),
    [
        (wires.OpenAI(), chat_completions),
        (wires.Responses(), responses),
        (wires.Anthropic(), messages),
        (wires.OpenAI(), through_litellm),
    ],
)
def test_a_reply_is_read_as_the_same_one_through_langchain(wire, fetch):
    read = []
    with Server(lambda body: wire.reply(wire.read(body), [answer])) as server:
        llm = wire.model(server.url)
        for answer in ANSWERS:  # noqa: B007 - the server replies with it
            expected = read_message(llm.invoke(ASK), prompt=ASK[0]["content"])
            for form in forms_of(fetch(server.url)):
                assert given_evidence(ASK, form, None).answer == expected
            read.append(expected)
    assert [reply.text for reply in read[:3]] == [
        "Oslo, I think",
        "Oslo",
        '[{"args": {"limit": 3, "query": "Norway"}, "name": "search"}]',
    ]
    assert (read[2].is_tool_call, read[3].truncated, read[4].refused) == (True, True, True)


@pytest.mark.parametrize("fetch", [chat_completions, through_litellm])
def test_choices_are_samples_with_their_own_logprobs(fetch):
    def reply(body):
        texts = ["Oslo", "Bergen", "Oslo", "Oslo"][: body.get("n") or 1]
        whole = completion(body, texts)
        for choice, chance in zip(whole["choices"], [0.9, 0.1, 0.8, 0.7], strict=False):
            choice["logprobs"] = {"content": logprobs_for(choice["message"]["content"], chance)}
        return whole

    with Server(reply) as server:
        one, four = fetch(server.url, logprobs=True), fetch(server.url, logprobs=True, n=4)
    for answer, samples in zip(forms_of(one), forms_of(four), strict=True):
        [row] = exact_match([ASK], [answer], [samples])
        assert row.scores["exact_match"] == 3 / 4
        chances = [math.exp(sample.tokens.logprobs[0]) for sample in row.evidence.samples]
        assert chances == pytest.approx([0.9, 0.1, 0.8, 0.7])
    [row] = WhiteBoxUQ(scorers=["min_probability"]).score_sync(ASK, one)
    assert row.confidence == pytest.approx(0.9)

    assert exact_match(ASK, one, four)[0].scores["exact_match"] == 3 / 4
    assert exact_match(ASK, one, [four, one])[0].scores["exact_match"] == 4 / 5
    assert exact_match(ASK, four.choices[1], four.choices[2:])[0].scores["exact_match"] == 0
    assert exact_match(ASK, one.choices[0].message, [one])[0].scores["exact_match"] == 1
    # The first choice is the answer, and never also one of its own samples.
    assert exact_match(ASK, four)[0].scores["exact_match"] == 2 / 3
    assert exact_match(ASK, four, four)[0].scores["exact_match"] == 2 / 3


def test_the_responses_api_keeps_its_logprobs():
    def reply(body):
        whole = wires.Responses().reply(None, [Answer("Oslo, Norway")])
        whole["output"][0]["content"][0]["logprobs"] = logprobs_for("Oslo, Norway", 0.6)
        return whole

    with Server(reply) as server:
        forms = forms_of(responses(server.url))
    result = WhiteBoxUQ(scorers=["min_probability"]).score_sync([ASK] * 6, forms)
    assert [row.confidence for row in result] == pytest.approx([0.6] * 6)


@pytest.mark.parametrize("fetch", [chat_completions, through_litellm])
def test_a_refusal_is_not_scored_although_every_sample_repeats_it(fetch):
    def reply(body):
        whole = completion(body, [None] * 3)
        for choice in whole["choices"]:
            choice["message"]["refusal"] = "I cannot help with that."
        return whole

    with Server(reply) as server:
        [row] = exact_match(ASK, fetch(server.url, n=3))
    assert math.isnan(row.confidence)
    assert "refused" in row.error


def test_a_logged_failure_fails_its_row_and_is_not_quoted():
    error = {"message": f"Incorrect key: {KEY}", "type": "invalid_request_error", "code": None}
    good = completion({"model": "m"}, ["Oslo"])
    failures = [
        {"error": error},
        {"type": "error", "error": error},
        {"status_code": 400, "body": {"error": error}},
        {"object": "response", "status": "failed", "error": error, "output": []},
        {"object": "chat.completion", "choices": []},
    ]
    *failed, scored = exact_match(
        [ASK] * 6, [*failures, {"status_code": 200, "body": good}], [[good]] * 6
    )
    assert scored.scores["exact_match"] == 1
    assert all(math.isnan(row.confidence) and "not finished" in row.error for row in failed)
    assert KEY not in "".join(row.evidence.model_dump_json() for row in failed)


def test_what_only_resembles_a_reply():
    quiz = '{"choices": ["a", "b"], "object": "response", "output": "a", "role": "assistant?"}'
    assert given_evidence(ASK, quiz, None).answer.text == quiz
    chunk = {"object": "chat.completion.chunk", "choices": [{"delta": {"content": "Os"}}]}
    with pytest.raises(InputError, match=r"Row 0 .* chunk of a stream"):
        exact_match(ASK, [chunk], [["Oslo"]])
    with pytest.raises(InputError, match="reply is damaged"):
        exact_match(ASK, [{"choices": [{"message": "Oslo"}]}], [["Oslo"]])


def test_a_reply_that_cannot_be_read_back_is_not_scored_as_text():
    whole = openai.types.chat.ChatCompletion(**completion({"model": "m"}, ["Oslo"]))
    for text, message in [
        (str(whole)[:-9], "cut off"),
        (whole.model_dump_json()[:-9], "cut off"),
        (str(AIMessage("Oslo")), "Log its `.text`"),
        (repr(AIMessage("Oslo")), "Log its `.text`"),
    ]:
        with pytest.raises(InputError, match=message):
            exact_match(ASK, text, ["Oslo"])
    for code in ("User(id=3, role='admin')", "content='Oslo'"):
        assert given_evidence(ASK, code, None).answer.text == code


def test_each_sdks_conversation_with_a_tool_gives_the_same_prompt():
    call = Answer(tool=("search", {"query": "Norway"}))
    with Server(lambda body: wire.reply(wire.read(body), [call])) as server:
        wire = wires.OpenAI()
        called = chat_completions(server.url).choices[0].message
        wire = wires.Responses()
        items = responses(server.url).output
        wire = wires.Anthropic()
        blocks = messages(server.url).content
    result = {"role": "tool", "tool_call_id": "1", "content": "Oslo"}
    typed = {"role": "user", "content": [{"type": "input_text", "text": ASK[0]["content"]}]}
    for conversation in (
        [*ASK, called, result],
        [*ASK, called.model_dump(exclude_none=True, exclude={"content"}), result],
        [typed, *items, {"type": "function_call_output", "call_id": "1", "output": "Oslo"}],
    ):
        [row] = exact_match(conversation, "Oslo", ["Oslo"])
        _, calling, told = messages_of(row.evidence)
        assert row.prompt == "Capital of Norway?"
        assert (calling.tool_calls[0]["args"], told.content) == ({"query": "Norway"}, "Oslo")

    told = [{"type": "tool_result", "tool_use_id": "1", "content": "Oslo"}]
    turns = [*ASK, {"role": "assistant", "content": blocks}, {"role": "user", "content": told}]
    assert open_evidence(turns).prompt == "Capital of Norway?"
    assert messages_of(open_evidence(turns))[1].content[0]["input"] == {"query": "Norway"}
