"""Graders that compare strings, and so make no request."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby

from uqlm_like.text import words

_ARTICLES = {"a", "an", "the"}
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: value for value, word in enumerate(_UNITS.split())}
_SMALL |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_NUMBER = re.compile(
    r"((?<![\w)])-)?[$€£]?((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)([eE][-+]?\d{1,3}\b)?"
    rf"(?:/(\d+))?(?:\s+({'|'.join(_SCALES)})\b)?"
)
_LATIN_ACCENT = re.compile("(?<=[A-Za-z])[\u0300-\u036f]+")
# "U.S." is "US", "1,000" is "1000", and "O'Neill" is "ONeill".
_JOINING_MARK = re.compile(
    r"(?<=\b[a-z])\.(?=[a-z]\b)|(?<=\d),(?=\d{3}\b)|(?<=\w)['\u2019](?=\w\w)"
)
# "J. K." may be "JK", "Spider-Man" "Spiderman", and "McDonald's" "McDonalds".
_OPTIONAL_MARK = re.compile(r"(?<=\b[a-z])\. (?=[a-z]\.)|(?<=[a-z])(?:-(?=[a-z])|['\u2019](?=s\b))")
_ZERO_DECIMALS = re.compile(r"(?<![\w.])(\d+)\.0+(?!\.?\d)")
_CURRENCIES = {"$", "€", "£"}
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = _MONTH_NAMES.split()
_DAY = r"0?(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_MONTH = rf"(?=(?P<month>[a-z]{{3}}))(?:{'|'.join(f'{m}|{m[:3]}' for m in _MONTHS)})\b"
_DATES = (
    re.compile(rf"\b{_DAY}\s(?:of )?{_MONTH}"),
    re.compile(rf"\b{_MONTH}\.?\s(?:the )?{_DAY}\b"),
    re.compile(rf"(?P<day>)\b{_MONTH}(?=\.?,? \d{{4}})"),
)
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b(?: 00:00:00)?")
# The letter of a choice, not the article: a capital inside a sentence, or one before punctuation.
_LETTER_A = re.compile(r"(?<=[\w:,] )A\b|\bA\b(?! +\w)|^\W*a\W*$")


def _spelled_value(run: list[str]) -> list[str]:
    """Number words as digits. Words that do not form one number, as in "one two", stay apart."""
    numbers: list[int] = []
    whole = part = 0
    room = None
    for word in run:
        if word in _SCALES:
            part, room = max(part, 1) * _SCALES[word], _SCALES[word]
            if word != "hundred":
                whole, part = whole + part, 0
            continue
        value = _SMALL[word]
        if room is not None and value >= room:
            numbers.append(whole + part)
            whole = part = 0
        part, room = part + value, 10 if value >= 20 else 0
    return [str(number) for number in (*numbers, whole + part)]


def _with_digits(said: list[str]) -> list[str]:
    # "two hundred and five" is one number.
    neighbours = zip(["", *said], said, [*said[1:], ""], strict=False)
    said = [
        w
        for before, w, after in neighbours
        if not (w == "and" and before in _SCALES and after in _SMALL)
    ]
    runs = groupby(said, lambda word: word in _SMALL or word in _SCALES)
    return [w for is_number, run in runs for w in (_spelled_value(list(run)) if is_number else run)]


def _day_first(text: str) -> str:
    """One order for dates, in which "August 1947" is still a part of the whole."""
    text = _ISO_DATE.sub(lambda date: f"{date[3]} {_MONTHS[int(date[2]) - 1]} {date[1]}", text)
    for spelling in _DATES:
        text = spelling.sub(r"\g<day> \g<month>", text)
    return text


def _closed_up(text: str) -> str:
    return _OPTIONAL_MARK.sub("", text)


def _normalized(text: str) -> list[str]:
    text = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", text))
    text = _ZERO_DECIMALS.sub(r"\1", _JOINING_MARK.sub("", text))
    return _with_digits(words(text.replace("&", " and ").replace("%", " percent")))


def alias_match(response: str, answers: Sequence[str]) -> bool:
    """Whether the response has an accepted answer in it, as whole words.

    Case, accents, punctuation, articles and the order of a date's parts do not count.
    """

    def is_said(said: list[str], alias: list[str]) -> bool:
        if alias == ["a"]:
            return bool(_LETTER_A.search(response))
        if alias[0] in _CURRENCIES and said == alias[1:]:
            return bool(said)
        # A last "A" is a name, as in "vitamin A".
        dropped = set() if alias[-1] in _ARTICLES else _ARTICLES
        part, text = (" ".join(w for w in side if w not in dropped) for side in (alias, said))
        return f" {part} " in f" {text} "

    normalized = functools.cache(_normalized)  # most texts are the same in every spelling
    for respell in (str, _closed_up, _day_first):
        said = normalized(respell(response.lower()))
        aliases = (normalized(respell(answer.lower())) for answer in answers)
        if any(is_said(said, alias) for alias in aliases if alias):
            return True
    return False


def _last_number(text: str) -> Decimal | None:
    text = text.replace("\u2212", "-").lower()
    found = _NUMBER.findall(text) or _NUMBER.findall(" ".join(_with_digits(words(text))))
    if not found:
        return None
    sign, digits, exponent, denominator, scale = found[-1]
    value = Decimal(sign + digits.replace(",", "") + exponent) * _SCALES.get(scale, 1)
    return value / Decimal(denominator or 1) if Decimal(denominator or 1) else None


def numeric_match(response: str, answers: Sequence[str]) -> bool:
    """Whether the response's last number equals that of an accepted answer."""
    said = _last_number(response)
    return said is not None and any(said == _last_number(answer) for answer in answers)
