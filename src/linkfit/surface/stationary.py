"""How well the data place the stationary point of a surface."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.inference.distributions import check_level, critical
from linkfit.inference.effects import row_forms
from linkfit.inference.forms import degrees_of_freedom, wald
from linkfit.inference.result import TestResult
from linkfit.surface.analysis import refuse_mixture
from linkfit.surface.canonical import canonical
from linkfit.surface.coding import as_numbers
from linkfit.surface.surface import Surface


@dataclass(frozen=True, repr=False, eq=False)
class StationaryRegion:
    """Box and Hunter's confidence region: the points at which the true slopes may all be zero.

    Attributes
    ----------
    level : float
        Its coverage, which is exact.
    intervals : pandas.DataFrame
        For each factor in natural units, the estimate with a `std_error`, `lower` and `upper` by the delta method.
        They hold only if the curvature is well determined, whereas the region itself can be unbounded.
    """

    _surface: Surface
    level: float
    intervals: pd.DataFrame

    def test(self, point: "dict[str, float] | pd.Series[float]") -> TestResult:
        """Test that a point is the stationary one.

        Parameters
        ----------
        point : dict or Series
            A value for each factor, in natural units.
        """
        surface = self._surface
        given = dict(point) if isinstance(point, dict | pd.Series) else {}
        natural = as_numbers([given.get(name) for name in surface.factors])
        if not (natural.size and np.isfinite(natural).all()):
            raise LinkfitError(
                f"The point needs a number for each factor, as in {dict.fromkeys(surface.factors, 1.0)}."
            )
        slopes = surface.gradient_forms(surface.encode(natural))
        return wald(surface.estimate, "Test that the surface is stationary here", slopes)

    def __contains__(self, point: "dict[str, float] | pd.Series[float]") -> bool:
        return self.test(point).p_value >= 1 - self.level

    def __repr__(self) -> str:
        return f"{self.level:.0%} confidence region of the stationary point. Approximate intervals:\n{self.intervals}"


def stationary_region(surface: Surface, level: float) -> StationaryRegion:
    """The confidence region of the stationary point."""
    if surface.mixture:
        refuse_mixture(surface, "the confidence region of the stationary point")
    found = canonical(surface)
    estimate = surface.estimate
    check_level(level)
    if not estimate.df_dispersion:
        raise LinkfitError("There are no residual degrees of freedom, so no confidence region. Add runs.")
    point = np.asarray(found.point_coded, dtype=np.float64)
    hessian = 2 * surface.quadratic.square
    errors = np.full(len(point), np.inf)
    df = estimate.df_dispersion
    if np.linalg.cond(hessian) < 1e10 and not np.isnan(point).any():
        _, linear, square = surface.parts
        # By the delta method, the point moves as these combinations of the coefficients do.
        rows = np.linalg.solve(hessian, linear + 2 * np.tensordot(point, square, 1))
        shifts = row_forms(estimate, rows.astype(np.float64))
        errors = shifts.errors
        df = float(degrees_of_freedom(estimate, shifts).min())
    reach = critical(level, df)
    errors = errors * [coding.half for coding in surface.codings.values()]
    ends = {"lower": found.point - reach * errors, "upper": found.point + reach * errors}
    return StationaryRegion(surface, level, pd.DataFrame({"estimate": found.point, "std_error": errors, **ends}))


def p_values(surface: Surface, points: Floats) -> Floats:
    """The region's test at many coded points at once, for drawing it. It is NaN where there is no such test."""
    _, linear, square = surface.parts
    size = len(linear)
    df = surface.estimate.df_dispersion
    if (surface.estimate.df_coefficients != df).any():
        # With clusters, each point's test has degrees of freedom of its own.
        return np.full(points.shape[:-1], np.nan)
    # The slopes are linear in the point, and so is the root of their covariance.
    values, root, _ = row_forms(surface.estimate, np.vstack([linear, *(2 * square)]))
    padded = np.concatenate([np.ones((*points.shape[:-1], 1)), points], axis=-1)
    slopes = padded @ values.reshape(size + 1, size)
    products = (root @ root.T).reshape(size + 1, size, size + 1, size)
    covariance = np.einsum("...a,aibj,...b->...ij", padded, products, padded)
    if not (np.isfinite(covariance).all() and (np.linalg.det(covariance) > 0).all()):
        return np.full(points.shape[:-1], np.nan)
    statistic = np.vecdot(slopes, np.linalg.solve(covariance, slopes[..., None])[..., 0])
    return np.asarray(fdtrc(size, df, statistic / size) if np.isfinite(df) else chdtrc(size, statistic))
