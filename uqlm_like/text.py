"""Comparing answers as strings, without a model."""

import functools
import hashlib
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import TypeVar

T = TypeVar("T")

_LONGEST_CACHED = 600

# The pieces of text in which letter case is the meaning.
_CASED = re.compile(
    r"""(
        (?<=\d)\ ?(?:[mM](?:Wh?|V|A|J|Hz|Pa|g|m)?|[KMGT]i?[bB](?:ps)?)\b  # 5 mW and 5 MW
      | ^(?:[mM](?:Wh?|V|J|Hz|Pa)|[KMGT]i?[bB](?:ps)?)$                   # such a unit alone
      | \b(?:C[OSUFN]|H[FOS]|S[INBC]|P[BOU]|N[IBP]|BI)(?=\d|\b)            # CO is not Co
      | (?<![^\s`"'])[-%\\][A-Za-z]{1,3}\b                                # ls -r, %m and \d
      | ^[a-z]{2,}(?:[A-Z][a-z]+)+(?:\(\))?$                              # userName
    )""",
    re.VERBOSE,
)
# Each such piece of a longer text begins like this, which is ten times as fast to search for.
_MAY_BE_CASED = re.compile(
    r"[-%\\\dCHSPNB](?:(?<=\d) ?[mMKGT]|(?<=[A-Z])[A-Z]|(?<=[-%\\])(?<!\w.)[A-Za-z])"
)
# A line that ends as a statement or block does in code, with an indented line after it.
_INDENTED_CODE = re.compile(
    r"(?:[:{(\[]|\b(?:do|then))[ \t]*\r?\n[ \t]+(?![-*+\u2022] |\d+[.)] )\S"
)
_INDENTED_YAML = re.compile(r"^[ \t]*[a-z_][\w-]*:[ \t]*\r?\n[ \t]+- ", re.MULTILINE)
_PROSE_LINE = re.compile(r"^[A-Z][a-z']*,?(?: [\w',]+){2}", re.MULTILINE)
_NUMBER = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?")
UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = r"""\s.,;:!?"'`()\[\]{}*_\-""" + "\u2010-\u2015\u2018-\u201f\u2026\u3001\u3002\uff0c"
_WORD = re.compile(
    rf"(?:(?<!\w)-?\.?)?\d+(?:[.,]\d+)*|[{UNSPACED_SCRIPTS}]"
    rf"|[^\W\d_{UNSPACED_SCRIPTS}]+|[^{_PUNCTUATION}]"
)


def cached_if_short(function: Callable[[str], T]) -> Callable[[str], T]:
    """Cache a function of a text. Long texts seldom recur, and would hold on to much memory."""
    cached = functools.lru_cache(maxsize=1024)(function)

    @functools.wraps(function)
    def by_length(text: str) -> T:
        return cached(text) if len(text) <= _LONGEST_CACHED else function(text)

    return by_length


@cached_if_short
def look_alike_key(text: str) -> str:
    """Equal for texts that differ only in case, spacing or a final full stop.

    Case is kept where it is the meaning: in units, chemical formulas, flags and identifiers.
    """
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if len(text) > 1 and text[-1] in ".\u3002" and text[-2] != ".":
        text = text[:-1].rstrip()
    if text.islower():
        return text
    if " " in text and not _MAY_BE_CASED.search(text):
        return text.lower()
    pieces = _CASED.split(text)
    pieces[::2] = [piece.lower() for piece in pieces[::2]]
    return "".join(pieces)


def is_unfenced_code(text: str) -> bool:
    """Whether a text without a code fence is code whose indentation carries meaning."""
    is_indented = "\n" in text and (_INDENTED_CODE.search(text) or _INDENTED_YAML.search(text))
    return bool(is_indented) and not _PROSE_LINE.search(text)


def answer_key(text: str) -> str:
    """Equal for answers that are the same without asking a model.

    In code, case and indentation are the meaning, so only trailing spaces are ignored.
    """
    if "```" in text or is_unfenced_code(text):
        return "\n".join(line.rstrip() for line in textwrap.dedent(text).strip().splitlines())
    return look_alike_key(text)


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
