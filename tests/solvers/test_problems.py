"""The solver on problems that are put to it directly, against the conditions of a minimum."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.likelihoods.sweep import Point, evaluate
from linkfit.linalg.gram import Gram, factorize
from linkfit.penalties.quadratic import QuadraticPenalty
from linkfit.solvers.held import held_minimum
from linkfit.solvers.newton import Search, minimize
from linkfit.solvers.solve import measure, solve

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

MODELS = {
    "linear": lambda terms, data: lk.lm(f"amount ~ {terms}", data),
    "poisson": lambda terms, data: lk.glm(f"count ~ {terms}", data, "poisson"),
    "multinomial": lambda terms, data: lk.multinom(f"pmin(count, 2) ~ {terms}", data),
    "ordinal": lambda terms, data: lk.ordinal(f"pmin(count, 2) ~ {terms}", data),
}
seeds, models = st.integers(0, 10_000), st.sampled_from(list(MODELS))


@given(seeds, st.sampled_from([0.5, 3.0, 30.0]), st.floats(-20, 20))
def test_the_search_finds_the_minimum_of_a_convex_function(seed, price, distance):
    random = np.random.default_rng(seed)
    mix, centre = random.normal(size=(8, 3)), random.normal(size=3)

    def at(coef, curvature):
        moved = mix @ (coef - centre)
        gram = Gram(np.empty(0), mix.T * np.cosh(moved / 4) / 16 @ mix) if curvature else None
        return Point(coef, 2 * np.cosh(moved / 4).sum(), -mix.T @ np.sinh(moved / 4) / 4, gram)

    def invert(gram):
        return factorize(gram, np.arange(3))

    search = Search(at, invert, lambda point: 1.0, price, True, 0.0, lambda step, small: "done" if small else "go")
    start = at(centre + distance, True)
    with np.errstate(all="ignore"):
        step, reached = minimize(search, start, invert(start.gram))
    assert reached
    assert_allclose(step.point.coef + step.direction, centre, atol=1e-6)


@given(seeds, models, st.sampled_from([0.01, 3.0]))
def test_a_quadratic_penalty_balances_the_score_however_collinear_the_columns(simulate, seed, model, strength):
    estimate = MODELS[model]("a + I(2 * a) + g", simulate(seed, 60))._estimate
    columns, index = np.arange(6), estimate.likelihood.index(estimate.design.basis)
    problem = replace(estimate.problem, columns=columns, penalty=QuadraticPenalty(columns[1:], np.full(5, strength)))
    solution, _ = solve(problem)
    point = evaluate(problem.rows, problem.likelihood, index, solution.coef, False)
    pull = np.zeros(len(solution.finite))
    pull[index.places(columns[1:])] = strength * solution.finite[index.places(columns[1:])]
    assert_allclose(point.score[index.positions], pull, atol=1e-6)
    assert solution.deviance == pytest.approx(point.value)
    assert solution.finite[2] == pytest.approx(2 * solution.finite[1], abs=1e-7)


@given(seeds, models)
def test_neither_a_guess_nor_a_lesser_goal_changes_the_minimum(simulate, seed, model):
    estimate = MODELS[model]("a + b + h", simulate(seed, 80))._estimate
    smaller = estimate.problem.on(np.array([0, 2, 3]))
    cold, warm = solve(smaller).solution, solve(smaller, estimate.guess).solution
    assert_allclose(warm.estimates, cold.estimates, atol=1e-6)
    assert measure(smaller, estimate.guess).deviance == pytest.approx(cold.deviance, rel=1e-8)


@given(seeds, models)
def test_holding_a_coefficient_at_its_estimate_costs_nothing(simulate, seed, model):
    estimate = MODELS[model]("a + b", simulate(seed, 80))._estimate
    value, least = estimate.solution.estimates[2], estimate.solution.objective
    assert held_minimum(estimate.problem, 2, value, None) == pytest.approx(least, rel=1e-8)
    assert held_minimum(estimate.problem, 2, value + 0.1, estimate.guess) > least + 1e-3
