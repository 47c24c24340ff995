"""JSON, tool calls and code through the public classes."""

import json
import math
import random
import re

import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from tests.guardrail.models import call, replying
from tests.support.fakes import WordComparer, answering
from tests.support.server import Server
from uqlm_like import (
    BlackBoxUQ,
    EnsembleUQ,
    Guardrail,
    InputError,
    LongTextUQ,
    UQResult,
    WhiteBoxUQ,
)

INVOICE = {"vendor": "Acme", "total": 120, "note": "pay within the month"}
ADD = "def add(a, b):\n    return a + b\n\n\ndef zero():\n    return 0"


def texts(values):
    return [value if isinstance(value, str) else json.dumps(value) for value in values]


def scored(answer, *samples, kind=BlackBoxUQ, prompt="Extract it.", **options):
    uq = kind(**{"nli": WordComparer()} | options)
    return uq.score_sync([prompt], texts([answer]), [texts(samples)])


def confidences(row):
    return {field.path: field.confidence for field in row.fields}


def with_tokens(text, **probabilities):
    """The text and its logprobs, a token for each word or mark. Unnamed tokens have 0.5."""
    tokens = re.findall(r"\s*(?:[A-Za-z]+|\S)", text)
    listed = [
        {"token": token, "logprob": math.log(probabilities.get(f"_{token.strip()}", 0.5))}
        for token in tokens
    ]
    return {"responses": [text], "logprobs_results": [listed]}


@pytest.mark.parametrize("kind", [BlackBoxUQ, EnsembleUQ, LongTextUQ])
def test_one_wrong_amount_among_twenty_is_rejected(kind):
    answer = {f"amount_{n}": n for n in range(20)}
    [row] = scored(answer, *[answer | {"amount_7": 70}] * 4, answer, kind=kind)
    assert row.confidence == pytest.approx(0.2)
    assert [(f.path, f.value, f.alternatives) for f in row.fields if f.confidence < 1] == [
        ("amount_7", 7, [70])
    ]


@pytest.mark.parametrize("kind", [BlackBoxUQ, LongTextUQ])
def test_samples_that_each_slip_elsewhere_do_not_add_up(kind):
    answer = {f"amount_{n}": n for n in range(200)}
    samples = [answer | {f"amount_{n + k}": -1 for k in range(9)} for n in range(0, 50, 10)]
    assert scored(answer, *samples, kind=kind)[0].confidence == pytest.approx(0.8)


def test_the_table_of_fields():
    samples = [INVOICE | {"total": 12.5, "tax": 3}] * 3 + [INVOICE | {"total": None}]
    table = (scored(*["Paris"] * 5) + scored(INVOICE, *samples)).fields_df()
    assert table.values.tolist() == [
        [1, "vendor", "Acme", 1.0, [], True, False],
        [1, "total", 120, 0.0, [12.5, None], True, False],
        [1, "note", "pay within the month", 1.0, [], True, False],
        [1, "tax", None, 0.25, [3], True, True],
    ]
    assert list(table)[:5] == ["row", "path", "value", "confidence", "alternatives"]
    assert scored("Paris", "Paris", "Paris").fields_df().empty
    with pytest.raises(InputError, match="compared whole"):
        scored(INVOICE, INVOICE, INVOICE, compare="whole").fields_df()


def test_a_model_is_asked_only_about_free_text_that_differs_and_counts():
    nli = WordComparer()
    answer = {"reasoning": "I read the total"} | INVOICE
    sample = answer | {"reasoning": "The bill says so", "note": "within the month pay"}
    [row] = scored(answer, f"Here it is:\n```json\n{json.dumps(sample)}\n```", sample, nli=nli)
    assert row.confidence == row.scores["entailment"] == row.scores["semantic_negentropy"] == 1
    assert len(nli.pairs) == 2 and all("month" in premise for _, premise, _ in nli.pairs)
    nli.pairs.clear()
    [row] = scored(answer, sample, sample, nli=nli, fields=["total"])
    assert (nli.pairs, row.confidence, row.final_answer) == ([], 1, "120")
    assert math.isnan(confidences(row)["note"])


@pytest.mark.parametrize("options", [{"kind": LongTextUQ}, {"scorers": ["entailment"]}])
def test_other_scorers_of_meaning_judge_each_free_text_too(options):
    samples = [INVOICE | {"note": note} for note in ("within the month pay", "never pay us")]
    [row] = scored(INVOICE, *samples, **options)
    assert row.confidence == confidences(row)["note"] == 0.5


def test_whole_answers_agree_only_when_equal():
    reworded = INVOICE | {"note": "within the month pay"}
    [row] = scored(INVOICE, reworded, reworded, compare="whole")
    assert (row.confidence, row.fields) == (0, ())
    with pytest.raises(InputError, match="`fields`"):
        BlackBoxUQ(compare="whole", fields=["total"])


def test_scorers_that_compare_no_fields_still_show_them():
    answer = {"reasoning": "Add them up.", "answer": 5}
    [row] = scored(
        answer, {"reasoning": "Sum.", "answer": 5}, {"answer": 6}, scorers=["exact_match"]
    )
    assert row.confidence == confidences(row)["answer"] == 0.5


@pytest.mark.parametrize("options", [{}, {"scorers": ["exact_match"]}, {"kind": LongTextUQ}])
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"vendor": "Acme", "total": 12', "cut off"),
        ('```json\n{"vendor": "Acme" "total": 12}\n```', "broken"),
        ('{"a": ' * 100 + "1" + "}" * 100, "64 levels"),
        (json.dumps({str(n): 0 for n in range(10_001)}), "10,000 values"),
    ],
    ids=["cut off", "broken", "deep", "large"],
)
def test_json_that_cannot_be_read_is_not_scored(text, reason, options):
    [row] = scored(text, text, text, **options)
    assert math.isnan(row.confidence) and reason in row.error and not row.fields


def test_a_misspelled_path_is_no_confident_score():
    [row] = scored(INVOICE, INVOICE, INVOICE, fields=["vendor", "totl"])
    assert math.isnan(row.confidence) and "'totl'" in row.error


def test_one_request_scores_each_value_by_its_own_tokens():
    text = '{"reasoning": "I guess", "total": 12, "note": "pay by card", "tag": ""}'
    given = with_tokens(text, _1=0.9, _2=0.8, _pay=0.9, _by=0.6, _card=0.4, _guess=0.02)
    [row] = WhiteBoxUQ().score_sync(["Extract it."], **given)
    expected = {"reasoning": 0.01, "total": 0.72, "note": 0.6, "tag": 0.5}
    assert confidences(row) == pytest.approx(expected)
    assert row.confidence == pytest.approx(0.5)
    [row] = WhiteBoxUQ(fields=["total"]).score_sync(["Extract it."], **given)
    assert row.confidence == pytest.approx(0.72)


def test_fields_survive_a_file_and_are_chosen_anew_by_rescore(tmp_path):
    answer = INVOICE | {"big": 10**30, "ratio": math.inf, "items": [], "none": None}
    result = scored(answer, answer | {"vendor": {"name": "Acme"}}, answer)
    result.save(tmp_path / "result.jsonl")
    loaded = UQResult.load(tmp_path / "result.jsonl")
    assert loaded == result and loaded[0].fields[3].value == 10**30
    [row] = BlackBoxUQ(nli=WordComparer(), fields=["total"]).rescore_sync(loaded)
    assert (loaded[0].confidence, row.confidence, row.scores["entailment"]) == (0.5, 1, 1)
    [row] = BlackBoxUQ(nli=WordComparer(), scorers=["exact_match"]).rescore_sync(loaded, 1)
    assert confidences(row)["vendor"] == 0


def test_a_checkpoint_resumes_without_a_request(tmp_path):
    llm = answering(json.dumps(INVOICE), texts([INVOICE, INVOICE | {"total": 1}]))
    uq, path = BlackBoxUQ(llm, nli=WordComparer()), tmp_path / "checkpoint"
    first = uq.generate_and_score_sync(["Extract it."], 4, checkpoint=path)
    llm.calls.clear()
    again = uq.generate_and_score_sync(["Extract it."], 4, checkpoint=path)
    assert llm.calls == [] and again[0].fields == first[0].fields and again[0].confidence == 0.5


@pytest.mark.parametrize(("total", "passes"), [(120, True), (12, False)])
def test_adaptive_sampling_stops_early_on_the_right_side(total, passes):
    llm = answering(json.dumps(INVOICE), texts([INVOICE | {"total": total}]))
    uq = BlackBoxUQ(llm, nli=WordComparer())
    [row] = uq.generate_and_score_sync(["Extract it."], 10, adaptive=True, threshold=0.5)
    assert row.num_samples < 10 and (row.confidence >= 0.5) == passes
    assert confidences(row)["total"] == passes


@pytest.mark.parametrize("seed", range(5))
def test_the_row_is_as_confident_as_its_weakest_field(seed):
    draw = random.Random(seed)

    def order():
        items = [{"sku": f"A{n}", "count": draw.choice([1] * 6 + [2])} for n in range(4)]
        return {"items": draw.sample(items, draw.choice([4, 4, 4, 3])), "paid": draw.random() < 0.9}

    [row] = scored(*(order() for _ in range(7)), "No idea.")
    assert row.confidence == pytest.approx(min(confidences(row).values()))


class Invoice(BaseModel):
    """An invoice."""

    vendor: str
    total: float


@pytest.mark.parametrize("method", ["function_calling", "json_schema"])
def test_structured_output_has_the_same_paths_by_any_method(method):
    def script(body, sample):
        values = {"vendor": "Acme", "total": 12 if sample in (0, 1, 2) else 120}
        return call("Invoice", **values) if body.get("tools") else json.dumps(values)

    with Server(replying(script)) as server:
        llm = server.chat_openai()
        uq = BlackBoxUQ(llm.with_structured_output(Invoice, method=method), nli=WordComparer())
        assert confidences(uq("Extract it.")) == {"vendor": 1, "total": 0.4}
        guard = Guardrail(BlackBoxUQ(llm, nli=WordComparer()), 0.5, on_reject="annotate")
        reply = guard.with_structured_output(Invoice, method=method, include_raw=True).invoke("Go.")
    report = reply["raw"].response_metadata["uq"]
    assert {f["path"]: f["confidence"] for f in report["fields"]} == {"vendor": 1, "total": 0.4}
    assert "Acme" not in json.dumps(report)


@pytest.mark.parametrize("kind", [BlackBoxUQ, WhiteBoxUQ])
@pytest.mark.parametrize(
    ("tool", "changes", "decision"),
    [
        ("send", {"body": "the report is attached here"}, "accepted"),
        ("send", {"to": "bo@example.com"}, "abstained"),
        ("send", {"amount": 50}, "abstained"),
        ("draft", {}, "abstained"),
    ],
)
def test_a_guard_compares_the_arguments_of_a_call(kind, tool, changes, decision):
    arguments = {"to": "ann@example.com", "amount": 5, "body": "here is the attached report"}

    def script(_prompt, sample):
        name, own = ("send", arguments) if sample is None else (tool, arguments | changes)
        return AIMessage("", tool_calls=[{"name": name, "args": own, "id": f"call_{sample}"}])

    llm = answering("").model_copy(update={"script": script})
    report = Guardrail(kind(llm, nli=WordComparer()), 0.5).invoke("Go.").response_metadata["uq"]
    assert report["decision"] == decision and "example.com" not in json.dumps(report)
    doubtful = [field["path"] for field in report["fields"] if field["confidence"] < 1]
    assert tool == "draft" or doubtful == [f"send.{n}" for n in changes if n != "body"]


def test_a_pleasantry_in_the_place_of_a_call_is_doubtful():
    reply = "Sure! Let me know if you need anything else."
    acts = AIMessage("", tool_calls=[{"name": "pay", "args": {"to": "Ann"}, "id": "1"}])
    [row] = BlackBoxUQ(nli=WordComparer()).score_sync(["Pay Ann."], [reply], [[acts] * 3 + [reply]])
    assert row.confidence == 0.25


@pytest.mark.parametrize("kind", [BlackBoxUQ, LongTextUQ])
def test_the_prose_around_code_does_not_decide(kind):
    talk = "Python has functions. They take arguments. They give results."
    answer = f"{talk}\n```python\n{ADD}\n```"
    renamed = "Try this:\n```python\n" + ADD.replace("(a,", "(x,").replace("a +", "x +") + "\n```"
    assert scored(answer, renamed, renamed, kind=kind)[0].confidence == 1
    wrong = answer.replace("+", "-")
    assert scored(answer, wrong, wrong, kind=kind)[0].confidence == 0


def test_an_example_in_an_explanation_is_not_its_answer():
    talk = " ".join(f"Generators have the property number {n}." for n in range(30))
    answer, sample = (f"{talk}\n```python\ndef f():\n    yield {n}\n```" for n in (1, 2))
    assert scored(answer, sample, sample, prompt="Explain generators.")[0].confidence > 0.9
    assert scored(answer, sample, sample, prompt="Write a generator.")[0].confidence == 0


@pytest.mark.parametrize(
    "body",
    [
        ADD,
        f"```python\n{ADD}\n```",
        json.dumps({"a": 0, "b": "It is here. It is big."}, indent=2),
        '```json\n{"a": 0,\n\n\n"b": 1}\n```',
    ],
)
def test_refinement_keeps_json_and_code_whole_or_leaves_nothing(body):
    def refined(answer, sample):
        [row] = scored(answer, sample, sample, kind=LongTextUQ, response_refinement=True)
        return row.refined_response

    true, false = "Ada wrote this for the team.", "Babbage checked it in Rome."
    answer = f"{true}\n\n{body}\n\n{false}"
    assert refined(answer, f"{true}\n\n{body}") == f"{true}\n\n{body}"
    assert refined(answer, answer.replace("0", "9")) == ""


def test_the_notebook_view_lists_doubtful_fields_first_as_text():
    answer = {"sure": 1, "<b>": "<script>"}
    html = scored(answer, *[answer | {"<b>": "<img>"}] * 2)[0]._repr_html_()
    fields = html[html.index(">Fields<") :]
    assert fields.index("&lt;script&gt;") < fields.index("&lt;img&gt;") < fields.index("sure")
    assert "<script>" not in html and "<img>" not in html


@pytest.mark.real_models
@pytest.mark.parametrize(
    ("key", "ours", "theirs", "agrees"),
    [
        ("note", "Payment is due within 30 days.", "Please pay within thirty days.", True),
        ("query", "height of Mount Everest", "how tall is Mount Everest", True),
        ("note", "The customer approved the refund.", "The customer refused the refund.", False),
        ("note", "The parcel was late and the manager promised a refund.", "It was late.", False),
        ("diagnosis", "fracture of the left arm", "fracture of the arm", False),
        ("query", "flights from London to Rome", "flights from Rome to London", False),
    ],
)
def test_free_text_with_the_real_nli_model(key, ours, theirs, agrees):
    [row] = scored({"id": 1, key: ours}, *[{"id": 1, key: theirs}] * 2, nli=None)
    assert row.confidence == agrees
