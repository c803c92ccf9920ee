"""How the columns of a model matrix are stored, and the encoding of rows into that storage."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from linkfit.arrays import Floats, Ints, aligned
from linkfit.compiler import cost
from linkfit.data.columns import FLAG_LEVELS, Factor, Flags, Numbers
from linkfit.data.table import Table
from linkfit.errors import DataError, FormulaError
from linkfit.formula import values
from linkfit.formula.contrasts import CONTRASTS
from linkfit.formula.encoder import CodedTerm, Encoder, Variable
from linkfit.formula.evaluate import check_finite, evaluate
from linkfit.formula.syntax import Name, title
from linkfit.linalg.basis import Basis
from linkfit.linalg.matrix import WIDE, Matrix
from linkfit.linalg.rows import BLOCK_CELLS, block_rows

MOST_COLUMNS = 5_000
"""The most columns that a model may have, apart from those of its widest factor."""
MOST_WIDE_COLUMNS = 500_000
_MOST_GRAM_CELLS = 100_000_000
_MOST_DUMMY_CELLS = 8_000_000
_LEAST_LEAD = 40
_FRESH_BYTES = 1 << 20
_AMPLE_BLOCKS = 32
# Dask's workers get fresh pages from the system for every array over 128 kB, which doubles the cost of a sweep.
_WORKER_ROWS = 16_000


@dataclass(frozen=True, slots=True)
class Layout:
    """A choice of storage for an encoder's columns.

    Attributes
    ----------
    coded_terms, dense_terms
        The terms kept as codes, widest first, and the others. A coded term has a slot for each of its numeric
        columns, and each slot a spare position for rows at a reference level.
    positions
        Where each model column is stored.
    coded, lead, dense, slots
        The sizes of a `Matrix` in this layout.
    compiled
        Whether its products are compiled.
    bare_names
        For each dense term that is just a column of numbers, its name. Such a term is copied, and not evaluated.
    """

    encoder: Encoder
    coded_terms: tuple[CodedTerm, ...]
    dense_terms: tuple[CodedTerm, ...]
    positions: Ints
    coded: int
    lead: int
    dense: int
    slots: int
    compiled: bool
    bare_names: tuple[str | None, ...]

    @property
    def width(self) -> int:
        """The number of stored columns."""
        return self.coded + self.dense

    @property
    def basis(self) -> Basis:
        """The stored columns as they are encoded, before any centring."""
        return Basis(self.positions, self.width, self.coded if self.encoder.formula.intercept else None)

    @property
    def code_type(self) -> type[np.uint16 | np.uint32]:
        """The narrower type that holds every code."""
        return np.uint16 if self.coded <= 2**16 else np.uint32

    @property
    def blank(self) -> Matrix:
        """A matrix of no rows."""
        codes = np.empty((self.slots, 0), dtype=self.code_type)
        return Matrix(np.empty((self.dense, 0)), codes, np.empty((0, 0)), self.coded, self.lead, self.compiled)

    def cuts(self, rows: int, *, on_worker: bool = False) -> list[tuple[int, int]]:
        """Cut rows into equal blocks: small enough for the cache, yet with more work than their summary has cells."""
        size = max(min(block_rows(self.dense), _WORKER_ROWS if on_worker else rows), 4 * self.dense, 1)
        if self.compiled and not on_worker:
            # Each block holds the interpreter lock for a while, and compiled sweeps keep to the cache by themselves.
            size = min(max(size, rows // _AMPLE_BLOCKS), 4 * size)
        if self.coded:
            size = max(
                size,
                min(self.width * (self.width - self.lead) // 8, 8 * BLOCK_CELLS // (self.dense + self.slots)),
            )
        if 0 < rows <= size:
            return [(0, rows)]
        count = -(-rows // size)
        # An odd block would leave a core idle.
        count += count % 2
        # With a multiple of eight rows, every column starts on a cache line.
        unit = 8 if rows >= 64 * count else 1
        return list(pairwise([*(rows * at // count // unit * unit for at in range(count)), rows]))


def choose_layout(encoder: Encoder, rows: int, *, wide: bool = False) -> Layout:
    """Keep factors as codes, unless dummy columns cost less than the compiled code that codes need.

    A `wide` model never forms X'WX of all its columns, and so may have far more.
    """
    if wide and encoder.width > MOST_WIDE_COLUMNS:
        raise FormulaError(
            f"This model has {encoder.width:,} columns, and the limit is {MOST_WIDE_COLUMNS:,}. "
            "Use fewer interactions, or group rare levels."
        )
    codable = []
    if _wants_codes(encoder, rows, encoder.width):
        codable = [term for term in encoder.terms if _cells(encoder, term) > 1]
    if not _wants_codes(encoder, rows, sum(map(_size, codable))):
        codable = []
    codable.sort(key=lambda term: -_cells(encoder, term))
    widest = _cells(encoder, codable[0]) if codable else 0
    rest = encoder.width - widest
    if not wide and (rest > MOST_COLUMNS or encoder.width * rest > _MOST_GRAM_CELLS):
        label, term = max(zip(encoder.formula.term_labels, encoder.terms, strict=True), key=lambda p: _size(p[1]))
        raise FormulaError(
            f"This model has {encoder.width:,} columns, {_size(term):,} of them from {label}. The limit is "
            f"{min(MOST_COLUMNS, _MOST_GRAM_CELLS // encoder.width):,} besides those of the widest factor. "
            "Use fewer interactions, group rare levels, or let lk.lasso choose among them."
        )
    chosen = {term.variables for term in codable}
    return _arranged(encoder, codable, tuple([term for term in encoder.terms if term.variables not in chosen]), rows)


def partial_layout(layout: Layout, terms: Collection[CodedTerm]) -> Layout:
    """The layout of the intercept and some terms alone, stored as they are in the whole. Other columns are at -1."""
    coded = [term for term in layout.coded_terms if term in terms]
    dense = tuple([term for term in layout.dense_terms if term in terms])
    return replace(_arranged(layout.encoder, coded, dense, 0), bare_names=(None,) * len(dense))


def _arranged(encoder: Encoder, codable: Sequence[CodedTerm], dense_terms: tuple[CodedTerm, ...], rows: int) -> Layout:
    widest = _cells(encoder, codable[0]) if codable else 0
    positions = np.full(encoder.width, -1, dtype=np.intp)
    start = 0
    slots = 0
    for term in codable:
        for columns in _slot_columns(encoder, term):
            positions[columns] = start + 1 + np.arange(len(columns))
            start += 1 + len(columns)
            slots += 1
    dense = [0] * encoder.formula.intercept + [column for term in dense_terms for column in term.columns]
    positions[dense] = range(start, start + len(dense))
    lead = widest + 1 if widest >= _LEAST_LEAD else 0
    compiled = slots > 0 or (len(dense) < WIDE and cost.pays(rows * len(dense)))
    names = tuple([_bare_name(encoder, term) for term in dense_terms])
    return Layout(encoder, tuple(codable), dense_terms, positions, start, lead, len(dense), slots, compiled, names)


def _wants_codes(encoder: Encoder, rows: int, dummies: int) -> bool:
    cells = rows * dummies
    return encoder.width > MOST_COLUMNS or cells > _MOST_DUMMY_CELLS or cost.pays(cells * (10 + 0.1 * encoder.width))


def _bare_name(encoder: Encoder, term: CodedTerm) -> str | None:
    variable = encoder.variables[term.variables[0]]
    node = variable.expression
    return node.name if len(term.variables) == 1 and isinstance(node, Name) and not variable.levels else None


def _size(term: CodedTerm) -> int:
    return term.columns.stop - term.columns.start


def _widths(encoder: Encoder, term: CodedTerm) -> list[int]:
    variables = (encoder.variables[at] for at in term.variables)
    return [
        len(v.levels) - (not full) if v.levels else len(v.columns) for v, full in zip(variables, term.full, strict=True)
    ]


def _cells(encoder: Encoder, term: CodedTerm) -> int:
    """How many columns a slot of this term has, or 0 if a contrast gives rows more than one entry."""
    cells = 1
    for at, full, width in zip(term.variables, term.full, _widths(encoder, term), strict=True):
        if (variable := encoder.variables[at]).levels:
            cells *= width if full or variable.contrast == "treatment" else 0
    return cells


def _slot_columns(encoder: Encoder, term: CodedTerm) -> Ints:
    """The model columns of each of a term's slots."""
    widths = _widths(encoder, term)
    axes = sorted(range(len(widths)), key=lambda axis: (bool(encoder.variables[term.variables[axis]].levels), -axis))
    columns = np.arange(term.columns.start, term.columns.stop).reshape(widths, order="F")
    return columns.transpose(axes).reshape(-1, _cells(encoder, term))


def encode(layout: Layout, table: Table, given: Mapping[int, np.ndarray] | None = None) -> Matrix:
    """Encode complete rows whose levels are all known. A partial layout may be `given` some variables' values."""
    encoder = layout.encoder
    rows = len(table)
    known = dict(given or {})
    read = _reader(encoder, table, known)
    dense = aligned(layout.dense, rows) if layout.compiled else np.empty((layout.dense, rows))
    start = int(encoder.formula.intercept)
    dense[:start] = 1.0
    for term, name in zip(layout.dense_terms, layout.bare_names, strict=True):
        if name and (numbers := table.numbers(name)) is not None:
            dense[start] = numbers
        else:
            variables = zip(term.variables, term.full, strict=True)
            own = slice(start, start + len(term.columns))
            dense[own] = _product([_columns(encoder.variables[at], full, read(at)) for at, full in variables])
            # The next spline then reuses this one's memory, as fresh pages cost more than its values.
            last = term.variables[-1]
            if known[last].nbytes > _FRESH_BYTES and sum(last in each.variables for each in encoder.terms) == 1:
                del known[last]
        start += len(term.columns)
    codes = np.empty((layout.slots, rows), dtype=layout.code_type)
    scaled: dict[int, Floats] = {}
    slot = start = 0
    for term in layout.coded_terms:
        cells = _cell_codes(encoder, term, read)
        numeric = [read(at) for at in term.variables if read(at).ndim == 2]
        for multiplier in _product(numeric) if numeric else [None]:
            np.add(cells, start, out=codes[slot], dtype=np.int32, casting="unsafe")
            if multiplier is not None:
                scaled[slot] = multiplier
            slot += 1
            start += 1 + _cells(encoder, term)
    multipliers = np.ones((layout.slots if scaled else 0, rows))
    for slot, multiplier in scaled.items():
        multipliers[slot] = multiplier
    return Matrix(dense, codes, multipliers, layout.coded, layout.lead, layout.compiled)


def _reader(encoder: Encoder, table: Table, known: dict[int, np.ndarray]) -> Callable[[int], np.ndarray]:
    """Reads each variable once, when it is first asked for by its position."""

    def read(at: int) -> np.ndarray:
        if at not in known:
            known[at] = read_variable(encoder.variables[at], table)
        return known[at]

    return read


def read_variable(variable: Variable, table: Table) -> np.ndarray:
    """A factor's codes, with -1 for a level that it does not have, or else a row for each numeric column."""
    value = evaluate(variable.expression, table)
    if variable.levels:
        return as_factor(variable, value).recoded(variable.levels).codes
    if isinstance(value, Numbers):
        return value.values[None]
    if isinstance(value, values.ColumnSet):
        return value.values
    raise DataError(f"{variable.name} was numbers in the fit, but is {values.describe(value)} here. Convert it.")


def as_factor(variable: Variable, value: values.Value) -> Factor:
    """A variable's value as a factor. Where the fit had booleans, 0 and 1 will do."""
    if variable.levels == FLAG_LEVELS and isinstance(value, Numbers) and np.isin(value.values, (0, 1)).all():
        value = Flags(value.values)
    try:
        return values.categorical(value)
    except values.Misuse as misuse:
        raise DataError(f"{variable.name} {misuse}.") from None


def _columns(variable: Variable, full: bool, read: np.ndarray) -> Floats:
    if not variable.levels:
        return read
    count = len(variable.levels)
    if full or variable.contrast == "treatment":
        return np.asarray(read == np.arange(not full, count)[:, None])
    return CONTRASTS[variable.contrast].matrix(count).take(read, axis=1)


def _product(parts: list[Floats]) -> Floats:
    """Every product of one column from each part, the first part changing fastest."""
    product = parts[0]
    for part in parts[1:]:
        product = np.multiply(part[:, None], product, dtype=np.float64).reshape(len(part) * len(product), -1)
    return product


def _cell_codes(encoder: Encoder, term: CodedTerm, read: Callable[[int], np.ndarray]) -> Ints:
    """Each row's column within a slot of this term, counting from 1, or 0 if it has none."""
    factors = [(at, full) for at, full in zip(term.variables, term.full, strict=True) if encoder.variables[at].levels]
    if len(factors) == 1 and not factors[0][1]:
        return read(factors[0][0])
    cells = np.ones(1, dtype=np.int32)
    present = np.ones(1, dtype=bool)
    stride = 1
    for at, full in factors:
        index = read(at).astype(np.int32) - (not full)
        cells = cells + stride * index
        present = present & (index >= 0)
        stride *= len(encoder.variables[at].levels) - (not full)
    return np.asarray(cells * present)


def read_offset(encoder: Encoder, table: Table) -> Floats | None:
    """The sum of the offsets, if there are any."""
    total = None
    for node in encoder.offsets:
        value = evaluate(node, table)
        if not isinstance(value, Numbers):
            raise DataError(f"An offset is a number for each row, but {title(node)} is {values.describe(value)}.")
        check_finite(value.floats(), node, table)
        total = value.floats() if total is None else total + value.floats()
    return total


def measure(layout: Layout, x: Matrix, table: Table) -> tuple[Floats, Floats]:
    """The least and greatest value of each dense column. Values that are not finite, or nearly not, are refused."""
    low, high = x.dense.min(axis=1), x.dense.max(axis=1)
    if not max(high.max(initial=0), -low.min(initial=0)) < 1e140 or not np.abs(x.values).max(initial=0) < 1e140:
        encoder = layout.encoder
        for written, variable in zip(encoder.formula.variables, encoder.variables, strict=True):
            check_finite(read_variable(variable, table), written, table)
        worst = int(np.abs(x.to_array()[layout.positions]).max(axis=1).argmax())
        raise DataError(f"{encoder.column_names[worst]} has values over 1e140, too large to square. Rescale it.")
    return low, high
