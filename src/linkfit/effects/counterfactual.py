"""The sums of the means of a run of rows, had some columns had other values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Column, Numbers
from linkfit.data.table import Table
from linkfit.effects import curve
from linkfit.effects.quantities import Quantities
from linkfit.effects.run import MeanModel, Run
from linkfit.effects.terms import Terms, columns_read, table_of
from linkfit.formula.values import numeric
from linkfit.linalg.matrix import Matrix
from linkfit.matrices.layout import encode


@dataclass(frozen=True)
class Counterfactuals:
    """Several ways of changing every row, and the terms that they change.

    Attributes
    ----------
    values, added
        For some columns a value in each way, and whether it is added to the row's own.
    apart
        Whether the terms can be changed without encoding the others again.
    shared
        If the terms read nothing else: their columns in each way, and which ways have a level that the fit lacks.
    """

    values: Mapping[str, Column]
    count: int
    added: bool
    terms: Terms
    apart: bool
    shared: tuple[Floats, Mask] | None

    @classmethod
    def of(cls, model: MeanModel, values: Mapping[str, Column], count: int, *, added: bool = False) -> Self:
        """Plan to set or to raise some columns."""
        terms = Terms.reading(model.layout, values)
        in_offset = not model.rate and not set(values).isdisjoint(columns_read(model.layout.encoder.offsets))
        apart = model.regular and not in_offset
        shared = None
        if apart and not added and set(terms.inputs) <= set(values):
            x, unknown = terms.encode(table_of(values, count))
            shared = terms.rows(x), unknown
        return cls(values, count, added, terms, apart, shared)

    def sums(self, run: Run) -> Quantities:
        """By way and mean, the sum over the rows."""
        if not self.apart:
            return Quantities(np.array([run.setting(columns).sums().packed for columns in self._columns(run.table)]))
        terms = self.terms
        own = terms.encode(run.table)[0] if run.made_up else encode(terms.layout, run.table)
        rest = run.predictors[0].copy()
        rest[: run.model.index.linear] -= own.times(terms.spread(run.model.coef))
        if self.shared:
            return Quantities.joined(list(self._shifted(run, rest, *self.shared)))
        return Quantities(np.array([self._moved(run, rest, columns).packed for columns in self._columns(run.table)]))

    def _columns(self, table: Table) -> Iterator[dict[str, Column]]:
        for way in range(self.count):
            columns = {name: values.take(np.full(len(table), way)) for name, values in self.values.items()}
            if self.added:
                columns = {name: Numbers(numeric(table[name]) + numeric(step)) for name, step in columns.items()}
            yield columns

    def _moved(self, run: Run, rest: Floats, columns: dict[str, Column]) -> Quantities:
        model, terms = run.model, self.terms
        linear = model.index.linear
        own, unknown = terms.encode(run.setting(columns).table)
        eta = rest.copy()
        eta[:linear] += own.times(terms.spread(model.coef))
        mean, jacobian = curve.response(model.likelihood, eta)
        amounts = run.weighted(jacobian)
        gradient = self._with_own(model, run.back(amounts), terms.back(own, amounts[:, :linear]))
        drift = np.nan if run.unknown or unknown.any() else 0.0
        return Quantities.of(run.total(mean), gradient, (drift, 0.0), model.invalid(eta[0]))

    def _shifted(self, run: Run, rest: Floats, rows: Floats, unknown: Mask) -> Iterator[Quantities]:
        """A main effect moves the predictors of all rows alike, so nothing is encoded again."""
        model = run.model
        linear = model.index.linear
        shifts = np.zeros((self.count, len(rest)))
        shifts[:, :linear] = rows @ model.coef[:, self.terms.columns].T
        drifts = np.where(unknown | run.unknown, np.nan, 0.0)[:, None]
        others = self._without_own_slots(run)
        start = 0
        for mean, jacobian in curve.shifted(model.likelihood, rest, shifts):
            ways = slice(start, start := start + len(mean))
            amounts = run.weighted(jacobian)
            own = amounts[:, :, :linear].sum(axis=-1)[..., None] * rows[ways, None, None]
            gradient = self._with_own(model, run.back(amounts, others), own)
            invalid = model.invalid(rest[:1] + shifts[ways, :1, None]) if model.bounded else 0.0
            yield Quantities.of(run.total(mean), gradient, (drifts[ways], 0.0), invalid)

    def _without_own_slots(self, run: Run) -> Matrix:
        """The rows without the codes of these terms, whose part of the gradient is replaced anyway."""
        x = run.x
        stored = run.model.layout.positions[self.terms.columns]
        # A slot's reference level is stored just before its columns.
        own = {*stored.tolist(), *(stored[stored < x.coded] - 1).tolist()}
        kept = [slot for slot, code in enumerate(x.codes[:, 0].tolist()) if code not in own]
        return replace(x, codes=x.codes[kept], values=x.values[kept] if len(x.values) else x.values)

    def _with_own(self, model: MeanModel, gradient: Floats, own: Floats) -> Floats:
        """A working gradient, with its part for these terms replaced by one in the model's columns."""
        basis = model.index.basis
        linear, free = model.index.split(gradient)
        stored = basis.positions[self.terms.columns]
        if basis.origin is not None:
            own = own - linear[..., basis.positions[:1]] * basis.origin[stored]
        linear[..., stored] = own
        return model.index.joined(linear, free)
