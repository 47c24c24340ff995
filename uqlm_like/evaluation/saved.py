"""Evaluating saved evidence again, with no call to an LLM."""

from collections.abc import Sequence

from uqlm_like.collectors.base import collectors_for
from uqlm_like.engine.recipe import Recipe
from uqlm_like.errors import InputError
from uqlm_like.evaluation.method_set import MethodSet
from uqlm_like.evaluation.questions import Question
from uqlm_like.needs import with_prerequisites
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.options import read_options
from uqlm_like.result import UQResult
from uqlm_like.scorers import all_scorers
from uqlm_like.scorers.consistency import exact_match
from uqlm_like.scorers.scoring import Scoring, WeightedMean
from uqlm_like.text import look_alike_key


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
    """How the questions were put, if an `Experiment` put them."""
    return dict(result.metadata.get("evaluation", {}).get("facts", {}))


def grading_of(result: UQResult) -> tuple[str | None, str | None]:
    """The grader and the judge that an `Experiment` had, by name."""
    notes = result.metadata.get("evaluation", {})
    return notes.get("grader"), notes.get("judge")


def methods_of(result: UQResult) -> MethodSet:
    """The usual methods, and the result's own."""
    own = [name for name in result.scorers if name in all_scorers()]
    return MethodSet(tuple(dict.fromkeys([*MethodSet().scorers, *own])))


async def without_scores(result: UQResult, methods: MethodSet) -> UQResult:
    """The rows, for `evaluate` to score anew. Local models add what a named method lacks."""
    sampled = [row.evidence for row in result if row.evidence.samples]
    local = (kind.makes for kind in collectors_for(methods.needs) if kind.local_model)
    lacking = [need for need in local if sampled and not any(row.has(need) for row in sampled)]
    rows = result
    if lacking and methods.is_strict:
        resources, client = read_options(result.metadata.get("settings", {}))
        scoring = Scoring(
            [exact_match], WeightedMean.of([exact_match]), with_prerequisites(lacking)
        )
        rows = await Quantifier(None, Recipe(scoring, resources), client).rescore(list(result))
    return UQResult([row.replace(scores={}) for row in rows], (), result.metadata)
