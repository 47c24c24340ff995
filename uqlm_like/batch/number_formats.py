"""The text that a spreadsheet shows for a number, a date or a time, under its cell's format."""

import calendar
import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import Any

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\[\]]*\]|general|am/pm|y+|m+|d+|h+|s+(?:\.0+)?'
    r"|(?:[#0]+ )?[#?]+/(?:[#?]+|\d+)|\.?[#0?][#0?,]*(?:\.[#0?]*,*)?(?:e[-+]0+)?|.",
    re.IGNORECASE | re.DOTALL,
)
_NUMBER = re.compile(r"\.?[#0?]|general", re.IGNORECASE)
_CONDITION = re.compile(r"\[[<>=]")
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
# These built-in formats follow the settings of whoever opens the file, so ISO's order stands in.
_LOCAL_FORMATS = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


def shown(value: Any, number_format: str) -> str | None:
    """What the cell shows, or None for a format that this cannot follow."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(_LOCAL_FORMATS.get(number_format, number_format)):
        if _CONDITION.match(token):
            return None
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    if not isinstance(value, int | float):
        return _time(value, sections[0]).strip()
    # The second section is for negative numbers and spells their sign. The third is for zero.
    if value < 0 and len(sections) > 1:
        text = _number(-value, sections[1])
    elif value == 0 and len(sections) > 2 and any(map(_NUMBER.match, sections[2])):
        text = _number(value, sections[2])
    else:
        text = _number(abs(value), sections[0])
        text = text and "-" * (value < 0) + text
    return text


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency and its locale, as in [$€-407]
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # a colour, or padding
        return ""
    return token[1:-1] if token[0] == '"' else token.removeprefix("\\")


def _number(value: float, tokens: list[str]) -> str | None:
    number = Decimal(f"{value:.15g}") * 100 ** tokens.count("%")
    patterns = [token for token in tokens if _NUMBER.match(token)]
    if len(patterns) > 1:
        return _grouped_digits(number, tokens, patterns)
    if not patterns:
        return None
    parts = (_digits(number, t.lower()) if t in patterns else _literal(t) for t in tokens)
    return "".join(parts).strip()


def _grouped_digits(number: Decimal, tokens: list[str], patterns: list[str]) -> str | None:
    """A format such as 000-00-0000, whose groups take the digits from the right."""
    if set("".join(patterns)) - {"0", "#"}:
        return None
    digits, text = f"{number:.0f}".zfill("".join(patterns).count("0")), ""
    groups_left = len(patterns)
    for token in reversed(tokens):
        if token in patterns:
            groups_left -= 1
            cut = -len(token) if groups_left else 0
            digits, text = digits[:cut], digits[cut:] + text
        else:
            text = _literal(token) + text
    return text.strip()


def _digits(number: Decimal, pattern: str) -> str:
    if pattern == "general":
        return f"{number.normalize():f}"
    if "/" in pattern:
        return _fraction(number, pattern)
    pattern, _, exponent = pattern.partition("e")
    if exponent:
        rounded = _ROUNDING.copy()
        rounded.prec = len(pattern.partition(".")[2]) + 1
        power = rounded.plus(number).adjusted() if number else 0
        return f"{_digits(number.scaleb(-power), pattern)}E{power:+0{len(exponent)}d}"
    bare = pattern.rstrip(",")
    number /= 1000 ** (len(pattern) - len(bare))  # each last comma means "in thousands"
    whole_pattern, _, decimals_pattern = bare.partition(".")
    number = _ROUNDING.quantize(number, Decimal(1).scaleb(-len(decimals_pattern)))
    whole, _, decimals = format(number, ",f" if "," in bare else "f").partition(".")
    whole = whole.lstrip("0").zfill(whole_pattern.count("0"))
    decimals = decimals.rstrip("0").ljust(decimals_pattern.count("0"), "0")
    return f"{whole}.{decimals}" if decimals else whole or "0"


def _fraction(number: Decimal, pattern: str) -> str:
    whole, rest = divmod(Fraction(number), 1) if " " in pattern else (0, Fraction(number))
    below = pattern.partition("/")[2]
    if below.isdigit() and int(below):
        numerator, denominator = round(rest * int(below)), int(below)
    else:
        numerator, denominator = rest.limit_denominator(10 ** len(below) - 1).as_integer_ratio()
    if numerator in (0, denominator):
        return str(whole + numerator // denominator)
    return f"{whole or ''} {numerator}/{denominator}".strip()


def _time(value: Any, tokens: list[str]) -> str:
    midnight = datetime.datetime(1900, 1, 1)
    if isinstance(value, datetime.timedelta):
        moment = midnight + value
    elif isinstance(value, datetime.time):
        moment = datetime.datetime.combine(midnight, value)
    else:
        moment = datetime.datetime.fromisoformat(value.isoformat())
    codes = [token.lower() for token in tokens]
    units = [(place, code.strip("[]")[:1]) for place, code in enumerate(codes)]
    units = [(place, unit) for place, unit in units if unit in ("y", "m", "d", "h", "s")]
    # "m" is the month, unless it follows hours or comes before seconds.
    order = "".join(unit for _, unit in units)
    minutes = {units[found.start()][0] for found in re.finditer("(?<=h)m|m(?=s)", order)}
    hour = (moment.hour % 12 or 12) if "am/pm" in codes else moment.hour

    def part(place: int, code: str) -> str:
        if elapsed := _ELAPSED.fullmatch(code):
            count = (moment - midnight).total_seconds() // _SECONDS_IN[code[1]]
            return f"{int(count):0{len(elapsed[1])}d}"
        if code == "am/pm":
            return "AM" if moment.hour < 12 else "PM"
        code, point, decimals = code.partition(".") if code[0] == "s" else (code, "", "")
        month_or_minute = moment.minute if place in minutes else moment.month
        numbers = {"m": month_or_minute, "d": moment.day, "h": hour, "s": moment.second}
        if code[0] == "y":
            return str(moment.year)[-2 if len(code) <= 2 else 0 :]
        if code[0] in "md" and len(code) > 2:
            names = {"m": calendar.month_name[moment.month], "d": f"{moment:%A}"}
            return names[code[0]][: 3 if len(code) == 3 else None]
        if code[0] in numbers:
            fraction = f"{moment.microsecond:06d}"[: len(decimals)]
            return f"{numbers[code[0]]:0{len(code)}d}{point}{fraction}"
        return _literal(tokens[place])

    return "".join(map(part, range(len(codes)), codes))
