"""Every point of a path meets the optimality conditions, as worked out here from the model matrix alone."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import linkfit as lk

# For each family and link, the slope of a row's log-likelihood in its predictor.
SCORES = {
    ("gaussian", None): lambda y, eta: y - eta,
    ("binomial", None): lambda y, eta: y - special.expit(eta),
    ("binomial", "probit"): lambda y, eta: (
        (2 * y - 1) * np.exp(stats.norm.logpdf(eta) - special.log_ndtr((2 * y - 1) * eta))
    ),
    ("poisson", None): lambda y, eta: y - np.exp(eta),
    ("gamma", "log"): lambda y, eta: y * np.exp(-eta) - 1,
    ("gamma", None): lambda y, eta: 1 / eta - y,
    (lk.NegativeBinomial(theta=2), None): lambda y, eta: (y - np.exp(eta)) / (1 + np.exp(eta) / 2),
    (lk.Tweedie(power=1.5), None): lambda y, eta: (y - np.exp(eta)) * np.exp(-eta / 2),
}


def table(seed, rows, columns, family="gaussian", correlation=0.5):
    random = np.random.default_rng(seed)
    x = (
        random.normal(size=(rows, columns)) * (1 - correlation) ** 0.5
        + random.normal(size=(rows, 1)) * correlation**0.5
    )
    level = random.permutation(rows) % 4
    eta = 0.6 * x[:, 0] - 0.5 * x[:, 1] + 0.4 * (level == 1)
    draws = {
        "gaussian": eta + random.normal(size=rows),
        "binomial": np.argsort(np.argsort(eta + random.logistic(size=rows))) < rows / 2,
        "gamma": random.gamma(4, np.exp(eta / 2) / 4),
        "multinomial": np.argsort(np.argsort(eta + random.logistic(size=rows))) * 3 // rows,
    }
    x = (x + random.choice([0, 5, 1000], columns)) * 10.0 ** random.integers(-3, 4, columns)
    frame = pd.DataFrame(x).add_prefix("x").assign(g=np.array(list("abcd"))[level])
    return frame.assign(y=draws.get(family, random.poisson(np.exp(eta))) * 1.0)


def worst_gap(fit, scores, weights=1.0, groups=None, free=(0,)):
    """The largest violation on the path as a share of lambda. `scores` maps predictors to the rows' scores."""
    x = fit.model_matrix().to_numpy()
    weights = np.broadcast_to(weights, len(x)) / np.sum(np.broadcast_to(weights, len(x)))
    centred = x - weights @ x
    together = groups is not None
    groups = [group for group in groups or [[at] for at in range(x.shape[1])] if group[0] not in free]
    roots = [np.linalg.cholesky((centred[:, group].T * weights) @ centred[:, group]) for group in groups]
    worst = 0.0
    for lam, row in fit.path.iterrows():
        coef = row.to_numpy().reshape(-1, x.shape[1])
        score = scores(coef @ x.T) * weights
        gaps = [np.abs(score @ (x[:, at] / np.abs(x[:, at]).max())).max() for at in free]
        slopes = score @ (centred if 0 in free else x)
        for group, root in zip(groups, roots, strict=True):
            z, pull = coef[:, group] @ root, np.linalg.solve(root, slopes[:, group].T).T
            limit = lam * fit.alpha * len(group) ** 0.5
            for b, g in [(z, pull)] if together else zip(z, pull, strict=True):
                if b.any():
                    gaps.append(np.linalg.norm(g - lam * (1 - fit.alpha) * b - limit * b / np.linalg.norm(b)))
                else:
                    gaps.append(np.linalg.norm(g) - limit)
        worst = max(worst, max(gaps) / lam)
    return worst


def quiet(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lk.LinkfitWarning)
        return lk.lasso(*arguments, **{"folds": 3, "seed": 1, **options})


def terms_of(fit):
    names = pd.Series(fit.model_matrix().columns).str.replace(r"\[.*", "", regex=True)
    return [list(at) for at in names.groupby(names, sort=False).indices.values()]


@pytest.mark.parametrize(("family", "link"), SCORES)
@pytest.mark.parametrize(("rows", "columns"), [(120, 6), (40, 170)])
def test_every_family_with_weights_and_an_offset(family, link, rows, columns):
    d = table(rows, rows, columns, family if isinstance(family, str) else "poisson")
    weights, offset = 1 + np.arange(rows) % 3, np.linspace(0, 0.2, rows)
    fit = quiet("y ~ . - o + offset(o)", d.assign(o=offset), family, link=link, weights=weights)
    assert len(fit.path) == 100
    assert worst_gap(fit, lambda eta: SCORES[family, link](d.y.to_numpy(), eta + offset), weights) < 2e-6


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["gaussian", "binomial", "poisson"]),
    st.sampled_from([(30, 3), (30, 28), (25, 60), (200, 8)]),
    st.sampled_from([1, 0.6, 0.05, 0]),
    st.sampled_from([0, 0.9, 0.9999]),
    st.booleans(),
)
def test_any_shape_share_and_correlation(seed, family, shape, alpha, correlation, whole_terms):
    d = table(seed, *shape, family, correlation)
    fit = quiet("y ~ . - x0 + poly(x0, 3)", d, family, alpha=alpha, whole_terms=whole_terms)
    groups = terms_of(fit) if whole_terms else None
    assert worst_gap(fit, lambda eta: SCORES[family, None](d.y.to_numpy(), eta), groups=groups) < 2e-6


@pytest.mark.parametrize("whole_terms", [False, True])
@pytest.mark.parametrize("alpha", [1, 0.5])
@pytest.mark.parametrize("columns", [4, 70])
def test_the_multinomial(whole_terms, alpha, columns):
    d = table(3, 60, columns, "multinomial")
    fit = quiet("y ~ .", d, "multinomial", alpha=alpha, whole_terms=whole_terms)
    observed = d.y.to_numpy() == np.arange(3)[:, None]
    groups = terms_of(fit) if whole_terms else None
    assert worst_gap(fit, lambda eta: observed - special.softmax(eta, axis=0), groups=groups) < 2e-6
    assert_allclose(fit.predict(), special.softmax(fit.model_matrix() @ fit.coef, axis=1), atol=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_unpenalized_terms_start_at_their_plain_fit(family):
    d = table(4, 150, 5, family)
    fit = quiet("y ~ g + .", d, family, unpenalized=["g", "x0"])
    plain = lk.glm("y ~ g + x0", d, family).coef
    assert_allclose(fit.path.iloc[0], plain.reindex(fit.path.columns, fill_value=0), rtol=1e-6)
    assert fit.path.iloc[1].astype(bool).sum() > len(plain)
    assert worst_gap(fit, lambda eta: SCORES[family, None](d.y.to_numpy(), eta), free=range(5)) < 2e-6


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_no_intercept(family):
    d = table(5, 80, 3, family)
    d[["x0", "x1", "x2"]] = stats.zscore(d[["x0", "x1", "x2"]]) + 0.5
    fit = quiet("y ~ 0 + .", d, family)
    assert worst_gap(fit, lambda eta: SCORES[family, None](d.y.to_numpy(), eta), free=()) < 2e-6


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_duplicated_columns_share_what_one_would_have(family):
    d = table(6, 60, 4, family)
    once, twice = quiet("y ~ .", d, family), quiet("y ~ .", d.assign(again=d.x0, minus=-2 * d.x0), family)
    assert_allclose(twice.path.x0 + twice.path.again - 2 * twice.path.minus, once.path.x0, rtol=1e-5)
    assert_allclose(twice.criteria.deviance, once.criteria.deviance, rtol=1e-4)


def test_separated_data_have_a_finite_path():
    d = table(7, 60, 4).assign(y=lambda d: 1.0 * (d.x0 > d.x0.median()))
    fit = quiet("y ~ .", d, "binomial")
    assert worst_gap(fit, lambda eta: d.y.to_numpy() - special.expit(eta)) < 2e-6


@pytest.mark.parametrize("family", ["gaussian", "poisson", "multinomial"])
@pytest.mark.parametrize("whole_terms", [False, True])
def test_codes_in_many_blocks_give_the_path_of_dummies(storage, family, whole_terms):
    d = table(8, 200, 3, family).assign(h=[f"h{at % 53}" for at in range(200)])
    options = {"whole_terms": whole_terms, "lambdas": [0.1, 0.05, 0.03], "alpha": 0.9}
    dense = quiet("y ~ h * x1 + h:x2 + g + x0", d, family, **options)
    with storage(block_rows=64):
        coded = quiet("y ~ h * x1 + h:x2 + g + x0", d, family, **options)
    assert coded._estimate.design.layout.coded
    assert_allclose(coded.predict(), dense.predict(), atol=1e-4)
    assert_allclose(coded.criteria.deviance, dense.criteria.deviance, rtol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_group_lasso_does_not_depend_on_the_reference_level(family):
    d = table(9, 150, 3, family)
    one, other = (quiet(f"y ~ x0 + x1 + {g}", d, family, whole_terms=True) for g in ("g", "relevel(g, ref='c')"))
    assert_allclose(one.criteria, other.criteria, rtol=1e-4)
    assert_allclose(one.fitted, other.fitted, atol=1e-6)
    assert set(one.path.filter(regex="^g").astype(bool).sum(axis=1)) == {0, 3}


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_no_penalty_is_the_plain_fit(family):
    d = table(10, 80, 4, family)
    assert_allclose(quiet("y ~ .", d, family).at(0).coef, lk.glm("y ~ .", d, family).coef, rtol=1e-6)


def test_a_response_far_from_zero_only_moves_the_intercept():
    d = table(11, 40, 170)
    near, far = quiet("y ~ .", d), quiet("y ~ .", d.assign(y=d.y + 1e7))
    assert_allclose(far.fitted - 1e7, near.fitted, atol=1e-4)


def test_a_hundred_thousand_columns():
    x = np.random.default_rng(12).normal(size=(30, 100_000)).astype(np.float32).astype(float)
    d = pd.DataFrame(x).add_prefix("x").assign(y=10 * x[:, 7] + x[:, 8])
    fit = quiet("y ~ .", d, lambdas=[5, 2], folds=2)
    pull = np.abs((d.y - fit.fitted) @ stats.zscore(x)) / 30
    assert fit.selected == ["x7"]
    assert pull.max() == pytest.approx(fit.lam)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_group_lasso_with_interactions_does_not_depend_on_the_reference_levels(family):
    d = table(9, 150, 3, family).assign(h=lambda d: np.where(d.x2 > d.x2.median(), "u", "v"))
    other = d.assign(g=pd.Categorical(d.g, list("cabd")), h=pd.Categorical(d.h, list("vu")))
    one, other = (
        quiet("y ~ g * h * x0 + h * x1", each, family, whole_terms=True, lambdas=[0.1, 0.03]) for each in (d, other)
    )
    assert_allclose(one.criteria.deviance, other.criteria.deviance, rtol=1e-4)
    assert_allclose(one.at(0.03).fitted, other.at(0.03).fitted, atol=1e-6)
