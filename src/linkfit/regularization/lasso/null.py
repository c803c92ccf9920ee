"""The fit of the unpenalized columns alone, at which a path starts. The ordinary solver finds it, and its faults."""

from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import DataError, LinkfitError, listing
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.basis import Basis
from linkfit.linalg.gram import factorize
from linkfit.linalg.rows import Block, Rows
from linkfit.linalg.subset import Subset
from linkfit.matrices.design import Design
from linkfit.matrices.layout import MOST_COLUMNS
from linkfit.parallel.spread import Part, changed, load
from linkfit.regularization.lasso.folds import Folded, fold_of
from linkfit.regularization.spectrum import COLLINEAR
from linkfit.solvers.problem import Problem
from linkfit.solvers.shape import solve_with_shape
from linkfit.solvers.solution import Solution
from linkfit.solvers.solve import solve


def narrowed(rows: Rows, design: Design, likelihood: Likelihood, columns: Ints) -> Problem:
    """The unpenalized problem of some columns, on rows that hold no others."""
    subset = Subset.of(design.basis, design.layout.coded, design.basis.positions[columns])
    basis = Basis(subset.inner, subset.width, subset.coded if design.encoder.formula.intercept else None)
    narrow = rows.map(lambda block: replace(block, x=subset(block.x)))
    return Problem(narrow, basis, np.arange(len(columns)), likelihood)


def fit_null(rows: Rows, design: Design, likelihood: Likelihood, free: Ints) -> tuple[Floats, Likelihood]:
    """The working coefficients with no penalized slopes, and the likelihood with any shape estimated there."""
    if len(free) * likelihood.responses > MOST_COLUMNS:
        raise LinkfitError(f"The limit is {MOST_COLUMNS:,} unpenalized coefficients. Leave fewer terms unpenalized.")
    problem = narrowed(rows, design, likelihood, free)
    solution, optimum = solve_with_shape(problem)
    names = np.array(design.encoder.column_names[: free.max(initial=0) + 1])[free]
    if aliased := np.delete(names, solution.columns).tolist():
        raise DataError(f"The unpenalized columns are collinear: {listing(aliased)}. Penalize or remove their terms.")
    if _all_but_collinear(problem, solution):
        raise DataError("The unpenalized columns are all but collinear. Centre them, use poly(), or penalize them.")
    if solution.limit or solution.perfect:
        response = design.response.name
        if len(free) > design.encoder.formula.intercept:
            raise DataError(f"The unpenalized terms alone separate or determine {response}. Penalize them too.")
        raise DataError(f"{response} does not vary, so there is nothing for the slopes to fit.")
    coef = np.zeros((len(likelihood.predictors), design.basis.stored))
    coef[:, design.basis.positions[free]] = solution.index.split(solution.finite)[0]
    return coef.ravel(), optimum.objective.likelihood


def _all_but_collinear(problem: Problem, solution: Solution) -> bool:
    """Whether a path would lose its digits, as it has no stand-ins for nearly collinear columns."""
    if not solution.basis.steps:
        return False
    gram = problem.rows.sum(lambda block: block.x.gram(block.prior()))
    return not factorize(gram, problem.basis.positions[problem.columns]).clearance > COLLINEAR


def check_folds(folded: Folded, design: Design, likelihood: Likelihood, free: Ints, folds: list[int]) -> None:
    """Refuse folds without one of which some unpenalized coefficient is infinite."""
    if not (likelihood.separable and len(free)):
        return
    problem = narrowed(folded.rows, design, likelihood, free)
    # All folds but one hold one of these halves whole, and more rows cannot undo finite and unique estimates.
    halves = (_fit_without(problem, half) for half in (folds[::2], folds[1::2]))
    if all(not half.limit and len(half.columns) == len(free) for half in halves):
        return
    for fold in folds:
        if _fit_without(problem, [fold]).limit:
            where = " at some values of the unpenalized terms" if len(free) > design.encoder.formula.intercept else ""
            raise DataError(
                f"One fold has every row of some outcome of {design.response.name}{where}, so the other folds cannot "
                "predict it. Merge rare outcomes or levels, give other folds=, or give folds=None and one penalty."
            )


def _fit_without(problem: Problem, folds: list[int]) -> Solution:
    blocks = problem.rows.blocks.expand(partial(_without, folds))[0]
    return solve(replace(problem, rows=Rows(blocks, blocks.sum(lambda block: len(block.y)))), goal="value").solution


def _without(folds: list[int], part: Part[Block]) -> tuple[list[Part[Block]], None]:
    made = changed(lambda block: block.take(~np.isin(fold_of(block), folds)), part)
    return [made] if len(load(made).y) else [], None


def check_unpenalized(rows: Rows, design: Design, likelihood: Likelihood) -> None:
    """Refuse a penalty of zero unless the plain fit has finite and unique estimates."""
    columns = np.arange(design.encoder.width)
    if len(columns) <= design.size and len(columns) * likelihood.responses <= MOST_COLUMNS:
        problem = Problem(rows, design.basis, columns, likelihood)
        solution = solve(problem, goal="value").solution
        if not solution.limit and len(solution.columns) == len(columns) and not _all_but_collinear(problem, solution):
            return
    raise DataError("With a lambda of 0 these columns are collinear, separated or too many. Use a positive lambda.")
