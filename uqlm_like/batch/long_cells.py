"""Text that is too long for a spreadsheet's cell goes on in `name (2)`, `name (3)` and so on."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from uqlm_like.batch.source import Source
from uqlm_like.errors import InputError

MOST_CELL_CHARACTERS = 32_767
PART_SIZES = tuple(MOST_CELL_CHARACTERS >> halvings for halvings in range(4))
"""Every part but the last has one of these lengths. Escapes and emoji need the shorter ones."""


def with_parts_joined(source: Source) -> Source:
    """The rows with each long text back in one column."""
    continues = _continuations(source)
    if not continues:
        return source

    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, row in source.rows():
            for column, earlier in reversed(continues.items()):
                if part := row.pop(column, None):
                    row[earlier] += part
            yield number, row

    headings = {name: heading for name, heading in source.headings.items() if name not in continues}
    return replace(source, rows=rows, headings=headings)


def _continuations(source: Source) -> dict[str, str]:
    """Each column that goes on where another is full, with that other column.

    People also name columns so. Theirs are told apart because the cells before them are not full.
    """
    named: dict[str, str] = {}
    first, earlier, count = "", "", 0
    for column in source.headings:
        if count and re.fullmatch(rf"{re.escape(first)} \({count + 1}\)(_\d+)?", column):
            named[column], count = earlier, count + 1
        else:
            first, count = column, 1
        earlier = column
    after_full: set[str] = set()
    after_other: dict[str, int] = {}
    for number, row in source.rows() if named else ():
        for column, earlier in named.items():
            before, part = row.get(earlier), row.get(column)
            if part is None or part == "":
                continue
            if isinstance(part, str) and isinstance(before, str) and len(before) in PART_SIZES:
                after_full.add(column)
            else:
                after_other.setdefault(column, number)
    for column, number in after_other.items():
        if column in after_full:
            raise InputError(
                f"{column!r} goes on with the long texts of {named[column]!r}, but in "
                f"{source.unit} {number} that cell is not full. Undo the edit there, or rename "
                f"{column!r} if it is a column of its own."
            )
    return {column: earlier for column, earlier in named.items() if column in after_full}
