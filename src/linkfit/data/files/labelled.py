"""Reading Stata, SPSS and SAS files through ReadStat."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linkfit.data.columns import NO_ZONE, Column, Dates, Durations, Factor, Numbers, label
from linkfit.data.convert import from_pandas
from linkfit.data.files.missing import blanked
from linkfit.data.files.options import ReadOptions
from linkfit.data.files.table import FileTable, Piece
from linkfit.errors import DataError, DataWarning, listing, warn

# The package that writes each of pyreadstat's formats.
PACKAGES = {"dta": "Stata", "sav": "SPSS", "por": "SPSS", "sas7bdat": "SAS", "xport": "SAS"}
_SECONDS = 86_400
# The display formats that mark a time: their units in a day, and the day that they count from, if any.
# Stata's weeks, months, quarters and years stay the numbers that Stata itself would regress on.
_CLOCKS: dict[str, dict[str, tuple[int, str | None]]] = {
    "Stata": {"%-?t[cC]": (1000 * _SECONDS, "1960-01-01"), "%-?t?d": (1, "1960-01-01")},
    "SPSS": {"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": (_SECONDS, "1582-10-14"), "[DM]?TIME": (_SECONDS, None)},
    "SAS": {
        "DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT[A-Z]|(E|B|IS)8601D[TNXZ]": (_SECONDS, "1960-01-01"),
        "(NL|WEEK|WORD)?DAT[EX]|DDMMYY|MMDDYY|YYM|MMYY|MONYY|YYQ|JULIAN|YEAR|(E|B|IS)8601DA": (1, "1960-01-01"),
        r"(TIME|TIMEAMPM|TOD|HHMM|MMSS|HOUR|(E|B|IS)8601T[MZ])(\d|\.|$)": (_SECONDS, None),
    },
}


def open_labelled(path: Path, kind: str, options: ReadOptions) -> FileTable:
    """Read the names of a file's variables."""
    names = _read(path, kind, options, metadataonly=True)[1].column_names
    return FileTable(names, partial(_pieces, path, kind, options, names))


def _pieces(
    path: Path, kind: str, options: ReadOptions, names: Sequence[str], columns: Sequence[int], size: int | None
) -> Iterator[Piece]:
    chosen = [names[at] for at in columns]
    frame, about = _read(path, kind, options, usecols=chosen or names[:1])
    labels = about.value_labels
    catalogs = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    if kind == "sas7bdat" and (catalog := next(filter(Path.is_file, catalogs), None)):
        labels = _read(catalog, "sas7bcat", options)[1].value_labels
    found = []
    for name in chosen:
        is_single = about.readstat_variable_types[name] == "float"
        column = from_pandas(name, frame[name].astype(np.float32) if is_single else frame[name])
        column = labelled(name, column, labels.get(about.variable_to_label.get(name), {}), options)
        shown_as = about.original_variable_types[name] or ""
        found.append(_timed(column, PACKAGES[kind], shown_as) if type(column) is Numbers else column)
    yield len(frame), found


def _read(path: Path, kind: str, options: ReadOptions, **how: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    if options.encoding and kind != "por":
        how["encoding"] = options.encoding
    if kind != "sas7bcat":  # It knows only some formats, and no time of over a day.
        how["disable_datetime_conversion"] = True
    try:
        return getattr(pyreadstat, f"read_{kind}")(path, **how)  # type: ignore[no-any-return]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        fault = f"Cannot read {path.name} as {PACKAGES.get(kind, 'SAS')} data ({error})"
        raise DataError(f"{fault}. Save it again, or pass encoding= to lk.read if its text is at fault.") from None


def _timed(column: Numbers, package: str, shown_as: str) -> Numbers:
    """Stored numbers, as dates or durations if their display format says so."""
    for pattern, (units, epoch) in _CLOCKS[package].items():
        if re.match(pattern, shown_as):
            length = column.floats() / units
            return Dates(length + np.datetime64(epoch).astype(float), NO_ZONE) if epoch else Durations(length)
    return Numbers(column.floats()) if column.values.dtype.kind == "f" else column


def labelled(name: str, column: Column, labels: Mapping[Any, str], options: ReadOptions) -> Column:
    """A column as a factor in the order of its values, if all that are not missing have labels."""
    column = blanked(column, options.missing)
    if not labels:
        return column
    codes, values = (column.codes, column.levels) if isinstance(column, Factor) else pd.factorize(column.values, True)
    spelled = [labels.get(value, "").strip() for value in values]
    known = [each for each in spelled if each and each not in (options.missing or ())]
    if all(spelled) or isinstance(column, Factor):
        times = Counter(known)
        levels = (
            f"{each} ({label(value)})" if times[each] > 1 else each or label(value)
            for each, value in zip(spelled, values, strict=True)
        )
        return Factor(codes, tuple(levels))
    if known:
        doubt = f"Only some values of {name!r} have labels ({listing(map(repr, known))}), so it is read as numbers"
        warn(DataWarning(f"{doubt}. If some are codes for no answer, pass them in missing= to lk.read."))
    absent = [code for code, each in enumerate(spelled) if each and each not in known]
    return Numbers(np.where(np.isin(codes, absent), np.nan, column.values)) if absent else column
