"""Means, average effects and contrasts as a table for publication."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.data.columns import label
from linkfit.effects.frames import BIASED, spelled, stamp
from linkfit.errors import LinkfitError
from linkfit.render import rounding
from linkfit.render.results import ResultTable
from linkfit.render.sheet import Row, Sheet
from linkfit.reporting.intervals import IntervalEstimate
from linkfit.reporting.labels import labelled_likelihood
from linkfit.reporting.naming import Naming
from linkfit.reporting.ordering import in_natural_order
from linkfit.reporting.remarks import cautions, degrees
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Labels, Names


class EffectLine(NamedTuple):
    """One estimate: the heading that it stands under, if any, its own label, and its numbers."""

    heading: str
    label: str
    found: IntervalEstimate


def lines(result: pd.DataFrame) -> list[EffectLine]:
    """The rows of a result. Ratios are on the log scale, as an `IntervalEstimate` is."""
    numbers = result[["estimate", "lower", "upper"]].to_numpy()
    with np.errstate(all="ignore"):
        numbers = np.log(numbers) if result.attrs["ratio"] else numbers
    names = list(result.index.names)
    found = []
    for key, row in zip(result.index, numbers.tolist(), strict=True):
        values = [spelled(value) for value in (key if isinstance(key, tuple) else (key,))]
        parts = [f"{name} = {value}" for name, value in zip(names, values, strict=True)]
        if _is_of_averages(result):
            heading, text = (f"{values[0]}: {values[1]}", ", ".join(parts[2:])) if parts[2:] else values
        else:
            earlier = zip(names[:-1], values, parts, strict=False)
            heading = ", ".join(f"{name}: {value}" if " vs " in value else part for name, value, part in earlier)
            text = values[-1]
        found.append(EffectLine(heading, text, IntervalEstimate(*row)))
    return found


def _is_of_averages(result: pd.DataFrame) -> bool:
    """Whether each row names its own variable."""
    return bool(result.attrs["kind"] == "marginal" and result.index.names[:2] == ["variable", "contrast"])


def comparison_label(naming: Naming, name: str, value: object) -> str:
    """The label of a column's value, or of a comparison of two of its levels as in "b vs a"."""
    text = spelled(value)
    variable = naming.estimate.inputs.get(name)
    levels = set(map(label, variable.spread.labels)) if variable else set()
    # A level may itself hold " vs ".
    pieces = [] if text in levels else text.split(" vs ")
    for at in range(1, len(pieces)):
        pair = " vs ".join(pieces[:at]), " vs ".join(pieces[at:])
        if levels.issuperset(pair):
            return " vs ".join(naming.level(name, each) for each in pair)
    return naming.level(name, value, text)


def with_labels(naming: Naming, result: pd.DataFrame) -> pd.DataFrame:
    """A result with labels for the variables and levels in its index."""
    if not naming.given:
        return result
    estimate = naming.estimate
    names = list(result.index.names)
    response = estimate.design.response.name
    columns = [response if name == "outcome" and name not in estimate.inputs else str(name) for name in names]
    own = 2 if _is_of_averages(result) else 0
    spell = partial(comparison_label, naming)
    keys = []
    for key in result.index.to_frame().itertuples(index=False):
        first = [naming.of(key[0]), spell(key[0], key[1])] if own else []
        keys.append((*first, *map(spell, columns[own:], key[own:])))
    headings = [*names[:own], *(name and naming.of(str(name)) for name in names[own:])]
    return result.set_axis(pd.MultiIndex.from_tuples(keys, names=headings))


def measure(subject: Subject, result: pd.DataFrame) -> str:
    """What the estimates are. A contrast is on the scale of the coefficients."""
    attrs = result.attrs
    if attrs["kind"] != "contrast":
        return str(attrs["measure"])
    if len(subject.parts) > 1:
        return "Ratio" if attrs["ratio"] else "Difference on the link scale"
    if attrs["ratio"]:
        return subject.ratio.name.capitalize() if subject.ratio else "exp(difference)"
    if subject.estimate.likelihood.link.name == "identity":
        return "Difference"
    return f"Log {subject.ratio.name}" if subject.ratio else "Difference on the link scale"


def build_table(subject: Subject, result: object, digits: int, title: str | None, labels: Labels) -> ResultTable:
    """The table of a result, or of some of its rows."""
    if not (
        isinstance(result, pd.DataFrame) and "kind" in result.attrs and {"estimate", "lower", "upper"} <= {*result}
    ):
        raise LinkfitError("effect_table() takes the frame that means(), marginal() or contrast() returned.")
    attrs = result.attrs
    if attrs.get("fit") != stamp(subject.estimate):
        raise LinkfitError(
            "This result is of another fit, or has other errors, so the footnotes would be wrong. "
            "Call effect_table() on the fit that gave it."
        )
    naming = Naming.checked(subject.estimate, labels)
    result = with_labels(naming, in_natural_order(result))
    intervals = bool(result["lower"].notna().any()) and not subject.perfect
    tested = intervals and "p_value" in result
    rows = []
    heading = ""
    for at, line in enumerate(lines(result)):
        if line.heading and line.heading != heading:
            rows.append(Row(line.heading, bold=True))
        heading = line.heading
        point, *ends = line.found.spelled(ratio=attrs["ratio"], digits=digits)
        cells = [point, *[", ".join(ends)] * intervals]
        cells += [rounding.p_value(result["p_value"].iloc[at], 1 - attrs["level"])] if tested else []
        rows.append(Row(line.label, cells, indented=bool(heading)))
    corner = "" if attrs["kind"] == "marginal" else str(result.index.names[-1] or "")
    estimates = "Estimate" if attrs["kind"] == "means" else measure(subject, result)
    header = [corner, estimates, *[f"{rounding.percent(attrs['level'])} CI"] * intervals, *["p"] * tested]
    # The cautions say more of a penalty.
    notes = [naming.reworded(note) for note in attrs["notes"] if note != BIASED]
    notes += [
        *_method_notes(subject, naming, result, intervals=intervals),
        *cautions(subject),
    ]
    shown = naming.reworded(attrs["title"]) if title is None else title
    return ResultTable(Sheet(header, rows, shown, list(dict.fromkeys(notes))), result.copy())


def _method_notes(subject: Subject, naming: Naming, result: pd.DataFrame, *, intervals: bool) -> Iterator[str]:
    estimate = subject.estimate
    if estimate.mixed:
        yield f"Groups: {Names(subject.encoder, naming.given).relabelled(subject.facts['Groups'])}."
    if result.attrs["kind"] == "contrast":
        yield from labelled_likelihood(estimate, naming.given).scale_notes
    if (
        intervals
        and not estimate.solution.on_boundary
        and (estimate.spec.sandwich or estimate.mixed or not estimate.linear)
    ):
        on_t = ", from t" if estimate.likelihood.dispersion is None else ""
        yield f"CI: Wald confidence interval{degrees(subject) or on_t}."
