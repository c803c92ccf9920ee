"""A surface's analysis of variance, with its test of lack of fit."""

import math

import numpy as np
import pandas as pd

from linkfit.fitting.estimate import Estimate
from linkfit.formula.products import single_label
from linkfit.inference.comparison import anova_table, with_mean_squares
from linkfit.inference.distributions import f_tail
from linkfit.inference.replicates import pure_error
from linkfit.surface.mixture import with_intercept
from linkfit.surface.surface import Surface
from linkfit.surface.terms import single_terms


def surface_anova(surface: Surface, kind: int | str, test: str | None) -> pd.DataFrame:
    """The tests of the terms, and for runs that are in memory that of lack of fit. Type 2 takes the groups apart."""
    estimate = surface.estimate
    single = str(kind) in ("2", "II")
    tested = single_terms(surface) if single else estimate
    found = anova_table(tested, kind, test, squares=True)
    if explicit := with_intercept(Surface(tested, {})):
        found = _centred(found, anova_table(explicit, kind, test, squares=True), sequential=str(kind) in ("1", "I"))
    table = pd.concat([found, _error_rows(estimate)]) if estimate.data.sample.in_memory else found
    table = table.rename(index=single_label) if single else table
    table.attrs.update(found.attrs)
    return with_mean_squares(table)


def _centred(table: pd.DataFrame, explicit: pd.DataFrame, *, sequential: bool) -> pd.DataFrame:
    """A mixture's table of terms, with the rows that counted the mean taken from the fit with an intercept."""
    changed = (table["df"] != explicit["df"]).to_numpy()
    if sequential:
        changed = np.logical_or.accumulate(changed[::-1])[::-1]
    centred = table.copy()
    centred.loc[changed] = explicit.loc[changed]
    return centred


def _error_rows(estimate: Estimate) -> pd.DataFrame:
    """The residual sum of squares, split into lack of fit and pure error. The test is NaN if either is lacking."""
    pure, _, df_pure = pure_error(estimate)
    df = estimate.df_residual - df_pure
    lack = max(estimate.solution.deviance - pure, 0.0) if df else 0.0
    statistic = lack / df / (pure / df_pure) if df and df_pure and not estimate.solution.is_rounding(pure) else math.nan
    rows = [(df, lack, statistic, f_tail(statistic, df, df_pure)), (df_pure, pure, math.nan, math.nan)]
    return pd.DataFrame(rows, ["Lack of fit", "Pure error"], ["df", "sum_sq", "statistic", "p_value"])
