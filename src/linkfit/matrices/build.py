"""Build a design: the encoded rows of a request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import is_numeric
from linkfit.data.lazy import lazily
from linkfit.data.table import Table
from linkfit.data.text import warn_of_lookalikes
from linkfit.errors import DataError, FormulaError
from linkfit.families import Family
from linkfit.families.builtin import is_whole
from linkfit.formula.encoder import Encoder, learn_encoder
from linkfit.formula.evaluate import unconfirmed_names
from linkfit.formula.values import numeric
from linkfit.likelihoods.glm import Moments
from linkfit.linalg.basis import Basis, exact_origin
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.layout import Layout, choose_layout, encode, measure, read_offset
from linkfit.matrices.request import ROLES, Request, resolve_formula
from linkfit.matrices.response import Response, learn_response, read_response
from linkfit.matrices.sample import Sample, select_sample
from linkfit.parallel.spread import Absent, Lazy, Part, apply, load
from linkfit.parallel.store import Store
from linkfit.parallel.threads import ordered_map
from linkfit.parallel.values import total


@dataclass(frozen=True)
class Design:
    """A formula compiled against its data.

    Attributes
    ----------
    rows, basis
        The blocks, and how their stored columns relate to the model's.
    nobs
        The number of rows, each counted as often as it occurred.
    whole
        Whether the family is discrete, and every response is known to be a whole number.
    """

    request: Request
    sample: Sample
    response: Response
    layout: Layout
    rows: Rows
    basis: Basis
    moments: Moments
    nobs: int
    whole: bool = False

    @property
    def encoder(self) -> Encoder:
        """The frozen formula."""
        return self.layout.encoder

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest value of each column that enters as a number."""
        read = dict.fromkeys(
            name for v in self.encoder.variables if not v.levels for name in unconfirmed_names(v.expression)
        )
        names = [name for name in read if is_numeric(self.sample.example[name])]

        def extents(table: Table) -> list[tuple[float, float]]:
            # Unlike min and max, these skip the missing values that a term such as ifelse() lets through.
            columns = [numeric(table[name]) for name in names]
            return [(np.fmin.reduce(x), np.fmax.reduce(x)) for x in columns]

        found = np.array([*self.sample.parts.each(extents)], dtype=np.float64)
        return {
            name: (float(np.fmin.reduce(found[:, at, 0])), float(np.fmax.reduce(found[:, at, 1])))
            for at, name in enumerate(names)
        }

    @cached_property
    def fingerprint(self) -> Floats:
        """Sums that differ if the rows' labels, responses or weights do, whatever their order."""

        def sums(block: Block) -> Floats:
            mix = 1 + pd.util.hash_pandas_object(block.labels, index=False).to_numpy() / 2.0**64
            return np.array(
                [block.counted(mix), block.total(mix), block.total(mix * block.y), block.total(mix * block.y**2)]
            )

        return self.rows.sum(sums)

    def by_row(self, rows: Rows, function: Callable[[Block], Floats], names: str | Sequence[str]) -> Any:
        """A series or frame of a function of each block. It is lazy if the rows are not in memory."""
        if self.sample.in_memory or isinstance(rows.blocks, Absent):
            return _labelled(rows.join(function), self.sample.table.labels, names)
        empty = _labelled(
            np.empty(0 if isinstance(names, str) else (len(names), 0)), self.sample.example.labels[:0], names
        )
        return lazily(rows.blocks, lambda block: _labelled(function(block), block.labels, names), empty)


def _labelled(values: Floats, labels: pd.Index, names: str | Sequence[str]) -> Any:
    if isinstance(names, str):
        return pd.Series(values, labels, name=names, copy=False)
    return pd.DataFrame(values.T, labels, list(names), copy=False)


def build_design(request: Request, family: Family) -> Design:
    """Choose the rows, learn the transforms from them, and encode them."""
    formula = resolve_formula(request)
    if formula.response is None:
        raise FormulaError(f"The formula needs a response before '~', as in 'y {request.formula.strip()}'.")
    nodes = [*formula.variables, *formula.offsets]
    if family.response == "nominal" or (family.response == "proportion" and request.event is not None):
        sample = select_sample(request, nodes, [formula.response])
    else:
        sample = select_sample(request, [formula.response, *nodes])
    response = learn_response(formula.response, sample.tables, family, request.event)
    if response.grouped:
        sample = sample.where(partial(_has_trials, response, family), "no row has any trials")
    encoder = learn_encoder(formula, sample.tables, request.coding, sample.size)
    for variable in encoder.variables:
        if variable.levels:
            warn_of_lookalikes(variable.name, variable.levels)
    design = assemble(request, sample, response, family, choose_layout(encoder, sample.size))
    if family.response == "proportion" and not (design.whole or response.grouped):
        return replace(design, response=replace(response, event=f"the outcome whose share is {response.name}"))
    return design


def with_mean_weight_one(design: Design, family: Family) -> Design:
    """The design with its prior weights divided by their mean, as the scale of sampling weights means nothing."""
    sample = design.sample
    mean = sample.parts.sum(lambda table: total(table.attached["weights"], table.freq)) / design.nobs
    parts = sample.parts.map(lambda table: table.attach(weights=table.attached["weights"] / mean))
    return assemble(design.request, replace(sample, parts=parts), design.response, family, design.layout)


def _has_trials(response: Response, family: Family, table: Table) -> Mask:
    return np.asarray(read_response(response, table, family)[1]) > 0


class _Survey(NamedTuple):
    """The range of each dense column of a block, its sums of frequencies and of the response's powers, and `whole`."""

    low: Floats
    high: Floats
    sums: tuple[float, float, float, float]
    whole: bool


def assemble(request: Request, sample: Sample, response: Response, family: Family, layout: Layout) -> Design:
    """Encode chosen rows."""
    store = sample.store(len(sample.example.columns))
    blocks, notes = sample.parts.expand(partial(_cut, layout, response, family, store, sample.home == "cluster"))
    lows, highs, sums, whole = zip(*(survey for surveys in notes for survey in surveys), strict=True)
    low, high = (lows[0], highs[0]) if len(sums) == 1 else (np.min(lows, axis=0), np.max(highs, axis=0))
    nobs, *moments = map(sum, zip(*sums, strict=True))
    _check_sizes(layout, response, Moments(*moments), np.maximum(high, -low))
    intercept = layout.encoder.formula.intercept
    basis = Basis(layout.positions, layout.width, layout.coded if intercept else None)
    if intercept and (origin := exact_origin(low[1:], high[1:])).any():
        basis = replace(basis, origin=np.concatenate([np.zeros(layout.coded + 1), origin]))
        # A worker may have to run a task again, so there the blocks must stay as they were.
        blocks = blocks.map(partial(_centred, origin, sample.home != "cluster"))
    rows = Rows(blocks, sample.size, layout.blank)
    return Design(request, sample, response, layout, rows, basis, Moments(*moments), int(nobs), all(whole))


def make_block(layout: Layout, response: Response, family: Family, table: Table) -> Block:
    """Encode a table whose rows have been chosen."""
    y, trials = read_response(response, table, family)
    weights = None
    for factor in (table.attached.get("weights"), table.freq, trials):
        weights = factor if weights is None else weights if factor is None else weights * factor
    groups = {role: keys for role, keys in table.attached.items() if role not in ROLES}
    return Block(
        encode(layout, table),
        np.ascontiguousarray(y),
        offset=read_offset(layout.encoder, table),
        weights=weights,
        freq=table.freq,
        trials=trials,
        groups=groups or None,
        places=table.places(),
    )


def _cut(
    layout: Layout, response: Response, family: Family, store: Store, on_worker: bool, part: Part[Table]
) -> tuple[list[Part[Block]], list[_Survey]]:
    """Make a table's blocks for the first time. Each is checked and surveyed while it is in the cache."""
    uncut, make = load(part), partial(make_block, layout, response, family)
    cuts = layout.cuts(len(uncut), on_worker=on_worker)

    def first_time(cut: tuple[int, int]) -> tuple[Part[Block], _Survey]:
        table = uncut.part(*cut)
        block = make(table)
        x, weighted = block.x, block.weighted(block.y)
        count, weight = (len(table) if each is None else float(each.sum()) for each in (block.freq, block.weights))
        sums = (count, weight, float(weighted.sum()), float(weighted @ block.y))
        survey = _Survey(*measure(layout, x, table), sums, family.response != "continuous" and is_whole(block.y))
        size = x.dense.nbytes + x.codes.nbytes + x.values.nbytes + block.y.nbytes
        if not isinstance(part, Lazy):
            return store.keep(block, size, Lazy(partial(make, table))), survey
        # The table is on disk. If it makes just one block, encoding it again is quicker than spilling that too.
        return store.keep(block, size, Lazy(partial(apply, make, part)) if len(cuts) == 1 else None), survey

    made = list(ordered_map(first_time, cuts))
    return [block for block, _ in made], [survey for _, survey in made]


def _centred(origin: Floats, in_place: bool, block: Block) -> Block:
    # In place where no one else has this block yet, as a copy would double the memory.
    dense = block.x.dense if in_place else block.x.dense.copy()
    for column in np.flatnonzero(origin):
        dense[1 + column] -= origin[column]
    return replace(block, x=replace(block.x, dense=dense))


def _check_sizes(layout: Layout, response: Response, moments: Moments, sizes: Floats) -> None:
    if not moments.second < 1e290 or (moments.first and moments.second < 1e-290):
        raise DataError(f"{response.name} has values too large or small to square. Rescale it, or its weights.")
    if sizes.min(initial=1) < 1e-140 and (tiny := (sizes > 0) & (sizes < 1e-140)).any():
        column = np.flatnonzero(layout.positions == layout.coded + tiny.argmax())[0]
        raise DataError(f"{layout.encoder.column_names[column]} is under 1e-140, too small to square. Rescale it.")
