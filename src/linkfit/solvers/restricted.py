"""How the log-determinant of a restricted likelihood, that of X'WX and the penalties, moves with a GLM's shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkfit.arrays import Floats
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.rows import Block
from linkfit.solvers.solution import Solved


def total_leverages(fit: Solved, likelihoods: Sequence[Likelihood]) -> Floats:
    """The trace of a fit's inverse curvature times X'WX, where W is that of a fit at each of some very near shapes.

    At the fit's own shape it is the effective degrees of freedom, and its slope there is the log-determinant's.
    """
    solution, optimum = fit
    inverse = optimum.factor.inverse()

    def refitted(likelihood: Likelihood) -> Floats:
        if solution.on_boundary:
            return solution.coef
        score = replace(optimum.objective, likelihood=likelihood).evaluate(solution.coef, False).score
        return solution.coef + optimum.factor.solve(score)

    fits = [(likelihood, refitted(likelihood)) for likelihood in likelihoods]

    def of_block(block: Block) -> Floats:
        roots = [likelihood.curvature_roots(block, block.predictor(coef)[None])[0, 0] for likelihood, coef in fits]
        return np.asarray(np.square(roots) @ block.x.quadratic(inverse))

    return optimum.objective.rows.sum(of_block)
