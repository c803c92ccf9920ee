"""Drawn responses have their family's distribution."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linkfit as lk
from linkfit.families import FAMILIES


@pytest.mark.parametrize("weight", [1.0, 3.0])
@pytest.mark.parametrize(
    "family",
    [*(f for f in FAMILIES.values() if f.cdf), lk.NegativeBinomial(1.5), lk.Tweedie(1.4), lk.Tweedie(2)],
    ids=repr,
)
def test_draws_follow_the_distribution_function(family, weight):
    mu, weights, dispersion = np.full(40_000, 0.6), np.full(40_000, weight), family.dispersion or 0.5
    drawn = family.draw(np.random.default_rng(0), mu, weights, dispersion)
    points = np.quantile(drawn, [0.1, 0.4, 0.7, 0.95], method="lower")
    expected = family.cdf(points, mu[:4], weights[:4], dispersion)
    assert_allclose((drawn <= points[:, None]).mean(axis=1), expected, atol=0.01)


def test_draws_average_to_the_fitted_values(fitter, data):
    fit = fitter(data)
    drawn = fit.simulate(3000, seed=0)
    assert drawn.index.equals(data.index)
    assert drawn.equals(fit.simulate(3000, seed=0))
    if isinstance(fit.fitted, pd.DataFrame):
        shares = np.array([(drawn == int(outcome)).mean(axis=1) for outcome in fit.outcomes]).T
        chi_square = 3000 * ((shares - fit.fitted) ** 2 / fit.fitted).to_numpy().sum()
        assert 0.001 < stats.chi2.sf(chi_square, 2 * len(data)) < 0.999
    else:
        assert_allclose(drawn.mean(axis=1), fit.fitted * (9 if "cbind" in fit.formula else 1), rtol=0.1, atol=0.04)


def test_labels_come_back_and_counted_rows_are_repeated(data):
    answers = data.assign(answer=np.where(data["hit"], "yes", "no"))
    drawn = lk.glm("answer ~ x", answers, "binomial", freq="times").simulate(2, seed=0)
    assert drawn.columns.tolist() == ["sim_1", "sim_2"]
    assert drawn.index.equals(data.index.repeat(data["times"]))
    assert set(drawn["sim_1"]) == {"no", "yes"}
    assert set(lk.glm("I(hit > 0) ~ x", data, "binomial").simulate(2).dtypes) == {np.dtype(bool)}
    assert set(lk.glm("I(hit + 1) ~ x", data, "binomial", event=1).simulate(seed=0)["sim_1"]) == {1, 2}
    assert len(lk.multinom("grade ~ x", data, weights="times").simulate()) == data["times"].sum()


def test_a_separated_level_keeps_its_certain_outcome(data):
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("count ~ g", data.assign(count=data["count"] * (data["g"] != "c")), "poisson")
    assert not fit.simulate(50, seed=0)[data["g"] == "c"].to_numpy().any()


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
def test_fits_without_a_distribution_refuse(data):
    with pytest.raises(lk.LinkfitError, match="no distribution"):
        lk.glm("count ~ x", data, "quasipoisson").simulate()
    with pytest.raises(lk.LinkfitError, match="sampling weights"):
        lk.glm("hit ~ x", data, "binomial", weights="amount").simulate()
    with pytest.raises(lk.LinkfitError, match="no residuals"):
        lk.lm("amount ~ x", data[:2]).simulate()
    with pytest.raises(lk.LinkfitError, match="over the limit"):
        lk.lm("amount ~ x", data, freq="1e9 * times").simulate()
