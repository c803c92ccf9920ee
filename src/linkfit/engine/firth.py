"""Firth's penalty: the Jeffreys prior, which keeps every estimate finite."""

import math

from linkfit.arrays import Floats, Ints
from linkfit.engine.glm import Glm
from linkfit.engine.gram import factorize
from linkfit.engine.likelihood import evaluate
from linkfit.engine.newton import Point
from linkfit.engine.rows import Block, Rows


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
