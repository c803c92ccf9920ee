"""Dates and times written as text."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit.arrays import Floats
from linkfit.data.columns import days

ORDERS = ("dmy", "mdy", "ymd")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""
    (?P<date>
        \d{{4}} ([-/.]) \d\d? \2 \d\d?
      | \d\d? ([-/.]) \d\d? \3 \d\d(?:\d\d)?
      | \d{{4}} [-/ ] {_MONTH} [-/ ] \d\d?
      | \d\d? (?:\.\ |[-/ ])? {_MONTH} \.?,? [-/ ]? \d\d(?:\d\d)?
      | {_MONTH} \.? [-/ ] \d\d? ,? [-/ ] \d{{4}}
    )
    (?:
        (?P<gap> T | ,?\ + ) \d\d?:\d\d (?P<seconds> :\d\d (?P<fraction> [.,]\d+ )? )?
        (?P<half> \ ?[ap]m )? (?P<zone> \ ?(?: Z | UTC | GMT | [-+]\d\d(?::?\d\d)? ) )?
    )?
    """,
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_FIELD = re.compile(r"\d+|[A-Za-z]+")


def is_date(spelling: str) -> bool:
    """Whether text has the shape of a date, whatever its digits."""
    return _DATE.fullmatch(spelling) is not None


def date_format(spelling: str, order: str) -> str | None:
    """The `strptime` format of a spelling. The order counts only where the shape leaves it open."""
    match = _DATE.fullmatch(spelling)
    if match is None:
        return None
    fields = _FIELD.findall(match["date"])
    if len(fields[0]) == 4 and fields[0].isdigit():
        order = "ymd"
    elif fields[0].isalpha():
        order = "mdy"
    elif fields[1].isalpha() and (order != "ymd" or len(fields[2]) == 4):
        order = "dmy"
    directives = map(_directive, order, fields)
    return _FIELD.sub(lambda _: next(directives), match["date"]) + _time_format(match)


def _directive(part: str, field: str) -> str:
    if field.isalpha():
        return "%b" if len(field) == 3 else "%B"
    return "%Y" if part == "y" and len(field) == 4 else f"%{part}"


def _time_format(match: re.Match[str]) -> str:
    gap, seconds, fraction, half, zone = match.group("gap", "seconds", "fraction", "half", "zone")
    if not gap:
        return ""
    clock = gap + ("%I:%M" if half else "%H:%M") + (":%S" if seconds else "")
    clock += (f"{fraction[0]}%f" if fraction else "") + re.sub(r"\S+", "%p", half or "")
    return clock + re.sub(r"[-+Z].*", "%z", zone or "")


def parse_dates(spellings: NDArray[np.object_], formats: NDArray[np.object_]) -> Floats:
    """Days since 1970 in UTC for each spelling under its format, and NaN where it is no date."""
    values = np.full(len(spellings), np.nan)
    codes, kinds = pd.factorize(formats)
    for code, kind in enumerate(kinds):
        times = pd.to_datetime(spellings[codes == code], format=kind, errors="coerce", utc=True)
        values[codes == code] = days(times.tz_localize(None).to_numpy()).values
    return values
