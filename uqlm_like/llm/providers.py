"""How providers differ: one row each. A subclass of a listed model uses its parent's row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import HumanMessage

from uqlm_like.llm import connections

Options = Mapping[str, Any]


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
    """False where the integration drops the temperature without an error."""
    in_process: bool = False
    """Requests queue for this machine's own hardware, so a long wait is not a hang."""
    sync_only: bool = False

    def supports(self, option: str) -> bool:
        return option in self.keywords or option in self.fields


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _openai_sends_temperature(model: Any, keywords: Options) -> bool:
    return "temperature" in model._get_request_payload([], **keywords)


def _gemini_sends_temperature(model: Any, keywords: Options) -> bool:
    request = model._prepare_request([HumanMessage("?")], temperature=keywords["temperature"])
    return request["config"].temperature is not None


def _profile_has_temperature(model: Any, _keywords: Options) -> bool:
    return (model.profile or {}).get("temperature") is not False


def _greedy_needs_top_p(_model: Any, keywords: dict[str, Any]) -> None:
    if keywords.get("temperature") == 0:
        keywords["top_p"] = 1


def _bound_options_replace_fields(model: Any, keywords: dict[str, Any]) -> None:
    if keywords.get("options") is not None:
        ours = {"temperature": model.temperature, "seed": model.seed}
        keywords["options"] = {**keywords["options"], **ours}


def _pipeline_keywords(_model: Any, keywords: dict[str, Any]) -> None:
    temperature = keywords.pop("temperature", 1.0)
    sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
    given = keywords.get("pipeline_kwargs", {})
    keywords["pipeline_kwargs"] = {**given, **sampling, "do_sample": bool(temperature)}
    keywords["skip_prompt"] = True


_LOGPROBS = ("logprobs", "top_logprobs")
_OPENAI = Provider(
    "OpenAI",
    _same("temperature", "n", "seed", *_LOGPROBS),
    reconnect=connections.openai,
    sends_temperature=_openai_sends_temperature,
)
_PROVIDERS = {
    "BaseChatOpenAI": _OPENAI,
    "BaseChatOpenAI/responses": replace(
        _OPENAI, name="OpenAI's Responses API", keywords=_same("temperature")
    ),
    "ChatAnthropic": Provider("Anthropic", _same("temperature"), reconnect=connections.anthropic),
    "ChatGoogleGenerativeAI": Provider(
        "Gemini",
        _same("temperature", "seed") | {"n": "candidate_count"},
        reconnect=connections.gemini,
        sends_temperature=_gemini_sends_temperature,
    ),
    "ChatOllama": Provider(
        "Ollama",
        _same(*_LOGPROBS),
        _same("temperature", "seed"),
        reconnect=connections.ollama,
        shape=_bound_options_replace_fields,
    ),
    "ChatBedrockConverse": Provider(
        "Bedrock", fields=_same("temperature"), sends_temperature=_profile_has_temperature
    ),
    "ChatBedrock": Provider("Bedrock", fields=_same("temperature")),
    "ChatMistralAI": Provider(
        "Mistral",
        _same("temperature", "n") | {"seed": "random_seed"},
        reconnect=connections.mistral,
        shape=_greedy_needs_top_p,
    ),
    "ChatGroq": Provider("Groq", _same("temperature", "seed"), reconnect=connections.groq),
    "ChatHuggingFace": Provider("Hugging Face", _same("temperature", "n", "seed", *_LOGPROBS)),
    "ChatHuggingFace/pipeline": Provider(
        "a Hugging Face pipeline",
        _same("temperature"),
        shape=_pipeline_keywords,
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
    """The row for a model. An unknown one is told through its own fields where it has them."""
    for kind in (parent.__name__ for parent in type(model).__mro__):
        if kind in _VARIANTS and _VARIANTS[kind][1](model, bound):
            return _PROVIDERS[f"{kind}/{_VARIANTS[kind][0]}"]
        if kind in _PROVIDERS:
            return _PROVIDERS[kind]
    own = type(model).model_fields
    fields = [name for name in ("temperature", "n", "seed", *_LOGPROBS) if name in own]
    keywords = [name for name in ("temperature", "seed", *_LOGPROBS) if name not in own]
    return Provider(
        type(model).__name__,
        _same(*keywords),
        _same(*fields),
        # Nothing tells whether a model without the field reads the keyword or ignores it.
        sends_temperature=lambda _model, _keywords: "temperature" in own,
    )
