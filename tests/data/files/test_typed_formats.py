import datetime as dt

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pytest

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


@pytest.mark.parametrize("version", [114, 118])
def test_stata_keeps_the_order_of_value_labels(tmp_path, version):
    frame = pd.DataFrame(
        {
            "y": [1.5, np.nan],
            "grade": pd.Categorical(["high", "low"], ["low", "high"]),
            "site": ["a", ""],
            "day": pd.to_datetime(["1970-01-03", "1969-12-31"]),
            "age": [30, 99],
        }
    )
    settings = {"convert_dates": {"day": "td"}, "value_labels": {"age": {99: "refused"}}}
    frame.to_stata(path := tmp_path / "a.dta", write_index=False, version=version, **settings)
    source = open_file(path)
    assert len(source.labels) == 2
    y, grade, site, day = source.fetch(["y", "grade", "site", "day"])
    np.testing.assert_array_equal(y.values, [1.5, np.nan])
    assert (grade.levels, grade.codes.tolist(), grade.is_text) == (("low", "high"), [1, 0], False)
    assert (site.codes.tolist(), day.values.tolist()) == ([0, -1], [2, -1])
    with pytest.warns(DataWarning, match="refused"):
        assert source.fetch(["age"])[0].values.tolist() == [30, 99]
