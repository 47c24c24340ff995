"""The sentences of an answer that assert something, and how each is read when it is checked."""

import re
from collections.abc import Sequence

from uqlm_like.evidence import Claim
from uqlm_like.parts.declining import declining_opening, is_declining, refers_elsewhere
from uqlm_like.parts.pleasantries import is_pleasantry, makes_an_offer, pleasant_opening
from uqlm_like.parts.sentences import is_code, sentences
from uqlm_like.parts.subjects import Reading, with_subjects

_SOURCE = (
    r"(?:passages?|documents?|docs?|contexts?|sources?|articles?|texts?|excerpts?|search results"
    r"|(?:structured |JSON )?data|information)"
)
_REFERENCE = (
    r"(?:(?:the|these|this|your|our|both|all) )?"
    r"(?:(?:given|provided|above|available|retrieved|three|news) ){0,2}"
    rf"{_SOURCE}(?: \d+(?:(?:,|,? and| &) (?:passage )?\d+){{0,9}})?"
    rf"(?: (?:you )?(?:provided|given|above))?(?: in the (?:given |provided )?{_SOURCE})?\b"
)
_ATTRIBUTION = re.compile(
    rf" ?[(\[](?:see |from |sources?: )?{_SOURCE}\b[^()\[\]]{{0,60}}[)\]]"
    r"| ?\[\^?\d{1,3}(?:, ?\d{1,3}){0,9}\]| ?【[^】]{1,60}】"
    r"|,? ?\b(?:based (?:solely )?on|according to|as (?:\w+ed|per|seen|shown)(?: in| by)?) "
    rf"{_REFERENCE},?"
    rf"|^(?:\w+, )?{_REFERENCE} (?:also )?(?:say|state|mention|suggest|indicate|explain|note|show"
    r"|report|confirm)s?(?: that)?\b|^(?:Answer|Summary|A):"
    r"|^(?:however|overall|additionally|also|finally|therefore|moreover|furthermore|nonetheless"
    r"|in (?:addition|summary|short|conclusion)|on the other hand),|\(?\bword count: \d+\)?",
    re.IGNORECASE,
)
_CITATION_LINE = re.compile(r"\W*(?:sources?|references?|citations?)\W*:", re.IGNORECASE)
_SAYS_NOTHING = re.compile(
    rf"\b{_SOURCE}\b.{{0,40}}(?:\bnot|n['\u2019]t) (?:\w+ly )?(?:provide|mention|say|specify"
    r"|contain|give|include|state|offer|address|discuss|cover)"
    r"|\b(?:unable|not possible) to (?:\w+ ){0,3}(?:answer|determine)|\banswer cannot be\b"
    r"|\bno (?:\w+ )?(?:information|mention)\b|\bnot (?:\w+ly )?(?:mentioned|specified)\b",
    re.IGNORECASE,
)
# A clause beside one that declines may still assert: "They give no fee, so it is free."
_CLAUSE_BREAK = re.compile(
    r"[,;] (?:but|so|and|yet|therefore|thus|though|although|however|which means),? |; | but "
)
_SUBORDINATE = re.compile(r"(?:Since|As|Because|While|Although|Though)\b[^,]*, ")
_LEAD_IN = re.compile(r"(?:here(?:['\u2019]s| is| are)|below (?:is|are))\b.*:\W*$", re.IGNORECASE)
_QUESTION = re.compile(r"(?!did you know)\D*[?\uff1f]\W*", re.IGNORECASE)
# "Please contact HR if you have further questions." An address or a number would be a claim.
_FOR_MORE = (
    r"(?:if you (?:have|need) (?:any |more |further |other |additional )+(?:questions|help)"
    r"|for (?:more|further|additional) (?:details|information|help|assistance))"
)
_ASK_SOMEONE = (
    r"(?:please |feel free to |you can )*(?:contact|reach out to|ask|consult)(?: [a-z]+){1,5}"
)
_REFERRAL = re.compile(
    rf"(?:{_ASK_SOMEONE} {_FOR_MORE}|{_FOR_MORE}, {_ASK_SOMEONE})[.!]", re.IGNORECASE
)


def assertion_in(sentence: str) -> str:
    """What a sentence asserts, without greetings, citations or words on what the sources lack.

    It is empty where nothing is left.
    """
    if is_code(sentence):
        return sentence
    has_no_statement = _QUESTION.fullmatch(sentence) or _REFERRAL.fullmatch(sentence)
    is_aside = has_no_statement and not makes_an_offer(sentence)
    if is_pleasantry(sentence) or is_aside or _CITATION_LINE.match(sentence):
        return ""
    text = sentence[pleasant_opening(sentence) :] if any(map(str.isalpha, sentence)) else sentence
    if _declines(text):
        opener = _SUBORDINATE.match(text)
        clauses = [opener[0], text[opener.end() :]] if opener else _CLAUSE_BREAK.split(text)
        text = ", ".join(clause.strip(", ") for clause in clauses if not _declines(clause))
    if (bare := _ATTRIBUTION.sub("", text)) != text:
        text = bare.strip(" ,") if any(map(str.isalnum, bare)) else ""
    return "" if _LEAD_IN.match(text) else text


def _declines(text: str) -> bool:
    return declining_opening(text) > 0 or _SAYS_NOTHING.search(text) is not None


def asserting(claims: Sequence[Claim]) -> tuple[Claim, ...]:
    """The claims that assert something. After "I don't know", advice on where to ask does not."""
    kept, has_declined = [], False
    for claim in claims:
        is_a_mark = claim.context and not any(map(str.isalnum, claim.text))  # "Safe: ✅"
        is_advice = has_declined and refers_elsewhere(claim.text)
        if is_a_mark or (assertion_in(claim.text) and not is_advice):
            kept.append(claim)
        has_declined = has_declined or is_declining(claim.text)
    return tuple(kept)


def readings(claims: Sequence[Claim], text: str) -> list[Reading]:
    """What each claim of `text` asserts, with a name in the place of its pronoun."""
    found = sentences(text)
    read = with_subjects(assertion_in(sentence.text) for sentence in found)
    known = {(s.start, s.text): reading for s, reading in zip(found, read, strict=True)}
    # A fact that an LLM listed is no sentence of the text, and already names its subject.
    own = [known.get((c.start, c.text)) or Reading.of(assertion_in(c.text)) for c in claims]
    return [r if r.text else Reading.of(c.text) for r, c in zip(own, claims, strict=True)]
