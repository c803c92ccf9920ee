"""Fits with random effects maximize the marginal likelihood, as worked out here with dense matrices."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from scipy.linalg import block_diag

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")
TERMS = [
    "(1 | a)",
    "(x | a)",
    "(x || a)",
    "(1 | a) + (1 | b)",
    "(1 | a/b)",
    "(x | a) + (u | b)",
    "(1 | b) + (0 + x | b) + (0 + f | a)",
]


def table(seed, rows=150, spread=1.0):
    random = np.random.default_rng(seed)
    a, b = random.integers(12, size=rows), random.integers(5, size=rows)
    x, u = random.normal(size=(2, rows))
    eta = 0.5 * x + spread * (
        random.normal(size=12)[a] + random.normal(size=5)[b] / 2 + random.normal(size=12)[a] * x / 2
    )
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "x": x,
            "u": u,
            "f": random.choice(["p", "q"], rows),
            "w": random.uniform(1, 9, rows),
            "times": random.integers(1, 4, rows),
            "y": eta + random.normal(size=rows),
            "hit": 1 * (eta + random.logistic(size=rows) > 0),
            "n": random.poisson(np.exp(eta / max(2, spread) + 1) * random.gamma(3, 1 / 3, rows)),
        }
    )


def dense(fit, d):
    """Z, and the covariance and the values of all the effects."""
    columns = {"(Intercept)": 1.0, "a": d.a, "x": d.x, "u": d.u, "f[p]": d.f == "p", "f[q]": d.f == "q"}
    parts, covariances, effects = [], [], []
    for name, covariance in fit.random_cov.items():
        found = fit.random_effects[name]
        member = d[name.split(":")].astype(str).agg(":".join, axis=1).to_numpy()[:, None] == found.index.to_numpy()
        parts += [member * np.broadcast_to(columns[each], len(d))[:, None] for each in covariance]
        covariances.append(np.kron(covariance, np.eye(len(found))))
        effects += [found[each] for each in covariance]
    return np.hstack(parts), block_diag(*covariances), np.concatenate(effects)


def gaussian(x, y, v, reml):
    """The log-likelihood, the coefficients, their covariance, and the projection of the residuals."""
    inverse = np.linalg.inv(v)
    covariance = np.linalg.inv(x.T @ inverse @ x)
    coef = covariance @ x.T @ inverse @ y
    loglik = stats.multivariate_normal.logpdf(y, x @ coef, v) + reml * np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
    return loglik, coef, covariance, inverse - reml * inverse @ x @ covariance @ x.T @ inverse


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(TERMS), st.sampled_from([0, 0.3, 1, 30]), st.booleans())
def test_a_linear_fit_is_at_the_maximum(seed, terms, spread, reml):
    d = table(seed, spread=spread)
    fit = lk.lm(f"y ~ x + f + {terms}", d, weights="w", reml=reml)
    x, (z, g, effects) = fit.model_matrix().to_numpy(), dense(fit, d)
    v = z @ g @ z.T + np.diag(fit.sigma**2 / d.w)
    loglik, coef, covariance, projection = gaussian(x, d.y.to_numpy(), v, reml)
    pull = np.linalg.solve(v, d.y - x @ coef)
    assert fit.loglik == pytest.approx(loglik, abs=1e-7)
    assert_allclose(fit.coef, coef, atol=1e-8)
    assert_allclose(fit.vcov, covariance, rtol=1e-6, atol=1e-10)
    assert_allclose(effects, g @ z.T @ pull, atol=1e-7)
    assert_allclose(fit.fitted, x @ coef + z @ effects, atol=1e-7)
    errors = np.concatenate(
        [each.filter(like="std_error").T.to_numpy().ravel() for each in fit.random_effects.values()]
    )
    assert_allclose(errors**2, np.diag(g - g @ z.T @ np.linalg.solve(v, z @ g)), atol=1e-6)
    # No variance gains by growing, also one at zero.
    gains = np.square(pull @ z) - np.einsum("ij,ij->j", z, projection @ z)
    groups = [len(fit.random_effects[name]) for name, each in fit.random_cov.items() for _ in each]
    assert max(each.sum() for each in np.split(gains, np.cumsum(groups)[:-1])) < 2e-3
    assert abs(pull @ v @ pull - np.trace(projection @ v)) < 1e-4


@pytest.mark.parametrize("terms", ["(1 | a)", "(x | a)", "(1 | a) + (x | b)"])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_laplace_s_approximation_and_its_maximum(terms, link):
    d = table(1, 250)
    fit = lk.glm(f"hit ~ x + {terms}", d, "binomial", link=link, points=1)
    x, (z, g, _) = fit.model_matrix().to_numpy(), dense(fit, d)
    values, vectors = np.linalg.eigh(g)
    inverse = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}[link]

    def logs(eta):
        return np.log(np.where(d.hit, inverse(eta), 1 - inverse(eta)))

    def laplace(coef, scale):
        rooted = z @ vectors * np.sqrt(np.maximum(values, 0)) * scale
        u = np.zeros(len(values))
        for _ in range(25):
            below, at, above = (logs(x @ coef + rooted @ u + step) for step in (-1e-3, 0, 1e-3))
            curvature = (rooted.T * (2 * at - below - above) / 1e-6) @ rooted + np.eye(len(u))
            u += np.linalg.solve(curvature, rooted.T @ (above - below) / 2e-3 - u)
        return at.sum() - u @ u / 2 - np.linalg.slogdet(curvature)[1] / 2

    point = np.append(fit.coef, 1)
    assert fit.loglik == pytest.approx(laplace(fit.coef, 1), abs=1e-4)
    for step in 0.01 * np.eye(3):
        low, high = (laplace(each[:2], each[2]) for each in (point - step, point + step))
        assert abs(high - low) < 0.1 * (2 * laplace(fit.coef, 1) - low - high)


@pytest.mark.parametrize(("response", "family"), [("hit", "binomial"), ("n", "negbin")])
def test_quadrature_gives_the_integral_its_maximum_and_its_curvature(response, family):
    d = table(2, 60, spread=2)
    fit = lk.glm(f"{response} ~ 1 + (1 | a)", d, family)
    nodes = np.linspace(-8, 8, 801)

    def loss(point):
        eta = point[0] + point[1] * nodes
        total = 0.0
        for _, y in d.groupby("a")[response]:
            y = y.to_numpy()[:, None]
            if family == "binomial":
                logs = stats.bernoulli.logpmf(y, special.expit(eta))
            else:
                logs = stats.nbinom.logpmf(y, point[2], point[2] / (point[2] + np.exp(eta)))
            total -= np.log(integrate.trapezoid(np.exp(logs.sum(axis=0)) * stats.norm.pdf(nodes), nodes))
        return total

    point = np.array([fit.coef.iloc[0], fit.random_cov["a"].iloc[0, 0] ** 0.5, *[fit.theta] * (family == "negbin")])
    steps = 1e-3 * np.eye(len(point))
    gradients = [[(loss(at + h) - loss(at - h)) / 2e-3 for h in steps] for at in (point, *(point + steps))]
    assert fit.points > 1
    assert fit.loglik == pytest.approx(-loss(point), abs=1e-4)
    assert_allclose(gradients[0], 0, atol=1e-3)
    assert fit.se.iloc[0] == pytest.approx(
        np.linalg.inv(np.subtract(gradients[1:], gradients[0]) / 1e-3)[0, 0] ** 0.5, rel=3e-3
    )


def test_a_balanced_design_has_the_tests_of_the_split_plot():
    d = pd.MultiIndex.from_product([range(12), list("uvw")], names=["plot", "sub"]).to_frame(index=False)
    random = np.random.default_rng(3)
    d = d.assign(whole=(d["plot"] % 3).astype(str), y=2 * random.normal(size=12)[d["plot"]] + random.normal(size=36))
    between = lk.lm("y ~ whole", d.groupby(["plot", "whole"], as_index=False).y.mean()).anova()
    within = lk.lm("y ~ factor(plot) + sub", d).anova()
    for kind in (1, 2, 3):
        tests = lk.lm("y ~ whole + sub + (1 | plot)", d).anova(kind)
        assert_allclose(tests.df_residual, [9, 22], rtol=1e-3)
        assert_allclose(tests.p_value, [between.p_value["whole"], within.p_value["sub"]], rtol=1e-3)


def test_tests_hold_their_level_on_few_unequal_groups():
    random = np.random.default_rng(4)
    g = np.repeat(np.arange(10), [2, 2, 3, 3, 4, 5, 6, 8, 10, 15])
    d = pd.DataFrame({"g": g, "treated": g % 2})
    fits = (
        lk.lm("y ~ treated + (1 | g)", d.assign(y=random.normal(size=10)[g] + random.normal(size=58)))
        for _ in range(300)
    )
    assert stats.binomtest(sum(fit.tidy().p_value["treated"] < 0.05 for fit in fits), 300, 0.05).pvalue > 0.01


def test_profile_limits_are_where_the_likelihood_has_fallen_enough():
    d = table(7, 80, spread=2)
    fit = lk.lm("y ~ x + (x | a)", d, reml=False)
    limits = fit.variances(0.8)
    x, z = fit.model_matrix().to_numpy(), dense(fit, d)[0]

    def loss(first, second, correlation, sigma):
        covariance = np.outer(*[[first, second]] * 2) * np.array([[1, correlation], [correlation, 1]])
        v = z @ np.kron(covariance, np.eye(12)) @ z.T + sigma**2 * np.eye(80)
        return -2 * gaussian(x, d.y.to_numpy(), v, False)[0]

    bounds = [(0, 9), (0, 9), (-1, 1), (0.1, 9)]
    for at, limit in enumerate(
        [limits.lower.iloc[0], limits.upper.iloc[1], limits.lower.iloc[2], limits.upper.iloc[3]]
    ):
        others = np.delete(limits.estimate, at), np.delete(bounds, at, axis=0)
        found = optimize.minimize(lambda p, at=at, v=limit: loss(*np.insert(p, at, v)), others[0], bounds=others[1])
        assert found.fun - fit.deviance == pytest.approx(stats.chi2.ppf(0.8, 1), abs=2e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_units_origins_and_frequencies_do_not_matter(family):
    d = table(6)
    fit = lk.glm("n ~ x + (x | a) + (1 | b)", d, family, freq="times")
    other = fit.update(data=d.loc[d.index.repeat(d.times)].assign(x=lambda d: 1.7e9 + 1e6 * d.x), freq=None)
    assert other.loglik + fit.reml * np.log(1e6) == pytest.approx(fit.loglik, abs=1e-5)
    assert_allclose(other.tidy().statistic["x"], fit.tidy().statistic["x"], rtol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("in_full", [0, 16])
def test_codes_in_many_blocks_give_the_same(storage, monkeypatch, family, in_full):
    monkeypatch.setattr("linkfit.fitting.mixed.arrangement._FEW_CODED", in_full)
    d = table(7, 300)
    fit = lk.glm("n ~ x * factor(b) + f + (x | a) + (1 | times)", d, family)
    with storage(block_rows=64):
        coded = fit.update()
    assert_allclose(coded.tidy(), fit.tidy(), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("where", ["file", "dask"])
def test_rows_out_of_memory(tmp_path, where):
    d = table(8, 600)
    d.to_parquet(tmp_path / "d.parquet", row_group_size=100)
    data = tmp_path / "d.parquet" if where == "file" else pytest.importorskip("dask.dataframe").from_pandas(d, 4)
    fit = lk.lm("y ~ x + f + (x | a) + (1 | b)", d)
    with lk.options(memory="1KB"):
        streamed = fit.update(data=data)
        assert_allclose(streamed.score(), fit.score(), rtol=1e-6)
        with pytest.raises(lk.LinkfitError, match="Only a linear model"):
            lk.glm("hit ~ x + (1 | a)", data, "binomial")
    assert_allclose(streamed.tidy(), fit.tidy(), rtol=1e-4)
    assert_allclose(streamed.predict(d), fit.fitted, atol=1e-6)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("n", "negbin")])
def test_predictions_saving_and_sql(tmp_path, response, family):
    d = table(9)
    fit = lk.glm(f"{response} ~ x + (x || a) + (1 | a:f)", d, family)
    new = d[:3].assign(a=[d.a[0], 99, np.nan])
    typical = fit.predict(new.drop(columns=["a", "f"]), random=False)
    assert_allclose(fit.predict(new), [fit.fitted[0], typical[1], np.nan])
    assert_allclose(duckdb.sql(f"SELECT {fit.to_sql()} AS p FROM new").df().p, fit.predict(new))
    fit.save(tmp_path / "fit.json")
    for loaded in (lk.load(tmp_path / "fit.json"), lk.load(tmp_path / "fit.json", data=d)):
        assert str(loaded) == str(fit)
        assert_allclose(loaded.predict(new), fit.predict(new))
        assert_allclose(loaded.random_effects["f:a"], fit.random_effects["a:f"])


def test_draws_have_the_variance_of_the_model():
    d = table(10)
    fit = lk.lm("y ~ x + (x | a)", d)
    z, g, _ = dense(fit, d)
    assert_allclose(fit.simulate(4000, seed=1).T.cov(), z @ g @ z.T + fit.sigma**2 * np.eye(len(d)), atol=0.5)
    assert_allclose(fit.bootstrap(n=100, seed=1, level=0.5).std_error, fit.se, rtol=0.2)


def test_fits_compare_by_maximum_likelihood_where_their_fixed_effects_differ():
    d = table(11)
    small, big = lk.lm("y ~ x + (1 | a)", d), lk.lm("y ~ . - n - hit - w - times - b + (1 | a)", d)
    gain = 2 * (big.update(reml=False).loglik - small.update(reml=False).loglik)
    assert big.terms == ["x", "u", "f"]
    assert lk.anova(small, big).p_value.iloc[1] == pytest.approx(stats.chi2.sf(gain, 2), rel=1e-5)
    slopes = small.update(". ~ . - (1 | a) + (x | a)")
    gain = 2 * (slopes.loglik - small.loglik)
    assert lk.anova(small, slopes).p_value.iloc[1] == pytest.approx(stats.chi2.sf(gain, [1, 2]).mean(), rel=1e-5)
    assert big.step(criterion="bic").reml
    assert isinstance(small.update(". ~ . - (1 | a)"), lk.LinearFit)
    assert lk.lm("y ~ x", d).update(". ~ . + (1 | a)").loglik == small.loglik


def test_edges_are_exact_and_named():
    d = table(12, spread=0)
    d["y"] -= d.groupby("a").y.transform("mean")
    with pytest.warns(lk.BoundaryWarning, match=r"for a, sd\(Intercept\) is 0"):
        fit = lk.lm("y ~ 1 + (1 | a)", d)
    assert fit.singular
    assert fit.random_cov["a"].iloc[0, 0] == 0
    assert_allclose(fit.se, lk.lm("y ~ 1", d).se)
    d["y"] = d.a * (1 + d.x) + d.groupby("a", group_keys=False).apply(lambda each: lk.lm("u ~ x", each).residuals())
    with pytest.warns(lk.BoundaryWarning, match=r"cor\(Intercept, x\) is 1"):
        lk.lm("y ~ x + (x | a)", d)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | u)", {}, "one row in each group"),
        ("n ~ x + (x | u)", {"family": "poisson"}, "too many.*fewer random slopes"),
        ("hit ~ x + (1 | u)", {"family": "binomial"}, "one binary response in each group"),
        ("y ~ x + (1 | I(a * 0))", {}, "only one group"),
        ("y ~ factor(a) + (1 | a)", {}, "fixed or a random term"),
        ("n ~ factor(a) + (1 | a)", {"family": "poisson"}, "fixed or a random term"),
        ("I(a^2) ~ x + (1 | a)", {}, "hardly varies within"),
        ("I(a > 5) ~ x + (1 | a)", {"family": "binomial"}, "never varies within"),
        ("I(x > 0) ~ x + (1 | a)", {"family": "binomial"}, "Separation"),
        ("y ~ (x + I(2 * x) | a)", {}, "combination"),
        ("y ~ (1 | a) + (x | a)", {}, "same column"),
        ("y ~ x * (1 | a)", {}, "by itself"),
        ("y ~ x + 1 | a", {}, "in brackets"),
        ("y ~ (1 | a + b)", {}, "crossed"),
        ("y ~ (0 | a)", {}, "Before the bar"),
        ("w ~ (1 | a)", {"family": "gamma"}, "are for the gaussian"),
        ("n ~ (1 | a)", {"family": "poisson", "zero": "~ 1"}, "in parts"),
        ("hit ~ (1 | a)", {"family": "binomial", "weights": "w"}, "sampling weights"),
        ("hit ~ (x | a)", {"family": "binomial", "points": 5}, "single scalar"),
        ("hit ~ (1 | a)", {"family": "binomial", "points": 0}, "whole number"),
        ("hit ~ (1 | a)", {"family": "binomial", "points": np.array([3, 5])}, "whole number"),
    ],
)
def test_refusals_name_the_cause(formula, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.glm(formula, table(13), **options)


@pytest.mark.parametrize("model", [lk.ridge, lk.lasso, lk.multinom, lk.ordinal, lk.rsm])
def test_other_models_do_not_ignore_a_random_term(model):
    with pytest.raises(lk.LinkfitError):
        model("times ~ x + u + (1 | a)", table(14))


def test_the_higher_of_two_maxima_is_found_at_a_correlation_of_minus_one():
    d = table(1)
    fit = lk.lm("y ~ a * x + (a | a)", d)
    z = dense(fit, d)[0]
    root = np.kron([[1.152], [-0.304]], np.eye(12))
    v = z @ root @ root.T @ z.T + 1.132**2 * np.eye(len(d))
    assert fit.singular
    assert fit.loglik >= gaussian(fit.model_matrix().to_numpy(), d.y.to_numpy(), v, True)[0]
