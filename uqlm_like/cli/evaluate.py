"""`uqlm-like evaluate`: which scorer is worth its cost, on questions whose answers are known.

The evaluation package is imported late, as scikit-learn would slow the start of every command.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uqlm_like.batch.source import GRADED_COLUMNS
from uqlm_like.batch.writers import Output, writer_for
from uqlm_like.cli import options
from uqlm_like.cli.models import chat_model
from uqlm_like.cli.options import in_panel
from uqlm_like.collectors.setup import ChatModel
from uqlm_like.concurrency import run_sync
from uqlm_like.engine.checkpoint_file import CheckpointMismatch
from uqlm_like.errors import InputError, unknown_name
from uqlm_like.result import UQResult
from uqlm_like.storage import replacing

if TYPE_CHECKING:
    from uqlm_like.evaluation import Evaluation
    from uqlm_like.evaluation.marking import Marker
    from uqlm_like.evaluation.questions import Question
    from uqlm_like.evaluation.trial import Trial

_REPORT, _TABLE, _EVIDENCE, _MARKS = "report.html", "table.csv", "evidence.jsonl", "marks.json"
_GRADED = "graded.csv"
_FOR_A_NEW_RUN = (
    "model base_url model_option limit samples shots p_true_examples system_prompt max_tokens "
    "nli_model nli_judge device max_concurrency max_calls_per_min timeout update"
)
_SOURCE_HELP = (
    "A file of questions and answers, or triviaqa, nq_open, popqa, svamp, gsm8k or truthfulqa."
)
Text = str | None
_tell = functools.partial(typer.echo, err=True)


def evaluate(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help=_SOURCE_HELP)],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder. By default evaluation-SOURCE.")
    ] = None,
    model: Annotated[str, typer.Option(help=options.MODEL_HELP)] = options.EMBEDDED_MODEL,
    base_url: options.BaseUrl = None,
    model_option: options.ModelOptions = None,
    scorers: Annotated[
        Text, typer.Option(help="Scorers, and combinations such as single+multi, with commas.")
    ] = None,
    samples: options.Samples = 10,
    shots: Annotated[int, typer.Option(min=0, help="Answered examples in each prompt.")] = 5,
    p_true_examples: Annotated[int, typer.Option(min=0, help="Examples shown for P(True).")] = 5,
    system_prompt: Annotated[
        Text, typer.Option(help="In place of the instruction to answer briefly.")
    ] = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    nli_model: options.OptionalNliModel = None,
    device: options.Device = None,
    limit: Annotated[int, in_panel("Input", "Questions to pick at random; 0 is all.")] = 500,
    column: Annotated[Text, in_panel("Input", "Of questions, if not question or prompt.")] = None,
    answer_column: Annotated[
        Text, in_panel("Input", "Of accepted answers, if not answers.")
    ] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    grader: Annotated[
        Text, in_panel("Judging", "alias, or numeric: the default if all answers are numbers.")
    ] = None,
    judge: Annotated[Text, in_panel("Judging", "A model to grade with, as in --model.")] = None,
    nli_judge: Annotated[Text, in_panel("Judging", "A model in place of --nli-model.")] = None,
    judge_base_url: Annotated[Text, in_panel("Judging", "The server of those two.")] = None,
    judge_option: Annotated[
        list[str] | None, in_panel("Judging", "As --model-option, for those two.")
    ] = None,
    max_concurrency: options.MaxConcurrency = None,
    max_calls_per_min: options.MaxCallsPerMin = None,
    timeout: options.Timeout = None,
    evidence: Annotated[
        Path | None, in_panel("Resuming", "Saved evidence to score again, with no LLM call.")
    ] = None,
    update: Annotated[
        bool, in_panel("Resuming", "After a change, keep the replies that still apply.", "--update")
    ] = False,
    overwrite: Annotated[
        bool, in_panel("Resuming", "Replace a report that is in the way.", "--overwrite")
    ] = False,
) -> None:
    """Find which scorer is worth its cost for your model. The same command carries on a run.

    Exits with 0 when all answers were compared, 1 when some were left out, and 2 on a failure.
    """
    from uqlm_like.evaluation import saved
    from uqlm_like.evaluation.lineup import Lineup
    from uqlm_like.evaluation.prompts import INSTRUCTION
    from uqlm_like.evaluation.trial import Trial

    def judging(spec: Text) -> ChatModel | None:
        # A judge that is the model under test is set up as that is.
        address = judge_base_url or (base_url if spec == model else None)
        settings = judge_option or (model_option if spec == model else None)
        return chat_model(spec, address, settings=settings) if spec else None

    _check_options(context)
    lineup = Lineup.named(options.scorer_names(scorers))
    folder = (output or Path(f"evaluation-{Path(source).stem}")).expanduser()
    _check_folder(folder, source, is_new_run=not evidence, overwrite=overwrite)
    questions = _questions(source, column, answer_column, sheet, encoding)
    if evidence:
        result = UQResult.load(evidence)
        asked = saved.questions_of(result, questions)
        if not grader and not judge:
            grader, judged_by = saved.grading_of(result)
        else:
            judged_by = judge
        marks_path = evidence.expanduser().with_name(_MARKS)
        marker = _marker(questions, grader, judged_by, judging(judge), marks_path)
        lineup = lineup if scorers else saved.lineup_of(result)
        result = run_sync(saved.without_scores(result, lineup))
    else:
        marker = _marker(questions, grader, judge, judging(judge), folder / _MARKS)
        settings = {
            "nli_model_name": nli_model,
            "nli": judging(nli_judge),
            "device": device,
            "max_concurrency": max_concurrency,
            "max_calls_per_min": max_calls_per_min,
            "timeout": timeout,
        }
        trial = Trial(
            lineup,
            limit or None,
            samples=Trial.samples if samples is None else samples,
            shots=shots,
            p_true_examples=p_true_examples,
            instruction=INSTRUCTION if system_prompt is None else system_prompt,
            seed=seed or 0,
            options={name: value for name, value in settings.items() if value is not None},
        )
        llm = chat_model(model, base_url, max_tokens, seed, model_option)
        asked, result = _record(trial, llm, questions, marker, folder, update=update)

    correct = run_sync(marker(result, asked))
    _write_graded(folder / _GRADED, result, asked, correct)
    found = lineup.evaluate(result, correct, seed or 0)
    facts = {
        "Questions": f"{len(asked):,} of the {len(questions):,} in {Path(source).name}",
        **saved.facts_of(result),
        "Graded by": marker.description,
        "Warning": marker.caution(questions),
    }
    _show(found, {name: fact for name, fact in facts.items() if fact}, folder)


def _check_options(context: typer.Context) -> None:
    given = context.params
    if given["grader"] and given["judge"]:
        raise InputError("Give --grader or --judge, not both.")
    if given["nli_model"] and given["nli_judge"]:
        raise InputError("Give --nli-model or --nli-judge, not both.")
    if given["judge_option"] and not (given["judge"] or given["nli_judge"]):
        raise InputError("--judge-option needs --judge or --nli-judge.")
    for name in ("seed", "limit"):
        if (given[name] or 0) < 0:
            raise InputError(f"--{name} is at least 0, not {given[name]}.")
    for name in _FOR_A_NEW_RUN.split() if given["evidence"] else ():
        origin = context.get_parameter_source(name)
        if origin is not None and origin.name == "COMMANDLINE":
            raise InputError(
                f"--{name.replace('_', '-')} is for a new run, and --evidence uses the saved rows "
                "as they are."
            )


def _check_folder(folder: Path, source: str, *, is_new_run: bool, overwrite: bool) -> None:
    from uqlm_like.evaluation.trial import CHECKPOINT

    if folder.exists() and not folder.is_dir():
        raise InputError(f"--output names a folder, and {folder} is a file.")
    is_resumed = is_new_run and (folder / CHECKPOINT).exists()
    for path in (folder / name for name in (_REPORT, _TABLE, _GRADED, *[_EVIDENCE] * is_new_run)):
        if Path(source).expanduser().resolve() == path.resolve():
            raise InputError(f"The results would replace {source}. Name another folder with -o.")
        if path.exists() and not (overwrite or is_resumed):
            raise InputError(f"{path} exists. Name another folder with -o, or add --overwrite.")


def _questions(
    source: str, column: Text, answer_column: Text, sheet: Text, encoding: Text
) -> list[Question]:
    from uqlm_like.evaluation.datasets import DATA_SETS, load_data_set
    from uqlm_like.evaluation.questions import read_questions

    if source.lower() in DATA_SETS:
        return load_data_set(source.lower())
    if not Path(source).suffix and not Path(source).expanduser().exists():
        raise unknown_name("file or data set", source, DATA_SETS)
    return read_questions(
        source, column, answer_column, sheet=sheet, encoding=encoding, on_note=_tell
    )


def _marker(
    questions: list[Question], grader: Text, judge: Text, llm: ChatModel | None, marks_path: Path
) -> Marker:
    from uqlm_like.evaluation.marking import Marker

    marker = Marker(judge, llm, marks_path) if judge else Marker.matching(questions, grader)
    caution = marker.caution(questions)
    if caution and grader is None:
        raise InputError(f"{caution} To match strings all the same, add --grader alias.")
    _tell(f"Grading by {marker.description}.")
    if caution:
        _tell(f"Warning: {caution}")
    return marker


def _record(
    trial: Trial,
    llm: ChatModel,
    questions: list[Question],
    marker: Marker,
    folder: Path,
    *,
    update: bool,
) -> tuple[list[Question], UQResult]:
    asked = trial.split(questions)[0]
    _tell(
        f"Asking {len(asked):,} of {len(questions):,} distinct questions. Replies are kept in "
        f"{folder}, and the same command carries on from them."
    )
    try:
        result = run_sync(trial.record(llm, questions, marker, folder, allow_changes=update))
    except CheckpointMismatch as mismatch:
        keep = "To keep what still applies, add --update. " * mismatch.is_usable
        raise InputError(
            f"{folder} holds another run: {mismatch.change}. {keep}To start anew, name another "
            "folder with -o."
        ) from None
    result.save(folder / _EVIDENCE)
    return asked, result


def _write_graded(
    path: Path, result: UQResult, asked: list[Question], correct: list[bool | None]
) -> None:
    rows = [
        [question.text, question.answers, row.response, mark]
        for question, row, mark in zip(asked, result, correct, strict=True)
    ]
    output = Output(GRADED_COLUMNS, lambda: iter(rows))
    with replacing(path) as unfinished:
        writer_for(path)(unfinished, output)


def _show(found: Evaluation, facts: dict[str, str], folder: Path) -> None:
    typer.echo(str(found))
    with replacing(folder / _TABLE) as unfinished:
        found.table.to_csv(unfinished)
    found.to_html(folder / _REPORT, facts)
    typer.echo(f"\nReport: {folder / _REPORT}")
    if found.left_out:
        raise typer.Exit(1)
