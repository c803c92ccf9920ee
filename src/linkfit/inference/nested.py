"""Compare separate fits, after making sure that they are nested and share their rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from linkfit.arrays import Ints
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.formula.terms import MEAN
from linkfit.formula.update import term_keys
from linkfit.inference.comparison import TEST_NAMES, choose_test, df_between, judge_change, wald_beyond
from linkfit.inference.lineage import extension, likelihood_ratio, parameter_count
from linkfit.inference.result import TestResult
from linkfit.inference.smooths import straight_columns
from linkfit.likelihoods.registry import for_family
from linkfit.linalg.rows import Block
from linkfit.matrices.response import Moments
from linkfit.solvers.problem import Problem
from linkfit.solvers.solve import solve


def compare_nested(estimates: Sequence[Estimate], test: str | None) -> pd.DataFrame:
    """Test each fit against the next smaller one. Fits of one family share the dispersion of the largest."""
    # A term may leave the curves beside it smoother, and so lower the effective count.
    smooth = any(each.smooth for each in estimates)
    ordered = sorted(estimates, key=(lambda each: len(each.solution.columns)) if smooth else parameter_count)
    largest = ordered[-1]
    for smaller, larger in pairwise(ordered):
        _require_comparable(smaller, larger)
    mixed = any(each.likelihood.kind != largest.likelihood.kind for each in ordered)
    # Fits of different kinds share no scale for their deviances, and nor do those with a dispersion and a shape each.
    unscaled = mixed or (largest.likelihood.shape_estimated and largest.likelihood.dispersion is None)
    chosen = choose_test(
        largest, "lrt" if test is None and unscaled and not (largest.spec.sandwich or smooth) else test
    )
    if (unscaled and chosen == "f") or (mixed and chosen == "wald"):
        raise LinkfitError(
            "These fits differ in their family's parameters, so only a likelihood-ratio test of plain fits compares "
            "them. Leave out test=, or use drop1()."
        )
    steps = [_step(smaller, larger, chosen, None if unscaled else largest) for smaller, larger in pairwise(ordered)]
    tests = [(math.nan,) * 4, *((df, change, result.statistic, result.p_value) for df, change, result in steps)]
    rows = [(*_left_over(each, mixed), *numbers) for each, numbers in zip(ordered, tests, strict=True)]
    index = [f"{each.design.encoder.formula}" + f" ({each.likelihood.title})" * mixed for each in ordered]
    table = pd.DataFrame(rows, index, ["resid_df", "resid_deviance", "df", "deviance", "statistic", "p_value"])
    remarks = [result.remark for *_, result in steps if result.remark and chosen == "lrt"]
    table.attrs.update(
        test=TEST_NAMES[chosen], notes=["Each deviance is minus twice the log-likelihood."] * mixed + remarks
    )
    return table


def _step(smaller: Estimate, larger: Estimate, test: str, scale: Estimate | None) -> tuple[float, float, TestResult]:
    """The degrees of freedom, the gain and its test: on the dispersion of some fit, or else by the likelihoods."""
    df = df_between(smaller, larger) + larger.nuisance - smaller.nuisance
    if scale:
        change = _change(smaller, larger)
        result = judge_change(scale, test, change, df)
    else:
        result = likelihood_ratio(smaller, larger)
        change = result.statistic
    if test == "wald":
        result = wald_beyond(larger, shared_columns(smaller, larger), df)
    return result.df if larger.smooth else df, change, result


def _left_over(estimate: Estimate, mixed: bool) -> tuple[float, float]:
    """The residual degrees of freedom and the deviance, counted alike for fits of `mixed` kinds."""
    if mixed:
        return estimate.design.nobs - parameter_count(estimate), -2 * estimate.loglik
    return estimate.df_residual, estimate.solution.deviance


def fall_in_deviance(smaller: Estimate, larger: Estimate) -> float:
    """What the larger model gains. Deviances at different shapes do not compare, so those use the likelihood."""
    if larger.likelihood.shape_estimated:
        return 2 * (larger.loglik - smaller.loglik)
    return smaller.solution.deviance - larger.solution.deviance


def _change(smaller: Estimate, larger: Estimate) -> float:
    if larger.spec.penalty:
        fitted = larger.solution.columns
        constrained = larger.attained_by(np.intersect1d(shared_columns(smaller, larger), fitted), fitted)
        return constrained.objective - larger.solution.objective
    return max(fall_in_deviance(smaller, larger), 0.0)


def shared_columns(smaller: Estimate, larger: Estimate) -> Ints:
    """The larger fit's columns that the smaller has too, aliased or not."""
    small, large = smaller.design.encoder, larger.design.encoder
    places = {name: at for at, name in enumerate(large.column_names)}
    if larger.smooth:
        places = straight_columns(large) | places
    if not set(small.column_names) <= set(places) or small.offsets != large.offsets:
        raise LinkfitError("For a Wald or penalized test, write the smaller model as the larger one less some terms.")
    return np.unique(np.array([places[name] for name in small.column_names], np.intp))


def same_rows(one: Estimate, other: Estimate) -> bool:
    """Whether two fits have the same rows, responses and weights."""
    theirs, levels = other.fingerprint, one.likelihood.outcomes
    if levels != other.likelihood.outcomes and set(levels) == set(other.likelihood.outcomes) and other.has_rows:
        theirs = other.data.sums_as([levels.index(level) for level in other.likelihood.outcomes])
    return np.allclose(one.fingerprint, theirs, rtol=1e-11, atol=0)


def _require_comparable(smaller: Estimate, larger: Estimate) -> None:
    extension(smaller, larger)
    if set(smaller.design.encoder.formula.strata) != set(larger.design.encoder.formula.strata):
        raise LinkfitError("These models are conditional on different strata, so their likelihoods do not compare.")
    require_same_data(smaller, larger)
    require_spanned(smaller, larger)


def require_same_data(smaller: Estimate, larger: Estimate) -> None:
    """Refuse fits to different rows, responses or weights."""
    sizes = smaller.design.size, larger.design.size
    if sizes[0] != sizes[1]:
        lacking = sorted(set(smaller.design.incomplete) ^ set(larger.design.incomplete))
        raise LinkfitError(
            f"These models were fitted to different rows ({sizes[0]:,} and {sizes[1]:,})"
            f"{f', as values of {listing(lacking)} are missing' if lacking else ''}. "
            "Fit both to the rows that are complete for the larger, or use its drop1()."
        )
    if not same_rows(smaller, larger):
        raise LinkfitError("These models were fitted to different rows, responses or weights. Fit both to the same.")


def require_spanned(smaller: Estimate, larger: Estimate) -> None:
    """Refuse fits unless the larger's columns can make every predictor that the smaller's can."""
    small, large = (each.design.encoder.formula.intercepts for each in (smaller, larger))
    if bare := [part for part in large.keys() - small.keys() if not (large[part] or _has_levels(larger, part))]:
        raise LinkfitError(
            f"The models are not nested: the larger one's {bare[0]} part cannot be constant. Give it an intercept."
        )
    if not all(each.has_rows and each.data.sample.in_memory for each in (smaller, larger)):
        _require_terms(larger, smaller)
    elif not all(_spans(larger, smaller, part) for part in smaller.design.encoder.formula.intercepts):
        raise LinkfitError(
            f"The models are not nested: {larger.design.encoder.formula} cannot make every fit that "
            f"{smaller.design.encoder.formula} can. Compare their AIC instead."
        )


def _has_levels(estimate: Estimate, part: str) -> bool:
    """Whether a part has a column for every level of some factors, which together make a constant."""
    return any(all(term.full) for term in estimate.design.encoder.part(part).terms)


def _require_terms(larger: Estimate, smaller: Estimate) -> None:
    small, large = smaller.design.encoder, larger.design.encoder
    if not (
        small.offsets == large.offsets
        and small.formula.intercept <= large.formula.intercept
        and set(term_keys(small.formula)) <= set(term_keys(large.formula))
    ):
        raise LinkfitError(
            f"Where the rows are not in memory, models count as nested only by their terms. Write every term and "
            f"offset of {small.formula} in {large.formula}, or compare their AIC."
        )


def _spans(larger: Estimate, smaller: Estimate, part: str) -> bool:
    """Whether a random linear predictor of a part of the smaller model is also one of the larger."""
    if part not in larger.design.encoder.formula.intercepts:
        return not smaller.design.encoder.part(part).terms
    small, large = (
        np.intersect1d(each.solution.columns, each.design.encoder.part_columns(part)).astype(np.intp)
        for each in (smaller, larger)
    )
    data, rows = larger.data, smaller.data.rows
    if not data.sample.table.labels.equals(smaller.data.sample.table.labels):
        raise LinkfitError("These models were fitted to the same rows in different orders. Fit both to one table.")
    lengths = np.sqrt(rows.sum(lambda block: block.x.gram(None)).squares() / rows.size)
    mix = np.zeros(len(lengths))
    free = smaller.design.basis.positions[small]
    mix[free] = np.random.default_rng(0).uniform(1, 2, len(free)) / lengths[free]
    target = rows.join(lambda block: block.predictor(mix) if part == MEAN else block.x.times(mix))
    by_source_row = data.sample.table.spread(target)

    def aimed(block: Block) -> Block:
        assert block.places is not None
        return replace(
            block,
            y=by_source_row[np.asarray(block.places.rows)],
            weights=None,
            offset=block.offset if part == MEAN else None,
        )

    moments = Moments(len(target), float(target.sum()), float(target @ target))
    least_squares = replace(for_family("gaussian"), moments=moments)
    missed = solve(Problem(data.rows.map(aimed), larger.design.basis, large, least_squares)).solution.deviance
    return missed <= 1e-14 * (moments.second + len(target))
