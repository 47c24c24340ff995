"""The forms that a prompt can take, and how one is kept in `Evidence`."""

import base64
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    convert_to_messages,
    messages_from_dict,
    messages_to_dict,
)
from langchain_core.prompt_values import PromptValue, StringPromptValue
from pydantic_core import to_jsonable_python

from uqlm_like.errors import InputError, describe
from uqlm_like.evidence import Evidence
from uqlm_like.llm.sdk_prompts import as_chat_messages, is_sdk_message
from uqlm_like.text import well_formed

Prompt = str | PromptValue | BaseMessage | Mapping[str, Any] | Sequence[Any]

_ROLES = {"system", "developer", "human", "user", "ai", "assistant", "tool"}
_BYTES = "__base64__"


def _is_message(item: object) -> bool:
    if isinstance(item, tuple) and len(item) == 2:
        return isinstance(item[0], str) and item[0] in _ROLES
    return isinstance(item, BaseMessage) or is_sdk_message(item)


def is_one_prompt(prompts: object) -> bool:
    """A flat list of messages is one conversation, as it is to LangChain."""
    if isinstance(prompts, str | PromptValue) or _is_message(prompts):
        return True
    return isinstance(prompts, list | tuple) and bool(prompts) and all(map(_is_message, prompts))


def in_order(values: Any, name: str) -> Iterable[Any]:
    """`values`, once it is known that iterating them gives one item a row."""
    if hasattr(values, "columns"):
        raise InputError(f"`{name}` is a whole table. Pass one column, such as table['name'].")
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(
            f"`{name}` must be a list with one item a row, not {type(values).__name__}."
        )
    return values


def is_missing(value: object) -> bool:
    """Whether a cell of a caller's column is None, NaN or pandas' NA."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"


def open_evidence(prompt: object) -> Evidence:
    """The record of a prompt about which nothing has been collected yet."""
    if isinstance(prompt, InputError):  # a file's reader found this row unusable
        raise InputError(str(prompt))
    if isinstance(prompt, StringPromptValue):
        prompt = prompt.text
    if isinstance(prompt, str):
        if not prompt.strip():
            raise InputError("the prompt is empty")
        return Evidence(prompt=well_formed(str(prompt)))
    messages = _to_messages(prompt)
    if not any(message.content for message in messages):
        raise InputError("the prompt is empty")
    stored = to_jsonable_python(_storable(messages_to_dict(messages)), fallback=str)
    for message in stored:
        # LangChain makes these up anew each time, so the same prompt would never look the same.
        if str(message["data"].get("id")).startswith("lc_"):
            message["data"]["id"] = None
    question = messages[question_position(messages)].text
    return Evidence(prompt=well_formed(str(question)), messages=stored)


def _storable(value: Any) -> Any:
    """Some providers take an image as raw bytes, which must come back as bytes."""
    if isinstance(value, bytes):
        return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, dict):
        return {key: _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_storable(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        if _BYTES in value:
            return base64.b64decode(value[_BYTES])
        return {key: _restored(item) for key, item in value.items()}
    return [_restored(item) for item in value] if isinstance(value, list | tuple) else value


def _to_messages(prompt: object) -> list[BaseMessage]:
    if isinstance(prompt, PromptValue):
        return prompt.to_messages()
    if _is_message(prompt):
        prompt = [prompt]
    if not isinstance(prompt, list | tuple):
        raise InputError(f"a prompt is a string, a PromptValue or messages, not {prompt!r:.60}")
    try:
        return convert_to_messages(as_chat_messages(prompt))
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        raise InputError(f"the prompt is not a list of messages ({describe(error)})") from error


def question_position(messages: Sequence[BaseMessage]) -> int:
    """Where the user last spoke."""
    spoken = [i for i, message in enumerate(messages) if _is_from_the_user(message)]
    return spoken[-1] if spoken else len(messages) - 1


def _is_from_the_user(message: BaseMessage) -> bool:
    """Anthropic's API has the results of tools in the user's turn."""
    blocks = message.content if isinstance(message.content, list) else []
    has_results = any(isinstance(b, dict) and b.get("type") == "tool_result" for b in blocks)
    return isinstance(message, HumanMessage) and (not has_results or bool(message.text))


def messages_of(evidence: Evidence) -> list[BaseMessage]:
    """The prompt as the model gets it."""
    if evidence.messages is None:
        return [HumanMessage(evidence.prompt)]
    return messages_from_dict(_restored(evidence.messages))
