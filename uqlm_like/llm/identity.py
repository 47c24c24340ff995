"""What a model is called, and what tells it from another."""

import re
from collections.abc import Hashable

from pydantic import SecretStr

from uqlm_like.errors import redact_known_formats
from uqlm_like.llm.wrappers import Route

_ADDRESS = re.compile(r"(_base|_url|endpoint|region_name|location|project)$")
_REASONING = ("additional_model_request_fields", "reasoning", "reasoning_effort", "thinking")


def model_name(route: Route) -> str:
    """What to record as the model that gave an answer."""
    own = vars(route.model)
    names = [own.get(key) for key in ("deployment_name", "model_name", "model", "model_id")]
    candidates = (route.options.get("model"), *names, type(route.model).__name__)
    # Some integrations name a model by its address, which may hold a password.
    return redact_known_formats(next(name for name in candidates if name and isinstance(name, str)))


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
