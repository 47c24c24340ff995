"""Turning any one score into a probability of being right."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from uqlm_like.learn.labels import as_labels, as_scores, check_enough
from uqlm_like.learn.models import Calibration, Regression
from uqlm_like.learn.regression import check_method, fit_regression
from uqlm_like.learn.thresholds import Scores


@dataclass(frozen=True)
class Calibrator:
    """Maps scores to probabilities. NaN stays NaN."""

    regression: Regression

    def __call__(self, scores: Scores) -> list[float]:
        return [math.nan if math.isnan(s) else self.regression([s]) for s in as_scores(scores)]


def calibrate(scores: Scores, correct: Iterable[Any], method: Calibration = "platt") -> Calibrator:
    """Fit Platt or isotonic calibration to a score that runs in either direction.

    To save a calibration or use it in a guardrail, fit an `EnsembleUQ` of that one scorer.
    """
    check_method(method)
    values = np.array(as_scores(scores))
    labels = np.array(as_labels(correct, len(values)), dtype=bool)
    usable = np.isfinite(values)
    check_enough(labels[usable].tolist(), len(values))
    return Calibrator(fit_regression(["score"], values[usable, None], labels[usable], method))
