"""Merely mentioning an accepted answer is wrong. Giving it chattily is right."""

import pytest

from uqlm_like.learn.matching import alias_match, numeric_match

WRONG = {
    "no": [
        "I have no idea",
        "Yes, there is no doubt.",
        "No idea.",
        "No one knows.",
        "Yes and no.",
        "Yes or no",
        "yes/no",
        "Yes. Some say no.",
    ],
    "yes": ["No, I would not say yes.", "Maybe yes, maybe no."],
    "true": ["That is not true.", "False. It is true that bats fly.", "True or false"],
    "Canberra": [
        "not Canberra",
        "It is Sydney, not Canberra.",
        "It isn't **Canberra**.",
        "It's Sydney (not Canberra)",
        "It is Sydney rather than Canberra. Canberra is small.",
        "Neither Perth nor Canberra.",
        "It is Sydney, not Perth or Canberra.",
        "It cannot be Canberra.",
        "Canberra is not the capital; Sydney is.",
        "Canberra is wrong.",
        "I don't think it's Canberra.",
        "I don't know whether it is Canberra.",
        "Many people think it is Canberra, but it is Sydney.",
        "Is it Canberra? No, it is Sydney.",
        "Sydney is larger than Canberra.",
        "Sydney or Canberra",
        "Canberra, Sydney, or Perth",
        "Sydney, Perth, or Canberra",
        "Sydney/Canberra",
        "The capital of Australia is Canberra or Sydney.",
        "It could be Canberra, or maybe Sydney.",
        "Maybe Sydney, maybe Canberra.",
        "The answer is Sydney. Canberra is a smaller city.",
        "Canberra came to mind.\n\n**Final answer:** Sydney",
    ],
    "C": [
        "B, C or D",
        "A or C",
        "A, B, C, D",
        "B and C",
        "(B) or (C)",
        "B/C",
        "B) Vitamin C",
        "The answer is B, since C melts.",
        "Option C is incorrect.",
        "B is correct because C melts.",
    ],
    "D": ["I'd pick B."],
    "I": ["I think it is J."],
    "1918": ["Either 1914 or 1918", "1918 or 1919", "1914, 1918", "It did not end in 1918."],
    "blue": ["red or blue", "The flag is blue or red."],
    "US": ["Let us say Canada."],
    "May": ["It may be June."],
    "1": ["No one knows.", "It is one of the two.", "There are two[1]."],
}
RIGHT = {
    "no": [
        "No",
        "no.",
        "**No**, it is not.",
        "No it isn't",
        "The answer is no.",
        "I would say no, because bats are mammals.",
        "No. There is no doubt.",
    ],
    "yes": ["Yes, there is no doubt.", "Yes - it does."],
    "false": ["That statement is false.", "False. It is true that bats fly."],
    "Canberra": [
        "Canberra, not Sydney.",
        "It is not Sydney but Canberra.",
        "Not Sydney. Canberra.",
        "No, it's Canberra.",
        "I'm not sure, but I think it's Canberra.",
        "Probably Canberra.",
        "None other than Canberra!",
        "Believe it or not, Canberra.",
        "Not only Canberra's parliament is there.",
        "Canberra is the capital, not Sydney or Perth.",
        "The capital is Canberra. Canberra is not the largest city.",
        "Many people think it is Sydney, but it is Canberra.",
        "Canberra, Australia",
        "Canberra (or Ngambri)",
        "The answer is:\n\nCanberra",
        "Canberra is the capital, so the answer is B.",
        "The answer is simple. It is Canberra.",
        "The answer is not Sydney. It is Canberra.",
    ],
    "C": ["C", "c", "(C)", "C) 1918", "It's C, not B.", "A is wrong, so C.", "Vitamin C"],
    "A": ["a", "A) a cat", "I pick A because it melts.", "A is right."],
    "1918": [
        "It lasted from 1914 to 1918.",
        "On November 11, 1918.",
        "1918 or so",
        "1914? No, 1918.",
    ],
    "jawbone": ["It is the jawbone, or mandible.", "It is called the jawbone or mandible."],
    "humidity": ["It measures the humidity or moisture of the air."],
    "US": ["the US", "us", "It is in the U.S. now."],
    "May": ["It is in May.", "May is the month."],
    "Dr. No": ["The answer is Dr. No."],
    "To be or not to be": ["He says: to be, or not to be."],
    "Never Let Me Go": ["It is Never Let Me Go."],
    "27": ["He died aged 27 on September 18, 1970."],
    "in": ['The preposition is "in".'],
    "100": ["More than 100."],
    "1": ["Only one.", "1. It has a single moon."],
}


def cases(table):
    return [(response, answer) for answer, responses in table.items() for response in responses]


@pytest.mark.parametrize(("response", "answer"), cases(WRONG))
def test_a_mention_is_no_answer(response, answer):
    assert not alias_match(response, [answer])


@pytest.mark.parametrize(("response", "answer"), cases(RIGHT))
def test_a_chatty_answer_is_right(response, answer):
    assert alias_match(response, [answer])


def test_two_accepted_answers_are_no_hedge():
    assert alias_match("Either Mumbai or Bombay", ["Bombay", "Mumbai"])


@pytest.mark.parametrize(
    ("response", "answer", "expected"),
    [
        ("Either 1914 or 1918", "1918", False),
        ("Either 1914 or 1918", "1914", False),
        ("16 eggs or 18 eggs", "18", False),
        ("$16, or maybe $18", "18", False),
        ("sixteen or eighteen", "18", False),
        ("Between 10 and 18.", "18", False),
        ("16, 17, 18", "18", False),
        ("It is 20, not 18.", "18", False),
        ("It is 20, not 18.", "20", True),
        ("No one knows.", "1", False),
        ("The answer is 20. Check: 20 - 2 = 18.", "18", False),
        ("The answer is 20. Check: 20 - 2 = 18.", "20", True),
        ("1/2 or 0.5", "0.5", True),
        ("$1.50, or 150 cents", "150", True),
        ("2 hours, or 120 minutes", "120", True),
        ("She does not sell 2, so 18 are left.", "18", True),
    ],
)
def test_a_number_must_be_given_too(response, answer, expected):
    assert numeric_match(response, [answer]) is expected
