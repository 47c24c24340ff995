"""Finding CSV rows whose cells moved right, because a comma inside a text was not quoted.

A row with more cells than the header gives that away. Where rows leave out their empty last
cells, the shifted row fits under the header, and only a comparison with the others shows it.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from uqlm_like.errors import InputError

_QUOTED = re.compile(r'"[^"]*"')


class Record(NamedTuple):
    line: int
    cells: list[str]
    text: str
    """The record as it stands in the file."""


def check_for_shifted_cells(
    records: Iterable[Record], columns: int, delimiter: str, *, spaced: bool
) -> list[str]:
    """Raise for a row that has surely shifted, and return a warning for one that may have.

    With `spaced`, a space follows every delimiter, and so tells nothing.
    """
    in_text = re.compile(rf"{delimiter} +[^\s{delimiter}]")
    in_sentence = re.compile(rf"[^\W\d] \w+{delimiter} [a-z]+ \w")
    plain_sizes = Counter[int]()
    # For each number of cells, the first line that has it.
    first_plain: dict[int, int] = {}
    first_with_text: dict[int, int] = {}
    split_sentence = None
    for line, cells, text in records:
        unquoted = "" if spaced or f"{delimiter} " not in text else _QUOTED.sub('""', text)
        if in_text.search(unquoted):
            first_with_text.setdefault(len(cells), line)
            split_sentence = split_sentence or (in_sentence.search(unquoted) and line)
        else:
            plain_sizes[len(cells)] += 1
            first_plain.setdefault(len(cells), line)
    usual = min(plain_sizes, key=lambda size: (-plain_sizes[size], size), default=columns)
    advice = f"Put double quotes around a cell that contains {delimiter!r}."

    def longer_row(first_lines: dict[int, int]) -> str | None:
        longer = [(line, size) for size, line in first_lines.items() if size > usual]
        if not longer:
            return None
        line, size = min(longer)
        return f"line {line} has {size} cells where most rows have {usual}"

    if row := longer_row(first_with_text):
        raise InputError(f"{row}, and a {delimiter!r} that seems to be part of a text. {advice}")
    if usual < columns and (row := longer_row(first_plain)):
        return [f"{row.capitalize()}, so its cells may have shifted. {advice}"]
    if split_sentence:
        return [f"In line {split_sentence}, a {delimiter!r} seems to split a sentence. {advice}"]
    return []
