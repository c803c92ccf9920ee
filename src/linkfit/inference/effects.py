"""The variables that a user names, and combinations of the coefficients with their intervals."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import BoundaryWarning, LinkfitError, suggestion, warn
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import names_in
from linkfit.formula.update import find_term
from linkfit.inference.forms import Forms, estimable, evaluate_forms, forms_table
from linkfit.inference.hypotheses import equations, weighted_sum
from linkfit.inference.tidy import tidy
from linkfit.matrices.grid import Input, Setting

Names = str | Sequence[str] | None
At = Mapping[str, object] | None


def find_input(estimate: Estimate, text: str) -> Input | None:
    """The column that some text names, by itself or by a term that reads no other."""
    encoder = estimate.design.encoder
    if text in estimate.inputs:
        return estimate.inputs[text]
    term = find_term(encoder, text) if isinstance(text, str) else None
    names = [] if term is None else term_inputs(estimate)[term]
    return estimate.inputs[names[0]] if len(names) == 1 else None


def require_input(estimate: Estimate, text: str) -> Input:
    """The column that some text names, which the model must read."""
    if found := find_input(estimate, text):
        return found
    raise LinkfitError(f"The model has no variable {text!r}. {suggestion(text, list(estimate.inputs))}")


def term_inputs(estimate: Estimate) -> list[list[str]]:
    """The columns that each term reads."""
    encoder = estimate.design.encoder
    reads = [[name.name for name in names_in(variable.expression)] for variable in encoder.variables]
    return [list(dict.fromkeys(name for at in term for name in reads[at])) for term in encoder.formula.terms]


def chosen_settings(estimate: Estimate, by: Names, at: At) -> dict[str, Setting]:
    """The values at which a user wants some columns: all of those in `by`, and the given ones of those in `at`."""
    if not isinstance(at, Mapping | None):
        raise LinkfitError(f"at= takes values by variable, as in {{'age': [30, 50]}}, not {at!r}.")
    names = [] if by is None else by if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    spread = [require_input(estimate, name) for name in names]
    fixed = [(require_input(estimate, name), values) for name, values in (at or {}).items()]
    return {each.name: each.spread for each in spread} | {each.name: each.at(values) for each, values in fixed}


def product_index(labels: Sequence[tuple[str, pd.Index]]) -> pd.Index:
    """An index of every combination of some named labels, the last changing fastest."""
    index = pd.MultiIndex.from_product([list(each) for _, each in labels], names=[name for name, _ in labels])
    return index.get_level_values(0) if len(labels) == 1 else index


def combination(estimate: Estimate, sums: str | Mapping[str, float]) -> tuple[Forms, pd.Index]:
    """Linear combinations of the coefficients, written out or as weights by name, and their labels."""
    rows = np.array(equations(estimate, sums) if isinstance(sums, str) else [weighted_sum(estimate, sums)])
    forms = evaluate_forms(estimate, rows[:, :-1])
    name = sums if isinstance(sums, str) else " + ".join(f"{weight:g}*{name}" for name, weight in sums.items())
    index = pd.Index([name] if len(rows) == 1 else [f"{name} ({at})" for at in range(1, len(rows) + 1)])
    return forms._replace(values=forms.values + rows[:, -1]), index


def wald_or_profile(
    estimate: Estimate, forms: Forms, index: pd.Index, level: float, exponentiate: bool
) -> pd.DataFrame:
    """Wald's table, which does not hold on the boundary. There only a single coefficient has limits: its profile's."""
    table = forms_table(estimate, forms, index, level, exponentiate)
    if not estimate.solution.on_boundary:
        return table
    table[["std_error", "lower", "upper", "p_value"]] = np.nan
    weights = forms.weights
    single = (np.count_nonzero(weights, axis=1) == 1) & (estimate.training is not None) & (not estimate.spec.sandwich)
    if single.any():
        places = np.abs(weights[single]).argmax(axis=1)
        profiled = tidy(estimate, False, "profile", "lrt", level).iloc[places]
        multiples = weights[single].sum(axis=1, keepdims=True)
        shifts = forms.values[single, None] - multiples * profiled[["estimate"]].to_numpy()
        ends = np.sort(multiples * profiled[["lower", "upper"]].to_numpy() + shifts, axis=1)
        table.loc[single, ["lower", "upper"]] = np.exp(ends) if exponentiate else ends
        table.loc[single, "p_value"] = np.where(np.abs(shifts[:, 0]) < 1e-9, profiled["p_value"], np.nan)
    if not single.all():
        warn(BoundaryWarning("The maximum is on the boundary, where Wald intervals do not hold, so some are NaN."))
    return table


def row_forms(estimate: Estimate, rows: Floats) -> Forms:
    """Estimate rows of the model matrix that have their offset as a last column."""
    weights = estimate.index.in_each_predictor(rows[:, :-1])
    forms = estimable(estimate, weights, evaluate_forms(estimate, weights))
    offsets = np.outer(rows[:, -1], np.eye(1, estimate.index.linear)).ravel()
    return forms._replace(values=forms.values + offsets)
