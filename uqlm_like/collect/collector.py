"""Fetching each piece of evidence that a plan asks for and a row lacks, once."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from uqlm_like.collect.draft import Draft, Plan
from uqlm_like.collect.generation import Generator
from uqlm_like.collect.llm_comparer import LLMComparer
from uqlm_like.collect.meaning import Comparer, Meanings
from uqlm_like.collect.p_true import ask_p_true
from uqlm_like.concurrency import together
from uqlm_like.errors import Unscorable, UQError, describe
from uqlm_like.evidence import Generation, Need
from uqlm_like.llm.answers import Postprocessor, ready_to_compare
from uqlm_like.llm.client import Endpoint
from uqlm_like.local.loading import load_embedder, load_nli
from uqlm_like.settings import Settings

MOST_ANSWER_CHARACTERS = 200_000
_COMPARISONS = {Need.CLUSTERS, Need.RELATIONS}


@dataclass(frozen=True)
class Collector:
    """Collects for one run. A failure stays in its row, unless it would fail them all."""

    settings: Settings
    device: str | None
    postprocessor: Postprocessor | None
    nli: Comparer | Endpoint | None
    """What stands in for the NLI model."""

    async def load_models(self, plan: Plan) -> None:
        """Load the local models now, so that a wrong name fails before any request is paid for."""
        if plan.needs & _COMPARISONS and self.nli is None:
            await load_nli(self.settings.nli_model_name, self.device)
        if Need.SIMILARITIES in plan.needs:
            await load_embedder(self.settings.sentence_transformer, self.device)

    async def complete(self, draft: Draft, plan: Plan) -> None:
        await Generator(self.settings).fill(draft, plan)
        if not self._make_comparable(draft):
            return
        evidence = draft.evidence
        if evidence.answer is None or evidence.answer.is_blank or not evidence.samples:
            return
        # Clustering follows the relations, whose pairs it can reuse.
        lines = [[Need.RELATIONS, Need.CLUSTERS], [Need.SIMILARITIES], [Need.P_TRUE]]
        missing = [[n for n in line if n in plan.needs and not evidence.has(n)] for line in lines]
        await together(*(self._derive(draft, plan, needs) for needs in missing if needs))

    def _make_comparable(self, draft: Draft) -> bool:
        def prepare(generation: Generation) -> Generation:
            if len(generation.text) > MOST_ANSWER_CHARACTERS:
                raise Unscorable(f"an answer is longer than {MOST_ANSWER_CHARACTERS:,} characters")
            if generation.processed is not None and self.postprocessor is None:
                return generation
            return ready_to_compare(generation, self.postprocessor)

        before = draft.evidence
        try:
            answer = before.answer and prepare(before.answer)
            samples = tuple(map(prepare, before.samples))
        except Unscorable as failure:
            draft.record("answer", failure)
            return False
        if answer is not None:
            draft.record("answer", None)
        pairs = zip((answer, *samples), (before.answer, *before.samples), strict=True)
        if any(new and old and new.processed != old.processed for new, old in pairs):
            draft.evidence = draft.evidence.with_samples(samples)
        draft.update(answer=answer, samples=samples)
        return True

    async def _derive(self, draft: Draft, plan: Plan, needs: list[Need]) -> None:
        sources: dict[Need, Callable[[Draft, Plan], Awaitable[Any]]] = {
            Need.RELATIONS: self._relations,
            Need.CLUSTERS: self._clusters,
            Need.SIMILARITIES: self._similarities,
            Need.P_TRUE: self._p_true,
        }
        for need in needs:
            try:
                spent = draft.bill.usage
                piece = {str(need): await sources[need](draft, plan)}
                (draft.update if draft.bill.usage is spent else draft.keep)(**piece)
            except Unscorable as failure:
                draft.record(need, failure)
            except UQError:
                raise
            except Exception as error:  # a model's slip on one row must not cost it its samples
                draft.record(need, Unscorable(describe(error)))
            else:
                draft.record(need, None)

    async def _meanings(self, draft: Draft) -> Meanings:
        if draft.meanings is None:
            comparer = (
                LLMComparer(self.nli, draft.bill) if isinstance(self.nli, Endpoint) else self.nli
            )
            comparer = comparer or await load_nli(self.settings.nli_model_name, self.device)
            draft.meanings = Meanings(comparer, draft.evidence.prompt)
        return draft.meanings

    async def _relations(self, draft: Draft, _plan: Plan) -> object:
        meanings = await self._meanings(draft)
        return await meanings.relations(draft.evidence.response, draft.evidence.samples)

    async def _clusters(self, draft: Draft, _plan: Plan) -> object:
        meanings = await self._meanings(draft)
        return await meanings.clusters(draft.evidence.response, draft.evidence.samples)

    async def _similarities(self, draft: Draft, _plan: Plan) -> object:
        answer, samples = draft.evidence.response, draft.evidence.samples
        cosines = {answer.identity: 1.0}
        free_text = [s for s in samples if not (s.is_blank or s.structured or answer.structured)]
        if texts := {s.identity: s.compared_text for s in free_text if s.identity not in cosines}:
            embedder = await load_embedder(self.settings.sentence_transformer, self.device)
            found = await embedder.cosines(answer.compared_text, list(texts.values()))
            cosines.update(zip(texts, found, strict=True))
        return tuple(cosines.get(sample.identity, -1.0) for sample in samples)

    async def _p_true(self, draft: Draft, plan: Plan) -> object:
        asked = Generator(self.settings).messages(draft.evidence)
        return await ask_p_true(draft, asked, self.settings, white_box=plan.white_box)
