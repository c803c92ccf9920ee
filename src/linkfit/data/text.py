"""What a number looks like as text, and checks on text that is about to be used as a factor."""

import re
import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Factor
from linkfit.data.source import fold_name
from linkfit.errors import DataError, DataWarning, listing, warn

_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ]\d)")
# Text counts as numbers gone wrong when at least this share of its cells are numbers.
NEARLY_ALL = 0.75
# With more levels than this, dates and the likes of "5 mg" are measurements and not the arms of a trial.
FEW_LEVELS = 12


def _number(mark: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GAPS}]\d{{3}})+"
    indian = r"[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else grouped
    digits = rf"(?:\d+|{grouped}|{indian})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile("[-+\N{MINUS SIGN}]?" + rf"(?:(?:{digits})(?:e[-+]?\d+)?|inf|infinity)", re.I | re.A)


# What a number looks like under each decimal mark, for Python and Arrow alike. "1.234" and "1,234" fit both.
NUMBER = {".": _number(".", ","), ",": _number(",", ".")}


def is_number(text: str) -> bool:
    """Whether text is a number under either decimal mark."""
    return bool(NUMBER["."].fullmatch(text) or NUMBER[","].fullmatch(text))


def refuse_numbers_as_text(name: str, column: Factor, labels: pd.Index, freq: Floats | None = None) -> None:
    """Refuse text that was meant as numbers, naming the cell that spoiled it.

    Text that is all whole numbers, such as postcodes, is a factor.
    """
    if column.doubt:
        raise DataError(column.doubt)
    _warn_of_dates(name, column.levels)
    numeric = np.array([is_number(level.strip()) for level in column.levels], dtype=bool)
    if not numeric.any():
        return
    counts = np.bincount(column.codes + np.intp(1), freq, len(column.levels) + 1)[1:]
    if counts[numeric].sum() < NEARLY_ALL * counts.sum():
        return
    if_meant = f"If it is a factor, write factor({name})."
    dirty = np.flatnonzero(~numeric & (counts > 0))
    if dirty.size:
        row = int(np.isin(column.codes, dirty).argmax())
        others = int(counts[dirty].sum()) - 1
        raise DataError(
            f"Column {name!r} holds numbers, but row {labels[row]} has {column.levels[column.codes[row]]!r}"
            f"{f' (and {others:,} more cells are not numbers)' if others else ''}. "
            f"Correct it or leave it empty. {if_meant}"
        )
    used = (level for level, count in zip(column.levels, counts, strict=True) if count)
    fractions = [level for level in used if not level.strip().lstrip("+-").replace(" ", "").isdigit()]
    if fractions:
        raise DataError(
            f"Column {name!r} holds numbers stored as text, such as {fractions[0]!r}. Convert it to numbers. {if_meant}"
        )


def _warn_of_dates(name: str, levels: tuple[str, ...]) -> None:
    """`pandas.read_csv` leaves dates as text, which would quietly get a coefficient for every day."""
    if len(levels) > FEW_LEVELS and all(map(_ISO_DATE.match, levels)):
        warn(
            DataWarning(
                f"Column {name!r} holds dates stored as text, so it is fitted as a factor. For a trend over time, "
                f"convert it with pd.to_datetime. If it is a factor, write factor({name})."
            )
        )


def warn_of_lookalikes(name: str, levels: tuple[str, ...]) -> None:
    """Warn of levels that differ only in case, outer space, a full stop or the width of letters."""
    groups = defaultdict(list)
    for level in levels:
        groups[fold_name(unicodedata.normalize("NFKC", level)).rstrip(".\0")].append(level)
    if len(groups) < len(levels):
        alike = (" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1)
        warn(
            DataWarning(
                f"{name!r} has levels that differ only in case, spacing or a like detail: {listing(alike)}. "
                "They are fitted as different levels. If they are the same, spell them alike."
            )
        )
