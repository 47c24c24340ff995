"""The one path that every prompt takes: collect the evidence, score it, and hand over the row."""

import asyncio
import contextlib
import functools
import itertools
import math
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.base import asked_last, collectors_for
from uqlm_like.collectors.collecting import complete
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.generation import check_abilities, ready_to_retry
from uqlm_like.collectors.peer_answers import peer_endpoints, with_reusable_peers
from uqlm_like.collectors.pieces import without_stale
from uqlm_like.collectors.setup import Plan, Setup
from uqlm_like.collectors.unvaried import observe_variation, without_unvaried
from uqlm_like.concurrency import as_finished
from uqlm_like.engine.provenance import Provenance
from uqlm_like.errors import InputError
from uqlm_like.evidence import Evidence
from uqlm_like.llm.client import Endpoint
from uqlm_like.llm.prompts import open_evidence
from uqlm_like.local.worker import on_behalf_of
from uqlm_like.needs import LOGPROB_NEEDS, Need
from uqlm_like.result import UQResult
from uqlm_like.row import Row
from uqlm_like.scorers import Scorer
from uqlm_like.scorers.answer_tokens import probabilities_of_labels
from uqlm_like.scorers.base import needs_of
from uqlm_like.scorers.by_shape import with_claims
from uqlm_like.scorers.claims import claim_scoring_for
from uqlm_like.scorers.fields import ScoredField, sample_agreements, scored_fields
from uqlm_like.scorers.refining import refine
from uqlm_like.scorers.scoring import Scored, Scoring
from uqlm_like.settings import Sampling

# Enough rows in hand to fill the batches of local models.
_FEWEST_ROWS_IN_HAND = 64
_LONGEST_WAIT_FOR_FIRST_ROW = 15.0


class Stopping(Protocol):
    """Adaptive sampling: when a row has enough samples, and how it is then scored."""

    @property
    def rounds(self) -> Sequence[int]:
        """The total number of samples after each round."""

    @property
    def scorers(self) -> Sequence[Scorer]:
        """The scorers that any round may read."""

    @property
    def sampling(self) -> Sampling: ...

    @property
    def description(self) -> str:
        """Equal for runs that stop alike."""

    def is_settled(self, evidence: Evidence) -> bool: ...

    def __call__(self, evidence: Evidence) -> Scored: ...


class Outcome(NamedTuple):
    row: Row
    message: BaseMessage | None
    """The greedy answer as the model returned it, if it was fetched in this run."""


@dataclass(frozen=True)
class Run:
    """All that is fixed for one call of a quantifier."""

    setup: Setup
    scoring: Scoring
    stopping: Stopping | None = None
    continues: Provenance | None = None
    """How the rows were collected, if they come from an earlier result."""
    on_paid: Callable[[int, Evidence], None] | None = None
    """Hears a row's index and evidence after each request that was answered."""

    def __post_init__(self) -> None:
        # They belong to this event loop, and a model that is refused raises.
        _ = self.endpoints, peer_endpoints(self.setup)

    @property
    def plan(self) -> Plan:
        return self.setup.plan

    @property
    def endpoints(self) -> list[Endpoint]:
        return self.setup.endpoints

    async def prepare(self) -> None:
        """Raise now what would otherwise fail after requests were paid for."""
        if self.endpoints and self.plan.generates:
            check_abilities(self.endpoints[0], self.plan)
        for kind in collectors_for(self.plan.needs):
            await kind.prepare(self.setup)

    def reusable(self, evidence: Evidence) -> Evidence:
        """The part of a row's stored evidence that can serve this run."""
        evidence = with_reusable_peers(ready_to_retry(evidence, self.setup), self.setup)
        return without_stale(evidence, self.setup)

    async def score(self, index: int, evidence: Evidence) -> Outcome:
        """Fetch what `evidence` lacks, and score it."""
        on_paid = self.on_paid and functools.partial(self.on_paid, index)
        draft = Draft(self.reusable(evidence), self.setup, on_paid)
        return Outcome(await self.finish(index, draft), draft.message)

    async def finish(self, index: int, draft: Draft) -> Row:
        """The same for a caller who holds the draft, and so has what came before a timeout."""
        evidence = draft.evidence
        with on_behalf_of(self.setup):
            if self.stopping:
                await self._sample_in_rounds(draft, self.stopping)
            else:
                await complete(draft, self.plan)
        await observe_variation(draft, evidence)
        return self._row(index, without_unvaried(draft.evidence, self.setup))

    async def _sample_in_rounds(self, draft: Draft, stopping: Stopping) -> None:
        had, late = len(draft.evidence.samples), asked_last(self.plan.needs)
        for count in (count for count in stopping.rounds if count >= had):
            one_round = replace(self.plan, needs=self.plan.needs - late, num_samples=count)
            await complete(draft, one_round)
            # A failure must not pass for a reason to stop, so the round gets a second try.
            if draft.evidence.failures:
                await complete(draft, one_round)
            if stopping.is_settled(draft.evidence):
                break
        if had > stopping.rounds[-1]:
            await complete(draft, replace(self.plan, num_samples=0))
        elif late and draft.evidence.answer:
            await complete(draft, replace(self.plan, needs=late, num_samples=0))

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

        window = max(_FEWEST_ROWS_IN_HAND, 2 * self.setup.client.limits.max_concurrency)
        async with contextlib.aclosing(as_finished(work, prompts, window)) as finished:
            async for row in finished:
                yield row

    def reviewed(self, row: Row) -> Row:
        """A finished row, unscored if its model has since been found unable to vary its samples."""
        evidence = without_unvaried(row.evidence, self.setup)
        return row if evidence is row.evidence else self._row(row.index, evidence)

    def result(self, rows: Iterable[Row]) -> UQResult:
        """These rows in the order of their prompts, with how they were collected."""
        fixed = Sampling(num_responses=self.plan.num_samples)
        sampling = self.stopping.sampling if self.stopping else fixed
        provenance = Provenance.of_run(self.setup, self.scoring, sampling, self.continues)
        ordered = sorted(map(self.reviewed, rows), key=lambda row: row.index)
        columns = () if ordered else [scorer.name for scorer in self.scoring.scorers]
        return UQResult(ordered, columns, provenance.as_metadata())

    def _logprobs_are_in_doubt(self) -> bool:
        is_unknown = bool(self.endpoints) and self.endpoints[0].abilities.gives_logprobs is None
        return is_unknown and self.plan.generates and bool(self.plan.needs & LOGPROB_NEEDS)

    def _fields(self, evidence: Evidence) -> tuple[ScoredField, ...]:
        """Fields are scored from the kinds of evidence that the run's scorers read."""
        if evidence.shape != "fields":
            return ()
        needs = self.scoring.needs
        panels = [sample_agreements(evidence)] if Need.SAMPLES in needs else []
        with_peers = self.scoring.vote.of_part if self.scoring.vote else None
        return scored_fields(
            evidence, panels, reads_tokens=Need.LOGPROBS in needs, with_peers=with_peers
        )

    def _row(self, index: int, evidence: Evidence) -> Row:
        scores, confidence, error = (self.stopping or self.scoring)(evidence)
        for scorer in self.scoring.hidden:
            scores.pop(scorer.name, None)
        lost = evidence.samples_lost
        if lost and not math.isnan(confidence) and Need.SAMPLES in needs_of(self.scoring.scorers):
            # Few samples agree more easily than many, so a lost one counts as disagreeing.
            confidence *= len(evidence.samples) / (len(evidence.samples) + lost)
            error = "; ".join(filter(None, [error, evidence.why_missing(Need.SAMPLES)]))
        by_claim = self.scoring.by_claim or claim_scoring_for(evidence)
        claims, refines = by_claim.claims(with_claims(evidence)), by_claim.threshold is not None
        labels = self.setup.settings.labels
        label_probabilities = probabilities_of_labels(evidence, labels)
        if vote := self.scoring.vote:
            claims = vote.claims(claims, by_claim, evidence)
            label_probabilities = vote.label_probabilities(label_probabilities, labels, evidence)
        refined = refine(evidence, claims, by_claim) if refines else None
        if refined and vote and vote.only_lowers:  # its claims' confidences leave the peers out
            refined = refined.replace(confidence=vote.outcome(refined.confidence, evidence)[1])
        return Row(
            index=index,
            confidence=confidence,
            scores=scores,
            error=error,
            evidence=evidence,
            semantic_entropy_form=self.scoring.entropy_form(evidence),
            claims=claims,
            fields=self._fields(evidence),
            peer_scores=vote.scores(evidence) if vote else {},
            label_probabilities=label_probabilities,
            refined=refined,
        )
