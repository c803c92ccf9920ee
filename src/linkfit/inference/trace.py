"""The iterations of a fit, for teaching."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from linkfit.errors import ConvergenceError, LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.likelihoods.sweep import Point
from linkfit.solvers.infimum import find_infimum
from linkfit.solvers.start import find_starts


def trace(estimate: Estimate) -> pd.DataFrame:
    """The deviance and parameters at each step, from the first start that leads to the estimate."""
    if estimate.likelihood.distributional:
        raise LinkfitError("A model in parts is searched from several starts, so it has no one trace. See n_iter.")
    solution = estimate.solution
    with np.errstate(all="ignore"):
        for _, objective, point, inverse in find_starts(estimate.problem, None, sample=False):
            trail: list[Point] = []
            with suppress(ConvergenceError):
                minimum = find_infimum(replace(objective, price=1, trail=trail), point, inverse)
                if minimum.value <= solution.objective + 1e-6 * objective.unit(minimum.step.point):
                    break
        # A search that is taken up again begins where it stopped.
        coefs = pd.DataFrame([each.coef for each in trail]).drop_duplicates().to_numpy()
        deviances = [objective.unpenalized(coef, False).value for coef in coefs]
    values = np.where(solution.fitted, objective.index.to_model(coefs), np.nan)
    table = pd.DataFrame(values, pd.RangeIndex(len(values), name="iteration"), list(estimate.names))
    table = table.iloc[:, estimate.index.shown]
    table.insert(0, "deviance", deviances, allow_duplicates=True)
    return table
