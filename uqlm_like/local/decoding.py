"""What `LocalChatModel` asks of the decoder, and what it gets back."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, str]]
    n: int
    temperature: float
    max_tokens: int
    top_logprobs: int
    hidden_state: bool
    seed: int | None
    stop: tuple[str, ...]


@dataclass
class Completion:
    prompt_tokens: int
    text: str = ""
    tokens: list[dict[str, Any]] = field(default_factory=list)
    hidden_state: list[float] | None = None
    finish_reason: str | None = None
