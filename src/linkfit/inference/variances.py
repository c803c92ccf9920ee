"""The standard deviations and correlations of random effects, and their profile intervals."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError, LinkfitWarning, listing, warn
from linkfit.fitting.mixed.estimate import Maximized, MixedEstimate
from linkfit.inference.distributions import check_level
from linkfit.parallel.blas import single_blas
from linkfit.solvers.mixed.criterion import Triangles
from linkfit.solvers.mixed.maximum import ROOT_SCALE
from linkfit.solvers.mixed.search import Probe, minimize

RESIDUAL = "Residual"
_Point = tuple[list[Floats], Floats]


class Component(NamedTuple):
    """The standard deviation of one column of a factor, the correlation of two, or with no factor the residual's."""

    factor: int | None
    columns: tuple[int, ...] = ()

    def label(self, estimate: MixedEstimate) -> tuple[str, str]:
        """Its group and its name."""
        if self.factor is None:
            return RESIDUAL, "sd"
        factor = estimate.factors[self.factor]
        names = ", ".join(factor.columns[at] for at in self.columns).replace("(Intercept)", "Intercept")
        return factor.name, f"{'sd' if len(self.columns) == 1 else 'cor'}({names})"

    def value(self, estimate: MixedEstimate) -> float:
        """Its estimate. A correlation with an effect that does not vary is NaN."""
        if self.factor is None:
            return math.sqrt(estimate.dispersion)
        rows = estimate.groups[self.factor].root[list(self.columns)]
        lengths = np.linalg.norm(rows, axis=1)
        if len(rows) == 1:
            return float(lengths[0])
        return round(float(rows[0] @ rows[1] / lengths.prod()), 14) if lengths.all() else math.nan


def components(estimate: MixedEstimate) -> Iterator[Component]:
    """All of a model's, factor by factor."""
    for at, factor in enumerate(estimate.factors):
        yield from (Component(at, (column,)) for column in range(len(factor.columns)))
        yield from (Component(at, tuple(pair)) for pair in np.argwhere(np.triu(factor.mask, 1)).tolist())
    if estimate.linear:
        yield Component(None)


def variance_table(estimate: MixedEstimate, level: float | None) -> pd.DataFrame:
    """Each component's `estimate`, and at a `level` its limits, which are those of the full likelihood."""
    found = list(components(estimate))
    index = pd.MultiIndex.from_tuples([each.label(estimate) for each in found], names=["group", "parameter"])
    table = pd.DataFrame({"estimate": [each.value(estimate) for each in found]}, index)
    if level is None:
        return table
    check_level(level)
    estimate.require_rows()
    with single_blas():
        limits = [_limits(estimate.by_likelihood, each, level) for each in progress.track(found, "Profiling")]
    table[["lower", "upper"]] = limits
    if (failed := table[["lower", "upper"]].isna().any(axis=1)).any():
        warn(
            LinkfitWarning(f"The profile of {listing(map(' '.join, index[failed]))} did not converge. Use bootstrap().")
        )
    if estimate.reml and (outside := (table.estimate < table.lower) | (table.estimate > table.upper)).any():
        warn(
            LinkfitWarning(
                f"The limits of {listing(map(' '.join, index[outside]))} leave out the REML estimate. They are those "
                "of the full likelihood, which many fixed effects make too small. Use bootstrap()."
            )
        )
    return table


def _limits(estimate: MixedEstimate, component: Component, level: float) -> tuple[float, float]:
    held = _Held.of(estimate, component)
    least = held.maximized.best.point.value
    reach = math.sqrt(special.chdtri(1, 1 - level))

    @cache
    def excess(value: float) -> float:
        return math.sqrt(max(held.minimum(value) - least, 0.0)) - reach

    centre = float(np.nan_to_num(component.value(estimate)))
    if len(component.columns) == 2:
        lower, upper = (_crossing(excess, centre, _correlations(centre, end), end) for end in (-1.0, 1.0))
        return lower, upper
    if component.factor is None:
        below, size = [centre * 0.7**power for power in range(1, 40)], centre
    else:
        below, size = [centre / 2, 0.0], max(centre, ROOT_SCALE * held.unit)
    above = [size * 1.5**power for power in range(1, 25)]
    return _crossing(excess, centre, below, 0.0), _crossing(excess, centre, above, math.inf)


def _correlations(centre: float, end: float) -> list[float]:
    """Steps towards an end on Fisher's scale, as a far origin crowds a whole interval against -1 or 1."""
    steps = (1, 2, 4) if abs(centre) < 1 else ()
    return [*(math.tanh(math.atanh(centre) + end * step) for step in steps), end]


def _crossing(excess: Callable[[float], float], inside: float, trials: list[float], end: float) -> float:
    """Where a function first turns positive along some values, or else the end of their range."""
    with suppress(ConvergenceError):
        for trial in trials:
            if excess(trial) > 0:
                return float(optimize.brentq(excess, inside, trial, xtol=1e-6 * abs(trial - inside)))
            inside = trial
        return end
    return math.nan


@dataclass(frozen=True)
class _Held:
    """A criterion in parameters of which one is a component.

    The component's factor has that one's effects first, where a triangular root shows it. The others stay whitened.

    Attributes
    ----------
    place, into
        That factor's place in the criterion, and what turns such a root into the criterion's.
    unit
        The size of a standard deviation whose effect on a row is that of the residual.
    residual
        The residual standard deviation when the criterion's log-variance is 0, if there is one.
    """

    maximized: Maximized
    component: Component
    layout: Triangles
    start: Floats
    place: int
    into: Floats
    unit: float
    residual: float | None

    @classmethod
    def of(cls, estimate: MixedEstimate, component: Component) -> "_Held":
        maximized = estimate.maximized
        assert maximized
        roots, others = maximized.layout.unpacked(maximized.best.point.x)
        variance = maximized.best.point.found.dispersion
        others = np.array([math.log(variance)]) if estimate.linear else others
        place = 0 if component.factor is None else list(maximized.order).index(component.factor)
        order = list(dict.fromkeys([*component.columns, *range(len(roots[place]))]))
        # A column's effect is a combination of the whitened ones.
        combinations = maximized.whitenings[place][:, order]
        sizes = np.linalg.norm(combinations, axis=0)
        basis = np.linalg.qr(combinations)[0]
        shown = len(component.columns)
        basis[:, :shown] = (combinations / sizes)[:, :shown]
        into = np.linalg.inv(basis.T)
        own = np.linalg.solve(into, roots[place])
        masks = list(maximized.layout.masks)
        masks[place] = masks[place][np.ix_(order, order)]
        # Off zero, where the gradient vanishes. By QR, as the squares of two nearly equal effects lose their gap.
        lower = np.linalg.qr(np.vstack([own.T, 1e-3 * basis]))[1].T
        roots[place] = lower * np.sign(lower.diagonal())
        layout = Triangles(masks)
        residual = math.sqrt(estimate.dispersion / variance) if estimate.linear else None
        unit = math.sqrt(variance) * sizes[0]
        return cls(maximized, component, layout, layout.packed(roots, others), place, into, unit, residual)

    @property
    def _first(self) -> int:
        """Where the factor's root starts among the parameters."""
        return Triangles(self.layout.masks[: self.place]).size

    @property
    def _taken(self) -> int:
        """The parameter that the component replaces."""
        return len(self.start) - 1 if self.component.factor is None else self._first + len(self.component.columns) - 1

    def _point(self, value: float, free: Floats) -> _Point:
        roots, others = self.layout.unpacked(np.insert(free, self._taken, 0.0))
        own = roots[self.place]
        if self.component.factor is None:
            assert self.residual
            others = np.array([2 * math.log(value / self.residual)])
        elif len(self.component.columns) == 1:
            fall = self.start[-1] - others[-1] if self.residual else 0.0
            own[0, 0] = value / self.unit * math.exp(fall / 2)
        else:
            # Squares, as a change of sign would turn the correlation round.
            own[0, 0] **= 2
            own[1, :2] = own[1, 1] ** 2 * np.array([value, math.sqrt(1 - value**2)])
        roots[self.place] = self.into @ own
        return roots, others

    def minimum(self, value: float) -> float:
        """The least criterion with the component at a value."""

        def flat(roots: list[Floats], others: Floats) -> Floats:
            return np.concatenate([*(each.ravel() for each in roots), others])

        def function(free: Floats) -> Probe[None] | None:
            with suppress(FloatingPointError, OverflowError, np.linalg.LinAlgError), np.errstate(all="ignore"):
                found = self.maximized.criterion(*self._point(value, free))
                moves = (flat(*self._point(value, free + h)) - flat(*self._point(value, free - h)) for h in steps)
                gradient = np.array([move @ flat(list(found.slopes), found.gradient) for move in moves]) / 2e-5
                return Probe(free, found.value, gradient, None) if np.isfinite([found.value, *gradient]).all() else None
            return None

        start = self.start.copy()
        if len(self.component.columns) == 2:
            first, second, third = start[self._first :][:3]
            start[[self._first, self._first + 2]] = np.sqrt([first, math.hypot(second, third)])
        start = np.delete(start, self._taken)
        steps = 1e-5 * np.eye(len(start))
        scales = np.where(np.arange(len(start)) < self.layout.size - (self.component.factor is not None), ROOT_SCALE, 1)
        return minimize(function, start, scales, tolerance=1e-6).point.value
