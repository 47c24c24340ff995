"""Which pairs of final answers the NLI model is spared."""

import pytest

from uqlm_like import BlackBoxUQ
from uqlm_like.collectors import relations
from uqlm_like.evidence import SAME

pytestmark = pytest.mark.real_models


@pytest.fixture
def asked(monkeypatch):
    """The texts that reach the NLI model, here one that agrees with everything."""
    texts = set()

    class Model:
        async def relate(self, question, pairs):
            texts.update(text for pair in pairs for text in pair)
            return [SAME] * len(pairs)

    async def load(*_):
        return Model()

    monkeypatch.setattr(relations, "load_nli", load)
    return texts


def test_an_unrelated_answer_is_different_without_asking(asked):
    [row] = BlackBoxUQ().score_sync("Which bone is longest?", "Femur", ["Femur", "Rolf Harris"])
    assert not asked
    assert row.evidence.clusters.of_samples == (0, 1)
    assert row.scores["entailment"] == 0.5


@pytest.mark.parametrize(
    "prompt, answer, sample, options",
    [
        ("Which country is it?", "Holland", "The Netherlands", {}),
        ("What is sold?", "Sofa", "Couch", {}),
        ("Which day is it?", "Tuesday", "Tuseday", {}),
        ("What is it?", "Red tape", "Red mullet", {}),
        ("Can I return it?", "Yes", "Refunds are offered", {}),
        ("Was ist das für ein Ding?", "Auto", "Kraftwagen", {}),
        ("What is it?", "Moscow", "собака", {}),
        ("What is it?", "Femur", "Rolf Harris", {"nli_model_name": "my/model"}),
        ("What is it?", "Femur", "Rolf Harris", {"compare": "whole"}),
    ],
)
def test_what_may_agree_reaches_the_model(asked, prompt, answer, sample, options):
    BlackBoxUQ(scorers=["entailment"], **options).score_sync(prompt, answer, [sample])
    assert asked == {answer, sample}
