"""Whether two free texts in one field mean the same, given an NLI model's verdicts on them."""

import difflib
import functools
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from uqlm_like.evidence import SAME, Relation
from uqlm_like.parts.passages import LONGEST_READ_WHOLE, Passages
from uqlm_like.parts.terms import is_number, terms
from uqlm_like.parts.values import Value, same_value, values_in
from uqlm_like.text import words

TextPair: TypeAlias = tuple[str, str]
"""A premise and a hypothesis."""
Relations: TypeAlias = Mapping[TextPair, Relation]

# An address, a path, a filter like is:unread, or letters and digits in one word, as in INV-0042.
_IDENTIFIER = re.compile(
    r"[@\\_]|://|^[a-z]+:\w|^[~.]*/\w|\w\.[a-z]{2,}|^[A-Za-z][\w-]*\d|\d[A-Z]+\d"
)
_CAPITALISED = re.compile(r"(?<=\w )[A-Z][a-z]+|(?<=, )[A-Z][a-z]+")
_HEDGE = re.compile(r"\b(?:may|might|[Mm]aybe|[Pp]erhaps|[Pp]ossibly|[Pp]robably)\b")
_OPERATOR = re.compile(r"!?[<>=|]+|&&")
_MOST_NAMES = 20
_LEAST_SHARE_OF_A_REWORDING = 0.4


@dataclass(frozen=True)
class TextComparison:
    """The answer's text and a reference's."""

    ours: str
    theirs: str
    strictness: Literal["gist", "entailed", "same"] = "gist"
    """For "gist", either may say a little more. For "entailed", only the reference may, since
    "the left arm" is not borne out by "the arm". For "same", each must entail the other."""

    @property
    def is_strict(self) -> bool:
        return self.strictness == "same"

    @property
    def pairs(self) -> list[TextPair]:
        """The pairs whose relations `agrees` needs."""
        return [pair for pair in self._checks if pair[0] != pair[1]]

    @property
    def may_agree(self) -> bool:
        return bool(self._checks)

    @functools.cached_property
    def _checks(self) -> list[TextPair]:
        """The reference against the answer, and the reverse if it matters. Empty at a conflict."""
        if not (self._is_short or _has_the_facts_of(self.theirs, self.ours)):
            return []
        if (self._is_short or self.is_strict) and _facts_conflict(self.ours, self.theirs):
            return []
        if self.is_strict and _fine_points(self.ours) != _fine_points(self.theirs):
            return []
        if self._is_short:
            return [(self.theirs, self.ours), (self.ours, self.theirs)]
        reverse = _by_sentence(self.ours, self.theirs) if self.is_strict else []
        return _by_sentence(self.theirs, self.ours) + reverse

    def agrees(self, relations: Relations) -> bool:
        judged = [SAME if pair[0] == pair[1] else relations[pair] for pair in self._checks]
        if not judged or any((relation.contradiction or 0) > 0.5 for relation in judged):
            return False
        doubted = [pair[1] for pair in self.pairs if not relations[pair].entails]
        if self.is_strict or not doubted:
            return not doubted
        if not self._is_short:  # two summaries of one thing never choose quite the same points
            return 2 * sum(not self._has_the_words_of(said) for said in doubted) < len(judged)
        if not _has_the_facts_of(self.theirs, self.ours):
            return False
        if judged[0].entails:
            return _has_the_facts_of(self.ours, self.theirs)
        # The answer says more. That may be a more precise wording, or a fact that it made up.
        is_rewording = all(map(self._has_the_words_of, Passages(self.ours).statements))
        return self.strictness == "gist" and judged[1].entails and is_rewording

    @property
    def _is_short(self) -> bool:
        return max(len(self.ours), len(self.theirs)) <= LONGEST_READ_WHOLE

    @functools.cached_property
    def _their_terms(self) -> frozenset[str]:
        return terms(self.theirs)

    def _has_the_words_of(self, said: str) -> bool:
        wanted = terms(said)
        return len(wanted & self._their_terms) >= _LEAST_SHARE_OF_A_REWORDING * len(wanted)


def _fine_points(text: str) -> tuple[object, ...]:
    """What an NLI model overlooks: "may be" for "is", "or" for "and", `>=` for `>`, or case."""
    identifiers = {name.lower() if "@" in name else name for name in identifiers_in(text)}
    return bool(_HEDGE.search(text)), "or" in words(text), _OPERATOR.findall(text), identifiers


def _has_the_facts_of(text: str, other: str) -> bool:
    """Whether `text` has each identifier of `other`, and each figure that is in digits there."""
    figures = {term for word in words(other) if is_number(word) for term in terms(word)}
    return figures <= terms(text) and _folded_identifiers(other) <= _folded_identifiers(text)


def _by_sentence(premise: str, hypothesis: str) -> list[TextPair]:
    """Each sentence of a long hypothesis, with the part of the premise that bears on it."""
    source, other = Passages(hypothesis), Passages(premise)
    return [
        (other.bearing_on(said, source).text, said) for said in source.statements if words(said)
    ]


def identifiers_in(text: str) -> set[str]:
    pieces = (piece.strip(".,;:!?()[]<>\"'") for piece in text.split())
    return {piece for piece in pieces if _IDENTIFIER.search(piece[:200])}


def _folded_identifiers(text: str) -> set[str]:
    return {name.lower() for name in identifiers_in(text)}


def equal_values(one: Value, other: Value) -> bool:
    # Whether 15 means 15% is settled by the schema, which both answers follow.
    return same_value(one, other) or same_value(one, other, in_percent=True)


def _facts_conflict(first: str, second: str) -> bool:
    """Whether each text has a number, identifier or name where the other has another.

    An NLI model takes "account 4471" for "account 4417", "Jon" for "John", and "hydroxyzine" for
    "hydralazine".
    """
    ours, theirs = _folded_identifiers(first), _folded_identifiers(second)
    if ours - theirs and theirs - ours:
        return True
    one, other = values_in(first), values_in(second)
    if _has_own_value(one, other) and _has_own_value(other, one):
        return True
    names = itertools.product(_own_names(first, second), _own_names(second, first))
    long_words = itertools.product(_own_long_words(first, second), _own_long_words(second, first))
    with_same_ends = ((a, b) for a, b in long_words if (a[:2], a[-3:]) == (b[:2], b[-3:]))
    return any(_look_alike(*pair) for pair in itertools.chain(names, with_same_ends))


def _has_own_value(values: list[Value], others: list[Value]) -> bool:
    known = {(value.amount, value.unit) for value in others}
    own = [value for value in values if (value.amount, value.unit) not in known]
    return any(not any(equal_values(value, another) for another in others) for value in own)


def _own_names(text: str, other: str) -> list[str]:
    known = set(words(other))
    return [name for name in _CAPITALISED.findall(text) if name.lower() not in known][:_MOST_NAMES]


def _own_long_words(text: str, other: str) -> list[str]:
    known = set(words(other))
    return [word for word in words(text) if len(word) > 8 and word not in known][:_MOST_NAMES]


def _look_alike(name: str, other: str) -> bool:
    is_plural = name.removesuffix("s") == other.removesuffix("s")
    return not is_plural and difflib.SequenceMatcher(None, name, other).ratio() > 0.65
