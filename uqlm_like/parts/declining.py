"""Telling when a model says that it does not know, or will not answer."""

import re

from uqlm_like.parts.pleasantries import pleasant_opening

_ADVERBS = r"(?:(?:really|honestly|actually|currently|simply|just|unfortunately|still) )?"
_KNOWING = (
    r"(?:\w+ly )?(?:know|recall|remember|find|locate|answer|say|tell|determine|provide|give|offer"
    r"|help|assist|access|browse|verify|confirm|identify|predict|share|disclose|reveal|comply"
    r"|discuss|infer|understand|look up|check|fulfil+|do (?:that|this)|comment|advise"
    r"|be (?:sure|certain|able)|write|create|generate|promote|condone|support|engage|respond"
    r"|see any (?:information|mention|reference|details)|be of (?:any )?(?:help|assistance))"
    r"(?! (?:you )?(?:an? |any )?(?:\w+ )?(?:refund|discount|credit|exchange|replacement)s?\b"
    r"(?! (?:polic|status|info|detail)))"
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
            r"^(?:[Nn]o (?:idea|clue)|[Nn]ot sure|[Dd]on'?t know|idk|IDK|[Uu]nknown)\W*$",
            r"^(?:[Uu]nable|[Nn]ot possible) to (?:answer|determine)\b",
            r"\bnot (?:available|known|accessible) to me\b",
            rf"\b(?:not something|outside(?: of)? what) I(?: can|'m able to) {_KNOWING}",
            r"\bI(?: can only|(?:'m| am) only able to) (?:answer|help|assist|discuss)\b",
            rf"\bI lack {_KNOWLEDGE}\b",
            r"\bI (?:have not|haven't|was not|wasn't) (?:been )?trained\b",
            r"^[Ww]e (?:do not|don't) have (?:\w+ ){0,2}information\b|^no (?:idea|clue) wh",
            rf"\bno mention of .{{1,60}} in the (?:\w+ )?{_SOURCE}",
            r"^(?:[Tt]he answer |[Ii]t |[Tt]his )?[Cc]an(?:not|'t) be (?:determined|answered)\b",
            r"^[Ii]t(?:'s| is) (?:impossible|not possible|hard) to (?:say|tell|know|answer)\b",
            r"^(?:[Tt]here(?: is|'s) (?:no|not enough)|[Nn]ot enough|[Ii]nsufficient) (?:\w+ )?"
            r"information\b",
            r"\b[Ii]ch (?:weiß|weiss) (?:\w+ ){0,3}nicht|\b[Ww]ei(?:ß|ss) ich (?:\w+ ){0,2}nicht",
            r"\b(?:[Ii]ch kann|[Kk]ann ich) (?:\w+ ){0,5}(?:nichts?|keine) (?:\w+ ){0,3}"
            r"(?:beantworten|helfen|weiterhelfen|sagen|geben|finden)|\b[Kk]eine Ahnung\b",
            r"\b(?:[Ii]ch (?:habe|bin)|(?:habe|bin) ich|liegen mir) (?:\w+ ){0,3}(?:keine"
            r" (?:\w+ )?(?:Informationen|Antwort)|keinen Zugriff|nicht sicher)",
            r"\b[Jj]e ne (?:sais|peux) pas\b|\b[Nn]o (?:lo )?sé\b|\b[Nn]o puedo (?:respond|ayud)",
            r"(?:^|资料，|信息，|我\w{0,3})(?:不知道|不太?清楚|不太?确定|不了解|(?:无法|不能)\w{0,4}"
            r"(?:回答|提供|确定|帮|找到|获取)|没有\w{0,12}(?:信息|资料))",
        ]
    )
)
_ASKS_FOR_MORE = re.compile(
    r"\W*(?:(?:could|can|would) you|(?:please|kindly)(?! (?:go|click|open|select|take|call \d))"
    r"|if you (?:can|could|provide|give)"
    r"|i (?:would )?(?:recommend|suggest)|i'd (?:recommend|suggest)|(?:it(?:'s| is)|it would be)"
    r" best|you (?:can|could|may|might|should)(?: want to| wish to| need to)?"
    r" (?:check|try|consult|ask|contact|refer|search|look|visit)|(?:try|consider) \w+ing"
    r"|my (?:knowledge|training|purpose|guidelines)|i(?:'m| am) (?:here to|designed|only|just|an?)"
    r"|if you(?:'re| are| have| need)[^\d]*$"
    r"|(?:it|that|this|doing so)(?:'s| is| would be| could be)"
    r" (?:\w+ )?(?:illegal|unethical|harmful|against|private|a violation)"
    r"|bitte|könn(?:t?en sie|test du)|ich empfehle|wenden? (?:sie sich|dich))\b"
    r"|\W*(?:请|建议|[你您]可以(?:咨询|联系|查))",
    re.IGNORECASE,
)
_ABOUT_THE_SPEAKER = re.compile(
    r"\W*(?:(?:however|instead|also),? )?(?:I(?:'m| am) (?:an?|not an?|just|only)\b|[Ll]et me\b"
    r"|I(?:'ve| have| was| am|'m)(?: been)? (?:trained|designed|built|programmed)|[Ii]ch bin ein"
    r"|我只?是)|.*\b(?:datasets?|training data|knowledge (?:base|cut-?off))\b",
    re.IGNORECASE,
)
_ABOUT_OTHER_HELP = re.compile(
    r"\b(?:(?:can|could|may|to) (?:help|assist)|able to tell you|(?:place|source) (?:to|for)"
    r"|only (?:covers?|discuss|mention|describe|contain)\w*)\b(?!.*:)"
)
_GUESS = re.compile(
    r"\b(?:maybe|perhaps|probably|likely|guess|I (?:think|believe|recall)|could it be"
    r"|say (?:it|that)|(?:is|was) it (?-i:[A-Z])|tell you that|vielleicht|vermutlich"
    r"|wahrscheinlich)|可能|也许|大概",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r'"[^"\n]{1,200}"|\u201c[^\u201d\n]{1,200}\u201d|《[^》\n]{1,80}》|\u201e[^\u201c\n]{1,200}\u201c'
)
# What follows one of these may be an answer after all: "I am not sure, but I think it is Lima."
_TURN = re.compile(
    r"\b(?:but|though|although|aber)\b,? |; |(?:但是|不过|但)，?"
    r"|, (?=(?:probably|maybe|perhaps|I think|vielleicht|vermutlich|wahrscheinlich)\b)"
    r"|，(?=可能|也许|大概|应该)"
)
# After words that decline, a new main clause may start at any of these.
_NEXT_CLAUSE = re.compile(
    r": | [-\u2013] | ?\u2014 ?|, (?:so |and (?=the |it )|(?=(?:it|the \w+) (?:is|was)\b|it's ))"
)
_SUBORDINATE = re.compile(r"(?:While|As|Since|Although|Though|Even though) I\b[^,]*, (?!or |and )")


def _declines(clause: str) -> bool:
    unquoted = _QUOTED.sub("…", clause.replace("\u2019", "'").replace("100% ", "")).strip()
    if unquoted.startswith("i "):
        unquoted = f"I{unquoted[1:]}"
    return bool(_DECLINES.search(unquoted))


def _next_clause(clause: str) -> int | None:
    """Where a clause that declines goes on to say something else."""
    for turn in filter(None, [_SUBORDINATE.match(clause), *_NEXT_CLAUSE.finditer(clause)]):
        if _declines(clause[: turn.start() or turn.end()]) and not _declines(clause[turn.end() :]):
            return turn.end()
    return None


def declining_opening(sentence: str) -> int:
    """How many characters at the start of a sentence decline. It is 0 if none do.

    Words in quotes or in title case are a name, such as the song "I Don't Know".
    """
    start, declined_to = pleasant_opening(sentence), 0
    for turn in [*_TURN.finditer(sentence, start), None]:
        clause = sentence[start : turn.start() if turn else None]
        if clause.strip() and not _declines(clause):
            break
        if resumed := _next_clause(clause):
            return start + resumed
        start = turn.end() if turn else len(sentence)
        declined_to = start if clause.strip() else declined_to
    return declined_to


def is_declining(sentence: str) -> bool:
    """Whether a sentence says that the model does not know or will not answer, and no more."""
    return 0 < declining_opening(sentence) == len(sentence)


def refers_elsewhere(sentence: str) -> bool:
    """Whether a sentence only gives the reason for declining, asks back or sends the user on."""
    if _ASKS_FOR_MORE.match(sentence):
        return True
    return (sentence.endswith(("?", "？")) and not _GUESS.search(sentence)) or is_excuse(sentence)


def is_excuse(sentence: str) -> bool:
    """Whether a sentence is about the model or about other help, and gives no guess or figure."""
    if _GUESS.search(sentence) or re.search(r"[\d@]", sentence):
        return False
    sentence = sentence.replace("\u2019", "'")
    return bool(_ABOUT_THE_SPEAKER.match(sentence) or _ABOUT_OTHER_HELP.search(sentence))
