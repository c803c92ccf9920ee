"""What cannot be estimated is NaN with its reason, or is refused by name."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.errors import AliasWarning, BoundaryWarning, DataWarning, SeparationWarning, collecting


@pytest.fixture
def gap(frame):
    """No row has both g = c and h = q."""
    return frame.assign(h=np.where((frame.index % 2 == 0) | (frame["g"] == "c"), "p", "q"))


@pytest.mark.parametrize("right", ["g * h", "interaction(g, h)"])
def test_an_empty_cell(gap, right):
    with collecting():
        fit = lk.lm(f"y ~ {right}", gap)
    for over in ("grid", "rows"):
        with pytest.warns(AliasWarning, match="empty cell.*: c"):
            means = fit.means("g", over=over)
        assert means.isna().all(axis=1).tolist() == [False, False, True]
        assert "empty cell" in means.attrs["notes"][-1]
    cells = gap.groupby(["h", "g"])["y"].mean()
    assert_allclose(fit.means("g", at={"h": "p"})["estimate"], cells["p"])
    with pytest.warns(AliasWarning):
        found = fit.marginal("h", by="g")["estimate"]
    assert_allclose(found, (cells["q"] - cells["p"]).reindex(list("abc")))


def test_aliased_numbers_have_no_slopes_of_their_own(frame):
    with collecting():
        fit = lk.glm("k ~ x + twice + z", frame.assign(twice=2 * frame["x"]), "poisson")
    with pytest.warns(AliasWarning):
        found = fit.marginal()
    assert found.iloc[:2].isna().all(axis=None)
    assert_allclose(found.iloc[2:], lk.glm("k ~ x + z", frame, "poisson").marginal("z"), rtol=1e-6)


def test_separation_gives_limits(frame):
    d = frame.assign(hit=frame["hit"] * (frame["g"] != "c"))
    with collecting():
        fit = lk.glm("hit ~ g + x", d, "binomial")
    for over in ("grid", "rows"):
        with pytest.warns(SeparationWarning):
            means = fit.means("g", over=over)
        assert means["estimate"]["c"] == 0
        assert means["std_error"].isna().tolist() == [False, False, True]
    with pytest.warns(SeparationWarning):
        assert_allclose(fit.marginal("g")["estimate"], means["estimate"].iloc[1:] - means["estimate"].iloc[0])
    with pytest.warns(SeparationWarning):
        assert fit.marginal("g", "ratio")["estimate"].iloc[1] == 0
    rest = lk.glm("hit ~ g + x", d[d["g"] != "c"], "binomial").marginal("x")
    assert_allclose(fit.marginal("x").iloc[0, :2], rest.iloc[0, :2] * 2 / 3, rtol=1e-6)


def test_an_infinite_slope_is_not_given_as_finite():
    with collecting():
        fit = lk.glm("y ~ x", {"x": [1, 2, 3, 3, 4, 5], "y": [0, 0, 0, 1, 1, 1]}, "binomial")
    with pytest.warns(SeparationWarning):
        assert fit.marginal().isna().all(axis=None)


def test_the_boundary_has_only_profiles(frame):
    with collecting():
        fit = lk.glm("k ~ g", frame.assign(k=frame["k"] * (frame["g"] != "c")), "poisson", link="identity")
    assert_allclose(fit.marginal("g")[["lower", "upper"]], fit.confint().iloc[1:], rtol=1e-6)
    assert_allclose(fit.contrast("g", adjust="dunnett")[["lower", "upper"]], fit.confint(0.975).iloc[1:], rtol=1e-6)
    with pytest.warns(BoundaryWarning):
        assert fit.means("g")["lower"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize("term", ["I(x > 3)", "cut(x, 3)", "factor(round(x))", "floor(x)", "ifelse(x > 3, x, 0)"])
def test_a_step_has_no_slope(frame, term):
    fit = lk.lm(f"y ~ x + {term} + z", frame)
    with pytest.raises(lk.LinkfitError, match="x has no slope"):
        fit.marginal("x")
    with pytest.warns(DataWarning, match="x has no slope"):
        assert fit.marginal()["estimate"].isna().tolist() == [True, False]


def test_a_number_that_is_only_banded_has_levels(frame):
    fit = lk.lm("y ~ cut(x, 3) + I(z > 0) + hit", frame)
    assert_allclose(fit.marginal()["estimate"], fit.coef.iloc[1:])
    assert "z enters as I(z > 0)." in fit.marginal().attrs["notes"]


def test_an_infinite_derivative_is_named(frame):
    with pytest.warns(DataWarning, match="No finite value"):
        lk.lm("y ~ sqrt(k)", frame).marginal()


def test_ridge_has_no_errors(frame):
    fit = lk.ridge("y ~ x + g", frame)
    found = fit.marginal()
    assert_allclose(found["estimate"], fit.coef.iloc[1:])
    assert found.iloc[:, 1:].isna().all(axis=None)
    assert "biases" in fit.means("g").attrs["notes"][-1]
    assert "biased" in str(fit.effect_table(found))


def test_a_loaded_fit_has_only_the_grid(frame, tmp_path):
    fit = lk.glm("k ~ g * x + offset(log(n))", frame, "poisson")
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert_allclose(loaded.means("g"), fit.means("g"))
    assert not loaded.explain().averages
    with pytest.raises(lk.LinkfitError, match=r"marginal\(\) averages over the rows"):
        loaded.marginal()
    with pytest.raises(lk.LinkfitError, match="over='rows'"):
        loaded.means("g", over="rows")


@pytest.mark.parametrize(
    ("formula", "call", "message"),
    [
        ("y ~ g", lambda fit: fit.marginal(effect="odds_ratio"), "needs a probability"),
        ("log(y) ~ g", lambda fit: fit.marginal(effect="ratio"), "not one of the response"),
        ("y ~ 1", lambda fit: fit.marginal(), "no predictors"),
        ("y ~ g + offset(z)", lambda fit: fit.marginal("z"), "only in the offset"),
        ("y ~ g", lambda fit: fit.means("G"), "Did you mean 'g'"),
        ("y ~ g", lambda fit: fit.means("g", by="g"), "Name it once"),
        ("y ~ g", lambda fit: fit.means("g", at={"g": "d"}), "no level 'd'"),
        ("y ~ log(x)", lambda fit: fit.means("x", at={"x": 0}), r"log\(x\) is infinite"),
        ("y ~ cut(x, 3) + I(x > 2)", lambda fit: fit.marginal(), "grouped in several ways"),
        ("y ~ g", lambda fit: fit.contrast("g", adjust="tukey"), "against='all'"),
        ("y ~ x", lambda fit: fit.contrast("x", against="all"), "levels of a factor"),
        ("y ~ g", lambda fit: fit.effect_table(fit.tidy()), "takes the frame"),
    ],
)
def test_refusals(frame, formula, call, message):
    with collecting(), pytest.raises(lk.LinkfitError, match=message):
        call(lk.lm(formula, frame))


def test_a_transformed_response_names_its_scale(frame):
    fit = lk.lm("log(y) ~ g", frame)
    assert "mean of log(y)" in repr(fit.marginal())
    assert "mean of log(y)" in repr(fit.means("g", over="rows"))
    assert_allclose(fit.means("g")["estimate"], np.exp(np.log(frame["y"]).groupby(frame["g"]).mean()))
    assert "mean of I(1/y)" in repr(lk.lm("I(1/y) ~ g", frame).means("g"))


def test_tables_and_plots_show_the_result_and_keep_text_as_text(frame):
    levels = {"a": "$a^$", "b": "<b>", "c": "c_%"}
    fit = lk.glm("hit ~ outcome + x", frame.assign(outcome=frame["g"].map(levels)), "binomial")
    for kind in ("means", "marginal", "contrast"):
        result = getattr(fit, kind)("outcome")
        table = fit.effect_table(result)
        pd.testing.assert_frame_equal(table.to_frame(), result)
        assert "&lt;b&gt;" in table.to_html()
        assert set(result.attrs["notes"]) <= set(table.notes)
        json.dumps(result.attrs)
        figure = fit.plot(kind, x="outcome")
        figure.draw_without_rendering()
        (drawn,) = (line.get_xdata() for line in figure.axes[0].lines if line.get_gid() == "estimates")
        assert_allclose(drawn[np.isfinite(drawn)], result["estimate"])


def test_explain_gives_risk_differences():
    d = {"treated": [0, 0, 1, 1], "died": [0, 1, 0, 1], "n": [70, 30, 90, 10]}
    (sentence,) = lk.glm("died ~ treated", d, "binomial", freq="n").explain().averages
    # The standard error is the root of 0.3 * 0.7 / 100 + 0.1 * 0.9 / 100.
    assert sentence.endswith("differs by -20.0 percentage points (95% CI -30.7 to -9.3).")
    assert not lk.lm("died ~ treated", d, freq="n").explain().averages
    labelled = lk.glm("died ~ factor(treated)", d, "binomial", freq="n").explain(labels={"treated[1]": "yes"})
    assert labelled.averages[0].startswith("For treated = yes rather than 0,")


def test_a_predictor_that_is_also_the_exposure_compares_rates(frame):
    fit = lk.glm("k ~ g + I(x > 3) + offset(log(x))", frame, "poisson")
    assert fit.contrast("x")["estimate"].item() == pytest.approx(fit.coef.iloc[-1])
    assert fit.marginal("x", effect="ratio")["estimate"].item() == pytest.approx(np.exp(fit.coef.iloc[-1]))


def test_a_band_of_a_number_has_no_one_offset(frame):
    fit = lk.lm("y ~ g + I(x > 3) + offset(x)", frame)
    for ask in (lambda: fit.means("g"), lambda: fit.marginal("x"), lambda: fit.contrast("x")):
        with pytest.raises(lk.LinkfitError, match="no one offset"):
            ask()
    assert_allclose(fit.marginal("g")["estimate"], fit.coef[["g[b]", "g[c]"]])


def test_a_table_is_of_the_fit_that_gave_the_result(frame):
    plain = lk.lm("y ~ g + x", frame)
    robust = plain.robust("HC3")
    assert str(robust.effect_table(robust.means("g"))).count("robust (HC3)") == 1
    assert any("HC3" in note for note in robust.means("g").attrs["notes"])
    with pytest.raises(lk.LinkfitError, match="another fit"):
        robust.effect_table(plain.means("g"))


def test_cr2_limits_need_the_rows(frame, tmp_path):
    fit = lk.lm("y ~ g + x", frame.assign(site=frame.index // 5)).robust(cluster="site")
    fit.save(tmp_path / "fit.json")
    with pytest.warns(DataWarning, match="need the rows"):
        means = lk.load(tmp_path / "fit.json").means("g")
    assert_allclose(means[["estimate", "std_error"]], fit.means("g")[["estimate", "std_error"]])
    assert means[["lower", "upper"]].isna().all(axis=None)


def test_merged_levels_are_one_mean(frame):
    fit = lk.lm('y ~ I(g == "a") + x', frame)
    pairs = fit.contrast("g", against="all")
    assert_allclose(pairs["p_value"].dropna(), fit.tidy()["p_value"].iloc[1], rtol=1e-6)
    assert not any("g = " in each for each in lk.glm('hit ~ I(g == "a") + x', frame, "binomial").explain().averages)


def test_the_note_counts_the_comparisons_that_were_adjusted_for(gap):
    with collecting():
        pairs = lk.lm("y ~ g * h", gap.assign(g=gap["g"].mask(gap.index % 9 < 2, "d"))).contrast(
            "g", against="all", adjust="bonferroni"
        )
    assert pairs["p_value"].notna().sum() == 3
    assert any("for 3 comparisons" in note for note in pairs.attrs["notes"])


def test_a_number_that_is_also_a_factor_is_averaged_over_its_levels(frame):
    with collecting():
        fit = lk.lm("y ~ g + factor(n) + n:x", frame)
    rows = pd.DataFrame({"g": "a", "n": [1, 2, 3, 4], "x": frame["x"].mean()})
    assert fit.means("g")["estimate"]["a"] == pytest.approx(fit.predict(rows).mean())


def test_one_more_unit_of_a_narrow_curve_draws_a_warning(frame):
    fit = lk.glm("k ~ poly(q, 2)", frame.assign(q=frame["x"] / 5), "poisson")
    with pytest.warns(lk.ExtrapolationWarning, match="plus 1"):
        fit.marginal(effect="ratio")


def test_odd_names_orders_and_responses(frame):
    named = lk.multinom("g ~ outcome", frame.assign(outcome=frame["hit"].astype(bool)))
    assert len(named.contrast("outcome")) == 2
    assert "against a" in str(named.effect_table(named.contrast("outcome")))
    fit = lk.lm("y ~ hit + x", frame)
    assert fit.marginal("hit", at={"hit": [1, 0]})["estimate"].item() == pytest.approx(-fit.coef["hit"])
    with pytest.raises(lk.LinkfitError, match="ratio of means"):
        lk.lm("log(y / x) ~ g", frame).marginal(effect="ratio")
    rare = lk.glm("y ~ g", {"g": ["a", "b"] * 12, "y": [1, 1, 0, 1] + [0] * 20}, "binomial")
    assert rare.means("g", over="rows")["lower"].tolist() == [0, 0]


def test_the_units_of_a_column_give_no_mean_on_the_boundary_an_interval(frame):
    data = frame.assign(k=frame["k"] * (frame["g"] != "c"))
    for unit in (1e-12, 1):
        with collecting():
            fit = lk.glm("k ~ 0 + g + x", data.assign(x=unit * data.x), "poisson", link="identity")
            assert fit.means("g")["lower"].isna().all()
