"""Finding numbers in a text, in digits or in words."""

import functools
import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from text_to_num import find_numbers

from uqlm_like.parts.language import FUNCTION_WORDS

Numeral = tuple[Fraction | str, int, int]
"""A number and its span. It is a string where the digits are a name: 007, or version 1.2.3."""

_DIGITS = re.compile(
    r"""(?<![A-Za-z\d_])(?:
        \\[dt]?frac\{(?P<above>-?\d{1,30})\}\{(?P<below>\d{1,30})\}
      | (?:(?P<whole>\d{1,9})\ )?(?P<over>\d{1,30})[/\u2044](?P<under>\d{1,30})(?![.,/]?\d)
      | (?:(?P<units>\d{1,9})\ ?)?(?P<glyph>[\u00bc-\u00be\u2150-\u215e])
      | (?P<digits>(?:(?<![\w.)])\.)?\d+(?:(?:[.,\u202f\u2009]|\{,\})\d+)*)
        (?:(?:[eE]|\ ?(?:[x*\u00d7]|\\times)\ ?10\^\{?)(?P<exponent>[-+]?\d\d?)\b\}?)?
    )""",
    re.VERBOSE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?")
_PLAIN = re.compile(r"(?:0|[1-9]\d*)?(?:\.\d+)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_MOST_DIGITS = 100
_ROMAN = re.compile(r"(?<=[a-z]{3} )(?=[IVX])(X{0,8})(IX|IV|V?I{0,3})\b(?!['\u2019][mdlv]|-)")
_ROMAN_UNITS = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
_AFTER_A_NAME = re.compile(r"\b[A-Z][a-z]+ $")
_CHINESE = re.compile(
    "(?:([一二三四五六七八九十百]{1,4})分之)?([零一二两三四五六七八九十]"
    "[零〇一二两三四五六七八九十百千万亿]{0,20}(?:点[零一二三四五六七八九]{1,9})?)"
)
_SPACED_LANGUAGES = [language for language in FUNCTION_WORDS if language != "zh"]
# As in "minus USD five hundred and one and a half dollars".
_MOST_OTHER_WORDS_IN_A_VALUE = 7
_TOKEN = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*|\S")
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "eighth": 8, "tenth": 10}
_SPELLED_FRACTION = re.compile(
    rf"\b(?:(one|two|three|four|five|seven|nine)[- ]({'|'.join(_PARTS)})s?"
    r"|(?<!and )(?<!and a )(?:a )?half)\b",
    re.IGNORECASE,
)


class _Token(NamedTuple):
    """A word, in the form that text2num asks for."""

    found: re.Match[str]

    def text(self) -> str:
        return self.found[0].lower()

    def nt_separated(self, previous: object) -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return False


def _decimal(written: str, *, decimal_comma: bool) -> Fraction | None:
    written = re.sub("[\u202f\u2009]", "", written).replace("{,}", ",")
    swapped = written.translate(_SWAP_MARKS)
    for spelling in (swapped, written) if decimal_comma else (written, swapped):
        if len(spelling) <= _MOST_DIGITS and (
            _GROUPED.fullmatch(spelling) or _PLAIN.fullmatch(spelling)
        ):
            return Fraction(spelling.replace(",", ""))
    return None


def _in_digits(found: re.Match[str], *, decimal_comma: bool) -> Fraction | None:
    if found["digits"]:
        number = _decimal(found["digits"], decimal_comma=decimal_comma)
        return number and number * Fraction(10) ** int(found["exponent"] or 0)
    whole = int(found["whole"] or found["units"] or 0)
    if found["glyph"]:
        return whole + Fraction(unicodedata.numeric(found["glyph"])).limit_denominator(10)
    over, under = int(found["above"] or found["over"]), int(found["below"] or found["under"])
    return whole + Fraction(over, under) if under else None


def _in_words(text: str, language: str) -> Iterator[Numeral]:
    if language == "zh":
        yield from _in_chinese(text)
        return
    if language == "en":
        for found in _SPELLED_FRACTION.finditer(text):
            [count] = find_numbers(_tokens(found[1] or "one"), "en", 0)
            yield Fraction(int(count.value), _PARTS[(found[2] or "half").lower()]), *found.span()
    if not any(map(_is_a_number_word, _TOKEN.findall(text))):
        return
    tokens = _tokens(text)
    for number in find_numbers(tokens, language, 0):
        start, end = tokens[number.start].found.start(), tokens[number.end - 1].found.end()
        yield Fraction(str(number.value)), start, end


@functools.lru_cache(maxsize=2**15)
def _is_a_number_word(word: str) -> bool:
    """Few texts have one, and looking words up is faster than having each text parsed."""
    tokens = _tokens(word)
    return any(find_numbers(tokens, language, 0) for language in _SPACED_LANGUAGES)


def _tokens(text: str) -> list[_Token]:
    return list(map(_Token, _TOKEN.finditer(text)))


def _in_chinese(text: str) -> Iterator[Numeral]:
    for found in _CHINESE.finditer(text):
        import cn2an  # it is slow to import, and most users never need it

        try:
            under, over = (cn2an.cn2an(part or "一", "smart") for part in found.groups())
        except ValueError:
            continue
        yield Fraction(str(over)) / Fraction(str(under)), *found.span()


def may_be_one_value(text: str) -> bool:
    """A quick test, in all languages at once, that rules out names and sentences."""
    words = [token for token in _TOKEN.findall(text) if token[0].isalpha()]
    others = len(words) - sum(map(_is_a_number_word, words))
    if others > _MOST_OTHER_WORDS_IN_A_VALUE:
        return False
    is_spelled = others < len(words) or _CHINESE.search(text) or _SPELLED_FRACTION.search(text)
    return bool(is_spelled) or any(map(str.isnumeric, text))


def numerals_in(text: str, language: str) -> Iterator[Numeral]:
    """Digits first, then words. Where two spans overlap, the earlier one is the better reading."""
    for found in _DIGITS.finditer(text):
        number = _in_digits(found, decimal_comma=language in ("de", "fr", "es"))
        yield found[0] if number is None else number, *found.span()
    yield from _in_words(text, language)
    for found in _ROMAN.finditer(text):
        if found[0] and _AFTER_A_NAME.search(text[max(0, found.start() - 20) : found.start()]):
            yield Fraction(10 * len(found[1]) + _ROMAN_UNITS.index(found[2])), *found.span()
