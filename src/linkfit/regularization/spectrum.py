"""The principal components of the scaled predictors, in which every ridge penalty is diagonal."""

from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import FormulaError, listing
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import Gram, factorize
from linkfit.linalg.rank import find_suspects
from linkfit.matrices.design import Design
from linkfit.matrices.layout import MOST_COLUMNS
from linkfit.penalties.quadratic import QuadraticPenalty

_ZERO = 1e-13
_ROUNDING = 1e-15
# The least squared sine between an unpenalized column and the others. Below it, X'WX leaves too few digits.
COLLINEAR = 1e-9
_STRONGEST = 1e290
# Columns whose spreads differ by more than this are evened out before they are decomposed.
_UNEVEN = 30


@dataclass(frozen=True, slots=True)
class Scaling:
    """The penalized columns of a design, and the free ones.

    Attributes
    ----------
    columns, positions, scales
        Their places in the model and in storage, and the unit in which each is penalized.
    intercept
        The stored position of the intercept, if there is one.
    free, free_positions
        The places in the model and in storage of the intercept and of the unpenalized terms' columns.
    """

    columns: Ints
    positions: Ints
    scales: Floats
    intercept: int | None
    free: Ints
    free_positions: Ints

    @classmethod
    def of(cls, basis: Basis, columns: Ints, scales: Floats, free: Ints) -> "Scaling":
        """The scaling of some of a model's columns."""
        return cls(columns, basis.positions[columns], scales, basis.intercept, free, basis.positions[free])

    @property
    def fitted(self) -> Ints:
        """The free and the penalized columns, in the model's order."""
        return np.sort(np.concatenate([self.free, self.columns]))

    @property
    def free_slopes(self) -> int:
        """The number of unpenalized columns beside the intercept."""
        return len(self.free) - (self.intercept is not None)

    @property
    def slopes(self) -> int:
        """The number of columns beside the intercept."""
        return len(self.columns) + self.free_slopes

    def penalty(self, lam: float) -> QuadraticPenalty:
        """The penalty of some strength on the scaled slopes."""
        with np.errstate(over="ignore"):
            return QuadraticPenalty(self.columns, np.minimum(lam * np.square(self.scales), _STRONGEST))


@dataclass(frozen=True, slots=True)
class Components:
    """The principal components of the weighted and scaled predictors, less their regression on the free columns.

    Attributes
    ----------
    values, vectors
        The eigenvalues that are not zero, and a row for each eigenvector.
    means
        That regression, with a row for each free column as stored. On the intercept alone it gives the means.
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
        Such combinations that span the free columns, and are orthogonal and of unit length.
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


def choose_scaling(design: Design, gram: Gram, free: Ints, *, standardize: bool) -> Scaling:
    """Scale the columns that vary and are not `free` by their standard deviation with divisor n, as MASS does."""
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
    is_free = np.zeros(design.encoder.width, dtype=bool)
    is_free[free] = True
    penalized = varied & ~is_free[columns]
    is_free[columns[~varied]] = False
    if not penalized.any():
        raise FormulaError(
            "Every term that varies is unpenalized, so there is nothing to shrink. Use lk.lm or lk.glm, "
            "or name fewer terms in unpenalized=."
        )
    scales = np.sqrt(squares[penalized] / design.moments.weight) if standardize else np.ones(penalized.sum())
    scaling = Scaling.of(basis, columns[penalized], scales, np.flatnonzero(is_free))
    _require_independent(design, gram, scaling)
    return scaling


def _require_independent(design: Design, gram: Gram, scaling: Scaling) -> None:
    """Refuse free columns that are collinear, as no penalty decides among them."""
    if factorize(gram, scaling.free_positions).clearance > COLLINEAR:
        return
    # In full, so that it is the later columns that are blamed.
    whole = Gram(np.empty(0), gram.to_array())
    suspects = find_suspects(whole, scaling.free_positions, COLLINEAR)[0]
    named = listing(design.encoder.column_names[column] for column in scaling.free[suspects])
    raise FormulaError(
        f"The unpenalized columns are collinear, or all but so: the others determine {named or 'one of them'}. "
        "Remove such terms, centre them, or let them be penalized."
    )


def decompose(scaling: Scaling, gram: Gram, rows: Floats | None = None) -> Spectrum:
    """Decompose X'WX. Given the weighted rows, which is quicker where they are fewer than the columns, use those."""
    positions, scales = scaling.positions, scaling.scales
    free = scaling.free_positions
    level = _orthonormal(gram, free)
    shared = gram.times(level)[:, positions]
    means = level[:, free].T @ shared
    squares = centred(gram, positions, scaling.intercept)[1]
    spreads = np.sqrt(np.maximum(squares, 0.0)) / scales
    uneven = spreads.max() > _UNEVEN * spreads.min() > 0
    units = scales * spreads if uneven else scales
    if rows is None:
        products = gram.to_array()[np.ix_(positions, positions)] - shared.T @ shared
        values, columns = np.linalg.eigh(products / np.outer(units, units))
        vectors = columns.T
    else:
        _, sizes, vectors = np.linalg.svd((rows[positions].T - rows[free].T @ means) / units, full_matrices=False)
        values = sizes**2
    # The free columns may leave nothing but rounding, so what is left is judged by what was there and was taken.
    greatest = max(values.max(), (squares / np.square(units)).max())
    taken = np.square(np.sqrt(gram.squares()[free]) @ np.abs(means) / units).max()
    kept = values > max(_ZERO * greatest, _ROUNDING * taken)
    if not kept.any():
        raise FormulaError(
            "The unpenalized terms determine all the other columns, so there is nothing to shrink. "
            "Name fewer terms in unpenalized=."
        )
    values = values[kept]
    vectors = vectors[kept]
    clearance = float(values.min() / greatest)
    if uneven:
        values, vectors = _rescaled(values, vectors, spreads)
    forms = np.zeros((len(values), len(gram.table)))
    forms[:, positions] = vectors / scales
    forms[:, free] = -forms[:, positions] @ means.T
    return Spectrum(values, vectors, means, forms, level, clearance)


def _orthonormal(gram: Gram, positions: Ints) -> Floats:
    """Combinations that span some columns, and are orthogonal and of unit length."""
    root, extra = factorize(gram, positions).root()
    levels = np.flatnonzero(extra)
    return np.vstack([root, (levels[:, None] == np.arange(len(extra))) * np.sqrt(extra)])


def _rescaled(values: Floats, vectors: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """The components once each column is multiplied by its spread.

    They come from a square root with its largest columns first, which keeps the digits of the small components.
    """
    order = np.argsort(-spreads)
    columns, sizes, _ = np.linalg.svd((np.sqrt(values)[:, None] * vectors * spreads).T[order], full_matrices=False)
    return sizes**2, columns[np.argsort(order)].T
