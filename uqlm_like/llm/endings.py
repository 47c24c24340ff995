"""Reading how a reply ended from the finish reason that its provider gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from uqlm_like.evidence import Generation

# The provider's own word comes first, since LangChain turns those it does not know into "other".
_KEYS = (
    "finish_reason",
    "finishReason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "normalized_finish_reason",
)
# Only these mean that the model came to its end. Adding up a stream's chunks can repeat the word.
_FINISHED = re.compile(
    r"(?:stop|stop_sequence|stop_word|end|end_turn|end_of_turn|eos|eos_token|eot|normal"
    r"|completed?|finish|finished|tool_calls?|tool_use|function_call)+"
)
_CUT_OFF = re.compile(
    r"(?:(?:model_)?length|max_(?:output_)?tokens?|model_context_window_exceeded)+"
)
_REFUSED = re.compile(
    r"blocklist|content_filter(?:ed)?|guardrail_intervened|prohibited_content|recitation"
    r"|refusal|safety|spii"
)


@dataclass(frozen=True)
class Ending:
    """A reply with none of these set is finished, as is one whose provider gives no reason."""

    truncated: bool = False
    refused: bool = False
    aborted_with: str | None = None
    """The finish reason, if it means none of the others."""


def is_aborted(reply: Generation) -> bool:
    """Whether the server broke the reply off, so that asking again may help."""
    return reply.why_unfinished is not None and not reply.truncated


def ending_of(details: Mapping[str, Any]) -> Ending:
    """How the message with this `response_metadata` ended."""
    given = [details.get(key) for key in _KEYS]
    given.append((details.get("incomplete_details") or {}).get("reason"))
    if details.get("object") == "response":
        given.append(details.get("status"))
    # An enum's name follows a full stop, as in "FinishReason.STOP".
    reasons = [str(reason).rpartition(".")[2].lower() for reason in given if reason]
    reasons = [reason for reason in reasons if reason not in ("none", "null")]
    is_blocked = (details.get("prompt_feedback") or {}).get("block_reason")
    truncated = any(map(_CUT_OFF.fullmatch, reasons))
    refused = bool(is_blocked) or any(map(_REFUSED.fullmatch, reasons))
    if truncated or refused:
        return Ending(truncated, refused)
    if reasons and not _FINISHED.fullmatch(reasons[0][:200]):
        return Ending(aborted_with=reasons[0][:60])
    return Ending(aborted_with="not done" if details.get("done") is False else None)
