"""The default confidence, with the real NLI model, on replies as chat models write them."""

import pytest

from tests.answers.cases import AGREEING, DISAGREEING
from uqlm_like import BlackBoxUQ

pytestmark = pytest.mark.real_models


def scored(cases):
    prompts, answers, samples = zip(*cases, strict=True)
    return BlackBoxUQ().score_sync(prompts, answers, [[sample] * 2 for sample in samples])


def test_the_same_answer_in_other_words_passes():
    assert [row for row in scored(AGREEING) if not row.confidence > 0.5] == []


def test_another_answer_in_like_words_does_not():
    assert [row for row in scored(DISAGREEING) if not row.confidence < 0.5] == []
