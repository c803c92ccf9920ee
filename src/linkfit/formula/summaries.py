"""Functions that reduce a column to constants. They skip missing values, whatever `na.rm` says."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from linkfit.arrays import Floats
from linkfit.formula.syntax import Literal
from linkfit.formula.values import Function, Misuse, Value, number, numeric_column, numeric_vector, switch
from linkfit.parallel.values import Values, total


def _quantile(x: Values, probs: Floats | None = None, names: bool = True, type: float = 7) -> Literal:
    shares = np.linspace(0, 1, 5) if probs is None else probs
    if not len(shares) or shares.min() < 0 or shares.max() > 1:
        raise Misuse("needs probs between 0 and 1")
    if type != 7:
        raise Misuse("has only R's default, type = 7")
    found = tuple(x.quantiles(shares).tolist())
    return found[0] if len(found) == 1 else found


def _unlearned(x: Floats) -> float:
    raise Misuse("was not learned from any rows")


def _summary(learn: Callable[..., Literal], parameters: Mapping[str, Callable[[Value], Any]] | None = None) -> Function:
    def checked(x: Values, na_rm: bool = False, **named: Any) -> Literal:
        if not x.count:
            raise Misuse("finds no value in the rows used. Check the column and any subset")
        return learn(x, **named)

    return Function(_unlearned, {"x": numeric_column, **(parameters or {"na.rm": switch})}, checked)


FUNCTIONS = {
    "mean": _summary(lambda x: x.mean),
    "sum": _summary(lambda x: x.sum(total)),
    "sd": _summary(lambda x: x.spread_about(x.mean)),
    "var": _summary(lambda x: x.spread_about(x.mean) ** 2),
    "min": _summary(lambda x: x.extent[0]),
    "max": _summary(lambda x: x.extent[1]),
    "range": _summary(lambda x: x.extent),
    "median": _summary(lambda x: _quantile(x, np.array([0.5]))),
    "IQR": _summary(lambda x: float(np.ptp(x.quantiles(np.array([0.25, 0.75]))))),
    "quantile": _summary(_quantile, {"probs": numeric_vector, "na.rm": switch, "names": switch, "type": number}),
}
