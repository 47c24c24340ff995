"""Whether a reply that ran into the token limit had given its answer by then.

Only the text can tell, so a doubtful case counts as unanswered. The lists of words are English. In
another language a reply needs a finished sentence, or must be a bare answer.
"""

import json
import re

from uqlm_like.parts.pleasantries import pleasant_opening
from uqlm_like.text import words

_LONGEST_BARE_ANSWER = 4
# What is said this early is the answer, and what follows is background.
_OPENING_LENGTH = 2000

_STATED_RESULT = re.compile(
    r"\\boxed\{(?:[^{}]|\{[^{}]{0,200}\}){1,200}\}|</answer>|#### ?-?\d[^\n]{0,80}\n"
    r"|\banswer(?: is:?|\**:)[\s*]{1,6}[^\s*][^\n]{0,200}?(?:[.!]\s|[^\d]\.\Z|\n)",
    re.IGNORECASE,
)
_HEADINGS = re.compile(r"(?:#{1,6} [^\n]{0,200}\n|\*\*[^*\n]{1,200}:\*\*|\s)*")
_THINKING_ALOUD = re.compile(
    r"\b(?:the user (?:is asking|wants|asks|asked|needs)|let me|let's|let us|I (?:need|have) to"
    r"|we (?:need|have|want|are asked) to|step[- ]by[- ]step|thinking process)\b"
    r"|\A\W{0,4}(?:hmm+|wait|first|step 1|to (?:solve|find|determine|calculate|answer|figure))\b",
    re.IGNORECASE,
)
_CALCULATION = re.compile(
    r"[\d)%] ?(?:[-+*/x\u00d7\u00f7]|\\times) ?[$(]?[\d.,]{1,20}[^=\n]{0,40}="
)
_CONCLUDING = re.compile(r"\W{0,4}(?:so|therefore|thus|hence)\b", re.IGNORECASE)
_PROMISES_THE_ANSWER = re.compile(r"\banswer(?: is|\**:)", re.IGNORECASE)
_STATEMENT_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Mt|vs))(?<!\bMrs)(?<!^\d)[.!?][\"'\u201d\u2019)*]{0,3}(?=\s|\Z)"
    r"|[\u3002\uff01\uff1f\u0964\u061f]|\n",
    re.MULTILINE,
)
_ELABORATION = re.compile(
    r"(?:, (?:which|who|whose|where|an?|located|known|also|though|although)| because| since)\b"
    r"| \(| [-\u2013\u2014] |\u2014|;"
)
_INTRODUCTION = re.compile(
    r"(?:as|according|based|in|if|when|while|although|given)\b", re.IGNORECASE
)
_NEEDS_MORE = re.compile(
    r"(?:[,:;=+*/&(\[{\\$\u201c\u2013\u2014\ufffd-]|\s[\"']|\d\."
    r"|(?<![\w'-])(?:a|(?i:an|the|this|that|these|those|its|his|her|their|your|my|our|each|every"
    r"|is|are|was|were|be|been|has|have|had|does|did|can|could|would|should|and|or|but|if|than"
    r"|of|in|on|at|to|by|for|from|with|as|about|into|between|per|not|very|most|more|it|it's"
    r"|which|who|because|called|named|approximately|around|mr|mrs|dr|st)\.?))\Z"
)
_ENDS_WITH_ITS_POINT = re.compile(
    r"(?:\b[A-Z][\w'-]*|\b\d{4}|[\"\u201d)%]|\b(?:is|are|was|were) [a-z]+(?<!ed|ly|ng|wn|en))\Z"
)
_ARTICLE = re.compile(r"(?:the|an?) ", re.IGNORECASE)


def has_answered(text: str, prompt: str = "") -> bool:
    """Whether `text`, which the token limit cut off, holds a whole answer to `prompt`."""
    text = text.lstrip()
    if text.startswith(("{", '["', "[{", "[\n")):
        return _starts_with_whole_json(text)
    if _STATED_RESULT.search(text):
        return True
    if fences := text.count("```"):
        return fences % 2 == 0
    start = pleasant_opening(text[:_OPENING_LENGTH])
    headings = _HEADINGS.match(text, start, _OPENING_LENGTH)
    lead_in, text = text[:start], text[headings.end() if headings else start :]
    statements, rest = _statements(text)
    opening = (statements[0] if statements else rest)[:_OPENING_LENGTH]
    is_bare = bool(statements) and len(words(opening)) <= _LONGEST_BARE_ANSWER
    is_working = _THINKING_ALOUD.search(lead_in) or _THINKING_ALOUD.search(opening)
    if is_working or (not is_bare and _CALCULATION.search(text)):
        # A solution ends with its result, so the cut must come right after that.
        return bool(statements and not rest and _CONCLUDING.match(statements[-1]))
    if _PROMISES_THE_ANSWER.search(rest) and statements:
        return False
    return bool(statements) or _is_whole_without_a_full_stop(opening, prompt)


def _starts_with_whole_json(text: str) -> bool:
    try:
        json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _statements(text: str) -> tuple[list[str], str]:
    """The finished sentences and lines that say something, and the unfinished rest."""
    statements, start = [], 0
    for end in _STATEMENT_END.finditer(text):
        tail = text[max(start, end.start() - 20) : end.start()].rstrip("* \r")
        if end[0] == "\n" and _NEEDS_MORE.search(tail):
            # A lead-in says nothing by itself, and any other such line goes on in the next.
            start = end.end() if tail.endswith(":") else start
            continue
        piece = text[start : end.end()].strip()
        is_inside_a_number = end.end() == len(text) and re.search(r"(?<!\d)\d{1,3}\.\Z", piece[-5:])
        if is_inside_a_number and not _CONCLUDING.match(piece):
            break
        if not end[0].startswith(("?", "\uff1f", "\u061f")) and any(map(str.isalnum, piece)):
            statements.append(piece)
        start = end.end()
    return statements, text[start:].strip()


def _is_whole_without_a_full_stop(text: str, prompt: str) -> bool:
    """Whether the cut fell after a bare answer, or after the clause that gives the answer."""
    elaboration = _ELABORATION.search(text)
    is_closed = elaboration is not None and not _INTRODUCTION.match(text)
    if elaboration and is_closed:
        text = text[: elaboration.start()]
    if text.count("**") % 2 or text.count('"') % 2 or text.count("(") > text.count(")"):
        return False
    text = text.strip("* ")
    said = words(text)
    if not said or _NEEDS_MORE.search(text[-20:]):
        return False
    is_a_name = all(word[0].isupper() for word in text.split()) and not _ARTICLE.match(text)
    is_bare = is_a_name or (len(said) < 3 and not _ARTICLE.match(text))
    # A sentence often begins by repeating the question, and then its last word is no news.
    if not is_bare and said[-1] in words(prompt):
        return False
    if is_closed or (len(said) <= _LONGEST_BARE_ANSWER and (is_bare or said[0][0].isdigit())):
        return True
    return bool(_ENDS_WITH_ITS_POINT.search(text[-60:]))
