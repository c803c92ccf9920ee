"""Firth's penalty: the Jeffreys prior, which keeps every estimate finite."""

import math

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import evaluate
from linkfit.likelihoods.glm import Glm
from linkfit.linalg.gram import factorize
from linkfit.linalg.rows import Block, Rows
from linkfit.solvers.newton import Point


def evaluate_firth(rows: Rows, glm: Glm, free: Ints, coef: Floats) -> Point:
    """The deviance less the log determinant of the information on `free`. The curvature always comes with it."""
    point = evaluate(rows, glm, coef, True)
    assert point.gram is not None
    factor = factorize(point.gram, free)
    if not (factor.clearance > 0 and math.isfinite(point.value)):
        return point._replace(value=math.nan)
    inverse = factor.inverse()

    def pull(block: Block) -> Floats:
        weight_slope = glm.slopes(block.y, block.predictor(coef))[1]
        return block.x.back(block.weighted(weight_slope * block.x.quadratic(inverse)))

    return Point(coef, point.value - factor.log_determinant(), point.score + rows.sum(pull) / 2, point.gram)
