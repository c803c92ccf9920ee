"""The maximum of a function of one number, by Newton's method within a bracket."""

import math
from collections.abc import Callable
from typing import NamedTuple

from linkfit.errors import ConvergenceError

_MOST_STEPS = 200


class Parabola(NamedTuple):
    """A function at a position: its value, its slope, and minus its curvature."""

    position: float
    value: float
    score: float
    information: float

    @classmethod
    def through(cls, positions: tuple[float, ...], values: tuple[float, ...]) -> "Parabola":
        """The parabola through three points, at the middle one."""
        before, after = positions[1] - positions[0], positions[2] - positions[1]
        below, above = (values[1] - values[0]) / before, (values[2] - values[1]) / after
        width = before + after
        return cls(positions[1], values[1], (below * after + above * before) / width, 2 * (below - above) / width)

    @property
    def vertex(self) -> "Parabola":
        """The parabola at its maximum, if it has one."""
        if not self.information > 0:
            return self
        step = self.score / self.information
        return Parabola(self.position + step, self.value + step * self.score / 2, 0.0, self.information)


def ascend(
    function: Callable[[float], Parabola],
    position: float,
    *,
    reach: float,
    tolerance: float,
    ends: tuple[float, float] = (-math.inf, math.inf),
) -> Parabola:
    """The point that was tried last: within a tolerance of a maximum, or at an end. No step is longer than `reach`."""
    low, high = -math.inf, math.inf
    for _ in range(_MOST_STEPS):
        point = function(position)
        low, high = (position, high) if point.score > 0 else (low, position)
        step = point.score / point.information if point.information > 0 else math.copysign(reach, point.score)
        target = min(max(position + step, position - reach, ends[0]), position + reach, ends[1])
        if min(abs(target - position), high - low) < tolerance:
            return point
        position = target if low < target < high else (low + high) / 2
    raise ConvergenceError("The search for the family's shape or dispersion did not converge. Give it a fixed one.")
