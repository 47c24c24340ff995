"""What logs, OpenTelemetry and tracers learn of a decision."""

import json
import logging

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from opentelemetry import logs
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider

from tests.guardrail.models import geography, guarding, replying, voting
from tests.guardrail.test_load import stuck
from tests.support.fakes import ScriptedChat, WordComparer
from tests.support.server import Server, failure, prompt_of
from uqlm_like import BlackBoxUQ, Guardrail, LowConfidenceError

KEY = "hunter2-hunter2"


@pytest.fixture(scope="module")
def exporter():
    guarding().invoke("France?")  # an application may set its provider after the first call
    exporter, provider = InMemoryLogRecordExporter(), LoggerProvider()
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    logs.set_logger_provider(provider)
    yield exporter
    provider.shutdown()


@pytest.fixture
def events(exporter):
    exporter.clear()
    return lambda: [each.log_record for each in exporter.get_finished_logs()]


@pytest.fixture
def records(caplog):
    caplog.set_level(logging.INFO, "uqlm_like.guardrail")
    return lambda: [record for record in caplog.records if record.name == "uqlm_like.guardrail"]


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_decision_is_one_event_under_the_callers_span(events, is_async):
    with Server(replying(lambda body, sample: geography(prompt_of(body), sample))) as server:
        guard = guarding(server.chat_openai())
        with TracerProvider().get_tracer("app").start_as_current_span("request") as span:
            message = await guard.ainvoke("France?") if is_async else guard.invoke("France?")
    [event] = events()
    assert event.event_name == "gen_ai.evaluation.result"
    assert event.span_id == span.get_span_context().span_id
    attributes = dict(event.attributes)
    assert attributes.pop("uqlm_like.run_id")
    assert attributes == {
        "gen_ai.evaluation.name": "uqlm_like.confidence",
        "gen_ai.evaluation.score.value": 0.8,
        "gen_ai.evaluation.score.label": "accepted",
        "gen_ai.response.id": message.response_metadata["id"],
        "gen_ai.request.model": "test-model",
        "uqlm_like.threshold": 0.7,
        "uqlm_like.num_samples": 5,
        "uqlm_like.score.exact_match": 0.8,
    }


def test_each_decision_is_one_record_without_a_word_of_the_prompt_or_answer(events, records):
    keyed = ScriptedChat(script=lambda _, sample: json.dumps({"secret": f"secret {sample}"}))
    guarding().invoke("secret France?")
    guarding(keyed, on_reject="annotate").invoke("secret")
    guarding(fallback=lambda _: "secret").invoke("secret")
    with pytest.raises(LowConfidenceError):
        guarding(on_reject="raise").invoke("secret")
    Guardrail(voting(postprocessor=float), 0.5).invoke("secret")
    Guardrail(BlackBoxUQ(keyed, nli=WordComparer(), fields=["total"]), 0.5).invoke("secret")
    stuck(deadline=0.01).invoke("secret")

    assert [(r.levelname, r.uq["decision"], r.uq["error_type"]) for r in records()] == [
        ("INFO", "accepted", None),
        ("INFO", "flagged", None),
        ("INFO", "fallback", None),
        ("INFO", "raised", None),
        ("WARNING", "abstained", "unscored"),
        ("WARNING", "abstained", "unscored"),
        ("WARNING", "abstained", "timeout"),
    ]
    assert records()[0].getMessage().startswith("decision=accepted confidence=0.800 threshold=0.7")
    assert [e.attributes.get("error.type") for e in events()[5:]] == ["unscored", "timeout"]
    written = [[r.getMessage(), r.uq] for r in records()], [dict(e.attributes) for e in events()]
    assert "secret" not in json.dumps(written, allow_nan=False)


class Errors(BaseCallbackHandler):
    def __init__(self):
        self.heard = []

    def on_llm_error(self, error, *, response=None, **_):
        self.heard.append(f"{error} {error!r} {response}")


@pytest.mark.parametrize(
    ("failing", "status"), [("model", 401), ("model", 400), ("fallback", 401), ("quantifier", 401)]
)
def test_tracers_and_callbacks_get_errors_without_the_key(failing, status):
    given, own, tracer = Errors(), Errors(), RunCollectorCallbackHandler()
    config = {"callbacks": [given, tracer]}
    with Server(lambda _: failure(status, f"Bad key {KEY}")) as server:
        llm = server.chat_openai(api_key=KEY, callbacks=[own])
        ask = {
            "model": guarding(llm).invoke,
            "fallback": guarding(fallback=llm).invoke,
            "quantifier": voting(llm),
        }[failing]
        with pytest.raises(Exception, match="Bad key"):
            ask("Mu?", config)
    runs = [run for root in tracer.traced_runs for run in (root, *root.child_runs)]
    for heard in (given.heard, own.heard, [(run.error, run.outputs) for run in runs]):
        assert "Bad key [redacted]" in repr(heard)
        assert KEY not in repr(heard)
