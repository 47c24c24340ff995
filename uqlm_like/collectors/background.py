"""Showing a model that judges an answer what else the answering model was given."""

from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from uqlm_like.collectors.quoting import quoted
from uqlm_like.llm.prompts import question_position

_MEDIA = ("image", "audio", "video", "file")


def background_of(asked: list[BaseMessage]) -> str:
    """The messages besides the question, as quoted lines."""
    position = question_position(asked)
    context = [
        f"{message.type}: {quoted(str(message.text))}"
        for index, message in enumerate(asked)
        if index != position and message.text and not message.response_metadata.get("is_example")
    ]
    return "\n".join(["The rest of the conversation:", *context, ""]) if context else ""


def with_media_of(asked: list[BaseMessage], text: str) -> HumanMessage:
    """A message of `text`, after the pictures, sounds and files that came with the prompt."""
    media = [b for message in asked for b in message.content_blocks if b["type"] in _MEDIA]
    content: Any = [*media, {"type": "text", "text": text}] if media else text
    return HumanMessage(content)
