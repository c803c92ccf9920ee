"""The functions that set several fits beside each other."""

from collections.abc import Sequence

import pandas as pd

from linkfit.errors import LinkfitError
from linkfit.inference.nested import compare_nested
from linkfit.models.base import CoefficientTest, Fitted, Interval
from linkfit.models.likelihood import LikelihoodFit, Test
from linkfit.render.comparison import ModelComparison
from linkfit.render.results import ResultTable
from linkfit.reporting.compare import build_comparison
from linkfit.reporting.labels import checked_labels
from linkfit.reporting.table import Style
from linkfit.reporting.terms import Labels


def anova(*fits: LikelihoodFit, test: Test = None) -> pd.DataFrame:
    """Test nested fits against each other, from the smallest to the largest.

    Parameters
    ----------
    *fits
        Two or more fits to the same rows. They are of one family, or each adds one thing to the last: overdispersion
        (negbin, betabinomial), constant zero inflation, or terms for the dispersion. The first two vanish on a
        boundary, so their tests use an equal mixture of chi-squares.
    test : {"lrt", "F", "wald"}, optional
        The default is the likelihood ratio if the dispersion is known, F if not, and Wald's for robust fits.

    Returns
    -------
    pandas.DataFrame
        A row for each fit: `resid_df`, `resid_deviance`, and against the one before `df`, `deviance`, `statistic`
        and `p_value`. It prints as R's table does.

    Raises
    ------
    LinkfitError
        If the fits are not nested, or were fitted to different rows.
    """
    for number, fit in enumerate(fits, 1):
        if isinstance(fit, Fitted) and fit._estimate.shrunk:
            raise LinkfitError(
                f"Fit {number} is shrunk by a penalty, so it has no valid tests. Compare the fits' cross_validate() "
                "with one seed, or set them side by side with lk.compare."
            )
    if len(fits) < 2 or not all(isinstance(fit, LikelihoodFit) for fit in fits):
        raise LinkfitError("lk.anova compares two or more fits. For the terms of one fit, use its anova() method.")
    estimates = [fit._estimate for fit in fits]
    if any(each.mixed for each in estimates):
        from linkfit.inference.mixed import compare_mixed

        return ModelComparison.of(compare_mixed(estimates, test), squares=False)
    table = compare_nested(estimates, test)
    return ModelComparison.of(table, squares=all(fit._is_least_squares() for fit in fits))


def compare(
    *fits: Fitted,
    names: Sequence[str] | None = None,
    exponentiate: bool = False,
    interval: Interval = "profile",
    test: CoefficientTest = None,
    level: float = 0.95,
    labels: Labels = None,
    intercept: bool = False,
    digits: int = 2,
    title: str | None = None,
) -> ResultTable:
    """Set any fits side by side, with their statistics.

    The log-likelihood, AIC and BIC appear only if all the fits have the same rows, responses and weights.

    Parameters
    ----------
    *fits
        Fits of any kinds.
    names : sequence of str, optional
        A name for each. By default they are numbered.
    exponentiate, interval, test, level, labels, intercept, digits, title
        As for a fit's `table`.

    Returns
    -------
    ResultTable
        It prints as text, and has `to_html`, `to_markdown`, `to_latex`, `to_frame` and `save`.
    """
    if not fits or not all(isinstance(fit, Fitted) for fit in fits):
        raise LinkfitError(
            "Give the fits one by one, as in lk.compare(small, big). For a list, write lk.compare(*fits)."
        )
    names = [f"Model {k}" for k in range(1, len(fits) + 1)] if names is None else names
    if isinstance(names, str) or not len(fits) == len(names) == len(set(map(str, names))):
        raise LinkfitError(f"names= needs a different name for each of the {len(fits)} fits.")
    subjects = {str(name): fit._subject() for name, fit in zip(names, fits, strict=True)}
    style = Style(exponentiate, interval, test, level, intercept, digits)
    named = checked_labels(labels, [fit._estimate for fit in fits])
    return build_comparison(subjects, [fit._compared_statistics() for fit in fits], style, named, title)
