"""Whether an answer is JSON, a tool call or code, and its parse if it is."""

import functools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Generation, Span
from uqlm_like.parts.code import Code, find_code
from uqlm_like.parts.json_finder import find_json
from uqlm_like.parts.json_parser import JSONParser, Node

_OPENS_WITH_JSON = re.compile(r"\s*+(?:```(?:json\w*+)?\s*+)?[{\[]")


@dataclass(frozen=True, eq=False)
class Structure:
    """The data or the code in an answer, without the prose around it."""

    kind: Literal["json", "tool_call", "code"]
    text: str
    """The text that all spans refer to."""
    spans: tuple[Span, ...]
    """Where each JSON value or block of code is."""
    root: Node
    """Tool calls are {tool: [arguments, ...]}, and code is {"code": its source}."""
    blocks: tuple[Code, ...] = ()


def structure_of(generation: Generation) -> Structure | None:
    """The answer's JSON, tool calls or code; None for prose.

    Raises `Unscorable` where they are cut off, broken or past a limit.
    """
    if generation.is_blank:
        return None
    found = _parse_of(generation)
    if isinstance(found, str):
        raise Unscorable(found)
    if found and generation.truncated and not all(block.is_closed for block in found.blocks):
        raise Unscorable("the answer's code is cut off by the token limit")
    return found


def is_structured(generation: Generation) -> bool:
    """Whether the answer is JSON, tool calls or code, whole or broken."""
    if generation.is_blank:
        return False
    return _parse_of(generation) is not None


def readable_structure(generation: Generation) -> Structure | None:
    """As `structure_of`, with None for what is broken."""
    try:
        return structure_of(generation)
    except Unscorable:
        return None


def answer_spans(generation: Generation) -> tuple[Span, ...]:
    """Where in `compared_text` the JSON or code is, if that is the reply's answer."""
    has_fields = generation.parts is not None and generation.parts.shape == "fields"
    structure = readable_structure(generation) if has_fields else None
    if structure is None:
        return ()
    if generation.structured:
        return ((0, max(len(generation.text), len(generation.compared_text))),)
    return structure.spans


def overlaps(start: int, end: int, spans: Iterable[Span]) -> bool:
    return any(start < other_end and other_start < end for other_start, other_end in spans)


def _parse_of(reply: Generation) -> Structure | str | None:
    found = _read(reply.text, reply.processed, reply.is_tool_call)
    if reply.fills_schema and isinstance(found, Structure) and isinstance(found.root.value, dict):
        # The arguments are the answer, and have the paths that they would have as JSON.
        match [calls.value for calls in found.root.value.values()]:
            case [[Node() as arguments]]:
                return Structure("json", found.text, (arguments.span,), arguments)
    return found


@functools.lru_cache(maxsize=128)
def _read(text: str, processed: str | None, is_tool_call: bool) -> Structure | str | None:
    """The structure, or the reason why it cannot be read. Each is asked for several times."""
    try:
        if is_tool_call:
            return _tool_calls(text)
        return _in_text(text if processed is None or _is_same_json(text, processed) else processed)
    except Unscorable as reason:
        return str(reason)


def _is_same_json(text: str, processed: str) -> bool:
    """Whether processing only sorted the keys. The text has the spans and all the digits."""
    try:
        bare = text.strip().removeprefix("```").removeprefix("json").removesuffix("```")
        return bare.lstrip().startswith(("{", "[")) and json.loads(bare) == json.loads(processed)
    except (ValueError, RecursionError):
        return False


def _in_text(text: str) -> Structure | None:
    # Code may hold dictionaries, and the strings of JSON may hold code.
    if _OPENS_WITH_JSON.match(text):
        return _json(text) or _code(text)
    return _code(text) or _json(text)


def _json(text: str) -> Structure | None:
    values = find_json(text)
    if not values:
        return None
    spans = tuple(node.span for node in values)
    root = values[0] if len(values) == 1 else Node(values, (spans[0][0], spans[-1][1]))
    return Structure("json", text, spans, root)


def _code(text: str) -> Structure | None:
    blocks = find_code(text)
    if not blocks:
        return None
    spans = tuple(block.span for block in blocks)
    whole = (spans[0][0], spans[-1][1])
    source = Node("\n\n".join(block.source for block in blocks), whole)
    return Structure("code", text, spans, Node({"code": source}, whole), tuple(blocks))


def _tool_calls(text: str) -> Structure:
    calls = JSONParser(text).parse(0)
    by_tool: dict[str, list[Node]] = {}
    for call in calls.value if isinstance(calls.value, list) else ():
        assert isinstance(call.value, dict)
        arguments = call.value["args"]
        if not isinstance(arguments.value, dict):  # the provider's parser gave up on them
            raise Unscorable("a tool call's arguments are cut off or are not valid JSON")
        by_tool.setdefault(str(call.value["name"].value), []).append(arguments)
    root = Node({tool: Node(own, calls.span) for tool, own in by_tool.items()}, calls.span)
    return Structure("tool_call", text, (calls.span,), root)
