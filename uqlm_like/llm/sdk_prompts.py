"""Conversations as the OpenAI SDK takes them, in the form that LangChain's converter reads."""

from collections.abc import Iterable, Mapping
from typing import Any

from uqlm_like.llm.sdk_replies import as_fields

# The Responses API lists these beside the messages.
RESPONSES_ITEMS = ("function_call", "function_call_output", "reasoning")


def is_sdk_message(item: object) -> bool:
    fields = as_fields(item)
    if not isinstance(fields, Mapping):
        return False
    return "content" in fields or "tool_calls" in fields or fields.get("type") in RESPONSES_ITEMS


def as_chat_messages(items: Iterable[Any]) -> list[Any]:
    """Dictionaries as Chat Completions takes them. Items of other kinds stay as they are."""
    messages: list[Any] = []
    for given in items:
        item = as_fields(given)
        if not isinstance(item, Mapping):
            messages.append(item)
        elif item.get("type") == "function_call":
            _add_call(messages, item)
        elif item.get("type") == "function_call_output":
            output = _content(item["output"])
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": output})
        elif item.get("type") != "reasoning":  # only the model that wrote it can read it
            messages.append(_message(item, is_from_sdk=item is not given))
    return messages


def _message(item: Mapping[str, Any], *, is_from_sdk: bool) -> Mapping[str, Any]:
    if is_from_sdk or item.get("type") == "message":
        item = {name: item[name] for name in ("role", "content", "tool_calls") if name in item}
    if "content" in item or item.get("role") == "assistant":
        return {**item, "content": _content(item.get("content"))}
    return item


def _add_call(messages: list[Any], item: Mapping[str, Any]) -> None:
    """Calls that follow one another were made together, and so belong in one message."""
    function = {"name": item["name"], "arguments": item["arguments"]}
    call = {"id": item["call_id"], "type": "function", "function": function}
    last = messages[-1] if messages else None
    if not (isinstance(last, Mapping) and last.get("role") == "assistant"):
        messages.append(last := {"role": "assistant", "content": ""})
    messages[-1] = {**last, "tool_calls": [*(last.get("tool_calls") or ()), call]}


def _content(content: Any) -> Any:
    return list(map(_block, content)) if isinstance(content, list) else content


def _block(given: Any) -> Any:
    block = as_fields(given)
    kind = block.get("type") if isinstance(block, Mapping) else None
    if kind in ("input_text", "output_text"):
        return {"type": "text", "text": block["text"]}
    if kind == "input_image" and block.get("image_url"):
        return {"type": "image_url", "image_url": {"url": block["image_url"]}}
    return block
