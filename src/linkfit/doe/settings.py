"""Settings in natural units, rounded to what a lab can set."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkfit.arrays import Floats
from linkfit.doe.arguments import Codings, not_negative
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
        check_choice("range in step=", name, ranges)
    return {name: not_negative("step", size) for name, size in given.items()}


def settings_of(name: str, coding: FactorCoding, coded: Floats, step: float | None) -> tuple[NDArray[Any], Floats]:
    """A factor's natural column, and its coded one, which follows a rounding that is not negligible."""
    if not isinstance(coding, Coding):
        return coding.decode(coded), coded
    if coding == AS_IS and not step:
        return coded, coded
    if step is None:
        # The small excess keeps a range such as (0.2, 0.3), whose half is just under 0.05, from a finer step.
        power = math.floor(math.log10(2 * _NEGLIGIBLE * coding.half) + 1e-9)
        steps = [*(10.0 ** (power - finer) for finer in range(4)), 0.0]
    else:
        steps = [step]
    for size in steps:
        natural = _rounded(coding, coded, size)
        if not size or (np.diff(natural[np.unique(coded.round(8), return_index=True)[1]]) > 0).all():
            return natural, beyond_rounding(coding.encode(natural), coded)
    raise LinkfitError(f"A step of {step:g} is too coarse to keep the settings of {name} apart. Lower step=.")


def _rounded(coding: Coding, coded: Floats, step: float) -> Floats:
    """Multiples of a step, but for low, centre and high. A setting inside the range stays inside it."""
    natural = coding.decode(coded)
    # Without the arithmetic's noise, a sheet says 0.3 and not 0.30000000000000004.
    decimals = 10 - math.floor(math.log10(coding.half))
    if step > 10.0**-decimals:
        rounded = np.round(natural / step) * step
        natural = np.select([coded == 0, np.abs(coded) < 1], [natural, np.clip(rounded, *coding)], rounded)
    tidy = np.array([round(value, decimals) + 0.0 for value in natural.tolist()])
    return np.select([coded == -1, coded == 1], [coding.low, coding.high], tidy)


def beyond_rounding(actual: Floats, planned: Floats) -> Floats:
    """The actual coded settings, or the planned ones where they differ by no more than the default rounding."""
    return np.where(np.abs(actual - planned) <= _NEGLIGIBLE + 1e-8, planned, actual)
