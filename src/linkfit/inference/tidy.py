"""The table of coefficients, with the intervals and tests that were asked for."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting.estimate import Estimate
from linkfit.inference.coefficients import wald_table
from linkfit.inference.distributions import check_level, two_sided
from linkfit.inference.profile import profile_limits, signed_roots, wald_limits


def limits(estimate: Estimate, method: str, level: float, places: Collection[int] | None = None) -> tuple[Floats, str]:
    """Each coefficient's interval, and the method behind it, which for a robust fit is always Wald's."""
    check_choice("kind of interval", method, ("profile", "wald"))
    check_level(level)
    if method == "wald" or not estimate.has_profiles:
        return wald_limits(estimate, level), "wald"
    return profile_limits(estimate, level, places), "profile"


def tidy(
    estimate: Estimate,
    exponentiate: bool,
    interval: str | None,
    test: str | None,
    level: float,
    places: Collection[int] | None = None,
) -> pd.DataFrame:
    """A row for each place, or at least for some `places`. `attrs` names the test and the kind of interval."""
    check_level(level)
    table = wald_table(estimate)
    method = None
    if interval is not None:
        ends, method = limits(estimate, interval, level, places)
        table["lower"], table["upper"] = ends.T
    if test is None:
        on_boundary = estimate.solution.on_boundary
        test = "lrt" if method == "profile" and (on_boundary or _wald_misleads(estimate, table, level)) else "wald"
    check_choice("test", test, ("wald", "lrt"))
    if test == "lrt":
        if estimate.spec.sandwich:
            raise LinkfitError("A robust fit has only Wald tests, as the others assume the family's variance.")
        if not estimate.has_profiles:
            raise LinkfitError("In this kind of model a single coefficient has only Wald's test. Use drop1().")
        roots = signed_roots(estimate, places)
        table["statistic"] = roots
        table["p_value"] = two_sided(roots, estimate.df_dispersion)
    if exponentiate:
        ratios = table.columns.intersection(["estimate", "lower", "upper"])
        with np.errstate(over="ignore"):
            table[ratios] = np.exp(table[ratios])
    table.attrs.update(test=test, interval=method)
    return table


def _wald_misleads(estimate: Estimate, table: pd.DataFrame, level: float) -> bool:
    """Whether some Wald test is undefined beside its interval, or says the opposite."""
    table = table.iloc[np.setdiff1d(estimate.solution.coefficient_places, estimate.index.free_places)].dropna(
        subset="lower"
    )
    excludes = (table["lower"] > 0) | (table["upper"] < 0)
    return bool((table["p_value"].isna() | (excludes != (table["p_value"] < 1 - level))).any())
