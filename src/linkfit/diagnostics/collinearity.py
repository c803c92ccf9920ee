"""How much the predictors repeat each other, at the fit's own weights."""

from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.diagnostics.verdict import Irrelevant, Remedy, Verdict, quoted
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.formula.terms import MEAN, is_smooth
from linkfit.inference.effects import term_inputs
from linkfit.inference.forms import unit_weights
from linkfit.inference.study import Study
from linkfit.matrices.layout import MOST_COLUMNS

_HIGH_VIF = 10


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _slopes(estimate: Estimate) -> tuple[Ints, Floats, Floats]:
    """The columns whose slopes are finite, and square roots of those slopes' covariance and of its inverse."""
    solution = estimate.solution
    start = int(estimate.design.encoder.formula.intercept)
    # Of a model in parts, the mean's.
    responses = estimate.likelihood.responses
    finite = np.isfinite(solution.index.split(solution.estimates)[0][:responses, start:])
    columns = start + np.flatnonzero(finite.all(axis=0))
    if len(columns) > MOST_COLUMNS:
        raise LinkfitError(f"Collinearity is measured on up to {MOST_COLUMNS:,} columns. Leave out the widest factor.")
    covariance = estimate.covariance if estimate.mixed else estimate.unscaled
    root = covariance.whiten(solution.index.lift(unit_weights(estimate, columns)))
    # By QR, as squaring the root would lose just the digits that matter here.
    triangle = _triangle((root / np.linalg.norm(root, axis=1, keepdims=True)).T)
    return np.tile(columns, responses), triangle, np.asarray(np.linalg.inv(triangle).T)


def vif(estimate: Estimate) -> pd.DataFrame:
    """Fox and Monette's generalized variance inflation factor of each term."""
    return _inflation(estimate, *estimate.remembered("slopes", lambda: _slopes(estimate)))


def _inflation(estimate: Estimate, columns: Ints, root: Floats, inverse: Floats) -> pd.DataFrame:
    encoder = estimate.design.encoder
    rows = []
    terms = encoder.terms[: len(encoder.part(MEAN).terms)]
    for term in terms:
        own = np.isin(columns, term.columns)
        df = len(term.columns) * estimate.likelihood.responses
        if not np.isin(term.columns, estimate.solution.columns).all():
            rows.append((np.inf, df, np.inf))
            continue
        logs = [np.log(np.abs(_triangle(part[:, own]).diagonal())).sum() for part in (root, inverse)]
        log_gvif = 2 * sum(logs) if own.any() else np.nan
        rows.append((np.exp(min(log_gvif, 700)), df, np.exp(log_gvif / (2 * max(own.sum(), 1)))))
    return pd.DataFrame(rows, index=list(encoder.formula.term_labels[: len(terms)]), columns=["gvif", "df", "adjusted"])


def condition_number(estimate: Estimate) -> float:
    """The ratio of the extreme singular values of the weighted predictors, each centred and of unit length."""
    if len(estimate.solution.columns) < estimate.design.encoder.width:
        return np.inf
    _, _, inverse = estimate.remembered("slopes", lambda: _slopes(estimate))
    return float(np.linalg.cond(inverse / np.linalg.norm(inverse, axis=0))) if inverse.size else 1.0


def collinearity(estimate: Estimate, study: Study) -> Verdict:
    """Whether other terms nearly repeat some term."""
    reads = term_inputs(estimate)[: len(estimate.design.encoder.part(MEAN).terms)]
    if len(reads) < 2 or not estimate.design.encoder.formula.intercept or study.outcome == "table":
        raise Irrelevant
    # A power or an interaction goes with its own variable by construction, which harms nothing.
    uses = Counter(name for names in reads for name in names)
    formula = estimate.design.encoder.formula
    # The covariance of a smooth's columns is largely its penalty's.
    smooth = [any(is_smooth(formula.variables[at]) for at in term) for term in formula.terms]
    alone = [not smooth[at] and all(uses[name] == 1 for name in names) for at, names in enumerate(reads)]
    inflation = vif(estimate)["adjusted"][alone] ** 2
    high = inflation[(inflation > _HIGH_VIF) & np.isfinite(inflation)].sort_values(ascending=False)
    if high.empty:
        return Verdict()
    repeated = high[_within_levels(estimate)[high.index] > _HIGH_VIF]
    names = listing(f"{name} (VIF {value:,.0f})" for name, value in (high if repeated.empty else repeated).items())
    if repeated.empty:
        remark = (
            f"Collinearity: the factors account for most of the variation in {names}, as is usual with fixed effects. "
            "The estimates rest on the variation within levels, and the standard errors show that rightly."
        )
        return Verdict(remark=remark)
    message = (
        f"Collinearity: other terms nearly repeat {names}, so their separate effects are poorly determined. The "
        "standard errors show that rightly, and predictions do not suffer. Drop a term only if another measures the "
        "same thing."
    )
    return Verdict(message=message, remedy=Remedy(f"update({quoted(f'. ~ . - {repeated.index[0]}')})"))


def _within_levels(estimate: Estimate) -> "pd.Series[float]":
    """Each numeric term's inflation by the other numeric ones, given the factors. A factor keeps its own."""
    encoder = estimate.design.encoder
    columns, root, _ = estimate.remembered("slopes", lambda: _slopes(estimate))
    mean = encoder.part(MEAN)
    numeric = [not all(mean.variables[at].levels for at in term.variables) for term in mean.terms]
    kept = np.isin(columns, [column for term in compress(encoder.terms, numeric) for column in term.columns])
    triangle = _triangle(root[:, kept])
    within = _inflation(estimate, columns[kept], triangle, np.asarray(np.linalg.inv(triangle).T))
    return within["adjusted"].where(np.array(numeric), vif(estimate)["adjusted"]) ** 2
