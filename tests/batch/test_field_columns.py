"""The fields of JSON answers in the output of `uqlm-like score`."""

import csv
import json

import openpyxl
import pyarrow.parquet as pq
import pytest

from tests.batch.conftest import read_lines

ANSWER = {"vendor": "=Acme", "items": [{"price": 2.5}]}
OTHER = {"vendor": "=Acme", "items": [{"price": 25}]}


@pytest.fixture
def answers(tmp_path):
    given = [
        {"response": json.dumps(ANSWER), "samples": list(map(json.dumps, [OTHER] * 3 + [ANSWER]))},
        {"response": "4", "samples": ["4"] * 4},
    ]
    path = tmp_path / "answers.jsonl"
    path.write_text("".join(json.dumps({"prompt": "Extract."} | row) + "\n" for row in given))
    return path


def read_rows(path):
    if path.suffix == ".jsonl":
        return read_lines(path)
    if path.suffix == ".parquet":
        rows = pq.read_table(path).to_pylist()
        for field in rows[0]["fields"]:
            field["value"] = json.loads(field["value"])
            field["alternatives"] = list(map(json.loads, field["alternatives"]))
        return rows
    if path.suffix == ".csv":
        rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
    else:
        header, *lines = openpyxl.load_workbook(path).active.values
        rows = [dict(zip(header, line, strict=True)) for line in lines]
    return [row | {"fields": json.loads(row["fields"] or "null")} for row in rows]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
def test_each_format_has_the_fields(cli, answers, tmp_path, suffix):
    outcome = cli(answers, "-o", f"out.{suffix}")
    first, second = read_rows(tmp_path / f"out.{suffix}")
    assert outcome.status == 0 and "1  items[*].price" in outcome.out
    assert (float(first["confidence"]), first["weakest_field"]) == (0.25, "items[0].price")
    assert [
        (f["path"], f["value"], f["confidence"], f["alternatives"]) for f in first["fields"]
    ] == [
        ("vendor", "=Acme", 1, []),
        ("items[0].price", 2.5, 0.25, [25]),
    ]
    assert not second["weakest_field"] and second["fields"] is None


def test_naming_a_field_rescores_what_the_checkpoint_has(cli, answers, tmp_path):
    cli(answers, "-o", "out.jsonl")
    assert "fields changed" in cli(answers, "-o", "out.jsonl", "--field", "vendor").err
    assert cli(answers, "-o", "out.jsonl", "--field", "vendor", "--update").status == 0
    assert read_lines(tmp_path / "out.jsonl")[0]["confidence"] == 1
    assert "is not a path" in cli(answers, "-o", "other.jsonl", "--field", "a..b").err
