import math
import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import betabinom, entropy

from tests.support.fakes import ScriptedChat, WordComparer, answering, evidence
from tests.support.quiz import knowledge, labels, questions, quiz_model
from uqlm_like import BlackBoxUQ, EnsembleUQ, InputError, WhiteBoxUQ, certify_threshold
from uqlm_like.evidence import Clusters
from uqlm_like.scorers import forecast, get_scorer


def run(prompts, scorers=None, kind=BlackBoxUQ, **options):
    uq = kind(quiz_model(), scorers, nli=WordComparer())
    return uq.generate_and_score_sync(prompts, 10, **options)


def mean_samples(result):
    return np.mean([row.num_samples for row in result])


@pytest.fixture(scope="module")
def full():
    return run(questions(200))


def test_beta_binomial():
    assert forecast.beta_binomial(7, 2.5, 0.5) == pytest.approx(
        betabinom.pmf(range(8), 7, 2.5, 0.5)
    )


def test_forecasts_equal_a_simulated_restaurant():
    draws, endings = random.Random(0), []
    for _ in range(4000):
        seats = [0, 0, 1]
        while len(seats) < 10:
            is_new = draws.random() < forecast._NOVELTY / (len(seats) + forecast._NOVELTY)
            seats.append(max(seats) + 1 if is_new else draws.choice(seats))
        endings.append(tuple(Counter(seats).values()))
    row = evidence("a", "aab", clusters=Clusters(of_samples=(0, 0, 1), of_answer=0))
    for name, measure in (("num_clusters", len), ("discrete_semantic_entropy", entropy)):
        expected = sum(measure(sizes) * times for sizes, times in Counter(endings).items()) / 4000
        assert forecast.expected_score(get_scorer(name), math.nan, row, 10) == pytest.approx(
            expected, rel=0.02
        )


def test_adaptive_rows_spend_less_and_stay_comparable(full):
    adaptive = run(questions(200), adaptive=True)
    assert {(row.num_samples, row.evidence.usage.requests) for row in adaptive} == {(3, 2)}
    assert adaptive.to_df().error.isna().all()
    for column in ("confidence", "semantic_negentropy"):
        gaps = adaptive.to_df()[column] - full.to_df()[column]
        assert abs(gaps.mean()) < 0.1
    assert max(row.confidence for row in adaptive) < 1
    assert BlackBoxUQ(nli=WordComparer()).rescore_sync(adaptive) == adaptive


def test_a_row_that_reaches_the_ceiling_has_its_usual_scores(full):
    cut = run(questions(200), adaptive=True, threshold=0.5)
    whole = [row for row in cut if row.num_samples == 10]
    assert 0 < len(whole) < 100
    for row in whole:
        assert (row.confidence, row.scores) == (full[row.index].confidence, full[row.index].scores)
    same = [(a.confidence >= 0.5) == (b.confidence >= 0.5) for a, b in zip(cut, full, strict=True)]
    assert np.mean(same) >= 0.96
    assert mean_samples(cut) < 6


def test_with_logprobs_a_sure_answer_takes_no_samples():
    def row(probability):
        llm = answering(("a", probability), ["a", "b"])
        uq = WhiteBoxUQ(llm, ["sequence_probability", "exact_match"])
        return uq.generate_and_score_sync("Q?", 10, adaptive=True)[0]

    sure, doubtful = row(0.99), row(0.5)
    assert (sure.evidence.usage.requests, sure.error) == (1, None)
    assert sure.confidence == pytest.approx(0.99)
    assert doubtful.num_samples > 0


def test_p_true_is_asked_once_after_the_rounds():
    llm = quiz_model()
    uq = WhiteBoxUQ(llm, ["exact_match", "p_true"])
    [row] = uq.generate_and_score_sync("Question 1?", 10, adaptive=True)
    assert ["Proposed" in call["messages"][-1].text for call in llm.calls].count(True) == 1
    assert row.error is None


def test_failed_samples_do_not_pass_for_an_early_stop():
    def script(prompt, sample):
        if sample is not None:
            raise ValueError("no samples today")
        return "a", 0.5

    for scorers in (["exact_match"], ["exact_match", "perplexity"]):
        uq = WhiteBoxUQ(ScriptedChat(script=script), scorers)
        [row] = uq.generate_and_score_sync("Q?", 10, adaptive=True)
        assert math.isnan(row.confidence)
        assert "no samples today" in row.error


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize(
    "scorers",
    [
        None,
        ["exact_match", "perplexity"],
        ["semantic_entropy", "noncontradiction", "monte_carlo_entropy"],
    ],
)
def test_under_a_certificate_no_decision_changes(adaptive, scorers):
    kind = WhiteBoxUQ if scorers else BlackBoxUQ
    certified = run(questions(60), scorers, kind, adaptive=adaptive)
    made = certify_threshold(certified, labels(certified), 0.3)
    for threshold in (0.2, 0.5, 0.85):
        certificate = made.replace(threshold=threshold)
        cut = run(questions(60), scorers, kind, adaptive=True, threshold=certificate)
        assert [r.confidence >= threshold for r in cut] == [
            r.confidence >= threshold for r in certified
        ]
        assert kind(None, scorers, nli=WordComparer()).rescore_sync(cut) == cut
        assert mean_samples(cut) < mean_samples(certified) + adaptive


def test_a_certificate_refuses_another_way_of_sampling(full):
    uq = BlackBoxUQ(quiz_model(), nli=WordComparer())
    certificate = certify_threshold(full, labels(full), 0.3)
    with pytest.raises(InputError, match="holds for num_responses=10"):
        uq.generate_and_score_sync("Q?", 5, threshold=certificate)
    with pytest.raises(InputError, match="does not know how"):
        uq.generate_and_score_sync(
            "Q?", adaptive=True, threshold=certificate.replace(sampling=None)
        )
    cut = run(questions(3), adaptive=True, threshold=0.5)
    with pytest.raises(InputError, match="cut short"):
        certify_threshold(cut, labels(cut))


@pytest.mark.parametrize("scorers", [["sequence_probability", "exact_match"], ["exact_match"]])
def test_a_fit_keeps_its_budget_and_its_calibration(scorers):
    ensemble = EnsembleUQ(quiz_model(), scorers)
    ensemble.tune_sync(questions(400), ["right"] * 400, 10, budget=2)
    fresh = ensemble.generate_and_score_sync(questions(400, 1000))
    assert {row.num_samples for row in fresh} == {2}
    assert abs(np.mean([row.confidence - knowledge(row.prompt) for row in fresh])) < 0.05
