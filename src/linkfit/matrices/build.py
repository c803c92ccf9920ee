"""Build a design: the encoded rows of a request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Dates, Durations
from linkfit.data.table import Table
from linkfit.data.text import warn_of_lookalikes
from linkfit.errors import DataError, FormulaError
from linkfit.families.builtin import is_whole
from linkfit.formula.encoder import learn_encoder
from linkfit.formula.random import learn_random, random_expressions
from linkfit.formula.terms import Formula
from linkfit.linalg.basis import exact_origin
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.design import Dataset, Design
from linkfit.matrices.layout import Layout, choose_layout, encode, measure, read_offset
from linkfit.matrices.random import with_groups
from linkfit.matrices.request import ROLES, Request, resolve_formula
from linkfit.matrices.response import Moments, Response, ResponseType, learn_response, read_response
from linkfit.matrices.sample import Sample, select_sample
from linkfit.parallel.spread import Lazy, Part, add, apply, changed, load
from linkfit.parallel.store import Store
from linkfit.parallel.threads import map_all
from linkfit.parallel.values import total

ByRow = Callable[[Block], Floats]
"""Gives a value for each row of a block, whose `labels` say which rows those are."""


def build_dataset(
    request: Request, wanted: ResponseType, *, parts: bool = False, random: bool = False, wide: bool = False
) -> Dataset:
    """Choose the rows, learn the transforms from them, and encode them.

    Only some models have `parts` or `random` terms and smooths, or are `wide`.
    """
    formula = resolve_formula(request)
    _require_offered(formula, parts=parts, random=random)
    if formula.response is None:
        raise FormulaError(f"The formula needs a response before '~', as in 'y {request.formula.strip()}'.")
    varying, groupings = random_expressions(formula)
    nodes = [*formula.variables, *formula.offsets, *varying]
    if wanted.kind == "category" or (wanted.kind == "proportion" and request.event is not None):
        sample = select_sample(request, nodes, [formula.response, *groupings])
    else:
        sample = select_sample(request, [formula.response, *nodes], groupings)
    response = learn_response(formula.response, sample.tables, wanted, request.event)
    if response.grouped:
        sample = sample.where(partial(_has_trials, response, wanted), "no row has any trials")
    encoder = learn_encoder(formula, sample.tables, request.coding, sample.size)
    for variable in encoder.variables:
        if variable.levels:
            warn_of_lookalikes(variable.name, variable.levels)
    if formula.random:
        encoder = replace(encoder, random=learn_random(formula, sample.tables, sample.size))
        sample = replace(sample, parts=sample.parts.map(partial(with_groups, encoder.random)))
    dataset = assemble(request, sample, response, wanted, choose_layout(encoder, sample.size, wide=wide))
    if wanted.kind == "proportion" and not (dataset.design.whole or response.grouped):
        shares = replace(response, event=f"the outcome whose share is {response.name}")
        return replace(dataset, design=replace(dataset.design, response=shares))
    return dataset


def _require_offered(formula: Formula, *, parts: bool, random: bool) -> None:
    if formula.parts and not parts:
        name = formula.parts[1].name
        raise FormulaError(
            f"This model has no {name} part for the terms in {name}(). Take them out, and give them to lk.glm "
            f"as {name}='~ ...'."
        )
    if formula.random and not random:
        raise formula.random[0].place.error("Only lk.lm and lk.glm fit random effects. Use factor(g) for the groups.")
    if formula.strata and not random:
        raise formula.strata[0].place.error("Only lk.glm takes strata(). Here, use factor() of them.")
    if formula.smooths and not random:
        raise formula.smooths[0].place.error("Only lk.lm and lk.glm fit smooths. For a curve here, use ns(x, df = 4).")


def with_mean_weight_one(dataset: Dataset, wanted: ResponseType) -> Dataset:
    """The rows with their prior weights divided by their mean, as the scale of sampling weights means nothing."""
    sample = dataset.sample
    design = dataset.design
    mean = sample.parts.sum(lambda table: total(table.attached["weights"], table.freq)) / design.nobs
    parts = sample.parts.map(lambda table: table.attach(weights=table.attached["weights"] / mean))
    return assemble(dataset.request, replace(sample, parts=parts), design.response, wanted, design.layout)


def resampled(dataset: Dataset, wanted: ResponseType, counts: ByRow | None, y: ByRow | None) -> Dataset:
    """The encoded rows, each with a new frequency or with another response.

    Nothing is learned again, not even the scale of sampling weights, and `sample` stays that of the original rows.
    """
    blocks, notes = dataset.rows.blocks.expand(partial(_resampled, dataset.design.response, wanted, counts, y))
    sums = reduce(add, notes)
    if not sums.size:
        raise DataError("No rows are left to fit: every count is zero.")
    design = replace(dataset.design, **sums.fields())
    return replace(dataset, design=design, rows=Rows(blocks, design.size, dataset.rows.blank))


def _resampled(
    response: Response, wanted: ResponseType, counts: ByRow | None, y: ByRow | None, part: Part[Block]
) -> tuple[list[Part[Block]], "_Sums"]:
    def change(block: Block) -> Block:
        new = replace(block, y=y(block)) if y else block
        if y and not wanted.admits(new.y, len(response.levels)):
            raise DataError(f"The new responses are not all ones that the {wanted.name} model can take.")
        if counts is None:
            return new
        times = counts(block)
        if not (times.min() >= 0 and is_whole(times)):
            raise DataError("Rows are repeated a whole number of times, from 0 up.")
        kept = np.flatnonzero(times)
        new = replace(new, weights=block.prior() * times, freq=times).take(kept)
        return replace(new, places=block.places and block.places.take(kept))

    made = changed(change, part)
    sums = _Sums.of(load(made), response, wanted)
    return [made] if sums.size else [], sums


def _has_trials(response: Response, wanted: ResponseType, table: Table) -> Mask:
    return np.asarray(read_response(response, table, wanted)[1]) > 0


@dataclass(frozen=True, slots=True)
class _Sums:
    """What a design knows of the responses in some blocks."""

    size: int
    nobs: float
    moments: Floats
    whole: bool
    level_weights: Floats

    @classmethod
    def of(cls, block: Block, response: Response, wanted: ResponseType) -> "_Sums":
        size = len(block.y)
        weighted = block.weighted(block.y)
        nobs, weight = (size if each is None else float(each.sum()) for each in (block.freq, block.weights))
        whole = wanted.kind != "continuous" and (not size or is_whole(block.y))
        by_level = np.empty(0)
        if wanted.kind == "category":
            by_level = np.bincount(block.y.astype(np.intp), block.weights, len(response.levels)).astype(np.float64)
        return cls(size, nobs, np.array([weight, weighted.sum(), np.dot(weighted, block.y)]), whole, by_level)

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.size + other.size,
            self.nobs + other.nobs,
            self.moments + other.moments,
            self.whole and other.whole,
            self.level_weights + other.level_weights,
        )

    def fields(self) -> dict[str, Any]:
        return {
            "size": self.size,
            "nobs": int(self.nobs),
            "moments": Moments(*self.moments.tolist()),
            "whole": self.whole,
            "level_weights": tuple(self.level_weights.tolist()),
        }


class _Survey(NamedTuple):
    """The range of each dense column of a block, and its sums."""

    low: Floats
    high: Floats
    sums: _Sums


def assemble(request: Request, sample: Sample, response: Response, wanted: ResponseType, layout: Layout) -> Dataset:
    """Encode chosen rows."""
    store = sample.store(len(sample.example.columns), refitted=bool(layout.encoder.formula.smooths))
    blocks, notes = sample.parts.expand(partial(_cut, layout, response, wanted, store, sample.home == "cluster"))
    lows, highs, sums = zip(*(survey for surveys in notes for survey in surveys), strict=True)
    low, high = (lows[0], highs[0]) if len(sums) == 1 else (np.min(lows, axis=0), np.max(highs, axis=0))
    known = reduce(add, sums).fields()
    _check_sizes(layout, response, known["moments"], np.maximum(high, -low))
    basis = layout.basis
    # Only an intercept can make up for centring, so each part needs one.
    if all(layout.encoder.formula.intercepts.values()) and (origin := exact_origin(low[1:], high[1:])).any():
        basis = replace(basis, origin=np.concatenate([np.zeros(layout.coded + 1), origin]))
        # A worker may have to run a task again, so there the blocks must stay as they were.
        blocks = blocks.map(partial(_centred, origin, sample.home != "cluster"))
    columns = sample.example.columns
    times = {name: column.take(slice(0)) for name, column in columns.items() if isinstance(column, Dates | Durations)}
    known |= {"dropped": sample.dropped, "incomplete": sample.incomplete, "times": times}
    design = Design(request.described, response, layout, basis, **known)
    return Dataset(design, request, sample, Rows(blocks, sample.size, layout.blank), (low, high))


def make_block(layout: Layout, response: Response, wanted: ResponseType, table: Table) -> Block:
    """Encode a table whose rows have been chosen."""
    y, trials = read_response(response, table, wanted)
    factors = [each for each in (table.attached.get("weights"), table.freq, trials) if each is not None]
    weights = reduce(np.multiply, factors) if factors else None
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
    layout: Layout, response: Response, wanted: ResponseType, store: Store, on_worker: bool, part: Part[Table]
) -> tuple[list[Part[Block]], list[_Survey]]:
    """Make a table's blocks for the first time. Each is checked and surveyed while it is in the cache."""
    uncut = load(part)
    make = partial(make_block, layout, response, wanted)
    cuts = layout.cuts(len(uncut), on_worker=on_worker)

    def first_time(cut: tuple[int, int]) -> tuple[Part[Block], _Survey]:
        table = uncut.part(*cut)
        block = make(table)
        x = block.x
        survey = _Survey(*measure(layout, x, table), _Sums.of(block, response, wanted))
        size = x.dense.nbytes + x.codes.nbytes + x.values.nbytes + block.y.nbytes
        if not isinstance(part, Lazy):
            return store.keep(block, size, Lazy(partial(make, table))), survey
        # The table is on disk. If it makes just one block, encoding it again is quicker than spilling that too.
        return store.keep(block, size, Lazy(partial(apply, make, part)) if len(cuts) == 1 else None), survey

    made = map_all(first_time, cuts)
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
