"""Evidence on how close each sample's embedding is to the answer's."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable
from typing import ClassVar

from uqlm_like.collectors.base import Collector, collector
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.setup import Setup
from uqlm_like.local.loading import load_bert_scorer, load_embedder
from uqlm_like.needs import Need

Measure = Callable[[str, list[str]], Awaitable[list[float]]]


class _Similarity(Collector):
    local_model = "embeddings"
    compares_parts = True
    least: ClassVar[float]
    """The value for a sample that is blank, or that is structured and differs."""

    @abstractmethod
    async def measure(self, setup: Setup) -> Measure: ...

    async def prepare(self, setup: Setup) -> None:
        await self.measure(setup)

    async def fetch(self, draft: Draft) -> tuple[float, ...]:
        """Only distinct prose is put to the model."""
        answer = draft.evidence.response.as_compared()
        samples = [sample.as_compared() for sample in draft.evidence.samples]
        known = {answer.identity: 1.0}
        is_prose = not (answer.is_blank or answer.structured)
        prose = [s for s in samples if is_prose and not (s.is_blank or s.structured)]
        if texts := {s.identity: s.compared_text for s in prose if s.identity not in known}:
            measure = await self.measure(draft.setup)
            found = await measure(answer.compared_text, list(texts.values()))
            known.update(zip(texts, found, strict=True))
        return tuple(known.get(sample.identity, self.least) for sample in samples)

    def first_samples(self, piece: tuple[float, ...], count: int) -> tuple[float, ...]:
        return piece[:count]


@collector
class Cosines(_Similarity):
    makes, settings, least = Need.SIMILARITIES, ("sentence_transformer",), -1.0

    async def measure(self, setup: Setup) -> Measure:
        name = setup.settings.sentence_transformer
        return (await load_embedder(name, setup.resources.device)).compare


@collector
class BertScores(_Similarity):
    makes, settings, least = Need.BERT_SCORES, ("bert_score_model",), 0.0

    async def measure(self, setup: Setup) -> Measure:
        name = setup.settings.bert_score_model
        return (await load_bert_scorer(name, setup.resources.device)).compare
