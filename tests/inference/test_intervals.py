import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linkfit as lk

RISE = stats.chi2.ppf(0.95, 1)


@pytest.fixture(scope="module")
def births():
    return lk.glm("low ~ lwt * smoke + factor(race)", lk.datasets.load("birthwt"), "binomial")


def test_a_gaussian_glm_has_the_intervals_of_lm(frame):
    assert_allclose(lk.glm("y ~ x + g", frame).confint(0.9), lk.lm("y ~ x + g", frame).confint(0.9, "wald"))


def test_an_infinite_estimate_has_a_one_sided_interval():
    # With no events in n trials the deviance is -2 n log(1 - p).
    with pytest.warns(lk.SeparationWarning):
        table = lk.glm("y ~ 1", {"y": [0] * 20}, "binomial").tidy(interval="profile")
    assert_allclose(table[["lower", "upper"]], [[-np.inf, np.log(np.expm1(RISE / 40))]], rtol=1e-7)
    assert table.attrs["test"] == "lrt"
    assert_allclose(table["p_value"], stats.chi2.sf(40 * np.log(2), 1))


@pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")
def test_limits_on_the_boundary_raise_the_deviance_by_the_critical_amount():
    data = pd.DataFrame({"x": [0.0, 1, 2, 3], "s": [2, 4, 7, 10], "f": [8, 6, 3, 0]})
    fit = lk.glm("cbind(s, f) ~ x", data, "binomial", link="log")
    for limit in fit.confint().loc["x"]:
        assert_allclose(fit.update(f". ~ offset({limit:.17f} * x)").deviance - fit.deviance, RISE, rtol=1e-5)
    with pytest.raises(lk.LinkfitError, match="boundary"):
        fit.robust()


def test_contrasts_within_subgroups_are_sums_of_coefficients(births):
    slopes = births.contrast("lwt", by="smoke", per=10)
    assert_allclose(slopes["estimate"], 10 * births.coef[["lwt", "lwt:smoke"]].cumsum())
    assert_allclose(slopes.iloc[[1]], births.contrast("10*lwt + 10*lwt:smoke"))
    assert_allclose(slopes.iloc[[1]], births.contrast({"lwt": 10, "lwt:smoke": 10}))
    wald = births.tidy(exponentiate=True, interval="wald").loc[["race[2]", "race[3]"]]
    ratios = births.contrast("race", exponentiate=True)
    assert_allclose(ratios, wald[ratios.columns])


def test_a_dose_is_in_the_units_of_the_data():
    data = lk.datasets.load("menarche").assign(logged=lambda rows: np.log(rows.Age))
    raw, logged = (lk.glm(f"Menarche/Total ~ {x}", data, "binomial", weights="Total") for x in ("log(Age)", "logged"))
    ends = ["estimate", "lower", "upper"]
    assert_allclose(raw.dose([0.2, 0.9])[ends], np.exp(logged.dose([0.2, 0.9])[ends]), rtol=1e-8)


def test_with_a_well_known_mean_a_prediction_interval_is_the_family_s_quantiles():
    fit = lk.glm("y ~ 1", {"y": [10, 14], "times": [10**6] * 2}, "poisson", freq="times")
    assert_allclose(fit.predict(interval="prediction")[["lower", "upper"]].iloc[0], stats.poisson.interval(0.95, 12))


@pytest.mark.filterwarnings("ignore::linkfit.ExtrapolationWarning")
@pytest.mark.parametrize("interval", ["confidence", "prediction"])
def test_an_impossible_mean_has_no_interval(frame, interval):
    with pytest.warns(lk.BoundaryWarning):
        band = lk.glm("y ~ x", frame, "gamma").predict({"x": [3, 30]}, interval=interval)
    assert band["fit"].iloc[1] < 0
    assert band["lower"].isna().tolist() == [False, True]


def test_a_coefficient_of_open_sign_is_not_constrained_at_all():
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("y ~ x", {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}, "binomial")
    assert fit.tidy(interval="profile").iloc[0][["lower", "upper", "p_value"]].tolist() == [-np.inf, np.inf, 1]


def test_one_number_of_any_type_stands_for_all_weights(births):
    new = {"lwt": [120], "smoke": [1], "race": [2]}
    one, other = (births.predict(new, interval="prediction", weights=n) for n in (np.int64(20), [20]))
    assert_allclose(one, other)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda fit: fit.confint([0.9]), "level must be"),
        (lambda fit: fit.tidy(level=95), "level must be"),
        (lambda fit: fit.contrast("lwt", per=0), "per="),
        (lambda fit: fit.contrast("lwt", at=[1]), "values by variable"),
        (lambda fit: fit.contrast("lwt", at={"lwt": "a"}), "needs numbers"),
        (lambda fit: fit.contrast("lwt", by=3), "no variable 3"),
        (lambda fit: fit.contrast({"lwt": "a"}), "a number for each name"),
        (lambda fit: fit.dose(), "of="),
        (lambda fit: fit.dose(50), "between 0 and 1"),
        (lambda fit: fit.predict(interval="prediction", weights=np.inf), "positive number"),
        (lambda fit: fit.with_dispersion().predict(interval="prediction"), "no distribution"),
    ],
)
def test_refusals(births, use, message):
    with pytest.raises(lk.LinkfitError, match=message):
        use(births)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_odds_follow_from_the_probability(link):
    births = lk.datasets.load("birthwt")
    fit = lk.glm("low ~ lwt", births, "binomial", link=link)
    risks = fit.predict(births, interval="confidence").drop(columns="std_error")
    assert_allclose(fit.predict(births, "odds", "confidence")[risks.columns], risks / (1 - risks))


@pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")
def test_a_fit_on_the_boundary_gives_no_wald_interval_unasked():
    births = lk.datasets.load("birthwt")
    fit = lk.glm("low ~ smoke + ht + ui + factor(race)", births, "binomial", link="log")
    assert_allclose(fit.contrast("race")[["lower", "upper"]], fit.confint().loc[["race[2]", "race[3]"]])
    assert fit.contrast("race[2] - race[3]")[["lower", "upper", "p_value"]].isna().all(axis=None)
    assert fit.tidy(interval="profile").attrs["test"] == "lrt"
    with pytest.raises(lk.LinkfitError, match="boundary"):
        fit.predict(interval="confidence")
