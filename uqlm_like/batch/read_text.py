"""CSV, TSV and plain lines."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from uqlm_like.batch.cells import ERROR_CODES, ErrorValue, looks_guarded, unguarded
from uqlm_like.batch.csv_doubts import Record, check_for_shifted_cells
from uqlm_like.batch.source import (
    HEADER_WITHIN,
    Numbered,
    Reading,
    Source,
    check_header,
    find_header,
    grid_source,
    is_own_output,
    title_note,
    width,
)
from uqlm_like.errors import InputError

_DELIMITERS = ",;\t|"
# With one column, no character in a line separates anything. No decoded text holds this one.
_NO_DELIMITER = "\udfff"
_FENCE = "```"  # around a table that was copied from a chat
_LONGEST_CELL = 2**31 - 1


def _top(reading: Reading) -> dict[str, list[Numbered]]:
    """The first rows as each delimiter splits them, with the lines on which they start."""
    csv.field_size_limit(_LONGEST_CELL)
    with reading.open_text() as file:
        head = list(itertools.islice(file, HEADER_WITHIN))
    tops: dict[str, list[Numbered]] = {}
    for delimiter in _DELIMITERS:
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        tops[delimiter], start = [], 1
        for cells in reader:
            tops[delimiter].append((start, cells))
            start = reader.line_num + 1
    return tops


def delimited(reading: Reading) -> Source:
    """The delimiter is the one under which the header shows an expected name."""
    tops = _top(reading)
    headers = {d: header for d, top in tops.items() if (header := find_header(reading, top))}
    # Without one, the first row's names go into the message about the missing column.
    headers = headers or {d: row for d, top in tops.items() for row in top[::-1] if width(row[1])}
    if not headers:
        return grid_source([], lambda: iter(()), "line")
    # The earliest name counts. Where one delimiter shows it to be a title, that one is right.
    named = {d: next((n for n, row in tops[d] if reading.is_header(row)), 0) for d in headers}
    delimiter = min(headers, key=lambda d: (named[d], -headers[d][0], -len(headers[d][1])))
    header = headers[delimiter]
    start, is_single = header[0], len(header[1]) == 1
    for top in tops.values() if is_single else [tops[delimiter]]:
        if header in top:
            check_header(reading, top, header, "line")
    notes = title_note(tops[delimiter], header, "line")
    if is_single:
        delimiter = _NO_DELIMITER

    def records(*, spaced: bool) -> Iterator[Record]:
        with reading.open_text() as file:
            yield from _records(itertools.islice(file, start - 1, None), start, delimiter, spaced)

    # In "id, prompt" the space belongs to the comma.
    later_names = [name for name in next(records(spaced=False)).cells[1:] if name]
    spaced = bool(later_names) and all(name.startswith(" ") for name in later_names)
    given_names = next(records(spaced=spaced)).cells
    is_ours = is_own_output(given_names)
    names = [unguarded(name, is_sure=is_ours) for name in given_names]
    is_fenced = any(row[0].startswith(_FENCE) for n, row in tops[","] if row and n < start)

    def filled_records() -> Iterator[Record]:
        for record in itertools.islice(records(spaced=spaced), 1, None):
            if width(record.cells[len(names) :]):
                raise InputError(
                    f"line {record.line} has {len(record.cells)} cells, and the header has "
                    f"{len(names)}. Put double quotes around a cell that contains {delimiter!r}."
                )
            if any(map(str.strip, record.cells)) and not (is_fenced and record.cells == [_FENCE]):
                yield record

    def value(cell: str) -> str:
        # A spreadsheet saves a failed formula as its code. In our own files, a model said it.
        if cell in ERROR_CODES and not is_ours:
            return ErrorValue(cell)
        return unguarded(cell, is_sure=is_ours)

    def body() -> Iterator[Numbered]:
        for number, cells, _ in filled_records():
            yield number, [*map(value, cells), *[""] * (len(names) - len(cells))]

    warnings = [] if is_ours else _guard_warnings(records(spaced=spaced))
    if delimiter in ",;" and not is_ours:
        warnings += check_for_shifted_cells(filled_records(), len(names), delimiter, spaced=spaced)
    return replace(grid_source(names, body, "line", notes), warnings=tuple(warnings))


def _guard_warnings(records: Iterable[Record]) -> list[str]:
    """In a file of unknown origin, an apostrophe before a formula may be a guard or a quote."""
    first: dict[str, str] = {}
    for line, cells, text in records:
        for cell in filter(looks_guarded, cells if "'" in text else ()):
            is_kept = unguarded(cell, is_sure=False) == cell
            reading = "a quotation mark, and kept" if is_kept else "a formula guard, and removed"
            first.setdefault(reading, f"{cell!r:.40} (line {line})")
    return [
        f"The first apostrophe in cells such as {example} is taken for {reading}. A CSV file "
        "cannot tell guards from quotes; xlsx and JSON Lines need no guards."
        for reading, example in first.items()
    ]


def _records(text: Iterable[str], number: int, delimiter: str, spaced: bool) -> Iterator[Record]:
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for line in text:
            taken.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Where cells need no quotes, a line such as `"Emma" is by whom?` means what it says.
            if len(taken) > 1 or delimiter not in ("\t", _NO_DELIMITER):
                raise InputError(
                    f"line {number} has a double quote that opens a cell and does not close it. "
                    'Put quotes around the whole cell, and write "" for each quote inside.'
                ) from None
            cells = taken[0].rstrip("\r\n").split(delimiter)
        yield Record(number, cells, "".join(taken))
        number += len(taken)
        taken.clear()


def lines(reading: Reading) -> Source:
    """A prompt a line; or a table, as spreadsheets save one with tabs under this extension."""
    top = [row for row in _top(reading)["\t"] if width(row[1])]
    header = find_header(reading, top)
    if header and len(header[1]) > 1:
        return delimited(reading)
    name, start = (header[1][0], header[0]) if header and header == top[0] else (None, 0)
    column = name or reading.expect[0]

    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        with reading.open_text() as file:
            for number, line in enumerate(file, 1):
                if number > start and line.strip():
                    yield number, {column: line.rstrip("\r\n")}

    return Source(rows, "line", {column: column})
