"""What peers' answers do to the confidence."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage

from tests.peers.models import PROMPT, quantifier, row_of, saying
from uqlm_like import (
    BlackBoxUQ,
    EnsembleUQ,
    GroundedUQ,
    InputError,
    LLMPanel,
    LongTextUQ,
    Peer,
    WhiteBoxUQ,
    certify_threshold,
    scorer,
)
from uqlm_like.learn.adaptive import adaptive_for
from uqlm_like.learn.stopping import Goal

# The model's own samples have a voice of 0.8, and each peer has 1.
ONE_AGAINST = 0.8 / 1.8


@pytest.mark.parametrize("samples", [2, 10, 100])
async def test_one_dissenting_peer_is_heard_against_any_number_of_samples(samples):
    row = await row_of(saying("own", "Sydney"), saying("other", "Canberra"), samples=samples)
    assert row.confidence == pytest.approx(ONE_AGAINST)
    assert (row.scores["peer_agreement"], row.scores["entailment"], row.error) == (0, 1, None)


@pytest.mark.parametrize(
    ("samples", "peers", "expected"),
    [
        (["Canberra"], ["Canberra"], 1),
        (["Sydney"], ["Canberra"], 1 / 1.8),
        (["Canberra"], ["Canberra", "Sydney"], 1.8 / 2.8),
        (["Canberra", "Sydney"], ["Perth", "Sydney"], 0.4 / 2.8),
        (["Canberra", "Sydney"], ["I don't know."], 0.5),
        (["Canberra"], ["I'm sorry, I cannot answer that.", "Sydney"], ONE_AGAINST),
    ],
)
async def test_the_vote(samples, peers, expected):
    result = await quantifier().score([PROMPT], ["Canberra"], [samples * 2], peer_responses=[peers])
    assert result[0].confidence == pytest.approx(expected)
    assert result[0].error is None


@pytest.mark.parametrize(
    "options", [{}, {"compare": "whole"}, {"postprocessor": lambda text: text.split()[0]}]
)
async def test_a_peer_that_declines_is_no_dissent_however_answers_are_compared(options):
    llm = saying("own", "Canberra", ["Canberra", "Canberra", "Perth"])
    refusal = AIMessage("", additional_kwargs={"refusal": "No."})
    peers = saying("shy", "I don't know."), saying("filtered", refusal)
    alone = await row_of(llm, samples=3, **options)
    row = await row_of(llm, *peers, samples=3, **options)
    assert (row.confidence, row.error) == (alone.confidence, None)
    assert [peer.declined for peer in row.peers] == [True, True]
    assert math.isnan(row.scores["peer_agreement"])


CUT_OFF = AIMessage("", response_metadata={"finish_reason": "length"})


@pytest.mark.parametrize("fault", [ValueError("it broke"), "", CUT_OFF])
async def test_a_peer_that_fails_is_named_and_counts_as_disagreeing(fault):
    row = await row_of(saying("own", "Canberra"), saying("a", "Canberra"), saying("b", fault))
    assert row.confidence == pytest.approx(1.8 / 2.8)
    assert row.error.startswith("the peer 'b' failed: ")
    assert (row.peers[0].error, row.peers[0].agreement) == (None, 1)
    assert math.isnan(row.peers[1].agreement)


ANSWERS = st.lists(st.sampled_from(["Canberra", "Sydney", "I don't know."]), min_size=2, max_size=4)


@given(ANSWERS, ANSWERS)
def test_a_failure_never_raises_the_confidence(samples, peers):
    rows = [peers, [*peers[1:], None], peers[1:]]
    result = quantifier().score_sync(
        [PROMPT] * 3, ["Canberra"] * 3, [samples] * 3, peer_responses=rows
    )
    answered, failed, absent = (row.confidence for row in result)
    assert 0 <= failed <= min(answered, absent) + 1e-12


async def test_no_samples_means_peers_only():
    llm, peers = saying("own", "Canberra"), [saying("a", "Canberra"), saying("b", "Sydney")]
    row = await row_of(llm, *peers, samples=0)
    assert (row.confidence, row.scores, row.error) == (0.5, {"peer_agreement": 0.5}, None)
    assert [len(model.calls) for model in (llm, *peers)] == [1, 1, 1]
    assert {call["temperature"] for model in peers for call in model.calls} == {0}
    with pytest.raises(InputError, match="needs at least"):
        await row_of(llm, samples=0)


@pytest.mark.parametrize(
    ("answer", "reason"), [("I don't know.", "no peer gave"), (ValueError("no"), "'a' failed")]
)
async def test_peers_only_without_a_vote_is_no_score(answer, reason):
    row = await row_of(saying("own", "Canberra"), saying("a", answer), samples=0)
    assert math.isnan(row.confidence)
    assert reason in row.error


@pytest.mark.parametrize(
    ("prompt", "answer", "same", "other", "options"),
    [
        (
            "Tom has 3 bags of 4 apples. How many apples has he?",
            "Each bag has 4, so 3 * 4 = 12.\n\nAnswer: 12",
            "Adding 4 + 4 + 4 gives \\boxed{12}.",
            "3 + 4 = 7.\n\nAnswer: 7",
            {},
        ),
        (
            "I paid twice.",
            "Billing",
            "This is a billing issue.",
            "Refund",
            {"labels": ["Billing", "Refund"]},
        ),
        (
            "Extract.",
            '{"a": 1, "b": 2}',
            '```json\n{"b": 2, "a": 1.0}\n```',
            '{"a": 3, "b": 4}',
            {},
        ),
        (PROMPT, "Canberra", "canberra.", "Sydney", {"compare": "whole"}),
    ],
)
async def test_peers_are_compared_as_samples_are(prompt, answer, same, other, options):
    uq = quantifier(**options)
    [row] = await uq.score(prompt, answer, peer_responses={"same": same, "other": other})
    assert row.peer_scores["same"] > 0.9
    assert row.peer_scores["other"] < 0.1
    [sampled] = await uq.score(prompt, answer, [same, other])
    assert "compare" in options or row.confidence == pytest.approx(sampled.confidence, abs=0.02)


def calling(**arguments):
    return AIMessage("", tool_calls=[{"name": "pay", "args": arguments, "id": "1"}])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [(calling(amount=5), 1), (calling(amount=50), ONE_AGAINST), ("Paid!", ONE_AGAINST)],
)
async def test_tool_calls(reply, expected):
    row = await row_of(saying("own", calling(amount=5)), saying("a", reply), prompt="Pay 5.")
    assert row.confidence == pytest.approx(expected)


STORY = "Ada was born in London. Ada studied mathematics. Ada died in Paris."
TRUE_STORY = "Ada was born in London. Ada studied mathematics. Ada died in Marylebone."


@pytest.mark.parametrize("kind", [BlackBoxUQ, LongTextUQ])
@pytest.mark.parametrize(("samples", "disputed"), [(3, ONE_AGAINST), (0, 0)])
async def test_a_peer_votes_on_each_claim(kind, samples, disputed):
    options = {"response_refinement": True} if kind is LongTextUQ else {}
    llm, peer = saying("own", STORY), saying("a", TRUE_STORY)
    prompt = "Write a biography of Ada."
    row = await row_of(llm, peer, kind=kind, prompt=prompt, samples=samples, **options)
    assert [claim.confidence for claim in row.claims] == pytest.approx([1, 1, disputed])
    # LongTextUQ takes the mean, and the default falls with a claim that is flatly contradicted.
    assert row.confidence == pytest.approx((2 + disputed) / 3 if options else disputed)
    if options:
        assert row.refined_response == "Ada was born in London. Ada studied mathematics."


async def test_every_class_takes_peers():
    llm, peer = saying("own", ("Sydney", 0.9)), saying("a", "Canberra")
    white = await row_of(llm, peer, kind=WhiteBoxUQ)
    assert (white.confidence, white.num_samples) == (pytest.approx(0.9 * ONE_AGAINST), 0)
    assert (await row_of(llm, peer, kind=EnsembleUQ)).confidence == pytest.approx(ONE_AGAINST)
    panel = LLMPanel([saying("judge", "Correct")], llm, peers=[saying("a", "Sydney")], nli=llm)
    assert (await panel.generate_and_score(PROMPT))[0].scores["peer_agreement"] == 1


async def test_a_peer_cannot_make_up_for_the_sources():
    run = {"documents": "The capital of Australia is Canberra."}
    wrong, right = "The capital is Sydney.", "The capital of Australia is Canberra."
    alone = await row_of(saying("own", wrong), kind=GroundedUQ, run=run)
    backed = await row_of(saying("own", wrong), saying("a", wrong), kind=GroundedUQ, run=run)
    disputed = await row_of(saying("own", right), saying("a", wrong), kind=GroundedUQ, run=run)
    assert backed.confidence == alone.confidence < 0.5
    assert disputed.confidence < 0.5


async def test_a_listed_peer_agreement_has_the_weight_that_it_is_given():
    llm, peer, scorers = (
        saying("own", "Sydney"),
        saying("a", "Perth"),
        ["peer_agreement", "exact_match"],
    )
    row = await row_of(llm, peer, scorers=scorers)
    assert (row.confidence, list(row.scores)) == (0.5, scorers)
    row = await row_of(llm, peer, kind=EnsembleUQ, scorers=scorers, weights=[1, 3])
    assert row.confidence == 0.75
    with pytest.raises(InputError, match="peers="):
        await row_of(llm, scorers=scorers)
    with pytest.raises(InputError, match="peer_responses"):
        await quantifier(scorers=scorers).score(PROMPT, "Sydney", ["Sydney"])


async def test_a_users_scorer_keeps_the_name():
    mine = scorer(name="peer_agreement")(lambda evidence: 0.9)
    assert (await row_of(saying("own", "Sydney"), scorers=[mine])).confidence == 0.9
    row = await row_of(saying("own", "Sydney"), saying("a", "Perth"), scorers=[mine])
    assert row.scores == {"peer_agreement": 0.9}
    assert row.confidence == pytest.approx(0.9 * ONE_AGAINST)


async def test_small_talk_and_declining_are_settled_whatever_peers_do():
    peer = saying("a", ValueError("down"))
    assert (await row_of(saying("own", "You're welcome!"), peer, prompt="Thanks!")).confidence == 1
    assert (await row_of(saying("own", "I don't know."), saying("a", "Perth"))).confidence == 0


async def test_a_row_shows_who_said_what():
    llm = saying("own", "Sydney", ["Sydney", "Sydney", "Perth"])
    peers = [saying("m", "Canberra"), saying("m", "canberra"), Peer(saying("m", "Sydney"), "old")]
    row = await row_of(llm, *peers, samples=3)
    assert [(m.text, m.peers, m.share, m.has_answer) for m in row.meanings] == [
        ("Sydney", ("old",), 3 / 6, True),
        ("Canberra", ("m", "m (2)"), 2 / 6, False),
        ("Perth", (), 1 / 6, False),
    ]
    assert row.to_dict()["peer_responses"] == ["Canberra", "canberra", "Sydney"]
    assert [(peer.input_tokens, peer.output_tokens) for peer in row.peers] == [(10, 1)] * 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: BlackBoxUQ(peers=["gpt-4o"]), "init_chat_model"),
        (lambda: BlackBoxUQ(peers=[Peer(saying("a", ""), "x")] * 2), "different"),
        (lambda: BlackBoxUQ(peers=[Peer(saying("a", ""), max_concurrency=0)]), "max_concurrency"),
        (
            lambda: quantifier().score_sync(None, ["a", "b"], peer_responses=[["a"]]),
            "2 responses but 1",
        ),
        (lambda: quantifier().score_sync(None, ["a"], peer_responses=[[["a"]]]), "Row 0"),
        (lambda: quantifier(None, saying("a", "")).score_sync(None, ["a"]), "needs `prompts`"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


async def test_a_model_is_no_second_opinion_on_itself():
    llm, backup = saying("own", ValueError("down")), saying("backup", "Sydney", ["Perth"])
    with pytest.warns(UserWarning, match="is the model that answers"):
        BlackBoxUQ(backup, peers=[backup])
    row = await row_of(llm.with_fallbacks([backup]), backup)
    assert (row.response, row.confidence, row.peer_scores) == ("Sydney", 0, {})


@pytest.mark.parametrize(
    ("peers", "threshold", "samples", "passes"),
    [
        (["Sydney"], 0.5, 0, False),
        (["Canberra"], 0.5, 0, True),
        (["Canberra", "Canberra"], 0.7, 0, True),
        (["Sydney"], 0.8, 2, False),
        (["Canberra"], 0.9, None, True),
        (["I don't know."], 0.5, 2, True),
    ],
)
async def test_sampling_stops_once_the_peers_have_decided(peers, threshold, samples, passes):
    models = [saying(f"peer {place}", answer) for place, answer in enumerate(peers)]
    run = {"adaptive": True, "threshold": threshold}
    row = await row_of(saying("own", "Canberra"), *models, samples=10, run=run)
    assert (row.confidence >= threshold, row.error) == (passes, None)
    assert row.num_samples > 2 if samples is None else row.num_samples == samples
    assert [len(model.calls) for model in models] == [1] * len(models)


@pytest.mark.parametrize(("samples", "disputed"), [(3, ONE_AGAINST), (0, 0)])
async def test_a_peer_votes_on_each_field(samples, disputed):
    llm, peer = saying("own", '{"id": 7, "total": 10}'), saying("a", '{"id": 7, "total": 12}')
    row = await row_of(llm, peer, prompt="Extract.", samples=samples)
    found = [(field.path, field.confidence, field.alternatives) for field in row.fields]
    assert found == [("id", 1, []), ("total", pytest.approx(disputed), [12])]
    assert row.confidence == pytest.approx(disputed)


@pytest.mark.parametrize(("samples", "billing"), [(2, 1.8 / 2.8), (0, 0.5)])
async def test_peers_count_in_the_labels_probabilities(samples, billing):
    peers = saying("a", "It is about billing."), saying("b", "Refund")
    labels = ["Billing", "Refund", "Shipping"]
    row = await row_of(saying("own", "Billing"), *peers, labels=labels, samples=samples)
    expected = {"Billing": billing, "Refund": 1 - billing, "Shipping": 0}
    assert row.label_probabilities == pytest.approx(expected)
    assert row.confidence == pytest.approx(billing)


async def test_a_failed_peer_counts_against_claims_and_fields_as_against_the_row():
    peer = saying("a", ValueError("down"))
    story = await row_of(saying("own", STORY), peer, kind=LongTextUQ, prompt="Who was Ada?")
    record = await row_of(saying("own", '{"id": 7}'), peer, prompt="Extract.")
    parts = [story, *story.claims, record, *record.fields]
    assert [part.confidence for part in parts] == pytest.approx([ONE_AGAINST] * 6)


@given(
    st.lists(st.sampled_from(["1", "2"]), min_size=7, max_size=7),
    st.lists(st.sampled_from(["1", "2", "I don't know.", None]), min_size=1, max_size=3),
    st.floats(0.05, 0.95),
)
def test_stopping_early_under_a_certificate_never_changes_the_decision(samples, peers, threshold):
    uq = quantifier().with_given_peers(f"peer_{place + 1}" for place in range(len(peers)))
    [row] = uq.score_sync("Q?", "1", samples, peer_responses=[peers])
    adaptive = adaptive_for(uq.scoring, Goal(7, threshold, True, stops_when_sure=False))
    early = adaptive(adaptive.replay(row.evidence)).confidence
    assert (early >= threshold) == (row.confidence >= threshold)


@pytest.mark.parametrize("gap", [None, math.nan])
async def test_a_gap_in_a_column_of_peers_answers_is_a_failure(gap):
    answers, samples = ["Canberra"] * 2, [["Canberra"] * 2] * 2
    for column, name in [(["Canberra", gap], "peer_1"), ([{"other": "Canberra"}, gap], "other")]:
        full, lacking = await quantifier().score(
            [PROMPT] * 2, answers, samples, peer_responses=column
        )
        assert (full.confidence, lacking.confidence) == pytest.approx((1, ONE_AGAINST))
        assert f"the peer {name!r} failed" in lacking.error


async def test_rows_whose_peer_failed_certify_nothing():
    rows = [[PROMPT] * 40, ["Canberra"] * 40, [["Canberra"] * 2] * 40]
    result = await quantifier().score(*rows, peer_responses=[[None]] * 40)
    certificate = certify_threshold(result, [True] * 40)
    assert certificate.threshold == math.inf
    assert "lost a request count as unscored (40)" in certificate.message
