"""The checks for outlying and influential rows, and the step that leaves them out."""

from collections.abc import Collection, Hashable
from numbers import Integral

import numpy as np

from linkfit.diagnostics import extremes
from linkfit.diagnostics.outliers import Worst
from linkfit.diagnostics.verdict import (
    LEVEL,
    Remedy,
    Skipped,
    Verdict,
    quoted,
)
from linkfit.errors import listing
from linkfit.fitting.estimate import Estimate
from linkfit.inference.study import Study

LEAST_DF = 5
"""Under so many residual degrees of freedom, no row can be judged by the others."""
DROPPING = "update(data=fit.augment().drop(index="
"""How a step that leaves out rows begins."""


def extremes_of(estimate: Estimate) -> extremes.Extremes:
    """The rows that stand out, which are sought once."""
    return estimate.remembered("extreme rows", lambda: extremes.extreme_rows(estimate, LEVEL))


def _require_residuals(estimate: Estimate) -> None:
    spare = estimate.df_residual
    if estimate.family.closed and estimate.family.dispersion is None:
        # Zeros say next to nothing of an unknown dispersion.
        spare = round(estimate.rows.sum(lambda block: block.counted(block.y != 0))) - estimate.solution.rank
    if spare < LEAST_DF:
        raise Skipped("there are too few residual degrees of freedom")


def outliers(estimate: Estimate, study: Study) -> Verdict:
    """Whether some rows are further from the fit than its family allows."""
    _require_residuals(estimate)
    outlying, _, far, _ = extremes_of(estimate)
    if far.count and not outlying.count:
        remark = f"Outliers: normal errors would not reach {_listed(far)}, but long tails can. Check the data."
        return Verdict(remark=remark)
    return _name_rows(estimate, outlying, [], "Outliers", "further from the fit than chance allows")


def influence(estimate: Estimate, study: Study) -> Verdict:
    """Whether some rows move the estimates a lot. That is a fault only if they are also fitted badly."""
    _require_residuals(estimate)
    outlying, pulling, _, heavy = extremes_of(estimate)
    named = [] if study.single_events else list(outlying.labels)
    verdict = Verdict()
    if not (set(pulling.labels) <= set(named) or estimate.spec.surveyed):
        verdict = _name_rows(estimate, pulling, named, "Influence", "fitted badly and moving the estimates a lot")
    if heavy.count == (pulling.count if verdict.message else 0):
        return verdict
    largest = heavy.values[0, 0]
    size = (
        f"Cook's distance {'up to ' if heavy.count > 1 else ''}{largest:.3g}" if np.isfinite(largest) else "leverage 1"
    )
    remark = (
        f"Influence: the estimates rest heavily on {_listed(heavy)} ({size}). That alone is no fault, but see whether "
        "the conclusions do too."
    )
    return verdict._replace(remark=remark)


def _listed(rows: Worst) -> str:
    more = rows.count - len(rows.labels)
    labels = [f"({', '.join(map(str, label))})" if isinstance(label, tuple) else label for label in rows.labels]
    return ("rows " if rows.count > 1 else "row ") + listing(labels) + (f" and {more:,} more" if more else "")


def _name_rows(estimate: Estimate, rows: Worst, earlier: list[Hashable], heading: str, what: str) -> Verdict:
    """A finding of some rows, whose step leaves out those and the ones named earlier."""
    if not rows.count:
        return Verdict()
    message = (
        f"{heading}: {_listed(rows)} {'are' if rows.count > 1 else 'is'} {what}. Check for errors in the data, and see "
        "whether the conclusions rest on that."
    )
    labels = list(dict.fromkeys([*earlier, *rows.labels]))
    if rows.count > len(rows.labels) or not (_by_name(estimate) and (written := literals(estimate, labels))):
        return Verdict(message=message, step="{fit}.outliers()")
    return Verdict(message=message, remedy=Remedy(f"{DROPPING}[{written}]))"))


def _by_name(estimate: Estimate) -> bool:
    """Whether no argument is an array, so that the fit can be made again from its own `augment`."""
    return all(isinstance(value, str | None) for value in estimate.data.request.arguments.values())


def literals(estimate: Estimate, labels: Collection[Hashable]) -> str | None:
    """Some rows' labels as Python, if they can be written and each names one row in memory."""
    sample = estimate.data.sample
    plain = all(isinstance(label, str | Integral) for label in labels)
    if not (plain and sample.in_memory and sample.table.labels.is_unique):
        return None
    return ", ".join(quoted(label) if isinstance(label, str) else str(label) for label in labels)
