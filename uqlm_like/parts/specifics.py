"""Looking for a claim's numbers and names in the sources. NLI models often let a wrong one pass."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from fractions import Fraction

from uqlm_like.parts.documents import Library, initials_of
from uqlm_like.parts.terms import is_number, terms, terms_in_order
from uqlm_like.parts.units import unit_named
from uqlm_like.parts.values import Value, implies, same_value, values_in
from uqlm_like.text import comes_in_order

_NO_QUANTITY_BEFORE = re.compile(
    r"(?:\bout of |[A-Z]-|\b(?i:steps?|passages?|documents?|sources?) )\Z"
)
_ROUNDED_BEFORE = re.compile(
    r"(?:\b(?:about|around|roughly|approximately|nearly|almost|over|under|than|some) |~)\Z",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d+")
_DURATIONS = {"time", "workday", "calendar"}
_FEWEST_COPIED_TERMS = 8
_ROUNDING = Fraction(1, 10)
_NAME = re.compile(r"(?<=[a-z0-9,;] )[A-ZÀ-Þ][^\W\d_]+(?:[ -][A-ZÀ-Þ][^\W\d_]+)*")
_IDENTIFIER = re.compile(
    r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"  # an email address
    r"|(?:(?<=://)|\b(?=www\.))[^\s<>()\[\]\"'`*]*[\w]"  # a link, without its scheme
    r"|\b[A-Z]{3,}\d+[A-Z\d]*\b"  # a code such as SAVE20
)


def occurs_in(piece: str, texts: Sequence[str]) -> bool:
    """Whether a text has this piece, and not only as a part of a longer word or name."""
    exact = re.compile(rf"(?<![\w-]){re.escape(piece)}(?![\w-])", re.IGNORECASE)
    return any(map(exact.search, texts))


def unfound_identifiers(claim: str, texts: Sequence[str]) -> tuple[str, ...]:
    """The claim's addresses, links and codes that none of the texts has, letter for letter."""
    found = (identifier.removeprefix("www.") for identifier in _IDENTIFIER.findall(claim))
    return tuple(identifier for identifier in found if not occurs_in(identifier, texts))


def unfound_values(claim: str, passage: str, context: str, language: str) -> tuple[str, ...]:
    """The claim's numbers, amounts, dates and times that its passage does not have.

    One that is only in the passage's `context` counts as found, unless the passage has another
    of its kind. Then it is likely to be the number of something else.
    """
    stated = values_in(claim, language)
    if not stated:
        return ()
    near, far = values_in(passage), values_in(context)
    unclaimed = [own for own in near if not any(implies(own, value) for value in stated)]
    return tuple(
        claim[value.start : value.end]
        for value in stated
        if not _is_found(value, claim, near, passage)
        and (
            any(_is_rival(own, value) for own in unclaimed)
            or not _is_found(value, claim, far, context)
        )
    )


def _is_found(value: Value, claim: str, known: list[Value], text: str) -> bool:
    written, before = claim[value.start : value.end], claim[: value.start][-16:]
    if _NO_QUANTITY_BEFORE.search(before) or any(implies(own, value) for own in known):
        return True
    if _ROUNDED_BEFORE.search(before) and any(_is_near(own, value) for own in known):
        return True
    if _is_in_another_unit(value, known):
        return False
    # "Three reviews" may be the answer's own count, which the NLI model has to judge.
    has_rival = value.unit and any(own.unit and _is_rival(own, value) for own in known)
    is_a_count = not has_rival and not any(map(str.isdigit, written))
    return is_a_count or {term for term in terms(written) if is_number(term)} <= terms(text)


def _is_rival(known: Value, stated: Value) -> bool:
    dimensions = {value.unit.dimension for value in (known, stated) if value.unit}
    return known.kind == stated.kind and (len(dimensions) < 2 or dimensions <= _DURATIONS)


def spelled_as_in(passage: str, claim: str, language: str) -> str:
    """The claim with its amounts as the passage writes them, such as "14 days" for "two weeks"."""
    stated = [value for value in values_in(claim, language) if value.unit]
    known = [value for value in values_in(passage) if value.kind == "number"] if stated else []
    for value in reversed(stated):
        digits = _DIGITS.findall(claim, value.start, value.end)
        spellings = [passage[own.start : own.end] for own in known if same_value(own, value)]
        is_alike = digits in map(_DIGITS.findall, spellings)
        if spellings and (not is_alike or "°" in claim[value.start : value.end] + spellings[0]):
            claim = claim[: value.start] + spellings[0] + claim[value.end :]
    return claim


def _is_near(known: Value, stated: Value) -> bool:
    if not (isinstance(known.amount, Fraction) and isinstance(stated.amount, Fraction)):
        return False
    return abs(known.amount - stated.amount) <= _ROUNDING * abs(known.amount)


def _is_in_another_unit(stated: Value, known: list[Value]) -> bool:
    units = [own.unit for own in known if own.amount == stated.amount]
    return stated.unit is not None and bool(units) and all(units)


def inserted_terms(claim: str, passage: str, language: str) -> list[str]:
    """The terms of the one phrase that a claim adds to words that it copies from the passage."""
    own = terms_in_order(claim, language)
    edits = SequenceMatcher(None, terms_in_order(passage), own, autojunk=False).get_opcodes()
    added = [own[start:end] for kind, _, _, start, end in edits if kind != "equal" and start < end]
    copied = [end - start for kind, _, _, start, end in edits if kind == "equal"]
    is_a_copy = len(added) == 1 and len(copied) <= 2 and sum(copied) >= _FEWEST_COPIED_TERMS
    return added[0] if is_a_copy else []


def has_names(text: str) -> bool:
    return _NAME.search(text) is not None


def unfound_names(claim: str, library: Library, language: str) -> tuple[str, ...]:
    """The claim's capitalised words that no document has, whether in full or abbreviated."""
    if language == "de":  # German capitalises all its nouns
        return ()
    return tuple(
        word
        for name in _NAME.findall(claim)
        if initials_of(name) not in library.abbreviations
        for word in name.split()
        if not all(term in library for term in terms(word))
        and not (_is_abbreviated(word, library) or unit_named(word))
    )


def _is_abbreviated(word: str, library: Library) -> bool:
    letters = word.upper()
    return any(
        short[0] == letters[0] and comes_in_order(short, letters) for short in library.abbreviations
    )
