"""Giving a copy of a model its own connections, with its client's retries off.

An async connection belongs to the event loop that opened it. If copies shared their original's
pool, a synchronous call would leave connections there that break the caller's own next request.
Clients are cloned, not rebuilt, so that their proxies, certificates and hooks stay as they are.
"""

from contextlib import AsyncExitStack
from typing import Any


def _clone(original: Any, **changes: Any) -> Any:
    # A finaliser would try to close the connections from whichever loop is running by then.
    kind = next(kind for kind in type(original).__mro__ if not hasattr(kind, "__del__"))
    clone: Any = object.__new__(kind)
    vars(clone).update(vars(original), **changes)
    return clone


def _own_transport(transport: Any) -> Any:
    if type(transport).__name__ != "AsyncHTTPTransport":
        return transport
    return _clone(transport, _pool=_clone(transport._pool, _connections=[], _requests=[]))


def _own_httpx(client: Any) -> Any:
    if not isinstance(client._mounts, dict):
        raise TypeError("not an httpx client")
    mounts = {pattern: _own_transport(mounted) for pattern, mounted in client._mounts.items()}
    return _clone(client, _transport=_own_transport(client._transport), _mounts=mounts)


def _own_sdk(sdk: Any) -> Any:
    """OpenAI's, Anthropic's and Groq's clients are generated from one template."""
    own = sdk.with_options(max_retries=0)
    own._client = _own_httpx(sdk._client)
    return own


def chat_completions(model: Any) -> None:
    """For OpenAI and Groq."""
    model.async_client = _own_sdk(model.async_client._client).chat.completions
    if getattr(model, "root_async_client", None):
        model.root_async_client = _own_sdk(model.root_async_client)


def anthropic(model: Any) -> None:
    vars(model)["_async_client"] = _own_sdk(model._async_client)


def gemini(model: Any) -> None:
    """Its client keeps a pool for each loop already."""
    model.max_retries = 1


def mistral(model: Any) -> None:
    model.max_retries = 1
    model.async_client = _own_httpx(model.async_client)


def ollama(model: Any) -> None:
    client = model._async_client
    model._async_client = _clone(client, _client=_own_httpx(client._client))


def hugging_face(model: Any) -> None:
    client = _clone(model.llm.async_client, _async_client=None, exit_stack=AsyncExitStack())
    model.llm = model.llm.model_copy(update={"async_client": client})


def bedrock(model: Any) -> None:
    """botocore's retries are fixed when a client is made, and making one needs the session."""
    endpoint = _clone(model.client._endpoint, _needs_retry=lambda *_, **__: False)
    model.client = _clone(model.client, _endpoint=endpoint)
