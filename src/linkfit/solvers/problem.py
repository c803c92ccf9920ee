"""What the solver is asked."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import Block, Rows


@dataclass(frozen=True, slots=True)
class Problem:
    """A model to fit.

    Attributes
    ----------
    columns
        Which of the model matrix's columns it has.
    firth
        For Firth's penalty, the columns whose information it is of. A test keeps those of the larger model.
    """

    rows: Rows
    basis: Basis
    columns: Ints
    likelihood: Likelihood
    firth: Ints | None = None

    def on(self, columns: Ints) -> "Problem":
        """The problem with other columns, and with its own penalty if it has one."""
        return replace(self, columns=columns, firth=None if self.firth is None else columns)


class Guess(NamedTuple):
    """Coefficients near the solution or near that of a larger model, and the information near there."""

    coef: Floats
    gram: Gram


def null_problem(problem: Problem) -> Problem:
    """The problem with only the offset and, if it has one, the intercept, on rows that hold nothing else."""
    columns = np.arange(0 if problem.basis.intercept is None else 1)

    def stripped(block: Block) -> Block:
        x = block.x
        return replace(block, x=Matrix(x.dense[: len(columns)].copy(), x.codes[:0], x.values[:0]))

    return Problem(problem.rows.map(stripped), Basis(columns, len(columns)), columns, problem.likelihood)
