"""Peers' requests, as servers see them."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy

from tests.llm.service import City, matching
from tests.llm.wires import KEY, Answer
from tests.peers.models import saying
from uqlm_like import Guardrail, InputError, LocalChatModel, Peer

pytestmark = pytest.mark.usefixtures("fake_nli")
PAIRS = pytest.mark.parametrize(
    ("own", "other"),
    [
        ("openai", "anthropic"),
        ("anthropic", "gemini"),
        ("gemini", "converse"),
        ("converse", "ollama"),
        ("ollama", "mistral"),
        ("mistral", "responses"),
        ("responses", "invoke_model"),
        ("invoke_model", "groq"),
        ("groq", "openai"),
    ],
)
LIMA = {"name": "Lima", "size": 9}


def pay(amount: int) -> str:
    """Pay an amount."""
    return "paid"


def filling(values):
    """Fills the schema in the way that the request asks for."""

    def script(request):
        has_tools = request.body.get("tools") or request.body.get("toolConfig")
        return Answer(tool=("City", values)) if has_tools else json.dumps(values)

    return script


@PAIRS
async def test_a_peer_gets_the_guards_tools(serve, own, other):
    first = serve(lambda _: Answer(tool=("pay", {"amount": 5})), own)
    second = serve(lambda r: Answer(tool=("pay", {"amount": int(r.prompt)})), other)
    uq = matching(first.model(), peers=[Peer(second.model(), "peer")])
    guard = Guardrail(uq, 0.5, num_responses=1, on_reject="annotate")
    bound = guard.bind_tools([pay], tool_choice="pay")
    reports = [(await bound.ainvoke(amount)).response_metadata["uq"] for amount in ("5", "6")]
    assert [report["peers"] for report in reports] == [{"peer": 1}, {"peer": 0}]
    direct = {} if own == "ollama" else {"tool_choice": "pay"}  # which has no such option
    await second.model().bind_tools([pay], **direct).ainvoke("5")
    ours, _, theirs = (request.body for request in second.requests)
    for option in ("tools", "tool_choice", "toolConfig"):
        assert ours.get(option) == theirs.get(option)
    assert second.requests[0].temperature == 0


@PAIRS
async def test_a_peer_fills_the_same_schema_in_its_own_way(serve, own, other):
    first, second = serve(filling(LIMA), own), serve(filling(LIMA), other)
    uq = matching(first.model(), peers=[second.model()])
    guard = Guardrail(uq, 0.9, num_responses=1).with_structured_output(City)
    assert await guard.ainvoke("Q?") == City(**LIMA)
    assert '"size"' in json.dumps(second.requests[0].body).replace("\\", "")


@pytest.mark.parametrize("compare", ["auto", "whole"])
@pytest.mark.parametrize(("own", "other"), [("openai", "anthropic"), ("anthropic", "openai")])
async def test_a_schema_that_is_bound_to_the_model_reaches_its_peers(serve, own, other, compare):
    llm = serve(filling(LIMA), own).model().with_structured_output(City)
    peers = [serve(filling(LIMA | {"size": size}), other).model() for size in (9, 8)]
    uq = matching(llm, peers=peers, compare=compare)
    [row] = await uq.generate_and_score("Q?", 0)
    assert [peer.agreement for peer in row.peers] == [1, 0]


async def test_an_agent_with_tools_and_a_schema(serve):
    first = serve(lambda _: json.dumps(LIMA))
    second = serve(lambda _: Answer(tool=("City", LIMA)), "anthropic")
    guard = Guardrail(matching(first.model(), peers=[second.model()]), 0.9, num_responses=1)
    agent = create_agent(guard, [pay], response_format=ProviderStrategy(City))
    assert (await agent.ainvoke({"messages": ["Q?"]}))["structured_response"] == City(**LIMA)
    assert [tool["name"] for tool in second.requests[0].body["tools"]] == ["pay", "City"]


async def test_a_peer_keeps_its_own_way_to_fill_the_schema_and_gets_no_foreign_tool(serve):
    first, second = serve(filling(LIMA)), serve(filling(LIMA))
    peer = second.model().with_structured_output(City, method="function_calling")
    [row] = await matching(
        first.model().with_structured_output(City), peers=[peer]
    ).generate_and_score("Q?", 0)
    assert (row.confidence, "response_format" in second.bodies[0]) == (1, False)
    searching = serve(lambda _: "Lima", "anthropic").model()
    llm = searching.bind_tools([{"type": "web_search_20250305", "name": "web_search"}], stop=["."])
    await matching(llm, peers=[second.model()]).generate_and_score("Q?", 0)
    assert (second.bodies[1].get("tools"), second.bodies[1]["stop"]) == (None, ["."])


async def test_a_peer_that_cannot_be_asked_alike_is_refused_before_any_request(serve):
    server = serve(lambda _: "Lima")
    uq = matching(server.model().bind_tools([pay]), peers=[LocalChatModel()])
    with pytest.raises(InputError, match="takes no tools"):
        await uq.generate_and_score("Q?")
    acting = {"type": "mcp", "server_label": "shop", "require_approval": "never"}
    with pytest.raises(InputError, match="side effects"):
        matching(server.model(), peers=[server.model(model="b").bind(tools=[acting])])
    assert not server.requests


async def test_the_peers_requests_go_out_with_the_others(serve):
    all_arrived = asyncio.Event()

    async def script(_request):
        if len(server.requests) == 4:
            all_arrived.set()
        await asyncio.wait_for(all_arrived.wait(), 20)
        return "Lima"

    server = serve(script)
    peers = [server.model(model=name) for name in "ab"]
    # Two slots are the answer's and the samples'. Each peer has its own.
    uq = matching(server.model(), peers=peers, max_concurrency=2, system_prompt="Be brief.")
    [row] = await uq.generate_and_score("Q?")
    assert (row.confidence, server.most_at_once) == (1, 4)
    assert all(body["messages"][0]["content"] == "Be brief." for body in server.bodies)
    assert row.evidence.usage.by_purpose["peer a"] == (1, 10, 1)


async def test_a_peer_has_its_own_limit_and_retries(serve):
    async def script(_request):
        await asyncio.sleep(0.005)
        return server.error(503) if len(server.requests) == 1 else "Lima"

    server, llm = serve(script), saying("own", "Lima")
    uq = matching(llm, peers=[Peer(server.model(), max_concurrency=1)])
    result = await uq.generate_and_score([f"Q{number}?" for number in range(5)], 0)
    assert [row.confidence for row in result] == [1] * 5
    assert (server.most_at_once, len(server.requests), len(llm.calls)) == (1, 6, 5)


async def test_a_peer_with_a_bad_key_is_named_and_then_left_alone(serve, tmp_path, caplog):
    server = serve(lambda _: server.error(401, f"Incorrect API key provided: {KEY}"))
    uq = matching(saying("own", "Lima"), peers=[server.model(model="b")])
    prompts = [f"Q{number}?" for number in range(150)]
    result = await uq.generate_and_score(prompts, 1, checkpoint=tmp_path / "checkpoint")
    assert all(row.confidence < 0.5 and "'b' failed" in row.error for row in result)
    assert len(server.requests) < 100
    assert len(caplog.records) == 1
    result.save(tmp_path / "result")
    assert all(KEY.encode() not in path.read_bytes() for path in tmp_path.iterdir())
    assert KEY not in caplog.text


async def test_a_peer_falls_back(serve):
    down = serve(lambda _: down.error(500))
    peer = down.model().with_fallbacks([saying("spare", "Lima")])
    [row] = await matching(saying("own", "Lima"), peers=[peer]).generate_and_score("Q?", 0)
    assert (row.confidence, row.error) == (1, None)
