"""Solutions whose coefficients were found elsewhere, as on a ridge path or in a saved file."""

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Gram, factorize
from linkfit.linalg.rows import Rows
from linkfit.solvers.objective import Objective
from linkfit.solvers.solve import Solution


def given_solution(
    rows: Rows, likelihood: Likelihood, basis: Basis, columns: Ints, coef: Floats, deviance: float
) -> Solution:
    """A solution that predicts and has residuals, but no curvature. Its covariance must come from elsewhere too."""
    nothing = Gram(np.empty(0), np.empty((0, 0)))
    slope = Objective(rows, likelihood, basis.each_output(basis.positions[columns], coef.size), nothing, 0.0, 0.0)
    factor = factorize(nothing, np.empty(0, dtype=np.intp))
    return Solution(
        slope, basis, columns, None, coef, nothing, factor, coef, basis.to_model(coef), deviance, deviance, 0, 0
    )
