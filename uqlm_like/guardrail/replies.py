"""The message that a guard hands on."""

import json
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from pydantic_core import to_jsonable_python

from uqlm_like.errors import InputError
from uqlm_like.guardrail.verdict import Verdict


def own_answer(verdict: Verdict) -> AIMessage:
    """The model's answer, passed or only annotated."""
    otherwise = "undecided" if verdict.threshold is None else "flagged"
    message = verdict.message
    if verdict.is_refined:
        message = _anew(verdict, verdict.row.refined_response or "")
    return _reported(message, verdict.report("accepted" if verdict.accepted else otherwise))


def abstention(verdict: Verdict, text: str) -> AIMessage:
    return _reported(_anew(verdict, text), verdict.report("abstained"))


def _anew(verdict: Verdict, text: str) -> AIMessage:
    """A new message, since many fields of the model's own repeat its answer."""
    model = verdict.message.response_metadata.get("model_name") or verdict.row.evidence.model
    return AIMessage(text, response_metadata={"model_name": model, "finish_reason": "stop"})


def replacement(verdict: Verdict, output: object) -> AIMessage:
    """A fallback Runnable's output. If that was a guard too, its report is kept inside ours."""
    if output is None:
        raise InputError("The fallback returned None. It must return a message or a text.")
    if not isinstance(output, str | BaseMessage):
        output = json.dumps(to_jsonable_python(output), ensure_ascii=False)
    message = AIMessage(output) if isinstance(output, str) else output
    report = verdict.report("fallback")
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
