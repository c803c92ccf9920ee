"""Time every public feature on a small and a large table, beside statsmodels and R where they have it.

    python benchmarks/features.py [NAME ...] [--rows 500 100000] [--seed 1]

The peers are statsmodels, and Rscript on PATH with the packages that `cases.py` names. Each is skipped if absent.
A time is the best of several warm runs, from a frame in memory or a file to the result, and includes the fit.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from cases import CASES, DESIGNS, LOGIT, Case, table

import linkfit as lk

MODULES = {"lk": lk, "np": np, "pd": pd, "sys": sys}
with suppress(ImportError):
    MODULES |= {"sm": import_module("statsmodels.api"), "smf": import_module("statsmodels.formula.api")}

R_TIMER = """suppressMessages({library(MASS); library(splines)}); csv <- commandArgs(TRUE)[1]
d <- read.csv(csv, na.strings = ""); work <- function() suppressWarnings(%s); times <- c()
while (length(times) < 3 || (sum(times[-1]) < 0.5 && length(times) < 30)) {
  start <- Sys.time(); work(); times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (min(times) > 5) break
}
cat(min(times))"""
R_PATIENCE = 40


def run(*words: object) -> None:
    """Run a process to its end."""
    subprocess.run(list(map(str, words)), check=True, capture_output=True)


def written(d: pd.DataFrame, folder: Path) -> dict:
    """What the cases can name: the table, as a frame and as files, and a saved fit."""
    names = {"csv": "d.csv", "parquet": "d.parquet", "stata": "d.dta", "excel": "d.xlsx", "saved": "logit.json"}
    scope = {**MODULES, "run": run, "d": d, "folder": folder} | {key: folder / name for key, name in names.items()}
    d.to_csv(scope["csv"], index=False)
    d.to_parquet(scope["parquet"])
    d.to_stata(scope["stata"], write_index=False)
    d.to_excel(scope["excel"], index=False)
    eval(LOGIT.ours, scope).save(scope["saved"])
    return scope


def in_python(source: str | None, scope: dict) -> float:
    """The best time of an expression, or NaN if there is none."""
    if source is None:
        return np.nan
    code, times = compile(source, "case", "eval"), []
    while len(times) < 2 or (len(times) < 3 and sum(times) < 5) or (sum(times[1:]) < 0.5 and len(times) < 30):
        start = time.perf_counter()
        eval(code, scope)
        times.append(time.perf_counter() - start)
    return min(times)


def in_r(source: str | None, csv: Path) -> float:
    """The best time of an R expression, or NaN if R cannot run it soon."""
    if source is None or not shutil.which("Rscript"):
        return np.nan
    with suppress(subprocess.SubprocessError):
        words = ["Rscript", "-e", R_TIMER % source, csv]
        return float(subprocess.run(words, capture_output=True, check=True, timeout=R_PATIENCE).stdout.split()[-1])
    return np.nan


def line(title: str, case: Case, scope: dict) -> str:
    """The times of a case, and the ratio of the faster peer's to linkfit's."""
    ours = in_python(case.ours, scope)
    theirs = in_python(case.statsmodels if "smf" in scope else None, scope)
    r = in_r(case.r, scope["csv"])
    rows = "" if title in DESIGNS else len(scope["d"])
    times = f"{ours * 1e3:11.1f} {theirs * 1e3:11.1f} {r * 1e3:9.1f} {np.fmin(theirs, r) / ours:6.1f}"
    return f"{title:20} {rows:>8} {times.replace('nan', '  -')}"


def main() -> None:
    """Print a line for each case and size."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--rows", type=int, nargs="+", default=[500, 100_000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="time no peers")
    options = parser.parse_args()
    print(f"{'case':20} {'rows':>8} {'linkfit ms':>11} {'statsmodels':>11} {'R':>9} {'ratio':>6}")
    for rows in options.rows:
        cases = CASES | DESIGNS if rows == options.rows[0] else CASES
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            scope = written(table(rows, options.seed), Path(folder))
            for title, case in cases.items():
                if title in options.names or not options.names:
                    print(line(title, Case(case.ours) if options.alone else case, scope), flush=True)


if __name__ == "__main__":
    main()
