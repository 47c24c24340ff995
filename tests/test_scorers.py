"""Each formula against values worked out by hand or by SciPy."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from tests.support.fakes import WordComparer, evidence, generation
from uqlm_like import BlackBoxUQ, InputError, Need, Unscorable, WhiteBoxUQ, scorer
from uqlm_like.evidence import Clusters, Generation, Relation, Tokens
from uqlm_like.scorers import all_scorers, get_scorer
from uqlm_like.scorers.semantic import cluster_weights


def top(*rows):
    return [[(f"t{i}", math.log(p)) for i, p in enumerate(row)] for row in rows]


ANSWER = generation("Rome", 0.5, 0.8, alternatives=top([0.5, 0.3, 0.1], [0.8, 0.1, 0.05]))
SAMPLES = [*[generation("Rome", 0.5)] * 3, generation("Milan", 0.1, 0.1)]
ROME = evidence(ANSWER, SAMPLES, clusters=Clusters(of_samples=(0, 0, 0, 1), of_answer=0))
NEGENTROPIES = [1 - entropy(p) / math.log(3) for p in ([5, 3, 1], [16, 2, 1])]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("perplexity", 1.581139),
        ("sequence_probability", 0.632456),
        ("sequence_logprob", -0.916291),
        ("min_probability", 0.5),
        ("probability_margin", 0.45),
        ("mean_token_negentropy", sum(NEGENTROPIES) / 2),
        ("min_token_negentropy", NEGENTROPIES[0]),
        ("mean_token_entropy", (entropy([5, 3, 1, 1]) + entropy([16, 2, 1, 1])) / 2),
        ("regular_entropy", 3 * 0.346574 + 0.046052),
        ("monte_carlo_entropy", (3 * 0.693147 + 2.302585) / 4),
        ("num_clusters", 2),
        ("semantic_sets_confidence", 2 / 3),
        ("discrete_semantic_entropy", 0.562335),
        ("semantic_entropy", entropy([1.5, 0.1])),
        ("semantic_negentropy", 1 - entropy([1.5, 0.1]) / math.log(4)),
        ("exact_match", 0.75),
    ],
)
def test_formula(name, expected):
    assert get_scorer(name)(ROME) == pytest.approx(expected, abs=1e-5)


def test_cluster_weights_sum_to_one():
    assert cluster_weights(ROME) == pytest.approx([15 / 16, 1 / 16])


def test_a_2000_token_answer_does_not_underflow():
    samples = [generation("a", *[0.5] * 2000), generation("b", *[0.25] * 2000)]
    long = evidence(samples[0], samples, clusters=Clusters(of_samples=(0, 1), of_answer=0))
    assert cluster_weights(long) == pytest.approx([2 / 3, 1 / 3])
    assert get_scorer("perplexity")(long) == pytest.approx(2)
    assert get_scorer("sequence_probability")(long) == pytest.approx(0.5)
    regular = get_scorer("regular_entropy")
    assert regular(long) == 0
    assert regular.confidence(0, long) == pytest.approx(math.sqrt(0.5 * 0.25))


def test_exact_entropies_are_preferred():
    answer = generation("a", 0.5, 0.5, alternatives=top([0.5], [0.5]), entropies=[2.0, 3.0])
    assert get_scorer("mean_token_entropy")(evidence(answer)) == 2.5


def test_a_lone_alternative_is_not_certainty():
    lone = evidence(generation("a", 0.5, alternatives=top([0.5])))
    assert get_scorer("probability_margin")(lone) == pytest.approx(0)
    assert get_scorer("min_token_negentropy")(lone) == pytest.approx(0)


def test_overlap_is_f1_and_a_swapped_word_is_not_confident():
    overlap = get_scorer("token_overlap")
    assert overlap(evidence("the red fox", ["Red fox.", "a cat"])) == pytest.approx(0.4)
    swapped = evidence("He was born in the year 1950", ["He was born in the year 1987"])
    assert overlap(swapped) == pytest.approx(6 / 7)
    assert overlap.confidence(6 / 7, swapped) == pytest.approx(3 / 7)


@pytest.mark.parametrize(
    "pair",
    [
        ("It is safe for children", "It is not safe for children"),
        ("Rome is older than Paris", "Paris is older than Rome"),
    ],
)
def test_a_negation_or_a_reversal_is_not_confident_overlap(pair):
    assert (
        BlackBoxUQ(scorers=["token_overlap"]).score_sync("Q?", pair[0], [pair[1]])[0].confidence
        <= 0.5
    )


def test_relations_are_averaged_over_both_directions():
    forward = Relation(entails=True, entailment=0.9, contradiction=0.02)
    back = Relation(entails=False, entailment=0.3, contradiction=0.1)
    related = evidence("a", ["b"], relations=[(forward, back)], similarities=[0.6])
    assert get_scorer("entailment")(related) == pytest.approx(0.6)
    assert get_scorer("noncontradiction")(related) == pytest.approx(0.94)
    assert get_scorer("cosine_sim")(related) == pytest.approx(0.8)
    two_labels = evidence("a", ["b"], relations=[(forward.replace(contradiction=None),) * 2])
    with pytest.raises(Unscorable, match="no contradiction label"):
        get_scorer("noncontradiction")(two_labels)


logprob_lists = st.lists(st.floats(-30, 0), min_size=1, max_size=5)


@st.composite
def generations(draw):
    logprobs = draw(logprob_lists)
    tokens = Tokens(
        texts=["x"] * len(logprobs), logprobs=logprobs, alternatives=[[("x", p)] for p in logprobs]
    )
    return Generation(
        text=draw(st.sampled_from(["a", "A.", "b", "a b", "b a", "c"])), tokens=tokens
    )


LOCAL = [
    n
    for n, s in all_scorers().items()
    if not s.needs
    & {Need.P_TRUE, Need.HIDDEN_STATE, Need.SIMILARITIES, Need.BERT_SCORES, Need.VERDICTS}
    and not s.needs & {Need.SOURCE_CHECKS, Need.PEERS}
]


@given(generations(), st.lists(generations(), min_size=2, max_size=8))
def test_every_confidence_is_in_range_and_ignores_the_samples_order(answer, samples):
    uq = WhiteBoxUQ(scorers=LOCAL, nli=WordComparer())
    row, backwards = uq.rescore_sync([evidence(answer, samples), evidence(answer, samples[::-1])])
    assert row.error is None
    assert 0 <= row.confidence <= 1
    assert row.scores == pytest.approx(backwards.scores)
    assert sum(cluster_weights(row.evidence)) == pytest.approx(1)


def test_the_decorator_needs_no_brackets():
    @scorer
    def brevity(evidence):
        return 1 / len(evidence.response.text)

    assert WhiteBoxUQ(scorers=["brevity"]).score_sync(responses="Lima")[0].confidence == 0.25


def test_a_users_scorer_works_by_name_and_as_an_object():
    @scorer(needs=["samples"], higher_is_surer=False, to_unit=lambda value, _: 1 / (1 + value))
    def length_spread(evidence):
        lengths = [len(sample.text) for sample in evidence.samples]
        return max(lengths) - min(lengths)

    for given_as in (length_spread, "length_spread"):
        [row] = BlackBoxUQ(scorers=[given_as]).score_sync("q", "a", ["a", "abcd"])
        assert (row.scores, row.confidence) == ({"length_spread": 3}, 0.25)


def test_a_users_scorer_that_fails_costs_only_its_own_score():
    @scorer()
    def broken(evidence):
        return 1 / 0

    @scorer()
    def unbounded(evidence):
        return 7

    [row] = BlackBoxUQ(scorers=["exact_match", broken]).score_sync("q", "a", ["a"])
    assert row.scores["exact_match"] == 1
    assert math.isnan(row.confidence)
    assert row.error == "broken: ZeroDivisionError: division by zero"
    [row] = BlackBoxUQ(scorers=[unbounded]).score_sync("q", "a")
    assert math.isnan(row.confidence)
    assert "to_unit" in row.error


@pytest.mark.parametrize("name", ["perplexity", "confidence", "error"])
def test_a_users_scorer_cannot_take_a_built_in_name(name):
    with pytest.raises(InputError, match="taken"):
        scorer(name=name)(lambda evidence: 1)
