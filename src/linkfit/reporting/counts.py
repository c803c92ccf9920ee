"""Count the rows and events behind each line of a table, in one sweep."""

from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.fitting.spec import ModelSpec
from linkfit.linalg.rows import Block
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Group, Names


def count_headings(subject: Subject) -> dict[str, str]:
    """The counts that suit a model, by their names in a frame."""
    if subject.tabulated:
        return {"events": "Count"}
    model, response = subject.estimate.model, subject.estimate.design.response
    # Where a sampling weight is merged with a row's trials, its events cannot be counted without it.
    shares = model.family.response == "proportion" and (response.grouped or not subject.binary)
    if model.family.response == "continuous" or (model.surveyed and shares):
        return {"n": "N"}
    return {"n": "N", "events": "Events"}


def count_columns(subject: Subject) -> tuple[Floats, Floats]:
    """Sums over all rows, and down each column: first of the rows or trials, then of each outcome's events."""
    estimate = subject.estimate
    tally = partial(_tally, estimate.model, estimate.outputs)
    totals, sums = estimate.design.rows.sum(tally)
    basis = estimate.design.basis
    if basis.origin is not None:
        sums = sums + np.outer(totals, basis.origin)
    return totals, sums[:, basis.positions]


def _tally(model: ModelSpec, outputs: int, block: Block) -> tuple[Floats, Floats]:
    if model.nominal:
        values = block.counts() * np.vstack([np.ones(len(block.y)), block.y == np.arange(1, outputs + 1)[:, None]])
    elif model.surveyed:
        values = block.counts() * np.array([np.ones(len(block.y)), block.y])
    else:
        rows = block.weighted(np.ones(len(block.y))) if model.family.response == "proportion" else block.counts()
        values = np.array([rows, block.weighted(block.y)])
    return values.sum(axis=1), block.x.back(values)


def group_counts(names: Names, group: Group, totals: Floats, sums: Floats) -> list[Floats]:
    """The counts for each line of a group. A column that marks no level has those of all rows, or none."""
    term = None if group.term is None else names.encoder.terms[group.term]
    if term is None or not all(map(names.by_level, term.variables, term.full)):
        return [totals * np.nan if line.label else totals for line in group.lines]
    rest = totals - sums[:, term.columns].sum(axis=1)
    return [rest if line.column is None else sums[:, line.column] for line in group.lines]
