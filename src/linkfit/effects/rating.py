"""A log-linear predictor as a base rate and tables of relativities, whose product is the prediction.

A variable's table compares its levels with all others at their base. That of an interaction holds what the tables of
its parts leave, so it is 1 wherever one of them is at its base.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, compress, product

import numpy as np
import pandas as pd
from scipy import sparse

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import is_numeric, label
from linkfit.data.table import Table
from linkfit.effects import scale
from linkfit.effects.rating_axes import RatingAxis, axes_of_terms, dates_of, spelled_date
from linkfit.errors import LinkfitError, listing, suggestion
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import CodedTerm
from linkfit.formula.evaluate import constant_arguments
from linkfit.formula.intervals import is_rounded
from linkfit.formula.syntax import Call, walk
from linkfit.formula.values import numeric
from linkfit.inference.distributions import check_level, criticals
from linkfit.inference.effects import row_forms
from linkfit.inference.forms import evaluate_forms, margins
from linkfit.linalg.rows import block_rows
from linkfit.matrices.layout import encode, partial_layout, read_offset
from linkfit.matrices.response import read_response

BASE = "(Base)"
MOST_CELLS = 1_000_000
_MOST_WAYS = 8
_Axes = tuple[RatingAxis, ...]


@dataclass(frozen=True)
class Relativities:
    """One table: its variables, and a row of `cells` for each combination of them, the last changing fastest."""

    axes: _Axes
    cells: pd.DataFrame

    @property
    def name(self) -> str:
        """Its variables, as in a formula."""
        return ":".join(axis.name for axis in self.axes) or BASE

    @property
    def levels(self) -> list[object]:
        """A label for each cell."""
        if len(self.axes) == 1:
            return list(self.axes[0].labels)
        return [":".join(map(label, cell)) for cell in product(*(axis.labels for axis in self.axes))]


@dataclass(frozen=True)
class RatingPlan:
    """The base rate and then the other tables, the position of each variable's base, and what a reader must know."""

    tables: Sequence[Relativities]
    bases: Mapping[RatingAxis, int]
    notes: Sequence[str]

    def to_frame(self) -> pd.DataFrame:
        """All tables in one frame."""
        frame = pd.concat([table.cells for table in self.tables], ignore_index=True)
        variables = np.repeat(np.arange(len(self.tables)), [len(table.cells) for table in self.tables])
        codes, levels = pd.factorize(pd.Index([each for table in self.tables for each in table.levels], dtype=object))
        names = pd.Index([table.name for table in self.tables])
        frame.index = pd.MultiIndex([names, levels], [variables, codes], names=["variable", "level"])  # type: ignore[list-item]
        frame.attrs["notes"] = list(self.notes)
        return frame


def rating_plan(estimate: Estimate, at: object, base: object, level: float) -> RatingPlan:
    """The tables of a fit with a log link."""
    check_level(level)
    if not (estimate.likelihood.has_family and estimate.likelihood.scales_with_exposure):
        raise LinkfitError("Relativities multiply only in a model with one predictor and link='log'. Use to_sql().")
    if estimate.mixed:
        raise LinkfitError("A rating table has no place for random effects. Use to_sql(), or coef and random_effects.")
    if not isinstance(at := {} if at is None else at, Mapping):
        raise LinkfitError(f"at= takes a grid for each number, as in {{'age': range(18, 91)}}, not {at!r:.40}.")
    coef = estimate.solution.finite
    selects = bool(estimate.spec.penalty and estimate.spec.penalty.selects)
    terms = [term for term in estimate.design.encoder.terms if not selects or coef[term.columns].any()]
    of_term = axes_of_terms(estimate, terms, at)
    holders = _holders(of_term)
    exposures = _exposures(estimate, list(holders)) if estimate.has_rows else {}
    bases = _bases([axes[0] for axes in holders if len(axes) == 1], base, exposures)
    if base is None and not np.isfinite(_logs(estimate, _forms(estimate, (), terms, of_term, bases), level)[0, 0]):
        # A reference level without events would make the base 0, and the other levels infinite.
        bases = _bases(list(bases), "largest" if exposures else None, exposures)
    tables = []
    for axes, own in holders.items():
        with np.errstate(over="ignore"):
            values = np.exp(_logs(estimate, _forms(estimate, axes, own, of_term, bases), level))
        cells = dict(zip(("relativity", "lower", "upper")[: 1 if estimate.shrunk else 3], values, strict=False))
        tables.append(Relativities(axes, pd.DataFrame(cells | ({"exposure": exposures[axes]} if exposures else {}))))
    return RatingPlan(tables, bases, list(_notes(estimate, tables, bases, level)))


def _holders(of_term: Mapping[CodedTerm, Sequence[RatingAxis]]) -> dict[_Axes, list[CodedTerm]]:
    """Each set of variables that some terms depend on together, with those terms. Smaller sets come first."""
    order = {axis: at for at, axis in enumerate(dict.fromkeys(axis for axes in of_term.values() for axis in axes))}
    holders: dict[_Axes, list[CodedTerm]] = {(): []}
    for term, axes in of_term.items():
        if len(axes) > _MOST_WAYS or math.prod(map(len, axes)) > MOST_CELLS:
            raise LinkfitError(
                f"A table of {listing(axis.name for axis in axes)} would pass the limit of {_MOST_WAYS} variables or "
                f"{MOST_CELLS:,} cells. Give shorter grids with at=, or use to_sql()."
            )
        for some in _subsets(sorted(axes, key=order.__getitem__)):
            holders.setdefault(some, []).append(term)
    return dict(sorted(holders.items(), key=lambda item: len(item[0])))


def _subsets(axes: Sequence[RatingAxis]) -> Iterator[_Axes]:
    return (some for size in range(len(axes) + 1) for some in combinations(axes, size))


def _exposures(estimate: Estimate, tables: Sequence[_Axes]) -> dict[_Axes, Floats]:
    design, wanted = estimate.design, estimate.likelihood.response_type

    def sums(rows: Table) -> tuple[Floats, ...]:
        offset = read_offset(design.encoder, rows)
        exposure = np.ones(len(rows)) if offset is None else np.exp(offset)
        trials = read_response(design.response, rows, wanted)[1] if design.response.grouped else None
        for weights in (rows.freq, rows.attached.get("weights"), trials):
            exposure *= 1.0 if weights is None else weights
        codes = {axes[0]: axes[0].codes(rows) for axes in tables if len(axes) == 1}
        return tuple(_sum_by_cell([codes[axis] for axis in axes], list(map(len, axes)), exposure) for axes in tables)

    return dict(zip(tables, estimate.data.sample.parts.sum(sums), strict=True))


def _sum_by_cell(codes: Sequence[Ints], sizes: Sequence[int], values: Floats) -> Floats:
    if not codes:
        return np.array([values.sum()])
    cells = codes[0] if len(codes) == 1 else np.ravel_multi_index(codes, sizes)
    return np.asarray(np.bincount(cells, values, math.prod(sizes)), dtype=np.float64)


def _bases(axes: Sequence[RatingAxis], base: object, exposures: Mapping[_Axes, Floats]) -> dict[RatingAxis, int]:
    if isinstance(base, str) and base == "largest":
        if not exposures:
            raise LinkfitError("base='largest' needs the rows. Use lk.load(path, data=...), or name the levels.")
        return {axis: int(exposures[axis,].argmax()) for axis in axes}
    if not isinstance(base := {} if base is None else base, Mapping):
        raise LinkfitError(f"base= is 'largest', or levels by variable such as {{'area': 'C'}}, not {base!r:.40}.")
    names = [axis.name for axis in axes]
    for name in base.keys() - names:
        raise LinkfitError(f"The table has no variable {name!r}. {suggestion(name, names)}")
    return {axis: axis.find(base[axis.name]) if axis.name in base else axis.usual for axis in axes}


def _forms(
    estimate: Estimate,
    axes: _Axes,
    terms: Sequence[CodedTerm],
    of_term: Mapping[CodedTerm, Sequence[RatingAxis]],
    bases: Mapping[RatingAxis, int],
) -> sparse.csr_array:
    """For each cell, its log relativity as a combination of the coefficients: a difference along each axis."""
    layout = partial_layout(estimate.design.layout, set(terms))
    count = math.prod(map(len, axes))
    cells = dict(zip(axes, np.indices(list(map(len, axes))).reshape(len(axes), count), strict=True))
    read = {axis for term in terms for axis in of_term[term]}

    def rows(moved: _Axes) -> sparse.csr_array:
        at = {axis: axis.values.take(cells[axis] if axis in moved else np.full(count, bases[axis])) for axis in read}
        table = Table({axis.name: at[axis] for axis in read if not axis.factor}, pd.RangeIndex(count), range(count))
        x = encode(layout, table, {axis.place: numeric(at[axis]).astype(np.intp) for axis in read if axis.factor})
        if not (np.isfinite(x.dense).all() and np.isfinite(x.values).all()):
            names = listing(axis.name for axis in read if not axis.factor)
            raise LinkfitError(f"The model is undefined at some values of {names}. Change at=, or use to_sql().")
        return x.to_sparse(layout.positions)

    def difference(moved: _Axes, left: _Axes) -> sparse.csr_array:
        return difference((*moved, left[0]), left[1:]) - difference(moved, left[1:]) if left else rows(moved)

    return difference((), axes)


def _logs(estimate: Estimate, forms: sparse.csr_array, level: float) -> Floats:
    """The value of each combination, and its limits. An aliased coefficient counts as zero, as it does in `predict`."""
    values = forms @ estimate.solution.finite
    halves = np.zeros(len(values))
    if estimate.shrunk:
        return np.asarray(values[None])
    sizes = np.diff(forms.indptr)
    # A level against its reference is one coefficient, and a factor may have very many.
    single = np.flatnonzero(sizes == 1)
    columns, multiples = forms.indices[forms.indptr[single]], forms.data[forms.indptr[single]]
    known = estimate.solution.estimates[columns]
    plain = np.isfinite(known) & (not estimate.aliased)
    halves[single] = np.abs(multiples) * (estimate.std_errors * criticals(level, estimate.df_coefficients))[columns]
    rest = np.union1d(np.flatnonzero(sizes > 1), single[~plain])
    for some in np.array_split(rest, -(-len(rest) // block_rows(forms.shape[1]))) if len(rest) else ():
        dense = forms[some].toarray()
        values[some] = evaluate_forms(estimate, dense).values if estimate.solution.limit else values[some]
        halves[some] = margins(estimate, row_forms(estimate, np.pad(dense, ((0, 0), (0, 1)))), level)
    if estimate.solution.on_boundary:
        halves[sizes > 0] = np.nan
    return np.array([values, values - halves, values + halves])


def _notes(
    estimate: Estimate, tables: Sequence[Relativities], bases: Mapping[RatingAxis, int], level: float
) -> Iterator[str]:
    rate = bool(estimate.design.encoder.offsets)
    times = f", times {scale.exposure(estimate)}" * rate
    yield f"{BASE} is the {scale.quantity(estimate, rate=rate)} at the base levels."
    yield f"A prediction is that, times a relativity from each table{times}."
    if bases:
        yield f"The base is {listing((f'{axis.name} = {label(axis.labels[at])}' for axis, at in bases.items()), 40)}."
    if grids := [axis.name for axis in bases if not axis.factor and is_numeric(axis.values) and len(axis) > 2]:
        yield f"The product is exact at the listed values of {listing(grids)}. Exposure counts at the nearest one."
    for axis in bases:
        yield from _band_notes(estimate, axis)
    if not estimate.shrunk:
        yield f"Limits are those of {100 * level:g}% Wald intervals."
    if extreme := [
        each.name for each in tables if not np.isfinite(np.log(each.cells.relativity.replace(0, np.nan))).all()
    ]:
        yield f"Some cells of {listing(extreme)} had no events, so their rate is 0 or open. Merge them, as with lump()."
        if not all(np.isfinite(each.cells.relativity).all() for each in tables):
            yield "An infinite or NaN relativity gives no product. Give base= levels with events, or use to_sql()."
    elif estimate.aliased:
        yield "A relativity without limits depends on an aliased coefficient, which counts as zero."


def _band_notes(estimate: Estimate, axis: RatingAxis) -> Iterator[str]:
    """What the names of bands leave unsaid, and whoever deploys the table needs."""
    if not axis.factor:
        return
    dates = dates_of(estimate, axis.factor)
    for call in walk(axis.factor.expression):
        if not (isinstance(call, Call) and call.function == "cut"):
            continue
        given = constant_arguments(call)
        breaks = given["breaks"]
        if "labels" in given or is_rounded(breaks, given.get("dig_lab")):
            ends = (spelled_date(end, dates) if dates and math.isfinite(end) else label(end) for end in breaks.tolist())
            yield f"The exact breaks of {axis.name} are {', '.join(ends)}."
        if sides := list(compress(("below", "above"), given.get("open", ()))):
            yield f"Values of {axis.name} {' or '.join(sides)} the bands count in the nearest one."
