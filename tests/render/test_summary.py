import math

import pandas as pd
import pytest

import linkfit as lk
from linkfit.render import numbers
from linkfit.render.sheet import frame_sheet


def test_linear_summary_has_the_figures_of_r():
    text = " ".join(str(lk.lm("stack.loss ~ .", lk.datasets.load("stackloss"))).split())
    assert "Air.Flow 0.7156 0.1349 5.307 5.80e-05 ***" in text
    assert "3.243 on 17 degrees of freedom" in text
    assert "R-squared: 0.9136, adjusted R-squared: 0.8983 F-statistic: 59.9 on 3 and 17" in text


def test_summary_names_the_event_the_missing_rows_and_the_findings(frame):
    with pytest.warns(lk.AliasWarning):
        text = str(lk.glm("hit ~ x + I(2 * x)", frame.assign(x=frame.x.shift(2)), "binomial"))
    for part in ("hit = 1", "58 (2 left out for missing x)", "z value", "Note: Aliased"):
        assert part in text


def test_html_escapes_levels(frame):
    assert "g[c&lt;b&gt;]" in lk.lm("y ~ g", frame.replace({"g": {"c": "c<b>"}}))._repr_html_()


@pytest.mark.parametrize(
    ("spell", "value", "text"),
    [
        (numbers.number, 1234567.8, "1234568"),
        (numbers.number, -0.0, "0"),
        (numbers.number, -math.inf, "-Inf"),
        (numbers.p_value, 0.05, "0.0500"),
        (numbers.p_value, 1e-30, "<2e-16"),
        (numbers.stars, 0.05, "."),
        (numbers.column, [10, 0.5, math.nan], ["10.0000", "0.5000", "NaN"]),
        (numbers.column, [1e9, 1e-9], ["1.000e+09", "1.000e-09"]),
    ],
)
def test_spelling_of_numbers(spell, value, text):
    assert spell(value) == text


def test_a_negligible_sum_of_squares_leaves_the_others_plain():
    sheet = frame_sheet(pd.DataFrame({"sum_sq": [656.1, 1e-7], "estimate": [656.1, 1e-7]}))
    assert [list(row.cells) for row in sheet.rows] == [["656.100", "6.561e+02"], ["0.000", "1.000e-07"]]


def test_a_surface_without_squares_or_replicates_says_so_briefly():
    runs = pd.DataFrame({"a": [-1, 1] * 4, "b": [-1, -1, 1, 1] * 2, "block": [*"pppp", *"qqqq"]})
    text = " ".join(str(lk.rsm("y ~ block + a * b", runs.assign(y=[3, 5, 4, 9, 2, 6, 4, 8]))).split())
    assert "can have no peak" in text
    assert "no run is replicated within a block" in text
    assert not any(words in text for words in ("Canonical", "Pure error"))
