"""Which files a path, a directory or a glob means."""

import glob
import os
import re
from pathlib import Path

from linkfit.errors import DataError, suggestion

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?[]")
# What Dask and Spark leave beside the parts of a table.
_NOTES = ("_metadata", "_common_metadata", "_SUCCESS")


def find_files(given: str) -> list[Path]:
    """One or more files, in natural order. A path that exists as written is never a glob."""
    if _URL.match(given):
        raise DataError(f"{given} is a URL, and linkfit reads only local files. Download it first.")
    expanded = os.path.expanduser(given)  # noqa: PTH111 (Path.expanduser fails on "~$book.xlsx")
    path = Path(expanded).absolute()
    try:
        if path.exists():
            matches = [path]
        elif _WILDCARD.search(given):
            found = (Path(match).absolute() for match in glob.glob(expanded, recursive=True))  # noqa: PTH207
            matches = [match for match in found if match.name not in _NOTES]
        else:
            beside = sorted(each.name for each in path.parent.glob(f"*{path.suffix}"))
            raise DataError(f"There is no file {path}. {suggestion(path.name, beside) if beside else ''}".strip())
        files = {file for match in matches for file in _files_at(match)}
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None
    if not files:
        raise DataError(f"There is no file {'in the directory' if path.is_dir() else 'that matches'} {path}.")
    return sorted(files, key=_natural)


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():  # Less hidden files, and notes such as Spark's _SUCCESS.
        return [file for each in path.iterdir() if each.name[0] not in "._" for file in _files_at(each)]
    if path.exists() and not path.is_file():
        raise DataError(f"{path} is a pipe or a device, which can be read only once. Save it to a file.")
    return [path]


def _natural(path: Path) -> tuple[list[str | int], Path]:
    """A key that puts part-2 before part-10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", str(path)))], path
