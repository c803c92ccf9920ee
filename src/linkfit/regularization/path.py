"""Ridge fits along a set of penalties, each with its leave-one-out error.

The objective is the deviance plus lambda times the squared length of the scaled slopes.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError, LinkfitError
from linkfit.fitting.per_row import working_weights
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.sweep import evaluate
from linkfit.linalg.gram import Gram
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Dataset, Design
from linkfit.regularization.spectrum import Scaling, Spectrum, choose_scaling, decompose
from linkfit.solvers.problem import Guess, Problem, null_problem
from linkfit.solvers.solution import Solved
from linkfit.solvers.solve import solve

# Rows are taken in runs whose work arrays stay in a core's cache.
_RUN_CELLS = 60_000
# A leverage this near to 1 is 1 but for rounding. Without a penalty, the other rows then say nothing of that row.
_NO_ROOM = 1e-11


class RidgePath(NamedTuple):
    """For each penalty: the working coefficients, the deviance, the effective slopes, and the leave-one-out error."""

    lambdas: Floats
    coef: Floats
    deviance: Floats
    df: Floats
    loocv: Floats


@dataclass(frozen=True)
class Tracer:
    """Rows ready for any penalty. `spectrum` is at the weights of the null model."""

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
        scaling = self.scaling
        columns = np.append(np.arange(self.design.encoder.formula.intercept), scaling.columns)
        return Problem(self.data.rows, self.design.basis, columns, self.glm, scaling.penalty(lam))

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
        factors = _low_rank(amounts, np.sqrt(spectrum.values)), _low_rank(inverses, spectrum.values)
        errors = partial(_linear_errors, spectrum, float(self.null.sum()), *factors, np.flatnonzero(lambdas == 0))
        deviance, loocv = self.data.rows.sum(errors)
        coef = self.null + amounts @ spectrum.forms
        return RidgePath(lambdas, coef, deviance, inverses @ spectrum.values, loocv / self.design.moments.weight)

    def _by_search(self, lambdas: Floats) -> RidgePath:
        """From the largest penalty down, each fit starting from the last."""
        coef = self.null
        found = {}
        for lam in np.unique(lambdas)[::-1]:
            solution, optimum = self._solve(lam, coef)
            errors = partial(_approximate_errors, self.glm, optimum.factor.inverse(), solution.coef)
            leverage, loocv = optimum.objective.rows.sum(errors)
            coef = solution.basis.unmixed(solution.coef)
            df = max(leverage - self.design.encoder.formula.intercept, 0.0)
            found[lam] = coef, solution.deviance, df, loocv / self.design.moments.weight
        return RidgePath(lambdas, *map(np.array, zip(*(found[lam] for lam in lambdas), strict=True)))

    def _solve(self, lam: float, start: Floats) -> Solved:
        problem = self.problem(lam)
        with suppress(ConvergenceError):
            solved = solve(problem, Guess(start, self.gram)) if lam else solve(replace(problem, penalty=None))
            if not solved.solution.limit:
                return solved
        raise ConvergenceError("The ridge fit did not converge, as the data may be separated. Use larger lambdas.")


def prepare(data: Dataset, glm: Glm, *, standardize: bool) -> Tracer:
    """Fit the null model, and decompose the predictors there."""
    design, rows = data.design, data.rows
    null = np.zeros(design.basis.width)
    if design.basis.intercept is not None:
        null[design.basis.intercept] = _null_intercept(data, glm)
    point = evaluate(rows, glm, glm.index(design.basis), null, True)
    assert point.gram is not None
    if not math.isfinite(point.value):
        raise ConvergenceError("With no intercept this link gives no valid mean. Add an intercept.")
    prior = point.gram if glm.quadratic else rows.sum(lambda block: block.x.gram(block.weights))
    scaling = choose_scaling(design, prior, standardize=standardize)
    return Tracer(data, glm, scaling, point.gram, _decomposed(data, glm, scaling, point.gram, null), null, point.score)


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


def _low_rank(matrix: Floats, units: Floats) -> tuple[Floats, Floats]:
    """Two factors whose product is the matrix to full precision. Functions of lambda this smooth need few terms.

    `units` has the size of what each column will multiply, by which its precision is judged.
    """
    matrix = matrix * units
    sizes = np.abs(matrix).max(axis=1, keepdims=True) + 1e-300
    left, values, right = np.linalg.svd(matrix / sizes, full_matrices=False)
    kept = values >= 1e-15 * values[0]
    return sizes * left[:, kept] * values[kept], right[kept] / units


def _runs(rows: int, width: int) -> list[slice]:
    step = max(_RUN_CELLS // width, 256)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _linear_errors(
    spectrum: Spectrum,
    null: float,
    amounts: tuple[Floats, Floats],
    inverses: tuple[Floats, Floats],
    unpenalized: Ints,
    block: Block,
) -> tuple[Floats, Floats]:
    """For each penalty, the sums of squared residuals and of squared leave-one-out errors, given the null intercept."""
    count = len(amounts[0])
    prior = block.prior()
    squares, left_out = np.zeros((2, count))
    weights = block.weighted(np.ones(len(block.y)))
    residuals = block.y - block.known() - null
    spare = 1 - prior * (spectrum.level @ spectrum.level)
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
    return squares, left_out


def _approximate_errors(glm: Glm, inverse: Gram, coef: Floats, block: Block) -> tuple[float, float]:
    """The sum of the leverages, and the deviance when each row is predicted after one Newton step without it."""
    variance = block.x.quadratic(inverse)
    eta = block.predictor(coef)
    _, score, weight = glm.unit_terms(block.y, eta)
    room = 1 - weight * block.prior() * variance
    left_out = eta - score * block.prior() * variance / np.where(room > _NO_ROOM, room, np.nan)
    return block.total(weight * variance), block.total(glm.unit_terms(block.y, left_out)[0])
