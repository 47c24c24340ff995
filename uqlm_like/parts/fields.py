"""The fields of a JSON answer, a tool call or code, and which of them count."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from uqlm_like.evidence import Generation, Parts
from uqlm_like.parts.field_paths import Path, parse_path, path_text, require_known, selects
from uqlm_like.parts.json_parser import Node
from uqlm_like.parts.reasoning_keys import reasoning_keys, thoughts_in_arguments
from uqlm_like.parts.structure import Structure, readable_structure, structure_of


class Field(NamedTuple):
    """A plain value, or an empty list or object."""

    node: Node
    counts: bool
    """Whether the row's confidence depends on it."""


class AnswerFields:
    """An answer's fields by path. `wanted` holds the paths that the user named, if any."""

    def __init__(self, structure: Structure, wanted: Sequence[str] = ()) -> None:
        self.structure, self.is_tool_call = structure, structure.kind == "tool_call"
        self._wanted = () if structure.kind == "code" else tuple(map(parse_path, wanted))
        leaves = list(self._leaves(structure.root, (), is_reasoning=False))
        self._named_calls = {path[:2] for path, _, _ in leaves if self._is_wanted(path)}
        self.by_path = {
            path: Field(node, self.counts(path, is_reasoning=is_reasoning))
            for path, node, is_reasoning in leaves
        }

    @classmethod
    def of(cls, reply: Generation) -> "AnswerFields | None":
        """None for prose. Raises `Unscorable` for JSON or code that is broken or past a limit."""
        structure = structure_of(reply)
        return cls(structure, reply.parts.wanted if reply.parts else ()) if structure else None

    def counts(self, path: Path, *, is_reasoning: bool) -> bool:
        """Whether a field at `path` counts. The answer itself need not have one there."""
        # A call that `fields` says nothing about, such as one of another tool, counts as a whole.
        if not self._wanted or (self.is_tool_call and path[:2] not in self._named_calls):
            return not is_reasoning or self._is_wanted(path)
        return self._is_wanted(path)

    def name(self, path: Path) -> str:
        """The path as it is shown. Calls are numbered only where there are several of one tool."""
        if self.is_tool_call and path[1:2] == (0,):
            calls = children(self.structure.root)[path[0]]
            return path_text((path[0], *path[2:]) if len(children(calls)) == 1 else path)
        return path_text(path)

    def check_wanted(self, more_paths: Iterable[Path] = ()) -> None:
        """Raise `Unscorable` where the user's paths fit neither the answer nor `more_paths`."""
        if self._wanted:
            paths = [own for path in (*self.by_path, *more_paths) for own in self._spellings(path)]
            require_known(self._wanted, paths, may_lack_all=self.is_tool_call)

    def reasoning_in(self, node: Node, path: Path) -> set[str]:
        """The keys of the object at `path` that hold reasoning."""
        if not isinstance(node.value, dict):
            return set()
        if self.is_tool_call:
            return thoughts_in_arguments(node.value) if len(path) == 2 else set()
        return reasoning_keys(node.value)

    def _is_wanted(self, path: Path) -> bool:
        return any(
            selects(own, spelled) for own in self._wanted for spelled in self._spellings(path)
        )

    def _spellings(self, path: Path) -> list[Path]:
        """An argument may be named with or without its tool."""
        return [path, path[2:]] if self.is_tool_call and path[2:] else [path]

    def _leaves(
        self, node: Node, path: Path, *, is_reasoning: bool
    ) -> Iterator[tuple[Path, Node, bool]]:
        if not (steps := children(node)):
            yield path, node, is_reasoning
            return
        reasoning = self.reasoning_in(node, path)
        for step, child in steps.items():
            within = is_reasoning or step in reasoning
            yield from self._leaves(child, (*path, step), is_reasoning=within)


def children(node: Node) -> dict[str | int, Node]:
    if isinstance(node.value, list):
        return dict(enumerate(node.value))
    return dict(iter(node.value.items())) if isinstance(node.value, dict) else {}


def last_key(path: Path) -> str:
    return next((step for step in reversed(path) if isinstance(step, str)), "")


def field_parts(reply: Generation, wanted: Sequence[str]) -> Parts:
    """The parts of a reply in a row whose answer has fields."""
    parts = Parts(shape="fields", wanted=tuple(wanted))
    if (structure := readable_structure(reply)) is None:
        return parts
    fields = AnswerFields(structure, wanted)
    counted = {fields.name(path): own.node for path, own in fields.by_path.items() if own.counts}
    lines = [f"{path}: {_as_text(counted[path])}" for path in sorted(counted)]
    parts = parts.replace(content="\n".join(lines) or None)
    if structure.kind != "json" or len(counted) != 1:
        return parts
    [node] = counted.values()
    return parts.replace(value=node.value if isinstance(node.value, str) else _as_text(node))


def _as_text(node: Node) -> str:
    value = node.to_python()
    is_whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if is_whole else value, ensure_ascii=False)
