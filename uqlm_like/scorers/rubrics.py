"""The scales on which a judge marks an answer: what it is asked, and how its reply is read."""

import re
from collections.abc import Callable
from typing import NamedTuple

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Generation

_MARKUP = re.compile(r"""[*_`"#\[\]{}\u201c\u201d]|</?\w+>""")
_LEAD_IN = (
    r"(?:(?:my |final |the )*(?:verdict|judge?ment|score|rating|mark|confidence|probability|answer)"
    r"(?: score| level)?\s*(?::|=|is:?)"
    r"|(?:(?:the|this) (?:proposed |given )?(?:answer|response)|it|this|that)(?: is|'s)"
    r"|i(?: am|'m)|i(?: would|'d)? (?:rate|give) (?:it|this)(?: an?)?)?\s*"
)
# A verdict ends its clause, unlike the first word of "Correct answers would name Lyon".
_CLAUSE_END = r"(?=\s*$|[.,;!](?!\d)|\s+(?:\(|[-\u2013\u2014]\s+\D|because\b))"
_WORDS = re.compile(
    rf"{_LEAD_IN}(?:(?P<unsure>unsure|uncertain|not (?:sure|certain)|i do(?: not|n't) know)"
    r"|(?P<no>incorrect|false|wrong|no|not (?:correct|true|right))"
    rf"|correct|true|right|yes){_CLAUSE_END}"
)
_NUMBER = re.compile(
    rf"{_LEAD_IN}(?P<mark>\d{{1,3}}(?:\.\d+)?|\.\d+)\s*"
    r"(?:(?P<percent>%|percent)(?: (?:sure|confident|certain))?"
    rf"|(?:/|out of)\s*(?P<most>\d{{1,3}}))?{_CLAUSE_END}"
)
_RETRACTION = re.compile(r"\b(?:incorrect|false|wrong|(?:not|n't) (?:correct|true|right))\b")


def _three_way(line: str) -> float | None:
    if not (found := _WORDS.match(line)):
        return None
    if found["unsure"] or found["no"]:
        return 0.5 if found["unsure"] else 0.0
    return None if _RETRACTION.search(line) else 1.0


def _two_way(line: str) -> float | None:
    mark = _three_way(line)
    return None if mark == 0.5 else mark


def _one_to_five(line: str) -> float | None:
    found = _NUMBER.match(line)
    if not found or found["percent"] or found["most"] not in (None, "5"):
        return None
    return (float(found["mark"]) - 1) / 4


def _percentage(line: str) -> float | None:
    if not (found := _NUMBER.match(line)):
        return None
    mark = float(found["mark"])
    is_fraction = 0 < mark < 1 or found["mark"] in ("1.0", "1.00")
    most = float(found["most"] or (1 if is_fraction and not found["percent"] else 100))
    return mark / most if most else None


class Rubric(NamedTuple):
    instruction: str
    mark_in: Callable[[str], float | None]

    def read(self, reply: Generation) -> float:
        """The mark in [0, 1] that opens or closes the reply, unless the two differ."""
        text = _MARKUP.sub("", reply.text.lower().replace("\u2019", "'"))
        lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
        if reply.truncated and lines:
            lines[-1] += " and so on"  # "10" may be the start of "100", and "No" of "Not sure"
        places = lines[:1]
        if lines and not reply.truncated:
            places += [lines[-1], lines[-1].rpartition(". ")[2]]
        marks = {mark for place in places if (mark := self.mark_in(place)) is not None}
        if reply.refused or len(marks) != 1 or not 0 <= min(marks) <= 1:
            raise Unscorable(f"the judge gave no clear verdict: {reply.text[:60]!r}")
        return marks.pop()


RUBRICS = {
    "true_false": Rubric(
        "Decide whether the proposed answer is right. Reply with one word: Correct or Incorrect.",
        _two_way,
    ),
    "true_false_uncertain": Rubric(
        "Decide whether the proposed answer is right. Reply with one word: Correct, Incorrect, or "
        "Unsure if you cannot tell.",
        _three_way,
    ),
    "likert": Rubric(
        "Mark the proposed answer from 1 to 5, where 1 is wholly wrong, 2 mostly wrong, 3 half "
        "right, 4 mostly right and 5 wholly right. Reply with that one digit.",
        _one_to_five,
    ),
    "continuous": Rubric(
        "Estimate the chance that the proposed answer is right, from 0 for certainly wrong to 100 "
        "for certainly right. Reply with that one whole number.",
        _percentage,
    ),
    "own_confidence": Rubric(
        "The proposed answer is one that you gave. Say how sure you are of it, from 0 for not at "
        "all to 100 for completely. Reply with that one whole number.",
        _percentage,
    ),
}
