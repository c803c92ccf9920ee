"""The strengths of quadratic penalties that maximize the restricted likelihood of a quadratic deviance.

This needs no rows. The deviance may be a GLM's near its fit, or a mixed model's with its groups integrated out.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dpotrs

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError
from linkfit.linalg.gram import lower_factor
from linkfit.solvers.mixed.search import Probe, minimize

# Keeps a strength finite where its root is 0, and the curve then straight to about this many degrees of freedom.
_LEAST_SQUARE = 1e-9
# What the unpenalized columns leave of another's squares is rounding, under this share.
_ALIASED = 1e-11
_STARTS = (10.0, 0.3, 300.0)
_FURTHER_STARTS = (1e5, 1e7, 1e9, 1e11)


class Bends(NamedTuple):
    """The penalized coefficients, and the degrees of freedom of each."""

    coef: Floats
    freedom: Floats


Smoothness = Probe[Bends]


class Expansion(NamedTuple):
    """A deviance to second order about some coefficients: its value, and half its downward slope and its curvature."""

    coef: Floats
    value: float
    score: Floats
    gram: Floats


def _strengths(roughness: Floats, roots: Floats) -> Floats:
    return np.asarray(roughness / (np.square(roots) + _LEAST_SQUARE)[:, None])


@dataclass(frozen=True)
class SmoothnessCriterion:
    """A fit's quadratic approximation in the penalized coefficients, with the others at their best.

    Attributes
    ----------
    curvature, pull, deviance
        The deviance is ``deviance - 2 * pull @ b + b @ curvature @ b``.
    tilt
        The slope of the log-determinant along `b`, by way of the weights.
    roughness
        A row for each penalty, whose strength is one over the square of its root.
    df
        The rows less the unpenalized coefficients, or None if the dispersion is known and divided out.
    """

    curvature: Floats
    pull: Floats
    deviance: float
    tilt: Floats
    roughness: Floats
    df: float | None

    def strengths(self, roots: Floats) -> Floats:
        """By penalty and column."""
        return _strengths(self.roughness, roots)

    def starts(self) -> list[Floats]:
        """Roots from nearly straight up to those that free most columns, as there may be several minima.

        A curve whose bends other terms can all make stays straight, as no smoothness is better than another.
        """
        with np.errstate(divide="ignore"):
            freeing = np.sqrt(np.median(self.roughness.sum(axis=0) / np.abs(self.curvature.diagonal())))
        further = (each for each in _FURTHER_STARTS if each < 30 * freeing)
        bending = self.roughness @ np.abs(self.curvature.diagonal()) > 0
        return [np.where(bending, each, 0.0) for each in (*_STARTS, *further)]

    def __call__(self, roots: Floats) -> Smoothness | None:
        """Minus twice the restricted log-likelihood, with the coefficients and their degrees of freedom."""
        strengths = self.strengths(roots)
        scales = strengths.sum(axis=0) ** -0.5
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            identity = np.eye(len(scales))
            lower = lower_factor(scales[:, None] * self.curvature * scales + identity)
            inverse = dpotrs(lower, identity, lower=True)[0]
            u = inverse @ (scales * self.pull)
            left = self.deviance - u @ (scales * self.pull)
            dispersion = left / self.df if self.df else 1.0
            fit = self.df * np.log(dispersion) if self.df else left
            value = fit + 2 * np.log(lower.diagonal()).sum() + self.tilt @ (scales * u)
            freedom = 1 - inverse.diagonal()
            slopes = 2 * (freedom - np.square(u) / dispersion + u * (inverse @ (scales * self.tilt)))
            gradient = strengths @ (slopes * np.square(scales)) * roots / (np.square(roots) + _LEAST_SQUARE)
            return Probe(roots, float(value), gradient, Bends(scales * u, freedom)) if np.isfinite(value) else None
        return None

    def lowest(self, starts: Sequence[Floats]) -> Smoothness:
        """The lowest point met from some starts. For curves that fit exactly it lies in rounding, at no minimum."""
        lowest = None

        def watched(roots: Floats) -> Smoothness | None:
            nonlocal lowest
            probe = self(roots)
            if probe and (lowest is None or probe.value < lowest.value):
                lowest = probe
            return probe

        for start in starts:
            with suppress(ConvergenceError):
                minimize(watched, start, np.full(len(start), 0.1), tolerance=1e-6)
        if lowest is None:
            raise ConvergenceError("No smoothness is best for these rows. Lower k, or use ns().")
        return lowest


@dataclass(frozen=True)
class Penalties:
    """The places of the `free` coefficients and of the `penalized` ones, and a row of `roughness` for each penalty.

    The `dispersion` is None if it is to be estimated from `nobs` rows.
    """

    free: Ints
    penalized: Ints
    roughness: Floats
    nobs: int
    dispersion: float | None

    def scaled(self, squares: Floats) -> Self:
        """At a size under which a root of 1 halves each penalty's smoothest column, given all columns' squares."""
        own = np.maximum(squares[self.penalized], 1e-300)
        with np.errstate(divide="ignore"):
            sizes = np.where(self.roughness > 0, own / self.roughness, 0).max(axis=1, keepdims=True)
        return replace(self, roughness=self.roughness * sizes)

    def strengths(self, roots: Floats) -> Floats:
        """The strength on every coefficient, in units of the dispersion."""
        out = np.zeros(len(self.free) + len(self.penalized))
        out[self.penalized] = _strengths(self.roughness, roots).sum(axis=0)
        return out

    @property
    def straightening(self) -> Floats:
        """The strengths under which no curve bends."""
        return self.strengths(np.zeros(len(self.roughness)))

    def criterion(self, about: Expansion, tilt: Floats) -> tuple[SmoothnessCriterion, Callable[[Floats], Floats]]:
        """The criterion of an expansion, and what gives all the coefficients from the penalized ones."""
        free = self.free
        own = self.penalized
        gram = about.gram
        sizes = np.sqrt(gram.diagonal()[free])
        right = np.column_stack([gram[np.ix_(free, own)], about.score[free]]) / sizes[:, None]
        solved = np.linalg.solve(gram[np.ix_(free, free)] / np.outer(sizes, sizes), right) / sizes[:, None]
        ratios, move = solved[:, :-1], solved[:, -1]
        curvature = gram[np.ix_(own, own)] - gram[np.ix_(own, free)] @ ratios
        score = about.score[own] - about.score[free] @ ratios
        at = about.coef[own]
        deviance = about.value - about.score[free] @ move + at @ (2 * score + curvature @ at)
        unit = self.dispersion or 1.0
        kept = curvature.diagonal() > _ALIASED * gram.diagonal()[own]
        criterion = SmoothnessCriterion(
            np.outer(kept, kept) * (curvature + curvature.T) / (2 * unit),
            kept * (score + curvature @ at) / unit,
            float(deviance) / unit,
            kept * (tilt[own] - tilt[free] @ ratios),
            self.roughness,
            None if self.dispersion else self.nobs - len(free),
        )

        def expanded(penalized: Floats) -> Floats:
            out = about.coef.copy()
            out[free] += move - ratios @ (penalized - at)
            out[own] = penalized
            return out

        return criterion, expanded
