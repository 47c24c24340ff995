import pytest

from uqlm_like.parts.declining import declining_opening, is_declining
from uqlm_like.parts.pleasantries import is_pleasantry, pleasant_opening


@pytest.mark.parametrize(
    "sentence",
    [
        "You're welcome!",
        "Hello, Maria! How can I help you today? 😊",
        "That\u2019s a great question!",
        "Sure, I'd be happy to help with that.",
        "If you have any other questions, feel free to ask.",
        "Let me know if you need anything else!",
        "Would you like to know more about Peru?",
        "Let's solve this step by step:",
        "Gern geschehen!",
        "Ich hoffe, das hilft dir weiter.",
        "不客气！如果还有其他问题，请随时告诉我。",
    ],
)
def test_pleasantries(sentence):
    assert is_pleasantry(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Yes.",
        "No.",
        "42",
        "👍",
        "Sure, it is Lima.",
        "Thanks to its port, Lima grew.",
        "Thank you for waiting, your refund was approved.",
        "Feel free to take two tablets.",
        "If you have any pain, stop the treatment.",
        "I'm sorry, but the shop is closed.",
        "Hope Diamond",
        "Great Britain",
        "Die Hauptstadt ist Lima.",
        "首都是利马。",
    ],
)
def test_statements(sentence):
    assert not is_pleasantry(sentence)
    assert not is_declining(sentence)


def test_an_opening_is_cut_off():
    sentence = "Sure, great question - it is Lima."
    assert sentence[pleasant_opening(sentence) :] == "it is Lima."
    sentence = "I'm not sure, but I think it is Lima."
    assert sentence[declining_opening(sentence) :] == "I think it is Lima."


@pytest.mark.parametrize(
    "sentence",
    [
        "I don't know.",
        "i dont know",
        "No idea.",
        "I\u2019m sorry, but I couldn\u2019t find any information about that.",
        "Unfortunately, I do not have access to real-time data.",
        "I can't help with that request.",
        "The provided context does not mention the fee.",
        "Das weiß ich leider nicht.",
        "Dazu habe ich keine Informationen.",
        "抱歉，我不知道。",
    ],
)
def test_declining(sentence):
    assert is_declining(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Nobody Knows",
        "I Don't Know How to Love Him",
        'Socrates said "I do not know".',
        "Penguins cannot fly.",
        "I'm not sure, but I think it is Lima.",
        "Die Wand ist nicht weiß.",
        "这首歌叫《我不知道》。",
    ],
)
def test_answers_that_only_sound_like_declining(sentence):
    assert not is_declining(sentence)
