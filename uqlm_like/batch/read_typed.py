"""Parquet and xlsx, whose cells have types."""

import contextlib
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import Any

from uqlm_like.batch.cells import ErrorValue, Formatted, as_stored
from uqlm_like.batch.source import (
    HEADER_WITHIN,
    Numbered,
    Reading,
    Source,
    check_header,
    find_header,
    grid_source,
    title_note,
    width,
)
from uqlm_like.errors import InputError, unknown_name

_ROWS_A_BATCH = 256
# How a workbook spells control characters, and an underscore that would look like one.
_ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff]|FFF[EF])_")


def parquet(reading: Reading) -> Source:
    import pyarrow.parquet as pq

    schema = pq.read_schema(reading.path)
    if len(set(schema.names)) < len(schema.names):
        raise InputError("two of its columns have the same name. Rename one.")

    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        with pq.ParquetFile(reading.path, buffer_size=2**20, pre_buffer=False) as file:
            batches = file.iter_batches(_ROWS_A_BATCH, use_threads=False)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)

    return Source(rows, "row", {name: name for name in schema.names}, arrow_schema=schema)


def workbook(reading: Reading) -> Source:
    with _opened(reading, values=True) as book:
        names = [sheet.title for sheet in book.worksheets]
        shown = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if reading.sheet is not None and reading.sheet not in names:
            raise unknown_name("sheet", reading.sheet, names)
        tops = {
            name: [
                (number, [as_stored(_value(cell)) for cell in cells])
                for number, cells in itertools.islice(_cells(book, name), HEADER_WITHIN)
            ]
            for name in (shown if reading.sheet is None else [reading.sheet])
        }
    headers = {name: header for name, top in tops.items() if (header := find_header(reading, top))}
    if len(headers) > 1:
        raise InputError(f"the sheets {list(headers)} all have rows. Choose one with --sheet.")
    # Without one, the first row's names go into the message about the missing column.
    firsts = ((name, row) for name, top in tops.items() for row in top if width(row[1]))
    found = next(itertools.chain(headers.items(), firsts), None)
    if found is None:
        return grid_source([], lambda: iter(()), "row")
    name, header = found
    check_header(reading, tops[name], header, "row")
    notes = (f"The sheet is {name!r}.",) * (len(tops) > 1) + title_note(tops[name], header, "row")
    return grid_source(header[1], lambda: _body(reading, name, header[0]), "row", notes)


@contextlib.contextmanager
def _opened(reading: Reading, *, values: bool) -> Iterator[Any]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and charts, which go unread
        book = openpyxl.load_workbook(reading.path, read_only=True, data_only=values)
    with contextlib.closing(book):
        yield book


def _cells(book: Any, name: str) -> Iterator[Numbered]:
    sheet = book[name]
    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    return enumerate(sheet.iter_rows(), 1)


def _body(reading: Reading, name: str, header_row: int) -> Iterator[Numbered]:
    with contextlib.ExitStack() as stack:
        book, results = stack.enter_context(_opened(reading, values=False)), None
        for number, cells in itertools.islice(_cells(book, name), header_row, None):
            if formulas := [place for place, cell in enumerate(cells) if cell.data_type == "f"]:
                # The library gives either formulas or their results, so those take a second pass.
                results = results or _cells(
                    stack.enter_context(_opened(reading, values=True)), name
                )
                cells = next(row for other, row in results if other == number)
                for cell in (cells[place] for place in formulas):
                    if cell.value is None and cell.data_type != "str":
                        raise InputError(
                            f"cell {cell.coordinate} is a formula with no saved result. Open the "
                            "workbook in a spreadsheet and save it, or store the cell as text."
                        )
            yield number, [_value(cell) for cell in cells]


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None or isinstance(value, bool):
        return value
    if cell.data_type == "e":
        return ErrorValue(value)
    if isinstance(value, str):
        return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
    if type(value) is int and value >= 0 and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # an id that shows as 0042
    if cell.number_format.lower() not in ("general", "@"):
        return Formatted(value, cell.number_format)
    # The sum of 0.1 and 0.2 is stored as 0.30000000000000004, and shows as 0.3.
    if isinstance(value, float) and value != float(f"{value:.15g}") == float(f"{value:.11g}"):
        return Formatted(value, "General")
    return value
