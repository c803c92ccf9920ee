"""Count the rows and events behind each line of a table, in one sweep."""

from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.rows import Block
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Group, Names


def count_headings(subject: Subject, totals: Floats) -> dict[str, str]:
    """The counts that suit a model, by their names in a frame, given the totals of `count_columns`."""
    if subject.tabulated:
        return {"events": "Count"}
    # Where a sampling weight is merged with a row's trials, its events cannot be counted without it.
    shares = subject.kind == "proportion" and (subject.estimate.design.response.grouped or not subject.binary)
    if len(totals) == 1 or (subject.estimate.spec.surveyed and shares):
        return {"n": "N"}
    return {"n": "N", "events": "Events"}


def count_columns(subject: Subject) -> tuple[Floats, Floats]:
    """Sums over all rows, and down each column: first of the rows or trials, then of any events."""
    estimate = subject.estimate
    totals, sums = estimate.data.rows.sum(partial(_tally, estimate.likelihood, estimate.spec.surveyed))
    basis = estimate.design.basis
    if basis.origin is not None:
        sums = sums + np.outer(totals, basis.origin)
    return totals, sums[:, basis.positions]


def _tally(likelihood: Likelihood, surveyed: bool, block: Block) -> tuple[Floats, Floats]:
    values = likelihood.tally(replace(block, weights=block.freq) if surveyed else block)
    return values.sum(axis=1), block.x.back(values)


def group_counts(names: Names, group: Group, totals: Floats, sums: Floats) -> list[Floats]:
    """The counts for each line of a group. A column that marks no level has those of all rows, or none."""
    term = None if group.term is None else names.encoder.terms[group.term]
    if term is None or not all(map(names.by_level, term.variables, term.full)):
        return [totals * np.nan if line.label else totals for line in group.lines]
    rest = totals - sums[:, term.columns].sum(axis=1)
    return [rest if line.column is None else sums[:, line.column] for line in group.lines]
