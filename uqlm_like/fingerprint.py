"""Short stand-ins for values, which are the same in every process and safe to save.

Texts are reduced to digests, since any of them could be a secret.
"""

import dataclasses
import enum
import functools
import json
import types
from collections.abc import Mapping, Set
from typing import Any

from pydantic import BaseModel

from uqlm_like.text import digest

DIGEST_MARK = "#"
_DEEPEST = 12


def fingerprint(value: object) -> Any:
    """A number as it is, None for an empty value, and a digest of anything else."""
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, str | tuple) and not value:
        return None
    return marked_digest(json.dumps(_plain(value, _DEEPEST), sort_keys=True))


def marked_digest(text: str) -> str:
    return DIGEST_MARK + digest(text).hex()


def _plain(value: Any, depth: int) -> Any:
    """`value` as JSON data that is the same in every process."""
    inner = functools.partial(_plain, depth=depth - 1)
    if value is None or isinstance(value, str | int | float):
        return value
    if depth == 0:
        return None
    match value:
        case bytes():
            return value.hex()
        case enum.Enum():
            return inner(value.value)
        case Mapping():
            return {str(key): inner(item) for key, item in value.items()}
        case Set():
            return sorted(json.dumps(inner(item), sort_keys=True) for item in value)
        case list() | tuple():
            return list(map(inner, value))
        case type():
            return value.model_json_schema() if issubclass(value, BaseModel) else value.__qualname__
        case BaseModel():
            return inner(dict(value))
        case functools.partial():
            return inner([value.func, value.args, value.keywords])
        case types.FunctionType() | types.MethodType():
            return inner(value.__code__)
        case types.CodeType():
            return inner([value.co_code, value.co_consts, value.co_names])
    if dataclasses.is_dataclass(value):
        return inner(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        )
    if hasattr(value, "tolist"):
        return inner(value.tolist())
    return getattr(value, "__qualname__", type(value).__qualname__)
