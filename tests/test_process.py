"""linkfit leaves the process as it found it, and works on threads and across forks."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import linkfit as lk
from linkfit.errors import collecting, warn
from linkfit.parallel.blas import single_blas
from linkfit.parallel.store import Store
from linkfit.parallel.threads import ordered_map
from linkfit.sklearn import GLMClassifier

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="This system does not fork.")
with_threads = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def run(code, **environment):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def in_forks(job, count=1):
    """The results of a job in each of some forked children, which run side by side."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    children = [context.Process(target=lambda: results.put(job()), daemon=True) for _ in range(count)]
    for child in children:
        child.start()
    return [results.get(timeout=60) for _ in children]


@contextmanager
def held_by_another_thread(manager):
    def hold():
        with manager:
            entered.set()
            done.wait()

    entered = threading.Event()
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(hold)
        entered.wait()
        try:
            yield
        finally:
            done.set()
            held.result()


@pytest.fixture
def three_blas_threads():
    """Set from a thread that then ends, so that threadpoolctl reserves BLAS for none."""

    def limit(count):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, count, "blas").result()

    before = blas_threads()
    limit(3)
    if blas_threads() != {3}:
        pytest.skip("This BLAS has no setting for the whole process.")
    yield
    limit(max(before))


@pytest.fixture
def streamed(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 2)), columns=["x", "y"])
    for start in range(0, len(rows), 2000):
        rows[start : start + 2000].to_parquet(tmp_path / f"part{start}.parquet")
    with lk.options(memory="20KB", threads=2):
        yield lk.lm("y ~ x", tmp_path)


@pytest.mark.usefixtures("three_blas_threads")
class TestBlas:
    def test_the_last_to_leave_lifts_the_limit_that_the_first_set(self):
        later = single_blas()
        with ThreadPoolExecutor(1) as pool:
            with single_blas():
                pool.submit(later.__enter__).result()
            assert blas_threads() == {1}
            pool.submit(later.__exit__, None, None, None).result()
            assert blas_threads() == {3}

    def test_another_thread_can_set_a_limit_after_a_fit(self, frame):
        def limited():
            with threadpool_limits(2, "blas"):
                return blas_threads()

        lk.lm("y ~ x", frame)
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(limited).result() == {2}

    def test_tasks_have_one_thread(self):
        assert list(ordered_map(lambda _: blas_threads(), range(3))) == [{1}] * 3
        assert blas_threads() == {3}

    def test_a_loop_over_lazy_rows_has_them_all(self, streamed, tmp_path):
        for lazy in (streamed.fitted, streamed.influence()["leverage"], streamed.predict(tmp_path)):
            seen = [blas_threads() for _ in lazy]
            assert len(seen) > 4
            assert seen == [{3}] * len(seen)

    @forks
    @with_threads
    def test_a_child_forked_during_a_fit_has_them_all(self):
        with held_by_another_thread(single_blas()):
            assert in_forks(blas_threads) == [{3}]


@forks
@with_threads
def test_forked_children_read_a_streamed_fit_side_by_side(streamed):
    def totals():
        return {streamed.fitted.compute().abs().sum() for _ in range(5)}

    assert in_forks(totals, 3) == [totals()] * 3


@forks
@with_threads
def test_a_child_reads_rows_that_were_being_written_at_the_fork():
    piece = Store(0, spill=True).keep(np.arange(5), 1)
    with held_by_another_thread(piece.make.func.__self__._lock):
        assert in_forks(lambda: piece.make().tolist()) == [[0, 1, 2, 3, 4]]


def test_rows_are_read_back_without_positioned_reads(streamed, monkeypatch):
    expected = streamed.fitted.compute()
    monkeypatch.delattr(os, "preadv", raising=False)
    pd.testing.assert_series_equal(streamed.fitted.compute(), expected)


def test_warnings_are_collected_by_kind_and_from_tasks():
    with collecting() as outer, collecting(lk.AliasWarning) as inner:
        list(ordered_map(warn, [lk.AliasWarning("alias"), lk.DataWarning("data")]))
    assert list(map(str, inner)) == ["alias"]
    assert list(map(str, outer)) == ["data"]


def test_collecting_on_one_thread_silences_no_other():
    with held_by_another_thread(collecting()), pytest.warns(lk.DataWarning):
        warn(lk.DataWarning("data"))


def test_a_classifier_leaves_the_warning_filters_alone(frame):
    def link(mean):
        seen.append([each for each in warnings.filters if issubclass(each[2], lk.LinkfitWarning)])
        return np.log(mean / (1 - mean))

    def inverse(eta):
        return 1 / (1 + np.exp(-eta))

    seen = []
    logit = lk.Link("watched", link=link, inverse=inverse, derivative=lambda eta: inverse(eta) * inverse(-eta))
    GLMClassifier("x", link=logit).fit(frame, frame.hit)
    assert seen
    assert not any(seen)


def test_fits_and_plots_change_no_global_state(tmp_path):
    code = """
        import io, os, random, signal, sys, warnings
        import matplotlib, numpy as np, pandas as pd
        import linkfit as lk
        from linkfit.plots.kinds import KINDS

        def state():
            return {
                "environment": dict(os.environ),
                "folder": (os.getcwd(), os.listdir(os.environ["TMPDIR"])),
                "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
                "random": (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
                "numpy": (np.geterr(), np.get_printoptions()),
                "filters": [each for each in warnings.filters if each[2] in (Warning, UserWarning, RuntimeWarning)],
                "matplotlib": repr(dict.items(matplotlib.rcParams)),
                "pyplot": "matplotlib.pyplot" in sys.modules,
            }

        before = state()
        births = lk.datasets.load("birthwt")
        fit = lk.glm("low ~ age + lwt", births, "binomial")
        for kind in KINDS.keys() - {"mosaic", "ratio", "subgroups", "double_lift", "relativity"}:
            fit.plot(kind)
        lk.glm("ftv ~ age", births, "poisson").plot("relativity")
        lk.ridge("bwt ~ age + lwt", births).plot().savefig(io.BytesIO(), dpi=20)
        print([name for name, value in state().items() if value != before[name]])
    """
    assert run(code, TMPDIR=str(tmp_path)) == "[]"


@pytest.mark.skipif(os.name != "posix", reason="The limit on a file's size is POSIX's.")
def test_a_full_or_damaged_numba_cache_costs_only_time(tmp_path):
    code = """
        import resource
        import numpy as np
        from linkfit.linalg.kernels import gather

        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))
        out = np.zeros(2)
        gather(np.array([[1, 0]], np.uint32), np.empty((0, 0)), 0, np.array([5.0, 7.0]), out)
        print(out)
    """
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[7. 5.]"
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[7. 5.]"


def test_compiled_fits_also_run_with_the_compiler_turned_off():
    code = """
        import linkfit as lk
        from linkfit.compiler import cost

        def deviances():
            counts = lk.glm("breaks ~ wool + tension", lk.datasets.load("warpbreaks"), "poisson")
            grades = lk.multinom("Sat ~ Infl + Type", lk.datasets.load("housing"), freq="Freq")
            return round(counts.deviance, 6), round(grades.deviance, 6)

        on_arrays = deviances()
        with cost.foreseeing(1e12):
            print(deviances() == on_arrays)
    """
    assert run(code, NUMBA_DISABLE_JIT="1") == "True"
