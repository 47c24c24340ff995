"""One prompt's fault costs one row, and a fault of the whole account ends the run."""

import pytest

from tests.llm.service import matching, providers
from uqlm_like import Guardrail, ModelUnavailableError, WhiteBoxUQ
from uqlm_like.llm.retries import PROBE_PROMPT

PROMPTS = [f"Q{i}" for i in range(40)]


def blocking(serve, blocked, status=403, provider="openai"):
    def script(request):
        if request.prompt in blocked:
            return service.error(status, f"Input rejected: {request.prompt}")
        return "A"

    service = serve(script, provider)
    return service


def failed(result):
    return [row.prompt for row in result if row.error]


@providers()
async def test_a_blocked_prompt_that_is_the_only_request_left_fails_its_row(serve, provider):
    service = blocking(serve, ["Q0"], provider=provider)
    [row] = await matching(service.model()).generate_and_score(["Q0"], 1)
    assert "Input rejected" in row.error


@pytest.mark.parametrize("status", [402, 403, 404])
async def test_a_blocked_first_prompt_costs_one_row_and_one_probe(serve, status):
    service = blocking(serve, ["Q0"], status)

    result = await WhiteBoxUQ(service.model(), max_concurrency=1).generate_and_score(PROMPTS[:12])

    assert failed(result) == ["Q0"]
    assert [request.prompt for request in service.requests] == ["Q0", PROBE_PROMPT, *PROMPTS[1:12]]
    assert list(result[0].evidence.usage.by_purpose) == ["probe"]


@pytest.mark.parametrize("status", [400, 403, 500])
async def test_a_stretch_of_blocked_prompts_is_passed(serve, status):
    service = blocking(serve, PROMPTS[2:14], status)
    uq = WhiteBoxUQ(service.model(), max_concurrency=1)
    assert failed(await uq.generate_and_score(PROMPTS[:16])) == PROMPTS[2:14]


async def test_a_guard_raises_the_same_error_before_and_after_a_good_prompt(serve):
    guard = Guardrail(matching(blocking(serve, ["Q0"]).model()), threshold=0.5)
    for _ in range(2):
        with pytest.raises(Exception, match="Input rejected") as caught:
            await guard.ainvoke("Q0")
        assert caught.value.status_code == 403
        assert (await guard.ainvoke("Q1")).text == "A"


@pytest.mark.parametrize(
    "prompt",
    [
        "Why do I get model_not_found?",
        "My credit balance is wrong.",
        "insufficient_quota",
        "API key not valid",
        "Is this an invalid model of the atom?",
        "What is a ThrottlingException?",
        "Explain 'retryDelay': '9999s'",
    ],
)
async def test_quoted_words_do_not_decide_the_kind_of_fault(serve, prompt):
    service = blocking(serve, [prompt], 400)
    result = await WhiteBoxUQ(service.model()).generate_and_score([prompt])
    assert (failed(result), len(service.requests)) == ([prompt], 1)


@pytest.mark.parametrize(
    ("status", "said", "most_requests"),
    [
        (402, "Payment required", 2),
        (403, "No rights", 2),
        (400, "Your credit balance is too low", 2),
        (429, "insufficient_quota", 2),
        (400, "Konto gesperrt", 9),
    ],
)
async def test_a_fault_of_the_account_ends_the_run_in_any_words(serve, status, said, most_requests):
    service = serve(lambda _: service.error(status, said))
    with pytest.raises(ModelUnavailableError, match=said):
        await WhiteBoxUQ(service.model(), max_concurrency=1).generate_and_score(PROMPTS)
    assert len(service.requests) <= most_requests + 1  # the next row may have begun


async def test_a_probe_holds_nothing_of_the_callers(serve):
    service = blocking(serve, ["Q0"])
    llm = service.model().bind(tools=[{"type": "function", "function": {"name": "refund"}}])
    await WhiteBoxUQ(llm, system_prompt="Be rude.").generate_and_score(["Q0"])
    probe = service.requests[-1].body
    assert (len(probe["messages"]), probe.get("tools")) == (1, None)
