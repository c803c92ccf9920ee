import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

INVERSES = {
    "log(y)": np.exp,
    "log10(y + 1)": lambda t: 10**t - 1,
    "sqrt(y)": np.square,
    "1/y": lambda t: 1 / t,
    "I(y^-0.5)": lambda t: t**-2.0,
    "I(y^2)": np.sqrt,
    "I(-y / 10)": lambda t: -10 * t,
    "log(y / (100 - y))": lambda t: 100 / (1 + np.exp(-t)),
    "log(100 - y)": lambda t: 100 - np.exp(t),
}


@pytest.mark.parametrize("response", INVERSES)
def test_results_are_in_the_responses_own_units(sheet, response):
    fit, back = lk.rsm(f"{response} ~ SO(A, B)", sheet), INVERSES[response]
    best = fit.optimize()
    plain = lk.rsm("y ~ SO(A, B)", sheet).optimize()
    assert_allclose(best.point_coded, plain.point_coded, atol=0.05)
    for kind in ("confidence", "prediction"):
        there = back(fit.predict(best.point.to_frame().T, interval=kind)[["fit", "lower", "upper"]].iloc[0])
        assert_allclose([best.predicted, *getattr(best, kind)], [there["fit"], *sorted(there[1:])], rtol=1e-10)
    assert best.std_error == pytest.approx(plain.std_error, rel=0.25)
    assert ("median" in str(best)) == (response != "I(-y / 10)")
    assert fit.optimize("min").predicted < 76
    assert fit.optimize(78).predicted == pytest.approx(78)
    assert (fit.canonical().kind, fit.canonical().predicted) == ("maximum", pytest.approx(best.predicted))
    assert fit.direction.A > 0
    path = fit.steepest([0, 0.2])
    assert_allclose(path.predicted, back(fit.predict(path)))
    assert path.predicted.is_monotonic_increasing


@pytest.mark.parametrize("response", ["log(y)", "1/y", "sqrt(y)"])
def test_ramps_are_straight_in_the_responses_own_units(sheet, response):
    runs = sheet.assign(y=np.exp(sheet.A_coded / 2 + sheet.run / 300))
    fit, cost = lk.rsm(f"{response} ~ SO(A, B)", runs), lk.rsm("c ~ FO(A, B)", runs.assign(c=runs.y + runs.B / 9))
    a, b = np.meshgrid(np.linspace(80, 90, 301), np.linspace(1, 3, 31))
    trials = pd.DataFrame({"A": a.ravel(), "B": b.ravel()})

    def worth(points):
        own = INVERSES[response](fit.predict(points))
        return np.sqrt(np.clip(own / 3, 0, 1) * np.clip((2.5 - cost.predict(points)) / 2.5, 0, 1))

    best = lk.desirability([lk.maximize(fit, 0, 3), lk.minimize(cost, 0, 2.5)], bounds={"A": (80, 90), "B": (1, 3)})
    assert list(best.predicted.index) == ["y", "c"]
    assert best.desirability == pytest.approx(worth(best.point.to_frame().T).item())
    assert best.desirability == pytest.approx(worth(trials).max(), abs=1e-5)


@pytest.mark.parametrize("response", ["abs(y - 78)", "I(y/A)"])
def test_a_response_with_no_inverse_stays_as_it_was_fitted(sheet, response):
    fit = lk.rsm(f"{response} ~ SO(A, B)", sheet)
    best = fit.optimize()
    assert best.predicted == pytest.approx(fit.predict(best.point.to_frame().T).item())


def test_a_fitted_value_that_no_response_gives_is_not_undone(sheet):
    runs = sheet.assign(y=(1.5 + sheet.A_coded + sheet.run / 1e3) ** 2)
    with pytest.warns(lk.ExtrapolationWarning, match="no value of y"):
        assert lk.rsm("sqrt(y) ~ FO(A, B)", runs).optimize("min", bounds={"A": (75, 90)}).predicted == 0
    with pytest.warns(lk.ExtrapolationWarning, match="no value of y"):
        best = lk.rsm("1/y ~ FO(A, B)", runs.assign(y=runs.y**-0.5)).optimize(bounds={"A": (75, 90)})
    assert best.predicted == np.inf
    with pytest.warns(lk.LinkfitWarning, match="No point"):
        lk.rsm("log(y) ~ SO(A, B)", sheet).optimize(-1)


def test_a_plot_shows_and_names_the_responses_own_units(sheet):
    bar = lk.rsm("log(y) ~ SO(A, B)", sheet).plot("contour").axes[-1]
    assert bar.get_ylabel() == "median y"
    assert 60 < bar.get_ylim()[0] < 80 < bar.get_ylim()[1] < 83
