"""Passing on the greedy answer's chunks while its request is under way."""

from __future__ import annotations

import asyncio
import types
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from uqlm_like.errors import RequestFailed

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessageChunk
    from langchain_core.runnables import RunnableConfig

_KEY = "__uqlm_like_answer_stream"


class AnswerStream:
    """The chunks of one answer. They are queued, so that a slow reader holds up no request.

    A request that fails before its first chunk is retried as usual. After that, what was sent
    cannot be taken back, so the failure is final and is kept in `failure`.
    """

    def __init__(self) -> None:
        self.failure: Exception | None = None
        self._has_begun = False
        self._chunks: asyncio.Queue[AIMessageChunk | None] = asyncio.Queue()

    def attach_to(self, config: RunnableConfig) -> None:
        """Have the answer of the run with this config streamed here."""
        config["configurable"][_KEY] = self

    def close(self) -> None:
        self._chunks.put_nowait(None)

    async def __aiter__(self) -> AsyncIterator[AIMessageChunk]:
        while (chunk := await self._chunks.get()) is not None:
            yield chunk

    def _refuse_a_second_answer(self) -> None:
        if self._has_begun:
            raise RequestFailed("part of the answer had been streamed, so it was not asked again")

    async def _generate(self, model: Any, messages: Any, stop: Any = None, **keywords: Any) -> Any:
        """Stands in for `BaseChatModel._agenerate`. Callbacks hear no token of the request."""
        from langchain_core.language_models.chat_models import generate_from_stream

        self._refuse_a_second_answer()
        keywords.pop("stream", None)  # other requests turn it off
        chunks = []
        try:
            async for chunk in model._astream(messages, stop=stop, **keywords):
                message = chunk.message
                message.response_metadata = (
                    chunk.generation_info or {}
                ) | message.response_metadata
                chunks.append(chunk)
                if message.content or message.tool_call_chunks or message.additional_kwargs:
                    self._has_begun = True
                    self._chunks.put_nowait(message.model_copy())
            model._raise_if_stream_incomplete(chunks)
        except Exception as error:
            self.failure = error if self._has_begun else None
            raise
        return generate_from_stream(iter(chunks))


def streaming_if_asked(
    copy: BaseChatModel, original: BaseChatModel, config: RunnableConfig, keywords: dict[str, Any]
) -> BaseChatModel:
    """A model that streams to the config's `AnswerStream`, if there is one and the model can."""
    stream: AnswerStream | None = config.get("configurable", {}).get(_KEY)
    if stream is None:
        return copy

    async def refuse_or_generate(_: Any, *args: Any, **kwargs: Any) -> Any:
        stream._refuse_a_second_answer()  # this may be the fallback of a model that streamed
        return await copy._agenerate(*args, **kwargs)

    as_stream: dict[str, Any] = keywords | {"stream": True}
    can_stream = original._should_stream(async_api=True, **as_stream)
    own = copy.model_copy()
    generate = stream._generate if can_stream else refuse_or_generate
    vars(own)["_agenerate"] = types.MethodType(generate, own)
    return own
