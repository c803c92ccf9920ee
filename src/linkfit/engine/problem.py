"""What the solver is asked."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from linkfit.arrays import Floats, Ints
from linkfit.engine.basis import Basis
from linkfit.engine.gram import Gram
from linkfit.engine.likelihood import Likelihood
from linkfit.engine.rows import Rows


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
