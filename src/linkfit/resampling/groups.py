"""One model, fitted to each group of the rows.

Each group gets the fit of its rows alone. Where encoding all rows at once gives the same columns, the plain groups are
solved in batches, and only the others one by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linkfit import progress
from linkfit.arrays import Floats, Ints
from linkfit.compiler import cost
from linkfit.data.table import Table
from linkfit.data.taken import DecodedSource
from linkfit.errors import DataError, DataWarning, LinkfitError, LinkfitWarning, collecting, warn
from linkfit.fitting.choice import choose_model
from linkfit.fitting.estimate import fit_model, prepare_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.calls import learns
from linkfit.formula.syntax import Call, names_in, walk
from linkfit.inference.distributions import two_sided
from linkfit.inference.findings import checked
from linkfit.likelihoods.glm import Glm, as_glm
from linkfit.likelihoods.registry import for_family
from linkfit.linalg.rows import Block, block_rows
from linkfit.matrices.build import make_block
from linkfit.matrices.design import Dataset
from linkfit.matrices.grouping import keys_of, read_groups
from linkfit.matrices.request import Request, argument_node, resolve_formula
from linkfit.parallel.blas import single_blas
from linkfit.parallel.threads import map_all
from linkfit.resampling.requests import on_rows
from linkfit.solvers.batch import Batch, first_step, solve_batch, suits

_MOST_GROUPS = 1_000_000
_GRAM_CELLS = 1_000_000
_FEW_GROUPS = 50
_FIT_NANOSECONDS = 6e5
# What these learn is the same in every group that has all of the levels.
_LEVEL_LEARNERS = ("factor", "as.factor", "ordered", "relevel", "C")


class _Lines(NamedTuple):
    """Lines of the result: the number of each one's group, its term, its numbers and its note."""

    group: Ints
    term: Sequence[str]
    estimate: Floats
    std_error: Floats
    df: Floats
    nobs: Floats
    note: str = ""


def fit_groups(request: Request, by: object, **model: object) -> pd.DataFrame:
    """The coefficients of each group, indexed by its keys and the term. `model` has arguments of `glm`."""
    by = keys_of(by, len(request.source.labels))
    group, keys = _groups(request, by)
    # A key is constant in a group, so a dot does not stand for it.
    nodes = (argument_node("by", key, request.source) for key in by if isinstance(key, str))
    formula = resolve_formula(request, [name.name for node in nodes if node for name in names_in(node)])
    request, spec = choose_model(replace(request, formula=str(formula), source=DecodedSource(request.source)), **model)
    failures: dict[int, str] = {}
    single: list[_Lines] = []
    with progress.activity("Fitting groups", len(keys)) as activity, single_blas():
        names, lines = _in_batches(request, spec, group, len(keys))
        left = np.setdiff1d(np.arange(len(keys)), np.concatenate([group[:0], *(part.group for part in lines)]))
        activity.done = len(keys) - len(left)
        order = np.argsort(group, kind="stable") if len(left) else group
        for number, start, stop in zip(left, *np.searchsorted(group[order], [left, left + 1]), strict=True):
            found = _alone(on_rows(request, order[start:stop]), spec, number)
            if isinstance(found, str):
                failures[number] = found
            else:
                single.append(found)
            activity.done += 1
            progress.tick()
    if len(failures) == len(keys):
        raise DataError(f"No group could be fitted. The first: {failures[0]}")
    names = names or max((part.term for part in single), key=len)
    lines += _with_levels_noted(single, names)
    nothing = np.full(len(names), np.nan)
    for number, cause in failures.items():
        lines.append(_Lines(np.full(len(names), number), names, nothing, nothing, nothing, nothing, cause))
    return _table(lines, keys)


def _groups(request: Request, by: Sequence[object]) -> tuple[Ints, pd.MultiIndex]:
    """Each row's group, or -1 if it lacks a key, and the groups' keys in order."""
    source = request.source
    every = Table({}, source.labels, range(len(source.labels)))
    codes, labels = zip(*(read_groups(source, every, "by", key) for key in by), strict=True)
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


def _in_batches(request: Request, spec: ModelSpec, group: Ints, count: int) -> tuple[Sequence[str], list[_Lines]]:
    """The names of the coefficients of all rows together, and the lines of the groups that batches can settle."""
    if not spec.likelihood.has_family:
        return (), []
    try:
        with collecting() as doubts:
            data, spec = prepare_model(request, spec)
    except DataError:
        # The fault may lie in one group, whose own fit will say so.
        return (), []
    names = data.design.encoder.column_names
    glm = as_glm(spec.likelihood).prepared(data.design)
    special = spec.penalty or spec.surveyed or glm.shape_search(data.rows) or any(glm.warnings(data.rows))
    worth = count >= _FEW_GROUPS and cost.pays(count * _FIT_NANOSECONDS)
    if not worth or doubts or special or _learns_from_rows(data) or not suits(glm, glm.index(data.design.basis)):
        return names, []
    table = data.sample.table
    width = data.design.basis.width
    own = group[table.positions]
    # A large group gains nothing from a batch, where its factors would be stored in full.
    own[(np.bincount(own + 1) > block_rows(width))[own + 1]] = -1
    order = np.argsort(own, kind="stable")[np.count_nonzero(own < 0) :]
    own = own[order]
    starts = np.flatnonzero(np.diff(own, prepend=-1))
    edges = np.append(starts, len(own))
    # A batch has about a block's rows, and so few groups that their Gram matrices are small.
    lot = starts // block_rows(width) + np.arange(len(starts)) // (_GRAM_CELLS // width**2)
    cuts = [*np.flatnonzero(np.diff(lot, prepend=-1)), len(starts)]
    solver = _GroupSolver(data, glm)

    def solve(cut: tuple[int, int]) -> _Lines:
        first, last = cut
        rows = table.take(order[edges[first] : edges[last]])
        return solver.solve(rows, own[starts[first:last]], edges[first : last + 1] - edges[first])

    return names, map_all(solve, list(pairwise(cuts)))


def _learns_from_rows(data: Dataset) -> bool:
    """Whether a group by itself could learn other knots, centres or limits than all rows do."""
    formula = data.design.encoder.formula
    arguments = [node for role in data.request.arguments if (node := data.request.node(role))]
    nodes = [formula.response, *formula.variables, *formula.offsets, *arguments]
    calls = (part for node in nodes if node for part in walk(node) if isinstance(part, Call))
    return any(learns(call) and call.function not in _LEVEL_LEARNERS for call in calls)


@dataclass(frozen=True)
class _GroupSolver:
    """Solves runs of rows that one design encodes."""

    data: Dataset
    glm: Glm

    def solve(self, table: Table, groups: Ints, edges: Ints) -> _Lines:
        """The lines of the plain ones among some groups, whose rows lie between edges."""
        design, glm = self.data.design, self.glm
        block = make_block(design.layout, design.response, glm.response_type, table)
        block = replace(block, x=design.basis.apply(block.x)).without_codes()
        index = glm.index(design.basis)
        weights = None if block.weights is None else block.weights[None]
        spans = np.column_stack([edges[:-1], edges[1:]])
        batch = Batch(glm, index, design.basis.positions, block, block.y[None], weights, spans)
        settled, coef, unscaled = solve_batch(batch, _first_steps(batch))
        nobs = np.add.reduceat(block.counts(), edges[:-1])
        df = nobs - index.columns
        dispersion = glm.dispersion or _pearson(glm, block, coef, edges) / df
        forms = index.lift(np.eye(index.columns))[:, batch.spanning]
        errors = np.sqrt(((forms @ unscaled) * forms).sum(axis=2) * np.reshape(dispersion, (-1, 1)))
        kept = settled & (df > 0) & np.isfinite(dispersion)
        each = np.ones(index.columns)
        return _Lines(
            groups[kept].repeat(index.columns),
            design.encoder.column_names * int(kept.sum()),
            index.to_model(coef[kept]).ravel(),
            errors[kept].ravel(),
            np.outer(df[kept] if glm.dispersion is None else np.full(kept.sum(), np.inf), each).ravel(),
            np.outer(nobs[kept], each).ravel(),
        )


def _first_steps(batch: Batch) -> Floats:
    """Each group's regression of the working response, as a single fit starts."""
    start = np.zeros((len(batch.spans), batch.index.size))
    if batch.likelihood.quadratic:
        return start
    weights, targets = batch.likelihood.start(batch.block)
    assert weights is not None
    block = replace(batch.block, offset=None)
    linear = replace(batch, likelihood=for_family("gaussian"), block=block, y=targets / weights, weights=weights[None])
    return first_step(linear, start)


def _pearson(glm: Glm, block: Block, coef: Floats, edges: Ints) -> Floats:
    """Each group's chi-square, or NaN if its fit may be perfect."""
    eta = np.einsum("ij,ji->j", block.x.dense, coef.repeat(np.diff(edges), axis=0)) + block.known()
    mu = glm.link.inverse(eta)
    squares = block.weighted(np.square([block.y - mu, block.y]) / glm.family.variance(mu))
    left, whole = np.add.reduceat(squares, edges[:-1], axis=1)
    return np.where(left > 1e-20 * whole, left, np.nan)


def _alone(request: Request, spec: ModelSpec, group: int) -> _Lines | str:
    """The lines of one group's own fit with its warnings as their note, or else why it failed."""
    try:
        with collecting() as doubts:
            estimate = checked(fit_model(request, spec))
            errors = estimate.std_errors
    except LinkfitError as error:
        return str(error)
    shown = estimate.index.shown
    names = [estimate.names[place] for place in shown]
    return _Lines(
        np.full(len(names), group),
        names,
        estimate.solution.estimates[shown],
        errors[shown],
        estimate.df_coefficients[shown],
        np.full(len(names), estimate.design.nobs),
        " ".join(map(str, doubts)),
    )


def _with_levels_noted(single: list[_Lines], names: Sequence[str]) -> list[_Lines]:
    """A note for each group whose terms show that it lacks a level of some other group's."""
    levels = {name for name in chain(names, *(part.term for part in single)) if name.endswith("]")}
    note = "Its levels are not those of all the groups, so a level may be compared with another reference."
    return [part if levels <= set(part.term) else part._replace(note=f"{part.note} {note}".strip()) for part in single]


def _table(lines: list[_Lines], keys: pd.MultiIndex) -> pd.DataFrame:
    group, estimate, std_error, df, nobs = (
        np.concatenate([getattr(part, name) for part in lines])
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
        "note": notes.repeat([len(part.group) for part in lines]),
    }
    codes: Any = [*(own[group] for own in keys.codes), term]
    levels: Any = [*keys.levels, pd.Index(terms, dtype="str")]
    index = pd.MultiIndex(levels, codes, names=[*keys.names, "coefficient" if "term" in keys.names else "term"])
    if noted := sum(bool(part.note) for part in lines):
        warn(LinkfitWarning(f"{noted:,} of the {len(keys):,} groups failed or need care. The column note says why."))
    return pd.DataFrame(columns, index).take(np.argsort(group, kind="stable"))
