"""What a model is called, what tells it from another, and what must not be saved with it."""

import re
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from pydantic import SecretStr

from uqlm_like.llm.wrappers import Route

_ADDRESS = re.compile(r"(_base|_url|endpoint|region_name|location|project)$")
_CREDENTIAL = re.compile(r"(key|token|secret|password|authorization)$", re.IGNORECASE)
_REASONING = ("additional_model_request_fields", "reasoning", "reasoning_effort", "thinking")
# Shorter ones are placeholders such as "none", which also occur in ordinary messages.
_SHORTEST_SECRET = 8


def model_name(route: Route) -> str:
    """What to record as the model that gave an answer."""
    own = vars(route.model)
    names = [own.get(key) for key in ("deployment_name", "model_name", "model", "model_id")]
    candidates = (route.options.get("model"), *names, type(route.model).__name__)
    return next(name for name in candidates if name and isinstance(name, str))


def account_key(route: Route) -> Hashable:
    """Equal for one model at one address under one key, which share their limits and outages."""
    name, own = model_name(route), vars(route.model)
    if name == type(route.model).__name__:
        return id(route.model)  # nothing else tells one nameless model from another
    address = [value for key, value in own.items() if _ADDRESS.search(key)]
    keys = frozenset(value for value in own.values() if isinstance(value, SecretStr))
    return type(route.model), name, repr(address), keys


def reasoning_key(route: Route) -> Hashable:
    """A model that refuses a temperature while it reasons may take one when it does not."""
    return repr([route.options.get(name, vars(route.model).get(name)) for name in _REASONING])


def secrets_of(route: Route) -> list[str]:
    """The credentials in a model's fields, headers and bound options."""
    inner = getattr(getattr(route.model, "llm", None), "__dict__", {})  # Hugging Face's endpoint
    found = {s for place in (vars(route.model), inner, route.options) for s in _secrets(place, 3)}
    return sorted((s for s in found if len(s) >= _SHORTEST_SECRET), key=len, reverse=True)


def _secrets(values: Mapping[Any, Any], depth: int) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, SecretStr):
            yield value.get_secret_value()
        elif isinstance(value, str) and _CREDENTIAL.search(str(name)):
            yield value.rpartition(" ")[2]  # without a scheme such as "Bearer"
        elif isinstance(value, Mapping) and depth:
            yield from _secrets(value, depth - 1)
