import io
import json
import math

import openpyxl
import pandas as pd
import pytest

import linkfit as lk
from linkfit.data.write import write_batches, write_table
from linkfit.saving.document import read_document, write_document


@pytest.fixture
def saved(frame, tmp_path):
    lk.lm("y ~ x", frame).save(path := tmp_path / "fit.json")
    return path


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-40], "damaged.*not whole JSON"),
        (lambda text: b"", "damaged"),
        (lambda text: b"\x80\x04\x95", "damaged"),
        (lambda text: b"[1, 2]", "not a saved fit"),
        (lambda text: text.replace(b'"nobs": 60', b'"nobs": 61'), "checksum"),
        (lambda text: text.replace(b'"version": 2', b'"version": "one"'), "no valid version"),
        (lambda text: text.replace(b'"version": 2', b'"version": 99'), "version 99.*Upgrade"),
    ],
)
def test_spoiled_file_is_refused(saved, spoil, message):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(lk.DataError, match=message):
        lk.load(saved)


def test_file_that_lacks_a_part_is_refused(saved):
    whole = read_document(saved)
    for part in ("kind", "request", "model", "encoder", "response", "rows", "solution", "covariance"):
        write_document(saved, {key: value for key, value in whole.items() if key != part})
        with pytest.raises(lk.DataError, match="damaged"):
            lk.load(saved)


def test_paths_that_do_not_exist_are_named(saved):
    absent = saved.parent / "absent" / "fit.json"
    for act in (lk.load, lk.load(saved).save):
        with pytest.raises(lk.DataError, match="absent"):
            act(absent)


@pytest.mark.parametrize("path", [None, 3, "", "a\0b", io.StringIO("y,x"), pd.DataFrame({"x": [1]})])
def test_what_is_no_path_is_refused(saved, path):
    for act in (lk.load, lk.load(saved).save, lk.read):
        with pytest.raises(lk.DataError, match="path of a file"):
            act(path)


def test_reformatting_does_no_harm(saved):
    before = str(lk.load(saved))
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=2), newline="\r\n")
    assert str(lk.load(saved)) == before


def test_infinite_estimates_are_strict_json(frame, saved):
    with pytest.warns(lk.SeparationWarning):
        lk.glm("I(x > 3) ~ x", frame, "binomial").save(saved)
    json.loads(saved.read_text(), parse_constant=pytest.fail)
    assert lk.load(saved).coef.tolist() == [-math.inf, math.inf]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_interrupted_write_keeps_the_old_file(frame, tmp_path, suffix):
    def pieces():
        yield frame
        raise KeyboardInterrupt

    (path := tmp_path / f"out.{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_batches(pieces(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_workbook_keeps_text_as_text(tmp_path):
    texts = ["{=A1}", "=A1", "mailto:a", "007"]
    write_table(pd.DataFrame({"{=B1}": [*texts, None], "n": range(5)}), path := tmp_path / "t.xlsx")
    *cells, empty = openpyxl.load_workbook(path).active["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (text, "s", None) for text in ["{=B1}", *texts]
    ]
    assert empty.value is None


def test_too_many_rows_for_a_workbook(tmp_path):
    with pytest.raises(lk.DataError, match="1,048,575 rows"):
        write_table(pd.DataFrame({"n": range(2**20)}), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())
