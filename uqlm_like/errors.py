"""The errors that this package raises, and how any error is put into words."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

_CREDENTIAL = re.compile(
    r"\b(?:sk-|gsk_|hf_|AIza|AKIA)[\w*-]{12,}|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|(?<=[?&]key=)[^&\s'\"]+|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)"
)
_LONGEST_REASON = 500
REDACTED = "[redacted]"


class UQError(Exception):
    """Base class of this package's errors.

    When one ends a run, `partial_result` is a `UQResult` of the rows that had finished.
    """

    partial_result: Any = None


class InputError(UQError, ValueError):
    """An argument, option or file that cannot be used."""


class ModelUnavailableError(UQError):
    """A fault that would fail every row: a bad key, an unknown model, a server that is down."""


class NoLogprobsError(UQError, ValueError):
    """A scorer needs token probabilities from a model that gives none."""


class Unscorable(UQError):
    """One row lacks what a score needs. The score becomes NaN and the message its reason."""


class RequestFailed(Unscorable):
    """One request failed for good."""


def redact_known_formats(text: str) -> str:
    """`text` without what looks like an API key, a bearer token or a password in an address."""
    return _CREDENTIAL.sub(REDACTED, text)


def describe(error: BaseException) -> str:
    """One short line about `error`, to be shown or saved."""
    text = str(error) if isinstance(error, UQError) else f"{type(error).__name__}: {error}"
    text = " ".join(redact_known_formats(text).split()).removesuffix(":")
    return text if len(text) <= _LONGEST_REASON else text[:_LONGEST_REASON] + "…"


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest right one."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional dependencies are not installed.

    It names those dependencies: this package is on no index, and its user may have no clone.
    """
    from importlib import metadata  # slow to import

    try:
        declared = metadata.requires("uqlm-like") or []
    except metadata.PackageNotFoundError:  # imported straight from a clone
        declared = []
    wanted = [line.split(";")[0] for line in declared if re.search(f"extra == .{extra}.$", line)]
    arguments = " ".join(f'"{name.strip()}"' for name in wanted or [f".[{extra}]"])
    return InputError(f"{feature} needs the {extra} extra. Run: pip install {arguments}")
