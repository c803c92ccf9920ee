"""What can go wrong with files, and what a streamed fit leaves on disk."""

import errno
import gc
import io
import os
import re
import stat
import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.data.files.snapshot import Snapshot

FORMULA = "y ~ x + g"
FORMATS = pytest.mark.parametrize("suffix", ["csv", "parquet"])


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder for temporary files."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def spills(scratch, monkeypatch):
    """The temporary files opened so far."""

    def watched(*arguments, **options):
        opened.append(real(*arguments, **options))
        return opened[-1]

    opened, real = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", watched)
    return opened


@pytest.fixture
def zipped(rows, tmp_path):
    rows.to_csv(path := tmp_path / "rows.csv.gz", index=False)
    return path


def assert_clean(scratch, spills):
    gc.collect()
    assert spills
    assert all(file.closed for file in spills)
    assert not list(scratch.iterdir())


@FORMATS
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.drop(columns="x"), "lacks 'x'"),
        (lambda frame: frame.assign(more=1), "adds 'more'"),
        (lambda frame: frame.assign(x="text"), "'x' holds text"),
    ],
)
def test_files_that_disagree(rows, in_files, suffix, spoil, message):
    folder = in_files(rows, suffix)
    getattr(spoil(rows), f"to_{suffix}")(folder / f"part4.{suffix}", index=False)
    with pytest.raises(lk.DataError, match=message) as raised:
        lk.lm(FORMULA, folder)
    assert f"part4.{suffix}" in str(raised.value)


@FORMATS
def test_files_may_order_their_columns_differently(rows, in_files, suffix):
    folder = in_files(rows, suffix)
    getattr(rows.iloc[:, ::-1], f"to_{suffix}")(folder / f"part4.{suffix}", index=False)
    assert_allclose(lk.lm(FORMULA, folder).tidy(), lk.lm(FORMULA, pd.concat([rows, rows])).tidy(), rtol=1e-8)


def test_a_truncated_file(rows, in_files):
    path = in_files(rows) / "part3.parquet"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(lk.DataError, match=r"part3\.parquet"):
        lk.lm(FORMULA, path.parent)


@FORMATS
@pytest.mark.parametrize("change", [Path.unlink, lambda path: os.truncate(path, 999)], ids=["gone", "cut"])
def test_a_file_that_changes_while_it_is_read(rows, in_files, suffix, change, monkeypatch):
    def pieces(self, *arguments):
        for piece in real(self, *arguments):
            yield piece
            if self.path == path:
                change(path)

    path, real = in_files(rows, suffix) / f"part1.{suffix}", Snapshot.pieces
    monkeypatch.setattr(Snapshot, "pieces", pieces)
    with pytest.raises(lk.DataError, match=rf"part1\.{suffix} has changed or gone"):
        lk.lm(FORMULA, path.parent)


def test_a_fit_keeps_its_rows_but_will_not_read_a_changed_file(rows, in_files):
    fit = lk.lm(FORMULA, folder := in_files(rows))
    rows.to_parquet(folder / "part3.parquet")
    assert_allclose(fit.fitted.compute(), lk.lm(FORMULA, rows).fitted, rtol=1e-8)
    with pytest.raises(lk.DataError, match=r"part3\.parquet has changed"):
        fit.update(". ~ . + u")


class FullDisk(io.RawIOBase):
    def seek(self, *_):
        return 0

    def write(self, _):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_under_the_decoded_rows(rows, in_files, scratch, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: FullDisk())
    with pytest.raises(lk.DataError, match=f"{re.escape(str(scratch))}.*No space left.*TMPDIR"):
        lk.lm(FORMULA, in_files(rows))


@pytest.mark.skipif(os.name != "posix", reason="File modes are POSIX's.")
def test_temporary_files_are_private_and_go_with_the_fit(zipped, scratch, spills):
    fit = lk.lm(FORMULA, zipped)
    statuses = [os.fstat(file.fileno()) for file in spills if not file.closed]
    assert {(stat.S_IMODE(status.st_mode), status.st_nlink) for status in statuses} == {(0o600, 0)}
    assert not list(scratch.iterdir())
    del fit
    assert_clean(scratch, spills)


def test_temporary_files_go_after_an_error(zipped, scratch, spills):
    with pytest.raises(lk.DataError, match="log"):
        lk.lm("y ~ log(x)", zipped)
    assert_clean(scratch, spills)


def interrupt(*_):
    raise KeyboardInterrupt


def test_temporary_files_go_after_an_interrupt_in_the_iterations(zipped, scratch, spills):
    link = lk.Link(
        "interrupted", link=np.log, inverse=lambda eta: (interrupt if spills else np.exp)(eta), derivative=np.exp
    )
    with pytest.raises(KeyboardInterrupt):
        lk.glm("k ~ x", zipped, "poisson", link=link)
    assert_clean(scratch, spills)


def test_temporary_files_go_after_an_interrupt_in_the_reading(zipped, scratch, monkeypatch):
    monkeypatch.setattr("linkfit.data.files.cells.Reading.decode", interrupt)
    with pytest.raises(KeyboardInterrupt):
        lk.lm(FORMULA, zipped)
    gc.collect()
    assert not list(scratch.iterdir())


def test_data_that_fits_is_not_streamed(rows, in_files, spills):
    with lk.options(memory="1GB"):
        assert isinstance(lk.lm(FORMULA, in_files(rows)).fitted, pd.Series)
    assert not spills


@FORMATS
def test_lazy_rows(rows, in_files, tmp_path, suffix):
    lazy, want = lk.lm(FORMULA, in_files(rows)).influence()["leverage"], lk.lm(FORMULA, rows).influence()["leverage"]
    pd.testing.assert_series_equal(lazy.head(3), want.head(3))
    pieces = list(lazy)
    assert len(pieces) > 1
    assert sum(piece.sum() for piece in pieces) == pytest.approx(5)  # The trace of the hat matrix.
    lazy.write(path := tmp_path / f"leverage.{suffix}")
    with lk.options(memory="1GB"):
        assert_allclose(lk.read(path)[["row", "leverage"]], want.reset_index(), rtol=1e-8)


def test_lazy_rows_do_not_pass_for_a_series(rows, in_files):
    lazy = lk.lm(FORMULA, in_files(rows)).fitted
    with pytest.raises(lk.LinkfitError, match="column names"):
        lazy[:2]
    with pytest.raises(AttributeError, match="compute"):
        lazy.mean()


def test_dask_without_a_client(rows):
    fit = lk.lm(FORMULA, dd.from_pandas(rows, npartitions=3))
    assert_allclose(fit.tidy(), lk.lm(FORMULA, rows).tidy(), rtol=1e-8)


def test_a_query_that_fails(rows):
    with pytest.raises(lk.DataError, match="query that gives the data failed"):
        lk.lm(FORMULA, pl.from_pandas(rows).lazy().with_columns(x=pl.col("g").cast(float)))


def test_a_description_of_too_many_distinct_values_is_refused_by_name(rows, in_files, monkeypatch):
    monkeypatch.setattr("linkfit.reporting.descriptive.tally.MOST_VALUES", 1000)
    with pytest.raises(lk.DataError, match="y has over 1,000 distinct values"):
        lk.describe(f"{in_files(rows)}/part*", include=["k", "y"])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_description_joins_pieces_in_which_columns_are_wholly_missing(rows, in_files, suffix):
    late = rows.index >= len(rows) // 2
    data = rows.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.site, "D"), flag=rows.k > 0)
    data = data.astype({"flag": "boolean"})
    for name, by in ("g", "hit"), ("day", "hit"), ("flag", "n"), ("n", "n"), ("g", "g"):
        gappy = data.assign(**{name: data[name].where(late)})
        assert str(lk.describe(f"{in_files(gappy, suffix)}/part*", by)) == str(lk.describe(gappy, by))
