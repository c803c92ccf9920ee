import numpy as np
import openpyxl
import pandas as pd
import pytest

import linkfit as lk
from linkfit.data.write import csv_pieces, write_batches, write_table

FRAME = pd.DataFrame(
    {
        "x": [0.1 + 0.2, np.nan, -1e-300, np.inf],
        "n": [1, 2, 3, 2**60 + 1],
        "g, h": ['a"b', None, "c,\td", "e\nf"],
        "ok": [True, False, True, True],
        "day": pd.to_datetime(["2024-01-31", None, "2024-02-01", "2024-02-02"]),
    }
)


def csv_text(*frames):
    return b"".join(csv_pieces(frames)).decode()


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_batches_are_read_back_exactly(tmp_path, suffix):
    write_batches((FRAME[start:stop] for start, stop in [(0, 1), (1, 1), (1, 4)]), path := tmp_path / f"a.{suffix}")
    pd.testing.assert_frame_equal(lk.read(path), FRAME, check_exact=True)


def test_pieces_make_up_the_whole_text():
    plain = FRAME.drop(columns="g, h")
    assert (
        csv_text(plain[:0], plain[:1], plain[1:2]) == "x,n,ok,day\n0.30000000000000004,1,True,2024-01-31\n,2,False,\n"
    )
    assert csv_text(FRAME[["x"]][1:2]) == 'x\n""\n'


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_text_never_becomes_a_formula(tmp_path, dtype):
    frame = pd.DataFrame({"=h": ["=A1", "@x", "+a", "-1.5", "-"]}, dtype=dtype)
    assert csv_text(frame).split() == ["'=h", "'=A1", "'@x", "'+a", "-1.5", "-"]
    write_table(frame, tmp_path / "a.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=A1", "s")


def test_later_batches_may_have_more_levels(tmp_path):
    frames = [pd.DataFrame({"g": pd.Categorical([f"g{at}" for at in range(count)])}) for count in (1, 300)]
    write_batches(frames, tmp_path / "a.parquet")
    assert lk.read(tmp_path / "a.parquet")["g"].nunique() == 300


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, suffix):
    def frames():
        yield FRAME
        raise KeyboardInterrupt

    (path := tmp_path / f"a.{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_batches(frames(), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
