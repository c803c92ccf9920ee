"""What a model asks of some of its rows, or of the same rows with another response."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Factor, Numbers
from linkfit.data.source import match_names
from linkfit.data.taken import DecodedSource, TakenSource
from linkfit.errors import collecting
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.fitting.spec import ModelSpec, has_fractional_weights
from linkfit.formula.syntax import Name, Place, names_in
from linkfit.linalg.rows import Block
from linkfit.matrices.request import ROLES, PerRow, Request, array_name
from linkfit.resampling.draws import frequencies

Refit = Callable[[Request, ModelSpec], Any]
"""Gives the fit that a user would get from other rows."""


def on_rows(request: Request, rows: Ints, **arguments: Column) -> Request:
    """The request for some rows of its source. Its arrays, and any new ones by role, become columns of those rows."""
    arrays = {role: value.take(rows) for role in ROLES if isinstance(value := getattr(request, role), Column)}
    arrays |= arguments
    source = TakenSource(request.source, rows, {array_name(role): column for role, column in arrays.items()})
    marks = tuple((role, each.take(rows) if isinstance(each, Column) else each) for role, each in request.groupings)
    return replace(request, source=source, groupings=marks, **{role: array_name(role) for role in arrays})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Requests:
    """Makes requests for the rows that an estimate used. `rows` has their positions in the source of `whole`."""

    estimate: Estimate
    whole: Request
    rows: Ints

    @classmethod
    def of(cls, estimate: Estimate) -> "Requests":
        """The maker for an estimate whose rows are in memory."""
        request = estimate.data.request
        formula = str(estimate.design.encoder.formula)
        whole = replace(request, formula=formula, source=DecodedSource(request.source), subset=None, complete=())
        return cls(estimate, whole, estimate.data.sample.table.positions)

    def check(self, refit: Refit) -> None:
        """Raise now whatever would keep every fit to other rows from being made."""
        with collecting():
            refit(*self.counted(frequencies(self.estimate)))

    def counted(self, counts: Floats) -> tuple[Request, ModelSpec]:
        """Each row some number of times: as its new frequency if it had one, and otherwise repeated."""
        if self.whole.freq is None:
            return self.repeated(counts)
        rows = self.rows[counts > 0]
        return on_rows(self.whole, rows, freq=Numbers(counts[counts > 0])), self._spec(rows)

    def repeated(self, counts: Floats) -> tuple[Request, ModelSpec]:
        """Each row repeated some number of times, with no frequency."""
        rows = self.rows.repeat(counts.astype(np.intp))
        return on_rows(replace(self.whole, freq=None), rows), self._spec(rows)

    def with_response(self, y: Floats) -> tuple[Request, ModelSpec]:
        """The rows with a column of other responses, named as the left side of the formula is spelled."""
        design = self.estimate.design
        name = design.response.name
        column = Factor(y.astype(np.intp), design.response.levels) if self.estimate.likelihood.outcomes else Numbers(y)
        # Weights stay as they were, even if the formula works them out from the response.
        weights = {"weights": Numbers(self.estimate.rows.join(Block.prior))}
        weighted = design.response.grouped or self.whole.weights is not None
        request = on_rows(self.whole, self.rows, **(weights if weighted else {}))
        formula = replace(design.encoder.formula, response=Name(name, Place(name, 0, len(name))))
        replaced = [
            each.name for each in names_in(design.response.expression) if each.name not in design.encoder.inputs
        ]
        hidden = match_names(replaced, request.source.names).values()
        source = TakenSource(request.source, np.arange(len(y)), {name: column}, set(hidden))
        return replace(request, formula=str(formula), source=source, event=None), self._spec(self.rows)

    def _spec(self, rows: Ints) -> ModelSpec:
        spec = self.estimate.spec
        if not spec.sandwich:
            return spec

        def taken(marks: PerRow) -> PerRow:
            return marks.take(rows) if isinstance(marks, Column) else marks

        clusters = tuple(map(taken, spec.sandwich.clusters))
        return replace(spec, sandwich=replace(spec.sandwich, clusters=clusters, strata=taken(spec.sandwich.strata)))


def with_weights_counted(estimate: Estimate, refit: Refit) -> Estimate:
    """The same fit with its weights as frequencies, if they count rows that each have one outcome."""
    design, spec = estimate.design, estimate.spec
    kind = estimate.likelihood.response_type.kind
    single = kind == "category" or (kind == "proportion" and design.whole and not design.response.grouped)
    if not single or spec.sandwich or estimate.data.request.weights is None or has_fractional_weights(estimate.data):
        return estimate
    requests = Requests.of(estimate)
    counts = Numbers(np.rint(estimate.data.sample.table.attached["weights"] * frequencies(estimate)))
    return same_terms(refit, on_rows(replace(requests.whole, weights=None), requests.rows, freq=counts), spec)


def same_terms(refit: Refit, request: Request, spec: ModelSpec) -> Estimate:
    """An estimate made again from another form of its own rows."""
    with collecting():
        again: Estimate = (
            refit(request, spec)._estimate if spec.penalty and spec.penalty.shrinks else fit_model(request, spec)
        )
    return again
