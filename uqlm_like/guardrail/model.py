"""`Guardrail`: the LangChain chat model that blocks low-confidence answers."""

# ruff: noqa: A002 (LangChain names the argument `input`)

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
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
    patch_config,
)
from pydantic import Field, PrivateAttr

from uqlm_like.errors import InputError
from uqlm_like.guardrail import replies
from uqlm_like.guardrail.binding import (
    Demand,
    Structure,
    demand_in,
    rebind,
)
from uqlm_like.guardrail.call import GuardedCall
from uqlm_like.guardrail.callbacks import InnerCalls, ambient, split_off_counters, without_usage
from uqlm_like.guardrail.policy import Policy
from uqlm_like.guardrail.rejection import RecentRejections
from uqlm_like.learn.thresholds import Certificate
from uqlm_like.llm.identity import model_name
from uqlm_like.llm.redaction import redacting
from uqlm_like.llm.side_effects import check_request, check_tools
from uqlm_like.llm.wrappers import Route, check_is_chat_model, routes_of
from uqlm_like.quantifiers.base import Quantifier

_HAND_OVER = "__uqlm_like_hand_over"


class Guardrail(Policy, BaseChatModel):
    """A chat model that wraps another, and blocks the answers that `uq` does not trust.

    Each message has the confidence, scores and decision in `response_metadata["uq"]`. An answer
    is scored whole, so a stream has one chunk.

    Args:
        uq: The quantifier that asks the model and scores its answer.
        threshold: The least confidence that passes, or a `Certificate`. By default `uq`'s own.
        on_reject: For an answer that is below it or could not be scored: "fallback" returns
            `fallback`, "raise" raises `LowConfidenceError`, and "annotate" passes it, flagged.
        fallback: A text, or a Runnable or function that gets the messages. A chat model gets the
            tools too. Where a schema or a tool call is demanded, a text raises instead.
        tool_threshold: Judge a tool call by the share of samples that make the same one. This is
            done anyway, at 1.0, if `uq` needs logprobs.
        num_responses: Samples a call, where a scorer uses samples.
        adaptive: Whether to stop sampling once the decision is settled. By default `uq`'s choice.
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
    _rejections: RecentRejections = PrivateAttr(default_factory=RecentRejections)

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
        if self._route:
            check_request(self._route)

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

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Give the tools to the guarded model, and to a fallback that is a chat model."""
        check_tools(tools)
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

    def _should_stream(self, **_: Any) -> bool:
        """LangChain's streaming path gives `_stream` no run manager, which child runs need."""
        return False

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        yield replies.as_chunk(self.invoke(input, config, **kwargs))

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        # `astream_events` drops a chunk whose run has ended, so the run waits until it is read.
        ready: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        was_read = asyncio.Event()

        async def hand_over(chunk: AIMessageChunk) -> None:
            ready.set_result(chunk)
            await was_read.wait()

        config = patch_config(config, configurable={_HAND_OVER: hand_over})
        call = asyncio.create_task(self.ainvoke(input, config, **kwargs))
        try:
            await asyncio.wait([ready, call], return_when=asyncio.FIRST_COMPLETED)
            if ready.done():
                yield ready.result()
        finally:
            was_read.set()
            if not ready.done():
                call.cancel()
            await call

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        with self._one_call(messages, stop, kwargs, run_manager) as call:
            message = self._finish(call.reply(), run_manager)
        if run_manager and run_manager.handlers:
            chunk = ChatGenerationChunk(message=replies.as_chunk(message))
            run_manager.on_llm_new_token(chunk.text, chunk=chunk)
            split_off_counters(run_manager, self.callbacks).on_llm_end(without_usage(message))
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        with self._one_call(messages, stop, kwargs, run_manager) as call:
            hand_over = call.inner.config["configurable"].pop(_HAND_OVER, None)
            message = self._finish(await call.areply(), run_manager)
        if hand_over:
            await hand_over(replies.as_chunk(message))
        if run_manager and run_manager.handlers:
            chunk = ChatGenerationChunk(message=replies.as_chunk(message))
            await run_manager.on_llm_new_token(chunk.text, chunk=chunk)
            await split_off_counters(run_manager, self.callbacks).on_llm_end(without_usage(message))
        return ChatResult(generations=[ChatGeneration(message=message)])

    # Only version 3 of `astream_events` calls these two, and it does pass the run manager.

    def _stream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        [answer] = self._generate(messages, *args, **kwargs).generations
        yield ChatGenerationChunk(message=replies.as_chunk(answer.message))

    async def _astream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        [answer] = (await self._agenerate(messages, *args, **kwargs)).generations
        yield ChatGenerationChunk(message=replies.as_chunk(answer.message))

    @contextlib.contextmanager
    def _one_call(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None,
        given: dict[str, Any],
        run: BaseRunManager | None,
    ) -> Iterator[GuardedCall]:
        inner, options = InnerCalls(run), self._options(stop, given, run)

        def request() -> int:
            said = [message.model_dump(exclude={"id"}) for message in messages]
            models = [(r.model, r.options) for r in routes_of(self.llm, inner.config, options)]
            return hash(repr((said, models, self.threshold_in_force(), self.on_reject)))

        # A call that is no step of a chain or graph comes from the user, and not from a retry.
        is_a_step = run is not None and run.parent_run_id is not None
        upheld = self._rejections.upheld(request) if is_a_step else contextlib.nullcontext()
        with ambient(inner.config), upheld, redacting():
            demand = self.demand or demand_in(options)
            yield GuardedCall(self, self.llm, messages, options, demand, inner)

    def _options(
        self, stop: list[str] | None, given: dict[str, Any], run: BaseRunManager | None
    ) -> dict[str, Any]:
        if run and "uqlm_like:sample" in run.tags:
            raise InputError("a Guardrail always answers greedily, so it cannot be sampled")
        own = {"stop": stop or self.stop, "max_tokens": self.max_tokens}
        return {name: value for name, value in own.items() if value} | given

    def _finish(self, reply: AIMessage, run: BaseRunManager | None) -> AIMessage:
        # Streams use the id to see that the chunk and the message are the same answer.
        if run and (not reply.id or reply.id.startswith("lc_")):
            reply.id = f"lc_run--{run.run_id}"
        if self.output_version == "v1":
            reply.content = [dict(block) for block in reply.content_blocks]
            reply.response_metadata["output_version"] = "v1"
        return reply
