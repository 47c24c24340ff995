"""Scores of final answers, details, labels and replies that decline."""

import math

import pytest
from langchain_core.messages import AIMessage

from tests.answers.cases import CAPITAL, LABELS, RETURN, SUM, TICKET, WORKING
from tests.support.fakes import WordComparer, answering, logprobs_for
from uqlm_like import BlackBoxUQ, EnsembleUQ, InputError, LongTextUQ, WhiteBoxUQ, scorer
from uqlm_like.collectors import relations

CHATTY = "Great question! The capital of Australia is {}. It has a fine old harbour."


@pytest.fixture
def no_nli(monkeypatch):
    async def refuse(*_):
        raise InputError("The NLI model was loaded.")

    monkeypatch.setattr(relations, "load_nli", refuse)


def test_values_are_compared_without_a_model(no_nli):
    samples = ["He has thirty-two eggs.", "\\boxed{32}", "32.0", WORKING + "So 33 are left."]
    [row] = BlackBoxUQ().score_sync(SUM, WORKING + "So 32 eggs are left.", samples)
    assert (row.final_answer, row.evidence.clusters.of_samples) == ("32", (0, 0, 0, 1))
    assert row.confidence == pytest.approx(0.75, abs=0.04)
    assert [(m.final_answer, m.share) for m in row.meanings][1] == ("33", 0.25)


def test_only_a_detail_that_is_contradicted_lowers_the_confidence():
    answer = "Yes, you can. The fee is 5 dollars."
    samples = [["Yes, you can."] * 2, [answer.replace("5", "9")] * 2]
    silent, disputed = BlackBoxUQ(nli=WordComparer()).score_sync(
        [RETURN] * 2, [answer] * 2, samples
    )
    assert (silent.confidence > 0.9, silent.disputed_details) == (True, [])
    assert disputed.confidence == pytest.approx(0.3, abs=0.02)
    assert disputed.disputed_details == ["The fee is 5 dollars."]


@pytest.mark.parametrize("kind", [BlackBoxUQ, WhiteBoxUQ, EnsembleUQ, LongTextUQ])
def test_declining_is_0_and_small_talk_is_1_in_every_class(kind):
    def row(prompt, *replies):
        uq = kind(answering(replies[0], replies), nli=WordComparer())
        return uq.generate_and_score_sync([prompt], 2)[0]

    declined = row(CAPITAL, "I don't know.")
    assert (declined.confidence, declined.declined, declined.final_answer) == (0, True, None)
    assert row("Thanks!", "You're welcome!", "My pleasure. Have a nice day!").confidence == 1


def test_samples_that_decline_count_against_the_answer(no_nli):
    [row] = BlackBoxUQ().score_sync(CAPITAL, "Canberra", ["Canberra", *["I don't know."] * 3])
    assert row.confidence == 0.25


def test_a_postprocessor_decides_what_is_compared():
    uq = BlackBoxUQ(postprocessor=lambda text: text.split()[-1], nli=WordComparer())
    [row] = uq.score_sync(CAPITAL, CHATTY.format("Canberra"), [CHATTY.format("Perth")] * 2)
    assert (row.final_answer, row.confidence) == ("harbour.", 1)


def test_a_users_scorer_keeps_a_new_name_and_reads_whole_texts():
    @scorer
    def declined(evidence):
        return float("harbour" in evidence.response.compared_text)

    table = BlackBoxUQ(scorers=[declined]).score_sync(CAPITAL, CHATTY.format("Canberra")).to_df()
    assert (table.declined.tolist(), table.final_answer.tolist()) == ([1.0], ["Canberra"])


def test_token_confidence_follows_the_answer_and_not_the_length():
    def confidence(text, of_answer):
        logprobs = logprobs_for(text, 0.6)
        for token in logprobs:
            if "Canberra" in token["token"]:
                token |= {"logprob": math.log(of_answer), "top_logprobs": []}
        return WhiteBoxUQ().score_sync([CAPITAL], [text], None, [logprobs])[0].confidence

    short = CHATTY.format("Canberra")
    long = short + " The town grew slowly after that." * 3
    assert confidence(short, 0.9) == confidence(long, 0.9) == pytest.approx(0.9)
    assert confidence(long, 0.2) == pytest.approx(0.2)


def test_labels_are_counted_without_a_model(no_nli):
    llm = answering(
        "This goes to **Billing**.", ["billing", "Billing!", "Billing", "A Refund case"]
    )
    [row] = BlackBoxUQ(llm, labels=LABELS).generate_and_score_sync([TICKET], 4)
    assert (row.final_answer, row.confidence) == ("Billing", 0.75)
    assert row.label_probabilities == dict(zip(LABELS, [0.75, 0.25, 0, 0], strict=True))


def test_an_answer_outside_the_labels_is_not_confident():
    [row] = BlackBoxUQ(labels=LABELS, nli=WordComparer()).score_sync(TICKET, "Sales", ["Sales"] * 3)
    assert (row.final_answer, row.confidence) == (None, 0)


def test_one_request_gives_each_labels_probability(no_nli):
    top = {"Bill": 0.6, " bill": 0.1, "Ref": 0.2, "The": 0.05}
    rivals = [{"token": text, "logprob": math.log(p)} for text, p in top.items()]
    ending = {"token": "ing", "logprob": math.log(0.99)}
    tokens = [{**rivals[0], "top_logprobs": rivals}, {**ending, "top_logprobs": [ending]}]
    llm = answering(AIMessage("Billing", response_metadata={"logprobs": {"content": tokens}}))
    [row] = WhiteBoxUQ(llm, labels=LABELS).generate_and_score_sync([TICKET])
    assert list(row.label_probabilities.values()) == pytest.approx([0.7, 0.2, 0, 0])
    assert row.confidence == pytest.approx(0.6 * 0.99)
    assert [call["top_logprobs"] for call in llm.calls] == [15]


@pytest.mark.parametrize(
    "options",
    [{"labels": "ab"}, {"labels": ["a"]}, {"labels": LABELS, "compare": "whole"}, {"compare": "x"}],
)
def test_a_comparison_that_cannot_work_is_refused(options):
    with pytest.raises(InputError, match=r"`labels`|`compare`"):
        BlackBoxUQ(**options)
