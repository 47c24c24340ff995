"""Putting questions to a model for an evaluation, in a folder that keeps what was paid for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uqlm_like.errors import InputError
from uqlm_like.evaluation import prompts
from uqlm_like.evaluation.lineup import Lineup, Recorder
from uqlm_like.evaluation.marking import Marker
from uqlm_like.evaluation.questions import Question, hold_apart
from uqlm_like.evidence import Need
from uqlm_like.quantifiers.base import ChatModel, Quantifier
from uqlm_like.quantifiers.checkpoint import Checkpoint
from uqlm_like.result import UQResult

CHECKPOINT, EXAMPLES_CHECKPOINT = "answers.checkpoint", "examples.checkpoint"


@dataclass(frozen=True)
class Trial:
    """How the questions are put. The defaults are the paper's."""

    lineup: Lineup = field(default_factory=Lineup)
    limit: int | None = None
    samples: int = 10
    shots: int = 5
    p_true_examples: int = 5
    instruction: str | None = prompts.INSTRUCTION
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of `Quantifier`."""

    def split(
        self, questions: Sequence[Question]
    ) -> tuple[list[Question], list[Question], list[Question]]:
        """The questions to evaluate, the shots, and those for P(True)'s examples."""
        for_p_true = self.p_true_examples if Need.P_TRUE in self.lineup.needs else 0
        asked, apart = hold_apart(questions, self.shots + for_p_true, self.limit, self.seed)
        return asked, apart[: self.shots], apart[self.shots :]

    def facts(self) -> dict[str, str]:
        facts = {"Prompt": f"{self.shots}-shot, with the instruction: {self.instruction or 'none'}"}
        if Need.SAMPLES in self.lineup.needs:
            facts["Samples"] = f"{self.samples} a question"
        return facts

    async def record(
        self,
        llm: ChatModel,
        questions: Sequence[Question],
        marker: Marker,
        folder: Path,
        *,
        allow_changes: bool = False,
    ) -> UQResult:
        """The evidence for the questions to evaluate. The same call carries on where it stopped."""
        asked, shots, for_p_true = self.split(questions)
        recorder = Recorder(llm, self.lineup, **self.options)
        await recorder.start(self.samples).prepare()  # before the examples are paid for

        async def put(uq: Quantifier, which: Sequence[Question], file: str) -> UQResult:
            if allow_changes:
                Checkpoint(folder / file).allow_changes()
            messages = [prompts.question_prompt(q.text, shots, self.instruction) for q in which]
            return await uq.generate_and_score(messages, self.samples, checkpoint=folder / file)

        if for_p_true:
            sampler = Quantifier(llm, ["exact_match"], **self.options)
            sampler.client = recorder.client  # one rate limit for the whole run
            rows = await put(sampler, for_p_true, EXAMPLES_CHECKPOINT)
            marks = await marker(rows, for_p_true)
            _check_settled(rows, marks)
            examples = prompts.p_true_examples(rows, marks)
            recorder.settings = recorder.settings.replace(p_true_examples=tuple(examples))
        result = await put(recorder, asked, CHECKPOINT)
        facts = self.facts()
        if Need.P_TRUE in self.lineup.needs:
            shown = len(recorder.settings.p_true_examples)
            facts["P(True)"] = f"shown {shown} labelled examples from other questions"
        judge = marker.name if marker.book else None
        grader = marker.grader if isinstance(marker.grader, str) else None
        result.metadata["evaluation"] = {"facts": facts, "grader": grader, "judge": judge}
        return result


def _check_settled(rows: UQResult, marks: Sequence[bool | None]) -> None:
    """An example that came out otherwise next time would make the run impossible to resume."""
    for row, mark in zip(rows, marks, strict=True):
        if mark is None or row.evidence.failures:
            reason = next(iter(row.evidence.failures.values()), "the judge gave no mark")
            raise InputError(
                f"An example for P(True) could not be made: {reason}. Run the command again, or "
                "do without examples (--p-true-examples 0)."
            )
