"""Functions that make a factor or reorder its levels."""

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Factor, Numbers, label, labelled_factor
from linkfit.errors import suggestion
from linkfit.formula.contrasts import CONTRASTS
from linkfit.formula.intervals import interval_names, usual_digits
from linkfit.formula.labels import NA_LEVEL, as_text, with_na_level
from linkfit.formula.syntax import Literal, Scalar, is_na
from linkfit.formula.values import (
    Constants,
    Function,
    Misuse,
    Value,
    anything,
    categorical,
    count,
    number,
    numeric_column,
    numeric_vector,
    present_levels,
    scalar,
    switch,
    vector,
)
from linkfit.parallel.values import Values

Vector = tuple[Scalar, ...]
CODINGS = (*CONTRASTS, "SAS")
OTHER = "(Other)"


def _learn_factor(
    freq: Floats | None,
    x: Factor,
    levels: Vector | None = None,
    labels: Vector | None = None,
    exclude: Vector | None = None,
    ordered: bool = False,
) -> Constants:
    if exclude and not all(map(is_na, exclude)):
        raise Misuse("takes only exclude = NULL, which makes NA a level. Leave other rows out with subset=")
    constants: Constants = {}
    if exclude == ():
        _learn_add_na(freq, x)
        x = with_na_level(x)
        constants["exclude"] = ()
    if labels is not None:
        # Labels go to levels by position, so those must not depend on the rows being predicted.
        return constants | {"levels": levels or present_levels(x), "labels": labels}
    return constants if levels is None else constants | {"levels": levels}


def _factor(
    x: Factor, levels: Vector | None = None, labels: Vector | None = None, exclude: Vector | None = None
) -> Factor:
    if exclude == ():
        x = with_na_level(x)
    if levels is not None:
        names = [NA_LEVEL if is_na(level) else label(level) for level in levels]
        if len(set(names)) < len(names):
            raise Misuse("has a level twice. List each once")
        x = x.recoded(names)
    unordered = levels is None and (x.is_text or x.is_unordered)
    return _relabelled(Factor(x.codes, x.levels, is_unordered=unordered), labels)


def _learn_add_na(freq: Floats | None, x: Factor, ifany: bool = False) -> Constants:
    if NA_LEVEL in present_levels(x) and x.missing().any():
        raise Misuse('finds both missing values and a level "NA". Name the first: ifelse(is.na(x), "missing", x)')
    return {}


def _relabelled(x: Factor, labels: Vector | None) -> Factor:
    if labels is None:
        return x
    if len(labels) != len(x.levels):
        raise Misuse(f"has {len(labels)} labels for {len(x.levels)} levels. Give one for each")
    return labelled_factor(x.codes, labels)


def _learn_relevel(freq: Floats | None, x: Factor, ref: Scalar) -> Constants:
    level = _level_meant(x.levels, ref)
    if level not in (present := present_levels(x)):
        raise Misuse(f"finds no level {level!r} in the rows used. {suggestion(level, present).rstrip('.')}")
    return {"ref": level}


def _level_meant(levels: tuple[str, ...], ref: Scalar) -> str:
    """A number is a position, or a label if it can only be that."""
    if not isinstance(ref, float) or not ref.is_integer() or not 1 <= ref <= len(levels):
        return label(ref)
    level = levels[int(ref) - 1]
    if level != label(ref) and label(ref) in levels:
        raise Misuse(
            f"could mean the level labelled {label(ref)!r}, or as in R the one in that position, {level!r}. "
            f'Write ref = "{label(ref)}" or ref = "{level}"'
        )
    return level


def _relevel(x: Factor, ref: Scalar) -> Factor:
    """Once frozen, `ref` is a label, even if it is a number."""
    return _infreq(x, (ref,))


def _rows_at_levels(freq: Floats | None, x: Factor) -> Floats:
    return np.asarray(np.bincount(x.codes + np.intp(1), freq, len(x.levels) + 1)[1:], dtype=np.float64)


def _learn_lump(freq: Floats | None, x: Factor, min: float = 50, keep: Vector = ()) -> Constants:
    """`keep` names levels that stay however rare they are."""
    if min < 1:
        raise Misuse("needs as min a number of rows, such as 50")
    wanted = set(map(label, keep))
    counted = zip(x.levels, _rows_at_levels(freq, x).tolist(), strict=True)
    if not (kept := tuple(level for level, n in counted if n >= min or (n and level in wanted))):
        raise Misuse(f"finds no level with {min:g} rows or more. Lower min")
    return {"keep": kept}


def _lump(x: Factor, keep: Vector) -> Factor:
    levels = (*(level for level in map(label, keep) if level != OTHER), OTHER)
    codes = x.recoded(levels).codes
    return Factor(np.where((codes < 0) & ~x.missing(), np.int32(len(levels) - 1), codes), levels)


def _learn_infreq(freq: Floats | None, x: Factor, first: Vector = ()) -> Constants:
    rows = _rows_at_levels(freq, x)
    return {"first": first + tuple(x.levels[at] for at in np.argsort(-rows, kind="stable") if rows[at])}


def _infreq(x: Factor, first: Vector = ()) -> Factor:
    return _factor(x.recoded(tuple(dict.fromkeys([*map(label, first), *x.levels]))))


def _learn_cut(x: Values, breaks: Floats, learned: bool = False, dig_lab: int = 0, **others: Literal) -> Constants:
    """Where `learned` breaks end with the data, the outer band also takes new values beyond."""
    if len(breaks) == 1:
        learned = True
        # A single number asks for that many equal intervals, widened a little to hold both extremes.
        margin = (np.ptp(x.extent) or abs(x.mean) or 1.0) / 1000
        breaks = np.linspace(*x.extent, count(float(breaks[0])) + 1)
        breaks[[0, -1]] += -margin, margin
    if len(breaks) < 2 or len(np.unique(breaks)) < len(breaks):
        raise Misuse("needs breaks that all differ" + ". Put unique() around quantiles that are tied" * learned)
    if learned:
        others.setdefault("open", (bool(breaks.min() <= x.extent[0]), bool(breaks.max() >= x.extent[1])))
    kept = {key.replace("_", "."): value for key, value in others.items() if key != "ordered_result"}
    digits = dig_lab or usual_digits(breaks, learned=learned)
    return {"breaks": tuple(np.sort(breaks).tolist()), **kept, "dig.lab": float(digits)}


def cut(
    x: Floats,
    breaks: Floats,
    labels: Vector | None = None,
    include_lowest: bool = False,
    right: bool = True,
    open: Vector = (False, False),
    dig_lab: int | None = None,
) -> Factor | Numbers:
    """The band of each number. An outer band that is `open` has no end."""
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    names = interval_names(breaks, dig_lab, right=right)
    if open[0]:
        codes[x <= breaks[0]] = 0
    if open[-1]:
        codes[x >= breaks[-1]] = len(names) - 1
    if include_lowest and right:
        codes[x == breaks[0]] = 0
        names[0] = "[" + names[0][1:]
    elif include_lowest:
        codes[x == breaks[-1]] = len(names) - 1
        names[-1] = names[-1][:-1] + "]"
    codes[codes == len(names)] = -1
    if labels and len(labels) == 1 and labels[0] is False:
        return Numbers(np.where(codes < 0, np.nan, codes + 1.0))
    return _relabelled(Factor(codes, tuple(names)), labels or None)


def _two_switches(value: Value) -> Vector:
    if not (isinstance(value, tuple) and len(value) == 2):
        raise Misuse("needs TRUE or FALSE for each end, as in c(FALSE, TRUE)")
    return tuple(map(switch, value))


def _learn_contrast(
    freq: Floats | None, x: Factor, contrast: Vector = ("treatment",), how_many: int = 0, base: Scalar | None = None
) -> Constants:
    """`contrast` is a name, which `contr.treatment(n, base)` follows with its base."""
    name = str(contrast[0] if contrast else "").removeprefix("contr.")
    if name not in CODINGS or len(contrast) > 2:
        raise Misuse(f"has no contrast {name!r}. {suggestion(name, CODINGS).rstrip('.')}")
    levels = present_levels(x)
    if how_many not in (0, len(levels) - 1):
        raise Misuse("keeps all of a factor's contrasts. For a trend of low degree, use poly() on its scores")
    if name == "SAS":
        return {"base": levels[-1]} if levels else {}
    base = contrast[1] if len(contrast) > 1 else base
    if base is None:
        return {"contrast": name}
    if name != "treatment":
        raise Misuse("takes base only with treatment contrasts")
    if isinstance(base, str):
        return {"base": _learn_relevel(freq, x, base)["ref"]}
    if not isinstance(base, float) or base not in range(1, len(levels) + 1):
        raise Misuse(f"needs a position from 1 to {len(levels)} as base, or a label in quotes")
    return {"base": levels[int(base) - 1]}


def _with_contrast(x: Factor, contrast: Vector = (), base: Scalar | None = None) -> Factor:
    """The encoder reads the contrast from the call."""
    return _factor(x) if base is None else _relevel(x, base)


def _coding(name: str) -> Function:
    """A call such as `contr.sum(3)`, which stands for its name: the factor knows how many levels it has."""
    return Function(lambda n, base=None: name if base is None else (name, base), {"n": count, "base": number})


_X = {"x": categorical}
_FACTOR = {**_X, "levels": vector, "labels": vector, "exclude": vector}
_CUT = {"labels": vector, "include.lowest": switch, "right": switch, "dig.lab": count, "ordered_result": switch}

FUNCTIONS = {
    "factor": Function(_factor, {**_FACTOR, "ordered": switch}, _learn_factor),
    "ordered": Function(_factor, _FACTOR, _learn_factor),
    "as.factor": Function(_factor, _X),
    "as.ordered": Function(_factor, _X),
    "as.character": Function(as_text, {"x": anything}),
    "droplevels": Function(lambda x: _factor(x, present_levels(x)), _X),
    "addNA": Function(with_na_level, {**_X, "ifany": switch}, _learn_add_na),
    "relevel": Function(_relevel, {**_X, "ref": scalar}, _learn_relevel),
    "infreq": Function(_infreq, {**_X, "first": vector}, _learn_infreq),
    "cut": Function(cut, {"x": numeric_column, "breaks": numeric_vector, **_CUT, "open": _two_switches}, _learn_cut),
    "lump": Function(_lump, {**_X, "min": number, "keep": vector}, _learn_lump),
    "C": Function(_with_contrast, {**_X, "contrast": vector, "how.many": count, "base": scalar}, _learn_contrast),
    **{f"contr.{name}": _coding(name) for name in CODINGS},
}
