"""The options that a prompt lists, and which of them a text names."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uqlm_like.parts.language import FUNCTION_WORDS, language_of
from uqlm_like.parts.values import same_value, value_of, values_in
from uqlm_like.parts.wording import is_unspaced
from uqlm_like.text import UNSPACED_SCRIPTS

_CHARACTERS_READ = 6000
_MOST_WORDS = 5
_LETTERED = re.compile(r"(?<!\S)[(\[]?([A-Za-z])(?:[)\]]|[.:](?=\s)|、)[ \t]*(?=\S)")
_A_QUESTION = re.compile(r"(?:What|How|Which|Who|When|Where|Why|Wie|Was)\b[^?\n]*\?")
_BULLET = re.compile(r"^[ \t]*(?:[-*\u2022]|\d\d?[.)])[ \t]+([^\n:]{1,60})(?::.*)?$", re.MULTILINE)
_SENTENCE = re.compile(r"(?:[^.?!\n。？！]|\.(?=\w))+")
_OR = re.compile(r",? (?:or|oder|ou|vs) |[，、]?(?:还是|或者|或)")
_COMMA = re.compile(r",? (?:or|oder|ou|vs|and|und) |[，、]?(?:还是|或者|或)|[,;] |[，、]| ?[|/] ?")
_OPENS_A_LIST = re.compile(r"[:：(\[{]")
_OFFERS_A_CHOICE = re.compile(
    r"\b(?:pick|choose|select|one of|which of|options?|choices?|labels?|categor|classif|either"
    r"|answer with|wähle|kategorie|optionen)|选|分类|类别",
    re.IGNORECASE,
)
_ASKS_WHICH = re.compile(r"^\W*(?:which|who|what|welche|wer|was)\b[^,]*,", re.IGNORECASE)
_WRAPPING = " \t\r\"'`*()[]{}.,;\u201c\u201d\u2018\u2019"
_WORD_START = re.compile(rf"(?<![^\W_{UNSPACED_SCRIPTS}])")
_WORD_END = re.compile(rf"(?![^\W_{UNSPACED_SCRIPTS}]|[+#])")
_LETTER_ALONE = re.compile(r"\W*(?:(?:option|choice|answer) )?\W*([a-z])\W*", re.IGNORECASE)
# A bare capital is an option's letter, unless it is the word "A" or "I" or somebody's initial.
_LETTER_IN_TEXT = re.compile(
    r"(?<![A-Za-z\d])(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])\)|(?i:option|choice) ([A-Za-z])\b"
    r"|([B-HJ-Z]|[AI](?! (?!is\b|or\b|and\b|because\b)[a-z\d]))(?![A-Za-z\d'\u2019/-]|\.[A-Z]))"
)


class Option(NamedTuple):
    text: str
    letter: str | None = None


class Mention(NamedTuple):
    option: Option
    start: int
    end: int


def _lettered(prompt: str) -> list[Option]:
    """The last run of options marked A, B, C. Earlier runs belong to a few-shot example."""
    runs: list[list[re.Match[str]]] = []
    for mark in _LETTERED.finditer(prompt):
        if mark[1] in "Aa":
            runs.append([mark])
        elif runs and ord(mark[1]) == ord(runs[-1][-1][1]) + 1:
            runs[-1].append(mark)
    marks = next((run for run in reversed(runs) if len(run) > 1), [])
    ends = [*(mark.start() for mark in marks[1:]), len(prompt)]
    if len(marks) > 1 and all(_A_QUESTION.match(prompt, mark.end()) for mark in marks):
        return []  # the parts of an exercise
    options = []
    for mark, end in zip(marks, ends, strict=False):
        text = re.split(r"\n|\?|(?<=\w{3})\. ", prompt[mark.end() : end], maxsplit=1)[0]
        text = re.sub(r" or\s*$", "", text).strip().rstrip(".,;")
        options.append(Option(text, mark[1].upper()))
    return options


def _inline(sentence: str, function_words: frozenset[str]) -> list[str]:
    """The items of "Billing, Refund or Shipping", or of a list after a colon."""
    parts = _OPENS_A_LIST.split(_ASKS_WHICH.sub(":", sentence, count=1))
    for place, part in enumerate(parts):
        is_announced = place > 0 and _OFFERS_A_CHOICE.search(parts[place - 1])
        items = [item.strip(_WRAPPING) for item in _COMMA.split(re.split(r"[)\]}]", part)[0])]
        if len(items) > 1 and (is_announced or _OR.search(part)):
            return _trimmed(items, function_words, starts_cleanly=place > 0)
    return []


def _trimmed(
    items: list[str], function_words: frozenset[str], *, starts_cleanly: bool
) -> list[str]:
    if re.match(f"[{UNSPACED_SCRIPTS}]", items[-1]):
        first = items[0] if starts_cleanly else items[0][-max(map(len, items[1:])) :]
        return [first, *items[1:]]
    # The sentence runs into the first item, and may run on after the last.
    *others, last = (item.split() for item in items)
    if not last or not others:
        return []
    last = [last[0], *itertools.takewhile(lambda word: word not in function_words, last[1:])]
    kept = [last]
    for item in reversed(others):
        is_first = item is others[0] or len(item) > _MOST_WORDS
        if is_first and not (starts_cleanly and len(item) <= _MOST_WORDS):
            tail = itertools.takewhile(lambda w: w.lower() not in function_words, reversed(item))
            item = list(tail)[: max(map(len, kept))][::-1]
        kept.append(item)
        if is_first:
            break
    return [" ".join(item).strip(_WRAPPING) for item in kept[::-1] if 0 < len(item) <= _MOST_WORDS]


def options_in(prompt: str) -> tuple[Option, ...]:
    """The options that a prompt offers: lettered, in a list, or in a sentence."""
    if len(prompt) > _CHARACTERS_READ:
        prompt = f"{prompt[: _CHARACTERS_READ // 2]}\n{prompt[-_CHARACTERS_READ // 2 :]}"
    if lettered := _lettered(prompt):
        return tuple(lettered)
    function_words = FUNCTION_WORDS[language_of(prompt)]
    bulleted = _BULLET.findall(prompt) if _OFFERS_A_CHOICE.search(prompt) else []
    bullets = [text.strip(_WRAPPING) for text in bulleted]
    lists = [
        [text for text in bullets if len(text.split()) <= _MOST_WORDS],
        *(_inline(sentence, function_words) for sentence in _SENTENCE.findall(prompt)),
    ]
    texts = (text for listed in lists if len(listed) > 1 for text in listed)
    return tuple(map(Option, dict.fromkeys(filter(None, texts))))


def _spans_of(phrase: str, text: str, *, match_case: bool) -> Iterator[tuple[int, int]]:
    words = r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", phrase.strip())))
    pattern, position = re.compile(words, 0 if match_case else re.IGNORECASE), 0
    while position < len(text) and (found := pattern.search(text, position)):
        # As a part of each phrase's pattern, these would take milliseconds to compile.
        start, end = found.span()
        is_whole = _WORD_START.match(text, start) and _WORD_END.match(text, end)
        if is_whole or is_unspaced(phrase):
            yield start, end
            position = max(end, start + 1)
        else:
            position = start + 1


def mentions(text: str, options: Sequence[Option], *, day_first: bool = False) -> list[Mention]:
    """Where a text names an option by its letter, its words or its value, in order.

    "very positive" is no mention of "positive" where both are options.
    """
    by_letter = {option.letter: option for option in options if option.letter}
    if (alone := _LETTER_ALONE.fullmatch(text[:40])) and alone[1].upper() in by_letter:
        return [Mention(by_letter[alone[1].upper()], *alone.span(1))]
    found = [
        Mention(by_letter[letter], *mark.span())
        for mark in (_LETTER_IN_TEXT.finditer(text) if by_letter else ())
        if (letter := mark[mark.lastindex or 0].upper()) in by_letter
    ]
    folded, values = [option.text.lower() for option in options], None
    for option in options:
        if wanted := value_of(option.text, day_first=day_first):
            values = values_in(text, day_first=day_first) if values is None else values
            found += [Mention(option, v.start, v.end) for v in values if same_value(v, wanted)]
        elif option.text.strip("-_ "):
            match_case = len(option.text) == 1 or folded.count(option.text.lower()) > 1
            spans = _spans_of(option.text, text, match_case=match_case)
            found += [Mention(option, *span) for span in spans]
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda mention: (mention.start, -mention.end)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
    return kept


def option_named(text: str, options: Sequence[Option], *, day_first: bool = False) -> Option | None:
    """The one option that a text names, if it names just one."""
    named = {mention.option for mention in mentions(text, options, day_first=day_first)}
    return named.pop() if len(named) == 1 else None
