"""Settings in natural units, rounded to what a lab can set."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Floats
from linkfit.doe.arguments import Codings, positive
from linkfit.doe.levels import FactorCoding
from linkfit.errors import LinkfitError, check_choice
from linkfit.surface.coding import AS_IS, Coding

Step = float | Mapping[str, float] | None
"""What settings are rounded to, for all factors or by name. None chooses, and 0 leaves them exact."""

_NEGLIGIBLE = 0.01
"""The default rounding moves a setting by at most this many coded units."""


def as_steps(step: Step, codings: Codings) -> dict[str, float]:
    """The step of each factor that was given one."""
    ranges = [name for name, coding in codings.items() if isinstance(coding, Coding)]
    given = step if isinstance(step, Mapping) else {} if step is None else dict.fromkeys(ranges, step)
    for name in given:
        check_choice("factor with a range in step=", name, ranges)
    return {name: 0.0 if size == 0 else positive("step", size) for name, size in given.items()}


def settings_of(name: str, coding: FactorCoding, coded: Floats, step: float | None) -> tuple[NDArray[Any], Floats]:
    """A factor's natural column, and its coded one, which follows a rounding that is not negligible."""
    if not isinstance(coding, Coding):
        return coding.decode(coded), coded
    if coding == AS_IS and not step:
        return coded, coded
    natural = coding.decode(coded)
    # The small excess keeps a range such as (0.2, 0.3), whose half is just under 0.05, from a finer step.
    size = 10.0 ** math.floor(math.log10(2 * _NEGLIGIBLE * coding.half) + 1e-9) if step is None else step
    if size:
        rounded = np.round(natural / size) * size
        rounded = np.where(np.abs(coded) < 1, np.clip(rounded, coding.low, coding.high), rounded)
        natural = np.where(coded == 0, natural, rounded)
    # Without the arithmetic's noise, a sheet says 0.3 and not 0.30000000000000004.
    decimals = 10 - math.floor(math.log10(coding.half))
    tidy = np.array([round(value, decimals) + 0.0 for value in natural.tolist()])
    natural = np.select([coded == -1, coded == 1], [coding.low, coding.high], tidy)
    if step and (np.diff(natural[np.unique(coded, return_index=True)[1]]) <= 0).any():
        raise LinkfitError(f"A step of {step:g} is too coarse to keep the settings of {name} apart. Lower step=.")
    return natural, beyond_rounding(coding.encode(natural), coded)


def beyond_rounding(actual: Floats, planned: Floats) -> Floats:
    """The actual coded settings, or the planned ones where they differ by no more than the default rounding."""
    return np.where(np.abs(actual - planned) <= _NEGLIGIBLE + 1e-8, planned, actual)
