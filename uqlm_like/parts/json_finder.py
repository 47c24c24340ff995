"""Finding the JSON that is a text's answer: bare, fenced, or with some words around it."""

import re
from collections.abc import Iterator

from uqlm_like.parts.json_parser import BrokenJSON, JSONParser, Node

# A bracket that follows a word belongs to an index or to LaTeX, as in `x[0]` and `\boxed{5}`.
_OPENING = re.compile(
    r"""(?:(?<![A-Za-z0-9_\\^\]])|(?<=```json))"""
    r"""(?:\{(?=\s*+(?:["'}/]|\w++\s*+:|\Z))|\[(?=\s*+(?:[-\d"'{\[\]]|true|false|null|\Z)))"""
)
# Sets, intervals and citations also have brackets. Only what opens like this can be broken JSON.
_SURELY_JSON = re.compile(
    r"""(?:\[\s*+)*+\{\s*+(?:"[^"\n]*+"?+(?!\s*+[,}])|'[^'\n]*+':)|\[\s*+\""""
)
_JSON_FENCE_BEFORE = re.compile(r"(?:```|~~~) ?json\w*\s*\Z", re.IGNORECASE)
_LINE_START_BEFORE = re.compile(r"(?:\A|\n|```)[^\S\n]*\Z")
_LINE_END = re.compile(r"[^\S\n]*+,?[^\S\n]*+(?:\n|```|\Z)")
_TEXT_END = re.compile(r"(?:[\s.`*]|</\w+>)*+\Z")
_LEFTOVER = re.compile(r"""\s*+(?:[}\]]|,\s*+"[^"\n]*+"\s*+:)""")
_LOOK_BEHIND = 40
# About two sentences. In longer prose, JSON in the middle of a line is only an illustration.
_MOST_CHARACTERS_AROUND = 300


def find_json(text: str) -> list[Node]:
    """The objects and lists that `text` gives as its answer; most often one, or none.

    Raises `Unscorable` where that JSON is cut off, broken or past a limit.
    """
    if "{" not in text and "[" not in text:
        return []
    values = list(_values_in(text))
    if fenced := [node for node in values if _follows(_JSON_FENCE_BEFORE, text, node.span[0])]:
        return fenced
    around = len(text) - sum(end - start for start, end in (node.span for node in values))
    is_brief = around <= _MOST_CHARACTERS_AROUND
    values = [node for node in values if _is_data(node, text, is_brief=is_brief)]
    if on_own_lines := [node for node in values if _is_on_own_lines(node, text)]:
        return on_own_lines
    return values if is_brief else [node for node in values if _TEXT_END.match(text, node.span[1])]


def _values_in(text: str) -> Iterator[Node]:
    parser, position = JSONParser(text), 0
    unclosed: BrokenJSON | None = None
    while opening := _OPENING.search(text, position):
        start = opening.start()
        if unclosed and text.find("}", position, start) >= 0:
            unclosed = None
        try:
            node = parser.parse(start)
        except BrokenJSON as broken:
            if _is_broken_answer(text, start, broken):
                raise
            unclosed = broken if opening[0] == "{" else unclosed
            position = len(text) if broken.is_cut_off else max(broken.position, start + 1)
            continue
        position = node.span[1]
        if isinstance(node.value, dict) and node.value:
            if unclosed:  # this is a piece of a larger object that could not be read
                raise unclosed
            if _LEFTOVER.match(text, position) and _follows(_LINE_START_BEFORE, text, start):
                raise BrokenJSON(position, "nothing more", is_cut_off=False)
        yield node


def _is_broken_answer(text: str, start: int, broken: BrokenJSON) -> bool:
    is_among_prose = max(start, len(text) - broken.position) > _MOST_CHARACTERS_AROUND
    opens_text = not text[: min(start, _LOOK_BEHIND)].strip()
    if text.startswith(("...", "\u2026"), broken.position) and is_among_prose and not opens_text:
        return False  # an example that leaves something out
    if _follows(_JSON_FENCE_BEFORE, text, start) or (broken.is_cut_off and opens_text):
        return True
    is_placed_as_answer = (
        broken.is_cut_off or not is_among_prose or _follows(_LINE_START_BEFORE, text, start)
    )
    return is_placed_as_answer and _SURELY_JSON.match(text, start) is not None


def _is_data(node: Node, text: str, *, is_brief: bool) -> bool:
    """Whether this is more than a citation such as [1], or a row in a worked solution."""
    children = node.value
    if isinstance(children, dict) and children:
        return True
    items = children if isinstance(children, list) else []
    if any(isinstance(item.value, dict) for item in items):
        return True
    has_strings = any(isinstance(item.value, str) for item in items)
    return is_brief and (has_strings or _is_on_own_lines(node, text))


def _is_on_own_lines(node: Node, text: str) -> bool:
    start, end = node.span
    return _follows(_LINE_START_BEFORE, text, start) and _LINE_END.match(text, end) is not None


def _follows(pattern: re.Pattern[str], text: str, position: int) -> bool:
    return pattern.search(text, max(0, position - _LOOK_BEHIND), position) is not None
