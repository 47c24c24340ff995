"""Finding dates and times of day in a text."""

import re
from collections.abc import Iterator
from datetime import datetime

from dateutil import parser

_MONTH_NAMES = """
January Jan Januar janvier enero
February Feb Februar février febrero
March Mar März mars marzo
April Apr avril abril
May Mai mayo
June Jun Juni juin junio
July Jul Juli juillet julio
August Aug août agosto
September Sep Sept septembre septiembre
October Oct Oktober Okt octobre octubre
November Nov novembre noviembre
December Dec Dezember Dez décembre diciembre
"""
_MONTHS = [tuple(line.split()) for line in _MONTH_NAMES.strip().splitlines()]
_MONTH = rf"(?:{'|'.join(name for names in _MONTHS for name in names)})\b"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:\.?,? (?:of |de )?\d{4})"
_DATE = re.compile(
    rf"""(?<![A-Za-z\d/.-])(?:
        \d{{4}}[-/.]\d\d?[-/.]\d\d?
      | \d\d?(?P<mark>[-/.])\d\d?(?P=mark)\d{{4}}
      | \d\d/\d\d/\d\d
      | \d{{4}}\ ?年\ ?\d\d?\ ?月(?:\ ?\d\d?\ ?[日号])?
      | \d\d?月\d\d?[日号]
      | (?-x:{_DAY}\.? (?:of |de )?{_MONTH}{_YEAR}?)
      | (?-x:{_MONTH}(?:\.? (?:the )?{_DAY}(?!\d){_YEAR}?|{_YEAR}))
    )(?!\d|[/.]\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_TIME = re.compile(
    r"(?<![\d:.])(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m\b| Uhr)(?::(?P<minute>\d\d))?"
    r"(?::(?P<second>\d\d))?(?![\d:]\d|\d)(?: ?(?P<half>[ap])(?:m\b|\.m\b\.?)| Uhr)?",
    re.IGNORECASE,
)
# A part of a date that is not written takes its default, and so differs between these two.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))

Fields = tuple[int | None, ...]


class _Names(parser.parserinfo):
    MONTHS = _MONTHS  # type: ignore[assignment]
    JUMP = [*parser.parserinfo.JUMP, "the", "de"]  # noqa: RUF012


_PARSER = parser.parser(_Names())


def dates_in(text: str, *, day_first: bool) -> Iterator[tuple[Fields, int, int]]:
    """Each date as (year, month, day), with None for what is not written, and its span.

    `day_first` says how to read 03/04/2020. With dots between them, the day always comes first.
    """
    for found in _DATE.finditer(text):
        if found[0].startswith("may") or found[0].endswith("may"):
            continue
        written = re.sub(r" ?[年月] ?", "-", found[0]).rstrip("-日号 ")
        starts_with_year = written[:4].isdigit()
        is_day_first = not starts_with_year and (day_first or found["mark"] == ".")
        try:
            one, other = (
                _PARSER.parse(written, default, dayfirst=is_day_first).timetuple()[:3]
                for default in _DEFAULTS
            )
        except (ValueError, OverflowError):
            continue
        yield tuple(a if a == b else None for a, b in zip(one, other, strict=True)), *found.span()


def times_in(text: str) -> Iterator[tuple[Fields, int, int]]:
    """Each time as (hour, minute, second) on the 24-hour clock, and its span."""
    for found in _TIME.finditer(text):
        hour = int(found["hour"])
        if found["half"]:
            hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
        yield (hour, int(found["minute"] or 0), int(found["second"] or 0)), *found.span()
