"""Pooled fits against R's mice (tests/reference/pool.R), the mathematics, and simulated coverage."""

import json
import math
import warnings
from dataclasses import FrozenInstanceError
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

MICE = json.loads((Path(__file__).parents[1] / "reference" / "pool.json").read_text())
RIGHT = "lwt + smoke + factor(race)"
MODELS = {
    "linear": partial(lk.lm, f"bwt ~ {RIGHT}"),
    "logistic": partial(lk.glm, f"low ~ {RIGHT}", family="binomial"),
    "quasipoisson": partial(lk.glm, f"ftv ~ {RIGHT}", family="quasipoisson"),
    "negbin": partial(lk.glm, f"ftv ~ {RIGHT}", family="negbin"),
    "multinomial": partial(lk.multinom, f"factor(size) ~ {RIGHT}"),
    "ordinal": partial(lk.ordinal, f"factor(size) ~ {RIGHT}"),
}


@cache
def completed(k):
    d = lk.datasets.load("birthwt")
    i = np.arange(1, len(d) + 1)
    return d.assign(
        lwt=np.where(i % 3 == 0, 90 + i * k * 7 % 83, d.lwt),
        race=np.where(i % 5 == 0, 1 + i * k // 7 % 3, d.race),
        size=1 + (d.bwt > 2500) * 1 + (d.bwt > 3300),
        clinic=i % 12,
    )


def imputed(m=5):
    return [completed(k) for k in range(1, m + 1)]


@cache
def fits_of(model):
    return [MODELS[model](d) for d in imputed()]


def numbers(test):
    return [test.statistic, test.df, test.df_residual, test.p_value]


def assert_like_mice(pooled, expected, rtol=1e-6, skip=0):
    table = pooled.tidy(interval="wald", level=0.9)
    for name in expected.keys() - {"d1"}:
        assert_allclose(table[name], expected[name][skip:], rtol=rtol, err_msg=name)
    assert_allclose(pooled.confint(0.9), table[["lower", "upper"]])
    assert_allclose(np.diag(pooled.vcov), table["std_error"] ** 2)
    if "d1" in expected:
        assert_allclose(numbers(pooled.wald_test("race")), expected["d1"], rtol=rtol)


@pytest.mark.parametrize("model", ["linear", "logistic", "quasipoisson", "negbin"])
def test_equals_mice(model):
    assert_like_mice(lk.pool(fits_of(model)), MICE[model])


def test_small_data_equals_mice():
    rows = np.round(np.linspace(1, 189, 24)).astype(int) - 1
    assert_like_mice(lk.pool(MODELS["linear"](d.iloc[rows]) for d in imputed()), MICE["small"])


def test_large_sample_rules_equal_mice():
    assert_like_mice(lk.pool(fits_of("linear"), df_complete=math.inf), MICE["large_sample"])
    for m in (3, 5):
        test = lk.pool(fits_of("linear")[:m], df_complete=math.inf).wald_test("race")
        assert_allclose(numbers(test), MICE[f"large_d1_{m}"]["d1"], rtol=1e-8)


def test_multinomial_equals_mice():
    fits = fits_of("multinomial")
    pooled = lk.pool(fits)
    assert_like_mice(pooled, MICE["multinomial"], rtol=1e-4)
    pd.testing.assert_frame_equal(pooled.coef, sum(fit.coef for fit in fits) / 5)
    assert pooled.wald_test("race").df == 4


def test_ordinal_equals_mice_with_its_thresholds():
    pooled, expected = lk.pool(fits_of("ordinal")), MICE["ordinal"]
    assert_like_mice(pooled, expected, rtol=1e-5, skip=2)
    assert_allclose(pooled.thresholds, expected["estimate"][:2], rtol=1e-5)
    assert_allclose(pooled.thresholds_se, expected["std_error"][:2], rtol=1e-5)
    assert_allclose(pooled.table(intercept=True, level=0.9).to_frame()["lower"][-2:], expected["lower"][:2], rtol=1e-5)
    with pytest.raises(lk.LinkfitError, match="Only an ordinal"):
        _ = lk.pool(fits_of("linear")).thresholds


@pytest.mark.parametrize("kind", ["HC1", "CR2"])
def test_clustered_fits_bring_their_degrees_of_freedom(kind):
    fits = [fit.robust(kind, cluster="clinic") for fit in fits_of("logistic")]
    complete = 11 if kind == "HC1" else np.mean([fit.tidy()["df"] for fit in fits], axis=0)
    between = 1.2 * np.cov([fit.coef for fit in fits], rowvar=False)
    total = sum(fit.vcov for fit in fits) / 5 + between
    share = np.diag(between) / np.diag(total)
    large, observed = 4 / share**2, (complete + 1) / (complete + 3) * complete * (1 - share)
    pooled = lk.pool(fits)
    assert_allclose(pooled.vcov, total)
    assert_allclose(pooled.tidy()["df"], large * observed / (large + observed))
    assert "12 clusters" in repr(pooled.table())


def test_one_hypothesis_on_few_imputations_is_the_t_test():
    pooled = lk.pool(fits_of("logistic")[:3])
    row = pooled.tidy().loc["lwt"]
    assert_allclose(numbers(pooled.wald_test("lwt")), [row.statistic**2, 1, row.df, row.p_value])
    assert pooled.wald_test(f"lwt = {row.estimate:.15f}").statistic == pytest.approx(0, abs=1e-15)


def test_repeated_hypotheses_count_once():
    test = lk.pool(fits_of("linear")).wald_test(iter(["race", "race[2] = race[3]"]))
    assert_allclose(numbers(test), MICE["linear"]["d1"])


@pytest.mark.parametrize("clustered", [False, True])
def test_equal_imputations_give_the_single_fit(clustered):
    fit = fits_of("linear")[0].robust(cluster="clinic") if clustered else fits_of("linear")[0]
    pooled, single = lk.pool([fit] * 7), fit.wald_test("race")
    df = single.df_residual
    assert_allclose(pooled.se, fit.se)
    assert_allclose(numbers(pooled.wald_test("race"))[:3], [single.statistic, 2, df * (df + 1) / (df + 3)])
    assert "same estimates" in repr(pooled)


def test_equal_imputations_of_a_large_sample_lose_nothing():
    fit = fits_of("logistic")[0]
    pooled = lk.pool([fit] * 3, df_complete=math.inf)
    assert_allclose(pooled.tidy()["p_value"], fit.tidy()["p_value"])
    assert (pooled.tidy()["fmi"] == 0).all()
    assert_allclose(pooled.wald_test("race").p_value, fit.wald_test("race").p_value)


def test_a_few_rows_of_totals_get_advice():
    frames = [{"x": [0, 1, 2], "s": [100 + k, 200, 300], "f": [300, 200 + k, 100]} for k in range(3)]
    fits = [lk.glm("cbind(s, f) ~ x", each, "binomial") for each in frames]
    assert "count rows" in repr(lk.pool(fits))
    assert "count rows" not in repr(lk.pool(fits, df_complete=math.inf))


def test_firth_fits():
    fits = [MODELS["logistic"](d, firth=True) for d in imputed(2)]
    assert_allclose(lk.pool(fits).coef, (fits[0].coef + fits[1].coef) / 2)


@pytest.mark.parametrize("model", ["logistic", "ordinal"])
def test_loaded_fits_pool_with_live_ones(model, tmp_path):
    fits = [fit.robust("HC0", cluster="clinic") for fit in fits_of(model)[:2]]
    fits[0].save(tmp_path / "fit.json")
    mixed, live = lk.pool([lk.load(tmp_path / "fit.json"), fits[1]]), lk.pool(fits)
    pd.testing.assert_frame_equal(mixed.tidy(), live.tidy())
    assert repr(mixed.table()) == repr(live.table())
    assert_allclose(numbers(mixed.wald_test("race")), numbers(live.wald_test("race")))


def test_the_table_is_laid_out_as_a_fits():
    fits = fits_of("logistic")
    style = {"exponentiate": True, "level": 0.9, "labels": {"lwt": "<b>5% & more"}}
    table = lk.pool(fits).table(**style)
    frame, layout = table.to_frame(), ["variable", "level", "reference"]
    pd.testing.assert_frame_equal(frame[layout], fits[0].table(interval="wald", **style).to_frame()[layout])
    assert_allclose(frame["upper"].dropna(), np.exp(MICE["logistic"]["upper"][1:]), rtol=1e-6)
    assert "5 imputations by Rubin's rules" in " ".join(table.notes)
    assert "&lt;b&gt;" in table.to_html()
    assert r"5\% \& more" in table.to_latex()


def test_results_are_copies():
    pooled = lk.pool(fits_of("linear"))
    table = pooled.tidy()
    table.iloc[:] = 0.0
    assert_like_mice(pooled, MICE["linear"])
    assert "Fraction of missing information" in pooled._repr_html_()
    with pytest.raises(FrozenInstanceError):
        pooled.coef = 0


def quietly(model, frames):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lk.LinkfitWarning)
        return [model(d) for d in frames]


def test_a_column_aliased_in_one_imputation_takes_its_partner_with_it():
    frames = [completed(1).assign(z=completed(1).age), completed(2).assign(z=completed(2).smoke)]
    fits = quietly(partial(lk.lm, "bwt ~ lwt + smoke + z"), frames)
    with pytest.warns(lk.AliasWarning, match="in imputation 2"):
        pooled = lk.pool(fits)
    assert pooled.coef.isna().tolist() == [False, False, True, True]
    assert pooled.vcov.notna().sum().tolist() == [2, 2, 0, 0]
    assert "for z: aliased in imputation 2" in " ".join(pooled.table().notes)
    assert pooled.wald_test("lwt").df == 1
    with pytest.raises(lk.LinkfitError, match="no pooled standard error for smoke"):
        pooled.wald_test("smoke")


def test_a_column_aliased_in_all_leaves_the_rest():
    fits = quietly(partial(lk.lm, f"bwt ~ {RIGHT} + I(2 * smoke)"), imputed())
    with pytest.warns(lk.AliasWarning, match="every imputation"):
        assert_allclose(lk.pool(fits).se, [*MICE["linear"]["std_error"], np.nan])


def test_separation_in_one_imputation():
    frames = [completed(1), completed(2).assign(ht=lambda d: d.ht * d.low)]
    fits = quietly(partial(lk.glm, "low ~ lwt + ht", family="binomial"), frames)
    with pytest.warns(lk.SeparationWarning, match="for ht: .* imputation 2"):
        pooled = lk.pool(fits)
    assert pooled.tidy(interval="wald").isna().sum(axis=1).tolist() == [0, 0, 8]
    assert "undetermined" in repr(pooled.table(exponentiate=True))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"family": "poisson"}, "families"),
        ({"link": "probit"}, "links"),
        ({"firth": True}, "penalties"),
        ({"event": 0}, "events"),
        ({"weights": "age"}, "weights"),
        ({"formula": f"ui ~ {RIGHT}"}, "responses"),
        ({"formula": "low ~ lwt"}, "terms"),
    ],
)
def test_different_models_are_refused(change, cause):
    arguments = {"formula": f"low ~ {RIGHT}", "data": completed(2), "family": "binomial"} | change
    with pytest.raises(lk.LinkfitError, match=f"Fits 1 and 2 have different .*{cause}"):
        lk.pool([fits_of("logistic")[0], lk.glm(**arguments)])


@pytest.mark.parametrize(("levels", "cause"), [("bac", "reference levels of g"), ("acb", "different levels of g")])
def test_different_levels_are_refused(levels, cause):
    d = completed(1)
    frames = [d.assign(g=pd.Categorical(np.array([*"abc"])[d.race - 1], [*order])) for order in ("abc", levels)]
    with pytest.raises(lk.LinkfitError, match=cause):
        lk.pool(lk.lm("bwt ~ g", each) for each in frames)
    for model in (lk.ordinal, lk.multinom):
        with pytest.raises(lk.LinkfitError, match="orders of outcomes"):
            lk.pool(model("g ~ age", each) for each in frames)


@pytest.mark.parametrize(
    "formula",
    ["bwt ~ ns(lwt, 3)", "bwt ~ bs(lwt, 5)", "bwt ~ poly(lwt, 2)", "bwt ~ I(scale(lwt)^2)", "scale(lwt) ~ age"],
)
def test_bases_learned_apart_are_refused(formula):
    with pytest.raises(lk.LinkfitError, match="learned differently"):
        lk.pool(lk.lm(formula, d) for d in imputed(2))


def test_cuts_learned_apart_are_refused():
    frames = [completed(1), completed(2).assign(lwt=lambda d: d.lwt + 1)]
    with pytest.raises(lk.LinkfitError, match="Give its breaks"):
        lk.pool(lk.lm("bwt ~ cut(lwt, 2, labels = c('a', 'b'))", d) for d in frames)


@pytest.mark.parametrize(
    "term", ["ns(lwt, knots = 120, Boundary.knots = c(80, 250))", "poly(lwt, 2, raw = TRUE)", "poly(age, 2)"]
)
def test_shared_bases_pool_whatever_the_order_of_rows(term):
    fits = [lk.lm(f"bwt ~ {term}", d.sample(frac=1, random_state=k)) for k, d in enumerate(imputed(3))]
    assert lk.pool(fits).n_imputations == 3


def test_other_refusals():
    fit = fits_of("linear")[0]
    refused = {
        "at least two": [fit],
        "takes a list": fit,
        "list of two or more fits": imputed(2),
        "ridge": [fit, lk.ridge(f"bwt ~ {RIGHT}", completed(1))],
        "kinds of standard error": [fit, fit.robust()],
        "is perfect": quietly(partial(lk.lm, "I(2 * lwt) ~ lwt"), imputed(2)),
    }
    for cause, fits in refused.items():
        with pytest.raises(lk.LinkfitError, match=cause):
            lk.pool(fits)
    with pytest.raises(lk.LinkfitError, match="df_complete"):
        lk.pool([fit, fit], df_complete=0)
    with pytest.raises(lk.LinkfitError, match="profile"):
        lk.pool([fit, fit]).table(interval="profile")


def simulated(rng, rows, m):
    """Fits to data whose slopes are 1 and 0, with a third of y drawn from its posterior given the rest."""
    x = np.column_stack([np.ones(rows), rng.normal(size=(rows, 2))])
    y = x[:, 1] + rng.normal(size=rows)
    seen = rows * 2 // 3
    coef, (squares,), *_ = np.linalg.lstsq(x[:seen], y[:seen])
    root = np.linalg.cholesky(np.linalg.inv(x[:seen].T @ x[:seen]))
    for _ in range(m):
        sigma = math.sqrt(squares / rng.chisquare(seen - 3))
        drawn = x[seen:] @ (coef + sigma * root @ rng.normal(size=3)) + sigma * rng.normal(size=rows - seen)
        yield lk.lm("y ~ a + b", {"y": np.append(y[:seen], drawn), "a": x[:, 1], "b": x[:, 2]})


@pytest.mark.parametrize("rows", [15, 120])
def test_intervals_cover(rows):
    rng = np.random.default_rng(rows)
    limits = np.array([lk.pool(simulated(rng, rows, 3)).confint(0.9) for _ in range(150)])
    covered = (limits[..., 0] < [0, 1, 0]) & (limits[..., 1] > [0, 1, 0])
    # Three standard errors of 450 intervals.
    assert covered.mean() == pytest.approx(0.9, abs=0.043)
