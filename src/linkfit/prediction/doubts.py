"""Warn of predictions that cannot be taken at face value."""

from collections.abc import Iterator

import numpy as np

from linkfit.arrays import Mask
from linkfit.data.table import Table
from linkfit.errors import AliasWarning, BoundaryWarning, LinkfitWarning, SeparationWarning
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction
from linkfit.matrices.new_rows import extrapolations


def doubts(estimate: Estimate, table: Table, prediction: Prediction) -> Iterator[LinkfitWarning]:
    """A warning for each kind of doubt about the predictions for new rows."""
    yield from extrapolations(estimate.ranges, table)
    if prediction.guessed.any():
        yield AliasWarning(
            f"The data cannot determine the prediction for {_some_rows(prediction.guessed, table)}: it depends on "
            "an aliased coefficient, which is taken as zero. Remove the aliased terms, or disregard those rows."
        )
    if prediction.settled.any():
        yield SeparationWarning(
            f"Separation puts the prediction for {_some_rows(prediction.settled, table)} on the boundary, or "
            "leaves it open (NaN). A fit with finite estimates would predict inside the range."
        )
    low, high = estimate.likelihood.valid_range
    eta = np.atleast_2d(prediction.eta)[0]
    if (invalid := np.isfinite(eta) & ((eta < low) | (eta > high))).any():
        yield BoundaryWarning(
            f"The {estimate.likelihood.link.name} link gives no valid mean for {_some_rows(invalid, table)}. "
            "Disregard those predictions, or fit with the family's default link."
        )


def _some_rows(chosen: Mask, table: Table) -> str:
    others = int(chosen.sum()) - 1
    return f"row {table.label(int(chosen.argmax()))}" + (f" and {others:,} more" if others else "")
