"""Mapping an answer to one of the labels that the caller allows."""

import math
import re
from collections.abc import Sequence

from uqlm_like.evidence import Span, Tokens
from uqlm_like.parts.asking import Question
from uqlm_like.parts.choices import decides
from uqlm_like.parts.marks import enclosed_answer, labelled_answer
from uqlm_like.parts.options import Mention, Option, mentions
from uqlm_like.parts.statements import affirmed, main_clause
from uqlm_like.parts.wording import stem, words_in

_SET_OFF = re.compile(
    r"\*\*([^*\n:]{1,80})\*\*|^\W*\w+(?: \w+)?[*\"]*: *(\S[^\n]{0,60})$", re.MULTILINE
)
_JSON_VALUE = re.compile(r'": *"?([^"\n,}]{1,80})')
_NEGATED = re.compile(r"(?:not|non|no)[ _-]", re.IGNORECASE)
_NO_AS_ARTICLE = re.compile(r"[Nn]o (?!it\b|because\b|or\b|the\b)[a-z]")
_RATING = re.compile(r"\b(\d\d?) ?/ ?\d\d?\b")
# A label comes before the reason for it, which may name the others.
_REASON = re.compile(r"\b(?:because|since|as it|weil|da)\b|[(\n]| - ")


def _as_options(labels: Sequence[str], question: Question) -> list[Option]:
    """The labels, each with the letter that the prompt gives it."""
    letters = {option.text.lower(): option.letter for option in question.options}
    return [Option(label, letters.get(label.lower())) for label in labels]


def _is_an_everyday_use(said: str, mention: Mention) -> bool:
    """As "no" is in "no doubt", and 5 in "4 out of 5"."""
    is_an_article = mention.option.text.lower() == "no" and _NO_AS_ARTICLE.match(
        said, mention.start
    )
    return bool(is_an_article) or said[: mention.start].endswith(" out of ")


def _named(said: str, options: Sequence[Option]) -> list[Mention]:
    if exact := mentions(said, options):
        named = [each for each in exact if not _is_an_everyday_use(said, each)]
        given = affirmed(said, named)
        # "It isn't spam" gives the label "not spam".
        opposites = {_NEGATED.sub("", o.text).lower(): o for o in options if _NEGATED.match(o.text)}
        return given + [
            each._replace(option=opposites[each.option.text.lower()])
            for each in named
            if each not in given and each.option.text.lower() in opposites
        ]
    by_stem = {stem(option.text): option for option in options}
    inflected = [
        Mention(by_stem[w.stem], w.start, w.end) for w in words_in(said) if w.stem in by_stem
    ]
    return affirmed(said, inflected)


def _is_a_label(text: str, span: Span, labels: Sequence[str]) -> bool:
    return _letters(text[slice(*span)]) in map(_letters, labels)


def find_label(
    text: str, statements: Sequence[Span], labels: Sequence[str], question: Question
) -> tuple[str, Span] | None:
    """The label that a text gives, and where. None if it names none, or wavers between several."""
    options = _as_options(labels, question)
    fields = [found.span(1) for found in _JSON_VALUE.finditer(text)]
    if given := [span for span in fields if _is_a_label(text, span, labels)]:
        places = given[-1:]
    elif marked := enclosed_answer(text) or labelled_answer(text):
        places = [marked, main_clause(text, marked, question)]
    else:
        set_off = [found.span(found.lastindex or 0) for found in _SET_OFF.finditer(text)]
        concluding = [span for span in statements[-1:] if decides(text[slice(*span)])]
        deciding = [main_clause(text, s, question) for s in [*concluding, *statements[:1]]]
        reasons = ((start, _REASON.search(text, start, end)) for start, end in deciding)
        unreasoned = [(start, reason.start()) for start, reason in reasons if reason]
        last = [span for span in statements[-1:] if _is_a_label(text, span, labels)]
        ratings = [found.span(1) for found in _RATING.finditer(text)]
        places = [(0, len(text)), *last, *ratings[-1:], *set_off[::-1], *deciding, *unreasoned]
    for start, end in places:
        named = _named(text[start:end], options)
        if len({mention.option for mention in named}) == 1:
            return named[0].option.text, (start + named[0].start, start + named[0].end)
    return None


def names_a_label(text: str, labels: Sequence[str]) -> bool:
    """Whether any label is in the text, even one that it denies."""
    return bool(mentions(text, list(map(Option, labels))))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower().replace("\u0120".lower(), "")))


def label_probabilities(
    tokens: Tokens, chosen: str | None, labels: Sequence[str], question: Question
) -> dict[str, float]:
    """Each label's probability, from the alternatives to the tokens that spell the chosen one.

    A token counts for the labels that it could begin. What begins none is left out, so the
    probabilities may add up to less than 1.
    """
    is_lettered = len(_letters("".join(tokens.texts))) == 1
    spellings = {
        option.text: _letters(option.letter if is_lettered and option.letter else option.text)
        for option in _as_options(labels, question)
    }
    found, so_far, mass = dict.fromkeys(labels, 0.0), "", 1.0

    def begun(prefix: str) -> list[str]:
        exact = [label for label, spelling in spellings.items() if spelling == prefix]
        return exact or [
            label for label, spelling in spellings.items() if spelling.startswith(prefix)
        ]

    for place, (text, logprob) in enumerate(zip(tokens.texts, tokens.logprobs, strict=True)):
        if not _letters(text):
            continue
        for other, other_logprob in tokens.alternatives[place] if tokens.alternatives else ():
            if other != text and _letters(other):
                for label in (rivals := begun(so_far + _letters(other))):
                    found[label] += mass * math.exp(other_logprob) / len(rivals)
        so_far, mass = so_far + _letters(text), mass * math.exp(logprob)
        if sum(spelling.startswith(so_far) for spelling in spellings.values()) <= 1:
            break
    if chosen is not None:
        found[chosen] += mass
    return {label: min(1.0, probability) for label, probability in found.items()}
