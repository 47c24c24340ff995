import pytest

from uqlm_like import BlackBoxUQ
from uqlm_like.evidence import SAME
from uqlm_like.parts.options import option_named, options_in

TICKET = "Classify the ticket as Billing, Refund or Shipping.\nTicket: I paid twice and it is late."
LETTERED = "When was it?\nOptions:\n(A) 12/11/1937\n(B) 12/25/1937\n(C) Never"


@pytest.mark.parametrize(
    ("prompt", "texts"),
    [
        (TICKET, ["Billing", "Refund", "Shipping"]),
        ("Pick one colour: red, green, blue.", ["red", "green", "blue"]),
        ("Which is larger, the Sun or the Moon?", ["the Sun", "the Moon"]),
        ("Is the review positive or negative? Review: cheap, fast", ["positive", "negative"]),
        ("Label it (spam/ham): hello", ["spam", "ham"]),
        ("Labels:\n- bug: a defect\n- feature request\nText: hi", ["bug", "feature request"]),
        ("Where?\nA. New York\nB. Los Angeles", ["New York", "Los Angeles"]),
        (LETTERED, ["12/11/1937", "12/25/1937", "Never"]),
        ("Ist das gut oder schlecht?", ["gut", "schlecht"]),
        ("这条评论是正面还是负面？", ["正面", "负面"]),
        ("Who founded Apple, Pixar and NeXT?", []),
    ],
)
def test_options_are_found(prompt, texts):
    assert [option.text for option in options_in(prompt)] == texts


@pytest.mark.parametrize("text", ["B", "b.", "(B)", "Option B", "12/25/1937", "December 25, 1937"])
def test_an_option_is_named_by_letter_text_or_value(text):
    assert option_named(text, options_in(LETTERED)).letter == "B"


@pytest.mark.parametrize("text", ["A date in spring", "(A) or (B)", "12/26/1937"])
def test_a_text_may_name_no_single_option(text):
    assert option_named(text, options_in(LETTERED)) is None


class Credulous:
    async def relate(self, question, pairs):
        return [SAME] * len(pairs)


LOOP = "for x in xs:\n    total += x\n{}print(total)"


@pytest.mark.parametrize(
    ("prompt", "answer", "sample"),
    [
        (TICKET, "Billing", "Shipping"),
        (TICKET, "This is a Billing ticket.", "This is a Shipping ticket."),
        ("Pick one colour: red, green, blue.", "red", "blue"),
        ("What is the formula of carbon monoxide?", "CO", "Co"),
        ("Which flag makes ls recursive?", "-R", "-r"),
        ("What is the variable called?", "userName", "username"),
        ("Write the loop.", LOOP.format("    "), LOOP.format("")),
    ],
)
def test_different_answers_never_merge(prompt, answer, sample):
    [row] = BlackBoxUQ(nli=Credulous()).score_sync(prompt, answer, [sample] * 5)
    assert row.confidence < 0.25


def test_case_does_not_count_elsewhere():
    [row] = BlackBoxUQ(nli=Credulous()).score_sync("Capital?", "Lima", ["lima.", "LIMA"])
    assert row.confidence == 1
