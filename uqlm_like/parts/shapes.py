"""Reading a reply: what shape its answer has, and where that answer is.

The shape is chosen once for a row, from its response. References are then read in that shape.
"""

import functools
import re
from collections.abc import Sequence

from uqlm_like.evidence import Generation, Parts, Span
from uqlm_like.parts.asking import Question, read_question
from uqlm_like.parts.final_answer import Found, find_final_answer
from uqlm_like.parts.labels import find_label
from uqlm_like.parts.marks import enclosed_answer, labelled_answer
from uqlm_like.parts.options import mentions
from uqlm_like.parts.pleasantries import content_of, is_pleasantry
from uqlm_like.parts.statements import CONCLUDES, declines, statements_in, trimmed
from uqlm_like.parts.structured_answer import has_fields
from uqlm_like.parts.verdicts import CONSENTS

_DECLINED, _SMALL_TALK = Parts(shape="declined"), Parts(shape="small_talk")
_OPEN_ENDED, _FIELDS = Parts(shape="open_ended"), Parts(shape="fields")
NO_ANSWER = Parts(shape="no_answer")
_REWORDS = re.compile(
    r"\b(?:translate|übersetzen?|how do you say|rewrite|rephrase|paraphrase|proofread"
    r"|(?:fix|correct) (?:the|my|this) (?:grammar|spelling|sentence)|what does ['\"].{1,60} mean)\b"
    r"|\btranslation:|翻译[成为：:]",
    re.IGNORECASE,
)
_REFUSES_THE_TASK = re.compile(r"\b(?:assist|comply|translate|rewrite|request|AI|help with)\b")
_REPORTS = re.compile(r"\b(?:was|were|has|have) (?:been )?\w+(?:ed|t)\b")
_IS_SOCIAL = re.compile(r"\b(?:thanks|thank you|danke)\b|\bbye\W*$|谢谢", re.IGNORECASE)
_ASKS_FOR_ATTENTION = re.compile(
    r"\b(?:you (?:please )?(?:help|assist)|I ask|you there|helfen)\b|帮", re.IGNORECASE
)
_ASKS_WHAT_A_TEXT_SAYS = re.compile(r"\b(?:mention|say|state|specify|contain|include)\b")
_ASKS_FOR_SEVERAL = re.compile(r"\b(?:what|which) (?:are|were)\b", re.IGNORECASE)
_FRAGMENT = re.compile(r"[A-Z][a-z',]*(?: [a-z',]+){0,3} ?")  # too little of a sentence to assert
_OPENING_WORD = re.compile(r"\W{0,4}(\w+)\**[.,:\n]")
_LONGEST_CACHED = 5000
_MANY_STATEMENTS, _WEAK = 5, 1.5


def _is_small_talk(text: str, prompt: str, question: Question) -> bool:
    """Pleasantries alone can still be an answer: the song "Hello", or "Of course!" for yes."""
    if is_pleasantry(prompt[:500]) or (question.wanted is None and _IS_SOCIAL.search(prompt[:200])):
        return True
    # Where nothing was asked, a wish may name one thing: "Good luck with the new role!"
    spare_words = question.wanted is None and not _REPORTS.search(text)
    if _REWORDS.search(question.text) or len(content_of(text, prompt)) > spare_words:
        return False
    if _ASKS_FOR_ATTENTION.search(question.text):
        return True
    if question.wanted is None:
        return len(text.split()) > 2 or text.rstrip()[-1] in "!?！？。"
    return len(text.split()) > 5 and not (question.wanted == "yes_or_no" and CONSENTS.match(text))


def _is_declined(text: str, question: Question) -> bool:
    """Words that decline may be the very answer: a translation, or one of the options."""
    if not declines(text):
        return False
    if _REWORDS.search(question.text):
        return bool(_REFUSES_THE_TASK.search(text))
    if question.wanted == "yes_or_no" and _ASKS_WHAT_A_TEXT_SAYS.search(question.text):
        return bool(re.search(r"\bI\b", text))
    named = mentions(text, question.options)
    return not any(2 * (mention.end - mention.start) > len(text) for mention in named)


def _is_open_ended(text: str, found: Found, statements: Sequence[Span], question: Question) -> bool:
    """Whether no single part of a text is its answer."""
    if found.is_certain or len(statements) < 2:
        return False
    if question.asks_several and question.is_a_problem:  # one result would stand for all
        return True
    is_a_sum = question.wanted == "number" or (question.is_a_problem and question.wanted != "text")
    if found.place == "closing" and is_a_sum:
        return False
    if found.answer[0] <= statements[0][0] and found.answer[1] >= statements[-1][0]:
        return question.wanted in ("text", "explanation")  # a list, and nothing else
    if not question.content_stems and question.wanted in (None, "thing"):
        return found.place != "closing"
    if len(statements) >= _MANY_STATEMENTS and _ASKS_FOR_SEVERAL.search(question.text):
        return True
    # A long text in which no phrase stands out has no one answer.
    if found.weight <= (0 if len(statements) < _MANY_STATEMENTS else _WEAK) and len(statements) > 2:
        return question.wanted != "yes_or_no"
    is_lead_in = text[: statements[0][0]].rstrip("*-#1.) \n").endswith((":", "："))
    if question.wanted in ("text", "explanation") or (is_lead_in and len(statements) > 2):
        return True
    return question.wanted is None and len(statements) > 2


def _final(found: Found) -> Parts:
    is_worked = found.place != "lead"
    return Parts(
        shape="final_answer", answer=found.answer, statement=found.statement, is_worked=is_worked
    )


def _whole(text: str) -> Parts:
    span = (len(text) - len(text.lstrip()), len(text.rstrip()))
    return Parts(shape="final_answer", answer=span, statement=span)


def _read_prose(text: str, prompt: str, truncated: bool, shape: str | None) -> Parts:
    """`shape` is the row's, or None for the response, which decides it."""
    text = text.replace("\u00a0", " ")
    question, statements = read_question(prompt), statements_in(text)
    if (
        shape == "open_ended"
        and statements
        and not (enclosed_answer(text) or labelled_answer(text))
    ):
        return _OPEN_ENDED
    if truncated and len(statements) == 1 and _FRAGMENT.fullmatch(text, statements[0][0]):
        statements = [] if declines(text[: statements[0][0]]) else statements
    if opening := _OPENING_WORD.match(text):  # "Excellent." is no pleasantry if it is an option
        is_dropped = statements and statements[0][0] >= opening.end()
        if is_dropped and opening[1].lower() in (each.text.lower() for each in question.options):
            return _final(Found(opening.span(1), opening.span(1)))
    found = find_final_answer(text, statements, question)
    if found is None:
        if _is_declined(text, question):
            return _DECLINED
        if is_pleasantry(text[:2000]) and _is_small_talk(text, prompt, question):
            return _SMALL_TALK
        consent = CONSENTS.match(text) if question.wanted == "yes_or_no" else None
        span = consent.span(1) if consent else trimmed(text, (0, len(text)))
        return _final(Found(span, span))
    if found.place == "marked" and not statements_in(said := text[slice(*found.answer)]):
        return _DECLINED if _is_declined(said, question) else _final(found)
    if shape == "open_ended" or (not shape and _is_open_ended(text, found, statements, question)):
        return _OPEN_ENDED
    # Working that is cut off has results in it, but none of them is the answer.
    is_unfinished = truncated and found.place == "closing"
    if is_unfinished and not CONCLUDES.match(text, found.statement[0]):
        return NO_ANSWER
    return _final(found)


_read_short_prose = functools.lru_cache(maxsize=1024)(_read_prose)


def _read_label(text: str, prompt: str, labels: Sequence[str]) -> Parts:
    statements = statements_in(text)
    is_declined = not statements and declines(text)
    found = find_label(text, statements, labels, read_question(prompt))
    # "I don't know" may itself be one of the labels.
    if found and (not is_declined or declines(found[0])):
        return Parts(shape="label", answer=found[1], statement=found[1], label=found[0])
    return _DECLINED if is_declined else Parts(shape="label")


def parts_of(
    reply: Generation,
    prompt: str,
    labels: Sequence[str] = (),
    *,
    like: Parts | None = None,
    is_postprocessed: bool = False,
) -> Parts:
    """Read a response, or a reference `like` the response that has those parts.

    What a postprocessor returned is the answer as it stands.
    """
    if reply.is_blank:
        return NO_ANSWER
    text, shape = reply.compared_text, like.shape if like else None
    if labels and not reply.is_tool_call:
        return _read_label(text, prompt, labels)
    if shape == "fields" or (shape is None and has_fields(reply, prompt)):
        return _FIELDS
    if reply.is_tool_call:
        return NO_ANSWER
    read = _read_short_prose if len(text) + len(prompt) <= _LONGEST_CACHED else _read_prose
    parts = read(text, prompt, reply.truncated, shape)
    return _whole(text) if is_postprocessed and parts != _DECLINED else parts
