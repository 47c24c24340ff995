"""Telling a prompt's instructions, which say how to answer, from its information."""

import functools
import re

from uqlm_like.parts.sentences import sentences

_SPEAK = r"(?:say|tell|claim|state|promise|suggest|imply|confirm|guarantee|offer|mention|reveal)"
# An NLI model reads "Never say that it is free" as word that it is free.
_PROHIBITION = re.compile(
    rf"\W*(?:you (?:must|should|may) (?:never|not)|never|do not|don['\u2019]t) {_SPEAK}\b",
    re.IGNORECASE,
)
_INSTRUCTION = re.compile(
    r"\W*(?:(?:please|always|only|never|do not|don['\u2019]t|you (?:must|should|will)(?: not)?) )*"
    r"(?:you(?: are|['\u2019]re) |your (?:task|job|role|goal|name)\b|act as|if you (?:do|can|are)"
    r"|given the context\b|context information is below"
    r"|(?:answer|respond|reply|write|cite|think|help|assist|summari[sz]e|make (?:things )?up)\b"
    r"|(?:keep|be) (?:it|the answer|your|\w+(?:,| and|\W*$))|use (?:only )?(?:the (?:following"
    r"|provided|given|context|tools?)|\w+ (?:sentences|points|language|tone)|markdown|emoji))",
    re.IGNORECASE,
)
_EMPTY_LABEL = re.compile(r":[][,* ]*$|^(?:Context|Answer)$")  # an empty list is printed as "[]"
_LEADS_TO_TEXT = re.compile(r": \S")
_EXAMPLE = re.compile(
    r"^[^\n]{0,80}\bexamples?\b[^\n]{0,40}\n+"
    r"(?:(?:Q|A|Question|Answer|User|Assistant|Customer|Agent|Input|Output):.*\n*){2,}",
    re.IGNORECASE | re.MULTILINE,
)


@functools.lru_cache(maxsize=16)
def information_in(text: str) -> str:
    """A prompt's text without its sample dialogues and what it forbids the model to say.

    It is empty if all the rest is instructions too, or labels with nothing under them.
    """
    text = _EXAMPLE.sub("", text)
    pieces, position, informs = [], 0, False
    for sentence in sentences(text):
        if _PROHIBITION.match(sentence.text):
            pieces.append(text[position : sentence.start])
            position = sentence.end
        else:
            informs = informs or _informs(sentence.text)
    return "".join([*pieces, text[position:]]) if informs else ""


def _informs(sentence: str) -> bool:
    if _EMPTY_LABEL.search(sentence) or not re.sub(r"</?\w+>|[\W_]", "", sentence):
        return False
    return not _INSTRUCTION.match(sentence) or _LEADS_TO_TEXT.search(sentence) is not None
