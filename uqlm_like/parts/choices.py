"""Telling the option that a text chooses from those that it only discusses."""

import re
from collections.abc import Sequence

from uqlm_like.evidence import Span
from uqlm_like.parts.asking import Question
from uqlm_like.parts.options import Mention, mentions
from uqlm_like.parts.statements import CONCLUDES, affirmed

_CHOOSES = re.compile(
    r"\W*(?:overall|in summary|all in all|on balance|ultimately|insgesamt)\b"
    r"|.*(?:\bI(?:'d| would| will)? (?:choose|pick|select|go with|say|recommend|suggest)\b"
    r"|\byou should\b|选[A-Z（(])",
    re.IGNORECASE,
)
_FIELD_NAME = re.compile(r"\W*\w+(?: \w+){0,2}\W{0,2}[:：]")
_IS_DISCUSSED = re.compile(
    r"[)*]* (?:is|was|would)\b(?!.{0,30}\b(?:correct|right|answer|best|closest|match|only|one))"
)
_MARKED_LINE = re.compile(r"^[-* \t]*\(?([A-Z])[.):]", re.MULTILINE)


def chosen_option(said: str, question: Question) -> Mention | None:
    """Where a sentence names the one option that it does not deny."""
    named = affirmed(said, mentions(said, question.options, day_first=question.day_first))
    if len({mention.option for mention in named}) > 1:
        # The letter outweighs a value or word in the reason that is given for it.
        named = [mention for mention in named if is_by_letter(said, mention)]
    return named[0] if len({mention.option for mention in named}) == 1 else None


def is_by_letter(said: str, mention: Mention) -> bool:
    return mention.option.letter in re.split(r"\W", said[mention.start : mention.end])


def is_in_passing(said: str, mention: Mention, question: Question) -> bool:
    """Whether working may name this option without choosing it.

    A step's result is often among the wrong options, and "(D) is in the past" rejects (D).
    """
    if is_by_letter(said, mention):
        return bool(_IS_DISCUSSED.match(said, mention.end))
    return bool(question.value_of(mention.option.text))


def decides(said: str) -> bool:
    """Whether a sentence is worded as a decision, as "Overall, it is negative" is."""
    return bool(CONCLUDES.match(said) or _CHOOSES.match(said))


def concludes_with_a_choice(said: str, question: Question) -> bool:
    return bool(question.options and decides(said) and chosen_option(said, question))


def _alone(text: str, span: Span, question: Question) -> Mention | None:
    """The option that is all of a statement, but for a field's name such as "Sentiment:"."""
    name = _FIELD_NAME.match(text, *span)
    said = text[name.end() if name else span[0] : span[1]]
    if len(said) > 200 or not (chosen := chosen_option(said, question)):
        return None
    rest = said
    for mention in reversed(mentions(said, [chosen.option], day_first=question.day_first)):
        rest = rest[: mention.start] + rest[mention.end :]
    is_a_step = name and is_in_passing(said, chosen, question)
    if is_a_step or any(map(str.isalnum, rest)):
        return None
    offset = span[1] - len(said)
    return chosen._replace(start=offset + chosen.start, end=offset + chosen.end)


def option_set_apart(text: str, statements: Sequence[Span], question: Question) -> Span | None:
    """The option that stands alone in the first or last statement, if no other stands alone."""
    if not question.options or len(statements) < 2:
        return None
    spans = [*statements[:2], *statements[2:][-2:]]
    alone = [_alone(text, span, question) for span in spans]
    if len({mention.option for mention in alone if mention}) != 1:
        return None
    is_revised = concludes_with_a_choice(text[slice(*spans[-1])], question)
    if len(set(_MARKED_LINE.findall(text))) > 1:
        alone[0] = None  # it opens a review of each option
    chosen = alone[-1] or (None if is_revised else alone[0])
    return (chosen.start, chosen.end) if chosen else None


def without_listed_options(text: str, statements: Sequence[Span], question: Question) -> list[Span]:
    """The statements other than those that only copy the list of options."""
    copies = [span for span in statements[-12:] if _alone(text, span, question)]
    is_a_list = len({text[slice(*span)] for span in copies}) >= len(question.options) > 1
    kept = [span for span in statements if not (is_a_list and span in copies)]
    return kept or list(statements)
