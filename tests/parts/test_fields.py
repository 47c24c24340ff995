"""Comparing JSON and tool calls field by field, without a model."""

import json
import random

import pytest

from uqlm_like.errors import InputError, Unscorable
from uqlm_like.evidence import DIFFERENT, SAME, Evidence, Generation, Parts, Relation
from uqlm_like.parts.field_comparison import FieldComparison
from uqlm_like.parts.field_paths import checked_paths, parse_path, path_text
from uqlm_like.parts.fields import AnswerFields
from uqlm_like.parts.structure import structure_of
from uqlm_like.scorers.fields import scored_fields

NEUTRAL = Relation(entails=False, entailment=0.0, contradiction=0.0)
ANIMALS = ["cow", "goat", "horse", "sheep", "donkey", "goose", "rabbit", "pony"]


def reply(value):
    if isinstance(value, Generation):
        return value
    return Generation(text=value if isinstance(value, str) else json.dumps(value))


def calls(*named):
    listed = [{"args": arguments, "name": name} for name, arguments in named]
    return Generation(text=json.dumps(listed), is_tool_call=True)


def comparison(answer, reference, prompt="", fields=()):
    answer_fields = AnswerFields(structure_of(reply(answer)), fields)
    return FieldComparison(answer_fields, reply(reference), prompt)


def checked(answer, *references, prompt="", fields=()):
    """The fields by path, where the comparer takes any two texts to mean the same."""
    comparisons = [comparison(answer, other, prompt, fields) for other in references]
    agreements = [each.agreement(dict.fromkeys(each.text_pairs, SAME)) for each in comparisons]
    answer = reply(answer).replace(parts=Parts(shape="fields", wanted=tuple(fields)))
    found = scored_fields(Evidence(prompt=prompt, answer=answer), [agreements], reads_tokens=False)
    return {field.path: field for field in found}


def disputed(*answers, **options):
    fields = checked(*answers, **options).values()
    return [field.path for field in fields if field.counts and field.confidence < 1]


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("total", 12, 12.0),
        ("total", "$1,200.50", 1200.5),
        ("total", "7", 7),
        ("discount", "15%", 15),
        ("due", "2024-03-05", "March 5, 2024"),
        ("at", "2024-03-05T10:00:00Z", "2024-03-05T11:00:00.000+01:00"),
        ("status", "PAID", "paid"),
        ("vendor", "Acme  Corp.", "ACME Corp"),
        ("to", "Ann@Example.com", "ann@example.com"),
        ("iban", "DE89 3704 0044", "DE8937040044"),
        ("order_id", 42, "42"),
        ("query", "SELECT a FROM t WHERE b > 1", "select a from t where b>1"),
        ("input", '{"a": 1, "b": 2.0}', '{"b":2,"a":1}'),
        ("items", [], []),
        ("price", "12.50", "12.5"),
        ("vendor", "Acme, Inc.", "Acme Inc"),
        ("name", "O\u2019Brien", "O'Brien"),
        ("due", "2024-03-05", "2024-03-05T00:00:00"),
        ("due", "Tuesday, March 5, 2024", "05-Mar-2024"),
        ("input", "2 + 3", "2+3"),
        ("items", ["pen", "ink"], ["ink", "pen"]),
        ("key_points", ["Sales rose", "Costs fell"], ["Costs fell", "Sales rose"]),
        ("sales_by_region", [{"n": 1}, {"n": 2}], [{"n": 2}, {"n": 1}]),
        ("ratio", float("nan"), float("nan")),
    ],
)
def test_values_that_are_equal(key, first, second):
    compared = comparison({key: first}, {key: second})
    assert compared.text_pairs == [] and compared.agreement({}).support == 1


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("agent", "007", "7"),
        ("agent", "007", 7),
        ("total", 12, 12.01),
        ("total", -5, 5),
        ("total", "(500)", "500"),
        ("total", "$18", "€18"),
        ("total", 10**20, 10**20 + 1),
        ("total", 0, None),
        ("total", 1, True),
        ("total", "", None),
        ("version", "1.10", "1.1"),
        ("due", "2024-03-05", "2024-05-03"),
        ("due", "5 March 2024 at noon", "6 March 2024 at noon"),
        ("at", "2024-03-05T10:00:00Z", "2024-03-05T11:00:00Z"),
        ("at", "2024-03-05T10:00:00+01:00", "2024-03-05T10:00:00+02:00"),
        ("account", "1234 5678", "1234 5687"),
        ("x", "aB3dE", "Ab3De"),
        ("x", "/tmp/Data", "/tmp/data"),
        ("x", "open", "opened"),
        ("x", "Acme Holdings Ltd", "Acme Holding Ltd"),
        ("x", "张三丰", "张三峰"),
        ("to", "the whole sales team", "all of the sales staff"),
        ("note", "Pay to account 4471 today", "Pay to account 4417 today"),
        ("note", "Write to ann@a.com about it", "Write to ann@b.com about it"),
        ("note", "Send it to Jon Smith", "Send it to John Smith"),
        ("query", "SELECT a FROM t WHERE b > 1", "SELECT a FROM t WHERE b >= 1"),
        ("input", "rm -r the old files", "rm -f the old files"),
        ("input", '{"to": "ann smith", "sum": 5}', '{"to": "bob smith", "sum": 5}'),
        ("content", "a,b\n1,2\n3,4\n5,6 x", "a,b\n1,2\n3,4\n5,6 x\n7,8"),
        ("items", [], {}),
        ("betrag", "1.200", 1.2),
        ("account", "-500", "500"),
        ("paid_by_card", "12.50", "1250"),
        ("section", "3.10", "3.1"),
        ("due", "Tuesday, March 5, 2024", "Monday, March 5, 2024"),
        ("link", "https://example.com/aB3x", "https://example.com/Ab3X"),
        ("input", '{"force": 1}', '{"force": true}'),
        ("query", "delete from users", "delete from user"),
        ("x", "take hydroxyzine at night", "take hydralazine at night"),
        ("items", [1, 2], [2, 1]),
        ("tags", ["PER", "O", "O"], ["O", "O", "PER"]),
        ("moves", [{"n": 1}, {"n": 2}], [{"n": 2}, {"n": 1}]),
        ("results", [{"spam": True}, {"spam": False}], [{"spam": False}, {"spam": True}]),
        ("items", [], [1]),
    ],
)
def test_values_that_never_agree_by_meaning(key, first, second):
    compared = comparison({key: first}, {key: second})
    assert compared.text_pairs == [] and compared.is_disputed


def test_a_long_text_is_judged_only_by_its_sentences_that_differ():
    shared = " ".join(f"The {animal} sleeps in its own corner of the barn." for animal in ANIMALS)
    ours, theirs = f"{shared} Sales rose last year.", f"{shared} Sales fell last year."
    compared = comparison({"summary": ours}, {"summary": theirs})
    neighbour, pair = compared.text_pairs
    assert "pony" in neighbour[1] and pair == ("Sales fell last year.", "Sales rose last year.")
    assert compared.agreement({neighbour: SAME, pair: DIFFERENT}).support == 0
    assert compared.agreement({neighbour: SAME, pair: NEUTRAL}).support == 1
    assert comparison({"summary": f"{ours} It cost $500."}, {"summary": ours}).is_disputed


@pytest.mark.parametrize(("tool", "agrees"), [("web_search", True), ("delete_emails", False)])
def test_only_a_tool_that_reads_may_get_a_broader_query(tool, agrees):
    ours, theirs = "offers from shops", "old offers from shops"
    compared = comparison(calls((tool, {"query": ours})), calls((tool, {"query": theirs})))
    assert compared.agreement({(theirs, ours): SAME, (ours, theirs): NEUTRAL}).support == agrees


def test_digits_beyond_a_float_count():
    assert disputed('{"a": 0.10000000000000000001}', '{"a": 0.1}') == ["a"]


@pytest.mark.parametrize(
    ("forward", "back", "in_json", "in_call"),
    [
        (SAME, SAME, True, True),
        (SAME, NEUTRAL, True, False),
        (SAME, DIFFERENT, False, False),
        (NEUTRAL, NEUTRAL, False, False),
    ],
)
def test_free_text_agrees_by_meaning(forward, back, in_json, in_call):
    first, second = "pay within 30 days", "due in thirty days"
    relations = {(first, second): forward, (second, first): back}
    compared = comparison({"note": first}, {"note": second})
    assert sorted(compared.text_pairs) == sorted(relations)
    assert compared.agreement(relations).support == in_json
    compared = comparison(calls(("f", {"x": first})), calls(("f", {"x": second})))
    assert compared.agreement(relations).support == in_call


@pytest.mark.parametrize(("key", "agrees"), [("note", True), ("diagnosis", False)])
def test_only_a_text_for_a_reader_may_say_more_than_the_sample(key, agrees):
    ours, theirs = "fracture of the left arm", "fracture of the arm"
    relations = {(ours, theirs): SAME, (theirs, ours): NEUTRAL}
    assert comparison({key: ours}, {key: theirs}).agreement(relations).support == agrees


def test_each_field_has_its_support_and_the_other_values():
    text = 'Here: {"items": [{"name": "pen", "price": 2.5}]}'
    other = {"items": [{"name": "pen", "price": 3}]}
    fields = checked(text, text, other, "I cannot say.", '{"items": [', {"items": None})
    price = fields["items[0].price"]
    assert (price.value, price.confidence) == (2.5, 1 / 5)
    assert price.alternatives == [3, None]


@pytest.mark.parametrize(
    ("answer", "sample", "paths"),
    [
        ({"a": 1, "b": 2}, {"a": 1}, ["b"]),
        ({"a": 1}, {"a": 1, "b": {"c": 2}}, ["b"]),
        ({"a": 1, "b": None}, {"a": 1, "b": {"c": 2}}, ["b"]),
        ({"a": [{"n": 1}]}, {"a": [{"n": 2}, {"n": 1}]}, ["a[1]"]),
        ({"a": [{"n": 2}, {"n": 1}]}, {"a": [{"n": 1}]}, ["a[0].n"]),
        ({"a": [{"n": 1}, {"n": 1}]}, {"a": [{"n": 1}]}, ["a[1].n"]),
        ({"a": list("wxyz")}, {"a": list("xyz")}, ["a[0]"]),
        ({"a": 1}, [{"a": 1}], ["a"]),
        ({}, {"a": 1}, ["$"]),
        ({"point": [1, 2]}, {"point": [2, 1]}, ["point[0]", "point[1]"]),
        (["a", "b"], ["b", "a"], ["[0]", "[1]"]),
        ({"tags": ["a", "b"]}, {"tags": ["b", "a"]}, []),
        (
            {"ranking": [{"n": 1}, {"n": 2}]},
            {"ranking": [{"n": 2}, {"n": 1}]},
            ["ranking[0].n", "ranking[1].n"],
        ),
    ],
)
def test_missing_extra_and_reordered(answer, sample, paths):
    assert disputed(answer, sample) == paths


def test_a_prompt_can_ask_for_a_ranking():
    answer = [{"n": 1}, {"n": 2}]
    assert disputed(answer, answer[::-1], prompt="What sort of order is this?") == []
    assert disputed(answer, answer[::-1], prompt="He has the rank of major.") == []
    assert disputed(answer, answer[::-1], prompt="Please sort this out.") == []
    for prompt in ("Rank these.", "Give a ranking of them.", "From most to least relevant."):
        assert disputed(answer, answer[::-1], prompt=prompt) == ["[0].n", "[1].n"]


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_records_dispute_only_what_was_changed(seed):
    draw = random.Random(seed)
    items = [{"sku": f"A{i}", "count": draw.randint(1, 3), "price": i + 0.5} for i in range(30)]
    changed = {index: draw.choice(["sku", "count", "price"]) for index in draw.sample(range(30), 9)}
    sample = [item | {changed[i]: 999} if i in changed else item for i, item in enumerate(items)]
    draw.shuffle(sample)
    assert disputed(items, sample) == [f"[{index}].{changed[index]}" for index in sorted(changed)]


@pytest.mark.parametrize(
    ("answer", "left_out"),
    [
        ({"reasoning": "Add them.", "answer": 5}, ["reasoning"]),
        ({"chainOfThought": ["Add them."], "total": 5}, ["chainOfThought[0]"]),
        (
            {"label": "spam", "reason": "It sells pills.", "confidence": 0.9},
            ["reason", "confidence"],
        ),
        (
            {"steps": [{"text": "Add them up.", "result": 5}], "final_answer": 5},
            ["steps[0].text", "steps[0].result"],
        ),
        (
            {"Herleitung": "Man zählt erst die Äpfel und dann die Birnen.", "Antwort": 5},
            ["Herleitung"],
        ),
        ({"patient": "Ann", "explanation_of_benefits": [{"paid": 10}]}, []),
        ({"model": "large", "reasoning": {"effort": "high"}}, []),
        ({"title": "Soup", "steps": ["Boil the water first."]}, []),
        ({"refund": True, "reason": "damaged"}, []),
        ({"term": "Rayleigh", "explanation": "Light is scattered by the air."}, []),
        ({"success": True, "solution": "Restart the router first."}, []),
        ({"category": "soup", "vegan": True, "steps": ["Boil the water first."]}, []),
        ({"name": "Ann", "age": 50, "insured": True, "reason": "Chest pain since Monday."}, []),
        ({"status": "ok", "reasoning": {"answer": 42}}, []),
        ({"reasoning": "So it is 42.", "answer": ""}, []),
        ({"employee": "Ann", "amount": 5, "justification": "Dinner with a client."}, []),
        ({"answer": "yes", "delivery": "Leave it at the back door of the house."}, []),
        ({"explanation": "Light is scattered.", "confidence_score": 0.9}, ["confidence_score"]),
        ({"thought": "I should look it up.", "query": "boiling point"}, ["thought"]),
        ({"explanation": "Light is scattered by the air."}, []),
        ({"answer": 5, "note": "This note is long, and it is no reasoning at all."}, []),
    ],
)
def test_reasoning_beside_an_answer_does_not_count(answer, left_out):
    assert [path for path, field in checked(answer).items() if not field.counts] == left_out


def test_reasoning_is_not_put_to_a_model_unless_it_is_named():
    answers = {"reasoning": "I add them up", "a": 5}, {"reasoning": "I take the sum", "a": 5}
    assert comparison(*answers).text_pairs == []
    assert len(comparison(*answers, fields=["reasoning"]).text_pairs) == 2
    assert disputed({"a": 5}, answers[0]) == disputed(answers[0], {"a": 5}) == []


@pytest.mark.parametrize(
    ("fields", "paths"),
    [
        (["total"], ["total"]),
        (["total", "discount"], ["total"]),
        (["items[*].price"], ["items[0].price", "items[1].price", "items[2]"]),
        (["items.price"], ["items[0].price", "items[1].price", "items[2]"]),
        (["items[1]"], ["items[1].name", "items[1].price"]),
    ],
)
def test_fields_names_what_counts(fields, paths):
    items = [{"name": name, "price": 1} for name in "abc"]
    found = checked({"total": 2, "items": items[:2]}, {"total": 2, "items": items}, fields=fields)
    assert [path for path, field in found.items() if field.counts] == paths


def test_mistaken_fields_are_named():
    structure = structure_of(reply({"total": 1, "tax": 2}))
    with pytest.raises(Unscorable, match=r"'totl'.*'total'"):
        AnswerFields(structure, ["tax", "totl"]).check_wanted()
    with pytest.raises(Unscorable, match="its fields are total, tax"):
        AnswerFields(structure, ["sum"]).check_wanted()
    for wrong in ([], [""], ["a..b"], ["a[x]"], [3]):
        with pytest.raises(InputError, match="`fields`"):
            checked_paths(wrong)


@pytest.mark.parametrize("path", [("a", 0, "b"), (0, 1), ("a.b", "c d"), ("", 'x"]')])
def test_a_path_reads_back(path):
    assert parse_path(path_text(path)) == path


def test_tool_calls():
    pay, look = ("pay", {"to": "Ann", "amount": 5}), ("look", {})
    other = ("pay", {"to": "Bo", "amount": 7})
    assert disputed(calls(pay, look, other), calls(look, other, pay)) == []
    assert disputed(calls(pay), calls(("pay", {"to": "Ann", "amount": 50}))) == ["pay.amount"]
    assert disputed(calls(pay), calls(("lend", pay[1]))) == ["pay.to", "pay.amount", "lend"]
    assert disputed(calls(pay), calls(pay, other)) == ["pay[1]"]
    assert disputed(calls(look), "Let me look.") == ["look"]
    assert disputed(calls(pay), calls(other), fields=["amount"]) == ["pay.amount"]
    assert disputed(calls(pay), calls(pay, look), fields=["pay.amount"]) == ["look"]
    with pytest.raises(Unscorable, match="not valid JSON"):
        structure_of(calls(("pay", '{"to": "An')))


def test_code_is_one_field():
    fields = checked("```python\nprint(a+1)\n```", "print(a + 1)", "```py\nprint(a+2)\n```", "No.")
    assert fields["code"].confidence == 1 / 3
    assert fields["code"].alternatives == ["print(a+2)"]
