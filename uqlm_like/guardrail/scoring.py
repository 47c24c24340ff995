"""Asking the guarded model, and scoring its answer."""

import logging
import math
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.setup import ChatModel
from uqlm_like.errors import RequestFailed
from uqlm_like.guardrail.callbacks import InnerCalls
from uqlm_like.guardrail.decision import ScoredAnswer
from uqlm_like.guardrail.policy import Policy, cutoff
from uqlm_like.guardrail.tool_vote import goes_to_a_vote, vote_threshold, voter
from uqlm_like.llm.prompts import open_evidence
from uqlm_like.llm.wrappers import Route

_log = logging.getLogger("uqlm_like.guardrail")
_BULKY = ("logprobs", "hidden_state")


async def ask_and_score(
    policy: Policy,
    llm: ChatModel,
    messages: list[BaseMessage],
    options: Mapping[str, Any],
    inner: InnerCalls,
) -> ScoredAnswer:
    """Ask `llm`, and score its answer. If it gives none, raise what it raised."""
    uq, threshold = policy.uq, policy.threshold_in_force()
    evidence = open_evidence(messages)
    call: dict[str, Any] = {"config": inner.config, "llm": llm, "options": options}
    run = uq.start(policy.num_responses, adaptive=policy.adaptive, threshold=threshold, **call)
    await run.prepare()
    row, message = await run.score(0, evidence)
    if message is None:
        raise inner.answer_error or RequestFailed(row.error)
    if goes_to_a_vote(policy, row) and cutoff(threshold) != math.inf:
        threshold = vote_threshold(policy)
        count = run.plan.num_samples or policy.num_responses or None
        row, _ = await voter(uq).start(count, **call).score(0, row.evidence)
    if math.isnan(row.confidence):
        _log.warning("An answer could not be scored: %s", row.error)
    return ScoredAnswer(_trimmed(message, run.endpoints[0].route), row, cutoff(threshold))


def _trimmed(message: BaseMessage, route: Route) -> BaseMessage:
    """Without what only the scorers asked for, which would swell every later checkpoint."""
    wanted = {**vars(route.model), **route.options}
    details = {
        key: value
        for key, value in message.response_metadata.items()
        if key not in _BULKY or wanted.get(key)
    }
    return message.model_copy(update={"response_metadata": details})
