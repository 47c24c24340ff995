"""The steps of `uqlm-like evaluate` for a log whose answers are marked right or wrong."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import typer

from uqlm_like.cli.guard_code import ModelCode, guard_code
from uqlm_like.cli.options import tell
from uqlm_like.collectors.setup import ChatModel
from uqlm_like.concurrency import run_sync
from uqlm_like.engine.checkpoint_file import CheckpointMismatch
from uqlm_like.errors import InputError
from uqlm_like.evaluation import tables
from uqlm_like.evaluation.candidates import (
    Candidate,
    named_candidates,
    sample_count,
    usual_candidates,
)
from uqlm_like.evaluation.certifying import LogScorer, Scored, certify_each, earlier_confidences
from uqlm_like.evaluation.folder import EVIDENCE, GUARD, REPORT, OutputFolder
from uqlm_like.evaluation.log_report import LogFindings
from uqlm_like.evaluation.logs import Log
from uqlm_like.evaluation.report import ThresholdSection
from uqlm_like.evidence import Evidence
from uqlm_like.llm.peers import named_peers
from uqlm_like.needs import Need
from uqlm_like.quantifiers.certified import CertifiedFile

_SAME_CONFIDENCE = 0.05


class ScoringChoices(NamedTuple):
    """What the user said about how the log is to be scored."""

    llm: ChatModel | None
    scorers: Sequence[str] | None
    samples: int | None
    options: Mapping[str, Any]
    """See `QuantifierOptions`."""


def score_log(
    log: Log, choices: ScoringChoices, folder: OutputFolder, *, update: bool
) -> tuple[Log, list[Scored]]:
    """The rows that can be scored as a guard would score them, and each candidate's scores."""
    has_model = choices.llm is not None
    asked = [peer.name for peer in named_peers(choices.options.get("peers"))]
    log = _with_usual_peers(log, asked)
    logged = [name for name in log.peer_names if name not in asked]
    has_peers = bool(asked or logged)
    if choices.scorers is None:
        candidates = usual_candidates(log, has_model=has_model, has_peers=has_peers)
    else:
        candidates = named_candidates(choices.scorers, log)
    hears_peers = any(candidate.hears_peers for candidate in candidates)
    for name in logged * hears_peers:
        log = log.without(partial(_lacks_peer, name), f"it has no answer of the peer {name!r}")
    samples = 0
    if _needs(candidates, Need.SAMPLES):
        samples = sample_count(log, choices.samples, has_model=has_model, has_peers=has_peers)
    elif choices.samples:
        raise InputError(f"{candidates[0].name} reads no samples. Leave --samples out.")
    if not has_model:
        why = f"it has fewer samples than the {samples} of the others, and there is no --model"
        log = log.without(lambda row: len(row.samples) < samples, why)

    def needs_its_tools(row: Evidence) -> bool:
        is_asked_again = len(row.samples) < samples or (hears_peers and bool(asked))
        return is_asked_again and row.answer is not None and row.answer.is_tool_call

    log = log.without(needs_its_tools, "it calls a tool, and a model would be asked without tools")
    if missing := sum(max(0, samples - len(row.samples)) for row in log.evidence):
        tell(
            f"The log lacks {missing:,} samples. They are drawn from the model and kept in "
            f"{folder.path}, so that the same command carries on from them."
        )
    scorer = LogScorer(choices.llm, samples, folder.claim_for(log.path), choices.options, update)
    try:
        scored = run_sync(scorer.score(log, candidates))
    except CheckpointMismatch as mismatch:
        raise folder.holds_another_run(mismatch) from None
    if log.earlier_columns and choices.scorers is None:
        _note_other_scores(log, scored[0])
    return log, scored


def _lacks_peer(name: str, row: Evidence) -> bool:
    answer = (row.peers or {}).get(name)
    return answer is None or answer.reply is None


def _with_usual_peers(log: Log, asked: Sequence[str]) -> Log:
    """A guard asks the same peers every time, so every certified row must have the same ones."""
    names = log.peer_names
    rare = [n for n in names if n not in asked and log.mostly(partial(_lacks_peer, n))]
    if rare:
        tell(f"Most rows have no answer of {', '.join(map(repr, rare)):.200}, so none is used.")
    return log.with_peers({*names} - {*rare})


def _needs(candidates: Sequence[Candidate], need: Need) -> bool:
    return any(need in candidate.needs for candidate in candidates)


def _note_other_scores(log: Log, scored: Scored) -> None:
    pairs = zip(earlier_confidences(log), scored.result, strict=True)
    if changed := sum(abs(old - row.confidence) > _SAME_CONFIDENCE for old, row in pairs):
        tell(
            f"Warning: the rows were scored again, and {changed:,} differ from their column "
            "'confidence'. The threshold is for the new scores. Repeat the options of `uqlm-like "
            "score` here, or certify the column as it is with --scorers confidence."
        )


def certify_and_report(
    log: Log,
    scored: Sequence[Scored],
    promise: tuple[float, float],
    models: ModelCode,
    folder: OutputFolder,
    seed: int,
) -> None:
    """`promise` is the error rate to certify, and the chance that the certificate is wrong."""
    max_error, delta = promise
    findings = LogFindings(log, certify_each(scored, log.labels, max_error, delta), delta)
    best, evaluation = findings.best, findings.evaluation(seed)
    sentences, code = findings.conclusion(), ""
    if not any(row.confidence < best.certificate.threshold for row in best.result):
        sentences.append(
            "The log meets this promise without a guard, so the threshold holds next to nothing "
            "back. For one that does, ask for a lower --max-error."
        )
    if len(scored) > 1:
        sentences.append(f"The promise allows for the choice among {len(scored)} ways of scoring.")
    if (evaluation.table["auroc_high"] < 0.5).all():
        sentences.append("The wrong answers score higher. Are the labels the wrong way round?")
    if not findings.is_certified:
        if (folder / GUARD).exists():
            sentences.append(f"{folder / GUARD} is from an earlier run, and was left as it is.")
    elif best.uq and best.candidate.preset:
        saved = CertifiedFile.of(best.candidate.preset, best.uq, findings.certificate)
        saved.write(folder / GUARD)
        code = guard_code(folder / GUARD, saved, models, log)
    else:
        sentences.append("The log does not say how that was scored, so no guard file was saved.")
        code = _code_for_a_number(best.certificate.threshold)

    comparison = findings.comparison(evaluation)
    best.result.save(folder / EVIDENCE)
    folder.write_scored(log, best.result, list(map(findings.passes, best.result)))
    section = ThresholdSection(sentences, code, comparison, findings.summary(), best.candidate.name)
    folder.write_report(evaluation, {"Log": log.path.name}, section)
    parts = [
        tables.wrapped(findings.summary()),
        tables.aligned(comparison),
        tables.wrapped(sentences),
        code,
        f"Report: {folder / REPORT}",
    ]
    typer.echo("\n\n".join(filter(None, parts)))
    if best.certificate.threshold == math.inf or log.left_out or findings.unscored:
        raise typer.Exit(1)


def _code_for_a_number(threshold: float) -> str:
    return (
        "from uqlm_like import Guardrail\n\n"
        "# `uq` is a quantifier with the model, scorers and options that scored the log.\n"
        f"guard = Guardrail(uq, threshold={threshold!r})"
    )
