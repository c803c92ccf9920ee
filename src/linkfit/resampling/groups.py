"""One model, fitted to each group of the rows.

Each group gets the fit of its rows alone. Where encoding all rows at once gives the same columns, the plain groups are
solved in batches, and only the others one by one.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from linkfit import progress
from linkfit.arrays import Ints
from linkfit.data.columns import Flags
from linkfit.data.table import Table
from linkfit.data.taken import DecodedSource
from linkfit.errors import DataError, DataWarning, LinkfitError, LinkfitWarning, collecting, warn
from linkfit.fitting.choice import choose_model
from linkfit.fitting.estimate import fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.syntax import names_in
from linkfit.inference.distributions import two_sided
from linkfit.inference.findings import checked
from linkfit.matrices.grouping import keys_of, read_column
from linkfit.matrices.request import Request, argument_node, resolve_formula
from linkfit.parallel.blas import single_blas
from linkfit.resampling.batches import Lines, in_batches
from linkfit.resampling.draws import exact_groups
from linkfit.resampling.requests import on_rows

_MOST_GROUPS = 1_000_000


def fit_groups(request: Request, by: object, **model: object) -> pd.DataFrame:
    """The coefficients of each group, indexed by its keys and the term. `model` has arguments of `glm`."""
    by = keys_of(by, len(request.source.labels))
    group, keys = _groups(request, by)
    # A key is constant in a group, so a dot does not stand for it.
    nodes = (argument_node("by", key, request.source) for key in by if isinstance(key, str))
    formula = resolve_formula(request, [name.name for node in nodes if node for name in names_in(node)])
    request, spec = choose_model(replace(request, formula=str(formula), source=DecodedSource(request.source)), **model)
    failures: dict[int, str] = {}
    single: list[Lines] = []
    with progress.activity("Fitting groups", len(keys)) as activity, single_blas():
        names, lines = in_batches(request, spec, group, len(keys))
        left = np.setdiff1d(np.arange(len(keys)), np.concatenate([group[:0], *(part.group for part in lines)]))
        activity.done = len(keys) - len(left)
        order = np.argsort(group, kind="stable") if len(left) else group
        for number, start, stop in zip(left, *np.searchsorted(group[order], [left, left + 1]), strict=True):
            own = on_rows(request, order[start:stop])
            if not isinstance(found := _alone(own, spec, number), str):
                single.append(found)
            elif not _is_left_out(own):
                failures[number] = found
            activity.done += 1
            progress.tick()
    if not (single or any(len(part.group) for part in lines)):
        cause = (
            f"The first: {next(iter(failures.values()))}" if failures else "No row meets the subset. Check its values."
        )
        raise DataError(f"No group could be fitted. {cause}")
    names = names or max((part.term for part in single), key=len)
    lines += _with_levels_noted(single, names)
    nothing = np.full(len(names), np.nan)
    for number, cause in failures.items():
        lines.append(Lines(np.full(len(names), number), names, nothing, nothing, nothing, nothing, cause))
    return _table(lines, keys)


def _groups(request: Request, by: Sequence[object]) -> tuple[Ints, pd.MultiIndex]:
    """Each row's group, or -1 if it lacks a key, and the groups' keys in order."""
    source = request.source
    codes, labels = zip(*(exact_groups(source, _all_rows(request), "by", key) for key in by), strict=True)
    group, cells = codes[0], np.arange(len(labels[0]))[None]
    for later, values in zip(codes[1:], labels[1:], strict=True):
        pairs = np.where((group < 0) | (later < 0), np.nan, group * float(len(values)) + later)
        group, present = pd.factorize(pairs, sort=True)
        earlier, last = np.divmod(present.astype(np.intp), len(values))
        cells = np.vstack([cells[:, earlier], last])
    if not 0 < cells.shape[1] <= _MOST_GROUPS:
        raise DataError(f"by= makes {cells.shape[1]:,} groups, and there must be from 1 to {_MOST_GROUPS:,}.")
    if lacking := int((group < 0).sum()):
        warn(DataWarning(f"by= has no value in {lacking:,} of the rows, which are left out."))
    names = [key if isinstance(key, str) else "group" for key in by]
    return group, pd.MultiIndex(levels=labels, codes=list(cells), names=names)


def _all_rows(request: Request) -> Table:
    labels = request.source.labels
    return Table({}, labels, range(len(labels)))


def _is_left_out(request: Request) -> bool:
    """Whether `subset` chooses none of a group's rows, which is no failure."""
    if request.subset is None:
        return False
    chosen = read_column(request.source, _all_rows(request), "subset", request.subset)
    return isinstance(chosen, Flags) and not (chosen.values == 1).any()


def _alone(request: Request, spec: ModelSpec, group: int) -> Lines | str:
    """The lines of one group's own fit with its warnings as their note, or else why it failed."""
    try:
        with collecting() as doubts:
            estimate = checked(fit_model(request, spec))
            errors = estimate.std_errors
    except LinkfitError as error:
        return str(error)
    shown = estimate.index.shown
    names = [estimate.names[place] for place in shown]
    return Lines(
        np.full(len(names), group),
        names,
        estimate.solution.estimates[shown],
        errors[shown],
        estimate.df_coefficients[shown],
        np.full(len(names), estimate.design.nobs),
        " ".join(map(str, doubts)),
    )


def _with_levels_noted(single: list[Lines], names: Sequence[str]) -> list[Lines]:
    """A note for each group whose terms show that it lacks a level of some other group's."""
    levels = {name for name in chain(names, *(part.term for part in single)) if name.endswith("]")}
    note = "Its levels are not those of all the groups, so a level may be compared with another reference."
    return [part if levels <= set(part.term) else part._replace(note=f"{part.note} {note}".strip()) for part in single]


def _table(lines: list[Lines], keys: pd.MultiIndex) -> pd.DataFrame:
    order = np.argsort(np.concatenate([part.group for part in lines]), kind="stable")
    group, estimate, std_error, df, nobs = (
        np.concatenate([getattr(part, name) for part in lines])[order]
        for name in ("group", "estimate", "std_error", "df", "nobs")
    )
    term, terms = pd.factorize(np.array([name for part in lines for name in part.term], dtype=object))
    notes = pd.array([part.note for part in lines], dtype="str")
    with np.errstate(all="ignore"):
        statistic = estimate / std_error
    columns = {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "p_value": two_sided(statistic, df),
        "nobs": pd.array(nobs, dtype="Int64"),
        "note": notes.repeat([len(part.group) for part in lines])[order],
    }
    codes: Any = [*(own[group] for own in keys.codes), term[order]]
    levels: Any = [*keys.levels, pd.Index(terms, dtype="str")]
    names = [*keys.names, "coefficient" if "term" in keys.names else "term"]
    index = pd.MultiIndex(levels, codes, names=names, verify_integrity=False)
    if noted := sum(bool(part.note) for part in lines):
        count = len(np.unique(group))
        warn(LinkfitWarning(f"{noted:,} of the {count:,} groups failed or need care. The column note says why."))
    return pd.DataFrame(columns, index, copy=False)
