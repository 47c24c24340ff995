"""Telling JSON or code that is the answer from a quotation or from working."""

import pytest

from uqlm_like.evidence import Generation
from uqlm_like.parts.structured_answer import has_fields

PROGRAM = "```python\nprint(6 * 7)\n```"


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("How heavy is it?", '{"unit": "kg"}\nThe answer is 42.'),
        ("What is 6 times 7?", f"{PROGRAM}\nThe result is 42."),
        (f"What does this print?\n{PROGRAM}", f"{PROGRAM}\nIt prints 42."),
        ('What is b in {"a": 1, "b": 2}?', 'The value of b in {"a": 1, "b": 2} is 2.'),
        ("Return the area.", "```python\nprint(6 * 7)\n<answer>42</answer>\n```"),
        ("Is SELECT a FROM t safe?", "Yes, `SELECT a FROM t` is safe."),
        ('Why is {"a": 1 "b": 2} invalid?', 'In {"a": 1 "b": 2} a comma is missing.'),
    ],
)
def test_the_prose_has_the_answer(prompt, reply):
    assert not has_fields(Generation(text=reply), prompt)


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ("How many?", 'So the answer is 42.\n```json\n{"answer": 42}\n```'),
        ("How many?", 'The answer is: {"count": 42}'),
        ("How many?", 'Answer:\n```json\n{"count": 42}\n```'),
        ("How many?", '```json\n{"reasoning": "The answer is 42.", "count": 42}\n```\nDone.'),
        ("Write a program for 6 times 7.", f"{PROGRAM}\nThe result is 42."),
        ("How many users are there?", "```sql\nSELECT count(*) FROM users\n```\nIt gives 1 row."),
        ('Reply {"spam": true} or {"spam": false}.', 'It sells pills.\n{"spam": true}'),
        ('Fill in {"name": "..."}.', 'Here it is: {"name": "An'),
        (f"Fix this.\n{PROGRAM}", PROGRAM),
    ],
)
def test_the_json_or_code_is_the_answer(prompt, reply):
    assert has_fields(Generation(text=reply), prompt)
