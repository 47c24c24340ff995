"""Telling reasoning from the answer, and delivering only what was scored."""

import pytest
from langchain_core.messages import AIMessage

from tests.support.fakes import answering
from uqlm_like import BlackBoxUQ
from uqlm_like.guardrail import Guardrail
from uqlm_like.llm.answers import read_text

FORMS = [
    "<think>{}</think>\n\n{}",
    "<think> {} </think> {}",
    "<THINKING>{}</THINKING>{}",
    "<thought>{}</thought>{}",
    "<seed:think>{}</seed:think>{}",
    "<scratchpad>\n{}\n</scratchpad>\n{}",
    "\u25c1think\u25b7{}\u25c1/think\u25b7{}",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "analysis{}assistantfinal{}",
    "<|channel>thought\n{}<channel|>{}",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
    "Here is my thought process:\n{}\nHere is my response:\n{}",
    "<think>{} I must not write `</think>` yet.</think>{}",
    "{}\n</think>\n\n{}",
    "{}</think>{}",
    "{} </think> {}",
]


def matching(answer, samples=None):
    return BlackBoxUQ(answering(answer, samples), scorers=["exact_match"])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("answer", ["Bram Stoker", "yes it is", ".5", "Stop at </think> there."])
def test_each_form_of_reasoning_is_left_out(form, answer):
    reply = form.format("Let me recall.", answer)
    if " </think> {}" in form and answer == "yes it is" and not form.startswith("<"):
        answer = reply  # This reads as one sentence, so all of it is scored.
    assert read_text(reply).text == answer


@pytest.mark.parametrize("form", FORMS)
async def test_samples_with_other_thoughts_agree(form):
    answer, *samples = (form.format(f"I recall {i}.", "Bram Stoker") for i in range(6))
    [row] = await matching(answer, samples).generate_and_score(["Who wrote Dracula?"])
    assert (row.response, row.confidence) == ("Bram Stoker", 1)


@pytest.mark.parametrize(
    "answer",
    [
        "Set the limit to 512 tokens and stop at </think> in the output.",
        "Set the limit to 512 tokens and stop at </reasoning> in the output.",
        "Use 512. </think> is the stop string.",
        "Use 512 and stop at </think>",
        "Use 512 and stop at </think> Then go on.",
        "The tag is:\n</think>",
        "Split on `</think>` and keep the rest.",
        'Call text.split("</think>")[1].',
        "Use this.\n```\nthought\n</think>\nanswer\n```",
        '{"stop": "x</think>Y", "limit": 512}',
        "<think> opens the reasoning.",
        "<think> and </think> are the tags.",
        "<reason>Late</reason><code>5</code>",
        "analysis of variance",
    ],
)
def test_a_tag_that_is_only_named_is_part_of_the_answer(answer):
    assert read_text(answer).text == answer


@pytest.mark.parametrize(
    "reply", ["<thought>It may be", "<|channel|>analysis<|message|>It may be", "Hm.\n</think>"]
)
def test_reasoning_alone_is_no_answer(reply):
    assert read_text(reply).text == ""


def test_a_guard_rejects_an_answer_that_differs_before_a_named_tag():
    answer, *samples = (
        f"Set the limit to {limit} tokens and stop at </think> in the output."
        for limit in (512, 64, 128, 900, 2000, 4096)
    )
    report = Guardrail(matching(answer, samples), threshold=0.7).invoke("Q").response_metadata["uq"]
    assert (report["decision"], report["confidence"]) == ("abstained", 0)


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
CALL = {"name": "look", "args": {"city": "Oslo"}, "id": "1"}
USE = {"type": "tool_use", "name": "look", "input": {"city": "Oslo"}, "id": "1"}


@pytest.mark.parametrize(
    ("content", "calls", "delivered"),
    [
        ("<think>Rome?</think>\nOslo", [], "Oslo"),
        ("It is Rome.</think>Oslo", [], "Oslo"),
        ([text("<think>Ro"), text("me?</think>Os"), "lo"], [], [text("Os"), "lo"]),
        ([THINKING, text("Os"), text("lo")], [], [THINKING, text("Os"), text("lo")]),
        ("Your refund is approved.", [CALL], ""),
        ([THINKING, text("Your refund is approved."), USE], [CALL], [THINKING, USE]),
        ([text("Approved.", id="msg_1"), USE], [CALL], [text("", id="msg_1"), USE]),
    ],
)
def test_a_guard_delivers_no_text_that_it_did_not_score(content, calls, delivered):
    model = matching(AIMessage(content, tool_calls=calls))
    message = Guardrail(model, threshold=0.7).invoke("Q")
    assert message.response_metadata["uq"]["decision"] == "accepted"
    assert (message.content, len(message.tool_calls)) == (delivered, len(calls))


def test_reasoning_is_delivered_as_reasoning():
    message = Guardrail(matching("<think>Rome?</think>Oslo"), threshold=0.7).invoke("Q")
    assert message.additional_kwargs == {"reasoning_content": "<think>Rome?</think>"}
