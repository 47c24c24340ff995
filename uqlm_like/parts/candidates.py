"""Choosing the words of a sentence that answer the question.

An answer restates the question and adds something new. Each new name, value or phrase is a
candidate, and is weighed by its fit to the question and by where it stands.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from uqlm_like.parts.asking import Question
from uqlm_like.parts.values import Value, same_value
from uqlm_like.parts.wording import Word, is_unspaced, stem, words_in

Kind = Literal["number", "date", "title", "name", "phrase"]

# Words that frame an answer without being one.
_FRAMING = """according actually actor actress answer approximately around author based believe
    believed called commonly considered credited current currently famous generally given held
    include including indeed known located made name named officially often originally performed
    played popular portrayed primarily probably referred refers sang singer sung specifically term
    think titled total took place traditionally typically used usually widely won word written
    wrote yes no not all found several various many most other finally next now one tv heißt lautet liegt beträgt genannt 叫 称"""
_FRAMING_STEMS = frozenset(map(stem, _FRAMING.split()))
_FIT: dict[str | None, dict[Kind, float]] = {
    "number": {"number": 6, "date": 1, "title": 0, "name": 0, "phrase": 0},
    "date": {"number": 3, "date": 6, "title": 0, "name": 0.5, "phrase": 0},
    "name": {"number": -2, "date": -2, "title": 1.5, "name": 3, "phrase": 0},
    None: {"number": 0.5, "date": -0.5, "title": 3, "name": 2, "phrase": 0.5},
}
_SET_OFF = re.compile(
    r"\*\*(?P<bold>[^*\n]{1,120})\*\*|[\"\u201c\u201e《「]([^\"\u201c\u201d\n》」]{1,120})"
    r"[\"\u201d\u201c》」]|(?<![\w*])[*`\u2018']([^*`\n\u2018]{1,80}?)[*`\u2019'](?![\w*])"
)
_INSIDE_A_NAME = re.compile(
    r"[ \u00a0]+|[-'\u2019·]|(?<=\b[A-Z])\. *|(?<=\b[A-Z][a-z])\. +| & |['\u2019]s "
    r"| (?:(?:of|on|de|del|la|le|da|di|du|van|von|der|and|the|for|upon|bin|al) ){1,2}"
)
_INSIDE_A_PHRASE = re.compile(r"(?:[\w \u00a0'\u2019·/&-]|(?<=\b[A-Z])\.)*")
_NEW_CLAUSE = re.compile(r"\b(?:which|who|where|when|because|while|since|that|as|in|during)\b")
_REST_OF_A_LIST = re.compile(
    r"(?:, (?:[A-Z][\w.'-]* ?){1,4}){0,12},? (?:and|or|und|oder) [A-Z][\w'-]*(?: [A-Z][\w'-]*){0,3}"
)
_RANGE = re.compile(r" ?(?:[-\u2013]|to|and|or|bis|oder|und) ?")
_BOUND = re.compile(
    r"(?:(?:more|less|fewer) than|at (?:least|most)|up to|before|after|[<>\u2264\u2265]) ?\Z"
)
_AFTER_A_COPULA = re.compile(
    r"(?:\b(?:is|are|was|were|be|called|named|as|ist|sind|war|heißt|beträgt)|[:=\u2192是为])"
    r"[\s*`\"\u201c$]*(?:(?:the|an?|der|die|das|about|approximately) [\s*\"\u201c]*)?\Z"
)
_AFTER_EQUALS = re.compile(r"(?:[=\u2248]|\bequals|\bgives(?: us)?|\bget|等于)[\s*$\\]*\Z")
_EQUALS = re.compile(r"=|\bequals\b")
_BEFORE_AN_OPERATOR = re.compile(r"(?: ?[A-Za-z/]+){0,3}(?: \([^()]{1,60}\))?\s*(?:[=+\u00d7\u00f7]|[-*/x] ?[$\d(])")
_ASIDE = re.compile(
    r"\([^()]*\)|\[[^\[\]]*\]|(?:According to|[Aa]s of|[Bb]ased on|Laut|Since|Because)\b(?:[^,]|,(?= \d{4}))*,"
)
_AFTER_AN_OPERATOR = re.compile(r"(?:[+*/\u00d7\u00f7]|\w -|\d x|\b(?:by|times|plus)) ?\Z")
_AGENT = re.compile(r"\b(?:by|von) (?:the )?\Z")
# "the American singer Tami Lynn": the first name only describes the second.
_DESCRIBES = re.compile(r"(?:[ -](?!(?:by|in|at|to|of|on|from|is|was|for|with)\b)[a-z&]+){1,5}[ \u00a0][A-Z]")
_NATIONALITY = re.compile(r"[A-Za-z -]*[a-z](?:an|ish|ese|ch|ic|ek|ss|i)")
_YEAR = re.compile(r"(?:1\d|20)\d\d(?:'?s)?|\d{1,4} BCE?")


class Candidate(NamedTuple):
    start: int
    end: int
    kind: Kind
    weight: float = 0


def new_words(sentence: str, question: Question) -> list[Word]:
    """The words of a sentence that neither repeat the question nor only frame the answer."""

    def is_new(word: Word) -> bool:
        is_acronym = len(word.text) > 1 and word.text.isupper()
        if word.text.lower() in question.function_words and not is_acronym:
            return False
        if is_unspaced(word.text):
            pairs = (sentence[max(0, word.start - 1) : word.end], sentence[word.start : word.end + 1])
            return word.stem not in _FRAMING_STEMS and question.stems.isdisjoint(pairs)
        is_framing = word.stem in _FRAMING_STEMS and (not word.text.istitle() or word.start < 3)
        return not is_framing and word.stem not in question.stems

    return list(filter(is_new, words_in(sentence)))


def _runs(words: list[Word], sentence: str, joint: re.Pattern[str]) -> Iterator[list[Word]]:
    run: list[Word] = []
    for word in words:
        if run and not joint.fullmatch(sentence, run[-1].end, word.start):
            yield run
            run = []
        run.append(word)
    if run:
        yield run


def _names(sentence: str, new: list[Word], question: Question) -> Iterator[Candidate]:
    def is_capitalised(word: Word) -> bool:
        if word.start < 3 and word not in new:
            return word.stem in question.stems and word.text.lower() not in question.function_words
        return word.text[0].isupper() or word.text[1:2].isupper()

    capitalised = list(filter(is_capitalised, words_in(sentence)))
    for run in _runs(capitalised, sentence, _INSIDE_A_NAME):
        if not (fresh := [word for word in run if word in new]):
            continue
        # What the question says may be a part of the name only if no small word comes between.
        tight = [r for r in _runs(run, sentence, re.compile(r"[-.\s]+")) if set(r) & set(fresh)]
        start, end = tight[0][0].start, tight[-1][-1].end
        listed = _REST_OF_A_LIST.match(sentence, end)
        number = re.compile(r" \d{1,3}\b(?![,.]\d)").match(sentence, end)
        yield Candidate(start, (listed or number).end() if listed or number else end, "name")  # type: ignore[union-attr]


def _phrases(sentence: str, new: list[Word], question: Question) -> Iterator[Candidate]:
    for run in _runs(new, sentence, _INSIDE_A_PHRASE):
        start = run[0]
        for word, after in zip(run, [*run[1:], None], strict=True):
            between = sentence[word.end : after.start] if after else ""
            repeated = [w for w in words_in(between) if w.text not in question.function_words]
            if not after or len(repeated) > 1 or _NEW_CLAUSE.search(between):
                yield Candidate(start.start, word.end, "phrase")
                start = after or start


def _values(sentence: str, question: Question) -> Iterator[Candidate]:
    values = question.values_in(sentence)
    for value, after in zip(values, [*values[1:], None], strict=False):
        written = sentence[value.start : value.end]
        is_date = value.kind in ("date", "time") or bool(_YEAR.fullmatch(written))
        is_year = is_date and value.kind == "number"
        kind: Kind = "date" if is_date and not (is_year and question.wanted == "number") else "number"
        weight = _value_weight(value, sentence, question) - is_year * (question.wanted == "number")
        bound = _BOUND.search(sentence, max(0, value.start - 12), value.start)
        is_range = after and _RANGE.fullmatch(sentence, value.end, after.start)
        end = after.end if after and is_range and "=" not in sentence else value.end
        if sentence[end : end + 1].isalpha() and sentence[end].isascii():  # 3a, 5x
            end = words_in(sentence[end:])[0].end + end
        yield Candidate(bound.start() if bound and len(question.values) < 2 else value.start, end, kind, weight)


def _value_weight(value: Value, sentence: str, question: Question) -> float:
    written = sentence[value.start : value.end]
    weight = 0.0
    if any(same_value(value, given) for given in question.values):
        weight -= 2 if question.wanted == "number" or len(question.values) > 1 else 6
    if not any(map(str.isdigit, written)):
        weight -= 1 if question.wanted == "number" else 2
        weight -= 3 * written.lower().endswith(("first", "second", "third", "th"))
    before = sentence[max(0, value.start - 12) : value.start]
    is_operand = _BEFORE_AN_OPERATOR.match(sentence, value.end) or (
        _AFTER_AN_OPERATOR.search(before) and not before.endswith("**") and "=" in sentence
    )
    if is_operand or _EQUALS.search(sentence, value.end):
        weight -= 4
    elif _AFTER_EQUALS.search(before):
        weight += 4
    return weight


def _candidates(sentence: str, new: list[Word], question: Question) -> Iterator[Candidate]:
    for found in _SET_OFF.finditer(sentence):
        start, end = found.span(found.lastindex or 0)
        if any(start <= word.start < end for word in new) and not found[0].endswith(":**"):
            yield Candidate(start, end, "title")
    yield from _values(sentence, question)
    yield from _names(sentence, new, question)
    yield from _phrases(sentence, new, question)


def best_candidate(
    sentence: str, question: Question, wanted: str | None, *, concludes: bool = False
) -> Candidate | None:
    """The words of this sentence that are likeliest to be the answer, with their weight.

    A chat answer comes early in its sentence. In one that `concludes` working, it comes last.
    """
    new = new_words(sentence, question)
    fit = _FIT.get(wanted, _FIT[None])
    asides = [found.span() for found in _ASIDE.finditer(sentence)]
    bold = [found.span() for found in _SET_OFF.finditer(sentence) if found["bold"]]
    words = [w for w in words_in(sentence) if w.text.lower() not in question.function_words]
    repeated = [word for word in words if word.stem in question.stems]

    def weighed(candidate: Candidate) -> Candidate:
        start, end, kind, weight = candidate
        weight += fit[kind]
        earlier = [w for w in new if w.end <= start and not any(a <= w.start < b for a, b in asides)]
        inside = [word for word in new if start <= word.start < end]
        is_predicate = bool(_AFTER_A_COPULA.search(sentence, max(0, start - 30), start))
        weight += 1.5 * is_predicate
        if not earlier and repeated and end <= repeated[0].start:
            weight += 1.5  # it is the subject: "Lima is the capital"
        if any(a <= start and end <= b for a, b in bold):
            weight += 2
        if any(a <= start < b for a, b in asides):
            weight -= 4
        if inside and all(word.stem in question.context_stems for word in inside):
            weight -= 1
        if kind == "name" and sentence[end : end + 1] in ("'", "\u2019"):
            weight -= 1
        before = [word for word in words if word.end <= start][-1:]
        if kind in ("name", "title"):
            is_adjective = _NATIONALITY.fullmatch(sentence, start, end)
            weight -= 3 * bool(is_adjective and _DESCRIBES.match(sentence, end))
            weight += wanted == "name" and bool(_AGENT.search(sentence, max(0, start - 8), start))
            # It follows the word for what is asked: "which film" and "the film Octopussy".
            weight += 2 * any(w.stem in question.focus and start - w.end < 4 for w in before)
            weight -= 0.75 * min(2, sum(start <= word.start < end for word in repeated))
        elif kind == "phrase" and inside and inside[0].text.endswith("ed"):
            weight -= 1.5
        if concludes:
            weight += 0.5 * start / len(sentence)
            is_last = not words_in(sentence[end:])
            weight += is_last * (4 if is_predicate else 1) + 1.5 * (kind in ("number", "date"))
        elif earlier and not (kind == "number" and wanted == "number" and question.values):
            weight -= min(1.5, 0.15 * len(earlier)) + 1.5 * (", " in sentence[earlier[0].end : start])
        return candidate._replace(weight=weight)

    found = map(weighed, _candidates(sentence, new, question))
    return max(found, key=lambda candidate: candidate.weight, default=None)
