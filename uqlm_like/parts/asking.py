"""What a prompt asks for: a number, a name, a choice, or a text with no single answer."""

import functools
import re
from dataclasses import dataclass
from typing import Literal

from uqlm_like.parts.language import FUNCTION_WORDS, language_of
from uqlm_like.parts.options import Option, options_in
from uqlm_like.parts.question import question_in
from uqlm_like.parts.values import Value, value_of, values_in
from uqlm_like.parts.wording import stem, stems_of

Wanted = Literal["number", "date", "name", "thing", "yes_or_no", "explanation", "text"]
"""An explanation may be one sentence that answers the question. A text never has a final answer."""

_START = r"(?:^|[.:!?,\n] *)(?:(?:please|now|briefly|(?:can|could|would) you) )*"
_WANTS: dict[Wanted, str] = {
    "text": rf"{_START}(?:write|compose|draft|summari[sz]e|describe|discuss|compare|rewrite|outline"
    r"|translate|tell (?:me|us) (?:\w+ )?(?:about|a\b)|(?:give|provide|create|generate)(?: me)?"
    r" (?:an? |some )(?:\w+ ){0,2}(?:bio|overview|summary|story|poem|essay|description|list|tips"
    r"|ideas|plan|recipe|advice)\w*|list|schreibe?|beschreibe?|erzähle?|fasse|übersetze)\b"
    r"|介绍|写一|描述|总结|翻译",
    "number": r"\bhow (?:many|much|old|long|far|tall|high|fast|big|large|deep|heavy|wide)\b"
    r"|\b(?:what|which)(?:'s| \w+)? (?:(?:the|a|his|her|their|its|your|my) )?(?:\w+ )?"
    r"(?:number|percent\w*"
    r"|age|sum|total|value|price|cost|population|probability|fraction|average|amount|speed|height"
    r"|length|distance|temperature|fee)\b(?! one| \d)|\b(?:calculate|compute|solve|berechne)\b"
    r"|\bwie (?:viel|alt|lang|hoch|weit|groß)|\bcombien|\bcuánt|多少|几[个岁天]|计算",
    "date": r"(?:^|[.,?] *|\b(?:since|until|and) )when\b(?![^?]*,)"
    r"|\b(?:what|which) (?:(?:is|was) the )?(?:year|date|decade|time)\b"
    r"|\bwhat(?:'s| is| was| will(?: be)?| would(?: be)?) (?:the|\w+'s) date\b|\bwelches datum"
    r"|\bwann\b|\bwelchem jahr|\bquand\b|\bcuándo|什么时候|哪一?[年天]|何时|几号|日期",
    "name": r"\b(?:who|whom|whose|where|wer|wen|wem|wo|qui|où|quién|dónde)\b|谁|哪里|哪儿",
    "explanation": rf"{_START}(?:explain|erkläre?)\b|\b(?:why|warum|wieso|pourquoi|por qué)\b"
    r"|\bhow (?:do|does|did|can|could|should|would|to|is|are|was|were)\b|\bwie (?:kann|funktion)"
    r"|\bwhat (?:happen|cause|should)|\bdifferences? between|\b(?:purpose|meaning|role|function"
    r"|significance|benefits|advantages|symptoms) of|\bmeans?\W*$|为什么|如何|怎么|解释",
    "thing": r"\b(?:what|which|welche\w?|was ist|quel(?:le)?|qué|cuál)\b|什么|哪"
    rf"|{_START}(?:name|classify|pick|choose|find|identify|convert|give|state|say|rate|label|nenne)\b",
    "yes_or_no": r"\byes or no\b|\btrue or false\b|吗|是否|"
    rf"{_START}(?:is|are|was|were|do|does|did|can|could|may|should|will|would|has|have|am|ist|sind"
    r"|kann|darf|hat|gibt)\b",
}
_PATTERNS = {wanted: re.compile(pattern, re.IGNORECASE) for wanted, pattern in _WANTS.items()}
_ABOUT_A_SUBJECT = re.compile(
    r"(?:[Ww]h(?:o|at) (?:is|was|are|were)|W(?:er|as) (?:ist|war)) (?:an? )?(?!the\b|d[aei][ser]\b)"
    r"(?:(?!(?:to|in|of|on)\b)[^\W\d][\w.'-]*(?: |\??$)){1,3}"
)
_ASKING = re.compile(r"(?:[^.?!\n。？！]|\.(?=\S)|(?<=\b[A-Z])\.|(?<=\b[A-Z][a-z])\.)+[?？]")
_FOCUS = re.compile(
    r"\b(?:which|what|how many|welche\w?)((?: (?!is|was|are|did|do)[\w-]+){1,2})", re.IGNORECASE
)
_DAY_FIRST = re.compile(r"\bDD[/.-]MM", re.IGNORECASE)
_IN_PERCENT = re.compile(r"percent|prozent|%|百分", re.IGNORECASE)
_NUMBERS_ARE_NAMES = re.compile(r"\b(?:version|release|section|paragraph)\b|版本", re.IGNORECASE)
_CASE_COUNTS = re.compile(
    r"\b(?:(?:upper|lower|camel|title|snake)[- ]?case|case[- ]sensitive|capitali[sz]\w+|password"
    r"|genotype|chemical (?:symbol|formula)|base64|regex)\b",
    re.IGNORECASE,
)
_ORDER_COUNTS = re.compile(
    r"\b(?:order|rank|sort|arrange|sequence|steps|top|reihenfolge|sortiere)|顺序|排", re.IGNORECASE
)
_RELATIVE_DAY = re.compile(
    r"\b(?:today|tomorrow|yesterday|ago|later|heute|morgen|gestern)\b|[今明昨]天", re.IGNORECASE
)
_NAMES_A_DATE = re.compile(r"\bdat(?:e|um)\b|几号|日期", re.IGNORECASE)
_ASKS_WHO = re.compile(r"\b(?:who|whom|wer|wen|wem)\b", re.IGNORECASE)
_SEVERAL_QUESTIONS = re.compile(
    r"\b(?:what|how|which|who|when|where|wie|was)\b[^?.\n]{1,150}(?:\?\s+(?:\(?\w[.)] )?|,? and )"
    r"(?:what|how|which|who|when|where|wie)\b[^?.\n]{0,150}\?\s*\Z"
    r"|\bwhat are (?:the|its|their) \w+ and (?:the )?\w+(?: of [^?.\n]{1,80})?\?\s*\Z",
    re.IGNORECASE,
)
_FUNCTION_STEMS = {language: frozenset(map(stem, own)) for language, own in FUNCTION_WORDS.items()}
_CHARACTERS_READ = 2000


@dataclass(frozen=True)
class Question:
    """What is known of a prompt before any answer is read."""

    text: str
    """The part of the prompt that asks."""
    language: str
    wanted: Wanted | None
    """None where the prompt is not seen to ask for anything."""
    options: tuple[Option, ...]
    stems: frozenset[str]
    """Of the words that ask. An answer repeats them, so they are not what it adds."""
    context_stems: frozenset[str]
    """Of the words around them, among which the answer may be."""
    focus: frozenset[str]
    """Of the words that say what kind of thing is asked for, as in "which Bond film"."""
    values: tuple[Value, ...]
    day_first: bool
    in_percent: bool
    numbers_are_names: bool
    """Version 3.10 is not version 3.1."""
    case_counts: bool
    order_counts: bool
    asks_who: bool
    asks_several: bool
    """Whether it has several parts, each with its own answer."""
    reckons_a_date: bool
    """Whether it asks for one date from another, such as tomorrow's from today's."""

    @property
    def function_words(self) -> frozenset[str]:
        return FUNCTION_WORDS[self.language]

    @property
    def function_stems(self) -> frozenset[str]:
        return _FUNCTION_STEMS[self.language]

    @property
    def content_stems(self) -> frozenset[str]:
        return frozenset(stem for stem in self.stems - self.function_stems if len(stem) > 1)

    @property
    def is_a_problem(self) -> bool:
        """Whether it gives figures to work with."""
        return len(self.values) > 1 or self.reckons_a_date

    @functools.cached_property
    def givens(self) -> frozenset[object]:
        """The amounts that it gives to work with. Those of its options are not among them."""
        listed = filter(None, (self.value_of(option.text) for option in self.options))
        return frozenset({value.amount for value in self.values} - {v.amount for v in listed})

    def values_in(self, text: str) -> list[Value]:
        return values_in(text, self.language, day_first=self.day_first)

    def value_of(self, text: str) -> Value | None:
        return value_of(text, self.language, day_first=self.day_first) or value_of(text)


def _wanted(asking: str) -> Wanted | None:
    """The first word that asks decides: "Which man, who lived here, ..." wants a thing."""
    found = {wanted: m for wanted, pattern in _PATTERNS.items() if (m := pattern.search(asking))}
    if _ABOUT_A_SUBJECT.fullmatch(asking) and "number" not in found:
        return "explanation"
    if len(found) > 1:  # "Can you tell me who won?" is no question of yes or no
        found.pop("yes_or_no", None)
    if "number" in found and found.keys() <= {"number", "name", "date"}:
        return "number"
    return min(found, key=lambda wanted: found[wanted].start(), default=None)


@functools.lru_cache(maxsize=512)
def read_question(prompt: str) -> Question:
    """Read a prompt. The result is cached, as each of its answers is read against it."""
    near = prompt if len(prompt) <= _CHARACTERS_READ else prompt[-_CHARACTERS_READ:]
    text = question_in(prompt)
    asking = (_ASKING.findall(text) or [text])[-1].strip()
    wanted = _wanted(asking) or _wanted(text) or _wanted(prompt[:200])
    language, options = language_of(near), options_in(prompt)
    figures = values_in(text if len(prompt) > 600 else prompt, language)
    gives_a_day = any(value.kind == "date" for value in figures) or (
        asking != prompt.strip() and bool(_NAMES_A_DATE.search(asking))
    )
    return Question(
        text=text,
        language=language,
        wanted=wanted or ("thing" if asking[-1:] in ("?", "？") else None),
        options=options,
        stems=stems_of(asking),
        context_stems=stems_of(text),
        focus=stems_of(" ".join(_FOCUS.findall(asking))) - FUNCTION_WORDS[language],
        values=tuple(figures),
        day_first=bool(_DAY_FIRST.search(near)),
        in_percent=bool(_IN_PERCENT.search(text)),
        numbers_are_names=bool(_NUMBERS_ARE_NAMES.search(asking)),
        case_counts=bool(_CASE_COUNTS.search(text)),
        order_counts=bool(_ORDER_COUNTS.search(text)),
        asks_who=wanted == "name" and bool(_ASKS_WHO.search(asking)),
        asks_several=bool(_SEVERAL_QUESTIONS.search(near[-400:])),
        reckons_a_date=wanted == "date" and gives_a_day and bool(_RELATIVE_DAY.search(near)),
    )
