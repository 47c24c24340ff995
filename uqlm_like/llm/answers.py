"""Reading the answer out of a model's message, whatever its provider's shape."""

import json
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

from langchain_core.messages import BaseMessage

from uqlm_like.errors import Unscorable, describe
from uqlm_like.evidence import Generation
from uqlm_like.llm.cut_off import has_answered
from uqlm_like.llm.endings import Ending, ending_of
from uqlm_like.llm.logprobs import read_tokens
from uqlm_like.llm.reasoning import answer_span
from uqlm_like.text import well_formed

Postprocessor = Callable[[str], str]


def read_message(message: BaseMessage, *, logprobs: bool = True, prompt: str = "") -> Generation:
    """The answer in a message, without the reasoning that led to it.

    The text of the `prompt` helps to tell whether a reply that was cut off had answered it.
    """
    details = message.response_metadata
    ending, calls, refusal = ending_of(details), _tool_calls(message), _refusal(message)
    text = calls or _without_reasoning(str(message.text))
    wants_tokens = logprobs and text.strip() and not calls
    tokens, fault = read_tokens(details.get("logprobs"), text) if wants_tokens else (None, None)
    return Generation(
        text=text or refusal,
        tokens=tokens,
        logprob_fault=fault,
        hidden_state=details.get("hidden_state"),
        is_tool_call=bool(calls),
        truncated=ending.truncated,
        refused=bool(refusal) or ending.refused,
        why_unfinished=_why_unfinished(ending, text, prompt, is_tool_call=bool(calls)),
    )


def read_text(text: str, logprobs: Any = None) -> Generation:
    """The answer in a reply that is given as a string."""
    text = _without_reasoning(text)
    if logprobs is None or not text.strip():
        return Generation(text=text)
    tokens, fault = read_tokens(logprobs, text)
    return Generation(text=text, tokens=tokens, logprob_fault=fault)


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


def _without_reasoning(reply: str) -> str:
    start, end = answer_span(reply)
    return well_formed(reply[start:end])


def _why_unfinished(ending: Ending, text: str, prompt: str, *, is_tool_call: bool) -> str | None:
    if ending.aborted_with:
        return f"the reply was not finished (its finish reason is {ending.aborted_with!r})"
    # A tool call that is cut off may parse, but lacks arguments.
    if ending.truncated and text.strip() and (is_tool_call or not has_answered(text, prompt)):
        return (
            "the reply was cut off by the token limit before its answer was whole; raise the limit"
        )
    return None


def _refusal(message: BaseMessage) -> str:
    blocks = (
        [block for block in message.content if isinstance(block, dict)]
        if isinstance(message.content, list)
        else []
    )
    nested = [block["value"] for block in blocks if isinstance(block.get("value"), dict)]
    holders = [message.additional_kwargs, *blocks, *nested]
    return next((str(holder["refusal"]) for holder in holders if holder.get("refusal")), "")


def calls_in(message: BaseMessage) -> list[dict[str, Any]]:
    """A message's tool calls, also those whose arguments could not be parsed."""
    return [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]


def without_calls_to(tools: Set[str], reply: Generation) -> Generation:
    """`reply` without its calls to these tools, unless it would then have none."""
    if not (tools and reply.is_tool_call):
        return reply
    calls = json.loads(reply.text)
    kept = [call for call in calls if call["name"] not in tools]
    is_mixed = 0 < len(kept) < len(calls)
    return reply.replace(text=_dump(kept), processed=None) if is_mixed else reply


def _tool_calls(message: BaseMessage) -> str:
    return calls_as_text(calls_in(message))


def calls_as_text(calls: Iterable[Mapping[str, Any]]) -> str:
    """The calls as JSON. Their ids are random and their order is free, so neither is kept."""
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
