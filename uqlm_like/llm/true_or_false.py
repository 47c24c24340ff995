"""Reading a reply to the question "True or False?"."""

import math
import re
from bisect import bisect_right
from itertools import accumulate

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Generation, Tokens
from uqlm_like.llm.endings import is_aborted

_LABELS = {"true": True, "false": False}
_WORD = re.compile(
    r"\b(?P<options>(?:true|false)\W{0,3}(?:/|\||\bor\b)(?:\W{0,3}(?:true|false)\b|\W{0,3}\Z))"
    r"|(?P<negation>(?:\bnot|n't)[\s*]{1,4})?\b(?P<label>true|false)\b",
    re.IGNORECASE,
)
_ENDS_A_STATEMENT = re.compile(r"[*\"'`]*(?:[.,!:\n]| -|\Z)")
# Below this, the two words are not what the model was about to say, and their ratio is noise.
_LEAST_MASS = 0.01


def probability_of_true(tokens: Tokens) -> float:
    """True's share of the mass on the two words, at the place where the model gave its verdict."""
    text = "".join(tokens.texts)
    verdict = _verdict(text)
    if verdict is None and _WORD.search(text):
        raise Unscorable("the model said both True and False")
    ends = list(accumulate(map(len, tokens.texts)))
    place = bisect_right(ends, verdict.start("label")) if verdict else 0
    choices = list(tokens.alternatives[place] if tokens.alternatives else ())
    if all(listed != tokens.texts[place] for listed, _ in choices):
        choices.append((tokens.texts[place], tokens.logprobs[place]))
    true, false = (
        math.fsum(math.exp(logprob) for token, logprob in choices if _label(token) is label)
        for label in (True, False)
    )
    if true + false < _LEAST_MASS:
        raise Unscorable("the model said neither True nor False")
    # A word that is not listed may hold all the mass that is not.
    unlisted = max(0.0, 1 - math.fsum(math.exp(logprob) for _, logprob in choices))
    share = true / (true + (false or unlisted))
    return 1 - share if verdict and verdict["negation"] else share


def stated_verdict(generation: Generation) -> bool | None:
    """What the reply says in words, or None if it says neither or both."""
    verdict = None if generation.refused or is_aborted(generation) else _verdict(generation.text)
    return _says_true(verdict) if verdict else None


def _verdict(text: str) -> re.Match[str] | None:
    """The word that gives the verdict. "True/False" only repeats the question."""
    found = [word for word in _WORD.finditer(text) if word["label"]]
    if not found:
        return None
    first = found[0]
    is_first_word = not any(map(str.isalpha, text[: first.start()]))
    stands_alone = is_first_word and _ENDS_A_STATEMENT.match(text, first.end())
    is_clear = all(_says_true(word) == _says_true(first) for word in found)
    is_explained = len(found) > 1 and any(map(str.isalpha, text[first.end() : found[1].start()]))
    return first if is_clear or (stands_alone and is_explained) else None


def _says_true(word: re.Match[str]) -> bool:
    return _LABELS[word["label"].lower()] != bool(word["negation"])


def _label(token: str) -> bool | None:
    return _LABELS.get(token.strip(" \n*\"'`.:\u2581\u0120").lower())
