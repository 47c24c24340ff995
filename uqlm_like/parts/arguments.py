"""Whether two values of a tool's argument agree.

A tool acts on the very characters that it gets, so less agrees here than in JSON for a reader.
"""

import re
from dataclasses import replace

from uqlm_like.parts import field_names
from uqlm_like.parts.field_names import is_a, mentions
from uqlm_like.parts.field_values import ISO_DATE, Match, is_parsed, match_values
from uqlm_like.parts.free_text import TextComparison
from uqlm_like.parts.json_parser import Scalar
from uqlm_like.parts.terms import is_function_word
from uqlm_like.parts.values import Value, value_of

_PLAIN_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_AMBIGUOUS_DATE = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d")


def match_arguments(tool: str, key: str, ours: Scalar, theirs: Scalar) -> Match:
    """As `match_values`, without what would make a tool that acts do something else."""
    match = match_values(key, ours, theirs)
    has_text = isinstance(ours, str) or isinstance(theirs, str)
    first, second = str(ours), str(theirs)
    if match is False or not has_text or first == second or _only_reads(tool):
        return match
    if is_a(key, field_names.VERBATIM):
        return first.startswith(("{", "[")) and match is True  # JSON, as a filter often is
    if match is True and is_parsed(key, first):
        return _indentation(first) == _indentation(second)
    is_content = mentions(tool, field_names.SYSTEM_TOOLS) and is_a(key, field_names.CONTENTS)
    if is_content or is_a(key, field_names.CODE):
        return False
    if isinstance(match, TextComparison):
        is_prose = is_a(key, field_names.FREE_TEXTS) or any(map(_is_a_phrase, (first, second)))
        return is_prose and replace(match, strictness="same")
    return _is_spelling_free(key, first, second)


def _only_reads(tool: str) -> bool:
    return mentions(tool, field_names.LOOK_UPS) and not mentions(tool, field_names.CHANGES)


def _indentation(text: str) -> str:
    line = text.lstrip("\r\n")
    return line[: len(line) - len(line.lstrip())]


def _is_a_phrase(text: str) -> bool:
    """Prose has words like "the" and "of", and `git push origin main` has none."""
    return any(map(is_function_word, text.split())) or not text.isascii()


def _is_spelling_free(key: str, first: str, second: str) -> bool:
    """Whether a tool would take these two spellings of one value or name to be the same."""
    if is_a(key, field_names.IDENTIFIERS):
        return mentions(key, field_names.GROUPED_DIGITS)
    if ISO_DATE.match(first) and ISO_DATE.match(second):
        return True
    if (one := value_of(first)) and (other := value_of(second)):
        is_clear = _is_clear(one, first) and _is_clear(other, second)
        return is_clear and (one.unit is None) == (other.unit is None)
    return "@" in first or is_a(key, field_names.CASELESS) or _is_a_phrase(first)


def _is_clear(value: Value, text: str) -> bool:
    """Programs read "1,200", "1/2" and "03/04/2024" in more than one way."""
    if value.kind == "number":
        return value.unit is not None or _PLAIN_NUMBER.fullmatch(text) is not None
    return _AMBIGUOUS_DATE.match(text) is None
