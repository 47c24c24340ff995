"""The tools that a guard lets run without a score."""

import contextlib
import difflib
import warnings
from collections.abc import Iterable, Mapping, Set
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from uqlm_like.errors import InputError
from uqlm_like.llm.answers import calls_in

_LIKENESS_OF_A_TYPO = 0.8


def name_of(tool: Any) -> str | None:
    """The name of a tool in any form that `bind_tools` takes. A provider's own tool has none."""
    name = tool.get("name") if isinstance(tool, Mapping) else getattr(tool, "name", None)
    if isinstance(name, str):
        return name
    with contextlib.suppress(ValueError, TypeError, KeyError):
        return str(convert_to_openai_tool(tool)["function"]["name"])
    return None


def check_names(unchecked: Set[str], tools: Iterable[Any]) -> None:
    """Raise for a name that is nearly a tool's, and warn of any other that is no tool's.

    The latter may be right, since middleware can offer the model other tools in each step.
    """
    known = {name for tool in tools if (name := name_of(tool))} if unchecked else set()
    checked = {name.lower(): name for name in known - unchecked}
    for name in sorted(unchecked - known) if known else ():
        problem = (
            f"`unchecked_tools` names {name!r}, and the tools are: {', '.join(sorted(known))}."
        )
        if nearest := difflib.get_close_matches(name.lower(), checked, 1, _LIKENESS_OF_A_TYPO):
            raise InputError(f"{problem} Did you mean {checked[nearest[0]]!r}?")
        warnings.warn(problem, stacklevel=3)


def calls_only(unchecked: Set[str], message: BaseMessage) -> bool:
    """Whether the message calls tools, and none but these."""
    names = {call["name"] for call in calls_in(message)}
    return bool(names) and names <= unchecked
