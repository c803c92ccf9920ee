"""Predict for new rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.table import Table
from linkfit.design.layout import encode, measure, read_offset
from linkfit.design.new_rows import read_new_rows, warn_of_extrapolation
from linkfit.engine.matrix import Matrix
from linkfit.engine.threads import ordered_map
from linkfit.errors import AliasWarning, BoundaryWarning, SeparationWarning, warn
from linkfit.inference.estimate import Estimate

_ALIAS_TOLERANCE = 1e-7


@dataclass(frozen=True, slots=True)
class Prediction:
    """The linear predictor in the rows of `table` that are in view."""

    table: Table
    eta: Floats

    def spread(self, values: Floats) -> Floats:
        """Values for the rows in view among all rows, with NaN for the others."""
        out = np.full((*values.shape[:-1], len(self.table.source_labels)), np.nan)
        rows = self.table.rows
        out[..., slice(rows.start, rows.stop) if isinstance(rows, range) else rows] = values
        return out


def predict(estimate: Estimate, data: object, unseen: str) -> Prediction:
    """The linear predictor of each usable row of some data, with a warning where it cannot be trusted."""
    design = estimate.design
    table = read_new_rows(design.encoder, data, unseen)
    if not len(table):
        return Prediction(table, np.empty(0))
    parts = [table.part(*cut) for cut in design.layout.cuts(len(table))]
    eta, guessed = (
        np.concatenate(part, axis=-1) for part in zip(*ordered_map(partial(_predict, estimate), parts), strict=True)
    )
    warn_of_extrapolation(design.ranges, table)
    if guessed.any():
        warn(
            AliasWarning(
                f"The data cannot determine the prediction for {_some_rows(guessed, table)}: it depends on an "
                "aliased coefficient, which is taken as zero. Remove the aliased terms, or disregard those rows."
            )
        )
    if (unbounded := ~np.isfinite(eta)).any():
        warn(
            SeparationWarning(
                f"Separation puts the prediction for {_some_rows(unbounded, table)} on the boundary, or leaves it "
                "open (NaN). Use firth=True for predictions inside the range."
            )
        )
    ends = estimate.glm.ends
    if (invalid := np.isfinite(eta) & ((eta < ends.low) | (eta > ends.high))).any():
        warn(
            BoundaryWarning(
                f"The {estimate.glm.link.name} link gives no valid mean for {_some_rows(invalid, table)}. "
                "Disregard those predictions, or fit with the family's default link."
            )
        )
    return Prediction(table, eta)


def _some_rows(chosen: Mask, table: Table) -> str:
    others = int(chosen.sum()) - 1
    return f"row {table.label(int(chosen.argmax()))}" + (f" and {others:,} more" if others else "")


def working_rows(estimate: Estimate, table: Table) -> Matrix:
    """Encode new rows in the solution's working columns."""
    x = encode(estimate.design.layout, table)
    measure(estimate.design.layout, x, table)
    return estimate.solution.basis.apply(x)


def _predict(estimate: Estimate, table: Table) -> tuple[Floats, Mask]:
    solution = estimate.solution
    x, offset = working_rows(estimate, table), read_offset(estimate.design.encoder, table)
    eta = x.times(solution.coef) + (0.0 if offset is None else offset)
    if limit := solution.slope.limit:
        signs = limit.row_signs(x)
        eta[signs != 0] = signs[signs != 0] * np.inf
    if solution.null is None:
        return eta, np.zeros(len(x), dtype=bool)
    null = np.pad(solution.null, (0, x.width - len(solution.null)))
    return eta, np.abs(x.times(null)) > _ALIAS_TOLERANCE * x.sizes(null)
