"""Reading a reply to the question "True or False?"."""

import math
import re

from uqlm_like.errors import Unscorable
from uqlm_like.evidence import Generation, Tokens

_LABELS = {"true": True, "false": False}
_STATED = re.compile(r"\b(not\s+)?(true|false)\b", re.IGNORECASE)
# Below this, the two words are not what the model was about to say, and their ratio is noise.
_LEAST_MASS = 0.01


def _label(token: str) -> bool | None:
    return _LABELS.get(token.strip(" \n*\"'`.").lower())


def probability_of_true(tokens: Tokens) -> float:
    """True's share of the mass on the two words, at the place where the model gave its verdict."""
    verdicts = [place for place, text in enumerate(tokens.texts) if _label(text) is not None]
    place = verdicts[0] if verdicts else 0
    choices = dict(tokens.alternatives[place] if tokens.alternatives else ())
    choices[tokens.texts[place]] = tokens.logprobs[place]
    true, false = (
        math.fsum(math.exp(logprob) for text, logprob in choices.items() if _label(text) is label)
        for label in (True, False)
    )
    if true + false < _LEAST_MASS:
        raise Unscorable("the model said neither True nor False")
    # A word that is not listed may hold all the mass that is not.
    unlisted = max(0.0, 1 - math.fsum(map(math.exp, choices.values())))
    share = true / (true + (false or unlisted))
    is_negated = place > 0 and tokens.texts[place - 1].strip().lower() == "not"
    return 1 - share if is_negated else share


def stated_verdict(generation: Generation) -> bool | None:
    stated = {(word.lower() == "true") != bool(no) for no, word in _STATED.findall(generation.text)}
    return stated.pop() if len(stated) == 1 else None
