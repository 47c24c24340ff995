"""Numbers, amounts, dates and times, so that `0.5` and `1/2` are one answer."""

import functools
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Literal, NamedTuple

from uqlm_like.parts.dates import Fields, dates_in, times_in
from uqlm_like.parts.language import FUNCTION_WORDS, language_of
from uqlm_like.parts.numerals import may_be_one_value, numerals_in
from uqlm_like.parts.units import DECADE, PERCENT, UNITS, Unit, unit_named

_SCALES = {
    **dict.fromkeys(["hundred"], 100),
    **dict.fromkeys(["thousand", "tausend"], 10**3),
    **dict.fromkeys(["万"], 10**4),
    **dict.fromkeys(["millionen", "million", "mio"], 10**6),
    **dict.fromkeys(["亿"], 10**8),
    **dict.fromkeys(["milliarden", "milliarde", "billion", "bn"], 10**9),
    **dict.fromkeys(["trillion"], 10**12),
    **dict.fromkeys(["dozen"], 12),
}
_SCALE = re.compile(rf" ?({'|'.join(_SCALES)})(?![a-z])", re.IGNORECASE)
_MONEY_SCALES = {"k": 10**3, "K": 10**3, "m": 10**6, "M": 10**6, "B": 10**9}
_MONEY_SCALE = re.compile(r"[kKmMB]\b")
_AND_A_HALF = re.compile(r" and a half\b")
_ORDINAL_ENDING = re.compile(r"(?:st|nd|rd|th)\b")
_DECADE_ENDING = re.compile(r"(?<=\d0)['\u2019]?s\b")
_BEFORE = re.compile(
    r"(?P<minus>(?<![\w)%-])[-\u2212]|\b(?:minus|negative) |负)?"
    r"(?:\\?(?P<currency>(?:US)?\$|[€£¥￥₹]|\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR)) ?(?P<inner>-)?)?\Z",
    re.IGNORECASE,
)
_CHINESE_UNITS = sorted((u for u in UNITS if "\u4e00" <= u[0] <= "\u9fff"), key=len, reverse=True)
_UNIT = re.compile(
    rf"[ \u00a0-]?\\?(?:degrees? (?=[CF]))?(km/h|per cent|°[CF]|[%％$€£¢℃℉]"
    r"|(?:business|working|calendar) days?"
    rf"|{'|'.join(_CHINESE_UNITS)}"
    r"|[A-Za-zµ]{1,12}(?![A-Za-z\u00c0-\u017f]))"
)
_ADDRESS = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}"
    r"|\b(?:https?://(?:www\.)?|www\.)(?P<site>[^\s<>()\[\]\"*`]{0,300}[\w=])/?"
)
_WRAPPING = " \t\r\n.,;:!\"'`*_$(){}[]\\\u3002\u201c\u201d"
_LONGEST_VALUE = 120
_LONGEST_CACHED = 600


class Value(NamedTuple):
    """A value, and where it stands in its text. Compare two with `same_value`."""

    kind: Literal["number", "date", "time", "code"]
    """A code names something, as 007, 1.2.3 or an email address does."""
    amount: Fraction | Fields | str
    """A date is (year, month, day), with None for what is not written."""
    start: int
    end: int
    unit: Unit | None = None


def _number(text: str, amount: Fraction, start: int, end: int) -> Value:
    """The numeral at this span, together with its sign, scale and unit."""
    before = _BEFORE.search(text, max(0, start - 14), start)
    assert before is not None
    unit = UNITS[before["currency"].upper()] if before["currency"] else None
    # In "5 minus 3", the word is an operator.
    is_operator = text[max(0, before.start() - 2) : before.start()].strip().isdigit()
    if before["inner"] or (before["minus"] and not (is_operator and before["minus"][1:])):
        amount = -amount
    if half := _AND_A_HALF.match(text, end):
        amount, end = amount + Fraction(1, 2), half.end()
    if scale := _SCALE.match(text, end):
        amount, end = amount * _SCALES.get(scale[1].lower(), 1), scale.end()
    elif unit and (scale := _MONEY_SCALE.match(text, end)):
        amount, end = amount * _MONEY_SCALES[scale[0]], scale.end()
    if ending := _ORDINAL_ENDING.match(text, end):
        end = ending.end()
    elif not unit and (ending := _DECADE_ENDING.match(text, end)):
        unit, end = DECADE, ending.end()
    elif (after := _UNIT.match(text, end)) and (named := unit_named(after[1].replace(" ", ""))):
        if after[1] == "$" and before["currency"] == "$":  # these enclose a formula
            unit = None
        elif unit in (None, named):
            unit, end = named, after.end()
    return Value("number", amount, before.start(), end, unit)


def _readings(text: str, language: str, *, day_first: bool) -> Iterator[Value]:
    for found in _ADDRESS.finditer(text) if "@" in text or "/" in text or "www" in text else ():
        yield Value("code", (found["site"] or found[0]).lower(), *found.span())
    if any(map(str.isdigit, text)):
        yield from (Value("date", *date) for date in dates_in(text, day_first=day_first))
        yield from (Value("time", *time) for time in times_in(text))
    for amount, start, end in numerals_in(text, language):
        if isinstance(amount, str):
            yield Value("code", amount, start, end)
        else:
            yield _number(text, amount, start, end)


def values_in(text: str, language: str | None = None, *, day_first: bool = False) -> list[Value]:
    """The values in a text, in order.

    The language decides how to read number words, 1.000 and 03/04/2020. By default it is guessed
    from the text. `day_first` makes English dates start with the day too.
    """
    read = _cached_values if len(text) <= _LONGEST_CACHED else _values
    return list(read(text, language or language_of(text), day_first))


def _values(text: str, language: str, day_first: bool) -> tuple[Value, ...]:
    found, taken = [], bytearray(len(text))
    for value in _readings(text, language, day_first=day_first or language in ("de", "fr", "es")):
        if not any(taken[value.start : value.end]):
            taken[value.start : value.end] = b"\1" * (value.end - value.start)
            found.append(value)
    joined: list[Value] = []
    for value in sorted(found, key=lambda value: value.start):
        whole = _as_one_measure(text, joined[-1], value) if joined else None
        joined[len(joined) - bool(whole) :] = [whole or value]
    return tuple(joined)


def _as_one_measure(text: str, first: Value, second: Value) -> Value | None:
    """Two values that make one, as in "2 hours and 30 minutes"."""
    large, small = first.unit, second.unit
    if not (large and small and large.dimension == small.dimension):
        return None
    if not (isinstance(first.amount, Fraction) and isinstance(second.amount, Fraction)):
        return None
    rest = second.amount * small.size / large.size
    is_joined = text[first.end : second.start] in (" ", " and ", " und ", "")
    if not (is_joined and small.size < large.size and 0 < rest < 1 <= first.amount):
        return None
    return first._replace(amount=first.amount + rest, end=second.end)


# Each of a row's answers is read again for each other one that it is compared with.
_cached_values = functools.lru_cache(maxsize=1024)(_values)


@functools.lru_cache(maxsize=4096)
def _whole_value(text: str, language: str | None, day_first: bool) -> Value | None:
    if not may_be_one_value(text):
        return None
    for candidate in [language] if language else FUNCTION_WORDS:
        for value in values_in(text, candidate, day_first=day_first)[:1]:
            rest = text[: value.start] + text[value.end :]
            if not rest.strip(_WRAPPING):
                return value
    return None


def value_of(text: str, language: str | None = None, *, day_first: bool = False) -> Value | None:
    """The value of a text that is one value and nothing else, such as "$1,200.50" or "twelve"."""
    return _whole_value(text, language, day_first) if len(text) <= _LONGEST_VALUE else None


def same_value(first: Value, second: Value, *, in_percent: bool = False) -> bool:
    """Whether two values are equal. A number without a unit is taken to have the other's.

    50% equals 0.5. It equals 50 only where the question asks for a figure `in_percent`.
    """
    if not (isinstance(first.amount, Fraction) and isinstance(second.amount, Fraction)):
        return (first.kind, first.amount) == (second.kind, second.amount)
    if first.unit and second.unit:
        if first.unit.dimension != second.unit.dimension:
            return False
    elif in_percent or PERCENT not in (first.unit, second.unit):
        return first.amount == second.amount
    one, other = (value.unit.size if value.unit else 1 for value in (first, second))
    return first.amount * one == second.amount * other


def implies(precise: Value, vague: Value) -> bool:
    """Whether one value is the other, or lies within it as 5 May 1998 does in 1998 or the 1990s."""
    if same_value(precise, vague):
        return True
    if precise.kind == "date" and isinstance(precise.amount, tuple):
        if vague.kind == "date" and isinstance(vague.amount, tuple):
            fields = zip(precise.amount, vague.amount, strict=True)
            return all(wanted in (None, field) for field, wanted in fields)
        year = precise.amount[0]
        return year is not None and implies(Value("number", Fraction(year), 0, 0), vague)
    if vague.unit == DECADE and precise.unit is None and isinstance(precise.amount, Fraction):
        return vague.amount == precise.amount // 10 * 10
    return False
