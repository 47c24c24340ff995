"""The folder in which `uqlm-like evaluate` keeps its replies and writes its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uqlm_like.batch.source import GRADED_COLUMNS
from uqlm_like.batch.writers import Output, writer_for
from uqlm_like.errors import InputError
from uqlm_like.evaluation.experiment import CHECKPOINT
from uqlm_like.evaluation.outcome import Evaluation
from uqlm_like.evaluation.questions import Question
from uqlm_like.row import Row
from uqlm_like.storage import replacing

REPORT, TABLE, GRADED = "report.html", "table.csv", "graded.csv"
EVIDENCE, MARKS = "evidence.jsonl", "marks.json"


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def check_is_free(self, source: str, *, is_new_run: bool, overwrite: bool) -> None:
        """Raise if the results would replace the input, or the results of another run."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--output names a folder, and {self.path} is a file.")
        is_resumed = is_new_run and (self / CHECKPOINT).exists()
        for name in (REPORT, TABLE, GRADED, *[EVIDENCE] * is_new_run):
            path = self / name
            if Path(source).expanduser().resolve() == path.resolve():
                raise InputError(
                    f"The results would replace {source}. Name another folder with -o."
                )
            if path.exists() and not (overwrite or is_resumed):
                raise InputError(f"{path} exists. Name another folder with -o, or add --overwrite.")

    def write_graded(
        self, rows: Sequence[Row], asked: Sequence[Question], correct: Sequence[bool | None]
    ) -> None:
        cells = [
            [question.text, question.answers, row.response, mark]
            for question, row, mark in zip(asked, rows, correct, strict=True)
        ]
        with replacing(self / GRADED) as unfinished:
            writer_for(self / GRADED)(unfinished, Output(GRADED_COLUMNS, lambda: iter(cells)))

    def write_report(self, evaluation: Evaluation, facts: Mapping[str, str]) -> None:
        with replacing(self / TABLE) as unfinished:
            evaluation.table.to_csv(unfinished)
        evaluation.to_html(self / REPORT, facts)
