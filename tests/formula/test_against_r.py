"""Formulas as R scripts have them. `expected.R` made the data, and fitted each line of `formulas.txt`."""

import json
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

EXPECTED = json.loads((Path(__file__).parent / "expected.json").read_text())
DATA = pd.DataFrame(EXPECTED["data"]).astype({"ok": "boolean"})
LINES = pytest.mark.parametrize("line", EXPECTED["fits"])


def fitted(line, data):
    formula, _, subset = line.partition(" ; ")
    fit = lk.lm(formula, data, subset=subset or None)
    assert fit.nobs == EXPECTED["fits"][line]["rows"]
    assert_allclose(fit.coef, EXPECTED["fits"][line]["coef"], rtol=1e-7, atol=1e-9)
    return fit


@LINES
def test_fit_is_rs_and_is_frozen(line, tmp_path):
    fit = fitted(line, DATA)
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    rows = fit.fitted.index
    assert_allclose(loaded.predict(DATA.loc[rows]), fit.fitted, rtol=1e-9)
    # A lone row cannot tell the kind of a column in which it has no value.
    for row in rows[:2]:
        assert_allclose(loaded.predict(DATA.loc[row].to_dict()), fit.fitted[row], rtol=1e-9)


@LINES
def test_streamed_fit_is_rs(line):
    """The first partition has no value of z or h."""
    pieces = [DATA[:10].assign(h=float("nan")), DATA[10:70], DATA[70:]]
    fitted(line, dd.from_map(lambda at: pieces[at], range(3), meta=DATA[:0], enforce_metadata=False))


@pytest.mark.parametrize("case", EXPECTED["knots"], ids=lambda case: "{column}-{rows}-{nk}".format(**case))
def test_default_knots_of_rcs(case):
    rows = DATA[: case["rows"]]
    knots = ", ".join(map(str, case["knots"]))
    given = lk.lm(f"y ~ rcs({case['column']}, c({knots}))", rows)
    assert_allclose(lk.lm(f"y ~ rcs({case['column']}, {case['nk']})", rows).coef, given.coef, rtol=1e-6)
