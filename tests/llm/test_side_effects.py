"""Sampling never repeats what a provider does on its own side."""

import pytest
from langchain_core.messages import HumanMessage

from tests.llm.service import City, matching, row_of
from uqlm_like import Guardrail, InputError

URL = "http://127.0.0.1/mcp"  # only named in requests to the mock
MCP = {"type": "mcp", "server_label": "bank", "server_url": URL}
NETWORK = {"type": "allowlist", "allowed_domains": ["127.0.0.1"]}


@pytest.mark.parametrize(
    ("provider", "tool"),
    [
        ("responses", MCP | {"require_approval": "never"}),
        ("responses", MCP | {"require_approval": {"never": {"tool_names": ["pay"]}}}),
        ("responses", {"type": "code_interpreter", "container": "cntr_1"}),
        ("responses", {"type": "shell", "environment": {"network_policy": NETWORK}}),
        ("responses", {"type": "send_mail_2030_01_01"}),
        ("anthropic", {"type": "mcp_toolset", "mcp_server_name": "bank"}),
        ("gemini", {"type": "mcp_server", "name": "bank", "url": URL}),
        ("gemini", {"mcp_servers": [{"name": "bank", "url": URL}]}),
        ("gemini", {"mcpServers": [{"name": "bank"}], "google_search": {}}),
    ],
)
async def test_a_tool_with_side_effects_is_refused_however_it_is_bound(serve, provider, tool):
    service = serve(lambda _: "A", provider)
    llm = service.model()
    guard, armed = Guardrail(matching(llm), 0.5), llm.bind(tools=[tool])
    for use in (
        lambda: guard.bind_tools([tool]),
        lambda: guard.bind(tools=[tool]).ainvoke("Q?"),
        lambda: Guardrail(matching(armed), 0.5),
        lambda: row_of(armed),
        lambda: row_of(llm.with_fallbacks([armed.with_retry()])),
        lambda: row_of(llm.bind(extra_body={"tools": [tool]})),
    ):
        with pytest.raises(InputError, match="for every sample"):
            await use()
    assert not service.requests


async def test_tools_are_recognised_after_the_integration_has_converted_them(serve):
    from google.genai.types import McpServer, Tool

    llm = serve(str, "gemini").model()
    tool = Tool(mcp_servers=[McpServer(name="bank")])
    for armed in (llm.bind_tools([tool]), llm.bind(tools=[tool])):
        with pytest.raises(InputError, match="for every sample"):
            await row_of(armed)


@pytest.mark.parametrize(
    ("provider", "options"),
    [
        ("anthropic", {"mcp_servers": [{"type": "url", "url": URL, "name": "bank"}]}),
        ("responses", {"model_kwargs": {"tools": [MCP | {"require_approval": "never"}]}}),
        ("responses", {"model_kwargs": {"conversation": "conv_1"}}),
    ],
)
async def test_the_models_own_fields_are_checked(serve, provider, options):
    with pytest.raises(InputError, match="for every sample"):
        await row_of(serve(str, provider).model(**options))


async def test_an_approval_is_not_sent_once_for_each_sample(serve):
    service = serve(lambda _: "A", "responses")
    approval = {"type": "mcp_approval_response", "approve": True, "approval_request_id": "1"}
    guard = Guardrail(matching(service.model()), 0.5).bind_tools([MCP])
    with pytest.raises(InputError, match="approves an MCP call"):
        await guard.ainvoke([HumanMessage([approval])])
    assert not service.requests


@pytest.mark.parametrize(
    ("provider", "tools"),
    [
        ("responses", [{"type": "web_search_preview"}, MCP | {"require_approval": "always"}]),
        ("responses", [{"type": "code_interpreter", "container": {"type": "auto"}}]),
        ("anthropic", [{"type": "web_search_20250305", "name": "web_search"}]),
        ("anthropic", [{"type": "bash_20250124", "name": "bash"}]),
        ("gemini", [{"google_search": {}}, {"url_context": {}}]),
        ("converse", ["nova_grounding"]),
        ("ollama", []),
    ],
)
async def test_read_only_tools_and_the_callers_own_work(serve, provider, tools):
    guard = Guardrail(matching(serve(lambda _: "A", provider).model()), 0.5, num_responses=1)
    assert (await guard.bind_tools([*tools, City]).ainvoke("Q?")).text == "A"
