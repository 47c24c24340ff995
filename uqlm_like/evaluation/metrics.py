"""The formulas. Scores run so that higher is surer, and `right` is an array of booleans."""

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from uqlm_like.learn.regression import Array

_BINS = 10


class Levels(NamedTuple):
    """The distinct scores, surest first. No threshold can part the rows of one level."""

    scores: Array
    right: Array
    wrong: Array


def levels(scores: Array, right: Array, weights: Array | None = None) -> Levels:
    """With `weights`, a matrix of how often each row counts, the counts are matrices too."""
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    starts = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    counts = np.ones(len(scores)) if weights is None else weights[..., order]
    rights = np.add.reduceat(counts * right[order], starts, axis=-1)
    return Levels(ranked[starts], rights, np.add.reduceat(counts, starts, axis=-1) - rights)


def auroc(tiers: Levels) -> Array:
    """The chance that a right answer scores above a wrong one; a tie counts half."""
    above = np.cumsum(tiers.right, axis=-1) - tiers.right / 2
    pairs = tiers.right.sum(-1) * tiers.wrong.sum(-1)
    with np.errstate(invalid="ignore"):  # one class only gives NaN
        return np.asarray((above * tiers.wrong).sum(-1) / pairs)


def auprc(tiers: Levels) -> float:
    """Average precision in finding the wrong answers. Guessing gives their share."""
    if not (tiers.wrong.any() and tiers.right.any()):
        return math.nan
    wrong, flagged = tiers.wrong[::-1], np.cumsum((tiers.wrong + tiers.right)[::-1])
    return float((np.cumsum(wrong) / flagged) @ wrong / wrong.sum())


def risks(tiers: Levels) -> Array:
    """The error rate among the surest 1, 2, ... rows, averaged over all orders of tied rows."""
    sizes = tiers.right + tiers.wrong
    errors = np.cumsum(np.repeat(tiers.wrong / sizes, sizes.astype(int)))
    return np.asarray(errors / np.arange(1, len(errors) + 1))


def brier(confidence: Array, right: Array) -> float:
    return float(np.mean((confidence - right) ** 2))


class Bins(NamedTuple):
    confidence: Array
    accuracy: Array
    rows: Array


def reliability(confidence: Array, right: Array) -> Bins:
    """Mean confidence and accuracy in each tenth of [0, 1] that has rows."""
    if np.isnan(confidence).any():
        return Bins(np.zeros(0), np.zeros(0), np.zeros(0, dtype=int))
    # Rounded, as 1 - 0.9 falls short of 0.1.
    place = np.minimum(np.round(confidence * _BINS, 9).astype(int), _BINS - 1)
    _, place, rows = np.unique(place, return_inverse=True, return_counts=True)
    return Bins(np.bincount(place, confidence) / rows, np.bincount(place, right) / rows, rows)


def calibration_error(bins: Bins) -> float:
    if not len(bins.rows):
        return math.nan
    return float(np.average(np.abs(bins.confidence - bins.accuracy), weights=bins.rows))


def spearman(columns: Array) -> Array:
    """Rank correlations between the columns. One that never varies has none."""
    ranks = rankdata(columns, axis=0)
    ranks = ranks - ranks.mean(0)
    with np.errstate(invalid="ignore"):
        ranks = ranks / np.linalg.norm(ranks, axis=0)
    return np.asarray(np.clip(ranks.T @ ranks, -1, 1))
