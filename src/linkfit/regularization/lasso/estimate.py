"""A lasso fit at one penalty, and the choice of that penalty."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from linkfit import progress
from linkfit.arrays import Floats, Ints
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.estimate import Estimate, Training, known_or_computed
from linkfit.fitting.spec import ModelSpec
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import as_glm
from linkfit.likelihoods.sweep import evaluate_on_arrays
from linkfit.matrices.build import ByRow, build_dataset, resampled
from linkfit.matrices.design import Dataset
from linkfit.matrices.request import Request, Unheld
from linkfit.parallel.blas import single_blas
from linkfit.parallel.spread import no_rows
from linkfit.penalties.elastic import ElasticPenalty
from linkfit.regularization.arguments import (
    checked_flag,
    checked_lambdas,
    checked_terms,
    free_columns,
    require_open_link,
)
from linkfit.regularization.lasso.coordinates import Roles
from linkfit.regularization.lasso.descent import MOST_NONZERO
from linkfit.regularization.lasso.folds import MOST_FOLDS, Folded, given_folds, random_folds, unfolded
from linkfit.regularization.lasso.null import check_folds, check_unpenalized, fit_null, narrowed
from linkfit.regularization.lasso.path import LassoPath, LassoTracer
from linkfit.regularization.lasso.sweeps import Sweeper
from linkfit.solvers.shape import solve_with_shape
from linkfit.solvers.solution import Solution

_SHAPE_ROUNDS = 2


class LassoTuning(NamedTuple):
    """The penalty's form, and how its strength is chosen. `folds` is a count, a column, an array's stand-in or None."""

    alpha: float
    lambdas: tuple[float, ...] | None
    folds: int | str | Unheld | None
    select: str
    unpenalized: tuple[str, ...]
    whole_terms: bool
    seed: int

    @classmethod
    def of(
        cls,
        alpha: object,
        lambdas: object,
        folds: object,
        select: str,
        unpenalized: object,
        whole_terms: object,
        seed: object,
    ) -> "LassoTuning":
        """Check a user's choices. Without a seed one is drawn, so that `update` keeps the folds."""
        from linkfit.resampling.draws import generator

        if isinstance(alpha, bool) or not (isinstance(alpha, Real) and 0 <= float(alpha) <= 1):
            raise LinkfitError(f"alpha is the lasso's share of the penalty, from 0 to 1, not {alpha!r:.40}.")
        check_choice("value of select", select, ("min", "1se"))
        grid = None if lambdas is None else tuple(np.unique(checked_lambdas(lambdas))[::-1].tolist())
        if folds is None and len(grid or ()) != 1:
            raise LinkfitError("With folds=None nothing can choose the penalty. Give one, as in lambdas=0.1.")
        if isinstance(folds, Real) and not (isinstance(folds, Integral) and 2 <= int(folds) <= MOST_FOLDS):
            raise LinkfitError(f"Give from 2 to {MOST_FOLDS:,} folds, a column or an array, not folds={folds!r}.")
        marks = int(folds) if isinstance(folds, Integral) else folds if isinstance(folds, str | None) else Unheld.ARRAY
        drawn = generator(seed).integers(2**53)
        kept = int(seed) if isinstance(seed, Integral) else int(drawn)
        together = checked_flag("whole_terms", whole_terms)
        return cls(float(alpha), grid, marks, select, checked_terms(unpenalized), together, kept)

    def best(self, path: LassoPath) -> int:
        """The place of the chosen penalty on a path."""
        return chosen_places(path)[self.select]


def chosen_places(path: LassoPath) -> dict[str, int]:
    """Where the held-out deviance is least, and the largest penalty that is within a standard error of that."""
    deviance = np.where(np.isnan(path.deviance), np.inf, path.deviance)
    least = int(deviance.argmin())
    return {"min": least, "1se": int((deviance <= deviance[least] + np.nan_to_num(path.std_error[least])).argmax())}


@dataclass(frozen=True, kw_only=True)
class LassoEstimate(Estimate):
    """A fit at one point of a path. `point` is the path of just that penalty, and `tracer` has the rows.

    `spread` has the standard deviation of each of the model's columns, and `cut` says whether the path ended early.
    """

    tuning: LassoTuning
    path: LassoPath
    point: LassoPath
    spread: Floats
    cut: bool
    tracer: LassoTracer | None

    @property
    def lam(self) -> float:
        """The penalty."""
        return float(self.point.lambdas[0])

    @property
    def chosen(self) -> bool:
        """Whether the penalty is the best of several on the path."""
        return len(self.path.lambdas) > 1 and self.lam == self.path.lambdas[self.tuning.best(self.path)]

    @property
    def free(self) -> Ints:
        """The columns that are not penalized."""
        return free_columns(self.design.encoder, self.tuning.unpenalized)

    def coefficients(self, path: LassoPath) -> Floats:
        """By penalty, set and column of the model. With a set for each outcome, the free ones add up to zero."""
        basis = self.design.basis
        coef = basis.to_model(path.slopes.stored(basis.stored))
        if coef.shape[1] > 1:
            coef[..., self.free] -= coef[..., self.free].mean(axis=1, keepdims=True)
        return coef

    def nonzero(self, path: LassoPath) -> Ints:
        """At each penalty, the number of columns besides the intercept with a coefficient that is not zero."""
        positions, coef = path.slopes
        return np.asarray(coef[..., positions != self.design.basis.intercept].any(axis=1).sum(axis=1))

    @property
    def df_effective(self) -> float:
        """The residual degrees of freedom, of which each coefficient that is not zero takes one."""
        return float(self.design.nobs * self.likelihood.responses - np.count_nonzero(self.solution.finite))

    @known_or_computed
    def dispersion(self) -> float:
        """The family's, or else Pearson's chi-square over `df_effective`."""
        spare = self.df_effective
        return self.likelihood.dispersion or (self.pearson / spare if spare > 0 else math.nan)

    @known_or_computed
    def covariance(self) -> Covariance:
        """None is valid after selection."""
        return Covariance(np.empty((0, self.index.size)), np.full(self.index.size, np.nan))

    def at(self, lam: float) -> "LassoEstimate":
        """The fit at another penalty."""
        lambdas = checked_lambdas([lam])
        tracer = self.tracer or no_rows()
        if len(places := np.flatnonzero(self.path.lambdas == lam)):
            point = self.path.at(int(places[0]))
        else:
            point = _traced(tracer, self.data, lambdas, [])
        return _estimate(tracer, self.data, self.spec, self.tuning, self.path, point, cut=self.cut)

    def with_rows(self, request: Request) -> "LassoEstimate":
        """The fit at this penalty, made again from its data. The path and its criteria stay as they are."""
        data = build_dataset(request, self.likelihood.response_type, wide=True)
        again = self._on(data)
        same_columns = np.array_equal(data.design.basis.positions, self.design.basis.positions)
        return replace(again, path=self.path, point=self.point, cut=self.cut) if same_columns else again

    def refit(
        self,
        *,
        columns: Ints | None = None,
        counts: ByRow | None = None,
        y: ByRow | None = None,
        hold_shape: bool = True,
    ) -> "LassoEstimate":
        """The fit of repeated rows or of another response at this penalty, with the scaling learned again."""
        if columns is not None:
            raise LinkfitError("A lasso fit chooses among all of its columns. Use update() for others.")
        return self._on(resampled(self.data, self.likelihood.response_type, counts, y))

    def _on(self, data: Dataset) -> "LassoEstimate":
        tracer = _tracer(data, unfolded(data.rows), self.likelihood.prepared(data.design), self.tuning)
        point = _traced(tracer, data, self.point.lambdas, [])
        return _estimate(tracer, data, self.spec, self.tuning, point, point, cut=False)


def fit_lasso(request: Request, spec: ModelSpec, tuning: LassoTuning) -> LassoEstimate:
    """Trace the path, cross-validate it, and fit at the chosen penalty."""
    with progress.activity("Tracing the lasso's path"):
        data = build_dataset(request, spec.likelihood.response_type, wide=True)
        likelihood = spec.likelihood.prepared(data.design)
        if likelihood.has_family:
            require_open_link(as_glm(likelihood), "The lasso")
        with single_blas():
            tracer = _tracer(data, _folded(data, likelihood, tuning), likelihood, tuning)
            if likelihood.shape_search(data.rows):
                tracer = _with_shape(tracer, data, likelihood, tuning)
            folds = _checked_folds(tracer, tuning)
            if tuning.lambdas is None:
                lambdas = tracer.default_lambdas()
                path = tracer.trace(lambdas, folds)[0]
            else:
                path = _traced(tracer, data, lambdas := np.array(tuning.lambdas), folds)
            if len(lambdas) > 1 and not np.isfinite(path.deviance).any():
                raise LinkfitError("At every lambda some held-out row has no valid prediction. Use link='log'.")
            point = path.at(tuning.best(path))
            return _estimate(tracer, data, spec, tuning, path, point, cut=len(path.lambdas) < len(lambdas))


def _folded(data: Dataset, likelihood: Likelihood, tuning: LassoTuning) -> Folded:
    if tuning.folds is None:
        return unfolded(data.rows)
    if isinstance(tuning.folds, int):
        return random_folds(data, tuning.folds, tuning.seed, stratified=likelihood.separable is not None)
    return given_folds(data)


def _tracer(data: Dataset, folded: Folded, likelihood: Likelihood, tuning: LassoTuning) -> LassoTracer:
    design = data.design
    free = free_columns(design.encoder, tuning.unpenalized)
    null, likelihood = fit_null(data.rows, design, likelihood, free)
    roles = Roles.of(design, free, len(likelihood.outcomes) or 1, whole_terms=tuning.whole_terms)
    swept = likelihood if likelihood.exact else likelihood.with_observed_curvature()
    return LassoTracer(Sweeper(folded, design, swept), roles, tuning.alpha, null, likelihood)


def _checked_folds(tracer: LassoTracer, tuning: LassoTuning) -> list[int]:
    if tuning.folds is None:
        return []
    if len(folds := tracer.folds) < 2:
        raise LinkfitError("Too few rows to cross-validate. Give folds=None and one penalty as lambdas=.")
    design = tracer.sweeper.design
    check_folds(
        tracer.sweeper.folded, design, tracer.likelihood, free_columns(design.encoder, tuning.unpenalized), folds
    )
    return folds


def _traced(tracer: LassoTracer, data: Dataset, lambdas: Floats, folds: list[int]) -> LassoPath:
    """The path of a user's penalties, all of which must be reached."""
    if not lambdas.all():
        check_unpenalized(data.rows, data.design, tracer.likelihood)
    path = tracer.trace(lambdas, folds)[0]
    if len(path.lambdas) < len(lambdas):
        raise LinkfitError(
            f"At lambda = {lambdas[len(path.lambdas)]:.4g} over {MOST_NONZERO:,} coefficients would not be zero, which "
            "is the limit. Use larger lambdas or a larger alpha."
        )
    return path


def _with_shape(tracer: LassoTracer, data: Dataset, unknown: Likelihood, tuning: LassoTuning) -> LassoTracer:
    """Estimate theta or a power from held-out predictions, as a fit to its own rows would understate the variance."""
    if not (folds := _checked_folds(tracer, tuning)):
        raise LinkfitError(
            "Theta or a Tweedie power is estimated on held-out rows. Give folds=, or give the value, "
            "as in family=lk.NegativeBinomial(theta=2) or family=lk.Tweedie(power=1.5)."
        )
    for _ in range(_SHAPE_ROUNDS):
        path, fits = tracer.trace(tracer.default_lambdas()[::4], folds)
        best = chosen_places(path)["min"]
        predicted = tracer.sweeper.with_predictions({fold: fit.at(slice(best, best + 1)) for fold, fit in fits.items()})
        intercept = np.arange(data.design.encoder.formula.intercept)
        found = solve_with_shape(narrowed(predicted.rows, data.design, unknown, intercept)).optimum.objective.likelihood
        tracer = _tracer(data, tracer.sweeper.folded, found, tuning)
    return tracer


def _estimate(
    tracer: LassoTracer,
    data: Dataset,
    spec: ModelSpec,
    tuning: LassoTuning,
    path: LassoPath,
    point: LassoPath,
    *,
    cut: bool,
) -> LassoEstimate:
    design, likelihood = data.design, tracer.likelihood
    index = likelihood.index(design.basis)
    coef = point.slopes.working.stored(design.basis.stored).ravel()
    deviance = max(evaluate_on_arrays(data.rows, likelihood, index, coef, False).value, 0.0)
    columns = np.arange(design.encoder.width)
    solution = Solution(
        index,
        columns=columns,
        places=index.places(columns),
        null=None,
        coef=coef,
        finite=index.to_model(coef),
        limit=None,
        deviance=deviance,
        objective=math.nan,
        noise=0.0,
        steps=0,
        on_boundary=0,
    )
    return LassoEstimate(
        replace(spec, penalty=ElasticPenalty(float(point.lambdas[0]), tuning.alpha)),
        design,
        likelihood,
        solution,
        Training(data, None),
        tuning=tuning,
        path=path,
        point=point,
        spread=tracer.whole.spread[design.basis.positions],
        cut=cut,
        tracer=tracer,
    )
