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
from uqlm_like.parts.values import Value, value_of
from uqlm_like.text import look_alike_key

Match: TypeAlias = bool | TextComparison
"""True or False where the values settle it, or else two free texts to compare by meaning."""

_FEWEST_WORDS_OF_FREE_TEXT = 3
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_ONE_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*\.?")
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+")
_NOT_PROSE = re.compile(r"[\d!-/:-@\[-`{-~]")
_GROUPING = re.compile(r"[\s().-]")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ARITHMETIC = re.compile(r"[\d .()+*/^%-]+")
_OPERATION = re.compile(r"[\d)](?: ?[+*^]+ ?| / )[\d(]")  # 10-12 and 3/4 may be ranges or dates
_DOTTED = re.compile(r"\d+\.\d+")
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d\d0")
_SIGNED_OR_WITH_CENTS = re.compile(r"-[\d.]+|\d+\.\d\d?")
_DASHED_DATE = re.compile(r"^(\d\d?)-([A-Za-z]{3,9})-(?=\d{4}$)")
_WEEKDAY = re.compile(r"^(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? ")
_OPENS_SQL = re.compile(
    r"select\b.+\bfrom\b|delete from\b|insert into\b|update \S+ set\b|(?:grant|revoke) .+ on\b"
    r"|(?:alter|create|drop|truncate) (?:database|index|schema|table|view)\b",
    re.IGNORECASE | re.DOTALL,
)
_SHELL_OPTION = re.compile(r"^[a-z][\w.-]* (?:\S+ ){0,3}(?:--?[A-Za-z]|[|>] )")


def match_values(key: str, ours: Scalar, theirs: Scalar) -> Match:
    """Compare two values of the field whose last key is `key`."""
    if ours is None or theirs is None or isinstance(ours, bool) or isinstance(theirs, bool):
        return ours is theirs
    if ours == theirs or (isinstance(ours, Decimal) and isinstance(theirs, Decimal)):
        return ours == theirs or str(ours) == str(theirs)  # NaN is not equal to itself
    first, second = (unicodedata.normalize("NFC", str(value)).strip() for value in (ours, theirs))
    if first == second:
        return True
    if (data := _json_in(first)) is not None:
        return data == _json_in(second)
    if code := _code_in(key, first) or _code_in(key, second):
        return same_code(_as_code(key, first, code), _as_code(key, second, code))
    if is_a(key, field_names.IDENTIFIERS):
        is_amount = any(map(_SIGNED_OR_WITH_CENTS.fullmatch, (first, second)))
        is_grouped = mentions(key, field_names.GROUPED_DIGITS) and not is_amount
        return is_grouped and _GROUPING.sub("", first) == _GROUPING.sub("", second)
    if _has_unclear_dot(key, [value for value in (ours, theirs) if isinstance(value, str)]):
        return False
    if ISO_DATE.match(first) and _same_instant(first, second):
        return True
    one, other = _value_in(first, second), _value_in(second, first)
    # The path of a link has case, which its `Value` lacks.
    if one and other and not (one.kind == "code" and "/" in first):
        # In accounts, (500) is a negative amount.
        return equal_values(one, other) and ("(" in first) == ("(" in second)
    if _folded(first) == _folded(second):
        return True
    if (is_free_text(key, first) or is_free_text(key, second)) and first and second:
        is_wording = is_a(key, field_names.FREE_TEXTS)
        return TextComparison(first, second, "gist" if is_wording else "entailed")
    return False


def is_parsed(key: str, text: str) -> bool:
    """Whether a string holds JSON or code, and so is compared by its parse."""
    return _json_in(text.strip()) is not None or bool(_code_in(key, text.strip()))


def _has_unclear_dot(key: str, texts: list[str]) -> bool:
    """Section "3.10" is not "3.1", and in German "1.200" is not 1.2."""
    are_labels = len(texts) == 2 and not mentions(key, field_names.QUANTITIES)
    return (are_labels and all(map(_DOTTED.fullmatch, texts))) or any(
        map(_MAY_BE_THOUSANDS.fullmatch, texts)
    )


def _value_in(text: str, other: str) -> Value | None:
    """A date may come with its day of the week, unless the other text has another."""
    days = {day[0][:3].lower() for day in map(_WEEKDAY.match, (text, other)) if day}
    return value_of(_DASHED_DATE.sub(r"\1 \2 ", _WEEKDAY.sub("", text) if len(days) == 1 else text))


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

    def number(digits: str) -> tuple[Decimal]:
        return (Decimal(digits),)  # a bare 1 would equal true

    if not text.startswith(("{", "[")):
        return None
    try:
        return json.loads(text, parse_float=number, parse_int=number)
    except (ValueError, RecursionError, ArithmeticError):
        return None


def _folded(text: str) -> str:
    """Case means nothing in words and email addresses. In a path or a token it may."""
    text = re.sub(r"(?<=[^\W\d]), ", " ", text.replace("\u2019", "'"))  # as in "Acme, Inc."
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
    if mentions(key, field_names.SQL) and _OPENS_SQL.match(text):
        return [Code("sql", text, (0, len(text)))]
    is_named_code = is_a(key, field_names.CODE) and re.search(r"[(=;]", text)
    is_arithmetic = _ARITHMETIC.fullmatch(text) and _OPERATION.search(text)
    return [Code("", text, (0, len(text)))] if is_named_code or is_arithmetic else []


def _as_code(key: str, text: str, like: list[Code]) -> list[Code]:
    return _code_in(key, text) or [Code(like[0].language, text, (0, len(text)))]
