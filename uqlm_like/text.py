"""Comparing answers as strings, without a model."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

# In "5 mW" and "5 MW", or "8 Mb" and "8 MB", case is the meaning.
_UNIT = re.compile(r"((?<=\d) ?(?:[mM](?:Wh?|V|A|J|Hz|Pa|g|m)?|[KMGT]i?[bB](?:ps)?)\b)")
_MAYBE_A_UNIT = re.compile(r"[mMKGT](?:(?<=\d.)|(?<=\d .))")
_NUMBER = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?")
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = r"""\s.,;:!?"'`()\[\]{}*_\-""" + "\u2010-\u2015\u2018-\u201f\u2026\u3001\u3002\uff0c"
_WORD = re.compile(
    rf"(?:(?<!\w)-?\.?)?\d+(?:[.,]\d+)*|[{_UNSPACED_SCRIPTS}]"
    rf"|[^\W\d_{_UNSPACED_SCRIPTS}]+|[^{_PUNCTUATION}]"
)


def look_alike_key(text: str) -> str:
    """Equal for texts that differ only in case, spacing or a final full stop."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if len(text) > 1 and text[-1] in ".\u3002" and text[-2] != ".":
        text = text[:-1].rstrip()
    if not _MAYBE_A_UNIT.search(text):
        return text.lower()
    pieces = _UNIT.split(text)
    pieces[::2] = [piece.lower() for piece in pieces[::2]]
    return "".join(pieces)


def words(text: str) -> list[str]:
    """Words, symbols and whole numbers with their signs; characters in unspaced scripts."""
    key = look_alike_key(text)
    return _WORD.findall(key) or key.split()


def word_f1(first: Sequence[str], second: Sequence[str]) -> float:
    """The F1 score of two texts' `words`."""
    shared = set(first).intersection(second)
    if not shared:
        return 0.0
    ours, theirs = Counter(first), Counter(second)
    return 2 * sum(min(ours[word], theirs[word]) for word in shared) / (len(first) + len(second))


def comes_in_order(wanted: Iterable[str], among: Iterable[str]) -> bool:
    """Whether `among` has these words in this order, with any others between them."""
    remaining = iter(among)
    return all(word in remaining for word in wanted)


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()[:16]


def bare_number(text: str) -> Decimal | None:
    """The value of a text that is one number and nothing else."""
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def well_formed(text: str) -> str:
    """`text` without lone surrogates, which a cut-off emoji leaves and no file can hold."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )
