"""What a guard does with a scored answer. This does no I/O."""

import math
from dataclasses import dataclass
from typing import Literal

from langchain_core.messages import BaseMessage

from uqlm_like.guardrail.policy import Policy
from uqlm_like.row import Row

Decision = Literal[
    "accepted", "unchecked", "declined", "flagged", "undecided", "abstained", "fallback", "raised"
]

REJECTING: frozenset[Decision] = frozenset({"abstained", "fallback", "raised"})
"""The decisions that keep the model's answer from the caller."""


@dataclass(frozen=True)
class ScoredAnswer:
    """The model's own answer, its row, and the confidence that it had to reach."""

    message: BaseMessage
    row: Row
    threshold: float | None
    is_unchecked: bool = False
    """Whether it only calls tools that need no score. It then has none."""
    is_late: bool = False
    """Whether the deadline passed before it was scored."""

    @property
    def is_refined(self) -> bool:
        """Whether the answer to hand on is what is left once doubtful claims are removed."""
        return bool(self.row.refined_response) and any(claim.removed for claim in self.row.claims)

    @property
    def confidence(self) -> float:
        """The confidence of the answer to hand on."""
        is_scored = not math.isnan(self.row.confidence)
        return self.row.refined_confidence if self.is_refined and is_scored else self.row.confidence

    @property
    def passes(self) -> bool:
        is_anything_left = self.row.refined_response != ""
        return self.threshold is not None and is_anything_left and self.confidence >= self.threshold


def decide(policy: Policy, answer: ScoredAnswer, *, needs_structure: bool = False) -> Decision:
    """Text in place of a needed structure would break a parser, or make an agent loop forever."""
    has_text_fallback = isinstance(policy.fallback, str)
    if answer.is_unchecked:
        return "unchecked"
    if answer.row.declined:  # its words assert nothing, and say more than a stock reply would
        if not has_text_fallback:
            return "fallback"
        return "raised" if needs_structure and policy.on_reject != "annotate" else "declined"
    if answer.passes:
        return "accepted"
    if policy.on_reject == "annotate":
        return "undecided" if answer.threshold is None else "flagged"
    if not has_text_fallback:
        return "fallback"
    return "raised" if needs_structure or policy.on_reject == "raise" else "abstained"
