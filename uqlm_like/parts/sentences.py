"""Cutting an answer into sentences, each with the headings and lead-ins that give it its sense."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sentencex import get_sentence_boundaries

from uqlm_like.evidence import Claim, Span

# Models break lines between list items and headings, and not inside a sentence.
_LINE = re.compile(
    r"^(?P<indent>[^\S\n]*)(?:(?P<code>```[^\n`]*\n(?s:.*?)(?:```|\Z))"
    r"|(?:(?P<marker>[-*+\u2022]|>(?! +\d)|#{1,6}|(?P<rank>\d{1,2})[.)]) +)?(?P<text>\S.*))",
    re.MULTILINE,
)
# The segmenter's time is quadratic in the length of a line of Chinese or Japanese.
_BLOCK = re.compile(r".{1,2000}$|.{1,2000}[\u3002\uff01\uff1f]|.+?(?:[\u3002\uff01\uff1f]|$)")
_PIECE = re.compile(r"\S.{0,399}$|\S.{199,398}[.;:,](?=\s)|\S.{0,398}\S(?=\s)|\S{1,400}")
# The segmenter takes each lone capital for an initial, and "no." for "number".
_LETTERED = (
    "vitamins?|hepatitis|plan|type|grade|class|group|option|choice|answer|appendix|annex|"
    "section|part|phase|stage|level|category|series|model|size|block|gate|zone|exhibit|figure|"
    "table|schedule|column|point|team|generation|gen|letter|variable|language"
)
_MISSED_STOP = re.compile(
    rf"(?:\b(?i:{_LETTERED}) (?:[A-Z](?:,|,? and|,? or) ){{0,9}}[A-Z]"
    r"|\b\d{1,3} [A-Z]|\b(?:am|and|do|did|War) I|\bno)\."
    r"(?=[*_]* +[*_]*[A-Z](?![.\d]))"
)
_CLOSING_MARKS = re.compile(r"(?:[*_~]|</\w+>){1,9}")
_RULE = re.compile(r"(?=.*?(?:[-=*_]{3}|--|[|:]-|-:))[-=*_|:\s]+")
_TABLE_ROW = re.compile(r"\|.*\||.* \| .*")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_BOLD = re.compile(r"\*\*[^*]*[^*.!?]\*\*")
_ENDS_IN_COLON = re.compile(r"[:\uff1a]\**$")
_BARE_ITEM = re.compile(r"(?:\S+ +){0,3}\S*[^\s.]")
_DEEPEST_CONTEXT = 4
_WORDS_ALONE = re.compile(r"[^\W_](?:(?:[^\W_]|[ ,'-]){0,198}[^\W_])?\.?")


def is_code(text: str) -> bool:
    return text.startswith("```") and "\n" in text


def statement(claim: Claim, text: str) -> str:
    """The claim as it is checked: after what it stands under in `text`."""
    leads = [text[start:end].strip("*") for start, end in claim.context]
    return " ".join([*(lead if lead[-1:] in ":.)" else f"{lead}:" for lead in leads), claim.text])


def _spans(text: str, start: int, end: int) -> Iterator[Span]:
    """The sentences of one line. One of over 400 characters comes in pieces."""
    for block in _BLOCK.finditer(text, start, end):
        line, first = block[0], 0
        ends = {found["end_index"] for found in get_sentence_boundaries("en", line)}
        for last in sorted(ends.union(stop.end() for stop in _MISSED_STOP.finditer(line))):
            last = _after_closing_marks(line, first, max(first, last))
            sentence_end = first + len(line[first:last].rstrip())
            yield from _pieces(text, block.start() + first, block.start() + sentence_end)
            first = last


def _after_closing_marks(line: str, first: int, last: int) -> int:
    """Where a sentence ends once it has the marks that close its bold, italics or tags."""
    marks = _CLOSING_MARKS.match(line, last)
    if not marks or line[last - 1].isspace():
        return last
    # Without a space after them, as in Chinese, the marks may open the next sentence.
    is_closing = (
        not line[marks.end() : marks.end() + 1].strip() or line.count(marks[0], first, last) % 2
    )
    return marks.end() if is_closing or "</" in marks[0] else last


def _pieces(text: str, start: int, end: int) -> Iterator[Span]:
    return (piece.span() for piece in _PIECE.finditer(text, start, end))


@dataclass
class _Outline:
    """What the next line stands under."""

    headings: list[tuple[int, Span]] = field(default_factory=list)
    lead_in: Span | None = None
    table_head: Span | None = None
    parents: list[tuple[int, Span]] = field(default_factory=list)
    """The list items, with their indents, that it may be nested in."""

    def open_section(self, level: int) -> None:
        self.headings = [heading for heading in self.headings if heading[0] < level]
        self.parents = []

    def context(self, indent: int) -> list[Span]:
        self.parents = [parent for parent in self.parents if parent[0] < indent]
        spans = [*(span for _, span in self.headings), self.lead_in, self.table_head]
        return sorted(filter(None, [*spans, *(span for _, span in self.parents)]))


def sentences(text: str) -> list[Claim]:
    """A block of code is one sentence. A heading or lead-in is none if others stand under it."""
    if _WORDS_ALONE.fullmatch(text):  # as most short answers are
        return [Claim(text=text, start=0, end=len(text))]
    lines = [line for line in _LINE.finditer(text) if not _RULE.fullmatch(line[0])]
    ranks = {int(line["rank"]) for line in lines if line["rank"]}
    found: list[Claim] = []
    leads: set[Span] = set()
    outline, previous, previous_end = _Outline(), "", 0
    for line in lines:
        is_row = not line["marker"] and _TABLE_ROW.fullmatch((line["text"] or "").rstrip())
        if not is_row or _BLANK_LINE.search(text, previous_end, line.start()):
            outline.table_head = None
        previous_end = line.end()
        if line["code"]:
            code = line["code"].rstrip()
            found.append(
                Claim(text=code, start=line.start("code"), end=line.start("code") + len(code))
            )
            outline.lead_in = None
            continue
        marker, body = line["marker"] or "", line["text"].rstrip()
        start = line.start("text")
        if line["rank"] and ranks.isdisjoint({int(line["rank"]) - 1, int(line["rank"]) + 1}):
            marker, start = "", line.start("marker")  # a number that is the answer, not a list's
        spans = list((_pieces if is_row else _spans)(text, start, line.start("text") + len(body)))
        is_heading = marker.startswith("#") or (not marker and _BOLD.fullmatch(body))
        is_prose = not marker and not is_row and not line["indent"]
        level = len(marker) or 7
        if is_heading:
            outline.open_section(level)
        # A lead-in governs the list or the one paragraph after it.
        is_led_into = _ENDS_IN_COLON.search(previous) and not _ENDS_IN_COLON.search(body)
        if (is_heading or is_prose) and not is_led_into:
            outline.lead_in = None
        context = outline.context(len(line["indent"]))
        if marker[:1].isdigit() and _BARE_ITEM.fullmatch(body):  # its rank may be the point
            context.append(line.span("marker"))
        under = tuple(context[-_DEEPEST_CONTEXT:])
        found += [Claim(text=text[a:b], start=a, end=b, context=under) for a, b in spans]
        is_table_head = is_row and not outline.table_head
        if is_heading or is_table_head or _ENDS_IN_COLON.search(body):
            leads.add(spans[-1])
        if is_heading:
            outline.headings.append((level, spans[-1]))
        elif marker:
            outline.parents.append((len(line["indent"]), spans[-1]))
        elif is_table_head:
            outline.table_head = spans[-1]
        elif spans[-1] in leads:
            outline.lead_in = spans[-1]
        previous = previous if is_heading else body
    carried = leads.intersection(span for claim in found for span in claim.context)
    return [claim for claim in found if (claim.start, claim.end) not in carried]
