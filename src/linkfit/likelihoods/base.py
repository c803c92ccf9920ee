"""What the solver needs of a model's likelihood, and the sweep that evaluates one."""

from functools import partial
from typing import Protocol

from linkfit.arrays import Floats, Mask
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.newton import Point


class Likelihood(Protocol):
    """The loss of a block of rows as a function of their linear predictors.

    An outcome is what separation can settle: here a row's own response, which may lie at a limit of the link.
    """

    @property
    def exact(self) -> bool:
        """Whether the weights of `terms` are the true curvature."""

    @property
    def concave(self) -> bool:
        """Whether every maximum is the highest."""

    @property
    def separable(self) -> bool:
        """Whether any outcome can be fitted better and better without end."""

    @property
    def energy(self) -> float:
        """The size of the responses, in the units of the deviance. Rounding errors are relative to it."""

    def opening(self, block: Block) -> tuple[Floats | None, Floats]:
        """Weights, and a weighted working response whose regression is a start for the coefficients."""

    def terms(self, block: Block, eta: Floats) -> tuple[float, Floats, Floats | None]:
        """The deviance, and each row's score and weight on the link scale."""

    def information(self, x: Matrix, weight: Floats | None) -> Gram:
        """The curvature in the coefficients, from the weights of `terms`."""

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """By vector, predictor and row: vectors whose outer products add up to each row's curvature."""

    def margins(self, block: Block, move: Floats) -> tuple[Floats, Mask]:
        """How far a move of the predictors takes each outcome toward its limit, and which outcomes have one."""

    def receding(self, block: Block, eta: Floats, move: Floats) -> Mask:
        """The outcomes that are at their limit, or that a Newton step drives toward it at full speed."""

    def holding(self, block: Block, released: Mask) -> Floats:
        """Weights whose `information` is singular just where no outcome but the released ones moves."""


def evaluate(rows: Rows, likelihood: Likelihood, coef: Floats, curvature: bool) -> Point:
    """One sweep: the deviance, the score and perhaps the information at some coefficients."""
    return Point(coef, *rows.sum(partial(_summarize, likelihood, coef, curvature)))


def _summarize(
    likelihood: Likelihood, coef: Floats, curvature: bool, block: Block
) -> tuple[float, Floats, Gram | None]:
    deviance, score, weight = likelihood.terms(block, block.predictor(coef))
    return deviance, block.x.back(score), likelihood.information(block.x, weight) if curvature else None
