"""A spline in a table: one line with a joint test, as its coefficients mean nothing singly."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from linkfit.fitting.estimate import Estimate
from linkfit.inference.comparison import Nest, choose_test
from linkfit.inference.forms import evaluate_forms, wald
from linkfit.reporting.terms import Group, Line, Names


def collapsed(names: Names, group: Group) -> Group:
    """A term that has a curve in it as one line, and any other as it is."""
    term = None if group.term is None else names.encoder.terms[group.term]
    if term is None or not any(map(names.is_curve, term.variables)):
        return group
    return group._replace(lines=[Line(group.key, "", term.columns[0], term.columns)])


def shown_singly(estimate: Estimate, places: Collection[int] | None) -> Collection[int] | None:
    """Some places, by default all, less those of curves: their intervals are not shown, so need no profile.

    One without a standard error stays, as it decides that the tests cannot be Wald's.
    """
    names = Names(estimate.design.encoder, {})
    curved = [at for term in names.encoder.terms if any(map(names.is_curve, term.variables)) for at in term.columns]
    if not curved or estimate.shrunk:
        return places
    hidden = estimate.index.places(np.array(curved))
    wanted = estimate.index.shown if places is None else np.array([*places])
    return [*map(int, np.setdiff1d(wanted, hidden[np.isfinite(estimate.std_errors[hidden])]))]


def joint_p_value(estimate: Estimate, test: str | None, places: Sequence[int]) -> float:
    """Test that some coefficients are all zero. A likelihood-ratio test drops their columns for every outcome."""
    if test is None:
        return math.nan
    if test == "wald":
        weights = np.array(places)[:, None] == np.arange(len(estimate.solution.finite))
        return wald(estimate, "", evaluate_forms(estimate, weights.astype(np.float64))).p_value
    columns = estimate.solution.columns
    others = np.setdiff1d(columns, np.array(places) % estimate.index.columns)
    return Nest(estimate, choose_test(estimate, None)).compare(others, columns).test.p_value
