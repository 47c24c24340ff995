"""Finding the part of a text that answers the question."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from uqlm_like.evidence import Span
from uqlm_like.parts.asking import Question
from uqlm_like.parts.candidates import best_candidate, new_words
from uqlm_like.parts.declining import declining_opening, refers_elsewhere
from uqlm_like.parts.language import NEGATION
from uqlm_like.parts.marks import enclosed_answer, labelled_answer
from uqlm_like.parts.options import Mention, mentions
from uqlm_like.parts.pleasantries import pleasant_opening
from uqlm_like.parts.sentences import sentences
from uqlm_like.parts.wording import stems_of, words_in

_MOST_WORDS_OF_A_BARE_ANSWER = 6
_SENTENCES_WEIGHED = 4
_CONCLUDES = re.compile(
    r"\W*(?:therefore|thus|hence|so\b(?! far)|in (?:conclusion|total)|this (?:means|gives|leaves)"
    r"|that (?:means|makes|leaves)|altogether|also(?= (?:ist|sind|hat|beträgt))|somit|daher|folglich"
    r"|donc|por lo tanto|因此|所以|综上)",
    re.IGNORECASE,
)
_PLANS = re.compile(
    r"\W*(?:to (?:find|determine|solve|calculate|figure|answer|work)|first,|step 1|let(?:'s| us| me)"
    r"|(?:we|i)(?: need to|'ll| will| know| are given| can)|zuerst|zunächst|首先)",
    re.IGNORECASE,
)
_AFTERTHOUGHT = re.compile(
    r"\W*(?:(?:let(?:'s| me| us)|to|we can) (?:double[- ])?(?:check|verify)|double[- ]check"
    r"|(?:check|verification|probe)\W*:|note\b|验)",
    re.IGNORECASE,
)
_DENIAL = re.compile(rf"{NEGATION.pattern}|\bNot\b|\bNOT\b|\bnon-$|\b(?:rather than|instead of)\b|不$")
_EQUATION = re.compile(r"[\w)%] ?= ?[-$\\(]*\d")
_CONTRAST = re.compile(
    r",? (?:but|although|though|whereas|while|rather than|instead of|unlike|and not|aber|obwohl)\b"
    r"|, (?:not|nicht)\b| \(not\b|;|，(?:而不是|不是|但)"
)
_CORRECTION = re.compile(r"\b(?:but(?: rather)?|sondern) |而是|[,;] (?=it(?:'s| is| was) )")
_YES_OR_NO = re.compile(
    r"\W*(yes|no|ja|nein|oui|non|sí|true|false|是的|不是|不可以|可以|不)(?=[*_]*(?:[,.!:;，。！\n]| [-\u2013\u2014]|\u2014|$))",
    re.IGNORECASE,
)
_WRAPPERS = {"**": "**", '"': '"', "\u201c": "\u201d", "`": "`", "$": "$", "\\(": "\\)", "*": "*"}
_HAS_A_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had|ist|sind|war|hat)\b|[是为=]|: ")


class Found(NamedTuple):
    answer: Span
    statement: Span
    """The sentence that gives the answer, up to where it turns to something else."""
    is_worked: bool = False
    """Whether the text before the answer is working, which may differ and still be right."""


def statements_in(text: str) -> list[Span]:
    """The sentences that assert something, each without an opening that does not."""
    found, has_declined = [], False
    for sentence in sentences(text):
        said = text[sentence.start : sentence.end]
        declined = declining_opening(said)
        has_declined |= declined > 0
        start = sentence.start + (declined or pleasant_opening(said))
        if start < sentence.end and not (has_declined and refers_elsewhere(text[start : sentence.end])):
            found.append((start, sentence.end))
    return found


def trimmed(text: str, span: Span) -> Span:
    """The span without spaces, a final stop, and the quotes or bold marks around it."""
    start, end = span
    for _ in range(4):
        inner = text[start:end]
        start += len(inner) - len(inner.lstrip())
        inner = inner.strip()
        inner = inner.rstrip(".,。，") or inner
        if inner.count("**") == 1:
            start += 2 * inner.startswith("**")
            inner = inner.removeprefix("**").removesuffix("**")
        for left, right in _WRAPPERS.items():
            body = inner[len(left) : -len(right)]
            if inner.startswith(left) and inner.endswith(right) and body.strip() and right not in body:
                start, inner = start + len(left), body
        end = start + len(inner)
    return (start, end) if start < end else span


def _is_bare(said: str, question: Question) -> bool:
    """Whether this is an answer alone, and no sentence around one."""
    words = words_in(said)
    if question.value_of(said) or len(words) <= 1:
        return True
    if len(words) > _MOST_WORDS_OF_A_BARE_ANSWER or _HAS_A_VERB.search(said):
        return False
    repeated = [w for w in words if w.stem in question.stems and w.text not in question.function_words]
    return len(repeated) < 2 or all(not word.text.islower() for word in repeated)


def affirmed(said: str, named: Sequence[Mention]) -> list[Mention]:
    """The mentions that no negation stands just before."""
    starts = [0, *(mention.end for mention in named)]
    leads = (said[max(start, m.start - 25) : m.start] for start, m in zip(starts, named, strict=False))
    return [
        mention
        for mention, lead in zip(named, leads, strict=True)
        if not _DENIAL.search(re.split(r"[,.;:] |\bbut\b", lead)[-1])
    ]


def _chosen_option(said: str, question: Question) -> Span | None:
    """Where a sentence names the one option that it does not deny."""
    named = affirmed(said, mentions(said, question.options, day_first=question.day_first))
    if len({mention.option for mention in named}) > 1:
        # The letter outweighs a value or word in the reason that is given for it.
        named = [m for m in named if said[m.start : m.end].strip("()[]")[-2:].strip() == m.option.letter]
    if len({mention.option for mention in named}) != 1:
        return None
    return named[0].start, named[0].end


def concluding_first(text: str, statements: Sequence[Span]) -> list[Span]:
    """The statements in order, except that a closing "Therefore, ..." comes first."""
    is_concluded = statements and _CONCLUDES.match(text, statements[-1][0])
    return [statements[-1], *statements[:-1]] if is_concluded else list(statements)


def main_clause(text: str, span: Span, question: Question) -> Span:
    """Of "It is Lima, not Quito" and "It is not Quito but Lima", the part that names Lima."""
    start, end = span
    turn = _CORRECTION.search(text, start, end)
    if turn and NEGATION.search(text, start, turn.start()):
        start = turn.end()
    for contrast in _CONTRAST.finditer(text, start, end):
        if new_words(text[start : contrast.start()], question):
            return start, contrast.start()
    return start, end


def _within(text: str, span: Span, question: Question, wanted: str | None, *, concludes: bool = False) -> tuple[float, Found]:
    """The answer in one sentence, and how likely it is to be one."""
    span = trimmed(text, span)
    if verdict := _YES_OR_NO.match(text[slice(*span)]):
        if wanted == "yes_or_no" or verdict.end() == span[1] - span[0]:
            return 9, Found((span[0] + verdict.start(1), span[0] + verdict.end(1)), span)
    statement = span if _EQUATION.search(text, *span) else main_clause(text, span, question)
    said, offset = text[slice(*statement)], statement[0]
    if question.value_of(text[slice(*span)]):
        return 9, Found(span, span)
    if question.options and (option := _chosen_option(said, question)):
        return 9, Found((offset + option[0], offset + option[1]), statement)
    if _is_bare(text[slice(*span)], question) and not (concludes and question.values_in(said)):
        return 4, Found(span, span)
    best = best_candidate(said, question, wanted, concludes=concludes)
    if best is None:
        return -3, Found(statement, statement)
    is_denied = NEGATION.search(said, 0, best.end) and not NEGATION.search(question.text)
    if wanted in ("explanation", "yes_or_no") or (is_denied and "=" not in said):
        return 0, Found(statement, statement)
    return best.weight, Found(trimmed(text, (offset + best.start, offset + best.end)), statement)


def _best(text: str, spans: Sequence[Span], question: Question, wanted: str | None, *, concludes: bool) -> Found:
    """The best answer in these sentences, of which each counts less than the one before."""
    asked = {stem for stem in question.stems if stem not in question.function_words}

    def weighed(place: int) -> tuple[float, Found]:
        weight, found = _within(text, spans[place], question, wanted, concludes=concludes)
        said = text[slice(*spans[place])]
        restated = len(asked & stems_of(said)) / max(1, len(asked))
        names_an_option = question.options and _chosen_option(text[slice(*found.answer)], question)
        weight = (6 if names_an_option else min(weight, 3)) + 2 * restated + 2 * bool(_CONCLUDES.match(said))
        is_aside = said.endswith(("?", ":", ":**")) or _AFTERTHOUGHT.match(said)
        return weight - (2.5 if concludes else 1.5) * place - 6 * bool(is_aside), found

    return max(map(weighed, range(len(spans))), key=lambda pair: pair[0])[1]


def _is_worked(text: str, statements: Sequence[Span], question: Question) -> bool:
    """Whether a text reasons its way to the answer, where a chat answer starts with it."""
    if len(statements) < 2:
        return False
    if _EQUATION.search(text) or _PLANS.match(text) or _PLANS.match(text, statements[0][0]):
        return True
    if any(_CONCLUDES.match(text, start) for start, _ in statements[-2:]):
        return True
    return question.wanted == "number" and len(question.values) > 1


def _before_the_check(text: str, statements: Sequence[Span]) -> Sequence[Span]:
    """Working may end by checking its result, and then the last number is not the answer."""
    if _CONCLUDES.match(text, statements[-1][0]):
        return statements
    line_starts = (found.end() for found in re.finditer(r"\n", text[: statements[-1][0]]))
    checks = (s for s in line_starts if s > len(text) / 2 and _AFTERTHOUGHT.match(text, s, s + 60))
    end = next(checks, len(text))
    return [span for span in statements if span[0] < end] or statements


def _ends_in_a_number(text: str, last: Span, question: Question) -> bool:
    given = {value.amount for value in question.values}
    return any(value.amount not in given for value in question.values_in(text[slice(*last)]))


def find_final_answer(
    text: str, statements: Sequence[Span], question: Question, wanted: str | None
) -> Found | None:
    """The answer in a text: the one that is marked, else its conclusion, else its lead."""
    if enclosed := enclosed_answer(text):
        inner = trimmed(text, enclosed)
        found = Found(inner, inner)
        if len(words_in(text[slice(*inner)])) > _MOST_WORDS_OF_A_BARE_ANSWER:
            if _HAS_A_VERB.search(text, *inner):
                found = _within(text, inner, question, wanted)[1]
        return found._replace(is_worked=True)
    if not statements:
        return None
    if labelled := labelled_answer(text):
        ends = (end for _, end in statements if end > labelled[0] + 4)
        found = _within(text, (labelled[0], min(labelled[1], next(ends, labelled[1]))), question, wanted)[1]
        return found._replace(is_worked=labelled[0] > statements[0][1])
    if wanted == "yes_or_no" and _YES_OR_NO.match(text[slice(*statements[0])]):
        return _within(text, statements[0], question, wanted)[1]
    if _is_worked(text, statements, question):
        last = _before_the_check(text, statements)[: -_SENTENCES_WEIGHED - 1 : -1]
        wanted = "number" if wanted in (None, "thing") and len(question.values) > 1 and not question.options and _ends_in_a_number(text, last[0], question) else wanted
        return _best(text, last, question, wanted, concludes=True)._replace(is_worked=True)
    return _best(text, statements[:_SENTENCES_WEIGHED], question, wanted, concludes=False)
