"""SQL equals `predict`, on real databases. PostgreSQL's address comes from LINKFIT_TEST_POSTGRES."""

import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def in_duckdb(expression, frame):
    with duckdb.connect() as database:
        database.register("t", frame)
        return database.sql(f"SELECT {expression} FROM t ORDER BY place").fetchall()


def in_sqlite(expression, frame):
    frame = frame.assign(**{name: frame[name].astype(str) for name in frame.select_dtypes(["datetime", "datetimetz"])})
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(map(quoted, frame))})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * frame.shape[1])})", cells(frame))
        return database.execute(f"SELECT {expression} FROM t ORDER BY place").fetchall()


def in_postgresql(expression, frame):
    if not (address := os.environ.get("LINKFIT_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server")
    import psycopg

    types = {"f": "float8", "i": "bigint", "b": "boolean", "M": "timestamp", "m": "interval", "O": "text"}
    columns = ", ".join(
        f"{quoted(name)} {types[column.dtype.kind]}{'tz' * isinstance(column.dtype, pd.DatetimeTZDtype)}"
        for name, column in frame.items()
    )
    with psycopg.connect(address) as database:
        database.execute(f"CREATE TEMPORARY TABLE t ({columns})")
        with database.cursor().copy("COPY t FROM STDIN") as copy:
            for row in cells(frame):
                copy.write_row(row)
        # The expression must not depend on this setting.
        database.execute("SET standard_conforming_strings = off")
        return database.execute(f"SELECT {expression} FROM t ORDER BY place").fetchall()


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def scored(request):
    def run(fit, frame, **options):
        expression = fit.to_sql(request.param, **options)
        rows = globals()[f"in_{request.param}"](expression, frame.assign(place=range(len(frame))))
        assert {type(value) for (value,) in rows} <= {float, type(None)}
        return np.array([value for (value,) in rows], dtype=float)

    run.dialect = request.param
    return run


def table(seed, rows=240, reach=1):
    random = np.random.default_rng(seed)
    x, t = random.normal(size=rows) * reach, random.uniform(0.1, 1, rows)
    return pd.DataFrame(
        {
            "x": x,
            "u": random.uniform(0.05, 0.95, rows),
            "k": random.integers(1, 5, rows),
            "half": random.integers(-6, 7, rows) / 2,
            "z": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows)),
            "g": random.choice(["a", "b", "c"], rows),
            "h": pd.Series(random.choice(["a", "b.c", None], rows), dtype="str"),
            "rare": random.choice(["p", "q", *"rstuv"], rows, p=[0.5, 0.4, *[0.02] * 5]),
            "code": random.choice(["1", "2.5", "10"], rows),
            "flag": random.random(rows) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 400, rows), "D"),
            "t": t,
            "y": 3 + x / 2 + random.gamma(4, 0.25, rows),
            "n": random.negative_binomial(2, 2 / (2 + 3 * t * np.exp(x / 3))) * (random.random(rows) < 0.7),
            "hit": 1 * (x + random.logistic(size=rows) > 0),
        }
    )


D, NEW = table(1), table(2, 80, reach=2)
NEW.loc[0, ["x", "u", "half"]] = np.nan
NEW.loc[1, "g"] = None
NEW.loc[2, ["g", "rare", "k"]] = "new", "new", 9


@pytest.mark.parametrize(
    "right",
    [
        "1",
        "x * g + k",
        "0 + g:x + flag * k",
        "g * factor(k) + C(rare, sum) + ordered(code)",
        "ns(x, df = 4) * g + bs(u, df = 5)",
        "bs(x, degree = 1, knots = c(-1, 0)) + rcs(u, 4) + ns(t, 2):ns(half, 2)",
        "bs(x, knots = c(0, 0), degree = 2)",
        "poly(x, 9) + poly(u, t, degree = 2) + poly(k, 2, raw = TRUE) + scale(half)",
        "SO(x, u) + scale(cbind(t, k))",
        "log(u) + sqrt(k) + exp(x / 3) + abs(x) + log(t, 3) + log1p(k) + I(1 / k) + I(k / 2):u + I(-x^2)",
        "log10(u) + log2(k) + expm1(u) + sin(x) + atan(x) + tanh(x) + qlogis(t) + plogis(x) + pnorm(x) + asin(u)",
        "floor(x) + ceiling(half) + trunc(half) + sign(x) + round(half) + round(u, 1) + I(half %% 2) + I(k %/% 2)",
        "pmin(x, 1) + pmax(x, u, 0) + pmin(z, u, na.rm = TRUE)",
        "ifelse(is.na(z), mean(z), z) + is.na(z) + addNA(h)",
        "z + h",
        'I(x > 0 & g == "a") + I(z > 0 | !flag) + I(g != "b"):u + I(g == h)',
        'I(g %in% c("a", "b")) + I(k %in% 2:3) + I(h %in% c("a", NA)) + I(flag %in% TRUE)',
        "cut(x, c(-Inf, -1, 0, Inf)) + cut(half, c(-3, 0, 3), right = FALSE, include.lowest = TRUE)",
        "cut(x, quantile(x), include.lowest = TRUE) + cut(u, 3) + cut(k, c(0, 2, 3, 9), labels = FALSE)",
        'cut(x, c(-3, -1, 1, 3), labels = c("out", "in", "out")) + addNA(cut(z, c(-1, 0, 1)))',
        "lump(rare, min = 20) + lump(k, min = 60) + factor(half)",
        'relevel(g, ref = "b") + infreq(rare) + factor(k, levels = 4:1, labels = c("w", "x", "y", "y"))',
        'interaction(g, k) + paste(h, flag, sep = ".")',
        'ifelse(x > 0, g, "low") + ifelse(flag, "yes", h) + ifelse(k > 2, flag, FALSE)',
        "as.numeric(code) + as.integer(half) + as.logical(k - 1) + as.character(flag)",
        'day + I(day >= "2024-06-01") + x:(day < as.Date("2024-03-01"))',
    ],
)
def test_every_function_of_a_formula(scored, right):
    fit = lk.lm(f"y ~ {right}", D)
    for unseen in ("missing", "reference"):
        assert_allclose(scored(fit, NEW, unseen=unseen), fit.predict(NEW, unseen=unseen), rtol=1e-9, atol=1e-10)
    assert_allclose(scored(fit, D), fit.predict(D), rtol=1e-10)


@pytest.mark.parametrize(
    ("response", "options"),
    [
        *(("hit", {"family": "binomial", "link": link}) for link in ("logit", "probit", "cloglog", "cauchit")),
        *(("y", {"family": "gamma", "link": link}) for link in ("inverse", "log", "sqrt", "inverse_squared")),
        ("n", {"family": "negbin"}),
        ("n", {"family": "poisson", "zero": "~ u"}),
        ("n", {"family": "poisson", "hurdle": "~ u"}),
        ("n", {"family": "negbin", "hurdle": "~ u"}),
        ("n", {"family": lk.NegativeBinomial(theta=2), "hurdle": "~ 1"}),
        ("n", {"family": lk.NegativeBinomial(theta=np.inf), "hurdle": "~ 1"}),
        ("n", {"family": lk.NegativeBinomial(theta=1e13), "hurdle": "~ 1"}),
        ("I(y * hit)", {"family": "gamma", "link": "log", "hurdle": "~ x"}),
        ("u", {"family": "beta", "dispersion": "~ t"}),
    ],
)
def test_every_link_and_part(scored, response, options):
    fit = lk.glm(f"{response} ~ x + g{' + offset(log(t))' * (response == 'n')}", D, **options)
    assert_allclose(scored(fit, NEW), fit.predict(NEW, unseen="missing"), rtol=1e-11)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_far_tails_keep_their_digits_and_end_no_query(scored, link):
    fit = lk.glm("hit ~ x", D, "binomial", link=link)
    far = pd.DataFrame({"x": [-1e6, -40, -20, -8, 0, 8, 20, 1e6]})
    assert_allclose(scored(fit, far), fit.predict(far), rtol=1e-11, atol=1e-290)
    assert_allclose(scored(fit, far, scale="link"), fit.predict(far, "link"), rtol=1e-13)


def test_a_value_with_no_logarithm_is_null(scored):
    assert np.isnan(scored(lk.lm("y ~ log(u) + I(1 / t)", D), pd.DataFrame({"u": [0.0, 1], "t": [1.0, 0]}))).all()


@pytest.mark.parametrize("term", ["I(u^0.5)", "I((u + 2)^-1)", "asin(u)", "acos(u)", "acosh(u + 1)", "atanh(u)"])
def test_a_value_outside_a_domain_is_null_and_ends_no_query(scored, term):
    fit, new = lk.lm(f"y ~ {term}", D), pd.DataFrame({"u": [0.5, -2]})
    assert_allclose(scored(fit, new), [fit.predict(new[:1])[0], np.nan])


@pytest.mark.parametrize("divisor", [0.1, 0.05, -0.3, 0.25, 3])
def test_a_multiple_of_a_divisor_falls_on_the_same_side(scored, divisor):
    d = D.assign(share=np.arange(-120, 120) / 20)
    for operator in ("%/%", "%%"):
        fit = lk.lm(f"y ~ I(share {operator} {divisor})", d)
        assert_allclose(scored(fit, d), fit.fitted, rtol=1e-10)


@pytest.mark.parametrize("stored", [bool, int, str])
@pytest.mark.parametrize("fitted", [bool, "category"])
def test_booleans_however_they_are_held(scored, fitted, stored):
    fit = lk.lm("y ~ flag", D.astype({"flag": fitted}))
    assert_allclose(scored(fit, D.astype({"flag": stored})), fit.fitted)


@pytest.mark.parametrize("kind", ["float32", "category"])
def test_single_precision_levels_also_of_a_saved_fit(kind, tmp_path):
    d = D.assign(k=(D.k / 10).astype("float32"))
    fit = lk.lm("y ~ factor(k)", d.astype({"k": kind}))
    fit.save(tmp_path / "fit.json")
    for each in (fit, lk.load(tmp_path / "fit.json")):
        assert_allclose(np.ravel(in_duckdb(each.to_sql(), d.assign(place=d.index))), fit.fitted)


def test_text_in_sqlites_column_of_numbers_is_missing_and_not_zero():
    fit, new = lk.lm("y ~ x", D), pd.DataFrame({"x": ["NA", "", "0", "1e0"], "place": range(4)})
    found = np.array(in_sqlite(fit.to_sql("sqlite"), new), dtype=float).ravel()
    assert_allclose(found, fit.predict({"x": [np.nan, np.nan, 0, 1]}))


@pytest.mark.parametrize("model", [lk.multinom, lk.ordinal])
def test_each_outcome(scored, model):
    fit = model("factor(k) ~ x + g", D)
    for outcome, expected in fit.predict(NEW, unseen="missing").items():
        assert_allclose(scored(fit, NEW, outcome=outcome), expected, rtol=1e-11)
    with pytest.raises(lk.LinkfitError, match="Give outcome= as one of 1, 2"):
        fit.to_sql()


def test_penalized_fits_and_surfaces(scored):
    for fit in (lk.ridge("y ~ x * g", D), lk.rsm("y ~ SO(x, u)", D, coding={"x": (-2, 2), "u": (0, 1)})):
        assert_allclose(scored(fit, D), fit.predict(D), rtol=1e-11)
    fit = lk.lasso("y ~ x + u + g", D, lambdas=0.2, folds=None)
    assert_allclose(scored(fit, D[["x"]]), fit.predict(D), rtol=1e-11)


@pytest.mark.parametrize("empty", [["b"], ["a"], ["a", "c"]])
def test_levels_without_events_are_at_their_limit(scored, empty):
    d = D.assign(n=D.n * ~D.g.isin(empty) * (D.rare != "r"))
    fit = lk.glm("n ~ x + g + rare", d, "poisson")
    assert_allclose(scored(fit, NEW), fit.predict(NEW, unseen="missing"), rtol=1e-9)


def test_aliased_columns_and_a_saved_fit(scored, tmp_path):
    fit = lk.lm("y ~ x + I(2 * x) + factor(k) + flag + day + g + I(half > 0)", D)
    fit.save(tmp_path / "fit.json")
    assert_allclose(scored(lk.load(tmp_path / "fit.json"), D), fit.predict(D), rtol=1e-10)


def test_times_with_zones_and_durations(scored):
    d = D.assign(day=(D.day + pd.to_timedelta(D.k * 5, "h")).dt.tz_localize("Asia/Tokyo"), wait=D.day - D.day[0])
    fit = lk.lm('y ~ day + I(day >= "2024-06-01")' + " + wait" * (scored.dialect != "sqlite"), d)
    assert_allclose(scored(fit, d.drop(columns=["wait"] * (scored.dialect == "sqlite"))), fit.predict(d), rtol=1e-9)


def test_thousands_of_terms_and_levels_stay_within_the_depth_that_databases_allow(scored):
    random = np.random.default_rng(3)
    d = pd.DataFrame(random.normal(size=(12, 1005))).add_prefix("x")
    fit = lk.ridge("x0 ~ .", d, lambdas=[1])
    assert_allclose(scored(fit, d[:3]), fit.predict(d[:3]), rtol=1e-9)
    d = pd.DataFrame({"g": np.arange(3600) // 3 / 4, "y": random.normal(size=3600)})
    fit = lk.lm("y ~ lump(g, min = 2)", d)
    assert_allclose(scored(fit, d[::100]), fit.predict(d[::100]), rtol=1e-9)


TEXT = st.lists(st.sampled_from([*"'\"`\\;%?:{}é日 \n", "--", "/*", "$$", "a", "DROP"]), min_size=1, max_size=5).map(
    "".join
)


@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TEXT, st.sets(TEXT, min_size=3, max_size=3))
def test_names_and_levels_stay_text(scored, name, levels):
    d = pd.DataFrame({f"x{name}x": [f"x{level}x" for level in sorted(levels)] * 2, "y": np.arange(6.0) ** 2})
    assert_allclose(scored(lk.lm("y ~ .", d), d), [4.5, 8.5, 14.5] * 2)


def test_columns_go_by_the_names_that_the_data_or_the_user_gave(scored):
    fit = lk.lm("y ~ X + u", D)
    assert_allclose(scored(fit, D.rename(columns={"u": "Share"}), columns={"u": "Share"}), fit.fitted)
    with pytest.raises(Exception, match=r"(?i)column"):
        scored(fit, D[["x"]])


def test_nan_in_a_database_is_missing():
    fit = lk.lm("y ~ I(x > 0)", D)
    assert duckdb.sql(f"SELECT {fit.to_sql()} FROM (SELECT 'NaN'::DOUBLE AS x)").fetchall() == [(None,)]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ qnorm(u)", {}, r"no SQL for qnorm\(\)"),
        ("y ~ x", {"dialect": "oracle"}, "dialect"),
        ("y ~ x", {"outcome": "a"}, "several outcomes"),
        ("y ~ x", {"columns": {"w": "v"}}, "does not read"),
        ("y ~ x", {"unseen": "error"}, "unseen"),
    ],
)
def test_refusals_name_the_cause(formula, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.lm(formula, D).to_sql(**options)


def test_complete_separation_is_refused():
    with pytest.raises(lk.LinkfitError, match="infinite"):
        lk.glm("I(x + u > 0) ~ x + u + t", D, "binomial").to_sql()
