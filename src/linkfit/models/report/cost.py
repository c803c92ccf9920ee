"""Which refits a report can afford. The size decides and not the clock, so a fit gets the same report anywhere."""

from typing import Any

from linkfit import reporting
from linkfit.errors import ConvergenceError

# So many refits cost a small multiple of the fit, and so much work (refits by rows by coefficients) a few seconds.
_FEW_REFITS = 10
_LITTLE_WORK = 1e8


def width(fit: Any) -> int:
    """The number of coefficients."""
    return len(fit._estimate.index.shown) if fit._estimate.likelihood.distributional else int(fit.coef.size)


def affordable(fit: Any, refits: int) -> bool:
    """Whether to refit so often."""
    rows = max(fit._estimate.design.size, width(fit) ** 2 / 10)
    return fit._estimate.has_rows and (refits <= _FEW_REFITS or refits * rows * width(fit) <= _LITTLE_WORK)


def why_wald(fit: Any, instead: str) -> str:
    """Why Wald's method stands in for another."""
    return f"{instead} {'would take too long for a model of this size' if fit._estimate.has_rows else 'need the rows'}."


def choose_interval(fit: Any) -> tuple[str, str]:
    """The kind of interval for the table, the sentences and the forest plot, and why if profiles are given up."""
    subject = fit._subject()
    estimate = fit._estimate
    # Least squares needs no refits for its limits, and these others have only one kind of interval, or none.
    if estimate.mixed:
        return "wald", ""
    if estimate.linear or estimate.spec.sandwich or estimate.solution.on_boundary or not subject.testable:
        return "profile", ""
    if not affordable(fit, 2 * width(fit)):
        return "wald", why_wald(fit, "Profile-likelihood intervals")
    try:
        reporting.intervals.coefficient_intervals(subject, reporting.intervals.choose_method(subject, "profile"), 0.95)
    except ConvergenceError as error:
        return "wald", str(error)
    return "profile", ""
