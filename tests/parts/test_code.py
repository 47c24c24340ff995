"""Code is compared by its parse."""

import logging

import pytest

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Generation
from uqlm_like.parts.code import MAX_CODE_CHARACTERS, find_code, same_code
from uqlm_like.parts.structure import structure_of


def is_same(language, first, second):
    ours, theirs = (find_code(f"```{language}\n{source}\n```") for source in (first, second))
    assert ours and theirs
    assert same_code(ours, theirs) == same_code(theirs, ours)
    return same_code(ours, theirs)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "SELECT name FROM users WHERE age > 30",
            "select Name\n  from USERS -- all\nwhere age>30;",
        ),
        ("SELECT a FROM t WHERE x = 1 AND y < 2", "SELECT a FROM t WHERE (2 > y) AND 1 = x"),
        ("SELECT u.name FROM users u WHERE u.age > 3", "SELECT name FROM users WHERE age > 3"),
        (
            "SELECT u.name FROM users AS u JOIN orders o ON o.user_id = u.id",
            "SELECT users.name FROM users INNER JOIN orders ON users.id = orders.user_id",
        ),
        (
            "SELECT city, COUNT(*) AS n FROM t GROUP BY 1 HAVING n > 2 ORDER BY n ASC",
            "SELECT city, count(*) FROM t GROUP BY city HAVING COUNT(*) > 2 ORDER BY COUNT(*)",
        ),
        (
            "SELECT SUM(total) AS total FROM t GROUP BY a ORDER BY total",
            "SELECT SUM(total) AS s FROM t GROUP BY a ORDER BY s",
        ),
        (
            "WITH big AS (SELECT a, SUM(b) AS s FROM t GROUP BY a) SELECT a FROM big WHERE s > 1",
            "WITH x AS (SELECT a, SUM(b) n FROM t GROUP BY a) SELECT q.a FROM x q WHERE q.n > 1",
        ),
        (
            "SELECT a FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.id = t.id)",
            "SELECT x.a FROM t x WHERE EXISTS (SELECT 1 FROM u y WHERE x.id = y.id)",
        ),
        ("SELECT z FROM (SELECT a + 1 AS z FROM t) q", "SELECT r.w FROM (SELECT a + 1 w FROM t) r"),
        ("SELECT `name` FROM t WHERE a != 1", "SELECT name FROM t WHERE a <> 1"),
        ("SELECT [name] FROM t", "SELECT name FROM t"),
        ("SELECT a FROM t WHERE b IN (1, 2)", "SELECT a FROM t WHERE b IN (2, 1)"),
        ("DELETE FROM users WHERE users.id = 3", "delete from users where id = 3"),
        ("UPDATE users u SET a = 1 WHERE u.id = 3", "UPDATE users SET a = 1 WHERE id = 3"),
    ],
)
def test_sql_that_only_looks_different(first, second):
    assert is_same("sql", first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("SELECT a FROM t WHERE b > 3", "SELECT a FROM t WHERE b >= 3"),
        ("SELECT a FROM t WHERE b > 3", "SELECT a FROM t WHERE 3 > b"),
        ("SELECT a FROM t WHERE b = 'Paris'", "SELECT a FROM t WHERE b = 'paris'"),
        ("SELECT a FROM t WHERE b = 0", "SELECT a FROM t WHERE b = '0'"),
        ("SELECT a FROM t WHERE b = TRUE", "SELECT a FROM t WHERE b = FALSE"),
        ("SELECT a FROM t WHERE b IS NULL", "SELECT a FROM t WHERE b IS NOT NULL"),
        ("SELECT x.a FROM users x", "SELECT x.a FROM orders x"),
        ("SELECT a, b FROM t", "SELECT b, a FROM t"),
        ("SELECT a FROM t", "SELECT DISTINCT a FROM t"),
        ("SELECT a FROM t ORDER BY a", "SELECT a FROM t ORDER BY a DESC"),
        ("SELECT a FROM t ORDER BY a, b", "SELECT a FROM t ORDER BY b, a"),
        ("SELECT a FROM t WHERE a AND (b OR c)", "SELECT a FROM t WHERE a AND b OR c"),
        ("SELECT (a + b) * c FROM t", "SELECT a + b * c FROM t"),
        ("SELECT * FROM a JOIN b ON a.i = b.i", "SELECT * FROM a LEFT JOIN b ON a.i = b.i"),
        ("SELECT e.n FROM p e JOIN p m ON e.b = m.i", "SELECT m.n FROM p e JOIN p m ON e.b = m.i"),
        ("SELECT -a AS a FROM t ORDER BY a", "SELECT -a AS b FROM t ORDER BY a"),
        ("SELECT -a AS a FROM t ORDER BY a", "SELECT -a AS a FROM t ORDER BY t.a"),
        ("SELECT a AS x, b AS y FROM t WHERE x > 1", "SELECT a AS y, b AS x FROM t WHERE x > 1"),
        (
            "SELECT x FROM (SELECT a AS x, b AS y FROM t) q",
            "SELECT x FROM (SELECT a AS y, b AS x FROM t) q",
        ),
        (
            "WITH a AS (SELECT * FROM a) SELECT * FROM a",
            "WITH b AS (SELECT * FROM b) SELECT * FROM b",
        ),
        ("SELECT a FROM t UNION SELECT a FROM u", "SELECT a FROM t UNION ALL SELECT a FROM u"),
        ("UPDATE t SET a = b", "UPDATE t SET b = a"),
        ("CREATE VIEW v AS SELECT a AS x FROM t", "CREATE VIEW v AS SELECT a AS y FROM t"),
        ("SELECT 1; DROP TABLE t", "SELECT 1"),
    ],
)
def test_sql_with_another_meaning(first, second):
    assert not is_same("sql", first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("def add(a, b):\n    return a + b", 'def add(x,y):\n  "Sum."\n  return (x+y)  # done'),
        (
            "total = 0\nfor x in xs:\n    total += x\nprint(total)",
            "s = 0\nfor i in xs: s += i\nprint(s)",
        ),
        ("import numpy as np\nprint(np.pi)", "import numpy\nprint(numpy.pi)"),
        ("f = [x * 2 for x in x]", "f = [y * 2 for y in x]"),
        ("def f(a):\n    return lambda b: a - b", "def f(b):\n    return lambda a: b - a"),
        ("try:\n    f()\nexcept E as e:\n    g(e)", "try:\n    f()\nexcept E as err:\n    g(err)"),
        ("def f(a):\n    return a\n\n# Example usage:\nprint(f(3))", "def f(a):\n    return a"),
    ],
)
def test_python_that_only_looks_different(first, second):
    assert is_same("python", first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("def f(a, b):\n    return a - b", "def f(a, b):\n    return b - a"),
        ("def f(a):\n    return a < 1", "def f(a):\n    return a <= 1"),
        ("def f(a):\n    return a / 2", "def f(a):\n    return a / 2.0"),
        ("def f(a):\n    return min(a)", "def f(a):\n    return max(a)"),
        ("for x in xs:\n    f(x)\n    g()", "for x in xs:\n    f(x)\ng()"),
        ("def save(a):\n    pass", "def load(a):\n    pass"),
        ("debug = True", "verbose = True"),
        ("users = users.dropna()", "orders = orders.dropna()"),
        (
            "def f(a, b):\n    return a - b\nf(a=1, b=2)",
            "def f(b, a):\n    return b - a\nf(a=1, b=2)",
        ),
        ("class A:\n    x = 1\n    y = x", "class A:\n    z = 1\n    y = z"),
        ("def f():\n    global a\n    a = 1", "def f():\n    global b\n    b = 1"),
        ("def f(n=n):\n    return n", "def f(m=m):\n    return m"),
        ("import a as x, b as y\nx.f(y)", "import a as y, b as x\nx.f(y)"),
        ("print(x and x.y)", "print(x.y and x)"),
        ("if a:\nb(\n  c", "if a:\n  b(\n  c"),
    ],
)
def test_python_with_another_meaning(first, second):
    assert not is_same("python", first, second)


@pytest.mark.parametrize(
    ("language", "first", "second", "expected"),
    [
        ("js", "function f(a){return a+1;}", "// add\nfunction f(a) {\n  return a + 1;\n}", True),
        ("js", "f(a + 1)", "f(a - 1)", False),
        ("js", "f('a  b')", "f('a b')", False),
        ("js", "f('http://a')", "f('http://b')", False),
        ("c", "#include <a.h>\nint x;", "#include <b.h>\nint x;", False),
        ("c", "int x = 1; /* one */", "int x=1;", True),
        ("css", "a{color:red;}", "a {\n  color: red;\n}", True),
        ("css", "a .b { color: red; }", "a.b { color: red; }", False),
        ("bash", "# list\nls  -l /tmp\n", "ls -l /tmp", True),
        ("bash", "rm -r $DIR/x", "rm -r $DIR /x", False),
        ("bash", "echo a\nb", "echo a b", False),
        ("yaml", "a:\n  b: 1\n  c: 2", "a:\n    b: 1\n    c: 2  # two", True),
        ("yaml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2", False),
        ("no-such-language", "say  1", "say 1", True),
        ("no-such-language", "say 1", "say 2", False),
    ],
)
def test_other_languages_by_tokens(language, first, second, expected):
    assert is_same(language, first, second) is expected


@pytest.mark.parametrize(
    "text",
    [
        "SELECT name FROM users WHERE age > 30",
        "select name from users where age > 30;",
        "Sure!\n```\nSELECT name FROM users WHERE age > 30\n```\nIt lists the older users.",
        "Here is the query:\n\nSELECT name\nFROM users\nWHERE age > 30;\n\nThis lists them.",
        "The query is: SELECT name FROM users WHERE age > 30",
        "Use `SELECT name FROM users WHERE age > 30` for that.",
        "1. Run this:\n   ```SQL\n   SELECT name FROM users WHERE age > 30\n   ```",
        "```sql\nSELECT name FROM users WHERE age > 30```\nOutput:\n```text\nAnn\n```",
    ],
)
def test_the_prose_around_code_is_left_out(text):
    assert same_code(find_code(text), find_code("```sql\nSELECT name FROM users WHERE age>30\n```"))


def test_examples_of_use_and_installing_are_left_out():
    chatty = (
        "```bash\npip install numpy\n```\nThen:\n```python\ndef f(a):\n    return a\n```\n"
        "For example:\n```python\nprint(f(1))\n```"
    )
    assert same_code(find_code(chatty), find_code("def f(b):\n    return b"))


def test_every_other_block_counts():
    first, second = (f"```bash\ncd a\n```\nThen:\n```bash\nrm {name}\n```" for name in "xy")
    assert not same_code(find_code(first), find_code(second))


@pytest.mark.parametrize(
    "text",
    [
        "Paris",
        "x = 5",
        "Select one from them",
        "With pleasure, I can help.",
        "import duties are high",
        "for example (a); or b",
        "Call `sorted` on it.",
        "DROP IT",
        "Let us add up the columns. " * 20 + "\n```\n 12\n+30\n```\nSo it is 42.",
    ],
)
def test_prose_is_not_code(text):
    assert find_code(text) == []


def test_code_is_never_run_or_logged(tmp_path, caplog, recwarn):
    source = f"open({str(tmp_path / 'made')!r}, 'w').write('\\d')"
    with caplog.at_level(logging.DEBUG):
        assert is_same("python", source, source + "  # again")
        assert not is_same("sql", "SHOW secret things", "SHOW other things")
    assert not list(tmp_path.iterdir()) and not caplog.records and not recwarn.list


@pytest.mark.parametrize("language", ["python", "sql"])
def test_code_too_deep_to_parse_is_compared_by_tokens(language):
    first, second = (f"SELECT({'(' * 2000}{digit}{')' * 2000})" for digit in "12")
    assert is_same(language, first, first + " ") and not is_same(language, first, second)


def test_code_that_is_cut_off_or_too_long_has_a_reason():
    with pytest.raises(Unscorable, match="cut off"):
        structure_of(Generation(text="```python\ndef f(a):\n    return a", truncated=True))
    with pytest.raises(Unscorable, match="50,000 characters"):
        structure_of(Generation(text=f"```c\n{'x;' * MAX_CODE_CHARACTERS}\n```"))


@pytest.mark.parametrize(
    ("language", "first", "second", "agrees"),
    [
        (
            "sql",
            "DELETE FROM t WHERE a = ? AND b = ?",
            "DELETE FROM t WHERE b = ? AND a = ?",
            False,
        ),
        ("sql", "DELETE FROM t WHERE a = ? AND b = 1", "DELETE FROM t WHERE b = 1 AND a = ?", True),
        (
            "sql",
            "SELECT SUM(c) FROM t GROUP BY a, b WITH ROLLUP",
            "SELECT SUM(c) FROM t GROUP BY b, a WITH ROLLUP",
            False,
        ),
        ("python", "import os\nimport re\nf()", "import re\nimport os\nf()", True),
        ("python", "from a import *\nfrom b import *", "from b import *\nfrom a import *", False),
        (
            "python",
            "from a import f\nfrom b import f\nf()",
            "from b import f\nfrom a import f\nf()",
            False,
        ),
        ("c", "x = a++ + b;", "x = a + ++b;", False),
        ("c", "x = a++ + b;", "x=a++ +b;", True),
    ],
)
def test_where_order_and_spacing_are_the_meaning(language, first, second, agrees):
    ours, theirs = (find_code(f"```{language}\n{source}\n```") for source in (first, second))
    assert same_code(ours, theirs) == agrees
