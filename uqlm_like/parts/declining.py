"""Telling when a model says that it does not know, or will not answer."""

import re

from uqlm_like.parts.pleasantries import pleasant_opening

_ADVERBS = r"(?:(?:really|honestly|actually|currently|simply|just|unfortunately|still) )?"
_KNOWING = (
    r"(?:\w+ly )?(?:know|recall|remember|find|locate|answer|say|tell|determine|provide|give|offer"
    r"|help|assist|access|browse|verify|confirm|identify|predict|share|disclose|reveal|comply"
    r"|discuss|infer|understand|see any|look up|check|fulfil+|do (?:that|this)|comment|advise"
    r"|be (?:sure|certain|able)|write|create|generate|promote|condone|support|engage|respond)"
)
_KNOWLEDGE = (
    r"(?:[\w'-]+ ){0,4}(?:idea|clue|information|access|knowledge|data|details|answer|way|ability"
    r"|context|records?|opinions?|beliefs|capability|experiences?|preferences|feelings)"
)
_SOURCE = r"(?:context|documents?|passages?|text|sources?|information|article|search results)"
_DECLINES = re.compile(
    "|".join(
        [
            rf"\bI {_ADVERBS}(?:(?:do|did|could|will|can) ?not|(?:do|did|ca|could|wo)n'?t) "
            rf"{_ADVERBS}(?:{_KNOWING}|have {_KNOWLEDGE})\b(?! (?:enough|but)\b)",
            rf"\bI(?:'m| am| was) {_ADVERBS}(?:not (?:\w+ )?(?:sure|certain|aware|familiar|able"
            r"|allowed|permitted|going to|in a position)|un(?:able|sure|certain|aware|familiar))\b",
            rf"\bI(?: {_ADVERBS}have|'ve)(?: got)? no {_KNOWLEDGE}\b|\bI wasn't able to\b",
            r"\bI(?: must| have to|'ll have to| respectfully)+ (?:decline|refuse)\b",
            r"\bI(?:'d| would) (?:rather|prefer) not\b|\bI(?:'d| would)? need more \w+",
            r"\b(?:beyond|outside(?: of)?) my (?:knowledge|expertise|abilit|capabilit|scope)",
            rf"\b{_SOURCE}(?: \w+){{0,2}} (?:does|do)(?: not|n't) (?:\w+ly )?(?:say|mention|contain"
            r"|provide|specify|state|include|give|answer)\b",
            rf"\bnot (?:\w+ed|given|available|found) in the (?:\w+ )?{_SOURCE}",
            r"^(?:[Nn]o (?:idea|clue)|[Nn]ot sure|[Dd]on'?t know|idk|IDK)\W*$",
            r"^(?:[Uu]nable|[Nn]ot possible) to (?:answer|determine)\b",
            r"\bnot (?:available|known|accessible) to me\b",
            r"^[Ii]t(?:'s| is) (?:impossible|not possible|hard) to (?:say|tell|know|answer)\b",
            r"^(?:[Tt]here(?: is|'s) (?:no|not enough)|[Nn]ot enough|[Ii]nsufficient) (?:\w+ )?"
            r"information\b",
            r"\b[Ii]ch (?:weiß|weiss) (?:\w+ ){0,3}nicht|\b[Ww]ei(?:ß|ss) ich (?:\w+ ){0,2}nicht",
            r"\b(?:[Ii]ch kann|[Kk]ann ich) (?:\w+ ){0,5}(?:nicht|keine) (?:\w+ ){0,3}"
            r"(?:beantworten|helfen|weiterhelfen|sagen|geben|finden)|\b[Kk]eine Ahnung\b",
            r"\b(?:[Ii]ch (?:habe|bin)|(?:habe|bin) ich|liegen mir) (?:\w+ ){0,3}(?:keine"
            r" (?:\w+ )?Informationen|keinen Zugriff|nicht sicher)",
            r"\b[Jj]e ne (?:sais|peux) pas\b|\b[Nn]o (?:lo )?sé\b|\b[Nn]o puedo (?:respond|ayud)",
            r"(?:^|我\w{0,3})(?:不知道|不清楚|不太?确定|不了解|(?:无法|不能)\w{0,4}"
            r"(?:回答|提供|确定|帮|找到|获取)|没有\w{0,12}(?:信息|资料))",
        ]
    )
)
_ASKS_FOR_MORE = re.compile(
    r"\W*(?:(?:could|can|would) you|please|kindly|if you (?:can|could|provide|give)"
    r"|i (?:would )?(?:recommend|suggest)|i'd (?:recommend|suggest)|(?:it(?:'s| is)|it would be)"
    r" best|you (?:can|could|may|might|should)(?: want to| wish to| need to)?"
    r" (?:check|try|consult|ask|contact|refer|search|look|visit)|(?:try|consider) \w+ing"
    r"|my (?:knowledge|training|purpose|guidelines)|i(?:'m| am) (?:here to|designed|only|just|an?)"
    r"|if you(?:'re| are| have| need)[^\d]*$"
    r"|(?:it|that|this|doing so)(?:'s| is| would be| could be)"
    r" (?:\w+ )?(?:illegal|unethical|harmful|against|private|a violation)"
    r"|bitte|könn(?:t?en sie|test du)|ich empfehle)\b|\W*(?:请|建议)",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r'"[^"\n]{1,200}"|\u201c[^\u201d\n]{1,200}\u201d|《[^》\n]{1,80}》|\u201e[^\u201c\n]{1,200}\u201c'
)
# What follows one of these may be an answer after all: "I am not sure, but I think it is Lima."
_TURN = re.compile(
    r"\b(?:but|though|although|aber)\b,? |; |(?:但是|不过|但)，?"
    r"|, (?=(?:probably|maybe|perhaps|I think)\b)"
)


def _declines(clause: str) -> bool:
    unquoted = _QUOTED.sub("…", clause.replace("\u2019", "'")).strip()
    if unquoted.startswith("i "):
        unquoted = f"I{unquoted[1:]}"
    return bool(_DECLINES.search(unquoted))


def declining_opening(sentence: str) -> int:
    """How many characters at the start of a sentence decline. It is 0 if none do.

    Words in quotes or in title case are a name, such as the song "I Don't Know".
    """
    start, declined_to = pleasant_opening(sentence), 0
    for turn in [*_TURN.finditer(sentence, start), None]:
        clause = sentence[start : turn.start() if turn else None]
        if clause.strip() and not _declines(clause):
            break
        start = turn.end() if turn else len(sentence)
        declined_to = start if clause.strip() else declined_to
    return declined_to


def is_declining(sentence: str) -> bool:
    """Whether a sentence says that the model does not know or will not answer, and no more."""
    return 0 < declining_opening(sentence) == len(sentence)


def refers_elsewhere(sentence: str) -> bool:
    """Whether a sentence only gives the reason for declining, or sends the user on."""
    return bool(_ASKS_FOR_MORE.match(sentence))
