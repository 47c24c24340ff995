"""What the readers of all formats share: their request, their reply, and finding a header."""

import codecs
import itertools
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from uqlm_like.batch.cells import is_blank, unguarded
from uqlm_like.errors import InputError

Cells = Sequence[Any]
Numbered = tuple[int, Cells]

HEADER_WITHIN = 50
_LONGEST_NAME = 1000
GRADED_COLUMNS = ("question", "answers", "response", "correct")
# A file that has one of these groups of columns is this package's output, or was made from it.
_SIGNS_OF_OUTPUT = ({"confidence", "sampled_responses"}, {"majority_response"}, {*GRADED_COLUMNS})


def is_own_output(columns: Iterable[str]) -> bool:
    return any(map(set(columns).issuperset, _SIGNS_OF_OUTPUT))


def name_key(name: object) -> str:
    """Equal for names that differ only in case, padding, or spaces and hyphens for underscores."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return "_".join(visible.replace("-", " ").split())


def matching_column(headings: Mapping[str, str], names: Iterable[str]) -> str | None:
    """The column headed by the first of `names` that there is. The exact spelling wins a tie."""
    for name in names:
        alike = [c for c in headings if name_key(headings[c] or c) == name_key(name)]
        found = [column for column in alike if headings[column] == name] or alike
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are named {name!r}. Rename all but one.")
        if found:
            return found[0]
    return None


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name`, with a number after it if it is taken."""
    taken, candidate, number = set(taken), name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


@dataclass(frozen=True)
class Reading:
    """What to read. The fields are `read_table`'s arguments."""

    path: Path
    expect: tuple[str, ...]
    sheet: str | None
    encoding: str

    def open_text(self) -> TextIO:
        # A byte-order mark would become part of the first column's name.
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        return self.path.open(encoding="utf-8-sig" if is_utf8 else self.encoding, newline="")

    def is_header(self, cells: Cells) -> bool:
        short = [cell for cell in map(str, cells) if len(cell) <= _LONGEST_NAME]
        names = {*short, *map(unguarded, short)}
        return not set(map(name_key, self.expect)).isdisjoint(map(name_key, names))


@dataclass(frozen=True)
class Source:
    """An opened file."""

    rows: Callable[[], Iterator[tuple[int, dict[str, Any]]]]
    unit: str
    """What the rows' numbers count."""
    headings: dict[str, str] = field(default_factory=dict)
    """The columns known ahead, each with its heading in the file, which may repeat or be empty."""
    notes: tuple[str, ...] = ()
    arrow_schema: Any = None
    warnings: tuple[str, ...] = ()
    has_nulls: bool = True
    """Whether the format tells an absent value from an empty text."""


def width(cells: Cells) -> int:
    return sum(not is_blank(cell) for cell in cells)


def find_header(reading: Reading, top: Sequence[Numbered]) -> Numbered | None:
    """The first of a file's top rows that has an expected name, unless that is a title."""
    filled = [row for row in top if width(row[1])]
    for row, below in itertools.zip_longest(filled, filled[1:]):
        if reading.is_header(row[1]):
            is_title = width(row[1]) == 1 and below and reading.is_header(below[1])
            if not is_title or _could_be_one_prompt(row, below):
                return row
    return None


def _could_be_one_prompt(row: Numbered, below: Numbered) -> bool:
    """Whether a line that splits into names may as well be the first of a single column."""
    return len(row[1]) == 1 < len(below[1]) and below[0] == row[0] + 1 and row[1][0].islower()


def check_header(reading: Reading, top: Sequence[Numbered], header: Numbered, unit: str) -> None:
    """Raise where a neighbour could as well be the header, since rows would be lost or misread."""
    place, size = top.index(header), width(header[1])
    rival = None
    if size == 1:
        below = next((row for row in top[place + 1 :] if width(row[1])), None)
        if below and width(below[1]) > 1 and reading.is_header(below[1]):
            rival = below
    elif place and width(top[place - 1][1]) >= size:
        rival = next(row for row in top if width(row[1]) >= size)
    if rival:
        first, second = sorted((rival[0], header[0]))
        raise InputError(
            f"the header could be {unit} {first} or {unit} {second}. Delete what is above the "
            "header, or name one of its columns with --column."
        )


def title_note(top: Sequence[Numbered], header: Numbered, unit: str) -> tuple[str, ...]:
    has_title = any(width(cells) for _, cells in top[: top.index(header)])
    return (f"The header is {unit} {header[0]}; what is above it was passed over.",) * has_title


def grid_source(
    header: Cells, body: Callable[[], Iterator[Numbered]], unit: str, notes: tuple[str, ...] = ()
) -> Source:
    """Rows of cells under a header, without blank rows and repeats of the header."""
    given = ["" if is_blank(cell) else str(cell) for cell in header]
    headings: dict[str, str] = {}
    for place, heading in enumerate(given, 1):
        is_free = heading and heading not in headings
        name = (
            heading if is_free else unused_name(heading or f"column_{place}", [*given, *headings])
        )
        headings[name] = heading

    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, cells in body():
            if not width(cells) or (width(given) > 1 and list(cells) == list(header)):
                continue
            row = {
                name: None if not heading and is_blank(cell) else cell
                for (name, heading), cell in zip(headings.items(), cells, strict=False)
            }
            for place, cell in enumerate(cells[len(given) :], len(given) + 1):
                if not is_blank(cell):
                    row[unused_name(f"column_{place}", headings)] = cell
            yield number, row

    return Source(rows, unit, headings, notes, has_nulls=False)
