"""The sweep that evaluates a likelihood."""

from functools import partial
from typing import NamedTuple

from linkfit.arrays import Floats
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.gram import Gram
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Block, Rows


class Point(NamedTuple):
    """An objective at some coefficients: a deviance, minus half its gradient, and perhaps half its curvature."""

    coef: Floats
    value: float
    score: Floats
    gram: Gram | None


def evaluate(rows: Rows, likelihood: Likelihood, index: ParameterIndex, coef: Floats, curvature: bool) -> Point:
    """One sweep: the deviance, the score and perhaps the information at some coefficients."""
    return Point(coef, *rows.sum(partial(_summarize, likelihood, index, coef, curvature)))


def _summarize(
    likelihood: Likelihood, index: ParameterIndex, coef: Floats, curvature: bool, block: Block
) -> tuple[float, Floats, Gram | None]:
    found = likelihood.derivatives(block, index.predictors(block, coef), 2 if curvature else 1)
    return found.deviance, index.back(block.x, found.score), index.gram(block.x, found.curvature) if curvature else None
