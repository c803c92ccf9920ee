"""Functions that spell values as text, and join the labels of several columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from linkfit.data.columns import Dates, Factor, Flags, Numbers, labelled_factor
from linkfit.formula.values import Function, Misuse, Value, anything, categorical, labelled, switch, text

NA_LEVEL = "NA"


def with_na_level(x: Factor) -> Factor:
    """A factor in which a missing value is a last level."""
    levels = tuple(dict.fromkeys([*x.levels, NA_LEVEL]))
    return Factor(np.where(x.missing(), np.int32(levels.index(NA_LEVEL)), x.codes), levels)


def as_text(x: Value) -> Factor:
    """A column as text, spelled as R does, and with its levels in the order of text."""
    factor = categorical(x)
    names: Sequence[str] = factor.levels
    if isinstance(x, Flags):
        names = [name.upper() for name in names]
    elif isinstance(x, Dates):
        seconds = np.rint(np.array(names, dtype=np.float64) * 86_400).astype("datetime64[s]")
        times = pd.DatetimeIndex(seconds, tz="UTC").tz_convert(x.zone or None).strftime("%Y-%m-%d %H:%M:%S")
        names = [time.removesuffix(" 00:00:00") for time in times]
    return labelled_factor(factor.codes, names, is_text=True)


def crossed(factors: Sequence[Factor], separator: str, *, first_fastest: bool) -> Factor:
    """The combinations that occur, in order. A row that lacks any part has none."""
    codes = np.array(np.broadcast_arrays(*(factor.codes for factor in factors)))
    complete = (codes >= 0).all(axis=0)
    cells = np.zeros(codes.shape[1], dtype=np.int64)
    for at in range(len(factors))[::-1] if first_fastest else range(len(factors)):
        # Numbered afresh at each step, so that the count of all possible combinations cannot overflow.
        cells, _ = pd.factorize(cells * (len(factors[at].levels) + 1) + codes[at] + 1, sort=True)
    rows = np.full(cells.max(initial=-1) + 1, -1)
    rows[cells[complete]] = np.flatnonzero(complete)
    present = rows >= 0
    parts = [np.array(f.levels, dtype=object)[each[rows[present]]] for f, each in zip(factors, codes, strict=True)]
    places = np.where(present, np.cumsum(present) - 1, -1)
    return Factor(places[cells], tuple(map(separator.join, zip(*parts, strict=True))))


def _interaction(*factors: Factor, drop: bool = False, sep: str = ".", lex_order: bool = False) -> Factor:
    if not factors:
        raise Misuse("needs some columns")
    result = crossed(factors, sep, first_fastest=not lex_order)
    if len(set(result.levels)) < len(result.levels):
        raise Misuse('gives two combinations the same label. Choose another separator, as in sep = "_"')
    return result


def _paste(*parts: Value, sep: str = " ") -> Factor:
    if not any(isinstance(part, Numbers | Factor) for part in parts):
        raise Misuse("needs a column")
    texts = [as_text(part if isinstance(part, Numbers) else labelled(part)) for part in parts]
    joined = crossed([with_na_level(each) for each in texts], sep, first_fastest=False)
    return labelled_factor(joined.codes, joined.levels, is_text=True)


FUNCTIONS = {
    "interaction": Function(_interaction, {"*": categorical, "drop": switch, "sep": text, "lex.order": switch}),
    "paste": Function(_paste, {"*": anything, "sep": text}),
    "paste0": Function(lambda *parts: _paste(*parts, sep=""), {"*": anything}),
}
