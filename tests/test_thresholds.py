import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, fbeta_score

from uqlm_like import InputError, certify_threshold, tune_threshold
from uqlm_like.learn.risk_control import _is_good_start, cuts_of


def test_29_right_answers_certify_10_percent_and_28_do_not():
    # 0.9 ** 29 = 0.047 and 0.9 ** 28 = 0.052
    enough = certify_threshold([0.8] * 29, [True] * 29, max_error=0.1, delta=0.05)
    assert (enough.threshold, enough.coverage) == (0.8, 1)
    short = certify_threshold([0.8] * 28, [True] * 28, max_error=0.1, delta=0.05)
    assert (short.threshold, short.coverage) == (math.inf, 0)
    assert 1 <= short.more_labels <= 5
    assert not short.accepts(1.0)


def test_ties_are_accepted_together_and_nan_never():
    confidence = [1.0] * 200 + [0.5] * 200 + [math.nan, None] * 50
    correct = [True] * 200 + [True] * 100 + [False] * 100 + [True] * 100
    certificate = certify_threshold(confidence, correct, 0.1)
    assert (certificate.threshold, certificate.coverage) == (1.0, 0.4)
    assert not certificate.accepts(math.nan)


def test_a_few_confident_errors_do_not_cost_the_certificate():
    correct = [False] * 5 + [True] * 695 + [False] * 300
    assert certify_threshold(np.linspace(1, 0, 1000), correct, 0.1).coverage > 0.7


def test_it_says_when_more_labels_would_not_help():
    certificate = certify_threshold(np.linspace(0, 1, 400), [True, False] * 200, 0.1)
    assert (certificate.more_labels, "would not help" in str(certificate)) == (None, True)


@pytest.mark.parametrize(
    ("scores", "correct", "outlook"),
    [
        ([1.0] * 100, [0] * 7 + [1] * 93, "may not help"),
        ([None] * 9, [1] * 9, "No answer has a score"),
        (range(20), [0] * 14 + [1] * 6, "would take about"),
    ],
)
def test_the_outlook_claims_no_more_than_the_labels_show(scores, correct, outlook):
    assert outlook in str(certify_threshold(scores, correct, 0.07))


def test_the_estimate_of_more_labels_is_about_right():
    correct = ([True] * 19 + [False]) * 3
    more = certify_threshold([0.9] * 60, correct, 0.1).more_labels
    copies = math.ceil((60 + more) / 60)
    assert certify_threshold([0.9] * 60 * copies, correct * copies, 0.1).coverage == 1
    assert copies <= 4


@pytest.mark.parametrize(
    ("error_rate", "least_coverage"),
    [
        (lambda score: 0.01 + 0.7 * (1 - score) ** 3, 0.65),
        (lambda score: 0.105 + 0 * score, 0),
        (lambda score: np.where(score > 0.9, 0.3, 0.07), 0),
    ],
)
@pytest.mark.parametrize("levels", [11, 2001])
def test_the_promise_is_broken_in_at_most_delta_of_the_draws(error_rate, least_coverage, levels):
    draws, scores = np.random.default_rng(0), np.linspace(0, 1, levels)
    broken, coverage = [], []
    for _ in range(150):
        drawn = draws.choice(scores, 600)
        correct = draws.random(600) > error_rate(drawn)
        accepted = scores[
            scores >= certify_threshold(drawn.tolist(), correct.tolist(), 0.1, 0.1).threshold
        ]
        broken.append(len(accepted) > 0 and error_rate(accepted).mean() > 0.1)
        coverage.append(len(accepted) / levels)
    assert np.mean(broken) <= 0.1
    assert np.mean(coverage) >= least_coverage


@given(
    st.lists(
        st.tuples(st.sampled_from([0.1, 0.4, 0.5, 0.9]), st.booleans()), min_size=1, max_size=12
    )
)
def test_tuned_thresholds_are_the_best_by_scikit_learns_measures(pairs):
    scores, correct = map(np.array, zip(*pairs, strict=True))
    measures = {
        "accuracy": lambda t: accuracy_score(correct, scores >= t),
        "fbeta": lambda t: fbeta_score(correct, scores >= t, beta=0.5, zero_division=0),
    }
    for objective, measure in measures.items():
        best = max(map(measure, {*scores, math.inf}))
        assert measure(tune_threshold(scores, correct, objective, beta=0.5)) == pytest.approx(best)


@pytest.mark.parametrize("options", [{"max_error": 10}, {"max_error": 0}, {"delta": math.nan}])
def test_a_promise_must_be_a_share(options):
    with pytest.raises(InputError, match="between 0 and 1"):
        certify_threshold([1], [True], **options)


def test_the_start_of_testing_ignores_the_labels_that_it_tests():
    """The promise rests on this: whether a cut starts the tests depends only on labels below it."""
    draws, scores = np.random.default_rng(0), np.linspace(1, 0, 300).round(2).tolist()
    verdicts = set()
    for _ in range(60):
        correct = draws.random(300) > 0.3 * (1 - np.array(scores))
        cuts = cuts_of(scores, correct.tolist())
        place = draws.integers(10, len(cuts))
        correct[: cuts[place].accepted] = draws.random(cuts[place].accepted) > 0.5
        others = cuts_of(scores, correct.tolist())
        verdict = _is_good_start(cuts[place], cuts, 0.1, 0.05)
        assert _is_good_start(others[place], others, 0.1, 0.05) == verdict
        verdicts.add(verdict)
    assert verdicts == {True, False}


def test_a_test_gets_all_of_delta():
    # At a rate of 0.1, 12 errors or fewer in 200 have a chance of 0.032, and 13 of 0.057.
    def coverage(wrong):
        correct = [False] * wrong + [True] * (200 - wrong) + [False] * 800
        return certify_threshold([1] * 200 + [0.5] * 400 + [0] * 400, correct, 0.1).coverage

    assert (coverage(12), coverage(13)) == (0.2, 0)


def test_it_uses_the_answers_at_every_score_when_all_are_about_as_good():
    correct = ([False] + [True] * 15) * 32
    assert certify_threshold(np.linspace(1, 0, 512), correct, 0.1).coverage == 1
