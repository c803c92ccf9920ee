"""The coefficients that a problem may move, once aliased columns are left out."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.gram import Gram, factorize
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rank import Span, Weigh, find_span
from linkfit.linalg.rows import Rows
from linkfit.solvers.problem import Problem


@dataclass(frozen=True)
class Space:
    """Rows in well-conditioned working columns, and which of those each linear predictor has.

    Attributes
    ----------
    columns, working
        For each linear predictor, its model columns that are not aliased, and the working column for each.
    null
        If columns are aliased, a combination that is zero in these rows, and in no row that breaks an alias.
    """

    rows: Rows
    index: ParameterIndex
    columns: list[Ints]
    working: list[Ints]
    null: Floats | None = None

    @classmethod
    def unjudged(cls, problem: Problem) -> "Space":
        """All of a problem's columns as they are stored."""
        columns = problem.columns_by_predictor
        index = problem.likelihood.index(problem.basis)
        return cls(problem.rows, index, columns, [problem.basis.positions[own] for own in columns])

    @classmethod
    def of(cls, likelihood: Likelihood, spans: list[Span]) -> "Space":
        """The space of a span for each linear predictor."""
        first = spans[0]
        columns = [span.columns for span in spans]
        working = [span.free for span in spans]
        nulls = [span.null for span in (spans if likelihood.distributional else [first]) if span.null is not None]
        return cls(
            first.rows, likelihood.index(first.basis), columns, working, reduce(np.add, nulls) if nulls else None
        )

    @property
    def used(self) -> Ints:
        """The first predictor's model columns that are not aliased, and those of any other with columns of its own."""
        return self.columns[0] if self.index.owned is None else np.unique(np.concatenate(self.columns))

    @property
    def spanning(self) -> Ints:
        """The positions of the parameters."""
        return self.index.parameters(self.working)


def find_spans(problem: Problem, gram: Gram, weigh: Weigh) -> list[Span]:
    """Judge the rank of each linear predictor's columns. All the spans have the same rows and working columns."""
    wanted = problem.columns_by_predictor
    if all(columns is problem.columns for columns in wanted):
        return [find_span(problem.rows, problem.basis, problem.columns, gram, weigh)] * len(wanted)
    spans = []
    rows = problem.rows
    basis = problem.basis
    for columns in wanted:
        spans.append(span := find_span(rows, basis, columns, gram, weigh))
        rows = span.rows
        basis = span.basis
        gram = span.gram
    return [replace(span, rows=rows, basis=basis, gram=gram, factor=factorize(gram, span.free)) for span in spans]
