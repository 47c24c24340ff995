"""Finding the parts of a row's replies, before anything is compared."""

import operator
from collections.abc import Sequence

from uqlm_like.collectors.base import collectors_for
from uqlm_like.collectors.claims import sentence_claims
from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.relations import comparer_of
from uqlm_like.collectors.setup import Resources
from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Evidence, Generation, Parts
from uqlm_like.parts.claims import asserting
from uqlm_like.parts.fields import field_parts
from uqlm_like.parts.labels import names_a_label
from uqlm_like.parts.shapes import parts_of
from uqlm_like.parts.standing_task import prompt_with_task

_LONGEST_PARAPHRASE = 600
_LEAST_ENTAILMENT = 0.8
# A label may be a topic, such as "Billing", or a quality, such as "positive".
_HYPOTHESES = ("This is about {}.", "It is {}.")
_NO_LABEL = Parts(shape="label")


def read_like(
    answer: Generation, references: Sequence[Generation], prompt: str, resources: Resources
) -> tuple[Generation, ...]:
    """Samples or other models' answers, each with its parts, in the shape that `answer` has."""
    distinct = {id(reference): reference for reference in references}
    read = {key: _read(each, prompt, resources, answer.parts) for key, each in distinct.items()}
    return tuple(read[id(reference)] for reference in references)


def _read(reply: Generation, prompt: str, resources: Resources, like: Parts | None) -> Generation:
    settings, parts = resources.settings, None
    if settings.compare == "auto":
        is_postprocessed = resources.postprocessor is not None or reply.processed is not None
        parts = parts_of(
            reply, prompt, settings.labels, like=like, is_postprocessed=is_postprocessed
        )
        if parts.shape == "fields":
            parts = field_parts(reply, settings.fields)
        if parts.shape == "open_ended" and like is None:
            claims = sentence_claims(reply)
            parts = parts.replace(claims=asserting(claims) or claims)
        if (
            settings.labels
            and parts == _NO_LABEL
            and _has_paraphrased_label(reply, settings.labels)
        ):
            return reply
    return reply if parts == reply.parts else reply.replace(parts=parts)


def _has_paraphrased_label(reply: Generation, labels: Sequence[str]) -> bool:
    return reply.parts is not None and reply.parts.answer is None and reply.parts.label in labels


def with_parts(evidence: Evidence, resources: Resources) -> Evidence:
    """`evidence` with the parts of each reply, or without any under compare="whole"."""
    if evidence.answer is None:
        return evidence
    prompt = prompt_with_task(evidence, resources.settings.system_prompt)
    answer = _read(evidence.answer, prompt, resources, None)
    samples = read_like(answer, evidence.samples, prompt, resources)
    if (answer.parts is None) != (evidence.answer.parts is None):
        for kind in collectors_for():
            if kind.compares_parts and evidence.piece(kind.makes) is not None:
                evidence = evidence.with_piece(kind.makes, None, None)
    if answer is evidence.answer and all(map(operator.is_, samples, evidence.samples)):
        return evidence
    return evidence.replace(answer=answer, samples=samples)


async def find_paraphrased_labels(draft: Draft) -> None:
    """Give a label to each of the row's replies that means one without naming it."""
    evidence = draft.evidence
    if evidence.answer is None or evidence.shape != "label":
        return
    peers = dict(evidence.peers or {})
    try:
        replies = await with_paraphrased_labels(draft, [evidence.answer, *evidence.samples])
        for name, peer in peers.items():
            if peer.reply and peer.has_answered:
                [reply] = await with_paraphrased_labels(draft, [peer.reply])
                peers[name] = peer.replace(reply=reply)
    except Unscorable as failure:
        draft.record("answer", failure)
    else:
        draft.update(answer=replies[0], samples=replies[1:], peers=peers or None)


async def _entailed_label(draft: Draft, text: str, labels: Sequence[str]) -> str | None:
    for wording in _HYPOTHESES:
        pairs = [(text[:_LONGEST_PARAPHRASE], wording.format(label)) for label in labels]
        judged = zip(labels, await (await comparer_of(draft)).relate("", pairs), strict=True)
        if entailed := [label for label, found in judged if found.entailment >= _LEAST_ENTAILMENT]:
            return entailed[0] if len(entailed) == 1 else None
    return None


async def with_paraphrased_labels(
    draft: Draft, replies: Sequence[Generation]
) -> tuple[Generation, ...]:
    """These replies, where one that names no label has the label that it entails, if just one."""
    labels = draft.setup.settings.labels

    async def labelled(reply: Generation) -> Generation:
        text = reply.compared_text.strip()
        if reply.parts != _NO_LABEL or names_a_label(text, labels):
            return reply
        if text not in draft.paraphrased_labels:
            draft.paraphrased_labels[text] = await _entailed_label(draft, text, labels)
        return reply.replace(parts=Parts(shape="label", label=draft.paraphrased_labels[text]))

    return tuple([await labelled(reply) for reply in replies])
