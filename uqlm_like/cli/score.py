"""`uqlm-like score`: a file of prompts, or of answers, into a file of scores."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from uqlm_like.batch.destination import Destination, file_digest
from uqlm_like.batch.inputs import Input
from uqlm_like.batch.job import ScoringJob
from uqlm_like.batch.layout import Choices, Layout
from uqlm_like.batch.readers import read_table
from uqlm_like.batch.writers import writer_for
from uqlm_like.cli import options
from uqlm_like.cli.models import chat_model, peer_models
from uqlm_like.cli.options import in_panel
from uqlm_like.errors import InputError
from uqlm_like.quantifiers.ensemble import EnsembleUQ


def score(
    file: Annotated[
        Path,
        typer.Argument(
            help="CSV, TSV, JSON Lines, JSON, Parquet, xlsx, or .txt with a prompt a line."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .jsonl, .parquet, .csv or .xlsx file.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help=f"{options.MODEL_HELP} Given answers need none.")
    ] = None,
    base_url: options.BaseUrl = None,
    model_option: options.ModelOptions = None,
    peer: options.Peers = None,
    peer_base_url: options.PeerBaseUrls = None,
    peer_option: options.PeerOptions = None,
    peer_column: options.PeerColumns = None,
    scorers: options.Scorers = None,
    ensemble: Annotated[
        Path | None, typer.Option(help="A saved EnsembleUQ, in place of --scorers.")
    ] = None,
    field: options.Fields = None,
    samples: options.Samples = None,
    adaptive: options.Adaptive = None,
    labels: options.Labels = None,
    compare: options.Compare = None,
    system_prompt: options.SystemPrompt = None,
    max_tokens: options.MaxTokens = None,
    seed: options.Seed = None,
    nli_model: options.OptionalNliModel = None,
    device: options.Device = None,
    column: Annotated[
        str | None, in_panel("Input", "The column of prompts, if not prompt or question.")
    ] = None,
    response_column: Annotated[
        str | None, in_panel("Input", "The column of answers to score.")
    ] = None,
    samples_column: Annotated[
        str | None, in_panel("Input", "The column of lists of samples.")
    ] = None,
    documents_column: options.DocumentsColumn = None,
    new_answers: Annotated[
        bool, in_panel("Input", "Ask the model, although the file has answers.", "--new-answers")
    ] = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    max_concurrency: options.MaxConcurrency = None,
    max_calls_per_min: options.MaxCallsPerMin = None,
    timeout: options.Timeout = None,
    checkpoint: Annotated[
        Path | None, in_panel("Resuming", "Keeps what was paid for. By default OUTPUT.checkpoint.")
    ] = None,
    update: Annotated[
        bool, in_panel("Resuming", "After a change, keep the replies that still apply.", "--update")
    ] = False,
    overwrite: Annotated[
        bool, in_panel("Resuming", "Replace another job's output and checkpoint.", "--overwrite")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the requests that are left, and make none.")
    ] = False,
) -> None:
    """Score every row of a file. After any interruption, the same command carries on.

    Exits with 0 when all rows were scored, 1 when some failed, and 2 when the job did.
    """
    destination = None
    if output is not None:
        writer_for(output)
        kept = checkpoint or output.with_name(f"{output.name}.checkpoint")
        destination = Destination(output.expanduser(), kept.expanduser(), overwrite, update)
    elif not dry_run:
        raise InputError("Name the output file, such as -o scores.jsonl.")
    is_for_model = base_url or model_option or (max_tokens and not peer) or seed is not None
    if model is None and is_for_model:
        raise InputError("--base-url, --model-option, --max-tokens and --seed need --model.")
    settings = {
        **options.comparison(compare, labels),
        "peers": peer_models(
            peer, peer_base_url, peer_option, model=model, base_url=base_url, max_tokens=max_tokens
        ),
        "system_prompt": system_prompt,
        "fields": field or None,
        "nli_model_name": nli_model,
        "device": device,
        "max_concurrency": max_concurrency,
        "max_calls_per_min": max_calls_per_min,
        "timeout": timeout,
    }
    llm = None if model is None else chat_model(model, base_url, max_tokens, seed, model_option)
    uq = _quantifier(llm, scorers, ensemble, settings)

    if peer_column and uq.given_peer_names is None:
        raise InputError("--ensemble was fitted without peers, so it does not read --peer-column.")
    is_chosen = scorers is not None or ensemble is not None
    reads_documents = uq.takes_documents if is_chosen else None
    choices = Choices(
        column,
        response_column,
        samples_column,
        new_answers,
        documents_column,
        reads_documents,
        peers=tuple(peer_column or ()),
        # An earlier output's list may be of other peers than those that are asked now.
        peer_names=None if peer else uq.given_peer_names,
    )
    names = choices.header_names(has_model=llm is not None)
    table = read_table(file, names, sheet=sheet, encoding=encoding)
    source = Input(table, Layout.of(table, choices, has_model=llm is not None))
    if not is_chosen and (called_for := source.layout.default_scorers):
        uq = _quantifier(llm, ",".join(called_for), None, settings)
    notes = [*table.notes, source.layout.in_words()]
    if llm is not None and source.layout.response and not response_column:
        notes.append("To ask the model for answers instead, add --new-answers.")
    typer.echo(" ".join(notes), err=True)
    doubts = "".join(f"Warning:    {warning}\n" for warning in source.warnings)
    typer.echo(doubts, err=True, nl=False)

    saved = {"ensemble": file_digest(ensemble.expanduser())} if ensemble else {}
    job = ScoringJob(uq, source, samples, adaptive, saved)
    if dry_run or destination is None:
        typer.echo(job.estimate(destination))
        return
    try:
        summary = job.run(destination)
    except KeyboardInterrupt:
        typer.echo("\nInterrupted. The same command carries on from here.", err=True)
        raise
    typer.echo(f"{summary}\n{doubts}Output:     {output}")
    if summary.has_failed_requests:
        typer.echo("The same command tries the failed requests again.", err=True)
    if summary.failed:
        raise typer.Exit(1)


def _quantifier(
    llm: Any, scorers: str | None, ensemble: Path | None, settings: dict[str, Any]
) -> EnsembleUQ:
    given = {name: value for name, value in settings.items() if value is not None}
    if ensemble is None:
        return EnsembleUQ(llm, options.scorer_names(scorers), **given)
    if scorers is not None:
        raise InputError("--ensemble has its own scorers. Leave --scorers out.")
    with warnings.catch_warnings(record=True, action="always") as doubts:
        uq = EnsembleUQ.load(ensemble, llm, **given)
    for doubt in doubts:
        typer.echo(f"Warning: {doubt.message}", err=True)
    return uq
