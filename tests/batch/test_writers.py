import csv
import datetime
import math

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.batch.conftest import read_lines
from uqlm_like.batch.readers import read_table
from uqlm_like.batch.writers import Output, writer_for
from uqlm_like.errors import InputError
from uqlm_like.scorers.columns import TRAILING_COLUMNS

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "- item"]
TEXTS = [*FORMULAS, "'=1", "-1.5", "0042", "NA", "#N/A", "a\r\nb\x1b\x00", "_x001B_", "é😀\u2028"]


def write(path, columns, rows):
    writer_for(path)(path, Output(columns, lambda: iter(rows)))
    return path


@pytest.mark.parametrize("extension", ["jsonl", "csv", "parquet", "xlsx"])
def test_any_text_reads_back_as_it_was(tmp_path, extension):
    rows = [[text, *["x"] * len(TRAILING_COLUMNS)] for text in [*TEXTS, "cut \ud83d"]]
    path = write(tmp_path / f"out.{extension}", ["prompt", *TRAILING_COLUMNS], rows)
    *texts, cut = [row["prompt"] for row in read_table(path)]
    assert texts == TEXTS
    assert cut == "cut " + chr(0xD83D if extension == "jsonl" else 0xFFFD)


def test_csv_holds_no_formula_and_leaves_numbers_alone(tmp_path):
    path = write(tmp_path / "out.csv", ["=name"], [[cell] for cell in [*FORMULAS, "-1.5", -2e-9]])
    with path.open(newline="") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'=name", *(f"'{text}" for text in FORMULAS), "-1.5", "-2e-09"]


def test_a_workbook_holds_text_as_text_and_no_number_that_it_would_round(tmp_path):
    day = datetime.datetime(2024, 1, 13)
    row = ["=1+1", "#N/A", 12345678901234567, 0.5, math.nan, day, day.replace(tzinfo=datetime.UTC)]
    sheet = openpyxl.load_workbook(write(tmp_path / "out.xlsx", list("=bcdefg"), [row])).active
    assert [(cell.value, cell.data_type) for cell in sheet[2]] == [
        ("=1+1", "s"),
        ("#N/A", "s"),
        ("12345678901234567", "s"),
        (0.5, "n"),
        (None, "n"),
        (day, "d"),
        ("2024-01-13T00:00:00+00:00", "s"),
    ]


@pytest.mark.parametrize("text", ["x" * 32_768, "😀" * 20_000, "a\x1b" * 20_000], ids=range(3))
def test_text_too_long_for_a_cell_goes_on_in_the_next(tmp_path, text):
    path = write(tmp_path / "out.xlsx", ["prompt", "id"], [["short", 1], [text, 2]])
    header, _, long = openpyxl.load_workbook(path).active.values
    assert header[:2] == ("prompt", "prompt (2)")
    assert all(len(part.encode("utf-16-le")) <= 2 * 32_767 for part in long[:-1])
    assert list(read_table(path)) == [{"prompt": "short", "id": 1}, {"prompt": text, "id": 2}]


def test_more_rows_than_a_sheet_holds_are_refused_ahead(tmp_path):
    writer_for(tmp_path / "out.xlsx", 1_048_575)
    with pytest.raises(InputError, match="A sheet holds 1,048,575 rows"):
        writer_for(tmp_path / "out.xlsx", 1_048_576)


def test_json_lines_are_strict_json(tmp_path):
    row = [math.nan, [math.inf], datetime.date(2024, 1, 13)]
    path = write(tmp_path / "out.jsonl", list("abc"), [row])
    assert read_lines(path) == [{"a": None, "b": ["inf"], "c": "2024-01-13"}]


def test_parquet_types_suit_every_row_and_not_only_the_first(tmp_path):
    rows = [[1, 1, None, 1, {"a": 1}]] * 3000 + [[2.5, "0042", ["x"], 2**60, {"b": 2}]]
    table = pq.read_table(write(tmp_path / "out.parquet", list("abcde"), rows))
    texts = pa.list_(pa.string())
    assert table.schema.types == [pa.float64(), pa.string(), texts, pa.int64(), pa.string()]
    assert list(table.to_pylist()[-1].values()) == [2.5, "0042", ["x"], 2**60, '{"b": 2}']
