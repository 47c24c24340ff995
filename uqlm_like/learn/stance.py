"""Whether a response gives something that it mentions as its answer.

"Sydney, not Canberra", "Canberra or Sydney" and "I can't say if it is Canberra" all mention
Canberra, and none of them answers with it. The rules here know English only.
"""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from enum import Enum
from typing import NamedTuple

PAUSE, STOP = "\ue000", "\ue001"
"""The words that stand for a comma, and for the end of a sentence or clause."""
REACH = 24
"""How many words on each side of a mention are read."""

_PAUSE = re.compile(r"(?<!\d),|,(?!\d)|[()\[\]\u2014]|\s[-\u2013]\s")
_STOP = re.compile(r"[!?;\n]|\.(?![^\W_])|:(?!\d)")
_SLASH = re.compile(r"(?<=[a-z]) ?/ ?(?=[a-z])")
_SECOND_GUESS = re.compile(r"(\b(?:maybe|perhaps) [^,.]{1,40}),(?= (?:maybe|perhaps) )")
_STATEMENT = re.compile(
    r"\b(?:final|correct|right|best|the|my) (?:answer|option|choice)\** (?:is|would be)\b"
    r"|(?:^|\bfinal )[#* ]*answer\**:|^#### (?=[-$\d])|\\boxed\b",
    re.IGNORECASE | re.MULTILINE,
)
_STATED = re.compile(r"[\s:*]*(.*?(?:(?<!\b[A-Z][a-z])(?<!\b[A-Z])[.!?](?= +[A-Z])|$))", re.M)
# After these openings the answer is still to come, or the whole response says it better.
_STATES_NOTHING = re.compile(
    r"\W*$|(?:not|that|yes|no|as follows|quite|very|a bit|simple|easy|(?:un)?clear|obvious"
    r"|straightforward|complicated)\b"
)

_BREAK = rf"(?:{PAUSE}|{STOP}|$)"
_IN_CLAUSE = rf"(?:(?!but )[^ {PAUSE}{STOP}]+ )"
_MAYBE = "(?:maybe|perhaps|possibly|probably|alternatively)"
# The words that may stand between "not" or "or" and what they refer to.
_LINK = (
    rf"(?:(?:a|an|the|be|been|it|is|was|in|on|at|by|from|of|called|named|actually|really|option"
    rf"|could|might|may|else|even|{_MAYBE}|[$€£]) )*"
)
_DENIED_BEFORE = re.compile(
    rf"(?:^| )(?:not|never|neither|nor|no longer|rather than|instead of|unlike|opposed to|except"
    rf"|(?<!none )(?<!no )other than|confused with|mistaken for) {_LINK}$"
    rf"|(?:did|does|is|was|were|are) not (?!only|just|until)\w+ (?:in|on|at|by|from) {_LINK}$"
    rf"|(?:not|unable to|no) (?:know|sure|certain|think|believe|find|say|tell|confirm|idea"
    rf"|information|evidence) {_IN_CLAUSE}*$"
)
_DENIED_AFTER = re.compile(
    rf"(?:{PAUSE} )?(?:is|was|are|would be) (?:wrong|incorrect|a common (?:mistake|misconception)"
    rf"|not (?:the|it|correct|right|{_BREAK}))"
)
_OUTDONE = re.compile(rf"(?:er|more \w+|less \w+) than (?<!other than ){_LINK}$")
_BELIEVED = re.compile(
    rf"(?:many|some|most|people|often|commonly|might|may) (?:think|believe|assume|guess|thought)"
    rf" {_IN_CLAUSE}*$"
)
_CORRECTED = re.compile(rf"(?:{PAUSE} |{STOP} )?(?:but|however|actually|in fact) ")
_RETRACTED = re.compile(rf"{STOP} (?:wait {PAUSE} )?no (?:{PAUSE}|{STOP}|wait)")

_WORD = rf"(?:(?!or |{PAUSE}|{STOP})\S+ )"
_OR_BEFORE = re.compile(
    rf"(?:^| )(?P<listed>(?:{_WORD}{PAUSE} )*)(?P<other>{_WORD}{{1,4}}?)(?P<pause>{PAUSE} )?"
    rf"or {_LINK}$"
)
_OR_AFTER = re.compile(
    rf"(?P<listed>(?:{PAUSE} {_WORD}{{1,4}})*?)(?P<pause>{PAUSE} )?or {_LINK}"
    rf"(?!so |thereabouts )(?P<other>{_WORD}{{1,4}})"
)
_UNSURE = re.compile(rf"\b(?:either|{_MAYBE}|(?:could|might|may) be|not sure|guess|or is it)\b")
_OTHER_NAMES = re.compile(r"\b(?:known|called|referred|termed|spelled|or (?:also|simply|just))\b")
_AFTER_IS = re.compile(rf"(?:^|{STOP} |\b(?:is|was|s|are|were) ){_LINK}$")
_CLOSED_KINDS = (r"-?[\d.]+", "[a-z]", "yes|no", "true|false")
_JOINT = rf"(?:{PAUSE} (?:and )?|and )"


class Stance(Enum):
    GIVEN = "the response gives it"
    ONE_OF_SEVERAL = "it is one of several candidates, or one of several names for one thing"
    NOT_GIVEN = "the response denies it, or says that it cannot choose"


class Mention(NamedTuple):
    """Some of a response's words, and those around them. Each word is followed by a space."""

    before: str
    said: str
    after: str

    @classmethod
    def at(cls, words: Sequence[str], start: int, end: int) -> "Mention":
        spans = words[max(0, start - REACH) : start], words[start:end], words[end : end + REACH]
        return cls(*("".join(f"{word} " for word in span) for span in spans))

    @property
    def is_denied(self) -> bool:
        before, _, after = self
        opens_clause = re.search(rf"(?:^|{PAUSE} |{STOP} |but ){_LINK}$", before)
        return bool(
            _DENIED_BEFORE.search(before)
            or (opens_clause and _DENIED_AFTER.match(after))
            or (_OUTDONE.search(before) and not re.search(r"\d", self.said))
            or (_BELIEVED.search(before) and _CORRECTED.match(after))
            or _RETRACTED.match(after)
        )

    def stance(self, is_same: Callable[[str], bool], capitalized: Set[str] = frozenset()) -> Stance:
        """What the response does with these words.

        Args:
            is_same: Whether some other words name the same answer, and so are no rival to it.
            capitalized: The words that the response writes with a capital letter.
        """
        if self.is_denied:
            return Stance.NOT_GIVEN
        before, said, after = self
        sentence = before.rpartition(STOP)[2] + said + after.partition(STOP)[0]
        earlier, later = _OR_BEFORE.search(before), _OR_AFTER.match(after)
        stance = Stance.GIVEN
        for found, side in ((earlier, -1), (later, 0)):
            if not found or is_same(found["other"]):
                continue
            neighbour = found["other"].split()[side]
            if _UNSURE.search(sentence) or are_one_kind(said, neighbour):
                return Stance.NOT_GIVEN
            # "The jawbone, or mandible" and "called a goad or prod" give one thing two names.
            is_aside = found["pause"] and not found["listed"]
            if is_aside or _OTHER_NAMES.search(sentence):
                continue
            are_names = neighbour in capitalized and not capitalized.isdisjoint(said.split())
            start = found.start("listed") if side else len(before)
            rest = after if side else after[found.end() :]
            ends_sentence = rest[:1] in ("", STOP)
            if are_names or (ends_sentence and _AFTER_IS.search(before[:start])):
                stance = Stance.ONE_OF_SEVERAL
        return Stance.NOT_GIVEN if self._is_in_a_bare_list(sentence, is_same) else stance

    def _is_in_a_bare_list(self, sentence: str, is_same: Callable[[str], bool]) -> bool:
        """Whether the sentence only lists things of one kind, as "B, C and D" does."""
        listing = sentence.strip(f" {PAUSE}") + " "
        items = re.sub(r"^(?:(?:it|they|s|is|are|was|in|maybe|both) )*", "", listing)
        others = [item for item in re.split(_JOINT, items) if item not in ("", self.said)]
        return all(are_one_kind(self.said, item) for item in others) and not all(
            map(is_same, others)
        )


def are_one_kind(first: str, second: str) -> bool:
    """Whether both are numbers, letters, or words such as yes and no."""
    return any(all(re.fullmatch(k, w.strip()) for w in (first, second)) for k in _CLOSED_KINDS)


def is_given(stances: Iterable[Stance]) -> bool:
    """The first clear stance counts, since what follows it usually explains it."""
    return next((s for s in stances if s is not Stance.ONE_OF_SEVERAL), None) is Stance.GIVEN


def with_marks(text: str) -> str:
    """A lowercase text in which the punctuation and contractions that matter here are words."""
    text = re.sub(r"n['\u2019]t\b|(?<=\bcan)not\b", " not", text)
    text = _SECOND_GUESS.sub(r"\1 or", _SLASH.sub(" or ", text))
    return _STOP.sub(f" {STOP} ", _PAUSE.sub(f" {PAUSE} ", text))


def stated_answer(response: str) -> str:
    """The sentence after the last phrase such as "the answer is", or else the whole response."""
    statements = list(_STATEMENT.finditer(response))
    stated = statements and _STATED.match(response, statements[-1].end())
    return stated[1] if stated and not _STATES_NOTHING.match(stated[1]) else response
