import json
import sys
from typing import NamedTuple

import pytest

from tests.support.server import Server, completion, prompt_of
from uqlm_like.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def reply(body):
    """The answer names its prompt. Of "q7", the first 7 % 5 samples disagree with it."""
    prompt = prompt_of(body)
    if not body.get("temperature"):
        return completion(body, f"to {prompt[:50]}")
    wrong = int(prompt[1:]) % 5 if prompt[1:].isdigit() else 0
    count = body.get("n") or 1
    return completion(body, ["other" if i < wrong else f"to {prompt[:50]}" for i in range(count)])


def confidence_of(number):
    return 1 - number % 5 / 5


def write_prompts(path, numbers):
    path.write_text("id,prompt\n" + "".join(f"{n:04},q{n}\n" for n in numbers))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def assert_scored(path, numbers):
    found = [(row["id"], row["response"], row["confidence"]) for row in read_lines(path)]
    assert found == [(f"{n:04}", f"to q{n}", pytest.approx(confidence_of(n))) for n in numbers]


def model_options(server):
    return ["--model", "openai:m", "--base-url", f"{server.url}/v1", "--scorers", "exact_match"]


@pytest.fixture
def server():
    with Server(reply) as running:
        yield running


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs `uqlm-like score` in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["uqlm-like", "score", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code or 0, *capsys.readouterr())

    return run
