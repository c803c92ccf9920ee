"""Predict for new rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.table import Table
from linkfit.errors import AliasWarning, BoundaryWarning, LinkfitWarning, SeparationWarning
from linkfit.fitting.estimate import Estimate
from linkfit.inference.forms import ALIAS_TOLERANCE
from linkfit.likelihoods.multinomial import softmax
from linkfit.linalg.matrix import Matrix
from linkfit.matrices.layout import encode, measure, read_offset
from linkfit.matrices.new_rows import extrapolations
from linkfit.parallel.threads import ordered_map
from linkfit.solvers.solve import Solution


@dataclass(frozen=True, slots=True)
class Prediction:
    """What a fit says of some rows. A multinomial model has a predictor and a mean for each outcome.

    Attributes
    ----------
    variance, df
        The variance of the linear predictor and its degrees of freedom, if they were asked for.
    guessed, settled
        The rows whose prediction depends on an aliased coefficient, and on an infinite one.
    """

    eta: Floats
    mean: Floats
    variance: Floats
    df: Floats
    guessed: Mask
    settled: Mask


def predict(estimate: Estimate, table: Table, *, variance: bool = False) -> Prediction:
    """Predict complete rows of known levels."""
    design = estimate.design
    if not len(table):
        eta, none = np.empty((*estimate.solution.coef.shape[:-1], 0)), np.empty(0, dtype=bool)
        return Prediction(eta, softmax(eta, None)[0] if estimate.model.nominal else eta, eta, eta, none, none)
    form = estimate.covariance.of_rows(design.layout.lead) if variance else None
    parts = ordered_map(partial(_predict, estimate, form), [table.part(*cut) for cut in design.layout.cuts(len(table))])
    return Prediction(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))


def _predict(estimate: Estimate, form: Callable[[Matrix], Floats] | None, table: Table) -> tuple[np.ndarray, ...]:
    solution, layout = estimate.solution, estimate.design.layout
    x, offset = encode(layout, table), read_offset(layout.encoder, table)
    measure(layout, x, table)
    df = _degrees(estimate, x) if form else np.empty(0)
    x = solution.basis.apply(x)
    finite = x.times(solution.coef) + (0.0 if offset is None else offset)
    signs = solution.slope.limit.row_signs(x) if solution.slope.limit else np.zeros(finite.shape)
    eta = np.where(signs != 0, signs * np.inf, finite)
    mean = _probabilities(solution, x, finite) if estimate.model.nominal else estimate.model.link.inverse(eta)
    variance = np.where(np.isfinite(eta), np.maximum(form(x), 0.0), np.nan) if form else np.empty(0)
    guessed = np.zeros(len(x), dtype=bool)
    if solution.null is not None:
        null = np.pad(solution.null, (0, x.width - len(solution.null)))
        guessed = np.abs(x.times(null)) > ALIAS_TOLERANCE * x.sizes(null)
    return eta, mean, variance, df, guessed, np.asarray(np.atleast_2d(signs).any(axis=0))


def _degrees(estimate: Estimate, x: Matrix) -> Floats:
    """For each encoded row, the least degrees of freedom of the coefficients that it involves."""
    known = np.nan_to_num(estimate.df_coefficients, nan=-np.inf, posinf=np.inf)
    most = known.max(initial=-np.inf) if known.size else estimate.df_dispersion
    if (known == most).all():
        return np.full(len(x), most)
    stored = np.full(x.width, most)
    stored[estimate.design.layout.positions] = np.where(known > 0, known, most)
    dense = np.where(x.dense != 0, stored[x.coded :, None], most)
    return np.asarray(np.concatenate([dense, stored[x.codes]]).min(axis=0))


def _probabilities(solution: Solution, x: Matrix, eta: Floats) -> Floats:
    """Under separation an outcome is out if another beats it without bound, and the rest share by their odds."""
    if not solution.slope.limit:
        return softmax(eta, None)[0]
    count = len(eta) + 1
    one, other = np.array(list(combinations(range(count), 2))).T
    leads = np.zeros((count, count, len(x)))
    leads[one, other] = solution.slope.limit.row_signs(x, (np.eye(count)[one] - np.eye(count)[other])[:, 1:])
    leads[other, one] = -leads[one, other]
    out = np.asarray((leads < 0).any(axis=1))
    undecided = (np.isnan(leads) & ~out & ~out[:, None]).any(axis=(0, 1))
    return np.where(undecided & ~out, np.nan, softmax(eta, out)[0])


def doubts(estimate: Estimate, table: Table, prediction: Prediction) -> Iterator[LinkfitWarning]:
    """A warning for each kind of prediction for new rows that cannot be taken at face value."""
    yield from extrapolations(estimate.design.ranges, table)
    if prediction.guessed.any():
        yield (
            AliasWarning(
                f"The data cannot determine the prediction for {_some_rows(prediction.guessed, table)}: it depends on "
                "an aliased coefficient, which is taken as zero. Remove the aliased terms, or disregard those rows."
            )
        )
    if prediction.settled.any():
        yield (
            SeparationWarning(
                f"Separation puts the prediction for {_some_rows(prediction.settled, table)} on the boundary, or "
                "leaves it open (NaN). A fit with finite estimates would predict inside the range."
            )
        )
    if estimate.model.nominal:
        return
    ends, eta = estimate.glm.ends, prediction.eta
    if (invalid := np.isfinite(eta) & ((eta < ends.low) | (eta > ends.high))).any():
        yield (
            BoundaryWarning(
                f"The {estimate.glm.link.name} link gives no valid mean for {_some_rows(invalid, table)}. "
                "Disregard those predictions, or fit with the family's default link."
            )
        )


def _some_rows(chosen: Mask, table: Table) -> str:
    others = int(chosen.sum()) - 1
    return f"row {table.label(int(chosen.argmax()))}" + (f" and {others:,} more" if others else "")
