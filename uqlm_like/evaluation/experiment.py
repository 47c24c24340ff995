"""Asking a model the questions of an evaluation, and saving its replies as they arrive."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.checkpoint import restored
from uqlm_like.engine.checkpoint_file import Checkpoint, CheckpointMismatch
from uqlm_like.engine.run import Run
from uqlm_like.errors import InputError
from uqlm_like.evaluation import prompts
from uqlm_like.evaluation.grading import Grading
from uqlm_like.evaluation.method_set import MethodSet
from uqlm_like.evaluation.questions import Question, hold_apart
from uqlm_like.learn.labels import check_seed
from uqlm_like.needs import Need
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.options import read_options
from uqlm_like.result import UQResult
from uqlm_like.row import Row

CHECKPOINT, EXAMPLES_CHECKPOINT = "answers.checkpoint", "examples.checkpoint"


@dataclass(frozen=True)
class Experiment:
    """How the questions are asked. The defaults are the paper's."""

    methods: MethodSet = field(default_factory=MethodSet)
    limit: int | None = None
    samples: int = 10
    shots: int = 5
    p_true_examples: int = 5
    instruction: str | None = prompts.INSTRUCTION
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    """See `QuantifierOptions`."""

    def split(
        self, questions: Sequence[Question]
    ) -> tuple[list[Question], list[Question], list[Question]]:
        """The questions to evaluate, the shots, and those for P(True)'s examples."""
        for_p_true = self.p_true_examples if Need.P_TRUE in self.methods.needs else 0
        asked, apart = hold_apart(questions, self.shots + for_p_true, self.limit, self.seed)
        return asked, apart[: self.shots], apart[self.shots :]

    def facts(self) -> dict[str, str]:
        facts = {"Prompt": f"{self.shots}-shot, with the instruction: {self.instruction or 'none'}"}
        if Need.SAMPLES in self.methods.needs:
            facts["Samples"] = f"{self.samples} a question"
        return facts

    async def record(
        self,
        llm: ChatModel,
        questions: Sequence[Question],
        grading: Grading,
        folder: Path,
        *,
        allow_changes: bool = False,
    ) -> UQResult:
        """The evidence for the questions to evaluate. The same call carries on where it stopped."""
        asked, shots, for_p_true = self.split(questions)
        check_seed(self.seed)
        self.methods.check_can_fit(len(asked))
        options = {"system_prompt": self.instruction or None, **self.options}
        resources, client = read_options(options)  # one client is one rate limit for the whole run
        recorder = Quantifier(llm, self.methods.recipe(resources), client)
        await recorder.start(self.samples).prepare()  # before the examples are paid for
        await grading.try_out()

        def prompts_for(which: Sequence[Question]) -> list[list[BaseMessage]]:
            return [prompts.question_prompt(q.text, shots, None, q.context) for q in which]

        async def ask(uq: Quantifier, which: Sequence[Question], file: str) -> UQResult:
            path = folder / file
            Checkpoint(path).allow_changes(allow_changes)  # a refused update must not linger
            return await uq.generate_and_score(prompts_for(which), self.samples, checkpoint=path)

        if for_p_true:
            only_samples = MethodSet(("exact_match",), (), is_strict=True)
            sampler = Quantifier(llm, only_samples.recipe(replace(resources, peers=())), client)
            if _has_rows(folder / CHECKPOINT):
                run = sampler.start(self.samples)
                rows = _examples_in_use(folder, run, prompts_for(for_p_true))
            else:
                rows = await ask(sampler, for_p_true, EXAMPLES_CHECKPOINT)
            marks = await grading.grade(rows, for_p_true)
            _check_examples(rows, marks)
            examples = prompts.p_true_examples(rows, marks)
            recipe = recorder.recipe.with_settings(p_true_examples=tuple(examples))
            recorder = Quantifier(llm, recipe, client)
        result = await ask(recorder, asked, CHECKPOINT)
        facts = self.facts()
        if Need.P_TRUE in self.methods.needs:
            shown = len(recorder.settings.p_true_examples)
            facts["P(True)"] = f"shown {shown} labelled examples from other questions"
        judge = grading.name if grading.marks_path else None
        grader = grading.grader if isinstance(grading.grader, str) else None
        result.metadata["evaluation"] = {"facts": facts, "grader": grader, "judge": judge}
        return result


def _has_rows(path: Path) -> bool:
    if not path.exists():
        return False
    with Checkpoint(path) as checkpoint:
        return not checkpoint.is_empty


def _examples_in_use(folder: Path, run: Run, messages: Sequence[Any]) -> Sequence[Row]:
    """The examples behind the saved P(True) verdicts. New examples would invalidate those."""
    path = folder / EXAMPLES_CHECKPOINT
    if path.exists():
        with contextlib.suppress(CheckpointMismatch), Checkpoint(path) as checkpoint:
            kept = [evidence for evidence, _ in restored(checkpoint, run, messages)]
            if all(evidence.answer for evidence in kept):
                return [
                    Row(index=index, confidence=math.nan, scores={}, error=None, evidence=evidence)
                    for index, evidence in enumerate(kept)
                ]
    raise CheckpointMismatch(folder / CHECKPOINT, "P(True)'s examples changed", is_usable=False)


def _check_examples(rows: Sequence[Row], marks: Sequence[bool | None]) -> None:
    """A failed example might succeed next time. The prompts would then change under a resume."""
    for row, mark in zip(rows, marks, strict=True):
        if mark is None or row.evidence.failures:
            reason = next(iter(row.evidence.failures.values()), "the judge gave no mark")
            raise InputError(
                f"An example for P(True) could not be made: {reason}. Run the command again, or "
                "do without examples (--p-true-examples 0)."
            )
