import datetime
import json
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from uqlm_like.batch.cells import read_list
from uqlm_like.batch.readers import PROMPT_COLUMNS, read_table
from uqlm_like.errors import InputError

ROWS = [
    {"id": "0042", "prompt": 'Who wrote "Emma", and when?'},
    {"id": "0043", "prompt": "NA"},
    {"id": "0044", "prompt": "Où est\nZürich; ici?"},
]
CSV = 'id,prompt\n0042,"Who wrote ""Emma"", and when?"\n0043,NA\n0044,"Où est\nZürich; ici?"\n'


@pytest.fixture
def read(tmp_path):
    def saved(name, text, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / name, **options)

    return saved


def separated_by(delimiter):
    return (
        CSV.replace("id,", f"id{delimiter}")
        .replace(',"', f'{delimiter}"')
        .replace(",NA", f"{delimiter}NA")
    )


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV,
        CSV.replace('"\n', '"\r\n').replace("t\n0", "t\r\n0"),
        CSV.rstrip("\n"),
        *map(separated_by, [";", "\t", "|", ", "]),
        "sep=;\n" + separated_by(";"),
        "\n\n" + CSV.replace("0043", "\n,\n  \n0043") + ",\n\n",
        "Exported by Ann, 3 May\n\n" + CSV,
        "Questions\n" + CSV,
        "Questions;\n;\n" + separated_by(";"),
        CSV.replace("0043", "id,prompt\n0043"),
        CSV.replace("prompt\n", "prompt,,\n").replace("NA\n", "NA,,\n"),
        f"```csv\n{CSV}```\n",
    ],
)
def test_csv_as_people_save_it(read, text):
    table = read("in.csv", text)
    assert (list(table), len(table), table.columns) == (ROWS, 3, ("id", "prompt"))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS, indent=2),
        json.dumps({"version": 1, "tags": ["a"], "data": ROWS}),
        json.dumps({"questions": ROWS}),
        json.dumps(pd.DataFrame(ROWS).to_dict("list")),
        *(pd.DataFrame(ROWS).to_json(orient=orient) for orient in ("columns", "split")),
        pd.DataFrame(ROWS).to_json(orient="records", lines=True),
    ],
)
def test_the_shapes_of_json(read, text):
    assert list(read("in.json", text)) == ROWS


def test_json_lines_have_every_column_that_any_line_has(read):
    table = read("in.jsonl", '\ufeff{"prompt": "a\u2028b"}\r\n\r\n"c"\r\n{"n": [1], "prompt": "d"}')
    assert list(table.located()) == [
        ("line 1", {"prompt": "a\u2028b", "n": None}),
        ("line 3", {"prompt": "c", "n": None}),
        ("line 4", {"prompt": "d", "n": [1]}),
    ]


def test_one_column_keeps_its_commas_and_quotes(read):
    text = 'prompt\nWho, if anyone; won?\n"Emma" is by whom?\n"Two\nlines, ""quoted"""\n1,000\n'
    prompts = ["Who, if anyone; won?", '"Emma" is by whom?', 'Two\nlines, "quoted"', "1,000"]
    assert [row["prompt"] for row in read("in.csv", text)] == prompts


def test_tabs_need_no_quotes(read):
    assert list(read("in.tsv", 'id\tprompt\n1\t"Emma" is by whom?\n')) == [
        {"id": "1", "prompt": '"Emma" is by whom?'}
    ]


@pytest.mark.parametrize("header", ["", "prompt\r\n"])
def test_plain_lines(read, header):
    table = read("in.txt", f'\ufeff{header}"a", b\r\n\r\n c\td\r\n')
    assert list(table) == [{"prompt": '"a", b'}, {"prompt": " c\td"}]


def test_a_table_under_the_name_txt(read):
    assert list(read("in.txt", separated_by("\t"))) == ROWS


def test_columns_are_found_whatever_their_case_or_padding(read):
    table = read("in.csv", ",Gold Answer, QUESTION\u00a0,note,note\n0,a,b,c,d\n")
    assert table.columns == ("column_1", "Gold Answer", " QUESTION\u00a0", "note", "note_2")
    assert table.find(*PROMPT_COLUMNS) == " QUESTION\u00a0"
    assert table.find("absent", "gold_answer") == "Gold Answer"
    assert table.find("absent") is None
    with pytest.raises(InputError, match="2 columns are named 'note'"):
        table.find("note")
    with pytest.raises(InputError, match=r"no column 'label'.*'Gold Answer'.*--label"):
        table.require("label", option="--label")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("in.csv", "id,prompt\n1,a\n2,b, c\n", "line 3 has 3 cells, and the header has 2"),
        ("in.csv", 'id,prompt\n1,"a\n2,b\n', "line 2 has a double quote"),
        ("in.csv", 'prompt\n"a\nb\n"c" d\n', "line 2 has a double quote"),
        ("in.csv", "id,text,kind\n1,a,fact\n2,b,question\n", "could be line 1 or line 3"),
        ("in.csv", "prompt\nnoun, question, verb\n", "could be line 1 or line 2"),
        ("in.csv", CSV.encode("cp1252"), "not UTF-8.*--encoding"),
        ("in.csv", CSV.encode("utf-16"), "not UTF-8.*--encoding"),
        ("in.csv", "", "is empty"),
        ("in.jsonl", '{"prompt": "a"}\n{"prompt": "b', "line 2 is not JSON"),
        ("in.jsonl", "[1]", "line 1 must be an object"),
        ("in.json", '{"train": [{"a": 1}], "test": [{"a": 2}]}', "any of .'train', 'test'"),
        ("in.json", '{"prompt": ["a"], "id": [1, 2]}', "differ in length"),
        ("in.xlsx", CSV, "cannot be read as .xlsx"),
        ("in.parquet", CSV, "cannot be read as .parquet"),
        ("in.xls", CSV, "Use one of .csv"),
    ],
)
def test_a_fault_is_named_when_the_file_is_opened(read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(name, text)


def test_another_encoding_by_name(read):
    assert list(read("in.csv", CSV.encode("utf-16"), encoding="utf-16")) == ROWS
    assert list(read("in.csv", CSV.encode("utf-8-sig"), encoding="UTF8")) == ROWS
    with pytest.raises(InputError, match="unknown encoding"):
        read("in.csv", CSV, encoding="ansii")


def test_a_cell_of_any_length(read):
    assert list(read("in.csv", f"id,prompt\n1,{'x' * 500_000}")) == [
        {"id": "1", "prompt": "x" * 500_000}
    ]


def test_parquet(tmp_path):
    pd.DataFrame(ROWS).to_parquet(tmp_path / "in.parquet")
    assert list(read_table(tmp_path / "in.parquet")) == ROWS


def test_a_workbook_with_a_cover_a_title_and_formatted_ids(tmp_path):
    book, day = openpyxl.Workbook(), datetime.datetime(2024, 1, 13)
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Questions"],
        [],
        [None, "id", "prompt", "day"],
        [None, 42, "a_x000D_\nb", day],
        [],
    ]:
        sheet.append(row)
    sheet.append([None, 43, 1969])
    sheet["B4"].number_format = "0000"
    book.save(path := tmp_path / "in.xlsx")
    table = read_table(path)
    assert list(table.located()) == [
        ("row 4", {"id": "0042", "prompt": "a\r\nb", "day": day}),
        ("row 6", {"id": 43, "prompt": 1969, "day": None}),
    ]
    assert table.notes[0] == "The sheet is 'Data'."
    assert "header is row 3" in table.notes[1]

    book.create_sheet("More").append(["question"])
    book["More"].append(["=A1"])
    book.save(path)
    with pytest.raises(InputError, match="Choose one with --sheet"):
        read_table(path)
    assert len(read_table(path, sheet="Data")) == 2
    with pytest.raises(InputError, match="A2 is a formula with no saved result"):
        read_table(path, sheet="More")


def test_a_formula_gives_its_saved_result(tmp_path):
    book = openpyxl.Workbook()
    for row in [["prompt"], ["plain"], ['="a"&"b"']]:
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "new.xlsx") as new,
        zipfile.ZipFile(tmp_path / "in.xlsx", "w") as saved,
    ):
        for name in new.namelist():
            part = new.read(name).replace(b'<c r="A3">', b'<c r="A3" t="str">')
            saved.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>ab</v>", part))
    assert list(read_table(tmp_path / "in.xlsx")) == [{"prompt": "plain"}, {"prompt": "ab"}]


ITEMS = ["it's, a", 'b "c"\n']


@pytest.mark.parametrize(
    "cell",
    [
        ITEMS,
        np.array(ITEMS),
        json.dumps(ITEMS),
        f" {ITEMS} ",
        str(tuple(ITEMS)),
        str(np.array(ITEMS)),
    ],
)
def test_a_list_in_a_cell(cell):
    assert read_list(cell) == ITEMS


@pytest.mark.parametrize("cell", ["a|b", "[a, b]", "['a' 'b', 'c']", "['a' ... 'z']", "(1)", 3])
def test_what_is_no_list_is_never_guessed_at(cell):
    with pytest.raises(InputError, match="is not a list"):
        read_list(cell)
    assert read_list(cell, or_single=True) == [cell]


@pytest.mark.parametrize("cell", [None, " ", float("nan"), "[]"])
def test_an_empty_list(cell):
    assert read_list(cell) == []
