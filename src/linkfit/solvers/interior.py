"""Find coefficients that give every row a valid linear predictor."""

import math

import numpy as np

from linkfit.arrays import Floats
from linkfit.linalg.rank import Span
from linkfit.linalg.rows import Block

_BATCH = 50


def interior_point(span: Span, valid: tuple[float, float], centre: float, coef: Floats) -> Floats:
    """Move coefficients until all rows lie well inside the valid range, or as far inside as they can.

    A linear programme maximizes the least margin, up to half that of `centre`. Few rows matter, so only those that
    the last answer left worst are brought in.
    """
    sides = [(sign, end) for sign, end in zip((1.0, -1.0), valid, strict=True) if math.isfinite(end)]
    if not sides:
        return coef
    unit = min(abs(centre - end) for _, end in sides) / 2
    scale = np.sqrt(span.gram.squares()[span.free])
    scale /= scale.max(initial=0)
    rows = np.empty((0, len(span.free) + 1))
    origin = coef
    margin = 0.2

    def worst(block: Block) -> Floats:
        """The constraints that are broken most, each as its slopes and its margin at the origin, in units."""
        found = [rows[:0]]
        for sign, end in sides:
            margins = sign * (block.predictor(coef) - end) / unit
            chosen = np.flatnonzero(margins < margin / 2)
            part = block.take(chosen[np.argsort(margins[chosen])[:_BATCH]])
            slopes = part.x.to_array()[span.free].T / scale
            found.append(sign * np.column_stack([slopes, (part.predictor(origin) - end) / unit]))
        return np.concatenate(found)

    while margin > 1e-9 and len(broken := np.concatenate(list(span.rows.each(worst)))):
        from scipy.optimize import linprog

        # In a margin as narrow as rounding, a constraint can seem broken however often it is met.
        if set(map(bytes, broken)) <= set(map(bytes, rows)):
            return np.full_like(coef, np.nan)
        rows = np.concatenate([rows, broken])
        count = len(span.free)
        best = linprog(
            np.append(np.zeros(count), -1.0),
            np.column_stack([-rows[:, :-1], np.ones(len(rows))]),
            rows[:, -1],
            bounds=[(None, None)] * count + [(None, 1.0)],
        ).x
        if best is None:
            break
        coef = origin.copy()
        margin = best[-1] if best[-1] > 1e-6 else 0.0
        coef[span.free] += unit * best[:-1] / scale
    return coef if margin else np.full_like(coef, np.nan)
