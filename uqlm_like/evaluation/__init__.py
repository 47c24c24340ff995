"""Measuring how well scorers tell right answers from wrong ones, and what each costs."""

from uqlm_like.evaluation.comparing import evaluate
from uqlm_like.evaluation.outcome import Evaluation

__all__ = ["Evaluation", "evaluate"]
