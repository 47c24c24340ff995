"""A kind of evidence and its scorer, defined outside the package, work with all of it."""

import json
import random

import pytest
from langchain_core.messages import HumanMessage

from tests.support.fakes import ScriptedChat
from uqlm_like import (
    BlackBoxUQ,
    CheckpointMismatch,
    Collector,
    EnsembleUQ,
    InputError,
    Need,
    UQResult,
    collector,
    evaluate,
    scorer,
)
from uqlm_like.batch.estimate import Estimate
from uqlm_like.llm.prompts import open_evidence


@pytest.fixture
def rhymes():
    @collector
    class Rhymes(Collector):
        """The model's word on whether each sample rhymes with the answer."""

        makes = "rhymes"
        rests_on = (Need.SAMPLES,)
        wording = "Do these rhyme?"

        async def fetch(self, draft):
            answer = draft.evidence.response.text
            pairs = json.dumps([[answer, sample.text] for sample in draft.evidence.samples])
            reply = await draft.ask([HumanMessage(f"{self.wording} {pairs}")], self.makes)
            return json.loads(reply.text)

        def key(self, setup):
            return super().key(setup) | {"wording": self.wording}

        def first_samples(self, piece, count):
            return piece[:count]

        def requests(self, evidence, setup, sample_requests):
            return 1

    @scorer(needs=["rhymes"])
    def rhyming(evidence):
        return sum(evidence.piece("rhymes")) / len(evidence.samples)

    return Rhymes


def poet():
    def script(prompt, sample):
        if "rhyme?" in prompt:
            return json.dumps([a[-2:] == b[-2:] for a, b in json.loads(prompt.split("?")[1])])
        rhyming = int(prompt) % 5
        return "cat" if sample is None else "hat" if sample < rhyming else f"dog{sample}"

    return ScriptedChat(script=script)


def rhyme_requests(llm):
    return sum("rhyme?" in call["messages"][-1].text for call in llm.calls)


async def test_rescore_fetches_it_once_and_again_when_its_inputs_or_key_change(rhymes, tmp_path):
    first = await BlackBoxUQ(llm := poet(), ["exact_match"]).generate_and_score(["3"], 4)
    uq = BlackBoxUQ(llm, ["rhyming"])
    (await uq.rescore(first)).save(tmp_path / "rows.jsonl")
    stored = UQResult.load(tmp_path / "rows.jsonl")
    assert [(await uq.rescore(stored, n))[0].confidence for n in (4, 2)] == [0.75, 1]
    assert rhyme_requests(llm) == 1

    assert (await uq.rescore(stored, 6))[0].confidence == 0.5
    assert rhyme_requests(llm) == 2
    rhymes.wording = "Do they rhyme?"
    await uq.rescore(stored)
    assert rhyme_requests(llm) == 3


async def test_a_checkpoint_keeps_it_and_notices_a_change(rhymes, tmp_path):
    async def run(llm):
        uq = BlackBoxUQ(llm, ["rhyming"])
        return await uq.generate_and_score(["1", "2"], 4, checkpoint=tmp_path / "job")

    first = await run(poet())
    assert (await run(llm := poet()), llm.calls) == (first, [])
    rhymes.wording = "Do they rhyme?"
    with pytest.raises(CheckpointMismatch, match=r"wording changed .* for rhymes"):
        await run(poet())


async def test_a_dry_run_counts_its_requests(rhymes):
    uq = BlackBoxUQ(llm := poet(), ["rhyming"])
    estimate = Estimate.of(uq.start(4), map(open_evidence, "12"), None)
    await uq.generate_and_score(["1", "2"], 4)
    assert estimate.requests == len(llm.calls) == 6


async def test_an_ensemble_is_fitted_on_it_and_evaluate_prices_it(rhymes, tmp_path):
    ensemble, draw = EnsembleUQ(poet(), ["rhyming"]), random.Random(0)
    rows = await ensemble.generate_and_score(map(str, range(100)), 4)
    correct = [draw.random() < 0.1 + 0.8 * row.confidence for row in rows]
    assert evaluate(rows, correct, ["rhyming"], resamples=100).costs["rhyming"].requests == 3

    ensemble.fit(rows, correct).save(path := tmp_path / "ensemble.json")
    low, high = await EnsembleUQ.load(path, poet()).generate_and_score(["0", "4"])
    assert low.confidence < 0.3 < 0.7 < high.confidence

    rhymes.wording = "Do they rhyme?"
    with pytest.warns(UserWarning, match="`wording` differs"):
        EnsembleUQ.load(path, poet())
    with pytest.raises(InputError, match="another `wording`"):
        ensemble.fit(rows, correct)


def test_a_taken_name_is_refused():
    class Shadow(Collector):
        makes = "samples"

    with pytest.raises(InputError, match="'samples' is taken"):
        collector(Shadow)
