"""Evidence on how the meanings of the answer and its samples relate."""

from collections.abc import Sequence

from uqlm_like.collectors.base import Collector, collector
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.field_meaning import FieldMeanings
from uqlm_like.collectors.final_meaning import FinalMeanings
from uqlm_like.collectors.llm_comparer import LLMComparer
from uqlm_like.collectors.meaning import Comparer, Meanings
from uqlm_like.collectors.screening import load_screening_model, screened
from uqlm_like.collectors.setup import Setup
from uqlm_like.evidence import Clusters, Relation, Table
from uqlm_like.local.loading import load_nli
from uqlm_like.needs import Need
from uqlm_like.parts.passages import Assertions, Passages
from uqlm_like.parts.standing_task import prompt_with_task
from uqlm_like.parts.structure import structure_of
from uqlm_like.reuse import Key


async def comparer_of(draft: Draft) -> Comparer:
    """The NLI model, or the chat model or `Comparer` that was given in its place."""
    setup, given = draft.setup, draft.setup.resources.nli
    if given is None:
        return await load_nli(setup.settings.nli_model_name, setup.resources.device)
    return given if isinstance(given, Comparer) else LLMComparer(setup.helper(given), draft)


class _OnDemand:
    """The row's comparer. A local model is loaded only once there is a pair for it."""

    def __init__(self, draft: Draft) -> None:
        self._draft, given = draft, draft.setup.resources.nli
        self.reads_whole = given is not None and not isinstance(given, Comparer)

    async def relate(self, question: str, pairs: Sequence[tuple[str, str]]) -> list[Relation]:
        return await (await comparer_of(self._draft)).relate(question, pairs)


async def meanings_of(draft: Draft) -> Meanings:
    """The row's comparisons of whole texts. Collectors share them, so no pair is judged twice."""
    if draft.meanings is None:
        comparer = _OnDemand(draft)
        passages = Passages if draft.setup.settings.compare == "whole" else Assertions
        draft.meanings = Meanings(
            comparer, draft.evidence.prompt, reads_whole=comparer.reads_whole, passages=passages
        )
    return draft.meanings


def final_meanings_of(draft: Draft) -> FinalMeanings:
    """The row's comparisons of final answers or labels."""
    if draft.final_meanings is None:
        comparer = _OnDemand(draft)
        draft.final_meanings = FinalMeanings(
            comparer,
            prompt_with_task(draft.evidence, draft.setup.settings.system_prompt),
            reads_whole=comparer.reads_whole,
            is_local=draft.setup.resources.nli is None,
            is_plain=draft.evidence.shape != "final_answer",
            screened=screened(comparer, draft.setup),
        )
    return draft.final_meanings


def field_meanings_of(draft: Draft) -> FieldMeanings:
    """The row's comparisons of fields. Raises `Unscorable` where the answer's JSON is broken."""
    structure_of(draft.evidence.response)
    if draft.field_meanings is None:
        draft.field_meanings = FieldMeanings(_OnDemand(draft), draft.evidence.prompt)
    return draft.field_meanings


async def meanings_by_shape(draft: Draft) -> Meanings:
    """The comparisons that suit the shape of the row's answer."""
    if draft.evidence.shape == "fields":
        return field_meanings_of(draft)
    if draft.evidence.shape in (None, "open_ended"):
        return await meanings_of(draft)
    return final_meanings_of(draft)


async def warm_up_nli(setup: Setup) -> None:
    """Load the NLI model and run it once, since its first pass is slow."""
    if setup.resources.nli is None:
        model = await load_nli(setup.settings.nli_model_name, setup.resources.device)
        await model.relate("", [("It rains.", "It is wet.")])
        await load_screening_model(setup)


class NLICollector(Collector):
    """A kind of evidence that is made by judging entailment."""

    settings = ("nli_model_name",)
    purpose = "entailment"
    local_model = "NLI"

    def key(self, setup: Setup) -> Key:
        return super().key(setup) | setup.key_of("nli", setup.resources.nli)

    async def warm_up(self, setup: Setup) -> None:
        await warm_up_nli(setup)

    async def prepare(self, setup: Setup) -> None:
        # Many answers are settled by value or by text. So the model is loaded ahead only where a
        # failure to load it would waste requests, and never for labels.
        settings = setup.settings
        is_due = settings.compare == "whole" or (setup.llm is not None and not settings.labels)
        if setup.resources.nli is None and is_due:
            await load_nli(setup.settings.nli_model_name, setup.resources.device)
            await load_screening_model(setup)


@collector
class Relations(NLICollector):
    makes = Need.RELATIONS
    compares_parts = True

    async def fetch(self, draft: Draft) -> Table:
        meanings = await meanings_by_shape(draft)
        return await meanings.relations(draft.evidence.response, draft.evidence.samples)

    def first_samples(self, piece: Table, count: int) -> Table:
        return piece[:count]


@collector
class SampleRelations(NLICollector):
    makes = Need.SAMPLE_RELATIONS
    compares_parts = True

    async def fetch(self, draft: Draft) -> Table:
        return await (await meanings_by_shape(draft)).among(draft.evidence.samples)

    def first_samples(self, piece: Table, count: int) -> Table:
        return tuple(row[:count] for row in piece[:count])


@collector
class MeaningClusters(NLICollector):
    makes = Need.CLUSTERS
    compares_parts = True

    async def fetch(self, draft: Draft) -> Clusters:
        meanings = await meanings_by_shape(draft)
        return await meanings.clusters(draft.evidence.response, draft.evidence.samples)

    def first_samples(self, piece: Clusters, count: int) -> Clusters:
        kept = piece.of_samples[:count]
        own = piece.of_answer if piece.of_answer in kept else None
        return Clusters(of_samples=kept, of_answer=own)
