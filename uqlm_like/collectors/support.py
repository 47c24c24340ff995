"""Evidence on how each sample bears on each claim of the answer."""

from uqlm_like.collectors.base import collector
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.relations import NLICollector, field_meanings_of, meanings_of
from uqlm_like.evidence import DIFFERENT, SAME, Table
from uqlm_like.needs import Need
from uqlm_like.parts.structure import answer_spans, overlaps
from uqlm_like.scorers.fields import weakest_field_votes


@collector
class Support(NLICollector):
    makes = Need.SUPPORT
    compares_parts = True

    async def fetch(self, draft: Draft) -> Table:
        evidence, meanings = draft.evidence, await meanings_of(draft)
        answer, claims, samples = evidence.response, evidence.claims or (), evidence.samples
        if evidence.shape != "fields":
            return await meanings.support(answer, claims, samples)
        # JSON or code is borne out as its weakest field is, and the prose around it as any prose.
        agreements = await field_meanings_of(draft).agreements(answer, samples)
        own = tuple(SAME if agrees else DIFFERENT for agrees in weakest_field_votes(agreements))
        spans = answer_spans(answer)
        prose = [claim for claim in claims if not overlaps(claim.start, claim.end, spans)]
        rows = dict(zip(prose, await meanings.support(answer, prose, samples), strict=True))
        return tuple(rows.get(claim, own) for claim in claims)

    def first_samples(self, piece: Table, count: int) -> Table:
        return tuple(row[:count] for row in piece)
