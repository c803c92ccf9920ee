"""The principal components of the scaled predictors, in which every ridge penalty is diagonal."""

from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import FormulaError
from linkfit.linalg.gram import Gram
from linkfit.matrices.design import Design
from linkfit.matrices.layout import MOST_COLUMNS
from linkfit.penalties.quadratic import QuadraticPenalty

_ZERO = 1e-13
_STRONGEST = 1e290
# Columns whose spreads differ by more than this are evened out before they are decomposed.
_UNEVEN = 30


@dataclass(frozen=True, slots=True)
class Scaling:
    """The penalized columns of a design.

    Attributes
    ----------
    columns, positions, scales
        Their places in the model and in storage, and the unit in which each is penalized.
    intercept
        The stored position of the intercept, which is free, if there is one.
    """

    columns: Ints
    positions: Ints
    scales: Floats
    intercept: int | None

    def penalty(self, lam: float) -> QuadraticPenalty:
        """The penalty of some strength on the scaled slopes."""
        with np.errstate(over="ignore"):
            return QuadraticPenalty(self.columns, np.minimum(lam * np.square(self.scales), _STRONGEST))


@dataclass(frozen=True, slots=True)
class Components:
    """The principal components of the weighted, centred and scaled predictors.

    Attributes
    ----------
    values, vectors
        The eigenvalues that are not zero, and a row for each eigenvector.
    means
        The weighted means of the penalized columns, as stored.
    """

    values: Floats
    vectors: Floats
    means: Floats


@dataclass(frozen=True, slots=True)
class Spectrum(Components):
    """The components, ready to be applied to rows.

    Attributes
    ----------
    forms
        Each component as a combination of the stored columns.
    level
        The intercept as such a combination, scaled to unit length. Without one it is zero.
    clearance
        The least eigenvalue over the greatest, leaving aside what only the columns' units cause.
    """

    forms: Floats
    level: Floats
    clearance: float = 1.0


def centred(gram: Gram, positions: Ints, intercept: int | None) -> tuple[Floats, Floats, float]:
    """The columns' means, their sums of squares about those, and the total weight."""
    squares = gram.squares()
    if intercept is None:
        return np.zeros(len(positions)), squares[positions], np.inf
    total = float(squares[intercept])
    means = gram.table[positions, intercept - len(gram.diagonal)] / total
    return means, squares[positions] - total * means**2, total


def choose_scaling(design: Design, gram: Gram, *, standardize: bool) -> Scaling:
    """Scale the columns that vary by their standard deviation with divisor n, as MASS does."""
    if design.encoder.width > MOST_COLUMNS:
        raise FormulaError(
            f"Ridge takes up to {MOST_COLUMNS:,} columns, not {design.encoder.width:,}. Group rare levels."
        )
    basis = design.basis
    columns = np.arange(design.encoder.formula.intercept, design.encoder.width)
    positions = basis.positions[columns]
    squares = centred(gram, positions, basis.intercept)[1]
    origins = 0.0 if basis.origin is None else basis.origin[positions]
    varied = squares > 1e-13 * gram.squares()[positions] + 1e-30 * design.moments.weight * np.square(origins)
    if not varied.any():
        raise FormulaError("Ridge needs a predictor that varies. Add one to the formula.")
    scales = np.sqrt(squares[varied] / design.moments.weight) if standardize else np.ones(varied.sum())
    return Scaling(columns[varied], positions[varied], scales, basis.intercept)


def decompose(scaling: Scaling, gram: Gram, rows: Floats | None = None) -> Spectrum:
    """Decompose X'WX. Given the weighted rows, which is quicker where they are fewer than the columns, use those."""
    positions, scales = scaling.positions, scaling.scales
    means, squares, total = centred(gram, positions, scaling.intercept)
    spreads = np.sqrt(np.maximum(squares, 0.0)) / scales
    uneven = spreads.max() > _UNEVEN * spreads.min() > 0
    units = scales * spreads if uneven else scales
    if rows is None:
        products = gram.to_array()[np.ix_(positions, positions)]
        if scaling.intercept is not None:
            products -= total * np.outer(means, means)
        values, columns = np.linalg.eigh(products / np.outer(units, units))
        vectors = columns.T
    else:
        centres = 0.0 if scaling.intercept is None else np.outer(rows[scaling.intercept], means)
        _, sizes, vectors = np.linalg.svd((rows[positions].T - centres) / units, full_matrices=False)
        values = sizes**2
    kept = values > _ZERO * values.max()
    values = values[kept]
    vectors = vectors[kept]
    clearance = float(values.min() / values.max())
    if uneven:
        values, vectors = _rescaled(values, vectors, spreads)
    forms = np.zeros((len(values), len(gram.table)))
    level = np.zeros(len(gram.table))
    forms[:, positions] = vectors / scales
    if scaling.intercept is not None:
        forms[:, scaling.intercept] = -forms[:, positions] @ means
        level[scaling.intercept] = total**-0.5
    return Spectrum(values, vectors, means, forms, level, clearance)


def _rescaled(values: Floats, vectors: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """The components once each column is multiplied by its spread.

    They come from a square root with its largest columns first, which keeps the digits of the small components.
    """
    order = np.argsort(-spreads)
    columns, sizes, _ = np.linalg.svd((np.sqrt(values)[:, None] * vectors * spreads).T[order], full_matrices=False)
    return sizes**2, columns[np.argsort(order)].T
