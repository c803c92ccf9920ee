"""Warn of predictions that cannot be taken at face value."""

import re
from collections.abc import Iterator
from itertools import compress
from operator import eq

import numpy as np

from linkfit.arrays import Mask
from linkfit.data.columns import Factor
from linkfit.data.table import Table
from linkfit.errors import AliasWarning, BoundaryWarning, DataWarning, LinkfitWarning, SeparationWarning
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction
from linkfit.formula.calls import gives_labels
from linkfit.formula.encoder import Encoder
from linkfit.formula.values import categorical
from linkfit.matrices.new_rows import extrapolations

_CODE = re.compile(r"0*(\d+)(?:\.0+)?")


def doubts(estimate: Estimate, table: Table, prediction: Prediction) -> Iterator[LinkfitWarning]:
    """A warning for each kind of doubt about the predictions for new rows."""
    yield from extrapolations(estimate.ranges, table)
    yield from _respelled(estimate.design.encoder, table)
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


def _respelled(encoder: Encoder, table: Table) -> Iterator[DataWarning]:
    """A file's codes are numbers or text according to its other cells, and lump() would hide that 7 is not "007"."""
    for variable in encoder.variables:
        if not variable.levels or variable.name not in encoder.inputs or gives_labels(variable.expression):
            continue
        column = table[variable.name]
        known = {number: level for level in variable.levels if (number := _as_number(level))}
        if not known or (not isinstance(column, Factor) and all(map(eq, known, known.values()))):
            continue
        found = categorical(column)
        for level in sorted({*compress(found.levels, found.counts())} - {*variable.levels}):
            if (number := _as_number(level)) in known:
                yield DataWarning(
                    f"{variable.name} is {level!r} here but was {known[number]!r} in the fit, so it counts as an "
                    "unseen level. Store the column as it was then, as numbers or as text. Parquet keeps that."
                )
                break


def _as_number(level: str) -> str:
    """The label that a code of digits would have had as a number, or nothing."""
    return digits[1] if (digits := _CODE.fullmatch(level)) else ""


def _some_rows(chosen: Mask, table: Table) -> str:
    others = int(chosen.sum()) - 1
    return f"row {table.label(int(chosen.argmax()))}" + (f" and {others:,} more" if others else "")
