"""The sweep that evaluates a likelihood."""

from functools import partial
from typing import NamedTuple

from linkfit.arrays import Floats
from linkfit.compiler import cost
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
    if _is_worth_compiling(rows, likelihood, index) and likelihood.compiled_name:
        from linkfit.likelihoods.fused import FusedSweep

        sweep = FusedSweep(likelihood, index, rows.shape, coef[None], curvature)
        return Point(coef, *sweep.read(rows.sum(sweep)))
    return evaluate_on_arrays(rows, likelihood, index, coef, curvature)


def evaluate_on_arrays(
    rows: Rows, likelihood: Likelihood, index: ParameterIndex, coef: Floats, curvature: bool
) -> Point:
    """The sweep with nothing compiled for the likelihood."""
    return Point(coef, *rows.sum(partial(_summarize, likelihood, index, coef, curvature)))


def _is_worth_compiling(rows: Rows, likelihood: Likelihood, index: ParameterIndex) -> bool:
    """Judge by rough nanoseconds saved in the sweeps of a fit, unless the rows use compiled products anyway."""
    x = rows.shape
    sweeps = 0.5 if likelihood.quadratic else 6 * likelihood.row_terms.cost
    return x.compiled or cost.pays(sweeps * rows.size * index.count * (8 + 0.4 * len(x.dense)))


def _summarize(
    likelihood: Likelihood, index: ParameterIndex, coef: Floats, curvature: bool, block: Block
) -> tuple[float, Floats, Gram | None]:
    found = likelihood.derivatives(block, index.predictors(block, coef), 2 if curvature else 1)
    return found.deviance, index.back(block.x, found.score), index.gram(block.x, found.curvature) if curvature else None
