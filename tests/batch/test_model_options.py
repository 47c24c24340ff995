"""All three commands against a model that gives logprobs only while it does not reason."""

import sys

import pytest
from typer.testing import CliRunner

from tests.batch.conftest import Outcome, read_lines, reply
from tests.support.server import completion, failure
from uqlm_like import __version__
from uqlm_like.cli.main import app, main
from uqlm_like.evaluation import report

NO_REASONING = ("--model-option", "reasoning_effort=none")
COMMANDS = {
    "ask": ("ask", "q1"),
    "score": ("score", "in.csv", "-o", "out.jsonl"),
    "evaluate": ("evaluate", "in.csv", "--shots", "0"),
}


def reasoner(body):
    for name in ("temperature", "logprobs"):
        if name in body and body.get("reasoning_effort") != "none":
            return failure(
                400, f"Unsupported parameter: '{name}' is not supported with this model."
            )
    return completion(body, "1") if "Given answer" in str(body) else reply(body)


@pytest.fixture
def run(server, monkeypatch, capsys, tmp_path):
    server.handle = reasoner
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(report, "_drawings", lambda _: {})
    (tmp_path / "in.csv").write_text("question,answers\nq1,to q1\nq2,other\n")

    def command(*arguments):
        server.bodies.clear()
        model = ["--model", "openai:m", "--base-url", f"{server.url}/v1"]
        options = [*model, "--scorers", "min_probability"]
        monkeypatch.setattr(sys, "argv", ["uqlm-like", *arguments, *options])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code or 0, *capsys.readouterr())

    return command


@pytest.mark.parametrize("command", COMMANDS)
def test_the_error_suggests_the_option_that_then_works(run, server, command):
    refusal = run(*COMMANDS[command])
    assert (refusal.status, " ".join(NO_REASONING) in refusal.err) == (2, True)
    outcome = run(*COMMANDS[command], *NO_REASONING)
    assert outcome.status == 0, outcome.err
    assert {body["reasoning_effort"] for body in server.bodies} == {"none"}


def test_values_are_json_or_text_and_belong_to_the_job(run, server, tmp_path):
    more = ("--model-option", 'extra_body={"top_k": 5}', "--max-tokens", "9", *NO_REASONING)
    assert run(*COMMANDS["score"], *more, "--model-option", "top-p=0.9").status == 0
    assert {(b["top_k"], b["top_p"], b["max_tokens"]) for b in server.bodies} == {(5, 0.9, 9)}
    assert [row["greedy"] for row in read_lines(tmp_path / "out.jsonl")] == [True, True]
    changed = run(*COMMANDS["score"], *more, "--model-option", "top_p=0.5")
    assert (changed.status, "top_p" in changed.err, server.bodies) == (2, True, [])


def test_a_judge_has_options_of_its_own(run, server):
    judge = ("--judge", "openai:j", "--judge-base-url", f"{server.url}/v1")
    run(*COMMANDS["evaluate"], *NO_REASONING, *judge, "--judge-option", "reasoning_effort=low")
    efforts = {(body["model"], body["reasoning_effort"]) for body in server.bodies}
    assert efforts == {("m", "none"), ("j", "low")}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("reasoning_effort", "NAME=VALUE"),
        ("reasoning_efort=none", "Did you mean 'reasoning_effort'"),
        ("temperature=0.7", "for each request"),
        ("extra_body={top_k: 5}", "not JSON"),
        ("top_p=high", "top_p"),
        ("base_url=elsewhere", "given twice"),
    ],
)
def test_a_bad_option_costs_nothing(run, server, setting, cause):
    status, _, err = run(*COMMANDS["ask"], "--model-option", setting)
    assert (status, cause in err, server.bodies) == (2, True, []), err


def test_version():
    outcome = CliRunner().invoke(app, ["--version"])
    assert (outcome.exit_code, outcome.stdout) == (0, f"uqlm-like {__version__}\n")
