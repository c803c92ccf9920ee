"""Test each term that a model could drop or add."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from linkfit.errors import FormulaError, LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.update import require_terms
from linkfit.inference.candidates import TermPool, own_fit, pool_of, read_scope
from linkfit.inference.comparison import (
    TEST_NAMES,
    Nest,
    choose_test,
    columns_of,
    df_between,
    judge_change,
    outermost,
    wald_beyond,
)

_COLUMNS = ["df", "deviance", "aic", "statistic", "p_value"]


def drop1(estimate: Estimate, scope: str | Sequence[str] | None, test: str | None) -> pd.DataFrame:
    """Test each term that can be dropped while marginality holds, or each of those named."""
    encoder = estimate.design.encoder
    nest = Nest(estimate, choose_test(estimate, test))
    everything = range(len(encoder.terms))
    if scope is not None:
        scope = read_scope(estimate, scope).term_labels
    rows = {"<none>": _current_row(estimate)}
    for term in outermost(encoder.formula.reaches) if scope is None else require_terms(encoder, scope):
        columns = columns_of(encoder, set(everything) - {term})
        low, _, result = nest.compare(columns, np.arange(encoder.width))
        scorer, attained = own_fit(estimate, columns, low)
        row = (result.df, low.deviance, scorer.criterion(2, attained), result.statistic, result.p_value)
        rows[encoder.formula.term_labels[term]] = row
    return _table(rows, nest.test)


def _current_row(estimate: Estimate) -> tuple[float, ...]:
    return math.nan, estimate.solution.deviance, estimate.criterion(2), math.nan, math.nan


def _table(rows: Mapping[str, tuple[float, ...]], test: str) -> pd.DataFrame:
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=_COLUMNS)
    table.attrs["test"] = TEST_NAMES[test]
    return table


def add1(estimate: Estimate, scope: str | Sequence[str], test: str | None) -> pd.DataFrame:
    """Test each term of a scope that can be added while marginality holds."""
    chosen = choose_test(estimate, test)
    upper = read_scope(estimate, scope)
    pool = pool_of(estimate, upper)
    current = pool.positions(estimate.design.encoder.formula)
    if not (candidates := pool.addable(current, pool.positions(upper))):
        raise FormulaError("The model already has every term of the scope. Give a larger one, as in '~ .^2 + z'.")
    base = pool.fit(current)
    rows = {"<none>": _current_row(base)}
    for term in candidates:
        rows[pool.design.encoder.formula.term_labels[term]] = _added_row(pool, base, [*current, term], chosen)
    return _table(rows, chosen)


def _added_row(pool: TermPool, base: Estimate, terms: Sequence[int], test: str) -> tuple[float, ...]:
    """Test a larger model at the base's shape, or under its own penalty. Its AIC has its own shape."""
    larger = own = pool.fit(terms, base)
    if base.likelihood.shape_estimated:
        larger = replace(pool, spec=replace(pool.spec, likelihood=base.likelihood)).fit(terms, base)
    if (test == "wald" or pool.spec.penalty) and larger.design is not base.design:
        raise LinkfitError("Adding a term here recodes the others. Fit both models, and compare them with lk.anova.")
    df = df_between(base, larger)
    objective = base.solution.objective
    if pool.spec.penalty:
        objective = larger.attained_by(base.solution.columns, larger.solution.columns).objective
    if test == "wald":
        result = wald_beyond(own, base.solution.columns, df)
    else:
        result = judge_change(larger, test, objective - larger.solution.objective, df)
    return result.df if own.smooth else df, larger.solution.deviance, own.criterion(2), result.statistic, result.p_value
