"""Source documents as facts, and the search for those that bear on a claim."""

import functools
import heapq
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple

from uqlm_like.parts.records import Fact, facts_of, in_words
from uqlm_like.parts.sentences import is_code, sentences
from uqlm_like.parts.subjects import standing_alone
from uqlm_like.parts.tables import data_in
from uqlm_like.parts.terms import compounds, is_number, terms, terms_in_order

# Text from a PDF or a web page breaks its lines inside sentences.
_WRAPPED_LINE = re.compile(
    r"(?<=[\w,])[ ]?\r?\n(?=[a-z]+\b(?![:.)]))|(?<=[^\n|#*:]{50}[a-z,])[ ]?\r?\n(?=\w)(?!\d+[.)] )"
)
_ABBREVIATION = re.compile(r"\b[A-Z]{2,5}\b|\b(?:[A-Z]\.){2,5}|\b[A-Z][a-z]{1,3}\.(?= [A-Z])")
_LONG_NAME = re.compile(r"\b[A-Z][a-z]+(?: (?:of |and )?[A-Z][a-z]+){1,5}")
_LONGEST_LEAD = 160
_MOST_FACTS = 5
_NEIGHBOURS = 2
_CANDIDATES = 24
# In bytes, which follow tokens across scripts more closely than characters do.
_PASSAGE_SIZE = 600
_WIDE_PASSAGE_SIZE = 900


def facts_in(text: str) -> Iterator[Fact]:
    """A document's sentences, with its tables and JSON written out."""
    position = 0
    for value, start, end in data_in(text):
        before = list(_prose(text[position:start]))
        yield from before
        is_captioned = before and not before[-1].text.endswith((".", "!", "?", "`"))
        caption = before[-1].text.strip("*: ")[-_LONGEST_LEAD:] if is_captioned else ""
        try:
            facts = list(
                facts_in(value) if isinstance(value, str) else facts_of(value, "", caption)
            )
        except RecursionError:  # JSON that is nested hundreds deep
            facts = list(_prose(text[start:end]))
        yield from facts
        position = end
    yield from _prose(text[position:])


def _prose(text: str) -> Iterator[Fact]:
    text = _WRAPPED_LINE.sub(" ", text)
    found = []
    for sentence in sentences(text):
        lines = sentence.text.strip("`").splitlines() if is_code(sentence.text) else [sentence.text]
        found += [(line[:400], sentence.context) for line in lines if line.strip()]
    read = standing_alone([line for line, _ in found])
    for (line, context), own in zip(found, read, strict=True):
        lead = ": ".join(text[start:end].strip("*: ") for start, end in context)
        yield Fact(lead[-_LONGEST_LEAD:], in_words(own), line)


def initials_of(name: str) -> str:
    return "".join(word[0] for word in name.split() if word[0].isupper())


class _Entry(NamedTuple):
    fact: Fact
    terms: frozenset[str]
    pairs: frozenset[frozenset[str]]
    """Its neighbouring terms, which tell "4 stars" from a 4 and a star."""


def _pairs(ordered: Sequence[str]) -> frozenset[frozenset[str]]:
    return frozenset(map(frozenset, itertools.pairwise(ordered)))


@functools.lru_cache(maxsize=512)
def _prepared(text: str) -> tuple[tuple[_Entry, ...], frozenset[str]]:
    """A document's facts and the abbreviations that it has or implies."""
    entries = []
    for fact in facts_in(text):
        ordered = terms_in_order(fact.text)
        own = terms(fact.lead).union(ordered, compounds(fact.text))
        entries.append(_Entry(fact, own, _pairs(ordered)))
    short = {found.replace(".", "").upper() for found in _ABBREVIATION.findall(text)}
    return tuple(entries), frozenset(short.union(map(initials_of, _LONG_NAME.findall(text))))


class Excerpt(NamedTuple):
    """The facts against which a claim is checked."""

    document: int
    """The position of the document that has the most telling of them."""
    premise: str
    """As the NLI model reads them."""
    passage: str
    """As they stand in the documents."""
    facts: int


class Views(NamedTuple):
    """The excerpts that may bear a claim out."""

    cover: Excerpt
    """The facts that between them have most of the claim's terms."""
    wide: Excerpt
    """The best of them with its neighbours, and the fact that suits the question best, on which a
    claim in wholly other words may rest."""
    everything: Excerpt
    """Both of these, for a reader that is not misled."""
    asked: Excerpt | None
    """The facts that suit the question better than the claim's own does, if there are any."""


class Library:
    """The documents of one prompt, ready to be searched. Make one with `library_of`."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.abbreviations: set[str] = set()
        self._entries: list[_Entry] = []
        self._documents: list[int] = []
        self._places: dict[str, list[int]] = defaultdict(list)
        for document, text in enumerate(texts):
            entries, abbreviations = _prepared(text)
            self.abbreviations |= abbreviations
            self._entries += entries
            self._documents += [document] * len(entries)
        self._size = sum(len(entry.fact.text.encode()) for entry in self._entries)
        for place, entry in enumerate(self._entries):
            for term in entry.terms:
                self._places[term].append(place)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, term: str) -> bool:
        return term in self._places

    def views(self, claim: str, subject: str = "", question: str = "") -> Views:
        """The claim's `subject` only decides between facts that are otherwise alike."""
        asked_for = self._cover(terms_in_order(question), frozenset())[:1]
        wanted = terms_in_order(claim)
        chosen = self._cover(wanted, terms(subject)) or asked_for or [0]
        covered = frozenset[str]().union(*(self._entries[place].terms for place in chosen))
        numbered = self._cover(
            [t for t in wanted if is_number(t) and t not in covered], frozenset()
        )
        best = chosen[0]
        nearby = sorted(
            range(best - _NEIGHBOURS, best + _NEIGHBOURS + 1), key=lambda p: abs(p - best)
        )
        wide = [
            best,
            *numbered,
            *chosen[:2],
            *asked_for,
            *(p for p in nearby if self._same_document(p, best)),
        ]
        if self._size <= _WIDE_PASSAGE_SIZE:
            wide += range(len(self))
        closer = self._closer_to(terms(question), chosen, set(wanted))
        return Views(
            cover=self._excerpt(chosen, _PASSAGE_SIZE),
            wide=self._excerpt(wide, _WIDE_PASSAGE_SIZE),
            everything=self._excerpt([*chosen, *wide], 4 * _WIDE_PASSAGE_SIZE),
            asked=self._excerpt(closer, _PASSAGE_SIZE) if closer else None,
        )

    def _closer_to(self, question: Set[str], chosen: Sequence[int], claim: Set[str]) -> list[int]:
        """The facts with more of the question's terms than the one that has the claim's."""
        shared = Counter(place for term in sorted(question) for place in self._places.get(term, ()))
        answering = max(chosen, key=lambda p: len(self._entries[p].terms & (claim - question)))
        return [p for p, count in shared.most_common(_MOST_FACTS) if count > shared[answering]]

    def _same_document(self, place: int, other: int) -> bool:
        return 0 <= place < len(self) and self._documents[place] == self._documents[other]

    def _cover(self, ordered: Sequence[str], minor: Set[str]) -> list[int]:
        weights = {
            term: math.log(1 + len(self) / len(self._places[term])) * (0.3 if term in minor else 1)
            for term in ordered
            if term in self
        }
        pairs, uncovered = _pairs(ordered), set(weights)
        chosen: list[int] = []

        def gain(place: int) -> float:
            entry = self._entries[place]
            worth = {
                term: weight * (1 if term in uncovered else 0.2)
                for term, weight in weights.items()
                if term in entry.terms
            }
            together = math.fsum(min(worth[term] for term in pair) for pair in pairs & entry.pairs)
            return (sum(worth.values()) + together) / (1 + len(entry.terms) / 200)

        while len(chosen) < _MOST_FACTS:
            wanted = uncovered - minor if chosen else uncovered
            # Where the facts so far have another number, the claim's may be a wrong one. A fact
            # that adds only that number would make it look right.
            stated = (term for place in chosen for term in self._entries[place].terms)
            words = {term for term in wanted if not is_number(term)}
            if (words and not chosen) or any(is_number(t) and t not in weights for t in stated):
                wanted = words
            if not (candidates := self._candidates(wanted, weights)):
                break
            chosen.append(max(candidates, key=gain))
            uncovered -= self._entries[chosen[-1]].terms
        return chosen

    def _candidates(self, wanted: Set[str], weights: dict[str, float]) -> list[int]:
        """Of the facts with a wanted term, those with most of the query's."""
        totals = {place: 0.0 for term in sorted(wanted) for place in self._places[term]}
        for term, weight in weights.items():
            for place in self._places[term]:
                if place in totals:
                    totals[place] += weight * (1 if term in wanted else 0.2)
        return sorted(heapq.nlargest(_CANDIDATES, totals, key=totals.__getitem__))

    def _excerpt(self, places: Iterable[int], size: int) -> Excerpt:
        kept: list[int] = []
        for place in dict.fromkeys(places):
            length = len(self._entries[place].fact.text.encode())
            if not kept or length <= size:
                kept.append(place)
                size -= length
        premise: list[str] = []
        passage: list[str] = []
        previous = ""
        for place in sorted(kept):
            lead, text, original = self._entries[place].fact
            if passage and not (place - 1 in kept and self._same_document(place - 1, place)):
                passage.append("…")
            opening = f"{lead}: " if lead and lead != previous else ""
            premise.append(opening + text)
            passage.append(original or opening + text)
            previous = lead
        return Excerpt(self._documents[kept[0]], " ".join(premise), " ".join(passage), len(kept))


@functools.lru_cache(maxsize=16)
def library_of(texts: tuple[str, ...]) -> Library:
    """Prompts that share their documents share the work of preparing them."""
    return Library(texts)
