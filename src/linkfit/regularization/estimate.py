"""A ridge fit at one penalty, and the choice of that penalty."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit import progress
from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError, LinkfitError, LinkfitWarning, check_choice, warn
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.estimate import Estimate, Training, known_or_computed
from linkfit.fitting.spec import ModelSpec
from linkfit.likelihoods.glm import Glm, as_glm
from linkfit.matrices.build import ByRow, build_dataset, resampled
from linkfit.matrices.design import Dataset
from linkfit.matrices.request import Request
from linkfit.parallel.blas import single_blas
from linkfit.parallel.spread import no_rows
from linkfit.regularization.arguments import (
    checked_flag,
    checked_lambdas,
    checked_terms,
    free_columns,
    require_open_link,
)
from linkfit.regularization.path import RidgePath, Tracer, prepare
from linkfit.regularization.remote import remote_values
from linkfit.regularization.spectrum import Components, Scaling, Spectrum
from linkfit.solvers.problem import Guess
from linkfit.solvers.solve import solved_at

_COARSE = 41
_FINE = 9
_ZOOMS = 2
_NEGLIGIBLE_DF = 0.01


class Tuning(NamedTuple):
    """How the penalty is chosen: among which values, if not all, by which criterion, on which scale and terms."""

    lambdas: tuple[float, ...] | None
    select: str
    standardize: bool
    unpenalized: tuple[str, ...] = ()

    @classmethod
    def of(cls, lambdas: object, select: str, standardize: object, unpenalized: object = None) -> "Tuning":
        """Check a user's choices."""
        check_choice("value of select", select, ("loocv", "gcv"))
        grid = None if lambdas is None else tuple(checked_lambdas(lambdas).tolist())
        return cls(grid, select, checked_flag("standardize", standardize), checked_terms(unpenalized))


@dataclass(frozen=True, kw_only=True)
class RidgeEstimate(Estimate):
    """A fit at one point of a path. `point` is the path of just that penalty, and `tracer` has the rows."""

    tuning: Tuning
    path: RidgePath
    point: RidgePath
    scaling: Scaling
    tracer: Tracer | None

    @property
    def lam(self) -> float:
        """The penalty."""
        return float(self.point.lambdas[0])

    @property
    def _tracer(self) -> Tracer:
        return self.tracer or no_rows()

    @property
    def chosen(self) -> bool:
        """Whether the penalty is the best of several on the path."""
        lambdas = self.path.lambdas
        return bool(np.ptp(lambdas) and self.lam == lambdas[_best(self.path, self.design.nobs, self.tuning.select)])

    @property
    def df_effective(self) -> float:
        """The residual degrees of freedom: the rows less the trace of the hat matrix."""
        return self.design.nobs - self.design.encoder.formula.intercept - float(self.point.df[0])

    @property
    def remote(self) -> LinkfitWarning | None:
        """A warning of any values so far out that they decide the fit."""
        return _remote(self._tracer)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The components at this fit's weights."""
        return self._tracer.spectrum_at(self.solution.coef)

    @known_or_computed
    def components(self) -> Components:
        """What the bias and the variance follow from."""
        return self.spectrum

    @property
    def _shares(self) -> Floats:
        """How much of each component the penalty leaves."""
        return self.components.values / (self.components.values + self.lam)

    @cached_property
    def least_squares(self) -> RidgePath | None:
        """The least-squares fit, if there is one and it leaves some error."""
        spare = self.design.nobs - len(self.solution.columns)
        return self._tracer.trace(np.zeros(1)) if self.linear and self._tracer.full_rank and spare > 0 else None

    @known_or_computed
    def dispersion(self) -> float:
        """The family's, or that of least squares, which no shrinkage inflates, or else this fit's own."""
        if self.family.dispersion is not None:
            return self.family.dispersion
        if self.least_squares:
            return float(self.least_squares.deviance[0]) / (self.design.nobs - len(self.solution.columns))
        spare = self.df_effective - float(self._shares @ (1 - self._shares))
        return self.pearson / spare if spare > 0 else math.nan

    @known_or_computed
    def covariance(self) -> Covariance:
        """The covariance of the estimator, which says nothing of its bias."""
        spectrum = self.spectrum
        root = np.vstack(
            [spectrum.level, spectrum.forms * (np.sqrt(spectrum.values) / (spectrum.values + self.lam))[:, None]]
        )
        return Covariance(root, np.zeros(root.shape[1])).scaled(self.dispersion)

    @known_or_computed
    def classical(self) -> dict[str, float]:
        """The penalties of Hoerl, Kennard and Baldwin and of Lawless and Wang, as MASS modifies them."""
        # Both have the number of penalized slopes less two as a factor, which would make them negative for one.
        if not self.least_squares or len(self.scaling.columns) < 2:
            return {"hkb": math.nan, "lw": math.nan}
        spectrum, scaling = self._tracer.spectrum, self.scaling
        slopes = self.least_squares.coef[0, scaling.positions] * scaling.scales
        explained = spectrum.values @ np.square(spectrum.vectors @ slopes)
        top = (len(slopes) - 2) * self.dispersion
        with np.errstate(all="ignore"):
            return {"hkb": float(top / (slopes @ slopes)), "lw": float(top * self.design.moments.weight / explained)}

    def at(self, lam: float) -> "RidgeEstimate":
        """The fit at another penalty."""
        return _estimate(self._tracer, self.spec, self.tuning, self.path, self._tracer.trace(checked_lambdas([lam])))

    def refit(
        self,
        *,
        columns: Ints | None = None,
        counts: ByRow | None = None,
        y: ByRow | None = None,
        hold_shape: bool = True,
    ) -> "RidgeEstimate":
        """The fit of repeated rows or of another response at this penalty, with the scaling learned again."""
        if columns is not None:
            raise LinkfitError("A ridge fit has all of its columns. Use update() for others.")
        data = resampled(self.data, self.likelihood.response_type, counts, y)
        tracer = _prepared(data, self.glm.prepared(data.design), self.tuning)
        point = tracer.trace(self.point.lambdas)
        return _estimate(tracer, self.spec, self.tuning, point, point)

    def bias(self, truth: Floats) -> Floats:
        """The expected estimates less the true coefficients. For a GLM, to first order."""
        spectrum, scaling = self.components, self.scaling
        slopes = truth[scaling.columns]
        kept = (self._shares * (spectrum.vectors @ (slopes * scaling.scales))) @ spectrum.vectors
        change = np.zeros(self.index.size)
        change[scaling.positions] = kept / scaling.scales - slopes
        change[scaling.free_positions] = -spectrum.means @ change[scaling.positions]
        return np.where(np.isnan(self.solution.estimates), np.nan, self.solution.basis.to_model(change))

    def unpenalized_variance(self) -> float:
        """The total variance of the scaled slopes with no penalty, which is infinite if they are collinear."""
        values = self.components.values
        return self.dispersion * float((1 / values).sum()) if len(values) == len(self.scaling.columns) else math.inf

    def tradeoff(self, penalties: Floats) -> pd.DataFrame:
        """The total variance and squared bias of the scaled slopes, taking this fit's slopes as the true ones."""
        spectrum, scaling = self.components, self.scaling
        lambdas = penalties[:, None]
        truth = spectrum.vectors @ (self.solution.coef[scaling.positions] * scaling.scales)
        variance = self.dispersion * (spectrum.values / np.square(spectrum.values + lambdas)).sum(axis=1)
        squared = np.square(truth * lambdas / (spectrum.values + lambdas)).sum(axis=1)
        return pd.DataFrame({"variance": variance, "squared_bias": squared}, index=penalties)


def lambda_index(path: RidgePath) -> pd.Index:
    """The penalties of a path, as an index."""
    return pd.Index(path.lambdas, name="lambda")


def criteria(path: RidgePath, nobs: int) -> Mapping[str, Floats]:
    """The criteria at each penalty. GCV is that of MASS, which does not count the intercept."""
    return {"loocv": path.loocv, "gcv": path.deviance / np.square(nobs - path.df), "df": path.df}


def fit_ridge(request: Request, spec: ModelSpec, tuning: Tuning) -> RidgeEstimate:
    """Trace the path, and fit at the penalty that the criterion likes best."""
    lambdas = None if tuning.lambdas is None else np.array(tuning.lambdas)
    data = build_dataset(request, spec.likelihood.response_type)
    design = data.design
    glm = as_glm(spec.likelihood).prepared(design)
    if glm.shape_search(data.rows):
        raise LinkfitError(
            "Ridge cannot estimate a Tweedie power or theta. "
            "Give it, as in family=lk.Tweedie(power=1.5) or family=lk.NegativeBinomial(theta=2)."
        )
    require_open_link(glm, "Ridge")
    with single_blas(), progress.activity("Tracing the ridge path"):
        tracer = _prepared(data, glm, tuning)
        if remote := _remote(tracer):
            warn(remote)
        path = _searched(tracer, tuning.select) if lambdas is None else tracer.trace(lambdas)
    if np.ptp(path.lambdas) and np.isnan(criteria(path, design.nobs)[tuning.select]).all():
        raise LinkfitError(
            "At every lambda some row has no valid prediction from the others, so loocv cannot choose one. "
            "Use select='gcv', or for positive responses link='log'."
        )
    best = _best(path, design.nobs, tuning.select)
    return _estimate(tracer, spec, tuning, path, RidgePath(*(part[best : best + 1] for part in path)))


def _prepared(data: Dataset, glm: Glm, tuning: Tuning) -> Tracer:
    return prepare(data, glm, free_columns(data.design.encoder, tuning.unpenalized), standardize=tuning.standardize)


def _remote(tracer: Tracer) -> LinkfitWarning | None:
    return remote_values(tracer.data, tracer.glm, tracer.null, tracer.scaling.fitted, tracer.gram)


def _best(path: RidgePath, nobs: int, select: str) -> int:
    scores = criteria(path, nobs)[select]
    return int(np.argmin(np.where(np.isnan(scores), np.inf, scores)))


def _searched(tracer: Tracer, select: str) -> RidgePath:
    """A path over all penalties that make a difference, with the best one found by zooming in on its logarithm."""
    nobs = tracer.design.nobs
    path = near = _coarse_path(tracer, select)
    for zoom in range(_ZOOMS + 1):
        if not 0 < (best := _best(near, nobs, select)) < len(near.lambdas) - 1 or not near.lambdas[best - 1]:
            return path
        if zoom < _ZOOMS:
            near = tracer.trace(np.geomspace(near.lambdas[best - 1], near.lambdas[best + 1], _FINE))
    # The last step is to the vertex of the parabola through the best three.
    below, at, above = criteria(near, nobs)[select][best - 1 : best + 2]
    vertex = np.nan_to_num((below - above) / (2 * (below - 2 * at + above) or math.inf))
    return _merged(path, tracer.trace(near.lambdas[[best]] * (near.lambdas[1] / near.lambdas[0]) ** vertex))


def _coarse_path(tracer: Tracer, select: str) -> RidgePath:
    """From a penalty that shrinks next to nothing, or from none if that may be best, to one that leaves nothing."""
    nobs = tracer.design.nobs
    highest = 1e4 * tracer.spectrum.values.max()
    path = tracer.trace(np.geomspace(_negligible(tracer.spectrum, nobs), highest, _COARSE))
    # A GLM's weights change along the path. A far-out row may lose all of its own, and the other rows' say is small.
    still_shrunk = tracer.scaling.slopes - path.df[0] > _NEGLIGIBLE_DF
    if not tracer.full_rank or not (still_shrunk or _best(path, nobs, select) == 0):
        return path
    try:
        unpenalized = tracer.trace(np.zeros(1))
    except ConvergenceError:
        return path  # The data are separated.
    if still_shrunk:
        lowest = _negligible(tracer.spectrum_at(unpenalized.coef[0]), nobs)
        path = tracer.trace(np.geomspace(lowest, highest, 2 * _COARSE))
    return _merged(path, unpenalized) if _best(path, nobs, select) == 0 else path


def _negligible(spectrum: Spectrum, nobs: int) -> float:
    """A penalty that changes no slope by more than a sliver of its error, unless rounding would swamp one so small."""
    return float(spectrum.values.min() * max(1e-4 / math.sqrt(nobs), 1e-9 / spectrum.clearance))


def _merged(one: RidgePath, other: RidgePath) -> RidgePath:
    order = np.unique(np.append(one.lambdas, other.lambdas), return_index=True)[1]
    return RidgePath(*(np.concatenate(parts)[order] for parts in zip(one, other, strict=True)))


def _estimate(tracer: Tracer, spec: ModelSpec, tuning: Tuning, path: RidgePath, point: RidgePath) -> RidgeEstimate:
    problem = tracer.problem(float(point.lambdas[0]))
    with single_blas():
        solution, optimum = solved_at(problem, Guess(point.coef[0], tracer.gram))
    return RidgeEstimate(
        replace(spec, penalty=problem.penalty),
        tracer.design,
        tracer.glm,
        solution,
        Training(tracer.data, optimum),
        tuning=tuning,
        path=path,
        point=point,
        scaling=tracer.scaling,
        tracer=tracer,
    )
