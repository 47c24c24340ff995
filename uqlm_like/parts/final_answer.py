"""Finding the part of a text that answers the question."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from uqlm_like.evidence import Span
from uqlm_like.parts.asking import Question
from uqlm_like.parts.choices import (
    chosen_option,
    concludes_with_a_choice,
    is_in_passing,
    option_set_apart,
    without_listed_options,
)
from uqlm_like.parts.formulas import formula_ending
from uqlm_like.parts.language import NEGATION
from uqlm_like.parts.marks import enclosed_answer, labelled_answer, several_unknowns
from uqlm_like.parts.statements import CONCLUDES, main_clause, trimmed
from uqlm_like.parts.verdicts import YES_OR_NO
from uqlm_like.parts.weighing import Sentence
from uqlm_like.parts.wording import stems_of, words_in

_MOST_WORDS_OF_A_BARE_ANSWER = 6
_SENTENCES_WEIGHED = 4
_LONGEST_SENTENCE = 600
# The weight of an answer that is an option or a value, of any other good one, and of none.
_CERTAIN, _GOOD, _MISSING = 6.0, 3.0, -3.0
_PLANS = re.compile(
    r"\W*(?:to (?:find|determine|solve|calculate|figure|answer|work)|first,|step 1"
    r"|let(?:'s| us| me) (?!know|help)|(?:we|i) (?:need to|are given)|we(?:'ll| will| know| can)"
    r"|zuerst|zunächst|首先)",
    re.IGNORECASE,
)
_CHECKS = re.compile(
    r"^[^\w\n]*(?:(?:let(?:'s| me| us)|to|we can) (?:double[- ])?(?:check|verify)|double[- ]check"
    r"|(?:check|verification|probe|confidence|explanation|tip|hint)\W*:|note\b|验"
    r"|for comparison|by the way|remember\b|keep in mind|now try)",
    re.IGNORECASE | re.MULTILINE,
)
_ASKS_FOR_A_TIME = re.compile(r"\b(?:how (?:long|old|soon)|when|time)\b", re.IGNORECASE)
_EQUATION = re.compile(r"[\w)%] ?= ?[-$\\(]*\d")
_HAS_A_VERB = re.compile(
    r"\b(?:is|are|was|were|has|have|had|would be|ist|sind|war|hat)\b|[是为=]|: "
    r"|^(?:It|That)['\u2019]s "
)


_PRONOUN_FIRST = re.compile(r"(?:He|She|It|They) [a-z]+ [^a-z]")
_SHORT_LIST = re.compile(
    r"(?:^[ \t]*(?:[-*\u2022]|\d\d?[.)]) +(?:[^\s:=]+ +){0,5}[^\s:=]+[ \t]*(?:\n+|\Z)){2,}",
    re.MULTILINE,
)


class Found(NamedTuple):
    answer: Span
    statement: Span
    """The sentence that gives the answer, up to where it turns to something else."""
    place: Literal["marked", "closing", "lead"] = "lead"
    weight: float = _GOOD

    @property
    def is_certain(self) -> bool:
        """Whether it is marked, or is an option, a bare value, or a yes or no."""
        return self.weight == _CERTAIN


def _is_bare(said: str, question: Question) -> bool:
    """Whether this is an answer alone, and no sentence around one."""
    words = words_in(said)
    is_a_sentence = _HAS_A_VERB.search(said) or _PRONOUN_FIRST.match(said)
    if len(words) > _MOST_WORDS_OF_A_BARE_ANSWER or is_a_sentence:
        return len(words) <= 1
    content = (word for word in words if word.text not in question.function_words)
    repeated = [word for word in content if word.stem in question.stems]
    if not any(word.text.islower() for word in repeated):
        return True
    return len(repeated) < 2 and (len(words) < 4 or repeated[0] == words[-1])


def _within(text: str, span: Span, question: Question, *, concludes: bool = False) -> Found:
    """The answer in one sentence."""
    span = trimmed(text, (span[0], min(span[1], span[0] + _LONGEST_SENTENCE)))
    whole, wanted = text[slice(*span)], question.wanted
    verdict = YES_OR_NO.match(whole)
    if verdict and wanted == "yes_or_no":
        return Found((span[0] + verdict.start(1), span[0] + verdict.end(1)), span, weight=_CERTAIN)
    if question.value_of(whole):
        return Found(span, span, weight=_CERTAIN)
    is_a_sum = _EQUATION.search(whole) and wanted != "yes_or_no"
    statement = span if is_a_sum else main_clause(text, span, question)
    said, offset = text[slice(*statement)], statement[0]
    if question.options and (option := chosen_option(said, question)):
        chosen = Found((offset + option.start, offset + option.end), statement, weight=_CERTAIN)
        if not (concludes and is_in_passing(said, option, question)):
            return chosen
        if not question.value_of(said[option.start : option.end]):
            return chosen._replace(weight=0)
        if len(question.values_in(said)) == 1:
            return chosen._replace(weight=_GOOD)
    if wanted not in ("yes_or_no", "text", "explanation") and (result := formula_ending(said)):
        return Found((offset + result[0], offset + result[1]), statement)
    if _is_bare(whole, question):
        is_counted = (
            concludes or wanted == "number" or question.reckons_a_date
        ) and question.values_in(said)
        if not is_counted:
            return Found(span, span)
    if concludes and wanted in (None, "thing") and question.is_a_problem and not question.options:
        values = question.values_in(said)
        if any(value.kind == "number" and value.amount not in question.givens for value in values):
            wanted = "number"
    best = Sentence(said, question, wanted, concludes=concludes).best()
    if best is None:
        return Found(statement, statement, weight=_MISSING)
    weight, (start, end) = best
    is_denied = NEGATION.search(said, 0, end) and not NEGATION.search(question.text)
    # Without the question's words, nothing shows which part of a sentence is the news.
    is_unguided = not question.content_stems and wanted in (None, "thing") and not concludes
    if (
        is_unguided
        or wanted in ("explanation", "yes_or_no", "text")
        or (is_denied and "=" not in said)
    ):
        return Found(statement, statement, weight=0)
    return Found(
        trimmed(text, (offset + start, offset + end)), statement, weight=min(weight, _GOOD)
    )


def _restated(said: str, question: Question) -> float:
    """The share of the question's words that a sentence repeats."""
    return len(question.content_stems & stems_of(said)) / max(1, len(question.content_stems))


def _highest_weight(text: str, span: Span, question: Question) -> float:
    """A bound on what `_within` can find, so that most sentences need not be weighed."""
    may_choose = question.options or question.wanted == "yes_or_no"
    is_a_value = question.value_of(text[slice(*trimmed(text, span))])
    return _CERTAIN if may_choose or is_a_value else _GOOD


def _lacks_a_new_date(said: str, question: Question) -> bool:
    if question.options and chosen_option(said, question):
        return False
    return all(v.kind == "number" or v.amount in question.givens for v in question.values_in(said))


def _changes_the_subject(text: str, span: Span, question: Question) -> bool:
    """Whether a sentence after the working is about something else, such as when to pay."""
    said = text[slice(*span)]
    if CONCLUDES.match(said) or "=" in said or "=" not in text[: span[0]]:
        return False
    # A result is in a unit that the question or the working has used.
    values, before = question.values_in(said), f"{question.text} {text[: span[0]][-600:]}"
    words = {each for each in stems_of(said) - question.function_stems if each.isalpha()}
    is_timed = all(value.unit and value.unit.dimension == "time" for value in values)
    is_unasked = is_timed and not _ASKS_FOR_A_TIME.search(question.text)
    return bool(values) and is_unasked and words.isdisjoint(stems_of(before))


def _is_an_exclamation(said: str, question: Question) -> bool:
    """Whether it is a remark such as "A classic!", where a name or value is wanted."""
    is_a_remark = said.endswith("!") and " " in said and said[1:].islower()
    wants_more = question.wanted in ("name", "number", "date")
    return is_a_remark and wants_more and not question.values_in(said) and len(said) < 30


def _best_of(text: str, spans: Sequence[Span], question: Question, *, concludes: bool) -> Found:
    """The best answer in these sentences, of which each counts less than the one before."""
    if len(spans) == 1:
        return _within(text, spans[0], question, concludes=concludes)
    best, most = None, 0.0
    for place, span in enumerate(spans[:_SENTENCES_WEIGHED]):
        said = text[slice(*span)]
        is_aside = said.endswith(("?", ":", ":**")) or bool(_CHECKS.match(said))
        standing = 2 * _restated(said, question) + 2 * bool(CONCLUDES.match(said)) - 6 * is_aside
        if concludes and question.wanted == "number" and not any(map(str.isdigit, said)):
            standing -= 3  # in such a sentence, "one" is seldom the result
        if concludes and question.reckons_a_date and _lacks_a_new_date(said, question):
            standing -= 4
        standing -= 4 * (concludes and place == 0 and _changes_the_subject(text, span, question))
        standing -= 4 * _is_an_exclamation(said, question)
        standing -= (2.5 if concludes else 1.5) * place
        if best is None or standing + _highest_weight(text, span, question) > most:
            found = _within(text, span, question, concludes=concludes)
            # For "who", a name in a later sentence beats a description in the first.
            standing -= 2 * (question.asks_who and text[slice(*found.answer)].islower())
            if best is None or standing + found.weight > most:
                best, most = found, standing + found.weight
    assert best is not None
    return best


def _states_the_result(first: str, later: Sequence[str], question: Question) -> bool:
    """Whether a text gives its result first and the working after it."""
    values = question.values_in(first)
    if question.reckons_a_date:
        values = [value for value in values if value.kind == "date"]
    if len(values) != 1 or values[0].amount in question.givens or "=" in first:
        return False
    if f"**{first[values[0].start : values[0].end]}" in first and "**" not in "".join(later):
        return not any(map(CONCLUDES.match, later))
    share = _restated(first, question)
    return all(
        _restated(said, question) < share / 2 and not CONCLUDES.match(said) for said in later
    )


def _is_worked(text: str, statements: Sequence[Span], question: Question) -> bool:
    """Whether a text reasons its way to the answer, where a chat answer starts with it."""
    if len(statements) < 2:
        return False
    first = text[slice(*trimmed(text, statements[0]))]
    if YES_OR_NO.match(first) or question.value_of(first):
        return False
    last = [text[slice(*span)] for span in statements[-2:]]
    if concludes_with_a_choice(last[-1], question):
        return True
    if _PLANS.match(text) or _PLANS.match(first) or YES_OR_NO.fullmatch(last[-1].rstrip(".*")):
        return True
    if _states_the_result(first, [text[slice(*span)] for span in statements[1:]], question):
        return False
    if _EQUATION.search(text):
        return True
    for said in filter(CONCLUDES.match, last):
        if question.is_a_problem or _restated(said, question) >= _restated(first, question):
            return True
    return question.is_a_problem and (
        question.wanted in ("number", "date") or bool(question.options)
    )


def _before_the_check(text: str, statements: Sequence[Span]) -> Sequence[Span]:
    """Working may end by checking its result, and then its last number is not the answer."""
    check = _CHECKS.search(text, len(text) // 2)
    if check is None or CONCLUDES.match(text, statements[-1][0]):
        return statements
    return [span for span in statements if span[0] < check.start()] or statements


def _as_list(text: str, listed: re.Match[str]) -> Found:
    span = (listed.start(), listed.start() + len(listed[0].rstrip()))
    return Found(span, span)


def _labels_no_result(
    text: str, span: Span, statements: Sequence[Span], question: Question
) -> bool:
    """Whether "Answer:" only heads the working, or "the answer is" only describes the result."""
    said = text[slice(*trimmed(text, span))]
    if not question.is_a_problem or question.wanted not in ("number", "date"):
        return False
    if question.options and chosen_option(said, question):
        return False
    if span[0] < statements[0][1]:
        is_a_heading = not text[: span[0]].rstrip("* ").endswith(" is") and len(said.split()) > 3
        return is_a_heading and _is_worked(text, statements, question)
    is_described = text[: span[0]].endswith(" is ") and said.islower() and " " in said
    return is_described and not question.values_in(said)


def _marked(text: str, statements: Sequence[Span], question: Question) -> Found | None:
    if unknowns := several_unknowns(text[: statements[-1][1]] if statements else text):
        is_the_result = not (_CHECKS.search(text) or question.options)
        if is_the_result and (enclosed_answer(text) or unknowns)[0] >= unknowns[0]:
            return Found(unknowns, unknowns)
    if enclosed := enclosed_answer(text):
        inner = trimmed(text, enclosed)
        if _HAS_A_VERB.search(text, *inner) and len(words_in(text[slice(*inner)])) > 2:
            return _within(text, inner, question, concludes=True)
        return Found(inner, inner)
    if statements and (labelled := labelled_answer(text)):
        start, line_end = labelled
        if _EQUATION.search(text, start, line_end) and _EQUATION.search(text, line_end):
            return None  # a step of the working, such as "Long answer: 5 * 3 = 15"
        if listed := _SHORT_LIST.match(text, text.rfind("\n", 0, start) + 1):
            return _as_list(text, listed)
        # The sentence must reach past an option's letter, as in "B. Lima".
        end = next((end for _, end in statements if end > start + 4), line_end)
        span = (start, min(end, line_end))
        if not _labels_no_result(text, span, statements, question):
            return _within(text, span, question)
    if option := option_set_apart(text, statements, question):
        return Found(option, option)
    return None


def find_final_answer(text: str, statements: Sequence[Span], question: Question) -> Found | None:
    """The answer in a text: the one that is marked, else its conclusion, else its lead."""
    if marked := _marked(text, statements, question):
        is_lead = len(statements) > 1 and marked.answer[0] < statements[0][1]
        return marked._replace(place="lead" if is_lead else "marked", weight=_CERTAIN)
    if not statements:
        return None
    if question.options:
        statements = without_listed_options(text, statements, question)
    if not _is_worked(text, statements, question):
        is_reckoned = question.reckons_a_date and len(statements) == 1
        lead = _best_of(text, statements, question, concludes=is_reckoned)
        listed = _SHORT_LIST.search(text, 0, _LONGEST_SENTENCE)
        is_in_a_list = listed and listed.start() <= lead.answer[0] < listed.end()
        return _as_list(text, listed) if listed and is_in_a_list else lead
    last = _before_the_check(text, statements)[::-1]
    return _best_of(text, last, question, concludes=True)._replace(place="closing")
