"""A rating table as a workbook, with a worksheet for each variable."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from linkfit.data.write import PathLike, atomically, write_worksheet
from linkfit.errors import LinkfitError

_LONGEST_NAME = 31
_FORBIDDEN = re.compile(r"[\[\]:*?/\\'\x00-\x1f]")


def write_rates(tables: Sequence[tuple[str, pd.DataFrame]], notes: Sequence[str], path: PathLike) -> None:
    """Write each table under its name. The first also gets the notes."""
    if Path(path).suffix.lower() != ".xlsx":
        raise LinkfitError(f"The workbook's name must end in .xlsx, not {path}. For text, use the result's to_csv().")
    with atomically(path) as draft, pd.ExcelWriter(draft, engine="xlsxwriter") as writer:
        names = _worksheet_names([name for name, _ in tables])
        for name, (_, frame) in zip(names, tables, strict=True):
            write_worksheet(writer, name, frame)
        for at, note in enumerate(notes, 3):
            writer.book.get_worksheet_by_name(names[0]).write_string(at, 0, note)


def _worksheet_names(names: Sequence[str]) -> list[str]:
    """Excel wants them short, different in any case, and without some characters. It keeps "History" for itself."""
    taken = {"history"}
    result = []
    for name in names:
        stem = _FORBIDDEN.sub("_", name.replace(":", " x ")) or "_"
        candidates = (
            stem[: _LONGEST_NAME - len(end)] + end for end in ("", *(f" ({k})" for k in range(2, len(names) + 2)))
        )
        result.append(next(each for each in candidates if each.lower() not in taken))
        taken.add(result[-1].lower())
    return result
