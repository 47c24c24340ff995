"""Choosing among the candidates of a sentence, by their fit to the question and their place.

The weights were set on the tuning rows of benchmarks/chat_answers.py.
"""

import re

from uqlm_like.evidence import Span
from uqlm_like.parts.asking import Question
from uqlm_like.parts.candidates import SET_OFF, Candidate, Kind, candidates, new_words
from uqlm_like.parts.values import Value, same_value
from uqlm_like.parts.wording import words_in

_FIT: dict[str | None, dict[Kind, float]] = {
    "number": {"number": 6, "date": 1, "title": 0, "name": 0, "phrase": 0},
    "date": {"number": 3, "date": 6, "title": 0, "name": 0.5, "phrase": 0},
    "name": {"number": -2, "date": -2, "title": 1.5, "name": 3, "phrase": 0},
    None: {"number": 0.5, "date": -0.5, "title": 3, "name": 2, "phrase": 0.5},
}
_AFTER_A_COPULA = re.compile(
    r"(?:\b(?:is|are|was|were|be|called|named|as|ist|sind|war|heißt|beträgt)|[:=\u2192是为])"
    r"[\s*`\"\u201c$]*(?:(?:the|an?|der|die|das|about|approximately) [\s*\"\u201c]*)?\Z"
)
_AFTER_BY = re.compile(r"\b(?:by|von) (?:the )?\Z")
_AFTER_EQUALS = re.compile(r"(?:[=\u2248]|\bequals|\bgives(?: us)?|\bget|等于)[\s*$\\]*\Z")
_AFTER_AN_OPERATOR = re.compile(r"(?:[+/\u00d7\u00f7]|(?<!\*)\*|\w -|\d x|\b(?:by|times|plus)) ?\Z")
_BEFORE_AN_OPERATOR = re.compile(
    r"(?: ?[A-Za-z/]{1,20}\b){0,3}(?: \([^()]{1,60}\))?\s*(?:[+\u00d7\u00f7]|[-*/x] ?[$\d(])"
    r"|.*(?:=|\bequals\b)"
)
_AFTER_A_SHIFT = re.compile(r"\b(?:before|after|from|prior to|than|nach|vor)(?: the| dem)? \Z")
_ASIDE = re.compile(
    r"\([^()]*\)|\[[^\[\]]*\]"
    r"|, (?:also|better|otherwise) (?:known as|called) [^,]{1,80},"
    r"|(?:According to|[Aa]s of|(?<!s )[Bb]ased on|Laut|Since|Because)\b(?:[^,]|,(?= \d{4}))*,"
)
# In "the American singer Tami Lynn", the first name only describes the second.
_DESCRIBES = re.compile(
    r"(?:an|ish|ese|ch|ic|ek|ss|i)"
    r"(?:[ -](?!(?:by|in|at|to|of|on|from|is|was|for|with)\b)[a-z&]+){1,5}[ \u00a0][A-Z]"
)
_AFTER_A_PLACE_WORD = re.compile(r"\b(?:in|at|near|during) (?:the )?(?:[A-Z]\w+, )?\Z")
_AFTER_AN_INDEFINITE_ARTICLE = re.compile(r"\b[Ee]ine?[mnrs]? (?:[a-zäöü]\w+ )?\Z")
_BEFORE_A_TITLE = re.compile(r"(?: of|,)? [\"\u201c*]*(?=[A-Z])")
_PARTICIPLE_FIRST = re.compile(r"[A-Z][a-z]+ing (?:the|an?|this|your) [^,]+, ")
_ORDINAL = re.compile(r"(?:first|second|third|th)$", re.IGNORECASE)
_LOOK_BACK = 30


def _lies_in(position: int, spans: list[Span]) -> bool:
    return any(start <= position < end for start, end in spans)


class Sentence:
    """One sentence, read as an answer to a question.

    A chat answer comes early in its sentence. In one that `concludes` working, it comes last.
    """

    def __init__(self, text: str, question: Question, wanted: str | None, *, concludes: bool):
        self._text, self._question = text, question
        self._wanted, self._concludes = wanted, concludes
        self._words = [w for w in words_in(text) if w.text.lower() not in question.function_words]
        self._new = new_words(text, question)
        self._repeated = [word for word in self._words if word.stem in question.stems]
        self._asides = [found.span() for found in _ASIDE.finditer(text)]
        self._bold = [found.span() for found in SET_OFF.finditer(text) if found["bold"]]

    def best(self) -> tuple[float, Span] | None:
        """The weight and the span of the likeliest answer."""
        found = candidates(self._text, self._new, self._question)
        weighed = ((self._weight(own), (own.start, own.end)) for own in found)
        return max(weighed, key=lambda pair: pair[0], default=None)

    def _follows(self, pattern: re.Pattern[str], position: int) -> bool:
        return bool(pattern.search(self._text, max(0, position - _LOOK_BACK), position))

    def _weight(self, candidate: Candidate) -> float:
        start, end, kind, value = candidate
        weight = _FIT.get(self._wanted, _FIT[None])[kind] + self._for_its_place(candidate)
        weight += 2 * _lies_in(start, self._bold) - 4 * _lies_in(start, self._asides)
        inside = [word for word in self._new if start <= word.start < end]
        if inside and all(word.stem in self._question.context_stems for word in inside):
            weight -= 1
        if value:
            return weight + self._for_a_value(value)
        if kind == "phrase":
            return weight - 1.5 * inside[0].text.endswith("ed") - 3 * self._is_a_gloss(start, end)
        return weight + self._for_a_name(start, end) - 3 * self._is_no_person(start)

    def _is_a_gloss(self, start: int, end: int) -> bool:
        """Whether a phrase only says what the question's subject is, as in "the play Hamlet"."""
        joint = _BEFORE_A_TITLE.match(self._text, end)
        if not joint or self._wanted != "name" or not self._text[start:end].islower():
            return False
        return any(word.start == joint.end() for word in self._repeated)

    def _is_no_person(self, start: int) -> bool:
        """A place has capitals too, and so has any German noun."""
        patterns = (_AFTER_A_PLACE_WORD, _AFTER_AN_INDEFINITE_ARTICLE)
        return self._question.asks_who and any(self._follows(each, start) for each in patterns)

    def _for_its_place(self, candidate: Candidate) -> float:
        start, end, kind, _ = candidate
        earlier = [w for w in self._new if w.end <= start and not _lies_in(w.start, self._asides)]
        is_predicate = self._follows(_AFTER_A_COPULA, start)
        is_subject = not earlier and bool(self._repeated) and end <= self._repeated[0].start
        weight = 1.5 * (is_predicate + is_subject)
        if self._concludes:
            weight += 0.5 * start / len(self._text) + 1.5 * (kind in ("number", "date"))
            if not words_in(self._text[end:]):
                weight += 4 if is_predicate else 1
        elif earlier and not (self._wanted == kind == "number" and self._question.values):
            is_in_a_later_clause = ", " in self._text[earlier[0].end : start]
            weight -= min(1.5, 0.15 * len(earlier)) + 1.5 * is_in_a_later_clause
        return weight

    def _for_a_name(self, start: int, end: int) -> float:
        describes = any(_DESCRIBES.match(self._text, max(start, end - back)) for back in (1, 2, 3))
        owns = self._text[end : end + 2] in ("'s", "\u2019s")
        # "Which film?" is answered by what follows "the film".
        before = [word for word in self._words if 0 <= start - word.end < 4]
        is_announced = any(word.stem in self._question.focus for word in before)
        is_agent = self._wanted == "name" and self._follows(_AFTER_BY, start)
        repeats = min(2, sum(start <= word.start < end for word in self._repeated))
        is_agent |= self._question.asks_who and self._text.startswith(", who ", end)
        describes |= start == 0 and bool(_PARTICIPLE_FIRST.match(self._text))
        return 2 * is_announced + is_agent - 3 * describes - owns - 0.75 * repeats

    def _for_a_value(self, value: Value) -> float:
        question, written = self._question, self._text[value.start : value.end]
        weight = 0.0
        givens = (given for given in question.values if given.amount in question.givens)
        if any(same_value(value, given) for given in givens):
            weight -= 2 if self._wanted == "number" or question.is_a_problem else 6
        if not any(map(str.isdigit, written)):
            weight -= (1 if self._wanted == "number" else 2) + 3 * bool(_ORDINAL.search(written))
        elif self._wanted == "number" and re.fullmatch(r"(?:19|20)\d\d", written):
            weight -= 1
        counted = words_in(self._text[value.start : value.end + 25])[1:3]
        weight += 2 * any(word.stem in question.focus for word in counted)  # "how many eggs"
        is_operand = _BEFORE_AN_OPERATOR.match(self._text, value.end) or (
            "=" in self._text and self._follows(_AFTER_AN_OPERATOR, value.start)
        )
        if question.reckons_a_date and self._follows(_AFTER_A_SHIFT, value.start):
            return weight - 6
        return weight - 4 if is_operand else weight + 4 * self._follows(_AFTER_EQUALS, value.start)
