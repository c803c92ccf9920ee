"""Dates and times written as text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from linkfit.arrays import Floats
from linkfit.data.columns import NO_ZONE, Dates, days
from linkfit.data.convert import NANOSECONDS
from linkfit.data.files.table import Strings, matching

_MONTH = "[-/., ]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*"
_DAY = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d+{_MONTH}\d+|{_MONTH}\d\d?[-/, ]+\d{{4}}"
# What looks like a date, whether or not there is such a day.
DATE = rf"(?P<day>{_DAY})(?:(?:T|,? +)(?P<time>\d\d?:\d\d[-+:., \dA-Z]*))?"

_ANY_ORDER = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d")
_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")
_TIMES = [f"%Y {clock}{zone}" for zone in ("", "%z") for clock in _CLOCKS]


def read_dates(cells: Strings, given: str | None) -> dict[str, Dates]:
    """The dates under each order, or the one given, with NaN where a cell is none. Offsets put them in UTC."""
    parts = pc.extract_regex(pc.ascii_upper(cells), f"(?i)^{DATE}$")
    day, time = (pc.struct_field(parts, name).fill_null("").dictionary_encode() for name in ("day", "time"))
    dates = _respelled(day.dictionary, {"([A-Z]{3})[A-Z]*": r" \1 ", "[-/., ]+": " ", "^ ": ""})
    clocks = _respelled(time.dictionary, {" ": "", ",": ".", "UTC|GMT": "Z", "^$": "0:00:00", "^(.)": r"1970 \1"})
    zone = "UTC" if matching(clocks, ".*[-+Z].*").all() else NO_ZONE
    clock = _parsed(clocks, _TIMES)[time.indices]
    named = "%y %b %d" if given == "ymd" else "%d %b %y"  # Spreadsheets write 31-Jan-24 with the day first.
    formats = {order: (*_ANY_ORDER, named, *own) for order, own in _ORDERS.items() if given in (None, order)}
    rounded = bool(matching(clocks, f".*{NANOSECONDS}.*").any())
    return {
        order: Dates(_parsed(dates, each)[day.indices] + clock, zone, rounded=rounded)
        for order, each in formats.items()
    }


def _respelled(texts: Strings, changes: dict[str, str]) -> Strings:
    for pattern, spelling in changes.items():
        texts = pc.replace_substring_regex(texts, pattern, spelling)
    return texts


def _parsed(texts: Strings, formats: Sequence[str]) -> Floats:
    """Days since 1970 under the first format that fits each text."""
    values = np.full(len(texts), np.nan)
    for each in formats:
        if (left := np.isnan(values)).any():
            times = pd.to_datetime(np.asarray(texts.filter(left)), format=each, errors="coerce", utc=True, cache=False)
            values[left] = days(times.tz_localize(None).to_numpy()).values
    return values
