"""Every form of prompt reaches the model as LangChain itself would send it."""

import base64

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate

from tests.llm.service import matching, row_of
from uqlm_like import InputError, UQResult

PIXELS = b"\x89PNG\xff\xfe\xfb"
ENCODED = base64.b64encode(PIXELS).decode()
QUESTION = {"type": "text", "text": "Q?"}
IMAGE = {"type": "image", "base64": ENCODED, "mime_type": "image/png"}
FORMS = {
    "string": "Q?",
    "messages": [SystemMessage("Be brief."), HumanMessage("Q?", name="ann")],
    "tuples": [("system", "Be brief."), ("human", "Q?")],
    "dicts": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Q?"}],
    "string value": PromptTemplate.from_template("{q}").invoke({"q": "Q?"}),
    "chat value": ChatPromptTemplate([("system", "Be brief."), ("human", "{q}")]).invoke("Q?"),
    "conversation": [("user", "Hello"), ("assistant", "Hi"), ("user", "Q?")],
    "tool result": [
        HumanMessage("Q?"),
        AIMessage("", tool_calls=[{"name": "look", "args": {"at": "it"}, "id": "1"}]),
        ToolMessage("found", tool_call_id="1"),
    ],
    "image": [HumanMessage([QUESTION, IMAGE])],
    "image url": [
        {
            "role": "user",
            "content": [
                QUESTION,
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{ENCODED}"}},
            ],
        }
    ],
}


@pytest.mark.parametrize("form", FORMS)
async def test_a_prompt_arrives_unchanged_alone_or_in_a_list(serve, form):
    service = serve(lambda _: "A")
    llm = service.model()
    await llm.ainvoke(FORMS[form])

    [alone] = await matching(llm).generate_and_score(FORMS[form], 1)
    listed = await row_of(llm, 1, FORMS[form])

    direct, *ours = [request.body["messages"] for request in service.requests]
    assert ours == [direct] * 4
    assert alone.prompt == listed.prompt == "Q?"


@pytest.mark.parametrize(
    ("provider", "image"),
    [
        *((provider, IMAGE) for provider in ("responses", "anthropic", "ollama", "converse")),
        ("converse", {"image": {"format": "png", "source": {"bytes": PIXELS}}}),
    ],
)
async def test_an_image_survives_saving_and_reaches_the_provider(serve, tmp_path, provider, image):
    service = serve(lambda _: "A", provider)
    uq = matching(service.model())
    (await uq.generate_and_score([HumanMessage([QUESTION, image])], 1)).save(tmp_path / "r.json")
    await uq.rescore(UQResult.load(tmp_path / "r.json"), 2)
    assert [ENCODED in str(request.body) for request in service.requests] == [True] * 3


async def test_the_system_prompt_goes_first(serve):
    service = serve(lambda _: "A")
    await row_of(service.model(), 1, system_prompt="Be brief.")
    for request in service.requests:
        assert [message["content"] for message in request.body["messages"]] == ["Be brief.", "Q?"]


@pytest.mark.parametrize("prompt", ["Q \ud83d", [("user", "Q \ud83d")]])
async def test_half_an_emoji_does_not_stop_a_request(serve, prompt):
    assert (await row_of(serve(lambda r: r.prompt).model(), 1, prompt)).response == "Q \ufffd"


@pytest.mark.parametrize("prompt", [" ", None, 5, [], [("nobody", "Q?")], {"question": "Q?"}])
async def test_an_unusable_prompt_stops_the_call_before_it_costs_anything(serve, prompt):
    service = serve(lambda _: "A")
    with pytest.raises(InputError, match="Row 1"):
        await matching(service.model()).generate_and_score(["fine", prompt])
    assert not service.requests
