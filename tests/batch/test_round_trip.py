"""What the package wrote, it reads back whole."""

import json
import random

import openpyxl
import pandas as pd
import pytest

from tests.batch.conftest import model_options, read_lines
from tests.batch.test_score import GIVEN, write_lines
from tests.batch.test_writers import write
from tests.support.fakes import logprobs_for
from tests.support.server import completion, prompt_of
from uqlm_like import InputError
from uqlm_like.batch.cells import read_list
from uqlm_like.batch.conversations import conversation_in
from uqlm_like.batch.readers import read_table
from uqlm_like.evaluation.folder import OutputFolder
from uqlm_like.evaluation.questions import Question, read_questions

FORMATS = ["jsonl", "csv", "parquet", "xlsx"]
PIECES = [
    *"'\"=+-@,;|\t\r\n \\[]{}\x00\x1b\u2028é😀_a1",
    *("\r\n", ", ", "''", "_x001B", "_x005F_", "x005F_", "#N/A", "NA", "```", "prompt", "0042"),
]
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "q1"}]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("extension", FORMATS)
def test_random_tables_read_back_whole(tmp_path, extension, seed):
    draw = random.Random(seed)

    def text(long=0.01):
        said = "".join(draw.choices(PIECES, k=draw.randint(1, 6)))
        return said * (40_000 // len(said)) if draw.random() < long else said

    def conversation():
        return [{"role": role, "content": text()} for role in ("system", "user")]

    names = list(dict.fromkeys(text(long=0) + "n" for _ in range(4)))
    rows = [
        [*(text() for _ in names), text(), conversation(), [text(), "", text()], 0.5]
        for _ in range(25)
    ]
    columns = [*names, "prompt", "messages", "sampled_responses", "confidence"]
    table = read_table(write(tmp_path / f"out.{extension}", columns, rows))
    assert (list(table.columns), table.warnings) == (columns, ())
    for row, expected in zip(table, rows, strict=True):
        *texts, messages, samples, confidence = row.values()
        assert [
            *texts,
            conversation_in(messages),
            read_list(samples),
            float(confidence),
        ] == expected


def test_a_long_prompt_in_a_workbook_is_sent_whole(cli, server, tmp_path):
    prompt = "x" * 40_000 + " Which fjord?"
    write_lines(tmp_path / "in.jsonl", [{"prompt": prompt}])
    cli("in.jsonl", "-o", "first.xlsx", *model_options(server))
    server.bodies.clear()
    assert cli("first.xlsx", "-o", "out.csv", "--new-answers", *model_options(server)).status == 0
    assert {prompt_of(body) for body in server.bodies} == {prompt}


@pytest.mark.parametrize("extension", FORMATS)
def test_long_answers_and_logprobs_score_the_same_again(cli, tmp_path, extension):
    long = "fjord " * 6000
    rows = [
        {"response": long + "a", "samples": [long + "a", long + "b"]},
        {"response": "a", "samples": ["a"], "logprobs": {"content": logprobs_for("a", 0.3)}},
    ]
    write_lines(tmp_path / "in.jsonl", rows)
    scorers = ("--scorers", "exact_match,min_probability")
    cli("in.jsonl", "-o", f"first.{extension}", *scorers)
    cli(f"first.{extension}", "-o", "out.jsonl", *scorers)
    first, second = read_lines(tmp_path / "out.jsonl")
    assert (first["response"], first["exact_match"]) == (long + "a", 0.5)
    assert second["min_probability"] == pytest.approx(0.3)


def test_only_a_column_after_full_cells_is_a_continuation(tmp_path):
    def saved(*rows):
        book = openpyxl.Workbook()
        for row in [["prompt", "prompt (2)"], *rows]:
            book.active.append(row)
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    assert list(read_table(saved(["a", "b"]))) == [{"prompt": "a", "prompt (2)": "b"}]
    with pytest.raises(InputError, match="in row 3 that cell is not full"):
        read_table(saved(["x" * 32_767, "y"], ["edited", "y"]))


@pytest.mark.parametrize("column", ["prompt", "question"])
@pytest.mark.parametrize("extension", FORMATS)
def test_messages_stay_messages(cli, server, tmp_path, extension, column):
    write_lines(tmp_path / "in.jsonl", [{column: MESSAGES}, {column: '[{"role": "cook"}]'}])
    cli("in.jsonl", "-o", f"first.{extension}", *model_options(server))
    server.bodies.clear()
    cli(f"first.{extension}", "-o", "out.jsonl", "--new-answers", *model_options(server))
    sent = {json.dumps(body["messages"], sort_keys=True) for body in server.bodies}
    expected = [MESSAGES, [{"role": "user", "content": '[{"role": "cook"}]'}]]
    assert sent == {json.dumps(messages, sort_keys=True) for messages in expected}


@pytest.mark.parametrize("kept", [None, ["response", "sampled_responses"]])
def test_the_guard_comes_off_after_pandas_dropped_columns(cli, tmp_path, kept):
    write_lines(tmp_path / "in.jsonl", [{"response": "-x + 2", "samples": ["-x + 2"]}])
    cli("in.jsonl", "-o", "first.csv", "--scorers", "exact_match")
    frame = pd.read_csv("first.csv").dropna(axis="columns", how="all")
    frame.to_csv("fewer.csv", columns=kept)
    outcome = cli("fewer.csv", *GIVEN)
    [row] = read_lines(tmp_path / "out.jsonl")
    assert (row["response"], row["confidence"]) == ("-x + 2", 1)
    assert ("formula guard" in outcome.err) is bool(kept)


def test_a_quotation_in_anothers_file_is_no_guard(tmp_path):
    (tmp_path / "in.csv").write_text("prompt\n'-ing' is what?\n'Tis the season?\n")
    table = read_table(tmp_path / "in.csv")
    assert [row["prompt"] for row in table] == ["'-ing' is what?", "'Tis the season?"]
    assert "(line 2) is taken for a quotation mark" in table.warnings[0]


def test_headers_are_unguarded(cli, server, tmp_path):
    names = ["=total", "+/- margin", "@text"]
    write_lines(tmp_path / "0.jsonl", [dict.fromkeys(names, "q1")])
    for source, output in [("0.jsonl", "1.csv"), ("1.csv", "2.csv")]:
        options = ("--column", "@text", "--new-answers", *model_options(server))
        assert cli(source, "-o", output, *options).status == 0
        assert list(read_table(output).columns[:3]) == names


def test_graded_questions_are_read_as_they_were_given(tmp_path):
    class Answered:
        response = "-0"

    asked = [Question("-0 + x = 0. What is -x?", ("0",)), Question("'+' or '-'?", ("1",))]
    OutputFolder(tmp_path).write_graded([Answered] * 2, asked, [True, False])
    assert read_questions(tmp_path / "graded.csv") == asked


@pytest.mark.parametrize("extension", FORMATS)
def test_an_answer_that_was_cut_off_stays_so(cli, server, tmp_path, extension):
    def cut_off(body):
        answer = completion(body, "Sogne")
        answer["choices"][0]["finish_reason"] = "length" if prompt_of(body) == "long" else "stop"
        return answer

    server.handle = cut_off
    write_lines(tmp_path / "in.jsonl", [{"prompt": "long"}, {"prompt": "short"}])
    cli("in.jsonl", "-o", f"first.{extension}", *model_options(server))
    cli(f"first.{extension}", *GIVEN)
    assert [row["truncated"] for row in read_lines(tmp_path / "out.jsonl")] == [True, False]
