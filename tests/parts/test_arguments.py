"""What a tool would act on differently never agrees, whatever an NLI model says."""

import pytest

from tests.parts.test_fields import NEUTRAL, calls, comparison, disputed
from uqlm_like.evidence import SAME


def disputes(tool, key, first, second):
    return bool(disputed(calls((tool, {key: first})), calls((tool, {key: second}))))


@pytest.mark.parametrize(
    ("tool", "key", "first", "second"),
    [
        ("write_file", "content", "Hello World", "hello world"),
        ("write_file", "content", "build the app first", "first build the app"),
        ("write_file", "content", "a: 1\nb:\n  c: 2", "a: 1\nb:\nc: 2"),
        ("write_file", "content", "  if a:\n    b()", "if a:\n  b()"),
        ("edit", "new_string", "return the result", "return the results"),
        ("search_and_replace", "replacement", "the big car", "the large car"),
        ("shell", "input", "git push origin main", "git push origin master"),
        ("shell", "command", "rm Data", "rm data"),
        ("terminal", "query", "git push origin main", "git push origin master"),
        ("run", "script", "git push main && echo it is done", "git push next && echo it is done"),
        ("purge", "where", "age > 30 and active", "age >= 30 and active"),
        ("purge", "rule", "it is old and unread", "it is old or unread"),
        ("purge", "rule", "the age is > 30", "the age is >= 30"),
        ("delete_bucket", "name", "Prod", "prod"),
        ("google_drive_share", "file", "README", "readme"),
        ("send", "body", "Your code is aB3dE9", "Your code is Ab3De9"),
        ("delete", "file", "README", "readme"),
        ("delete", "table", "users.", "users"),
        ("pay", "amount", "500 cents", 500),
        ("pay", "amount", "5%", 5),
        ("pay", "amount", "1,200", 1200),
        ("pay", "order", "1E5", "100000"),
        ("pay", "contact", "head of the sales team", "leader of the sales team"),
        ("book", "room", "1/2", "2/4"),
        ("book", "date", "03/04/2024", "2024-03-04"),
        ("send_email", "body", "You may be eligible.", "You are eligible."),
        ("edit", "edits", [{"a": 1}, {"a": 2}], [{"a": 2}, {"a": 1}]),
    ],
)
def test_arguments_that_differ(tool, key, first, second):
    assert disputes(tool, key, first, second)
    assert disputes(tool, key, second, first)


@pytest.mark.parametrize(
    ("tool", "key", "first", "second"),
    [
        ("pay", "amount", 5, "5.00"),
        ("pay", "amount", "$5", "USD 5.00"),
        ("pay", "iban", "DE89 3704", "DE893704"),
        ("send", "to", "Ann@example.com", "ann@example.com"),
        ("purge", "filter", '{"a": 1, "b": 2}', '{"b":2,"a":1}'),
        ("weather", "city", "Paris", "paris"),
        ("book", "date", "2024-03-05", "March 5, 2024"),
        ("book", "start", "2024-03-05T10:00:00Z", "2024-03-05T11:00:00+01:00"),
        ("calculate", "expression", "2 + 3", "2+3"),
        ("write_file", "content", "import os\nx=1", "import os\nx = 1\n"),
        ("refund", "reason", "damaged item", "item damaged"),
        ("open_ticket", "title", "Printer not working", "The printer is broken"),
    ],
)
def test_arguments_that_agree(tool, key, first, second):
    assert not disputes(tool, key, first, second)
    assert not disputes(tool, key, second, first)


@pytest.mark.parametrize(("tool", "key"), [("send_email", "body"), ("find_and_delete", "query")])
def test_texts_must_entail_each_other(tool, key):
    more, less = "I accept your offer", "I have received your offer"
    for ours, theirs in ((more, less), (less, more)):
        compared = comparison(calls((tool, {key: ours})), calls((tool, {key: theirs})))
        assert not compared.agreement({(more, less): SAME, (less, more): NEUTRAL}).support
        assert compared.agreement({(more, less): SAME, (less, more): SAME}).support


@pytest.mark.parametrize(
    ("key", "value", "counts"),
    [
        ("thought", "The user wants this.", False),
        ("reasoning", "high", True),
        ("confidence", 0.9, True),
        ("explanation", "Your refund is approved.", True),
        ("reason", "Posted spam again and again.", True),
    ],
)
def test_only_thoughts_are_left_out(key, value, counts):
    others = {"user": "ann", "notify": True}
    found = disputed(calls(("act", others | {key: value})), calls(("act", others | {key: None})))
    assert found == [f"act.{key}"] * counts
