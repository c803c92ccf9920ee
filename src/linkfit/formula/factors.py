"""Functions that make a factor or reorder its levels."""

from itertools import pairwise

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Factor, label, labelled_factor
from linkfit.errors import suggestion
from linkfit.formula.contrasts import CONTRASTS
from linkfit.formula.syntax import Literal, Scalar
from linkfit.formula.values import (
    Function,
    Misuse,
    categorical,
    count,
    numeric_column,
    numeric_vector,
    scalar,
    switch,
    vector,
)
from linkfit.sweeps.values import Values

Vector = tuple[Scalar, ...]


def _learn_factor(
    freq: Floats | None,
    x: Factor,
    levels: Vector | None = None,
    labels: Vector | None = None,
    ordered: bool = False,
) -> dict[str, Literal]:
    if labels is None:
        return {} if levels is None else {"levels": levels}
    # Labels go to levels by position, so those must not depend on the rows being predicted.
    levels = levels or tuple(level for level, n in zip(x.levels, x.counts(), strict=True) if n)
    return {"levels": levels, "labels": labels}


def _factor(x: Factor, levels: Vector | None = None, labels: Vector | None = None) -> Factor:
    if levels is not None:
        names = [label(level) for level in levels]
        if len(set(names)) < len(names):
            raise Misuse("has a level twice. List each once")
        x = x.recoded(names)
    return _relabelled(Factor(x.codes, x.levels), labels)


def _relabelled(x: Factor, labels: Vector | None) -> Factor:
    if labels is None:
        return x
    if len(labels) != len(x.levels):
        raise Misuse(f"has {len(labels)} labels for {len(x.levels)} levels. Give one for each")
    return labelled_factor(x.codes, labels)


def _learn_relevel(freq: Floats | None, x: Factor, ref: Scalar) -> dict[str, Literal]:
    present = [level for level, n in zip(x.levels, x.counts(), strict=True) if n]
    if label(ref) not in present:
        raise Misuse(f"finds no level {label(ref)!r} in the rows used. {suggestion(label(ref), present).rstrip('.')}")
    return {"ref": ref}


def _relevel(x: Factor, ref: Scalar) -> Factor:
    return _infreq(x, (ref,))


def _learn_infreq(freq: Floats | None, x: Factor, first: Vector = ()) -> dict[str, Literal]:
    rows = np.bincount(x.codes + np.intp(1), weights=freq, minlength=len(x.levels) + 1)[1:]
    return {"first": first + tuple(x.levels[at] for at in np.argsort(-rows, kind="stable") if rows[at])}


def _infreq(x: Factor, first: Vector = ()) -> Factor:
    return _factor(x.recoded(tuple(dict.fromkeys([*map(label, first), *x.levels]))))


def _learn_cut(x: Values, breaks: Floats, **others: Literal) -> dict[str, Literal]:
    if len(breaks) == 1:
        # A single number asks for that many equal intervals, widened a little to hold both extremes.
        margin = (np.ptp(x.extent) or abs(x.mean) or 1.0) / 1000
        breaks = np.linspace(*x.extent, count(float(breaks[0])) + 1)
        breaks[[0, -1]] += -margin, margin
    if len(breaks) < 2 or len(np.unique(breaks)) < len(breaks):
        raise Misuse("needs breaks that all differ")
    return {"breaks": tuple(np.sort(breaks).tolist()), **{k.replace("_", "."): v for k, v in others.items()}}


def _cut(
    x: Floats, breaks: Floats, labels: Vector | None = None, right: bool = True, include_lowest: bool = False
) -> Factor:
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    names = _interval_names(breaks, right)
    if include_lowest and right:
        codes[x == breaks[0]], names[0] = 0, "[" + names[0][1:]
    elif include_lowest:
        codes[x == breaks[-1]], names[-1] = len(names) - 1, names[-1][:-1] + "]"
    codes[codes == len(names)] = -1
    return _relabelled(Factor(codes, tuple(names)), labels)


def _interval_names(breaks: Floats, right: bool) -> list[str]:
    for digits in range(3, 18):
        ends = [label(float(f"{end:.{digits}g}") if len(f"{end:g}") > 7 else end) for end in breaks.tolist()]
        if len(set(ends)) == len(ends):
            break
    return [(f"({a},{b}]" if right else f"[{a},{b})").replace("inf", "Inf") for a, b in pairwise(ends)]


def _with_contrast(x: Factor, contrast: Scalar = "treatment") -> Factor:
    """The encoder reads the contrast from the call. Here it is only checked."""
    if str(contrast).removeprefix("contr.") not in CONTRASTS:
        raise Misuse(f"has no contrast {contrast!r}. {suggestion(contrast, list(CONTRASTS)).rstrip('.')}")
    return _factor(x)


_X = {"x": categorical}

FUNCTIONS = {
    "factor": Function(_factor, {**_X, "levels": vector, "labels": vector, "ordered": switch}, _learn_factor),
    "as.factor": Function(_factor, _X),
    "relevel": Function(_relevel, {**_X, "ref": scalar}, _learn_relevel),
    "infreq": Function(_infreq, {**_X, "first": vector}, _learn_infreq),
    "cut": Function(
        _cut,
        {
            "x": numeric_column,
            "breaks": numeric_vector,
            "labels": vector,
            "right": switch,
            "include.lowest": switch,
        },
        _learn_cut,
    ),
    "C": Function(_with_contrast, {**_X, "contrast": scalar}),
}
