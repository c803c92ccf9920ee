"""Actual and expected rates in groups of rows, over the exposure of each."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.arrays import Floats
from linkfit.data.columns import is_numeric
from linkfit.effects.terms import predictors
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.evaluate import unconfirmed_names
from linkfit.plots import exposure, marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import TermNames, variables_of
from linkfit.prediction.expected import BANDS, one_way_tables

_LOOKS: dict[str, dict[str, Any]] = {
    "actual": {"color": style.INK, "marker": "o", "zorder": 4},
    "expected": {"color": style.BLUE, "marker": "s", "markersize": 7, "markerfacecolor": "none"},
    "other": {"color": style.RED, "marker": "^", "markersize": 7, "markerfacecolor": "none"},
}


def actual_expected(
    cases: Cases,
    ax: object,
    *,
    by: Any = None,
    x: TermNames = None,
    terms: TermNames = None,
    data: object = None,
    bands: int = BANDS,
    unseen: str = "error",
) -> Figure:
    """A panel for each of some columns, by default those of the model."""
    estimate = cases.estimate
    if by is not None and x is not None:
        raise LinkfitError("by= and x= both choose the columns of this plot. Give one of them.")
    if hasattr(by, "_estimate"):
        raise LinkfitError("To compare two fits, use plot('double_lift', against=other).")
    chosen = variables_of(estimate, x if by is None else by, terms)
    keys = predictors(estimate.design.encoder) if chosen is None else [chosen] if isinstance(chosen, str) else chosen
    if isinstance(keys, list) and not keys:
        raise LinkfitError("There are no variables to group the rows by. Name a column of the data with by=.")
    named = isinstance(keys, list | tuple) and all(isinstance(key, str) for key in keys)
    columns = {_as_levels(estimate, key): key for key in keys} if named else {}
    asked = [_as_levels(estimate, key) for key in keys] if named else keys
    tables = one_way_tables(estimate, data, unseen, asked[: exposure.MOST_PANELS] if chosen is None else asked, bands)
    panels = exposure.panels_for(len(keys) if chosen is None else len(tables), ax, chosen=chosen is not None)
    for panel, table in zip(panels, tables, strict=True):
        key = str(table.index.names[0])
        _panel(panel, cases, table, columns.get(key, key), data, first=panel is panels[0])
    return style.figure_of(panels[0])


def _as_levels(estimate: Estimate, key: str) -> str:
    """Numbers that the model takes as levels, such as postcodes, must not be cut into bands."""
    encoder = estimate.design.encoder
    own = estimate.inputs[key] if key in predictors(encoder) else None
    if not (own and own.categorical and is_numeric(own.spread.values)) or key in estimate.design.times:
        return key
    # A number that the model only bands or compares has very many values.
    coded = any(key not in unconfirmed_names(variable.expression) for variable in encoder.readers[key])
    return f"factor(`{key}`)" if coded else key


def _panel(ax: Axes, cases: Cases, table: pd.DataFrame, name: str, data: object, *, first: bool) -> None:
    count = len(cases.estimate.likelihood.outcomes) or 1
    groups = table.iloc[::count]
    index = groups.index.get_level_values(0)
    ordered = isinstance(index, pd.IntervalIndex) or index.dtype.kind in "fiumM"
    kept, omitted = (np.arange(len(index)), "") if ordered else exposure.largest(ax, _exposure(groups))
    # The group of missing values is no neighbour of the lowest, and two values make no trend.
    joined = np.logical_and(ordered and len(index) > 2, index[kept].notna())
    if count == 1:
        draw_rates(ax, groups.iloc[kept], {"actual": "Actual", "expected": "Expected"}, joined)
    else:
        _draw_outcomes(ax, cases, [table.iloc[at::count].iloc[kept] for at in range(count)], joined)
    exposure_bars(ax, groups.iloc[kept])
    levels = zip(index[kept], exposure.band_names(index[kept]), strict=True)
    exposure.name_groups(ax, [cases.naming.level(name, value, text) for value, text in levels])
    notes = []
    if first:
        style.legend(ax)
        notes = [exposure.rows_note(data, groups["n"].sum()), "Dots: actual. Squares: expected." * (count > 1)]
    called = style.literal(cases.naming.of(name))
    marks.finish(ax, f"Actual and expected by {called}", called, exposure.rate_name(cases), *notes, omitted)


def _exposure(table: pd.DataFrame) -> Floats:
    return table["exposure" if "exposure" in table else "n"].to_numpy(np.float64)


def exposure_bars(ax: Axes, table: pd.DataFrame) -> None:
    """Draw the exposure of each group of `actual_expected`."""
    places = np.arange(len(table), dtype=np.float64)
    exposure.bars(ax, places, _exposure(table), "Exposure" if "exposure" in table else "Rows")


def draw_rates(ax: Axes, table: pd.DataFrame, names: dict[str, str], joined: Any = True, **look: Any) -> None:
    """Draw some totals of `actual_expected` over their exposure, with a line through the groups that are `joined`."""
    places = np.arange(len(table))
    for column, name in names.items():
        rates = table[column].to_numpy() / _exposure(table)
        own = {"markersize": 4.5, **_LOOKS[column], **look}
        ax.plot(places, rates, linestyle="none", label=name, gid=column, **own)
        ax.plot(places, np.where(joined, rates, np.nan), color=own["color"], linewidth=1.1)


def _draw_outcomes(ax: Axes, cases: Cases, tables: list[pd.DataFrame], joined: Any) -> None:
    response = cases.estimate.design.response
    for at, (outcome, table) in enumerate(zip(response.levels, tables, strict=True)):
        colour = style.series(at)["color"]
        draw_rates(
            ax, table, {"actual": style.literal(cases.naming.level(response.name, outcome))}, False, color=colour
        )
        draw_rates(ax, table, {"expected": ""}, joined, color=colour)


KINDS: Kinds = {"actual_expected": actual_expected}
