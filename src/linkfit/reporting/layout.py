"""Lay out the table of one fit: its variables and levels down the side, and its counts and estimates across."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import pandas as pd

from linkfit.inference.comparison import anova_table
from linkfit.inference.mixed import f_table
from linkfit.render import rounding
from linkfit.render.results import ResultTable
from linkfit.render.sheet import Row, Sheet, Spanner
from linkfit.reporting import footnotes
from linkfit.reporting.counts import Counts, spell_count
from linkfit.reporting.crude import Crude, crude_results, refitted
from linkfit.reporting.random_effects import random_rows
from linkfit.reporting.subject import Subject
from linkfit.reporting.table import Results, Style, to_frame
from linkfit.reporting.terms import Group, Names

Record = dict[str, object]


def build_table(
    subject: Subject,
    style: Style,
    labels: dict[str, str],
    title: str | None,
    *,
    counts: bool,
    term_tests: bool,
    crude: bool,
) -> ResultTable:
    """Group a fit's estimates by variable, with footnotes."""
    if term_tests:
        subject.require_tests("term_tests")
    results = Results.of(subject, style)
    tests = None
    if term_tests and (mixed := subject.estimate.mixed) and mixed.linear:
        tests = f_table(mixed, 2)
    elif term_tests:
        wald = style.test == "wald" and not subject.estimate.solution.on_boundary
        tests = anova_table(subject.estimate, 2, "wald" if wald else None, squares=False)
    unadjusted = crude_results(results, partial(refitted, results), labels) if crude else None
    columns = TableColumns(results, labels, Counts.of(subject) if counts else None, unadjusted, tests)
    below = random_rows(subject, Names(subject.encoder, labels), style.digits, list(columns.headings).index("estimate"))
    return lay_out(columns, title, footnotes.methods(subject, results.interval, results.test), below=below)


@dataclass(frozen=True)
class TableColumns:
    """What stands beside the labels: the results, and any counts, crude results and `tests` of each term."""

    results: Results
    labels: dict[str, str]
    counts: Counts | None = None
    crude: Crude | None = None
    tests: pd.DataFrame | None = None

    @cached_property
    def sections(self) -> list[tuple[str, dict[str, str]]]:
        """Runs of columns, each with any heading over it and with its own headings by their keys."""
        estimates = self.results.headings
        runs = [
            ("", self.counts.headings(self.labels) if self.counts else {}),
            ("Crude", _as_crude(estimates) if self.crude else {}),
            ("Adjusted", estimates | ({} if self.tests is None else {"term_p_value": "Term p-value"})),
        ]
        return [(name, headings) for name, headings in runs if headings]

    @cached_property
    def headings(self) -> dict[str, str]:
        """The heading of each column, by its key."""
        return {key: text for _, headings in self.sections for key, text in headings.items()}

    def rows(
        self, part: Subject, names: Names, output: int, group: Group, p_value: float
    ) -> Iterator[tuple[Row, Record]]:
        """A term's rows, each with its record unless it is only a heading."""
        results, headings = self.results, self.headings
        whole = {"term_p_value": rounding.p_value(p_value, 1 - results.style.level)}
        if group.lines[0].label or len(group.lines) > 1:
            yield Row(group.label, [whole.get(key, "") for key in headings]), {}
            whole = {}
        counts = self.counts.of_lines(part, names, output, group) if self.counts else [{}] * len(group.lines)
        crude = self._crude_of(part, group)
        for line, numbers in zip(group.lines, counts, strict=True):
            cells = results.cells(part, output, line) | whole | {key: spell_count(n) for key, n in numbers.items()}
            record = results.record(part, output, group, line)
            record |= {key: n for key, n in (numbers | {"term_p_value": p_value}).items() if key in headings}
            if crude:
                cells |= _as_crude(crude.cells(part, output, line))
                record |= {f"crude_{key}": value for key, value in crude.numbers(part, output, line).items()}
            label = group.label if whole else line.label
            yield Row(label, [cells.get(key, "") for key in headings], indented=not whole, ruled=group.apart), record

    def _crude_of(self, part: Subject, group: Group) -> Results | None:
        if self.crude is None or group.term is None:
            return None
        return self.crude.by_column[part.columns[part.encoder.terms[group.term].columns[0]]]


def lay_out(
    columns: TableColumns, title: str | None, method: str, remarks: Iterable[str] = (), below: Iterable[Row] = ()
) -> ResultTable:
    """The table of some columns. `method` says how their results were found, and some rows may go `below`."""
    results, labels, tests = columns.results, columns.labels, columns.tests
    subject, style = results.subject, results.style
    rows: list[Row] = []
    records = []
    # The terms of all parts are in one order.
    p_values = iter([] if tests is None else tests["p_value"].tolist())
    for part in subject.parts:
        names = Names(part.encoder, labels)
        groups = style.groups(part, names)
        of_terms = dict(zip(range(len(part.encoder.terms)), p_values, strict=False))
        for output, group in product(part.shown_outputs, groups):
            if group is groups[0] and (heading := part.heading_of(output, names, exponentiate=style.exponentiate)):
                rows.append(Row(heading, bold=True, ruled=bool(rows)))
            p = math.nan if group.term is None else of_terms.get(group.term, math.nan)
            for row, record in columns.rows(part, names, output, group, p):
                rows.append(row)
                records += [record] if record else []
    notes = [
        footnotes.sample(subject, labels, counts=columns.counts is not None),
        footnotes.abbreviations([subject], exponentiate=style.exponentiate, interval="interval" in columns.headings),
        *(columns.counts.notes(labels) if columns.counts else ()),
        method,
        *(columns.crude.notes if columns.crude else ()),
        footnotes.term_tests(subject, None if tests is None else tests.attrs["test"]),
        footnotes.curves(subject, labels, results.test),
        *footnotes.reading(subject, labels, intercept=style.intercept, exponentiate=style.exponentiate),
        *remarks,
    ]
    spans = [Spanner(name, len(headings)) for name, headings in columns.sections] if columns.crude else []
    shown = _title(subject, Names(subject.encoder, labels), title)
    sheet = Sheet(["Variable", *columns.headings.values()], [*rows, *below], shown, [*filter(None, notes)], spans)
    return ResultTable(sheet, to_frame(records))


def _as_crude(texts: Mapping[str, str]) -> dict[str, str]:
    return {f"crude_{key}": text for key, text in texts.items()}


def _title(subject: Subject, names: Names, title: str | None) -> str:
    if title is not None:
        return str(title)
    return "" if subject.tabulated else f"Response: {names.of(subject.estimate.design.response.name)}"
