"""The words of a text that carry its content, in a form in which two texts can share them."""

import functools
import re
import unicodedata

from uqlm_like.parts.language import FUNCTION_WORDS
from uqlm_like.parts.numerals import numerals_in
from uqlm_like.text import words

# These can change a sentence's meaning, which is for the NLI model to see. They do not say what
# the sentence is about.
_SMALL_WORDS = """above according across additionally again against all along already although
    among another around below despite doing done down due either else etc even ever every few
    finally further furthermore having hence hers herself himself include included includes
    including instead itself least less like many meanwhile more moreover most much must neither no
    nor not now off often once one only onto other others otherwise ours over overall own per quite
    rather really same several still t though throughout too toward towards us various via well
    unfortunately whatever whereas without yes yet yours"""
_EMPTY_WORDS = FUNCTION_WORDS["en"] | FUNCTION_WORDS["zh"] | frozenset(_SMALL_WORDS.split())
_STEM_LETTERS = 5
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|(?<!s)s|e|y)$")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_CLOCK = re.compile(r"\b([01]?\d|2[0-4]):([0-5]?\d)\b")
_SHORT_PREFIX = re.compile(r"\b([A-Za-z]{1,2})-(?=[A-Za-z])")  # "Wi-Fi" is "WiFi"
_PHRASAL = re.compile(r"\b([A-Za-z]{3,4})[ -](out|up|in|off)\b")
_ACCENTS = re.compile("[\u0300-\u036f]")


def is_function_word(word: str) -> bool:
    return word.lower() in _EMPTY_WORDS


def is_number(term: str) -> bool:
    return term[-1].isdigit()


def terms_in_order(text: str, language: str = "en") -> list[str]:
    """The stems of the content words, and the numbers in digits."""
    text = _SHORT_PREFIX.sub(r"\1", _CLOCK.sub(_on_twelve_hour_clock, text))
    empty = FUNCTION_WORDS[language]
    return [term for word in words(text) if word not in empty and (term := _term(word))]


def terms(text: str, language: str = "en") -> frozenset[str]:
    return frozenset(terms_in_order(text, language))


def compounds(text: str) -> frozenset[str]:
    """The terms that pairs of words such as "take out" have when they are written as one."""
    return terms(" ".join(map("".join, _PHRASAL.findall(text))))


def _on_twelve_hour_clock(time: re.Match[str]) -> str:
    return f"{int(time[1]) % 12 or 12} {int(time[2]) or ''}"


@functools.lru_cache(maxsize=2**16)
def _term(word: str) -> str:
    if word in _EMPTY_WORDS:
        return ""
    if word[-1].isdigit():
        digits = word.replace(",", "" if _THOUSANDS.fullmatch(word) else ".").lstrip("-")
        return (digits.rstrip("0").rstrip(".") if "." in digits else digits).lstrip("0") or "0"
    if not word.isalpha() or (len(word) == 1 and word.isascii()):
        return ""
    for amount, start, end in numerals_in(word, "en"):
        if end - start == len(word):
            return str(amount)
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
    return _ENDING.sub("", plain)[:_STEM_LETTERS]
