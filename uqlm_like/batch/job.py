"""Scoring a file into another, so that the same job carries on wherever it was stopped."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from uqlm_like.batch.destination import Destination
from uqlm_like.batch.estimate import Estimate
from uqlm_like.batch.field_columns import FIELD_COLUMNS, field_cells
from uqlm_like.batch.inputs import Input
from uqlm_like.batch.layout import Merge
from uqlm_like.batch.spool import Spool
from uqlm_like.batch.summary import Summary
from uqlm_like.batch.writers import Output, writer_for
from uqlm_like.concurrency import run_sync
from uqlm_like.engine.checkpoint import (
    adopt,
    check_job,
    restored,
    resumed_rows,
)
from uqlm_like.engine.checkpoint_file import Checkpoint, CheckpointMismatch
from uqlm_like.engine.progress import progress_bar
from uqlm_like.engine.run import Run
from uqlm_like.engine.signature import changes, signature_of
from uqlm_like.errors import InputError
from uqlm_like.fingerprint import marked_digest
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.scorers.scoring import Scoring


@dataclass(frozen=True)
class ScoringJob:
    uq: Quantifier
    source: Input
    num_responses: int | None = None
    adaptive: bool | None = None
    also_depends_on: Mapping[str, str] = field(default_factory=dict)
    """More that makes this job what it is, such as the digest of an ensemble's file."""

    def estimate(self, to: Destination | None) -> Estimate:
        """The requests that are left. Nothing is sent, and no file changes."""
        run, checkpoint = self._start(to), None
        with contextlib.ExitStack() as stack:
            if to and to.checkpoint_path.exists():
                checkpoint = stack.enter_context(Checkpoint(to.checkpoint_path))
                stack.enter_context(checkpoint.trial())
                self._claim(to, checkpoint, run)
            items = (item for item, _ in restored(checkpoint, run, self.source))
            return Estimate.of(run, items, self.uq.client.limits.max_calls_per_min)

    def run(self, to: Destination) -> Summary:
        """Score every row, then write the output whole."""
        run = self._start(to)
        to.path.parent.mkdir(parents=True, exist_ok=True)
        with (
            Checkpoint(to.checkpoint_path) as checkpoint,
            tempfile.TemporaryFile(dir=to.path.parent) as scratch,
        ):
            self._claim(to, checkpoint, run)
            to.clear_leftover(checkpoint)
            spool = Spool(scratch, len(self.source))
            summary = run_sync(self._collect(checkpoint, run, spool))
            with to.writing(checkpoint) as unfinished:
                writer_for(to.path)(
                    unfinished, self._output(spool, run.scoring, has_fields=summary.fields.rows > 0)
                )
        return summary

    async def _collect(self, checkpoint: Checkpoint, run: Run, spool: Spool) -> Summary:
        summary = Summary(checkpoint.requests, self._threshold)
        with progress_bar(len(self.source), None) as bar:
            async with contextlib.aclosing(resumed_rows(checkpoint, run, self.source)) as rows:
                async for row in rows:
                    spool.put(row.index, field_cells(row) | row.to_dict())
                    summary.add(row)
                    bar.update()
        return summary

    @property
    def _threshold(self) -> float | None:
        """The ensemble's own, which holds only for the sampling that it was chosen under."""
        threshold = self.uq.threshold
        if self.num_responses is not None or self.adaptive is not None:
            return None
        return threshold.threshold if isinstance(threshold, Certificate) else threshold

    def _merge(self, scoring: Scoring, *, has_fields: bool) -> Merge:
        results = dict.fromkeys([*scoring.columns, *FIELD_COLUMNS * has_fields])
        return Merge.of(self.source.table.columns, list(results), self.source.layout)

    def _start(self, to: Destination | None) -> Run:
        """The run, once all is checked that needs no checkpoint."""
        if to:
            paths = (self.source.table.path, to.path, to.checkpoint_path)
            if len({path.resolve() for path in paths}) < len(paths):
                raise InputError("The input, the output and the checkpoint must be three files.")
            writer_for(
                to.path,
                len(self.source),
                len(self._merge(self.uq.scoring, has_fields=True).columns),
            )
            if not to.checkpoint_path.exists():
                to.check(None)
        if self.adaptive and self.source.layout.response:
            raise InputError("--adaptive is for new answers, and this file's are given.")

        uq = self.uq.resuming(to.checkpoint_path if to and not to.overwrite else None)

        async def start() -> Run:
            if self.source.layout.response:
                return uq.start_on(self.source.examples, self.num_responses)
            return uq.start(self.num_responses, adaptive=self.adaptive)

        return run_sync(start())

    def _claim(self, to: Destination, checkpoint: Checkpoint, run: Run) -> None:
        """Make the checkpoint and the output this job's, or raise with both as they were."""
        given = {"input": str(self.source.digest), **self.also_depends_on}
        job = signature_of(run) | {name: marked_digest(value) for name, value in given.items()}
        before = checkpoint.note("job")
        owns_output = to.update or (before is not None and not changes(before, job))
        try:
            check_job(checkpoint, job, allow_changes=to.update)
        except CheckpointMismatch as mismatch:
            if not to.overwrite:
                keep = "Add --update to keep what still applies. " * mismatch.is_usable
                raise InputError(
                    f"{checkpoint.path} holds the work of another job: {mismatch.change}. {keep}"
                    "To start anew, name another output, or discard that work with --overwrite."
                ) from None
            to.check(None)
            checkpoint.discard_rows()
        to.check(checkpoint if owns_output else None)
        if not owns_output:
            to.disown(checkpoint)
        if to.update or not owns_output:
            adopt(checkpoint, job, self.source, allow_changes=to.update)
        else:  # the input's digest is unchanged, so its rows need no check
            checkpoint.belong_to(job)

    def _output(self, spool: Spool, scoring: Scoring, *, has_fields: bool) -> Output:
        merge = self._merge(scoring, has_fields=has_fields)

        def rows() -> Iterator[list[Any]]:
            return (merge(*pair) for pair in zip(self.source.rows(), spool, strict=True))

        def arrow_types() -> dict[str, Any]:
            from uqlm_like.batch.arrow import result_types

            results = result_types(scorer.name for scorer in scoring.scorers)
            schema = self.source.table.arrow_schema or ()
            return {name: results[name] for name in merge.added if name in results} | {
                merge.kept[column.name]: column.type
                for column in schema
                if column.name in merge.kept
            }

        return Output(merge.columns, rows, arrow_types)
