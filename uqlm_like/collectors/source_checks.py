"""Checking an answer's statements against a library of documents."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from uqlm_like.collectors.meaning import Comparer
from uqlm_like.evidence import SAME, Relation, SourceCheck
from uqlm_like.parts.documents import Excerpt, Library, Views
from uqlm_like.parts.hypotheses import Statement
from uqlm_like.parts.language import NEGATION
from uqlm_like.parts.records import in_words
from uqlm_like.parts.sentences import is_code
from uqlm_like.parts.specifics import (
    has_names,
    inserted_terms,
    occurs_in,
    spelled_as_in,
    unfound_identifiers,
    unfound_names,
    unfound_values,
)
from uqlm_like.parts.terms import is_number, terms

_NEW_CLAUSE = re.compile(r"; |,? (?:and|but|so) (?=(?:we|you|it|they|s?he|there|I|that|the|a)\b)")
_UNSUPPORTED = Relation(entails=False, entailment=0.0, contradiction=0.0)


@dataclass
class _Case:
    """A statement, and the best that has been found for it so far."""

    statement: Statement
    lead: str
    views: Views
    excerpt: Excerpt
    relation: Relation | None = None

    @property
    def is_entailed(self) -> bool:
        return self.relation is not None and self.relation.entailment > 0.5

    @property
    def is_contradicted(self) -> bool:
        return self.relation is not None and (self.relation.contradiction or 0) > 0.5

    def consider(self, excerpt: Excerpt, relation: Relation) -> None:
        """A contradiction gives way only to an entailment, not to an excerpt that is silent."""
        to_beat = 0.5 if self.is_contradicted else self.relation.entailment if self.relation else -1
        if relation.entailment > to_beat:
            self.excerpt, self.relation = excerpt, relation


@dataclass(frozen=True)
class SourceChecker:
    """Checks the statements of one answer."""

    library: Library
    comparer: Comparer
    question: str
    language: str
    also_known: str = ""
    """Text whose names and identifiers the answer may repeat, such as the documents' metadata."""
    is_chat_model: bool = False
    """A chat model costs a request each time, is not misled by more to read, and can reckon."""

    async def check(self, statements: Sequence[Statement]) -> list[SourceCheck]:
        cases = list(map(self._open, statements))
        prose = [case for case in cases if case.relation is None]
        if self.is_chat_model:
            await self._look([(case, case.views.everything) for case in prose])
        else:
            await self._look([(case, case.views.cover) for case in prose])
            has_more = [c for c in prose if c.views.wide.premise != c.views.cover.premise]
            await self._look([(case, case.views.wide) for case in has_more if not case.is_entailed])
        return list(map(self._close, cases))

    def _open(self, statement: Statement) -> _Case:
        lead, reading = self._lead_of(statement), statement.reading
        views = self.library.views(lead + reading.text, reading.subject, self.question)
        case = _Case(statement, lead, views, views.cover)
        if is_code(reading.text):
            case.relation = SAME if self._has_code(reading.text) else _UNSUPPORTED
        elif statement.is_denied and not statement.is_explained and not self._found(reading.text):
            case.relation = _UNSUPPORTED  # NLI models take silence on a subject for a denial
        elif statement.is_explained and not statement.is_denied and self._names_another(case):
            case.relation = _UNSUPPORTED
        return case

    def _names_another(self, case: _Case) -> bool:
        """Whether the question names what the sources do not, where they name others.

        "We ship to Canada" is no reason for a yes to "Do you ship to Germany?".
        """
        unknown = unfound_names(case.statement.reading.text, self.library, self.language)
        return bool(unknown) and has_names(case.views.cover.premise)

    def _lead_of(self, statement: Statement) -> str:
        """What goes in front of a statement. A heading of the answer's own making only misleads."""
        return "".join(
            f"{lead} "
            for lead in statement.leads
            if statement.needs_leads
            or self._found(lead) == self._terms(lead)
            or any(map(is_number, self._terms(lead)))
        )

    def _terms(self, text: str) -> frozenset[str]:
        return terms(text, self.language)

    def _found(self, text: str) -> frozenset[str]:
        return frozenset(term for term in self._terms(text) if term in self.library)

    def _is_strange(self, clause: str) -> bool:
        return len(self._terms(clause)) > 1 and not self._found(clause)

    def _has_code(self, block: str) -> bool:
        """An NLI model cannot tell what code does, so each of its lines must be in a document."""
        lines = [line.strip() for line in block.splitlines()[1:]]
        wanted = [line for line in lines if not line.startswith(("```", "# ", "// "))]
        return all(occurs_in(line, self.library.texts) for line in filter(None, wanted))

    async def _look(self, looks: Sequence[tuple[_Case, Excerpt]]) -> None:
        pairs = [(seen.premise, self._hypothesis(case, seen.premise)) for case, seen in looks]
        relations = await self.comparer.relate("", pairs) if pairs else []
        for (case, excerpt), relation in zip(looks, relations, strict=True):
            case.consider(excerpt, _as_answered(case.statement, relation))

    def _hypothesis(self, case: _Case, premise: str) -> str:
        text = in_words(case.lead + case.statement.reading.against(case.views.cover.premise))
        return spelled_as_in(premise, text, self.language)

    def _close(self, case: _Case) -> SourceCheck:
        statement, text = case.statement, case.statement.reading.original
        text = "" if is_code(text) or statement.is_denied or statement.is_explained else text
        known = f"{self.question} {self.also_known}"
        values = unfound_identifiers(text, (known, *self.library.texts))
        names = unfound_names(text, self.library, self.language)
        text = in_words(text)
        if not self.is_chat_model:
            values += self._unfound_values(text, case)
        found = len(self._found(text))
        return SourceCheck(
            claim=statement.claim,
            document=case.excerpt.document,
            passage=case.excerpt.passage,
            relation=case.relation or _UNSUPPORTED,
            found_terms=found,
            missing_terms=len(self._terms(text)) - found,
            missing_values=values,
            missing_names=tuple(name for name in names if name not in known),
            has_strange_clause=any(map(self._is_strange, _NEW_CLAUSE.split(text)[1:])),
            has_insertion=any(
                term not in self.library and term not in terms(known)
                for term in inserted_terms(text, case.views.cover.premise, self.language)
            ),
            is_negated=NEGATION.search(text) is not None,
        )

    def _unfound_values(self, text: str, case: _Case) -> tuple[str, ...]:
        views = case.views
        passage, context = views.cover.premise, views.wide.premise
        if case.statement.is_bare and views.asked:
            # Asked about returns, "Two years" is wrong although the warranty lasts that long.
            passage, context = views.asked.premise, f"{passage} {context}"
        elif views.cover.facts > 1:  # which number belongs to which fact is for the comparer to see
            passage, context = f"{passage} {context}", ""
        # The user's own numbers may be repeated. The comparer must still bear them out.
        return unfound_values(text, f"{passage} {in_words(self.question)}", context, self.language)


def _as_answered(statement: Statement, relation: Relation) -> Relation:
    """The relation to a "Yes" or "No", from that to the question which it answers."""
    if not (statement.is_denied or statement.is_explained):
        return relation
    entailment = relation.entailment
    # A checker with two labels can only say that the question's statement is not supported.
    against = 1 - entailment if relation.contradiction is None else relation.contradiction
    if statement.is_denied:
        entailment, against = against, entailment
    if statement.is_explained:  # its reasons are checked by themselves
        entailment = 1 - against
    return Relation(entails=entailment > 0.5, entailment=entailment, contradiction=against)
