"""Whether two values of one field agree. That depends on the kind of value.

Numbers, dates, identifiers, names and enums must be equal. Only free text may agree by meaning.
"""

import difflib
import re
import unicodedata
from decimal import Decimal
from typing import TypeAlias

from uqlm_like.errors import Unscorable
from uqlm_like.parts import field_names
from uqlm_like.parts.code import Code, find_code, same_code
from uqlm_like.parts.field_names import is_a, mentions
from uqlm_like.parts.json_parser import Scalar
from uqlm_like.parts.values import Value, same_value, value_of, values_in
from uqlm_like.text import look_alike_key, words

TextPair: TypeAlias = tuple[str, str]
Agreement: TypeAlias = bool | TextPair
"""True or False where the values settle it, or else two free texts to compare by meaning."""

_FEWEST_WORDS_OF_FREE_TEXT = 3
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_ONE_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*\.?")
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+")
_GROUPING = re.compile(r"[\s().-]")
# An address, a path, or letters and digits in one word, as in INV-0042.
_IDENTIFIER = re.compile(r"[@\\_]|://|^[~.]*/\w|\w\.[a-z]{2,}|^[A-Za-z][\w-]*\d|\d[A-Z]+\d")
_CAPITALISED = re.compile(r"(?<=\w )[A-Z][a-z]+|(?<=, )[A-Z][a-z]+")
_SHELL_OPTION = re.compile(r"^[a-z][\w.-]* (?:\S+ ){0,3}(?:--?[A-Za-z]|[|>] )")
_MOST_NAMES = 20


def agreement(key: str, ours: Scalar, theirs: Scalar) -> Agreement:
    """Compare two values of the field whose last key is `key`."""
    if ours is None or theirs is None or isinstance(ours, bool) or isinstance(theirs, bool):
        return ours is theirs
    if ours == theirs or (isinstance(ours, Decimal) and isinstance(theirs, Decimal)):
        return ours == theirs or str(ours) == str(theirs)  # NaN is not equal to itself
    first, second = (unicodedata.normalize("NFC", str(value)).strip() for value in (ours, theirs))
    if first == second:
        return True
    if code := _code_in(key, first) or _code_in(key, second):
        return same_code(_as_code(key, first, code), _as_code(key, second, code))
    if is_a(key, field_names.IDENTIFIERS):
        is_grouped = mentions(key, field_names.GROUPED_DIGITS)
        return is_grouped and _GROUPING.sub("", first) == _GROUPING.sub("", second)
    one, other = value_of(first), value_of(second)
    if one and other:
        return _same_value(one, other)
    if _folded(first) == _folded(second):
        return True
    if (is_free_text(key, first) or is_free_text(key, second)) and first and second:
        return False if _facts_conflict(first, second) else (first, second)
    return False


def is_free_text(key: str, value: object) -> bool:
    """Whether this is a phrase that could be put in other words."""
    if not isinstance(value, str) or is_a(key, field_names.IDENTIFIERS):
        return False
    if is_a(key, field_names.NAMES) or _SHELL_OPTION.match(value):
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


def _same_value(one: Value, other: Value) -> bool:
    # Whether 15 means 15% is settled by the schema, which both answers follow.
    return same_value(one, other) or same_value(one, other, in_percent=True)


def _folded(text: str) -> str:
    """Case means nothing in words and email addresses. In a path or a token it may."""
    is_words = (_ONE_WORD.fullmatch(text) or word_count(text) > 1) and not _identifiers(text)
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


def _identifiers(text: str) -> set[str]:
    pieces = (piece.strip(".,;:!?()[]<>\"'") for piece in text.split())
    return {piece for piece in pieces if _IDENTIFIER.search(piece[:200])}


def _facts_conflict(first: str, second: str) -> bool:
    """Whether each text has a number, identifier or name where the other has another.

    An NLI model takes "account 4471" for "account 4417", and "Jon" for "John".
    """
    ours, theirs = ({name.lower() for name in _identifiers(text)} for text in (first, second))
    if ours - theirs and theirs - ours:
        return True
    one, other = values_in(first), values_in(second)
    if _has_own_value(one, other) and _has_own_value(other, one):
        return True
    names, other_names = _own_names(first, second), _own_names(second, first)
    return any(_look_alike(name, another) for name in names for another in other_names)


def _has_own_value(values: list[Value], others: list[Value]) -> bool:
    known = {(value.amount, value.unit) for value in others}
    own = [value for value in values if (value.amount, value.unit) not in known]
    return any(not any(_same_value(value, another) for another in others) for value in own)


def _own_names(text: str, other: str) -> list[str]:
    known = set(words(other))
    return [name for name in _CAPITALISED.findall(text) if name.lower() not in known][:_MOST_NAMES]


def _look_alike(name: str, other: str) -> bool:
    is_plural = name.removesuffix("s") == other.removesuffix("s")
    return not is_plural and difflib.SequenceMatcher(None, name, other).ratio() > 0.65
