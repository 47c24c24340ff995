"""Reading the answer out of a model's message, whatever its provider's shape."""

import json
import re
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage

from uqlm_like.errors import Unscorable, describe
from uqlm_like.evidence import Generation
from uqlm_like.llm.logprobs import THINKING_END, read_tokens
from uqlm_like.text import well_formed

Postprocessor = Callable[[str], str]

_THINKING_START = re.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]")
_ENDING_KEYS = (
    "normalized_finish_reason",
    "finish_reason",
    "stop_reason",
    "stopReason",
    "done_reason",
)
_CUT_OFF = {
    "length",
    "max_output_tokens",
    "max_tokens",
    "model_context_window_exceeded",
    "model_length",
}
_REFUSED = {
    "blocklist",
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "prohibited_content",
    "recitation",
    "refusal",
    "safety",
    "spii",
}


def read_message(message: BaseMessage, *, logprobs: bool = True) -> Generation:
    """The answer in a message, without the reasoning that led to it."""
    details = message.response_metadata
    endings = {str(details[key]).lower() for key in _ENDING_KEYS if key in details}
    endings.add(str((details.get("incomplete_details") or {}).get("reason")))
    calls = _tool_calls(message)
    text = calls or _without_thinking(well_formed(str(message.text)))
    refusal = _refusal(message)
    is_blocked = (details.get("prompt_feedback") or {}).get("block_reason")
    wants_tokens = logprobs and text and not calls
    return Generation(
        text=text or refusal,
        tokens=read_tokens(details.get("logprobs"), text) if wants_tokens else None,
        hidden_state=details.get("hidden_state"),
        is_tool_call=bool(calls),
        truncated=bool(endings & _CUT_OFF),
        refused=bool(refusal or is_blocked or endings & _REFUSED),
    )


def read_text(text: str, logprobs: Any = None) -> Generation:
    """The answer in a reply that is given as a string."""
    text = _without_thinking(well_formed(text))
    has_tokens = text and logprobs is not None
    return Generation(text=text, tokens=read_tokens(logprobs, text) if has_tokens else None)


def ready_to_compare(generation: Generation, postprocessor: Postprocessor | None) -> Generation:
    """`generation` with the form in which it is compared: postprocessed, and JSON in one order."""
    compared = generation.text
    # A postprocessor is written for text, and could make different tool calls equal.
    if postprocessor and compared.strip() and not (generation.refused or generation.is_tool_call):
        try:
            output: object = postprocessor(compared)
        except Exception as error:
            raise Unscorable(f"the postprocessor failed: {describe(error)}") from error
        compared = "" if output is None else well_formed(str(output))
    canonical = _canonical_json(compared)
    processed = canonical or compared
    wanted = (None if processed == generation.text else processed, canonical is not None)
    if wanted == (generation.processed, generation.structured):
        return generation
    return generation.replace(processed=wanted[0], structured=wanted[1])


def _without_thinking(text: str) -> str:
    if "<" not in text and "[" not in text:
        return text
    end = THINKING_END.search(text)
    # Some chat templates open the thought themselves, so only its end is in the text.
    if end and not _THINKING_START.search(text, 0, end.start()):
        text = text[end.end() :].strip()
    # Tags further into the text are part of the answer.
    while _THINKING_START.match(text.lstrip()):
        end = THINKING_END.search(text)
        text = text[end.end() :].strip() if end else ""
    return text


def _refusal(message: BaseMessage) -> str:
    blocks = (
        [block for block in message.content if isinstance(block, dict)]
        if isinstance(message.content, list)
        else []
    )
    nested = [block["value"] for block in blocks if isinstance(block.get("value"), dict)]
    holders = [message.additional_kwargs, *blocks, *nested]
    return next((str(holder["refusal"]) for holder in holders if holder.get("refusal")), "")


def _tool_calls(message: BaseMessage) -> str:
    """The calls as JSON. Their ids are random and their order is free, so neither is kept."""
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    texts = sorted(_dump({"name": call["name"], "args": call["args"]}) for call in calls)
    return f"[{', '.join(texts)}]" if texts else ""


def _dump(value: Any) -> str:
    return well_formed(json.dumps(value, sort_keys=True, ensure_ascii=False, default=str))


def _canonical_json(text: str) -> str | None:
    def number(digits: str) -> float:
        value = float(digits)
        return int(value) if value.is_integer() else value

    text = text.strip()
    if text.startswith("```"):
        text = text.removeprefix("```").removeprefix("json").removesuffix("```").strip()
    if not text.startswith(("{", "[")):
        return None
    try:
        return _dump(json.loads(text, parse_float=number))
    except (ValueError, RecursionError):
        return None
