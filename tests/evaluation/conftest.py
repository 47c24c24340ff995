"""Rows whose scores are known, built without a model."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tests.support.fakes import generation
from uqlm_like import Evidence, Row, UQResult
from uqlm_like.evidence import Usage

ANSWER = Usage(requests=1, input_tokens=20, output_tokens=2).charged_to("answer")
SAMPLES = Usage(requests=4, input_tokens=80, output_tokens=8).charged_to("sample")


@pytest.fixture(autouse=True, scope="package")
def _one_thread():
    with threadpool_limits(1):
        yield


def row_of(index, probability=None, agreeing=None, state=None, **fields):
    """An answer of one token with that probability, and four samples of which some agree."""
    answer = generation("yes", *[probability] * (probability is not None))
    if probability is not None:
        top = ((("x", np.log(probability)), ("y", np.log((1 - probability) / 2))),)
        answer = answer.replace(tokens=answer.tokens.replace(alternatives=top))
    texts = [] if agreeing is None else ["yes"] * agreeing + ["no"] * (4 - agreeing)
    fields = {
        "prompt": f"Question {index}?",
        "answer": answer.replace(hidden_state=None if state is None else tuple(state)),
        "samples": list(map(generation, texts)),
        "usage": ANSWER + SAMPLES if texts else ANSWER,
    } | fields
    confidence = float("nan") if probability is None else probability
    return Row(
        index=index, confidence=confidence, scores={}, error=None, evidence=Evidence(**fields)
    )


def simulated(count=200, logprobs=1.0, samples=1.0, seed=0):
    """A result and its labels. `logprobs` and `samples` say how much each tells of the label."""
    random = np.random.default_rng(seed)
    right = random.random(count) < 0.5
    side = right - 0.5
    probabilities = 1 / (1 + np.exp(-(2 * logprobs * side + random.normal(size=count))))
    agreeing = np.clip(np.round(2 + 2 * samples * side + random.normal(size=count)), 0, 4)
    rows = map(row_of, range(count), probabilities.tolist(), agreeing.astype(int).tolist())
    return UQResult(rows, ["perplexity", "exact_match"]), right.tolist()
