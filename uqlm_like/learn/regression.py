"""Fitting logistic regressions: feature selection, calibration and the probe."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from uqlm_like.errors import unknown_name
from uqlm_like.learn.models import Calibration, Curve, Probe, Regression, Term
from uqlm_like.learn.scales import scale_of

Array = NDArray[Any]
Folds = list[tuple[Array, Array]]

FOLDS = 5
MOST_FEATURES = 10
_LEVEL_AUROC = 0.01
_SHORTLIST = 4
_HEAVY_PENALTY = 5.0
_LIGHT_PENALTY = 1.0
_PROBE_STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1)


def check_method(calibration: str) -> None:
    if calibration not in get_args(Calibration):
        raise unknown_name("calibration", calibration, get_args(Calibration))


def folds_of(labels: Array, groups: Sequence[int], seed: int) -> Folds:
    """Training and validation rows. The rows of one prompt stay on one side."""
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    return [(train, held) for train, held in splitter.split(labels, labels, groups) if len(held)]


def _standardized(values: Array) -> tuple[Array, Array, Array]:
    mean, deviation = values.mean(0), values.std(0)
    deviation = np.where(deviation > 1e-9, deviation, 1.0)
    return (values - mean) / deviation, mean, deviation


def _logistic(
    values: Array, labels: Array, strength: float = _LIGHT_PENALTY
) -> tuple[Array, float]:
    """Weights and intercept. `strength` is scikit-learn's C."""
    if labels.all() or not labels.any():
        return np.zeros(values.shape[1]), float(np.log((labels.sum() + 1) / ((~labels).sum() + 1)))
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        model = LogisticRegression(C=strength, max_iter=1000).fit(values, labels)
    return model.coef_[0], float(model.intercept_[0])


def _held_out(
    values: Array, labels: Array, folds: Folds, strength: float = _LIGHT_PENALTY
) -> Array:
    """Each row's log-odds from a regression that did not see it."""
    log_odds = np.zeros(len(labels))
    for train, held in folds:
        weights, intercept = _logistic(values[train], labels[train], strength)
        log_odds[held] = values[held] @ weights + intercept
    return log_odds


def _losses(log_odds: Array, labels: Array) -> Array:
    losses: Array = np.logaddexp(0, np.where(labels, -log_odds, log_odds))
    return losses


def _is_clearly_better(candidate: Array, incumbent: Array, labels: Array) -> bool:
    """Whether the log loss falls by more than its standard error."""
    gain = _losses(incumbent, labels) - _losses(candidate, labels)
    return bool(gain.mean() > gain.std() / np.sqrt(len(gain)))


def _greedy(values: Array, labels: Array, folds: Folds, strength: float) -> tuple[list[int], Array]:
    """Add the best next feature while it clearly helps. Also gives the held-out log-odds."""
    chosen: list[int] = []
    current = np.full(len(labels), logit(labels.mean()))
    while len(chosen) < min(MOST_FEATURES, values.shape[1]):
        # Only the features that best explain what is still unexplained are tried.
        promise = np.abs((labels - expit(current)) @ values)
        shortlist = [int(i) for i in np.argsort(-promise, kind="stable") if i not in chosen]
        trials = {
            index: _held_out(values[:, [*chosen, index]], labels, folds, strength)
            for index in shortlist[:_SHORTLIST]
        }
        best = min(trials, key=lambda index: _losses(trials[index], labels).mean())
        if chosen and not _is_clearly_better(trials[best], current, labels):
            break
        chosen.append(best)
        current = trials[best]
    return chosen, current


def _platt(log_odds: Array, labels: Array) -> tuple[float, float]:
    """The slope and offset that calibrate these log-odds."""
    standard, [mean], [deviation] = _standardized(log_odds[:, None])
    [slope], offset = _logistic(standard, labels)
    return slope / deviation, offset - slope * mean / deviation


def _calibrated(log_odds: Array, labels: Array) -> Array:
    slope, offset = _platt(log_odds, labels)
    return slope * log_odds + offset


def select_features(
    values: Array, labels: Array, folds: Folds, favourite: int | None = None
) -> tuple[list[int], float]:
    """The features to use, and scikit-learn's C for them. Each fold is the validation split once.

    A few hundred labels cannot tell which of several similar features is best, and the winner
    by chance disappoints later. A heavy penalty averages them instead. A light one, which can
    find a single best feature or a contrast, is taken only where it is clearly better. If the
    `favourite` alone is level with the result, it is taken instead, as averaging would dilute it.
    """
    values = _standardized(values)[0]
    options = []
    for strength in (_HEAVY_PENALTY / len(labels), _LIGHT_PENALTY):
        chosen, log_odds = _greedy(values, labels, folds, strength)
        options.append((chosen, strength, _calibrated(log_odds, labels)))
    heavy, light = options
    chosen, strength, best = light if _is_clearly_better(light[2], heavy[2], labels) else heavy
    if favourite is not None:
        alone = _calibrated(_held_out(values[:, [favourite]], labels, folds, strength), labels)
        # With few labels nothing is clearly better, however much better it is.
        lead = roc_auc_score(labels, best) - roc_auc_score(labels, values[:, favourite])
        if lead < _LEVEL_AUROC and not _is_clearly_better(best, alone, labels):
            chosen = [favourite]
    return chosen, strength


def fit_regression(
    names: Sequence[str],
    values: Array,
    labels: Array,
    calibration: Calibration,
    strength: float = _LIGHT_PENALTY,
) -> Regression:
    """A calibrated regression on these features, whose values are on their `scale_of`."""
    standard, means, deviations = _standardized(values)
    weights = _logistic(standard, labels, strength)[0]
    # The penalty decides the features' proportions, but must not make the result timid.
    slope, intercept = _platt(standard @ weights, labels)
    weights = weights * slope
    ranges = values.min(0), values.max(0)
    columns = zip(names, map(scale_of, names), weights, means, deviations, *ranges, strict=True)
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
