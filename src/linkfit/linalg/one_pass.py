"""One compiled pass over a block: its predictors, the row terms of a likelihood, and the products with those."""

import hashlib
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from linkfit.arrays import Codes, Floats, Ints, Mask, aligned
from linkfit.compiler import elementary  # noqa: F401 (it gives the words of row terms their meaning)
from linkfit.compiler.closure import called_by
from linkfit.compiler.jit import compiled, inlined
from linkfit.linalg.kernels import cross, dense_back, dense_cross, dense_times, gather, scatter


class Plan(NamedTuple):
    """The sizes of a pass.

    Attributes
    ----------
    run, terms, scratch
        The rows that it takes at a time, the row terms that each has, and the further values that those need.
    sums, backs, grams
        How many of the row terms v are wanted as their sum, as X'v and as X'VX.
    cross_width, wide
        The columns of a table for `cross`, and whether the dense part of X'VX is left to the caller.
    """

    run: int
    terms: int
    scratch: int
    sums: int
    backs: int
    grams: int
    cross_width: int
    wide: bool


Products = tuple[Floats, Floats, Floats, Floats, Floats]
"""The sums, each X'v, and for each X'VX the squares and table of `cross` and the upper triangle of its dense part."""

_kernels: dict[str, Callable[..., Any]] = {}
_known: set[Callable[..., Any]] = set()
_lock = threading.Lock()


def kernel_for(name: str, terms: Callable[..., None]) -> Callable[..., Any]:
    """The pass with some row terms, which `name` identifies.

    It does some *tasks*, each with its own coefficients. A task is a row of four numbers: where its rows start and
    stop, and which row of `y` and of `weights` it has. A row of no weights stands for weights of 1.
    """
    return _kernel(_sweep_with, name, terms)


def terms_kernel(name: str, terms: Callable[..., None]) -> Callable[..., Any]:
    """The row terms alone. From predictors by fit, predictor and row, it fills an array by fit, term and row."""
    return _kernel(_fill_with, name, terms)


def _kernel(make: Callable[..., Callable[..., Any]], name: str, terms: Callable[..., None]) -> Callable[..., Any]:
    with _lock:
        if (key := f"{make.__name__} {name}") not in _kernels:
            for function in set(called_by(terms)) - _known:
                _known.add(inlined(function))
            kernel = make(terms)
            kernel.__qualname__ = f"{kernel.__name__}_{hashlib.sha256(name.encode()).hexdigest()[:16]}"
            _kernels[key] = compiled(kernel)
        return _kernels[key]


def _fill_with(terms: Callable[..., None]) -> Callable[..., Any]:
    def fill(parameters: Floats, y: Floats, eta: Floats, out: Floats, spare: int, curved: bool) -> None:
        scratch = aligned(spare, len(y))
        for fit in range(len(eta)):
            terms(parameters, y, np.empty((0, 0), dtype=np.bool_), eta[fit], out[fit], scratch, curved)

    return fill


def _sweep_with(terms: Callable[..., None]) -> Callable[..., Any]:
    def sweep(
        codes: Codes,
        values: Floats,
        dense: Floats,
        y: Floats,
        offset: Floats,
        weights: Floats,
        settled: Mask,
        sizes: Floats,
        tasks: Ints,
        linear: Floats,
        free: Floats,
        parameters: Floats,
        orders: Ints,
        plan: Plan,
        kept: Floats,
    ) -> Products:
        sums, backs, squares, tables, corners = _zeros(plan, len(tasks), linear.shape[2], len(dense))
        eta = aligned(linear.shape[1] + free.shape[1], plan.run)
        found = aligned(plan.terms, plan.run)
        scratch = aligned(plan.scratch, plan.run)
        for task in range(len(tasks)):
            first, last, response, weighting = tasks[task]
            for start in range(first, last, plan.run):
                stop = min(start + plan.run, last)
                _predict(codes, values, dense, offset, start, stop, linear[task], free[task], eta)
                for row in range(stop - start if len(sizes) else 0):
                    scratch[0, row] = sizes[np.uint64(start + row)]
                terms(parameters, y[response, start:stop], settled[:, start:stop], eta, found, scratch, plan.grams > 0)
                _add_products(
                    (codes, values, dense),
                    weights[weighting],
                    start,
                    stop,
                    orders,
                    found,
                    kept,
                    (sums[task], backs[task], squares[task], tables[task], corners[task]),
                )
        return sums, backs, squares, tables, corners

    return sweep


@compiled
def _zeros(plan: Plan, tasks: int, width: int, dense: int) -> Products:
    coded = width - dense
    side = 0 if plan.wide else dense + 2
    return (
        np.zeros((tasks, plan.sums)),
        np.zeros((tasks, plan.backs, width)),
        np.zeros((tasks, plan.grams, coded)),
        np.zeros((tasks, plan.grams, coded, plan.cross_width)),
        np.zeros((tasks, plan.grams, side, side)),
    )


@compiled
def _predict(
    codes: Codes,
    values: Floats,
    dense: Floats,
    offset: Floats,
    start: int,
    stop: int,
    linear: Floats,
    free: Floats,
    eta: Floats,
) -> None:
    coded = linear.shape[1] - len(dense)
    for at in range(len(eta)):
        out = eta[at, : stop - start]
        if at == 0 and len(offset):
            for row in range(len(out)):
                out[row] = offset[np.uint64(start + row)]
        else:
            value = 0.0 if at < len(linear) else free[at - len(linear)]
            for row in range(len(out)):
                out[row] = value
        if at < len(linear):
            dense_times(dense, start, linear[at, coded:], out)
            gather(codes, values, start, linear[at], out)


@compiled
def _add_products(
    x: tuple[Codes, Floats, Floats],
    weights: Floats,
    start: int,
    stop: int,
    orders: Ints,
    found: Floats,
    kept: Floats,
    products: Products,
) -> None:
    codes, values, dense = x
    sums, backs, squares, tables, corners = products
    summed = backed = crossed = 0
    for at in range(len(orders)):
        vector = found[at, : stop - start]
        for row in range(len(vector) if len(weights) else 0):
            vector[row] *= weights[np.uint64(start + row)]
        if orders[at] == 0:
            total = 0.0
            for row in range(len(vector)):
                total += vector[row]
            sums[summed] += total
            summed += 1
        elif orders[at] == 1:
            dense_back(dense, start, vector, backs[backed, squares.shape[1] :])
            scatter(codes, values, start, vector, backs[backed])
            backed += 1
        else:
            cross(codes, values, dense, start, vector, squares[crossed], tables[crossed])
            if len(kept):
                for row in range(len(vector)):
                    kept[crossed, np.uint64(start + row)] = vector[row]
            else:
                dense_cross(dense, start, vector, corners[crossed])
            crossed += 1
