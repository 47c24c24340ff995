"""The one rule that says whether stored work can serve.

A key names what made something: models, settings, input texts and the algorithm's version. The
rule's callers differ only in what they do with a no. A run fetches the piece again, a checkpoint
and `fit` refuse, and a loaded ensemble warns.
"""

from collections.abc import Mapping
from typing import Any

Key = dict[str, Any]


class Unidentified(str):
    """The name of a user's function or object. The same name may now stand for other code."""


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """The parts in which two keys differ. A part that only one of them records is not compared."""
    return [name for name, value in wanted.items() if stored.get(name, value) != value]


def satisfies(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """Whether work with the `stored` key can serve. A wanted part of None accepts any value."""
    if any(isinstance(value, Unidentified) for value in wanted.values()):
        return False
    return all(wanted[name] is None for name in differences(stored, wanted))
