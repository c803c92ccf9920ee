"""Dates and times written as text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from linkfit.arrays import Floats
from linkfit.data import columns
from linkfit.data.files.table import Strings

_MONTH = "[-/., ]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*"
_DAY = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d+{_MONTH}\d+|{_MONTH}\d\d?[-/, ]+\d{{4}}"
# What looks like a date, whether or not there is such a day.
DATE = rf"(?P<day>{_DAY})(?:(?:T|,? +)(?P<time>\d\d?:\d\d[-+:., \dA-Z]*))?"

_ANY_ORDER = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d")
_DAYS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")
_TIMES = [f"%Y {clock}{zone}" for zone in ("", "%z") for clock in _CLOCKS]
ORDERS = tuple(_DAYS)


def read_dates(cells: Strings, orders: Sequence[str], given: str | None) -> dict[str, Floats]:
    """Days since 1970 in UTC under each order, or the one given, with NaN where a cell is no date."""
    parts = pc.extract_regex(pc.ascii_upper(cells), f"(?i)^{DATE}$")
    days, times = (pc.struct_field(parts, name).fill_null("").dictionary_encode() for name in ("day", "time"))
    day = _respelled(days.dictionary, {"([A-Z]{3})[A-Z]*": r" \1 ", "[-/., ]+": " ", "^ ": ""})
    time = _respelled(times.dictionary, {" ": "", ",": ".", "UTC|GMT": "Z", "^$": "0:00:00", "^(.)": r"1970 \1"})
    clock = _parsed(time, _TIMES)[times.indices]
    # Spreadsheets write 31-Jan-24 with the day first, so only the user's word makes that a day of 2031.
    plain = _parsed(day, [*_ANY_ORDER, "%y %b %d" if given == "ymd" else "%d %b %y"])
    return {order: _parsed(day, _DAYS[order], plain)[days.indices] + clock for order in ([given] if given else orders)}


def _respelled(texts: Strings, changes: Mapping[str, str]) -> NDArray[Any]:
    for pattern, spelling in changes.items():
        texts = pc.replace_substring_regex(texts, pattern, spelling)
    return np.asarray(texts)


def _parsed(texts: NDArray[Any], formats: Sequence[str], known: Floats | None = None) -> Floats:
    """Days since 1970 under the first format that fits each text, where they are not `known` already."""
    values = np.full(len(texts), np.nan) if known is None else known.copy()
    for each in formats:
        if (left := np.isnan(values)).any():
            times = pd.to_datetime(texts[left], format=each, errors="coerce", utc=True, cache=False)
            values[left] = columns.days(times.tz_localize(None).to_numpy()).values
    return values
