"""LangChain's own tests for chat models.

Skipped for both: images, audio and PDFs, whose tests download their files; recorded timings; and
setup from the environment or from JSON, which neither offers. `LocalChatModel` also has no tools,
no structured output and no choice of model for a call.
"""

import json

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

from tests.guardrail.models import call, replying, voting
from tests.support.fakes import SMALL_LM
from tests.support.server import Server, prompt_of
from uqlm_like import Guardrail, LocalChatModel

EXPECTS_ONE_RUN = pytest.mark.xfail(
    reason="It counts one model run, and a guard's requests are traced as child runs.",
    raises=pytest.RaisesExc(AssertionError, match="on_chat_model_start to be called once"),
    strict=True,
)
SCHEMAS = pytest.mark.parametrize("schema_type", ["pydantic", "typeddict", "json_schema"])


def obliging(body, _sample):
    """Fills in whatever tool or schema the request offers."""

    def filled(schema):
        values = {"integer": 3, "string": prompt_of(body)}
        fields = schema.get("properties", {}).items()
        return {name: values.get(field.get("type"), "x") for name, field in fields}

    if body.get("tools") and body["messages"][-1]["role"] != "tool":
        function = body["tools"][0]["function"]
        return call(function["name"], **filled(function["parameters"]))
    return json.dumps({"setup": "Why?", "punchline": "So."}) if "response_format" in body else "Hi."


class ForGuardrail:
    chat_model_class = Guardrail
    chat_model_params = None
    supports_anthropic_inputs = True
    supports_json_mode = True
    model_override_value = "other-model"

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _serve(cls):
        with Server(replying(obliging)) as server:
            cls.chat_model_params = {"uq": voting(server.chat_openai()), "threshold": 1.0}
            yield

    @property
    def standard_chat_model_params(self):
        """Keys, timeouts and retries belong to the guarded model and the quantifier."""
        return {"max_tokens": 100, "stop": []}


class ForLocalChatModel:
    chat_model_class = LocalChatModel
    supports_model_override = False

    @property
    def chat_model_params(self):
        return {"model": SMALL_LM}

    @property
    def standard_chat_model_params(self):
        """It has no server, and so no key, timeout or retries."""
        return {"temperature": 0, "max_tokens": 3, "stop": []}


class TestGuardrailUnit(ForGuardrail, ChatModelUnitTests):
    pass


class TestGuardrailIntegration(ForGuardrail, ChatModelIntegrationTests):
    @EXPECTS_ONE_RUN
    @SCHEMAS
    def test_structured_output(self, model, schema_type):
        super().test_structured_output(model, schema_type)

    @EXPECTS_ONE_RUN
    @SCHEMAS
    async def test_structured_output_async(self, model, schema_type):
        await super().test_structured_output_async(model, schema_type)


class TestLocalChatModelUnit(ForLocalChatModel, ChatModelUnitTests):
    pass


@pytest.mark.real_models
class TestLocalChatModelIntegration(ForLocalChatModel, ChatModelIntegrationTests):
    @property
    def chat_model_params(self):
        return {"model": SMALL_LM, "max_tokens": 3}
