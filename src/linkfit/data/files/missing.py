"""Which cells stand for a missing value."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linkfit.arrays import Mask
from linkfit.data.columns import Column, Factor, Numbers
from linkfit.data.files.table import Strings, tidied_factor
from linkfit.errors import DataError, DataWarning, warn

# These are what programs write for a missing value, so they mean it in text too.
_ANYWHERE = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", r"\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# These could be real levels, but cannot be numbers, dates or flags.
_OUTSIDE_TEXT = (".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "n.a.", "NaT", "missing")
# The user's spellings, or None for the usual ones. Empty cells always count.
_Given = Collection[str] | None


def missing_spellings(given: _Given) -> tuple[str, ...]:
    """The spellings that are missing in a column that is not text."""
    return ("", *_ANYWHERE, *_OUTSIDE_TEXT) if given is None else ("", *given)


def is_missing(cells: Strings, given: _Given) -> Mask:
    """Which cells have one of those spellings. The usual ones may be in any letter case."""
    fold = pc.ascii_lower if given is None else lambda strings: strings
    return np.asarray(pc.is_in(fold(cells), fold(pa.array(missing_spellings(given)))))


def missing_in_text(name: str, levels: Sequence[str], earlier: Collection[str], given: _Given) -> Collection[str]:
    """The spellings that are missing in a column of text, of which earlier batches had only the `earlier` ones."""
    absent = _ANYWHERE if given is None else given
    if lost := set(earlier) - {"", *absent}:
        raise DataError(
            f"Column {name!r} holds text, but its first rows have {min(lost)!r}, which was read as a missing "
            "number before any text was seen. Leave those cells empty, or say what is missing with missing=."
        )
    others = set(levels) - {"", "NA"}
    if given is None and "NA" in levels and others and all(re.fullmatch("[A-Z]{2,5}", other) for other in others):
        doubt = f"'NA' in column {name!r} is read as missing, but looks like the codes beside it ({min(others)!r})"
        warn(DataWarning(f"{doubt}. Pass missing='' to lk.read to keep it, or missing='NA' to confirm."))
    return absent


def blanked(column: Column, given: _Given) -> Column:
    """A column less the levels and numbers that the user gave, so that '-999' covers -999.0 too."""
    if isinstance(column, Factor):
        return tidied_factor(column, given or ())
    if not given or type(column) is not Numbers:
        return column
    # A code is rounded as the column is, or -99.9 would miss its single-precision self.
    codes = np.asarray(pd.to_numeric([each.replace(",", ".") for each in given], errors="coerce"))
    coded = np.isin(column.values, codes.astype(np.float32) if column.values.dtype == np.float32 else codes)
    return Numbers(np.where(coded, np.nan, column.values)) if coded.any() else column
