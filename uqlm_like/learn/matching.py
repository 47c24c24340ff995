"""Graders that compare strings, and so make no request."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence, Set
from decimal import Decimal
from itertools import groupby

from uqlm_like.learn.stance import (
    PAUSE,
    STOP,
    Mention,
    are_one_kind,
    is_given,
    stated_answer,
    with_marks,
)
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
_PAUSE_IN_A_NUMBER = re.compile(r"(?:(?<=thousand)|(?<=illion)),")
_CAPITALIZED = re.compile(r"\b[A-Z]\w*")
_SENTENCE_START = r"(?:^|(?<=[.!?] ))"
# Articles, the pronoun "I", and the ends of contractions are not the letters of choices.
_NO_LETTER = re.compile(
    rf"\ba(?= \w)(?! or\b)|{_SENTENCE_START}A(?= \w)(?! (?:or|and|is)\b)|(?<=\w['\u2019])[sdm]\b"
    r"|\bI(?=['\u2019]| [a-z])(?! (?:or|and|is)\b)|\b[ei](?=\.[ge]\.)|(?<=\b[ei]\.)[ge]\b"
)
# The pronoun "one", footnotes and the numbers of a list's items count nothing.
_NO_QUANTITY = re.compile(
    r"(?<=\bno )one\b|(?<=\bthe )one\b(?= who| that)|\bone(?= of the\b)|(?<=\S\[)\d+(?=\])"
    r"|(?<=\[\^)\d+|^\d+(?=[.)] +\S.*\n+\d+[.)] )|(?<=\n)\d+(?=[.)] +\S)",
    re.IGNORECASE,
)
_VERDICTS = ("yes", "no", "true", "false")
# "No, it is not" is a verdict, and "no idea" and "false teeth" are not.
_AFTER_A_VERDICT = (
    r" *(?:[^\w -]|- |$)| (?i:it|he|she|they|there|this|the|i|we|you|not|because|since|as|but|and"
    r"|or|that|is)\b"
)
_OPENING_CHOICE = re.compile(
    r"\W*(?:(?i:option) )?([A-J](?=[):,]|\.(?! ?[A-Z]\.)| is (?:correct|right))"
    r"|(?i:yes|no|true|false)(?=\**[,.!:;]))"
)
# As answers these are names, such as the US, the WHO or the month of May.
_EVERYDAY_WORDS = ("us", "who", "may", "it", "in", "will", "can", "he", "as", "at", "be", "up")
_NEARBY = 120
_RIVAL_NUMBER = re.compile(
    r"-?[$€£]?\d[\d,./]*,? (?:or(?: maybe| perhaps| possibly| in)?|maybe) $"
    r"|(?<=\bbetween )[$€£]?\d[\d,./]* and $|^\W*\d[\d.]*(?:, \d[\d.]*)*(?:,|,? and) $"
)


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


def _marked_words(text: str) -> list[str]:
    """The normalized words of a lowercase text, with the marks that `Mention` reads."""
    text = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", text))
    text = _ZERO_DECIMALS.sub(r"\1", _JOINING_MARK.sub("", text))
    text = with_marks(_PAUSE_IN_A_NUMBER.sub(" ", text))
    return _with_digits(words(text.replace("&", " and ").replace("%", " percent")))


def _unmarked(said: Iterable[str]) -> list[str]:
    return [word for word in said if word not in (PAUSE, STOP)]


def _spans(said: list[str], alias: list[str]) -> Iterator[tuple[int, int]]:
    """Where the alias is among the words, with any punctuation or articles in between."""
    if alias[0] in _CURRENCIES and alias[1:] and _unmarked(said) == alias[1:]:
        yield 0, len(said)
    # A last "A" is a name, as in "vitamin A".
    skipped = {PAUSE, STOP} if alias[-1] in _ARTICLES else {PAUSE, STOP, *_ARTICLES}
    wanted = [word for word in alias if word not in skipped]
    places = [place for place, word in enumerate(said) if word not in skipped]
    kept = [said[place] for place in places]
    for i, word in enumerate(kept):
        if word == wanted[0] and kept[i : i + len(wanted)] == wanted:
            yield places[i], places[i + len(wanted) - 1] + 1


def _without_other_uses(response: str, aliases: Set[str]) -> str:
    """The response without the everyday uses of short words that are also accepted answers."""

    def hidden(found: re.Match[str]) -> str:
        return "_" if found[0].isdigit() else f"{found[0]}x"

    if any(alias.isdigit() for alias in aliases):
        response = _NO_QUANTITY.sub(hidden, response)
    if not re.search(r"\w\W+\w", response):
        return response
    for alias in aliases:
        if alias in _VERDICTS:
            everyday = rf"(?i:\b{alias}\b)(?!{_AFTER_A_VERDICT})"
        elif alias in _EVERYDAY_WORDS:
            unquoted = rf"(?<!\bis )\b{alias}\b(?![.,]?[\"\u201d*])"
            opening = rf"{_SENTENCE_START}{alias.title()}(?= [a-z])(?! (?:or|and|is)\b)"
            everyday = f"{unquoted}|{opening}"
        elif len(alias) == 1 and "a" <= alias <= "z":
            everyday = _NO_LETTER.pattern
        else:
            continue
        response = re.sub(everyday, hidden, response)
    return response


def _opens_with_a_rival(response: str, aliases: Set[str]) -> bool:
    """Whether the response begins by choosing another letter, or the opposite verdict."""
    opening = _OPENING_CHOICE.match(response)
    choice = opening[1].lower() if opening else ""
    return choice not in aliases and any(are_one_kind(choice, alias) for alias in aliases)


def alias_match(response: str, answers: Sequence[str]) -> bool:
    """Whether the response gives an accepted answer, as whole words.

    Case, accents, punctuation, articles and the order of a date's parts do not count. Nor does an
    answer that is denied, is one of several guesses, or comes up beside another stated answer.
    """
    marked = functools.cache(_marked_words)  # most texts are the same in every spelling
    plain = {" ".join(_unmarked(marked(answer.lower()))) for answer in answers}
    stated = stated_answer(response)
    # After "Canberra is the capital, so the answer is B", the letter only stands for the name.
    if not re.fullmatch(r"\W*[A-J]\W*", stated) or any(len(alias) == 1 for alias in plain):
        response = stated
    response = _without_other_uses(response, plain)
    if _opens_with_a_rival(response, plain):
        return False
    capitalized = set(marked(" ".join(_CAPITALIZED.findall(response)).lower()))

    def is_accepted(other: str) -> bool:
        return any(f" {alias} " in f" {other}" for alias in plain)

    for respell in (str, _closed_up, _day_first):
        said = marked(respell(response.lower()))
        aliases = (_unmarked(marked(respell(answer.lower()))) for answer in answers)
        spans = {span for alias in aliases if alias for span in _spans(said, alias)}
        if spans:
            # Of the aliases that start at one word, the longest is what the response says.
            mentions = (Mention.at(said, *span) for span in dict(sorted(spans)).items())
            return is_given(mention.stance(is_accepted, capitalized) for mention in mentions)
    return False


def _value(number: re.Match[str]) -> Decimal | None:
    sign, digits, exponent, denominator, scale = number.groups("")
    value = Decimal(sign + digits.replace(",", "") + exponent) * _SCALES.get(scale, 1)
    return value / Decimal(denominator or 1) if Decimal(denominator or 1) else None


def _last_number(text: str) -> Decimal | None:
    """The last number that the text does not deny, unless it is one of several guesses."""
    text = text.replace("\u2212", "-").lower()
    if not _NUMBER.search(text):
        text = " ".join(_marked_words(_NO_QUANTITY.sub("", text)))
    for number in reversed(list(_NUMBER.finditer(text))):
        start, end = number.span()
        before, after = text[max(0, start - _NEARBY) : start], text[end : end + _NEARBY]
        # "18 eggs or 20 eggs" is two guesses, and "$1.50, or 150 cents" is one amount.
        if unit := re.match(r" ?(?:%|[a-z]+\b)", after):
            before = before.replace(f"{unit[0]} or ", " or ").replace(f"{unit[0]}, or ", " or ")
        said = _marked_words(before)
        mention = Mention.at([*said, "0", *_marked_words(after)], len(said), len(said) + 1)
        if mention.is_denied:
            continue
        rival = _RIVAL_NUMBER.search(before)
        rival = rival and _NUMBER.search(rival[0])
        is_converted = rival and (rival[0][0] in _CURRENCIES) != (number[0][0] in _CURRENCIES)
        if rival and not is_converted and _value(rival) != _value(number):
            return None
        return _value(number)
    return None


def numeric_match(response: str, answers: Sequence[str]) -> bool:
    """Whether the last number that the response gives equals that of an accepted answer."""
    stated = stated_answer(response)
    said = _last_number(stated if re.search(r"\d", stated) else response)
    return said is not None and any(said == _last_number(answer) for answer in answers)
