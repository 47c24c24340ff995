import asyncio
import math
import pickle
import signal
import subprocess
import sys
import threading

import pandas as pd
import pytest
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate

from tests.support.fakes import ScriptedChat, WordComparer, answering, logprobs_for
from tests.support.server import Server, completion
from uqlm_like import BlackBoxUQ, EnsembleUQ, InputError, Need, NoLogprobsError, WhiteBoxUQ
from uqlm_like.scorers import all_scorers

NO_MODELS = {
    name: scorer
    for name, scorer in all_scorers().items()
    if not scorer.needs & {Need.HIDDEN_STATE, Need.SIMILARITIES, Need.BERT_SCORES, Need.VERDICTS}
}
OF_SAMPLES = [n for n, s in NO_MODELS.items() if Need.SAMPLES in s.needs and n != "p_true"]


def exact(llm=None, **options):
    return BlackBoxUQ(llm, ["exact_match"], **options)


async def test_the_table_has_the_promised_columns():
    result = await exact(answering("Rome", ["Rome", "Milan", "Milan", "Milan"])).generate_and_score(
        ["Q?"], 4
    )
    assert result.to_df().iloc[0].to_dict() == {
        "prompt": "Q?",
        "response": "Rome",
        "final_answer": "Rome",
        "declined": False,
        "confidence": 0.25,
        "exact_match": 0.25,
        "sampled_responses": ["Rome", "Milan", "Milan", "Milan"],
        "num_samples": 4,
        "input_tokens": 20,
        "output_tokens": 5,
        "truncated": False,
        "error": None,
        "greedy": True,
        "majority_response": "Milan",
    }


@pytest.mark.parametrize("name", OF_SAMPLES)
def test_an_answer_that_no_sample_agrees_with_is_not_confident(name):
    def confidence(sample):
        llm = answering(("It is Rome", 0.99), [(sample, 0.99)])
        return (
            WhiteBoxUQ(llm, [name], nli=WordComparer()).generate_and_score_sync("Q?")[0].confidence
        )

    assert confidence("It is Milan") < 0.35
    assert confidence("It is Rome") > 0.95


def test_each_piece_of_evidence_is_fetched_once():
    llm = ScriptedChat(script=lambda prompt, _: "True" if "Proposed" in prompt else "Rome")
    uq = WhiteBoxUQ(llm, NO_MODELS, nli=WordComparer(), peers=[answering("Rome")])
    [row] = uq.generate_and_score_sync("Q?", 10, documents="It is Rome.")
    assert row.error is None
    assert sorted((call["temperature"], call["n"]) for call in llm.calls) == [
        (0, 1),
        (0, 1),
        (1, 10),
    ]
    assert (llm.temperature, llm.n) == (0.7, 1)


def test_token_scorers_take_one_request():
    llm = answering(("Rome", 0.6))
    [row] = WhiteBoxUQ(llm).generate_and_score_sync("Q?")
    assert (len(llm.calls), row.num_samples, row.confidence) == (1, 0, pytest.approx(0.6))


async def test_the_answer_and_the_samples_go_out_together():
    both_arrived = asyncio.Event()

    async def handle(body):
        if len(server.bodies) == 2:
            both_arrived.set()
        await asyncio.wait_for(both_arrived.wait(), 20)
        return completion(body, "Rome")

    with Server(handle) as server:
        [row] = await exact(server.chat_openai()).generate_and_score("Q?", 10)
    assert (row.num_samples, len(server.bodies), server.most_at_once) == (10, 2, 2)


async def test_langchains_usage_counter_hears_each_request_once():
    async def handle(body):
        return completion(body, "Rome")

    with Server(handle) as server, get_usage_metadata_callback() as counter:
        [row] = await exact(server.chat_openai()).generate_and_score("Q?", 10)
    [counted] = counter.usage_metadata.values()
    assert counted["total_tokens"] == row.input_tokens + row.output_tokens > 0


def test_black_box_never_asks_for_logprobs_and_uses_the_discrete_form():
    llm = answering("a", [("a", 0.9), ("b", 0.1)])
    [row] = BlackBoxUQ(llm, ["semantic_entropy"], nli=WordComparer()).generate_and_score_sync(
        "Q?", 2
    )
    assert not any(call.get("logprobs") for call in llm.calls)
    assert (row.semantic_entropy_form, row.scores["semantic_entropy"]) == ("discrete", math.log(2))
    [row] = WhiteBoxUQ(llm, ["semantic_entropy"], nli=WordComparer()).generate_and_score_sync(
        "Q?", 2
    )
    assert row.semantic_entropy_form == "weighted"
    assert row.scores["semantic_entropy"] == pytest.approx(0.325083)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda llm: BlackBoxUQ(llm, ["perplexity"]), "Use WhiteBoxUQ"),
        (lambda llm: WhiteBoxUQ(llm, ["p_ik"]), "EnsembleUQ"),
        (lambda llm: BlackBoxUQ(llm, ["semantic_entopy"]), "Did you mean 'semantic_entropy'"),
        (lambda llm: BlackBoxUQ(llm, []), "empty"),
        (lambda llm: BlackBoxUQ("gpt-4o"), "LangChain chat model"),
        (lambda llm: exact(llm, sampling_temperature=0), "sampling_temperature"),
        (lambda llm: exact(llm, max_concurrency=0), "max_concurrency"),
        (lambda llm: exact().generate_and_score_sync("Q?"), "needs a model"),
        (lambda llm: exact(llm).generate_and_score_sync(["Q?", None]), "Row 1"),
        (lambda llm: exact(llm).generate_and_score_sync(["Q?", " "]), "Row 1.*empty"),
        (lambda llm: exact(llm).generate_and_score_sync(pd.DataFrame({"p": ["Q?"]})), "one column"),
        (lambda llm: exact(llm).generate_and_score_sync("Q?", 0), "at least 1"),
        (lambda llm: exact(llm).generate_and_score_sync("Q?", 2.5), "whole number"),
        (
            lambda llm: BlackBoxUQ(llm, ["semantic_sets_confidence"]).generate_and_score_sync(
                "Q?", 1
            ),
            "at least 2",
        ),
        (
            lambda llm: exact(llm).score_sync(["a", "b"], ["x"], [["x"]]),
            "1 responses but 2 prompts",
        ),
        (lambda llm: exact(llm).score_sync(["a"], ["x"], ["xyz"]), "must be a list"),
        (lambda llm: exact().score_sync(["a"], ["x"]), "needs sampled_responses"),
        (lambda llm: WhiteBoxUQ(llm).score_sync(["a"], ["x"]), "needs logprobs_results"),
        (lambda llm: WhiteBoxUQ().score_sync(["a"], ["x"], None, [[-0.1]]), "dictionary"),
        (lambda llm: BlackBoxUQ(None, ["p_true"]).score_sync(["a"], ["x"], [["x"]]), "needs `llm`"),
        (lambda llm: EnsembleUQ(llm, ["exact_match"], weights=[1, 2]), "2 weights for 1"),
        (lambda llm: EnsembleUQ(llm, ["exact_match"], weights=[-1]), "at least 0"),
        (lambda llm: EnsembleUQ(llm, ["exact_match"], weights={"exact": 1}), "Did you mean"),
    ],
)
def test_bad_input_is_named_before_any_request(make, message):
    llm = answering("a")
    with pytest.raises(InputError, match=message):
        make(llm)
    assert llm.calls == []


def test_the_same_conversation_gives_the_same_evidence():
    first, second = exact(answering("a")).generate_and_score_sync([[("user", "Q?")]] * 2)
    assert first.evidence == second.evidence


def test_empty_bare_and_series_inputs():
    uq = exact(ScriptedChat(script=lambda prompt, _: prompt.upper()))
    empty = uq.generate_and_score_sync([]).to_df()
    assert (len(empty), "exact_match" in empty) == (0, True)
    assert [row.response for row in uq.generate_and_score_sync("abc")] == ["ABC"]
    series = pd.Series(["x", "y"], index=[7, 3])
    assert [row.response for row in uq.generate_and_score_sync(series)] == ["X", "Y"]
    assert len(uq.score_sync([], [], [])) == 0


def test_given_answers_need_no_model_and_are_left_as_they_were():
    samples = [["Rome", "Milan"], ["1", None], []]
    result = exact().score_sync(["a", "b", "c"], ["Rome", 1, "x"], samples)
    assert [row.confidence for row in result[:2]] == [0.5, 0.5]
    assert result[2].error == "there are no samples for this row"
    assert samples == [["Rome", "Milan"], ["1", None], []]


def test_given_logprobs_and_messages_are_read():
    message = AIMessage(
        "a b", response_metadata={"logprobs": {"content": logprobs_for("a b", 0.5)}}
    )
    uq = WhiteBoxUQ(scorers=["sequence_probability"], length_normalize=False)
    assert uq.score_sync(responses=[message])[0].confidence == pytest.approx(0.25)
    result = uq.score_sync(
        responses=["a b", "c"], logprobs_results=[logprobs_for("a b", 0.5), None]
    )
    assert result[0].confidence == pytest.approx(0.25)
    assert result[1].error == "there are no logprobs for this row"


def test_samples_are_drawn_for_given_answers_that_have_none():
    llm = answering("unused", ["Rome", "Milan"])
    [row] = exact(llm).score_sync(["Q?"], ["Rome"], num_responses=4)
    assert (row.confidence, [call["n"] for call in llm.calls]) == (0.5, [4])


def test_weights_give_a_weighted_mean_and_nan_is_not_left_out():
    llm = answering(("a", 0.6), ["a", "b"])
    scorers = ["exact_match", "perplexity"]
    for weights in ([3, 1], {"perplexity": 0.25, "exact_match": 0.75}):
        [row] = EnsembleUQ(llm, scorers, weights=weights).generate_and_score_sync("Q?", 2)
        assert row.confidence == pytest.approx(0.75 * 0.5 + 0.25 * 0.6)
    rows = EnsembleUQ(None, scorers).score_sync(
        None, ["a", "a"], [["a"], ["a"]], [logprobs_for("a"), None]
    )
    assert math.isnan(rows[1].confidence)
    assert rows[1].error.startswith("perplexity: ")


def test_the_postprocessor_changes_what_is_compared_not_what_is_returned():
    llm = answering("So: 4", ["Thus: 4", "Hence: 5"])
    uq = exact(llm, postprocessor=lambda text: text.split(": ")[1], system_prompt="Be brief.")
    [row] = uq.generate_and_score_sync("Q?", 2)
    assert (row.response, row.confidence) == ("So: 4", 0.5)
    assert [message.text for message in llm.calls[0]["messages"]] == ["Be brief.", "Q?"]
    [row] = exact(llm, postprocessor=lambda text: text.split("=")[1]).generate_and_score_sync("Q?")
    assert (row.response, row.num_samples) == ("So: 4", 5)
    assert "postprocessor failed" in row.error


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"True": 0.6, " true": 0.1, "False": 0.2, "Well": 0.1}, 0.7 / 0.9),
        ({"False": 0.9, "True": 0.1}, 0.1),
        ({"The": 0.5, "True": 0.1, "False": 0.3}, 0.25),
        ({"True": 0.6}, 0.6),
    ],
)
def test_p_true_is_read_from_the_top_logprobs(choices, expected):
    listed = [{"token": token, "logprob": math.log(p)} for token, p in choices.items()]
    content = [listed[0] | {"top_logprobs": listed}]
    llm = answering(AIMessage(listed[0]["token"], response_metadata={"logprobs": content}))
    example = {"question": "E?", "samples": ["e"], "answer": "e", "correct": False}
    uq = WhiteBoxUQ(llm, ["p_true"], p_true_examples=[example])
    [row] = uq.score_sync("Q?", 'Rome"\nTrue', ["Milan"])
    assert row.confidence == pytest.approx(expected)
    _, verdict, case = llm.calls[0]["messages"]
    assert verdict.text == "False"
    assert 'Other attempts: "Milan"\nProposed answer: "Rome\\"\\nTrue"\n' in case.text


def test_p_true_without_logprobs_is_the_share_of_verdicts():
    llm = answering("unused", ["True.", "That is not true", "**False**", "true"])
    assert BlackBoxUQ(llm, ["p_true"]).score_sync("Q?", "a", ["a"] * 4)[0].confidence == 0.5


def test_rescore_fetches_only_what_is_missing():
    llm = ScriptedChat(script=lambda prompt, _: "True" if "Proposed" in prompt else "Rome")
    first = WhiteBoxUQ(llm, ["perplexity"]).generate_and_score_sync(["a", "b"])
    second = WhiteBoxUQ(llm, ["exact_match"]).rescore_sync(first, 3)
    third = WhiteBoxUQ(llm, ["token_overlap", "p_true"]).rescore_sync(second)
    assert [call["n"] for call in llm.calls] == [1, 1, 3, 3, 1, 1]
    assert third.scorers == ("perplexity", "exact_match", "token_overlap", "p_true")
    assert third[0].evidence.usage.requests == 3


def test_rescoring_as_black_box_keeps_the_logprobs_that_were_paid_for():
    first = WhiteBoxUQ(
        answering("a", [("a", 0.9), ("b", 0.1)]),
        ["monte_carlo_entropy", "perplexity"],
        nli=WordComparer(),
    ).generate_and_score_sync("Q?", 2)
    [row] = BlackBoxUQ(scorers=["semantic_entropy"], nli=WordComparer()).rescore_sync(first)
    assert row.evidence.answer.tokens == first[0].evidence.answer.tokens
    assert (row.semantic_entropy_form, row.scores["semantic_entropy"]) == ("discrete", math.log(2))


def test_rescoring_records_how_the_rows_really_came_about():
    llm = answering("a", ["a", "b"])
    first = exact(llm, system_prompt="Hi", sampling_temperature=0.5).generate_and_score_sync(
        "Q?", 2
    )
    more = exact(llm).rescore_sync(first, 4)
    assert (llm.calls[-1]["temperature"], llm.calls[-1]["messages"][0].text) == (0.5, "Hi")
    assert more.metadata["settings"] == first.metadata["settings"]
    fewer = exact().rescore_sync(more, 3)
    assert (fewer[0].num_samples, fewer.metadata["sampling"]["num_responses"]) == (3, 3)


def test_rescoring_follows_a_new_comparer():
    credulous = answering("entailment")
    first = BlackBoxUQ(scorers=["entailment"], nli=credulous).score_sync("Q?", "a", ["b"])
    second = BlackBoxUQ(scorers=["entailment"], nli=WordComparer()).rescore_sync(first)
    assert (first[0].confidence, second[0].confidence) == (1, 0)


def test_rescoring_follows_a_new_postprocessor():
    first = exact(postprocessor=lambda text: text[0]).score_sync("Q?", "ab", ["ac"])
    assert first[0].confidence == 1
    assert exact(postprocessor=lambda text: text[1]).rescore_sync(first)[0].confidence == 0
    assert exact().rescore_sync(first)[0].confidence == 1


async def test_sync_forms_work_inside_a_running_loop():
    uq = exact(answering("a"))
    assert [uq.generate_and_score_sync("Q?")[0].confidence for _ in range(2)] == [1, 1]


async def test_a_quantifier_is_a_step_in_a_chain():
    uq = exact(ScriptedChat(script=lambda prompt, _: prompt))
    chain = ChatPromptTemplate([("user", "Say {word}")]) | uq
    assert (await chain.ainvoke({"word": "hi"})).response == "Say hi"
    assert (uq | (lambda row: row.confidence)).invoke("x") == 1


@pytest.mark.parametrize(
    "uq", [BlackBoxUQ(), WhiteBoxUQ(scorers=NO_MODELS), EnsembleUQ(features="all")]
)
def test_a_quantifier_can_be_sent_to_another_process(uq):
    assert pickle.loads(pickle.dumps(uq)).plan() == uq.plan()


async def test_a_blank_first_prompt_does_not_let_a_model_without_logprobs_be_paid_for():
    llm = answering(AIMessage("no logprobs here"), delay=0.05)
    with pytest.raises(NoLogprobsError):
        [row async for row in WhiteBoxUQ(llm).stream(["", *"abcdefgh"])]
    assert len(llm.calls) == 1


def test_a_postprocessor_cannot_make_tool_calls_agree():
    first, second = (
        AIMessage("", tool_calls=[{"name": "pay", "args": {"sum": n}, "id": "1"}]) for n in (1, 2)
    )
    [row] = exact(postprocessor=lambda text: text[:3]).score_sync("Q?", first, [second, first])
    assert row.confidence == 0.5


class Stalls(ScriptedChat):
    async def _agenerate(self, messages, **options):
        await asyncio.sleep(600 * (messages[-1].text == "slow"))
        return await super()._agenerate(messages, **options)


def test_an_interrupt_hands_over_the_finished_rows():
    main = threading.get_ident()
    uq = exact(Stalls(script=lambda *_: "a"))
    with pytest.raises(KeyboardInterrupt) as interrupt:
        uq.generate_and_score_sync(
            ["slow", "quick"],
            on_row=lambda _: threading.Timer(
                0.2, signal.pthread_kill, [main, signal.SIGINT]
            ).start(),
        )
    assert [row.prompt for row in interrupt.value.partial_result] == ["quick"]


def test_progress_is_silent_in_logs_unless_asked_for(capsys, monkeypatch):
    monkeypatch.setattr("uqlm_like.engine.progress._QUIET_SECONDS", 0)
    uq = exact(answering("a"))

    def printed(prompts, **options):
        uq.generate_and_score_sync(prompts, **options)
        return capsys.readouterr().err

    assert printed(["a", "b"]) == ""
    assert "2/2" in printed(["a", "b"], show_progress_bars=True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Scoring" in printed(["a", "b"])
    assert printed(["a"]) == ""


def test_importing_and_text_scoring_load_no_heavy_library():
    code = (
        "import sys; from uqlm_like import BlackBoxUQ, WhiteBoxUQ, EnsembleUQ, UQResult\n"
        "BlackBoxUQ(scorers=['exact_match']).score_sync('q', 'a', ['a'])\n"
        "print({'torch', 'transformers', 'pandas', 'sklearn', 'langsmith.client'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
