import csv
import json

import pytest

from tests.batch.conftest import read_lines
from tests.support.server import Server, completion

POLICY = ["Shipping costs five dollars.", "Returns are accepted for thirty days."]
ANSWERS = ["Returns are accepted for thirty days.", "Returns are accepted for ever."]

pytestmark = pytest.mark.usefixtures("fake_nli")


def write(path, **columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.mark.parametrize(
    "cell",
    [
        json.dumps(POLICY),
        repr(POLICY),
        " ".join(POLICY),
        json.dumps([{"page_content": text, "metadata": {"page": 1}} for text in POLICY]),
    ],
)
def test_logged_answers_with_documents_need_no_option(cli, tmp_path, cell):
    logs = write(tmp_path / "in.csv", question=["Q?"] * 2, response=ANSWERS, contexts=[cell] * 2)
    outcome = cli(logs, "-o", "out.jsonl")
    assert outcome.status == 0
    assert "documents from 'contexts'" in outcome.err
    assert [row["groundedness"] for row in read_lines(tmp_path / "out.jsonl")] == [1, 0]


def test_a_row_without_documents_fails_alone(cli, tmp_path):
    logs = write(tmp_path / "in.csv", response=ANSWERS[:1] * 2, documents=[POLICY[1], ""])
    assert cli(logs, "-o", "out.jsonl").status == 1
    first, second = read_lines(tmp_path / "out.jsonl")
    assert (first["confidence"], second["confidence"]) == (1, None)
    assert "no source" in second["error"]


def test_a_context_beside_samples_is_read_only_on_request(cli, tmp_path):
    columns = {"response": ["Paris"], "samples": ['["Paris", "Paris"]'], "context": ["It is Rome."]}
    logs = write(tmp_path / "in.csv", **columns)
    assert cli(logs, "-o", "usual.jsonl").status == 0
    assert "groundedness" not in read_lines(tmp_path / "usual.jsonl")[0]
    assert cli(logs, "-o", "both.jsonl", "--scorers", "exact_match,groundedness").status == 0
    assert read_lines(tmp_path / "both.jsonl")[0]["confidence"] == 0.5
    unread = cli(logs, "-o", "x.jsonl", "--scorers", "exact_match", "--documents-column", "context")
    assert (unread.status, "No scorer reads" in unread.err) == (2, True)


def test_another_column_of_documents_is_another_job(cli, tmp_path):
    logs = write(tmp_path / "in.csv", response=ANSWERS[:1], old=POLICY[:1], new=POLICY[1:])
    assert cli(logs, "-o", "out.jsonl", "--documents-column", "old").status == 0
    assert cli(logs, "-o", "out.jsonl", "--documents-column", "new").status == 2
    assert cli(logs, "-o", "out.jsonl", "--documents-column", "new", "--update").status == 0
    assert read_lines(tmp_path / "out.jsonl")[0]["confidence"] == 1


def test_new_answers_take_one_request_each(cli, tmp_path):
    prompts = write(tmp_path / "in.csv", prompt=["Q?"], policy=[json.dumps(POLICY)])
    with Server(lambda body: completion(body, ANSWERS[0])) as server:
        model = ["--model", "openai:m", "--base-url", f"{server.url}/v1"]
        assert cli(prompts, "-o", "out.jsonl", "--documents-column", "policy", *model).status == 0
        assert len(server.bodies) == 1
    assert read_lines(tmp_path / "out.jsonl")[0]["groundedness"] == 1
