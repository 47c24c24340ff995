import json

import pytest
from langchain_core.documents import Document
from langchain_core.messages import convert_to_messages, messages_to_dict

from uqlm_like.evidence import Generation
from uqlm_like.parts.claims import asserting, assertion_in
from uqlm_like.parts.documents import Library, facts_in
from uqlm_like.parts.hypotheses import statements_of
from uqlm_like.parts.sentences import sentences
from uqlm_like.parts.sources import sources_in
from uqlm_like.parts.specifics import (
    inserted_terms,
    unfound_identifiers,
    unfound_names,
    unfound_values,
)
from uqlm_like.parts.subjects import with_subjects
from uqlm_like.parts.templates import request_in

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


TEMPLATES = [
    "Use the following context. Keep it short.\nQuestion: {q} \nContext: {c} \nAnswer:",
    "Use the following pieces of context.\n\n{c}\n\nQuestion: {q}\nHelpful Answer:",
    "Context information is below.\n---\n{c}\n---\nGiven the context, answer.\nQuery: {q}",
    "<context>\n{c}\n</context>\n\n<user_question>\n{q}\n</user_question>",
    "<documents>{c}</documents>\n\n{q}",
    "{q}\n\nContext:\n{c}",
    "### Context\n{c}\n\n### Question\n{q}\n\n### Answer",
    "Context:\n{c}\n\nCustomer message: {q}",
    "Given the context: {c}\nAnswer the question: {q}",
    "Context:\n{c}\n\nHistory: [HumanMessage(content='Free?'), AIMessage(content='It is free.')]\n"
    "Follow up question: {q}",
]


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize(
    "question",
    [
        "Shipping is free, right?",
        "Shipping is free on all orders. How long do returns take?",
        "shipping is free",
        "My order is late.\n\nShipping is free. Why was I charged?",
    ],
)
def test_a_template_does_not_make_the_users_words_a_source(template, question):
    for context in (POLICY, [Document(POLICY, metadata={"page": 1})]):
        prompt = template.format(q=question, c=context)
        for found in (sources(prompt), sources(("system", prompt), question)):
            assert POLICY in found
            assert "free" not in found


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_question_is_the_users_and_not_one_in_the_context(template):
    for faq in ("Express delivery? Yes.", "Q: Express delivery?\nYes.", "Question: Why?\n\nSo."):
        prompt = template.format(q="Is it free?", c=f"{POLICY}\n{faq}")
        assert request_in(prompt).strip() == "Is it free?"


@pytest.mark.parametrize("template", TEMPLATES[:4])
def test_a_retriever_that_finds_nothing_leaves_no_source(template):
    assert sources(template.format(q="Is it free?", c=[])) == ""


def test_frequent_questions_keep_their_answers():
    prompt = f"Context:\nQ: What are the terms?\n{POLICY}\n\nIt is free. What do I pay?"
    assert f"What are the terms?\n{POLICY}" in sources(prompt)
    assert request_in(prompt) == "It is free. What do I pay?"


def test_a_phrase_that_is_put_into_a_copied_sentence_is_found():
    passage = "The Pro plan costs $25 a month and has 20 users{} and 1 TB of storage."
    assert inserted_terms(passage.format(", a chef"), passage.format(""), "en") == ["chef"]
    assert inserted_terms(passage.format(""), passage.format(", a chef"), "en") == []
    assert inserted_terms("Pro gives you 20 seats for $25.", passage.format(""), "en") == []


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
        ("I apologize for any inconvenience this may cause.", ""),
        ("If you need more help, feel free to ask.", ""),
        ("If you need more space it is free.", "If you need more space it is free."),
        ("Let me know if you want the free gift.", "Let me know if you want the free gift."),
        ("Would you like your 50% off?", "Would you like your 50% off?"),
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
