"""Runs that keep what they paid for, and carry on from it."""

import contextlib
from collections.abc import AsyncGenerator, Iterable, Iterator
from dataclasses import replace
from typing import Any

from uqlm_like.collectors.collecting import comparable
from uqlm_like.collectors.generation import check_abilities
from uqlm_like.collectors.pieces import without_stale
from uqlm_like.collectors.unvaried import variation_behind
from uqlm_like.engine.checkpoint_file import Checkpoint, CheckpointMismatch
from uqlm_like.engine.run import Run
from uqlm_like.engine.signature import can_serve, changes, signature_of
from uqlm_like.errors import InputError, Unscorable, UQError
from uqlm_like.evidence import Evidence
from uqlm_like.llm.prompts import open_evidence
from uqlm_like.migrations import format_1_options, with_format_1_keys
from uqlm_like.needs import Need
from uqlm_like.reuse import Key
from uqlm_like.row import Row
from uqlm_like.storage import PathLike
from uqlm_like.text import digest

_CHANGES_SHOWN = 4
_MOST_ROWS_WAITING = 100


async def checkpointed_rows(
    run: Run, evidence: Iterable[Any], path: PathLike
) -> AsyncGenerator[Row]:
    """`run.rows(evidence)`, without the requests whose replies the file at `path` holds."""
    with Checkpoint(path) as checkpoint:
        allow_changes = bool(checkpoint.note("changes allowed"))
        adopt(checkpoint, signature_of(run), evidence, allow_changes=allow_changes)
        async with contextlib.aclosing(resumed_rows(checkpoint, run, evidence)) as rows:
            async for row in rows:
                yield row


def check_job(checkpoint: Checkpoint, job: Key, *, allow_changes: bool) -> None:
    """Raise `CheckpointMismatch` unless the checkpoint's evidence may serve `job`."""
    before = checkpoint.note("job")
    if checkpoint.is_empty or not (changed := changes(before, job)):
        return
    is_usable = can_serve(before, job)
    if not (is_usable and allow_changes):
        words = "; ".join(changed[:_CHANGES_SHOWN])
        raise CheckpointMismatch(checkpoint.path, words, is_usable=is_usable)


def adopt(checkpoint: Checkpoint, job: Key, items: Iterable[Any], *, allow_changes: bool) -> None:
    """Make the checkpoint this job's, or raise before anything is paid for."""
    check_job(checkpoint, job, allow_changes=allow_changes)
    # An iterator can be read once only, so its rows are checked as they come.
    if not checkpoint.is_empty and not isinstance(items, Iterator):
        digests = (_opened(item)[1] for item in items)
        if allow_changes:
            checkpoint.realign(digests)
        else:
            for position, input_digest in enumerate(digests):
                _is_kept(checkpoint, position, input_digest)
    checkpoint.belong_to(job)


def _opened(item: Any) -> tuple[Any, bytes | None]:
    """An item's evidence and digest. One that is no prompt is left for the run to refuse."""
    try:
        evidence = item if isinstance(item, Evidence) else open_evidence(item)
    except InputError:
        return item, None
    return evidence, digest(evidence.model_dump_json(exclude_defaults=True))


def _is_kept(checkpoint: Checkpoint, position: int, input_digest: bytes | None) -> bool:
    kept = checkpoint.input_at(position)
    if kept not in (None, input_digest):
        change = f"row {position + 1} of the input, counted from 1, changed"
        raise CheckpointMismatch(checkpoint.path, change, is_usable=True)
    return kept is not None


def restored(
    checkpoint: Checkpoint | None, run: Run, items: Iterable[Any]
) -> Iterator[tuple[Any, bytes | None]]:
    """Each item, as far as it has been collected, with the digest of its input."""
    for position, item in enumerate(items):
        evidence, input_digest = _opened(item)
        if checkpoint and _is_kept(checkpoint, position, input_digest):
            stored = checkpoint.load(position).replace(documents=evidence.documents)
            evidence = _ready_to_resume(stored, run)
        yield evidence, input_digest


def _ready_to_resume(evidence: Evidence, run: Run) -> Evidence:
    if not evidence.keys:
        # Format 1 kept none. Its signature has been checked, so this run's options are its own.
        options = run.setup.once("format 1", lambda: format_1_options(run.result([]).metadata))
        evidence = with_format_1_keys(evidence, options)
    evidence = run.reusable(evidence)
    if not evidence.samples and Need.SAMPLES not in evidence.failures:
        evidence = evidence.replace(samples_asked=0)  # so that they get the seeds they had
    with contextlib.suppress(Unscorable):  # the run meets this again, and records it
        evidence = without_stale(comparable(evidence, run.setup.resources, anew=True))
    return evidence


async def resumed_rows(
    checkpoint: Checkpoint, run: Run, items: Iterable[Any]
) -> AsyncGenerator[Row]:
    """The rows of a job that has adopted the checkpoint, as they finish."""
    in_hand: dict[int, tuple[bytes, Evidence]] = {}

    def feed() -> Iterator[Any]:
        for position, (evidence, input_digest) in enumerate(restored(checkpoint, run, items)):
            if input_digest:
                in_hand[position] = input_digest, evidence
            yield evidence

    def keep(position: int, evidence: Evidence) -> None:
        input_digest, kept = in_hand[position]
        has_replies = evidence.answer or evidence.samples or evidence.peers
        if has_replies and evidence != kept and not _lacks_logprobs(run):
            # The documents may be long, and a resume gets them from the same input again.
            checkpoint.save(position, input_digest, evidence.replace(documents=None))
            in_hand[position] = input_digest, evidence

    def saved(row: Row) -> Row:
        row = run.reviewed(row)
        if row.index in in_hand:
            keep(row.index, row.evidence)  # with what local models worked out
            del in_hand[row.index]
        return row

    # Rows whose samples are all the same wait until it is known whether the model can vary them.
    waiting: list[Row] = []
    async with contextlib.aclosing(replace(run, on_paid=keep).rows(feed())) as rows:
        async for row in rows:
            if _is_in_doubt(row, run) and len(waiting) < _MOST_ROWS_WAITING:
                keep(row.index, row.evidence)
                waiting.append(row)
                continue
            while waiting and not _is_in_doubt(waiting[0], run):
                yield saved(waiting.pop(0))
            yield saved(row)
    for row in waiting:
        yield saved(row)


def _is_in_doubt(row: Row, run: Run) -> bool:
    variation = variation_behind(row.evidence, run.setup)
    return variation is not None and variation.varies is None


def _lacks_logprobs(run: Run) -> bool:
    """Whether the model has just shown that it does not give what the scorers need.

    If its answer were saved, a resume would skip this check and pay for all the other rows.
    """
    try:
        if run.endpoints and run.plan.generates:
            check_abilities(run.endpoints[0], run.plan)
    except UQError:
        return True
    return False
