"""Reading a table from a file, row by row. Every command that takes a file reads it here."""

import copy
import itertools
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from uqlm_like.batch import read_json, read_text, read_typed
from uqlm_like.batch.cells import as_shown, as_stored, as_text, read_list
from uqlm_like.batch.long_cells import with_parts_joined
from uqlm_like.batch.source import Reading, Source, matching_column
from uqlm_like.errors import InputError, describe
from uqlm_like.storage import PathLike
from uqlm_like.text import bare_number

__all__ = ["PROMPT_COLUMNS", "TableFile", "read_list", "read_table"]

PROMPT_COLUMNS = ("prompt", "question", "prompts", "questions")
_READERS: dict[str, Callable[[Reading], Source]] = {
    ".csv": read_text.delimited,
    ".tsv": read_text.delimited,
    ".txt": read_text.lines,
    ".jsonl": read_json.json_lines,
    ".ndjson": read_json.json_lines,
    ".json": read_json.json_document,
    ".parquet": read_typed.parquet,
    ".xlsx": read_typed.workbook,
}


class TableFile:
    """The rows of a file that was found sound. Each loop over it reads the file again.

    A row is a dictionary with every column. Text stays text, and a cell that is absent is None.
    """

    def __init__(self, reading: Reading, source: Source) -> None:
        self.path = reading.path
        self.notes = source.notes
        """What was passed over, for the user to see."""
        self.warnings = source.warnings
        """What may have been misread."""
        self.has_nulls = source.has_nulls
        self.arrow_schema = source.arrow_schema
        """The fields of a Parquet file, for the columns whose values keep their types."""
        self._text_columns: frozenset[str] = frozenset()
        self._reading, self._source = reading, source
        self._length = 0
        # A column without a heading counts only if it has a value.
        is_used = {name: bool(heading) for name, heading in source.headings.items()}
        for _, row in self._rows():
            self._length += 1
            for name, value in row.items():
                is_used[name] = is_used.get(name, True) or value is not None
        self.columns = tuple(name for name in is_used if is_used[name])

    def _rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        try:
            yield from self._source.rows()
        except _UNREADABLE as error:
            raise _unreadable(self._reading, error) from error

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row for _, row in self.located())

    def located(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each row after its place in the file, such as "line 7", for messages."""
        for number, row in self._rows():
            place = f"{self._source.unit} {number}"
            cells = {name: as_stored(row.get(name)) for name in self.columns}
            for name in self._text_columns:
                try:
                    cells[name] = as_shown(row.get(name))
                except InputError as problem:
                    raise InputError(f"{self.path}: in {place} of {name!r}, {problem}.") from None
            yield place, cells

    def with_text_in(self, columns: Iterable[str]) -> "TableFile":
        """The same rows, with the numbers and dates in these columns read as they show."""
        table = copy.copy(self)
        table._text_columns = frozenset(columns)
        if self.arrow_schema is not None:
            from pyarrow import types

            table.arrow_schema = [
                field
                for field in self.arrow_schema
                if field.name not in table._text_columns
                or not (types.is_floating(field.type) or types.is_timestamp(field.type))
            ]
        return table

    def warn_if_numbers(self, column: str) -> list[str]:
        """A warning if the column that is taken for the prompts looks like their ids."""
        texts = (text for row in self if (text := as_text(row[column]).strip()))
        first = next(texts, "")
        if not all(bare_number(text) is not None for text in itertools.chain([first], texts)):
            return []
        return [
            f"The column {column!r} holds only numbers, such as {first:.20}, and each is sent as "
            "a prompt. If the prompts are in another column, name it with --column."
        ]

    def find(self, *names: str) -> str | None:
        """The column for the first of `names` that there is, whatever its case or padding."""
        headings = {name: self._source.headings.get(name, name) for name in self.columns}
        return matching_column(headings, names)

    def require(self, *names: str, option: str) -> str:
        """Like `find`, or an error that says which `option` names another column."""
        if (column := self.find(*names)) is None:
            listed = ", ".join(f"{name!r:.60}" for name in self.columns[:20]) or "none"
            raise InputError(
                f"{self.path} has no column {' or '.join(map(repr, names[:2]))}. Its columns are: "
                f"{listed}. Name the right one with {option}, or add a header if there is none."
            )
        return column


def read_table(
    path: PathLike,
    expect: Sequence[str] = PROMPT_COLUMNS,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> TableFile:
    """Open a file by its extension and check all of it, so that a fault shows before any work.

    Args:
        path: CSV, TSV, JSON Lines, JSON, Parquet, xlsx, or .txt with a prompt a line.
        expect: Column names, any one of which marks the header below a title. The first
            also names the column of a file that has only bare texts.
        sheet: The sheet of a workbook. By default the one that has such a header.
        encoding: Of a text file. By default UTF-8, with or without a byte-order mark.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{file} {'is not a file' if file.exists() else 'does not exist'}.")
    if not file.stat().st_size:
        raise InputError(f"{file} is empty.")
    if (reader := _READERS.get(file.suffix.lower())) is None:
        raise InputError(
            f"Cannot tell how to read {file} from its extension. Use one of {', '.join(_READERS)}."
        )
    if sheet is not None and reader is not read_typed.workbook:
        raise InputError(f"--sheet is for xlsx files, and {file} is not one.")
    reading = Reading(file, tuple(expect), sheet, encoding or "utf-8")
    try:
        source = with_parts_joined(reader(reading))
    except _UNREADABLE as error:
        raise _unreadable(reading, error) from error
    return TableFile(reading, source)


# What the parsers raise on a damaged file. XML's errors are SyntaxErrors.
_UNREADABLE = (ValueError, LookupError, SyntaxError, RecursionError, zipfile.BadZipFile, zlib.error)


def _unreadable(reading: Reading, error: Exception) -> InputError:
    if isinstance(error, InputError):
        return InputError(f"{reading.path}: {error}")
    if isinstance(error, UnicodeError):
        return InputError(
            f"{reading.path} is not {reading.encoding.upper()} text. Save it as UTF-8, or name its "
            "encoding, such as --encoding cp1252 or --encoding utf-16."
        )
    return InputError(f"{reading.path} cannot be read as {reading.path.suffix}. {describe(error)}")
