"""Levels that are rare in the fit, or that it never saw."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import linkfit as lk

D = pd.DataFrame(
    {
        "g": list("aaaabbbbccde"),
        "h": list("uvuvuvuvuvuv"),
        "x": [0.0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7],
        "y": [1.0, 2, 3, 2, 5, 6, 7, 6, 9, 13, 10, 12],
    }
)


def test_lump_pools_rare_and_unseen_levels_but_not_missing_ones(tmp_path):
    fit = lk.lm("y ~ lump(g, min = 3)", D)
    fit.save(tmp_path / "fit.json")
    assert list(fit.coef.index) == ["(Intercept)", "g[b]", "g[(Other)]"]
    for each in (fit, lk.load(tmp_path / "fit.json")):
        assert_allclose(each.predict({"g": ["a", "c", "new", None]}), [2, 11, 11, np.nan])
    assert list(fit.means("g").index) == ["a", "b", "(Other)"]


def test_lump_counts_frequencies_and_rows_in_every_block(tmp_path):
    d = D.assign(times=[1] * 11 + [3])
    assert list(lk.lm("y ~ lump(g, 3)", d, freq="times").coef.index)[1:] == ["g[b]", "g[e]", "g[(Other)]"]
    pd.concat([D] * 50).to_parquet(tmp_path / "d.parquet", row_group_size=70)
    with lk.options(memory="1KB"):
        assert_allclose(lk.lm("y ~ lump(g, min = 101)", tmp_path / "d.parquet").coef, [2, 4, 9])


def test_lump_without_rare_levels_has_nothing_for_an_unseen_one():
    fit = lk.lm("y ~ lump(h, min = 2)", D)
    with pytest.raises(lk.DataError, match="no rare levels"):
        fit.predict({"h": ["w"]})
    with pytest.raises(lk.FormulaError, match="Lower min"):
        lk.lm("y ~ lump(g)", D)


@pytest.mark.parametrize("right", ["h * x", "0 + h", "C(h, sum)", "addNA(h)", 'factor(h, levels = c("u", "v"))'])
def test_an_unseen_level_can_count_as_the_reference(right, storage):
    with storage(block_rows=8):
        fit = lk.lm(f"y ~ {right}", D)
    new = pd.DataFrame({"h": ["w", "v"], "x": 2})
    expected = fit.predict(new.replace("w", "u"), interval="confidence")
    assert_frame_equal(fit.predict(new, interval="confidence", unseen="reference"), expected)


def test_learned_bands_are_open_at_their_ends_and_written_ones_are_not():
    new = {"x": [-5, 0, 7, 99]}
    for breaks in ("unique(quantile(x)), include.lowest = TRUE", "unique(quantile(x))", "3"):
        low, least, greatest, high = lk.lm(f"y ~ cut(x, {breaks})", D).predict(new)
        assert low == least < greatest == high
    written = lk.lm("y ~ cut(x, c(0, 3, 7), include.lowest = TRUE)", D)
    assert written.predict(new, unseen="reference").isna().tolist() == [True, False, False, True]
    with pytest.raises(lk.FormulaError, match=r"unique\(\)"):
        lk.lm("y ~ cut(x, quantile(x))", D)


THIRDS = D.assign(x=np.arange(12) * 7 / 3 + 1)


@pytest.mark.parametrize(
    ("bands", "names"),
    [
        # The first four are R's.
        ("x, 3", "(0.974,9.56] (9.56,18.1] (18.1,26.7]"),
        ("x, 3, dig.lab = 5", "(0.97433,9.5556] (9.5556,18.111] (18.111,26.692]"),
        ("x, quantile(x, 0:2 / 2), include.lowest = TRUE", "[1,13.8] (13.8,26.7]"),
        ("1 + x / 10000, 3", "(1,1.001] (1.001,1.002] (1.002,1.003]"),
        ("x * 1000, 2", "(974,13833] (13833,26692]"),
        ("x * 1e5, c(0, 1234567.5, Inf)", "(0,1234567.5] (1234567.5,Inf]"),
        ("x, c(0, 10 / 3, 30)", "(0,3.33] (3.33,30]"),
    ],
)
def test_computed_breaks_are_named_with_few_digits_and_written_ones_in_full(bands, names):
    fit = lk.lm(f"y ~ 0 + cut({bands})", THIRDS)
    assert [name.split("[", 1)[1][:-1] for name in fit.coef.index] == names.split()


def test_a_saved_fit_keeps_the_longer_names_that_its_bands_had():
    path = Path(__file__).parents[1] / "saving" / "bands-with-every-digit.json"
    assert lk.load(path).coef.index[1] == "x[(9.55555555555556,18.1111111111111]]"
    for fit in (lk.load(path), lk.load(path, data=THIRDS)):
        assert_allclose(fit.predict({"x": [1, 10, 25]}), [2, 6, 11])


@pytest.mark.parametrize(("fitted", "new"), [("A1", "002"), ("003", "A1")])
def test_codes_that_one_file_has_as_text_and_another_as_numbers_draw_a_warning(fitted, new, tmp_path):
    D.assign(g=["001"] * 5 + ["002"] * 5 + [fitted] * 2).to_csv(tmp_path / "old.csv", index=False)
    (tmp_path / "new.csv").write_text(f"g\n001\n{new}\n")
    fit = lk.lm("y ~ lump(g, min = 3)", tmp_path / "old.csv")
    with pytest.warns(lk.DataWarning, match="'0*1' here but was '0*1' in the fit"):
        fit.predict(tmp_path / "new.csv")
    assert_allclose(fit.predict(tmp_path / "old.csv"), fit.fitted)


def test_codes_that_the_formula_gives_draw_no_warning():
    d = D.assign(k=[1, 2] * 6)
    fit = lk.lm('y ~ factor(k, labels = c("01", "02"))', d)
    assert_allclose(fit.predict(d), fit.fitted)


def test_dates_without_a_zone_as_text():
    d = D.assign(day=pd.to_datetime(["2020-01-01", "2021-06-30"] * 6))
    assert lk.lm("y ~ as.character(day)", d).coef.index[1].endswith("[2021-06-30]")
