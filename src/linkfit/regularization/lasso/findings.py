"""What the reader of a lasso fit must be told of its columns and of its penalty."""

import numpy as np

from linkfit.errors import AliasWarning, LinkfitWarning, listing
from linkfit.regularization.advice import Advice
from linkfit.regularization.lasso.descent import MOST_NONZERO
from linkfit.regularization.lasso.estimate import LassoEstimate, chosen_places
from linkfit.regularization.remote import remote_values

# A fall of less than this many standard errors over the last tenth of a path is no reason to go on.
_LEVEL = 0.1


def constant_columns(estimate: LassoEstimate) -> LinkfitWarning | None:
    """A warning of the penalized columns that do not vary."""
    names = estimate.design.encoder.column_names
    constant = [names[at] for at in np.setdiff1d(np.flatnonzero(estimate.spread == 0), estimate.free)]
    return AliasWarning(f"Constant, so their coefficients are 0: {listing(constant)}.") if constant else None


def remote(estimate: LassoEstimate) -> LinkfitWarning | None:
    """A warning of values so far out that one row decides a slope of the fit."""
    if not (estimate.likelihood.has_family and estimate.tracer):
        return None
    return remote_values(estimate.data, estimate.glm, estimate.tracer.null, np.flatnonzero(estimate.spread))


def lambda_at_edge(estimate: LassoEstimate) -> Advice | None:
    """What to do, if the held-out deviance is least at an end of the path and a penalty beyond may be better."""
    path, given = estimate.path, estimate.tuning.lambdas is not None
    if not estimate.chosen:
        return None
    least, last = chosen_places(path)["min"], len(path.lambdas) - 1
    widen = "Widen the grid, or leave out lambdas=.", "update(lambdas=None)"
    edge = f"The held-out deviance is least at lambda = {path.lambdas[least]:.4g}, the {{}} that was tried."
    penalized = ~np.isin(path.slopes.positions, estimate.design.basis.positions[estimate.free])
    if least == 0 and given and path.slopes.coef[0][:, penalized].any():
        return Advice(f"{edge.format('largest')} {widen[0]}", widen[1])
    if least < last or not path.lambdas[last]:
        return None
    if not path.deviance[last - max(last // 10, 1)] - path.deviance[last] > _LEVEL * path.std_error[last]:
        return None
    edge = edge.format("smallest")
    if estimate.cut:
        return Advice(f"{edge} Below it over {MOST_NONZERO:,} coefficients would not be zero. Use a larger alpha.")
    if estimate.likelihood.separable and estimate.solution.deviance < 0.01 * estimate.null_deviance:
        return Advice(f"{edge} The data may be separated, and then the slopes grow without limit as lambda falls.")
    if given:
        return Advice(f"{edge} {widen[0]}", widen[1])
    lambdas = f"np.geomspace({path.lambdas[0]:.3g}, {path.lambdas[last] / 100:.3g}, 100)"
    return Advice(f"{edge} Smaller ones may predict better still: try lambdas={lambdas}.")


def lasso_findings(estimate: LassoEstimate) -> list[LinkfitWarning]:
    """Constant columns, and a best penalty at the edge of those tried."""
    edge = lambda_at_edge(estimate)
    found = [constant_columns(estimate), LinkfitWarning(edge.message) if edge else None]
    return [each for each in found if each]
