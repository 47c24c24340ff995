"""Turning what we ask for into one call on a private copy of the caller's model."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage

from uqlm_like.llm.providers import Provider
from uqlm_like.llm.quirks import Options
from uqlm_like.llm.threads import generate_in_thread, generate_in_turn

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

# Dictionaries of options that integrations merge into a request, some of them over ours.
_NESTED = (
    "additional_model_request_fields",
    "extra_body",
    "generation_config",
    "inferenceConfig",
    "inference_config",
    "model_kwargs",
    "options",
)
_ALWAYS_OURS = ("temperature", "n", "seed")
_STREAMING = {"stream", "stream_options"}
_SEEDS = 2**31
# Under these settings every sample repeats a token to which the model gives less than even odds,
# so agreement would mean nothing.
_TOP_K, _TOP_P, _MIN_P = ("top_k", "topK"), ("top_p", "topP", "typical_p"), ("min_p",)
_TRUNCATION = (*_TOP_K, *_TOP_P, *_MIN_P)


def _leaves_no_choice(name: str, value: float) -> bool:
    if name in _TOP_K:
        return value == 1
    return value < 0.5 if name in _TOP_P else value > 0.5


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
        # A client of the caller's own making is used as it is.
        with contextlib.suppress(AttributeError, TypeError):
            provider.reconnect(copy)
    _ = copy._serialized  # worked out once here, and inherited by each request's copy
    return _unblocked(copy, provider)


def _unblocked(copy: BaseChatModel, provider: Provider) -> BaseChatModel:
    from langchain_core.language_models import BaseChatModel, SimpleChatModel

    inherited = (BaseChatModel._agenerate, SimpleChatModel._agenerate)
    if provider.sync_only or type(copy)._agenerate in inherited:
        generate = generate_in_turn if provider.in_process else generate_in_thread
        vars(copy)["_agenerate"] = types.MethodType(generate, copy)
    return copy


def seed_of(model: BaseChatModel, provider: Provider, bound: Options) -> int | None:
    """The seed that the caller fixed. A negative one asks for a random seed."""
    name = provider.keywords.get("seed", "seed")
    for place in (bound, vars(model)) if provider.supports("seed") else ():
        for options in (*(place.get(nested) for nested in _NESTED), place):
            if isinstance(options, Mapping) and options.get(name) is not None:
                return int(options[name]) if int(options[name]) >= 0 else None
    return None


def configure(
    model: BaseChatModel, provider: Provider, bound: Options, ask: Ask
) -> tuple[BaseChatModel, dict[str, Any]]:
    """A copy of the model and the call's keywords, with each of our options in one place only."""
    names = {**provider.keywords, **provider.fields}
    own = vars(model)
    seed = seed_of(model, provider, bound)
    if seed is not None and ask.first_sample is not None:
        seed = (seed + 1 + ask.first_sample) % _SEEDS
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
        if name in _TRUNCATION and ask.temperature != 0 and isinstance(value, int | float):
            return not _leaves_no_choice(name, value)
        return name not in taken and name not in _STREAMING

    def cleaned(options: Options) -> dict[str, Any]:
        return {
            name: cleaned(value) if name in _NESTED and isinstance(value, Mapping) else value
            for name, value in options.items()
            if is_kept(name, value)
        }

    fields = type(model).model_fields
    changes = cleaned({name: own[name] for name in _NESTED if own.get(name)})
    for name in (*taken, *_TRUNCATION):
        if name in fields and not is_kept(name, own[name]):
            if name in ("temperature", *_TRUNCATION) and not provider.in_process:
                changes[name] = None
            elif not fields[name].is_required():
                changes[name] = fields[name].default
    keywords = cleaned(bound)
    for option, value in ours.items():
        (changes if option in provider.fields else keywords)[names[option]] = value
    # Without changes there is no new copy, so a model that keeps a count carries on from it.
    copy = _unblocked(model.model_copy(update=changes), provider) if changes else model
    if provider.shape:
        provider.shape(copy, keywords)
    return copy, keywords


async def send(
    model: BaseChatModel,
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
    result = await model.agenerate([messages], **arguments)
    return [generation.message for generation in result.generations[0]]  # type: ignore[union-attr]
