"""Build a design: the encoded rows of a request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from linkfit import settings
from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.data.text import warn_of_lookalikes
from linkfit.design.layout import Layout, choose_layout, encode, measure, read_offset
from linkfit.design.request import Request, resolve_formula
from linkfit.design.response import Response, learn_response, read_response
from linkfit.design.sample import Sample, select_sample
from linkfit.engine.basis import Basis, exact_origin
from linkfit.engine.glm import Moments
from linkfit.engine.rows import Block, Part, Rows
from linkfit.engine.threads import ordered_map
from linkfit.errors import DataError, FormulaError
from linkfit.families import Family
from linkfit.formula.encoder import Encoder, learn_encoder
from linkfit.formula.evaluate import unconfirmed_names

_SPARE_BYTES = 64_000_000


@dataclass(frozen=True)
class Design:
    """A formula compiled against its data.

    Attributes
    ----------
    rows, basis
        The blocks, and how their stored columns relate to the model's.
    nobs
        The number of rows, each counted as often as it occurred.
    """

    request: Request
    sample: Sample
    response: Response
    layout: Layout
    rows: Rows
    basis: Basis
    moments: Moments
    nobs: int

    @property
    def encoder(self) -> Encoder:
        """The frozen formula."""
        return self.layout.encoder

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest value of each column that enters as a number."""
        table, variables = self.sample.table, self.encoder.variables
        names = dict.fromkeys(name for v in variables if not v.levels for name in unconfirmed_names(v.expression))
        columns = ((name, table[name]) for name in names)
        return {name: (float(c.values.min()), float(c.values.max())) for name, c in columns if type(c) is Numbers}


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
    response = learn_response(formula.response, sample.table, sample.freq, family, request.event)
    y, trials = read_response(response, sample.table, family)
    if trials is not None:
        sample, y, trials = (
            sample.where(trials > 0, "no row has any trials"),
            y[trials > 0],
            trials[trials > 0],
        )
    encoder = learn_encoder(formula, sample.table, sample.freq, request.coding)
    for variable in encoder.variables:
        if variable.levels:
            warn_of_lookalikes(variable.name, variable.levels)
    return _assemble(request, encoder, sample, response, y, trials)


def with_encoder(design: Design, encoder: Encoder) -> Design:
    """The same rows, coded otherwise."""
    blocks = design.rows.join(lambda block: np.array([block.y] if block.trials is None else [block.y, block.trials]))
    return _assemble(design.request, encoder, design.sample, design.response, *blocks)


def _assemble(
    request: Request, encoder: Encoder, sample: Sample, response: Response, y: Floats, trials: Floats | None = None
) -> Design:
    """Encode chosen rows whose response has been read."""
    formula = encoder.formula
    layout = choose_layout(encoder, len(y))
    weights = None
    for factor in (sample.weights, sample.freq, trials):
        weights = factor if weights is None else weights if factor is None else weights * factor
    makers = [partial(_block, layout, sample, (y, weights, sample.freq, trials), *cut) for cut in layout.cuts(len(y))]
    held = len(makers) * _budget(sample) // (len(y) * (8 * layout.dense + 12 * layout.slots + 1))
    surveys = list(ordered_map(partial(_survey, layout, sample), [(make, at < held) for at, make in enumerate(makers)]))
    parts, lows, highs, sums = zip(*surveys, strict=True)
    low, high = (lows[0], highs[0]) if len(parts) == 1 else (np.min(lows, axis=0), np.max(highs, axis=0))
    moments = Moments(*map(sum, zip(*sums, strict=True)))
    _check_sizes(layout, response, moments, np.maximum(high, -low))
    rows, basis = (
        Rows(parts, len(y)),
        Basis(layout.positions, layout.width, layout.coded if formula.intercept else None),
    )
    if formula.intercept and (origin := exact_origin(low[1:], high[1:])).any():
        basis = replace(basis, origin=np.concatenate([np.zeros(layout.coded + 1), origin]))
        rows = rows.map(partial(_centred, origin))
    nobs = len(y) if sample.freq is None else int(sample.freq.sum())
    return Design(request, sample, response, layout, rows, basis, moments, nobs)


def _budget(sample: Sample) -> int:
    """The bytes of blocks to hold. Splines and interactions beyond it are encoded again in each sweep."""
    budget = 12 * len(sample.table) * len(sample.table.columns) + _SPARE_BYTES
    return settings.memory() or budget


def _block(layout: Layout, sample: Sample, vectors: tuple[Floats | None, ...], start: int, stop: int) -> Block:
    table = sample.table.part(start, stop)
    y, weights, freq, trials = (None if vector is None else vector[start:stop] for vector in vectors)
    assert y is not None
    offset = read_offset(layout.encoder, table)
    return Block(encode(layout, table), np.ascontiguousarray(y), offset, weights, freq, trials, start=start)


def _survey(
    layout: Layout, sample: Sample, task: tuple[Callable[[], Block], bool]
) -> tuple[Part, Floats, Floats, tuple[float, float, float]]:
    """Encode a block for the first time, check it, and take its ranges and sums while it is in the cache."""
    make, hold = task
    block = make()
    low, high = measure(layout, block.x, sample.table.part(block.start, block.start + len(block.y)))
    weighted = block.weighted(block.y)
    weight = len(block.y) if block.weights is None else float(block.weights.sum())
    return block if hold else make, low, high, (weight, float(weighted.sum()), float(weighted @ block.y))


def _centred(origin: Floats, block: Block) -> Block:
    # In place, as no one else has this block yet and a copy would double the memory.
    for column in np.flatnonzero(origin):
        block.x.dense[1 + column] -= origin[column]
    return block


def _check_sizes(layout: Layout, response: Response, moments: Moments, sizes: Floats) -> None:
    if not moments.second < 1e290 or (moments.first and moments.second < 1e-290):
        raise DataError(f"{response.name} has values too large or small to square. Rescale it, or its weights.")
    if sizes.min(initial=1) < 1e-140 and (tiny := (sizes > 0) & (sizes < 1e-140)).any():
        column = np.flatnonzero(layout.positions == layout.coded + tiny.argmax())[0]
        raise DataError(f"{layout.encoder.column_names[column]} is under 1e-140, too small to square. Rescale it.")
