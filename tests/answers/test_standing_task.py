"""A system prompt that makes the model a translator or a classifier."""

import pytest
from langchain_core.messages import HumanMessage, SystemMessage

from uqlm_like import BlackBoxUQ


def row_of(system, message, answer, sample):
    prompt = [SystemMessage(system), HumanMessage(message)]
    return BlackBoxUQ().score_sync([prompt], [answer], [[sample] * 2])[0]


@pytest.mark.parametrize(
    ("system", "declined"),
    [
        ("You are a German to English translator.", False),
        ("Translate each message into English.", False),
        ("Be helpful. Translate your answer into the user's language.", True),
        ("You answer questions about Acme, a firm that can translate documents.", True),
    ],
)
def test_a_translator_does_not_decline_by_translating(system, declined):
    row = row_of(system, "Ich weiß es nicht.", "I don't know.", "I don't know.")
    assert (row.declined, row.confidence) == (declined, 0 if declined else 1)


def test_a_translated_greeting_is_an_answer():
    uq = BlackBoxUQ(system_prompt="Translate into English.")
    [row] = uq.score_sync("Hallo!", "Hello!", ["Hello!", "Hello!"])
    assert row.final_answer == "Hello!"


@pytest.mark.parametrize(
    "system",
    [
        "Classify each ticket as Billing, Refund or Shipping.",
        "You are a ticket classifier. The categories are:\n- Billing\n- Refund\n- Shipping",
    ],
)
def test_the_options_of_a_system_prompt_are_read(system):
    ticket, answer = "I was charged twice.", "I would send this one to the Billing team."
    assert row_of(system, ticket, answer, "Billing").confidence > 0.9
    assert row_of(system, ticket, "Billing", "Refund").confidence < 0.1
