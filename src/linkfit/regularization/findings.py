"""What the reader of a ridge fit must be told of its columns and of its penalty."""

import math

from linkfit.errors import AliasWarning, LinkfitWarning, listing
from linkfit.regularization.advice import Advice
from linkfit.regularization.estimate import RidgeEstimate


def ridge_findings(estimate: RidgeEstimate) -> list[LinkfitWarning]:
    """Constant columns, and a best penalty at the edge of those tried."""
    edge = lambda_at_edge(estimate)
    found = [constant_columns(estimate), LinkfitWarning(edge.message) if edge else None]
    return [each for each in found if each]


def constant_columns(estimate: RidgeEstimate) -> LinkfitWarning | None:
    """A warning of the columns that are left out as constant, if there are any."""
    fitted = set(estimate.solution.columns.tolist())
    constant = [name for at, name in enumerate(estimate.design.encoder.column_names) if at not in fitted]
    return AliasWarning(f"Constant, so not estimated (NaN): {listing(constant)}. Remove them.") if constant else None


def lambda_at_edge(estimate: RidgeEstimate) -> Advice | None:
    """What to do, if the best penalty is the least or the greatest of those tried."""
    lambdas = estimate.path.lambdas
    if not (estimate.chosen and estimate.lam in (lambdas.min() or math.nan, lambdas.max())):
        return None
    edge = f"The best lambda by {estimate.tuning.select}, {estimate.lam:.4g}, is at the edge of those tried."
    message, call = _edge_advice(estimate)
    return Advice(f"{edge} {message}", call)


def _edge_advice(estimate: RidgeEstimate) -> Advice:
    largest = estimate.lam == estimate.path.lambdas.max()
    if not largest and estimate.tuning.select == "gcv" and estimate.df_effective < 1:
        message = "With as many columns as rows, GCV favours a fit through every point. Use select='loocv'."
        return Advice(message, 'update(select="loocv")')
    if estimate.tuning.lambdas is not None:
        return Advice("Widen the grid, or leave out lambdas= to search all values.", "update(lambdas=None)")
    if largest:
        predictors = "penalized predictors" if estimate.scaling.free_slopes else "predictors"
        return Advice(f"By that criterion the {predictors}, as they are, do not help to predict.")
    if estimate.likelihood.separable and estimate.df_effective >= 1:
        return Advice(
            "The data may be separated, and then the slopes grow without limit as lambda falls. "
            "Choose a penalty with at(), or use lk.glm with firth=True."
        )
    return Advice("Less shrinkage is better still, so the fit is all but unpenalized. Choose a penalty with at().")
