"""`--peer`, against a server with a model that is sure of wrong sums, and one that knows better."""

import json
import re
import sys

import pandas as pd
import pytest

from tests.peers.models import row_of, saying
from tests.support.server import Server, completion, failure, prompt_of
from uqlm_like.cli.main import main


def reply(body):
    number = int(re.findall(r"\d+", prompt_of(body))[0])
    if body["model"] == "broken":
        return failure(400, "no thanks")
    return completion(body, str(number + 1000 * (number % 2) * (body["model"] == "sure")))


@pytest.fixture
def server():
    with Server(reply) as running:
        yield running


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path, fake_nli):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["uqlm-like", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or 0, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return run


def models(server):
    return f"--model openai:sure --base-url {server.url} --peer openai:wise"


def write_sums(path, count):
    rows = [{"question": f"What is {n} + 0?", "answers": [str(n)]} for n in range(count)]
    path.write_text("\n".join(map(json.dumps, rows)))


def test_ask_shows_who_said_what(cli, server):
    status, out = cli(f"ask 7+0? {models(server)} --samples 3")
    assert status == 0
    assert out.splitlines() == [
        "Answer:     1007",
        "Confidence: 0.44",
        "",
        "Peers:",
        "  wise disagrees: 7",
        "",
        "Meanings among 3 samples and the peers (* is the answer's):",
        "  75% ########   * 1007",
        "  25% ##           7 (wise)",
    ]


def test_a_peer_may_have_another_server(cli, server):
    with Server(reply) as other:
        cli(f"ask 7+0? {models(server)} --peer-base-url {other.url} --samples 0")
    assert [[body["model"] for body in s.bodies] for s in (server, other)] == [["sure"], ["wise"]]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_score_counts_asks_and_reads_its_own_output(cli, server, tmp_path, suffix):
    write_sums(tmp_path / "sums.jsonl", 4)
    command = f"score sums.jsonl -o out.{suffix} {models(server)} --samples 0"
    assert "Requests:   8\n            4 of them to peers" in cli(f"{command} --dry-run")[1]
    status, out = cli(command)
    assert (status, "'wise' agrees 2, disagrees 2" in out) == (0, True)
    assert "Requests:   0" in cli(f"{command} --dry-run")[1]
    assert cli(f"score out.{suffix} -o again.jsonl")[0] == 0
    again = pd.read_json("again.jsonl", lines=True)
    assert list(again["confidence"]) == [1, 0, 1, 0]
    assert list(again["peer_responses"]) == [["0"], ["1"], ["2"], ["3"]]
    assert len(server.bodies) == 8


def test_score_takes_peers_from_columns_and_from_a_server(cli, server, tmp_path):
    (tmp_path / "in.csv").write_text("prompt,response,old\n1+0?,1,1\n2+0?,2,3\n3+0?,3,\n")
    peer = f"--peer openai:wise --peer-base-url {server.url}"
    status, out = cli(f"score in.csv -o out.csv --peer-column old {peer}")
    rows = pd.read_csv("out.csv")
    assert (status, list(rows["confidence"])) == (1, [1, 0.5, 0.5])
    assert "the peer 'old' failed: its answer is missing" in out


def test_score_tries_a_failed_peer_again(cli, server, tmp_path):
    write_sums(tmp_path / "sums.jsonl", 2)
    command = f"score sums.jsonl -o out.csv {models(server)} --peer openai:broken"
    status, out = cli(command)
    assert (status, "no thanks" in out, "tries the failed requests again" in out) == (1, True, True)
    server.handle, server.bodies = lambda body: completion(body, "0"), []
    assert cli(command)[0] == 0
    assert [body["model"] for body in server.bodies] == ["broken"] * 2


def test_evaluate_recommends_the_peer(cli, server, tmp_path):
    write_sums(tmp_path / "sums.jsonl", 60)
    options = "--scorers exact_match --samples 4 --shots 0"
    status, out = cli(f"evaluate sums.jsonl -o report {models(server)} {options}")
    out = " ".join(out.split())
    assert status == 0
    assert "Use peer_agreement: AUROC 1.000" in out
    assert "A peer is the better buy. With 2 samples, AUROC is 0.500." in out
    again = cli("evaluate sums.jsonl -o again --evidence report/evidence.jsonl")[1]
    assert "A peer is the better buy." in again


async def test_the_notebook_view_names_peers_and_escapes_their_words():
    peers = saying("<i>a</i>", "<script>x</script>"), saying("b", "I don't know.")
    html = (await row_of(saying("own", "Lima"), *peers))._repr_html_()
    assert "<b>&lt;i&gt;a&lt;/i&gt;</b> disagrees" in html
    assert "<b>b</b> declined" in html
    assert "<script>" not in html
