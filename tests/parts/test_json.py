"""Finding and parsing the JSON in an answer."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Generation
from uqlm_like.parts.json_parser import MAX_DEPTH, BrokenJSON, JSONParser
from uqlm_like.parts.structure import is_structured, structure_of

PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8)
VALUES = st.recursive(
    PLAIN,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=8,
)
LONG = "This sentence only takes up room. " * 12


def data_in(text):
    found = structure_of(Generation(text=text))
    return found.root.to_python() if found and found.kind == "json" else None


@settings(max_examples=60, derandomize=True, deadline=None)
@given(VALUES, st.sampled_from([None, 2]), st.booleans())
def test_the_parser_agrees_with_the_standard_one(value, indent, ensure_ascii):
    text = json.dumps({"key": value}, indent=indent, ensure_ascii=ensure_ascii)
    assert data_in(text) == {"key": value}
    start, end = JSONParser(text).parse(0).value["key"].span
    assert (
        json.loads(text[start - 1 : end + 1] if isinstance(value, str) else text[start:end])
        == value
    )


def test_every_beginning_of_a_value_is_cut_off():
    text = '{"a": [-1.5e3, true, null, "x\\"y"], "b": {"c": {}}, "d": [{"e": 1}]}'
    for length in range(1, len(text)):
        with pytest.raises(BrokenJSON, match="cut off"):
            JSONParser(text[:length]).parse(0)
        with pytest.raises(Unscorable, match="cut off"):
            data_in(text[:length])


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1}',
        '\ufeff{"a": 1}',
        '```json\n{"a": 1}\n```',
        '```\n{"a": 1}\n```',
        '```json{"a": 1}```',
        'Here is the JSON: {"a": 1}. Anything else?',
        'See [1] and {this}:\n\n{\n  "a": 1\n}\n\nDone.',
        '结果是{"a": 1}。',
        f'{LONG}\n```JSON\n{{"a": 1}}\n```\n{LONG}',
        f'{LONG} So: <answer>{{"a": 1}}</answer>',
        'You asked for {"a": 0} or so.\n```json\n{"a": 1}\n```',
        '{"a": 1,}',
        "{'a': 1}",
        "{a: 1}",
        '{\n  "a": 1 // the total\n}',
    ],
)
def test_json_is_found(text):
    assert data_in(text) == {"a": 1}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": "two\nlines"}', {"a": "two\nlines"}),
        ('{"a": "\\$5 \\(x\\)"}', {"a": "\\$5 \\(x\\)"}),
        ('{"a": "\\ud83d\\ude00 \\ud83d"}', {"a": "\U0001f600 \ufffd"}),
        ('{"a": "see:\n```python\nimport b\n```"}', {"a": "see:\n```python\nimport b\n```"}),
        ("{'a': None, 'b': True}", {"a": None, "b": True}),
        ('{"a": 1}\n{"a": 2}', [{"a": 1}, {"a": 2}]),
        ("[1, 2]", [1, 2]),
        ("[]", []),
        ('The tags are ["a", "b"].', ["a", "b"]),
    ],
)
def test_what_is_read(text, expected):
    assert data_in(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Paris [1].",
        "[1] Smith et al.",
        "[ ] buy milk",
        "[0, 1)",
        "[Verse 1] Hello",
        "{1, 2, 3}",
        '{"a", "b"} is the set.',
        "{x: x > 0}",
        "It is \\boxed{5}, or \\frac{1}{2}.",
        "Hello {name}!",
        f'{LONG} You write {{"a": 1}} for that. {LONG}',
        f'{LONG}\n```json\n{{"a": 1, ...}}\n```\n{LONG}',
        f"{LONG}\n[3, 5]\nSo it is 8.",
    ],
)
def test_prose_with_brackets_is_not_json(text):
    assert not is_structured(Generation(text=text))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('Sure: {"a": 1, "b": "secret', "cut off"),
        (f'{LONG} {{"a": {{"b": 1}}, "c"', "cut off"),
        ('```json\n{"a": 1, "b": [1\n```', "broken"),
        ('{"a": 1 "b": 2}', "broken"),
        ('{"a" 1}', "broken"),
        ('{"a": secret}', "broken"),
        ('{"a": 007}', "broken"),
        ('{"a": 1}, "b": 2}', "broken"),
        ('{a: secret, "b": {"c": 1}}', "broken"),
        ('{"a": "he said "secret" to me"}', "broken"),
        ("[" * 100_000, "64 levels"),
        ('{"a":' * (MAX_DEPTH + 1) + "1" + "}" * (MAX_DEPTH + 1), "64 levels"),
        (json.dumps([[0] * 1000] * 11), "10,000 values"),
        (json.dumps([0] * 2001), "2,000 items"),
    ],
    ids=lambda value: value[:30],
)
def test_broken_json_has_a_reason_that_does_not_quote_it(text, reason):
    with pytest.raises(Unscorable, match=reason) as raised:
        data_in(text)
    assert "secret" not in str(raised.value)
    assert is_structured(Generation(text=text))


def test_a_dictionary_in_code_is_code():
    assert structure_of(Generation(text='def f(x):\n    return {"a": x}')).kind == "code"


def test_a_postprocessor_decides_what_is_read():
    found = structure_of(Generation(text='{"a": 1, "b": 2}', processed='{"b": 2}'))
    assert found.root.to_python() == {"b": 2}
    assert structure_of(Generation(text='{"a": 1}', processed="1")) is None
