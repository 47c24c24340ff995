import asyncio
import warnings
from unittest.mock import Mock

import pytest
from langchain_core.callbacks import UsageMetadataCallbackHandler, get_usage_metadata_callback
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from tests.guardrail.models import Tokens, geography, guarding, replying, voting
from tests.support.fakes import SMALL_LM, ScriptedChat, answering
from tests.support.server import Server, prompt_of
from uqlm_like import BlackBoxUQ, Guardrail, InputError, LocalChatModel, WhiteBoxUQ
from uqlm_like.guardrail import ABSTENTION, LowConfidenceError

PROMPT = ChatPromptTemplate([("system", "Be brief."), ("human", "Capital of {country}?")])
FRANCE, MU = {"country": "France"}, {"country": "Mu"}
CASES = pytest.mark.parametrize(("given", "text"), [(FRANCE, "Paris"), (MU, ABSTENTION)])
# A wrapper merges the surrounding run's callbacks into those that it is given.
WRAPPERS = pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.with_config(tags=["mine"])])


def chain_of(guard):
    return PROMPT | guard | StrOutputParser()


@pytest.fixture
def server():
    with Server(replying(lambda body, sample: geography(prompt_of(body), sample))) as server:
        yield server


async def test_every_way_to_call_works_repeatedly_inside_a_running_loop(server):
    chain = chain_of(guarding(server.chat_openai()))
    for _ in range(2):
        assert chain.invoke(FRANCE) == await chain.ainvoke(FRANCE) == "Paris"
        expected = [ABSTENTION, "Paris"]
        assert chain.batch([MU, FRANCE]) == await chain.abatch([MU, FRANCE]) == expected
        assert list(chain.stream(MU)) == [text async for text in chain.astream(MU)] == [ABSTENTION]


async def test_concurrent_callers_get_their_own_answers_and_usage():
    llm = ScriptedChat(script=lambda p, i: p if int(p) % 2 or i is None else "no", delay=0.01)
    replies = await guarding(llm).abatch([str(i) for i in range(40)])
    assert [m.content for m in replies] == [str(i) if i % 2 else ABSTENTION for i in range(40)]
    assert {m.usage_metadata["total_tokens"] for m in replies} == {26}


def test_history_reaches_the_answer_and_the_samples():
    llm = answering("Paris")
    prompt = ChatPromptTemplate([MessagesPlaceholder("history"), ("human", "{question}")])
    chain = prompt | guarding(llm)
    first = chain.invoke({"history": [], "question": "France?"})
    chain.invoke({"history": [HumanMessage("France?"), first], "question": "Sure?"})
    for request in llm.calls[2:]:
        assert [m.text for m in request["messages"]] == ["France?", "Paris", "Sure?"]
    assert len(llm.calls) == 4


@CASES
@WRAPPERS
async def test_events_hold_the_final_answer_once_and_nothing_else(server, given, text, wrap):
    guard = guarding(wrap(server.chat_openai(streaming=True)))
    for runnable, value in [(chain_of(guard), given), (guard, PROMPT.invoke(given))]:
        events = [event async for event in runnable.astream_events(value)]
        start, chunk, end = [e for e in events if e["event"].startswith("on_chat_model")]
        assert (start["name"], chunk["event"]) == ("Guardrail", "on_chat_model_stream")
        for message in (chunk["data"]["chunk"], end["data"]["output"]):
            assert (message.content, message.usage_metadata["total_tokens"]) == (text, 26)
        assert "secret" not in repr(events)


@CASES
@WRAPPERS
async def test_the_log_holds_no_sample_or_rejected_answer(given, text, wrap):
    chain = chain_of(guarding(wrap(ScriptedChat(script=geography))))
    with warnings.catch_warnings(action="ignore"):
        log = repr([patch.ops async for patch in chain.astream_log(given)])
    assert text in log
    assert "secret" not in log


async def test_a_fallback_streams_once_and_its_own_rejected_answers_never():
    guard = guarding(fallback=guarding(fallback=answering("Atlantis").with_retry()))
    events = [event async for event in chain_of(guard).astream_events(MU)]
    chunks = [e["data"]["chunk"].content for e in events if e["event"] == "on_chat_model_stream"]
    assert chunks == ["Atlantis"]
    assert "secret" not in repr(events)


@CASES
def test_token_callbacks_hear_only_the_final_answer(server, given, text):
    inner, outer = Tokens(), Tokens()
    guard = guarding(server.chat_openai(streaming=True, callbacks=[inner]))
    assert list(chain_of(guard).stream(given, {"callbacks": [outer]})) == [text]
    assert (inner.heard, outer.heard) == ([], [text])


async def test_an_error_ends_a_stream_before_any_chunk():
    with pytest.raises(LowConfidenceError):
        await anext(guarding(on_reject="raise").astream("Mu?"))


async def test_leaving_a_stream_ends_its_run_and_its_requests():
    tracer, llm = RunCollectorCallbackHandler(), answering("Paris", delay=30)
    stream = guarding().astream("France?", {"callbacks": [tracer]})
    await anext(stream)
    await stream.aclose()
    assert tracer.traced_runs[0].end_time is not None
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(guarding(llm).astream("Q")), 0.05)
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def _drain(stream):
    return [item async for item in stream]


WAYS = {
    "invoke": lambda runnable, config: asyncio.to_thread(runnable.invoke, MU, config),
    "ainvoke": lambda runnable, config: runnable.ainvoke(MU, config),
    "astream": lambda runnable, config: _drain(runnable.astream(MU, config)),
    "events": lambda runnable, config: _drain(runnable.astream_events(MU, config)),
}


@WRAPPERS
@pytest.mark.parametrize("way", WAYS)
async def test_tracers_see_each_request_as_a_child_of_the_guard(way, wrap):
    tracer = RunCollectorCallbackHandler()
    guard = guarding(wrap(ScriptedChat(script=geography)), fallback=answering("Atlantis"))
    await WAYS[way](chain_of(guard), {"callbacks": [tracer], "tags": ["job"]})
    [root] = tracer.traced_runs
    [own] = [run for run in root.child_runs if run.name == "Guardrail"]
    seen = {run.outputs["generations"][0][0]["text"]: run.tags for run in own.child_runs}
    assert set(seen) == {"secret guess", "secret sample 0", "Atlantis"}
    assert {"job", "uqlm_like:sample"} <= set(seen["secret sample 0"])
    assert own.outputs["generations"][0][0]["text"] == "Atlantis"


@pytest.mark.parametrize("way", WAYS)
async def test_usage_is_counted_once_and_under_the_model_that_spent_it(server, way):
    given, local = UsageMetadataCallbackHandler(), UsageMetadataCallbackHandler()
    stronger = server.chat_openai(model="strong")
    guard = guarding(server.chat_openai(), fallback=stronger, callbacks=[local])
    with get_usage_metadata_callback() as ambient:
        await WAYS[way](chain_of(guard), {"callbacks": [given]})
    for counter in (given, ambient):
        totals = {name: used["total_tokens"] for name, used in counter.usage_metadata.items()}
        assert totals == {"test-model": 26, "strong": 11}
    assert sum(used["total_tokens"] for used in local.usage_metadata.values()) == 37


def test_langsmith_gets_each_requests_usage_once(server):
    client = Mock()
    guarding(server.chat_openai()).invoke("Mu?", {"callbacks": [LangChainTracer(client=client)]})
    runs = [update.kwargs["extra"]["metadata"] for update in client.update_run.call_args_list]
    totals = [run.get("usage_metadata", {}).get("total_tokens", 0) for run in runs]
    assert sorted(totals) == [0, 11, 15]


def test_usage_details_are_summed_too():
    used = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
    reply = AIMessage("Paris", usage_metadata=used | {"input_token_details": {"cache_read": 4}})
    message = guarding(answering(reply)).invoke("Q")
    assert message.usage_metadata["input_token_details"] == {"cache_read": 8}
    assert "uq" not in reply.response_metadata


def test_the_guard_counts_tokens_and_describes_itself_as_its_model_does():
    llm = answering("A", custom_get_token_ids=lambda text: [0] * len(text))
    llm.profile = {"max_input_tokens": 99}
    guard = guarding(llm.with_retry())
    assert guard.get_num_tokens("four") == 4
    assert guard.get_num_tokens_from_messages([HumanMessage("four")]) == len("Human: four")
    assert guard.profile == {"max_input_tokens": 99}


async def test_a_quantifier_is_a_step_from_prompt_to_row():
    def route(row):
        return row.response if row.confidence >= 0.7 else f"unsure of {row.num_samples}"

    chain = PROMPT | voting().as_runnable(num_responses=3) | route
    assert chain.batch([FRANCE, MU]) == ["Paris", "unsure of 3"]
    tracer = RunCollectorCallbackHandler()
    assert await chain.ainvoke(MU, {"callbacks": [tracer]}) == "unsure of 3"
    step = tracer.traced_runs[0].child_runs[1]
    assert (step.name, len(step.child_runs)) == ("BlackBoxUQ", 2)


async def test_a_quantifier_can_be_piped_as_it_is():
    assert (await (PROMPT | voting()).ainvoke(FRANCE)).confidence == 0.8
    assert (voting() | (lambda row: row.response)).invoke("France?") == "Paris"


def test_a_step_that_cannot_work_is_refused_at_once():
    with pytest.raises(InputError, match="needs a model"):
        BlackBoxUQ().as_runnable()
    with pytest.raises(InputError, match="at least 1"):
        voting().as_runnable(num_responses=0)


@pytest.mark.real_models
def test_a_real_model_in_a_rag_chain_answers_only_what_the_documents_hold():
    documents = [Document("Anna lives in Lima."), Document("Bees make honey.")]

    def retrieve(question):
        topic = question.split()[-2]
        return " ".join(d.page_content for d in documents if topic in d.page_content)

    prompt = ChatPromptTemplate([("human", "{context}\n{question}")])
    llm = LocalChatModel(SMALL_LM, max_tokens=30)
    chain = (
        {"context": RunnableLambda(retrieve), "question": RunnablePassthrough()}
        | prompt
        | Guardrail(WhiteBoxUQ(llm, ["sequence_probability"]), threshold=0.65)
    )
    # Their confidences are about 0.79 and 0.40.
    known, unknown = chain.batch(["Where does Anna live?", "Where does Omar live?"])
    assert "Lima" in known.content
    assert unknown.content == ABSTENTION
    assert 0 < unknown.response_metadata["uq"]["confidence"] < 0.65
