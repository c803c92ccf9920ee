"""What every fit is checked for. Each finding is a warning when the model is fitted, and a note in its summary."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from linkfit.errors import (
    AliasWarning,
    BoundaryWarning,
    DataWarning,
    LinkfitError,
    LinkfitWarning,
    SeparationWarning,
    listing,
    warn,
)
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import has_fractional_weights
from linkfit.formula.encoder import INTERCEPT
from linkfit.inference.aliases import partners
from linkfit.inference.goodness import dispersion_test
from linkfit.inference.study import is_saturated_screen, study_of
from linkfit.solvers.separation import count_settled

if TYPE_CHECKING:
    from linkfit.fitting.conditional import ConditionalEstimate

_MOST_ALIASES = 32


def findings(estimate: Estimate) -> Iterator[LinkfitWarning]:
    """The findings that cost next to nothing."""
    if mixed := estimate.mixed:
        from linkfit.inference.mixed import edges

        yield from [_aliasing(mixed.plain)] if mixed.plain and mixed.aliased else []
        yield from edges(mixed)
        return
    if stratified := estimate.stratified:
        yield from _within_strata(stratified)
        return
    solution = estimate.solution
    if estimate.aliased:
        yield _aliasing(estimate)
    if solution.limit and (parts := estimate.likelihood.distributional):
        yield from parts.edge_warnings(estimate.edges, estimate.design.nobs)
    elif solution.limit:
        yield _separation(estimate)
    if solution.on_boundary:
        yield BoundaryWarning(
            f"The maximum is on the boundary of the valid range: {_rows(solution.on_boundary)} fitted at its very "
            "edge. The estimates are right, but standard errors and Wald tests do not hold there. "
            "Use likelihood-ratio tests, or the family's default link."
        )
    yield from estimate.likelihood.warnings(estimate.rows)
    if estimate.likelihood.dispersion is None and not is_saturated_screen(estimate):
        yield from _no_error_left(estimate)


def _rows(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"


def _aliasing(estimate: Estimate) -> AliasWarning:
    names, rows = estimate.design.encoder.column_names, estimate.design.size
    aliased = np.setdiff1d(np.arange(len(names)), estimate.solution.columns)
    found = partners(estimate, aliased[:_MOST_ALIASES])
    reasons = [
        _alias_reason(names[at], [names[other] for other in others]) for at, others in zip(aliased, found, strict=False)
    ]
    more = f"; and {len(aliased) - len(found):,} more" if len(aliased) > len(found) else ""
    shared = " The estimates of those partners include their effects." if any(set(each) - {0} for each in found) else ""
    crowded = f" The model has {len(names):,} columns and only {rows:,} rows." if len(names) > rows else ""
    return AliasWarning(
        f"Aliased, so not estimated (NaN): {'; '.join(reasons)}{more}.{shared}{crowded} "
        "Remove the redundant terms, or merge levels."
    )


def _alias_reason(name: str, others: list[str]) -> str:
    if not others:
        return f"{name}, which is zero in every row"
    if others == [INTERCEPT]:
        return f"{name}, which is constant"
    return f"{name}, which {'repeats' if len(others) == 1 else 'is a combination of'} {listing(others, 6)}"


def _separation(estimate: Estimate) -> SeparationWarning:
    assert estimate.likelihood.separable is not None
    fate, remedy = estimate.likelihood.separable.separation_words()
    return _no_finite_estimate(estimate, f"{_rows(count_settled(estimate.rows))} {fate}", remedy)


def _within_strata(estimate: "ConditionalEstimate") -> Iterator[LinkfitWarning]:
    if idle := np.delete(estimate.names, estimate.solution.columns).tolist():
        yield AliasWarning(
            f"Not estimated (NaN), as within the strata they are constant or repeat others: {listing(idle)}. "
            "A variable that was matched on can still interact."
        )
    if estimate.solution.limit:
        cause = "within the strata some outcomes are predicted perfectly"
        yield _no_finite_estimate(estimate, cause, "or leave the term out. drop1() still tests it")
    if flat := [estimate.names[at] for at in estimate.flat]:
        yield SeparationWarning(
            f"Near separation: the likelihood is flat to rounding in {listing(flat)}, "
            "so those estimates and their errors mean nothing. Any others hold. "
            "Take the log of a skewed column, or merge rare levels."
        )


def _no_finite_estimate(estimate: Estimate, cause: str, remedy: str) -> SeparationWarning:
    limits = [
        f"{name} ({'sign open' if np.isnan(value) else f'{value:+}'})"
        for name, value, fitted in zip(
            estimate.names, estimate.solution.estimates, estimate.solution.fitted, strict=True
        )
        if fitted and not np.isfinite(value)
    ]
    return SeparationWarning(
        f"Separation: {cause}, so there is no finite estimate of {listing(limits, 20)}. "
        f"Any other coefficients are at their limits. For finite estimates, merge rare levels {remedy}."
    )


def _no_error_left(estimate: Estimate) -> Iterator[DataWarning]:
    if not estimate.df_residual:
        yield DataWarning(
            "There are no residual degrees of freedom, so no standard errors or tests. Use fewer terms or more rows."
        )
    elif estimate.solution.perfect:
        yield DataWarning(
            "The fit is perfect but for rounding, so its standard errors and tests mean nothing. "
            "Check whether the response is constant, or was computed from the predictors."
        )


def dispersion_notes(estimate: Estimate) -> Iterator[str]:
    """A note if counts clearly vary more than their family allows."""
    if (
        not estimate.likelihood.has_family
        or estimate.likelihood.response_type.name not in ("binomial", "poisson")
        or estimate.spec.sandwich
        or not estimate.pearson_dispersion > 1.1
    ):
        return
    study = study_of(estimate)
    with suppress(LinkfitError):
        if study.single_events or (test := dispersion_test(estimate)).statistic < 0 or test.p_value >= 0.005:
            return
        ratio = f"Pearson chi-square / df = {test.estimate:.3g}"
        if study.outcome == "table":
            yield f"The model does not fit the table ({ratio}), so it lacks some association. check() names it."
        else:
            yield (
                f"The counts vary more than the family allows ({ratio}), so the standard errors are too small. "
                "check() looks for a missing term. If there is none they are overdispersed: use with_dispersion()."
            )


def unmeasured(estimate: Estimate) -> Iterator[DataWarning]:
    """A warning of the coefficients that a sandwich covariance gives no error."""
    if not estimate.robust or estimate.solution.on_boundary:
        return
    lacking = np.isnan(estimate.std_errors) & np.isfinite(estimate.solution.estimates)
    if lacking.any():
        units = "clusters" if estimate.robust.clusters else "rows"
        advice = "That is to be expected of the clusters' own effects" if units == "clusters" else "Merge rare levels"
        yield DataWarning(
            f"No robust standard error (NaN) for {listing(compress(estimate.names, lacking))}: the {units} that "
            f"they rest on are fitted exactly, so their residuals show no variation. The other errors hold. {advice}."
        )


def _weight_notes(estimate: Estimate) -> Iterator[str]:
    """A note if counts have weights that can be neither repeats nor the exposure of a rate."""
    likelihood = estimate.likelihood
    counts = likelihood.response_type.kind == "count" and likelihood.dispersion is not None and estimate.design.whole
    if counts and not estimate.spec.sandwich and has_fractional_weights(estimate.data):
        yield (
            "These errors take a weight of w to carry the information of w rows. For a survey's sampling weights, "
            "use robust('survey'). For an exposure, use offset(log(exposure))."
        )


def checked(estimate: Estimate) -> Estimate:
    """Warn of whatever is found in a new estimate."""
    for finding in findings(estimate):
        warn(finding)
    return estimate


def notes(estimate: Estimate) -> list[str]:
    """All that the cheap checks find, for a summary."""
    sources = (
        (findings,)
        if estimate.mixed or estimate.stratified
        else (findings, unmeasured, dispersion_notes, _weight_notes)
    )
    return list(estimate.remembered("notes", lambda: [str(note) for source in sources for note in source(estimate)]))
