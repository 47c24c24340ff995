"""Writing a workbook in which text stays text and nothing is cut."""

import contextlib
import datetime
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from uqlm_like.batch.cells import ERROR_CODES, ErrorValue, as_text, looks_like_formula
from uqlm_like.batch.long_cells import MOST_CELL_CHARACTERS, PART_SIZES
from uqlm_like.batch.source import unused_name
from uqlm_like.errors import InputError

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
_MOST_DIGITS = 15
# What XML cannot hold or would change, and text that reads as the escape for such a character.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and the output has "
            f"{rows:,} and {columns:,}. Write .parquet, .jsonl or .csv instead."
        )


def write(path: Path, columns: Sequence[str], rows: Callable[[], Iterator[list[Any]]]) -> None:
    """Text too long for a cell goes on in further columns: `response (2)`, `response (3)`."""
    import openpyxl

    spans = [1] * len(columns)
    for row in rows():
        spans = [max(span, len(_cells(value))) for span, value in zip(spans, row, strict=True)]
    check_size(0, sum(spans))
    header = [
        unused_name(f"{name} ({part + 1})", columns) if part else name
        for name, span in zip(columns, spans, strict=True)
        for part in range(span)
    ]
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("scores")
    sheet.freeze_panes = "A2"
    try:
        sheet.append([_typed(sheet, _cells(name)[0]) for name in header])
        for row in rows():
            line: list[Any] = []
            for value, span in zip(row, spans, strict=True):
                parts = [_typed(sheet, part) for part in _cells(value)]
                line += parts + [None] * (span - len(parts))
            sheet.append(line)
    except BaseException:
        with contextlib.suppress(Exception):  # left open, it prints a traceback of its own at exit
            sheet.close()
        raise
    book.save(path)


def _cells(value: Any) -> list[Any]:
    """The value itself where a spreadsheet holds it exactly, else its text in pieces."""
    if isinstance(value, ErrorValue):
        is_exact = value in ERROR_CODES
    elif isinstance(value, int):
        is_exact = abs(value) < 10**_MOST_DIGITS
    elif isinstance(value, float):
        is_exact = math.isfinite(value)
    else:
        is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
        is_naive = is_time and getattr(value, "tzinfo", None) is None
        is_exact = is_naive and getattr(value, "year", 1900) >= 1900
    return [value] if is_exact else list(_pieces(as_text(value))) or [None]


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        for size in PART_SIZES:
            piece = _escaped(text[start : start + size])
            # An escape takes seven characters, and the limit counts an emoji as two.
            if len(piece.encode("utf-16-le")) <= 2 * MOST_CELL_CHARACTERS:
                break
        yield piece
        start += size


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _typed(sheet: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet, value)
    # The library would make the text "=1+1" a formula, and the text "#N/A" an error.
    cell.data_type = "e" if isinstance(value, ErrorValue) else "s"
    if looks_like_formula(value):
        cell.quotePrefix = True  # and this keeps it text when someone edits it
    return cell
