"""Comparing JSON, tool calls and code. A model is asked only about free text that matters."""

from collections.abc import Iterable, Sequence

from uqlm_like.collectors.meaning import Comparer, Meanings, Pair
from uqlm_like.errors import Unscorable
from uqlm_like.evidence import DIFFERENT, SAME, Agreement, Generation, Relation
from uqlm_like.parts.field_comparison import FieldComparison
from uqlm_like.parts.fields import AnswerFields
from uqlm_like.parts.free_text import TextPair
from uqlm_like.parts.structure import readable_structure


class FieldMeanings(Meanings):
    """`Meanings` in which a reply entails another if it bears out each field that counts there."""

    def __init__(self, comparer: Comparer, prompt: str) -> None:
        super().__init__(comparer, prompt)
        self._prompt = prompt
        self._fields: dict[str, AnswerFields | None] = {}
        self._comparisons: dict[Pair, FieldComparison] = {}
        self._text_relations: dict[TextPair, Relation] = {}

    async def agreements(
        self, answer: Generation, references: Sequence[Generation]
    ) -> list[Agreement]:
        """For each reference, the fields in which it differs from the answer."""
        own = self._key(answer)
        if (fields := self._fields_of(own)) is None:
            raise Unscorable("the answer has no fields")
        comparisons = [self._comparison(self._key(other), own, fields) for other in references]
        fields.check_wanted(path for each in comparisons for path in each.mismatches)
        await self._judge_texts(comparisons)
        return [comparison.agreement(self._text_relations) for comparison in comparisons]

    def _key(self, generation: Generation) -> str:
        # The text has digits that the processed form rounds away.
        key = "" if generation.is_blank else f"{generation.text}\0{generation.processed or ''}"
        self._first_seen.setdefault(key, generation)
        return key

    def _parts(self, pair: Pair) -> list[Pair]:
        return [pair]

    async def _learn(self, pairs: Iterable[Pair]) -> None:
        undecided = {}
        for pair in set(pairs) - self._known.keys():
            self._known[pair] = SAME if pair[0] == pair[1] else DIFFERENT
            if pair[0] != pair[1] and (fields := self._fields_of(pair[1])):
                comparison = self._comparison(*pair, fields)
                if not comparison.is_disputed:
                    undecided[pair] = comparison
                    del self._known[pair]
        await self._judge_texts(undecided.values())
        for pair, comparison in undecided.items():
            agrees = comparison.agreement(self._text_relations).support
            self._known[pair] = SAME if agrees else DIFFERENT

    def _fields_of(self, key: str) -> AnswerFields | None:
        if key not in self._fields:
            reply = self._first_seen[key]
            self._fields[key] = AnswerFields.of(reply) if readable_structure(reply) else None
        return self._fields[key]

    def _comparison(self, reference: str, answer: str, fields: AnswerFields) -> FieldComparison:
        if (reference, answer) not in self._comparisons:
            comparison = FieldComparison(fields, self._first_seen[reference], self._prompt)
            self._comparisons[reference, answer] = comparison
        return self._comparisons[reference, answer]

    async def _judge_texts(self, comparisons: Iterable[FieldComparison]) -> None:
        wanted = {pair for comparison in comparisons for pair in comparison.text_pairs}
        if unknown := sorted(wanted - self._text_relations.keys()):
            # A field's text is no answer to the prompt, so the question would only add cost.
            relations = await self._comparer.relate("", unknown)
            self._text_relations.update(zip(unknown, relations, strict=True))
