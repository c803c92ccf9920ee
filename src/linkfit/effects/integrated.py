"""Means over the distribution of the random effects, with errors that allow for the variances being estimates."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.table import Table
from linkfit.effects.quantities import Quantities
from linkfit.effects.terms import columns_read
from linkfit.errors import LinkfitError, check_choice, listing
from linkfit.families.links import Link
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import RootErrors
from linkfit.formula.random import RandomFactor
from linkfit.inference.forms import Forms
from linkfit.matrices.random import varying_columns

# In standard errors of the variances.
_STEP = 1e-2
# Nodes this far apart on the link scale give the trapezoidal rule twelve digits, however wide the effects spread.
_SPACING = 0.35
_REACH = 9


@dataclass(frozen=True)
class EffectDistribution:
    """The normal distribution of each factor's effects, by a root of its covariance."""

    factors: Sequence[RandomFactor]
    roots: Sequence[Floats]

    @classmethod
    def asked(cls, estimate: Estimate, groups: str) -> "EffectDistribution | None":
        """What `groups=` asks to average over. Under the identity link that changes nothing."""
        check_choice("value of groups", groups, ("typical", "average"))
        if groups == "typical":
            return None
        if not (mixed := estimate.mixed):
            raise LinkfitError("This model has no random effects to average over. Leave out groups=.")
        return None if mixed.linear else cls(mixed.factors, [each.root for each in mixed.groups])

    @property
    def inputs(self) -> list[str]:
        """The columns whose slopes vary."""
        encoders = (encoder for factor in self.factors for encoder in factor.encoders)
        return list(columns_read([node for each in encoders for node in each.expressions]))

    def variances(self, table: Table, cells: int | None = None) -> Floats:
        """The variance that the effects add to each row's predictor, or to the mean of each of some equal runs."""
        total = np.zeros(cells or len(table))
        for factor, root in zip(self.factors, self.roots, strict=True):
            z = varying_columns(factor, table).reshape(len(root), len(total), -1).mean(axis=-1)
            total += np.square(root.T @ z).sum(axis=0)
        return total


def integrated(link: Link, eta: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The mean of the inverse link over a normal predictor, and its derivative in that predictor's centre."""
    if link.name == "log":
        mean = np.exp(eta + variance / 2)
        return mean, mean
    spread = np.sqrt(variance)
    # A power of two, so that the nodes stay put under the small changes by which derivatives are taken.
    density = 2 ** math.ceil(math.log2(max(np.nanmax(spread, initial=0) / _SPACING, 2)))
    nodes = np.arange(-_REACH * density, _REACH * density + 1) / density
    weights = np.exp(-np.square(nodes) / 2)
    mean, slope = np.zeros((2, len(eta)))
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        moved = eta + node * spread
        mean += weight * link.inverse(moved)
        slope += weight * link.derivative(moved)
    return mean, slope


def with_variance_slopes(
    estimate: Estimate, effects: EffectDistribution | None, compute: Callable[[EffectDistribution | None], Quantities]
) -> tuple[Quantities, Floats | None]:
    """Some quantities, and how each changes under each independent error in the variances."""
    found = compute(effects)
    if effects is None:
        return found, None
    errors = _root_errors(estimate)
    slopes = np.zeros((len(found.values), len(errors.coef)))
    for at, changes in enumerate(zip(*errors.roots, strict=True)):
        above, below = (
            compute(replace(effects, roots=[a + step * b for a, b in zip(effects.roots, changes, strict=True)])).values
            for step in (_STEP, -_STEP)
        )
        slopes[:, at] = (above - below) / (2 * _STEP)
    return found, slopes


def widened(estimate: Estimate, forms: Forms, slopes: Floats) -> Forms:
    """Forms whose standard errors, but no longer their covariances, include the errors of the variances."""
    shared = forms.weights @ _root_errors(estimate).coef.T
    variances = np.square(forms.root).sum(axis=1) + (slopes * (2 * shared + slopes)).sum(axis=1)
    return forms._replace(root=np.sqrt(np.maximum(variances, 0.0))[:, None])


def _root_errors(estimate: Estimate) -> RootErrors:
    errors = estimate.mixed and estimate.mixed.root_errors
    assert errors
    return errors


def group_notes(estimate: Estimate, *, averaged: bool = False) -> Iterator[str]:
    """Which groups a result is of. Under the identity link a typical group is also the average."""
    if not (mixed := estimate.mixed) or mixed.linear:
        return
    names = listing(each.name for each in mixed.factors)
    if averaged:
        yield f"Averaged over the distribution of the effects of {names}. The errors include those of their variances."
    else:
        yield f"Estimates are for a typical group, conditional on effects of 0 for {names}, not averaged over groups."
