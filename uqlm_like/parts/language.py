"""The little that reading an answer has to know about its language."""

import re

from uqlm_like.text import UNSPACED_SCRIPTS

_FUNCTION_WORDS = {
    "en": """a about after also am an and any are as at be because been before being between both
        but by can could d did do does during each for from had has have he her here him his how
        however i if in into is it its just ll m may me might my of on or our out re s shall she
        should since so some such than that the their them then there therefore these they this
        those through thus to under until up upon ve very was we were what when where whether
        which while who whom whose why will with within would you your""",
    "de": """aber als also am an auch auf aus bei beim bin bis da daher damit das dass dem den der
        des die dies diese dieser dieses du durch ein eine einem einen einer eines er es für gibt
        haben hat hatte ich ihr ihre im in ins ist kann man mit nach oder sein seine seit sich sie
        sind so somit um und uns unter vom von vor wann war waren warum was welche welchem welchen
        welcher welches wem wen wer werden wie wir wird wo wurde wurden zu zum zur über""",
    "fr": """à au aux avec c ce ces cette combien comment d dans de des donc du elle en est et été
        était il ils je l la le les mais nous ou où par pour pourquoi qu quand que quel quelle qui
        sa se ses son sont sur un une vous y""",
    "es": """a al como cómo con cuál cuándo cuánto cuántos de del dónde el en era es esta está este
        fue ha hay la las lo los o para pero por que qué quién se son su sus un una y""",
}
FUNCTION_WORDS = {language: frozenset(text.split()) for language, text in _FUNCTION_WORDS.items()}
FUNCTION_WORDS["zh"] = frozenset("的是了在为為于於由和与與及或也都就这這那它他她我你您吗呢啊个個")
"""By language, the words that carry no answer. Negations are not among them."""

NEGATION = re.compile(
    r"\b(?:not|never|neither|nor|cannot|without|no(?= [a-z])|nicht|nie|niemals|kein(?:e[mnrs]?)?"
    r"|pas|jamais|nunca)\b|n['\u2019]t\b|不[是会會能在可对對行]|没有|沒有|并非|並非",
)
"""Matches in lower case only, so that a title such as "Never Say Never" negates nothing."""

_WORD = re.compile(r"[^\W\d_]{2,}")
_UNSPACED = re.compile(f"[{UNSPACED_SCRIPTS}]")
_CHARACTERS_READ = 1000


def language_of(text: str) -> str:
    """A key of `FUNCTION_WORDS`. English stands in for the languages that are not known."""
    text = text[:_CHARACTERS_READ]
    found = _WORD.findall(text.lower())
    votes = {
        language: sum(word in known for word in found) for language, known in FUNCTION_WORDS.items()
    }
    votes["zh"] = len(_UNSPACED.findall(text)) // 3
    return max(votes, key=votes.__getitem__)
