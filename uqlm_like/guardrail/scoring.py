"""Asking the guarded model, and scoring its answer before the deadline."""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.draft import Draft
from uqlm_like.collectors.setup import ChatModel
from uqlm_like.engine.run import Run
from uqlm_like.errors import RequestFailed
from uqlm_like.guardrail.callbacks import InnerCalls
from uqlm_like.guardrail.decision import ScoredAnswer
from uqlm_like.guardrail.policy import Policy, cutoff
from uqlm_like.guardrail.tool_vote import goes_to_a_vote, vote_threshold, voter
from uqlm_like.guardrail.unchecked import calls_only
from uqlm_like.llm.prompts import open_evidence
from uqlm_like.llm.wrappers import Route
from uqlm_like.row import Row

# It is long because the calls of a job share the local models, and a late answer is rejected.
DEFAULT_DEADLINE = 300.0
_BULKY = ("logprobs", "hidden_state")


@dataclass(frozen=True)
class Asker:
    """Gets one scored answer from `llm`, with a call's options."""

    policy: Policy
    llm: ChatModel
    options: Mapping[str, Any]
    inner: InnerCalls

    async def ask(self, messages: list[BaseMessage], deadline: float | None) -> ScoredAnswer:
        """If the model gives no answer, raise what it raised.

        The `deadline` counts from the answer's arrival, since without one nothing can be decided.
        """
        policy, threshold = self.policy, self.policy.threshold_in_force()
        sampling: dict[str, Any] = {"adaptive": policy.adaptive, "threshold": threshold}
        run = self._without_unchecked(
            policy.uq.start(policy.num_responses, **sampling, **self._call)
        )
        await run.prepare()
        clock, loop = asyncio.timeout(None), asyncio.get_running_loop()

        def start_the_clock(_: object) -> None:
            # Nobody will read the samples of an unchecked call, so their requests are cancelled.
            seconds = 0 if self._is_unchecked(draft) else deadline
            if draft.message is not None and clock.when() is None and seconds is not None:
                clock.reschedule(loop.time() + seconds)

        draft = Draft(open_evidence(messages), run.setup, start_the_clock)
        try:
            async with clock:
                row, needed = await self._score(run, draft, cutoff(threshold))
        except TimeoutError:
            if not clock.expired():
                raise
            late = f"scoring did not end within the deadline of {deadline or 0:g} s"
            scores = dict.fromkeys(policy.uq.scorers, math.nan)
            row, needed = _unscored(draft, scores, late), cutoff(threshold)
        if draft.message is None:
            raise self.inner.answer_error or RequestFailed(row.error)
        message = _trimmed(draft.message, run.endpoints[0].route)
        if self._is_unchecked(draft):
            return ScoredAnswer(message, _unscored(draft, {}, None), None, is_unchecked=True)
        return ScoredAnswer(message, row, needed, is_late=clock.expired())

    async def _score(
        self, run: Run, draft: Draft, threshold: float | None
    ) -> tuple[Row, float | None]:
        """The row, and the confidence that it has to reach."""
        row, policy = await run.finish(0, draft), self.policy
        if self._is_unchecked(draft) or threshold == math.inf or not goes_to_a_vote(policy, row):
            return row, threshold
        count = run.plan.num_samples or policy.num_responses or None
        if policy.uq.peer_names and policy.num_responses == 0:
            count = 0
        vote = self._without_unchecked(voter(policy.uq).start(count, **self._call))
        return (await vote.score(0, row.evidence)).row, vote_threshold(policy)

    @property
    def _call(self) -> dict[str, Any]:
        return {"config": self.inner.config, "llm": self.llm, "options": self.options}

    def _is_unchecked(self, draft: Draft) -> bool:
        answer, tools = draft.evidence.answer, self.policy.unchecked_tools
        if draft.message is None or answer is None or answer.is_blank:
            return False
        return calls_only(tools, draft.message)

    def _without_unchecked(self, run: Run) -> Run:
        """A run that compares a reply's other calls, where it has both kinds."""
        if not (tools := self.policy.unchecked_tools):
            return run
        resources = replace(run.setup.resources, unchecked_tools=tools)
        return replace(run, setup=replace(run.setup, resources=resources))


def _unscored(draft: Draft, scores: dict[str, float], why: str | None) -> Row:
    return Row(index=0, confidence=math.nan, scores=scores, error=why, evidence=draft.evidence)


def _trimmed(message: BaseMessage, route: Route) -> BaseMessage:
    """Without what only the scorers asked for, which would swell every later checkpoint."""
    wanted = {**vars(route.model), **route.options}
    details = {
        key: value
        for key, value in message.response_metadata.items()
        if key not in _BULKY or wanted.get(key)
    }
    return message.model_copy(update={"response_metadata": details})
