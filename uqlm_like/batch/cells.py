"""What a single cell holds."""

import ast
import contextlib
import json
import math
import re
import warnings
from typing import Any

from uqlm_like.errors import InputError

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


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
    return None
