"""Comparing the meanings of one prompt's answers, with as few model calls as possible."""

import re
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from uqlm_like.evidence import DIFFERENT, SAME, Clusters, Generation, Relation
from uqlm_like.text import bare_number

_LONGEST_QUESTION = 240
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff1f])|\n")
_QUESTION_LABEL = re.compile(
    r"^(?:Q|Question|Problem|Input|User) ?\d*:", re.IGNORECASE | re.MULTILINE
)
_QUESTION_MARK = re.compile("[?\uff1f\u061f]")


@runtime_checkable
class Comparer(Protocol):
    """Anything that judges entailment: an NLI model, an LLM, or your own."""

    async def relate(self, question: str, pairs: Sequence[tuple[str, str]]) -> list[Relation]:
        """For each (premise, hypothesis) pair of answers to `question`, their relation."""
        ...


def question_in(prompt: str) -> str:
    """The part of a prompt to put in front of the answers that are compared.

    Context that both sides share drowns their difference and costs time, so a long prompt gives
    only its question: one near its end, else one near its start, else its last words.
    """
    prompt = prompt.strip()
    if len(prompt) <= _LONGEST_QUESTION:
        return prompt
    # In a few-shot prompt, only the last question is the one that was answered.
    *examples, last = _QUESTION_LABEL.split(prompt)
    if len(examples) > 1:
        return question_in(last)
    tail, head = prompt[-2 * _LONGEST_QUESTION :], prompt[:_LONGEST_QUESTION]
    for sentence in [*reversed(_SENTENCE_END.split(tail)), *_SENTENCE_END.split(head)]:
        if _QUESTION_MARK.search(sentence):
            return sentence.strip()[-_LONGEST_QUESTION:]
    ending = _SENTENCE_END.split(prompt[-_LONGEST_QUESTION:])
    return " ".join([part for part in ending if part.strip()][-2:])


class Meanings:
    """The comparisons of one prompt. No pair is put to the comparer twice."""

    def __init__(self, comparer: Comparer, prompt: str) -> None:
        self._comparer = comparer
        self._question = question_in(prompt)
        self._first_seen: dict[str, Generation] = {}
        self._known: dict[tuple[str, str], Relation] = {}

    async def clusters(self, answer: Generation, samples: Sequence[Generation]) -> Clusters:
        """Each sample joins the first cluster whose founder it matches; so does the answer.

        Going founder by founder gives the same clusters as going sample by sample, and lets
        each step's pairs share a batch.
        """
        *sample_keys, answer_key = self._register([*samples, answer])
        founders = set(sample_keys)
        unplaced = list(dict.fromkeys([*sample_keys, answer_key]))
        cluster_of: dict[str, int] = {}
        count = 0
        while unplaced and unplaced[0] in founders:
            founder, *others = unplaced
            cluster_of |= dict.fromkeys([founder, *await self._matching(founder, others)], count)
            unplaced = [key for key in others if key not in cluster_of]
            count += 1
        return Clusters(
            of_samples=tuple(cluster_of[key] for key in sample_keys),
            of_answer=cluster_of.get(answer_key),
        )

    async def relations(
        self, answer: Generation, samples: Sequence[Generation]
    ) -> tuple[tuple[Relation, Relation], ...]:
        """For each sample: sample to answer, and answer to sample."""
        *keys, answer_key = self._register([*samples, answer])
        both_ways = await self._relate(
            [pair for key in keys for pair in ((key, answer_key), (answer_key, key))]
        )
        return tuple(zip(both_ways[::2], both_ways[1::2], strict=True))

    def _register(self, generations: Sequence[Generation]) -> list[str]:
        keys = [generation.identity for generation in generations]
        for key, generation in zip(keys, generations, strict=True):
            self._first_seen.setdefault(key, generation)
        return keys

    async def _matching(self, founder: str, others: list[str]) -> list[str]:
        # A short answer seldom entails a longer one, so that direction settles most pairs alone.
        pairs = {
            key: (key, founder) if (len(key), key) < (len(founder), founder) else (founder, key)
            for key in others
        }
        for _direction in range(2):
            relations = await self._relate(list(pairs.values()))
            pairs = {
                key: (second, first)
                for (key, (first, second)), relation in zip(pairs.items(), relations, strict=True)
                if relation.entails
            }
        return list(pairs)

    async def _relate(self, pairs: list[tuple[str, str]]) -> list[Relation]:
        unknown = []
        for pair in dict.fromkeys(pairs):
            if pair not in self._known:
                if obvious := self._obvious(*pair):
                    self._known[pair] = obvious
                else:
                    unknown.append(pair)
        if unknown:
            texts = [(self._text(first), self._text(second)) for first, second in unknown]
            relations = await self._comparer.relate(self._question, texts)
            self._known.update(zip(unknown, relations, strict=True))
        return [self._known[pair] for pair in pairs]

    def _text(self, key: str) -> str:
        return self._first_seen[key].compared_text.strip()

    def _obvious(self, first: str, second: str) -> Relation | None:
        """The relation where no model is needed, or where an NLI model is known to slip."""
        if first == second:
            return SAME
        # Keys keep case only where it is the meaning.
        if not first or not second or first.lower() == second.lower():
            return DIFFERENT
        if self._first_seen[first].structured or self._first_seen[second].structured:
            return DIFFERENT
        numbers = {bare_number(first), bare_number(second)}
        return DIFFERENT if None not in numbers and len(numbers) == 2 else None
