"""Finding the sentences of a text that bear on a statement."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import NamedTuple

from uqlm_like.evidence import Claim
from uqlm_like.parts.claims import asserting, assertion_in, readings
from uqlm_like.parts.sentences import is_code, sentences, statement
from uqlm_like.parts.subjects import Reading, standing_alone, with_subjects
from uqlm_like.parts.terms import is_function_word
from uqlm_like.text import look_alike_key, words

LONGEST_READ_WHOLE = 300
"""In characters. NLI models are trained on sentences, and overlook a detail in more."""

_RANK = re.compile(r"\d+[.)]")
_ASKS_FOR_AN_ORDER = re.compile(
    r"\b(?:rank|order|sort|sequence|chronolog|step|stage|top\b|first|most|least|[a-z]{3,}est\b"
    r"|reihenfolge|ordre|orden)|排|顺序",
    re.IGNORECASE,
)
_STEM_LETTERS = 5
# A word in more sentences than this does not tell them apart.
_MOST_POSTINGS = 64


def stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] if word.isalpha() else word for word in words(text)}


class WordIndex:
    """Texts by the stems of their words."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.stems = list(map(stems, texts))
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, own in enumerate(self.stems):
            for stem in own:
                self._places[stem].append(place)

    def best_for(self, wanted: set[str], minor: Set[str] = frozenset()) -> int | None:
        """The place of the text with most of these stems, rare ones counting more.

        The `minor` ones only break ties.
        """
        gains: dict[int, float] = defaultdict(float)
        for stem in sorted(wanted):
            places = self._places.get(stem, [])
            weight = 1e-3 if stem in minor else 1
            for place in places[:_MOST_POSTINGS]:
                gains[place] += weight * math.log(1 + len(self.stems) / len(places))
        return max(sorted(gains), key=gains.__getitem__, default=None)


class Passage(NamedTuple):
    covered: float
    """The share of the statement's words that it has."""
    text: str


class Passages:
    """One answer, ready to be searched."""

    def __init__(self, text: str, question: str = "") -> None:
        self._text, self._question = text, question
        self.sentences = self._sentences()
        self.statements = self._statements()
        self._index = WordIndex(self.statements)
        self._blocks = {code: place for place, code in enumerate(filter(is_code, self.statements))}
        keys = list(map(look_alike_key, self.statements))
        self._place_of = dict(zip(keys, range(len(keys)), strict=True))
        self._neighbours: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for before, key, after in zip(["", *keys], keys, [*keys[1:], ""], strict=False):
            self._neighbours[key].add((before, after))

    def _sentences(self) -> Sequence[Claim]:
        return sentences(self._text)

    def _statements(self) -> list[str]:
        return [statement(sentence, self._text) for sentence in self.sentences]

    @property
    def _whole(self) -> str:
        return self._text

    def read(self, claims: Sequence[Claim]) -> list[Reading]:
        """These claims of the answer, in the form in which they are checked."""
        return [Reading.of(statement(claim, self._text)) for claim in claims]

    def _worth_finding(self, said: str) -> set[str]:
        """The stems for which a second sentence is read."""
        return stems(said)

    def closest_to(self, said: str) -> str:
        """The one sentence that has most of these words."""
        place = self._index.best_for(stems(said))
        return "" if place is None else self.statements[place]

    def bearing_on(self, said: str, source: "Passages") -> Passage:
        """The part of this answer against which to check what `source` said.

        That is the statement itself where the same words stand between the same neighbours.
        """
        if is_code(said):  # it must come at the same place among the blocks
            has_it = self._blocks.get(said) == source._blocks.get(said)
            return Passage(float(has_it), said if has_it else "")
        key = look_alike_key(said)
        same, wanted = self._place_of.get(key), stems(said)
        if same is not None and self._neighbours[key] == source._neighbours[key]:
            return Passage(1.0, said)
        if same is not None:  # "Yes." or "That is false." can mean anything
            places = list(range(max(0, same - 1), min(len(self.statements), same + 2)))
        else:
            first = self._index.best_for(wanted) or 0
            second = self._index.best_for(self._worth_finding(said) - self._index.stems[first])
            places = sorted({first, first if second is None else second})
        missed = wanted.difference(*(self._index.stems[place] for place in places))
        prose = [text for place in places if not is_code(text := self.statements[place])]
        passage = " ".join(prose)
        is_short = len(self._text) <= LONGEST_READ_WHOLE
        return Passage(1 - len(missed) / len(wanted), self._whole if is_short else passage)


class Assertions(Passages):
    """An answer without its pleasantries, and with names in the place of its pronouns."""

    def _sentences(self) -> Sequence[Claim]:
        found = sentences(self._text)
        return asserting(found) or found

    def _statements(self) -> list[str]:
        alone = standing_alone([assertion_in(s.text) or s.text for s in self.sentences])
        return list(map(self._under_its_leads, self.sentences, alone))

    @cached_property
    def _whole(self) -> str:
        """NLI models often take a pronoun for whomever the claim names, so it gets its name."""
        text = self._text
        read = zip(self.sentences, with_subjects(s.text for s in self.sentences), strict=True)
        for sentence, reading in reversed(list(read)):
            if not reading.rivals:
                start = sentence.start
                text = text[:start] + text[start:].replace(reading.original, reading.text, 1)
        return text

    def read(self, claims: Sequence[Claim]) -> list[Reading]:
        return [
            reading._replace(
                text=self._under_its_leads(claim, reading.text),
                original=self._under_its_leads(claim, reading.original),
            )
            for claim, reading in zip(claims, readings(claims, self._text), strict=True)
        ]

    def _worth_finding(self, said: str) -> set[str]:
        return stems(" ".join(word for word in words(said) if not is_function_word(word)))

    def _under_its_leads(self, claim: Claim, text: str) -> str:
        leads = claim.context
        if not _ASKS_FOR_AN_ORDER.search(self._question):  # a list's numbers then only count items
            leads = tuple(span for span in leads if not _RANK.fullmatch(self._text, *span))
        return statement(claim.replace(text=text, context=leads), self._text)
