"""The way back from a transformed response, such as log(y), to its own units.

The inverse is found numerically, so it exists for any expression of one column that is monotone over the data.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.data.table import Table
from linkfit.errors import LinkfitError
from linkfit.formula.evaluate import evaluate
from linkfit.formula.syntax import Name, Node, names_in
from linkfit.formula.values import numeric_column
from linkfit.matrices.design import Dataset
from linkfit.matrices.response import Response

_FAR = 1e30


@dataclass(frozen=True)
class ResponseScale:
    """How a response in its own units relates to the values that were fitted.

    Attributes
    ----------
    name, fitted_name
        The response in its own units, and as the formula has it.
    expression, domain
        The transform, or None if there is none to undo, and the stretch on which it is monotone.
    sign
        1 if the transform rises, and -1 if it falls.
    median
        Whether the transform is curved, so that a fitted mean comes back as a median.
    """

    name: str
    fitted_name: str
    expression: Node | None = None
    domain: tuple[float, float] = (-math.inf, math.inf)
    sign: float = 1.0
    median: bool = False

    @property
    def label(self) -> str:
        """What a fitted value is once it is back in the response's units."""
        return f"median {self.name}" if self.median else self.name

    def forward(self, own: Floats) -> Floats:
        """Values in the response's units as fitted ones. Those beyond the domain count as its end."""
        return own if self.expression is None else _apply(self.expression, np.clip(own, *self.domain))

    def back(self, fitted: Floats) -> Floats:
        """Fitted values in the response's units. Those that the transform never gives go to the domain's end."""
        if self.expression is None:
            return fitted
        # Bisection on this scale finds all the digits of a number of any size.
        low, high = (np.full(np.shape(fitted), end) for end in np.arcsinh(np.array(self.domain) * _FAR))
        for _ in range(64):
            middle = (low + high) / 2
            under = self.sign * self.forward(np.sinh(middle) / _FAR) < self.sign * fitted
            low, high = np.where(under, middle, low), np.where(under, high, middle)
        own = np.sinh(high) / _FAR
        ends = [np.round(end, 12) if abs(end) < _FAR**0.3 else end * math.inf for end in self.domain]
        least, most = self.sign * self.forward(np.array(self.domain))
        cases = [np.isnan(fitted), self.sign * fitted <= least, self.sign * fitted >= most]
        return np.select(cases, [np.nan, *ends], own)

    def reaches(self, fitted: Floats) -> bool:
        """Whether some response gives each of these fitted values."""
        least, most = self.sign * self.forward(np.array(self.domain))
        return bool(((least <= self.sign * fitted) & (self.sign * fitted <= most)).all())

    def std_error(self, fitted: float, error: float) -> float:
        """A fitted value's standard error in the response's units, by the delta method."""
        if self.expression is None:
            return error
        below, above = self.back(fitted + error * np.array([-1e-4, 1e-4])).tolist()
        return float(abs(above - below)) / 2e-4


def _apply(expression: Node, values: Floats) -> Floats:
    flat = np.ravel(values)
    table = Table({names_in(expression)[0].name: Numbers(flat)}, pd.RangeIndex(flat.size), range(flat.size))
    return numeric_column(evaluate(expression, table)).reshape(np.shape(values))


def transformed_column(response: Response) -> str | None:
    """The column that the response is a function of, unless it is plain or reads several."""
    names = {name.name for name in names_in(response.expression)}
    return names.pop() if len(names) == 1 and not isinstance(response.expression, Name) else None


def own_range(data: Dataset) -> tuple[float, float] | None:
    """The least and greatest value of a transformed response's column."""
    name = transformed_column(data.design.response)
    if name is None or not isinstance(data.sample.example[name], Numbers):
        return None
    extents = np.array([*data.sample.parts.each(partial(_extent, name))])
    return float(extents.min()), float(extents.max())


def _extent(name: str, table: Table) -> tuple[float, float]:
    values = numeric_column(table[name])
    return values.min(), values.max()


def positive_range(response: Response) -> tuple[float, float] | None:
    """A stand-in for `own_range` where the rows are gone: the positive values at which the transform is defined."""
    if transformed_column(response) is None:
        return None
    trials = np.geomspace(1e-6, 1e6, 1_000)
    try:
        defined = trials[np.isfinite(_apply(response.expression, trials))]
    except LinkfitError:  # The column was text.
        return None
    return (defined[0], defined[-1]) if len(defined) else None


def response_scale(response: Response, seen: tuple[float, float] | None) -> ResponseScale:
    """The scale of a response whose column spans `seen`. One that is not monotone there stays as it was fitted."""
    name = transformed_column(response)
    expression = response.expression
    if name is None or seen is None:
        return ResponseScale(response.name, response.name)
    rises = np.diff(_apply(expression, np.linspace(seen[0], seen[1], 1_001)))
    if not ((rises > 0).all() or (rises < 0).all()):
        return ResponseScale(response.name, response.name)
    sign = float(np.sign(rises[0]))
    low, high = seen
    domain = _edge(expression, low, low - high, -sign), _edge(expression, high, high - low, sign)
    return ResponseScale(name, response.name, expression, domain, sign, not np.allclose(rises, rises[0], 1e-6, 0))


def _edge(expression: Node, start: float, step: float, sign: float) -> float:
    """How far from `start` a transform stays defined and keeps moving one way, going in the direction of `step`."""
    trials = start + step * np.append(0.0, np.geomspace(1e-6, _FAR, 2_000))
    for _ in range(12):
        values = sign * _apply(expression, trials)
        broken = ~np.isfinite(values[1:]) | (values[1:] < values[:-1])
        if not broken.any():
            return float(trials[-1])
        last = int(broken.argmax())
        # A turning point may lie before the last good trial.
        trials = np.linspace(trials[max(last - 1, 0)], trials[last + 1], 200)
    return float(trials[0])
