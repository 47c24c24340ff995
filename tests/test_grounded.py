"""GroundedUQ with a comparer that reads words. test_grounded_nli.py has the real model."""

import json
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.support.fakes import ScriptedChat, WordComparer, answering
from uqlm_like import (
    BlackBoxUQ,
    CheckpointMismatch,
    EnsembleUQ,
    GroundedUQ,
    Guardrail,
    InputError,
    Relation,
    UQResult,
    evaluate,
    scorer,
)
from uqlm_like.collectors import grounding
from uqlm_like.evidence import Claim, SourceCheck
from uqlm_like.parts import documents as preparing
from uqlm_like.scorers.grounding import confidence_in, finding_of

RETURNS, SHIPPING = "Returns are accepted for 30 days.", "Shipping costs $5."
INVENTED = "Parrots guard the warehouse."
DOCUMENTS = [
    Document(RETURNS, metadata={"source": "returns.md"}),
    Document(SHIPPING, metadata={"source": "<b>shipping.md</b>", "page": 2}),
]


def grounded(llm=None, **options):
    return GroundedUQ(llm, **{"nli": WordComparer(), **options})


def row_for(response, documents=DOCUMENTS, prompt="Tell me.", **options):
    return grounded(**options).score_sync([prompt], [response], documents=[documents])[0]


def test_each_claim_has_its_document_and_passage():
    answer = f"Sure! {SHIPPING} Returns are accepted for 60 days. {INVENTED} Hope this helps!"
    result = grounded().score_sync("Tell me.", answer, documents=DOCUMENTS)
    table = result.claims_df()
    assert [answer[a:b] for a, b in zip(table.start, table.end, strict=True)] == list(table.claim)
    assert list(table.confidence) == [1, 0, 0]
    assert list(table.verdict[:2]) == ["supported", "contradicted"]
    assert list(table.document[:2]) == [1, 0]
    assert table.metadata[0] == DOCUMENTS[1].metadata
    assert SHIPPING in table.passage[0]
    assert result[0].confidence == 0
    assert row_for(answer, aggregation="mean").confidence == pytest.approx(1 / 3)
    html = result._repr_html_()
    assert "&lt;b&gt;shipping.md" in html
    assert "contradicted" in html


def test_it_takes_one_request_and_leaves_the_prompt_as_it_is():
    llm = answering(RETURNS)
    [row] = grounded(llm).generate_and_score_sync("How long?", documents=DOCUMENTS)
    assert row.confidence == 1
    assert [[m.text for m in call["messages"]] for call in llm.calls] == [["How long?"]]


def test_the_sources_are_otherwise_those_in_the_prompt():
    call = {"name": "search", "args": {}, "id": "1"}
    agent = [
        HumanMessage("How long?"),
        AIMessage(INVENTED, tool_calls=[call]),
        ToolMessage(RETURNS, tool_call_id="1", name="search"),
    ]
    prompts = [
        [("system", RETURNS), ("user", "How long?")],
        f"Context: {RETURNS}\nHow long?",
        agent,
    ]
    result = grounded(answering(RETURNS)).generate_and_score_sync(prompts)
    assert [row.confidence for row in result] == [1, 1, 1]
    assert result[2].claims[0].metadata == {"role": "tool", "message": 2, "name": "search"}
    assert row_for(INVENTED, None, agent).confidence == 0
    assert row_for(RETURNS, None, system_prompt=RETURNS).confidence == 1
    assert row_for(RETURNS, [SHIPPING], prompts[0]).confidence == 0


@pytest.mark.parametrize("documents", [None, [], [" "]])
def test_no_source_is_nan_with_a_reason(documents):
    row = row_for("Shipping is free.", documents, "Shipping is free, right?")
    assert math.isnan(row.confidence)
    assert "no source" in row.error


def test_small_talk_and_declining_need_no_source():
    assert row_for("Hello! How can I help?", None, "Hi").confidence == 1
    row = row_for("The documents do not mention that.", None, "What does it cost?")
    assert (row.confidence, row.declined, row.claims) == (0, True, ())


def test_sources_past_the_limit_fail_their_row(monkeypatch):
    monkeypatch.setattr(grounding, "MOST_SOURCE_CHARACTERS", 20)
    assert "longer than 20 characters" in row_for(RETURNS).error


def test_json_is_checked_field_by_field():
    answer = '{"text": "Shipping costs $5.", "answer": "Parrots fly.", "confidence": 0.9}'
    row = row_for(answer, response_refinement=True)
    assert [(answer[c.start : c.end], c.confidence) for c in row.claims] == [
        ("Shipping costs $5.", 1),
        ("Parrots fly.", 0),
    ]
    assert row.refined_response == ""


def test_each_line_of_code_must_be_in_a_document():
    manual = ["Install it:\n\n```bash\npip install acme-sdk\n```"]
    rows = [row_for(f"Run this:\n```\npip install {n}\n```", manual) for n in ("acme-sdk", "acme")]
    assert [row.confidence for row in rows] == [1, 0]


def test_a_yes_is_not_borne_out_by_a_reason_about_something_else():
    class Silent(WordComparer):
        async def relate(self, question, pairs):
            silence = Relation(entails=False, entailment=0, contradiction=0)
            return [r if r.entails else silence for r in await super().relate(question, pairs)]

    rows = [
        row_for("Yes, we ship to Canada.", ["We ship to Canada."], question, nli=Silent())
        for question in ("Do you ship to Canada?", "Do you ship abroad?", "Do you ship to Peru?")
    ]
    assert [row.confidence for row in rows] == [1, 1, 0]


def test_a_tool_call_is_unscored_unless_it_fills_a_schema():
    def row(text, **options):
        call = {"name": "Answer", "args": {"answer": text}, "id": "1"}
        llm = answering(AIMessage("", tool_calls=[call])).bind(**options)
        return grounded(llm).generate_and_score_sync("Tell me.", documents=DOCUMENTS)[0]

    assert "tool call" in row(RETURNS).error
    schema = {"ls_structured_output_format": {"kwargs": {}, "schema": {}}}
    assert [row(text, **schema).confidence for text in (RETURNS, INVENTED)] == [1, 0]


@pytest.mark.parametrize(
    ("documents", "message"),
    [([RETURNS] * 3, r"\[documents\] \* 2"), ([[RETURNS], [b"x"]], "Row 1"), ([1, 2], "Row 0")],
)
def test_bad_documents_are_refused_before_any_request(documents, message):
    llm = answering(RETURNS)
    with pytest.raises(InputError, match=message):
        grounded(llm).generate_and_score_sync(["A?", "B?"], documents=documents)
    with pytest.raises(InputError, match="No scorer here reads"):
        BlackBoxUQ(llm, ["exact_match"]).generate_and_score_sync("A?", documents=RETURNS)
    assert not llm.calls


async def test_a_stream_takes_its_documents_row_by_row():
    rows = grounded(answering(RETURNS)).stream(
        iter(["A?", "B?", "C?"]), documents=iter([[RETURNS], SHIPPING])
    )
    first, second, third = sorted([row async for row in rows], key=lambda row: row.index)
    assert (first.confidence, second.confidence) == (1, 0)
    assert "ended before" in third.error


def test_many_shared_pages_are_prepared_once_and_saved_once(monkeypatch, tmp_path):
    pages = [
        " ".join(f"Crate {page * 40 + n} holds item{chr(97 + n % 26)} parts." for n in range(40))
        for page in range(100)
    ]
    prepared, facts_in = [], preparing.facts_in
    monkeypatch.setattr(preparing, "facts_in", lambda text: prepared.append(1) or facts_in(text))
    comparer = WordComparer()
    answers = [f"Crate {page * 40} holds itema parts." for page in range(0, 100, 5)]
    result = grounded(nli=comparer).score_sync(responses=answers, documents=[pages] * 20)
    assert [(r.confidence, r.claims[0].document) for r in result] == [
        (1, page) for page in range(0, 100, 5)
    ]
    assert len(prepared) == 100
    assert max(len(premise) for _, premise, _ in comparer.pairs) < 1000
    result.save(path := tmp_path / "result.jsonl")
    assert path.stat().st_size < 2 * sum(map(len, pages))
    assert UQResult.load(path) == result


def test_a_saved_result_is_checked_again_only_when_its_checker_changes(tmp_path):
    judge = answering("entailment")
    uq = GroundedUQ(nli=judge)
    uq.score_sync("Q?", RETURNS, documents=DOCUMENTS).save(path := tmp_path / "result.jsonl")
    assert uq.rescore_sync(UQResult.load(path))[0].confidence == 1
    assert len(judge.calls) == 1
    assert "Passage:" in judge.calls[0]["messages"][0].text
    [row] = GroundedUQ(nli=answering("neutral", temperature=None, n=1).bind(tag=1)).rescore_sync(
        UQResult.load(path)
    )
    assert (row.confidence, row.claims[0].verdict) == (0, "unsupported")


def test_rescored_rows_keep_their_system_prompt_as_a_source():
    uq = BlackBoxUQ(answering(RETURNS), ["exact_match"], system_prompt=RETURNS)
    [row] = grounded().rescore_sync(uq.generate_and_score_sync("How long?"))
    assert row.scores == {"exact_match": 1, "groundedness": 1}


def test_a_checkpoint_resumes_with_the_same_documents_only(tmp_path):
    llm, path = answering(RETURNS), tmp_path / "run.checkpoint"
    first, again = (
        grounded(llm).generate_and_score_sync("Q?", documents=DOCUMENTS, checkpoint=path)
        for _ in range(2)
    )
    assert (first == again, again[0].confidence, len(llm.calls)) == (True, 1, 1)
    with pytest.raises(CheckpointMismatch):
        grounded(llm).generate_and_score_sync("Q?", documents=[SHIPPING], checkpoint=path)


def test_refinement_gives_spans_in_the_text_that_is_handed_on():
    answer = f"{INVENTED} {RETURNS}\n\n- Cats fly south.\n- {SHIPPING}"
    uq = grounded(answering(answer), response_refinement=True)
    prompt = [("system", f"{RETURNS} {SHIPPING}"), ("user", "Tell me.")]
    message = Guardrail(uq, threshold=0.5).invoke(prompt)
    assert message.text == f"{RETURNS}\n\n- {SHIPPING}"
    spans = [(c["start"], c["end"]) for c in message.response_metadata["uq"]["claims"]]
    assert spans == [(None, None), (0, 33), (None, None), (37, 55)]
    table = uq.generate_and_score_sync([prompt]).claims_df().dropna(subset="refined_start")
    assert list(zip(table.refined_start, table.refined_end, strict=True)) == [(0, 33), (37, 55)]


def test_a_pronoun_keeps_its_meaning_when_its_subject_is_removed():
    answer = "Ada Byron wrote notes. Mary Shelley was born on Mars. She died in 1851."
    documents = ["Ada Byron wrote notes. Mary Shelley died in 1851."]
    row = row_for(answer, documents, response_refinement=True)
    assert row.refined_response == "Ada Byron wrote notes. Mary Shelley died in 1851."


@pytest.mark.parametrize(
    ("opening", "left"),
    [
        ("Python has a function for counting.", "It adds one."),
        ("Python counts upwards.", "It adds one."),
        ("Shipping costs $5. Python has a function for counting.", f"{SHIPPING} It adds one."),
        ("Shipping costs $5. The counter runs upwards.", f"{SHIPPING} The counter adds one."),
    ],
)
def test_a_subject_replaces_it_only_where_that_is_certain_and_needed(opening, left):
    documents = [SHIPPING, "Python adds one. The counter adds one."]
    row = row_for(f"{opening} It adds one.", documents, response_refinement=True)
    assert row.refined_response == left


def test_metadata_that_is_not_json_is_saved_or_refused_by_name(tmp_path):
    odd = Document(RETURNS, metadata={"name": "\ud800", "tags": {1}})
    grounded().score_sync("Q?", RETURNS, documents=[odd]).save(tmp_path / "r.jsonl")
    assert UQResult.load(tmp_path / "r.jsonl")[0].claims[0].metadata["tags"] == [1]
    odd.metadata["self"] = odd.metadata
    with pytest.raises(InputError, match="holds itself"):
        row_for(RETURNS, [odd])


@pytest.mark.parametrize("depth", [300, 700, 5000])
def test_deep_json_does_not_hide_the_other_documents(depth):
    assert row_for(RETURNS, ['{"a":' * depth + "1" + "}" * depth, RETURNS]).confidence == 1


def test_an_offer_alone_is_no_small_talk():
    assert row_for("Would you like your 50% discount?", prompt="Hi!").confidence < 0.5


def test_an_ensemble_is_tuned_certified_saved_and_evaluated(tmp_path):
    def reply(prompt, _sample):
        number = int(prompt.split()[1].rstrip("?"))
        return f"{number + (number % 3 == 0)}", random.Random(number).uniform(0.4, 0.9)

    llm, prompts = ScriptedChat(script=reply), [f"Crate {n}?" for n in range(10, 250)]
    documents = [[f"Crate {n} is here."] for n in range(10, 250)]
    uq = EnsembleUQ(llm, ["groundedness", "min_probability"], nli=WordComparer())
    uq.tune_sync(prompts, list(map(str, range(10, 250))), documents=documents, max_error=0.2)
    assert "groundedness" in uq.weights
    uq.save(path := tmp_path / "ensemble.json")
    loaded = EnsembleUQ.load(path, llm, nli=WordComparer())
    result = loaded.generate_and_score_sync(prompts[:3], documents=documents[:3])
    assert [row.confidence >= loaded.threshold.threshold for row in result] == [True, True, False]
    table = evaluate(*uq.tuned_on, ["groundedness"], [], resamples=100).table
    assert table.auroc.max() == 1


def test_a_users_scorer_keeps_the_name():
    @scorer
    def groundedness(evidence):
        return 0.25

    assert BlackBoxUQ(scorers=["groundedness"]).score_sync("Q?", "Rome")[0].confidence == 0.25
    assert row_for(RETURNS).confidence == 1


def check(entailment, contradiction, found=3, missing=3, **more):
    relation = Relation(entails=False, entailment=entailment, contradiction=contradiction)
    claim = Claim(text="x", start=0, end=1)
    counts = {"found_terms": found, "missing_terms": missing}
    return SourceCheck(claim=claim, document=0, passage="", relation=relation, **counts, **more)


def test_the_formula_against_values_worked_out_by_hand():
    # The odds are 2.2 * (1/4) ** (5/10) * 0.9 * 4 / 4 ** 0.6 = 1.7237.
    assert confidence_in(check(0.2, 0.1)) == pytest.approx(0.6329, abs=1e-4)
    assert confidence_in(check(0.2, 0.1, missing_names=["Oslo"])) == pytest.approx(0.2564, abs=1e-4)
    assert confidence_in(check(0.3, None)) == 0.3
    assert finding_of(check(0.01, 0.98)) == "contradicted"
    assert finding_of(check(0.01, 0.98, found=0)) == finding_of(check(0.001, 0)) == "unsupported"


@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 99), st.integers(0, 99))
def test_a_number_that_the_passage_lacks_always_rejects(entailment, share, found, missing):
    arguments = (entailment, (1 - entailment) * share, found, missing)
    assert 0 <= confidence_in(check(*arguments)) <= 1
    assert confidence_in(check(*arguments, missing_values=["7"])) <= 0.25


@settings(max_examples=25)
@given(st.text(max_size=120), st.text(max_size=60))
def test_any_text_gets_a_score_or_a_reason(document, answer):
    row = row_for(answer, [document, json.dumps({"a": document})], f"{document} Why?")
    assert 0 <= row.confidence <= 1 or not any(word in row.error for word in ("Error", "error"))
