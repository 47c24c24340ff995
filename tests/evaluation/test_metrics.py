import itertools
import math

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from uqlm_like.evaluation import bootstrap, metrics
from uqlm_like.evaluation.bootstrap import Bootstrap

SCORES = np.array([0.9, 0.5, 0.5, 0.5, 0.1])
RIGHT = np.array([True, True, False, False, False])


def tied(seed, count=80):
    random = np.random.default_rng(seed)
    right = random.random(count) < 0.6
    return np.round(right + random.normal(size=count)), right


def test_auroc_counts_a_tie_as_half():
    # 0.9 beats all three wrong answers; 0.5 ties with two and beats one.
    assert metrics.auroc(metrics.levels(SCORES, RIGHT)) == pytest.approx((3 + 2) / 6)


@pytest.mark.parametrize("seed", range(3))
def test_figures_agree_with_scikit_learn(seed):
    scores, right = tied(seed)
    tiers = metrics.levels(scores, right)
    assert metrics.auroc(tiers) == pytest.approx(roc_auc_score(right, scores))
    assert metrics.auprc(tiers) == pytest.approx(average_precision_score(~right, -scores))
    unit = 1 / (1 + np.exp(-scores))
    assert metrics.brier(unit, right) == pytest.approx(brier_score_loss(right, unit))
    weights = np.random.default_rng(seed).integers(0, 3, (4, len(right)))
    expected = [roc_auc_score(right, scores, sample_weight=counts) for counts in weights]
    assert metrics.auroc(metrics.levels(scores, right, weights)) == pytest.approx(expected)


def test_infinite_scores_are_ranked():
    scores = np.array([np.inf, np.inf, 0, -np.inf])
    assert metrics.auroc(metrics.levels(scores, np.array([True, False, True, False]))) == 0.625


def test_risk_is_the_mean_over_all_orders_of_tied_rows():
    orders = [[0, *middle, 4] for middle in itertools.permutations([1, 2, 3])]
    expected = np.mean([np.cumsum(~RIGHT[order]) / np.arange(1, 6) for order in orders], axis=0)
    assert metrics.risks(metrics.levels(SCORES, RIGHT)) == pytest.approx(expected)


def test_a_constant_score_gains_nothing_from_the_order_of_rows():
    tiers = metrics.levels(np.ones(5), RIGHT)
    assert metrics.auroc(tiers) == 0.5
    assert metrics.risks(tiers) == pytest.approx([0.6] * 5)
    assert metrics.auprc(tiers) == pytest.approx(0.6)


def test_calibration_error_weighs_each_bin_by_its_rows():
    bins = metrics.reliability(np.array([1.0, 0.9, 0.95, 1 - 0.9, 0.0]), RIGHT)
    assert bins.rows.tolist() == [1, 1, 3]
    assert metrics.calibration_error(bins) == pytest.approx((0 + 0.1 + 3 * (0.95 - 2 / 3)) / 5)


def test_spearman_agrees_with_scipy_and_is_nan_for_a_constant():
    first, second = tied(0)[0], tied(1)[0]
    matrix = metrics.spearman(np.column_stack([first, second, np.ones(80)]))
    assert matrix[0, 1] == pytest.approx(spearmanr(first, second).statistic)
    assert math.isnan(matrix[0, 2])


def resampled(scores, right, groups=None, seed=0):
    return Bootstrap.of(scores, right, groups or list(range(len(right))), 1000, seed)


def test_the_interval_is_as_wide_as_delongs_formula_says():
    scores, right = tied(0, 400)
    wins = np.sign(scores[right, None] - scores[None, ~right]) / 2 + 0.5
    error = np.sqrt(wins.mean(1).var() / right.sum() + wins.mean(0).var() / (~right).sum())
    value, low, high = resampled({"a": scores}, right).interval("a")
    assert value == pytest.approx(wins.mean())
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_resamples_follow_the_seed_and_not_the_size_of_a_batch(monkeypatch):
    scores, right = tied(0)
    first = resampled({"a": scores}, right).interval("a")
    assert first != resampled({"a": scores}, right, seed=1).interval("a")
    monkeypatch.setattr(bootstrap, "_CELLS_AT_ONCE", 80 * 300)
    assert first == resampled({"a": scores}, right).interval("a")


def test_differences_are_paired():
    scores, right = tied(0)
    assert resampled({"a": scores, "b": scores * 2}, right).interval("a", over="b") == (0, 0, 0)


def test_repeating_the_prompts_does_not_narrow_the_interval():
    scores, right = tied(0)
    repeated = resampled({"a": np.tile(scores, 5)}, np.tile(right, 5), list(range(80)) * 5)
    assert repeated.interval("a") == pytest.approx(resampled({"a": scores}, right).interval("a"))


def test_joint_intervals_widen_as_sidaks_rule_says_for_independent_methods():
    random, right = np.random.default_rng(1), tied(0, 300)[1]
    draws = resampled({str(i): random.random(300) for i in range(10)}, right)
    alone, joint = (draws.joint_intervals(names)["0"] for names in (["0"], list(draws.observed)))
    assert (joint.high - joint.low) / (alone.high - alone.low) == pytest.approx(2.8 / 1.96, rel=0.1)
