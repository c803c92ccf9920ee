from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import linkfit as lk


def exact_least_squares(x, y):
    """Solve the normal equations in rational arithmetic."""
    rows = np.array([[Fraction(value) for value in row] for row in np.c_[x, y].tolist()])
    system = rows[:, :-1].T @ rows
    for j in range(len(system)):
        system[j] /= system[j, j]
        for i in set(range(len(system))) - {j}:
            system[i] -= system[i, j] * system[j]
    return system[:, -1].astype(float)


@pytest.mark.parametrize(("degree", "low", "high", "noise"), [(2, 1e5, 3e6, 1e-4), (5, 0, 20, 1e7), (10, -9, -3, 1e-3)])
def test_polynomials_have_twelve_digits_and_lose_no_column(degree, low, high, noise):
    x = np.linspace(low, high, 41)
    data = {"x": x, "y": np.sin(x / high) + noise * np.random.default_rng(6).normal(size=len(x))}
    fit = lk.lm(f"y ~ poly(x, {degree}, raw=TRUE)", data)
    assert_allclose(fit.coef, exact_least_squares(fit.model_matrix(), data["y"]), rtol=1e-12)


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([6, 12, 40]),
    terms=st.permutations(["a", "b", "g", "h", "I(a - 3*b)", "I(g == 'q')", "I(0*a + 7)", "g:h", "g:a", "factor(a)"]),
    intercept=st.sampled_from("01"),
    coded=st.booleans(),
)
def test_the_later_of_dependent_columns_are_aliased(simulate, storage, seed, n, terms, intercept, coded):
    data = simulate(seed, n).assign(a=np.resize([0, 1, 2, 4, 1, 0, 2], n))
    with storage() if coded else nullcontext():
        fit = lk.lm(f"amount ~ {intercept} + {' + '.join(terms[:6])}", data)
    x = fit.model_matrix().to_numpy()
    kept = np.diff([0, *(np.linalg.matrix_rank(x[:, : j + 1], 1e-9) for j in range(x.shape[1]))]) > 0
    assert_array_equal(fit.coef.notna(), kept)
    assert_allclose(fit.coef[kept], np.linalg.lstsq(x[:, kept], data.amount)[0], atol=1e-8)


@pytest.mark.parametrize(("gap", "aliased"), [(1e-8, False), (1e-12, True)])
def test_the_tolerance_of_aliasing(simulate, gap, aliased):
    data = simulate(7, 100)
    data["near"] = data.b + gap * data.a
    with pytest.warns(lk.AliasWarning, match="near") if aliased else nullcontext():
        fit = lk.glm("count ~ b + near", data, "poisson")
    assert fit.deviance == pytest.approx(lk.glm("count ~ b" + " + a" * (not aliased), data, "poisson").deviance)


def test_a_timestamp_in_two_units_is_aliased(simulate):
    data = simulate(8, 50).assign(ms=1_700_000_000_000 + np.arange(50) * 7)
    with pytest.warns(lk.AliasWarning, match="1000"):
        fit = lk.lm("amount ~ ms + I(ms / 1000)", data)
    assert fit.coef["ms"] == pytest.approx(np.polyfit(np.arange(50) * 7, data.amount, 1)[0], rel=1e-12)


def test_a_prediction_that_breaks_an_alias_warns():
    data = pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [1.0, 3, 2, 5, 4]}).assign(z=lambda d: 2 * d.x)
    with pytest.warns(lk.AliasWarning):
        fit = lk.lm("y ~ x + z", data)
    assert fit.predict({"x": [3], "z": [6]})[0] == pytest.approx(3)
    with pytest.warns(lk.AliasWarning, match="row 1"):
        fit.predict({"x": [3, 3], "z": [6, 5]})
