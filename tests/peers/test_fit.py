"""A fitted ensemble learns how far to trust each peer."""

import math
import random

import pytest

from tests.peers.models import quantifier, saying
from tests.support.fakes import WordComparer
from uqlm_like import EnsembleUQ, Guardrail, InputError, certify_threshold, evaluate

NAMES = ("strong", "guessing", "contrary")


def recorded(count=240, samples=4, names=NAMES):
    """A model that nearly always repeats itself, and peers that agree with these chances."""
    draw = random.Random(0).random
    right = [draw() < 0.5 for _ in range(count)]
    chances = {"strong": (0.1, 0.9), "guessing": (0.5, 0.5), "contrary": (0.75, 0.25)}

    def reply(chance):
        return "1" if draw() < chance else "2"

    result = quantifier().score_sync(
        [f"Question {number}?" for number in range(count)],
        ["1"] * count,
        [[reply(0.9) for _ in range(samples)] for _ in right],
        peer_responses={name: [reply(chances[name][r]) for r in right] for name in names},
    )
    return result, right


@pytest.fixture(scope="module")
def fitted():
    return quantifier(kind=EnsembleUQ).fit(*recorded())


def scored(ensemble, *answers):
    return ensemble.score_sync("Q?", "1", ["1"] * 4, peer_responses=[answers])[0]


def test_each_peer_gets_its_own_weight(fitted):
    weights = fitted.peer_weights
    assert weights["strong"] > -weights["contrary"] > weights["guessing"] == 0
    # By Bayes' rule, the odds are 9 * 3 to one, and one to 9 * 3.
    assert scored(fitted, "1", "2", "2").confidence == pytest.approx(27 / 28, abs=0.04)
    assert scored(fitted, "2", "1", "1").confidence == pytest.approx(1 / 28, abs=0.04)
    assert "peer_agreement[strong]" in set(fitted.weights_df()["feature"])


def test_declining_says_nothing_and_failing_never_helps(fitted):
    low, declined, high = (scored(fitted, a, "1", "1") for a in ("2", "I don't know.", "1"))
    assert low.confidence + 0.1 < declined.confidence < high.confidence - 0.1
    assert scored(fitted, None, "1", "1").confidence == low.confidence
    failed = scored(fitted, "1", "1", None)
    assert failed.confidence == high.confidence < scored(fitted, "1", "1", "2").confidence
    assert "'contrary' failed" in failed.error
    assert math.isnan(scored(fitted, "1").confidence)


def test_a_loaded_fit_asks_the_peers_that_help_in_any_order(fitted, tmp_path):
    fitted.save(path := tmp_path / "ensemble.json")
    llm, peers = saying("own", "1"), [saying(n, a) for n, a in zip(NAMES, "122", strict=True)]
    loaded = EnsembleUQ.load(path, llm, peers=peers[::-1], nli=WordComparer())
    assert loaded("Q?").confidence == scored(fitted, "1", "2", "2").confidence
    assert [len(peer.calls) for peer in peers] == [1, 0, 1]
    with pytest.raises(InputError, match="answers of 'strong', 'contrary'"):
        EnsembleUQ.load(path, llm, nli=WordComparer())("Q?")


async def test_a_fit_on_peers_only_knows_their_models(tmp_path):
    def script(prompt, _sample):
        return "1" if int(prompt[1:]) % 2 or prompt == "Q0" else "2"

    peer = saying("knowing", "").model_copy(update={"script": script})
    ensemble = quantifier(saying("own", "1"), peer, kind=EnsembleUQ)
    await ensemble.tune([f"Q{n}" for n in range(60)], ["2", "1"] * 30, 0)
    rows = await ensemble.generate_and_score(["Q101", "Q102"])
    assert [(round(row.confidence), row.num_samples) for row in rows] == [(1, 0), (0, 0)]
    ensemble.save(path := tmp_path / "ensemble.json")
    with pytest.warns(UserWarning, match="fitted with the peer 'knowing', not 'other'"):
        loaded = EnsembleUQ.load(
            path, ensemble.llm, peers=[saying("other", "1")], nli=WordComparer()
        )
    assert (await loaded.generate_and_score("Q1"))[0].peer_scores == {"knowing": 1}


def test_a_fit_without_peers_does_not_pretend_to_hear_them():
    rows = recorded(60, names=())
    with pytest.raises(InputError, match="no answers of theirs"):
        quantifier(None, saying("a", "1"), kind=EnsembleUQ).fit(*rows)
    with pytest.raises(InputError, match="fitted without peers"):
        scored(quantifier(kind=EnsembleUQ).fit(*rows), "1")


@pytest.mark.parametrize("weights", [None, [1, 3]])
def test_an_unfitted_ensemble_is_saved_with_its_peers_share(tmp_path, weights):
    scorers = ["exact_match", "peer_agreement"] if weights else ["exact_match"]
    models = {"llm": saying("own", "1"), "peers": [saying("a", "2")], "nli": WordComparer()}
    ensemble = EnsembleUQ(scorers=scorers, weights=weights, **models)
    ensemble.save(path := tmp_path / "ensemble.json")
    expected = 0.25 if weights else 0.8 / 1.8
    assert EnsembleUQ.load(path, **models)("Q?").confidence == pytest.approx(expected)


def test_a_certificate_holds_for_its_peers_only():
    certificate = certify_threshold(*recorded(names=["strong"]), max_error=0.3)
    llm = saying("own", "1")
    guard = Guardrail(quantifier(llm, saying("strong", "1")), certificate)
    assert guard.invoke("Q?").text == "1"
    for peers in ([], [saying("other", "1")]):
        with pytest.raises(InputError, match="holds for the peers"):
            Guardrail(quantifier(llm, *peers), certificate).invoke("Q?")


@pytest.mark.parametrize(
    ("peer", "verdict"),
    [("strong", "A peer is the better buy."), ("guessing", "disputes")],
)
def test_evaluate_says_whether_a_peer_is_the_better_buy(peer, verdict):
    found = evaluate(*recorded(names=[peer]), resamples=200)
    advice = " ".join(found.advice)
    assert verdict in advice
    assert ("A peer is the better buy." in advice) == (peer == "strong")
    assert found.costs["peer_agreement"].generations == 2
    assert "samples and peers" in found.selected
