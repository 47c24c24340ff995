"""The message that a guard hands on."""

import json
import math
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from pydantic_core import to_jsonable_python

from uqlm_like.errors import InputError
from uqlm_like.guardrail.decision import Decision, ScoredAnswer
from uqlm_like.guardrail.report import report_on
from uqlm_like.llm.answers import calls_in
from uqlm_like.llm.reasoning import answer_span

Message = TypeVar("Message", bound=BaseMessage)


def own_answer(answer: ScoredAnswer, decision: Decision) -> AIMessage:
    """The model's answer, passed or only annotated."""
    message = answer.message
    if answer.is_refined:
        message = _new_message(answer, answer.row.refined_response or "")
    elif not math.isnan(answer.confidence) or answer.is_unchecked:
        message = _only_what_was_scored(message)
    return _reported(message, report_on(answer, decision))


def _only_what_was_scored(message: BaseMessage) -> BaseMessage:
    """The message without any text beside its tool calls, or any reasoning within its text."""
    start, end = (0, 0) if calls_in(message) else answer_span(str(message.text))
    return with_text_within(message, start, end)


def with_text_within(message: Message, start: int, end: int) -> Message:
    """What precedes the span moves to `reasoning_content`, where LangChain keeps reasoning."""
    text = str(message.text)
    if end - start == len(text):
        return message
    extras = dict(message.additional_kwargs)
    if start:
        extras.setdefault("reasoning_content", text[:start].strip())
    content = message.content
    kept = text[start:end] if isinstance(content, str) else _blocks_within(content, start, end)
    return message.model_copy(update={"content": kept, "additional_kwargs": extras})


def _blocks_within(blocks: list[Any], start: int, end: int) -> list[Any]:
    """The blocks, with their text cut to a span of the text that they make together."""
    kept, position = [], 0
    for block in blocks:
        is_plain = isinstance(block, str)
        if not is_plain and not (
            block.get("type") == "text" and isinstance(block.get("text"), str)
        ):
            kept.append(block)
            continue
        text = block if is_plain else block["text"]
        inside = text[max(0, start - position) : max(0, end - position)]
        position += len(text)
        # A provider may look for a block by its id when the conversation is sent back.
        if inside or (not is_plain and "id" in block):
            kept.append(inside if is_plain else {**block, "text": inside})
    return kept


def abstention(answer: ScoredAnswer, text: str) -> AIMessage:
    return _reported(_new_message(answer, text), report_on(answer, "abstained"))


def _new_message(answer: ScoredAnswer, text: str) -> AIMessage:
    """A new message, since many fields of the model's own repeat its answer."""
    model = answer.message.response_metadata.get("model_name") or answer.row.evidence.model
    return AIMessage(text, response_metadata={"model_name": model, "finish_reason": "stop"})


def replacement(answer: ScoredAnswer, output: object) -> AIMessage:
    """A fallback Runnable's output. If that was a guard too, its report is kept inside ours."""
    if output is None:
        raise InputError("The fallback returned None. It must return a message or a text.")
    if not isinstance(output, str | BaseMessage):
        output = json.dumps(to_jsonable_python(output), ensure_ascii=False)
    message = AIMessage(output) if isinstance(output, str) else output
    report = report_on(answer, "fallback")
    if "uq" in message.response_metadata:
        report["fallback"] = message.response_metadata["uq"]
    return _reported(message, report)


def _reported(message: BaseMessage, report: dict[str, Any]) -> AIMessage:
    if type(message) is not AIMessage:
        message = AIMessage(**_shared_fields(message))
    details = {**message.response_metadata, "uq": report}
    return message.model_copy(update={"response_metadata": details})


def as_chunk(message: BaseMessage) -> AIMessageChunk:
    """A whole message as the only chunk of a stream."""
    return AIMessageChunk(**_shared_fields(message), chunk_position="last")


def _shared_fields(message: BaseMessage) -> dict[str, Any]:
    return {k: v for k, v in vars(message).items() if k in AIMessage.model_fields and k != "type"}
