import json

import pytest
from langchain_core.messages import convert_to_messages, messages_to_dict

from uqlm_like.evidence import Generation
from uqlm_like.parts.claims import asserting, assertion_in
from uqlm_like.parts.documents import Library, facts_in
from uqlm_like.parts.hypotheses import statements_of
from uqlm_like.parts.sentences import sentences
from uqlm_like.parts.sources import sources_in
from uqlm_like.parts.specifics import unfound_identifiers, unfound_names, unfound_values
from uqlm_like.parts.subjects import with_subjects

POLICY = "Returns are accepted within 30 days. Shipping costs $5."


def sources(*messages):
    found = sources_in(messages_to_dict(convert_to_messages(messages)))
    return " ".join(source.text for source in found)


@pytest.mark.parametrize(
    "messages",
    [
        ["Shipping is free, right?"],
        ["Shipping is free. Returns are open for 90 days. Is that correct?"],
        [("system", "You are a helpful assistant. Answer concisely."), "What does it cost?"],
        [("system", "Use the following context.\n\nContext: \n"), "What does it cost?"],
        ["Answer from the context. Keep it short.\n\nContext: \n\nQuestion: What does it cost?"],
        ["Is it free?", ("ai", "Yes, shipping is free."), "So what do I pay?"],
    ],
)
def test_questions_instructions_and_the_assistants_turns_are_no_source(messages):
    assert sources(*messages) == ""


@pytest.mark.parametrize(
    "messages",
    [
        [("system", POLICY), "Your site says that it is free. Gifts are free too. What do I pay?"],
        [("system", f"Never say that shipping is free. {POLICY}"), "What do I pay?"],
        [("system", f"An example:\nQ: How much?\nA: It is free.\n\n{POLICY}"), "What do I pay?"],
        [f"Question: Shipping is free, right?\nContext: {POLICY}\nAnswer:"],
        [f"Context:\n{POLICY}\n\nHuman: How much?\nAI: It is free.\nHuman: Really?"],
        [("system", "Acme sells shoes."), f"Summarize this: {POLICY}"],
        [f"{POLICY} I think it is free. What do I pay?"],
    ],
)
def test_only_the_context_is_a_source(messages):
    assert POLICY in sources(*messages)
    assert "free" not in sources(*messages)


@pytest.mark.parametrize(
    ("sentence", "asserted"),
    [
        ("Sure, it costs $5 [1].", "it costs $5."),
        ("According to the documents, it costs $5.", "it costs $5."),
        ("The documents don't mention a fee, so it is free.", "it is free."),
        ("The context does not say who pays.", ""),
        ("I understand how frustrating that can be.", ""),
        ("Please contact HR if you have further questions.", ""),
        ("Would you like a return label?", ""),
    ],
)
def test_what_a_sentence_asserts(sentence, asserted):
    assert assertion_in(sentence) == asserted


def test_a_pronoun_gets_the_latest_subject():
    text = ["Marie Curie was born in Warsaw.", "She sang.", "Irene won a prize.", "Her son ran."]
    read = [reading.text for reading in with_subjects(text)]
    assert read[1::2] == ["Marie Curie sang.", "Irene's son ran."]
    assert with_subjects(["Adults take 5 mg.", "It is safe."])[1].text == "It is safe."


@pytest.mark.parametrize(
    ("question", "answer", "read"),
    [
        ("Do you ship to Peru?", "Yes!", [("We ship to Peru.", False)]),
        ("Do you ship to Peru?", "Unfortunately not.", [("We ship to Peru.", True)]),
        ("It is free. Is that correct?", "That's right!", [("It is free.", False)]),
        (
            "Is it free?",
            "Sure! We ship daily.",
            [("We ship daily.", False), ("it is free.", False)],
        ),
        ("Can you help?", "Sure! We ship daily.", [("We ship daily.", False)]),
        ("Is it free?", "No, it costs money.", [("it costs money.", False), ("it is free.", True)]),
    ],
)
def test_a_yes_or_no_is_read_as_its_question(question, answer, read):
    found = statements_of(Generation(text=answer), asserting(sentences(answer)), question)
    assert [(statement.reading.text, statement.is_denied) for statement in found] == read


@pytest.mark.parametrize(
    "document",
    [
        "| Plan | Price |\n|---|---|\n| Basic | $10 |\n| Team | $40 |",
        "Plan,Price\nBasic,$10\nTeam,$40",
        "<table><tr><th>Plan<th>Price<tr><td>Basic<td>$10<tr><td>Team<td>$40</table>",
        json.dumps([{"Plan": "Basic", "Price": "$10"}, {"Plan": "Team", "Price": "$40"}]),
    ],
)
def test_a_table_is_read_row_by_row(document):
    facts = [fact.text for fact in facts_in(document)]
    assert facts[-2:] == ["plan: Basic, price: $10.", "plan: Team, price: $40."]


def test_a_record_says_what_is_false_and_nothing_of_what_is_null():
    record = {"name": "Luna", "parking": False, "music": None}
    assert [f.text for f in facts_in(json.dumps(record))] == ["name: Luna.", "Luna has no parking."]


def test_a_claim_may_rest_on_two_documents():
    library = Library(["Cats purr. Norvik bought Halden.", "Dogs bark. Reed founded Halden."])
    cover = library.views("Norvik bought the firm that Reed founded.").cover
    assert cover.passage == "Norvik bought Halden. … Reed founded Halden."


@pytest.mark.parametrize(
    ("claim", "unfound"),
    [
        ("It takes two weeks and costs $1200.", ()),
        ("It costs about $1,150.", ()),
        ("It costs $1,150.", ("$1,150",)),
        ("It takes 14 weeks.", ("14 weeks",)),
        ("It takes two years.", ("two years",)),
    ],
)
def test_numbers_are_compared_by_value(claim, unfound):
    assert unfound_values(claim, "It takes 14 days and costs $1,200.", "", "en") == unfound


def test_names_and_identifiers_must_be_in_the_sources():
    text = "Ask help@acme.example in the United States, or see https://acme.example/faq. Free WiFi."
    claim = "Write to sales@acme.example or www.acme.example/faq with the code SAVE20."
    assert unfound_identifiers(claim, [text]) == ("sales@acme.example", "SAVE20")
    assert unfound_names("It has Wi-Fi in the US and Peru.", Library([text]), "en") == ("Peru",)
