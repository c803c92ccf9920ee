"""Tests for models with random effects: of fixed terms by Satterthwaite's F, and of one fit against another."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product, starmap

import numpy as np
import pandas as pd

from linkfit.errors import BoundaryWarning, LinkfitError, LinkfitWarning, listing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import MixedEstimate
from linkfit.fitting.mixed.identification import unidentified
from linkfit.formula.encoder import Encoder
from linkfit.formula.random import RandomFactor
from linkfit.inference.aliases import preferring
from linkfit.inference.comparison import (
    TEST_NAMES,
    adjusted_for,
    anova_type,
    choose_test,
    columns_of,
    sum_coded,
    wald_beyond,
)
from linkfit.inference.distributions import chi_square_tail
from linkfit.inference.forms import evaluate_forms, wald
from linkfit.inference.lineage import parameter_count
from linkfit.inference.nested import require_same_data, require_spanned, shared_columns
from linkfit.inference.result import TestResult
from linkfit.inference.variances import components

F_TEST = "F test with Satterthwaite's degrees of freedom"
_BY_LIKELIHOOD = "Each deviance is minus twice the log-likelihood."


def edges(estimate: MixedEstimate) -> Iterator[LinkfitWarning]:
    """A warning for each factor whose covariance is singular or not identified, and for an infinite theta."""
    for at, (factor, found) in enumerate(zip(estimate.factors, estimate.groups, strict=True)):
        if not found.singular:
            continue
        own = [(each, each.value(estimate)) for each in components(estimate) if each.factor == at]
        at_edge = [(each, value) for each, value in own if abs(value) == len(each.columns) - 1]
        named = " and ".join(f"{each.label(estimate)[1]} is {value:g}" for each, value in at_edge)
        simpler = "without its term" if not found.root.any() else "with fewer random slopes"
        yield BoundaryWarning(
            f"Singular fit: for {factor.name}, {named or 'one combination of the effects does not vary'}. That is the "
            f"maximum, and the other results hold. The data cannot tell this model from one {simpler}."
        )
    if names := unidentified(estimate):
        yield LinkfitWarning(
            f"The data do not identify the variances of {listing(names)}: other values fit just as well. Look for two "
            "factors with the same groups, or a slope whose variable is constant within groups, and remove one."
        )
    if estimate.likelihood.shape_estimated and getattr(estimate.family, "theta", None) == math.inf:
        yield BoundaryWarning(
            "Theta is infinite: the groups explain all the extra variance, so this is the Poisson fit."
        )


def term_test(estimate: MixedEstimate, term: int, after: Sequence[int]) -> TestResult:
    """Wald's test of a term as it enters after some others, with the variances of the whole model."""
    encoder = estimate.design.encoder
    larger = columns_of(encoder, [*after, term])
    ordered = preferring(estimate, columns_of(encoder, after), larger).mixed
    assert ordered
    estimate, fitted = ordered, ordered.solution.columns
    tested = np.intersect1d(encoder.terms[term].columns, fitted).astype(np.intp)
    later = np.setdiff1d(fitted, larger)
    weights = np.eye(encoder.width)[tested]
    if len(later) and estimate.smooth:
        # Without the later columns the curves would have another smoothness.
        earlier = estimate.refit(columns=np.setdiff1d(fitted, later)).mixed
        assert earlier
        return term_test(earlier, term, after)
    if len(later):
        estimate.require_rows()
        assert estimate.plain
        # What the term's coefficients would estimate if the later columns were left out.
        unscaled = estimate.plain.unscaled.matrix(estimate.index)
        weights[:, later] = -np.linalg.solve(unscaled[np.ix_(later, later)], unscaled[np.ix_(later, tested)]).T
    return wald(estimate, F_TEST, evaluate_forms(estimate, weights))


def f_table(estimate: MixedEstimate, kind: object) -> pd.DataFrame:
    """A test of each fixed term of a linear model, as lmerTest's."""
    number = anova_type(kind)
    tested = sum_coded(estimate).mixed if number == "3" else estimate
    assert tested
    formula = tested.design.encoder.formula
    rows = []
    for at, others in enumerate(adjusted_for(formula.reaches, number)):
        result = term_test(tested, at, others)
        squares = result.statistic * estimate.dispersion
        df_residual = result.df_residual if result.df else math.nan
        rows.append((result.df, df_residual, squares * result.df, squares, result.statistic, result.p_value))
    columns = ["df", "df_residual", "sum_sq", "mean_sq", "statistic", "p_value"]
    table = pd.DataFrame(rows, list(formula.term_labels), columns)
    table.attrs["test"] = F_TEST
    return table


def compare_mixed(estimates: Sequence[Estimate], test: str | None) -> pd.DataFrame:
    """Likelihood-ratio tests of nested fits, of which some have random effects."""
    ordered = sorted(estimates, key=_size)
    for smaller, larger in pairwise(ordered):
        _require_nested(smaller, larger)
    if any(each.smooth for each in ordered) and not all(starmap(_same_names, pairwise(ordered))):
        return _compare_curves(ordered, test)
    if test is not None and str(test).lower() not in ("lrt", "chisq"):
        raise LinkfitError("Fits with random effects compare by their likelihoods. Leave out test=, or use anova().")
    restricted = [bool(each.mixed and each.mixed.reml) for each in ordered]
    notes = [_BY_LIKELIHOOD]
    if any(restricted) and not (all(restricted) and all(starmap(_same_columns, pairwise(ordered)))):
        ordered = [each.mixed.by_likelihood if each.mixed else each for each in ordered]
        notes.append("The fits were made again by maximum likelihood, as REML cannot compare them.")
    elif any(restricted):
        notes = ["Each deviance is the REML criterion, as the fixed effects are the same."]
    ordered = _approximated_alike(ordered, notes)
    rows = [(math.nan,) * 4]
    for smaller, larger in pairwise(ordered):
        statistic = round(max(2 * (larger.loglik - smaller.loglik), 0.0), 6)
        df = _size(larger) - _size(smaller)
        p_value, remark = _tail(statistic, df, _variances(larger) - _variances(smaller))
        rows.append((df, statistic, statistic, p_value))
        notes += remark
    return _table(ordered, [each.loglik for each in ordered], rows, "lrt", notes)


def _size(estimate: Estimate) -> int:
    """The number of parameters, with each column of a curve in full."""
    return len(estimate.solution.places) + estimate.nuisance


def _compare_curves(ordered: Sequence[Estimate], test: str | None) -> pd.DataFrame:
    """Wald's tests of fixed terms among smooths, whose likelihood ratios would not hold their level."""
    if len({each.nuisance for each in ordered}) > 1:
        raise LinkfitError("With smooths, change the fixed terms or the random ones, not both. Compare in two steps.")
    chosen = choose_test(ordered[-1], test)
    logliks = [each.mixed.by_likelihood.loglik if each.mixed else each.loglik for each in ordered]
    rows = [(math.nan,) * 4]
    for (smaller, larger), (low, high) in zip(pairwise(ordered), pairwise(logliks), strict=True):
        result = wald_beyond(larger, shared_columns(smaller, larger), _size(larger) - _size(smaller))
        rows.append((result.df, max(2 * (high - low), 0.0), result.statistic, result.p_value))
    return _table(ordered, logliks, rows, chosen, [_BY_LIKELIHOOD])


def _table(
    fits: Sequence[Estimate], logliks: Sequence[float], tests: Sequence[tuple[float, ...]], test: str, notes: list[str]
) -> pd.DataFrame:
    rows = [
        (fit.design.nobs - parameter_count(fit), -2 * loglik, *numbers)
        for fit, loglik, numbers in zip(fits, logliks, tests, strict=True)
    ]
    index = [str(each.design.encoder.formula) for each in fits]
    table = pd.DataFrame(rows, index, ["resid_df", "resid_deviance", "df", "deviance", "statistic", "p_value"])
    table.attrs.update(test=TEST_NAMES[test], notes=list(dict.fromkeys(notes)))
    return table


def _without_groups(estimate: Estimate) -> Estimate:
    return (estimate.mixed and estimate.mixed.plain) or estimate


def _same_names(one: Estimate, other: Estimate) -> bool:
    return one.design.encoder.column_names == other.design.encoder.column_names


def _same_columns(one: Estimate, other: Estimate) -> bool:
    """The REML criterion changes even with the units of a fixed column."""
    one, other = _without_groups(one), _without_groups(other)
    if not _same_names(one, other):
        return False
    if one.mixed or other.mixed:  # Loaded, so the names are all that is known.
        return True
    first, second = (each.unscaled.matrix(each.index).diagonal() for each in (one, other))
    return np.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True)


def _approximated_alike(fits: Sequence[Estimate], notes: list[str]) -> list[Estimate]:
    """The error of Laplace's approximation must not pass for a difference between fits."""
    points = {each.mixed.points > 1 for each in fits if each.mixed}
    if len(points) < 2:
        return list(fits)
    notes.append("All were fitted by Laplace's approximation for this comparison.")
    return [each.mixed.by_laplace if each.mixed else each for each in fits]


def _parts(factor: RandomFactor) -> frozenset[str]:
    return frozenset(factor.name.split(":"))


def _effects(estimate: Estimate) -> set[tuple[frozenset[str], frozenset[str]]]:
    """Each variance and covariance that a fit can have, by its grouping and its columns."""
    return {
        (_parts(factor), frozenset(pair))
        for factor in estimate.design.encoder.random
        for encoder, correlated in zip(factor.encoders, factor.correlated, strict=True)
        for pair in (product(_spanned(encoder), repeat=2) if correlated else zip(encoder.column_names))
    }


def _spanned(encoder: Encoder) -> list[str]:
    """The columns, and those of other codings: all the levels of a factor are its contrasts and the intercept."""
    if not (encoder.formula.intercept or any(all(term.full) for term in encoder.terms)):
        return list(encoder.column_names)
    mains = [encoder.variables[term.variables[0]] for term in encoder.terms if len(term.variables) == 1]
    recoded = [name for each in mains for full in (True, False) for name in each.column_names(full=full)]
    return ["(Intercept)", *encoder.column_names, *recoded]


def _variances(estimate: Estimate) -> int:
    """The number of parameters that vanish on the edge of their range."""
    return sum(len(each.columns) for each in estimate.design.encoder.random) + estimate.likelihood.shape_estimated


def _require_nested(smaller: Estimate, larger: Estimate) -> None:
    require_same_data(smaller, larger)
    small, large = smaller.likelihood.ancestry, larger.likelihood.ancestry
    alike = small and large and small.root == large.root and small.extras <= large.extras
    plain = not (smaller.spec.penalty or smaller.spec.sandwich)
    if not (
        plain and (alike or smaller.likelihood.kind == larger.likelihood.kind) and _effects(smaller) <= _effects(larger)
    ):
        raise LinkfitError(
            "These models are not nested in their family and random effects. Compare their AIC with lk.compare."
        )
    require_spanned(_without_groups(smaller), _without_groups(larger))
    if smaller.mixed and larger.mixed:
        _require_same_groups(smaller.mixed, larger.mixed)


def _require_same_groups(smaller: MixedEstimate, larger: MixedEstimate) -> None:
    """Factors of one name may come from different tables."""
    places = {_parts(factor): at for at, factor in enumerate(larger.factors)}
    for at, factor in enumerate(smaller.factors):
        place = places[_parts(factor)]
        alike = len(factor.levels) == len(larger.factors[place].levels)
        if alike and all(each.has_rows and each.data.sample.in_memory for each in (smaller, larger)):
            own, other = smaller.groups_of_rows(at)[0], larger.groups_of_rows(place)[0]
            matched = np.empty(len(factor.levels), other.dtype)
            matched[own] = other
            alike = np.array_equal(matched[own], other)
        if not alike:
            raise LinkfitError(f"{factor.name} groups the rows differently in these models. Fit both to the same data.")


def _tail(statistic: float, df: int, variances: int) -> tuple[float, list[str]]:
    """A variance is 0 on the edge of its range, where the statistic is smaller than a chi-square."""
    if not df:
        return math.nan, []
    if not variances:
        return chi_square_tail(statistic, df), []
    fewer = chi_square_tail(statistic, df - 1) if df > 1 else float(statistic == 0)
    remark = f"A variance is tested on its boundary: an equal mixture of chi-squares on {df - 1} and {df} df."
    cautious = ["With several variances at once, that p-value is too large."] * (variances > 1)
    return (chi_square_tail(statistic, df) + fewer) / 2, [remark, *cautious]
