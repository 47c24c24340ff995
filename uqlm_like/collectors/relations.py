"""Evidence on how the meanings of the answer and its samples relate."""

from uqlm_like.collectors.base import Collector, collector
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.llm_comparer import LLMComparer
from uqlm_like.collectors.meaning import Comparer, Meanings
from uqlm_like.collectors.setup import Setup
from uqlm_like.evidence import Clusters, Table
from uqlm_like.local.loading import load_nli
from uqlm_like.needs import Need
from uqlm_like.reuse import Key


async def comparer_of(draft: Draft) -> Comparer:
    """The NLI model, or the chat model or `Comparer` that was given in its place."""
    setup, given = draft.setup, draft.setup.resources.nli
    if given is None:
        return await load_nli(setup.settings.nli_model_name, setup.resources.device)
    return given if isinstance(given, Comparer) else LLMComparer(setup.helper(given), draft)


async def meanings_of(draft: Draft) -> Meanings:
    """The row's comparisons, which all its collectors share so that no pair is judged twice."""
    if draft.meanings is None:
        comparer = await comparer_of(draft)
        reads_whole = isinstance(comparer, LLMComparer)
        draft.meanings = Meanings(comparer, draft.evidence.prompt, reads_whole=reads_whole)
    return draft.meanings


class NLICollector(Collector):
    """A kind of evidence that is made by judging entailment."""

    settings = ("nli_model_name",)
    purpose = "entailment"
    local_model = "NLI"

    def key(self, setup: Setup) -> Key:
        return super().key(setup) | setup.key_of("nli", setup.resources.nli)

    async def prepare(self, setup: Setup) -> None:
        if setup.resources.nli is None:
            await load_nli(setup.settings.nli_model_name, setup.resources.device)


@collector
class Relations(NLICollector):
    makes = Need.RELATIONS

    async def fetch(self, draft: Draft) -> Table:
        meanings = await meanings_of(draft)
        return await meanings.relations(draft.evidence.response, draft.evidence.samples)

    def first_samples(self, piece: Table, count: int) -> Table:
        return piece[:count]


@collector
class SampleRelations(NLICollector):
    makes = Need.SAMPLE_RELATIONS

    async def fetch(self, draft: Draft) -> Table:
        return await (await meanings_of(draft)).among(draft.evidence.samples)

    def first_samples(self, piece: Table, count: int) -> Table:
        return tuple(row[:count] for row in piece[:count])


@collector
class MeaningClusters(NLICollector):
    makes = Need.CLUSTERS

    async def fetch(self, draft: Draft) -> Clusters:
        meanings = await meanings_of(draft)
        return await meanings.clusters(draft.evidence.response, draft.evidence.samples)

    def first_samples(self, piece: Clusters, count: int) -> Clusters:
        kept = piece.of_samples[:count]
        own = piece.of_answer if piece.of_answer in kept else None
        return Clusters(of_samples=kept, of_answer=own)
