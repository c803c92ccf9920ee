"""Compiled products of a `Matrix` with vectors. Each covers the rows from `start`, as many as its vector has.

Each row has one entry in each slot: `codes[slot, row]` is its column, and `values[slot, row]` its value, or 1 if
`values` is empty. Columns ascend with the slot, and all lie before the dense ones. Subscripts are unsigned where that
spares a loop the test for a negative one.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from linkfit.arrays import Codes, Floats, aligned
from linkfit.compiler.jit import INLINED, compiled, inlined

LANES = 4
"""The columns of a table of cross-products come in groups of this many."""
# So many rows stay in a core's own cache while each column meets all the others.
_CACHED_ROWS = 256

inlined(aligned)


@inlined
def in_lanes(columns: int) -> int:
    """A number of columns, rounded up to whole groups."""
    return -(-columns // LANES) * LANES


def _add_lanes(table: Floats, row: int, column: int, amounts: tuple[float, ...], factor: float) -> None:
    table[row, column : column + LANES] += factor * np.array(amounts)


@overload(_add_lanes, jit_options=INLINED, strict=False)  # type: ignore[untyped-decorator]
def _compiled_add_lanes(*_: Any) -> Any:
    return lambda table, row, column, amounts, factor: _add_vector(table, row, column, amounts, factor)


@intrinsic  # type: ignore[untyped-decorator]
def _add_vector(_: Any, table: Any, row: Any, column: Any, amounts: Any, factor: Any) -> Any:
    """`_add_lanes` in one instruction, which Numba would not choose."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(table)(context, builder, arguments[0])
        cell = cgutils.get_item_pointer(context, builder, table, array, arguments[1:3])
        vector = ir.VectorType(ir.DoubleType(), LANES)
        values = factors = ir.Constant(vector, ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, arguments[3])):
            values = builder.insert_element(values, value, ir.IntType(32)(lane))
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        cells = builder.bitcast(cell, vector.as_pointer())
        builder.store(builder.fadd(builder.load(cells, align=8), builder.fmul(values, factors)), cells, align=8)

    return types.void(table, types.intp, types.intp, amounts, types.float64), generate


@compiled
def gather(codes: Codes, values: Floats, start: int, coef: Floats, out: Floats) -> None:
    """Add the coded part of X coef to `out`."""
    first = np.uint64(start)
    for slot in range(codes.shape[0]):
        if values.shape[0]:
            for row in range(np.uint64(len(out))):
                out[row] += coef[codes[slot, first + row]] * values[slot, first + row]
        else:
            for row in range(np.uint64(len(out))):
                out[row] += coef[codes[slot, first + row]]


@compiled
def scatter(codes: Codes, values: Floats, start: int, score: Floats, out: Floats) -> None:
    """Add the coded part of X' score to `out`."""
    scaled = values.shape[0] > 0
    # Slots innermost, so that successive additions go to different cells and need not wait for each other.
    for at in range(len(score) if codes.shape[0] else 0):
        row = np.uint64(start + at)
        amount = score[at]
        for slot in range(codes.shape[0]):
            out[codes[slot, row]] += amount * values[slot, row] if scaled else amount


@compiled
def cross(
    codes: Codes, values: Floats, dense: Floats, start: int, weight: Floats, squares: Floats, table: Floats
) -> None:
    """Add the coded rows of X'WX: its diagonal to `squares`, and what lies right of that to `table`.

    The table has the coded columns after the diagonal block, and then the dense ones. Both are `in_lanes`,
    the first padded on the left and the second on the right.
    """
    slots = codes.shape[0]
    rows = np.uint64(len(weight) if slots else 0)
    scaled = values.shape[0] > 0
    last = len(dense) - 1
    first_dense = table.shape[1] - in_lanes(len(dense))
    skipped = len(squares) - first_dense
    first = np.uint64(start)
    for slot in range(slots):
        for later in range(slot + 1, slots):
            for at in range(rows):
                row = first + at
                amount = weight[at] * values[slot, row] * values[later, row] if scaled else weight[at]
                table[codes[slot, row], np.uint64(np.int64(codes[later, row]) - skipped)] += amount
    for column in range(0, len(dense), LANES):
        a, b, c, d = column, min(column + 1, last), min(column + 2, last), min(column + 3, last)
        for at in range(rows):
            row = first + at
            w = weight[at]
            amounts = (w * dense[a, row], w * dense[b, row], w * dense[c, row], w * dense[d, row])
            for slot in range(slots):
                _add_lanes(table, codes[slot, row], first_dense + column, amounts, values[slot, row] if scaled else 1.0)
    for at in range(rows):
        row = first + at
        for slot in range(slots):
            squares[codes[slot, row]] += weight[at] * values[slot, row] ** 2 if scaled else weight[at]


@compiled
def quadratic(codes: Codes, values: Floats, dense: Floats, squares: Floats, table: Floats, out: Floats) -> None:
    """Add to `out` the terms of each row's x'Vx that involve a coded column, with V stored as in a `Gram`."""
    slots = codes.shape[0]
    scaled = values.shape[0] > 0
    skipped = np.uint64(table.shape[0] - table.shape[1])
    first_dense = np.uint64(table.shape[1] - dense.shape[0])
    for row in range(codes.shape[1]):
        for slot in range(slots):
            at = codes[slot, row]
            value = values[slot, row] if scaled else 1.0
            total = 0.0
            for later in range(slot + 1, slots):
                total += table[at, codes[later, row] - skipped] * (values[later, row] if scaled else 1.0)
            for column in range(dense.shape[0]):
                total += table[at, first_dense + np.uint64(column)] * dense[column, row]
            out[row] += value * (2 * total + squares[at] * value)


@compiled
def dense_times(dense: Floats, start: int, coef: Floats, out: Floats) -> None:
    """Add the dense part of X coef to `out`, four columns at a time."""
    first = np.uint64(start)
    grouped = len(dense) // 4 * 4
    for at in range(0, grouped, 4):
        a, b, c, d = coef[at], coef[at + 1], coef[at + 2], coef[at + 3]
        for row in range(np.uint64(len(out))):
            i = first + row
            out[row] += a * dense[at, i] + b * dense[at + 1, i] + c * dense[at + 2, i] + d * dense[at + 3, i]
    for at in range(grouped, len(dense)):
        a = coef[at]
        for row in range(np.uint64(len(out))):
            out[row] += a * dense[at, first + row]


@compiled
def dense_quadratic(dense: Floats, corner: Floats, out: Floats) -> None:
    """Add to `out` the dense part of each row's x'Vx."""
    room = np.empty(_CACHED_ROWS)
    for start in range(0, len(out), _CACHED_ROWS):
        total = out[start : start + _CACHED_ROWS]
        half = room[: len(total)]
        for at in range(len(dense)):
            column = dense[at, start:]
            for row in range(np.uint64(len(total))):
                half[row] = corner[at, at] / 2 * column[row]
            dense_times(dense[:at], start, corner[at], half)
            for row in range(np.uint64(len(total))):
                total[row] += 2 * half[row] * column[row]


@compiled
def dense_back(dense: Floats, start: int, score: Floats, out: Floats) -> None:
    """Add the dense part of X' score to `out`."""
    first = np.uint64(start)
    for at in range(len(dense)):
        total = 0.0
        for row in range(np.uint64(len(score))):
            total += score[row] * dense[at, first + row]
        out[at] += total


@compiled
def dense_cross(dense: Floats, start: int, weight: Floats, out: Floats) -> None:
    """Add at least the upper triangle of the dense part of X'WX to `out`, which has two rows and columns to spare."""
    strip = aligned(3, _CACHED_ROWS)
    for done in range(0, len(weight), _CACHED_ROWS):
        first = np.uint64(start + done)
        rows = np.uint64(min(_CACHED_ROWS, len(weight) - done))
        for i in range(0, len(dense), 3):
            for at in range(3):
                column = min(i + at, len(dense) - 1)
                for row in range(rows):
                    strip[at, row] = weight[np.uint64(done) + row] * dense[column, first + row]
            for j in range(i, len(dense), 3):
                _add_tile(strip, dense, first, rows, i, j, out)


@compiled
def _add_tile(strip: Floats, dense: Floats, first: np.uint64, rows: np.uint64, i: int, j: int, out: Floats) -> None:
    """The products of three weighted columns with three others. Their nine sums fill the registers of AVX2."""
    k, m = min(j + 1, len(dense) - 1), min(j + 2, len(dense) - 1)
    ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
    for row in range(rows):
        a, b, c = strip[0, row], strip[1, row], strip[2, row]
        x, y, z = dense[j, first + row], dense[k, first + row], dense[m, first + row]
        ax, ay, az = ax + a * x, ay + a * y, az + a * z
        bx, by, bz = bx + b * x, by + b * y, bz + b * z
        cx, cy, cz = cx + c * x, cy + c * y, cz + c * z
    for at, (x, y, z) in enumerate(((ax, ay, az), (bx, by, bz), (cx, cy, cz))):
        out[i + at, j] += x
        out[i + at, j + 1] += y
        out[i + at, j + 2] += z
