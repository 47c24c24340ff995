"""One guarded call: score the answer, decide, and make the reply."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import Runnable

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.concurrency import run_sync
from uqlm_like.guardrail import replies
from uqlm_like.guardrail.binding import Demand, has_abstained, with_options
from uqlm_like.guardrail.callbacks import InnerCalls
from uqlm_like.guardrail.decision import REPLACING, Decision, ScoredAnswer, decide
from uqlm_like.guardrail.policy import Policy
from uqlm_like.guardrail.rejection import LowConfidenceError
from uqlm_like.guardrail.report import explain, report_on
from uqlm_like.guardrail.scoring import ask_and_score


@dataclass(frozen=True)
class GuardedCall:
    """A request to a guard. `reply` and `areply` differ only in how they call a fallback."""

    policy: Policy
    llm: ChatModel
    messages: list[BaseMessage]
    options: Mapping[str, Any]
    demand: Demand | None
    inner: InnerCalls

    def reply(self) -> AIMessage:
        answer, decision = run_sync(self._decide())
        output = None
        if decision == "fallback":
            output = self._fallback().invoke(self._as_asked(), self.inner.config)
        return self._message(answer, decision, output)

    async def areply(self) -> AIMessage:
        answer, decision = await self._decide()
        output = None
        if decision == "fallback":
            output = await self._fallback().ainvoke(self._as_asked(), self.inner.config)
        return self._message(answer, decision, output)

    async def _decide(self) -> tuple[ScoredAnswer, Decision]:
        answer = await ask_and_score(self.policy, self.llm, self.messages, self.options, self.inner)
        return answer, decide(self.policy, answer)

    def _fallback(self) -> Runnable[Any, Any]:
        assert isinstance(self.policy.fallback, Runnable)
        return with_options(self.policy.fallback, self.options)

    def _as_asked(self) -> list[BaseMessage]:
        system = self.policy.uq.settings.system_prompt
        return [SystemMessage(system), *self.messages] if system else self.messages

    def _message(self, answer: ScoredAnswer, decision: Decision, output: object) -> AIMessage:
        """The reply that carries out the decision. `output` is the fallback's, if that ran."""
        if decision == "raised":
            raise _rejection(answer)
        if decision == "fallback":
            reply = replies.replacement(answer, output)
        elif decision == "abstained":
            reply = replies.abstention(answer, str(self.policy.fallback))
        else:
            reply = replies.own_answer(answer, decision)
        # Text in place of a required structure breaks a parser, or makes an agent loop forever.
        lacks_call = self.demand == "tool_call" and not reply.tool_calls
        if self.demand and decision in REPLACING and (lacks_call or has_abstained(reply)):
            raise _rejection(answer)
        reply.usage_metadata = self.inner.usage
        return reply


def _rejection(answer: ScoredAnswer) -> LowConfidenceError:
    return LowConfidenceError(explain(report_on(answer, "raised")), answer.row, answer.threshold)
