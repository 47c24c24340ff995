import sys

import pytest

from tests.support.fakes import SMALL_LM
from tests.support.server import Server, completion, failure
from uqlm_like.cli.main import main


@pytest.fixture
def ask(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["uqlm-like", "ask", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.mark.real_models
def test_ask_shows_the_answer_and_the_competing_meanings(ask):
    samples = ["Rome", "It is Rome.", "Rome", "Milan\x1b[2J"]
    with Server(lambda body: completion(body, samples if body.get("n") else "Rome")) as server:
        options = ["--model", "openai:any", "--base-url", f"{server.url}/v1", "--samples", "4"]
        status, out, _ = ask(
            "What is the capital of Italy?", *options, "--scorers", "semantic_sets_confidence"
        )
    assert status == 0
    assert out.splitlines() == [
        "Answer:     Rome",
        "Confidence: 0.67",
        "",
        "Meanings among 4 samples (* is the answer's):",
        "  75% ########   * Rome",
        "  25% ##           Milan[2J",
    ]


@pytest.mark.real_models
def test_ask_runs_a_local_model(ask):
    options = ["--model", f"hf:{SMALL_LM}", "--scorers", "perplexity", "--max-tokens", "12"]
    status, out, _ = ask("What is the capital of France?", *options)
    assert (status, "Paris" in out) == (0, True)


@pytest.mark.parametrize(("reply", "status"), [(400, 1), (401, 2)])
def test_the_exit_status_tells_of_failure(ask, reply, status):
    with Server(lambda _: failure(reply, "no thanks")) as server:
        options = ["--model", "openai:any", "--base-url", server.url, "--scorers", "exact_match"]
        ended, _, errors = ask("Q?", *options)
    assert (ended, "no thanks" in errors, "Traceback" in errors) == (status, True, False)


def test_a_model_without_a_provider_is_explained(ask):
    status, _, errors = ask("Q?", "--model", "gpt-4o")
    assert (status, "openai:NAME" in errors) == (2, True)
