"""What the solver is asked."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rank import find_span
from linkfit.linalg.rows import Block, Rows
from linkfit.penalties.base import Penalty


@dataclass(frozen=True, slots=True)
class Problem:
    """To minimize a likelihood's deviance plus any penalty, over the coefficients of some of the model's columns."""

    rows: Rows
    basis: Basis
    columns: Ints
    likelihood: Likelihood
    penalty: Penalty | None = None

    @property
    def columns_by_predictor(self) -> list[Ints]:
        """The columns of each linear predictor."""
        linear = (each for each in self.likelihood.predictors if not each.free)
        columns = self.columns
        return [columns if each.columns is None else columns[np.isin(columns, each.columns)] for each in linear]

    def on(self, columns: Ints, within: Ints | None = None) -> "Problem":
        """The problem with other columns: under its own penalty, or for a test under that of a larger model."""
        if self.penalty is None or within is None or len(within) == len(columns):
            return replace(self, columns=columns)
        # The penalty is taken on the larger model's columns, so those must be well conditioned too.
        gram = self.rows.sum(lambda block: block.x.gram(None))
        span = find_span(self.rows, self.basis, within, gram, lambda block: None)
        return Problem(span.rows, span.basis, columns, self.likelihood, self.penalty.within(span.free))


class Guess(NamedTuple):
    """Coefficients near the solution or near that of a larger model, and the information near there."""

    coef: Floats
    gram: Gram


def null_problem(problem: Problem) -> Problem:
    """The problem with only the offset and, if it has one, the intercept, on rows that hold nothing else."""
    intercept = None if problem.basis.intercept is None else 0
    columns = np.arange(0 if intercept is None else 1)

    def stripped(block: Block) -> Block:
        x = block.x
        return replace(block, x=Matrix(x.dense[: len(columns)].copy(), x.codes[:0], x.values[:0]))

    return Problem(problem.rows.map(stripped), Basis(columns, len(columns), intercept), columns, problem.likelihood)
