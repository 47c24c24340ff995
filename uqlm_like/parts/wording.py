"""The words of a text with their places, reduced so that "Röntgen's" meets "Rontgen"."""

import functools
import re
import unicodedata
from typing import NamedTuple

from uqlm_like.text import UNSPACED_SCRIPTS, cached_if_short

_WORD = re.compile(
    rf"[{UNSPACED_SCRIPTS}]|\d+(?:[.,:]\d+)*[a-z]*|(?:[A-Z]\.){{2,}}"
    rf"|[^\W\d_{UNSPACED_SCRIPTS}\u00b2\u00b3\u00b9\u2070-\u2079]"
    rf"(?:[^\W_{UNSPACED_SCRIPTS}\u00b2\u00b3\u00b9\u2070-\u2079]|[\u0300-\u036f\u0900-\u0dff])*[+#]*"
)
_UNSPACED = re.compile(f"[{UNSPACED_SCRIPTS}]")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|ies|es|(?<!s)s|e|y)$")
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+|(?<=[a-z])\\.")


class Word(NamedTuple):
    text: str
    stem: str
    start: int
    end: int


def is_unspaced(text: str) -> bool:
    """Whether a text starts in a script that puts no spaces between words."""
    return not text.isascii() and bool(_UNSPACED.match(text))


@functools.lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """A word without its case, accents and English ending."""
    return _ENDING.sub("", _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", word.lower())))


@cached_if_short
def words_in(text: str) -> tuple[Word, ...]:
    """In an unspaced script, each character is a word."""
    return tuple(Word(found[0], stem(found[0]), *found.span()) for found in _WORD.finditer(text))


@cached_if_short
def stems_of(text: str) -> frozenset[str]:
    """The stems of a text's words. In an unspaced script, they are pairs of characters."""
    found = words_in(text)
    pairs = (text[word.start : word.start + 2] for word in found if is_unspaced(word.text))
    return frozenset([*(word.stem for word in found if not is_unspaced(word.text)), *pairs])
