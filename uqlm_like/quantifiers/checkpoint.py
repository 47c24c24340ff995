"""Runs that keep what they paid for, and carry on from it."""

import contextlib
from collections.abc import AsyncGenerator, Iterable, Iterator
from dataclasses import replace
from typing import Any

from uqlm_like.collectors.generation import check_abilities
from uqlm_like.errors import InputError, Unscorable, UQError
from uqlm_like.evidence import Evidence, Generation, Need
from uqlm_like.llm.answers import ready_to_compare
from uqlm_like.llm.prompts import open_evidence
from uqlm_like.quantifiers.checkpoint_file import Checkpoint, CheckpointMismatch
from uqlm_like.quantifiers.engine import Run
from uqlm_like.quantifiers.fingerprint import (
    Fingerprint,
    changed,
    fingerprint,
    in_words,
    spoils_evidence,
)
from uqlm_like.row import Row
from uqlm_like.storage import PathLike
from uqlm_like.text import digest

__all__ = ["Checkpoint", "CheckpointMismatch", "checkpointed_rows"]


async def checkpointed_rows(
    run: Run, evidence: Iterable[Any], path: PathLike
) -> AsyncGenerator[Row]:
    """`run.rows(evidence)`, without the requests whose replies the file at `path` holds."""
    with Checkpoint(path) as checkpoint:
        allow_changes = bool(checkpoint.note("changes allowed"))
        adopt(checkpoint, fingerprint(run), evidence, allow_changes=allow_changes)
        async with contextlib.aclosing(resumed_rows(checkpoint, run, evidence)) as rows:
            async for row in rows:
                yield row


def check_job(checkpoint: Checkpoint, job: Fingerprint, *, allow_changes: bool) -> None:
    """Raise `CheckpointMismatch` unless the checkpoint's evidence may serve `job`."""
    before = checkpoint.note("job")
    if checkpoint.is_empty or not (names := changed(before, job)):
        return
    is_usable = not any(spoils_evidence(name, before, job) for name in names)
    if not (is_usable and allow_changes):
        words = in_words(names, before, job)
        raise CheckpointMismatch(checkpoint.path, words, is_usable=is_usable)


def adopt(
    checkpoint: Checkpoint, job: Fingerprint, items: Iterable[Any], *, allow_changes: bool
) -> None:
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
    checkpoint.write_note("job", job)
    checkpoint.write_note("changes allowed", False)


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
            evidence = _fit_to_carry_on(checkpoint.load(position), run)
        yield evidence, input_digest


def _fit_to_carry_on(evidence: Evidence, run: Run) -> Evidence:
    if evidence.answer is None and run.endpoints and evidence.model != run.endpoints[0].name:
        # These are a fallback's samples, and the first model is about to be asked for the answer.
        evidence = evidence.with_samples(()).replace(failures={})
    if not evidence.samples and Need.SAMPLES not in evidence.failures:
        evidence = evidence.replace(samples_asked=0)  # so that they get the seeds they had

    # A postprocessor can change in ways that its code does not show, so it is applied anew.
    def anew(generation: Generation) -> Generation:
        try:
            return ready_to_compare(generation, run.collector.postprocessor)
        except Unscorable:
            return generation.replace(processed=None)  # the run meets this again, and records it

    return evidence.reworded(anew)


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
        if (evidence.answer or evidence.samples) and evidence != kept and not _is_doomed(run):
            checkpoint.save(position, input_digest, evidence)
            in_hand[position] = input_digest, evidence

    async with contextlib.aclosing(replace(run, on_paid=keep).rows(feed())) as rows:
        async for row in rows:
            if row.index in in_hand:
                keep(row.index, row.evidence)  # with what local models worked out
                del in_hand[row.index]
            yield row


def _is_doomed(run: Run) -> bool:
    """Whether the model has just shown that it does not give what the scorers need.

    Kept, its answer would pass for a finished first row next time, and let the others be paid for.
    """
    try:
        if run.endpoints and run.plan.generates:
            check_abilities(run.endpoints[0], run.plan)
    except UQError:
        return True
    return False
