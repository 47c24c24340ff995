"""Getting an answer, and deciding whether to trust it."""

import logging
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from uqlm_like.collectors.setup import ChatModel, Resources
from uqlm_like.engine.recipe import Recipe
from uqlm_like.errors import RequestFailed
from uqlm_like.guardrail.callbacks import InnerCalls
from uqlm_like.guardrail.policy import Policy, cutoff
from uqlm_like.guardrail.rejection import LowConfidenceError
from uqlm_like.llm.prompts import open_evidence
from uqlm_like.llm.wrappers import Route
from uqlm_like.needs import LOGPROB_NEEDS
from uqlm_like.quantifiers.base import Quantifier
from uqlm_like.row import Row
from uqlm_like.scorers.consistency import exact_match
from uqlm_like.scorers.scoring import Scoring, WeightedMean

_log = logging.getLogger("uqlm_like.guardrail")
# What follows an exception's name may quote the answer, as in "ValueError: bad number 'Paris'".
# So may a judge's reply that could not be read.
_EXCEPTION_TEXT = re.compile(r"\b([A-Z]\w*|verdict): .*")
_BULKY = ("logprobs", "hidden_state")


@dataclass(frozen=True)
class Verdict:
    """The model's own answer, its row, and the confidence that it had to reach."""

    message: BaseMessage
    row: Row
    threshold: float | None

    @property
    def is_refined(self) -> bool:
        """Whether the answer to hand on is what is left once doubtful claims are removed."""
        return bool(self.row.refined_response) and any(claim.removed for claim in self.row.claims)

    @property
    def confidence(self) -> float:
        """Of the answer to hand on."""
        is_scored = not math.isnan(self.row.confidence)
        return self.row.refined_confidence if self.is_refined and is_scored else self.row.confidence

    @property
    def accepted(self) -> bool:
        is_anything_left = self.row.refined_response != ""
        return self.threshold is not None and is_anything_left and self.confidence >= self.threshold

    def report(self, decision: str) -> dict[str, Any]:
        """Strict JSON, without a word of the answer or the samples."""
        claims = [
            {
                "start": c.start,
                "end": c.end,
                "confidence": _finite(c.confidence),
                "removed": c.removed,
            }
            for c in self.row.claims
        ]
        return {
            "decision": decision,
            "confidence": _finite(self.confidence),
            "threshold": _finite(self.threshold),
            "scores": {name: _finite(score) for name, score in self.row.scores.items()},
            "num_samples": self.row.num_samples,
            "greedy": self.row.greedy,
            "truncated": self.row.truncated,
            "error": self.row.error and _EXCEPTION_TEXT.sub(r"\1", self.row.error),
            **({"claims": claims, "refined": self.is_refined} if claims else {}),
        }

    def rejection(self) -> LowConfidenceError:
        return LowConfidenceError(explain(self.report("raised")), self.row, self.threshold)


def explain(report: Mapping[str, Any]) -> str:
    """Why the answer that `report` is about was rejected."""
    confidence, threshold = report["confidence"], report["threshold"]
    if confidence is None:
        return f"The answer could not be scored: {report['error']}."
    if threshold is None:
        return "No threshold was certified, so no answer passes."
    if confidence >= threshold:
        return "Every claim of the answer is doubtful."
    return f"The answer's confidence, {confidence:.3f}, is below the threshold, {threshold:.3f}."


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


async def judge(
    policy: Policy,
    llm: ChatModel,
    messages: list[BaseMessage],
    options: Mapping[str, Any],
    inner: InnerCalls,
) -> Verdict:
    """Ask `llm`, and score its answer. If it gives none, raise what it raised."""
    uq, threshold = policy.uq, policy.threshold_in_force()
    evidence = open_evidence(messages)
    call: dict[str, Any] = {"config": inner.config, "llm": llm, "options": options}
    run = uq.start(policy.num_responses, adaptive=policy.adaptive, threshold=threshold, **call)
    await run.prepare()
    row, message = await run.score(0, evidence)
    if message is None:
        raise inner.answer_error or RequestFailed(row.error)
    is_tool_call = row.evidence.answer is not None and row.evidence.answer.is_tool_call
    if is_tool_call and _goes_to_a_vote(policy) and cutoff(threshold) != math.inf:
        threshold = 1.0 if policy.tool_threshold is None else policy.tool_threshold
        count = run.plan.num_samples or policy.num_responses or None
        row, _ = await _voter(uq).start(count, **call).score(0, row.evidence)
    if math.isnan(row.confidence):
        _log.warning("An answer could not be scored: %s", row.error)
    return Verdict(_trimmed(message, run.endpoints[0].route), row, cutoff(threshold))


def _goes_to_a_vote(policy: Policy) -> bool:
    """Tool calls have no logprobs for the scorers that need them."""
    uq = policy.uq
    needs_logprobs = any(scorer.needs & LOGPROB_NEEDS for scorer in uq.scoring.combiner.inputs)
    return policy.tool_threshold is not None or needs_logprobs


def _voter(uq: Quantifier) -> Quantifier:
    """Counts the samples that make the very same calls, within `uq`'s settings and limits."""
    scoring = Scoring([exact_match], WeightedMean.of([exact_match]))
    return Quantifier(None, Recipe(scoring, Resources(uq.settings), white_box=False), uq.client)


def _trimmed(message: BaseMessage, route: Route) -> BaseMessage:
    """Without what only the scorers asked for, which would swell every later checkpoint."""
    wanted = {**vars(route.model), **route.options}
    details = {
        key: value
        for key, value in message.response_metadata.items()
        if key not in _BULKY or wanted.get(key)
    }
    return message.model_copy(update={"response_metadata": details})
