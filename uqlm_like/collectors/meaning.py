"""Comparing the meanings of one prompt's answers, with as few model calls as possible."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

from uqlm_like.evidence import DIFFERENT, SAME, Claim, Clusters, Generation, Relation, Table
from uqlm_like.parts.options import option_named, options_in
from uqlm_like.parts.passages import LONGEST_READ_WHOLE, Passages
from uqlm_like.parts.question import question_in
from uqlm_like.parts.sentences import is_code
from uqlm_like.parts.subjects import Reading
from uqlm_like.text import bare_number, is_unfenced_code, words

Pair = tuple[str, str]
"""The identities of a premise and a hypothesis."""


@runtime_checkable
class Comparer(Protocol):
    """Anything that judges entailment: an NLI model, an LLM, or your own."""

    async def relate(self, question: str, pairs: Sequence[tuple[str, str]]) -> list[Relation]:
        """For each (premise, hypothesis) pair of answers to `question`, their relation."""
        ...


class Meanings:
    """The comparisons of one prompt. No pair is put to the comparer twice.

    Unless the comparer `reads_whole` answers, a long one is entailed only if each of its
    sentences is, by the passage of the other that bears on it.
    """

    def __init__(
        self,
        comparer: Comparer,
        prompt: str,
        *,
        reads_whole: bool = False,
        passages: type[Passages] = Passages,
    ) -> None:
        self._comparer, self._reads_whole, self._index = comparer, reads_whole, passages
        self._question = question_in(prompt)
        self._options = options_in(prompt)
        self._first_seen: dict[str, Generation] = {}
        self._indexed: dict[str, Passages] = {}
        self._known: dict[Pair, Relation] = {}

    async def clusters(self, answer: Generation, samples: Sequence[Generation]) -> Clusters:
        """Each sample joins the first cluster whose founder it matches; so does the answer.

        Going founder by founder gives the same clusters as going sample by sample, and lets
        each step's pairs share a batch.
        """
        *sample_keys, answer_key = map(self._key, [*samples, answer])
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

    async def relations(self, answer: Generation, samples: Sequence[Generation]) -> Table:
        """For each sample: sample to answer, and answer to sample."""
        *keys, answer_key = map(self._key, [*samples, answer])
        return await self._table([[(key, answer_key), (answer_key, key)] for key in keys])

    async def among(self, samples: Sequence[Generation]) -> Table:
        """For each sample as premise, each sample as hypothesis."""
        keys = list(map(self._key, samples))
        return await self._table([[(premise, key) for key in keys] for premise in keys])

    async def support(
        self, answer: Generation, claims: Sequence[Claim], samples: Sequence[Generation]
    ) -> Table:
        """For each claim, how each sample bears on it."""
        *keys, answer_key = map(self._key, [*samples, answer])

        def pair(sample: str, said: Reading) -> Pair:
            if sample == answer_key or not self._are_prose(sample, answer_key):
                return sample, answer_key
            return self._against_passage(sample, answer_key, said)[1]

        statements = self._index(answer.compared_text, self._question).read(claims)
        rows = [[pair(key, said) for key in keys] for said in statements]
        await self._learn(itertools.chain(*rows))
        return tuple(tuple(map(self._known.__getitem__, row)) for row in rows)

    def _key(self, generation: Generation) -> str:
        key = generation.identity
        self._first_seen.setdefault(key, generation)
        return key

    def _text(self, key: str) -> str:
        return self._first_seen[key].compared_text.strip()

    def _passages(self, key: str) -> Passages:
        if key not in self._indexed:
            self._indexed[key] = self._index(self._text(key), self._question)
        return self._indexed[key]

    def _against_passage(self, premise: str, source: str, said: Reading) -> tuple[float, Pair]:
        own = self._passages(premise)
        covered, passage = own.bearing_on(said.text, self._passages(source))
        closest = own.closest_to(said.original) if said.rivals else ""
        hypothesis = Generation(text=said.against(closest))
        return covered, (self._key(Generation(text=passage)), self._key(hypothesis))

    def _parts(self, pair: Pair) -> list[Pair]:
        """The pairs that must all hold for this one to, with the least likely first."""
        is_plain = max(map(len, pair)) <= LONGEST_READ_WHOLE and "```" not in pair[1]
        if self._reads_whole or is_plain or pair[0] == pair[1] or not self._are_prose(*pair):
            return [pair]
        if is_unfenced_code(pair[1]):
            return [pair]
        own = self._passages(pair[1])
        statements = own.read(own.sentences)
        return [part for _, part in sorted(self._against_passage(*pair, s) for s in statements)]

    async def _table(self, rows: list[list[Pair]]) -> Table:
        parts = {pair: self._parts(pair) for pair in dict.fromkeys(itertools.chain(*rows))}
        await self._learn(itertools.chain(*parts.values()))
        whole = {pair: _all_of([self._known[part] for part in own]) for pair, own in parts.items()}
        return tuple(tuple(map(whole.__getitem__, row)) for row in rows)

    async def _matching(self, founder: str, others: list[str]) -> list[str]:
        # A short answer seldom entails a longer one, so that direction settles most pairs alone.
        pairs = {
            key: (key, founder) if (len(key), key) < (len(founder), founder) else (founder, key)
            for key in others
        }
        for _direction in range(2):
            parts = {key: self._parts(pair) for key, pair in pairs.items()}
            for step in (slice(1), slice(1, None)):
                await self._learn(part for own in parts.values() for part in own[step])
                parts = {
                    key: own
                    for key, own in parts.items()
                    if all(self._known[part].entails for part in own[step])
                }
            pairs = {key: (pairs[key][1], pairs[key][0]) for key in parts}
        return list(pairs)

    async def _learn(self, pairs: Iterable[Pair]) -> None:
        unknown = []
        for pair in dict.fromkeys(pairs):
            if pair not in self._known:
                if obvious := self._obvious(*pair):
                    self._known[pair] = obvious
                else:
                    unknown.append(pair)
        for question, group in itertools.groupby(sorted(unknown, key=self._lead), self._lead):
            asked = list(group)
            texts = [(self._text(first), self._text(second)) for first, second in asked]
            relations = await self._comparer.relate(question, texts)
            self._known.update(zip(asked, relations, strict=True))

    def _lead(self, pair: Pair) -> str:
        """The question, unless it has the hypothesis in it and so would entail it by itself."""
        is_given_away = f" {' '.join(words(pair[1]))} " in f" {' '.join(words(self._question))} "
        return "" if is_given_away and not self._reads_whole else self._question

    def _are_prose(self, *keys: str) -> bool:
        return all(key and not self._first_seen[key].structured for key in keys)

    def _obvious(self, first: str, second: str) -> Relation | None:
        """The relation where no model is needed, or where an NLI model is known to slip."""
        if first == second:
            return SAME
        # Keys keep case only where it is the meaning.
        if not self._are_prose(first, second) or first.lower() == second.lower():
            return DIFFERENT
        # An NLI model cannot tell what code does, so a block agrees only with an equal one.
        if (is_code(second) or is_unfenced_code(second)) and not self._reads_whole:
            return DIFFERENT
        options = {option_named(self._text(key), self._options) for key in (first, second)}
        if None not in options and len(options) == 2:
            return DIFFERENT
        numbers = {bare_number(first), bare_number(second)}
        return DIFFERENT if None not in numbers and len(numbers) == 2 else None


def _all_of(parts: Sequence[Relation]) -> Relation:
    """A text is as entailed as its weakest sentence, and as contradicted as its worst."""
    if len(parts) == 1:
        return parts[0]
    contradictions = [part.contradiction for part in parts if part.contradiction is not None]
    return Relation(
        entails=all(part.entails for part in parts),
        entailment=min(part.entailment for part in parts),
        contradiction=max(contradictions) if len(contradictions) == len(parts) else None,
    )
