"""Parsing JSON as models write it, keeping the span of each value.

The standard parser gives no spans, which token scores need. This one also reads the slips that
leave no doubt about the data: raw line breaks and unknown escapes in strings, trailing commas,
comments, unquoted keys, and Python's quotes and constants.
"""

import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, TypeAlias

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Span
from uqlm_like.text import well_formed

MAX_DEPTH = 64
MAX_VALUES = 10_000
MAX_LIST_ITEMS = 2_000

Scalar: TypeAlias = str | Decimal | bool | None

_BLANK = re.compile(r"(?:\s++|//[^\n]*+|/\*.*?(?:\*/|\Z))*+", re.DOTALL)
_STRING = re.compile(r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'""", re.DOTALL)
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|Infinity)|NaN")
_WORD = re.compile(r"[^\W\d]\w*+")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_ESCAPED = dict(zip("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t", strict=True))
_CONSTANTS = {
    "true": True,
    "false": False,
    "null": None,
    "True": True,
    "False": False,
    "None": None,
}
# What is left of a string, a number or a constant where the text stops in the middle of it.
_UNFINISHED = re.compile(r"""(?:"(?:[^"\\]++|\\.?)*+|'(?:[^'\\]++|\\.?)*+|[\w.+-]*+\s*+)\Z""", re.S)
_MOST_INTEGER_DIGITS = 4_000  # Python refuses to print longer ones


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A JSON value. The span of a string leaves out its quotes."""

    value: "Scalar | list[Node] | dict[str, Node]"
    span: Span

    def to_python(self) -> Any:
        """The value as `json.loads` would give it."""
        value = self.value
        if isinstance(value, dict):
            return {key: node.to_python() for key, node in value.items()}
        if isinstance(value, list):
            return [node.to_python() for node in value]
        if isinstance(value, Decimal):
            is_integer = value.as_tuple().exponent == 0
            return (
                int(value)
                if is_integer and value.adjusted() < _MOST_INTEGER_DIGITS
                else float(value)
            )
        return value


class BrokenJSON(Unscorable):
    """The text stops being JSON at `position`. The message never quotes the text."""

    def __init__(self, position: int, expected: str, *, is_cut_off: bool) -> None:
        cause = "is cut off" if is_cut_off else "is broken"
        super().__init__(f"the answer's JSON {cause} (expected {expected} at character {position})")
        self.position, self.is_cut_off = position, is_cut_off


class JSONParser:
    """Reads the values in one text. The limit on their number holds for all of them together."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._count = 0

    def parse(self, start: int) -> Node:
        """The value that begins at `start`. Raises `BrokenJSON`, or `Unscorable` past a limit."""
        self._position = start
        return self._value(depth=0)

    def _value(self, depth: int) -> Node:
        self._count += 1
        if self._count > MAX_VALUES:
            raise Unscorable(f"the answer's JSON has more than {MAX_VALUES:,} values")
        opening = self._peek()
        start = self._position
        if opening in ("{", "["):
            if depth == MAX_DEPTH:
                raise Unscorable(f"the answer's JSON is nested more than {MAX_DEPTH} levels deep")
            self._position += 1
            children = self._object(depth + 1) if opening == "{" else self._array(depth + 1)
            return Node(children, (start, self._position))
        if string := self._take(_STRING):
            return Node(_unescaped(string), (start + 1, self._position - 1))
        if number := self._take(_NUMBER):
            try:
                return Node(Decimal(number), (start, self._position))
            except InvalidOperation:
                raise self._broken("a number with a smaller exponent") from None
        if (word := self._take(_WORD)) in _CONSTANTS:
            return Node(_CONSTANTS[word], (start, self._position))
        self._position = start
        raise self._broken("a value")

    def _object(self, depth: int) -> dict[str, Node]:
        members = {}
        while not self._skip("}"):
            string = self._take(_STRING)
            key = _unescaped(string) if string else self._take(_WORD)
            if not (string or key):
                raise self._broken("a key")
            if not self._skip(":"):
                raise self._broken("a colon")
            members[key] = self._value(depth)
            self._comma_before("}")
        return members

    def _array(self, depth: int) -> list[Node]:
        items = []
        while not self._skip("]"):
            items.append(self._value(depth))
            if len(items) > MAX_LIST_ITEMS:
                raise Unscorable(f"the answer's JSON has a list of over {MAX_LIST_ITEMS:,} items")
            self._comma_before("]")
        return items

    def _comma_before(self, closing: str) -> None:
        if not self._skip(",") and self._peek() != closing:
            raise self._broken("a comma or a closing bracket")

    def _peek(self) -> str:
        """The next character that is no space or comment; "" at the end."""
        self._take(_BLANK)
        return self._text[self._position : self._position + 1]

    def _skip(self, character: str) -> bool:
        is_there = self._peek() == character
        self._position += is_there
        return is_there

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._position)
        if found is None:
            return ""
        self._position = found.end()
        return found[0]

    def _broken(self, expected: str) -> BrokenJSON:
        is_cut_off = _UNFINISHED.match(self._text, self._position) is not None
        return BrokenJSON(self._position, expected, is_cut_off=is_cut_off)


def _unescaped(quoted: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else _ESCAPED.get(escape[2], escape[0])

    content = quoted[1:-1]
    return well_formed(_ESCAPE.sub(character, content)) if "\\" in content else content
