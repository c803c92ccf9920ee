"""Score tests for particular faults. Each takes a sweep or two, and no refit."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.diagnostics.influence import row_fit, unscaled_form
from linkfit.fitting import per_row
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.sandwich.grouped import Grouped, totals
from linkfit.inference.distributions import chi_square_tail, f_tail, two_sided
from linkfit.inference.study import study_of
from linkfit.linalg.gram import Gram, factorize
from linkfit.linalg.rows import Block
from linkfit.parallel.values import Values

# Far-out values are pulled in to this many standard deviations, so that no single row decides a test.
_REACH = 3.0
# A square is the likeliest bend, so each of the other shapes is tested at a level that is lower by this.
_RARER = 4
ENOUGH_FOR_SANDWICH = 30
"""The residual degrees of freedom from which a test is also held against a robust variance."""


class Trend(NamedTuple):
    """The linear predictor and the numeric main effects, as combinations of working columns, with their moments."""

    names: list[str | None]
    forms: Floats
    means: Floats
    spreads: Floats

    def scores(self, block: Block) -> Floats:
        """Their standardized values in each row."""
        return np.clip((block.x.times(self.forms) - self.means[:, None]) / self.spreads[:, None], -_REACH, _REACH)

    def shapes(self, block: Block, wavy: Ints) -> Floats:
        """The square of each in each row, and then for some of them the cube and the fourth power."""
        scores = self.scores(block)
        squares = np.square(scores)
        some = squares[wavy]
        return np.vstack([squares, some * scores[wavy], some * some])

    def few_values(self, estimate: Estimate, names: list[str], most: int) -> list[bool]:
        """Whether each of some of them takes at most so many values."""

        def values(form: Floats) -> Values:
            return Values(estimate.rows.blocks.view(lambda block: (block.x.times(form), block.freq)))

        return [values(self.forms[self.names.index(name)]).few(most) is not None for name in names]


def trends(estimate: Estimate) -> Trend:
    """The directions along which to look for a fault. The linear predictor, which has no name, comes first."""
    return estimate.remembered("trends", lambda: _trends(estimate))


def _trends(estimate: Estimate) -> Trend:
    encoder, solution = estimate.design.encoder, estimate.solution
    mains = [(encoder.variables[term.variables[0]], term) for term in encoder.terms if len(term.variables) == 1]
    plain = {v.name: term.columns.start for v, term in mains if len(term.columns) == 1 and not v.levels}
    factors = study_of(estimate).factors
    if factors:
        plain = {name: at for at, name in enumerate(encoder.column_names) if name in factors or name in plain}
        plain = {name: at for name, at in plain.items() if not name.startswith(("TWI(", "PQ("))}
    positions: Ints = solution.basis.positions[list(plain.values())]
    forms = np.vstack([solution.coef, positions[:, None] == np.arange(len(solution.coef))])

    def sums(block: Block) -> Floats:
        values = block.x.times(forms)
        counts = block.counts()
        return np.array([values @ counts, np.square(values) @ counts])

    means, squares = estimate.rows.sum(sums) / estimate.design.nobs
    varied = squares - means**2 > 1e-12 * squares
    names = [name for name, keep in zip([None, *plain], varied, strict=True) if keep]
    return Trend(names, forms[varied], means[varied], np.sqrt((squares - means**2)[varied]))


def gain_p_value(estimate: Estimate, gain: float, df: int, remainder: float, df_left: int) -> float:
    """The p-value of a fall in deviance, given the Pearson statistic that remains after it.

    A known dispersion is trusted only if the remainder agrees with it, so that overdispersion is not taken for more.
    """
    known = estimate.family.dispersion
    if known and (study_of(estimate).single_events or df_left <= 0):
        return chi_square_tail(gain / known, df)
    if df_left <= 0:
        return math.nan
    spread = max(remainder / df_left, 1e-3 * estimate.dispersion)
    if known and chi_square_tail(remainder / known, df_left) > 0.05:
        return chi_square_tail(gain / max(known, spread), df)
    return f_tail(gain / (df * spread), df, df_left)


def curvature(estimate: Estimate, trend: Trend) -> Floats:
    """For each trend, the p-value of its strongest bend, or NaN if the model has them all already."""
    # A surface is of second order, and a wrong link shows in the square of the linear predictor.
    wavy = np.flatnonzero([name is not None and not study_of(estimate).factors for name in trend.names])
    owners = np.concatenate([np.arange(len(trend.names)), wavy, wavy])
    p_values = _added(estimate, partial(trend.shapes, wavy=wavy), owners)
    least, others = np.split(p_values, [len(trend.names)])
    least[wavy] = np.fmin(least[wavy], _RARER * np.fmin(*others.reshape(2, -1)))
    return least


def _added(estimate: Estimate, columns: Callable[[Block], Floats], owners: Ints) -> Floats:
    """The p-value of adding each of some columns after the earlier ones of its owner, or NaN if it adds nothing."""
    glm, solution = estimate.glm, estimate.solution

    def sums(block: Block) -> tuple[Floats, Floats, Floats, Floats]:
        added = columns(block)
        score = glm.terms(block, block.predictor(solution.coef))[1]
        weighted = added * per_row.working_weights(glm, solution.coef, block)
        return added @ score, weighted @ added.T, block.x.back(weighted), block.x.back(score)

    score, whole, shared, gradient = estimate.rows.sum(sums)
    slopes = estimate.optimum.factor.solve(shared)
    # The gradient is not zero under a penalty.
    score -= slopes @ gradient
    mix, own = _in_turn(whole - shared @ slopes.T, 1e-8 * whole.diagonal(), owners)
    score = mix @ score
    slopes = mix @ slopes
    gains = np.square(score) / own
    df = estimate.df_residual - 1
    p_values = np.array([gain_p_value(estimate, gain, 1, estimate.pearson - gain, df) for gain in gains])
    p_values[np.isnan(own)] = np.nan
    doubted = np.flatnonzero(np.isfinite(own) if estimate.spec.surveyed else p_values < 0.05)
    if len(doubted) and (estimate.spec.sandwich or df >= ENOUGH_FOR_SANDWICH):
        robust = _robustly(
            estimate, lambda block: mix[doubted] @ columns(block), slopes[doubted], score[doubted], own[doubted]
        )
        p_values[doubted] = robust if estimate.spec.surveyed else np.maximum(p_values[doubted], robust)
    return p_values


def _in_turn(products: Floats, noise: Floats, owners: Ints) -> tuple[Floats, Floats]:
    """The combinations that make each owner's columns orthogonal, and their squared lengths, or NaN for noise."""
    mix = np.eye(len(owners))
    own = np.full(len(owners), np.nan)
    for at, owner in enumerate(owners):
        for earlier in np.flatnonzero((owners == owner) & np.isfinite(own)):
            mix[at] -= mix[earlier] * (mix[earlier] @ products[at]) / own[earlier]
        if (length := mix[at] @ products @ mix[at]) > noise[at]:
            own[at] = length
    return mix, own


def _robustly(
    estimate: Estimate, columns: Callable[[Block], Floats], slopes: Floats, score: Floats, own: Floats
) -> Floats:
    """The same p-values from the scores of rows, or of each of the fit's ways of clustering, with the worst kept."""
    glm, coef = estimate.glm, estimate.solution.coef

    def parts(block: Block) -> Floats:
        """Each row's score once the column is fitted, and its share of the information."""
        added = columns(block) - block.x.times(slopes)
        weighted = added * per_row.working_weights(glm, coef, block)
        residuals = glm.terms(block, block.predictor(coef))[1] - weighted * (score / own)[:, None]
        return np.array([added * residuals, added * weighted / own[:, None]])

    def of_units(units: Floats, counts: Floats | float = 1.0) -> Floats:
        scores, shares = units / counts
        room = np.maximum(1 - shares, 1e-6)
        return np.array([(counts * scores**2 / room**2).sum(axis=1), (counts * shares**2 / room).sum(axis=1)])

    def of_clusters(role: str) -> Floats:
        def summed(block: Block) -> Grouped:
            assert block.groups is not None
            return totals(block.groups[role], parts(block).reshape(2 * len(own), -1).T)

        return of_units(estimate.rows.sum(summed).merged()[1].T.reshape(2, len(own), -1))

    roles = [role for role, _ in estimate.data.request.groupings if role != "strata"]
    found = [*map(of_clusters, roles)] or [estimate.rows.sum(lambda block: of_units(parts(block), block.counts()))]
    # The effective number of units gives the degrees of freedom.
    p_values = [two_sided(score / np.sqrt(variance), np.maximum(1 / few, 1)) for variance, few in found]
    return np.asarray(np.max(p_values, axis=0))


def unequal_variance(estimate: Estimate, trend: Trend) -> tuple[Floats, float]:
    """Koenker's test of the squared residuals: signed statistics along each trend, and a p-value on all columns."""
    form = unscaled_form(estimate)
    nobs = estimate.design.nobs
    dispersion = estimate.dispersion

    def sums(block: Block) -> tuple[float, float, Floats, Floats, Gram]:
        row = row_fit(estimate, form, block)
        counts = block.counts()
        # A lone outlier is another fault, and would swamp this test.
        size = np.minimum(np.nan_to_num(np.square(row.deviance) / (row.room * dispersion), nan=1.0), _REACH**2)
        scores = trend.scores(block)
        weighted = size * counts
        along = np.array([scores @ weighted, scores @ counts, np.square(scores) @ counts])
        back = block.x.back(np.array([weighted, counts]))
        return weighted.sum(), float(weighted @ size), along, back, block.x.gram(block.freq)

    total, squares, along, back, gram = estimate.rows.sum(sums)
    mean = total / nobs
    variance = squares / nobs - mean**2
    signed = (along[0] - mean * along[1]) / np.sqrt(variance * (along[2] - along[1] ** 2 / nobs))
    factor = factorize(gram, estimate.optimum.objective.spanning)
    centred = back[0] - mean * back[1]
    explained = float(centred @ factor.solve(centred)) / variance if factor.clearance > 0 else 0.0
    return signed, chi_square_tail(explained, estimate.df_model)


def excess_zeros(estimate: Estimate) -> tuple[float, float, float]:
    """The zeros observed and expected, and the p-value of an excess, allowing for the fitted mean."""
    glm = estimate.glm
    solution = estimate.solution
    cdf = estimate.family.cdf
    assert cdf is not None

    def sums(block: Block) -> tuple[float, float, float, Floats]:
        zeros = np.zeros(len(block.y))
        prior = block.prior()
        eta = per_row.predictor(glm, solution.coef, block)
        chance = cdf(zeros, glm.link.inverse(eta), prior, 1.0)
        # The chance of a zero moves with the linear predictor by itself times the score of a zero.
        slope = np.nan_to_num(chance * block.weighted(glm.unit_terms(zeros, eta)[1]))
        return (
            block.counted(1.0 * (block.y == 0)),
            block.counted(chance),
            block.counted(chance * (1 - chance)),
            block.x.back(slope),
        )

    observed, expected, variance, shared = estimate.rows.sum(sums)
    variance -= float(shared @ estimate.optimum.factor.solve(shared))
    z = max(observed - expected - 0.5, 0.0) / math.sqrt(max(variance, 0.0) + 0.25)
    return observed, expected, float(two_sided(np.array(z), math.inf)) / 2
