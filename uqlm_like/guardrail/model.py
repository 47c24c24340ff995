"""`Guardrail`: the LangChain chat model that blocks low-confidence answers."""

# ruff: noqa: A002 (LangChain names the argument `input`)

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, Self

from langchain_core.callbacks import (
    AsyncCallbackManagerForLLMRun,
    BaseRunManager,
    CallbackManagerForLLMRun,
)
from langchain_core.language_models import (
    BaseChatModel,
    LangSmithParams,
    LanguageModelInput,
    ModelProfile,
)
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableLambda,
    RunnableParallel,
    ensure_config,
    get_config_list,
    patch_config,
)
from pydantic import Field

from uqlm_like.concurrency import iterate_sync, run_sync
from uqlm_like.errors import InputError
from uqlm_like.guardrail import replies
from uqlm_like.guardrail.binding import (
    Demand,
    Structure,
    demand_in,
    rebind,
)
from uqlm_like.guardrail.call import IN_BATCH, GuardedCall
from uqlm_like.guardrail.callbacks import (
    InnerCalls,
    ambient,
    is_streamed,
    split_off_counters,
    without_usage,
)
from uqlm_like.guardrail.policy import Policy
from uqlm_like.guardrail.unchecked import check_names
from uqlm_like.guardrail.warm_up import warm_up
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.llm.identity import model_name
from uqlm_like.llm.side_effects import check_request, check_tools
from uqlm_like.llm.wrappers import Route, check_is_chat_model, routes_of
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.quantifiers.certified import load_certified
from uqlm_like.quantifiers.options import QuantifierOptions
from uqlm_like.quantifiers.peers import check_can_ask
from uqlm_like.storage import PathLike

Configs = RunnableConfig | list[RunnableConfig] | None

_HAND_OVER = "__uqlm_like_hand_over"


class Guardrail(Policy, BaseChatModel):
    """A chat model that wraps another, and blocks the answers that `uq` does not trust.

    Each message has the confidence, scores and decision in `response_metadata["uq"]`. A stream
    releases nothing before the decision, except with `on_reject="annotate"`.

    Args:
        uq: The quantifier that asks the model and scores its answer.
        threshold: The least confidence that passes, or a `Certificate`. By default `uq`'s own.
        on_reject: For an answer that is below it or could not be scored: "fallback" returns
            `fallback`, "raise" raises `LowConfidenceError`, and "annotate" passes it, flagged.
        fallback: A text, or a Runnable or function that gets the messages. A function with a
            second parameter gets the rejected row too, and a chat model gets the tools. Where a
            schema or a tool call is demanded, a text raises instead.
        unchecked_tools: The tools, or their names, that may run without a score, such as a search.
        tool_threshold: Judge a tool call by the share of samples that make the same one. This is
            done anyway, at 1.0, if `uq` needs logprobs.
        num_responses: Samples a call, where a scorer uses samples.
        adaptive: Whether to stop sampling once the decision is settled. By default `uq`'s choice.
        deadline: The seconds that scoring may take once the answer has come. After them the answer
            counts as unscored. By default 300, and no limit in a `batch`.
        max_concurrent_calls: The calls that are worked on at once, while the others wait. By
            default `uq`'s `max_concurrency`.
        max_wait: The seconds that a call may wait, before `OverloadedError` is raised. By default,
            new calls are refused once the wait has stayed above 10. A `batch` always waits.
        llm: The model to guard, in place of `uq`'s.
    """

    llm: Runnable[Any, Any] = Field(exclude=True, repr=False)
    stop: list[str] | None = Field(default=None, repr=False)
    max_tokens: int | None = Field(default=None, repr=False)
    streaming: bool | None = Field(default=None, repr=False)
    demand: Demand | None = Field(default=None, repr=False)
    """Set by `bind_tools` and `with_structured_output`."""
    # A cached reply would be returned even after the tools, scorers or threshold had changed.
    cache: Literal[False] = Field(default=False, exclude=True, repr=False)

    def __init__(
        self, uq: Quantifier, threshold: float | Certificate | None = None, **options: Any
    ) -> None:
        if not isinstance(uq, Quantifier):
            raise InputError(
                f"Guardrail takes a quantifier, not {type(uq).__name__}: "
                "Guardrail(BlackBoxUQ(llm), threshold=0.7)."
            )
        llm = uq.llm if options.get("llm") is None else options["llm"]
        if llm is None:
            raise InputError(f"A guard needs a model: {type(uq).__name__}(llm=...).")
        check_is_chat_model(llm)
        super().__init__(uq=uq, threshold=threshold, **options | {"llm": llm})
        if self._route and isinstance(self._route.model, Guardrail):
            raise InputError("That model is guarded already. A second guard can be its `fallback`.")
        if isinstance(certificate := self.threshold_in_force(), Certificate):
            certificate.check_model(model_name(self._route) if self._route else None)
        if self._route:
            check_request(self._route)
            check_names(self.unchecked_tools, self._route.options.get("tools") or ())

    @classmethod
    def load(cls, path: PathLike, llm: Runnable[Any, Any], **options: Any) -> Self:
        """The guard in a file from `uqlm-like evaluate`. It scores as the certified rows were.

        Args:
            llm: The model that wrote the logged answers.
            options: Those of a guard, and those of `load_certified`.
        """
        if fixed := sorted(options.keys() & {"threshold", "num_responses"}):
            raise InputError(f"`{fixed[0]}` is part of what {path} certifies. Leave it out.")
        for_uq = options.keys() & QuantifierOptions.__annotations__.keys()
        uq = load_certified(path, llm, **{name: options.pop(name) for name in for_uq})
        check_can_ask(uq.recipe)
        return cls(uq, **options)

    @cached_property
    def _route(self) -> Route | None:
        """The guarded model, unless only a call's config will name it."""
        with contextlib.suppress(TypeError):
            return routes_of(self.llm)[0]
        return None

    @property
    def model_name(self) -> str:
        return model_name(self._route) if self._route else "configurable"

    @property
    def _llm_type(self) -> str:
        return "uqlm-like-guardrail"

    def _resolve_model_profile(self) -> ModelProfile | None:
        return self._route.model.profile if self._route else None

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return super()._get_ls_params(stop or self.stop, **kwargs) | {"ls_provider": "uqlm_like"}

    def get_token_ids(self, text: str) -> list[int]:
        return self._route.model.get_token_ids(text) if self._route else super().get_token_ids(text)

    def get_num_tokens_from_messages(
        self, messages: list[BaseMessage], tools: Sequence[Any] | None = None
    ) -> int:
        if self._route:
            return self._route.model.get_num_tokens_from_messages(messages, tools)
        return super().get_num_tokens_from_messages(messages, tools)

    def warm_up(self) -> None:
        """Fetch and load the local models now, so that the first call does not wait for them."""
        run_sync(self.awarm_up())

    async def awarm_up(self) -> None:
        """`warm_up`, without blocking the event loop."""
        has_tools = bool(self._route and self._route.options.get("tools"))
        await warm_up(self, self.llm, has_tools=has_tools)

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Give the tools to the guarded model, and to a fallback that is a chat model."""
        check_tools(tools)
        check_names(self.unchecked_tools, tools)
        if tool_choice is not None:
            kwargs["tool_choice"] = tool_choice
        return self._rebound(lambda m: m.bind_tools(tools, **kwargs), demand_in(kwargs)).bind()

    def with_structured_output(
        self, schema: Any = None, *, include_raw: bool = False, **kwargs: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """As the guarded model's own. The answer is judged before it is parsed.

        An abstention raises `LowConfidenceError`, or with `include_raw` is a `parsing_error`.
        """
        structure = Structure(schema, kwargs)
        guard = self._rebound(structure.bind, None if include_raw else "format")
        if include_raw:
            return RunnableParallel(raw=guard) | RunnableLambda(structure.parse, name="parse")
        return guard | RunnableLambda(structure.parse_or_raise, name="parse")

    def _rebound(self, change: Callable[[Any], Runnable[Any, Any]], demand: Demand | None) -> Self:
        changes = {"llm": rebind(self.llm, change), "demand": demand}
        if isinstance(self.fallback, Runnable):
            changes["fallback"] = rebind(self.fallback, change)
        return self.model_copy(update=changes)

    # LangChain does not pass the config to `_generate`, and the guarded model may need it.

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        with ambient(config := ensure_config(config)):
            return super().invoke(input, config, **kwargs)

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        with ambient(config := ensure_config(config)):
            return await super().ainvoke(input, config, **kwargs)

    def batch(
        self, inputs: list[LanguageModelInput], config: Configs = None, **kwargs: Any
    ) -> list[AIMessage]:
        return super().batch(inputs, _as_batch(config, len(inputs)), **kwargs)

    async def abatch(
        self, inputs: list[LanguageModelInput], config: Configs = None, **kwargs: Any
    ) -> list[AIMessage]:
        return await super().abatch(inputs, _as_batch(config, len(inputs)), **kwargs)

    def _should_stream(self, **_: Any) -> bool:
        """LangChain's streaming path gives `_stream` no run manager, which child runs need."""
        return False

    @property
    def _releases_tokens(self) -> bool:
        """Whether the model's answer is the reply, whatever its score."""
        return self.on_reject == "annotate" and "refined_response" not in self.uq.columns

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        if self._releases_tokens:
            yield from iterate_sync(self.astream(input, config, **kwargs))
        else:
            yield replies.as_chunk(self.invoke(input, config, **kwargs))

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncGenerator[AIMessageChunk]:
        chunks: asyncio.Queue[AIMessageChunk | None] = asyncio.Queue()

        async def hand_over(chunk: AIMessageChunk) -> None:
            # `astream_events` drops a chunk whose run has ended, so the run waits until it is read.
            chunks.put_nowait(chunk)
            await chunks.join()

        config = patch_config(config, configurable={_HAND_OVER: hand_over})
        call = asyncio.create_task(self.ainvoke(input, config, **kwargs))
        call.add_done_callback(lambda _: chunks.put_nowait(None))
        is_whole = False
        try:
            while (chunk := await chunks.get()) is not None:
                is_whole = chunk.chunk_position == "last"
                try:
                    yield chunk
                finally:
                    chunks.task_done()
            await call
        finally:
            if not is_whole:
                call.cancel()
            await asyncio.gather(call, return_exceptions=True)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        call = self._call(messages, stop, run_manager, kwargs)
        if run_manager and run_manager.handlers:
            for _ in self._announced(call, run_manager):
                pass
        else:
            call.reply()
        return ChatResult(generations=[ChatGeneration(message=call.message)])

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        is_read = _HAND_OVER in ensure_config()["configurable"]
        call = self._call(messages, stop, run_manager, kwargs, is_read=is_read)
        if is_read or (run_manager and run_manager.handlers):
            async for _ in self._aannounced(call, run_manager):
                pass
        else:
            await call.areply()
        return ChatResult(generations=[ChatGeneration(message=call.message)])

    # Only version 3 of `astream_events` calls these two, and it does pass the run manager.

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        call = self._call(messages, stop, run_manager, kwargs, is_read=True)
        return self._announced(call, run_manager)

    def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        call = self._call(messages, stop, run_manager, kwargs, is_read=True)
        return self._aannounced(call, run_manager)

    def _announced(
        self, call: GuardedCall, run: CallbackManagerForLLMRun | None
    ) -> Iterator[ChatGenerationChunk]:
        """The call's chunks, each of which the run's callbacks hear too."""
        for message in call.chunks():
            chunk = ChatGenerationChunk(message=message)
            if run:
                run.on_llm_new_token(chunk.text, chunk=chunk)
            yield chunk
        if run:
            split_off_counters(run, self.callbacks).on_llm_end(without_usage(call.message))

    async def _aannounced(
        self, call: GuardedCall, run: AsyncCallbackManagerForLLMRun | None
    ) -> AsyncIterator[ChatGenerationChunk]:
        hand_over = call.inner.config["configurable"].pop(_HAND_OVER, None)
        async with contextlib.aclosing(call.achunks()) as messages:
            async for message in messages:
                if hand_over:
                    await hand_over(message)
                chunk = ChatGenerationChunk(message=message)
                if run:
                    await run.on_llm_new_token(chunk.text, chunk=chunk)
                yield chunk
        if run:
            await split_off_counters(run, self.callbacks).on_llm_end(without_usage(call.message))

    def _call(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None,
        run: BaseRunManager | None,
        given: dict[str, Any],
        *,
        is_read: bool = False,
    ) -> GuardedCall:
        """`is_read` says that the caller reads the reply as a stream."""
        if run and "uqlm_like:sample" in run.tags:
            raise InputError("a Guardrail always answers greedily, so it cannot be sampled")
        own = {"stop": stop or self.stop, "max_tokens": self.max_tokens}
        options = {name: value for name, value in own.items() if value} | given
        is_wanted = is_read or self.streaming or given.get("stream") or is_streamed(run)
        is_off = self.disable_streaming is True or self.streaming is False
        return GuardedCall(
            self,
            self.llm,
            messages,
            options,
            self.demand or demand_in(options),
            run,
            InnerCalls(run),
            streams=bool(is_wanted) and not is_off and self._releases_tokens,
            as_blocks=self.output_version == "v1",
        )


def _as_batch(config: Configs, count: int) -> Configs:
    """The config for a job of many calls, which may take as long as it needs."""
    if count < 2:
        return config
    marked = {IN_BATCH: True}
    return [patch_config(each, configurable=marked) for each in get_config_list(config, count)]
