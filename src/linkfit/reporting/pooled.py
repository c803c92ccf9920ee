"""The summary and the table of pooled fits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from linkfit.arrays import Ints
from linkfit.errors import LinkfitError
from linkfit.inference.pooling import Pooled
from linkfit.render.results import ResultTable
from linkfit.render.sheet import Row, Sheet, bare_lines
from linkfit.render.summary import Summary
from linkfit.reporting.crude import crude_results
from linkfit.reporting.intervals import IntervalEstimate
from linkfit.reporting.layout import TableColumns, lay_out
from linkfit.reporting.subject import Subject
from linkfit.reporting.summary import arranged
from linkfit.reporting.table import Results, Style

_FEW_DEGREES = 30


def shared_subject(subjects: Sequence[Subject]) -> Subject:
    """The first fit as it is presented, with only those facts that hold for all."""
    facts = {}
    for name in dict.fromkeys(name for each in subjects for name in each.facts):
        stated = list(dict.fromkeys(each.facts.get(name, "none") for each in subjects))
        agreed = len(stated) == 1 or name == "Formula"
        facts[name] = stated[0] if agreed else f"{stated[0]} in the first imputation, but not in all"
    stepwise = next((each.stepwise for each in subjects if each.stepwise), None)
    return replace(subjects[0], facts=facts, stepwise=stepwise)


def _method(pooled: Pooled) -> str:
    df = pooled.df_complete[np.isfinite(pooled.errors)]
    pooling = f"over {pooled.count} imputations by Rubin's rules"
    if not df.size:
        return pooling
    if np.isinf(df).all():
        return f"{pooling}, with t on Rubin's large-sample degrees of freedom"
    complete = " to ".join(dict.fromkeys(f"{end:,.1f}".removesuffix(".0") for end in (df.min(), df.max())))
    return f"{pooling}, with t on Barnard and Rubin's degrees of freedom ({complete} for complete data)"


def _notes(pooled: Pooled) -> Iterator[str]:
    yield from map(str, pooled.warnings())
    if pooled.identical:
        yield "Every imputation gives the same estimates, so either none of these columns was imputed or all are alike."
    known_dispersion = np.isinf(pooled.estimates[0].df_coefficients).all()
    if known_dispersion and pooled.df_given is None and (pooled.df_complete < _FEW_DEGREES).any():
        yield (
            "The complete-data degrees of freedom count rows. If each row totals many trials or events, the intervals "
            "are too wide, and df_complete=math.inf suits better."
        )
    if pooled.estimates[0].mixed:
        yield "Only the fixed effects are pooled. For the random ones, see each fit's variances()."
    if any(each.design.dropped for each in pooled.estimates):
        yield "Some rows still had missing values and were left out, which pooling does not allow for."


def build_summary(pooled: Pooled, subject: Subject) -> Summary:
    """The coefficients, any free parameters, and the information that each has lost."""
    table = pooled.frame()
    sections: dict[str, Sequence[str | pd.DataFrame]] = {}
    if lost := [Row(str(name), [f"{fmi:.3f}"]) for name, fmi in table["fmi"].dropna().items() if name]:
        sections["Fraction of missing information"] = bare_lines(Sheet(["", "fmi"], lost))[1:]
    notes = list(_notes(pooled))
    if subject.stepwise:
        notes.append(f"Chosen stepwise by {subject.stepwise}, so its p-values are too optimistic.")
    facts = {**subject.facts, "Pooled": _method(pooled)}
    return arranged(subject.estimate, Summary(subject.title, facts, table, "t", [], notes, sections))


def build_table(
    pooled: Pooled, subject: Subject, style: Style, labels: dict[str, str], title: str | None, *, crude: bool
) -> ResultTable:
    """Group the pooled estimates by variable, with footnotes."""
    results = _results(pooled, subject, style)

    def alone(columns: Ints, _: list[int]) -> Results:
        refits = tuple(each.refit(columns=columns, hold_shape=False) for each in pooled.estimates)
        return _results(replace(pooled, estimates=refits), subject, style)

    columns = TableColumns(results, labels, crude=crude_results(results, alone, labels) if crude else None)
    return lay_out(columns, title, f"Pooled {_method(pooled)}.", _notes(pooled))


def _joint_p_value(pooled: Pooled, places: tuple[int, ...]) -> float:
    try:
        return pooled.wald_test(pooled.estimates[0].names[place] for place in places).p_value
    except LinkfitError:
        # The notes say which coefficients have no pooled error.
        return math.nan


def _results(pooled: Pooled, subject: Subject, style: Style) -> Results:
    limits = pooled.limits(style.level).tolist()
    estimates = [
        IntervalEstimate(value, low, high, style.interval) if style.interval else IntervalEstimate(value)
        for value, (low, high) in zip(pooled.values.tolist(), limits, strict=True)
    ]
    return Results(
        subject,
        style,
        heading=subject.heading(style.exponentiate),
        estimates=estimates,
        p_values=pooled.frame()["p_value"].tolist(),
        fitted=np.all([each.solution.fitted for each in pooled.estimates], axis=0).tolist(),
        interval=style.interval,
        test="wald",
        joint=cache(partial(_joint_p_value, pooled)),
    )
