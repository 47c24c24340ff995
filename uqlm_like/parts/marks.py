"""Finding an answer that its text marks as such."""

import re
from collections.abc import Iterator

from uqlm_like.evidence import Span

_NAMES = r"answer|result|solution|conclusion|verdict|antwort|ergebnis|lösung|réponse|respuesta"
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_ENCLOSED = re.compile(
    rf"<(?P<tag>[\w-]{{0,12}}(?:{_NAMES}|final|ans|output|label|choice))>(?P<a>[^<]{{0,2000}}"
    r"(?:<(?!/?(?P=tag))[^<]{0,2000}){0,20})(?:</(?P=tag)>|\Z)"
    rf"|\[(?P<name>{_NAMES})\](?P<b>[^\[]{{1,2000}})\[/(?P=name)\]"
    r"|<\|begin_of_\w{1,12}\|>(?P<c>[^<]{1,200})<\|end_of"
    rf"""|["'](?:final_)?answer["']: *["']?(?P<d>[^"'\n}}]{{1,200}})""",
    re.IGNORECASE,
)
_QUALITY = r"(?:(?:final|correct|right|best|short|my|the|die|richtige|endgültige)[ _]){0,3}"
_LABELLED = re.compile(
    rf"(?:(?:^|(?<=[.!?] ))[^\w\n]{{0,8}}{_QUALITY}(?:{_NAMES})[*_ ]{{0,4}}(?:[-=]?>+|[:=→⇒]|$)"
    rf"|\b(?<!hope this )(?<!hope my )"
    r"(?:answer|antwort|(?:correct|right|best) (?:option|choice))[*_]{0,2}"
    r"(?: to (?:the|this|your) \w+)?(?: (?:is|would be|must be|should be|lautet|ist)\b(?! not):?|:)"
    r"|答案[*]{0,2}(?:是|为|[:：])[:：]?|答[:：]|^####(?= [-$\d][^a-z\n]*$))"
    r"(?:[*_]{1,2}(?=\s))?\s{0,8}(?:(?:\\\[|\$\$)\s{1,8})?(?P<a>\S[^\n]*)",
    re.IGNORECASE | re.MULTILINE,
)
# Any other marker shows itself by its place: it encloses the last words of the text.
_ENCLOSED_ENDING = re.compile(
    r"(?:<(?P<tag>[\w-]{1,20})>(?P<a>[^<>]{1,80})</(?P=tag)>"
    r"|(?:\[\[|<<+|\{\{|【|⟦)(?P<b>[^\[\]<>{}\n]{1,80})(?:\]\]|>>+|\}\}|】|⟧))\W{0,4}\Z"
)
ASSIGNMENT = re.compile(r"(?<![\w^])([a-z])(?:_?\d)? ?= ?(?:\\boxed\{)?(-?\d+(?:[./]\d+)?)\}?")
"""An unknown and its value."""
_ASSIGNMENTS = re.compile(
    rf"{ASSIGNMENT.pattern}(?:[$*\\) ]{{0,4}}(?:,|,? ?(?:and|or|und|oder|或))[$*\\( ]{{0,4}}"
    rf"{ASSIGNMENT.pattern})+(?=\W*\Z)"
)
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}")


def _boxes(text: str) -> Iterator[Span]:
    for box in _BOX.finditer(text):
        depth = 1
        for place in range(box.end(), min(len(text), box.end() + 400)):
            depth += (text[place] == "{") - (text[place] == "}")
            if not depth:
                inner = _LATEX_TEXT.fullmatch(text, box.end(), place)
                yield inner.span(1) if inner else (box.end(), place)
                break


def _contents(found: re.Match[str]) -> Span:
    return next(found.span(name) for name in "abcd" if found.groupdict().get(name) is not None)


def enclosed_answer(text: str) -> Span | None:
    """The last answer in a box or between tags."""
    spans = [*_boxes(text)] or [*map(_contents, _ENCLOSED.finditer(text))]
    if not spans and (ending := _ENCLOSED_ENDING.search(text, max(0, len(text) - 140))):
        spans = [_contents(ending)]
    return next((span for span in reversed(spans) if text[slice(*span)].strip()), None)


def several_unknowns(text: str) -> Span | None:
    """The values with which a text ends, where it solves for several: "x = 2 or x = 3"."""
    found = _ASSIGNMENTS.search(text, max(0, len(text) - 200))
    return found.span() if found else None


def labelled_answer(text: str) -> Span | None:
    """The rest of the line after the last "Answer:", "the answer is" or the like."""
    spans = [found.span("a") for found in _LABELLED.finditer(text)]
    if not spans:
        return None
    closing = text.find("</", *spans[-1])  # of a tag whose opening is misspelt
    return (spans[-1][0], closing) if closing > spans[-1][0] else spans[-1]
