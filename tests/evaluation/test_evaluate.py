import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.evaluation.conftest import row_of, simulated
from tests.support.fakes import ScriptedChat, WordComparer, answering
from uqlm_like import Evidence, InputError, UQResult, WhiteBoxUQ
from uqlm_like.evaluation import evaluate, methods
from uqlm_like.evidence import Usage
from uqlm_like.scorers import Scorer

PLAIN = ["perplexity", "exact_match"]


def test_each_scorer_is_read_in_its_direction_and_mapped_for_calibration():
    result = UQResult(map(row_of, range(4), [0.9, 0.6, 0.7, 0.2]))
    found = evaluate(result, [1, 1, 0, 0], ["perplexity", "min_probability", "confidence"])
    assert found.table["auroc"].tolist() == [0.75] * 3
    assert found.table["brier"].tolist() == pytest.approx([(0.01 + 0.16 + 0.49 + 0.04) / 4] * 3)
    assert found.correlations.loc["perplexity", "min_probability"] == pytest.approx(1)
    curve = found.risk_coverage("perplexity")
    assert curve["threshold"].tolist() == pytest.approx([1 / 0.9, 1 / 0.7, 1 / 0.6, 5])
    assert curve["risk"].tolist() == pytest.approx([0, 1 / 2, 1 / 3, 1 / 2])
    assert [row.index for row, _ in found.surest_mistakes("perplexity")] == [2, 3]


def test_a_scorer_that_points_the_wrong_way_is_not_turned_round():
    result, correct = simulated(logprobs=-1)
    found = evaluate(result, correct, PLAIN)
    assert found.table["auroc"]["perplexity"] < 0.3
    assert "Surer of wrong answers than of right ones here: perplexity" in str(found)


def test_a_score_without_a_map_is_ranked_but_not_calibrated():
    result, correct = simulated(60)
    odds = Scorer("odds", lambda evidence: 10 * math.exp(evidence.tokens.total_logprob))
    found = evaluate(result, correct, [odds, "perplexity"])
    assert found.compare("odds", "perplexity") == (0, 0, 0)
    assert found.table.loc["odds", ["brier", "calibration_error"]].isna().all()


def test_a_column_of_unknown_direction_is_skipped():
    result, correct = simulated(40)
    result = UQResult([row.replace(scores={"mystery": 0.3}) for row in result], ["perplexity"])
    found = evaluate(result, correct, combinations=[])
    assert "direction is unknown" in found.skipped["mystery"]
    assert set(found.methods) == {"confidence", "perplexity"}


def test_all_methods_share_their_rows_and_the_others_are_counted():
    result, correct = simulated(40)
    failed = Evidence(prompt="Q?", failures={"answer": "the server is down"})
    extra = [row_of(40, 0.99), row_of(41, 0.5, 2), row_of(42).replace(evidence=failed)]
    found = evaluate(UQResult([*result, *extra]), [*correct, False, None, False], PLAIN)
    assert found.left_out == {
        "the answer has no label": 1,
        "the server is down": 1,
        "a wrong answer has no exact_match: there are no samples for this row": 1,
    }
    assert found.table["unscored"].to_dict() == {"perplexity": 0, "exact_match": 1}
    assert found.table["auroc"].equals(evaluate(result, correct, PLAIN).table["auroc"])
    assert "Compared on 40 of 43 answers" in str(found)


def test_a_scorer_that_often_fails_does_not_take_the_rows_from_the_others():
    rows = [row_of(i, 0.3 + i / 100, 2 if i < 10 else None) for i in range(40)]
    found = evaluate(UQResult(rows), [i % 2 for i in range(40)], PLAIN)
    assert len(found.rows) == 40
    assert "only 10 of 40 rows (there are no samples" in found.skipped["exact_match"]


@pytest.mark.parametrize("missing", [None, math.nan, pd.NA])
def test_labels_may_be_missing(missing):
    result, correct = simulated(10)
    assert len(evaluate(result, pd.Series([missing, *correct[1:]]), PLAIN).rows) == 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"correct": [True]}, "1 labels for 10 rows"),
        ({"correct": ["False"] * 10}, "labels are True and False"),
        ({"correct": [None] * 10}, "None of the 10 rows"),
        ({"result": [1, 2]}, "takes a UQResult"),
        ({"scorers": ["perplexty"]}, "Did you mean 'perplexity'"),
        ({"scorers": ["p_true"]}, "p_true: the rows have no p_true"),
        ({"combinations": ["singel"]}, "Did you mean 'single'"),
        ({"combinations": {"perplexity": ["perplexity"]}}, "names both"),
        ({"resamples": 5}, "at least 100"),
    ],
)
def test_bad_input_is_explained(change, message):
    result, correct = simulated(10)
    with pytest.raises(InputError, match=message):
        evaluate(**{"result": result, "correct": correct} | change)


def test_one_class_gives_no_auroc_and_no_advice():
    result, _ = simulated(30)
    found = evaluate(result, [False] * 30)
    assert found.table[["auroc", "auroc_low", "auprc"]].isna().all(axis=None)
    assert found.recommended is None
    assert "0 right and 30 wrong" in found.to_html()
    assert "cannot be fitted" in found.skipped["single"]


async def test_each_scorer_is_charged_what_it_costs_when_run_alone():
    def script(prompt, sample):
        if "First answer" in prompt:
            return "neutral"
        return "True" if "Proposed" in prompt else f"answer {'abc'[sample or 0]}"

    names, prompts = ["perplexity", "exact_match", "p_true", "num_clusters"], ["A?", "B?"]

    async def run(scorers):
        uq = WhiteBoxUQ(ScriptedChat(script=script), scorers, nli=ScriptedChat(script=script))
        return await uq.generate_and_score(prompts, 3)

    found = evaluate(await run(names), [True, False], names)
    for name in names:
        alone = (await run([name]))[0].evidence.usage
        assert found.costs[name][1:] == (
            alone.requests,
            alone.input_tokens,
            alone.output_tokens,
            "",
        )
    assert [found.costs[name].generations for name in names] == [1, 4, 5, 7]


async def test_given_answers_have_generations_but_no_bill():
    uq = WhiteBoxUQ(answering("a"), ["entailment"], nli=WordComparer())
    result = await uq.score(["A?", "B?"], ["a", "b"], num_responses=3)
    cost = evaluate(result, [True, False], ["entailment"]).costs["entailment"]
    assert (cost.generations, cost.local_models) == (4, "NLI")
    assert math.isnan(cost.requests)
    assert math.isnan(cost.tokens)


def test_usage_adds_up_by_purpose_and_survives_json():
    one = Usage(requests=1, input_tokens=5, output_tokens=2)
    total = one.charged_to("sample") + one.charged_to("answer") + one.charged_to("sample")
    assert total.by_purpose == {"answer": (1, 5, 2), "sample": (2, 10, 4)}
    assert Usage.model_validate_json(total.model_dump_json()) == total


def test_a_probe_that_could_learn_the_labels_by_heart_scores_as_guessing():
    random = np.random.default_rng(0)
    states, labels = random.normal(size=(60, 100)).tolist(), (random.random(60) < 0.5).tolist()
    # Each question is there twice, so a split that parts the two copies would leak too.
    rows = [row_of(index, state=state) for index, state in enumerate(states)] * 2
    found = evaluate(UQResult(rows), labels * 2, ["p_ik"])
    assert found.table["auroc"]["p_ik"] < 0.7
    assert found.recommended is None


def test_the_probe_adds_what_the_hidden_states_know_at_no_cost():
    result, correct = simulated(80, logprobs=0.3)
    states = np.random.default_rng(1).normal(size=(80, 3)) + 3 * np.array(correct)[:, None]
    rows = [row_of(row.index, row.confidence, state=states[row.index].tolist()) for row in result]
    found = evaluate(UQResult(rows), correct, ["perplexity"], ["single+probe"])
    assert found.advice[0].startswith('Use "single+probe" (fitted)')
    assert "takes about as many tokens and labels to fit on" in found.advice[1]
    assert found.selected["single+probe"]["p_ik"] == 5


def test_fitted_methods_score_only_rows_that_they_did_not_see(monkeypatch):
    result, correct = simulated(60)
    fits, fit_ensemble = [], methods.fit_ensemble

    def spy(evidence, *arguments, **options):
        fits.append(
            ({row.prompt for row in evidence}, fit_ensemble(evidence, *arguments, **options))
        )
        return fits[-1][1]

    monkeypatch.setattr(methods, "fit_ensemble", spy)
    found = evaluate(result, correct, [], {"mine": ["min_probability"]})
    for row, score in zip(result, found.scores["mine"], strict=True):
        [fit] = [fit for seen, fit in fits if row.prompt not in seen]
        assert score == pytest.approx(fit.stages[-1].regression([row.confidence]))
    assert found.table["auroc"]["mine"] == pytest.approx(
        roc_auc_score(correct, found.scores["mine"])
    )
    assert (found.selected, found.costs["mine"].requests) == ({"mine": {"min_probability": 5}}, 1)


def test_combinations_that_the_rows_do_not_allow_are_skipped_with_a_reason():
    result, correct = simulated(40)
    found = evaluate(result, correct, ["perplexity"], ["single+probe", "single+multi"])
    assert "hidden states" in found.skipped["single+probe"]
    assert "logprobs for their samples" in found.skipped["single+multi"]


def test_without_logprobs_the_scorers_are_fitted_together():
    result, correct = simulated(60)
    rows = [row_of(row.index, None, row.sampled_responses.count("yes")) for row in result]
    found = evaluate(UQResult(rows, PLAIN), correct)
    assert set(found.methods) == {"exact_match", "all scorers"}
    assert found.skipped["single"] == found.skipped["all"] == "the rows have no logprobs"


def test_adaptive_samples_are_not_fitted_on():
    result, correct = simulated(40)
    result.metadata["sampling"] = {"adaptive": True}
    assert "adaptively" in evaluate(result, correct, PLAIN, {"mine": PLAIN}).skipped["mine"]


@pytest.mark.parametrize(
    ("strengths", "count", "pick", "phrase"),
    [
        ((0.4, 1.2), 400, "exact_match", "It beats the cheaper perplexity by +0."),
        ((1.0, 0.3), 400, "perplexity", "takes 5 times the tokens. That is not worth paying for"),
        ((0.7, 0.9), 120, "perplexity", "do not show that the gain is real"),
        ((0.0, 1.0), 400, "exact_match", "for 5 requests and 110 tokens a question"),
        ((0.0, 0.0), 400, None, "No scorer is clearly better than guessing"),
        ((9.0, 9.0), 30, None, "too little to go on"),
    ],
)
def test_advice_pays_only_for_a_clear_gain(strengths, count, pick, phrase):
    found = evaluate(*simulated(count, *strengths), PLAIN)
    assert found.recommended == pick
    assert phrase in " ".join(found.advice)


def test_the_luckiest_of_many_useless_scorers_is_seldom_recommended():
    result, correct = simulated(100)
    picks = 0
    for seed in range(20):
        noise = np.random.default_rng(seed).random((15, 100))
        scorers = [
            Scorer(f"noise{i}", lambda e, values=values: values[int(e.prompt[9:-1])])
            for i, values in enumerate(noise)
        ]
        picks += evaluate(result, correct, scorers, resamples=200).recommended is not None
    assert picks <= 2  # separate intervals would give about 6
