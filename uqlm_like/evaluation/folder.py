"""The folder in which `uqlm-like evaluate` keeps its replies and writes its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uqlm_like.batch.source import GRADED_COLUMNS
from uqlm_like.batch.writers import Output, writer_for
from uqlm_like.engine.checkpoint_file import CheckpointMismatch
from uqlm_like.errors import InputError
from uqlm_like.evaluation.experiment import CHECKPOINT
from uqlm_like.evaluation.logs import Log
from uqlm_like.evaluation.outcome import Evaluation
from uqlm_like.evaluation.questions import Question
from uqlm_like.evaluation.report import ThresholdSection, render
from uqlm_like.row import Row
from uqlm_like.storage import replacing

REPORT, TABLE, GRADED = "report.html", "table.csv", "graded.csv"
EVIDENCE, MARKS = "evidence.jsonl", "marks.json"
GUARD, SCORED, CHECKPOINTS = "guard.json", "scored.csv", "checkpoints"
_SCORED_COLUMNS = ("place", "prompt", "response", "correct", "confidence", "passes", "error")


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def check_is_free(
        self, source: str, *, is_new_run: bool, overwrite: bool, is_log: bool = False
    ) -> None:
        """Raise if the results would replace the input, or the results of another run."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--output names a folder, and {self.path} is a file.")
        is_resumed = (
            is_new_run and (self._sign_of(source) if is_log else self / CHECKPOINT).exists()
        )
        own = (SCORED, GUARD) if is_log else (GRADED,)
        for name in (REPORT, TABLE, *own, *[EVIDENCE] * is_new_run):
            path = self / name
            if Path(source).expanduser().resolve() == path.resolve():
                raise InputError(
                    f"The results would replace {source}. Name another folder with -o."
                )
            if path.exists() and not (overwrite or is_resumed):
                raise InputError(f"{path} exists. Name another folder with -o, or add --overwrite.")

    def _sign_of(self, log: str | Path) -> Path:
        return self / CHECKPOINTS / f"{Path(log).name}.source"

    def claim_for(self, log: Path) -> Path:
        """The folder for the log's checkpoints. Later runs on that log may replace the results."""
        (self / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
        self._sign_of(log).touch()
        return self / CHECKPOINTS

    def holds_another_run(self, mismatch: CheckpointMismatch) -> InputError:
        keep = "To keep what still applies, add --update. " * mismatch.is_usable
        return InputError(
            f"{self.path} holds another run: {mismatch.change}. {keep}To start anew, name another "
            "folder with -o."
        )

    def write_graded(
        self, rows: Sequence[Row], asked: Sequence[Question], correct: Sequence[bool | None]
    ) -> None:
        cells = [
            [question.text, question.answers, row.response, mark]
            for question, row, mark in zip(asked, rows, correct, strict=True)
        ]
        self._write_table(GRADED, GRADED_COLUMNS, cells)

    def write_scored(self, log: Log, rows: Sequence[Row], passes: Sequence[bool]) -> None:
        cells = [
            [entry.place, row.prompt, row.response, entry.is_right, row.confidence, ok, row.error]
            for entry, row, ok in zip(log.entries, rows, passes, strict=True)
        ]
        self._write_table(SCORED, _SCORED_COLUMNS, cells)

    def _write_table(self, name: str, columns: Sequence[str], cells: list[list[Any]]) -> None:
        with replacing(self / name) as unfinished:
            writer_for(self / name)(unfinished, Output(columns, lambda: iter(cells)))

    def write_report(
        self,
        evaluation: Evaluation,
        facts: Mapping[str, str],
        threshold: ThresholdSection | None = None,
    ) -> None:
        with replacing(self / TABLE) as unfinished:
            evaluation.table.to_csv(unfinished)
        with replacing(self / REPORT) as unfinished:
            unfinished.write_text(render(evaluation, facts, threshold), encoding="utf-8")
