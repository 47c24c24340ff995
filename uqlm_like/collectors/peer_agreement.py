"""Comparing the answer with its peers' answers, as it is compared with its samples."""

from collections.abc import Callable
from typing import Any

from uqlm_like.collectors.agreement import agreements
from uqlm_like.collectors.base import collector
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.reading import read_like
from uqlm_like.collectors.relations import NLICollector, meanings_of
from uqlm_like.collectors.setup import Resources
from uqlm_like.errors import Unscorable, describe
from uqlm_like.evidence import Agreement, Evidence, Generation, PeerAnswer, Relation
from uqlm_like.llm.answer_format import in_form_of
from uqlm_like.needs import Need
from uqlm_like.parts.shapes import parts_of
from uqlm_like.parts.standing_task import prompt_with_task


def with_read_peers(
    evidence: Evidence, resources: Resources, prepared: Callable[[Generation], Generation]
) -> Evidence:
    """`evidence` with each peer's answer read as a sample is, and marked if it is no answer."""
    answer = evidence.answer
    if answer is None or not evidence.peers:
        return evidence
    prompt = prompt_with_task(evidence, resources.settings.system_prompt)

    def read(peer: PeerAnswer) -> PeerAnswer:
        if peer.reply is None:
            return peer
        reply = in_form_of(answer, peer.reply)
        try:
            [reply] = read_like(answer, [prepared(reply)], prompt, resources)
        except Unscorable as failure:
            return peer.replace(failure=describe(failure), declined=False)
        declined = _declines(reply, prompt, resources)
        return peer.replace(reply=reply, declined=declined, failure=_fault(reply, declined))

    return evidence.replace(peers={name: read(peer) for name, peer in evidence.peers.items()})


def _declines(reply: Generation, prompt: str, resources: Resources) -> bool:
    if reply.refused or reply.is_tool_call:
        return reply.refused
    parts = reply.parts
    # These were read for their value, and not for whether they give one.
    if parts is None or parts.shape == "fields" or reply.processed is not None:
        parts = parts_of(Generation(text=reply.text), prompt, resources.settings.labels)
    return parts.shape == "declined"


def _fault(reply: Generation, declined: bool) -> str | None:
    """Why a reply says nothing for or against the answer."""
    if declined or reply.why_unfinished:
        return None if declined else reply.why_unfinished
    if reply.truncated and (reply.is_blank or (reply.parts and reply.parts.shape == "no_answer")):
        return "its reply was cut off by the token limit before its answer"
    return "its answer is empty" if reply.is_blank else None


class _PeerCollector(NLICollector):
    def inputs(self, evidence: Evidence) -> list[Any]:
        replies = evidence.peer_replies.items()
        return [*super().inputs(evidence), [(n, r.compared_text, r.parts) for n, r in replies]]


@collector
class PeerAgreements(_PeerCollector):
    makes = Need.PEER_AGREEMENTS
    compares_parts = True

    async def fetch(self, draft: Draft) -> dict[str, Agreement]:
        evidence, replies = draft.evidence, draft.evidence.peer_replies
        references = list(replies.values())
        if not references:
            return {}
        if evidence.shape:
            return dict(zip(replies, await agreements(draft, references), strict=True))
        table = await (await meanings_of(draft)).relations(evidence.response, references)
        return {
            name: Agreement(support=(forth.entailment + back.entailment) / 2)
            for name, (forth, back) in zip(replies, table, strict=True)
        }


@collector
class PeerSupport(_PeerCollector):
    makes = Need.PEER_SUPPORT

    async def fetch(self, draft: Draft) -> dict[str, tuple[Relation, ...]]:
        evidence, replies = draft.evidence, draft.evidence.peer_replies
        meanings = await meanings_of(draft)
        table = await meanings.support(
            evidence.response, evidence.claims or (), [*replies.values()]
        )
        return {name: tuple(row[place] for row in table) for place, name in enumerate(replies)}
