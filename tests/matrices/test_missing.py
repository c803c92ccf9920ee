"""A row is left out when a term is missing. Each fit is compared with one to columns that were worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linkfit as lk


@pytest.fixture
def holes(frame):
    return frame.assign(z=frame.z.mask(frame.index % 4 == 0), g=frame.g.mask(frame.index % 5 == 0))


def test_model_of_missingness(holes, same_fit):
    by_hand = holes.assign(lacks=holes.z.isna())
    same_fit(lk.glm("is.na(z) ~ x", holes, "binomial"), lk.glm("lacks ~ x", by_hand, "binomial"))
    assert lk.multinom("addNA(g) ~ 1", holes).predict({"x": [1]})["NA"].item() == pytest.approx(1 / 5)


@pytest.mark.parametrize("role", ["weights", "freq"])
def test_weights_see_missing_values(holes, role, same_fit):
    by_hand = holes.assign(w=np.where(holes.hit == 1, 2, np.ceil(holes.z.abs())))
    fit = lk.lm("y ~ ifelse(is.na(z), mean(z), z)", holes, **{role: "ifelse(hit == 1, 2, ceiling(abs(z)))"})
    used = by_hand.dropna(subset="z")
    centre = np.average(used.z, weights=used.w if role == "freq" else None)
    same_fit(fit, lk.lm("y ~ z", by_hand.fillna({"z": centre}), **{role: "w"}))
    assert fit.n_dropped == by_hand.w.isna().sum()


@pytest.mark.parametrize(
    "term", ["ifelse(hit == 1, log(-x), z)", "ifelse(is.na(z), log(-x), z)", "I(is.na(z) & log(-x) > 0)"]
)
def test_undefined_value_beside_a_missing_one_is_still_an_error(holes, term):
    with pytest.raises(lk.DataError, match=r"undefined in row \d+, where"):
        lk.lm(f"y ~ {term}", holes)


def test_new_rows_are_missing_only_where_a_term_is(holes):
    fit = lk.lm("y ~ ifelse(hit == 1, 3, z) + I(g %in% 'a')", holes)
    a, slope, shift = fit.coef
    new = {"hit": [1, 0, None, 0], "z": [None, None, 1, 2], "g": [None, "a", "a", "a"]}
    assert_allclose(fit.predict(new), [a + 3 * slope, np.nan, np.nan, a + 2 * slope + shift])


def test_score_does_not_learn_again(holes):
    fit = lk.lm("y ~ ifelse(hit == 1, 0, poly(z, 1)) + ifelse(is.na(z), mean(x), x)", holes)
    new = holes[:20]
    assert fit.score(new)["deviance"] == pytest.approx(((new.y - fit.predict(new)) ** 2).sum())


def test_candidates_are_compared_on_the_rows_that_all_terms_have(holes):
    by_hand = holes.assign(u=holes.z.mask(holes.hit == 1, 3)).dropna(subset="u")
    with pytest.warns(lk.DataWarning, match=f"Only {len(by_hand)} of the 60 rows"):
        found = lk.lm("y ~ x", holes).add1(["ifelse(hit == 1, 3, z)", "addNA(g)"])
    expected = lk.lm("y ~ x", by_hand.fillna({"g": "none"})).add1(["u", "g"])
    assert_allclose(found, expected)


def test_constants_that_chose_the_rows_are_those_of_the_fit(holes, same_fit):
    above = (holes.x > holes.x.median()).astype("boolean") | (holes.z.astype("Float64") > 0)
    same_fit(lk.lm("y ~ I(x > median(x) | z > 0)", holes), lk.lm("y ~ above", holes.assign(above=above)))


def test_a_level_called_na_is_not_merged_with_missing_values(holes):
    with pytest.raises(lk.FormulaError, match="both missing values and a level"):
        lk.lm("y ~ addNA(g)", holes.replace({"g": {"a": "NA"}}))


LOGIC = st.recursive(
    st.sampled_from("pqr"),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("&|"), inner) | inner.map("(~{})".format),
    max_leaves=5,
)
TRUTH_TABLE = pd.MultiIndex.from_product([[True, False, None]] * 3, names=[*"pqr"]).to_frame(False).astype("boolean")


@given(LOGIC)
def test_logic_has_three_values_as_in_pandas(expression):
    expected = eval(expression, dict(TRUTH_TABLE)).astype(float).dropna()
    data = TRUTH_TABLE.assign(y=np.sin(np.arange(27)))
    fit = lk.lm(f"y ~ 0 + offset({expression.replace('~', '!')})", data)
    pd.testing.assert_series_equal(fit.fitted, expected, check_names=False, check_index_type=False)


def test_step_keeps_to_the_rows_that_all_its_terms_have(holes):
    full = lk.lm("y ~ x + ifelse(hit == 1, 0, z)", holes)
    chosen = full.step(criterion="bic")
    assert (chosen.formula, chosen.nobs) == ("y ~ x", full.nobs)


@pytest.mark.parametrize(("right", "name"), [("is.na(z)", "z"), ("addNA(g)", "g"), ("ifelse(is.na(g), 'a', g)", "g")])
def test_a_saved_fit_remembers_the_setting_of_a_missing_value(holes, right, name, tmp_path):
    fit = lk.lm(f"y ~ x + {right}", holes)
    fit.save(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(lk.load(tmp_path / "fit.json").contrast(name), fit.contrast(name))


def test_a_missing_value_is_a_setting_of_its_own_in_lack_of_fit(holes):
    data = holes.assign(n=holes.n.mask(holes.z.isna()))
    found = lk.lm("y ~ hit + ifelse(is.na(n), 0, n)", data).lack_of_fit()
    assert found.p_value == pytest.approx(lk.lm("y ~ hit + n", data.fillna({"n": 0})).lack_of_fit().p_value)


def test_effect_plot_spans_the_values_that_are_present(holes):
    figure = lk.lm("y ~ ifelse(is.na(z), 0, z)", holes).plot("effect")
    (curve,) = (line for line in figure.axes[0].lines if line.get_gid() == "curve")
    assert_allclose(curve.get_xdata()[[0, -1]], [holes.z.min(), holes.z.max()])
