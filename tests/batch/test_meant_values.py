"""A cell is read as its owner meant it, or the command names the doubt."""

import datetime

import openpyxl
import pandas as pd
import pytest

from tests.batch.conftest import model_options, read_lines
from tests.batch.test_score import GIVEN, write_lines
from tests.support.server import prompt_of
from uqlm_like import InputError
from uqlm_like.batch.number_formats import shown
from uqlm_like.batch.readers import read_table
from uqlm_like.evaluation.questions import Question, read_questions

DAY = datetime.datetime(2024, 3, 4)
MOMENT = datetime.datetime(2024, 3, 4, 15, 7, 9, 250_000)


def workbook(path, rows, **formats):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, number_format in formats.items():
        book.active[cell].number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.15, "0%", "15%"),
        (0.145, "0%", "15%"),
        (-0.0725, "0.00%", "-7.25%"),
        (2.5, "0", "3"),
        (3, "0.00", "3.00"),
        (3.1, "0.0#", "3.1"),
        (0.5, "#.00", ".50"),
        (1234567, "#,##0", "1,234,567"),
        (1234567, '0.0,,"M"', "1.2M"),
        (-5, '"$"#,##0.00', "-$5.00"),
        (-5, r'"$"#,##0_);[Red]\("$"#,##0\)', "($5)"),
        (1200, '_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_);_(@_)', "$1,200.00"),
        (12.5, r"0.00\ [$€-407]", "12.50 €"),
        (7, 'General" kg"', "7 kg"),
        (602_000, "0.00E+00", "6.02E+05"),
        (0.000_999_9, "0.0E+00", "1.0E-03"),
        (0.5, "# ?/?", "1/2"),
        (1.75, "# ?/8", "1 6/8"),
        (12345678, "000-00-0000", "012-34-5678"),
        (DAY, "yyyy-mm-dd", "2024-03-04"),
        (DAY, "mm-dd-yy", "2024-03-04"),
        (DAY, "DD.MM.YYYY", "04.03.2024"),
        (DAY, "m/d/yy;@", "3/4/24"),
        (DAY, "d-mmm-yy", "4-Mar-24"),
        (DAY, r"[$-409]dddd\,\ mmmm\ d\,\ yyyy", "Monday, March 4, 2024"),
        (MOMENT, "yyyy-mm-dd h:mm:ss", "2024-03-04 15:07:09"),
        (MOMENT, "mm:ss.00", "07:09.25"),
        (MOMENT.time(), "h:mm AM/PM", "3:07 PM"),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
        (5, '[<10]"low";0', None),
    ],
)
def test_what_a_format_shows(value, number_format, text):
    assert shown(value, number_format) == text


@pytest.mark.parametrize("output", ["first.csv", "first.xlsx", "first.parquet"])
def test_a_workbooks_answers_are_read_as_they_show(cli, tmp_path, output):
    rows = [
        ["response", "sample_1", "share"],
        [0.15, "15%", 0.15],
        [DAY, "2024-03-04", 0.2],
        ["2024-03-04", DAY.date(), 0.3],
    ]
    workbook(tmp_path / "in.xlsx", rows, A2="0%", C2="0%", A3="yyyy-mm-dd")
    cli("in.xlsx", "-o", output, "--scorers", "exact_match")
    cli(output, *GIVEN)
    found = read_lines(tmp_path / "out.jsonl")
    assert [row["response"] for row in found] == ["15%", "2024-03-04", "2024-03-04"]
    assert {float(row[name]) for row in found for name in ("confidence", "input_confidence")} == {1}
    assert float(found[0]["share"]) == 0.15


def test_a_workbooks_prompts_and_accepted_answers_are_read_as_they_show(cli, server, tmp_path):
    rows = [["question", "answer"], [0.15, 0.5], ["When?", DAY]]
    path = workbook(tmp_path / "in.xlsx", rows, A2="0%", B2="0%", B3="dd/mm/yyyy")
    cli(path, "-o", "out.jsonl", *model_options(server))
    assert {prompt_of(body) for body in server.bodies} == {"15%", "When?"}
    assert read_questions(path) == [
        Question("15%", ("50%",)),
        Question("When?", ("04/03/2024", "2024-03-04")),
    ]


def test_an_unclear_format_is_named(cli, tmp_path):
    workbook(tmp_path / "in.xlsx", [["response", "sample_1"], [5, "5"]], A2='[<10]"low";0')
    status, _, err = cli("in.xlsx", *GIVEN)
    assert (status, "row 2 of 'response'" in err, "Store the cell as text" in err) == (
        2,
        True,
        True,
    )


@pytest.mark.parametrize("output", ["first.csv", "first.parquet"])
@pytest.mark.parametrize(("value", "text"), [(1969, "1969"), (DAY, "2024-03-04")])
def test_a_pandas_column_with_a_gap(cli, tmp_path, output, value, text):
    pd.DataFrame({"response": [value, None], "samples": [[text]] * 2}).to_parquet("in.parquet")
    cli("in.parquet", "-o", output, "--scorers", "exact_match")
    cli(output, *GIVEN)
    row = read_lines(tmp_path / "out.jsonl")[0]
    assert (str(row["response"]), float(row["input_confidence"]), row["confidence"]) == (text, 1, 1)


def test_a_spreadsheet_error_is_no_prompt(cli, server, tmp_path):
    workbook(tmp_path / "in.xlsx", [["prompt"], ["#N/A"], ["q1"], ["#REF!"]])
    for source, output in [("in.xlsx", "first.csv"), ("first.csv", "out.jsonl")]:
        assert cli(source, "-o", output, "--new-answers", *model_options(server)).status == 1
    assert {prompt_of(body) for body in server.bodies} == {"q1"}
    errors = [row["error"] for row in read_lines(tmp_path / "out.jsonl")]
    assert errors[1:] == [None, "the column 'prompt' holds the spreadsheet error #REF!"]


@pytest.mark.parametrize("name", ["in.xlsx", "in.csv"])
def test_a_spreadsheet_error_is_no_answer(cli, tmp_path, name):
    rows = [["response", "sample_1"], ["#N/A", "#N/A"], ["a", "#DIV/0!"], ["a", "a"]]
    workbook(tmp_path / "in.xlsx", rows)
    (tmp_path / "in.csv").write_text("\n".join(map(",".join, rows)))
    status, text, _ = cli(name, *GIVEN)
    assert (status, "holds the spreadsheet error #N/A" in text) == (1, True)
    assert [row["confidence"] for row in read_lines(tmp_path / "out.jsonl")] == [None, None, 1]


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.xlsx"])
def test_blank_samples_count_as_they_do_in_a_list(cli, tmp_path, name):
    row = {"response": "Sogne", "sample_1": "Sogne", "sample_2": "", "sample_3": ""}
    write_lines(tmp_path / "in.jsonl", [row])
    pd.DataFrame([row]).to_csv("in.csv", index=False)
    workbook(tmp_path / "in.xlsx", [list(row), list(row.values())])
    assert "count as empty answers: 2" in cli(name, *GIVEN).out
    write_lines(tmp_path / "list.jsonl", [{"response": "Sogne", "samples": ["Sogne", "", ""]}])
    cli("list.jsonl", "-o", "listed.jsonl", "--scorers", "exact_match")
    [single], [listed] = (read_lines(tmp_path / file) for file in ("out.jsonl", "listed.jsonl"))
    assert single["confidence"] == listed["confidence"] != 1


def test_padding_is_left_out_and_counted(cli, tmp_path):
    header = "response," + ",".join(f"sample_{n}" for n in range(1, 8))
    (tmp_path / "in.csv").write_text(f"{header}\na,a,a,a,,,,\na,a,b,,,,,\n")
    assert "Blank samples that were left out: 9" in cli("in.csv", *GIVEN).out
    assert [row["confidence"] for row in read_lines(tmp_path / "out.jsonl")] == [1, 0.5]


@pytest.mark.parametrize("end", ["", ","])
def test_a_comma_that_shifts_a_rows_cells_stops_the_job(cli, server, tmp_path, end):
    rows = ["Which fjord is longest?,geo", "In Norway, which lake is deepest?,geo", "Who?,art"]
    (tmp_path / "in.csv").write_text("prompt,topic,notes\n" + "".join(f"{r}{end}\n" for r in rows))
    status, _, err = cli("in.csv", "-o", "out.jsonl", *model_options(server))
    assert (status, "line 3 has" in err, server.bodies) == (2, True, [])


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ("In Norway, which lake is deepest?,geo", "In line 2"),
        ("Who?,art,easy\nIn Norway, which lake is deepest?,geo", "In line 3"),
        ("Who?,art\nWhat is 1,000 + 1?,maths\nWhy?,art", "Line 3 has 3 cells"),
        ('Who?,art\n"In Norway, which lake is deepest?",geo', None),
        ("Who?, art, easy\nWhy?, art, hard", None),
        ("Who?,art,easy\nWhy?,art,hard\nWhen?,art", None),
    ],
)
def test_cells_that_may_have_shifted_are_named(tmp_path, rows, warning):
    (tmp_path / "in.csv").write_text(f"prompt,topic,notes\n{rows}\n")
    found = read_table(tmp_path / "in.csv").warnings
    assert [said.startswith(warning) for said in found] == [True] * bool(warning)


def test_prompts_that_are_only_numbers_are_doubted(cli, server, tmp_path):
    (tmp_path / "in.csv").write_text("question,question_text,answer\n1,Who?,Ann\n2,Where?,Oslo\n")
    options = ("in.csv", "--dry-run", *model_options(server))
    assert "'question' holds only numbers" in cli(*options).err
    assert "Warning" not in cli(*options, "--column", "question_text").err
    with pytest.warns(UserWarning, match="only numbers"):
        read_questions(tmp_path / "in.csv")


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("question,response,ground_truth\nWho?,Ann,1\nWhy?,So,0", "looks like labels"),
        ("question,said,ground_truth\nWho?,Ann,1.0\nWhy?,So,", "looks like labels"),
        ("question,Model Output,answer\nWho?,Ann,correct\nWhy?,So,incorrect", "looks like labels"),
        ("question,response,ground_truth\nWho?,Ann,yes\nWhy?,So,no", "looks like labels"),
        ("question,answer,ground_truth\nWho?,Ann,1\nWhy?,So,0", "'answer' or 'ground_truth'"),
        ("question,answer,correct_answer\nWho?,Ann,True\nWhy?,So,False", "Which column"),
        ("question,answer\nWho?,#N/A", "spreadsheet error, #N/A, at line 2"),
    ],
)
def test_labels_are_not_taken_for_accepted_answers(tmp_path, text, doubt):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=doubt):
        read_questions(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("text", "column", "first"),
    [
        ("question,response,ground_truth\n0 + 1?,2,1\n0 + 0?,0,0", "ground_truth", "1"),
        ("question,passage,answer\nIs it?,It is.,True\nWas it?,No.,False", None, "True"),
        ("question,response,ground_truth\nIs it?,No.,yes\nWas it?,Yes it was,no", None, "yes"),
        ("question,response,ground_truth\n0 + 1?,2,1\n1 + 1?,0,2", None, "1"),
    ],
)
def test_answers_that_only_resemble_labels_are_read(tmp_path, text, column, first):
    (tmp_path / "quiz.csv").write_text(text)
    assert read_questions(tmp_path / "quiz.csv", None, column)[0].answers == (first,)
