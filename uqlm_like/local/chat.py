"""`LocalChatModel`: a LangChain chat model that runs a transformers checkpoint in this process."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel, LangSmithParams
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ChatMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import BaseModel, ConfigDict, Field

from uqlm_like.errors import InputError
from uqlm_like.local.decoding import Completion, Request
from uqlm_like.local.loading import load_decoder

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_ROLES = {"human": "user", "ai": "assistant"}


class _Options(BaseModel):
    """The options that a single call may override."""

    model_config = ConfigDict(extra="forbid")

    temperature: float = Field(default=0.0, ge=0)
    """0 is greedy. Above it, tokens are drawn from the whole vocabulary."""
    max_tokens: int = Field(default=256, ge=1)
    n: int = Field(default=1, ge=1)
    seed: int | None = None
    stop: list[str] | None = None
    logprobs: bool = False
    top_logprobs: int = Field(default=0, ge=0, le=100)
    hidden_state: bool = False


class LocalChatModel(BaseChatModel, _Options):
    """A Hugging Face causal language model, by name or folder, on CPU, CUDA or MPS.

    With `logprobs=True`, `response_metadata["logprobs"]["content"]` lists each token as OpenAI
    does, before temperature, and adds its exact `entropy`. With `hidden_state=True`,
    `response_metadata["hidden_state"]` is the last layer's state at the answer's final token.
    Concurrent calls share batches, and a stream has the whole answer in one chunk. The weights
    load on first use, once a process.
    """

    model: str = DEFAULT_MODEL
    device: str | None = None
    """By default CUDA, else MPS, else the CPU."""
    dtype: str | None = None
    """By default "bfloat16" where the hardware has it natively, else "float32"."""
    streaming: bool | None = None
    """LangChain's switch: True passes the answer to `on_llm_new_token` in `invoke` too."""

    def __init__(self, model: str = DEFAULT_MODEL, **options: Any) -> None:
        super().__init__(**{"model": str(model), **options})

    @property
    def _llm_type(self) -> str:
        return "uqlm-like-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("model", "dtype", *_Options.model_fields)}

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return super()._get_ls_params(stop, **kwargs) | {"ls_provider": "uqlm_like"}

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        options = self._options(stop, kwargs)
        decoder = load_decoder(self.model, self.device, self.dtype).result()
        [pending] = decoder.batcher.submit([_request(messages, options)])
        try:
            return self._result(pending.result(), options)
        finally:
            pending.cancel()

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        options = self._options(stop, kwargs)
        decoder = await asyncio.wrap_future(load_decoder(self.model, self.device, self.dtype))
        [completions] = await decoder.batcher.run([_request(messages, options)])
        return self._result(completions, options)

    def _should_stream(self, **kwargs: Any) -> bool:
        """A stream has room for one choice only."""
        return kwargs.get("n", self.n) == 1 and super()._should_stream(**kwargs)

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        yield _only_chunk(self._generate(*args, **kwargs))

    async def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        yield _only_chunk(await self._agenerate(*args, **kwargs))

    def _options(self, stop: list[str] | None, overrides: dict[str, Any]) -> _Options:
        own = {name: getattr(self, name) for name in _Options.model_fields}
        return _Options.model_validate(own | overrides | {"stop": stop or self.stop})

    def _result(self, completions: list[Completion], options: _Options) -> ChatResult:
        read = completions[0].prompt_tokens
        written = sum(len(completion.tokens) for completion in completions)
        usage = UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)
        generations = []
        for completion in completions:
            details: dict[str, Any] = {
                "model_name": self.model,
                "finish_reason": completion.finish_reason,
            }
            if options.logprobs or options.top_logprobs:
                details["logprobs"] = {"content": completion.tokens}
            if options.hidden_state:
                details["hidden_state"] = completion.hidden_state
            message = AIMessage(completion.text, response_metadata=details, usage_metadata=usage)
            generations.append(ChatGeneration(message=message))
        return ChatResult(generations=generations)


def _only_chunk(result: ChatResult) -> ChatGenerationChunk:
    fields: dict[str, Any] = vars(result.generations[0].message) | {"type": "AIMessageChunk"}
    return ChatGenerationChunk(message=AIMessageChunk(**fields, chunk_position="last"))


def _request(messages: list[BaseMessage], options: _Options) -> Request:
    turns = []
    for message in messages:
        if unreadable := {block["type"] for block in message.content_blocks} - {
            "text",
            "reasoning",
        }:
            raise ValueError(
                f"LocalChatModel reads text only, not {', '.join(sorted(unreadable))}."
            )
        role = message.role if isinstance(message, ChatMessage) else message.type
        turns.append({"role": _ROLES.get(role, role), "content": str(message.text)})
    if "" in (options.stop or ()):
        raise InputError("A stop sequence cannot be empty.")
    return Request(
        messages=turns,
        stop=tuple(options.stop or ()),
        **options.model_dump(exclude={"stop", "logprobs"}),
    )
