"""Files of Stata, SPSS, SAS and R."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from linkfit.data.columns import Dates, Durations, Numbers
from linkfit.data.files.frame import read
from linkfit.data.files.source import open_file
from linkfit.errors import DataError, DataWarning

# Written by frames.R, which lies beside them.
R_FILES = Path(__file__).parent / "r"
WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}


@pytest.fixture
def written(tmp_path):
    def write(kind, columns, **how):
        WRITERS[kind](pd.DataFrame(columns), path := tmp_path / "no extension", **how)
        return path

    return write


def plain(series):
    return series.astype(object).where(series.notna(), None).tolist()


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels(written, kind):
    columns = {"grade": [2, 1, 9], "age": [30, 99, 41], "same": [1, 2, 3], "site": ["a", "", "é"]}
    labels = {"grade": {1: "low", 2: "high", 9: "refused"}, "age": {99: "no answer"}, "same": {1: "a", 2: "a", 3: "b"}}
    path = written(kind, columns, variable_value_labels=labels)
    with pytest.warns(DataWarning, match="'age' have labels .*no answer"):
        frame = read(path)
    assert list(frame["grade"].cat.categories) == ["low", "high", "refused"]
    assert [plain(frame[name]) for name in ("age", "same", "site")] == [
        [30, 99, 41],
        ["a (1)", "a (2)", "b"],
        ["a", None, "é"],
    ]
    for missing in (["9", "99"], ["refused", "no answer"]):
        frame = read(path, missing=missing)
        assert list(frame["grade"].cat.categories) == ["low", "high"]
        assert [plain(frame["grade"]), plain(frame["age"])] == [["high", "low", None], [30, None, 41]]


def test_spss_knows_its_own_missing_codes(written):
    assert plain(read(written("sav", {"y": [1, 98]}, missing_ranges={"y": [98]}))["y"]) == [1, None]


@pytest.mark.parametrize(
    ("kind", "shown_as", "stored", "column", "value"),
    [
        ("dta", "%ty", 2006, Numbers, 2006),
        ("dta", "%tm", 552, Numbers, 552),
        ("dta", "%tdDD/NN/CCYY", 3655, Dates, 2),
        ("dta", "%-dD_m_Y", 3655, Dates, 2),
        ("dta", "%tcHH:MM", 3653.5 * 86_400_000, Dates, 0.5),
        ("sav", "EDATE10", 141_430 * 86_400, Dates, 2),
        ("sav", "TIME8", 129_600, Durations, 1.5),
        ("xpt", "YYMMDD10.", 3655, Dates, 2),
        ("xpt", "DATETIME20.", 3653.5 * 86_400, Dates, 0.5),
        ("xpt", "BEST12.", 7, Numbers, 7),
    ],
)
def test_time_formats(written, kind, shown_as, stored, column, value):
    (found,) = open_file(written(kind, {"t": [float(stored)]}, variable_format={"t": shown_as})).fetch(["t"])
    assert (type(found), found.values.tolist()) == (column, [value])


def test_an_old_stata_file_with_single_precision_and_bytes_after_its_end(tmp_path):
    pd.DataFrame({"t": np.float32([1.5, -99.9])}).to_stata(path := tmp_path / "a.dta", write_index=False, version=114)
    path.write_bytes(path.read_bytes() + b"\r\n")
    assert plain(read(path, missing=["-99.9"])["t"]) == [1.5, None]


def test_the_classes_of_an_r_frame():
    with pytest.warns(DataWarning, match="'many' holds a list"):
        frame = read(R_FILES / "frame.rds")
    assert list(frame["g"].cat.categories) == ["low", "unused", "Łódź"]
    assert {name: plain(series) for name, series in frame.drop(columns="many").items()} == {
        "y": [1.5, None],
        "k": [None, 2],
        "g": ["Łódź", None],
        "s": ["é", None],
        "ok": [True, None],
        "day": [pd.Timestamp("2024-01-31"), None],
        "at": [pd.Timestamp("2024-01-31 12:00Z"), None],
        "took": [pd.Timedelta(hours=36), None],
        "q": ["no", None],
        "scaled": [-1, 1],
    }


def test_a_frame_is_chosen_from_a_workspace_that_also_has_code():
    path = R_FILES / "workspace.rda"
    assert open_file(path, wanted=["dose"]).fetch(["dose"])[0].values.tolist() == [5, 10]
    assert read(path, sheet="first").to_dict("list") == {"y": [1, 2]}
    with pytest.warns(DataWarning, match="Read frame 'first'.*'second'"):
        read(path)


def test_an_r_file_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(DataError, match=r"pip install .*\[r\]"):
        read(R_FILES / "frame.rds")
