"""A fit with penalized smooths. Its covariance is the Bayesian one, and its degrees of freedom are effective ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import DataError, FormulaError, LinkfitError, listing
from linkfit.fitting.estimate import Estimate, Training, solve_fixed
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.encoder import Encoder
from linkfit.formula.evaluate import constant_arguments
from linkfit.formula.smooths import penalties
from linkfit.formula.syntax import Call, title
from linkfit.formula.terms import is_smooth
from linkfit.matrices.design import Dataset, Design
from linkfit.solvers.problem import Problem
from linkfit.solvers.smoothing import Smoothing
from linkfit.solvers.solution import Attained, Solved

MOST_PENALIZED = 2_000


class SmoothCurve(NamedTuple):
    """One curve: its name, its variable, its columns, and for each margin how rough they are."""

    name: str
    variable: int
    columns: Ints
    roughness: Floats

    @property
    def penalized(self) -> Ints:
        """The columns by which it bends."""
        return self.columns[self.roughness.any(axis=0)]


def curves(encoder: Encoder) -> Iterator[SmoothCurve]:
    """Each smooth by itself, or for each column of the variables that it interacts with."""
    for number, term in enumerate(encoder.terms):
        variables = [encoder.variables[at] for at in term.variables]
        if not (axes := [axis for axis, each in enumerate(variables) if is_smooth(each.expression)]):
            continue
        if axes[1:]:
            raise FormulaError(f"{encoder.formula.term_labels[number]} crosses smooths. For a surface, use te(x, z).")
        call = variables[axes[0]].expression
        at = term.variables[axes[0]]
        assert isinstance(call, Call)
        names = [each.column_names(full=full) for each, full in zip(variables, term.full, strict=True)]
        columns = np.moveaxis(np.array(term.columns).reshape(list(map(len, names)), order="F"), axes[0], -1)
        del names[axes[0]]
        roughness = penalties(**constant_arguments(call))
        for cell, own in zip(product(*names), columns.reshape(-1, columns.shape[-1]), strict=True):
            yield SmoothCurve(":".join([title(encoder.formula.variables[at]), *cell]), at, own, roughness)


@dataclass(frozen=True, kw_only=True)
class SmoothEstimate(Estimate):
    """Its `optimum` has the penalties in its curvature.

    Attributes
    ----------
    reference
        Each column's share of the degrees of freedom on which a curve is tested, which allow for its bias.
    information
        X'WX of the model's columns, about their means if there is an intercept.
    """

    reference: Floats
    information: Floats

    @property
    def smooth(self) -> Self:
        """Itself."""
        return self

    @property
    def curve_columns(self) -> Ints:
        """The columns of all the smooths."""
        return np.concatenate([each.columns for each in curves(self.design.encoder)])

    @property
    def guess(self) -> None:
        """Each search makes its own start."""
        return None

    def attained_by(self, columns: Ints, within: Ints | None = None) -> Attained:
        """How well other columns fit with their own smoothness. Any shape is held, so that deviances compare."""
        return solve_smooth(self.data, replace(self.spec, likelihood=self.likelihood), columns).solution.attained


def solve_smooth(data: Dataset, spec: ModelSpec, columns: Ints | None) -> Estimate:
    """Fit some columns, by default all, without any random effects, and choose each curve's smoothness."""
    design = data.design
    if spec.penalty or spec.sandwich or not spec.likelihood.has_family:
        raise LinkfitError(
            "Smooths do not go with firth=, robust errors, sampling weights or a model in parts. "
            "For a curve there, use ns(x, df = 4)."
        )
    chosen = np.arange(design.encoder.width) if columns is None else columns
    roughness = model_roughness(design.encoder, chosen)
    if not len(roughness):
        return solve_fixed(data, spec, chosen, None, None)
    penalized = np.flatnonzero(roughness.any(axis=0))
    if len(penalized) > MOST_PENALIZED or design.encoder.width > 2 * MOST_PENALIZED:
        raise DataError(
            f"With smooths the limit is {2 * MOST_PENALIZED:,} columns, and {MOST_PENALIZED:,} of their own. "
            "Lower k, or merge levels."
        )
    straight = solve_fixed(data, spec, np.setdiff1d(chosen, penalized), None, None)
    _require_regular(straight)
    used = np.union1d(straight.solution.columns, penalized)
    problem = Problem(data.rows, design.basis, used, spec.likelihood.prepared(design))
    smoothing = Smoothing(problem, penalized, roughness[:, penalized], design.nobs)
    solved, strengths = smoothing.solve(Solved(straight.solution, straight.optimum))
    return _estimate(straight, solved, penalized, strengths)


def model_roughness(encoder: Encoder, columns: Ints) -> Floats:
    """A row for each penalty of the curves among some columns: how rough each of the model's columns is."""
    rows = [np.empty((0, encoder.width))]
    for curve in curves(encoder):
        if np.isin(curve.columns, columns).any():
            rows.append(np.zeros((len(curve.roughness), encoder.width)))
            rows[-1][:, curve.columns] = curve.roughness
    return np.concatenate(rows)


def _require_regular(straight: Estimate) -> None:
    """What no penalty holds back must have a finite estimate, and leave something over."""
    solution = straight.solution
    if solution.limit:
        names = np.array(straight.names)[solution.unbounded].tolist()
        raise DataError(
            f"Separation leaves {listing(names)} no finite estimate, however smooth the curves. Merge the levels "
            "that have one outcome only, or use ns(x, df = 4), under which the limit is reported."
        )
    if solution.on_boundary or (solution.perfect and straight.likelihood.dispersion is None):
        raise DataError("Straight lines fit these rows exactly or at the edge of the link. Use the columns themselves.")


def effective_degrees(
    design: Design, columns: Ints, penalized: Ints, held: Floats, gram: Floats
) -> tuple[Floats, Floats, Floats]:
    """The `freedom`, `reference` and `information` of a fit to some columns, from the stored ones' cross-products.

    `held` has the share of each penalized coefficient that the penalties decide, and how that spreads to the others.
    """
    freedom = np.zeros(design.encoder.width)
    freedom[columns] = 1.0
    reference = freedom.copy()
    freedom[penalized] -= held.diagonal()
    reference[penalized] -= (held * held.T).sum(axis=1)
    information = gram[np.ix_(*[design.basis.positions] * 2)]
    if design.encoder.formula.intercept:
        information = information - np.outer(information[0], information[0]) / information[0, 0]
    return freedom, reference, information


def _estimate(straight: Estimate, solved: Solved, penalized: Ints, strengths: Floats) -> SmoothEstimate:
    design = straight.design
    solution, optimum = solved
    own = design.basis.positions[penalized]
    root, extra = optimum.factor.root()
    held = (root[:, own].T @ root[:, own] + np.diag(extra[own])) * strengths
    gram = optimum.gram.to_array()
    gram[own, own] -= strengths
    freedom, reference, information = effective_degrees(design, solution.columns, penalized, held, gram)
    return SmoothEstimate(
        straight.spec,
        design,
        optimum.objective.likelihood,
        replace(solution, null=straight.solution.null, objective=solution.deviance, freedom=freedom),
        Training(straight.data, optimum),
        reference=reference,
        information=information,
    )
