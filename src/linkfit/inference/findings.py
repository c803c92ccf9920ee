"""What every fit is checked for. Each finding is a warning when the model is fitted, and a note in its summary."""

from collections.abc import Iterator

import numpy as np

from linkfit.engine.separation import count_settled
from linkfit.errors import (
    AliasWarning,
    BoundaryWarning,
    DataWarning,
    LinkfitWarning,
    SeparationWarning,
    listing,
)
from linkfit.inference.estimate import Estimate


def findings(estimate: Estimate) -> Iterator[LinkfitWarning]:
    """The findings that cost next to nothing."""
    solution, design = estimate.solution, estimate.design
    if len(solution.columns) < design.encoder.width:
        yield _aliasing(estimate)
    if solution.slope.limit:
        yield _separation(estimate)
    if solution.on_wall:
        yield BoundaryWarning(
            f"The maximum is on the boundary of the valid range: {_rows(solution.on_wall)} fitted at its very edge. "
            "The estimates are right, but standard errors and Wald tests do not hold there. "
            "Use likelihood-ratio tests, or the family's default link."
        )
    if estimate.theta and np.isinf(estimate.theta.estimate):
        yield BoundaryWarning(
            "The counts show no overdispersion, so theta is infinite and this is the Poisson fit. Use family='poisson'."
        )
    if estimate.family.dispersion is None:
        yield from _no_error_left(estimate)
    elif estimate.family.response != "continuous" and not estimate.counted:
        yield _fractional_counts(estimate)


def _rows(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"


def _aliasing(estimate: Estimate) -> AliasWarning:
    names, rows = estimate.design.encoder.column_names, estimate.design.rows.size
    aliased = [names[at] for at in np.setdiff1d(np.arange(len(names)), estimate.solution.columns)]
    reason = "constant, empty or a combination of earlier columns"
    crowded = f" The model has {len(names):,} columns and only {rows:,} rows." if len(names) > rows else ""
    return AliasWarning(
        f"Aliased, so not estimated (NaN): {listing(aliased)}. {'Each is' if len(aliased) > 1 else 'It is'} {reason}."
        f"{crowded} Remove the redundant terms, or merge levels."
    )


def _separation(estimate: Estimate) -> SeparationWarning:
    solution, names = estimate.solution, estimate.design.encoder.column_names
    values = solution.estimates
    limits = [
        f"{names[at]} ({'sign open' if np.isnan(values[at]) else f'{values[at]:+}'})"
        for at in solution.columns[~np.isfinite(values[solution.columns])]
    ]
    kind = "binomial" if estimate.family.response == "proportion" else "poisson"
    remedy = "firth=True" if estimate.family.name == kind else f"family='{kind}' with firth=True"
    return SeparationWarning(
        f"Separation: {_rows(count_settled(estimate.rows))} predicted perfectly, so there is no finite estimate of "
        f"{listing(limits, 20)}. Any other coefficients are at their limits. "
        f"For finite estimates, merge rare levels or use {remedy}."
    )


def _no_error_left(estimate: Estimate) -> Iterator[DataWarning]:
    if not estimate.df_residual:
        yield DataWarning(
            "There are no residual degrees of freedom, so no standard errors or tests. Use fewer terms or more rows."
        )
    elif estimate.solution.deviance <= 10 * estimate.solution.slope.noise:
        yield DataWarning(
            "The fit is perfect but for rounding, so its standard errors and tests mean nothing. "
            "Check whether the response is constant, or was computed from the predictors."
        )


def _fractional_counts(estimate: Estimate) -> DataWarning:
    if estimate.family.response == "proportion":
        advice = "Give the number of trials as weights=, or use family='quasibinomial'"
    else:
        advice = "For a rate, model the count with offset(log(exposure)). Otherwise use family='quasipoisson'"
    return DataWarning(
        f"{estimate.design.response.name} gives non-integer counts, but the standard errors of the "
        f"{estimate.family.name} family hold only for whole numbers. {advice}."
    )
