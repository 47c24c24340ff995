"""Cutting a text into sentences, and finding those that bear on a statement."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sentencex import get_sentence_boundaries

from uqlm_like.evidence import Claim
from uqlm_like.text import look_alike_key, words

LONGEST_READ_WHOLE = 300
"""In characters. NLI models are trained on sentences, and overlook a detail in more."""

# Models break lines between list items and headings, and not inside a sentence.
_LINE = re.compile(r"^[^\S\n]*(?:(?:[-*+\u2022>]|#{1,6}|\d{1,2}[.)]) +(?=\S))?(\S.*)", re.MULTILINE)
_PIECE = re.compile(
    r"\S(?:.{0,398}\S)?(?=\s*$)|\S.{199,398}[.;:,](?=\s)|\S.{0,398}\S(?=\s)|\S{1,400}"
)
_STEM_LETTERS = 5
# A word in more sentences than this does not tell them apart.
_MOST_POSTINGS = 64


def sentences(text: str) -> Iterator[Claim]:
    """The sentences, without list markers. One of over 400 characters comes in pieces."""
    for line in _LINE.finditer(text):
        for found in get_sentence_boundaries("en", line[1]):
            start, end = (line.start(1) + found[edge] for edge in ("start_index", "end_index"))
            for piece in _PIECE.finditer(text, start, end):
                yield Claim(text=piece[0], start=piece.start(), end=piece.end())


def stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] if word.isalpha() else word for word in words(text)}


class Passage(NamedTuple):
    covered: float
    """The share of the statement's words that it has."""
    text: str


class Passages:
    """The sentences of one text, indexed by their words."""

    def __init__(self, found: Iterable[Claim]) -> None:
        self.sentences = list(found)
        self._keys = {look_alike_key(sentence.text) for sentence in self.sentences}
        self._stems = [stems(sentence.text) for sentence in self.sentences]
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, own in enumerate(self._stems):
            for stem in own:
                self._places[stem].append(place)

    def best_for(self, wanted: set[str]) -> int | None:
        """The sentence with most of these stems, rare ones counting more."""
        gains: dict[int, float] = defaultdict(float)
        for stem in sorted(wanted):
            places = self._places.get(stem, [])
            for place in places[:_MOST_POSTINGS]:
                gains[place] += math.log(1 + len(self.sentences) / len(places))
        return max(sorted(gains), key=gains.__getitem__, default=None)

    def bearing_on(self, statement: str) -> Passage:
        """The sentence most like `statement`, and the one that has most of what that lacks."""
        if look_alike_key(statement) in self._keys:
            return Passage(1.0, statement)
        wanted = stems(statement)
        first = self.best_for(wanted) or 0
        second = self.best_for(wanted - self._stems[first])
        places = sorted({first, first if second is None else second})
        missed = wanted.difference(*(self._stems[place] for place in places))
        is_short = self.sentences[-1].end <= LONGEST_READ_WHOLE
        chosen = self.sentences if is_short else [self.sentences[place] for place in places]
        return Passage(1 - len(missed) / len(wanted), " ".join(s.text for s in chosen))
