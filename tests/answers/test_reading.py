"""What is read from a reply without any model: its shape, final answer and label."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.answers import cases
from uqlm_like.evidence import Generation
from uqlm_like.parts.shapes import parts_of


def read(prompt, text, labels=(), **fields):
    reply = Generation(text=text, **fields)
    return reply.replace(parts=parts_of(reply, prompt, labels))


@pytest.mark.parametrize(("prompt", "text", "final"), cases.FINAL_ANSWERS)
def test_the_final_answer_is_found(prompt, text, final):
    assert read(prompt, text).final_answer == final


@pytest.mark.parametrize(("prompt", "text", "shape"), cases.SHAPES)
def test_the_shape_is_told(prompt, text, shape):
    assert read(prompt, text).parts.shape == shape


@pytest.mark.parametrize("text", cases.DECLINING + cases.NOT_DECLINING)
def test_declining_is_told_from_answering(text):
    assert (read(cases.CAPITAL, text).parts.shape == "declined") == (text in cases.DECLINING)


@pytest.mark.parametrize(("text", "label"), cases.LABELLED)
def test_a_reply_maps_to_one_label_or_to_none(text, label):
    assert read(cases.TICKET, text, cases.LABELS).final_answer == label


@pytest.mark.parametrize(
    ("labels", "text", "label"),
    [
        (["yes", "no"], "Yes, there is no doubt.", "yes"),
        (["spam", "not spam"], "This isn't spam.", "not spam"),
        (list("12345"), "I'd rate it 4 out of 5.", "4"),
        (list("12345"), "4/5", "4"),
        (["positive", "very positive"], "It is very positive.", "very positive"),
    ],
)
def test_one_label_within_the_wording_of_another_does_not_count(labels, text, label):
    assert read("Classify it.", text, labels).final_answer == label


def test_working_that_is_cut_off_has_no_answer():
    text = "First, 3 * 12 = 36 eggs. Then he breaks 4 of"
    assert read(cases.SUM, text, truncated=True).parts.shape == "no_answer"


def test_a_reply_that_is_cut_off_after_declining_has_declined():
    text = "I'm sorry, but as a text-based AI, I don't have the ability to say that. I"
    assert read(cases.CAPITAL, text, truncated=True).parts.shape == "declined"


PIECES = ["Answer:", "**", "\\boxed{", "}", "\n", "- ", "1. ", "Yes", "not", "So", "3", "=", "."]
TEXTS = st.lists(st.sampled_from([*PIECES, " ", "Lima", "I don't know", "是", ":", "?"])).map(
    "".join
)


@given(st.sampled_from([cases.CAPITAL, cases.SUM, cases.CHOICE, cases.RETURN, ""]), TEXTS)
def test_any_text_is_read_and_its_final_answer_lies_in_it(prompt, text):
    reply = read(prompt, text)
    if reply.parts.shape == "final_answer":
        start, end = reply.parts.answer
        assert 0 <= start < end <= len(text)
    assert read(prompt, text, cases.LABELS).final_answer in (None, *cases.LABELS)
