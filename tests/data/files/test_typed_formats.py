import datetime as dt
import zipfile

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from linkfit.data.files import open_file, read
from linkfit.errors import DataError, DataWarning


@pytest.fixture
def book(tmp_path):
    def save(**sheets):
        workbook = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_a_sheet_mixes_stored_and_typed_values(book):
    rows = [
        ["Trial"],
        [],
        [None, " y ", "ok", "day", "took", "site"],
        [None, 1.234, True, dt.date(2024, 1, 2), dt.timedelta(hours=36), " a"],
        [],
        [None, "2.5", False, "2024-01-03", dt.time(6), 7],
        [None, "#N/A", True, dt.datetime(2024, 1, 4, 12), None, "b"],
    ]
    expected = {
        "y": [1.234, 2.5, np.nan],
        "ok": [True, False, True],
        "day": pd.to_datetime(["2024-01-02 00:00", "2024-01-03 00:00", "2024-01-04 12:00"]),
        "took": [1.5, 0.25, np.nan],
        "site": ["a", "7", "b"],
    }
    pd.testing.assert_frame_equal(read(book(data=rows)), pd.DataFrame(expected))


def test_a_stored_number_is_never_taken_for_thousands(book):
    path = book(data=[["y"], [1.234], ["2,5"], [3.456]])
    assert "row 3 of sheet 'data'" in open_file(path).fetch(["y"])[0].doubt
    assert read(path, decimal=",")["y"].tolist() == [1.234, 2.5, 3.456]


def test_choosing_a_sheet(book):
    path = book(notes=[["Read me"]], empty=[], old=[["a", "b"], [1, 2]], new=[["y", "x"], [3, 4]])
    assert open_file(path, wanted=["y"]).names == ("y", "x")
    assert list(read(path, sheet="new")) == list(read(path, sheet=4)) == ["y", "x"]
    with pytest.warns(DataWarning, match="Read sheet 'old'.*'new'"):
        read(path)
    with pytest.raises(DataError, match="Did you mean 'new'"):
        read(path, sheet="nev")
    with pytest.raises(DataError, match="is empty"):
        read(path, sheet="empty")


def test_a_sheet_loses_its_totals_with_a_warning(book):
    with pytest.warns(DataWarning, match="Left out row 4"):
        assert len(read(book(data=[["g", "y"], ["a", 1], ["b", 2], ["Total", 3]]))) == 2


def test_merged_cells_fill_their_range_under_a_header_of_two_rows(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for cells, value in {"A1:C1": "Trial", "A2:A3": "dose", "B2:C2": "Harvest", "A4:A5": 10, "B6:C6": 7}.items():
            sheet.merge_range(cells, value)
        for cell, row in {"B3": ["mass", "height"], "B4": [1, 2], "B5": [3, 4], "A6": [20]}.items():
            sheet.write_row(cell, row)
    assert read(path).to_dict("list") == {"dose": [10, 10, 20], "mass": [1, 3, 7], "height": [2, 4, 7]}
    assert open_file(path, wanted=["dose", "mass"]).names == ("dose", "mass", "height")


def test_merged_cells_of_an_opendocument_sheet(tmp_path):
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'

    merged = cell("a", 'table:number-rows-spanned="2"')
    rows = [cell("g") + cell("y"), merged + cell(1), "<table:covered-table-cell/>" + cell(2)]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text"))
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<table:table table:name="data">{body}</table:table>'
        archive.writestr("content.xml", f"<office:document-content {spaces}>{sheet}</office:document-content>")
    assert read(path).to_dict("list") == {"g": ["a", "a"], "y": [1, 2]}


def test_codes_stored_as_text_are_not_merged_as_numbers(book):
    path = book(data=[["item", "y"], ["1.1", "2.50"], ["1.10", "3"], ["1.2", "3"]])
    item, y = open_file(path).fetch(["item", "y"])
    assert item.levels == ("1.1", "1.10", "1.2")
    assert "factor(item)" in item.doubt
    assert y.values.tolist() == [2.5, 3, 3]


def test_a_sheet_takes_names_and_skip(book):
    path = book(data=[["Trial"], [1, 2], [3, 4]])
    assert read(path, names=["y", "x"], skip=1).to_dict("list") == {"y": [1, 3], "x": [2, 4]}


def test_parquet_in_other_encodings(tmp_path):
    table = pa.table({"g": ["a", "b"], "end": [dt.datetime(9999, 12, 31), dt.datetime(2024, 1, 1)]})
    how = {"use_dictionary": False, "column_encoding": {"g": "DELTA_LENGTH_BYTE_ARRAY"}, "store_schema": False}
    pq.write_table(table, path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, **how)
    assert read(path).to_dict("list") == table.to_pydict()


def test_what_pandas_writes_to_parquet(tmp_path):
    frame = pd.DataFrame({"month": pd.period_range("1970-01", periods=2, freq="M"), "x": [1, 2], "X": [3, 4]})
    frame.set_axis(pd.RangeIndex(2020, 2030, 5, name="year")).to_parquet(path := tmp_path / "a.parquet")
    columns = open_file(path).fetch(["month", "X", "year"])
    assert [column.values.tolist() for column in columns] == [[0, 31], [3, 4], [2020, 2025]]
    assert [batch[0].values.tolist() for batch in open_file(path).batches(["year"])] == [[2020, 2025]]


def test_the_members_of_a_struct_are_columns(tmp_path):
    table = pa.table({"at": [{"km": 1.5, "site": {"name": "a"}}, {"km": 2.0, "site": {"name": "b"}}], "g": ["c", "d"]})
    pq.write_table(table, path := tmp_path / "a.parquet")
    assert read(path).to_dict("list") == {"at.km": [1.5, 2], "at.site.name": ["a", "b"], "g": ["c", "d"]}


def test_a_missing_code_in_single_precision(tmp_path):
    pd.DataFrame({"t": np.float32([1.5, -99.9])}).to_parquet(path := tmp_path / "a.parquet")
    np.testing.assert_array_equal(read(path, missing=["-99.9"])["t"], [1.5, np.nan])


def test_parquet_keeps_its_types(tmp_path):
    frame = pd.DataFrame(
        {
            'y "1"': [1.5, np.nan],
            "it's": [2**60, 2**60 + 1],
            "ok": pd.array([True, None]),
            "day": pd.to_datetime(["2024-01-02 03:04:05", None]),
            "took": pd.to_timedelta(["36h", None]),
            "code": ["NA", None],
        }
    )
    frame.set_axis([7, 3]).rename(index=str).to_parquet(path := tmp_path / "a[1]*.bin")
    pd.testing.assert_frame_equal(read(path), frame)


def test_parquet_says_what_it_cannot_give(tmp_path):
    grade = pd.Categorical(["low", "high"], ["low", "high"], ordered=True)
    pd.DataFrame({"grade": grade, "many": [[1], [2, 3]]}).to_parquet(path := tmp_path / "a.parquet")
    source = open_file(path)
    assert "not single values" in source.fetch(["many"])[0].doubt
    assert source.fetch(["grade"])[0].levels == ("low", "high")


def test_the_index_that_dask_writes_is_no_column(tmp_path):
    dd.from_pandas(frame := pd.DataFrame({"y": [1, 2, 3]}), npartitions=2).to_parquet(tmp_path)
    pd.testing.assert_frame_equal(read(tmp_path), frame)
