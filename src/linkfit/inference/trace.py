"""The iterations of a fit, for teaching."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from linkfit.errors import ConvergenceError
from linkfit.fitting.estimate import Estimate
from linkfit.inference.coefficients import flat_names, is_fitted
from linkfit.likelihoods.base import evaluate
from linkfit.solvers.newton import Point
from linkfit.solvers.objective import climb
from linkfit.solvers.start import find_starts


def trace(estimate: Estimate) -> pd.DataFrame:
    """The deviance and coefficients at each step, from the first start that leads to the estimate."""
    solution = estimate.solution
    with np.errstate(all="ignore"):
        for start in find_starts(estimate.problem, None, sample=False):
            trail: list[Point] = []
            with suppress(ConvergenceError):
                minimum = climb(replace(start.slope, price=1, trail=trail), start.point, start.inverse)
                if minimum.least <= solution.objective + 1e-6 * start.slope.unit(minimum.step.point):
                    break
        # A search that is taken up again begins where it stopped.
        steps = pd.DataFrame([each.coef.ravel() for each in trail]).drop_duplicates().to_numpy()
        coefs = steps.reshape(len(steps), *start.point.coef.shape)
        deviances = [evaluate(start.span.rows, estimate.problem.likelihood, coef, False).value for coef in coefs]
    values = np.where(is_fitted(estimate), start.span.basis.to_model(coefs).reshape(len(coefs), -1), np.nan)
    table = pd.DataFrame(values, pd.RangeIndex(len(values), name="iteration"), flat_names(estimate))
    table.insert(0, "deviance", deviances, allow_duplicates=True)
    return table
