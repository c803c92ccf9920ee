"""Write files whole or not at all, and keep the users' text as text in them."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from linkfit.errors import DataError

PathLike = str | os.PathLike[str]
_MOST_SHEET_ROWS = 1_048_575
_FORMULA = r"^(?=[=@\t\r]|[-+](?![\d.]+$).)"


@contextmanager
def atomically(path: PathLike) -> Iterator[Path]:
    """Give a fresh file to fill, which takes the place of `path` only if all goes well."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise DataError(f"{target} is not a plain file. Give the name of a file to write.")
        draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666, exist_ok=False)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise DataError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        if draft.parent.is_dir():
            draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write text as UTF-8."""
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def csv_text(frame: pd.DataFrame, sep: str = ",", *, header: bool = True) -> str:
    """A frame as CSV, without its index. Text that a spreadsheet would run gets a leading apostrophe."""

    def guarded(column: "pd.Series[str]") -> "pd.Series[str]":
        numeric = column.dtype.kind in "biufmM"
        return column if numeric else column.astype("string[python]").str.replace(_FORMULA, "'", regex=True)

    names = guarded(pd.Series(frame.columns.astype(str))).tolist()
    cells = pd.DataFrame({at: guarded(frame.iloc[:, at]) for at in range(frame.shape[1])})
    return cells.to_csv(index=False, sep=sep, header=names if header else False, lineterminator="\n")


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a frame, without its index, as .csv, .tsv or .xlsx."""
    suffix = Path(path).suffix.lower()
    if suffix in (".csv", ".tsv", ".txt"):
        write_text(path, csv_text(frame, "," if suffix == ".csv" else "\t"))
        return
    if suffix != ".xlsx" or len(frame) > _MOST_SHEET_ROWS:
        raise DataError(f"Cannot write {path}. Name a .csv or .tsv file, or an .xlsx file for up to a million rows.")
    plain = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    with atomically(path) as draft, pd.ExcelWriter(draft, engine="xlsxwriter", engine_kwargs=plain) as book:
        frame.to_excel(book, index=False, sheet_name="Sheet1", freeze_panes=(1, 0))
        book.sheets["Sheet1"].autofit()
