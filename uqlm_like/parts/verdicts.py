"""The words that say yes or no."""

import re

_YES = "yes|true|correct|ja|richtig|oui|sí|是的|可以|是"
_NO = "no|false|incorrect|wrong|not (?:quite|exactly)|nein|falsch|non|不是|不可以|不|否"
_CONSENT = "sure(?: thing)?|certainly|of course|absolutely|natürlich|当然"
_THAT_IS = "(?:(?:that|you)(?:['\u2019](?:s|re)| is| are) )?"
_AFFIRMING = re.compile(f"{_THAT_IS}(?:{_YES}|{_CONSENT}|(?<=[se] )right)", re.IGNORECASE)
_DENYING = re.compile(f"{_THAT_IS}(?:{_NO})", re.IGNORECASE)

YES_OR_NO = re.compile(
    rf"\W*({_THAT_IS}(?:{_YES}|{_NO}|(?<=[se] )right))"
    r"(?=[*_]*(?:[,.!:;，。！\n\u2014]| [-\u2013\u2014]|$))",
    re.IGNORECASE,
)
"""A verdict that opens a sentence."""
CONSENTS = re.compile(rf"\W*({_CONSENT}|ok(?:ay)?\b|no problem)", re.IGNORECASE)
"""An opening that is politeness before an answer, and a yes where no answer follows."""


def verdict_of(text: str) -> bool | None:
    """True for a yes and nothing else, False for a no, and None for any other text."""
    return True if _AFFIRMING.fullmatch(text) else False if _DENYING.fullmatch(text) else None
