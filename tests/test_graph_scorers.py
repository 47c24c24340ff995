import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fakes import WordComparer, answering, evidence, generation, logprobs_for
from uqlm_like import BlackBoxUQ, InputError, WhiteBoxUQ
from uqlm_like.evidence import DIFFERENT, SAME, Clusters, Relation
from uqlm_like.scorers import get_scorer

TEXT_ONLY = ["graph_degree", "graph_eigenvalues", "graph_eccentricity", "kernel_language_entropy"]


def relation(entailment, contradiction):
    return Relation(entails=entailment > 0.5, entailment=entailment, contradiction=contradiction)


def scores(answer, samples, scorers=TEXT_ONLY):
    return BlackBoxUQ(scorers=scorers, nli=WordComparer()).score_sync("Q?", answer, samples)[0]


def test_clean_clusters_have_closed_forms():
    row = scores("a", ["a", "a", "b", "c"])
    # The pair's block of the normalised kernel is [[1, r], [r, 1]] / 4, with r = tanh(0.3 * 2).
    r = math.tanh(0.6)
    spectrum = [(1 + r) / 4, (1 - r) / 4, 1 / 4, 1 / 4]
    assert row.scores == pytest.approx(
        {
            "graph_degree": 1 - 6 / 16,
            "graph_eigenvalues": 3,
            "graph_eccentricity": math.sqrt(2),
            "kernel_language_entropy": -sum(p * math.log(p) for p in spectrum) / math.log(4),
        }
    )


def test_two_samples_that_entail_each_other_in_part():
    table = [[SAME, relation(0.8, 0.1)], [relation(0.2, 0.3), SAME]]
    samples = [generation("a", 0.5), generation("b", 0.5, 0.2)]
    row = evidence("a", samples, sample_relations=table)
    assert get_scorer("graph_degree")(row) == pytest.approx(0.25)
    assert get_scorer("graph_eigenvalues")(row) == pytest.approx(1 + 0.5 / 1.5)
    sar = -(math.log(0.5 + 0.5 * 0.1 / 0.001) + math.log(0.1 + 0.5 * 0.5 / 0.001)) / 2
    assert get_scorer("sentence_sar")(row) == pytest.approx(sar)


def test_sar_holds_for_answers_too_unlikely_for_a_float():
    samples = [generation(text, *[0.01] * 400) for text in "ab"]
    row = evidence("a", samples, sample_relations=[[SAME, DIFFERENT], [DIFFERENT, SAME]])
    assert get_scorer("sentence_sar")(row) == pytest.approx(400 * math.log(100))


@pytest.mark.parametrize("name", TEXT_ONLY)
@pytest.mark.parametrize("count", [2, 10])
def test_confidence_is_about_the_greedy_answer(name, count):
    assert scores("a", ["a"] * count, [name]).confidence == pytest.approx(1)
    assert scores("b", ["a"] * count, [name]).confidence == 0
    assert scores("0", list(map(str, range(count))), [name]).confidence == pytest.approx(
        0, abs=1e-9
    )


@given(st.data(), st.integers(2, 6))
def test_any_graph_gives_a_confidence_whatever_the_samples_order(data, count):
    shares = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(lambda s: (s[0], s[1] * (1 - s[0])))
    table = [
        [SAME if i == j else relation(*data.draw(shares)) for j in range(count)]
        for i in range(count)
    ]
    fields = {"clusters": Clusters(of_samples=[0] * count, of_answer=0)}
    row = evidence("a", [generation("a", 0.9)] * count, sample_relations=table, **fields)
    mirrored = row.replace(sample_relations=[line[::-1] for line in table[::-1]])
    for scorer in map(get_scorer, [*TEXT_ONLY, "sentence_sar"]):
        assert 0 <= scorer.confidence(scorer(row), row) <= 1
        if scorer.name != "graph_eccentricity":  # an eigenvalue at its cut-off can go either way
            assert scorer(mirrored) == pytest.approx(scorer(row), abs=1e-6)


async def test_all_share_one_matrix_with_the_clusters():
    comparer = WordComparer()
    uq = WhiteBoxUQ(answering("a", list("aabc")), [*TEXT_ONLY, "sentence_sar"], nli=comparer)
    [row] = await uq.generate_and_score("Q?", 4)
    assert (row.error, len(comparer.pairs), len(set(comparer.pairs))) == (None, 6, 6)
    with pytest.raises(InputError, match="at least 2"):
        await uq.generate_and_score("Q?", 1)


@pytest.mark.parametrize(
    ("normalize", "density", "monte_carlo", "cocoa"),
    [
        (True, (0.5 * 0.85 + 0.2 * 0.1) / 0.7, (0.9 + 0.5 + 0.2) / 3, 0.9 * 0.6),
        (False, (0.25 * 0.85 + 0.2 * 0.1) / 0.45, (0.81 + 0.25 + 0.2) / 3, 0.81 * 0.6),
    ],
)
def test_scorers_that_weigh_by_probability(normalize, density, monte_carlo, cocoa):
    row = evidence(
        generation("a", 0.9, 0.9),
        [generation("b", 0.5, 0.5), generation("c", 0.2)],
        relations=[(DIFFERENT, relation(0.8, 0.1)), (SAME, relation(0.1, 0.9))],
        similarities=[0.8, -0.4],
    )
    names = ["semantic_density", "monte_carlo_probability", "consistency_and_confidence"]
    found = WhiteBoxUQ(scorers=names, length_normalize=normalize).scoring(row).scores
    assert list(found.values()) == pytest.approx([density, monte_carlo, cocoa])


@pytest.mark.parametrize(
    "name", ["semantic_density", "monte_carlo_probability", "consistency_and_confidence"]
)
@pytest.mark.real_models
def test_likely_samples_do_not_vouch_for_another_answer(name):
    [row] = WhiteBoxUQ(scorers=[name], nli=WordComparer()).score_sync(
        ["Q?"], ["Rome"], [["Paris"]], [logprobs_for("Rome", 0.99)], [[logprobs_for("Paris", 0.99)]]
    )
    assert row.confidence == 0


@pytest.mark.real_models
def test_bert_score_against_a_plain_computation():
    import torch
    import transformers

    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["The cat sat on the mat.", "A dog lay by the door all day."]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    with torch.no_grad():
        outputs = [
            model(**tokenizer(t, return_tensors="pt"), output_hidden_states=True) for t in texts
        ]
    first, second = (output.hidden_states[4][0] for output in outputs)
    cosines = torch.cosine_similarity(first[:, None], second[None], dim=-1)
    precision, recall = cosines[1:-1].amax(1).mean(), cosines[:, 1:-1].amax(0).mean()
    f1 = float(2 / (1 / precision + 1 / recall))
    uq = BlackBoxUQ(
        scorers=["bert_score"], bert_score_model=name, nli=WordComparer(), compare="whole"
    )
    [row] = uq.score_sync("Q?", texts[0], [*texts, ""])
    assert row.scores["bert_score"] == pytest.approx((1 + f1 + 0) / 3, abs=1e-4)
