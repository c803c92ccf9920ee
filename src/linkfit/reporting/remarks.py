"""What a reader must know of how a fit was made, in the same words under a table, an equation or an explanation."""

from collections.abc import Iterator

import numpy as np

from linkfit.formula.syntax import title
from linkfit.inference.findings import unmeasured
from linkfit.render.numbers import number
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Names
from linkfit.surface.aliasing import find_aliases

_MOST_PARTIAL_ALIASES = 3


def degrees(subject: Subject) -> str:
    """A clause on the degrees of freedom of robust or mixed intervals and tests, unless those are infinite."""
    if subject.estimate.mixed and subject.estimate.linear:
        return ", from t with Satterthwaite's degrees of freedom"
    if not subject.estimate.spec.sandwich:
        return ""
    if subject.estimate.robust and subject.estimate.robust.hotelling:
        return ", from t with Satterthwaite's degrees of freedom for each estimate"
    df = subject.estimate.df_coefficients
    return f", from t with {df.flat[0]:,.0f} degrees of freedom" if df.size and np.isfinite(df).all() else ""


def cautions(subject: Subject) -> Iterator[str]:
    """What bears on all of the estimates."""
    estimate = subject.estimate
    yield from _of_penalty(subject)
    if errors := subject.facts.get("Errors"):
        yield f"Standard errors are {errors}."
    yield from map(str, unmeasured(estimate))
    if estimate.mixed and any(each.singular for each in estimate.mixed.groups):
        yield "The fit is singular: a variance of the random effects is 0, or a correlation is 1 or -1."
    if subject.surface:
        yield from (alias.sentence(_MOST_PARTIAL_ALIASES) for alias in find_aliases(subject.surface))
    if subject.stepwise:
        yield f"Terms were chosen stepwise by {subject.stepwise}, so intervals and p-values are too optimistic."
    if not np.isfinite(estimate.solution.estimates[estimate.solution.fitted]).all():
        cause = "Separation or a boundary" if estimate.likelihood.distributional else "Separation"
        yield f"{cause} leaves some coefficients no finite estimate."
    if subject.perfect:
        yield "The fit is perfect but for rounding, so it has no meaningful intervals or tests."
    if estimate.solution.on_boundary:
        yield "The maximum is on the boundary of the valid range, where Wald intervals and tests do not hold."
        if not subject.has_rows:
            yield "The other kinds need the rows. Use lk.load(path, data=...)."


def _of_penalty(subject: Subject) -> Iterator[str]:
    estimate = subject.estimate
    if (penalty := estimate.spec.penalty) and subject.shrunk:
        lam = getattr(estimate, "lam", None)
        strength = "" if lam is None else f" (lambda = {number(lam, 4)})"
        yield (
            f"{penalty.label} estimates{strength} are biased towards zero on purpose, "
            "so they have no valid intervals or p-values."
        )
    elif penalty:
        yield f"Estimates maximize the likelihood under {penalty.title}."
    if subject.selects and not subject.kept[subject.encoder.formula.intercept :].all():
        yield "That the penalty shrinks a slope to zero does not show that it has no effect."


def left_out(subject: Subject) -> Iterator[str]:
    """How many terms the penalty has dropped."""
    if len(subject.terms) < (count := len(subject.encoder.terms)):
        yield f"Left out, as shrunk to zero: {count - len(subject.terms):,} of {count:,} term{'s' * (count > 1)}."


def units(subject: Subject, names: Names) -> Iterator[str]:
    """Which columns enter in coded units, and what the offset is."""
    if subject.coding:
        ends = "; ".join(f"{names.of(name)} {low:g} and {high:g}" for name, (low, high) in subject.coding.items())
        yield f"Estimates are in coded units, in which -1 and +1 stand for {ends}."
    if offsets := subject.encoder.formula.offsets:
        yield f"Offset: {names.relabelled(' + '.join(map(title, offsets)))}."
