"""Fetching each piece of evidence that a plan asks for and a row lacks."""

import asyncio
import operator

from uqlm_like.collectors.base import Collector, collectors_for, key_in
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.generation import generate
from uqlm_like.collectors.peer_agreement import with_read_peers
from uqlm_like.collectors.peer_answers import ask_peers, mark_own_model
from uqlm_like.collectors.pieces import inputs_key, without_stale
from uqlm_like.collectors.reading import find_paraphrased_labels, with_parts
from uqlm_like.collectors.setup import Plan, Resources
from uqlm_like.concurrency import together
from uqlm_like.errors import Unscorable, UQError, describe
from uqlm_like.evidence import Evidence, Generation
from uqlm_like.llm.answers import ready_to_compare, without_calls_to
from uqlm_like.needs import Need, prerequisites

MOST_ANSWER_CHARACTERS = 200_000
_COMPARE_FIELDS = (Need.CLUSTERS, Need.RELATIONS, Need.SUPPORT)


async def complete(draft: Draft, plan: Plan) -> None:
    """Bring a row up to `plan`. A failure stays in its row, unless it would fail every row."""
    if draft.setup.resources.peers:
        await together(generate(draft, plan), ask_peers(draft))
        mark_own_model(draft)
    else:
        await generate(draft, plan)
    try:
        draft.evidence = comparable(draft.evidence, draft.setup.resources)
    except Unscorable as failure:
        draft.record("answer", failure)
    else:
        if draft.evidence.answer is not None:
            draft.record("answer", None)
    await find_paraphrased_labels(draft)
    evidence = draft.evidence = without_stale(draft.evidence)
    if evidence.answer is None or evidence.answer.is_blank or "answer" in evidence.failures:
        return
    needs = plan.needs
    if evidence.shape == "fields" and not needs.isdisjoint(_COMPARE_FIELDS):
        needs |= {Need.AGREEMENTS}  # they say which field is disputed
    missing = [k for k in collectors_for(needs) if k.is_missing(evidence, draft.setup)]
    await _fetch_all(draft, missing)
    if draft.evidence.unfinished and not any(k.makes in draft.evidence.failures for k in missing):
        draft.update(unfinished=None)


def comparable(evidence: Evidence, resources: Resources, *, anew: bool = False) -> Evidence:
    """`evidence` with each reply in the form in which it is compared, and with its parts.

    A postprocessor always runs again, since it may have changed under the same name. Without
    one, the work of an earlier postprocessor stays, unless `anew` is set.
    """

    def prepared(reply: Generation) -> Generation:
        if len(reply.text) > MOST_ANSWER_CHARACTERS:
            raise Unscorable(f"an answer is longer than {MOST_ANSWER_CHARACTERS:,} characters")
        reply = without_calls_to(resources.unchecked_tools, reply)
        if reply.processed is not None and resources.postprocessor is None and not anew:
            return reply
        return ready_to_compare(reply, resources.postprocessor)

    answer = evidence.answer and prepared(evidence.answer)
    samples = tuple(map(prepared, evidence.samples))
    if answer is not evidence.answer or not all(map(operator.is_, samples, evidence.samples)):
        evidence = evidence.replace(answer=answer, samples=samples)
    return with_read_peers(with_parts(evidence, resources), resources, prepared)


async def _fetch_all(draft: Draft, kinds: list[Collector]) -> None:
    """Independent kinds of evidence are fetched concurrently."""
    done = {kind: asyncio.Event() for kind in kinds}

    async def in_turn(place: int, kind: Collector) -> None:
        for earlier in kinds[:place]:
            shares_model = kind.local_model and kind.local_model == earlier.local_model
            if shares_model or earlier.makes in prerequisites(kind.makes):
                await done[earlier].wait()
        if draft.evidence.can_have(kind.makes):
            await _fetch(draft, kind)
        done[kind].set()

    if kinds:
        await together(*(in_turn(place, kind) for place, kind in enumerate(kinds)))


async def _fetch(draft: Draft, kind: Collector) -> None:
    spent = draft.bill.usage
    try:
        piece = await kind.fetch(draft)
        key = key_in(draft.setup, kind) | inputs_key(kind, draft.evidence)
        draft.evidence = draft.evidence.with_piece(kind.makes, piece, key)
    except Unscorable as failure:
        draft.record(kind.makes, failure)
    except UQError:
        raise
    except Exception as error:  # a model's slip on one row must not cost that row its samples
        draft.record(kind.makes, Unscorable(describe(error)))
    else:
        draft.record(kind.makes, None)
        if draft.bill.usage is not spent:
            draft.keep()
