"""What a lasso fit shows: its tables, sentences, effects, bootstrap, plots and report."""

import re

import numpy as np
import pandas as pd
import pytest

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
RIGHT = "x * h + g + u"
MODELS = {
    "gaussian": (f"y ~ {RIGHT}", {"lambdas": 0.25}),
    "binomial": (f"event ~ {RIGHT}", {"family": "binomial", "lambdas": 0.08, "unpenalized": "u"}),
    "poisson": (f"count ~ {RIGHT} + offset(log(t))", {"family": "poisson", "lambdas": 0.8, "alpha": 0.5}),
    "gamma": (f"size ~ {RIGHT} + ns(z, 3)", {"family": "gamma", "link": "log", "lambdas": 0.1, "whole_terms": True}),
    "negbin": (f"count ~ {RIGHT}", {"family": "negbin", "lambdas": 0.2, "folds": 2, "seed": 0}),
    "multinomial": (f"kind ~ {RIGHT}", {"family": "multinomial", "lambdas": 0.08}),
}


def flat(shown):
    return " ".join(str(shown).split())


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(3)
    d = pd.DataFrame(random.normal(size=(300, 3)), columns=["x", "z", "u"])
    d = d.assign(g=random.choice(list("abc"), 300), h=random.choice(["no", "yes"], 300), t=random.uniform(1, 3, 300))
    eta = d["x"] + 2 * (d["g"] == "c") - 0.7
    return d.assign(
        y=eta + random.normal(size=300),
        event=eta + random.logistic(size=300) > 0,
        count=random.poisson(d["t"] * np.exp(eta / 2)),
        size=random.gamma(4, np.exp(eta / 2) / 4),
        kind=np.array(["low", "mid", "top"])[np.digitize(eta + random.normal(size=300), [-0.7, 0.7])],
    )


def fitted(rows, name):
    formula, options = MODELS[name]
    return lk.lasso(formula, rows, **{"folds": None, **options})


@pytest.fixture(scope="module", params=MODELS)
def fit(request, rows):
    return fitted(rows, request.param)


@pytest.fixture(scope="module")
def plain(rows):
    found = fitted(rows, "gaussian")
    assert found.coef.index[found.coef != 0].tolist() == ["(Intercept)", "x", "g[c]"]
    return found


def test_terms_at_zero_are_left_out_and_counted(fit):
    coef = fit.coef.to_frame() if fit.coef.ndim == 1 else fit.coef
    kept = {re.sub(r"\[.*?\]", "", name) for name in coef.index[coef.any(axis=1)]} - {"(Intercept)"}
    assert set(fit.selected) == kept
    shown = fit.table().to_frame()["variable"].str.replace(" \N{MULTIPLICATION SIGN} ", ":")
    assert set(shown) == kept
    for text in map(flat, [fit.table(), fit.equation(), fit.explain()]):
        assert f"{len(fit.terms) - len(kept)} of {len(fit.terms)} terms" in text
    assert " 0 * " not in fit.equation()


def test_nothing_claims_an_interval_or_a_test(fit):
    label = "Lasso" if fit.alpha == 1 else "Elastic net"
    for text in map(flat, [fit.table(), fit.explain(), fit.effect_table(), lk.compare(fit)]):
        assert f"{label} estimates (lambda = {fit.lam:g}) are biased" in text
        assert not re.search(r"\bCI\b|Ridge|p-value\b", text)
    for result in fit.means("g"), fit.marginal():
        assert result.drop(columns="estimate").isna().all(axis=None)
    for refused in (lambda: fit.table(test="wald"), lambda: fit.table(term_tests=True)):
        with pytest.raises(lk.LinkfitError, match=f"^{label} estimates"):
            refused()
    for refused in (lambda: fit.contrast("g"), lambda: lk.anova(fit, fit), lambda: lk.pool([fit, fit])):
        with pytest.raises(lk.LinkfitError, match="no valid"):
            refused()


def test_a_loaded_fit_says_the_same(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert (str(loaded.table()), loaded.equation()) == (str(fit.table()), fit.equation())
    assert loaded.explain().sentences == fit.explain().sentences
    np.testing.assert_allclose(loaded.means("g")["estimate"], fit.means("g")["estimate"])


def test_a_level_at_zero_is_not_the_reference(plain):
    levels = plain.table().to_frame().set_index("level")
    assert levels.loc[["a", "b", "c"], "reference"].tolist() == [True, False, False]
    assert "reference level to zero for g = b." in flat(plain.table())
    assert [("g = c" in each, "g = b" in each) for each in plain.explain().sentences] == [(False, False), (True, False)]


def test_an_interaction_at_zero_makes_nothing_conditional(plain):
    assert "conditional" not in str(plain.table())
    assert plain.explain().sentences[0].startswith("An increase of 1 in x")


def test_effects_are_those_of_the_predictions(plain, rows):
    effects = plain.marginal()["estimate"]
    assert effects.index.unique("variable").tolist() == ["x", "g"]
    np.testing.assert_allclose(effects, plain.coef[["x", "g[b]", "g[c]"]], atol=1e-12)
    assert plain.marginal("u")["estimate"].tolist() == [0]
    grid = pd.DataFrame({"g": list("abc"), "x": rows["x"].mean(), "h": "yes", "u": 9.0})
    np.testing.assert_allclose(plain.means("g")["estimate"], plain.predict(grid))
    np.testing.assert_allclose(plain.means("h")["estimate"], plain.predict(grid).mean())


def test_augment_splits_the_response(plain):
    table = plain.augment()
    np.testing.assert_allclose(table["fitted"] + table["residual"], table["y"])


def test_the_sentences_find_a_late_level_of_a_wide_factor():
    d = pd.DataFrame({"g": np.repeat([f"L{at:02}" for at in range(40)], 3)})
    d["y"] = 10.0 * (d["g"] == "L37") + np.tile([-0.1, 0, 0.1], 40)
    (sentence,) = lk.lasso("y ~ g", d, lambdas=0.5, folds=None).explain().sentences
    assert "g = L37" in sentence


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 0 + x + u"])
def test_a_fit_with_no_slopes_says_so(rows, formula, tmp_path):
    empty = lk.lasso(formula, rows, lambdas=100, folds=None)
    assert "2 of 2 terms" in flat(empty.table())
    assert float(empty.equation().split()[2]) == pytest.approx(rows["y"].mean() * ("0" not in formula), rel=1e-3)
    assert "every slope to zero" in empty.explain()
    for refused in (empty.marginal, lambda: empty.plot("effect")):
        with pytest.raises(lk.LinkfitError, match="every slope to zero"):
            refused()
    empty.report(tmp_path / "empty.html")


def test_bootstrap_limits_are_percentiles_that_only_describe_variability(plain):
    seen = []

    def slope(each):
        seen.append(each.coef["x"])
        return seen[-1]

    with pytest.warns(lk.LinkfitWarning, match="only describe how much the estimates vary"):
        table = plain.bootstrap(slope, n=20, seed=0, level=0.8)
    np.testing.assert_allclose(table[["lower", "upper"]].iloc[0], np.quantile(seen[-20:], [0.1, 0.9]))
    assert "no confidence intervals" in table.attrs["notes"][0]


def test_effect_plots_are_of_the_predictors_kept(plain):
    figure = plain.plot("effect")
    assert [axes.get_xlabel() for axes in figure.axes] == ["x", "g"]
    assert "2 of 4 predictors" in figure.get_suptitle()


def test_a_multinomial_report_has_its_sentences(rows, tmp_path):
    fitted(rows, "multinomial").report(tmp_path / "kind.html")
    assert "times the odds of kind = top against low" in flat((tmp_path / "kind.html").read_text(encoding="utf-8"))


def test_a_wide_fit_is_as_short_as_what_it_keeps(tmp_path):
    d = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3000))).add_prefix("x")
    wide = lk.lasso("y ~ .", d.assign(y=5 * d["x2999"]), lambdas=1, folds=None)
    assert wide.selected == ["x2999"]
    assert len(wide.table().to_frame()) == len(wide.explain().sentences) == len(wide.marginal()) == 1
    np.testing.assert_allclose(wide.means()["estimate"], 5 * d["x2999"].mean())
    wide.report(tmp_path / "wide.html")
    assert "* x2999" in (tmp_path / "wide.html").read_text(encoding="utf-8")


def test_copies_of_a_drawn_row_do_not_predict_each_other():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 61))).add_prefix("x")
    errors = []

    def relative_error(each):
        errors.append(each.criteria["deviance"].iloc[-1] / each.criteria["deviance"].iloc[0])
        return errors[-1]

    lk.lasso("x0 ~ .", noise, lambdas=[5, 0.05], folds=5, seed=0).bootstrap(relative_error, n=20, seed=0)
    # Columns of noise cannot predict a row that the fit has not seen better than the mean does.
    assert np.median(errors) > 1


@pytest.mark.parametrize("least", [0, 0.001])
def test_the_counts_stand_above_their_penalties(rows, least):
    fit = lk.lasso(f"y ~ {RIGHT}", rows, lambdas=[5, 0.25, 0.01, least], folds=2, seed=0)
    (axes,) = fit.plot("path").axes
    (top,) = axes.child_axes
    above = top.transData.transform([(x, 0) for x in top.get_xticks()])[:, 0]
    np.testing.assert_allclose(above, axes.transData.transform([(lam, 0) for lam in fit.path.index])[:, 0])
    assert [int(label.get_text()) for label in top.get_xticklabels()] == fit.criteria["df"].tolist()
