"""Look for the faults of a model with random effects: in its random terms, its fixed ones, and the spread."""

from contextlib import suppress
from functools import partial

import numpy as np
from scipy import special

from linkfit.arrays import Floats
from linkfit.diagnostics import curves, influence, mixed_curves, random_terms
from linkfit.diagnostics.check import Check, Review
from linkfit.diagnostics.collinearity import collinearity
from linkfit.diagnostics.conditional import residual_df, standardized_residuals
from linkfit.diagnostics.finding import Finding, Findings, spell_p
from linkfit.diagnostics.random_terms import FEW_GROUPS, REFIT_COST, mixed_of, replacing
from linkfit.diagnostics.verdict import LEVEL, Irrelevant, Remedy, Skipped, Verdict, affordable, quoted, update
from linkfit.errors import AliasWarning, collecting, listing
from linkfit.fitting import per_row
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import MixedEstimate
from linkfit.formula.syntax import Name, spell
from linkfit.inference.distributions import chi_square_tail
from linkfit.inference.findings import findings
from linkfit.inference.study import Study

# A smaller ratio of standard deviations does the errors little harm, and inexact leverages can give it.
_UNEQUAL = 1.3
_MOST_ROWS = 10
_MOST_ROUNDS = 3


def check(estimate: MixedEstimate) -> Findings:
    """Run every check that bears on a fit with random effects."""
    estimate.require_rows()
    review = Review.after_fitting(estimate)
    review.found += [Finding("aliasing", str(each)) for each in findings(estimate) if isinstance(each, AliasWarning)]
    # The fits that are only tried are not the user's, and nor are their warnings.
    with collecting(), np.errstate(all="ignore"):
        for kind, look in {"few groups": random_terms.few_groups, "a singular fit": random_terms.singular}.items():
            for _ in range(_MOST_ROUNDS):
                if not review.run(kind, look).remedy:
                    break
        review.run("curvature", partial(_curvature, review))
        _judge_spread(review)
        review.run("collinearity", collinearity)
    review.skip(["influence"], "a model with random effects has no such check")
    return review.findings()


def _curvature(review: Review, estimate: Estimate, study: Study) -> Verdict:
    """A missing slope or a wrong scale can pass for a curve. So a bend must outlast the remedies for those."""
    if not estimate.mixed:
        return curves.curvature(estimate, study)
    verdict = mixed_curves.curvature(estimate, study)
    for look in (random_terms.missing_slope, _unequal_variance) if verdict.message else ():
        with suppress(Irrelevant, Skipped):
            remedy = review.verdict(look).remedy
            if remedy and remedy.estimate:
                p_value = min(mixed_curves.bends(mixed_of(remedy.estimate)).values())
                if p_value >= LEVEL:
                    return Verdict(min(p_value, 1.0))
    return verdict


def _judge_spread(review: Review) -> None:
    """A missing slope and a wrong variance each pass for the other. The slope comes first if it mends both."""
    slope: dict[str, Check] = {"a missing random slope": random_terms.missing_slope}
    spread: dict[str, Check] = {"dispersion": _dispersion, "unequal variance": _unequal_variance}
    trial = review.trial()
    faults = {kind for kind, look in (slope | spread).items() if trial.run(kind, look).message}
    checks = spread | slope if faults & set(spread) else slope | spread
    checks |= {"outliers": _outlying_rows, "outlying groups": _outlying_groups}
    for at, (kind, look) in enumerate(checks.items(), 1):
        verdict = review.run(kind, look)
        if kind in spread and verdict.message and not (verdict.remedy and verdict.remedy.estimate):
            review.skip(
                [each for each in list(checks)[at:] if each not in spread], "the wrong variance would distort them"
            )
            return


def _in_memory(estimate: Estimate) -> MixedEstimate:
    if not mixed_of(estimate).data.sample.in_memory:
        raise Skipped("the rows are not in memory")
    return mixed_of(estimate)


def _dispersion(estimate: Estimate, study: Study) -> Verdict:
    mixed = mixed_of(estimate)
    if study.single_events or mixed.family.name not in ("poisson", "binomial"):
        raise Irrelevant
    message = (
        "Overdispersion: the responses vary more within their groups than the {} family allows ({}), so the errors "
        "are too small."
    )
    if mixed.family.name == "poisson" and affordable(mixed, REFIT_COST):
        remedy = update(mixed, family="negbin")
        if after := remedy.estimate:
            p_value = chi_square_tail(max(2 * (after.loglik - mixed.loglik), 0.0), 1) / 2
            return (
                Verdict(p_value, message.format("poisson", spell_p(p_value)), remedy)
                if p_value < LEVEL
                else Verdict(p_value)
            )
    if (p_value := _pearson_p_value(mixed)) >= LEVEL:
        return Verdict(p_value)
    message = message.format(mixed.family.name, spell_p(p_value))
    if mixed.family.name == "poisson":
        return Verdict(p_value, message, Remedy('update(family="negbin")'))
    row = "row"
    while row in mixed.data.sample.table.columns:
        row += "_"
    step = f'{{fit}}.update(". ~ . + (1 | {row})", data=data.assign({row}=range(len(data))))'
    return Verdict(p_value, f"{message} Give each row an effect of its own.", step=step)


def _pearson_p_value(estimate: MixedEstimate) -> float:
    """Pearson's statistic against a chi-square with its mean and variance, which sparse responses raise."""
    rows = estimate.rows
    counts = rows.join(lambda block: block.counts())
    variance = estimate.family.variance(rows.join(partial(per_row.fitted, estimate.glm, estimate.solution.coef)))
    trials = rows.join(lambda block: block.prior() + 0 * block.y)
    kurtosis = (1 - 6 * variance * (estimate.family.name == "binomial")) / (trials * variance)
    df = residual_df(estimate)
    if df < 1:
        raise Skipped("the groups' effects leave no residuals")
    scale = max(1 + np.average(kurtosis, weights=counts) / 2, 1.0)
    return float(special.chdtrc(df / scale, counts @ np.square(standardized_residuals(estimate)) / scale))


def _spread_trend(estimate: MixedEstimate) -> tuple[float, float]:
    """Koenker's test of the squared residuals along the fit, and the ratio of their spreads in its two halves."""
    squares = np.square(standardized_residuals(estimate))
    fitted = estimate.rows.join(lambda block: block.predictor(estimate.solution.coef))
    counts = estimate.rows.join(lambda block: block.counts())
    upper = fitted > np.average(fitted, weights=counts)
    if upper.all() or not upper.any():
        return 1.0, 1.0
    (one, both), (_, other) = np.cov(squares, fitted, aweights=counts)
    high, low = (np.average(squares[half], weights=counts[half]) for half in (upper, ~upper))
    return chi_square_tail(counts.sum() * both**2 / (one * other), 1), float(np.sqrt(high / low))


def _is_unequal(p_value: float, ratio: float) -> bool:
    return p_value < LEVEL and max(ratio, 1 / ratio) > _UNEQUAL


def _unequal_variance(estimate: Estimate, _: Study) -> Verdict:
    if not estimate.linear:
        raise Irrelevant
    mixed = _in_memory(estimate)
    p_value, ratio = _spread_trend(mixed)
    if not _is_unequal(p_value, ratio):
        return Verdict(p_value if p_value >= LEVEL else np.nan)
    message = (
        f"The residuals spread {ratio:.2g} times as widely at high fitted values as at low ones ({spell_p(p_value)}), "
        "so the errors are unreliable."
    )
    if isinstance(response := mixed.design.response.expression, Name) and mixed.rows.join(lambda b: b.y).min() > 0:
        remedy = update(mixed, f"log({spell(response)}) ~ .")
        if remedy.estimate and not _is_unequal(*_spread_trend(mixed_of(remedy.estimate))):
            return Verdict(p_value, f"{message} On the log scale they do not.", remedy)
    terms = mixed.design.encoder.formula.random
    if len(mixed.factors) == 1 and isinstance(group := terms[0].operands[1], Name):
        step = f"{{fit}}.{replacing(mixed, terms).call}.robust(cluster={quoted(group.name)})"
        return Verdict(p_value, f"{message} Clustered errors allow for the groups and for any variance.", step=step)
    return Verdict(p_value, f"{message} Transform the response, or give weights.", step='{fit}.plot("scale")')


def _row_tails(estimate: MixedEstimate) -> Floats:
    """Twice the chance of a response so far out on its own side."""
    if estimate.linear:
        return np.asarray(2 * special.ndtr(-np.abs(standardized_residuals(estimate))))
    below, at_most = estimate.rows.join(lambda block: np.array(influence.tail_areas(estimate, block, 1.0)))
    return np.asarray(2 * np.minimum(at_most, 1 - below))


def _outlying_rows(estimate: Estimate, _: Study) -> Verdict:
    mixed = _in_memory(estimate)
    tails = _row_tails(mixed) * mixed.design.nobs
    if not (count := np.count_nonzero(tails < LEVEL)):
        return Verdict(float(np.fmin.reduce(tails, initial=1.0)))
    worst = np.argsort(tails)[: min(count, _MOST_ROWS)]
    labels = listing(map(str, mixed.data.sample.table.take(worst).labels))
    message = f"Too far from their groups' means for chance: {count:,} of the rows ({labels}). Check their values."
    return Verdict(float(tails[worst[0]]), message, step=f"{{fit}}.augment().iloc[{worst.tolist()}]")


def _outlying_groups(estimate: Estimate, _: Study) -> Verdict:
    """Each effect against the variance that the other groups show, which an outlier has not inflated."""
    mixed = mixed_of(estimate)
    tried = []
    for factor, found in zip(mixed.factors, mixed.groups, strict=True):
        count = len(factor.levels)
        squares = np.square(found.effects) + np.square(found.errors)
        others = (squares.sum(axis=1, keepdims=True) - squares) / (count - 1)
        sizes = np.nan_to_num(np.abs(found.effects) / np.sqrt(others)).max(axis=0)
        if count >= FEW_GROUPS:
            tried.append((2 * special.stdtr(count - 2, -sizes) * found.effects.size, factor))
    if not tried:
        raise Skipped("there are too few groups")
    tails, factor = min(tried, key=lambda each: each[0].min())
    tails = tails * len(tried)
    if tails.min() >= LEVEL:
        return Verdict(min(float(tails.min()), 1.0))
    odd = listing(factor.levels[at] for at in np.argsort(tails)[: np.count_nonzero(tails < LEVEL)])
    message = (
        f"Some groups of {factor.name} lie too far out for normal effects, and inflate their variance: {odd}. "
        "Check their rows, or add what sets them apart as a fixed term."
    )
    return Verdict(float(tails.min()), message, step=f'{{fit}}.plot("groups", x={quoted(factor.name)})')
