import json
import math

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.fakes import ScriptedChat, WordComparer, evidence, generation
from tests.support.quiz import knowledge, labels, questions, quiz_model
from uqlm_like import BlackBoxUQ, EnsembleUQ, InputError, LocalChatModel, calibrate, grade
from uqlm_like.evidence import Clusters
from uqlm_like.learn.features import COMBINATIONS, features_of, get_feature
from uqlm_like.learn.matching import alias_match, numeric_match
from uqlm_like.learn.regression import fit_regression, folds_of, select_features


@pytest.fixture(scope="module")
def labelled():
    uq = EnsembleUQ(
        quiz_model(), ["exact_match"], features="single+multi+cluster", nli=WordComparer()
    )
    result = uq.generate_and_score_sync(questions(400))
    return result, labels(result)


def test_the_five_combinations_have_the_papers_features():
    assert [len(features_of(name)) for name in COMBINATIONS] == [14, 15, 36, 43, 44]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("token_probability_q0", 0.2),
        ("token_probability_q25", 0.35),
        ("token_probability_q100", 0.8),
        ("token_entropy_q75", 2.5),
        ("length", 3),
        ("sample_probability_1", 0.01),
        ("sample_probability_2", 0.01 + 0.19 * 2 / 9),
        ("sample_probability_10", 0.7),
        ("sample_perplexity_10", 10),
        ("largest_cluster_ratio", 2 / 3),
        ("largest_cluster_probability", 0.3),
        ("greedy_cluster_ratio", 1 / 3),
        ("greedy_cluster_probability", 0.7),
    ],
)
def test_feature(name, expected):
    answer = generation("a", 0.5, 0.2, 0.8, entropies=[1, 3, 2], alternatives=[[("x", -1)]] * 3)
    samples = [generation("b", 0.1, 0.1), generation("a", 0.7), generation("b", 0.2)]
    row = evidence(answer, samples, clusters=Clusters(of_samples=(0, 1, 0), of_answer=1))
    assert get_feature(name)(row) == pytest.approx(expected)


def test_single_costs_one_request(labelled):
    llm = quiz_model()
    ensemble = EnsembleUQ(llm, features="single").fit(*labelled)
    [row] = ensemble.generate_and_score_sync("New?")
    assert (len(llm.calls), row.error) == (1, None)
    assert list(row.scores) == list(ensemble.weights)
    assert set(ensemble.weights_df().feature) == set(row.scores)


@pytest.mark.parametrize("calibration", ["platt", "isotonic"])
def test_a_fit_is_calibrated_at_any_number_of_samples(labelled, calibration):
    ensemble = EnsembleUQ(quiz_model(), features="single+multi+cluster", nli=WordComparer())
    ensemble.fit(*labelled, calibration=calibration)
    assert len(ensemble.weights) <= 10
    for count, tolerance in ((None, 0.11), (2, 0.16)):
        fresh = ensemble.generate_and_score_sync(questions(200, 1000), count)
        errors = [row.confidence - knowledge(row.prompt) for row in fresh]
        assert abs(np.mean(errors)) < 0.06
        assert np.mean(np.abs(errors)) < tolerance
        assert all(0 < row.confidence < 1 for row in fresh)


def test_one_good_feature_is_not_lost_among_noise():
    gaps = []
    for seed in range(5):
        draws = np.random.default_rng(seed)
        values = draws.normal(size=(2200, 30))
        right = values[:, 7] * 2 + draws.logistic(size=2200) > 0
        chosen, strength = select_features(
            values[:200], right[:200], folds_of(right[:200], range(200), 0)
        )
        model = fit_regression(
            ["x"] * len(chosen), values[:200, chosen], right[:200], "platt", strength
        )
        fitted = roc_auc_score(right[200:], [model(row) for row in values[200:, chosen]])
        gaps.append(roc_auc_score(right[200:], values[200:, 7]) - fitted)
    assert np.mean(gaps) < 0.01


def rows_with(logprobs, verdicts):
    rows = [
        evidence(generation("a", math.exp(logprob)), ["a"], p_true=verdict).replace(prompt=f"{i}?")
        for i, (logprob, verdict) in enumerate(zip(logprobs, verdicts, strict=True))
    ]
    return EnsembleUQ(scorers=["sequence_logprob", "p_true"]).rescore_sync(rows)


@pytest.mark.parametrize(("cause", "kept"), [(0, "sequence_logprob"), (1, "p_true")])
def test_sequence_logprob_is_not_diluted_by_a_noisy_copy_but_yields_to_a_better_one(cause, kept):
    for seed in range(3):
        draws = np.random.default_rng(seed)
        signal = draws.normal(size=300)
        right = (2 * signal + draws.logistic(size=300) > 0).tolist()
        seen = np.column_stack([signal + draws.normal(scale=0.7, size=300)] * 2)
        seen[:, cause] = signal
        rows = rows_with(-np.expm1((5 - seen[:, 0]) / 4), 1 / (1 + np.exp(-seen[:, 1])))
        weights = EnsembleUQ(scorers=["sequence_logprob", "p_true"]).fit(rows, right).weights
        assert max(weights, key=weights.get) == kept
        assert cause or list(weights) == [kept]


def test_few_labels_do_not_make_an_uninformative_sequence_logprob_the_choice():
    for seed in range(8):
        draws = np.random.default_rng(seed)
        right = np.arange(50) >= 7
        verdicts = 1 / (1 + np.exp(-1.2 * right - draws.normal(size=50)))
        logprobs = -np.linspace(1, 9, 50)[np.argsort(np.arange(50) % 7, kind="stable").argsort()]
        ensemble = EnsembleUQ(scorers=["sequence_logprob", "p_true"])
        assert "p_true" in ensemble.fit(rows_with(logprobs, verdicts), right).weights


def test_a_cut_off_answer_is_trusted_only_as_far_as_such_answers_were_right(labelled):
    def cut_off(row):
        return row.evidence.replace(answer=row.evidence.answer.replace(truncated=True))

    result, right = labelled
    ensemble = EnsembleUQ(features="single").fit(result, right)
    confidences = [row.confidence for row in ensemble.rescore_sync(result)]
    surest = result[int(np.argmax(confidences))]
    assert ensemble.rescore_sync([cut_off(surest)])[0].confidence == min(confidences)

    some_cut = [cut_off(row) if row.index < 8 else row.evidence for row in result]
    ensemble.fit(ensemble.unfitted().rescore_sync(some_cut), right)
    [row] = ensemble.rescore_sync([cut_off(surest)])
    assert row.confidence == pytest.approx((sum(right[:8]) + 1) / 10)


def test_fitting_on_another_models_rows_warns(labelled):
    with pytest.warns(UserWarning, match="fitted on the model 'ScriptedChat', not 'other'"):
        EnsembleUQ(LocalChatModel("other"), features="single").fit(*labelled)


def test_a_few_long_answers_do_not_flatten_the_probability_of_the_short_ones():
    # The odds are 9 / (1 + surprise)^2: 9 to 1, even, and 1 to 100.
    counts = {0: (180, 20), -2: (100, 100), -29: (2, 200)}
    logprobs = [logprob for logprob, pair in counts.items() for _ in range(sum(pair))]
    right = [i < pair[0] for pair in counts.values() for i in range(sum(pair))]
    ensemble = EnsembleUQ(scorers=["sequence_logprob"])
    ensemble.fit(rows_with(logprobs, [0.5] * len(right)), right)
    scored = ensemble.rescore_sync(rows_with(list(counts), [0.5] * 3))
    assert [row.confidence for row in scored] == pytest.approx([0.9, 0.5, 1 / 101], abs=0.02)


def with_states(result, states):
    rows = [
        row.evidence.replace(answer=row.evidence.answer.replace(hidden_state=tuple(state)))
        for row, state in zip(result, states.tolist(), strict=True)
    ]
    return EnsembleUQ(features="single+probe").rescore_sync(rows)


def test_the_probe_learns_signal_but_memorised_noise_is_not_trusted(labelled):
    result, right = labelled[0][:200], labelled[1][:200]
    noise = np.random.default_rng(0).normal(size=(200, 300))
    # Each row comes twice, so a split that ignored repeats would also see the probe succeed.
    twice = with_states(result + result, np.vstack([noise, noise]))
    fitted = EnsembleUQ(features="single+probe").fit(twice, right * 2)
    assert abs(fitted.weights.get("p_ik", 0)) < 0.3

    noise[:, :20] += np.array(right)[:, None]
    signal = with_states(result, noise)
    fitted = EnsembleUQ(features="single+probe").fit(signal[:120], right[:120])
    assert roc_auc_score(right[120:], fitted.rescore_sync(signal[120:]).to_df().p_ik) > 0.95


def test_a_text_only_fit_stays_text_only():
    llm = quiz_model()
    scorers = ["semantic_entropy", "exact_match"]
    result = BlackBoxUQ(llm, scorers, nli=WordComparer()).generate_and_score_sync(questions(100))
    ensemble = EnsembleUQ(llm, scorers, nli=WordComparer()).fit(result, labels(result))
    [row] = ensemble.generate_and_score_sync("New?")
    assert (row.num_samples, row.error) == (5, None)
    assert not any(call.get("logprobs") for call in llm.calls)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda result, right: (result[:10], right[:10]), "Too few labels"),
        (lambda result, right: (result, [True] * 400), "both classes"),
        (lambda result, right: (result, right[1:]), "399 labels for 400 rows"),
        (lambda result, right: (result, [str(label) for label in right]), "Label 0 is '"),
        (lambda result, right: (result, [math.nan, *right[1:]]), "Label 0 is nan"),
        (lambda result, right: (result.to_df(), right), "takes a UQResult"),
    ],
)
def test_bad_labels_are_named(labelled, change, message):
    with pytest.raises(InputError, match=message):
        EnsembleUQ(features="single").fit(*change(*labelled))


def test_rows_that_do_not_suit_the_ensemble_are_refused(labelled):
    with pytest.raises(InputError, match="400 of 400 rows lack p_ik"):
        EnsembleUQ(features="all", nli=WordComparer()).fit(*labelled)
    for option in (
        {"sampling_temperature": 0.5},
        {"system_prompt": "Hi"},
        {"postprocessor": str.title},
    ):
        ensemble = EnsembleUQ(scorers=["exact_match"], **option)
        with pytest.raises(InputError, match=next(iter(option))):
            ensemble.fit(*labelled)
    # Scoring the rows again does not change how they were generated.
    ensemble = EnsembleUQ(scorers=["exact_match"], sampling_temperature=0.5)
    with pytest.raises(InputError, match="sampling_temperature"):
        ensemble.fit(ensemble.rescore_sync(labelled[0]), labelled[1])


@pytest.mark.parametrize("scorer", ["discrete_semantic_entropy", "monte_carlo_entropy"])
def test_a_fit_does_not_trust_an_answer_because_samples_agree_on_another(labelled, scorer):
    ensemble = EnsembleUQ(scorers=[scorer], nli=WordComparer()).fit(*labelled)
    samples = [generation("Canberra", 0.9)] * 10
    alone, agreed = ensemble.rescore_sync(
        [evidence("Sydney", samples), evidence("Canberra", samples)]
    )
    assert alone.confidence < 0.35
    assert agreed.confidence > 0.8


def test_less_agreement_than_was_ever_seen_lowers_the_probability(labelled):
    high = labelled[0].to_df().exact_match >= 0.5
    ensemble = EnsembleUQ(scorers=["exact_match"]).fit(
        labelled[0][high], np.array(labelled[1])[high]
    )
    five, two = ensemble.score_sync(None, ["a"] * 2, [[*"aaaaabbbbb"], [*"aabbbbbbbb"]])
    assert two.confidence < five.confidence - 0.1


def test_an_ensemble_says_when_a_run_leaves_its_certificate(labelled):
    ensemble = EnsembleUQ(quiz_model(), ["exact_match"]).fit(*labelled, max_error=0.3)
    assert ensemble.generate_and_score_sync("New?", 30)[0].num_samples == 10
    for options in ({"num_responses": 1}, {"adaptive": True}):
        with pytest.warns(UserWarning, match="promises nothing"):
            ensemble.generate_and_score_sync("New?", **options)


def test_tune_grades_fits_and_certifies_on_other_rows():
    ensemble = EnsembleUQ(quiz_model(noise=0.05), features="single")
    ensemble.tune_sync(questions(600), [["correct", "right"]] * 600, max_error=0.25)
    assert (ensemble.fitted.rows, len(ensemble.tuned_on[0])) == (300, 600)
    accepted = ensemble.generate_and_score_sync(questions(500, 1000)).filter(
        lambda row: ensemble.threshold.accepts(row.confidence)
    )
    assert len(accepted) > 150
    assert np.mean([1 - knowledge(row.prompt) for row in accepted]) < 0.25


def test_tune_checks_before_paying_and_keeps_what_it_paid_for():
    llm = quiz_model()
    ensemble = EnsembleUQ(llm, features="single")
    for answers, options in (
        (["a"] * 29, {}),
        (["a"] * 30, {"grader": "alais"}),
        ([None] * 30, {}),
    ):
        with pytest.raises(InputError):
            ensemble.tune_sync(questions(30), answers, **options)
    assert llm.calls == []
    with pytest.raises(InputError, match="both classes") as failure:
        ensemble.tune_sync(questions(30), ["never said"] * 30)
    assert len(failure.value.partial_result) == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grader": "numeric"}, "needs numbers"),
        ({"grader": lambda response: True}, "a response and its accepted answers"),
        ({"grader": ScriptedChat(script=lambda *_: "Let me see")}, "judge .* 'Let me see'"),
        ({"seed": -1}, "at least 0"),
        ({"prompts": questions(3) * 10}, "20 distinct ones, not 3"),
        ({"budget": 4}, "p_true alone"),
    ],
)
def test_tune_refuses_what_cannot_work_before_the_first_request(options, message):
    llm = quiz_model()
    arguments = {"prompts": questions(30), "ground_truth_answers": ["right"] * 30} | options
    with pytest.raises(InputError, match=message):
        EnsembleUQ(llm, ["p_true"]).tune_sync(**arguments)
    assert not llm.calls


def test_tune_keeps_the_labels_when_the_fit_fails():
    ensemble = EnsembleUQ(quiz_model(), features="single")
    with pytest.raises(InputError, match="both classes"):
        ensemble.tune_sync(questions(30), ["never said"] * 30)
    assert (len(ensemble.tuned_on[0]), ensemble.tuned_on[1]) == (30, [False] * 30)


def test_a_saved_ensemble_scores_the_same(labelled, tmp_path):
    options = {"postprocessor": str.strip, "nli": WordComparer()}
    ensemble = EnsembleUQ(
        quiz_model(), ["exact_match"], features="single+cluster", length_normalize=False, **options
    )
    rows = ensemble.rescore_sync(labelled[0])
    ensemble.fit(rows, labelled[1], budget=2, max_error=0.3).save(tmp_path / "e.json")
    json.loads((tmp_path / "e.json").read_text(), parse_constant=pytest.fail)
    loaded = EnsembleUQ.load(tmp_path / "e.json", llm=quiz_model(), **options)
    assert (loaded.threshold, loaded.settings) == (ensemble.threshold, ensemble.settings)
    fresh = questions(30, 1000)
    assert loaded.generate_and_score_sync(fresh) == ensemble.generate_and_score_sync(fresh)

    with pytest.raises(InputError, match="postprocessor=strip"):
        EnsembleUQ.load(tmp_path / "e.json")
    with pytest.warns(UserWarning, match="fitted on the model 'ScriptedChat', not 'other'"):
        EnsembleUQ.load(tmp_path / "e.json", llm=LocalChatModel("other"), **options)
    with pytest.warns(UserWarning, match="`system_prompt` differs"):
        EnsembleUQ.load(tmp_path / "e.json", system_prompt="Hi", **options)


def test_an_untrained_ensemble_and_an_infinite_threshold_are_saved(tmp_path):
    ensemble = EnsembleUQ(scorers=["exact_match", "perplexity"], weights=[1, 3], system_prompt="Hi")
    ensemble.threshold = math.inf
    ensemble.save(tmp_path / "e.json")
    loaded = EnsembleUQ.load(tmp_path / "e.json")
    assert loaded.weights == {"exact_match": 0.25, "perplexity": 0.75}
    assert (loaded.threshold, loaded.settings.system_prompt) == (math.inf, "Hi")


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_calibrating_one_score_in_either_direction(method):
    draws = np.random.default_rng(0)
    scores = draws.uniform(0, 6, 5000)
    right = draws.random(5000) < 1 / (1 + np.exp(scores - 3))
    low, middle, high, missing = calibrate(scores, right, method)([1, 3, 5, None])
    assert [low, middle, high] == pytest.approx([0.881, 0.5, 0.119], abs=0.07)
    assert math.isnan(missing)


@pytest.mark.parametrize(
    ("response", "answers", "expected"),
    [
        ("It was the Beatles!", ["The Beatles"], True),
        ("Sao Paulo", ["São Paulo"], True),
        ("The U.S.", ["US"], True),
        ("Seven", ["7"], True),
        ("1,000 men", ["1000"], True),
        ("東京です", ["東京"], True),
        ("Russia", ["US"], False),
        ("17", ["7"], False),
        ("-5", ["5"], False),
        ("3.14", ["3"], False),
        ("Vitamin C", ["Vitamin A"], False),
        ("It is a cat", ["A"], False),
        ("A", ["A"], True),
        ("The answer is A", ["A"], True),
        ("A. Paris", ["A"], True),
        ("A cat, so B", ["A"], False),
        ("twenty-one", ["1"], False),
        ("J.K. Rowling", ["J. K. Rowling"], True),
        ("J. R. R. Tolkien", ["JRR Tolkien"], True),
        ("A. A. Milne", ["A.A. Milne"], True),
        ("Vitamin C. A good source is kale", ["Vitamin C"], True),
        ("McDonalds", ["McDonald's"], True),
        ("Spider-Man", ["Spiderman"], True),
        ("Spiderman", ["Spider"], False),
        ("1, 5", ["15"], False),
        ("$18.00", ["18"], True),
        ("18", ["$18.0"], True),
        ("18.05", ["18"], False),
        ("Version 1.0.2", ["1.2"], False),
        ("€100", ["$100"], False),
        ("20 cents", ["$20"], False),
        ("It isn't in my data", ["Tin"], False),
        ("A spa in Belgium", ["Spain"], False),
        ("A. J. Cronin", ["A J Cronin"], True),
        ("D. J.K. Rowling", ["D"], True),
        ("Aug. 15, 1947", ["15 August 1947"], True),
        ("Aug 1947", ["August 1947"], True),
        ("Marching 15", ["15 March"], False),
        ("Mar del Plata", ["March"], False),
        ("50 percent", ["50%"], True),
        ("On August 15th, 1947", ["15 August 1947"], True),
        ("The 5th of May 1821", ["1821-05-05 00:00:00"], True),
        ("August 15, 1947", ["August 1947"], True),
        ("August 16, 1947", ["15 August 1947"], False),
    ],
)
def test_alias_match(response, answers, expected):
    assert alias_match(response, answers) is expected


@pytest.mark.parametrize(
    ("response", "answer", "expected"),
    [
        ("76 - 25 = 51.", "51", True),
        ("$1,200.00", "1200", True),
        ("three", "3.0", True),
        ("1/2", "0.5", True),
        ("-4", "4", False),
        ("twenty-one", "21", True),
        ("two hundred and five", "205", True),
        ("one thousand two hundred", "1200", True),
        ("1.5 million", "1500000", True),
        ("0.00001", "1e-05", True),
        ("two hundred", "2", False),
        ("51, not 52", "51", True),
        ("no idea", "0", False),
    ],
)
def test_numeric_match(response, answer, expected):
    assert numeric_match(response, [answer]) is expected


async def test_a_judge_or_a_function_can_grade():
    responses = ["yes", "no", "odd", ""]
    result = await BlackBoxUQ(scorers=["exact_match"]).score(["Q?"] * 4, responses, [["x"]] * 4)
    marks = {'"yes"': "1", '"no"': "0.", '"odd"': "Perhaps"}
    judge = ScriptedChat(script=lambda prompt, _: marks[prompt.split()[-1]])
    assert await grade(result, ["x"] * 4, judge) == [True, False, None, False]
    assert await grade(result, [3.0] * 4, lambda said, ok: str(len(said)) in ok) == [
        True,
        False,
        True,
        False,
    ]
