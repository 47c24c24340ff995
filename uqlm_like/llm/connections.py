"""Giving a copy of a model its own connections, with its client's retries off.

An async connection belongs to the event loop that opened it. If copies shared their original's
pool, a synchronous call would leave connections there that break the caller's own next request.
An HTTP client that the caller supplied is kept.
"""

import sys
from typing import Any


def _own_sdk_client(sdk: Any, *, supplied: bool) -> Any:
    """OpenAI's, Anthropic's and Groq's clients are generated from one template."""
    is_default = type(sdk._client).__name__.endswith("AsyncHttpxClientWrapper")
    if supplied or not is_default:
        return sdk.with_options(max_retries=0)
    package = sys.modules[type(sdk).__module__.partition(".")[0]]
    # Reading the certificates again would take longer than many requests.
    trusted = getattr(getattr(sdk._client._transport, "_pool", None), "_ssl_context", None)
    fresh = package.DefaultAsyncHttpxClient(verify=trusted or True)
    return sdk.with_options(max_retries=0, http_client=fresh)


def openai(model: Any) -> None:
    if getattr(model.async_client, "_client", None) is model.root_async_client is not None:
        supplied = model.http_async_client is not None
        model.root_async_client = _own_sdk_client(model.root_async_client, supplied=supplied)
        model.async_client = model.root_async_client.chat.completions


def anthropic(model: Any) -> None:
    supplied = bool(model.anthropic_proxy or getattr(model, "http_async_client", None))
    vars(model)["_async_client"] = _own_sdk_client(model._async_client, supplied=supplied)


def groq(model: Any) -> None:
    supplied = model.http_async_client is not None
    sdk = _own_sdk_client(model.async_client._client, supplied=supplied)
    model.async_client = sdk.chat.completions


def gemini(model: Any) -> None:
    model.max_retries = 1


def mistral(model: Any) -> None:
    model.max_retries = 1
    model.async_client = None
    model.validate_environment()


def ollama(model: Any) -> None:
    model.validate_model_on_init = False
    model._set_clients()
