"""The signs that a model misses the means, whatever the cause, and whether a larger one does better."""

import numpy as np

from linkfit.diagnostics import probes
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.verdict import LEVEL, USUAL_LEVEL, Irrelevant, Skipped
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference import goodness
from linkfit.inference.nested import fall_in_deviance
from linkfit.inference.replicates import classical_test, despite_long_tails, has_small_settings, pure_error
from linkfit.inference.study import Study, study_of


def level_of(study: Study) -> float:
    """The level for lack of fit. A surface's summary prints that test, so there the usual one applies."""
    return USUAL_LEVEL if study.factors else LEVEL


def fit_p_value(estimate: Estimate) -> float:
    """The p-value of lack of fit: against replicates, or for binary data without them by Hosmer and Lemeshow."""
    return estimate.remembered("lack of fit", lambda: _fit_p_value(estimate, study_of(estimate)))


def _fit_p_value(estimate: Estimate, study: Study) -> float:
    if study.outcome == "table":
        test = goodness.dispersion_test(estimate)
        return test.p_value / 2 if test.statistic > 0 else 1.0
    if study.robust:
        raise Skipped("the test needs independent rows with the family's own variance")
    if study.outcome == "person-time":
        raise Skipped("single events in person-time have no such test")
    try:
        return _against_replicates(estimate, study)
    except LinkfitError:
        if study.outcome == "binary" and estimate.family.response == "proportion":
            return goodness.hosmer_lemeshow(estimate, 10).p_value
        raise


def _against_replicates(estimate: Estimate, study: Study) -> float:
    if not estimate.data.sample.in_memory:
        raise Skipped("the rows are not in memory")
    deviance, pearson, df_pure = pure_error(estimate)
    df = estimate.df_residual - df_pure
    if not df_pure:
        raise Skipped("no rows are replicated")
    if df <= 0:
        raise Irrelevant
    if estimate.family.closed and has_small_settings(estimate):
        raise Skipped("the groups of replicates have too few counts")
    if estimate.family.dispersion is None:
        p_value = classical_test(estimate).p_value
    else:
        p_value = probes.gain_p_value(estimate, estimate.solution.deviance - deviance, df, pearson, df_pure)
    return max(p_value, despite_long_tails(estimate))


def fits_badly(estimate: Estimate) -> bool:
    """Whether the test of lack of fit applies and rejects."""
    try:
        return fit_p_value(estimate) < level_of(study_of(estimate))
    except (LinkfitError, Irrelevant):
        return False


def evidence(estimate: Estimate, p_value: float) -> str:
    """A p-value, with that of lack of fit if that is small too, as a summary may show it."""
    return spell_p(p_value) + (f"; lack of fit {spell_p(fit_p_value(estimate))}" if fits_badly(estimate) else "")


def bends(estimate: Estimate) -> tuple[list[str | None], np.ndarray]:
    """The directions that can bend, and the p-value of each, adjusted for their number."""

    def compute() -> tuple[list[str | None], np.ndarray]:
        trend = probes.trends(estimate)
        p_values = probes.curvature(estimate, trend) if trend.names else np.empty(0)
        tested = np.isfinite(p_values)
        return [name for name, kept in zip(trend.names, tested, strict=True) if kept], p_values[tested] * tested.sum()

    return estimate.remembered("bends", compute)


def is_straight(estimate: Estimate) -> bool:
    """Whether no direction bends."""
    return not (bends(estimate)[1] < LEVEL).any()


def bends_with_the_fit(estimate: Estimate) -> float:
    """The adjusted p-value of curvature in the fitted values, or 1 if that has no test."""
    if study_of(estimate).outcome == "table":
        return 1.0
    return float(dict(zip(*bends(estimate), strict=True)).get(None, 1.0))


def improvement(estimate: Estimate, larger: Estimate) -> float:
    """The p-value of a larger model, which extra variance does not mislead."""
    df = larger.solution.rank - estimate.solution.rank
    if df <= 0:
        return 1.0
    # A fall in the likelihood has been divided by the dispersion already.
    gain = fall_in_deviance(estimate, larger) * (larger.dispersion if larger.likelihood.shape_estimated else 1.0)
    return probes.gain_p_value(estimate, gain, df, larger.pearson, larger.df_residual)
