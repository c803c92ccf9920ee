"""Refuse the bootstrap where its replicates would not vary as estimates from new data do."""

from dataclasses import replace

from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.resampling.draws import Units
from linkfit.solvers.solve import solve


def require_regular(estimate: Estimate) -> None:
    """Refuse a fit that lies at an edge, which draws cannot cross."""
    penalty = estimate.spec.penalty
    if estimate.solution.on_boundary:
        raise LinkfitError(
            "The maximum is on the boundary of the valid range, where the bootstrap does not hold. Use confint()."
        )
    if penalty and not penalty.shrinks and solve(replace(estimate.problem, penalty=None)).solution.limit:
        raise LinkfitError(
            f"The rows are separated, which {penalty.title} only hides, so draws of them vary too little. "
            "Use confint(), or merge rare levels."
        )


def drawable_units(estimate: Estimate, cluster: object) -> Units:
    """The rows or clusters to draw."""
    if estimate.spec.tabulated:
        raise LinkfitError("The cells of a table are no sample to draw from. Use kind='parametric'.")
    if estimate.spec.sandwich and estimate.spec.sandwich.strata is not None:
        raise LinkfitError("The bootstrap does not follow a survey's strata. Use the fit's own design-based errors.")
    units = Units.of(estimate, "cluster", cluster)
    if units.count < 2 or (not units.clustered and estimate.df_residual < 1 and not estimate.spec.penalty):
        raise LinkfitError("The fit has no rows to spare, so no draw of them determines it. Use kind='parametric'.")
    return units


def require_model_trusted(estimate: Estimate, cluster: object) -> None:
    """Refuse to draw responses from a fit that is known not to describe them."""
    spec = estimate.spec
    if cluster is not None or spec.sandwich:
        raise LinkfitError(
            "The model draws independent rows with its family's variance, so it cannot respect clusters or robust "
            "errors. Use kind='rows'."
        )
    if estimate.shrunk:
        raise LinkfitError("Responses drawn from shrunken estimates would be shrunk twice. Use kind='rows'.")
