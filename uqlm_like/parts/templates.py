"""The labels and tags by which a prompt template sets its context apart from the question."""

import re

LONGEST_QUESTION = 600
CONTEXT = (
    r"(?:contexts?|documents?|passages?|sources?|text|articles?|excerpts?|references?|data|facts"
    r"|information|background|polic(?:y|ies)|results|knowledge base|kontext|contexte|contexto)"
)
_CONTEXT_MARK = re.compile(
    rf"\b{CONTEXT}(?: \w+)?\**:|<\w+[^<>]*>|```|\"\"\"|^#+ {CONTEXT}|[{{\[]\s*[\"']|上下文|资料"
    r"|^[^\w\n]*(?:please )?(?:summari[sz]e|rewrite|translate|extract|read)\b[^:\n]{0,60}:",
    re.IGNORECASE | re.MULTILINE,
)
_ASKER = r"(?:user|customer|human)(?:'s)?"
_REQUEST = rf"(?:{_ASKER}[ _-](?:question|query|message|input|request)|question|query)"
_QUESTION_LABEL = (
    rf"(?:^[#* ]*|(?<=[.!\"] ))(?:(?:follow[ -]up|current|(?:now,? )?answer (?:the|this)"
    rf"(?: following)?) )?(?:{_REQUEST}|(?P<short>Q)|Frage|问题)\**[:\uff1a]\s*"
    rf"|^#+ {_REQUEST} *\r?\n\s*"
)
_NEXT_LABEL = rf"\b(?:{CONTEXT}|(?-i:(?:Helpful )?Answer|A|Antwort|Q|Question))\**:|^#+ "
_LABELLED_QUESTION = re.compile(
    rf"(?:{_QUESTION_LABEL})(?P<question>"
    # A request may take a few paragraphs to come to its question.
    rf"(?:(?!{_NEXT_LABEL})[^?<]){{1,400}}+\?(?=\s*+(?:{_NEXT_LABEL}|\Z))"
    # In a list of frequent questions, the next line is the answer.
    rf"|(?s:.*?)(?=\n\s*\n|(?<=\?) *\r?\n|{_NEXT_LABEL}|\Z))"
    r"(?P<answered>\s*(?:Answer|A|Antwort)\**: *\w"
    rf"|(?(short) *\r?\n(?!{_NEXT_LABEL}|answer|please|let's|think)\w|(?!)))?"
    rf"|<(?P<tag>{_REQUEST})>(?P<tagged>(?s:.*?))(?:</(?P=tag)>|\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_LABEL_OR_END = re.compile(rf"\s*+(?:{_NEXT_LABEL}|\Z)", re.IGNORECASE | re.MULTILINE)
# A template that formats its history with `str` prints each message.
_PRINTED_TURN = re.compile(
    r"""\b(?:Human|AI)Message\(content=(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")[^()]*+\)"""
)
_CONTEXT_TAG = r"(?:\w+_)?(?:contexts?|documents?|docs?|passages?|sources|results)"
_CONTEXT_OPENS = re.compile(
    rf"^[#* ]*(?:context|documents|passages|search results)\**(?::| *\r?$)|<{_CONTEXT_TAG}\b",
    re.IGNORECASE | re.MULTILINE,
)
_CONTEXT_CLOSES = re.compile(rf"</{_CONTEXT_TAG}>", re.IGNORECASE)
_LAST_QUESTION = re.compile(r"(?<=\n\n).{1,600}[?\uff1f](?=\s*\Z)")
ASKS = re.compile(r"[?\uff1f](?:[^\w?\uff1f]|_)*+$")


def marks_context(text: str) -> bool:
    return bool(_CONTEXT_MARK.search(text) or _CONTEXT_OPENS.search(text))


def opens_with_context(text: str) -> bool:
    return _CONTEXT_OPENS.match(text.lstrip()) is not None


def without_labelled_questions(text: str) -> str:
    """A question that has its answer stays, as it is part of a list of frequent questions."""
    return _LABELLED_QUESTION.sub(lambda found: found[0] if found["answered"] else "", text)


def without_printed_turns(text: str) -> str:
    return _PRINTED_TURN.sub("", text)


def context_and_request(text: str) -> tuple[str, str]:
    """Where the context is marked off, the plain lines around it are the user's own words."""
    opening, closings = _CONTEXT_OPENS.search(text), list(_CONTEXT_CLOSES.finditer(text))
    start, end = opening.start() if opening else 0, closings[-1].end() if closings else len(text)
    if not closings and (last := _LAST_QUESTION.search(text, start)):
        mark = opening or _CONTEXT_MARK.search(text)
        if mark and any(map(str.isalnum, text[mark.end() : last.start()])):
            end = last.start()
    around = [text[:start], text[end:]]
    own = [part for part in around if _is_plain_request(part)]
    before, after = ("" if part in own else part for part in around)
    return before + text[start:end] + after, "\n".join(own).strip()


def _is_plain_request(text: str) -> bool:
    has_data = any(": " in line and not ASKS.search(line) for line in text.splitlines())
    return len(text) <= LONGEST_QUESTION and not (has_data or _CONTEXT_MARK.search(text))


def request_in(prompt: str) -> str:
    """A user's message without its context, whose questions and numbers are not the user's."""
    labelled = [found for found in _LABELLED_QUESTION.finditer(prompt) if not found["answered"]]
    around = context_and_request(prompt)[1]
    # One that more text follows may be a question of the context, with its answer.
    closed = [found for found in labelled if _LABEL_OR_END.match(prompt, found.end())]
    if not closed and ASKS.search(around):
        return around
    asked = [found["question"] or found["tagged"] for found in closed or labelled]
    return next(filter(None, reversed(asked)), prompt)
