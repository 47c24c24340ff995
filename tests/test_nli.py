"""Meaning comparison on real checkpoints, above all where a careless version is silently wrong."""

import asyncio
import itertools
import math

import pytest
import torch
import transformers

from tests.support.fakes import answering
from uqlm_like import BlackBoxUQ, InputError, Unscorable
from uqlm_like.local.deberta import FastDeberta
from uqlm_like.local.loading import load_nli
from uqlm_like.local.nli import NLIModel
from uqlm_like.settings import DEFAULT_EMBEDDING_MODEL, DEFAULT_NLI_MODEL

pytestmark = pytest.mark.real_models

MINILM = "cross-encoder/nli-MiniLM2-L6-H768"
CONTEXT = "The town council met in spring and discussed the roads, the school and the bridge. "


def clusters(prompt, samples, **options):
    [row] = BlackBoxUQ(scorers=["num_clusters"], **options).score_sync(prompt, samples[0], samples)
    return row.evidence.clusters.of_samples


async def test_a_long_context_neither_hides_differences_nor_adds_cost(monkeypatch):
    model, tokens_read = await load_nli(DEFAULT_NLI_MODEL, None), []
    forward = model._forward

    def counting(encodings):
        tokens_read[-1] += sum(len(encoding["input_ids"]) for encoding in encodings)
        return forward(encodings)

    monkeypatch.setattr(model, "_forward", counting)
    samples = [f"It opened in {year}." for year in (1950, 1961, 1987, 2003)]
    for repeats in (37, 3700):
        tokens_read.append(0)
        assert clusters(f"{CONTEXT * repeats}When did the bridge open?", samples) == (0, 1, 2, 3)
    assert tokens_read[0] == tokens_read[1]


@pytest.mark.parametrize("name", [DEFAULT_NLI_MODEL, MINILM])
def test_paraphrases_share_a_cluster_whatever_the_label_order(name):
    paraphrases = ["The capital of France is Paris.", "Paris is the capital of France."]
    unrelated = ["Bananas are yellow.", "The train leaves at noon."]
    found = clusters("What is the capital of France?", paraphrases + unrelated, nli_model_name=name)
    assert found == (0, 0, 1, 2)


def test_a_vague_answer_does_not_join_two_that_conflict():
    answers = ["born in Paris", "born in Paris in 1950", "born in Paris in 1960"]
    orders = [list(order) for order in itertools.permutations(answers)]
    result = BlackBoxUQ(scorers=["num_clusters"], compare="whole").score_sync(
        ["Where was she born?"] * 6, answers[:1] * 6, orders
    )
    for order, row in zip(orders, result, strict=True):
        cluster_of = dict(zip(order, row.evidence.clusters.of_samples, strict=True))
        assert cluster_of[answers[1]] != cluster_of[answers[2]]
        assert sum(len(meaning.members) for meaning in row.meanings) == 3


@pytest.mark.parametrize(
    "samples",
    [["-5 degrees", "5 degrees"], ["C++", "C#"], ["$5", "€5"], ["巴黎", "伦敦"], ["ពារីស", "ឡុងដ៍"]],
)
def test_signs_symbols_and_scripts_keep_their_meaning(samples):
    assert clusters("What is the answer?", samples) == (0, 1)


def test_the_default_trusts_paraphrases_and_doubts_another_year():
    samples = [
        ["She was born in 1950.", "In 1950.", "Her birth year is 1950."],
        ["She was born in 1987."] * 3,
    ]
    same, other = BlackBoxUQ().score_sync(
        ["When was she born?"] * 2, ["She was born in 1950."] * 2, samples
    )
    assert same.confidence > 0.8
    assert other.confidence < 0.2


def test_an_answer_beyond_the_window_is_not_cut():
    long, dense = CONTEXT * 40, "+-" * 145
    uq = BlackBoxUQ(scorers=["semantic_entropy", "exact_match"], compare="whole")
    by_passage, too_dense = uq.score_sync(
        ["Q?"] * 2, [f"{long}Yes.", f"{dense}1"], [[f"{long}No."], [f"{dense}2"]]
    )
    assert (by_passage.confidence, by_passage.error) == (0, None)
    assert math.isnan(too_dense.confidence)
    assert "NLI model's window of 512" in too_dense.error


def test_the_example_in_uqlms_manual_runs_with_only_its_import_changed():
    uq = BlackBoxUQ(
        llm=answering("Paris", ["Paris", "It is Paris.", "Lyon", "Paris", "Nice"]),
        scorers=["semantic_sets_confidence"],
        nli_model_name=DEFAULT_NLI_MODEL,
    )
    prompts = ["What is the capital of France?"]
    results = asyncio.run(uq.generate_and_score(prompts=prompts, num_responses=5))
    assert results.to_df()["semantic_sets_confidence"].tolist() == [(5 - 3) / (5 - 1)]


def test_cosine_is_that_of_mean_pooled_states_and_is_tempered():
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_EMBEDDING_MODEL)
    model = transformers.AutoModel.from_pretrained(DEFAULT_EMBEDDING_MODEL)
    texts = ["Paris", "It is the city of Rome"]
    with torch.no_grad():
        a, b = (
            model(**tokenizer(t, return_tensors="pt")).last_hidden_state[0].mean(0) for t in texts
        )
    [row] = BlackBoxUQ(scorers=["cosine_sim"], compare="whole").score_sync(
        "Which city?", texts[0], texts[1:]
    )
    assert row.scores["cosine_sim"] == pytest.approx(
        0.5 + float(a @ b / a.norm() / b.norm()) / 2, abs=1e-4
    )
    assert row.confidence == 0


async def test_the_fast_pass_equals_plain_transformers():
    pairs = [
        ("Paris", "It is Paris."),
        ("Lyon", "Paris"),
        ("", "It"),
        (CONTEXT * 9, "The council met."),
    ]
    model = NLIModel(DEFAULT_NLI_MODEL, dtype="float32")
    assert isinstance(model._forward, FastDeberta)
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_NLI_MODEL)
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(
        DEFAULT_NLI_MODEL, dtype=torch.float32
    )
    for (first, second), relation in zip(pairs, await model.relate("Where?", pairs), strict=True):
        with torch.no_grad():
            batch = tokenizer(f"Where? {first}".strip(), f"Where? {second}", return_tensors="pt")
            entailment, _, contradiction = plain(**batch).logits[0].softmax(-1).tolist()
        assert relation.entailment == pytest.approx(entailment, abs=1e-4)
        assert relation.contradiction == pytest.approx(contradiction, abs=1e-4)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
async def test_half_precision_keeps_clear_verdicts_and_an_overflow_is_none(dtype):
    model = NLIModel(DEFAULT_NLI_MODEL, dtype=dtype)
    assert isinstance(model._forward, FastDeberta)
    relations = await model.relate("Where?", [("Paris", "In Paris"), ("Lyon", "Paris")])
    assert [relation.entails for relation in relations] == [True, False]
    model._model.classifier.bias.fill_(math.inf)
    with pytest.raises(Unscorable, match="overflowed"):
        await model.relate("Where?", [("Lyon", "Paris")])


def tiny_deberta_v1(folder, labels):
    """The architecture and label names of microsoft/deberta-large-mnli, with random weights."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    config = transformers.DebertaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        pooler_hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        relative_attention=True,
        position_biased_input=False,
        pos_att_type=["c2p", "p2c"],
        id2label=dict(enumerate(labels)),
    )
    model = transformers.DebertaForSequenceClassification(config)
    model.classifier.bias.data = torch.tensor([0.0, 1.0, 2.0])
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
async def test_the_first_deberta_architecture_works_from_a_folder(tmp_path, dtype):
    model = NLIModel(
        tiny_deberta_v1(tmp_path, ["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]), dtype=dtype
    )
    for relation in await model.relate("Q?", [("a", "b"), ("a b c", "d")]):
        assert (relation.entailment, relation.contradiction) == pytest.approx(
            (0.665, 0.090), abs=0.02
        )


def test_an_unfit_checkpoint_is_refused_before_any_request(tmp_path):
    llm = answering("a")
    unfit = {
        tiny_deberta_v1(tmp_path, ["LABEL_0", "LABEL_1", "LABEL_2"]): "none of its labels",
        DEFAULT_EMBEDDING_MODEL: "not a trained",
        str(tmp_path / "no" / "such"): "Cannot load",
    }
    for name, message in unfit.items():
        with pytest.raises(InputError, match=message):
            BlackBoxUQ(llm, nli_model_name=name).generate_and_score_sync("Q?")
    assert llm.calls == []
