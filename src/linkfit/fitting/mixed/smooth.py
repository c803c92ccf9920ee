"""A fit with both random effects and penalized smooths."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from linkfit.arrays import Floats, Ints
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import MixedEstimate
from linkfit.fitting.smooth import SmoothEstimate, effective_degrees, model_roughness
from linkfit.penalties.quadratic import QuadraticPenalty
from linkfit.solvers.mixed.smoothed import Smoothed
from linkfit.solvers.strengths import Penalties


@dataclass(frozen=True, kw_only=True)
class SmoothMixedEstimate(MixedEstimate, SmoothEstimate):
    """The curves are among the fixed effects. Their `information` is net of what the groups' effects explain."""

    @classmethod
    def of(cls, mixed: MixedEstimate, freedom: Floats, reference: Floats, information: Floats) -> "SmoothMixedEstimate":
        """From an estimate that counts each column in full."""
        shared = {each.name: getattr(mixed, each.name) for each in fields(mixed)}
        shared["solution"] = replace(mixed.solution, freedom=freedom)
        return cls(**shared, reference=reference, information=information)


def penalties_of(plain: Estimate, free: Ints, unit: float = 1.0) -> tuple[Penalties, Floats]:
    """Any on the `free` stored columns, and their strengths in the fit without groups, for weights in some `unit`."""
    design = plain.design
    penalty = plain.optimum.objective.penalty
    if not (plain.smooth and isinstance(penalty, QuadraticPenalty)):
        places = np.arange(len(free))
        return Penalties(places, places[:0], np.empty((0, 0)), design.nobs, None), np.zeros(len(free))
    penalized = np.searchsorted(free, design.basis.positions[penalty.columns])
    others = np.setdiff1d(np.arange(len(free)), penalized)
    roughness = model_roughness(design.encoder, plain.solution.columns)[:, penalty.columns]
    squares = np.zeros(len(free))
    squares[penalized] = plain.smooth.information.diagonal()[penalty.columns] / unit
    penalties = Penalties(others, penalized, roughness, design.nobs, plain.likelihood.dispersion)
    return penalties.scaled(squares), penalty.by_position(plain.index)[free] / unit


def with_curves(mixed: MixedEstimate, free: Ints, smoothed: Smoothed[Any]) -> SmoothMixedEstimate:
    """The estimate with its curves' degrees of freedom, and with a deviance that leaves out their penalties."""
    design = mixed.design
    strengths = smoothed.strengths
    gram = np.zeros((mixed.index.size,) * 2)
    gram[np.ix_(free, free)] = smoothed.about.gram
    columns = np.flatnonzero(np.isin(design.basis.positions, free[strengths > 0]))
    own = np.searchsorted(free, design.basis.positions[columns])
    inverse = cho_solve(cho_factor(smoothed.about.gram + np.diag(strengths)), np.eye(len(free))[:, own])
    degrees = effective_degrees(design, mixed.solution.columns, columns, inverse[own] * strengths[own], gram)
    solution = replace(mixed.solution, deviance=smoothed.deviance, objective=smoothed.deviance)
    return SmoothMixedEstimate.of(replace(mixed, solution=solution), *degrees)
