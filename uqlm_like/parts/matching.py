"""Settling how two final answers relate by value and by text, so that few need a model."""

import re
from collections.abc import Sequence

from uqlm_like.evidence import DIFFERENT, SAME, Relation
from uqlm_like.parts.asking import Question
from uqlm_like.parts.formulas import are_reordered
from uqlm_like.parts.language import NEGATION
from uqlm_like.parts.marks import ASSIGNMENT
from uqlm_like.parts.options import option_named
from uqlm_like.parts.values import Value, implies, same_value
from uqlm_like.parts.verdicts import verdict_of
from uqlm_like.parts.wording import is_unspaced, words_in
from uqlm_like.text import look_alike_key

VAGUER = Relation(entails=False, entailment=0.0, contradiction=0.0)
"""The premise fits the hypothesis and says less, as 1998 does beside 5 May 1998."""

_ARTICLE = re.compile(r"^(?:the|an?|der|die|das) (?=\w\w)")
_SPELLING = re.compile(r"(?<=[^\W\d])[\s.'\u2019-]+(?=[^\W\d])|\s+|\\[,!; ]|\\left|\\right")
_HAS_A_WORD = re.compile(r"[^\W\d_]{3}|[^\W\d_\x00-\x7f]")
# With one of these, a name is somebody or something else.
_SETS_APART = re.compile(
    r"\b(?:north|south|east|west|new|great|little|upper|lower|vice|deputy|saint|san|anti|non|ex|jr"
    r"|sr|junior|senior|mrs|lady|young|elder)(?:ern|er)?\b|[,&/]|\b(?:and|or|of|und|oder)\b|'s\b",
    re.IGNORECASE,
)


# With one of these in front, a place is another place.
_MAKES_ANOTHER = re.compile(r"(?:north|south|east|west|new|equatorial|vice|^very)[ -]$")
_PREPOSITION = re.compile(r"^(?:[Ii]n|[Oo]n|[Aa]t) (?=\d)")
_UNKNOWN = re.compile(r"^[A-Za-z] ?= ?(?=[-\d])")
_BOUNDS = (
    re.compile(r"\b(?:at least|more than|over|above|after|minimum|mindestens)\b|^[>\u2265]"),
    re.compile(
        r"\b(?:at most|(?:less|fewer) than|up to|under|below|before|maximum|höchstens)\b|^[<\u2264]"
    ),
)
_BETWEEN_ITEMS = re.compile(r",? (?:and|und|&) |[,;] |[、和]|\s*\n\s*")
_ITEM_MARK = re.compile(r"^\s*(?:[-*\u2022]|\d\d?[.)]) +", re.MULTILINE)


def _items(text: str) -> list[str]:
    items = _BETWEEN_ITEMS.split(_ITEM_MARK.sub("", text.replace("**", "")))
    return [_ARTICLE.sub("", look_alike_key(item)) for item in items]


def _as_lists(premise: str, hypothesis: str, question: Question) -> Relation | None:
    """The relation of two lists that have the same items."""
    first, second = _items(premise), _items(hypothesis)
    if min(len(first), len(second)) < 2 or sorted(first) != sorted(second):
        return None
    has_an_order = question.order_counts or not all(map(_HAS_A_WORD.search, first))
    return DIFFERENT if has_an_order and first != second else SAME


def _bound_of(text: str) -> int | None:
    found = [side for side, bound in enumerate(_BOUNDS) if bound.search(text)]
    return found[0] if len(found) == 1 and not NEGATION.search(text) else None


def _is_set_apart(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    return long.endswith(short) and bool(_MAKES_ANOTHER.search(long.removesuffix(short)))


def _by_value(premise: Value, hypothesis: Value, question: Question) -> Relation:
    if same_value(premise, hypothesis, in_percent=question.in_percent):
        return SAME
    if implies(premise, hypothesis):
        return SAME
    return VAGUER if implies(hypothesis, premise) else DIFFERENT


def values_conflict(first: Sequence[Value], second: Sequence[Value]) -> bool:
    """Whether each side has a value that the other has nothing like."""

    def has_own(side: Sequence[Value], other: Sequence[Value]) -> bool:
        return any(not any(implies(a, b) or implies(b, a) for b in other) for a in side)

    return has_own(first, second) and has_own(second, first)


def _is_fuller_name(full: str, short: str) -> bool:
    """Whether one name only adds titles, first names or middle names to the other."""
    whole, part = words_in(full), words_in(short)
    if (
        not 0 < len(part) <= len(whole) <= 5
        or _SETS_APART.search(full)
        or whole[-1].stem != part[-1].stem
    ):
        return False
    remaining = iter(word.stem for word in whole)
    is_a_name = all(w.text[0].isupper() or len(w.text) < 4 for w in whole) and not NEGATION.search(
        full
    )
    return is_a_name and all(word.stem in remaining for word in part)


def settled(premise: str, hypothesis: str, question: Question) -> Relation | None:
    """How one final answer bears on another. None where it takes a model to tell."""
    if premise == hypothesis:
        return SAME
    premise, hypothesis = _PREPOSITION.sub("", premise), _PREPOSITION.sub("", hypothesis)
    if not (_UNKNOWN.match(premise) and _UNKNOWN.match(hypothesis)):  # "x = 5" is 5
        premise, hypothesis = _UNKNOWN.sub("", premise), _UNKNOWN.sub("", hypothesis)
    if question.options:
        options = [
            option_named(t, question.options, day_first=question.day_first)
            for t in (premise, hypothesis)
        ]
        if all(options) and not NEGATION.search(f"{premise} {hypothesis}"):
            if options[0] != options[1]:
                return DIFFERENT
            if max(len(premise), len(hypothesis)) <= len(str(options[0])):
                return SAME
    if premise.lower() == hypothesis.lower() and question.case_counts:
        return DIFFERENT
    first, second = (_ARTICLE.sub("", look_alike_key(text)) for text in (premise, hypothesis))
    verdicts = {verdict_of(first), verdict_of(second)}
    if None not in verdicts:
        return SAME if len(verdicts) == 1 else DIFFERENT
    solved = [set(ASSIGNMENT.findall(text)) for text in (premise, hypothesis)]
    if min(map(len, solved)) > 1:
        return SAME if solved[0] == solved[1] else DIFFERENT
    if first.lower() == second.lower():
        return SAME if first == second else DIFFERENT
    one, other = question.value_of(premise), question.value_of(hypothesis)
    if one and other:
        is_named = question.numbers_are_names and "." in first and "." in second
        return DIFFERENT if is_named else _by_value(one, other, question)
    if are_reordered(premise, hypothesis):
        return SAME
    if listed := _as_lists(premise, hypothesis, question):
        return listed
    values = question.values_in(premise), question.values_in(hypothesis)
    are_opposed = all(values) and {_bound_of(first), _bound_of(second)} == {0, 1}
    if values_conflict(*values) or are_opposed or _is_set_apart(first, second):
        return DIFFERENT
    if _SPELLING.sub("", first) == _SPELLING.sub("", second):
        return SAME
    # An NLI model cannot do algebra, and finds any two formulas much alike.
    if not _HAS_A_WORD.search(first + " " + second) and not (first + second).isalpha():
        return DIFFERENT
    is_one_name = _is_fuller_name(premise, hypothesis) or _is_fuller_name(hypothesis, premise)
    return SAME if is_one_name and question.wanted == "name" and not is_unspaced(first) else None
