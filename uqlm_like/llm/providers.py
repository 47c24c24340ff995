"""How providers differ: one row each. A subclass of a listed model uses its parent's row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import BaseMessage

from uqlm_like.llm import connections, quirks
from uqlm_like.llm.quirks import Options


@dataclass(frozen=True)
class Provider:
    """Where a provider takes each option. An option that is in neither map is not supported.

    The options are temperature, n, seed, logprobs, top_logprobs, hidden_state and max_tokens.
    """

    name: str
    keywords: Mapping[str, str] = field(default_factory=dict)
    """Options passed with the call, and the provider's names for them."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """Options set on a copy of the model."""
    reconnect: Callable[[Any], None] | None = None
    """Gives a copy of the model its own connections, and turns the client's retries off."""
    shape: Callable[[Any, dict[str, Any]], None] | None = None
    """Last changes to the call's keywords."""
    sends_temperature: Callable[[Any, Options], bool] = lambda _model, _keywords: True
    """False where the integration drops the temperature, or the server ignores it."""
    salvage: Callable[[Any, Exception, int], list[BaseMessage]] = lambda _model, _error, _n: []
    """The answers in an error, where the integration raises after a request was answered."""
    mark_ending: Callable[[Any, Options, BaseMessage], None] | None = None
    """Adds a finish reason to a reply, where the integration gives none."""
    in_process: bool = False
    """Requests queue for this machine's own hardware, so a long wait is not a hang."""
    sync_only: bool = False
    """Its async method raises, so the sync one is called in a thread."""

    def supports(self, option: str) -> bool:
        return option in self.keywords or option in self.fields


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_LOGPROBS = ("logprobs", "top_logprobs")
_OPENAI = Provider(
    "OpenAI",
    _same("temperature", "n", "seed", *_LOGPROBS),
    reconnect=connections.chat_completions,
    sends_temperature=quirks.payload_has_temperature,
    salvage=quirks.salvage_openai,
)
_BEDROCK = Provider(
    "Bedrock",
    fields=_same("temperature"),
    reconnect=connections.bedrock,
    shape=quirks.shape_converse,
    sends_temperature=quirks.bedrock_sends_temperature,
)
_PROVIDERS = {
    "BaseChatOpenAI": _OPENAI,
    "BaseChatOpenAI/responses": replace(
        _OPENAI, name="OpenAI's Responses API", keywords=_same("temperature")
    ),
    "ChatAnthropic": Provider(
        "Anthropic",
        _same("temperature"),
        reconnect=connections.anthropic,
        sends_temperature=quirks.payload_has_temperature,
    ),
    "ChatGoogleGenerativeAI": Provider(
        "Gemini",
        _same("temperature", "seed") | {"n": "candidate_count"},
        reconnect=connections.gemini,
        sends_temperature=quirks.gemini_sends_temperature,
    ),
    "ChatOllama": Provider(
        "Ollama",
        _same(*_LOGPROBS),
        _same("temperature", "seed"),
        reconnect=connections.ollama,
        shape=quirks.shape_ollama,
    ),
    "ChatBedrockConverse": _BEDROCK,
    "ChatBedrock": _BEDROCK,
    "ChatMistralAI": Provider(
        "Mistral",
        _same("temperature", "n") | {"seed": "random_seed"},
        reconnect=connections.mistral,
        shape=quirks.shape_mistral,
    ),
    "ChatGroq": Provider(
        "Groq", _same("temperature", "seed"), reconnect=connections.chat_completions
    ),
    "ChatHuggingFace": Provider(
        "Hugging Face",
        _same("temperature", "n", "seed", *_LOGPROBS),
        reconnect=connections.hugging_face,
    ),
    "ChatHuggingFace/pipeline": Provider(
        "a Hugging Face pipeline",
        _same("temperature"),
        shape=quirks.shape_pipeline,
        mark_ending=quirks.mark_pipeline_ending,
        in_process=True,
        sync_only=True,
    ),
    "LocalChatModel": Provider(
        "LocalChatModel",
        _same("temperature", "n", "seed", "hidden_state", "max_tokens", *_LOGPROBS),
        in_process=True,
    ),
}
_VARIANTS: dict[str, tuple[str, Callable[[Any, Options], bool]]] = {
    "BaseChatOpenAI": (
        "responses",
        lambda model, bound: model._use_responses_api({**model.model_kwargs, **bound}),
    ),
    "ChatHuggingFace": ("pipeline", lambda model, _: hasattr(model.llm, "pipeline")),
}


def provider_of(model: Any, bound: Options) -> Provider:
    """The row for a model. An unknown model gets our options in its fields, or as keywords."""
    for kind in (parent.__name__ for parent in type(model).__mro__):
        if kind in _VARIANTS and _VARIANTS[kind][1](model, bound):
            return _PROVIDERS[f"{kind}/{_VARIANTS[kind][0]}"]
        if kind in _PROVIDERS:
            return _PROVIDERS[kind]
    own = type(model).model_fields
    fields = [name for name in ("temperature", "n", "seed", *_LOGPROBS) if name in own]
    if "n" in own and own["n"].is_required():  # a count of choices would have a default
        fields.remove("n")
    keywords = [name for name in ("temperature", "seed", *_LOGPROBS) if name not in own]
    return Provider(
        type(model).__name__,
        _same(*keywords),
        _same(*fields),
        # Nothing tells whether a model without the field reads the keyword or ignores it.
        sends_temperature=lambda _model, _keywords: "temperature" in own,
    )
