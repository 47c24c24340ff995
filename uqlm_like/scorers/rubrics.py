"""The scales on which a judge marks an answer: what it is asked, and how its reply is read."""

import functools
import math
import re
from collections.abc import Callable
from typing import NamedTuple

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Generation

_MARKUP = re.compile(r"""[*_`"#\[\]{}\u201c\u201d\u2705\u2713\u2714\ufe0f]|</?\w+>""")
_LABEL = (
    r"(?:my |final |the )*(?:verdict|judge?ment|score|rating|mark|confidence|chance|probability)"
    r"(?: score| level)? ?(?::|=|is:?)\s*|i(?: would|'d)? (?:rate|give) (?:it|this) (?:an? )?"
)
_HENCE = r"(?:(?:so|therefore|thus|hence|overall),? )"
_SENTENCE_START = r"(?:^|(?<!answer is:)(?<!answer:)\n|(?<=[.!] ))"
# A verdict ends its clause, unlike the first word of "Correct answers would name Lyon".
_CLAUSE_END = r"(?= ?(?:$|\n|[.,;:!\u3002](?!\d)|\(|because\b|(?: -|[\u2013\u2014])(?! ?\d)))"
_WORD = (
    r"(?P<unsure>unsure|uncertain|not (?:sure|certain)|i do(?: not|n't) know)"
    r"|(?P<no>incorrect|wrong|not (?:correct|right)|(?<!answer is )(?:false|not true))"
    # "Correct: no" and "correct, but it is not" are no approval.
    r"|(?:correct|(?<=is )right|(?<!answer is )true)(?! ?[:(]|, (?:but|if|unless|except)\b)"
)
_NUMBER = (
    r"(?P<mark>\d{1,3}(?:\.\d+)?|\.\d+)"
    r"(?: ?(?P<percent>%|percent)(?: (?:sure|confident|certain))?"
    r"| ?(?:/|out of) ?(?P<most>\d{1,3}))?"
)
_LIST_ITEM = re.compile(r"^1[.)] (?=.*\n2[.)] )", re.DOTALL)
_ANY_DENIAL = re.compile(r"\b(?:incorrect|false|wrong)\b|(?:\bnot|n't) (?:correct|true|right)\b")
_YES_OR_NO = {"yes": "correct", "right": "correct", "no": "incorrect"}


def _places(verdict: str, stated: str, lead_in: str) -> list[re.Pattern[str]]:
    """A verdict opens the reply, is its last sentence, or is `stated` to be one anywhere."""
    return [
        re.compile(rf"^(?:{lead_in})?(?:{verdict}){_CLAUSE_END}"),
        re.compile(rf"{_SENTENCE_START}{_HENCE}?(?:{lead_in})?(?:{verdict})[.!]?$"),
        re.compile(rf"(?:{_SENTENCE_START}|, ){_HENCE}?(?:{stated})(?:{verdict}){_CLAUSE_END}"),
    ]


_WORD_PLACES = _places(
    _WORD,
    rf"{_LABEL}|(?:the|this) (?:proposed |given )?(?:answer|response)(?: \S+)? is ",
    r"(?:it|this|that)(?: is|'s) |i(?: am|'m) |answer: (?!true|false)",
)
_NUMBER_PLACES = _places(_NUMBER, _LABEL, r"i(?: am|'m) ")


def _three_way(reply: str) -> set[float]:
    reply = _YES_OR_NO.get(reply.rstrip(".!"), reply)
    found = [match for place in _WORD_PLACES for match in place.finditer(reply)]
    marks = {0.5 if match["unsure"] else 0.0 if match["no"] else 1.0 for match in found}
    return set() if 1 in marks and _ANY_DENIAL.search(reply) else marks


def _two_way(reply: str) -> set[float]:
    marks = _three_way(reply)
    return set() if 0.5 in marks else marks


def _numbers(reply: str, scale: Callable[[re.Match[str]], float]) -> set[float]:
    reply = _LIST_ITEM.sub("first, ", reply)
    marks = {scale(match) for place in _NUMBER_PLACES for match in place.finditer(reply)}
    return set() if max(marks, default=0) > 0.5 and _ANY_DENIAL.search(reply) else marks


def _on_five_points(found: re.Match[str]) -> float:
    is_on_scale = not found["percent"] and found["most"] in (None, "5")
    return (float(found["mark"]) - 1) / 4 if is_on_scale else math.nan


def _as_share(found: re.Match[str]) -> float:
    mark = float(found["mark"])
    is_fraction = 0 < mark < 1 or found["mark"] in ("1.0", "1.00")
    most = float(found["most"] or (1 if is_fraction and not found["percent"] else 100))
    return mark / most if most else math.nan


_one_to_five = functools.partial(_numbers, scale=_on_five_points)
_percentage = functools.partial(_numbers, scale=_as_share)


class Rubric(NamedTuple):
    instruction: str
    marks_in: Callable[[str], set[float]]

    def read(self, reply: Generation) -> float:
        """The reply's mark in [0, 1], if it has exactly one."""
        lines = _MARKUP.sub("", reply.text.lower().replace("\u2019", "'")).splitlines()
        text = "\n".join(" ".join(line.split()) for line in lines if line.strip())
        # Cut off, "10" may be the start of "100", and "No" of "Not sure".
        marks = self.marks_in(text + " and so on" * reply.truncated)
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
