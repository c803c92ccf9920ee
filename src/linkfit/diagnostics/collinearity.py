"""How much the predictors repeat each other, at the fit's own weights."""

from collections import Counter

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.diagnostics.verdict import Irrelevant, Verdict, quoted
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.inference.effects import term_inputs
from linkfit.inference.forms import unit_weights
from linkfit.inference.study import Study
from linkfit.matrices.layout import MOST_COLUMNS

_HIGH_VIF = 10


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _slopes(estimate: Estimate) -> tuple[Ints, Floats, Floats]:
    """The columns whose slopes are finite, and square roots of those slopes' covariance and of its inverse."""
    solution, start = estimate.solution, int(estimate.design.encoder.formula.intercept)
    columns = start + np.flatnonzero(np.isfinite(solution.index.split(solution.estimates)[0])[:, start:].all(axis=0))
    if len(columns) > MOST_COLUMNS:
        raise LinkfitError(f"Collinearity is measured on up to {MOST_COLUMNS:,} columns. Leave out the widest factor.")
    root = estimate.unscaled.whiten(solution.index.lift(unit_weights(estimate, columns)))
    # By QR, as squaring the root would lose just the digits that matter here.
    triangle = _triangle((root / np.linalg.norm(root, axis=1, keepdims=True)).T)
    return np.tile(columns, estimate.index.linear), triangle, np.asarray(np.linalg.inv(triangle).T)


def vif(estimate: Estimate) -> pd.DataFrame:
    """Fox and Monette's generalized variance inflation factor of each term."""
    columns, root, inverse = estimate.remembered("slopes", lambda: _slopes(estimate))
    encoder, rows = estimate.design.encoder, []
    for term in encoder.terms:
        own, df = np.isin(columns, term.columns), len(term.columns) * estimate.index.linear
        if not np.isin(term.columns, estimate.solution.columns).all():
            rows.append((np.inf, df, np.inf))
            continue
        logs = [np.log(np.abs(_triangle(part[:, own]).diagonal())).sum() for part in (root, inverse)]
        log_gvif = 2 * sum(logs) if own.any() else np.nan
        rows.append((np.exp(min(log_gvif, 700)), df, np.exp(log_gvif / (2 * max(own.sum(), 1)))))
    return pd.DataFrame(rows, index=list(encoder.formula.term_labels), columns=["gvif", "df", "adjusted"])


def condition_number(estimate: Estimate) -> float:
    """The ratio of the extreme singular values of the weighted predictors, each centred and of unit length."""
    if len(estimate.solution.columns) < estimate.design.encoder.width:
        return np.inf
    _, _, inverse = estimate.remembered("slopes", lambda: _slopes(estimate))
    return float(np.linalg.cond(inverse / np.linalg.norm(inverse, axis=0))) if inverse.size else 1.0


def collinearity(estimate: Estimate, study: Study) -> Verdict:
    """Whether other terms nearly repeat some term."""
    reads = term_inputs(estimate)
    if len(reads) < 2 or not estimate.design.encoder.formula.intercept or study.outcome == "table":
        raise Irrelevant
    # A power or an interaction goes with its own variable by construction, which harms nothing.
    uses = Counter(name for names in reads for name in names)
    inflation = vif(estimate)["adjusted"][[all(uses[name] == 1 for name in names) for names in reads]] ** 2
    high = inflation[(inflation > _HIGH_VIF) & np.isfinite(inflation)].sort_values(ascending=False)
    if high.empty:
        return Verdict()
    names = listing(f"{name} (VIF {value:,.0f})" for name, value in high.items())
    message = (
        f"Collinearity: other terms nearly repeat {names}, so their separate effects are poorly determined. The "
        "standard errors show that rightly, and predictions do not suffer. Drop a term only if another measures the "
        "same thing."
    )
    return Verdict(message=message, step=f"{{fit}}.update({quoted(f'. ~ . - {high.index[0]}')})")
