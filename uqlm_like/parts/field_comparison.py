"""Comparing an answer's fields with those of one reference: a sample, or another model's answer.

comparison = FieldComparison(AnswerFields.of(answer), reference, prompt)
relations = ...  # of comparison.text_pairs, from an NLI model
agreement = comparison.agreement(relations)
"""

from typing import NamedTuple

from uqlm_like.evidence import Agreement, FieldDifference, Generation
from uqlm_like.parts.alignment import align, asks_for_ranking, is_ordered
from uqlm_like.parts.arguments import match_arguments
from uqlm_like.parts.code import Code, same_code
from uqlm_like.parts.field_paths import Path
from uqlm_like.parts.field_values import Match, match_values
from uqlm_like.parts.fields import AnswerFields, children, last_key
from uqlm_like.parts.free_text import Relations, TextComparison, TextPair
from uqlm_like.parts.json_parser import Node
from uqlm_like.parts.structure import is_structured, readable_structure


class _Mismatch(NamedTuple):
    """A field in which the reference does not plainly agree."""

    theirs: Node | None
    counts: bool
    texts: TextComparison | None = None
    """Set where the two values may still mean the same."""


class FieldComparison:
    """All is settled at once, except free texts that differ."""

    def __init__(self, answer: AnswerFields, reference: Generation, prompt: str = "") -> None:
        self._answer, self._is_ranking_asked = answer, asks_for_ranking(prompt)
        self.mismatches: dict[Path, _Mismatch] = {}
        self._is_comparable = self._compare_with(reference)

    @property
    def text_pairs(self) -> list[TextPair]:
        """The pairs whose relations `agreement` needs: those of free texts that count."""
        counted = (own.texts for own in self.mismatches.values() if own.counts)
        return [pair for texts in counted if texts for pair in texts.pairs]

    @property
    def is_disputed(self) -> bool:
        """Whether the reference disputes a field that counts, whatever its free texts mean."""
        disputed = (own.counts and not own.texts for own in self.mismatches.values())
        return not self._is_comparable or any(disputed)

    def agreement(self, relations: Relations) -> Agreement:
        """The fields that differ. A free text that `relations` leaves out is not judged."""
        if not self._is_comparable:
            return Agreement()
        differences = []
        for path, (theirs, counts, texts) in self.mismatches.items():
            is_judged = texts is None or all(pair in relations for pair in texts.pairs)
            if not (texts and is_judged and texts.agrees(relations)):
                name, value = self._answer.name(path), theirs and theirs.to_python()
                differences.append(
                    FieldDifference(path=name, value=value, counts=counts, is_judged=is_judged)
                )
        agrees = not any(difference.counts for difference in differences)
        return Agreement(support=agrees, fields=tuple(differences))

    def _compare_with(self, reference: Generation) -> bool:
        """Returns False for a reference of another shape, which supports no field."""
        ours, theirs = self._answer.structure, readable_structure(reference)
        if ours.kind == "code" and not (reference.is_blank or is_structured(reference)):
            source = reference.compared_text.strip()  # a bare line of code looks like prose
            return same_code(ours.blocks, [Code(ours.blocks[0].language, source, (0, len(source)))])
        if theirs is None or theirs.kind != ours.kind:
            return False
        if ours.kind != "code":
            self._compare(ours.root, theirs.root, (), is_reasoning=False)
        elif not same_code(ours.blocks, theirs.blocks):
            self.mismatches["code",] = _Mismatch(children(theirs.root)["code"], counts=True)
        return True

    def _compare(self, ours: Node, theirs: Node | None, path: Path, *, is_reasoning: bool) -> None:
        if field := self._answer.by_path.get(path):
            if (match := self._match(ours, theirs, path)) is not True:
                texts = match if match and match.may_agree else None
                self.mismatches[path] = _Mismatch(theirs, field.counts, texts)
            return
        is_same_type = theirs is not None and type(theirs.value) is type(ours.value)
        counterparts = self._counterparts(ours, theirs, path) if theirs and is_same_type else {}
        reasoning = self._answer.reasoning_in(ours, path)
        for step, child in children(ours).items():
            within = is_reasoning or step in reasoning
            self._compare(child, counterparts.pop(step, None), (*path, step), is_reasoning=within)
        reasoning = self._answer.reasoning_in(theirs, path) if theirs and counterparts else set()
        for step, extra in counterparts.items():
            within = is_reasoning or step in reasoning
            counts = self._answer.counts((*path, step), is_reasoning=within)
            self.mismatches[*path, step] = _Mismatch(extra, counts)

    def _match(self, ours: Node, theirs: Node | None, path: Path) -> Match:
        if theirs is None:
            return False
        if isinstance(ours.value, dict | list) or isinstance(theirs.value, dict | list):
            return ours.value == theirs.value  # both are empty
        if self._answer.is_tool_call:
            return match_arguments(str(path[0]), last_key(path), ours.value, theirs.value)
        return match_values(last_key(path), ours.value, theirs.value)

    def _counterparts(self, ours: Node, theirs: Node, path: Path) -> dict[str | int, Node]:
        """Their children under our keys or indices. Items that we lack follow our last one."""
        if not (isinstance(ours.value, list) and isinstance(theirs.value, list)):
            return children(theirs)
        is_calls = self._answer.is_tool_call and len(path) == 1
        is_outermost = not self._answer.is_tool_call and len(path) <= 1
        ordered = not is_calls and is_ordered(
            last_key(path), ours.value, is_ranking_asked=self._is_ranking_asked and is_outermost
        )
        pairs = align(ours.value, theirs.value, ordered=ordered)
        extra = sorted(set(range(len(theirs.value))).difference(pairs.values()))
        indices = pairs | dict(enumerate(extra, len(ours.value)))
        return {own: theirs.value[other] for own, other in indices.items()}
