"""The table of one fit."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, check_choice
from linkfit.inference.comparison import anova_table
from linkfit.inference.tidy import tidy
from linkfit.render import rounding
from linkfit.render.results import ResultTable
from linkfit.render.sheet import Row, Sheet
from linkfit.reporting import footnotes
from linkfit.reporting.counts import count_columns, count_headings, group_counts
from linkfit.reporting.intervals import IntervalEstimate, choose_method, coefficient_intervals
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Group, Line, Names


@dataclass(frozen=True)
class Style:
    """How estimates are shown. The attributes are the arguments of `table`."""

    exponentiate: bool
    interval: str | None
    test: str | None
    level: float
    intercept: bool
    digits: int

    def __post_init__(self) -> None:
        if self.test is not None:
            check_choice("test", self.test, ("wald", "lrt"))
        check_digits(self.digits)


def check_digits(digits: object) -> None:
    """Refuse a number of digits that cannot be shown."""
    if not (isinstance(digits, Integral) and 1 <= int(digits) <= 17):
        raise LinkfitError(f"digits must be a whole number from 1 to 17, not {digits!r}.")


@dataclass(frozen=True)
class Results:
    """A fit's estimates in one style, on the link scale, with the kinds of `interval` and `test` that it has."""

    subject: Subject
    style: Style
    heading: str
    estimates: list[IntervalEstimate]
    p_values: list[float]
    fitted: list[bool]
    interval: str | None
    test: str | None

    @classmethod
    def of(cls, subject: Subject, style: Style) -> "Results":
        """Find the intervals and tests."""
        if style.test:
            subject.require_tests("test")
        heading = subject.heading(style.exponentiate)
        interval = choose_method(subject, style.interval)
        estimates = coefficient_intervals(subject, interval, style.level)
        p_values, test = _tests(subject, style, interval)
        return cls(
            subject, style, heading, estimates, p_values, subject.estimate.solution.fitted.tolist(), interval, test
        )

    @property
    def headings(self) -> dict[str, str]:
        """The heading of each kind of cell that this fit has."""
        interval = {"interval": f"{rounding.percent(self.style.level)} CI"} if self.interval else {}
        return {"estimate": self.heading} | interval | ({"p_value": "p-value"} if self.test else {})

    def cells(self, part: Subject, output: int, line: Line) -> dict[str, str]:
        """A line's `estimate`, and any `interval` and `p_value`, as text."""
        if line.column is None:
            return {"estimate": "Ref."}
        place = part.place(output, line.column)
        style = self.style
        if not self.fitted[place]:
            return {"estimate": "aliased"}
        found = self.estimates[place]
        point, *limits = found.spelled(ratio=style.exponentiate, digits=style.digits)
        return {
            "estimate": "undetermined" if math.isnan(found.value) else point,
            "interval": ", ".join(limits),
            "p_value": rounding.p_value(self.p_values[place], 1 - style.level),
        }

    def record(self, part: Subject, output: int, group: Group, line: Line) -> dict[str, object]:
        """A line's row in a frame."""
        found = {} if line.column is None else self._numbers(part.place(output, line.column))
        return {
            **part.label(output),
            "variable": group.label,
            "level": line.label,
            "reference": line.column is None,
            **found,
        }

    def _numbers(self, place: int) -> dict[str, float]:
        found = self.estimates[place]
        numbers = {"estimate": found.value} | ({"lower": found.lower, "upper": found.upper} if self.interval else {})
        if self.style.exponentiate:
            with np.errstate(over="ignore"):
                numbers = {name: np.exp(value) for name, value in numbers.items()}
        return numbers | ({"p_value": self.p_values[place]} if self.test else {})


def _tests(subject: Subject, style: Style, interval: str | None) -> tuple[list[float], str | None]:
    """Each coefficient's p-value, and the kind of test."""
    estimate = subject.estimate
    if not subject.testable:
        return [math.nan] * estimate.solution.finite.size, None
    frame = tidy(estimate, False, interval, "lrt" if estimate.solution.on_boundary else style.test, style.level)
    return frame["p_value"].tolist(), frame.attrs["test"]


def build_table(
    subject: Subject, style: Style, labels: dict[str, str], title: str | None, *, counts: bool, term_tests: bool
) -> ResultTable:
    """Group a fit's estimates by variable, with footnotes."""
    if term_tests:
        subject.require_tests("term_tests")
    results = Results.of(subject, style)
    tests = None
    if term_tests:
        wald = style.test == "wald" and not subject.estimate.solution.on_boundary
        tests = anova_table(subject.estimate, 2, "wald" if wald else None, squares=False)
    method = footnotes.methods(subject, results.interval, results.test)
    return lay_out(results, labels, title, method, tests=tests, counts=counts)


def lay_out(
    results: Results,
    labels: dict[str, str],
    title: str | None,
    method: str,
    *,
    tests: pd.DataFrame | None = None,
    counts: bool = False,
    remarks: Iterable[str] = (),
) -> ResultTable:
    """The table of some results. `method` says how they were found, and `tests` has a p-value for each term."""
    subject, style = results.subject, results.style
    tallies = count_columns(subject) if counts else None
    headings = (count_headings(subject, tallies[0]) if tallies else {}) | results.headings
    headings |= {} if tests is None else {"term_p_value": "Term p-value"}
    rows: list[Row] = []
    records = []
    # The terms of all parts are in one order.
    p_values = iter([] if tests is None else tests["p_value"].tolist())
    for part in subject.parts:
        names = Names(part.encoder, labels)
        groups = part.groups(names, intercept=style.intercept, exponentiate=style.exponentiate)
        of_terms = dict(zip(range(len(part.encoder.terms)), p_values, strict=False))
        own = tallies and (tallies[0], tallies[1][:, part.columns])
        for output, group in product(part.outputs, groups):
            if group is groups[0] and (heading := part.heading_of(output, names, exponentiate=style.exponentiate)):
                rows.append(Row(heading, bold=True, ruled=bool(rows)))
            p = math.nan if group.term is None else of_terms.get(group.term, math.nan)
            found = (
                [_counts(each, output) for each in group_counts(names, group, *own)] if own and not group.apart else []
            )
            for row, record in _group_rows(results, part, output, group, headings, found, p):
                rows.append(row)
                records += [record] if record else []
    notes = [
        footnotes.sample(subject, counts=counts),
        footnotes.abbreviations([subject], exponentiate=style.exponentiate, interval="interval" in headings),
        method,
        footnotes.term_tests(subject, None if tests is None else tests.attrs["test"]),
        *footnotes.reading(subject, labels, intercept=style.intercept, exponentiate=style.exponentiate),
        *remarks,
    ]
    shown = _title(subject, Names(subject.encoder, labels), title)
    return ResultTable(Sheet(["Variable", *headings.values()], rows, shown, [*filter(None, notes)]), to_frame(records))


def _group_rows(
    results: Results,
    part: Subject,
    output: int,
    group: Group,
    headings: Collection[str],
    counts: Sequence[dict[str, float]],
    p_value: float,
) -> Iterator[tuple[Row, dict[str, object]]]:
    """A term's rows, each with its record unless it is only a heading. `counts` has any of each line."""
    whole = {"term_p_value": rounding.p_value(p_value, 1 - results.style.level)}
    if group.lines[0].label or len(group.lines) > 1:
        yield Row(group.label, [whole.get(key, "") for key in headings]), {}
        whole = {}
    for at, line in enumerate(group.lines):
        numbers = counts[at] if counts else {}
        cells = results.cells(part, output, line) | whole | {key: _count(n) for key, n in numbers.items()}
        row = Row(
            group.label if whole else line.label,
            [cells.get(key, "") for key in headings],
            indented=not whole,
            ruled=group.apart,
        )
        extras = {key: n for key, n in (numbers | {"term_p_value": p_value}).items() if key in headings}
        yield row, results.record(part, output, group, line) | extras


def to_frame(records: list[dict[str, object]]) -> pd.DataFrame:
    """The rows of a frame, with its columns in the same order whichever row comes first."""
    order = "model outcome part variable level reference n events estimate lower upper p_value term_p_value"
    return pd.DataFrame(records).filter(order.split())


def _title(subject: Subject, names: Names, title: str | None) -> str:
    if title is not None:
        return str(title)
    return "" if subject.tabulated else f"Response: {names.of(subject.estimate.design.response.name)}"


def _counts(found: Floats, output: int) -> dict[str, float]:
    return {"n": found[0]} | ({"events": found[1 + output]} if len(found) > 1 else {})


def _count(value: float) -> str:
    return "" if math.isnan(value) else f"{value:z,.1f}".removesuffix(".0")
