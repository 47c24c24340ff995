"""Turning what we ask for into one call on a private copy of the caller's model."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage

from uqlm_like.llm.providers import Options, Provider

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

# Dictionaries of options that integrations merge into a request, some of them over ours.
_NESTED = (
    "additional_model_request_fields",
    "extra_body",
    "generation_config",
    "model_kwargs",
    "options",
)
_ALWAYS_OURS = ("temperature", "n", "seed")
_STREAMING = {"stream", "stream_options"}
# At these values or below, every sample is the greedy answer and agreement means nothing.
_LEAVES_NO_CHOICE = {"top_k": 1, "top_p": 0.1}


@dataclass(frozen=True)
class Ask:
    """What one request asks for. None, 0 and False leave an option out."""

    temperature: float | None
    n: int = 1
    logprobs: bool = False
    top_logprobs: int = 0
    hidden_state: bool = False
    max_tokens: int | None = None
    """A saving, where the provider is known to take it; otherwise the caller's limit holds."""
    first_sample: int | None = None
    """The number of the first sample asked for, from which a configured seed is varied."""
    purpose: str = "answer"


def private_copy(model: BaseChatModel, provider: Provider) -> BaseChatModel:
    """A copy that neither caches nor streams. The caller's model is never changed."""
    changes: dict[str, Any] = {"cache": False, "disable_streaming": True, "rate_limiter": None}
    if "streaming" in type(model).model_fields:
        changes["streaming"] = False
    copy = model.model_copy(update=changes)
    if provider.reconnect:
        provider.reconnect(copy)
    _ = copy._serialized  # worked out once here, and inherited by each request's copy
    return copy


def configure(
    model: BaseChatModel, provider: Provider, bound: Options, ask: Ask
) -> tuple[BaseChatModel, dict[str, Any]]:
    """A copy of the model and the call's keywords, with each of our options in one place only."""
    names = {**provider.keywords, **provider.fields}
    own = vars(model)
    seed = _configured(names.get("seed", "seed"), bound, own)
    if seed is not None and ask.first_sample is not None:
        seed += 1 + ask.first_sample
    wanted = {
        "temperature": ask.temperature,
        "n": ask.n if ask.n > 1 else None,
        "seed": seed,
        "logprobs": ask.logprobs or None,
        "top_logprobs": ask.top_logprobs or None,
        "hidden_state": ask.hidden_state or None,
        "max_tokens": ask.max_tokens,
    }
    ours = {
        option: value for option, value in wanted.items() if value is not None and option in names
    }
    taken = {
        name for option in (*_ALWAYS_OURS, *ours) for name in (option, names.get(option, option))
    }

    def is_kept(name: str, value: Any) -> bool:
        if name in _LEAVES_NO_CHOICE and ask.temperature != 0 and isinstance(value, int | float):
            return not 0 <= value <= _LEAVES_NO_CHOICE[name] or (name, value) == ("top_k", 0)
        return name not in taken and name not in _STREAMING

    def cleaned(options: Options) -> dict[str, Any]:
        return {
            name: cleaned(value) if name in _NESTED and isinstance(value, Mapping) else value
            for name, value in options.items()
            if is_kept(name, value)
        }

    fields = type(model).model_fields
    changes = cleaned({name: own[name] for name in _NESTED if own.get(name)})
    for name in (*taken, *_LEAVES_NO_CHOICE):
        if name in fields and not is_kept(name, own[name]):
            is_sampling = name in ("temperature", *_LEAVES_NO_CHOICE) and not provider.in_process
            changes[name] = (
                None if is_sampling or fields[name].is_required() else fields[name].default
            )
    keywords = cleaned(bound)
    for option, value in ours.items():
        (changes if option in provider.fields else keywords)[names[option]] = value
    copy = model.model_copy(update=changes)
    if provider.shape:
        provider.shape(copy, keywords)
    return copy, keywords


def _configured(name: str, *places: Options) -> Any:
    for place in places:
        for options in (*(place.get(nested) for nested in _NESTED), place):
            if isinstance(options, Mapping) and options.get(name) is not None:
                return options[name]
    return None


async def send(
    model: BaseChatModel,
    provider: Provider,
    messages: list[BaseMessage],
    config: RunnableConfig,
    keywords: Options,
) -> list[BaseMessage]:
    """One request. Unlike `ainvoke`, this returns every choice."""
    arguments: dict[str, Any] = {
        "callbacks": config.get("callbacks"),
        "tags": config.get("tags"),
        "metadata": config.get("metadata"),
        "run_name": config.get("run_name"),
        **keywords,
    }
    if provider.sync_only:
        result = await asyncio.to_thread(model.generate, [messages], **arguments)
    else:
        result = await model.agenerate([messages], **arguments)
    return [generation.message for generation in result.generations[0]]  # type: ignore[union-attr]
