import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import linkfit as lk


def test_two_outcomes_are_logistic_regression(frame):
    nominal, binary = lk.multinom("hit ~ x + g", frame), lk.glm("hit ~ x + g", frame, "binomial")
    assert_allclose(nominal.tidy(interval="profile"), binary.tidy(interval="profile"), rtol=1e-6)
    assert_allclose(nominal.drop1(), binary.drop1(), rtol=1e-6)
    assert_allclose(nominal.robust(cluster="k").se["1"], binary.robust(cluster="k").se, rtol=1e-6)


def test_the_baseline_changes_no_probability(frame):
    first = lk.multinom("g ~ x + z", frame)
    last = first.update(baseline="c")
    assert_allclose(last.fitted[first.outcomes], first.fitted)
    assert_allclose(last.coef["a"], -first.coef["c"])
    ratios, inverses = np.exp(last.confint().loc["a"]), np.exp(first.confint().loc["c"])
    assert_allclose(ratios, 1 / inverses[["upper", "lower"]], rtol=1e-6)
    assert first.predict(frame, "class").tolist() == first.fitted.idxmax(axis=1).tolist()


def by_linear_programme(x, y, outcomes):
    """Which outcomes each row cannot have, and where each coefficient goes, from the whole problem at once."""
    unit, other = np.eye(outcomes)[:, 1:], np.arange(outcomes) != y[:, None]
    margins = np.array([np.kron(unit[y[row]] - unit[k], x[row]) for row, k in np.argwhere(other)])
    (m, p), excluded = margins.shape, np.zeros(other.shape, dtype=bool)
    bounds = [(None, None)] * p + [(0, 1)] * m
    best = linprog(np.r_[np.zeros(p), -np.ones(m)], np.c_[-margins, np.eye(m)], np.zeros(m), bounds=bounds)
    excluded[other] = best.x[p:] > 0.5

    def reaches(direction):
        return linprog(-direction, -margins, np.zeros(m), bounds=(-1, 1)).fun < -1e-8

    ways = [(reaches(direction), reaches(-direction)) for direction in np.eye(p)]
    return excluded, [np.nan if up and down else int(up) - int(down) for up, down in ways]


@pytest.mark.filterwarnings("ignore::linkfit.SeparationWarning")
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([9, 18, 36]),
    noise=st.sampled_from([0, 0.5, 2]),
    terms=st.sampled_from(["x", "g", "x + g", "0 + g + x"]),
)
def test_separation_verdicts_equal_those_of_a_full_linear_programme(seed, n, noise, terms):
    random = np.random.default_rng(seed)
    x = random.permutation(n) // 2
    y = (x + noise * n / 6 * random.normal(size=n)).argsort().argsort() * 3 // n
    fit = lk.multinom(f"y ~ {terms}", {"x": x, "g": np.resize(list("abc"), n), "y": y})
    excluded, signs = by_linear_programme(fit.model_matrix().to_numpy(), y, 3)
    coef = fit.coef.to_numpy().T.ravel()
    assert_array_equal(np.where(np.isfinite(coef), 0, np.sign(coef)), signs)
    assert (fit.fitted.to_numpy()[excluded] == 0).all()
    assert_allclose(fit.fitted.sum(axis=1), 1)


def test_limits_far_out_under_complete_separation_mirror_with_the_baseline():
    random = np.random.default_rng(3)
    data = pd.DataFrame({"x": random.uniform(1, 5, 60).round(1), "g": np.resize(list("bac"), 60)})
    with pytest.warns(lk.SeparationWarning):
        first, last = (lk.multinom("cut(x, c(0, 2, 4, 6), labels = 1:3) ~ x + g", data, baseline=k) for k in "13")
    assert_allclose(last.confint().loc["1"], -first.confint().loc["3"][["upper", "lower"]], rtol=1e-5)


def test_the_limit_of_a_separated_level_is_the_same_beside_nearly_collinear_columns(frame, storage):
    data = frame.assign(n=frame.n.mask((frame.g == "b") & (frame.n == 2), 1))
    near = data.assign(x=data.z + 1e-4 * data.x)
    with storage():
        with pytest.warns(lk.SeparationWarning):
            plain, close = (lk.multinom("n ~ g + z + x", rows) for rows in (data, near))
        assert_allclose(*(fit.confint().xs("g[b]", level="term") for fit in (close, plain)), rtol=1e-5)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda fit: fit.drop1(test="F"), "no F test"),
        (lambda fit: fit.actual_expected("fitted"), "Group by a column"),
        (lambda fit: fit.update("~ . + offset(z)"), "no offset"),
        (lambda fit: fit.robust("HC3"), "HC0"),
    ],
)
def test_refusals(frame, use, message):
    with pytest.raises(lk.LinkfitError, match=message):
        use(lk.multinom("g ~ x", frame))


def test_the_intervals_of_two_probabilities_are_those_of_a_logistic_model(frame):
    bands = lk.multinom("hit ~ x + g", frame).predict(frame, interval="confidence", level=0.9)
    logistic = lk.glm("hit ~ x + g", frame, "binomial").predict(frame, interval="confidence", level=0.9)
    assert_allclose(bands.filter(like="[1]"), logistic, rtol=1e-6)
