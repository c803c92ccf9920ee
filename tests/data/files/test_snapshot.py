import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from linkfit.data.files import ReadOptions, open_file, read
from linkfit.errors import DataError, LinkfitError

TEXT = "y,x\n1,a\n2,b\n"


def test_a_source_pickles_and_outlives_a_change_of_directory(saved, tmp_path, monkeypatch):
    saved(TEXT)
    monkeypatch.chdir(tmp_path)
    source = open_file("data.csv")
    monkeypatch.undo()
    copy = pickle.loads(pickle.dumps(source))
    assert copy.fetch(["x"])[0].levels == ("a", "b")
    pd.testing.assert_index_equal(copy.labels, pd.RangeIndex(2), exact=True)


@pytest.mark.parametrize("change", [lambda path: path.write_text(TEXT + "3,c\n"), lambda path: path.unlink()])
def test_after_a_change_only_fetched_columns_remain(saved, change):
    source = open_file(path := saved(TEXT))
    (y,) = source.fetch(["y"])
    change(path)
    assert source.fetch(["y"])[0] is y
    with pytest.raises(DataError, match=r"data\.csv has changed or gone"):
        source.fetch(["x"])


@pytest.mark.parametrize("name", ["it's.csv", "a[b].csv", "a*.csv", "a?.csv", "{a}.csv", "a.csv.gz"])
def test_names_are_only_text(saved, name):
    saved("y,x\n9,z\n", "ab.csv")
    frame = read(saved("y'); --,[x]*\n1,a\n", name), missing=["it's", "(["])
    assert frame.to_dict("list") == {"y'); --": [1], "[x]*": ["a"]}


def test_repeated_names_keep_their_own_columns(saved):
    frame = read(saved("x,x\n1,2\n"))
    assert (list(frame), frame.to_numpy().tolist()) == (["x", "x"], [[1, 2]])


def test_threads_do_not_share_tables(saved):
    paths = [saved(f"y,g\n{n},g{n}\n", f"{n}.csv") for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert [frame["g"][0] for frame in pool.map(read, paths)] == [f"g{n}" for n in range(12)]


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_many_files_come_in_natural_order_without_their_notes(saved, tmp_path, pattern):
    for name, text in {"p10.csv": "y\n10\n", "p2.csv": "y\n2\n", "_metadata": "?", ".p2.csv.crc": "?"}.items():
        saved(text, name)
    assert read(tmp_path / pattern).to_dict("list") == {"y": [2, 10]}


def test_paths_that_are_no_file(saved, tmp_path):
    saved(TEXT)
    with pytest.raises(DataError, match=r"no file .*Did you mean 'data\.csv'"):
        open_file(tmp_path / "dta.csv")
    (tmp_path / "empty").mkdir()
    with pytest.raises(DataError, match="no file in the directory"):
        open_file(tmp_path / "empty")
    with pytest.raises(DataError, match="no file that matches"):
        open_file(tmp_path / "*.tsv")
    with pytest.raises(DataError, match="URL"):
        open_file((tmp_path / "data.csv").as_uri())


@pytest.mark.parametrize(
    "option",
    [
        *({"sheet": 0}, {"sep": ";;"}, {"decimal": ";"}, {"encoding": "klingon"}),
        *({"header_row": True}, {"date_order": "dym"}, {"missing": [-999]}),
        *({"skip": -1}, {"names": []}, {"names": [1]}),
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(LinkfitError, match=next(iter(option))):
        ReadOptions(**option)


def test_readers_are_imported_on_first_use():
    readers = {"chardet", "pyreadstat", "python_calamine", "rdata"}
    code = f"import sys, linkfit.data.files; print({readers} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
