"""Fitting logistic regressions: feature selection, calibration and the probe."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold

from uqlm_like.errors import unknown_name
from uqlm_like.learn.models import Curve, Probe, Regression, Term

Array = NDArray[Any]
Folds = list[tuple[Array, Array]]
Method = Literal["platt", "isotonic"]

_FOLDS = 5
MOST_FEATURES = 10
_SHORTLIST = 6
_STANDARD_ERRORS = 1.0
_PROBE_STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1)


def check_method(calibration: str) -> None:
    if calibration not in get_args(Method):
        raise unknown_name("calibration", calibration, get_args(Method))


def folds_of(labels: Array, groups: Sequence[int], seed: int) -> Folds:
    """Training and validation rows. The rows of one prompt stay on one side."""
    splitter = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=seed)
    return [(train, held) for train, held in splitter.split(labels, labels, groups) if len(held)]


def auroc(scores: Array, labels: Array) -> float:
    right = int(labels.sum())
    ranks = float(rankdata(scores)[labels].sum())
    return (ranks - right * (right + 1) / 2) / (right * (len(labels) - right))


def _standardized(values: Array) -> tuple[Array, Array, Array]:
    mean, deviation = values.mean(0), values.std(0)
    deviation = np.where(deviation > 1e-9, deviation, 1.0)
    return (values - mean) / deviation, mean, deviation


def _logistic(values: Array, labels: Array, strength: float = 1.0) -> tuple[Array, float]:
    """Weights and intercept. `strength` is scikit-learn's C."""
    if labels.all() or not labels.any():
        return np.zeros(values.shape[1]), float(np.log((labels.sum() + 1) / ((~labels).sum() + 1)))
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        model = LogisticRegression(C=strength, max_iter=1000).fit(values, labels)
    return model.coef_[0], float(model.intercept_[0])


def _held_out(values: Array, labels: Array, folds: Folds, strength: float = 1.0) -> Array:
    """Each row's log-odds from a regression that did not see it."""
    log_odds = np.zeros(len(labels))
    for train, held in folds:
        weights, intercept = _logistic(values[train], labels[train], strength)
        log_odds[held] = values[held] @ weights + intercept
    return log_odds


def _losses(log_odds: Array, labels: Array) -> Array:
    losses: Array = np.logaddexp(0, np.where(labels, -log_odds, log_odds))
    return losses


def _mean_auroc(log_odds: Array, labels: Array, folds: Folds) -> float:
    mixed = [held for _, held in folds if 0 < labels[held].sum() < len(held)]
    return float(np.mean([auroc(log_odds[held], labels[held]) for held in mixed] or [0.5]))


def _shortlist(values: Array, labels: Array, chosen: list[int], log_odds: Array) -> list[int]:
    """The features that best explain what is still unexplained; only these are tried."""
    basis = np.column_stack([np.ones(len(labels)), values[:, chosen]])
    novel = values - basis @ np.linalg.lstsq(basis, values)[0]
    sizes = np.linalg.norm(novel, axis=0)
    promise = np.abs((labels - expit(log_odds)) @ novel) / np.maximum(sizes, 1e-6)
    return [int(i) for i in np.argsort(-promise, kind="stable") if sizes[i] > 1e-6][:_SHORTLIST]


def select_features(values: Array, labels: Array, folds: Folds) -> list[int]:
    """Start from the best single feature, and add the best next one while it clearly helps.

    Each fold serves once as the validation split. With few labels some feature always looks
    better by chance, so it must lower the held-out log loss by a standard error and raise AUROC.
    """
    values = _standardized(values)[0]
    chosen = [int(np.argmax([abs(auroc(column, labels) - 0.5) for column in values.T]))]
    current = _held_out(values[:, chosen], labels, folds)
    while len(chosen) < MOST_FEATURES:
        trials = {
            index: _held_out(values[:, [*chosen, index]], labels, folds)
            for index in _shortlist(values, labels, chosen, current)
        }
        gains = {
            i: _losses(current, labels) - _losses(trial, labels) for i, trial in trials.items()
        }
        bar = _mean_auroc(current, labels, folds)
        helpful = [
            index
            for index, gain in gains.items()
            if gain.mean() > _STANDARD_ERRORS * gain.std() / np.sqrt(len(gain))
            and _mean_auroc(trials[index], labels, folds) > bar
        ]
        if not helpful:
            break
        chosen.append(max(helpful, key=lambda index: gains[index].mean()))
        current = trials[chosen[-1]]
    return chosen


def fit_regression(
    names: Sequence[str], values: Array, labels: Array, calibration: Method = "platt"
) -> Regression:
    """A regression on these features, whose values are on their linear scale."""
    standard, means, deviations = _standardized(values)
    weights, intercept = _logistic(standard, labels)
    columns = zip(names, weights, means, deviations, values.min(0), values.max(0), strict=True)
    terms = [Term(**dict(zip(Term.model_fields, column, strict=True))) for column in columns]
    curve = _isotonic(standard @ weights + intercept, labels) if calibration == "isotonic" else None
    return Regression(terms=tuple(terms), intercept=intercept, isotonic=curve)


def _isotonic(log_odds: Array, labels: Array) -> Curve:
    # One made-up error at the top and one success at the bottom keep the ends off 1 and 0.
    xs = np.append(log_odds, [log_odds.max(), log_odds.min()])
    model = IsotonicRegression().fit(xs, np.append(labels, [0.0, 1.0]))
    return Curve(xs=model.X_thresholds_.tolist(), ys=model.y_thresholds_.tolist())


def fit_probe(states: Array, labels: Array, folds: Folds) -> tuple[Probe, Array]:
    """The probe, and each row's probability from a probe that was not trained on it."""
    standard, means, deviations = _standardized(states.astype(np.float32))
    trials = {c: _held_out(standard, labels, folds, c) for c in _PROBE_STRENGTHS}
    strength = min(trials, key=lambda c: _losses(trials[c], labels).mean())
    weights, intercept = _logistic(standard, labels, strength)
    weights = weights.astype(float) / deviations
    probe = Probe(weights=weights.tolist(), intercept=intercept - float(weights @ means))
    return probe, expit(trials[strength])
