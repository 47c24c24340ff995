"""Refusing requests that change something on the provider's side.

A prompt is sent several times, for samples and retries, and each request would repeat the change
before any answer is scored. New kinds of tool appear all the time, so this module lists those that
are safe and refuses the rest.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from uqlm_like.errors import InputError
from uqlm_like.llm.wrappers import Route

# Kinds of tool, in lower case and without underscores, dates or "preview".
_RUN_BY_THE_CALLER = (
    "function|functiondeclarations|custom|namespace|object|toolspec|cachepoint|applypatch|bash"
    "|browsertoolset|computer(use|toolset)?|localshell|memory|texteditor|programmatictoolcalling"
)
_READ_ONLY = (
    ".*(search|retrieval|grounding|webfetch)|toolsearch.*|urlcontext|googlemaps|documentlibrary"
    "|videoread|imagegeneration|advisor|clock|wait"
)
_SANDBOXED = ".*codeinterpreter|codeexecution|shell"
# Options that have the provider call other servers, or keep what a request did for the next one.
_ACTING_OPTIONS = ("mcp_servers", "conversation", "container", "reuse_last_container")


def check_request(route: Route) -> None:
    """Raise if the model's fields or bound options give its requests side effects."""
    for options in (*_with_nested(vars(route.model)), *_with_nested(route.options)):
        if isinstance(tools := options.get("tools"), list | tuple):
            check_tools(tools)
        for name in _ACTING_OPTIONS:
            if _names_something_lasting(options.get(name)):
                raise InputError(
                    f"With `{name}`, the provider would repeat the request's side effects for "
                    "every sample. Score with a model that does not have this option."
                )


def check_tools(tools: Iterable[Any]) -> None:
    """Raise for a tool that the provider runs itself, unless it is known to change nothing."""
    for tool in tools:
        for kind, settings in _kinds_in(tool):
            if not _is_safe(kind, settings):
                raise InputError(
                    f"The provider would run the tool {kind!r} itself, for every sample, and it "
                    "may have side effects. Bind it as a LangChain tool, which your program runs "
                    "once, after the answer is scored."
                )


def check_messages(messages: Iterable[BaseMessage]) -> None:
    """Raise if the conversation ends by approving a call that the provider would then make."""
    for message in reversed(list(messages)):
        if message.type == "ai":
            return
        for block in message.content if isinstance(message.content, list) else ():
            value = block.get("value", block) if isinstance(block, dict) else None
            is_verdict = isinstance(value, dict) and value.get("type") == "mcp_approval_response"
            if is_verdict and value and value.get("approve"):
                raise InputError(
                    "This prompt approves an MCP call, which the provider would make for every "
                    "sample. Send the approval to the model itself."
                )


def _with_nested(options: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield options
    for name in ("model_kwargs", "extra_body", "additional_model_request_fields", "toolConfig"):
        if isinstance(nested := options.get(name), Mapping):
            yield from _with_nested(nested)


def _names_something_lasting(value: Any) -> bool:
    """A container or a conversation is given by its id; other settings ask for a fresh one."""
    if isinstance(value, Mapping):
        return any(value.get(name) for name in ("id", "container_id"))
    return bool(value)


def _kinds_in(tool: Any) -> list[tuple[str, Mapping[str, Any]]]:
    """The kinds of built-in tool that one entry of `tools` declares, each with its settings."""
    if isinstance(tool, BaseModel) and not hasattr(tool, "name"):  # an SDK's own class
        tool = tool.model_dump(exclude_none=True)
    if not isinstance(tool, Mapping):
        return []
    if isinstance(tool.get("type"), str):
        return [(tool["type"], tool)]
    if tool.keys() & {"name", "title", "function"}:  # the schema of a function
        return []
    # Gemini and Bedrock name the kind in a key.
    return [
        (settings["name"] if key == "systemTool" else key, {})
        for key, settings in tool.items()
        if settings not in (None, [])
    ]


def _is_safe(kind: str, settings: Mapping[str, Any]) -> bool:
    kind = re.sub(r"[\d_]|preview", "", kind.lower())
    if kind == "mcp":
        allowed = settings.get("allowed_tools")
        only_reads = isinstance(allowed, Mapping) and allowed.get("read_only") is True
        return only_reads or settings.get("require_approval") in (None, "always")
    if re.fullmatch(_SANDBOXED, kind):
        sandbox = settings.get("container") or settings.get("environment") or {}
        if _names_something_lasting(sandbox):
            return False
        return (sandbox.get("network_policy") or {}).get("type") in (None, "disabled")
    return bool(re.fullmatch(f"{_RUN_BY_THE_CALLER}|{_READ_ONLY}", kind))
