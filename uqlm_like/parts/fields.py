"""Comparing a structured answer with references, field by field.

A reference is any other answer to the same prompt: a sample, or another model's answer.

    comparison = FieldComparison(structure, samples, FieldRules.of(prompt))
    relations = ...  # of comparison.text_pairs, from an NLI model
    fields = comparison.fields(relations)
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import Field

from uqlm_like.evidence import Generation, Record, Span
from uqlm_like.parts.alignment import align, is_ordered
from uqlm_like.parts.code import Code, same_code
from uqlm_like.parts.field_paths import (
    Path,
    parse_path,
    path_text,
    require_known,
    selects,
)
from uqlm_like.parts.field_values import Match, is_free_text, match_values
from uqlm_like.parts.free_text import Relations, TextPair
from uqlm_like.parts.json_parser import Node
from uqlm_like.parts.reasoning_keys import reasoning_keys
from uqlm_like.parts.structure import Structure, is_structured, readable_structure

_ASKS_FOR_RANKING = re.compile(
    r"\b(?:rank|(?<!\bthe )sort(?! of)|ranked by|sorted (?:by|from)|in order of|top \d+"
    r"|in (?:(?:a|de)scending|chronological|alphabetical) order|(?:\w+est|best) first)\b",
    re.IGNORECASE,
)


class CheckedField(Record):
    """One value of the answer, and what each reference has in its place."""

    path: str
    value: Any
    span: Span | None
    """Where the value is in the answer. None for a field that only references have."""
    counts: bool
    """Whether the row's confidence depends on it."""
    is_free_text: bool = False
    """Whether it could be put in other words, as a note or a program can."""
    agrees: tuple[bool | None, ...] = ()
    """For each reference. None where a free text that does not count is worded otherwise."""
    alternatives: dict[int, Any] = Field(default_factory=dict)
    """The value of each reference that has another, by its position."""

    def first_references(self, count: int) -> "CheckedField":
        kept = {index: value for index, value in self.alternatives.items() if index < count}
        return self.replace(agrees=self.agrees[:count], alternatives=kept)


class _Field(NamedTuple):
    node: Node | None
    """None where the answer lacks it."""
    is_reasoning: bool


class _Outcome(NamedTuple):
    """How one reference bears on one field."""

    match: Match
    theirs: Node | None


@dataclass(frozen=True)
class FieldRules:
    """What the user and the prompt say about which fields count, and which lists are rankings."""

    wanted: tuple[Path, ...] | None = None
    is_ranking_asked: bool = False

    @classmethod
    def of(cls, prompt: str, fields: Sequence[str] | None = None) -> "FieldRules":
        wanted = None if fields is None else tuple(map(parse_path, fields))
        return cls(wanted, _ASKS_FOR_RANKING.search(prompt) is not None)


class FieldComparison:
    """One answer against its references. All is settled at once, except free texts that differ."""

    def __init__(
        self, answer: Structure, references: Sequence[Generation], rules: FieldRules
    ) -> None:
        self._answer, self._rules = answer, rules
        self._fields = dict(_fields_in(answer.root, (), is_reasoning=False, answer=answer))
        self._outcomes = [self._compare_with(reference) for reference in references]
        self._counted = self._counted_paths()

    @property
    def text_pairs(self) -> list[TextPair]:
        """The (premise, hypothesis) pairs whose relations `fields` needs."""
        return _pairs_of(match for own in self._outcomes for match in self._counted_matches(own))

    @property
    def deciding_pairs(self) -> list[TextPair]:
        """The fewer pairs that `agrees` needs: one disputed field settles it for a reference."""
        by_reference = map(self._counted_matches, self._outcomes)
        return _pairs_of(match for own in by_reference if False not in own for match in own)

    def agrees(self, relations: Relations) -> list[bool]:
        """For each reference, whether it agrees on every field that counts."""
        return [
            False not in own and all(_holds(match, relations) for match in own)
            for own in map(self._counted_matches, self._outcomes)
        ]

    def fields(self, relations: Relations) -> tuple[CheckedField, ...]:
        """The answer's fields in order, then those that only references have.

        Raises `Unscorable` where the user's `fields` do not fit the answer.
        """
        if self._rules.wanted and self._answer.kind != "code":
            paths = [own for path in self._fields for own in self._spellings(path)]
            require_known(self._rules.wanted, paths, may_lack_all=self._answer.kind == "tool_call")
        return tuple(self._checked(path, field, relations) for path, field in self._fields.items())

    def _checked(self, path: Path, field: _Field, relations: Relations) -> CheckedField:
        node = field.node
        agrees = tuple(self._agrees(own, path, relations) for own in self._outcomes)
        alternatives = {
            index: theirs.to_python() if (theirs := own[path].theirs) else None
            for index, own in enumerate(self._outcomes)
            if own and agrees[index] is False
        }
        is_code = self._answer.kind == "code"
        return CheckedField(
            path=path_text(self._shown(path)),
            value=node.to_python() if node else None,
            span=node.span if node else None,
            counts=path in self._counted,
            is_free_text=node is not None
            and (is_code or is_free_text(_last_key(path), node.value)),
            agrees=agrees,
            alternatives=alternatives,
        )

    def _agrees(
        self,
        outcomes: dict[Path, _Outcome] | None,
        path: Path,
        relations: Relations,
    ) -> bool | None:
        if outcomes is None:
            return False
        if path not in outcomes:  # this reference lacks it too
            return True
        match = outcomes[path].match
        if isinstance(match, bool) or path in self._counted:
            return _holds(match, relations)
        return None

    def _counted_matches(self, outcomes: dict[Path, _Outcome] | None) -> list[Match]:
        if outcomes is None:
            return [False]
        return [outcome.match for path, outcome in outcomes.items() if path in self._counted]

    def _counted_paths(self) -> set[Path]:
        wanted, kind = self._rules.wanted, self._answer.kind
        by_default = {path for path, field in self._fields.items() if not field.is_reasoning}
        if wanted is None or kind == "code":
            return by_default
        chosen = {
            path
            for path in self._fields
            if any(selects(own, spelled) for own in wanted for spelled in self._spellings(path))
        }
        if kind != "tool_call":
            return chosen or by_default
        # A call that `fields` says nothing about, such as one of another tool, counts as a whole.
        covered = {path[:2] for path in chosen}
        return chosen | {path for path in by_default if path[:2] not in covered}

    def _spellings(self, path: Path) -> list[Path]:
        """An argument may be named with or without its tool."""
        return [path, path[2:]] if self._answer.kind == "tool_call" and path[2:] else [path]

    def _shown(self, path: Path) -> Path:
        """Calls are numbered only where there are several of one tool."""
        if self._answer.kind == "tool_call" and path[1:2] == (0,):
            calls = _children(self._answer.root)[path[0]]
            return (path[0], *path[2:]) if len(_children(calls)) == 1 else path
        return path

    def _compare_with(self, reference: Generation) -> dict[Path, _Outcome] | None:
        """None for a reference of another shape, which supports no field."""
        answer, theirs = self._answer, readable_structure(reference)
        if answer.kind == "code" and not (reference.is_blank or is_structured(reference)):
            source = reference.compared_text.strip()  # a bare line of code looks like prose
            if same_code(
                answer.blocks, [Code(answer.blocks[0].language, source, (0, len(source)))]
            ):
                return {}
        if theirs is None or theirs.kind != answer.kind:
            return None
        if answer.kind == "code":
            is_same = same_code(answer.blocks, theirs.blocks)
            return {("code",): _Outcome(is_same, _children(theirs.root)["code"])}
        outcomes: dict[Path, _Outcome] = {}
        self._compare(answer.root, theirs.root, (), outcomes, is_reasoning=False)
        return outcomes

    def _compare(
        self,
        ours: Node,
        theirs: Node | None,
        path: Path,
        outcomes: dict[Path, _Outcome],
        *,
        is_reasoning: bool,
    ) -> None:
        if path in self._fields:
            tool = str(path[0]) if self._answer.kind == "tool_call" and path else None
            outcomes[path] = _Outcome(_match_leaves(_last_key(path), ours, theirs, tool), theirs)
            return
        is_same_type = theirs is not None and type(theirs.value) is type(ours.value)
        counterparts = self._counterparts(ours, theirs, path) if theirs and is_same_type else {}
        reasoning = _reasoning_in(ours, path, self._answer)
        for step, child in _children(ours).items():
            within = is_reasoning or step in reasoning
            self._compare(
                child, counterparts.pop(step, None), (*path, step), outcomes, is_reasoning=within
            )
        reasoning = _reasoning_in(theirs, path, self._answer) if theirs and counterparts else set()
        for step, extra in counterparts.items():
            self._fields.setdefault((*path, step), _Field(None, is_reasoning or step in reasoning))
            outcomes[*path, step] = _Outcome(False, extra)

    def _counterparts(self, ours: Node, theirs: Node, path: Path) -> dict[str | int, Node]:
        """Their children under our keys or indices. Items that we lack follow our last one."""
        if not (isinstance(ours.value, list) and isinstance(theirs.value, list)):
            return _children(theirs)
        is_calls = self._answer.kind == "tool_call" and len(path) == 1
        is_outermost = self._answer.kind == "json" and len(path) <= 1
        ordered = not is_calls and is_ordered(
            _last_key(path),
            ours.value,
            is_ranking_asked=self._rules.is_ranking_asked and is_outermost,
        )
        pairs = align(ours.value, theirs.value, ordered=ordered)
        extra = sorted(set(range(len(theirs.value))).difference(pairs.values()))
        indices = pairs | dict(enumerate(extra, len(ours.value)))
        return {own: theirs.value[other] for own, other in indices.items()}


def _pairs_of(matches: Iterable[Match]) -> list[TextPair]:
    texts = dict.fromkeys(match for match in matches if not isinstance(match, bool))
    return sorted({pair for text in texts for pair in text.pairs})


def _holds(match: Match, relations: Relations) -> bool:
    return match if isinstance(match, bool) else match.agrees(relations)


def _children(node: Node) -> dict[str | int, Node]:
    if isinstance(node.value, list):
        return dict(enumerate(node.value))
    return dict(iter(node.value.items())) if isinstance(node.value, dict) else {}


def _last_key(path: Path) -> str:
    return next((step for step in reversed(path) if isinstance(step, str)), "")


def _reasoning_in(node: Node, path: Path, answer: Structure) -> set[str]:
    is_tools = answer.kind == "tool_call" and not path
    return reasoning_keys(node.value) if isinstance(node.value, dict) and not is_tools else set()


def _fields_in(
    node: Node, path: Path, *, is_reasoning: bool, answer: Structure
) -> Iterator[tuple[Path, _Field]]:
    """The plain values and the empty lists and objects under `node`."""
    children = _children(node)
    if not children:
        yield path, _Field(node, is_reasoning)
        return
    reasoning = _reasoning_in(node, path, answer)
    for step, child in children.items():
        within = is_reasoning or step in reasoning
        yield from _fields_in(child, (*path, step), is_reasoning=within, answer=answer)


def _match_leaves(key: str, ours: Node, theirs: Node | None, tool: str | None) -> Match:
    if theirs is None:
        return False
    if isinstance(ours.value, dict | list) or isinstance(theirs.value, dict | list):
        return ours.value == theirs.value  # both are empty
    return match_values(key, ours.value, theirs.value, tool)
