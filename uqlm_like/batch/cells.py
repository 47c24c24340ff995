"""What a single cell holds, and how it is spelled where only text or JSON will do."""

import ast
import base64
import contextlib
import datetime
import json
import math
import re
import warnings
from typing import Any, NamedTuple

from uqlm_like.batch.number_formats import shown
from uqlm_like.errors import InputError
from uqlm_like.llm.printed import holds_printed_reply, read_printed
from uqlm_like.text import well_formed

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
# What a spreadsheet would take for a formula: a sign first, but not that of a plain number.
_FORMULA = re.compile(r"'*+(?![-+][\d.,%]*(?:[eE][-+]?\d+)?\Z)(?:[\t\r]|\s*[-=+@])")
# An apostrophe that opens a quotation, as in "'-ing' is a suffix".
_QUOTATION = re.compile(r"'[^']*[^'\s]'(?!\w)")
ERROR_CODES = frozenset(
    ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
)
EXACT_AS_FLOAT = 2**53


class ErrorValue(str):
    """What a spreadsheet has in place of a value when a formula fails, such as #N/A."""

    __slots__ = ()


class Formatted(NamedTuple):
    """A number, date or time in a workbook, with the format that decides how it shows."""

    value: Any
    number_format: str


def as_stored(cell: Any) -> Any:
    return cell.value if isinstance(cell, Formatted) else cell


def as_shown(cell: Any) -> Any:
    """A cell that is meant as text, as its owner sees it: 15% and 1969, not 0.15 and 1969.0."""
    if isinstance(cell, Formatted):
        if (text := shown(*cell)) is None:
            raise InputError(
                f"{cell.value} has the format {cell.number_format!r}, and it is unclear how that "
                "shows. Store the cell as text"
            )
        return text
    if isinstance(cell, list):
        return [as_shown(item) if isinstance(item, float) else item for item in cell]
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= EXACT_AS_FLOAT:
        return int(cell)  # pandas stores whole numbers so when their column has a gap
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return cell


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def as_json(value: Any) -> Any:
    """`value` as data that strict JSON can hold. NaN becomes None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def as_text(value: Any) -> str:
    """`value` as text: nothing for None and NaN, and JSON for a list or an object."""
    value = as_json(value)
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return "" if value is None else well_formed(str(value))


def looks_like_formula(text: str) -> bool:
    return bool(_FORMULA.match(text))


def guarded(text: str) -> str:
    """`text` for a CSV file, where only a leading apostrophe keeps a formula from being run."""
    return f"'{text}" if looks_like_formula(text) else text


def looks_guarded(text: str) -> bool:
    return text.startswith("'") and looks_like_formula(text)


def unguarded(text: str, *, is_sure: bool = True) -> str:
    """The reverse of `guarded`. Unless it is sure that the file is guarded, quotations stay."""
    return text[1:] if looks_guarded(text) and (is_sure or not _QUOTATION.match(text)) else text


def read_structure(cell: Any) -> Any:
    """The list or object that a text spells, as JSON or as Python prints it. Else the cell."""
    text = cell.strip() if isinstance(cell, str) else ""
    is_object = text.startswith("{") and text.endswith("}")
    items = _parsed(f"[{text}]" if is_object else text) if text else None
    if items is None or (is_object and len(items) != 1):
        return cell
    return items[0] if is_object else items


def read_list(cell: Any, *, or_single: bool = False) -> list[Any]:
    """The items in a cell: a real list, or one written as JSON, Python or NumPy prints it.

    A blank cell has none. Anything else is an error or, with `or_single`, the only item.
    """
    if is_blank(cell):
        return []
    if isinstance(cell, list | tuple):
        return list(cell)
    if getattr(cell, "ndim", 0):
        return list(cell.tolist())
    if isinstance(cell, str) and (items := _parsed(cell.strip())) is not None:
        return items
    if or_single:
        return [cell]
    raise InputError(f'{cell!r:.60} is not a list such as ["first", "second"]')


def _parsed(text: str) -> list[Any] | None:
    if text[0] + text[-1] not in ("[]", "()"):
        return None
    with contextlib.suppress(ValueError, RecursionError):
        return list(json.loads(text))
    with (
        contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        # NumPy prints no commas, and Python would join its texts into one.
        if text[0] == "[" and not _QUOTED.sub("", text[1:-1]).strip():
            return [ast.literal_eval(item) for item in _QUOTED.findall(text)]
        items = ast.literal_eval(text)
        is_joined = re.search(r"\0[\s.]*\0", _QUOTED.sub("\0", text))
        if isinstance(items, list | tuple) and not is_joined:
            return list(items)
    # A list of an SDK's replies or messages.
    items = read_printed(text) if holds_printed_reply(text) else None
    return items if isinstance(items, list) else None
