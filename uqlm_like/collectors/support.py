"""Evidence on how each sample bears on each claim of the answer."""

from uqlm_like.collectors.base import collector
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.relations import NLICollector, meanings_of
from uqlm_like.evidence import Table
from uqlm_like.needs import Need


@collector
class Support(NLICollector):
    makes = Need.SUPPORT
    compares_parts = True

    async def fetch(self, draft: Draft) -> Table:
        evidence, meanings = draft.evidence, await meanings_of(draft)
        return await meanings.support(evidence.response, evidence.claims or (), evidence.samples)

    def first_samples(self, piece: Table, count: int) -> Table:
        return tuple(row[:count] for row in piece)
