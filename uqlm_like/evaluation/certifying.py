"""Scoring a log's rows as a guard would, and certifying a threshold for each way of scoring."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from uqlm_like.batch.cells import as_text
from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.checkpoint_file import Checkpoint, CheckpointMismatch
from uqlm_like.engine.gathering import gather_result
from uqlm_like.engine.recipe import Recipe
from uqlm_like.errors import InputError
from uqlm_like.evaluation.candidates import Candidate
from uqlm_like.evaluation.logs import Log
from uqlm_like.evidence import Evidence
from uqlm_like.guardrail.tool_vote import is_beyond_scorers
from uqlm_like.learn.thresholds import Certificate, certify_threshold, lost_a_reply
from uqlm_like.needs import Need
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.inputs import at_most
from uqlm_like.quantifiers.options import read_options
from uqlm_like.result import UQResult
from uqlm_like.row import Row
from uqlm_like.scorers.consistency import exact_match
from uqlm_like.scorers.scoring import Scoring, WeightedMean

_VOTED_ON = "a guard judges a tool call by a vote of samples, which the threshold does not cover"


class Scored(NamedTuple):
    candidate: Candidate
    uq: Quantifier | None
    result: UQResult


class Certified(NamedTuple):
    candidate: Candidate
    uq: Quantifier | None
    result: UQResult
    certificate: Certificate


@dataclass(frozen=True)
class LogScorer:
    """Fetches only what the log lacks, and keeps it in `checkpoints` as it arrives."""

    llm: ChatModel | None
    samples: int
    checkpoints: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    """See `QuantifierOptions`."""
    allow_changes: bool = False

    async def score(self, log: Log, candidates: Sequence[Candidate]) -> list[Scored]:
        evidence = at_most(log.evidence, self.samples)
        quantifiers = {each: self._build(each, evidence) for each in candidates if each.preset}
        for candidate, uq in quantifiers.items():  # a fault must show before samples are paid for
            await uq.start_on(self._rows_for(candidate, evidence), self._count(uq)).prepare()
        evidence = await self._with_samples(evidence, list(quantifiers.values()))
        found = []
        for candidate in candidates:
            if candidate.preset is None:
                found.append(Scored(candidate, None, _as_scored_before(log)))
                continue
            uq = quantifiers[candidate]
            given = self._rows_for(candidate, evidence)
            result = await self._run(uq, given, candidate.name, is_paid=_asks_a_model(uq))
            rows = [_as_a_guard_takes_it(row, uq) for row in result]
            found.append(Scored(candidate, uq, UQResult(rows, result.scorers, result.metadata)))
        return found

    def _build(self, candidate: Candidate, evidence: Sequence[Evidence]) -> Quantifier:
        assert candidate.preset is not None
        options = {**_alternatives_in(evidence, candidate), **self.options}
        if not candidate.hears_peers:
            return candidate.preset.build(self.llm, **options | {"peers": None})
        names = dict.fromkeys(name for row in evidence for name in row.peers or ())
        return candidate.preset.build(self.llm, **options).with_given_peers(names)

    @staticmethod
    def _rows_for(candidate: Candidate, evidence: Sequence[Evidence]) -> list[Evidence]:
        return [row if candidate.hears_peers else row.replace(peers=None) for row in evidence]

    def _count(self, uq: Quantifier) -> int | None:
        return self.samples if Need.SAMPLES in uq.scoring.needs else None

    async def _with_samples(
        self, evidence: list[Evidence], quantifiers: Sequence[Quantifier]
    ) -> list[Evidence]:
        """Samples have a checkpoint of their own, so that other scorers can be tried for free."""
        readers = [uq for uq in quantifiers if self._count(uq)]
        if not readers or self.llm is None or all(len(r.samples) >= self.samples for r in evidence):
            return evidence
        also = frozenset({Need.SAMPLE_LOGPROBS}).intersection(
            need for uq in readers for need in uq.scoring.needs
        )
        scoring = Scoring([exact_match], WeightedMean.of([exact_match]), also)
        shaping = readers[0].settings.model_dump(include={"system_prompt", "sampling_temperature"})
        resources, _ = read_options(shaping | {"compare": "whole"})
        sampler = Quantifier(
            self.llm, Recipe(scoring, resources, white_box=bool(also)), readers[0].client
        )
        bare = [row.replace(peers=None) for row in evidence]
        drawn = await self._run(sampler, bare, "samples", is_paid=True)
        return [
            row.evidence.replace(peers=old.peers) for row, old in zip(drawn, evidence, strict=True)
        ]

    async def _run(
        self, uq: Quantifier, evidence: list[Evidence], name: str, *, is_paid: bool
    ) -> UQResult:
        """A checkpoint that holds only the work of local models gives way to any change."""
        path, run = self.checkpoints / f"{name}.checkpoint", uq.start_on(evidence, self._count(uq))
        Checkpoint(path).allow_changes(self.allow_changes or not is_paid)
        try:
            return await gather_result(run, evidence, None, None, path)
        except CheckpointMismatch:
            if is_paid:
                raise
        path.unlink()
        return await gather_result(run, evidence, None, None, path)


def _asks_a_model(uq: Quantifier) -> bool:
    """Whether scoring takes requests, apart from those for samples."""
    resources, needs = uq.recipe.resources, uq.scoring.needs
    return bool(resources.peers or resources.nli or needs & {Need.P_TRUE, Need.VERDICTS})


def _alternatives_in(evidence: Sequence[Evidence], candidate: Candidate) -> dict[str, int]:
    """A guard must ask for as many alternatives as the log has, since scorers use them all."""
    if Need.TOP_LOGPROBS not in candidate.needs:
        return {}
    tokens = (row.answer.tokens for row in evidence if row.answer and row.answer.tokens)
    most = max((len(each) for own in tokens for each in own.alternatives or ()), default=0)
    return {"top_k_logprobs": most} if most > 1 else {}


def _as_a_guard_takes_it(row: Row, uq: Quantifier) -> Row:
    """A row that no threshold would decide has no confidence, so that it never counts as passed."""
    if is_beyond_scorers(uq, row):
        return row.replace(confidence=math.nan, error=_VOTED_ON)
    return row.replace(confidence=math.nan) if row.declined or lost_a_reply(row.evidence) else row


def earlier_confidences(log: Log) -> list[float]:
    """The column `confidence`, with NaN for its blanks."""
    found = []
    for entry in log.entries:
        text = as_text(entry.earlier_confidence).strip().replace(",", ".") or "nan"
        try:
            found.append(float(text))
        except ValueError:
            found.append(math.inf)
        if found[-1] < 0 or found[-1] > 1:
            raise InputError(f"The confidence in {entry.place} is not a number from 0 to 1.")
    return found


def _as_scored_before(log: Log) -> UQResult:
    rows = [
        Row(index=index, confidence=confidence, scores={}, error=None, evidence=evidence)
        for index, (confidence, evidence) in enumerate(
            zip(earlier_confidences(log), log.evidence, strict=True)
        )
    ]
    return UQResult(rows, (), {})


def certify_each(
    scored: Sequence[Scored], labels: Sequence[bool], max_error: float, delta: float
) -> list[Certified]:
    """Best first. Each gets an equal share of `delta`, so the promise holds whichever is chosen."""
    found = [
        Certified(*each, certify_threshold(each.result, labels, max_error, delta / len(scored)))
        for each in scored
    ]

    def rank(each: Certified) -> tuple[float, float]:
        return -each.certificate.coverage, each.certificate.more_labels or math.inf

    return sorted(found, key=rank)
