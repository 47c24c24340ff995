"""The names, values and phrases that a sentence adds to the question. One of them is its answer."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from uqlm_like.parts.asking import Question
from uqlm_like.parts.values import Value
from uqlm_like.parts.wording import Word, is_unspaced, stem, words_in

Kind = Literal["number", "date", "title", "name", "phrase"]
"""A title is what stands in quotes, bold or italics."""

# Words that frame an answer without being one.
_FRAMING = """according actually actor actress all answer approximately around author based believe
    believed called commonly considered credited current currently famous finally found generally
    given held include including indeed known located made many most name named next no not now
    officially often one originally other performed place played popular portrayed primarily
    probably referred refers sang several singer specifically sung term think titled took total
    traditionally tv typically used usually various widely won word written wrote yes
    beträgt genannt heißt lautet liegt 叫 称"""
_FRAMING_STEMS = frozenset(map(stem, _FRAMING.split()))
SET_OFF = re.compile(
    r"\*\*(?P<bold>[^*\n]{1,120})\*\*|[\"\u201c\u201e《「]([^\"\u201c\u201d\n》」]{1,120})"
    r"[\"\u201d\u201c》」]|(?<![\w*])[*`\u2018']([^*`\n\u2018]{1,80}?)[*`\u2019'](?![\w*])"
)
_SPACE_IN_A_NAME = re.compile(r"[-.\s]+")
_INSIDE_A_NAME = re.compile(
    r"[ \u00a0]+|[-'\u2019·]|(?<=\b[A-Z])\. *|(?<=\b[A-Z][a-z])\. +| & |['\u2019]s "
    r"| (?:(?:of|on|de|del|la|le|da|di|du|van|von|der|and|the|for|upon|bin|al) ){1,2}"
)
_REST_OF_A_NAME = re.compile(
    r"(?:, (?:[A-Z][\w.'-]* ){0,3}[A-Z][\w.'-]*){0,12},? (?:and|or|und|oder) [A-Z][\w'-]*"
    r"(?: [A-Z][\w'-]*){0,3}| \d{1,3}\b(?![,.]\d)"
)
_INSIDE_A_PHRASE = re.compile(r"(?:[\w \u00a0'\u2019·/&-]|(?<=\b[A-Z])\.)*")
_NEW_CLAUSE = re.compile(r"\b(?:which|who|where|when|because|while|since|that|as|in|during)\b")
_RANGE = re.compile(r" ?(?:[-\u2013]|to|and|or|bis|oder|und) ?")
_BOUND = re.compile(
    r"(?:(?:more|less|fewer) than|at (?:least|most)|up to|before|after|[<>\u2264\u2265]) ?\Z"
)
_JOINED_LETTERS = re.compile(r"[A-Za-z\d]+")
_YEAR = re.compile(r"(?:1\d|20)\d\d(?:'?s)?|\d{1,4} BCE?")


class Candidate(NamedTuple):
    start: int
    end: int
    kind: Kind
    value: Value | None = None


def new_words(sentence: str, question: Question) -> list[Word]:
    """The words of a sentence that neither repeat the question nor only frame the answer."""

    def is_new(word: Word) -> bool:
        is_acronym = len(word.text) > 1 and word.text.isupper()
        if word.text.lower() in question.function_words and not is_acronym:
            return False
        if is_unspaced(word.text):
            pairs = (sentence[at : at + 2] for at in (max(0, word.start - 1), word.start))
            return word.stem not in _FRAMING_STEMS and question.stems.isdisjoint(pairs)
        is_in_a_name = word.text.istitle() and word.start > 2
        return word.stem not in question.stems and (is_in_a_name or word.stem not in _FRAMING_STEMS)

    return list(filter(is_new, words_in(sentence)))


def _runs(words: Sequence[Word], sentence: str, joint: re.Pattern[str]) -> list[list[Word]]:
    runs: list[list[Word]] = []
    for word in words:
        if not runs or not joint.fullmatch(sentence, runs[-1][-1].end, word.start):
            runs.append([])
        runs[-1].append(word)
    return runs


def _names(sentence: str, new: Sequence[Word], question: Question) -> Iterator[Candidate]:
    def is_capitalised(word: Word) -> bool:
        if word.start < 3 and word not in new:
            return word.stem in question.stems and word.text.lower() not in question.function_words
        return any(map(str.isupper, word.text[:2]))

    for run in _runs(list(filter(is_capitalised, words_in(sentence))), sentence, _INSIDE_A_NAME):
        # A word of the question is a part of the name only if no small word comes between.
        pieces = [p for p in _runs(run, sentence, _SPACE_IN_A_NAME) if not set(p).isdisjoint(new)]
        if pieces:
            rest = _REST_OF_A_NAME.match(sentence, pieces[-1][-1].end)
            yield Candidate(pieces[0][0].start, rest.end() if rest else pieces[-1][-1].end, "name")


def _phrases(sentence: str, new: Sequence[Word], question: Question) -> Iterator[Candidate]:
    for run in _runs(new, sentence, _INSIDE_A_PHRASE):
        first = run[0]
        for word, after in zip(run, [*run[1:], None], strict=True):
            between = sentence[word.end : after.start] if after else ""
            repeated = [w for w in words_in(between) if w.text not in question.function_words]
            if not after or len(repeated) > 1 or _NEW_CLAUSE.search(between):
                yield Candidate(first.start, word.end, "phrase")
                first = after or first


def _values(sentence: str, question: Question) -> Iterator[Candidate]:
    values = question.values_in(sentence)
    for value, after in zip(values, [*values[1:], None], strict=False):
        start, end = value.start, value.end
        is_year = _YEAR.fullmatch(sentence, start, end) and question.wanted != "number"
        kind: Kind = "date" if value.kind in ("date", "time") or is_year else "number"
        if after and _RANGE.fullmatch(sentence, end, after.start) and "=" not in sentence:
            end = after.end
        if not question.is_a_problem and (bound := _BOUND.search(sentence[:start][-12:])):
            start -= len(bound[0])
        if letters := _JOINED_LETTERS.match(sentence, end):  # as in 3a or 5x
            end = letters.end()
        yield Candidate(start, end, kind, value)


def candidates(sentence: str, new: Sequence[Word], question: Question) -> Iterator[Candidate]:
    """What may be the answer in a sentence with these `new_words`. The spans may overlap."""
    for found in SET_OFF.finditer(sentence):
        start, end = found.span(found.lastindex or 0)
        if any(start <= word.start < end for word in new) and not found[0].endswith(":**"):
            yield Candidate(start, end, "title")
    yield from _values(sentence, question)
    yield from _names(sentence, new, question)
    yield from _phrases(sentence, new, question)
