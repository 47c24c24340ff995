"""The options of `uqlm-like evaluate`, which finds the scorer that is worth its cost."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uqlm_like.cli import options
from uqlm_like.cli.models import chat_model, peer_models
from uqlm_like.cli.options import in_panel
from uqlm_like.collectors.setup import ChatModel
from uqlm_like.errors import InputError

_FOR_A_NEW_RUN = (
    "model base_url model_option limit samples shots p_true_examples system_prompt max_tokens "
    "labels compare nli_model nli_judge device max_concurrency max_calls_per_min timeout update "
    "peer peer_base_url peer_option"
)
_SOURCE_HELP = (
    "A file of questions and answers, or triviaqa, nq_open, popqa, svamp, gsm8k or truthfulqa."
)
Text = str | None


def evaluate(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help=_SOURCE_HELP)],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder. By default evaluation-SOURCE.")
    ] = None,
    model: Annotated[str, typer.Option(help=options.MODEL_HELP)] = options.EMBEDDED_MODEL,
    base_url: options.BaseUrl = None,
    model_option: options.ModelOptions = None,
    peer: options.Peers = None,
    peer_base_url: options.PeerBaseUrls = None,
    peer_option: options.PeerOptions = None,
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
    labels: options.Labels = None,
    compare: options.Compare = None,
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
    # Imported late, as scikit-learn would slow the start of every command.
    from uqlm_like.cli import evaluate_questions as steps
    from uqlm_like.evaluation.experiment import Experiment
    from uqlm_like.evaluation.folder import OutputFolder
    from uqlm_like.evaluation.method_set import MethodSet
    from uqlm_like.evaluation.prompts import INSTRUCTION

    def judge_model(spec: Text) -> ChatModel | None:
        # A judge that is also the model under test gets that model's address and options.
        address = judge_base_url or (base_url if spec == model else None)
        settings = judge_option or (model_option if spec == model else None)
        return chat_model(spec, address, settings=settings) if spec else None

    _check_options(context)
    methods = MethodSet.named(options.scorer_names(scorers))
    folder = OutputFolder((output or Path(f"evaluation-{Path(source).stem}")).expanduser())
    folder.check_is_free(source, is_new_run=not evidence, overwrite=overwrite)
    questions = steps.load_questions(source, column, answer_column, sheet, encoding)
    grading = steps.GradingOptions(grader, judge, judge_model(judge))
    if evidence:
        answers = steps.from_saved(evidence, questions, grading, methods if scorers else None)
    else:
        settings = {
            **options.comparison(compare, labels),
            "peers": peer_models(
                peer,
                peer_base_url,
                peer_option,
                model=model,
                base_url=base_url,
                max_tokens=max_tokens,
            ),
            "nli_model_name": nli_model,
            "nli": judge_model(nli_judge),
            "device": device,
            "max_concurrency": max_concurrency,
            "max_calls_per_min": max_calls_per_min,
            "timeout": timeout,
        }
        experiment = Experiment(
            methods,
            limit or None,
            samples=Experiment.samples if samples is None else samples,
            shots=shots,
            p_true_examples=p_true_examples,
            instruction=INSTRUCTION if system_prompt is None else system_prompt,
            seed=seed or 0,
            options={name: value for name, value in settings.items() if value is not None},
        )
        llm = chat_model(model, base_url, max_tokens, seed, model_option)
        answers = steps.from_model(llm, experiment, questions, grading, folder, update=update)
    steps.grade_and_report(answers, source, questions, folder, seed or 0)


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
