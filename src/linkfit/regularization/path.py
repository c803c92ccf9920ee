"""Ridge fits along a set of penalties, each with its leave-one-out error.

The objective is the deviance plus lambda times the squared length of the scaled slopes that are penalized.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import ConvergenceError, LinkfitError, listing
from linkfit.fitting.per_row import working_weights
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.sweep import evaluate
from linkfit.linalg.gram import Gram, factorize
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Dataset, Design
from linkfit.regularization.spectrum import Scaling, Spectrum, choose_scaling, decompose
from linkfit.solvers.problem import Guess, Problem, null_problem
from linkfit.solvers.solution import Solved
from linkfit.solvers.solve import solve

# Rows are taken in runs whose work arrays stay in a core's cache.
_RUN_CELLS = 60_000
# With fewer rows than this for each term that it might save, a decomposition costs more than it saves.
_ROWS_FOR_A_TERM = 100
# A leverage this near to 1 is 1 but for rounding. Without a penalty, the other rows then say nothing of that row.
_NO_ROOM = 1e-11
# The same for a leverage among the free columns, which may be less well conditioned.
_NO_SPARE = 1e-7


class RidgePath(NamedTuple):
    """For each penalty: the working coefficients, the deviance, the effective slopes, and the leave-one-out error."""

    lambdas: Floats
    coef: Floats
    deviance: Floats
    df: Floats
    loocv: Floats


class _Curvature(NamedTuple):
    """A likelihood that gives each row's weight, and the inverse of the penalized X'WX at those weights."""

    glm: Glm
    inverse: Gram


@dataclass(frozen=True)
class Tracer:
    """Rows ready for any penalty. `spectrum` is at the weights of the null model, which has the free columns."""

    data: Dataset
    glm: Glm
    scaling: Scaling
    gram: Gram
    spectrum: Spectrum
    null: Floats
    score: Floats

    @property
    def design(self) -> Design:
        """How the rows are encoded."""
        return self.data.design

    @property
    def full_rank(self) -> bool:
        """Whether the fit with no penalty is unique, and clear enough of singular to be had from the spectrum."""
        return len(self.spectrum.values) == len(self.scaling.columns) and self.spectrum.clearance > 1e-9

    def problem(self, lam: float) -> Problem:
        """The problem at one penalty."""
        return Problem(self.data.rows, self.design.basis, self.scaling.fitted, self.glm, self.scaling.penalty(lam))

    def trace(self, lambdas: Floats) -> RidgePath:
        """Fit at each penalty."""
        if not lambdas.all() and not self.full_rank:
            raise LinkfitError("The predictors are collinear, or outnumber the rows, so lambda must be above 0.")
        with np.errstate(all="ignore"):
            return self._by_spectrum(lambdas) if self.glm.quadratic else self._by_search(lambdas)

    def spectrum_at(self, coef: Floats) -> Spectrum:
        """The components at the weights of a fit."""
        if self.glm.quadratic:
            return self.spectrum
        gram = evaluate(self.data.rows, self.glm, self.glm.index(self.design.basis), coef, True).gram
        assert gram is not None
        return _decomposed(self.data, self.glm, self.scaling, gram, coef)

    def _by_spectrum(self, lambdas: Floats) -> RidgePath:
        spectrum = self.spectrum
        inverses = 1 / (spectrum.values + lambdas[:, None])
        amounts = inverses * (spectrum.forms @ self.score)
        rows = self.data.rows.size
        factors = _low_rank(amounts, np.sqrt(spectrum.values), rows), _low_rank(inverses, spectrum.values, rows)
        deviance, loocv, weight = self.data.rows.sum(
            partial(_linear_errors, spectrum, self.null, *factors, np.flatnonzero(lambdas == 0))
        )
        coef = self.null + amounts @ spectrum.forms
        return RidgePath(lambdas, coef, deviance, inverses @ spectrum.values + self.scaling.free_slopes, loocv / weight)

    def _by_search(self, lambdas: Floats) -> RidgePath:
        """From the largest penalty down, each fit starting from the last."""
        coef = self.null
        found = {}
        for lam in np.unique(lambdas)[::-1]:
            solved = self._solve(lam, coef)
            leverage, loocv = self._leave_one_out(solved)
            coef = solved.solution.basis.unmixed(solved.solution.coef)
            df = max(leverage - self.design.encoder.formula.intercept, self.scaling.free_slopes)
            found[lam] = coef, solved.solution.deviance, float(df), loocv
        return RidgePath(lambdas, *map(np.array, zip(*(found[lam] for lam in lambdas), strict=True)))

    def _leave_one_out(self, solved: Solved) -> tuple[float, float]:
        """The sum of a GLM's leverages, and its approximate mean deviance in rows that are left out."""
        coef = solved.solution.coef
        objective = solved.optimum.objective
        expected = _Curvature(self.glm, solved.optimum.factor.inverse())
        observed = expected
        if not self.glm.exact:
            # Fisher's step is no stand-in for Newton's, as it is just the badly fitted rows that move a fit most.
            glm = self.glm.with_observed_curvature()
            gram = replace(objective, likelihood=glm).evaluate(coef, True).gram
            assert gram is not None
            if (factor := factorize(gram, objective.free)).clearance > 0:
                observed = _Curvature(glm, factor.inverse())
        lone = partial(_lone_rows, self.glm, self.null, self.spectrum.level) if self.scaling.free_slopes else None
        leverage, deviance, weight = objective.rows.sum(partial(_approximate_errors, expected, observed, lone, coef))
        return leverage, deviance / weight

    def _solve(self, lam: float, start: Floats) -> Solved:
        problem = self.problem(lam)
        with suppress(ConvergenceError):
            solved = solve(problem, Guess(start, self.gram)) if lam else solve(replace(problem, penalty=None))
            if not solved.solution.limit:
                return solved
        raise ConvergenceError("The ridge fit did not converge, as the data may be separated. Use larger lambdas.")


def prepare(data: Dataset, glm: Glm, free: Ints, *, standardize: bool) -> Tracer:
    """Fit the null model, which has the `free` columns, and decompose the other predictors there."""
    design, rows = data.design, data.rows
    index = glm.index(design.basis)
    null = np.zeros(design.basis.width)
    if design.basis.intercept is not None:
        null[design.basis.intercept] = _null_intercept(data, glm)
    point = evaluate(rows, glm, index, null, True)
    prior = point.gram if glm.quadratic else rows.sum(lambda block: block.x.gram(block.weights))
    assert prior is not None
    scaling = choose_scaling(design, prior, free, standardize=standardize)
    if scaling.free_slopes:
        null = _free_fit(data, glm, scaling.free)
        point = evaluate(rows, glm, index, null, True)
    assert point.gram is not None
    if not math.isfinite(point.value):
        raise ConvergenceError("With no intercept this link gives no valid mean. Add an intercept.")
    return Tracer(data, glm, scaling, point.gram, _decomposed(data, glm, scaling, point.gram, null), null, point.score)


def _free_fit(data: Dataset, glm: Glm, free: Ints) -> Floats:
    """The fit of the free columns alone. If they separate the data, they do so at every penalty."""
    solution = solve(Problem(data.rows, data.design.basis, free, glm)).solution
    if solution.limit:
        names = data.design.encoder.column_names
        infinite = [names[column] for column in free if not np.isfinite(solution.estimates[column])]
        raise ConvergenceError(
            f"The unpenalized terms separate the data, so no penalty gives a finite estimate of {listing(infinite)}. "
            "Let those terms be penalized, or merge levels."
        )
    return solution.basis.unmixed(solution.coef)


def _null_intercept(data: Dataset, glm: Glm) -> float:
    design = data.design
    if glm.quadratic and not design.encoder.offsets:
        return design.moments.first / design.moments.weight
    intercept = float(solve(null_problem(Problem(data.rows, design.basis, np.arange(1), glm))).solution.estimates[0])
    if not math.isfinite(intercept):
        raise LinkfitError(f"{design.response.name} is the same in every row, so there is nothing to fit.")
    return intercept


def _decomposed(data: Dataset, glm: Glm, scaling: Scaling, gram: Gram, coef: Floats) -> Spectrum:
    def weighted(block: Block) -> Floats:
        return np.asarray(block.x.to_array() * np.sqrt(working_weights(glm, coef, block)))

    return decompose(scaling, gram, data.rows.join(weighted) if data.rows.size < len(scaling.columns) else None)


def _low_rank(matrix: Floats, units: Floats, rows: int) -> tuple[Floats, Floats]:
    """Two factors whose product is the matrix to full precision. Functions of lambda this smooth need few terms.

    `units` has the size of what each column will multiply, by which its precision is judged.
    """
    if len(units) <= len(matrix) and rows < _ROWS_FOR_A_TERM * len(units):
        return matrix, np.eye(len(units))
    matrix = matrix * units
    sizes = np.abs(matrix).max(axis=1, keepdims=True) + 1e-300
    left, values, right = np.linalg.svd(matrix / sizes, full_matrices=False)
    kept = values >= 1e-15 * values[0]
    return sizes * left[:, kept] * values[kept], right[kept] / units


def _runs(rows: int, width: int) -> list[slice]:
    step = max(_RUN_CELLS // width, 256)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _free_leverages(level: Floats, weights: Floats, block: Block) -> Floats:
    """The leverage of each row, at these weights, in the model of the free columns alone."""
    squares = [np.square(block.x.times(level, run)).sum(axis=0) for run in _runs(len(block.y), max(len(level), 1))]
    return np.asarray(weights * np.concatenate(squares))


def _lone_rows(glm: Glm, null: Floats, level: Floats, block: Block) -> Mask:
    """The rows that have a free coefficient to themselves, so that at no penalty can the others predict them."""
    # With no penalty the solver may have added columns.
    added = block.x.width - len(null)
    weights = working_weights(glm, np.pad(null, (0, added)), block) / block.counts()
    return _free_leverages(np.pad(level, ((0, 0), (0, added))), weights, block) > 1 - _NO_SPARE


def _linear_errors(
    spectrum: Spectrum,
    null: Floats,
    amounts: tuple[Floats, Floats],
    inverses: tuple[Floats, Floats],
    unpenalized: Ints,
    block: Block,
) -> tuple[Floats, Floats, float]:
    """For each penalty, the sums of squared residuals and of squared leave-one-out errors, and the latter's weight."""
    count = len(amounts[0])
    prior = block.prior()
    squares, left_out = np.zeros((2, count))
    weights = block.weighted(np.ones(len(block.y)))
    residuals = block.y - block.predictor(null)
    spare = 1 - _free_leverages(spectrum.level, prior, block)
    # A row with a free coefficient to itself has no residual, and no prediction without it. It does not count.
    lone = spare < _NO_SPARE
    spare[lone] = 1.0
    weights = np.where(lone, 0.0, weights)
    # What every penalty shares is one more term of each product, which saves a pass over all penalties.
    to_errors = np.column_stack([amounts[0], -np.ones(count)])
    to_room = np.column_stack([inverses[0], np.ones(count)])
    for run in _runs(len(block.y), max(count, len(spectrum.values))):
        components = block.x.times(spectrum.forms, run)
        errors = to_errors @ np.vstack([amounts[1] @ components, residuals[run]])
        errors *= errors
        squares += errors @ weights[run]
        components *= components
        room = to_room @ np.vstack([inverses[1] @ components * -prior[run], spare[run]])
        room[unpenalized] = np.where(room[unpenalized] > _NO_ROOM, room[unpenalized], np.nan)
        room *= room
        errors /= room
        left_out += errors @ weights[run]
    return squares, left_out, float(weights.sum())


def _approximate_errors(
    expected: _Curvature, observed: _Curvature, lone: Callable[[Block], Mask] | None, coef: Floats, block: Block
) -> tuple[float, float, float]:
    """The sum of the leverages, the deviance of rows predicted after one Newton step without them, and their weight."""
    glm = expected.glm
    variance = block.x.quadratic(expected.inverse)
    eta = block.predictor(coef)
    _, score, weight = glm.unit_terms(block.y, eta)
    leverage = block.total(weight * variance)
    weight = weight * block.prior()
    if observed is not expected:
        variance = block.x.quadratic(observed.inverse)
        weight = working_weights(observed.glm, coef, block) / block.counts()
    room = 1 - weight * variance
    left_out = eta - score * block.prior() * variance / np.where(room > _NO_ROOM, room, np.nan)
    counted = np.ones(len(eta), dtype=bool) if lone is None else ~lone(block)
    deviances = np.where(counted, glm.unit_terms(block.y, left_out)[0], 0.0)
    return leverage, block.total(deviances), block.total(counted.astype(np.float64))
