"""The tests of a mixture model, whose intercept lies hidden in the sum of its components.

Scheffe's model has no intercept, so the usual measures would compare it with a response of zero.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.data.table import Table
from linkfit.errors import DataError, listing
from linkfit.fitting.estimate import Estimate, solve_model
from linkfit.formula.values import numeric_column
from linkfit.inference.coefficients import linear_statistics
from linkfit.matrices.build import assemble
from linkfit.matrices.layout import choose_layout
from linkfit.surface.runs import distinct_runs
from linkfit.surface.shares import fitted_totals
from linkfit.surface.surface import Surface

_OF_SQUARES = ("r_squared", "adj_r_squared", "sigma")
# Shares kept in single precision miss their total by less than this part of it.
_EXACT = 1e-7
# Rounding may move the fitted values by this much of the residuals' size.
_NEGLIGIBLE = 1e-3


def refuse_rounded(surface: Surface) -> None:
    """Refuse shares that miss their total by enough to matter. The model would take the miss for an effect."""
    if np.count_nonzero([surface.estimate.ranges[name][0] >= 0 for name in surface.factors]) < 2:
        return
    runs = distinct_runs(surface.estimate.data, surface.factors)
    for limits in fitted_totals(surface.estimate.data, runs):
        members = limits.rows[0] != 0
        total = float(limits.low[0])
        sums = runs[:, members].sum(axis=1)
        worst = float(sums[np.abs(sums - total).argmax()])
        if not _harmless(surface, abs(worst / total - 1)):
            names = np.compress(members, surface.factors).tolist()
            scaled = "" if total == 1 else f" * {total:.10g}"
            raise DataError(
                f"{listing(names)} are the shares of a mixture, but in one run they sum to {worst:.10g}, not "
                f"{total:.10g}, which would distort the estimates and tests. If they were rounded, rescale them, "
                f"also in rows to predict: shares = data[{names}]; "
                f"data[{names}] = shares.div(shares.sum(axis=1), axis=0){scaled}"
            )


def _harmless(surface: Surface, miss: float) -> bool:
    """Whether shares that miss their total by this part of it give the fit that exact ones would."""
    if miss <= _EXACT:
        return True
    estimate = surface.estimate
    explicit = with_intercept(surface)
    if explicit is None or explicit.solution.rank != estimate.solution.rank:
        return False
    # With no intercept, the miss scales the whole response, whose sum of squares is the null deviance.
    return miss * math.sqrt(estimate.null_deviance) <= _NEGLIGIBLE * math.sqrt(estimate.solution.deviance)


def with_intercept(surface: Surface) -> Estimate | None:
    """The same fit with its hidden intercept made explicit, or None if it hides none."""
    estimate = surface.estimate
    if estimate.design.encoder.formula.intercept or not surface.mixture:
        return None
    return estimate.remembered("with intercept", partial(_refit, surface))


def _refit(surface: Surface) -> Estimate | None:
    estimate = surface.estimate
    old = surface.estimate.data
    limits = surface.explored.limits
    middle = surface.decode(surface.middle)
    mixtures = [(np.compress(row != 0, surface.factors).tolist(), middle[row != 0].sum()) for row in limits.rows]
    sample = replace(old.sample, parts=old.sample.parts.map(partial(_with_exact_totals, mixtures)))
    encoder = replace(old.design.encoder, formula=replace(old.design.encoder.formula, intercept=True))
    data = assemble(
        old.request, sample, old.design.response, estimate.likelihood.response_type, choose_layout(encoder, sample.size)
    )
    explicit = solve_model(data, estimate.spec)
    return explicit if explicit.solution.rank <= estimate.solution.rank else None


def _with_exact_totals(mixtures: list[tuple[list[str], float]], table: Table) -> Table:
    """Even shares as near as three of 0.333333 would let an intercept fit their rounding."""
    columns = {name: table[name] for name in table.columns}
    for names, total in mixtures:
        shares: Floats = np.array([numeric_column(table[name]) for name in names])
        columns |= dict(zip(names, map(Numbers, shares * total / shares.sum(axis=0)), strict=True))
    return Table(columns, table.labels, range(len(table)), table.attached)


def centred_statistics(surface: Surface) -> dict[str, float]:
    """The measures that change when a mixture is compared with its mean. Any other fit has none."""

    def compute() -> dict[str, float]:
        if (explicit := with_intercept(surface)) is None:
            return {}
        measures = about_mean(surface.estimate, explicit.null_deviance)
        if explicit.spec.sandwich:
            robust = linear_statistics(explicit)
            measures |= {name: value for name, value in robust.items() if name not in _OF_SQUARES}
        return measures

    return surface.estimate.remembered("centred", compute)


def about_mean(estimate: Estimate, total: float) -> dict[str, float]:
    """A fit's classical measures against the mean, about which the sum of squares is `total`."""
    design = estimate.design
    encoder = replace(design.encoder, formula=replace(design.encoder.formula, intercept=True))
    counted = replace(design, layout=replace(design.layout, encoder=encoder))
    spec = replace(estimate.spec, sandwich=None)
    classical = Estimate(spec, counted, estimate.likelihood, estimate.solution, None, {"null_deviance": total})
    return linear_statistics(classical) | {"null_deviance": total, "df_null": classical.df_null}
