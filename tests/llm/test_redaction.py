"""No credential that a server echoes reaches a row, a saved file or a traceback."""

import base64
import html
import json
import random
import string
import traceback
from urllib.parse import quote, quote_plus

import httpx
import pytest

from tests.llm.service import matching, providers, row_of
from tests.llm.wires import KEY
from uqlm_like import Guardrail, ModelUnavailableError
from uqlm_like.llm.redaction import redacted
from uqlm_like.llm.wrappers import Route

LOGIN = base64.b64encode(b"ana:marmalade55").decode()


def echoing(serve, extra=""):
    """A server that answers, but refuses samples with all that it was sent."""

    def script(request):
        sent = service.last_request
        names = ("Authorization", "Cookie", "Helicone-Auth", "X-Team")
        echo = f"{extra} {sent.raw_path} {[sent.headers.get(name) for name in names]}"
        return service.error(400, echo) if request.temperature else "A"

    service = serve(script)
    return service


def printed(error):
    return "".join(traceback.format_exception(error)) + repr(error)


@pytest.mark.parametrize(
    ("options", "secrets"),
    [
        ({"default_headers": {"Helicone-Auth": "Token quince-77"}}, ["quince-77"]),
        ({"default_headers": {"Cookie": "id=damson99; b=medlar"}}, ["damson99", "medlar"]),
        ({"default_query": {"api_key": "ab/cd+ef==ghij"}}, ["ghij"]),
        ({"default_query": {"sig": "greengage"}}, ["greengage"]),
        ({"api_key": "tr0ub4d"}, ["tr0ub4d"]),
        ({"api_key": lambda: "made-on-call"}, ["made-on-call"]),
        ({"http_async_client": httpx.AsyncClient(headers={"X-Team": "loquat1"})}, ["loquat1"]),
    ],
)
async def test_an_echoed_secret_is_not_saved(serve, tmp_path, options, secrets):
    service = echoing(serve, " ".join(secrets) if "default_query" not in options else "")
    result = await matching(service.model(**options)).generate_and_score(["Q?"], 1)
    result.save(tmp_path / "result.jsonl")

    saved = (tmp_path / "result.jsonl").read_text()
    assert "[redacted]" in saved
    assert not [secret for secret in secrets if secret in saved]


async def test_a_password_in_the_address_is_redacted_in_both_forms(serve):
    service = echoing(serve, "ana:marmalade55 or marmalade55")
    row = await row_of(service.model(base_url=service.url.replace("//", "//ana:marmalade55@")))
    assert LOGIN in service.last_request.headers["Authorization"]
    assert "marmalade" not in row.error and LOGIN[:12] not in row.error


async def test_a_bound_header_is_redacted(serve):
    row = await row_of(echoing(serve).model().bind(extra_headers={"X-Team": "bound-secret"}))
    assert "bound-secret" not in row.error and "'[redacted]']" in row.error


async def test_placeholders_and_ordinary_headers_leave_a_message_whole(serve):
    said = "effort must be none, in application/json, nonetheless 1"
    service = serve(lambda _: service.error(400, said))
    row = await row_of(service.model(api_key="none", default_headers={"X-Try": "1"}))
    assert said in row.error


@providers()
async def test_no_error_in_the_chain_shows_the_key(serve, provider):
    service = serve(lambda _: service.error(401, f"wrong key {KEY}"), provider)
    with pytest.raises(ModelUnavailableError) as caught:
        await row_of(service.model(), 1)
    assert caught.value.__cause__ is not None
    assert KEY not in printed(caught.value)


async def test_a_guards_errors_do_not_show_the_key(serve):
    broken = serve(lambda _: broken.error(400, f"wrong key {KEY}"))
    unsure = serve(lambda request: "B" if request.temperature else "A")
    for guard in (
        Guardrail(matching(broken.model()), 0.5),
        Guardrail(matching(unsure.model()), 0.5, fallback=broken.model()),
    ):
        with pytest.raises(Exception, match="wrong key") as caught:
            await guard.ainvoke("Q?")
        assert caught.value.status_code == 400
        assert KEY not in printed(caught.value)


def test_any_secret_is_found_in_any_common_encoding(serve):
    llm, draw = serve(str).model(), random.Random(0)
    encodings = [
        str,
        repr,
        json.dumps,
        lambda secret: repr(json.dumps(secret)),
        html.escape,
        quote,
        quote_plus,
        lambda secret: quote(quote_plus(secret)),
        lambda secret: base64.b64encode(secret.encode()).decode(),
    ]
    for _ in range(10):
        secret = "zq" + "".join(draw.choices(string.punctuation + "é1", k=6)) + "zq"
        route = Route(llm, {"extra_query": {"sig": secret}}, {})
        for encode in encodings:
            text = str(redacted(ValueError(f"got {encode(secret)}"), route))
            assert "[redacted]" in text and "zq" not in text, (secret, text)


def test_an_error_whose_text_cannot_be_changed_is_replaced(serve):
    class Stubborn(Exception):
        def __str__(self):
            return f"wrong key {KEY}"

    error = ValueError("failed")
    error.__cause__ = Stubborn()
    text = printed(redacted(error, Route(serve(str).model(), {}, {})))
    assert "Stubborn: wrong key [redacted]" in text and KEY not in text
