"""Whether two values of one field agree. That depends on the kind of value.

Numbers, dates, identifiers, names and enums must be equal. Only free text may agree by meaning.
"""

import json
import re
import unicodedata
from datetime import datetime
from decimal import Decimal
from typing import TypeAlias

from uqlm_like.errors import Unscorable
from uqlm_like.parts import field_names
from uqlm_like.parts.code import Code, find_code, same_code
from uqlm_like.parts.field_names import is_a, mentions
from uqlm_like.parts.free_text import TextComparison, equal_values, identifiers_in
from uqlm_like.parts.json_parser import Scalar
from uqlm_like.parts.values import value_of
from uqlm_like.text import look_alike_key

Match: TypeAlias = bool | TextComparison
"""True or False where the values settle it, or else two free texts to compare by meaning."""

_FEWEST_WORDS_OF_FREE_TEXT = 3
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_ONE_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*\.?")
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+")
_NOT_PROSE = re.compile(r"[\d!-/:-@\[-`{-~]")
_GROUPING = re.compile(r"[\s().-]")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")
_SHELL_OPTION = re.compile(r"^[a-z][\w.-]* (?:\S+ ){0,3}(?:--?[A-Za-z]|[|>] )")


def match_values(key: str, ours: Scalar, theirs: Scalar, tool: str | None = None) -> Match:
    """Compare two values of the field whose last key is `key`, perhaps in a call of `tool`."""
    if ours is None or theirs is None or isinstance(ours, bool) or isinstance(theirs, bool):
        return ours is theirs
    if ours == theirs or (isinstance(ours, Decimal) and isinstance(theirs, Decimal)):
        return ours == theirs or str(ours) == str(theirs)  # NaN is not equal to itself
    first, second = (unicodedata.normalize("NFC", str(value)).strip() for value in (ours, theirs))
    if first == second:
        return True
    if first.startswith(("{", "[")) and (data := _json_in(first)) is not None:
        return data == _json_in(second)
    if code := _code_in(key, first) or _code_in(key, second):
        return same_code(_as_code(key, first, code), _as_code(key, second, code))
    if is_a(key, field_names.IDENTIFIERS):
        is_grouped = mentions(key, field_names.GROUPED_DIGITS)
        return is_grouped and _GROUPING.sub("", first) == _GROUPING.sub("", second)
    if _TIMESTAMP.match(first) and _same_instant(first, second):
        return True
    one, other = value_of(first), value_of(second)
    if one and other:
        # In accounts, (500) is a negative amount.
        return equal_values(one, other) and ("(" in first) == ("(" in second)
    if _folded(first) == _folded(second):
        return True
    if (is_free_text(key, first) or is_free_text(key, second)) and first and second:
        return TextComparison(first, second, is_strict=tool is not None and _is_acted_on(key, tool))
    return False


def _is_acted_on(key: str, tool: str) -> bool:
    """Whether a tool would do something else for a text that says a little more or less."""
    return not (is_a(key, field_names.PROSE) or mentions(tool, field_names.LOOK_UPS))


def is_free_text(key: str, value: object) -> bool:
    """Whether this is a phrase that could be put in other words."""
    if not isinstance(value, str) or is_a(key, field_names.IDENTIFIERS):
        return False
    if is_a(key, field_names.NAMES) or _SHELL_OPTION.match(value):
        return False
    # The contents of a file, such as a table or settings, have many digits and marks.
    if value.count("\n") > 2 and len(_NOT_PROSE.findall(value)) > 0.2 * len(value):
        return False
    count = word_count(value)
    if is_a(key, field_names.FREE_TEXTS):
        return count > 1
    # "Acme Holdings Ltd" and "12 Baker Street" are names, whatever their key.
    pieces = value.split()
    is_name = sum(piece[0].isupper() or piece[0].isdigit() for piece in pieces) > 0.7 * len(pieces)
    return count >= _FEWEST_WORDS_OF_FREE_TEXT and not is_name and value_of(value) is None


def word_count(text: str) -> int:
    """In scripts without spaces, about two characters make a word."""
    return max(len(text.split()), len(_UNSPACED.findall(text)) // 2)


def rough_key(value: Scalar) -> str:
    """Equal for most values that agree. It is for lining lists up, and decides nothing."""
    if isinstance(value, Decimal):
        return f"{float(value):.17g}"
    return look_alike_key(value) if isinstance(value, str) else repr(value)


def _same_instant(first: str, second: str) -> bool:
    try:
        return datetime.fromisoformat(first) == datetime.fromisoformat(second)
    except ValueError:
        return False


def _json_in(text: str) -> object:
    """The data in a string that holds JSON, as a tool's one argument often does."""
    try:
        return json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError, ArithmeticError):
        return None


def _folded(text: str) -> str:
    """Case means nothing in words and email addresses. In a path or a token it may."""
    is_words = (_ONE_WORD.fullmatch(text) or word_count(text) > 1) and not identifiers_in(text)
    return look_alike_key(text) if is_words or _EMAIL.fullmatch(text) else " ".join(text.split())


def _code_in(key: str, text: str) -> list[Code]:
    try:
        blocks = find_code(text) if " " in text or "\n" in text else []
    except Unscorable:  # too long to parse
        return [Code("text", text, (0, len(text)))]
    # A message that quotes some code says more than that code.
    if blocks and not (text[: blocks[0].span[0]] + text[blocks[-1].span[1] :]).strip("` \n"):
        return blocks
    if "sql" in field_names.words_of(key) and text[:6].lower() == "select":
        return [Code("sql", text, (0, len(text)))]
    is_named_code = is_a(key, field_names.CODE) and re.search(r"[(=;]", text)
    return [Code("", text, (0, len(text)))] if is_named_code else []


def _as_code(key: str, text: str, like: list[Code]) -> list[Code]:
    return _code_in(key, text) or [Code(like[0].language, text, (0, len(text)))]
