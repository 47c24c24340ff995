import json
import math
import pickle
import subprocess
import sys

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.exceptions import ContextOverflowError
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import ConfigurableField

from tests.guardrail.models import City, geography, guarding, replying, voting
from tests.support.fakes import OneAtATime, ScriptedChat, answering
from tests.support.server import Server
from uqlm_like import (
    BlackBoxUQ,
    Certificate,
    EnsembleUQ,
    Guardrail,
    InputError,
    UQError,
    WhiteBoxUQ,
    certify_threshold,
)
from uqlm_like.guardrail import ABSTENTION, LowConfidenceError


def certificate(threshold):
    return Certificate(threshold=threshold, coverage=0.5, max_error=0.1, delta=0.05, message="")


def test_a_trusted_answer_passes_with_its_report():
    message = guarding().invoke("France?")
    assert type(message) is AIMessage
    assert message.content == "Paris"
    assert message.response_metadata["uq"] == {
        "decision": "accepted",
        "confidence": 0.8,
        "threshold": 0.7,
        "scores": {"exact_match": 0.8},
        "num_samples": 5,
        "greedy": True,
        "truncated": False,
        "error": None,
    }
    assert message.usage_metadata == {"input_tokens": 20, "output_tokens": 6, "total_tokens": 26}


def test_the_report_tells_of_an_answer_that_is_cut_off_or_not_greedy():
    cut_off = AIMessage("It is", response_metadata={"finish_reason": "length"})
    llm = FakeMessagesListChatModel(responses=[cut_off])
    report = guarding(llm).invoke("France?").response_metadata["uq"]
    assert (report["greedy"], report["truncated"]) == (False, True)


def test_a_tools_binary_artifact_does_not_stop_the_call():
    result = ToolMessage("France", tool_call_id="1", artifact=("map.png", b"\x89PNG\xff"))
    assert guarding().invoke([("human", "Capital?"), result]).content == "Paris"


@pytest.mark.parametrize(
    ("threshold", "text"), [(0.8, "Paris"), (0.81, ABSTENTION), (0, "Paris"), (1, ABSTENTION)]
)
@pytest.mark.parametrize("form", [float, certificate])
def test_the_threshold_itself_passes(threshold, text, form):
    assert guarding(threshold=form(threshold)).invoke("France?").content == text


def test_the_quantifiers_own_threshold_is_read_at_each_call():
    uq = voting(answering("Paris", ["Paris", "Paris", "Paris", "Lyon", "Nice"]))
    uq.threshold = certificate(0.5)
    guard = Guardrail(uq)
    assert guard.invoke("Q").content == "Paris"
    uq.threshold = 0.9
    assert guard.invoke("Q").content == ABSTENTION
    assert Guardrail(uq, 0.0).invoke("Q").content == "Paris"


def test_a_certificate_sets_the_sampling_that_it_was_made_for():
    uq = voting()
    result = uq.generate_and_score_sync([f"France {i}?" for i in range(40)], num_responses=3)
    certified = certify_threshold(result, [True] * 40, max_error=0.1)
    report = Guardrail(uq, certified).invoke("France?").response_metadata["uq"]
    assert (report["decision"], report["threshold"], report["num_samples"]) == ("accepted", 1, 3)
    with pytest.raises(InputError, match="holds for num_responses=3"):
        Guardrail(uq, certified, num_responses=2)
    with pytest.raises(InputError, match="does not know how"):
        Guardrail(uq, certificate(0.5), adaptive=True)


async def test_a_saved_ensemble_brings_its_certified_threshold(tmp_path):
    def script(prompt, _sample):
        number = int(prompt)
        return ("right", 0.9 - number / 5000) if number % 2 else ("wrong", 0.2 + number / 5000)

    llm = ScriptedChat(script=script)
    ensemble = EnsembleUQ(llm, features="single")
    await ensemble.tune([str(i) for i in range(300)], ["right"] * 300, max_error=0.1)
    ensemble.save(tmp_path / "ensemble.json")
    guard = Guardrail(EnsembleUQ.load(tmp_path / "ensemble.json", llm=llm))
    sure, unsure = await guard.abatch(["1", "0"])
    assert (sure.content, unsure.content) == ("right", ABSTENTION)
    assert sure.response_metadata["uq"]["threshold"] == ensemble.threshold.threshold


@pytest.mark.parametrize(("sample", "text"), [("Paris", "Paris"), ("Lyon", ABSTENTION)])
def test_adaptive_sampling_stops_once_the_decision_is_settled(sample, text):
    message = guarding(answering("Paris", [sample]), num_responses=20, adaptive=True).invoke("Q")
    assert message.content == text
    assert message.response_metadata["uq"]["num_samples"] <= 10


def test_a_certificate_that_certifies_nothing_passes_nothing():
    with pytest.warns(UserWarning, match="no answer will pass"):
        guard = guarding(answering("Paris"), certificate(math.inf))
    message = guard.invoke("Q")
    assert message.content == ABSTENTION
    report = json.loads(json.dumps(message.response_metadata["uq"], allow_nan=False))
    assert (report["confidence"], report["threshold"]) == (1.0, None)
    calling = answering(AIMessage("", tool_calls=[{"name": "pay", "args": {}, "id": "1"}]))
    with pytest.warns(UserWarning, match="no answer will pass"):
        assert not guarding(calling, math.inf, tool_threshold=0.5).invoke("Q").tool_calls


def test_an_abstention_keeps_nothing_of_the_answer():
    llm = answering(("secret guess", 0.3)).bind(logprobs=True)
    message = Guardrail(WhiteBoxUQ(llm), 0.5, fallback="No idea.").invoke("Q")
    assert message.content == "No idea."
    assert message.response_metadata["uq"]["decision"] == "abstained"
    assert message.response_metadata["uq"]["confidence"] == pytest.approx((0.3 + 0.3 + 0.3**2) / 3)
    assert "secret" not in message.model_dump_json()


def test_single_generation_scorers_add_no_request_and_leave_no_logprobs_behind():
    llm = answering("Paris")
    assert "logprobs" not in Guardrail(WhiteBoxUQ(llm), 0.5).invoke("Q").response_metadata
    assert len(llm.calls) == 1
    asked = Guardrail(WhiteBoxUQ(llm), 0.5).invoke("Q", logprobs=True)
    assert asked.response_metadata["logprobs"]["content"][0]["token"] == "Paris"


def test_the_raised_error_carries_the_row_but_does_not_print_it():
    with pytest.raises(LowConfidenceError, match=r"0\.000, is below the threshold, 0\.700") as info:
        guarding(on_reject="raise").invoke("Mu?")
    for error in (info.value, pickle.loads(pickle.dumps(info.value))):
        assert (error.row.response, error.threshold) == ("secret guess", 0.7)
        assert "secret" not in repr(error)


@pytest.mark.parametrize(
    ("threshold", "prompt", "decision"),
    [(0.7, "Mu?", "flagged"), (0.7, "France?", "accepted"), (None, "France?", "undecided")],
)
def test_annotation_passes_every_answer(threshold, prompt, decision):
    message = guarding(threshold=threshold, on_reject="annotate").invoke(prompt)
    assert message.content == geography(prompt, None)
    assert message.response_metadata["uq"]["decision"] == decision


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m | StrOutputParser()])
async def test_a_stronger_model_answers_the_same_prompt_and_is_billed(wrap, is_async):
    stronger = answering("Atlantis")
    guard = Guardrail(voting(system_prompt="Be brief."), 0.7, fallback=wrap(stronger))
    assert guard.invoke("France?").content == "Paris"
    assert not stronger.calls
    message = await guard.ainvoke("Mu?") if is_async else guard.invoke("Mu?")
    assert message.content == "Atlantis"
    assert message.response_metadata["uq"]["decision"] == "fallback"
    assert message.usage_metadata["input_tokens"] == 30
    assert [m.text for m in stronger.calls[0]["messages"]] == ["Be brief.", "Mu?"]


def test_a_fallback_function_gets_the_messages():
    guard = guarding(fallback=lambda messages: f"Ask a person: {messages[-1].text}")
    assert guard.invoke("Mu?", stop=["x"]).content == "Ask a person: Mu?"


def test_a_fallback_function_must_return_something():
    with pytest.raises(InputError, match="returned None"):
        guarding(fallback=lambda _: None).invoke("Mu?")


def test_guards_fall_back_on_guards():
    message = guarding(fallback=guarding(answering("Atlantis"))).invoke("Mu?")
    report = message.response_metadata["uq"]
    assert (message.content, report["confidence"]) == ("Atlantis", 0)
    assert (report["fallback"]["decision"], report["fallback"]["confidence"]) == ("accepted", 1)
    assert message.usage_metadata["input_tokens"] == 40


def test_a_calls_options_reach_answer_samples_and_fallback():
    llm, stronger = ScriptedChat(script=geography), answering("Atlantis")
    guarding(llm, fallback=stronger.with_retry(), max_tokens=7).bind(user="me").invoke("Mu?")
    assert [(c["max_tokens"], c["user"]) for c in llm.calls + stronger.calls] == [(7, "me")] * 3


def test_an_empty_answer_is_not_trusted_at_any_threshold():
    message = guarding(answering(""), 0.0).invoke("Q")
    report = json.loads(json.dumps(message.response_metadata["uq"], allow_nan=False))
    assert message.content == ABSTENTION
    assert (report["confidence"], report["scores"]) == (None, {"exact_match": None})
    assert report["error"] == "the answer is empty"


def test_an_error_that_quotes_the_answer_is_logged_only_for_debugging(caplog):
    caplog.set_level("DEBUG", "uqlm_like.guardrail")
    message = Guardrail(voting(postprocessor=float), 0.0).invoke("Mu?")
    assert message.content == ABSTENTION
    assert message.response_metadata["uq"]["error"] == "the postprocessor failed: ValueError"
    assert [r.levelname for r in caplog.records if "secret guess" in r.getMessage()] == ["DEBUG"]


def test_an_answer_is_not_trusted_on_the_few_samples_that_arrived():
    def script(_prompt, sample):
        if sample is not None and sample != 2:
            raise ValueError("filtered")
        return "Paris"

    report = guarding(OneAtATime(script=script)).invoke("Q").response_metadata["uq"]
    assert (report["decision"], report["confidence"]) == ("abstained", None)
    assert report["error"] == "4 of 5 samples are missing: ValueError"


def test_a_failed_request_raises_the_models_own_error():
    def script(*_):
        raise ContextOverflowError("too long")

    with pytest.raises(ContextOverflowError, match="too long"):
        guarding(ScriptedChat(script=script)).invoke("Q")


def test_a_global_cache_cannot_hand_one_guards_decision_to_another():
    set_llm_cache(InMemoryCache())
    try:
        assert guarding(threshold=0.0).invoke("Mu?").content == "secret guess"
        assert guarding(threshold=0.5).invoke("Mu?").content == ABSTENTION
    finally:
        set_llm_cache(None)


def test_the_threshold_and_the_model_can_be_configured_for_a_call():
    guard = guarding().configurable_fields(threshold=ConfigurableField("bar"))
    assert guard.invoke("France?", {"configurable": {"bar": 0.9}}).content == ABSTENTION
    llm = answering("A").configurable_alternatives(ConfigurableField("llm"), b=answering("B"))
    assert guarding(llm).invoke("Q", {"configurable": {"llm": "b"}}).content == "B"
    assert guarding(llm).invoke("Q").content == "A"


def test_sampling_a_guard_is_refused():
    with pytest.raises(UQError, match="cannot be sampled"):
        voting(guarding(threshold=0.0)).generate_and_score_sync("Mu?")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"threshold": None}, "no threshold"),
        ({"threshold": 70}, "from 0 to 1"),
        ({"threshold": math.nan}, "from 0 to 1"),
        ({"threshold": True}, "from 0 to 1"),
        ({"threshold": "0.7"}, "from 0 to 1"),
        ({"on_rejected": "raise"}, "Did you mean 'on_reject'"),
        ({"on_reject": "error"}, "'raise'"),
        ({"on_reject": "annotate", "fallback": "No."}, "never used"),
        ({"fallback": None}, "a text, a Runnable or a function"),
        ({"tool_threshold": 2}, "tool_threshold"),
        ({"tool_threshold": math.nan}, "tool_threshold"),
        ({"num_responses": 0}, "at least 1"),
        ({"cache": True}, "cache"),
        ({"llm": "gpt"}, "must be a LangChain chat model"),
        ({"llm": guarding()}, "guarded already"),
    ],
)
def test_bad_options_are_refused_at_once(options, complaint):
    with pytest.raises(InputError, match=complaint):
        Guardrail(voting(), **{"threshold": 0.7} | options)


def test_a_guard_needs_a_quantifier_with_a_model():
    with pytest.raises(InputError, match="takes a quantifier"):
        Guardrail(answering("A"), 0.5)
    with pytest.raises(InputError, match="needs a model"):
        Guardrail(BlackBoxUQ(), 0.5)


def test_only_the_middleware_needs_the_agents_extra():
    program = (
        "import sys; sys.modules['langchain'] = sys.modules['langgraph'] = None\n"
        "from uqlm_like import Guardrail; print('imported')\n"
        "import uqlm_like.guardrail.middleware"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "imported\n"
    assert 'pip install "langchain>=' in done.stderr


async def test_a_fallback_function_gets_the_row_if_it_asks_for_it():
    async def queue(messages, draft):
        return f"{messages[0].text} {draft.response}"

    def configured(messages, config, *, row):
        return f"{config['tags']} {row.confidence}"

    assert (await guarding(fallback=queue).ainvoke("Mu?")).text == "Mu? secret guess"
    assert guarding(fallback=configured).invoke("Mu?", {"tags": ["a"]}).text.endswith(" 0.0")
    for plain in (lambda _, text="B": text, lambda _, config: "B", lambda *_, **__: "B"):
        assert guarding(fallback=plain).invoke("Mu?").text == "B"


def test_words_that_decline_do_not_stand_in_for_a_structure():
    with Server(replying(lambda *_: "I don't know.")) as server:
        guard = guarding(server.chat_openai())
        for demanding in (
            guard.with_structured_output(City, method="function_calling"),
            guard.bind_tools([City], tool_choice="any"),
            guard.bind(response_format={"type": "json_object"}),
        ):
            with pytest.raises(LowConfidenceError, match="declined"):
                demanding.invoke("Which city?")
        parts = guard.with_structured_output(City, method="function_calling", include_raw=True)
        found = parts.invoke("Which city?")
    assert found["parsed"] is None and "declined" in str(found["parsing_error"])
