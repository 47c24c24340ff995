"""Grading by string matching, on the part of a reply that is its answer."""

from collections.abc import Callable, Sequence

from uqlm_like.evidence import SAME, Evidence
from uqlm_like.learn.matching import numeric_match
from uqlm_like.parts.asking import Question, read_question
from uqlm_like.parts.matching import settled

Matcher = Callable[[str, Sequence[str]], bool]


def _is_equal(final: str, accepted: str, question: Question) -> bool:
    """Whether the two are one value, or one of the prompt's options."""
    is_comparable = question.options or question.value_of(accepted)
    return bool(is_comparable) and settled(final, accepted, question) == SAME


def matches(match: Matcher, evidence: Evidence, accepted: Sequence[str]) -> bool:
    """Whether a row's answer is an accepted one, by `match` or by value."""
    answer = evidence.answer
    assert answer is not None
    text, parts, final = answer.compared_text, answer.parts, answer.final_answer
    if parts and parts.shape == "label":
        return final is not None and any(final.lower() == each.lower() for each in accepted)
    if parts is None or parts.statement is None or final is None:
        return match(text, accepted)
    question, statement = read_question(evidence.prompt), text[slice(*parts.statement)]
    # An accepted answer that the text names and then denies, or offers as a guess, is not given.
    if match(final, accepted):
        return match(text, accepted) or (parts.is_worked and match(statement, accepted))
    if any(_is_equal(final, each, question) for each in accepted):
        return True
    if match is numeric_match and question.values_in(final):
        return False
    # Working names much that is not its answer. Elsewhere, the wrong words may have been picked.
    return match(statement if parts.is_worked else text, accepted)
