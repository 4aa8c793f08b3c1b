import json

import openpyxl
import pandas as pd
import pytest

from kneegrade.errors import TableError, UsageError
from kneegrade.tables.read import read_table
from kneegrade.tables.write import write_table

CLEAN = "file,kl,person\nMüller é.png,2,007\nNA,0,\n"
RECORDS = [
    {"file": "Müller é.png", "kl": "2", "person": "007"},
    {"file": "NA", "kl": "0", "person": ""},
]
COLUMNS = {"file": str, "kl": int, "bias": float}


def records(path):
    return read_table(path, required=("file", "kl")).to_dict("records")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("file,kl,person", " File , KL,PERSON,,").encode(),
        ("Readings, 2024\n\n" + CLEAN.replace("\n", "\n,,\n")).encode(),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    ],
)
def test_a_table_as_people_save_it(content, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    assert records(tmp_path / "t.csv") == RECORDS


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (["Readings"], [], ["File", "KL", "Person"], ["Müller é.png", 2, "007"], ["NA", 0]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert records(tmp_path / "t.xlsx") == RECORDS


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "file,grade\na,1", "has no column called kl"),
        ("t.csv", "file,kl,KL\na,1,2", "more than one column called kl"),
        ("t.csv", "file,kl\na,1\nb,c.png,2", "row 3: more cells"),
        ("t.xlsx", "file,kl", "cannot be read"),
    ],
)
def test_an_ambiguous_table_names_the_cause(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(TableError, match=f"{name}.*{cause}"):
        records(tmp_path / name)


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet", ".XLSX"])
def test_what_is_written_reads_back(ending, tmp_path):
    path = tmp_path / "new" / f"t{ending}"
    write_table(
        path, COLUMNS, [{"file": 'a,"é"\nb', "kl": 0, "bias": -0.5}, {"file": "c", "kl": 4}]
    )
    assert records(path) == [
        {"file": 'a,"é"\nb', "kl": "0", "bias": "-0.5"},
        {"file": "c", "kl": "4", "bias": ""},
    ]


def test_text_never_becomes_a_formula(tmp_path):
    for ending in ("csv", "xlsx", "jsonl"):
        write_table(tmp_path / f"t.{ending}", COLUMNS, [{"file": "=1+1\x07"}])
    assert pd.read_csv(tmp_path / "t.csv")["file"][0] == "'=1+1\x07"
    cell = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1\\x07", "s")
    assert json.loads((tmp_path / "t.jsonl").read_text())["file"] == "=1+1\x07"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def rows():
        yield {"file": "a"}
        raise OSError(28, "disk full")

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(OSError, match=r"disk full.*t\.csv"):
        write_table(tmp_path / "t.csv", COLUMNS, rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_unknown_ending_lists_the_known(tmp_path):
    with pytest.raises(UsageError, match=r"\.csv, \.jsonl, \.parquet, \.xlsx"):
        write_table(tmp_path / "t.txt", COLUMNS, [])
