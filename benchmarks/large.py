"""Measure fits to data on disk and on a cluster.

python benchmarks/large.py stream [--rows 10000000 100000000]    needs about 13 GB of temporary disk
python benchmarks/large.py cluster                               needs dask-glm
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import linkfit as lk

FILE_ROWS = 1_000_000
LEVELS = (2, 6, 11, 12, 22, 60)


def claims(seed: int) -> pd.DataFrame:
    """A million rows of four numbers, six factors and a Poisson count."""
    random = np.random.default_rng(seed)
    columns = {f"x{at}": random.normal(size=FILE_ROWS) for at in range(4)}
    eta = 0.15 * sum(columns.values()) - 1.5
    for at, count in enumerate(LEVELS):
        codes = random.integers(count, size=FILE_ROWS)
        columns[f"f{at}"] = pd.Categorical.from_codes(codes, [f"L{level:02}" for level in range(count)])
        eta += 0.25 * np.sin(codes + at)
    return pd.DataFrame(columns).assign(y=random.poisson(np.exp(eta)))


def best_time(work, runs: int = 3) -> float:
    """The least of some timings."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def write_files(folder: Path, count: int) -> None:
    """Add files to a folder until it has so many."""
    for seed in range(len(list(folder.iterdir())), count):
        claims(seed).to_parquet(folder / f"part{seed}.parquet")


def in_memory() -> float:
    """The seconds for each row of a fit to a frame."""
    frame = claims(0)
    return best_time(lambda: lk.glm("y ~ .", frame, "poisson").se, 6) / FILE_ROWS


def streamed(folder: Path) -> tuple[float, float]:
    """The seconds of a streamed fit, and the process's peak resident megabytes on Linux."""
    with lk.options(memory="1GB"):
        seconds = best_time(lambda: lk.glm("y ~ .", folder / "*.parquet", "poisson").se, 1)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def apart(function, *arguments):
    """Call a function in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def stream(sizes: list[int]) -> None:
    """Compare streamed fits with a fit in memory."""
    each = apart(in_memory)
    print(f"in memory: {each * 1e9:.0f} ns a row")
    with tempfile.TemporaryDirectory() as name:
        for rows in sorted(sizes):
            apart(write_files, Path(name), rows // FILE_ROWS)
            seconds, peak = apart(streamed, Path(name))
            print(f"{rows:,} rows: {seconds:.1f} s, {seconds / rows / each:.1f} times that, peak {peak:.0f} MB")


def cluster() -> None:
    """Compare with dask-glm's fastest solvers, on two workers that already hold the data."""
    import dask.dataframe as dd
    from dask_glm import algorithms, families
    from distributed import Client, wait

    def partition(seed: int) -> pd.DataFrame:
        random, rows = np.random.default_rng(seed), FILE_ROWS // 4
        x = random.normal(size=(rows, 50)) + 0.5 * random.normal(size=(rows, 1))
        chance = 1 / (1 + np.exp(0.5 - x @ np.sin(np.arange(50)) / 5))
        return pd.DataFrame(x).add_prefix("x").assign(y=1.0 * (random.random(rows) < chance))

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        frame = dd.from_map(partition, range(4)).persist()
        x = frame.drop(columns="y").assign(one=1.0).to_dask_array(lengths=True).persist()
        y = frame["y"].to_dask_array(lengths=True).persist()
        wait([frame, x, y])
        ours, fit = best_time(lambda: lk.glm("y ~ .", frame, "binomial").se, 5), lk.glm("y ~ .", frame, "binomial")
        print(f"linkfit, with standard errors: {ours:.2f} s")
        # Its other solvers, ADMM and gradient descent, take many times as long.
        for name in ("lbfgs", "newton"):
            options, found = {"family": families.Logistic, "lamduh": 0, "tol": 1e-6}, []
            seconds = best_time(lambda: found.append(getattr(algorithms, name)(x, y, **options)), 5)  # noqa: B023
            error = abs(float(np.asarray(found[0])[0]) - fit.coef["x0"]) / fit.se["x0"]
            print(f"dask-glm {name}: {seconds:.2f} s, {seconds / ours:.1f} times that, off by {error:.1g} errors")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["stream", "cluster"])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000, 100_000_000])
    options = parser.parse_args()
    stream(options.rows) if options.what == "stream" else cluster()
