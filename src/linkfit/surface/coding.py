"""The map between a factor's natural units and its coded ones."""

import math
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import count
from numbers import Real
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.stated import STATEMENT, Stated, stated_constraints, stated_levels
from linkfit.errors import DataError, DataWarning, LinkfitError, listing, warn

# Natural values that were rounded for the run sheet stay within this many coded units.
_ROUNDING = 0.05
# The settings that a lab reached are expected within this many of the plan.
REACHED = 0.25
_EXACT = 1e-6
# The square of a setting must be finite too.
LARGEST = 1e150


class Coding(NamedTuple):
    """The natural values that are coded -1 and +1."""

    low: float
    high: float

    @property
    def middle(self) -> float:
        """The natural value that is coded 0."""
        return (self.low + self.high) / 2

    @property
    def half(self) -> float:
        """One coded unit, in natural units."""
        return (self.high - self.low) / 2

    def encode(self, natural: Floats) -> Floats:
        """Natural values as coded ones."""
        return (natural - self.middle) / self.half

    def decode(self, coded: Floats) -> Floats:
        """Coded values as natural ones."""
        return self.middle + coded * self.half


AS_IS = Coding(-1.0, 1.0)


def as_number(given: object) -> float:
    """A user's number, or NaN for anything else. An integer beyond the range of floats is infinite."""
    if not isinstance(given, Real):
        return math.nan
    if isinstance(given, int) and abs(given) > sys.float_info.max:
        return math.inf if given > 0 else -math.inf
    return float(given)


def as_numbers(given: object) -> Floats:
    """A user's number or flat sequence of numbers as an array, which is empty if it was anything else."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    items = list(given) if isinstance(given, Iterable) else [given]
    return np.array([*map(as_number, items)] if all(isinstance(item, Real) for item in items) else [])


def as_coding(name: str, pair: object) -> Coding:
    """Check a (low, high) pair that a user gave."""
    values = as_numbers(pair)
    low, high = values.tolist() if len(values) == 2 else (math.nan, math.nan)
    if not -LARGEST < low < high < LARGEST:
        raise LinkfitError(f"{name} needs a pair of numbers (low, high) with low under high, not {pair!r}.")
    return Coding(low, high)


def recover_coding(natural: Floats, coded: Floats, name: str, stated: Stated | None = None) -> Coding:
    """The coding of a run sheet's factor: that of the levels that the sheet states, or else what its rows show."""
    known = np.isfinite(natural) & np.isfinite(coded)
    natural = natural[known]
    coded = coded[known]
    planned = _planned(natural, coded, name, stated_levels(stated or {}, name))
    coding = planned or _shown(natural, coded, name)
    if stated and not planned and stated_levels(stated, name):
        _warn_if_constrained(name, stated)
    misses = np.abs(coding.encode(natural) - coded)
    # Where the rows must show the coding and most are exact, a small miss is a slip too.
    allowed = REACHED if planned or np.median(misses) > _EXACT else _ROUNDING
    if misfits := int((misses > allowed).sum()):
        warn(
            DataWarning(
                f"In {misfits:,} of the rows, {name} is not what {name}_coded says under the coding "
                f"({coding.low:g}, {coding.high:g}). The values of {name} are used. Check that they are the ones run."
            )
        )
    return coding


def _warn_if_constrained(name: str, stated: Stated) -> None:
    """Warn of the constraints on a factor whose units or range were changed. The rows cannot tell which it was."""
    word = re.compile(rf"(?<![\w.]){re.escape(name)}(?![\w.])", re.IGNORECASE)
    if texts := list(filter(word.search, stated_constraints(stated))):
        warn(
            DataWarning(
                f"The units or the range of {name} changed since the sheet was planned under "
                f"{listing(map(repr, texts))}. If it was the units, pass constraints= in the new ones, "
                "and to optimize also region='box'."
            )
        )


def _planned(natural: Floats, coded: Floats, name: str, stated: Sequence[object]) -> Coding | None:
    """The stated coding, unless the settings are so far from it that their units or their range were changed."""
    if not (levels := as_numbers(stated).tolist()):
        return None
    coding = as_coding(f"In {STATEMENT}, {name}", (min(levels), max(levels)))
    misses = np.abs(coding.encode(natural) - coded)
    # A change of units or range moves all the rows of a level alike, which a slip does not.
    varied = len(coded) > 2 and np.ptp(coded) > 0 and np.ptp(natural) > 0
    rescaled = varied and misses.max() > REACHED and np.corrcoef(natural, coded)[0, 1] > 0.999
    return None if rescaled or 2 * (misses > 1).sum() > len(coded) else coding


def _shown(natural: Floats, coded: Floats, name: str) -> Coding:
    """The coding that most rows agree on, so that rounding or an edited setting does not move it."""
    levels = np.unique(coded)
    if len(levels) < 2:
        raise DataError(f"{name}_coded does not vary, so it does not tell how {name} is coded. Pass coding=.")
    # The cube's corners are round numbers in both units.
    ends = [-1.0, 1.0] if np.isin([-1.0, 1.0], levels).all() else [levels[0], levels[-1]]
    first, last = (float(np.median(natural[coded == end])) for end in ends)
    half = (last - first) / (ends[1] - ends[0])
    if not half > 0:
        raise DataError(f"{name} does not rise with {name}_coded. Correct the sheet, or pass coding=.")
    found = Coding(float(first - half * (ends[0] + 1)), float(last + half * (1 - ends[1])))
    # Settings as they were reached scatter about the plan, whose ends are the roundest numbers within that scatter.
    scatter = float(np.median(np.abs(found.encode(natural) - coded)[np.isin(coded, ends)]))
    reach = half * min(2 * _ROUNDING + 4 * scatter, REACHED)
    return Coding(*(_roundest(end, reach) for end in found)) if scatter > _EXACT else found


def _roundest(value: float, reach: float) -> float:
    """The number of fewest digits that is so near a value."""
    coarsest = -math.floor(math.log10(reach)) - 2
    rounded = (round(value * halves, decimals) / halves for decimals in count(coarsest) for halves in (1, 2))
    return next(each for each in rounded if abs(each - value) <= reach) + 0.0
