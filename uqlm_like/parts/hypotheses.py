"""An answer's claims in the form in which they are checked against documents."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Claim, Generation
from uqlm_like.parts.claims import asserting, assertion_in, readings
from uqlm_like.parts.json_parser import Node
from uqlm_like.parts.language import NEGATION
from uqlm_like.parts.pleasantries import is_pleasantry
from uqlm_like.parts.records import in_words, label_of, yes_or_no
from uqlm_like.parts.sentences import is_code, sentences
from uqlm_like.parts.sources import asks_to_confirm
from uqlm_like.parts.structure import structure_of
from uqlm_like.parts.subjects import Reading
from uqlm_like.parts.tables import cells_of
from uqlm_like.parts.terms import is_number, terms

_MOST_TERMS_OF_A_FRAGMENT = 3
_YES_OR_NO = re.compile(
    r"\W*(?:(?:unfortunately|sadly|actually|i'm afraid),? )?(?:(?P<yes>yes|yeah|yep|sure|of course"
    r"|absolutely|certainly|definitely|exactly|indeed|(?:(?:that|you)(?:'s|'re| is| are) )?"
    r"(?:right|correct|true)|ja|oui|sí)|no|nope|(?:(?:absolutely|certainly|of course) )?not"
    r"(?: at all| quite)?|(?:that(?:'s| is) )?(?:not (?:right|correct|true)|incorrect|false)"
    r"|nein|non)(?=\**(?:[,.!;:]| [-\u2013\u2014] |\u2014|$))",
    re.IGNORECASE,
)
_REQUEST = re.compile(r"(?:can|could|would|will) you\b", re.IGNORECASE)
_BEFORE_CODE = re.compile(r":\s*```")
_PRONOUN = re.compile(r"(?:It|They|He|She|That|This)\b")
_QUESTION_LABEL = re.compile(r"^(?:Q|Question|Query|User|Human): *", re.IGNORECASE)
_OPEN_QUESTION = re.compile(r"\b(?:wh(?:at|o|om|ose|ich|en|ere)|how)\b", re.IGNORECASE)
_TAG_QUESTION = re.compile(r",? (?:right|correct|\w+n't \w+)\?$", re.IGNORECASE)
_INVERTED = re.compile(
    r"(?P<verb>do|does|did|is|are|was|were|can|will|has|have|must|should) "
    r"(?P<subject>(?:(?:the|an?|my|your|this) )?\S+)",
    re.IGNORECASE,
)
# These fields are about the answer, and state nothing that a document could bear out.
_ABOUT_THE_ANSWER = re.compile(
    r"(?:.* )?(?:reasoning|thoughts?|thinking|confidence|sources?|citations?|references?)(?: .*)?"
)
_HOLDS_THE_ANSWER = re.compile(r"(?:final )?(?:answer|response|reply|result|text|summary)|")


@dataclass(frozen=True)
class Statement:
    """A claim, with all that it takes to read it alone."""

    claim: Claim
    reading: Reading
    leads: tuple[str, ...] = ()
    """The headings, lead-ins or question that it stands under."""
    needs_leads: bool = False
    """Whether it has no sense without them."""
    is_bare: bool = False
    """Whether its lead is the question, which it answers in a word or two."""
    is_denied: bool = False
    """Whether the answer is "No", so that the documents must contradict the reading."""
    is_explained: bool = False
    """Whether this is a "Yes" or "No" for which further claims give the reasons."""


def statements_of(answer: Generation, claims: Sequence[Claim], question: str) -> list[Statement]:
    """One or two for each claim that asserts something, or for each field of a JSON answer."""
    structure, question = structure_of(answer), _last_question(question)
    if structure and structure.kind == "json":
        return list(_fields(structure.root, "", "", question))
    if structure and structure.kind == "tool_call":
        if not answer.fills_schema:
            raise Unscorable("a tool call makes no claim that sources could bear out")
        calls = [call for tool in _children(structure.root) for call in _children(tool)]
        return [statement for call in calls for statement in _fields(call, "", "", question)]
    text, stated = answer.compared_text, asserting(claims)
    if not stated and answer.parts and answer.parts.shape == "final_answer":
        # "Of course!" or the song "Hello" may be the answer itself.
        stated = tuple(claim for claim in claims[:1] if is_pleasantry(claim.text))
    found: list[Statement] = []
    for claim, reading in zip(stated, readings(stated, text), strict=True):
        leads = [text[start:end] for start, end in claim.context]
        if is_code(claim.text):
            found.append(Statement(claim, reading))
        elif leads and "|" in leads[-1] and "|" in claim.text:
            found.append(Statement(claim, _table_row(leads[-1], claim.text)))
        elif _is_fragment(claim.text) and _BEFORE_CODE.match(text, claim.end - 1):
            continue  # "Run this:"
        elif not found and not leads:
            found += _opening(claim, reading, question, has_more=len(stated) > 1)
            if not is_pleasantry(claim.text) and _says_sure(text.lstrip(), question):
                found.append(
                    Statement(claim, Reading.of(_as_statement(question)), is_explained=True)
                )
        else:
            found.append(_under(claim, reading, leads))
    return found


def _last_question(text: str) -> str:
    """A short prompt may have its context in front of its question."""
    asked = [found.text for found in sentences(text) if found.text.endswith("?")] or [text]
    if asks_to_confirm(asked[-1]) and (said := sentences(text.rpartition(asked[-1])[0])):
        return f"{said[-1].text.rstrip('.')}, right?"  # "Shipping is free. Is that correct?"
    return _QUESTION_LABEL.sub("", asked[-1])


def _is_fragment(text: str) -> bool:
    return len(terms(text)) <= _MOST_TERMS_OF_A_FRAGMENT


def _under(claim: Claim, reading: Reading, leads: Sequence[str]) -> Statement:
    # A list item's number is no part of what it says.
    worded = [lead.strip("*") for lead in leads if any(map(str.isalpha, lead))]
    said = tuple(f"{lead.strip('*: ')}:" for lead in map(assertion_in, worded) if terms(lead))
    changes_sense = any(NEGATION.search(lead.lower()) for lead in said)
    return Statement(claim, reading, said, changes_sense or _is_fragment(reading.text))


def _opening(claim: Claim, reading: Reading, question: str, *, has_more: bool) -> list[Statement]:
    """The first claim may be a "Yes" or a bare "30 days", which only the question gives a sense."""
    reply = _YES_OR_NO.match(reading.text) if question else None
    if reply and not _OPEN_QUESTION.match(question):
        asked, is_denied = Reading.of(_as_statement(question)), not reply["yes"]
        if not terms(reading.text[reply.end() :]):
            return [Statement(claim, asked, is_denied=is_denied, is_explained=has_more)]
        verdict = Statement(claim, asked, is_denied=is_denied, is_explained=True)
        reason = reading._replace(text=reading.text[reply.end() :].lstrip("*,.!;:-\u2013\u2014 "))
        return [Statement(claim, reason), *[verdict] * _can_be_checked(question)]
    is_bare = terms(reading.text).isdisjoint(terms(question)) and _OPEN_QUESTION.search(question)
    if question and _is_fragment(reading.text) and (is_bare or _PRONOUN.match(reading.text)):
        return [Statement(claim, reading, (question,), needs_leads=True, is_bare=bool(is_bare))]
    return [Statement(claim, reading)]


def _can_be_checked(question: str) -> bool:
    """An NLI model cannot tell that 20 days are within 30, so there a yes stands on its reason."""
    has_figures = any(map(is_number, terms(question)))
    return question.endswith("?") and not has_figures and not _OPEN_QUESTION.search(question)


def _says_sure(answer: str, question: str) -> bool:
    """Whether a pleasantry such as "Sure!" is also a yes. To "Can you help?" it is none."""
    reply = _YES_OR_NO.match(answer)
    is_asked = _INVERTED.match(question) and not _REQUEST.match(question)
    return bool(reply and is_pleasantry(reply[0]) and is_asked and _can_be_checked(question))


def _as_statement(question: str) -> str:
    """ "Do you ship to Peru?" becomes "We ship to Peru.", which an NLI model reads better."""
    text = _TAG_QUESTION.sub("", question).rstrip("?")
    if inverted := _INVERTED.match(text):
        verb = "" if inverted["verb"].lower().startswith("d") else f" {inverted['verb'].lower()}"
        subject = "We" if inverted["subject"] == "you" else inverted["subject"]
        text = subject + verb + text[inverted.end() :]
    return f"{text}."


def _table_row(head: str, row: str) -> Reading:
    cells = zip(cells_of(head), cells_of(row), strict=False)
    text = ", ".join(f"{label_of(key)}: {cell}".lstrip(": ") for key, cell in cells if cell)
    return Reading(f"{text}.", row)


def _children(node: Node) -> list[Node]:
    value = node.value
    return (
        list(value.values())
        if isinstance(value, dict)
        else value
        if isinstance(value, list)
        else []
    )


def _fields(node: Node, key: str, title: str, question: str) -> Iterator[Statement]:
    value = node.value
    if isinstance(value, dict):
        labelled = {label_of(name): child for name, child in value.items()}
        named = [c.value for name, c in labelled.items() if name.endswith(("name", "description"))]
        own_title = named[0] if key and named and isinstance(named[0], str) else title
        for name, child in labelled.items():
            if not _ABOUT_THE_ANSWER.fullmatch(name):
                is_title = child.value == own_title
                yield from _fields(child, name, "" if is_title else own_title, question)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, key or "item", title, question)
    elif value is not None and value != "":
        start, end = node.span
        if isinstance(value, bool):
            text = yes_or_no(title or "It", key, value)
            yield Statement(Claim(text=text, start=start, end=end), Reading.of(text))
            return
        for sentence in asserting(sentences(str(value))):
            claim = Claim(text=f"{key}: {sentence.text}", start=start, end=end)
            reading = Reading.of(in_words(assertion_in(sentence.text)))
            if _HOLDS_THE_ANSWER.fullmatch(key):
                yield from _opening(claim, reading, question, has_more=False)
            else:
                lead = f"The {key} of {title} is" if title else f"The {key} is"
                yield Statement(claim, reading, (lead,), _is_fragment(reading.text))
