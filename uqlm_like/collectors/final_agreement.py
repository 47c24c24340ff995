"""How far a reference bears out a final answer, and which details beside it it disputes."""

from collections.abc import Sequence
from statistics import fmean

from uqlm_like.collectors.final_meaning import FinalMeanings
from uqlm_like.concurrency import together
from uqlm_like.evidence import Agreement, Generation, Relation, Span
from uqlm_like.parts.asking import Question
from uqlm_like.parts.candidates import new_words
from uqlm_like.parts.details import Details
from uqlm_like.parts.matching import settled
from uqlm_like.parts.statements import without_denials
from uqlm_like.parts.wording import stems_of, words_in

# These were set on the tuning rows of benchmarks/chat_answers.py.
_CREDIT_FOR_A_DISPUTED_MENTION = 0.35
_CREDIT_FOR_A_MENTION_OF_A_VALUE = 0.3
_CREDIT_FOR_AN_ENTAILED_SENTENCE = 0.8
_LEAST_OVERLAP_WORTH_ASKING = 0.15
_MOST_DETAILS_CHECKED = 3
_LEAST_CONTRADICTION = 0.8


async def final_agreements(
    meanings: FinalMeanings, answer: Generation, references: Sequence[Generation]
) -> list[Agreement]:
    """One for each reference. Equal references are compared once."""
    distinct = {(each.compared_text, each.final_answer): each for each in references}
    relations = await meanings.relations(answer, list(distinct.values()))
    pairs = zip(distinct.values(), relations, strict=True)
    found = await together(*(_agreement(meanings, answer, *pair) for pair in pairs))
    by_text = dict(zip(distinct, found, strict=True))
    return [by_text[each.compared_text, each.final_answer] for each in references]


def _share_in(text: str, other: str, question: Question) -> float:
    """The share of what `text` adds to the question that `other` has too."""
    wanted = {word.stem for word in new_words(text, question) or words_in(text)}
    return len(wanted & {word.stem for word in words_in(other)}) / max(1, len(wanted))


def _mutual(first: tuple[str, str], second: tuple[str, str], question: Question) -> float:
    """Of two (part, text) pairs, how much of each part the other's text has."""
    return (_share_in(first[0], second[1], question) + _share_in(second[0], first[1], question)) / 2


def _statement(reply: Generation) -> str:
    span = reply.parts and reply.parts.statement
    return reply.compared_text[slice(*span)] if span else reply.compared_text


async def _agreement(
    meanings: FinalMeanings, answer: Generation, reference: Generation, pair: Sequence[Relation]
) -> Agreement:
    assert answer.parts is not None
    if not reference.final_answer:
        return Agreement(support=0)
    if reference.compared_text == answer.compared_text:
        return Agreement(support=1, overlap=1)
    texts, question = (answer.compared_text, reference.compared_text), meanings.question
    overlap = _mutual((texts[0], texts[0]), (texts[1], texts[1]), question)
    if all(relation.entails for relation in pair):
        support = (pair[0].entailment + pair[1].entailment) / 2
    else:
        support = await _partial_support(meanings, answer, reference, pair)
    disputes = (
        await _disputes(meanings, *texts) if support > 0.5 and not answer.parts.is_worked else ()
    )
    return Agreement(support=support, overlap=overlap, disputes=disputes)


async def _partial_support(
    meanings: FinalMeanings, answer: Generation, reference: Generation, pair: Sequence[Relation]
) -> float:
    """The support of a reference whose final answer is not plainly the same.

    The two may still agree, since one may be more precise, or the wrong words may have been
    picked from a sentence. Each answer is then found in the other's text.
    """
    assert answer.parts is not None
    question, finals = meanings.question, (answer.final_answer or "", reference.final_answer or "")
    entailed = (pair[0].entailment + pair[1].entailment) / 2
    by_text = settled(*finals, question)
    is_ruled_out = by_text is not None and by_text.contradiction == 1
    if answer.parts.is_worked:  # working mentions much that is not its answer
        return entailed
    texts = (without_denials(answer.compared_text), without_denials(reference.compared_text))
    mentioned = _mutual((finals[0], texts[0]), (finals[1], texts[1]), question)
    said = (_statement(answer), _statement(reference))
    are_bare = all(len(s) <= len(final) + 2 for s, final in zip(said, finals, strict=True))
    if is_ruled_out:
        return 0 if are_bare else _CREDIT_FOR_A_MENTION_OF_A_VALUE * mentioned
    overlap = _mutual((said[0], said[0]), (said[1], said[1]), question)
    if not are_bare and max(mentioned, overlap) >= _LEAST_OVERLAP_WORTH_ASKING and said != finals:
        # A sentence seldom entails a longer one, and a contradiction shows in either direction.
        shorter, longer = sorted(said, key=len)
        pair = await meanings.between([(longer, shorter)])
        entailed = max(entailed, _CREDIT_FOR_AN_ENTAILED_SENTENCE * pair[0].entailment)
    undisputed = fmean(1 - _contradiction(relation) for relation in pair)
    # Sentences that contradict each other in the very same words have swapped or denied them.
    least = _CREDIT_FOR_A_DISPUTED_MENTION if overlap < 1 else 0
    return max(entailed, mentioned * (least + (1 - least) * undisputed))


def _contradiction(relation: Relation) -> float:
    """A model with two labels cannot tell contradiction from silence."""
    return 1 - relation.entailment if relation.contradiction is None else relation.contradiction


async def _disputes(meanings: FinalMeanings, answer: str, reference: str) -> tuple[Span, ...]:
    """The sentences of the answer that the reference contradicts."""
    if min(len(stems_of(text[:200])) for text in (answer, reference)) < 3:
        return ()
    own, other = (Details(text, meanings.question) for text in (answer, reference))
    rivalled = [
        (detail, rival)
        for detail, rival in zip(own.sentences, other.rivals(own), strict=True)
        if rival
    ][:_MOST_DETAILS_CHECKED]
    if not rivalled:
        return ()
    relations = await meanings.between([(rival, detail.text) for detail, rival in rivalled])
    return tuple(
        detail.span
        for (detail, _), relation in zip(rivalled, relations, strict=True)
        if _contradiction(relation) >= _LEAST_CONTRADICTION
    )
