"""Evidence on how far each reference bears out the answer, whatever the answer's shape."""

from collections.abc import Sequence

from uqlm_like.collectors.base import collector
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.final_agreement import final_agreements
from uqlm_like.collectors.relations import (
    NLICollector,
    field_meanings_of,
    final_meanings_of,
    meanings_of,
)
from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Agreement, Generation
from uqlm_like.needs import Need


async def agreements(draft: Draft, references: Sequence[Generation]) -> list[Agreement]:
    """How far each reference bears out the row's answer.

    The references are samples, or other replies that have been through `read_like`.
    `scorers.by_shape.confidence_from` makes a confidence of the result.
    """
    answer = draft.evidence.response
    if answer.parts is None:
        raise Unscorable('it compares the parts of answers, and compare="whole" reads none')
    match answer.parts.shape:
        case "final_answer":
            return await final_agreements(final_meanings_of(draft), answer, references)
        case "label" if answer.final_answer:
            return [Agreement(support=r.final_answer == answer.final_answer) for r in references]
        case "open_ended":
            meanings = await meanings_of(draft)
            table = await meanings.support(answer, answer.parts.claims, references)
            return [
                Agreement(claims=tuple(row[place] for row in table))
                for place in range(len(references))
            ]
        case "fields":
            return await field_meanings_of(draft).agreements(answer, references)
    return [Agreement()] * len(references)


@collector
class Agreements(NLICollector):
    makes = Need.AGREEMENTS
    compares_parts = True

    async def fetch(self, draft: Draft) -> tuple[Agreement, ...]:
        return tuple(await agreements(draft, draft.evidence.samples))

    def first_samples(self, piece: tuple[Agreement, ...], count: int) -> tuple[Agreement, ...]:
        return piece[:count]
