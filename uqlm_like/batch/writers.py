"""Writing rows to a file, a few at a time, in the format that its extension names."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uqlm_like.batch import write_xlsx
from uqlm_like.batch.cells import as_json, as_text, guarded
from uqlm_like.errors import InputError


@dataclass(frozen=True)
class Output:
    """What to write."""

    columns: Sequence[str]
    rows: Callable[[], Iterator[list[Any]]]
    """Some formats read the rows twice, first to lay out their columns."""
    arrow_types: Callable[[], dict[str, Any]] = field(default=dict)
    """The types that are known ahead, by column."""


Writer = Callable[[Path, Output], None]


def _json_lines(path: Path, output: Output) -> None:
    # A lone surrogate has no UTF-8, and its backslash form is its JSON form.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in output.rows():
            record = dict(zip(output.columns, map(as_json, row), strict=True))
            line = json.dumps(record, ensure_ascii=False)
            for line_break in "\x85\u2028\u2029":  # many readers split lines at these too
                line = line.replace(line_break, f"\\u{ord(line_break):04x}")
            file.write(line + "\n")


def _csv(path: Path, output: Output) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(guarded(as_text(name)) for name in output.columns)
        writer.writerows([guarded(as_text(cell)) for cell in row] for row in output.rows())


def _parquet(path: Path, output: Output) -> None:
    from uqlm_like.batch import arrow

    arrow.write_parquet(path, output.columns, output.rows, output.arrow_types())


def _xlsx(path: Path, output: Output) -> None:
    write_xlsx.write(path, output.columns, output.rows)


_WRITERS: dict[str, Writer] = {
    ".jsonl": _json_lines,
    ".parquet": _parquet,
    ".csv": _csv,
    ".xlsx": _xlsx,
}


def writer_for(path: Path, rows: int = 0, columns: int = 0) -> Writer:
    """The writer for that extension, once it is clear that the format holds so much."""
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        raise InputError(
            f"Cannot tell how to write {path} from its extension. Use one of {', '.join(_WRITERS)}."
        )
    if writer is _xlsx:
        write_xlsx.check_size(rows, columns)
    return writer
