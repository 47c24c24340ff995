"""Models are loaded ahead of the first call, at pinned revisions, and then need no network."""

import os
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.support.fakes import SMALL_LM, answering
from uqlm_like import BlackBoxUQ, GroundedUQ, Guardrail, LocalChatModel, WhiteBoxUQ, settings
from uqlm_like.cli.main import app
from uqlm_like.guardrail.middleware import GuardrailMiddleware
from uqlm_like.local import loading
from uqlm_like.local.chat import DEFAULT_MODEL
from uqlm_like.local.revisions import PINNED, source_of


def test_every_default_model_is_pinned_to_a_commit():
    defaults = [v for name, v in vars(settings).items() if re.fullmatch("DEFAULT_.*MODEL", name)]
    for name in (*defaults, DEFAULT_MODEL):
        assert re.fullmatch("[0-9a-f]{40}", source_of(name)[1])


def test_any_model_can_be_pinned_and_a_folder_is_left_alone(tmp_path):
    (folder := tmp_path / "nli@home").mkdir()
    assert source_of(f"{DEFAULT_MODEL}@main") == (DEFAULT_MODEL, "main")
    assert source_of("org/model") == ("org/model", None)
    assert source_of(str(folder)) == (str(folder), None)


@pytest.mark.parametrize(
    ("build", "needs_nli"),
    [
        (lambda llm: GroundedUQ(), True),
        (lambda llm: BlackBoxUQ(llm, ["entailment"], labels=["A", "B"]), True),
        (lambda llm: BlackBoxUQ(llm, ["entailment"], nli=llm), False),
        (lambda llm: Guardrail(WhiteBoxUQ(llm), 0.5), False),
        (lambda llm: Guardrail(WhiteBoxUQ(llm), 0.5, fallback=lambda _: "B"), False),
        (lambda llm: Guardrail(WhiteBoxUQ(llm), 0.5, fallback=Guardrail(GroundedUQ(llm), 0)), True),
        (lambda llm: GuardrailMiddleware(WhiteBoxUQ(), 0.5), True),
    ],
)
async def test_warm_up_loads_what_a_call_can_need_and_sends_no_request(fake_nli, build, needs_nli):
    llm = answering("A")
    build(llm).warm_up()
    assert bool(fake_nli) == needs_nli
    fake_nli.clear()
    await build(llm).awarm_up()
    assert (bool(fake_nli), llm.calls) == (needs_nli, [])


@pytest.mark.real_models
def test_a_local_chat_model_is_loaded_too():
    Guardrail(WhiteBoxUQ(), 0.5, llm=LocalChatModel(SMALL_LM).with_retry()).warm_up()
    assert SMALL_LM in loading.loaded_names()


OFFLINE = """
from uqlm_like import BlackBoxUQ, InputError
print(BlackBoxUQ().score_sync("Who won?", "The red team", ["The reds", "Blue"])[0].error)
try:
    BlackBoxUQ(nli_model_name="nobody/nothing").warm_up()
except InputError as error:
    print(error)
"""


@pytest.mark.real_models
def test_after_the_command_the_default_scorers_work_offline():
    printed = CliRunner().invoke(app, ["warm-up"]).output
    assert f"{settings.DEFAULT_NLI_MODEL} at {PINNED[settings.DEFAULT_NLI_MODEL]}" in printed
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    lines = subprocess.check_output([sys.executable, "-c", OFFLINE], env=environment, text=True)
    assert lines.startswith("None\nCannot load the model 'nobody/nothing'. HF_HUB_OFFLINE is set")
