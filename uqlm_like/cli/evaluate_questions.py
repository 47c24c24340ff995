"""The steps of `uqlm-like evaluate` for questions whose right answers are known."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import typer

from uqlm_like.cli.options import tell
from uqlm_like.collectors.setup import ChatModel
from uqlm_like.concurrency import run_sync
from uqlm_like.engine.checkpoint_file import CheckpointMismatch
from uqlm_like.errors import InputError, unknown_name
from uqlm_like.evaluation import saved
from uqlm_like.evaluation.datasets import DATA_SETS, load_data_set
from uqlm_like.evaluation.experiment import Experiment
from uqlm_like.evaluation.folder import EVIDENCE, MARKS, REPORT, OutputFolder
from uqlm_like.evaluation.grading import Grading
from uqlm_like.evaluation.method_set import MethodSet
from uqlm_like.evaluation.questions import Question, read_questions
from uqlm_like.result import UQResult


class GradingOptions(NamedTuple):
    """The values of --grader and --judge, and the judge's model."""

    grader: str | None
    judge: str | None
    judge_llm: ChatModel | None = None


class Answers(NamedTuple):
    """The model's answers, the question of each, and how to grade and score them."""

    result: UQResult
    asked: list[Question]
    grading: Grading
    methods: MethodSet


def load_questions(
    source: str,
    column: str | None,
    answer_column: str | None,
    sheet: str | None,
    encoding: str | None,
    documents_column: str | None,
) -> list[Question]:
    if source.lower() in DATA_SETS:
        if documents_column:
            raise InputError(f"--documents-column is for a file, and {source} has no documents.")
        return load_data_set(source.lower())
    if not Path(source).suffix and not Path(source).expanduser().exists():
        raise unknown_name("file or data set", source, DATA_SETS)
    return read_questions(
        source,
        column,
        answer_column,
        documents_column=documents_column,
        sheet=sheet,
        encoding=encoding,
        on_note=tell,
    )


def from_model(
    llm: ChatModel,
    experiment: Experiment,
    questions: list[Question],
    options: GradingOptions,
    folder: OutputFolder,
    *,
    update: bool,
) -> Answers:
    """Ask the model, or carry on from the replies in the folder."""
    grading = _grading(questions, options, folder / MARKS)
    asked = experiment.split(questions)[0]
    tell(
        f"Asking {len(asked):,} of {len(questions):,} distinct questions. Replies are kept in "
        f"{folder.path}, and the same command carries on from them."
    )
    try:
        result = run_sync(
            experiment.record(llm, questions, grading, folder.path, allow_changes=update)
        )
    except CheckpointMismatch as mismatch:
        raise folder.holds_another_run(mismatch) from None
    result.save(folder / EVIDENCE)
    return Answers(result, asked, grading, experiment.methods)


def from_saved(
    path: Path, questions: list[Question], options: GradingOptions, methods: MethodSet | None
) -> Answers:
    """Use saved evidence. By default it is graded and scored as it was when it was recorded."""
    result = UQResult.load(path)
    asked = saved.questions_of(result, questions)
    if not options.grader and not options.judge:
        options = GradingOptions(*saved.grading_of(result))
    grading = _grading(questions, options, path.expanduser().with_name(MARKS))
    methods = methods or saved.methods_of(result)
    return Answers(run_sync(saved.without_scores(result, methods)), asked, grading, methods)


def grade_and_report(
    answers: Answers, source: str, questions: list[Question], folder: OutputFolder, seed: int
) -> None:
    result, asked, grading, methods = answers
    correct = run_sync(grading.grade(result, asked))
    folder.write_graded(result, asked, correct)
    evaluation = methods.evaluate(result, correct, seed)
    facts = {
        "Questions": f"{len(asked):,} of the {len(questions):,} in {Path(source).name}",
        **saved.facts_of(result),
        "Graded by": grading.description,
        "Warning": grading.warning(questions),
    }
    typer.echo(str(evaluation))
    folder.write_report(evaluation, {name: fact for name, fact in facts.items() if fact})
    typer.echo(f"\nReport: {folder / REPORT}")
    if sum(evaluation.left_out.values()) > evaluation.declined:
        raise typer.Exit(1)


def _grading(questions: list[Question], options: GradingOptions, marks_path: Path) -> Grading:
    if options.judge:
        grading = Grading(options.judge, options.judge_llm, marks_path)
    else:
        grading = Grading.by_matching(questions, options.grader)
    warning = grading.warning(questions)
    if warning and options.grader is None:
        raise InputError(f"{warning} To match strings all the same, add --grader alias.")
    tell(f"Grading by {grading.description}.")
    if warning:
        tell(f"Warning: {warning}")
    return grading
