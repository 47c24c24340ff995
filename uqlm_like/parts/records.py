"""Writing records out as sentences, since an NLI model cannot read JSON or tables."""

import calendar
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from uqlm_like.parts.sentences import sentences

_LONGEST_VALUE = 80
_LONGEST_GROUP = 160
_WORD_BREAK = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z][a-z]{2})")
_TITLE_KEY = re.compile(r"(?i)(?:.*[ _])?(?:name|title)")
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)(?:T|\b)")
_CLOCK = re.compile(r"(?<![\d:+])([01]?\d|2[0-3]):([0-5]?\d)(?![\d:]| ?[AaPp]\.?[Mm])")
_AFTERNOON = re.compile(r"\b(?:1[3-9]|2[0-3]):\d")
_WRAPPER = re.compile("attributes|data|details|fields|info|properties|results?")
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_ADJECTIVE = re.compile(r"\w+(?:ed|ble|ive)|(?:in|on) \w+")
_VERB = re.compile(r"(is|has|can|was) (.+)")


class Fact(NamedTuple):
    """One sentence of a source."""

    lead: str
    """What it is about: its headings, or the name of its record."""
    text: str
    """The sentence as it is read, with a name in the place of its pronoun."""
    original: str = ""
    """The source's own words, where they differ."""


def facts_of(value: Any, title: str = "", path: str = "") -> Iterator[Fact]:
    """The facts of a JSON value. A null says nothing, so it is left out."""
    if isinstance(value, Mapping):
        yield from _facts_of_record(value, title, path)
    elif isinstance(value, list) and not _is_short(value):
        for item in value:
            yield from facts_of(item, title, path)
    elif isinstance(value, str) and not _is_short(value):
        for sentence in sentences(value):
            yield Fact(f"{title} {path}".strip(), sentence.text)
    elif value is not None:
        yield Fact(f"{title} {path}".strip(), f"{_written(value)}.")


def _facts_of_record(record: Mapping[Any, Any], title: str, path: str) -> Iterator[Fact]:
    fields = {
        label_of(key): _TRUTH.get(value.lower(), value) if isinstance(value, str) else value
        for key, value in record.items()
        if value not in (None, "", [])
    }
    short = {key: value for key, value in fields.items() if _is_short(value)}
    own_title = next((_written(v) for key, v in short.items() if _TITLE_KEY.fullmatch(key)), "")
    lead = " ".join(filter(None, [title, path]))
    pairs = list(_pairs({key: _written(value) for key, value in short.items()}))
    # A record without a name is known by its first field, as a table's row is by its first cell.
    known_as = own_title or (pairs[0] if pairs and not (title and path) else "")
    title = " ".join(filter(None, [title, known_as]))[-_LONGEST_GROUP:]
    for place, group in enumerate(_grouped(pairs)):
        yield Fact(f"{title} {path}".strip() if place else lead, f"{group}.")
    for key, value in fields.items():
        if isinstance(value, bool):
            yield Fact("", yes_or_no(title or "It", f"{key} {path}".strip(), value))
        elif key not in short:
            # A text's key says what it is. A nested record may be known by all of its path.
            outer = "" if isinstance(value, str) and title else path
            inner = path if _WRAPPER.fullmatch(key) else f"{outer} {key}".strip()
            yield from facts_of(value, title, inner[-_LONGEST_VALUE:])


def _pairs(fields: Mapping[str, str]) -> Iterator[str]:
    """Neighbours with one value, such as a week's opening hours, are written together."""
    for value, run in itertools.groupby(fields, key=fields.__getitem__):
        keys = list(run)
        is_together = 2 < len(keys) < 13
        yield from (f"{key}: {value}" for key in ([", ".join(keys)] if is_together else keys))


def _grouped(pairs: Sequence[str]) -> Iterator[str]:
    group = ""
    for pair in pairs:
        if group and len(group) + len(pair) > _LONGEST_GROUP:
            yield group
            group = ""
        group = f"{group}, {pair}" if group else pair
    if group:
        yield group


def yes_or_no(subject: str, label: str, holds: bool) -> str:
    if verb := _VERB.fullmatch(label):
        return f"{subject} {verb[1]} {'' if holds else 'not '}{verb[2]}."
    if _ADJECTIVE.fullmatch(label):
        return f"{subject} is {'' if holds else 'not '}{label}."
    return f"{subject} has {'' if holds else 'no '}{label}."


def _is_short(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_short, value)) and len(_written(value)) <= _LONGEST_VALUE
    is_plain = isinstance(value, str | int | float) and not isinstance(value, bool)
    return is_plain and len(str(value)) <= _LONGEST_VALUE


def label_of(key: object) -> str:
    """A key such as "unitPrice" or "unit_price" in words."""
    return _WORD_BREAK.sub(" ", str(key)).strip().lower()


def _written(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_written, value))
    return " ".join(in_words(str(value)).split())


def in_words(text: str) -> str:
    """`text` with ISO dates and 24-hour times in the form that an NLI model knows best."""
    text = _ISO_DATE.sub(_day_of_year, text)
    return _CLOCK.sub(_time_of_day, text) if _AFTERNOON.search(text) else text


def _day_of_year(date: re.Match[str]) -> str:
    day = f"{calendar.month_name[int(date[2])]} {int(date[3])}, {date[1]}"
    return f"{day} " if date[0].endswith("T") else day


def _time_of_day(time: re.Match[str]) -> str:
    hour, minute = int(time[1]), int(time[2])
    return f"{hour % 12 or 12}:{minute:02} {'AM' if hour < 12 else 'PM'}"
