"""Subclasses and servers that treat an option differently from the class that they share."""

import pytest

from tests.llm.service import row_of

NO_THINKING = {"extra_body": {"thinking": {"type": "disabled"}}}


@pytest.mark.parametrize(
    ("provider", "options", "greedy"),
    [
        ("openai", {"model": "deepseek-reasoner"}, False),
        ("openai", {"model": "deepseek-v4-pro"}, False),
        ("openai", {"model": "deepseek-v4-pro", **NO_THINKING}, True),
        ("openai", {"model": "deepseek-chat"}, True),
        ("openai", {"model": "deepseek-r1:7b"}, True),
        ("responses", {"model": "deepseek-flash", "reasoning": {"effort": "none"}}, True),
        ("anthropic", {"model": "deepseek-flash"}, False),
        ("anthropic", {"model": "claude-haiku-4-5"}, True),
        ("anthropic", {"model": "claude-fable-5"}, False),
    ],
)
async def test_greedy_is_false_where_the_temperature_has_no_effect(
    serve, provider, options, greedy
):
    row = await row_of(serve(lambda _: "A", provider).model(**options), 1)
    assert (row.response, row.greedy) == ("A", greedy)


@pytest.mark.filterwarnings("ignore:Model .* does not support temperature")
async def test_greedy_is_false_where_mantle_drops_the_temperature(serve):
    from langchain_aws import ChatAnthropicMantle

    llm = ChatAnthropicMantle(
        model="anthropic.claude-sonnet-5",
        base_url=serve(lambda _: "A", "anthropic").url,
        region_name="us-east-1",
        aws_access_key_id="dummy-id",
        aws_secret_access_key="dummy-secret",
    )
    row = await row_of(llm, 1)
    assert (row.response, row.greedy) == ("A", False)
