"""Finding the details of an answer on which a reference says something else.

A reference that leaves a detail out is no evidence against it. So a model is asked about a detail
only where a reference has a sentence on the same point that differs from it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from uqlm_like.evidence import Span
from uqlm_like.parts.asking import Question
from uqlm_like.parts.language import NEGATION
from uqlm_like.parts.sentences import sentences
from uqlm_like.parts.statements import statements_in
from uqlm_like.parts.values import Value, implies
from uqlm_like.parts.wording import stems_of

_MOST_SENTENCES = 12
_LEAST_LIKENESS = 0.5


class _Sentence(NamedTuple):
    span: Span
    text: str
    stems: frozenset[str]
    """Of its words other than values, function words and those of the question."""
    values: list[Value]
    is_negated: bool
    all_stems: frozenset[str]
    has_a_lead_in: bool


def _key(sentence: str) -> str:
    """What a line such as "Peru: Lima" is about."""
    return sentence.rpartition(":")[0].rpartition(": ")[2].strip("* ")


class Details:
    """The statements of one text, ready to be set against those of another."""

    def __init__(self, text: str, question: Question) -> None:
        leads = {claim.end: claim.context for claim in sentences(text)}
        self.sentences = [
            self._read(text, span, leads.get(span[1], ()), question)
            for span in statements_in(text)[:_MOST_SENTENCES]
        ]
        self._stems, self._function_stems = stems_of(text), question.function_stems
        self._values = [value for sentence in self.sentences for value in sentence.values]

    @staticmethod
    def _read(text: str, span: Span, leads: Sequence[Span], question: Question) -> _Sentence:
        # A lead-in, such as "These are myths:", may turn the sense of what stands under it.
        lead_ins = [lead for start, end in leads if (lead := text[start:end]).endswith(":")]
        said = rest = " ".join([*lead_ins[-1:], text[slice(*span)]])
        values = question.values_in(said)
        for value in reversed(values):
            rest = f"{rest[: value.start]} {rest[value.end :]}"
        stems = stems_of(NEGATION.sub(" ", rest)) - question.function_stems - question.stems
        return _Sentence(
            span, said, stems, values, bool(NEGATION.search(said)), stems_of(said), bool(lead_ins)
        )

    def _lacks(self, values: Sequence[Value]) -> list[Value]:
        return [v for v in values if not any(implies(v, o) or implies(o, v) for o in self._values)]

    def _likeness(self, detail: _Sentence, own: _Sentence, answer: "Details") -> float:
        """How far two sentences are on one point. It is 0 if nothing in them is at odds."""
        shared = len(detail.stems & own.stems)
        for stated in self._lacks(detail.values):
            for other in answer._lacks(own.values):
                dimensions = {value.unit and value.unit.dimension for value in (stated, other)}
                if len(dimensions) == 1 and (stated.kind == other.kind or shared):
                    # A price beside a price is on the same point, in whatever words.
                    shared += 1 + (stated.unit is not None)
                    return min(1, shared / (1 + min(len(detail.stems), len(own.stems))))
        is_reworded = detail.stems - self._stems and own.stems - answer._stems
        is_recast = detail.has_a_lead_in != own.has_a_lead_in
        is_recast &= own.text.endswith(detail.text) or detail.text.endswith(own.text)
        is_recast |= detail.all_stems == own.all_stems  # the same words, perhaps in swapped roles
        # One word for another counts even if both stand elsewhere, as options do.
        is_recast |= (
            len(detail.all_stems - own.all_stems) == len(own.all_stems - detail.all_stems) == 1
            and len(own.all_stems) > 3
            and (detail.all_stems ^ own.all_stems).isdisjoint(self._function_stems)
        )
        if not (is_reworded or is_recast or detail.is_negated != own.is_negated):
            return 0
        # "Sales rose by 5%" and "Sales fell by 5%" are one sentence but for a word.
        is_near_copy = is_recast or len(detail.all_stems ^ own.all_stems) <= 2 < len(own.all_stems)
        is_near_copy |= len(detail.all_stems) <= 4 and _key(detail.text) == _key(own.text) != ""
        return 1 if is_near_copy else 2 * shared / max(1, len(detail.stems) + len(own.stems))

    def rivals(self, answer: "Details") -> list[str | None]:
        """For each of the answer's sentences, the one here that may contradict it."""

        def rival(detail: _Sentence) -> str | None:
            if any(own.text == detail.text for own in self.sentences):
                return None
            ranked = ((self._likeness(detail, own, answer), own.text) for own in self.sentences)
            likeness, text = max(ranked, default=(0, None))
            return text if likeness >= _LEAST_LIKENESS else None

        return list(map(rival, answer.sentences))
