"""Questions about the cone of directions d with ``normals @ d >= 0``.

They are linear programmes. All reduce to projection onto the cone, which non-negative least squares solves to
machine precision, where a simplex code would stop at its feasibility tolerance. Rows are of unit length.
"""

import numpy as np
from scipy.linalg import solve_triangular

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import ConvergenceError

_ZERO = 1e-9
_BROKEN = 1e-12
_MOST_PIVOTS = 50


def unit_rows(vectors: Floats) -> Floats:
    """Rows that are not zero, scaled to unit length."""
    return np.asarray(vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None])


def distinct_rows(vectors: Floats) -> tuple[Floats, Ints]:
    """The distinct rows among unit ones, and which of them each row is. One key is far quicker to sort than all."""
    order = np.argsort(vectors @ np.random.default_rng(0).uniform(1, 2, vectors.shape[1]))
    ordered = vectors[order]
    new = np.ones(len(vectors), dtype=bool)
    new[1:] = np.abs(ordered[1:] - ordered[:-1]).max(axis=1, initial=0) > 1e-13
    which = np.empty(len(vectors), dtype=np.intp)
    which[order] = np.cumsum(new) - 1
    return ordered[new], which


def _project(normals: Floats, target: Floats) -> tuple[Floats, Ints]:
    """The point of the cone nearest to a target of length up to 1, and the normals that hold it there.

    This is the active-set method of Lawson and Hanson. SciPy's versions of it take in normals that only rounding
    breaks, which depend on those already held, and then lose every digit.
    """
    point = target
    held = np.empty(0, dtype=np.intp)
    amounts = np.empty(0)
    for _ in range(_MOST_PIVOTS * (len(target) + 1)):
        if np.linalg.norm(point) <= _ZERO:
            return np.zeros_like(target), held
        margins = normals @ point
        margins[held] = 0.0
        if margins.min(initial=0) >= -_BROKEN:
            return point, held
        held = np.append(held, margins.argmin())
        amounts = np.append(amounts, 0.0)
        while True:
            point, wanted = _nearest_on(normals[held], target)
            if not (falling := np.flatnonzero(wanted <= 0)).size:
                amounts = wanted
                break
            # Move toward the wanted amounts until one reaches zero, and let that normal go.
            shares = amounts[falling] / np.maximum(amounts[falling] - wanted[falling], 1e-300)
            amounts = amounts + shares.min() * (wanted - amounts)
            held, amounts = (np.delete(part, falling[shares.argmin()]) for part in (held, amounts))
    raise ConvergenceError("Cannot decide which rows are separated. Merge rare levels, or use firth=True.")


def _nearest_on(normals: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The nearest point at which some independent normals are zero, and the amounts of them that lead there."""
    basis, triangle = np.linalg.qr(normals.T)
    along = target @ basis
    return target - basis @ along, -solve_triangular(triangle, along)


def strict_rows(normals: Floats) -> Mask:
    """The normals at which some direction of the cone is positive."""
    # A column of one sign is such a direction by itself, however slight its share of a far-out row.
    one_signed = (normals >= 0).all(axis=0) | (normals <= 0).all(axis=0)
    strict: Mask = np.any(normals[:, one_signed], axis=1)
    while not strict.all():
        # Enough of the directions already found outweighs any other, so their rows no longer constrain.
        rest = normals[~strict]
        total = rest.sum(axis=0)
        found = rest @ _project(rest, total / max(float(np.linalg.norm(total)), 1.0))[0] > _ZERO
        if not found.any():
            break
        strict[~strict] = found
    return strict


def innermost(normals: Floats) -> Floats:
    """The direction whose least margin is the greatest for its length. It is zero if the cone has no interior."""
    lifted = np.column_stack([normals, -np.ones(len(normals))]) / np.sqrt(2)
    return _project(lifted, np.eye(lifted.shape[1])[-1])[0][:-1]


def signs(normals: Floats, forms: Floats) -> Floats:
    """The sign of each linear form all through the cone's interior: 0 for a zero form, and NaN if it changes."""
    result = np.zeros(len(forms))
    if (moving := forms.any(axis=1)).any():
        units = unit_rows(forms[moving])
        positive, negative = _never_negative(normals, np.concatenate([units, -units])).reshape(2, -1)
        result[moving] = np.where(positive, 1.0, np.where(negative, -1.0, np.nan))
    return result


def _never_negative(normals: Floats, forms: Floats) -> Mask:
    """By Farkas' lemma, each projection gives a certificate one way or the other, which settles many forms."""
    distinct, which = distinct_rows(np.concatenate([normals, forms, -normals]))
    answer, known = np.zeros((2, len(distinct)), dtype=bool)
    own, asked, opposite = np.split(which, [len(normals), len(normals) + len(forms)])
    answer[own] = known[own] = known[opposite] = True
    while (pending := np.flatnonzero(~known)).size:
        witness, support = _project(normals, -distinct[pending[0]])
        if witness.any():
            settled = distinct[pending] @ witness < -_ZERO * np.linalg.norm(witness)
        else:
            settled = _implied(normals[support], distinct[pending])
        settled[0] = True
        known[pending[settled]] = True
        answer[pending[settled]] = not witness.any()
    return np.asarray(answer[asked])


def _implied(support: Floats, forms: Floats) -> Mask:
    """Which forms are sums of some independent normals, with no negative amount."""
    amounts = forms @ np.linalg.pinv(support)
    return np.asarray((amounts.min(axis=1) > -_ZERO) & (np.abs(amounts @ support - forms).max(axis=1) < _ZERO))


def essential(normals: Floats, most: int) -> Floats | None:
    """Few of the normals that make the same cone, or None if that takes over `most` of them."""
    kept = normals[:0]
    pending = normals
    while len(pending):
        witness, support = _project(kept, -pending[0])
        if not witness.any():
            pending = pending[1:][~_implied(kept[support], pending[1:])]
        elif len(kept) == most:
            return None
        else:
            worst = int((pending @ witness).argmin())
            kept = np.vstack([kept, pending[worst]])
            pending = np.delete(pending, worst, axis=0)
    return kept
