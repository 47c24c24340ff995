"""Final answers in guards, graders, evaluations, adaptive sampling and stored work."""

import pytest

from tests.answers.cases import CAPITAL, CHOICE, SUM, WORKING
from tests.support.fakes import WordComparer, answering
from uqlm_like import (
    BlackBoxUQ,
    Certificate,
    EnsembleUQ,
    Guardrail,
    InputError,
    certify_threshold,
    evaluate,
    grade,
)

ANSWER, SAMPLE = "Hi! The capital is Canberra.", "Canberra is the capital. It lies inland."


def black_box(**options):
    return BlackBoxUQ(answering(ANSWER, [SAMPLE]), nli=WordComparer(), **options)


@pytest.mark.parametrize(
    ("options", "decision", "text"),
    [
        ({}, "declined", "I don't know."),
        ({"on_reject": "raise"}, "declined", "I don't know."),
        ({"fallback": answering("Canberra")}, "fallback", "Canberra"),
    ],
)
def test_a_guard_passes_on_declining_words_unless_another_model_can_answer(options, decision, text):
    uq = BlackBoxUQ(answering("I don't know."), nli=WordComparer())
    reply = Guardrail(uq, threshold=0.5, **options).invoke(CAPITAL)
    assert (reply.response_metadata["uq"]["decision"], reply.text) == (decision, text)


@pytest.mark.parametrize(
    ("prompt", "response", "accepted", "is_right"),
    [
        (SUM, WORKING + "So 32 eggs are left.", "32", True),
        (SUM, WORKING + "So 32 eggs are left.", "36", False),
        ("What is 1 divided by 2?", "It is 1/2.", "0.5", True),
        (CHOICE, "The answer is B.", "Jupiter", True),
        (CAPITAL, "I don't know whether it is Canberra.", "Canberra", False),
    ],
)
async def test_a_grader_marks_the_final_answer(prompt, response, accepted, is_right):
    result = await BlackBoxUQ(scorers=["exact_match"]).score(prompt, response, ["x"])
    assert await grade(result, [accepted]) == [is_right]


def sums(count=60, **options):
    """Rows whose samples agree where the answer is right, and their labels."""
    right = [number % 3 > 0 for number in range(count)]
    prompts = [f"What is {number} + 1?" for number in range(count)]
    samples = [["5", "five", "5" if is_right else "7"] for is_right in right]
    uq = BlackBoxUQ(nli=WordComparer(), **options)
    return uq.score_sync(prompts, ["It is 5."] * count, samples), right


def test_an_evaluation_counts_declining_rows_apart():
    result, right = sums()
    declined = BlackBoxUQ(nli=WordComparer()).score_sync(CAPITAL, "No idea.", ["x", "y", "z"])
    evaluation = evaluate(result + declined, [*right, False], ["confidence"], resamples=100)
    assert (evaluation.declined, len(evaluation.rows)) == (1, 60)


def test_adaptive_sampling_stops_early_on_a_final_answer_and_on_declining():
    [row] = black_box().generate_and_score_sync([CAPITAL], 10, adaptive=True, threshold=0.5)
    assert (row.num_samples <= 3, row.confidence > 0.7) == (True, True)
    assert list(row.scores) == black_box().scorers
    uq = BlackBoxUQ(answering("No idea.", ["Perth", "Hobart"]), nli=WordComparer())
    [row] = uq.generate_and_score_sync([CAPITAL], 10, adaptive=True, threshold=0.5)
    assert (row.num_samples, row.confidence) == (2, 0)


def test_the_view_marks_the_final_answer():
    [row] = black_box().generate_and_score_sync([CAPITAL])
    assert '<b class="uq-final">Canberra</b>' in row._repr_html_()


@pytest.mark.parametrize("as_given", [lambda result: result, list])
def test_a_result_keeps_its_comparison_unless_another_is_named(as_given):
    whole = black_box(compare="whole").generate_and_score_sync([CAPITAL])
    assert whole[0].confidence < 0.5
    assert black_box().rescore_sync(as_given(whole))[0].confidence == whole[0].confidence
    assert black_box(compare="auto").rescore_sync(as_given(whole))[0].confidence > 0.9


def test_a_checkpoint_keeps_its_comparison(tmp_path):
    for compare in ("whole", "auto"):
        run = {"prompts": [CAPITAL], "checkpoint": tmp_path / compare}
        first = black_box(compare=compare).generate_and_score_sync(**run)
        again = (uq := black_box()).generate_and_score_sync(**run)
        assert (again[0].confidence, uq.llm.calls) == (first[0].confidence, [])


def test_a_certificate_keeps_its_comparison():
    def run(uq, certificate):
        return uq.generate_and_score_sync([CAPITAL], threshold=certificate)[0]

    made = certify_threshold(*sums(compare="whole"), max_error=0.3)
    whole = Certificate.model_validate_json(made.model_dump_json())
    assert run(black_box(), whole).final_answer is None
    assert run(black_box(), certify_threshold(*sums(), max_error=0.3)).final_answer == "Canberra"
    with pytest.warns(UserWarning, match="promises nothing"):
        assert run(black_box(compare="auto"), whole).final_answer == "Canberra"


@pytest.mark.parametrize("compare", ["auto", "whole"])
def test_an_ensemble_takes_the_comparison_of_its_rows_and_saves_it(compare, tmp_path):
    result, right = sums(compare=compare)
    fitted = EnsembleUQ(nli=WordComparer()).fit(result, right)
    fitted.save(tmp_path / "fit.json")
    loaded = EnsembleUQ.load(tmp_path / "fit.json", nli=WordComparer())
    assert loaded.settings.compare == compare
    assert loaded.rescore_sync(result[:3]) == fitted.rescore_sync(result[:3])
    with pytest.raises(InputError, match="another `compare`"):
        other = "auto" if compare == "whole" else "whole"
        EnsembleUQ(nli=WordComparer(), compare=other).fit(result, right)


def test_an_unfitted_ensemble_scores_as_black_box_also_when_loaded(tmp_path):
    EnsembleUQ(nli=WordComparer()).save(tmp_path / "plain.json")
    loaded = EnsembleUQ.load(tmp_path / "plain.json", black_box().llm, nli=WordComparer())
    assert loaded(CAPITAL).confidence == black_box()(CAPITAL).confidence
