"""One guarded call: score the answer, decide, and make the reply."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncGenerator, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.callbacks import BaseRunManager
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, SystemMessage
from langchain_core.runnables import Runnable

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.concurrency import iterate_sync, run_sync
from uqlm_like.errors import RequestFailed
from uqlm_like.guardrail import replies, telemetry
from uqlm_like.guardrail.admission import OverloadedError, gate_of
from uqlm_like.guardrail.binding import Demand, has_abstained, with_options
from uqlm_like.guardrail.callbacks import InnerCalls, ambient
from uqlm_like.guardrail.decision import REJECTING, Decision, ScoredAnswer, decide
from uqlm_like.guardrail.fallback import row_argument
from uqlm_like.guardrail.policy import Policy
from uqlm_like.guardrail.rejection import LowConfidenceError
from uqlm_like.guardrail.report import explain, report_on
from uqlm_like.guardrail.scoring import DEFAULT_DEADLINE, Asker
from uqlm_like.guardrail.tokens import TokenRelease
from uqlm_like.llm.handlers import ErrorRedactor
from uqlm_like.llm.redaction import redacting
from uqlm_like.llm.streaming import AnswerStream
from uqlm_like.llm.wrappers import routes_of

IN_BATCH = "__uqlm_like_in_batch"
"""Set in the config of the calls of a batch."""


@dataclass
class GuardedCall:
    """A request to a guard. Its synchronous methods call a fallback synchronously."""

    policy: Policy
    llm: ChatModel
    messages: list[BaseMessage]
    options: Mapping[str, Any]
    demand: Demand | None
    run: BaseRunManager | None
    inner: InnerCalls
    streams: bool = False
    """Whether the answer's tokens are released as they come."""
    as_blocks: bool = False
    """Whether the content is to be in LangChain's standard blocks."""
    message: AIMessage = field(init=False)
    """The reply, once it has been made."""

    def reply(self) -> AIMessage:
        with self._in_context():
            answer, decision = run_sync(self._decide())
            output = None
            if decision == "fallback":
                fallback, extra = self._fallback(answer)
                output = fallback.invoke(self._as_asked(), self.inner.config, **extra)
            return self._carry_out(answer, decision, output)

    async def areply(self) -> AIMessage:
        with self._in_context():
            answer, decision = await self._decide()
            output = None
            if decision == "fallback":
                fallback, extra = self._fallback(answer)
                output = await fallback.ainvoke(self._as_asked(), self.inner.config, **extra)
            return self._carry_out(answer, decision, output)

    def chunks(self) -> Iterator[AIMessageChunk]:
        if self.streams:
            yield from iterate_sync(self.achunks())
        else:
            yield replies.as_chunk(self.reply())

    async def achunks(self) -> AsyncGenerator[AIMessageChunk]:
        """The reply as a stream, whose last chunk has the report."""
        if not self.streams:
            yield replies.as_chunk(await self.areply())
            return
        stream, tokens = AnswerStream(), TokenRelease(self._own_id, self.as_blocks)
        stream.attach_to(self.inner.config)
        replying = asyncio.create_task(self._reply_to(stream))
        try:
            async for chunk in stream:
                if released := tokens.release(chunk):
                    yield released
            yield tokens.last(await replying)
        finally:
            replying.cancel()
            await asyncio.gather(replying, return_exceptions=True)

    async def _reply_to(self, stream: AnswerStream) -> AIMessage:
        try:
            return await self.areply()
        except RequestFailed as refusal:
            raise stream.failure or refusal from None
        finally:
            stream.close()

    @contextlib.contextmanager
    def _in_context(self) -> Iterator[None]:
        try:
            with ambient(self.inner.config), redacting():
                yield
        except Exception:
            if self.run:  # LangChain will show its handlers the server's reply beside the error
                self.run.handlers = [ErrorRedactor(), *self.run.handlers]
            raise

    async def _decide(self) -> tuple[ScoredAnswer, Decision]:
        started, rejections = time.perf_counter(), self.policy._rejections
        # A call that is no step of a chain or graph comes from the user, and not from a retry.
        is_a_step = self.run is not None and self.run.parent_run_id is not None
        upheld = rejections.recall(lambda: self._request_key) if is_a_step else None
        try:
            answer = upheld or await self._ask_in_turn()
        except OverloadedError as error:
            telemetry.record_overload(error, self._context(started))
            raise
        decision = decide(self.policy, answer, needs_structure=self.demand is not None)
        # An unscored answer deserves another try.
        if is_a_step and decision in REJECTING and not math.isnan(answer.row.confidence):
            rejections.keep(self._request_key, answer)
        telemetry.record_decision(answer, decision, self._context(started))
        return answer, decision

    async def _ask_in_turn(self) -> ScoredAnswer:
        policy, in_batch = self.policy, IN_BATCH in self.inner.config["configurable"]
        # To refuse an agent whose tools have run would leave its work half done.
        always_waits = in_batch or (bool(self.messages) and self.messages[-1].type == "tool")
        deadline = policy.deadline or (None if in_batch else DEFAULT_DEADLINE)
        gate = gate_of(policy.uq.client, policy.max_concurrent_calls)
        async with gate.turn(policy.max_wait, always_waits=always_waits):
            asker = Asker(policy, self.llm, self.options, self.inner)
            return await asker.ask(self.messages, deadline)

    @cached_property
    def _request_key(self) -> int:
        said = [message.model_dump(exclude={"id"}) for message in self.messages]
        routes = routes_of(self.llm, self.inner.config, self.options)
        models = [(route.model, route.options) for route in routes]
        return hash(repr((said, models, self.policy.threshold_in_force(), self.policy.on_reject)))

    def _context(self, started: float) -> dict[str, Any]:
        run_id = str(self.run.run_id) if self.run else None
        return {"run_id": run_id, "seconds": time.perf_counter() - started}

    @property
    def _own_id(self) -> str | None:
        return f"lc_run--{self.run.run_id}" if self.run else None

    def _fallback(self, answer: ScoredAnswer) -> tuple[Runnable[Any, Any], dict[str, Any]]:
        """The fallback, and what it gets besides the messages."""
        fallback = self.policy.fallback
        assert isinstance(fallback, Runnable)
        return with_options(fallback, self.options), row_argument(fallback, answer.row)

    def _as_asked(self) -> list[BaseMessage]:
        system = self.policy.uq.settings.system_prompt
        return [SystemMessage(system), *self.messages] if system else self.messages

    def _carry_out(self, answer: ScoredAnswer, decision: Decision, output: object) -> AIMessage:
        """The reply that the decision calls for. `output` is the fallback's, if that ran."""
        if decision == "raised":
            raise _rejection(answer)
        if decision == "fallback":
            reply = replies.replacement(answer, output)
        elif decision == "abstained":
            reply = replies.abstention(answer, str(self.policy.fallback))
        else:
            reply = replies.own_answer(answer, decision)
        lacks_call = self.demand == "tool_call" and not reply.tool_calls
        if self.demand and decision == "fallback" and (lacks_call or has_abstained(reply)):
            raise _rejection(answer)
        reply.usage_metadata = self.inner.usage
        # Streams use the id to see that the chunk and the message are the same answer.
        if self.run and (not reply.id or reply.id.startswith("lc_")):
            reply.id = self._own_id
        if self.as_blocks:
            reply.content = [dict(block) for block in reply.content_blocks]
            reply.response_metadata["output_version"] = "v1"
        self.message = reply
        return reply


def _rejection(answer: ScoredAnswer) -> LowConfidenceError:
    report = report_on(answer, "declined" if answer.row.declined else "raised")
    return LowConfidenceError(explain(report), answer.row, answer.threshold)
