"""The options of `uqlm-like evaluate`, which takes a labelled log or questions with answers."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from uqlm_like.batch.layout import Choices
from uqlm_like.cli import options
from uqlm_like.cli.guard_code import ModelCode
from uqlm_like.cli.models import NamedModel, named_peer_models
from uqlm_like.cli.options import in_panel
from uqlm_like.errors import InputError

_FOR_A_NEW_RUN = (
    "model base_url model_option limit samples shots p_true_examples system_prompt max_tokens "
    "labels compare nli_model nli_judge device max_concurrency max_calls_per_min timeout update "
    "peer peer_base_url peer_option field sampling_temperature documents_column"
)
_FOR_A_LOG = "max_error delta right_labels wrong_labels response_column samples_column peer_column"
_FOR_QUESTIONS = "shots p_true_examples answer_column grader judge evidence"
_USUAL_QUESTIONS = 500
_SOURCE_HELP = (
    "A labelled log, a file of questions and answers, or triviaqa, nq_open, popqa, svamp, gsm8k "
    "or truthfulqa."
)
_MODEL_DEFAULTS = "A log may need none. For questions, the default is a small local model."
_LOG = "A labelled log"
Text = str | None


def evaluate(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help=_SOURCE_HELP)],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder. By default evaluation-SOURCE.")
    ] = None,
    model: Annotated[Text, typer.Option(help=f"{options.MODEL_HELP} {_MODEL_DEFAULTS}")] = None,
    base_url: options.BaseUrl = None,
    model_option: options.ModelOptions = None,
    peer: options.Peers = None,
    peer_base_url: options.PeerBaseUrls = None,
    peer_option: options.PeerOptions = None,
    peer_column: options.PeerColumns = None,
    scorers: Annotated[
        Text, typer.Option(help="Scorers, and combinations such as single+multi, with commas.")
    ] = None,
    samples: options.Samples = None,
    sampling_temperature: Annotated[
        float | None, typer.Option(help="Of the samples. 1 by default.")
    ] = None,
    shots: Annotated[int, typer.Option(min=0, help="Answered examples in each prompt.")] = 5,
    p_true_examples: Annotated[int, typer.Option(min=0, help="Examples shown for P(True).")] = 5,
    system_prompt: Annotated[
        Text,
        typer.Option(
            help="Goes before every prompt. For questions, it asks for brevity by default."
        ),
    ] = None,
    max_tokens: options.MaxTokens = None,
    labels: options.Labels = None,
    compare: options.Compare = None,
    field: options.Fields = None,
    seed: options.Seed = None,
    nli_model: options.OptionalNliModel = None,
    device: options.Device = None,
    label_column: Annotated[
        Text, in_panel(_LOG, "The column that marks each answer right or wrong.")
    ] = None,
    max_error: Annotated[
        str, in_panel(_LOG, "The most that may be wrong of the answers that pass.", metavar="SHARE")
    ] = "0.1",
    delta: Annotated[
        str, in_panel(_LOG, "The chance that this promise is broken.", metavar="SHARE")
    ] = "0.05",
    right_labels: Annotated[Text, in_panel(_LOG, "Your own labels for right, such as 4,5.")] = None,
    wrong_labels: Annotated[Text, in_panel(_LOG, "And for wrong, such as 1,2,3.")] = None,
    response_column: Annotated[
        Text, in_panel(_LOG, "The column of answers, if not response.")
    ] = None,
    samples_column: Annotated[Text, in_panel(_LOG, "The column of lists of samples.")] = None,
    documents_column: options.DocumentsColumn = None,
    limit: Annotated[
        int | None,
        in_panel("Input", "Rows to pick at random; 0 is all. 500 questions, or a whole log."),
    ] = None,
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
    """Certify a threshold on a labelled log, or find which scorer is worth its cost.

    For a log, give --label-column. The same command carries on a run.

    Exits with 1 when answers were left out or nothing was certified, and with 2 on a failure.
    """
    # Imported late, as scikit-learn would slow the start of every command.
    from uqlm_like.cli import evaluate_log, evaluate_questions
    from uqlm_like.evaluation.experiment import Experiment
    from uqlm_like.evaluation.folder import OutputFolder
    from uqlm_like.evaluation.logs import LabelChoices, read_log
    from uqlm_like.evaluation.method_set import MethodSet
    from uqlm_like.evaluation.prompts import INSTRUCTION

    def as_judge(spec: Text) -> NamedModel | None:
        # A judge that is also the model under test gets that model's address and options.
        address = judge_base_url or (base_url if spec == model else None)
        settings = judge_option or (model_option if spec == model else None)
        return NamedModel(spec, address, settings=settings) if spec else None

    _check_options(context)
    is_log = label_column is not None
    model = model or (None if is_log else options.EMBEDDED_MODEL)
    answerer = NamedModel(model, base_url, max_tokens, model_option) if model else None
    folder = OutputFolder((output or Path(f"evaluation-{Path(source).stem}")).expanduser())
    folder.check_is_free(source, is_new_run=not evidence, overwrite=overwrite, is_log=is_log)
    nli, judging = as_judge(nli_judge), as_judge(judge)
    peers = named_peer_models(
        peer, peer_base_url, peer_option, model=model, base_url=base_url, max_tokens=max_tokens
    )
    settings = {
        "peers": [each.build() for each in peers] or None,
        **options.comparison(compare, labels),
        "fields": field or None,
        "sampling_temperature": sampling_temperature,
        "nli_model_name": nli_model,
        "nli": nli and nli.build(),
        "device": device,
        "max_concurrency": max_concurrency,
        "max_calls_per_min": max_calls_per_min,
        "timeout": timeout,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    names = options.scorer_names(scorers)

    if label_column is not None:
        promise = _share("--max-error", max_error), _share("--delta", delta)
        right, wrong = (options.scorer_names(each) or () for each in (right_labels, wrong_labels))
        columns = Choices(
            column,
            response_column,
            samples_column,
            documents=documents_column,
            reads_documents=True,
            peers=tuple(peer_column or ()),
            peer_names=None if peer else (),
        )
        log = read_log(
            source,
            LabelChoices(label_column, right, wrong),
            columns,
            sheet=sheet,
            encoding=encoding,
            reads_system_prompts=system_prompt is None,
            on_note=options.tell,
        ).at_most(limit or None, seed or 0)
        settings["system_prompt"] = system_prompt or None
        choices = evaluate_log.ScoringChoices(
            answerer and answerer.build(seed), names, samples, settings
        )
        log, scored = evaluate_log.score_log(log, choices, folder, update=update)
        models = ModelCode(answerer, peers, nli)
        evaluate_log.certify_and_report(log, scored, promise, models, folder, seed or 0)
        return

    assert answerer is not None
    methods = MethodSet.named(names)
    if documents_column and names is None:
        methods = MethodSet((*methods.scorers, "groundedness"))
    questions = evaluate_questions.load_questions(
        source, column, answer_column, sheet, encoding, documents_column
    )
    grading = evaluate_questions.GradingOptions(grader, judge, judging.build() if judging else None)
    if evidence:
        named = methods if scorers else None
        answers = evaluate_questions.from_saved(evidence, questions, grading, named)
    else:
        experiment = Experiment(
            methods,
            _USUAL_QUESTIONS if limit is None else limit or None,
            samples=Experiment.samples if samples is None else samples,
            shots=shots,
            p_true_examples=p_true_examples,
            instruction=INSTRUCTION if system_prompt is None else system_prompt,
            seed=seed or 0,
            options=settings,
        )
        answers = evaluate_questions.from_model(
            answerer.build(seed), experiment, questions, grading, folder, update=update
        )
    evaluate_questions.grade_and_report(answers, source, questions, folder, seed or 0)


def _share(option: str, text: str) -> float:
    with contextlib.suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 < share < 1:
            return share
    raise InputError(f"{option} is a share between 0 and 1, such as 0.05 or 5%, not {text!r}.")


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

    def refuse(names: str, why: str) -> None:
        for name in names.split():
            origin = context.get_parameter_source(name)
            if origin is not None and origin.name == "COMMANDLINE":
                raise InputError(f"--{name.replace('_', '-')} {why}")

    if given["label_column"] is None:
        refuse(_FOR_A_LOG, "is for a log. Name its column of labels with --label-column.")
    else:
        refuse(_FOR_QUESTIONS, "is for questions with known answers, and not for a labelled log.")
        if given["model"] is None:
            refuse("base_url model_option", "needs --model.")
            refuse("" if given["peer"] else "max_tokens", "needs --model or --peer.")
    if given["evidence"]:
        refuse(_FOR_A_NEW_RUN, "is for a new run, and --evidence uses the saved rows as they are.")
