"""Passing the rejected row to a fallback function that asks for it."""

import inspect
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda

from uqlm_like.row import Row

_FILLED_BY_LANGCHAIN = ("config", "run_manager", "callbacks")


def row_argument(fallback: Runnable[Any, Any], row: Row) -> dict[str, Row]:
    """The keyword for a parameter that is named `row`, or for a second one without a default."""
    if not isinstance(fallback, RunnableLambda):
        return {}
    try:
        signature = inspect.signature(getattr(fallback, "func", None) or fallback.afunc)
    except ValueError:  # a built-in function may have none
        return {}
    for parameter in list(signature.parameters.values())[1:]:
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        is_open = (
            parameter.default is parameter.empty and parameter.name not in _FILLED_BY_LANGCHAIN
        )
        if is_named and (parameter.name == "row" or is_open):
            return {parameter.name: row}
    return {}
