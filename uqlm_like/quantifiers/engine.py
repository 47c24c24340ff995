"""The one path that every prompt takes: collect, score, hand over."""

import asyncio
import contextlib
import functools
import itertools
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.collector import Collector
from uqlm_like.collectors.draft import Draft, Plan
from uqlm_like.collectors.generation import check_abilities
from uqlm_like.concurrency import as_finished
from uqlm_like.errors import InputError
from uqlm_like.evidence import LOGPROB_NEEDS, NLI_NEEDS, Evidence
from uqlm_like.learn.stopping import Adaptive
from uqlm_like.learn.thresholds import Sampling
from uqlm_like.llm.client import Endpoint
from uqlm_like.llm.prompts import open_evidence
from uqlm_like.quantifiers.provenance import Provenance, name_of, saved_panels
from uqlm_like.result import UQResult
from uqlm_like.row import Row
from uqlm_like.scorers.claims import ClaimScoring
from uqlm_like.scorers.refining import refine
from uqlm_like.scorers.scoring import Scoring

# Enough rows in hand to fill the batches of local models.
_FEWEST_ROWS_IN_HAND = 64
_LONGEST_WAIT_FOR_FIRST_ROW = 15.0
_BY_CLAIM = ClaimScoring()


class Outcome(NamedTuple):
    row: Row
    message: BaseMessage | None
    """The greedy answer as the model returned it, if it was fetched in this run."""


@dataclass(frozen=True)
class Run:
    """All that is fixed for one call of a quantifier."""

    collector: Collector
    endpoints: list[Endpoint]
    plan: Plan
    scoring: Scoring
    max_concurrency: int
    adaptive: Adaptive | None = None
    continues: Provenance | None = None
    """How the rows were collected, if they come from an earlier result."""
    on_paid: Callable[[int, Evidence], None] | None = None
    """Hears a row's index and evidence after each request that was answered."""

    async def prepare(self) -> None:
        """Raise now what would otherwise fail after requests were paid for."""
        if self.endpoints and self.plan.generates:
            check_abilities(self.endpoints[0], self.plan)
        await self.collector.load_models(self.plan)

    async def score(self, index: int, evidence: Evidence) -> Outcome:
        """Fetch what `evidence` lacks, and score it."""
        on_paid = self.on_paid and functools.partial(self.on_paid, index)
        draft = Draft(evidence, self._endpoints_for(evidence), on_paid)
        plan = self.plan
        if self.adaptive:
            await self._sample_in_rounds(draft, self.adaptive)
            plan = replace(plan, num_samples=0)
        await self.collector.complete(draft, plan)
        return Outcome(self._row(index, draft.evidence), draft.message)

    async def _sample_in_rounds(self, draft: Draft, adaptive: Adaptive) -> None:
        had = len(draft.evidence.samples)
        for count in adaptive.rule.rounds:
            if count >= had:
                await self.collector.complete(draft, self.plan.for_round(count))
                if adaptive.is_settled(draft.evidence):
                    return

    async def rows(self, prompts: Iterable[Any] | AsyncIterable[Any]) -> AsyncGenerator[Row]:
        """The rows of prompts, or of evidence to complete, as they finish."""
        await self.prepare()
        arrivals, first_is_done = itertools.count(), asyncio.Event()

        async def work(index: int, prompt: Any) -> Row:
            try:
                evidence = prompt if isinstance(prompt, Evidence) else open_evidence(prompt)
            except InputError as problem:  # a stream cannot be checked ahead
                return self._row(index, Evidence(prompt="", failures={"answer": str(problem)}))
            # Until the model has shown that it gives logprobs, only one prompt is paid for.
            if evidence.answer is not None or not self._logprobs_are_in_doubt():
                return (await self.score(index, evidence)).row
            if next(arrivals):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(first_is_done.wait(), _LONGEST_WAIT_FOR_FIRST_ROW)
                first_is_done.set()
            outcome = await self.score(index, evidence)
            first_is_done.set()
            return outcome.row

        window = max(_FEWEST_ROWS_IN_HAND, 2 * self.max_concurrency)
        async with contextlib.aclosing(as_finished(work, prompts, window)) as finished:
            async for row in finished:
                yield row

    def result(self, rows: Iterable[Row]) -> UQResult:
        """These rows in the order of their prompts, with how they were collected."""
        collector, scoring = self.collector, self.scoring
        fixed = Sampling(num_responses=self.plan.num_samples)
        # Rows keep what an earlier postprocessor or comparer made of them, unless one is given.
        earlier = dict(self.continues or ())
        compares = not earlier or not self.plan.needs.isdisjoint(NLI_NEEDS)
        provenance = Provenance(
            settings=collector.settings,
            postprocessor=name_of(collector.postprocessor) or earlier.get("postprocessor"),
            nli=name_of(collector.nli if compares else None) or earlier.get("nli"),
            claim_decomposition_llm=name_of(collector.splitter)
            or earlier.get("claim_decomposition_llm"),
            sampling=self.adaptive.rule.goal.sampling if self.adaptive else fixed,
            white_box=self.plan.white_box,
            confidence=scoring.description,
            panels=earlier.get("panels", {}) | saved_panels(scoring.scorers),
            by_claim=scoring.by_claim or earlier.get("by_claim"),
        )
        ordered = sorted(rows, key=lambda row: row.index)
        columns = () if ordered else [scorer.name for scorer in self.scoring.scorers]
        return UQResult(ordered, columns, provenance.as_metadata())

    def _logprobs_are_in_doubt(self) -> bool:
        is_unknown = bool(self.endpoints) and self.endpoints[0].abilities.gives_logprobs is None
        return is_unknown and self.plan.generates and bool(self.plan.needs & LOGPROB_NEEDS)

    def _endpoints_for(self, evidence: Evidence) -> list[Endpoint]:
        """More evidence about an answer comes from the fallback that gave it, if one did."""
        same = [endpoint for endpoint in self.endpoints if endpoint.name == evidence.model]
        return same if same and evidence.answer else self.endpoints

    def _row(self, index: int, evidence: Evidence) -> Row:
        scores, confidence, error = (self.adaptive or self.scoring)(evidence)
        by_claim = self.scoring.by_claim or _BY_CLAIM
        claims, refines = by_claim.claims(evidence), by_claim.threshold is not None
        return Row(
            index=index,
            confidence=confidence,
            scores=scores,
            error=error,
            evidence=evidence,
            semantic_entropy_form=self.scoring.entropy_form(evidence),
            claims=claims,
            refined=refine(evidence, claims, by_claim.aggregation) if refines else None,
        )
