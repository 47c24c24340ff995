"""Replies from the OpenAI, Anthropic and LiteLLM SDKs, as LangChain messages.

A reply is recognised by its fields, so an SDK's object, its dictionary, its JSON and what Python
prints for it are read alike, and the SDK need not be installed.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel

from uqlm_like.errors import InputError, describe
from uqlm_like.llm.printed import holds_printed_reply, read_printed

Fields = Mapping[str, Any]

# A model's own answer may be JSON too, so a text needs a field that only a provider would write.
_PROVIDERS_FIELD = re.compile(
    r"""["'](?:object["']\s*:\s*["'](?:chat\.completion|response["'])|stop_sequence["']\s*:)"""
)
_PRINTED_OBJECT = re.compile(r"\s*\w+(?:\[[\w.]*\])?\((?:id|content|finish_reason)=")
_PRINTED_BY_LANGCHAIN = re.compile(r"""\s*(?:AIMessage\()?content=['"\[]""")


def _spells_a_reply(text: str) -> bool:
    """Whether a text, such as a log's cell, is a whole reply written out."""
    if _is_printed_by_langchain(text):
        return True
    if _PRINTED_OBJECT.match(text):
        return holds_printed_reply(text)
    return text.lstrip().startswith("{") and bool(_PROVIDERS_FIELD.search(text))


def _is_printed_by_langchain(text: str) -> bool:
    return bool(_PRINTED_BY_LANGCHAIN.match(text)) and " response_metadata={" in text


def is_sdk_reply(value: object) -> bool:
    if isinstance(value, str):
        return _spells_a_reply(value)
    if isinstance(value, BaseModel) and not isinstance(value, BaseMessage):
        value = dict(value)  # the top level is enough, and a dump of all logprobs is slow
    return isinstance(value, Mapping) and _reader_for(value) is not None


def messages_in(reply: Any) -> list[Any]:
    """A message for each choice of an SDK's reply. Any other value is returned as the only item."""
    if not is_sdk_reply(reply):
        return [reply]
    if isinstance(reply, str):
        # Scored as text, any two replies would look alike, whatever they say.
        if _is_printed_by_langchain(reply):
            raise InputError("a LangChain message was logged as Python prints it. Log its `.text`")
        if (fields := read_printed(reply)) is None:
            raise InputError(
                "a provider's reply is cut off or cannot be read. Log its `model_dump_json()`"
            )
        return messages_in(fields) if is_sdk_reply(fields) else [reply]
    fields = as_fields(reply)
    try:
        return list(_reader_for(fields)(fields))
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"a provider's reply is damaged ({describe(error)})") from error


def as_fields(value: Any) -> Any:
    """An SDK's object as its dictionary. Any other value stays as it is."""
    if isinstance(value, BaseModel) and not isinstance(value, BaseMessage):
        return value.model_dump(warnings=False, exclude_none=True)
    return value


def _reader_for(fields: Fields) -> Any:
    if fields.get("object") == "response" or ("output" in fields and "status" in fields):
        return _response if isinstance(fields.get("output"), list) else None
    if _is_error(fields):
        return _failed
    if isinstance(fields.get("choices"), list):
        choices = map(as_fields, fields["choices"][:1])
        is_reply = all(isinstance(c, Mapping) and c.keys() & {"message", "delta"} for c in choices)
        return _completion if is_reply and (fields["choices"] or "object" in fields) else None
    if "message" in fields and "finish_reason" in fields:
        return _choice
    if fields.get("role") == "assistant":
        return _anthropic if "stop_reason" in fields or "usage" in fields else _bare_message
    if "status_code" in fields and is_sdk_reply(fields.get("body")):  # OpenAI's Batch API
        return lambda line: messages_in(line["body"])
    return None


def _is_error(fields: Fields) -> bool:
    """Logs also hold what the provider sent in place of a reply."""
    error = fields.get("error")
    return isinstance(error, Mapping) and "message" in error and bool({"type", "code"} & {*error})


def _failed(_: Fields) -> list[AIMessage]:
    # The provider's words are left out, since they may quote a key.
    return [AIMessage("", response_metadata={"finish_reason": "error"})]


def _completion(fields: Fields) -> list[AIMessage]:
    """OpenAI's `ChatCompletion`, and LiteLLM's `ModelResponse`."""
    if any("message" not in choice for choice in fields["choices"]):
        raise InputError("a chunk of a stream is not a whole reply. Pass the final completion")
    return [_choice(choice)[0] for choice in fields["choices"]] or _failed(fields)


def _choice(choice: Fields) -> list[AIMessage]:
    [message] = _bare_message(as_fields(choice["message"]))
    message.response_metadata = {name: choice.get(name) for name in ("finish_reason", "logprobs")}
    return [message]


def _bare_message(fields: Fields) -> list[Any]:
    """OpenAI's `ChatCompletionMessage`, which has no logprobs and no finish reason."""
    from langchain_openai.chat_models.base import _convert_dict_to_message

    blocks = fields.get("content")
    if isinstance(blocks, list) and any(_kind(block) == "tool_use" for block in blocks):
        return _anthropic(fields)
    calls = [_as_function_call(call) for call in fields.get("tool_calls") or ()]
    if fields.get("function_call") and not calls:
        calls = [{"function": fields["function_call"]}]
    # LiteLLM moves the refusal here.
    refusal = fields.get("refusal") or (fields.get("provider_specific_fields") or {}).get("refusal")
    own = {"role": "assistant", "content": blocks, "tool_calls": calls, "refusal": refusal}
    return [_convert_dict_to_message(own)]


def _kind(block: Any) -> Any:
    block = as_fields(block)
    return block.get("type") if isinstance(block, Mapping) else None


def _as_function_call(call: Fields) -> Fields:
    """A custom tool takes free text. LangChain names it so when it reads the Responses API."""
    if not (custom := call.get("custom")):
        return call
    arguments = json.dumps({"__arg1": custom["input"]})
    return {"id": call.get("id"), "function": {"name": custom["name"], "arguments": arguments}}


def _response(fields: Fields) -> list[BaseMessage]:
    """OpenAI's `Response`."""
    from langchain_openai.chat_models.base import _construct_lc_result_from_responses_api
    from openai.types.responses import Response

    items = fields["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    kept = {name: fields.get(name) for name in ("status", "incomplete_details")}
    response = Response.model_construct(object="response", output=items, **kept)
    message = _construct_lc_result_from_responses_api(response).generations[0].message
    # LangChain's converter drops these.
    message.response_metadata["logprobs"] = [t for p in parts for t in p.get("logprobs") or ()]
    return [message]


def _anthropic(fields: Fields) -> list[AIMessage]:
    """Anthropic's `Message`."""
    details = {"model_provider": "anthropic", "stop_reason": fields.get("stop_reason")}
    content = fields.get("content") or ""
    content = content if isinstance(content, str) else list(map(as_fields, content))
    blocks = AIMessage(content, response_metadata=details).content_blocks
    return [AIMessage(content_blocks=blocks, response_metadata=details)]
