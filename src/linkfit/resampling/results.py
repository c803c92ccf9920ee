"""The table of a bootstrap, and what its reader must know of the replicates."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, LinkfitWarning, SeparationWarning, listing, warn
from linkfit.penalties.base import Penalty
from linkfit.resampling.intervals import bca
from linkfit.resampling.replicates import Replicates

# A level of three rows is missing from 5% of the draws, and one of four from 2%.
_MOST_UNDETERMINED = 0.03


class Replication(NamedTuple):
    """The replicates of a statistic, its acceleration, and how many standard errors its interval reaches."""

    observed: "pd.Series[float]"
    replicates: Replicates
    acceleration: Floats
    reach: Floats


def summarize(run: Replication, penalty: Penalty | None, level: float) -> pd.DataFrame:
    """A row for each value of the statistic. A penalty that shrinks leaves no confidence limits."""
    values, separated, failures = run.replicates
    if len(failures) == len(values):
        raise LinkfitError(f"Every replicate failed. {Counter(failures).most_common(1)[0][0]}")
    table = pd.DataFrame(map(bca, run.observed, values.T, run.acceleration, run.reach), run.observed.index)
    table.insert(0, "estimate", run.observed.to_numpy())
    lacking = (np.isnan(values).sum(axis=0) - len(failures)) * np.isfinite(run.observed.to_numpy())
    rare = lacking > _MOST_UNDETERMINED * len(values)
    findings = list(_of_replicates(run.replicates))
    findings += _of_undetermined(table.index[lacking > 0], lacking[lacking > 0], table.index[rare], len(values))
    table.loc[rare, ["std_error", "lower", "upper"]] = np.nan
    notes = []
    if penalty and penalty.selects:
        tail = (1 - level) / 2
        known = table["std_error"].notna().to_numpy()
        table.loc[known, ["lower", "upper"]] = np.nanquantile(values[:, known].T, [tail, 1 - tail], axis=1).T.reshape(
            -1, 2
        )
        notes.append(
            f"{penalty.label} estimates are biased, so these limits are no confidence intervals. They hold the middle "
            f"{100 * level:g}% of the replicates, and only describe how much the estimates vary."
        )
        findings += map(LinkfitWarning, notes)
    elif penalty and penalty.shrinks:
        table[["lower", "upper"]] = np.nan
        findings.append(LinkfitWarning("Shrunken estimates are biased, so they have no valid intervals (NaN)."))
    else:
        findings += _of_limits(table)
    for finding in findings:
        warn(finding)
    table = table.drop(columns="extreme")
    table.attrs.update(replicates=len(values), failed=len(failures), separated=int(separated.sum()))
    if notes:
        table.attrs["notes"] = notes
    return table


def _of_replicates(replicates: Replicates) -> Iterator[LinkfitWarning]:
    values, separated, failures = replicates
    of_all = f"of {len(values):,} replicates"
    if failures:
        yield LinkfitWarning(
            f"{len(failures):,} {of_all} failed. The results rest on the others, so the errors of whatever made them "
            f"fail are too small. Mostly: {Counter(failures).most_common(1)[0][0]}"
        )
    if separated.any():
        yield SeparationWarning(
            f"{separated.sum():,} {of_all} are separated. Infinite values count in the limits, but cannot in "
            "std_error, which may therefore be too small. Use confint(), or merge rare levels."
        )


def _of_undetermined(names: pd.Index, counts: Floats, rare: pd.Index, draws: int) -> Iterator[LinkfitWarning]:
    if len(names):
        each = listing(f"{name} in {count:,}" for name, count in zip(names, counts, strict=True))
        outcome = f"So few rows bear on {listing(rare)} that draws cannot show the error (NaN). " if len(rare) else ""
        yield LinkfitWarning(
            f"Some of {draws:,} replicates do not determine a value: {each}. {outcome}Merge rare levels."
        )


def _of_limits(table: pd.DataFrame) -> Iterator[LinkfitWarning]:
    limited = table["lower"].notna()
    if len(outside := table.index[table["std_error"].notna() & ~limited]):
        yield LinkfitWarning(
            f"All replicates of {listing(outside)} lie on one side of the estimate, so they give no interval (NaN). "
            "The statistic is strongly biased, or if responses were drawn, the model does not fit."
        )
    if len(extreme := table.index[table["extreme"] & limited]):
        yield LinkfitWarning(
            f"A limit of {listing(extreme)} is the most extreme replicate, so the interval may be too short. "
            "Raise n. With few rows or clusters, prefer the fit's own intervals."
        )
