"""Box and Cox's profile likelihood of a power of the response, from the fit's own factor of X'WX."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from linkfit.arrays import Floats
from linkfit.diagnostics.verdict import update
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Name, spell
from linkfit.inference.distributions import critical, f_tail
from linkfit.linalg.rows import Block

_REACH = 5.0
_ROUND = (-2.0, -1.0, -0.5, 0.0, 0.5, 2.0)
_SPELLINGS = {-1.0: "1/{}", -0.5: "1/sqrt({})", 0.0: "log({})", 0.5: "sqrt({})"}


@dataclass(frozen=True)
class PowerProfile:
    """The log-likelihood of each power up to `reach` either side of 0, less a constant.

    The response is divided by its geometric mean, `centre`. That makes the Jacobian 1, and removes its scale.
    """

    estimate: Estimate
    centre: float
    reach: float

    def __call__(self, power: float) -> float:
        """The log-likelihood of one power."""

        def transformed(block: Block) -> Floats:
            return np.asarray(special.boxcox(block.y / self.centre, power), np.float64)

        squares = _residual_squares(self.estimate, transformed)
        return -self.estimate.design.nobs / 2 * math.log(max(squares, 1e-300))


class BestPower(NamedTuple):
    """The best power, its log-likelihood, its interval, and the power to use, which is 1 for no change."""

    profile: PowerProfile
    power: float
    peak: float
    lower: float
    upper: float
    level: float
    recommended: float
    reason: str

    @property
    def verdict(self) -> str:
        """The result in words."""
        name = self.profile.estimate.design.response.name
        reach = self.profile.reach
        # Enough decimals to tell the ends apart.
        digits = int(np.clip(1 - np.log10(max(self.upper - self.lower, 1e-9)), 2, 6))
        power = f"{self.power:g} or beyond" if abs(self.power) == reach else f"{self.power:z.{digits}f}"
        lower = f"{self.lower:z.{digits}f}" if math.isfinite(self.lower) else f"below {-reach:g}"
        upper = f"{self.upper:z.{digits}f}" if math.isfinite(self.upper) else f"above {reach:g}"
        interval = f"{100 * self.level:g}% interval from {lower} to {upper}"
        return f"The best power of {name} is {power}, with a {interval}. {self.reason}"

    @property
    def step(self) -> str | None:
        """The code that fits the recommended power."""
        if self.recommended == 1:
            return None
        estimate = self.profile.estimate
        response = spell_power(spell(estimate.design.response.expression), self.recommended)
        return f"fit.{update(estimate, f'{response} ~ .').call}"


def _residual_squares(estimate: Estimate, response: Callable[[Block], Floats]) -> float:
    """Those of another response. A second sweep forms the residuals, as a difference of sums would cancel."""
    rows = estimate.rows
    coef = estimate.optimum.factor.solve(rows.sum(lambda block: block.x.back(block.weighted(response(block)))))
    return rows.sum(lambda block: block.total(np.square(response(block) - block.x.times(coef))))


def _refuse_unsuited(estimate: Estimate) -> None:
    name = estimate.design.response.name
    rows = estimate.rows
    if not isinstance(estimate.design.response.expression, Name):
        raise LinkfitError(
            f"The response {name} is already transformed. Call box_cox() on the fit of the plain column, "
            "or make a column of this."
        )
    if rows.sum(lambda block: int(block.offset is not None)):
        raise LinkfitError("An offset is in the response's units, which a power changes. Fit it as a term instead.")
    if estimate.spec.sandwich:
        raise LinkfitError(
            "The likelihood of a power assumes independent rows of equal variance, which robust errors do not. "
            "Call box_cox() on the plain fit."
        )
    if estimate.df_residual < 2:
        raise LinkfitError(
            f"The fit is {'all but ' * estimate.df_residual}saturated, so its residuals cannot tell one power from "
            "another. That takes 2 residual degrees of freedom: drop the smallest terms, or add runs."
        )
    if not estimate.design.encoder.formula.intercept:
        weight = rows.sum(lambda block: block.total(np.ones(len(block.y))))
        if _residual_squares(estimate, lambda block: np.ones(len(block.y))) > 1e-6 * weight:
            raise LinkfitError("A power moves the response's origin, so box_cox() needs an intercept. Add one.")


def _profile(estimate: Estimate) -> PowerProfile:
    _refuse_unsuited(estimate)
    name = estimate.design.response.name
    extents = np.array([*estimate.rows.each(lambda block: (block.y.min(), block.y.max()))])
    least, most = float(extents.min()), float(extents.max())
    if least <= 0:
        raise LinkfitError(
            f"Powers need a positive response, and the least {name} is {least:g}. "
            "Fit a column with a constant added, or another family with lk.glm."
        )
    if least == most:
        raise LinkfitError(f"{name} is the same in every row, so all powers fit alike. Check the data.")
    if estimate.solution.perfect:
        raise LinkfitError("The fit is perfect, so no residuals tell one power from another. Drop some terms.")
    centre = math.exp(estimate.rows.sum(lambda block: block.counted(np.log(block.y))) / estimate.design.nobs)
    # The square of a higher power would overflow.
    return PowerProfile(estimate, centre, min(_REACH, 300 / (math.log(most) - math.log(least) + 1)))


def best_power(estimate: Estimate, level: float) -> BestPower:
    """The best power, which is kept with the estimate."""
    drop = critical(level, math.inf) ** 2 / 2
    return estimate.remembered(("best power", drop), lambda: _search(_profile(estimate), level, drop))


def _search(profile: PowerProfile, level: float, drop: float) -> BestPower:
    """Scan the powers for the highest peak, and refine it and the points that are `drop` below it."""
    from scipy.optimize import brentq, minimize_scalar

    heights = {power: profile(power) for power in np.linspace(-profile.reach, profile.reach, 21).tolist()}
    start = max(heights, key=heights.__getitem__)
    near = np.clip([start - profile.reach / 10, start + profile.reach / 10], -profile.reach, profile.reach)
    found = minimize_scalar(lambda power: -profile(power), bounds=tuple(near), options={"xatol": 1e-7})
    heights[float(found.x)] = -float(found.fun)
    power = max(heights, key=heights.__getitem__)
    cut = heights[power] - drop

    def end(side: int) -> float:
        inward = sorted(heights, reverse=side > 0)
        at = next(at for at, each in enumerate(inward) if heights[each] >= cut)
        if not at:
            return side * math.inf
        return float(brentq(lambda x: profile(x) - cut, inward[at - 1], inward[at], xtol=1e-9))

    best = BestPower(profile, power, heights[power], end(-1), end(1), level, 1.0, "")
    recommended, reason = _recommend(best)
    return best._replace(recommended=recommended, reason=reason)


def _recommend(best: BestPower) -> tuple[float, str]:
    """The power to use, and why."""
    estimate = best.profile.estimate
    name = estimate.design.response.name
    if best.lower <= 1 <= best.upper:
        return 1.0, f"That includes 1, so leave {name} as it is."
    # With few residuals the interval is too narrow, and an F test of the same two sums of squares is not.
    df = estimate.df_residual - 1
    gain = math.expm1(min(2 * (best.peak - best.profile(1.0)) / estimate.design.nobs, 700))
    if (p_value := f_tail(gain * df, 1, df)) > 1 - best.level:
        return 1.0, (
            f"That leaves out 1, but is too narrow with {df + 1} residual degrees of freedom. "
            f"An F test finds no need for a power (p = {p_value:.3f}), so leave {name} as it is."
        )
    usual = sorted(_ROUND, key=lambda power: abs(power - best.power))
    rounded = [round(best.power, digits) for digits in range(8)] if abs(best.power) < best.profile.reach else []
    for power in (*usual, *rounded):
        if best.lower <= power <= best.upper:
            return power, f"That leaves out 1, so fit {spell_power(name, power)}."
    return 1.0, "No usual power suits it. Look for outliers, a missing term, or a baseline to subtract."


def spell_power(name: str, power: float) -> str:
    """A power of a column, as a formula has it."""
    return _SPELLINGS[power].format(name) if power in _SPELLINGS else f"{name}^{power:.8g}"
