"""Fetching each piece of evidence that a plan asks for and a row lacks, once."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from uqlm_like.collectors.claims import sentence_claims, split_claims
from uqlm_like.collectors.draft import Draft, Plan
from uqlm_like.collectors.generation import Generator
from uqlm_like.collectors.judging import Seat, ask_judges
from uqlm_like.collectors.llm_comparer import LLMComparer
from uqlm_like.collectors.meaning import Comparer, Meanings
from uqlm_like.collectors.p_true import ask_p_true
from uqlm_like.concurrency import together
from uqlm_like.errors import Unscorable, UQError, describe
from uqlm_like.evidence import NLI_NEEDS, Evidence, Generation, Need
from uqlm_like.llm.answers import Postprocessor, ready_to_compare
from uqlm_like.llm.client import Endpoint
from uqlm_like.local.loading import load_bert_scorer, load_embedder, load_nli
from uqlm_like.settings import Settings

MOST_ANSWER_CHARACTERS = 200_000
# The lines run side by side. Within one, a piece reuses the pairs of those before it.
_LINES = (
    (Need.RELATIONS, Need.SAMPLE_RELATIONS, Need.CLUSTERS, Need.CLAIMS, Need.SUPPORT),
    (Need.SIMILARITIES, Need.BERT_SCORES),
    (Need.P_TRUE,),
)


@dataclass(frozen=True)
class Collector:
    """Collects for one run. A failure stays in its row, unless it would fail them all."""

    settings: Settings
    device: str | None
    postprocessor: Postprocessor | None
    nli: Comparer | Endpoint | None
    """What stands in for the NLI model."""
    splitter: Endpoint | None
    """The model that splits answers into claims. Without one, the claims are sentences."""
    seats: Mapping[str, Seat]

    async def load_models(self, plan: Plan) -> None:
        """Load the local models now, so that a wrong name fails before any request is paid for."""
        if plan.needs & NLI_NEEDS and self.nli is None:
            await load_nli(self.settings.nli_model_name, self.device)
        if Need.SIMILARITIES in plan.needs:
            await load_embedder(self.settings.sentence_transformer, self.device)
        if Need.BERT_SCORES in plan.needs:
            await load_bert_scorer(self.settings.bert_score_model, self.device)

    def yet_to_judge(self, evidence: Evidence, plan: Plan) -> list[Seat]:
        return [self.seats[n] for n in plan.judges if not self.seats[n].has_judged(evidence)]

    async def complete(self, draft: Draft, plan: Plan) -> None:
        generator = Generator(self.settings)
        await generator.fill(draft, plan)
        if not self._make_comparable(draft):
            return
        evidence = draft.evidence
        if evidence.answer is None or evidence.answer.is_blank:
            return
        missing = [[n for n in line if n in plan.needs and not evidence.has(n)] for line in _LINES]
        steps = [self._derive(draft, plan, needs) for needs in missing if needs]
        if seats := self.yet_to_judge(evidence, plan):
            steps.append(ask_judges(draft, generator.messages(evidence), seats))
        await together(*steps)
        if draft.evidence.unfinished and draft.evidence.failures.keys().isdisjoint(_LINES[0]):
            draft.update(unfinished=None)

    def _make_comparable(self, draft: Draft) -> bool:
        def prepare(generation: Generation) -> Generation:
            if len(generation.text) > MOST_ANSWER_CHARACTERS:
                raise Unscorable(f"an answer is longer than {MOST_ANSWER_CHARACTERS:,} characters")
            if generation.processed is not None and self.postprocessor is None:
                return generation
            return ready_to_compare(generation, self.postprocessor)

        try:
            draft.evidence = draft.evidence.reworded(prepare)
        except Unscorable as failure:
            draft.record("answer", failure)
            return False
        if draft.evidence.answer is not None:
            draft.record("answer", None)
        return True

    async def _derive(self, draft: Draft, plan: Plan, needs: list[Need]) -> None:
        for need in needs:
            if not draft.evidence.can_have(need):
                continue
            try:
                spent = draft.bill.usage
                piece = {str(need): await self._fetch(need, draft, plan)}
                (draft.update if draft.bill.usage is spent else draft.keep)(**piece)
            except Unscorable as failure:
                draft.record(need, failure)
            except UQError:
                raise
            except Exception as error:  # a model's slip on one row must not cost it its samples
                draft.record(need, Unscorable(describe(error)))
            else:
                draft.record(need, None)

    async def _fetch(self, need: Need, draft: Draft, plan: Plan) -> object:
        evidence, settings = draft.evidence, self.settings
        answer, samples = evidence.response, evidence.samples
        match need:
            case Need.RELATIONS:
                return await (await self._meanings(draft)).relations(answer, samples)
            case Need.SAMPLE_RELATIONS:
                return await (await self._meanings(draft)).among(samples)
            case Need.CLUSTERS:
                return await (await self._meanings(draft)).clusters(answer, samples)
            case Need.CLAIMS if self.splitter:
                return await split_claims(draft, self.splitter)
            case Need.CLAIMS:
                return sentence_claims(answer)
            case Need.SUPPORT:
                claims = evidence.require(evidence.claims, Need.CLAIMS)
                return await (await self._meanings(draft)).support(answer, claims, samples)
            case Need.SIMILARITIES:
                embedder = await load_embedder(settings.sentence_transformer, self.device)
                return await _likeness(answer, samples, embedder.compare, least=-1.0)
            case Need.BERT_SCORES:
                scorer = await load_bert_scorer(settings.bert_score_model, self.device)
                return await _likeness(answer, samples, scorer.compare, least=0.0)
            case Need.P_TRUE:
                asked = Generator(settings).messages(evidence)
                return await ask_p_true(draft, asked, settings, white_box=plan.white_box)
        raise AssertionError(need)

    async def _meanings(self, draft: Draft) -> Meanings:
        if draft.meanings is None:
            prompt = draft.evidence.prompt
            if isinstance(self.nli, Endpoint):
                comparer = LLMComparer(self.nli, draft)
                draft.meanings = Meanings(comparer, prompt, reads_whole=True)
            else:
                model = self.nli or await load_nli(self.settings.nli_model_name, self.device)
                draft.meanings = Meanings(model, prompt)
        return draft.meanings


async def _likeness(
    answer: Generation,
    samples: Sequence[Generation],
    measure: Callable[[str, list[str]], Awaitable[list[float]]],
    *,
    least: float,
) -> tuple[float, ...]:
    """Each sample's likeness to the answer. Only distinct prose is put to the model."""
    known = {answer.identity: 1.0}
    prose = [s for s in samples if not (s.is_blank or s.structured or answer.structured)]
    if texts := {s.identity: s.compared_text for s in prose if s.identity not in known}:
        found = await measure(answer.compared_text, list(texts.values()))
        known.update(zip(texts, found, strict=True))
    return tuple(known.get(sample.identity, least) for sample in samples)
