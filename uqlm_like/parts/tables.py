"""Finding the records in a document: JSON, tables, CSV and runs of "key: value" lines."""

import ast
import csv
import html
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from uqlm_like.errors import Unscorable
from uqlm_like.parts.json_parser import JSONParser

_OPENING = re.compile(
    r"""(?P<json>(?:\[\s*+)?\{\s*+["']|^[ \t]*+\[\s*+["'\[])|(?P<html><table\b)"""
    r"""|(?P<document>\[?Document\((?:id=|metadata=|page_content=))""",
    re.IGNORECASE | re.MULTILINE,
)
_PAGE_CONTENT = re.compile(
    r"""page_content=('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")[^)]*+\)[,\]]?"""
)
_TABLE_END = re.compile(r"</table>|\Z", re.IGNORECASE)
_HTML_ROW = re.compile(r"<tr\b[^<>]*>", re.IGNORECASE)
_HTML_CELL = re.compile(r"<t[dh]\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_RULE = re.compile(r"[-=+|:\s]*-[-=+|:\s]*")
_KEY_VALUE = re.compile(r"([^\W\d][\w ]{0,29}): +(\S.{0,79})(?<![.!?])")
_LONGEST_HEADING = 40
_LONGEST_LINE = 10_000


class Found(NamedTuple):
    """Data, and where it stands in the document."""

    value: Any
    start: int
    end: int


def data_in(text: str) -> Iterator[Found]:
    """The data in a text, in order. What lies between is prose."""
    position = 0
    for found in _marked_up(text):
        yield from _line_records(text, position, found.start)
        yield found
        position = found.end
    yield from _line_records(text, position, len(text))


def cells_of(row: str) -> list[str]:
    """The cells of a row of a Markdown table."""
    return [cell.strip(" *`") for cell in row.strip().strip("|").split("|")]


def _marked_up(text: str) -> Iterator[Found]:
    position, parser = 0, JSONParser(text)
    while opening := _OPENING.search(text, position):
        start, position = opening.end() - len(opening[0].lstrip()), opening.end()
        try:
            if opening["html"]:
                found = _html_table(text, start)
            elif opening["document"]:
                found = _printed_document(text, start)
            else:
                found = _json(text, start, parser)
        except json.JSONDecodeError as broken:  # what lies before the break is read as prose
            position = max(position, broken.pos)
            continue
        except (ValueError, SyntaxError, RecursionError):
            return
        yield found
        position = found.end


def _json(text: str, start: int, parser: JSONParser) -> Found:
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
    except json.JSONDecodeError as broken:
        try:  # a printed Python dictionary
            node = parser.parse(start)
        except Unscorable:
            raise broken from None
        value, end = node.to_python(), node.span[1]
    return Found(value, start, end)


def _printed_document(text: str, start: int) -> Found:
    """A chain that formats its retriever's list with `str` puts `Document(...)` in the prompt."""
    content = _PAGE_CONTENT.search(text, start)
    if not content:
        raise ValueError("no page content")
    return Found(ast.literal_eval(content[1]), start, content.end())


def _html_table(text: str, start: int) -> Found:
    closing = _TABLE_END.search(text, start)
    assert closing is not None
    rows = [
        [html.unescape(_TAG.sub(" ", cell)).strip() for cell in _HTML_CELL.split(row)[1:]]
        for row in _HTML_ROW.split(text[start : closing.start()])[1:]
    ]
    return Found(_records(rows), start, closing.end())


def _records(rows: Sequence[Sequence[str]]) -> list[Any]:
    """Each row under the first one's headings."""
    if len(rows) < 2:
        return [", ".join(row) for row in rows]
    head, records = rows[0], []
    for row in rows[1:]:
        record: dict[str, str] = {}
        for place, cell in enumerate(row):
            key = (head[place] if place < len(head) else "") or "item"
            record[key] = f"{record[key]}, {cell}" if key in record else cell
        records.append(record)
    # In a table of two columns, the first row may be a fact like the others.
    return [": ".join(head), *records] if len(head) == 2 else records


def _line_records(text: str, start: int, end: int) -> Iterator[Found]:
    lines = re.compile(r".*\n|.+").finditer(text, start, end)
    for layout, group in itertools.groupby(lines, lambda line: _layout(line[0].strip())):
        run = list(group)
        own = [line[0].strip("\r\n") for line in run if not _RULE.fullmatch(line[0])]
        if layout and len(own) > 1 and (value := _read_lines(layout[0], own)):
            yield Found(value, run[0].start(), run[-1].end())


def _layout(line: str) -> tuple[str, int] | None:
    """What parts a line's cells, and how many there are where that must be the same in each row."""
    if len(line) > _LONGEST_LINE:
        return None
    if "|" in line:
        return "|", 0
    if _KEY_VALUE.fullmatch(line):
        return ":", 0
    if "\t" in line:
        return "\t", 0
    # Prose has a space after its commas.
    for mark in ";,":
        if re.search(rf"{mark}\S", line) and len(cells := _split(line, mark)) > 1:
            return mark, len(cells)
    return None


def _split(line: str, mark: str) -> list[str]:
    return next(csv.reader([line.replace("\r", " ")], delimiter=mark), [])


def _read_lines(mark: str, lines: Sequence[str]) -> Any:
    if mark == ":":
        pairs = [line.strip().split(": ", 1) for line in lines]
        record = dict(pairs)
        return record if len(record) == len(pairs) else None
    rows = [cells_of(line) if mark == "|" else _split(line, mark) for line in lines]
    return _records(rows) if max(map(len, rows[0])) <= _LONGEST_HEADING else None
