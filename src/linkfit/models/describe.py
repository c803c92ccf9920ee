"""The descriptive first table of a paper."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Literal, TypeVar

from linkfit.data.open import open_data
from linkfit.data.source import match_names
from linkfit.errors import DataError, LinkfitError, check_choice, suggestion
from linkfit.formula.syntax import Name
from linkfit.matrices.request import Request, per_row
from linkfit.render.results import ResultTable
from linkfit.reporting.descriptive.table import Outline, build_description
from linkfit.reporting.terms import Labels

T = TypeVar("T")
Statistic = Literal["median", "mean"]
ColumnNames = str | Sequence[str]


def describe(
    data: object,
    by: str | None = None,
    *,
    include: ColumnNames | None = None,
    labels: Labels = None,
    statistic: Statistic | Mapping[str, Statistic] = "median",
    continuous: ColumnNames = (),
    categorical: ColumnNames = (),
    overall: bool = False,
    missing: bool = True,
    test: bool = False,
    smd: bool = False,
    weights: object = None,
    freq: object = None,
    subset: object = None,
    digits: int | Mapping[str, int] | None = None,
    title: str | None = None,
) -> ResultTable:
    """Summarize each column, overall or in groups, as R's `gtsummary::tbl_summary` does.

    A number has its median and quartiles, which are R's type 2. A factor, or a number with under 10 values, has the
    count of each level and its percentage of the known values. A column of 0 and 1, of booleans or of yes and no has
    one row.

    Parameters
    ----------
    data : table or path
        Whatever a model takes.
    by : str, optional
        The column whose values are the groups. Rows that lack it are left out, and counted in a footnote.
    include : str or list of str, optional
        The columns, in order. By default all but identifiers and free text, which a footnote names.
    labels : dict, optional
        What to call columns, levels and groups (as in ``"race[2]"``), and the row ``"Unknown"``.
    statistic : {"median", "mean"} or dict
        Median (Q1, Q3) or mean (SD), for all numbers or by column.
    continuous, categorical : str or list of str
        Columns to summarize as numbers, or to list by level, however many values they have.
    overall : bool
        Add a column for all the groups together.
    missing : bool
        Count each column's missing values, if it has any.
    test : bool
        Add p-values: Wilcoxon's or Kruskal and Wallis's for medians, Welch's for means, and Pearson's for counts, or
        Fisher's if an expected count is under 5.
    smd : bool
        Add absolute standardized mean differences, averaged over all pairs of groups.
    weights, freq, subset : str or array, optional
        Sampling weights, how often each row occurred, and which rows to use.
    digits : int or dict, optional
        The decimals of numbers, for all or by column. By default they follow each column's spread.
    title : str, optional
        What stands above the table.

    Returns
    -------
    ResultTable
        Its `to_frame` has a row for each cell, in which dates are days since 1970.

    Examples
    --------
    >>> lk.describe(births, by="low", include=["age", "race", "smoke"], overall=True).save("table1.docx")
    """
    if not isinstance(by, str | None):
        raise LinkfitError("by= takes the name of one column. To group by several, combine them in a new column.")
    _check_comparison(by, weights, test=test, smd=smd)
    chosen = None if include is None else _listed("include", include)
    source = open_data(data, [*(chosen or ()), *([] if by is None else [by])])
    known = source.names
    request = Request(
        "",
        source,
        per_row("weights", weights, source),
        per_row("freq", freq, source),
        per_row("subset", subset, source),
    )
    group = None if by is None else _column(by, known)
    names = _others(request) if chosen is None else [_column(name, known) for name in chosen]
    names = [name for name in dict.fromkeys(names) if name != group]
    if not names:
        raise DataError("There is no column to describe. Name some in include=, besides that of by=.")
    statistics = _by_column(statistic, names, known)
    for each in statistics.values():
        check_choice("statistic", each, ("median", "mean"))
    decimals = {} if digits is None else _by_column(digits, names, known)
    if not all(isinstance(each, Integral) and 0 <= int(each) <= 17 for each in decimals.values()):
        raise LinkfitError(f"digits must be a whole number from 0 to 17, or one for each column, not {digits!r}.")
    outline = Outline(
        names,
        named=chosen is not None,
        by=group,
        kinds=_kinds(continuous, categorical, known),
        statistics=statistics,
        digits={name: int(each) for name, each in decimals.items()},
        overall=bool(overall),
        missing=bool(missing),
        test=bool(test),
        smd=bool(smd),
    )
    return build_description(request, outline, labels, title)


def _check_comparison(by: str | None, weights: object, *, test: bool, smd: bool) -> None:
    if (test or smd) and by is None:
        raise LinkfitError("test= and smd= compare groups. Name their column in by=.")
    if test and weights is not None:
        raise LinkfitError(
            "These tests do not hold under sampling weights. Use smd=True, or freq= if the weights count rows."
        )


def _others(request: Request) -> list[str]:
    """The columns that are not themselves the weights or the frequencies."""
    known = request.source.names
    weighing = [node.name for role in ("weights", "freq") if isinstance(node := request.node(role), Name)]
    taken = match_names(weighing, known).values()
    return [name for name in known if name not in taken]


def _listed(option: str, names: object) -> list[str]:
    found = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in found):
        raise LinkfitError(f"{option}= takes the names of columns, as in ['age', 'sex'], not {names!r}.")
    return [str(name) for name in found]


def _column(name: str, known: Sequence[str]) -> str:
    """A name as the data spells it."""
    if not (matched := match_names([name], known)):
        raise DataError(f"The data has no column {name!r}. {suggestion(name, known)}")
    return matched[name]


def _by_column(value: T | Mapping[str, T], names: Sequence[str], known: Sequence[str]) -> dict[str, T]:
    if isinstance(value, Mapping):
        return {_column(str(name), known): each for name, each in value.items()}
    return dict.fromkeys(names, value)


def _kinds(continuous: ColumnNames, categorical: ColumnNames, known: Sequence[str]) -> dict[str, str]:
    kinds: dict[str, str] = {}
    for kind, names in ("continuous", continuous), ("categorical", categorical):
        for name in _listed(kind, names):
            if kinds.setdefault(_column(name, known), kind) != kind:
                raise LinkfitError(f"{name} is in both continuous= and categorical=. Leave it out of one.")
    return kinds
