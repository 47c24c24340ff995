"""Grading the answers of an evaluation. A judge's marks are kept, so none is paid for twice."""

import contextlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Self

from uqlm_like.evaluation.questions import Question
from uqlm_like.learn.graders import as_grader, grade, marks_as_given, try_out
from uqlm_like.row import Row
from uqlm_like.storage import read_versioned, replacing
from uqlm_like.text import bare_number, digest

_FORMAT, _VERSION = "uqlm_like marks", 1
_SECONDS_BETWEEN_SAVES = 1
_WORDS_OF_A_SENTENCE = 5
_IN_WORDS = {
    "alias": "string matching: the answer gives an accepted one, in whole words",
    "numeric": "string matching: the number that the answer gives is the accepted one",
}


@dataclass(frozen=True)
class Grading:
    """How answers are graded: by string matching, or by a judge whose marks are saved."""

    name: str
    grader: Any
    """A grader's name, a function or a judge. With None, only saved marks are used."""
    marks_path: Path | None = None
    """The file that keeps a judge's marks."""

    @classmethod
    def by_matching(cls, questions: Sequence[Question], name: str | None = None) -> Self:
        """By default "numeric" where all accepted answers are numbers, else "alias"."""
        accepted = [question.answers for question in questions]
        if name is None:
            numbers = (bare_number(answer) for answers in accepted for answer in answers)
            name = "numeric" if None not in numbers else "alias"
        as_grader(name, accepted)
        return cls(name, name)

    @property
    def description(self) -> str:
        return (
            f"an LLM judge, {self.name}" if self.marks_path else _IN_WORDS.get(self.name, self.name)
        )

    def warning(self, questions: Sequence[Question]) -> str | None:
        lengths = [len(question.answers[0].split()) for question in questions]
        if self.grader != "alias" or median(lengths) < _WORDS_OF_A_SENTENCE:
            return None
        return (
            "The accepted answers are sentences, so string matching marks most right answers as "
            "wrong. Grade them with --judge MODEL."
        )

    async def grade(self, rows: Sequence[Row], questions: Sequence[Question]) -> list[bool | None]:
        accepted = [question.answers for question in questions]
        if self.marks_path is None:
            return await grade(rows, accepted, self.grader)
        marks: dict[str, bool] = _read(self.marks_path)["marks"]
        keys = [
            digest(json.dumps([self.name, row.prompt, row.response, answers])).hex()
            for row, answers in zip(rows, accepted, strict=True)
        ]
        missing = [i for i, key in enumerate(keys) if key not in marks and self.grader is not None]
        if missing:
            unmarked = [rows[i] for i in missing], [list(accepted[i]) for i in missing]
            save_at = time.monotonic()
            try:
                async with contextlib.aclosing(marks_as_given(*unmarked, self.grader)) as given:
                    async for place, mark in given:
                        if mark is not None:
                            marks[keys[missing[place]]] = mark
                        if time.monotonic() >= save_at:
                            _write(self.marks_path, marks, self.name)
                            save_at = time.monotonic() + _SECONDS_BETWEEN_SAVES
            finally:
                _write(self.marks_path, marks, self.name)
        return [marks.get(key) for key in keys]

    async def try_out(self) -> None:
        """Check that a new judge can be reached, before the answers are paid for."""
        if self.marks_path and _read(self.marks_path).get("last judge") != self.name:
            await try_out(self.grader, ())


def _read(marks_path: Path) -> dict[str, Any]:
    if not marks_path.exists():
        return {"marks": {}}
    return read_versioned(marks_path.read_bytes(), _FORMAT, _VERSION, marks_path)


def _write(marks_path: Path, marks: dict[str, bool], judge: str) -> None:
    with replacing(marks_path) as unfinished:
        content = {"format": _FORMAT, "version": _VERSION, "last judge": judge, "marks": marks}
        unfinished.write_text(json.dumps(content), encoding="utf-8")
