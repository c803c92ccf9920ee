"""What a model asks of some of its rows, or of the same rows with another response."""

from dataclasses import dataclass, replace

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Factor, Numbers
from linkfit.data.taken import DecodedSource, TakenSource
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.syntax import Name, Place
from linkfit.matrices.request import ROLES, PerRow, Request, array_name


def on_rows(request: Request, rows: Ints, **arguments: Column) -> Request:
    """The request for some rows of its source. Its arrays, and any new ones by role, become columns of those rows."""
    arrays = {role: value.take(rows) for role in ROLES if isinstance(value := getattr(request, role), Column)}
    arrays |= arguments
    source = TakenSource(request.source, rows, {array_name(role): column for role, column in arrays.items()})
    return replace(request, source=source, **{role: array_name(role) for role in arrays})  # type: ignore[arg-type]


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
        return cls(estimate, whole, np.asarray(estimate.data.sample.table.rows))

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
        trials = {"weights": Numbers(self.estimate.rows.join(lambda block: block.prior()))}
        request = on_rows(self.whole, self.rows, **(trials if design.response.grouped else {}))
        formula = replace(design.encoder.formula, response=Name(name, Place(name, 0, len(name))))
        source = TakenSource(request.source, np.arange(len(y)), {name: column})
        return replace(request, formula=str(formula), source=source, event=None), self._spec(self.rows)

    def _spec(self, rows: Ints) -> ModelSpec:
        spec = self.estimate.spec
        if not spec.sandwich:
            return spec

        def taken(marks: PerRow) -> PerRow:
            return marks.take(rows) if isinstance(marks, Column) else marks

        clusters = tuple(map(taken, spec.sandwich.clusters))
        return replace(spec, sandwich=replace(spec.sandwich, clusters=clusters, strata=taken(spec.sandwich.strata)))
