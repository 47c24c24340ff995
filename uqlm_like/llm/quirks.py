"""Workarounds for single integrations, which the provider table refers to."""

import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

Options = Mapping[str, Any]

_WHOLE_VOCABULARY = {"top_k": 0, "top_p": 1.0, "min_p": 0.0}
# Not the open weights (deepseek-r1, deepseek-ai/...), whose servers do apply a temperature.
_DEEPSEEK_API_MODEL = re.compile(r"(deepseek/)?deepseek-(chat|reasoner|flash|pro|v[4-9])")


def payload_has_temperature(model: Any, keywords: Options) -> bool:
    """For OpenAI's and Anthropic's formats, whose subclasses may drop the temperature."""
    payload = model._get_request_payload([HumanMessage("?")], **keywords)
    payload |= payload.get("extra_body") or {}
    return payload.get("temperature") is not None and not _deepseek_thinks(payload)


def _deepseek_thinks(payload: Options) -> bool:
    """In thinking mode, which is the default, DeepSeek accepts a temperature and ignores it."""
    name = str(payload.get("model"))
    if not _DEEPSEEK_API_MODEL.match(name):
        return False
    if switch := (payload.get("thinking") or {}).get("type"):
        return bool(switch != "disabled")
    effort = (payload.get("reasoning") or {}).get("effort") or payload.get("reasoning_effort")
    return effort != "none" and "deepseek-chat" not in name


def gemini_sends_temperature(model: Any, keywords: Options) -> bool:
    request = model._prepare_request([HumanMessage("?")], temperature=keywords["temperature"])
    return request["config"].temperature is not None


def bedrock_sends_temperature(model: Any, _keywords: Options) -> bool:
    is_converse = getattr(model, "beta_use_converse_api", True)
    return not is_converse or (model.profile or {}).get("temperature") is not False


def shape_mistral(_model: Any, keywords: dict[str, Any]) -> None:
    if keywords.get("temperature") == 0:
        keywords["top_p"] = 1  # its server refuses any other value for a greedy answer


def shape_ollama(model: Any, keywords: dict[str, Any]) -> None:
    # A stream that broke off would pass for a whole answer.
    keywords["stream"] = False
    # Bound options replace all of the model's own.
    options = keywords.get("options")
    if options is None:
        options = model._chat_params([])["options"]
        if "stop" in keywords:
            options["stop"] = keywords.pop("stop")
    ours = {name: getattr(model, name) for name in ("temperature", "seed")}
    # By default the server penalises the prompt's words even at temperature 0, and samples only
    # from the likeliest tokens.
    whole = {"repeat_penalty": 1.0, **(_WHOLE_VOCABULARY if model.temperature else {})}
    keywords["options"] = {**whole, **options, **{k: v for k, v in ours.items() if v is not None}}


def shape_converse(model: Any, keywords: dict[str, Any]) -> None:
    # A bound inference config replaces all of the model's own options.
    for name in keywords.keys() & {"inference_config", "inferenceConfig"}:
        if model.temperature is not None and bedrock_sends_temperature(model, keywords):
            keywords[name] = {**keywords[name], "temperature": model.temperature}


def shape_pipeline(_model: Any, keywords: dict[str, Any]) -> None:
    temperature = keywords.pop("temperature", 1.0)
    keywords["skip_prompt"] = False
    keywords["pipeline_kwargs"] = {
        **keywords.get("pipeline_kwargs", {}),
        **({"temperature": temperature, **_WHOLE_VOCABULARY} if temperature else {}),
        "do_sample": bool(temperature),
        "num_beams": 1,
        "return_full_text": False,
    }


def mark_pipeline_ending(model: Any, keywords: Options, reply: BaseMessage) -> None:
    """A pipeline does not say that it ran into its token limit, so the tokens are counted."""
    pipeline = model.llm.pipeline
    own = vars(pipeline)
    # Where the limit is kept depends on the version of transformers. The first that is set holds.
    places = (
        keywords["pipeline_kwargs"],
        own.get("_generate_kwargs", {}),
        own.get("_forward_params", {}),
        vars(own.get("generation_config") or pipeline.model.generation_config),
        own.get("_generation_defaults", {}),
    )
    limit = next(filter(None, (place.get("max_new_tokens") for place in places)), None)
    if limit and len(pipeline.tokenizer.encode(str(reply.text), add_special_tokens=False)) >= limit:
        reply.response_metadata["finish_reason"] = "length"


def salvage_openai(model: Any, error: Exception, n: int) -> list[BaseMessage]:
    """A filtered, cut-off or malformed choice makes the client raise, though it was paid for.

    Leaving such samples out would leave only those that agree.
    """
    if isinstance(error, ValueError) and "content filter being triggered" in str(error) and n == 1:
        return [AIMessage("", response_metadata={"finish_reason": "content_filter"})]
    response = getattr(error, "response", None)
    if response is None or getattr(response, "status_code", None) != 200:
        return []
    try:
        generations = model._create_chat_result(response.json()).generations
    except (ValueError, TypeError, KeyError):
        return []
    for generation in generations:
        generation.message.response_metadata.update(generation.generation_info)
    return [generation.message for generation in generations]
