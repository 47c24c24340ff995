"""Evaluating saved evidence again, with no call to an LLM."""

from collections.abc import Sequence
from dataclasses import replace

from uqlm_like.errors import InputError
from uqlm_like.evaluation.lineup import Lineup
from uqlm_like.evaluation.questions import Question
from uqlm_like.evidence import EMBEDDING_NEEDS, NLI_NEEDS, Need
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.result import UQResult
from uqlm_like.scorers import all_scorers
from uqlm_like.text import look_alike_key

_WORKED_OUT_LOCALLY = NLI_NEEDS | EMBEDDING_NEEDS | {Need.CLAIMS}


def questions_of(result: UQResult, questions: Sequence[Question]) -> list[Question]:
    """For each saved row, its question."""
    by_text = {look_alike_key(question.text): question for question in questions}
    if unknown := [row.prompt for row in result if look_alike_key(row.prompt) not in by_text]:
        raise InputError(
            f"{len(unknown)} of the {len(result)} saved rows are not among the questions, such as "
            f"{unknown[0]!r:.80}."
        )
    return [by_text[look_alike_key(row.prompt)] for row in result]


def facts_of(result: UQResult) -> dict[str, str]:
    """How the questions were put, if a `Trial` put them."""
    return dict(result.metadata.get("evaluation", {}).get("facts", {}))


def grading_of(result: UQResult) -> tuple[str | None, str | None]:
    """The grader and the judge that a `Trial` had, by name."""
    notes = result.metadata.get("evaluation", {})
    return notes.get("grader"), notes.get("judge")


def lineup_of(result: UQResult) -> Lineup:
    """The usual methods, and the result's own."""
    own = [name for name in result.scorers if name in all_scorers()]
    return Lineup(tuple(dict.fromkeys([*Lineup().scorers, *own])))


async def without_scores(result: UQResult, lineup: Lineup) -> UQResult:
    """The rows, for `evaluate` to score anew. Local models add what a named method lacks."""
    sampled = [row.evidence for row in result if row.evidence.samples]
    wanted = lineup.needs & _WORKED_OUT_LOCALLY if lineup.is_strict else ()
    rows = result
    if lacking := frozenset(n for n in wanted if sampled and not any(e.has(n) for e in sampled)):
        uq = Quantifier(None, ["exact_match"], **result.metadata.get("settings", {}))
        uq.scoring = replace(uq.scoring, also_needs=lacking)
        rows = await uq.rescore(list(result))
    return UQResult([row.replace(scores={}) for row in rows], (), result.metadata)
