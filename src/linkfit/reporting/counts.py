"""Count the rows, events and exposure behind each line of a table."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.table import Table
from linkfit.effects import scale
from linkfit.errors import listing
from linkfit.formula.encoder import Variable
from linkfit.formula.syntax import Chain, walk
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.rows import Block
from linkfit.matrices.layout import read_variable
from linkfit.render.numbers import number
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Group, Names, named_values


@dataclass(frozen=True)
class Counts:
    """Sums of the rows or trials, then of any events of each linear predictor, and last of any exposure.

    Attributes
    ----------
    totals, sums
        Over all rows, and down each of the model's columns.
    indicators
        The numeric variables that are 0 or 1 in every row.
    exposure
        What the exposure is the sum of, if the model is of a rate.
    """

    subject: Subject
    totals: Floats
    sums: Floats
    indicators: frozenset[Variable]
    exposure: str | None

    @classmethod
    def of(cls, subject: Subject) -> "Counts":
        """Sweep the rows."""
        estimate = subject.estimate
        exposure = _exposure(subject)
        tally = partial(_tally, estimate.likelihood, estimate.spec.surveyed, exposure is not None)
        totals, sums = estimate.data.rows.sum(tally)
        basis = estimate.design.basis
        if basis.origin is not None:
            sums = sums + np.outer(totals, basis.origin)
        return cls(subject, totals, sums[:, basis.positions], _indicators(subject), exposure)

    def headings(self, labels: Mapping[str, str]) -> dict[str, str]:
        """The counts that suit the model, by their names in a frame."""
        subject = self.subject
        if subject.tabulated:
            return {"events": "Count"}
        exposure = {} if self.exposure is None else {"exposure": labels.get(self.exposure, "Exposure")}
        # Where a sampling weight is merged with a row's trials, its events cannot be counted without it.
        shares = subject.kind == "proportion" and (subject.estimate.design.response.grouped or not subject.binary)
        if len(self.totals) == 1 or (subject.estimate.spec.surveyed and shares):
            return {"n": "N"}
        return {"n": "N", "events": "Events"} | exposure

    def of_lines(self, part: Subject, names: Names, output: int, group: Group) -> list[dict[str, float]]:
        """The counts for each line of a group. A column that marks no rows has those of all rows, or none."""
        if group.apart:
            return [{} for _ in group.lines]
        term = None if group.term is None else names.encoder.terms[group.term]
        coded = [] if term is None else zip(term.variables, term.full, strict=True)
        marks = (names.by_level(at, full) or names.encoder.variables[at] in self.indicators for at, full in coded)
        if term is None or not all(marks) or group.lines[0].curve:
            found = [self.totals * np.nan if line.label else self.totals for line in group.lines]
        else:
            sums = self.sums[:, part.columns]
            rest = self.totals - sums[:, term.columns].sum(axis=1)
            found = [rest if line.column is None else sums[:, line.column] for line in group.lines]
        return [self._named(each, output) for each in found]

    def _named(self, found: Floats, output: int) -> dict[str, float]:
        events = {"events": found[1 + output]} if len(found) > 1 else {}
        return {"n": found[0]} | events | ({} if self.exposure is None else {"exposure": found[-1]})

    def notes(self, labels: Mapping[str, str]) -> Iterator[str]:
        """What is counted, where that is not plain."""
        headings = self.headings(labels)
        names = Names(self.subject.estimate.design.encoder, labels)
        marked = [
            names.variable(at) + (f" ({values[1]})" if (values := named_values(labels, each.name)) else "")
            for at, each in enumerate(names.encoder.variables)
            if each in self.indicators
        ]
        if marked:
            totals = self._named(self.totals, 0)
            # Each outcome or part has its own events.
            keys = [key for key in headings if key != "events" or self.subject.estimate.index.linear == 1]
            whole = ", ".join(f"{headings[key]} = {spell_count(totals[key])}" for key in keys)
            yield f"Counts for {listing(dict.fromkeys(marked))} are of the rows with a 1. In all rows, {whole}."
        if "exposure" in headings and self.exposure not in labels:
            estimate = self.subject.estimate
            weighted = names.encoder.offsets and estimate.design.arguments.weights and not estimate.spec.surveyed
            yield f"Exposure is the {'weighted ' * bool(weighted)}sum of {self.exposure}."


def spell_count(value: float) -> str:
    """A count or an exposure, which is blank if there is none."""
    if math.isnan(value):
        return ""
    decimals = 0 if value >= 100 else 1
    return number(value, 2) if 1e-9 < value < 1 else f"{value:z,.{decimals}f}".removesuffix(".0")


def _exposure(subject: Subject) -> str | None:
    """What a rate is per unit of: the exponentiated offset, or the weights if the response is itself a rate."""
    estimate = subject.estimate
    design, ratio = estimate.design, estimate.likelihood.ratio
    offsets = design.encoder.formula.offsets
    if subject.tabulated or (offsets and ratio not in ("rate", "hazard")):
        return None
    if offsets:
        return scale.exposure(estimate)
    divided = any(isinstance(node, Chain) and "/" in node.operators for node in walk(design.response.expression))
    is_rate = subject.kind == "count" and (divided or not design.whole)
    if is_rate and design.arguments.weights is not None and not estimate.spec.surveyed:
        return design.arguments.weights if isinstance(design.arguments.weights, str) else "the weights"
    return None


def _tally(likelihood: Likelihood, surveyed: bool, exposed: bool, block: Block) -> tuple[Floats, Floats]:
    counted = replace(block, weights=block.freq) if surveyed else block
    values = likelihood.tally(counted)
    if exposed:
        values = np.vstack([values, counted.weighted(np.exp(np.broadcast_to(block.known(), len(block.y))))])
    return values.sum(axis=1), block.x.back(values)


def _indicators(subject: Subject) -> frozenset[Variable]:
    single = [each for each in subject.estimate.design.encoder.variables if len(each.columns) == 1]
    if not single:
        return frozenset()
    others = subject.estimate.data.sample.parts.sum(partial(_has_other_values, single))
    return frozenset(variable for variable, count in zip(single, others, strict=True) if not count)


def _has_other_values(variables: list[Variable], table: Table) -> Floats:
    columns = (read_variable(variable, table) for variable in variables)
    return np.array([((x != 0) & (x != 1)).any() for x in columns], dtype=np.float64)
