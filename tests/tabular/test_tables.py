import csv
import json
import zipfile
from datetime import datetime

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotaudit.core.errors import InputError
from cotaudit.tabular import limits
from cotaudit.tabular.reader import read_rows

COLUMNS = ["response_id", "label", "note"]
CLEAN = [{"response_id": "r1", "label": "yes"}, {"response_id": "r2", "label": "NA"}]


def values(path, aliases=None):
    return [row.values for row in read_rows(path, COLUMNS, aliases)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="labels.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "labels.xlsx")
        return tmp_path / "labels.xlsx"

    return save


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "response_id,label\nr1,yes\nr2,NA"),
        ("a.CSV", "\ufeffResponse ID ;LABEL\r\nr1;yes\r\n;\r\n  \r\nr2;NA\r\n"),
        ("a.tsv", "response-id\tlabel\rr1\tyes\rr2\tNA\r"),
        ("a.csv", "sep=:\nresponse_id:label\nr1:yes\nr2:NA\n"),
        ("a.csv", "sep=,\nresponse_id,label,\nr1,yes,\nr2,NA,\n"),
        ("a.csv", "Labels, round 2, final\nnote;draft\n\nresponse_id;label\nr1;yes\nr2;NA\n"),
        ("a.csv", 'response_id, label\nr1, "yes"\nr2, NA\n'),
        ("a.csv", "response_id,label\nr1,yes\nresponse_id,label\nr2,NA\n"),
        ("a.jsonl", '\ufeff{"Response ID":"r1","label":"yes"}\r\n \r\n{"label":"NA","responseId":"r2"}'),
        ("a.json", "\n" + json.dumps(CLEAN, indent=2)),
        ("a.jsonl", json.dumps(CLEAN)),
    ],
)
def test_files_as_people_save_them(saved, name, content):
    assert values(saved(content, name)) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "file is empty"),
        ("a.jsonl", "\n", "file is empty"),
        ("a.csv", "label,Label\na,b\n", "line 1: the columns 'label' and 'Label' both stand for 'label'"),
        ("a.csv", "label,note\na,b\nc\n", "line 3: this row has 1 cells"),
        ("a.csv", "label,note\nyes, mostly,\n", "line 2: this row has 3 cells"),
        ("a.csv", 'label,note\na,"open\nb,c\n', "line 2: a quoted cell"),
        ("a.csv", 'label,note\na,"he said "no" twice"\n', "line 2: a quoted cell"),
        ("a.csv", '"label,note\na,b\n', "line 1: a quoted cell"),
        ("a.csv", "r1,yes,x\nresponse_id,label,note\nr2,no,y\n", "line 1: this looks like data"),
        ("a.csv", "```csv\nlabel\nyes\n```\n", "code fence"),
        ("a.csv", "label\ncafé\n".encode("cp1252"), "not UTF-8"),
        ("a.csv", "label\nyes\n".encode("utf-16"), "not UTF-8"),
        ("a.jsonl", '{"label":"a"}\n{"label":"a","label":"b"}', "line 2: an object has the key 'label' twice"),
        ("a.jsonl", '{"label":"a","Label":"b"}', "both stand for 'label'"),
        ("a.jsonl", '{"note":[NaN]}', "line 1: 'note' is NaN"),
        ("a.jsonl", '{"note":1e999}', "'note' is Infinity"),
        ("a.jsonl", '{"note":"\\ud83d"}', "lone surrogate"),
        ("a.jsonl", '{"\\ud83d":1}', "lone surrogate"),
        ("a.jsonl", '{"label":"a"}\n{"label":"b', "line 2: not valid JSON"),
        ("a.json", '[{"label":"a"}, 3]', "item 2: this is not an object"),
        pytest.param("a.jsonl", '{"note":' + "9" * 5000 + "}", "too many digits", id="digits"),
        pytest.param("a.jsonl", '{"note":' + "[" * 70 + "]" * 70 + "}", "64 levels", id="deep"),
        pytest.param("a.json", "[" * 100_000, "64 levels", id="deeper"),
        ("a.xlsx", "label\nyes\n", "cannot be read as a workbook"),
        ("a.parquet", "label\nyes\n", "cannot be read as Parquet"),
        ("a.xls", "label\nyes\n", "kind of file is not read"),
    ],
)
def test_bad_files_name_the_cause(saved, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        values(saved(content, name))
    assert str(error.value).startswith(name)


def test_a_missing_file_or_a_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        values(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="not a file"):
        values(tmp_path)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.text(' ,;|\t"\r\n\x00\u2028aé'), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_cell_text_comes_back_exactly(tmp_path_factory, notes, separator):
    path = tmp_path_factory.getbasetemp() / "exact.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["label", "note"], *(["x", note] for note in notes)])
    assert [row["note"] for row in values(path)] == notes


def test_a_cell_of_megabytes_and_the_line_after_it(saved):
    note = "a;b;c\n" * 500_000
    rows = list(read_rows(saved(f'label,note\nx,"{note}"\n\ny,z\n'), COLUMNS))
    assert rows[0].values["note"] == note
    assert [row.place for row in rows] == ["labels.csv, line 2", "labels.csv, line 500004"]


def test_unknown_and_unnamed_columns_are_kept(saved):
    assert values(saved(",label,My Extra\n0,yes,x\n")) == [{"column 1": "0", "label": "yes", "My Extra": "x"}]


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "Title\nItem,Verdict\nr1,yes\n"), ("a.jsonl", '{"Item":"r1","Verdict":"yes"}')]
)
def test_a_column_mapping(saved, name, content):
    path = saved(content, name)
    assert values(path, {"item": "response_id", "Verdict": "Label"}) == CLEAN[:1]
    with pytest.raises(InputError, match="mapping names 'Rater', which is not in the file"):
        values(path, {"Item": "response_id", "Rater": "label"})


def test_a_workbook_with_a_title_and_a_sheet_of_notes(workbook):
    table = [["Round 2"], [], ["Response ID", "label", "note"], [7, "yes"], [], ["r2", " NA", datetime(2025, 1, 2)]]
    rows = list(read_rows(workbook(About=[["Give each a"], ["label"]], Data=table), COLUMNS))
    assert [row.values for row in rows] == [
        {"response_id": 7, "label": "yes", "note": None},
        {"response_id": "r2", "label": " NA", "note": "2025-01-02T00:00:00"},
    ]
    assert rows[1].place == "labels.xlsx, sheet 'Data', row 6"


def test_a_percentage_and_a_carriage_return_read_as_shown(workbook):
    path = workbook(Data=[["label", "note"], [0.07, "a_x000D_\nb"]])
    book = openpyxl.load_workbook(path)
    book["Data"]["A2"].number_format = "0%"
    book.save(path)
    assert values(path) == [{"label": "7%", "note": "a\r\nb"}]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({}, "workbook is empty"),
        ({"One": [COLUMNS], "Two": [COLUMNS[:2]]}, "several sheets.*'One', 'Two'"),
        ({"One": [COLUMNS, ["r1", "=1+1"]]}, "cell B2 is a formula with no saved result"),
        ({"One": [COLUMNS, ["r1", "#REF!"]]}, "cell B2 holds the error #REF!"),
        ({"One": [COLUMNS, ["r1", "a", "b", "c"]]}, "row 2: column 4 has a value but no header"),
    ],
)
def test_bad_workbooks(workbook, sheets, message):
    with pytest.raises(InputError, match=message):
        values(workbook(**sheets))


def test_a_workbook_that_understates_its_size_is_read_whole(workbook, tmp_path):
    path = workbook(Data=[["response_id", "label"], ["r1", "yes"], ["r2", "NA"]])
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "small.xlsx", "w") as target:
        assert b'ref="A1:B3"' in source.read("xl/worksheets/sheet2.xml")
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'ref="A1:B3"', b'ref="A1:A1"'))
    assert values(tmp_path / "small.xlsx") == CLEAN


def test_parquet_gives_json_values(tmp_path):
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"Label": [["a"]], "note": [datetime(2025, 1, 2)]}), path)
    assert values(path) == [{"label": ["a"], "note": "2025-01-02T00:00:00"}]
    for cell, message in [(float("nan"), "row 1: 'note' is NaN"), (b"\xff", "'note' holds bytes")]:
        pyarrow.parquet.write_table(pyarrow.table({"note": [cell]}), path)
        with pytest.raises(InputError, match=message):
            values(path)


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("FILE_BYTES", "a.csv"),
        ("LINE_CHARACTERS", "a.jsonl"),
        ("COLUMNS", "a.csv"),
        ("JSON_ARRAY_BYTES", "a.json"),
        ("XLSX_UNPACKED_BYTES", "labels.xlsx"),
        ("XLSX_ROWS", "labels.xlsx"),
        ("PARQUET_ROWS", "a.parquet"),
    ],
)
def test_each_limit_refuses(saved, workbook, tmp_path, monkeypatch, limit, name):
    saved("response_id,label\nr1,yes\nr2,NA", "a.csv")
    saved(json.dumps(CLEAN), "a.json")
    saved("\n".join(map(json.dumps, CLEAN)), "a.jsonl")
    workbook(Data=[["response_id", "label"], ["r1", "yes"], ["r2", "NA"]])
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(CLEAN), tmp_path / "a.parquet")
    assert values(tmp_path / name) == CLEAN
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="the limit of"):
        values(tmp_path / name)
