"""Prompts that are lists of messages, which a cell of text holds as JSON."""

import re
from typing import Any

from uqlm_like.batch.cells import read_structure
from uqlm_like.llm.sdk_prompts import RESPONSES_ITEMS, is_sdk_message

_USER_ROLES = ("user", "human")
_ROLES = (*_USER_ROLES, "system", "developer", "assistant", "ai", "tool", *RESPONSES_ITEMS)
_QUOTED_ROLE = re.compile(rf"""["'](?:{"|".join(_ROLES)})["']""")


def conversation_in(cell: Any) -> Any | None:
    """The message or messages that a cell holds or spells, or None if it is anything else."""
    if isinstance(cell, str) and not _QUOTED_ROLE.search(cell):
        return None
    found = read_structure(cell)
    messages = found if isinstance(found, list) else [found]
    return found if messages and all(_role(message) in _ROLES for message in messages) else None


def ends_with_user(conversation: Any) -> bool:
    last = conversation[-1] if isinstance(conversation, list) else conversation
    return _role(last) in _USER_ROLES


def last_reply(conversation: Any) -> Any | None:
    """The assistant's message with which a logged conversation ends, if it ends with one."""
    last = conversation[-1] if isinstance(conversation, list) and len(conversation) > 1 else None
    return last if isinstance(last, dict) and last.get("role") == "assistant" else None


def _role(message: Any) -> Any:
    if isinstance(message, dict):
        return is_sdk_message(message) and (message.get("role") or message.get("type"))
    return isinstance(message, list | tuple) and len(message) == 2 and message[0]
