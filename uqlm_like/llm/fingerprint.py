"""Describing a model by what decides its replies, so that two models can be told apart."""

import contextlib
import enum
import re
from typing import Any
from urllib.parse import urlsplit

from uqlm_like.fingerprint import fingerprint
from uqlm_like.llm.identity import model_name
from uqlm_like.llm.wrappers import Route, routes_of
from uqlm_like.reuse import Key, Unidentified

# Options that bear on how a model is reached and not on what it says, and those that we set.
_NOT_THE_MODEL = re.compile(
    r"key|secret|password|credential|auth|(?:^|_)token$|header|organization|timeout|retr(?:y|ies)"
    r"|client|proxy|callback|cache(?!d_content)|verbose|stream|limiter|keep_alive|on_init|socket"
    r"|^(?:name|tags|metadata|profile|device|temperature|n|logprobs|top_logprobs)$",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(?:url|api_base|endpoint)$")
_NESTED_OPTIONS = ("extra_body", "model_kwargs")
_USUAL_OPTION = re.compile(
    "|".join((r"max_\w*(?:tokens|length)|\w+_penalty|seed|stop|top_k|top_p", *_NESTED_OPTIONS))
)
_INTEGRATION = re.compile(r"langchain_(?!core)")


def name_of(part: Any) -> str | None:
    """A name for a function or a model that shows nothing of its state, which may hold a key."""
    if part is None:
        return None
    if hasattr(part, "ainvoke"):
        return model_name(routes_of(part)[0])
    return Unidentified(getattr(part, "__name__", type(part).__name__))


def model_key(role: str, route: Route) -> Key:
    """The part of a key that says which model replied. Its address may change."""
    options = model_fingerprint("", route)
    options.pop(" address", None)
    return {role: model_name(route), f"{role} options": fingerprint(options)}


def model_fingerprint(role: str, route: Route) -> Key:
    """The model's class, name, address and options, each under a name that starts with `role`."""
    model, own_name = route.model, model_name(route)
    kind = type(model)
    options: dict[str, Any] = {}
    # Some models identify themselves by nothing, so fields are read too: all of an integration's,
    # and the texts and usual options of another class, which may keep counters in the rest.
    is_integration = any(_INTEGRATION.match(base.__module__) for base in kind.__mro__)
    for name, field in kind.model_fields.items():
        value = vars(model).get(name)
        is_read = is_integration or isinstance(value, str) or _USUAL_OPTION.fullmatch(name)
        if is_read and _is_data(value) and value != field.default:
            options[name] = value
    with contextlib.suppress(Exception):  # a property of someone else's class
        options |= model._identifying_params
    options |= route.options
    for nested in _NESTED_OPTIONS:
        options |= {f"{nested}.{k}": v for k, v in (options.pop(nested, None) or {}).items()}
    found: Key = {role: f"{kind.__name__} {own_name}"}
    for name, value in options.items():
        is_unset = value is None or (isinstance(value, dict | list) and not value)
        is_name = isinstance(value, str) and value == own_name
        if is_unset or is_name or _NOT_THE_MODEL.search(name.rpartition(".")[2]):
            continue
        if _ADDRESS.search(name) and isinstance(value, str):
            parts = urlsplit(value)
            found[f"{role} address"] = fingerprint(
                parts.netloc.rpartition("@")[2] + parts.path.rstrip("/")
            )
        else:
            found[f"{role} option {name}"] = fingerprint(value)
    return found


def _is_data(value: object) -> bool:
    return isinstance(value, str | int | float | list | tuple | dict | type | enum.Enum)
