"""Wherever the rows are, a fit equals the fit in memory."""

import os
import re
import sys
from contextlib import suppress

import dask
import dask.dataframe as dd
import distributed
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.cli import main
from linkfit.compiler import cost
from linkfit.data.dask import ScatteredFiles
from linkfit.data.open import open_data

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
# Dask's watch over itself would cost more than these fits do.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.worker.memory.monitor-interval": "1h",
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
}


@pytest.fixture(autouse=True)
def on_arrays():
    """A kernel for each model, in each process, would take far longer than its fits."""
    with cost.foreseeing(1):
        yield


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        dask.config.set(UNWATCHED),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def placed(request, in_files):
    """Put a frame somewhere other than in memory."""

    def place(frame, where):
        if where == "dask":
            request.getfixturevalue("client")
            half = len(frame) // 2
            pieces = [frame[:0], frame[:half], frame[:0], frame[half:]]
            return dd.from_map(lambda at: pieces[at], range(4), meta=frame[:0]).persist()
        folder = in_files(frame, "csv" if where.startswith("csv") else "parquet")
        if where == "csv":
            frame.to_csv(folder / "all.csv", index=False)
            return folder / "all.csv"
        if where == "polars":
            return pl.scan_parquet(folder / "*.parquet")
        return duckdb.read_parquet(f"{folder}/*.parquet") if where == "duckdb" else f"{folder}/part*"

    return place


def assert_same(got, want):
    options = {"check_dtype": False, "check_index_type": False, "check_categorical": False}
    pd.testing.assert_frame_equal(pd.DataFrame(got), pd.DataFrame(want), rtol=1e-8, atol=1e-11, **options)


def counts(data):
    return lk.glm("k ~ x + u + g", data, "poisson")


def learned(data):
    formula = "y ~ ns(x, df=3) + poly(u, 2) + scale(year) + I((u - mean(u))^3 / sd(u)) + infreq(g) + factor(site)"
    return lk.lm(formula, data, freq="n").tidy()


RESULTS = {
    "learned transforms": learned,
    "description": lambda data: lk.describe(data, "g", freq="n", overall=True, test=True, smd=True).to_frame(),
    "crude table": lambda data: (
        lk.glm("k ~ x + as.numeric(n > 1) + g + offset(log(u))", data, "poisson")
        .table(interval="wald", counts=True, crude=True)
        .to_frame()
    ),
    "bs and weights": lambda d: lk.lm("y ~ bs(u, df=5)", d, weights="n").glance(),
    "subset": lambda d: lk.glm("hit ~ cut(u, 3) + relevel(g, 'c')", d, "binomial", subset="u < 2 * mean(u)").tidy(),
    "trials": lambda d: lk.glm("cbind(k, n) ~ x", d, "binomial").glance(),
    "negbin": lambda d: lk.glm("k ~ x + g + offset(log(u))", d, "negbin").glance(),
    "separation": lambda d: lk.glm("k_but_a ~ x + relevel(g, 'b')", d, "poisson").tidy(),
    "hurdle": lambda d: lk.glm("k_but_a ~ x + u", d, "negbin", hurdle="~ x + g").table(interval="wald").to_frame(),
    "hurdle's profile": lambda d: lk.glm("k_but_a ~ 1", d, "poisson", hurdle="~ I(g == 'a')").confint(),
    "zero inflation": lambda d: lk.glm("I(k * (hit == 'yes')) ~ x + g", d, "poisson", zero="~ x").marginal(),
    "betabinomial": lambda d: lk.glm("cbind(k, n) ~ x", d, "betabinomial").glance(),
    "multinom": lambda d: lk.multinom("choice ~ x + g", d).tidy(),
    "ordinal": lambda d: lk.ordinal("choice ~ x + g + year", d, levels=list("rpq")).tidy(interval="profile"),
    "parallel slopes": lambda d: lk.ordinal("pmin(k, 2) ~ x + u", d).parallel_test(),
    "ridge": lambda d: lk.ridge("y ~ x + u + g", d, lambdas=[1, 100]).criteria,
    "ridge-free": lambda d: lk.ridge("y ~ x + u + g", d, lambdas=[100], unpenalized="g").tidy(),
    "ridge-check": lambda d: [str(finding) for finding in lk.ridge("y ~ x + u + g", d, lambdas=[100]).check()],
    "loglin": lambda d: lk.loglin("~ g * choice + hit", d).tidy(),
    "profile": lambda d: lk.glm("hit ~ x", d, "binomial").confint(),
    "drop1": lambda d: counts(d).drop1(),
    "type 3": lambda d: lk.lm("y ~ x * g", d).anova(3),
    "nested": lambda d: lk.anova(lk.lm("y ~ x", d), lk.lm("y ~ x + g", d)),
    "hosmer-lemeshow": lambda d: [lk.glm("hit ~ x + u", d, "binomial").hosmer_lemeshow().statistic],
    "dispersion": lambda d: [counts(d).dispersion_test().statistic],
    "step": lambda d: lk.glm("k ~ x + year", d, "poisson").step("~ . + u").steps,
    "sandwich": lambda d: counts(d).robust().se,
    "clusters": lambda d: counts(d).robust(cluster="site").se,
    "outliers": lambda d: counts(d).outliers(),
    "check": lambda d: [str(finding) for finding in counts(d).check()],
}


@pytest.fixture(scope="module")
def elsewhere(rows, placed):
    """The same rows in files and on the cluster."""
    return [placed(rows, where) for where in ("parquet", "dask")]


@pytest.mark.parametrize("name", RESULTS)
def test_results(rows, elsewhere, name):
    expected = RESULTS[name](rows)
    for data in elsewhere:
        assert_same(RESULTS[name](data), expected)


def test_compiled_sweeps(rows, elsewhere):
    expected = counts(rows).tidy()
    with cost.foreseeing(1e12):
        for data in elsewhere:
            assert_same(counts(data).tidy(), expected)


@pytest.mark.parametrize("where", ["csv", "csvs", "parquet", "polars", "duckdb", "dask"])
def test_sources(rows, placed, where):
    data = placed(rows, where)
    assert_same(learned(data), learned(rows))
    fit = counts(data)
    assert_same(fit.tidy(), counts(rows).tidy())
    assert (fit.nobs, fit.n_dropped) == (2970, 30)
    assert "g[a]" not in fit.coef  # The reference level, though only the last rows have it.
    assert not isinstance(fit.fitted, pd.Series)


@pytest.mark.parametrize("where", ["csvs", "dask"])
@pytest.mark.parametrize(
    ("response", "fit"),
    [("hit", lambda d: lk.glm("hit ~ x + g", d, "binomial")), ("choice", lambda d: lk.multinom("choice ~ x", d))],
)
def test_pieces_sorted_by_the_response(rows, placed, where, response, fit):
    ordered = rows.sort_values(response, ascending=False)
    assert_same(fit(placed(ordered, where)).tidy(), fit(rows).tidy())


@pytest.mark.parametrize("where", ["csvs", "parquet", "dask"])
def test_a_piece_in_which_a_column_is_wholly_missing(rows, placed, where):
    gappy = rows.assign(g=rows.g.where(rows.index >= len(rows) // 2))
    assert_same(counts(placed(gappy, where)).tidy(), counts(gappy).tidy())


@pytest.mark.parametrize("where", ["parquet", "dask"])
def test_results_by_row_are_lazy(rows, placed, where):
    def by_row(data):
        fit = counts(data)
        predictions = [fit.predict(), fit.predict(data, interval="confidence")]
        return [fit.fitted, fit.residuals("quantile"), fit.influence(), *predictions]

    for lazy, want in zip(by_row(placed(rows, where)), by_row(rows), strict=True):
        assert_same(lazy.compute(), want)


def test_report(rows, elsewhere, tmp_path):
    def tables(data):
        lk.lm("y ~ x + g", data).report(path := tmp_path / "report.html")
        return re.findall("<table.*?</table>", path.read_text(encoding="utf-8"), re.DOTALL)

    expected = tables(rows)
    assert expected
    assert list(map(tables, elsewhere)) == [expected] * 2


@pytest.mark.parametrize("where", ["parquet", "dask"])
@pytest.mark.parametrize("member", ["lack_of_fit", "augment"])
def test_what_needs_the_rows_in_memory_says_so(rows, placed, where, member):
    with pytest.raises(lk.LinkfitError, match="rows in memory"):
        getattr(lk.lm("y ~ year + g", placed(rows, where)), member)()


@pytest.mark.parametrize("where", ["parquet", "dask"])
def test_scores_and_experience_are_those_of_the_rows_in_memory(rows, placed, where):
    data = placed(rows, where)
    fit, expected = lk.lm("y ~ year + g", data), lk.lm("y ~ year + g", rows)
    assert_allclose(fit.score(data), expected.score(rows), rtol=1e-8, atol=1e-10)
    assert_allclose(fit.actual_expected("g"), expected.actual_expected("g"), rtol=1e-8, atol=1e-10)


@pytest.fixture
def run_on_cluster(client, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["linkfit", *map(str, arguments), "--scheduler", client.scheduler.address])
        main()

    return run


def test_the_command_takes_a_scheduler(rows, in_files, run_on_cluster, tmp_path):
    run_on_cluster("glm", in_files(rows), "k ~ x + u + g", "--family", "poisson", "--save", tmp_path / "fit.json")
    assert_same(lk.load(tmp_path / "fit.json").tidy(), counts(rows).tidy())


def test_workers_refuse_files_that_disagree(rows, in_files, run_on_cluster, capsys):
    rows.assign(x="text").to_parquet((folder := in_files(rows)) / "part4.parquet")
    with pytest.raises(SystemExit, match="2"):
        run_on_cluster("lm", folder, "y ~ x")
    assert "part4.parquet" in capsys.readouterr().err


def test_a_file_with_only_a_header_adds_no_predictions(rows, client, tmp_path):
    rows[:5].to_csv(tmp_path / "a.csv", index=False)
    rows[:0].to_csv(tmp_path / "b.csv", index=False)
    files = open_data(tmp_path / "*.csv")
    fit = lk.lm("y ~ x", rows)
    assert_allclose(fit.predict(ScatteredFiles(files.names, files.by_file(), client)).compute(), fit.predict(rows[:5]))


def test_a_worker_names_the_row_at_fault(rows, placed):
    with pytest.raises(lk.DataError, match="row 2345"):
        lk.lm("y ~ log(u)", placed(rows.assign(u=rows.u.mask(rows.index == 2345, -1)), "dask"))


def test_a_worker_dies_in_mid_fit(rows, placed, client, tmp_path):
    data, grave, here = placed(rows, "dask"), tmp_path / "killed", os.getpid()

    def fatal_exp(eta):
        """Ends the first worker to get here once the coefficients have slopes."""
        if os.getpid() != here and np.ptp(eta) > 0:
            with suppress(FileExistsError):
                grave.touch(exist_ok=False)
                os._exit(1)
        return np.exp(eta)

    link = lk.Link("fatal log", link=np.log, inverse=fatal_exp, derivative=np.exp, means=(0, np.inf))
    fit = lk.glm("k ~ x + u + g", data, "poisson", link=link)
    assert grave.exists()
    assert_same(fit.tidy(), counts(rows).tidy())
    assert_allclose(fit.fitted.compute(), counts(rows).fitted, rtol=1e-8)
