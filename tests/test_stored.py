"""What released versions stored opens whole, and scores as it did."""

import json
import shutil
from pathlib import Path

import pytest

from tests.stored.scenarios import QUESTIONS, checkpointed_runs, figures, model
from tests.support.fakes import WordComparer
from uqlm_like import BlackBoxUQ, Certificate, EnsembleUQ, UQResult
from uqlm_like.evaluation.grading import Grading
from uqlm_like.evaluation.questions import Question

STORED = Path(__file__).parent / "stored"
SCORES = json.loads((STORED / "scores.json").read_text())


def as_released(name):
    return [pytest.approx(row, abs=1e-9) for row in SCORES[name]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["unfitted", "plain", "threshold", "certificate", "budget"])
async def test_an_ensemble_of_format_2_samples_and_scores_as_it_did(kind, tmp_path):
    path = STORED / f"ensemble-v2-{kind}.json"
    ensemble = EnsembleUQ.load(path, model())
    assert figures(await ensemble.generate_and_score(QUESTIONS)) == as_released(path.name)

    stored, threshold = json.loads(path.read_text())["threshold"], ensemble.threshold
    assert (threshold.model_dump() if isinstance(threshold, Certificate) else threshold) == stored

    ensemble.save(tmp_path / "again.json")
    again = EnsembleUQ.load(tmp_path / "again.json", model())
    assert figures(await again.generate_and_score(QUESTIONS)) == as_released(path.name)


@pytest.mark.parametrize("kind", ["judged", "default", "adaptive", "claims"])
async def test_a_checkpoint_of_format_1_resumes_without_a_request(kind, tmp_path):
    name = f"checkpoint-v1-{kind}.sqlite"
    path = shutil.copy(STORED / name, tmp_path)
    for _ in range(2):
        uq, arguments = checkpointed_runs(llm := model())[kind]
        result = await uq.generate_and_score(QUESTIONS[:4], 5, checkpoint=path, **arguments)
        assert (figures(result), llm.calls) == (as_released(name), [])


async def test_a_judges_marks_of_format_1_are_not_paid_for_again(tmp_path):
    questions = [
        Question("Capital of Peru?", ("Lima",)),
        Question("Capital of Chile?", ("Santiago",)),
    ]
    rows = await BlackBoxUQ(scorers=["exact_match"]).score(
        [question.text for question in questions], ["It is Lima.", "Valparaiso"], [["x"], ["x"]]
    )
    path = Path(shutil.copy(STORED / "marks-v1.json", tmp_path))
    assert await Grading("openai:judge", judge := model(), path).grade(rows, questions) == [
        True,
        False,
    ]
    assert judge.calls == []


async def test_the_rows_of_a_format_1_result_know_what_made_them():
    stored = UQResult.load(STORED / "result-v1.jsonl")
    comparer = WordComparer()
    kept = await BlackBoxUQ(scorers=["entailment"], nli=comparer).rescore(list(stored))
    assert comparer.pairs  # a user's comparer is always asked again
    assert kept[2].scores["entailment"] == stored[2].scores["entailment"]
    assert stored[2].evidence.keys["samples"]["model"] == stored[2].evidence.model
    assert stored[2].evidence.keys["relations"]["nli"] == stored.metadata["nli"]
