"""Lay out the descriptive table, with its footnotes."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkfit.data.columns import Dates, Durations
from linkfit.errors import DataError, DataWarning, listing, warn
from linkfit.inference.robust import spelled
from linkfit.matrices.request import Request
from linkfit.render import rounding
from linkfit.render.results import ResultTable
from linkfit.render.sheet import Row, Sheet, Spanner
from linkfit.reporting.descriptive.cells import Cell, level_cells, number_cells, rounded, unknown_cells
from linkfit.reporting.descriptive.characteristics import SPOILED, Categorical, Continuous, characterize
from linkfit.reporting.descriptive.differences import GroupTest, group_test, standardized_difference
from linkfit.reporting.descriptive.tally import Census, take_census
from linkfit.reporting.terms import Labels, labels_among

UNKNOWN = "Unknown"
_SHOWN = {"median": "Median (Q1, Q3)", "mean": "Mean (SD)", "count": "n (%)"}
_FRAME = "variable level missing group n percent median q1 q3 mean sd smd p_value"
Characteristics = Mapping[str, Continuous | Categorical]
Record = dict[str, object]


@dataclass(frozen=True)
class Outline:
    """What to describe and how. The attributes are the arguments of `describe`, by the columns' exact names."""

    names: list[str]
    named: bool
    by: str | None
    kinds: Mapping[str, str]
    statistics: Mapping[str, str]
    digits: Mapping[str, int]
    overall: bool
    missing: bool
    test: bool
    smd: bool

    def statistic(self, name: str, found: Continuous | Categorical) -> str:
        """What summarizes a column. Dates have no mean worth reading."""
        if isinstance(found, Categorical):
            return "count"
        return "median" if isinstance(found.example, Dates) else self.statistics.get(name, "median")


def build_description(request: Request, outline: Outline, labels: Labels, title: str | None) -> ResultTable:
    """Summarize each column in each group."""
    census = take_census(request, outline.names, outline.by)
    if (outline.test or outline.smd) and len(census.groups) < 2:
        raise DataError(
            f"{outline.by} has only one value, so there are no groups to compare. Leave out test= and smd=."
        )
    # Empty groups and infinite values give NaN, which is shown.
    with np.errstate(all="ignore"):
        found, left_out = _characteristics(census, outline)
        named = labels_among(labels, _nameable(request, outline, census, found))
        groups = _groups(census, outline, named)
        tests = {
            name: group_test(each, of_means=outline.statistic(name, each) == "mean")
            for name, each in found.items()
            if outline.test
        }
        lines = [line for name in found for line in _lines(name, found[name], outline, named, groups, tests.get(name))]
    sizes = [*census.sizes, sum(census.sizes)]
    header = [f"{name} (N = {rounded(sizes[at], 0)})" for at, name in groups.items()]
    extras = ["SMD"] * outline.smd + ["p-value"] * outline.test
    spans = []
    if outline.by is not None:
        over = Spanner(named.get(outline.by, outline.by), len(census.groups))
        spans = [each for each in (Spanner("", int(outline.overall)), over, Spanner("", len(extras))) if each.width]
    notes = [
        _statistics_note(outline, found),
        *_comparison_notes(outline, census, tests, named),
        *_row_notes(request, outline, census, named),
        *(f"Left out, as {reason}: {listing(names)}." for reason, names in left_out.items()),
    ]
    sheet = Sheet(["Characteristic", *header, *extras], [row for row, _ in lines], str(title or ""), notes, spans)
    frame = pd.DataFrame([record for _, records in lines for record in records])
    return ResultTable(sheet, frame.filter(_FRAME.split()))


def _characteristics(census: Census, outline: Outline) -> tuple[Characteristics, dict[str, list[str]]]:
    """The columns that can be described, and the others by the reason."""
    found = {}
    left_out: dict[str, list[str]] = {}
    for name, tallies in census.columns.items():
        each = characterize(name, tallies, outline.kinds.get(name), outline.named)
        if isinstance(each, str):
            left_out.setdefault(each, []).append(name)
        else:
            found[name] = each
    if not found:
        reasons = "; ".join(f"{reason}: {listing(names)}" for reason, names in left_out.items())
        raise DataError(f"There is nothing to describe but {reasons}. To show them anyway, name them in include=.")
    if SPOILED in left_out:
        warn(DataWarning(f"Left out, as {SPOILED}: {listing(left_out[SPOILED])}. Correct them, and convert them."))
    return found, left_out


def _nameable(request: Request, outline: Outline, census: Census, found: Characteristics) -> Iterator[str]:
    yield from (*request.source.names, UNKNOWN)
    yield from (f"{outline.by}[{group}]" for group in census.groups if outline.by is not None)
    for name, each in found.items():
        yield from (f"{name}[{level}]" for level in (each.levels if isinstance(each, Categorical) else ()))


def _groups(census: Census, outline: Outline, labels: Mapping[str, str]) -> dict[int, str]:
    """The heading of each column of summaries, by its place among the groups, after which comes the whole."""
    overall = {len(census.groups): "Overall"}
    if outline.by is None:
        return overall
    own = {at: labels.get(f"{outline.by}[{group}]", group) for at, group in enumerate(census.groups)}
    return overall | own if outline.overall else own


def _lines(
    name: str,
    found: Continuous | Categorical,
    outline: Outline,
    labels: Mapping[str, str],
    groups: Mapping[int, str],
    test: GroupTest | None,
) -> Iterator[tuple[Row, list[Record]]]:
    """A column's rows, each with its record for each group."""
    label = labels.get(name, name)
    whole = {"smd": standardized_difference(found)} if outline.smd else {}
    whole |= {"p_value": test.p_value} if test else {}
    extras = [_spelled(key, value) for key, value in whole.items()]

    def line(cells: Iterable[Cell], level: str, *, indented: bool, missing: bool = False) -> tuple[Row, list[Record]]:
        every = list(cells)
        texts = [every[at].text for at in groups]
        about = {"variable": label, "level": level, "missing": missing}
        records = [{**about, "group": group, **every[at].numbers, **whole} for at, group in groups.items()]
        return Row(level, texts, indented=True) if indented else Row(label, [*texts, *extras]), records

    if isinstance(found, Continuous):
        label += " (days)" * (isinstance(found.example, Durations) and name not in labels)
        yield line(number_cells(found, outline.statistic(name, found), outline.digits.get(name)), "", indented=False)
    elif found.alone is not None:
        yield line(level_cells(found, found.alone), found.levels[found.alone], indented=False)
    else:
        yield Row(label, [""] * len(groups) + extras), []
        for at, level in enumerate(found.levels):
            yield line(level_cells(found, at), labels.get(f"{name}[{level}]", level), indented=True)
    if outline.missing and found.unknown[-1]:
        # A level may have that name itself.
        taken = isinstance(found, Categorical) and UNKNOWN.casefold() in map(str.casefold, found.levels)
        unknown = labels.get(UNKNOWN, "(Missing)" if taken else UNKNOWN)
        yield line(unknown_cells(found.unknown), unknown, indented=True, missing=True)


def _spelled(key: str, value: float) -> str:
    if math.isnan(value):
        return ""
    return rounding.p_value(value) if key == "p_value" else rounded(value, 2)


def _statistics_note(outline: Outline, found: Characteristics) -> str:
    """Which summaries are shown."""
    used = dict.fromkeys(outline.statistic(name, each) for name, each in found.items())
    note = f"{'; '.join(_SHOWN[each] for each in _SHOWN if each in used)}."
    if any(each.unknown[-1] for each in found.values()):
        note += " Each leaves out the unknown values."
    return note


def _comparison_notes(
    outline: Outline, census: Census, tests: Mapping[str, GroupTest], labels: Mapping[str, str]
) -> Iterator[str]:
    if outline.smd:
        pairs = ", averaged over all pairs of groups" if len(census.groups) > 2 else ""
        yield f"SMD = absolute standardized mean difference{pairs}."
    users: dict[str, list[str]] = {}
    for name, test in tests.items():
        if not math.isnan(test.p_value):
            users.setdefault(test.name, []).append(labels.get(name, name))
    if users:
        uses = (f"{test} for {listing(names, len(names))}" for test, names in users.items())
        yield f"P-values: {'; '.join(uses)}."


def _row_notes(request: Request, outline: Outline, census: Census, labels: Mapping[str, str]) -> Iterator[str]:
    if request.subset is not None:
        yield f"Subset: {spelled(request.subset)}."
    if request.weights is not None:
        yield f"Weighted by {spelled(request.weights)}: N and n are sums of weights, over {sum(census.rows):,.0f} rows."
    if census.ungrouped and outline.by is not None:
        yield f"Left out for missing {labels.get(outline.by, outline.by)}: {_rows(census.ungrouped)}."
    if census.dropped:
        roles = (role for role, value in request.arguments.items() if value is not None)
        yield f"Left out for missing {' or '.join(roles)}: {_rows(census.dropped)}."


def _rows(count: float) -> str:
    return f"{count:,.0f} row{'s' * (count != 1)}"
