"""The standardized coordinates in which one fit is penalized, learned from the rows of that fit alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.formula.encoder import CodedTerm
from linkfit.linalg.rows import Block
from linkfit.linalg.subset import Subset
from linkfit.matrices.design import Design
from linkfit.regularization.lasso.entries import Entries
from linkfit.regularization.lasso.folds import Folded, by_fold, others

# A variance under this share of a column's mean square is rounding.
_CONSTANT = 1e-13
_DEPENDENT = 1e-10


class WholeTerm(NamedTuple):
    """A term's columns, after those of its `margins`. Only apart from these is an interaction free of the coding."""

    columns: Subset
    margins: int


class Roles(NamedTuple):
    """The stored positions of the free columns, of those penalized one by one, and of each term penalized whole.

    `sets` is how many coefficients a column has: one, or one for each outcome. If `together`, they are one group.
    """

    free: Ints
    single: Ints
    terms: tuple[WholeTerm, ...]
    sets: int
    together: bool

    @classmethod
    def of(cls, design: Design, free: Ints, sets: int, *, whole_terms: bool) -> "Roles":
        """The roles of a design's columns, given those that are free."""
        basis = design.basis
        alone = np.ones(design.encoder.width, dtype=bool)
        alone[free] = False
        terms = []
        by_variables = {frozenset(term.variables): term for term in design.encoder.terms} if whole_terms else {}
        for term in by_variables.values():
            margins = _margins(design, term, by_variables)
            if (margins or len(term.columns) > 1) and alone[term.columns.start]:
                positions = basis.positions[[*margins, *term.columns]]
                terms.append(WholeTerm(Subset.of(basis, design.layout.coded, positions), len(margins)))
                alone[term.columns] = False
        return cls(basis.positions[free], basis.positions[alone], tuple(terms), sets, whole_terms)


def _margins(design: Design, term: CodedTerm, terms: Mapping[frozenset[int], CodedTerm]) -> list[int]:
    """The columns of the terms that lack some of a term's factors. Another reference level would mix them in."""
    factors = [at for at in term.variables if design.encoder.variables[at].levels]
    left_out = (some for count in range(1, len(factors) + 1) for some in combinations(factors, count))
    lower = (terms.get(frozenset(term.variables).difference(some)) for some in left_out)
    return [column for each in lower if each for column in each.columns]


class ColumnSums(NamedTuple):
    """For each fold: its weight, the sums and sums of squares of the stored columns, and X'WX of each whole term."""

    weight: Floats
    first: Floats
    second: Floats
    crossed: tuple[Floats, ...]

    @classmethod
    def of(cls, folded: Folded, roles: Roles) -> "ColumnSums":
        """Sweep the rows."""
        weight, first, second, *crossed = folded.rows.sum(
            partial(_column_sums, folded.count, [term.columns for term in roles.terms])
        )
        return cls(weight, first, second, tuple(crossed))


def _column_sums(count: int, terms: Sequence[Subset], block: Block) -> tuple[Floats, ...]:
    weight = np.zeros(count)
    first, second = np.zeros((2, count, block.x.width))
    crossed = [np.zeros((count, len(term.inner), len(term.inner))) for term in terms]
    for fold, part in by_fold(block):
        x, weights = part.x, part.weighted(np.ones(len(part.y)))
        weight[fold] = weights.sum()
        first[fold] = x.back(weights)
        second[fold] = replace(x, dense=np.square(x.dense), values=np.square(x.values)).back(weights)
        for term, out in zip(terms, crossed, strict=True):
            out[fold] = term(x).gram(weights).to_array()[np.ix_(term.inner, term.inner)]
    return weight, first, second, *crossed


@dataclass(frozen=True)
class Coordinates:
    """The free coordinates, and then groups of penalized ones. Constant columns have none.

    Attributes
    ----------
    weight
        The total weight of the fit's rows.
    to_sets, to_working
        Turn coordinates into each set's coefficients of the stored columns, and into those of each linear predictor.
    free, starts, weights
        The number of free coordinates, where each group starts after them, and what its length is multiplied by.
    spread
        The standard deviation of each stored column, which is 0 if it is constant.
    """

    weight: float
    to_sets: Entries
    to_working: Entries
    free: int
    starts: Ints
    weights: Floats
    spread: Floats

    @cached_property
    def from_working(self) -> Entries:
        """Turns a score of the working coefficients into the mean score of the coordinates."""
        rows, columns, values, _ = self.to_working
        return Entries(columns, rows, values / self.weight, self.size)

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.free + int(self.starts[-1])

    def lengths(self, values: Floats) -> Floats:
        """The length of each group, in a vector over the coordinates."""
        penalized = values[self.free :]
        if len(self.weights) == len(penalized):
            return np.abs(penalized)
        return np.sqrt(np.add.reduceat(np.square(penalized), self.starts[:-1]))

    def of_null(self, coef: Floats) -> Floats:
        """The coordinates of working coefficients that are zero but for the free ones."""
        rows, columns, values, _ = self.to_working
        # Each free coordinate is a multiple of one coefficient.
        own = columns < self.free
        z = np.zeros(self.size)
        z[columns[own]] = coef[rows[own]] / values[own]
        return z


def learn_coordinates(sums: ColumnSums, roles: Roles, fold: int, *, intercept: bool) -> Coordinates:
    """The coordinates of the fit that leaves out a fold."""
    weight = float(others(sums.weight, fold))
    means, squares = others(sums.first, fold) / weight, others(sums.second, fold) / weight
    variances = squares - np.square(means)
    spread = np.sqrt(np.where(variances > _CONSTANT * squares, variances, 0.0))
    single, free = roles.single[spread[roles.single] > 0], roles.free[squares[roles.free] > 0]
    pieces = [(single, np.arange(len(single)), 1 / spread[single])]
    ranks = [1] * len(single)
    count = len(single)
    for term, crossed in zip(roles.terms, sums.crossed, strict=True):
        at = term.columns.positions
        covariance = others(crossed, fold) / weight - np.outer(means[at], means[at]) * intercept
        whitening = _apart(covariance, spread[at] if intercept else np.sqrt(squares[at]), term.margins)
        if rank := whitening.shape[1]:
            pieces.append((np.repeat(at, rank), np.tile(count + np.arange(rank), len(at)), whitening.ravel()))
            ranks.append(rank)
            count += rank
    penalized = Entries.joined(pieces, len(means))
    unpenalized = Entries(free, np.arange(len(free)), 1 / np.sqrt(squares[free]), len(means))
    sets = roles.sets
    # Only differences between outcomes matter, so the first needs no free coefficients.
    linear = max(sets - 1, 1)
    lead = linear * len(free)
    placed = [_placed(unpenalized, sets - linear + at, at, linear) for at in range(linear)]
    placed += [_placed(penalized, at, lead + at, sets) for at in range(sets)]
    to_sets = Entries.joined(placed, sets * len(means))
    to_working = to_sets if sets == 1 else _against_first(to_sets, len(means))
    sizes = np.array(ranks, dtype=np.intp) * sets if roles.together else np.ones(count * sets, dtype=np.intp)
    weights = np.sqrt(np.array(ranks, dtype=np.float64)) if roles.together else np.ones(count * sets)
    return Coordinates(weight, to_sets, to_working, lead, np.append(0, np.cumsum(sizes)), weights, spread)


def _placed(entries: Entries, which: int, first: int, stride: int) -> tuple[Ints, Ints, Floats]:
    """The entries for one of several sets, whose coordinates take turns."""
    return which * entries.height + entries.rows, first + stride * entries.columns, entries.values


def _against_first(to_sets: Entries, stored: int) -> Entries:
    """Each later set's coefficients less those of the first."""
    rows, columns, values, height = to_sets
    first = rows < stored
    later = rows[~first] - stored, columns[~first], values[~first]
    less = [(rows[first] + start, columns[first], -values[first]) for start in range(0, height - stored, stored)]
    return Entries.joined([later, *less], height - stored)


def _apart(covariance: Floats, spread: Floats, margins: int) -> Floats:
    """The whitening of the later columns' residuals on the first few."""
    first = _whitening(covariance[:margins, :margins], spread[:margins])
    residuals = np.vstack([-first @ (first.T @ covariance[:margins, margins:]), np.eye(len(spread) - margins)])
    return np.asarray(residuals @ _whitening(residuals.T @ covariance @ residuals, spread[margins:]))


def _whitening(covariance: Floats, spread: Floats) -> Floats:
    """Combinations of a term's columns that are uncorrelated and have variance 1, so its coding does not matter."""
    scales = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0)
    values, vectors = np.linalg.eigh(covariance * np.outer(scales, scales))
    kept = values > _DEPENDENT
    return np.asarray(scales[:, None] * vectors[:, kept] / np.sqrt(values[kept]))
