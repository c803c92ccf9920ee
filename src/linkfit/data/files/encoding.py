"""Turning a text file's bytes into text, a part at a time."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from linkfit.errors import DataError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_CONTROL = re.compile(r"[\0-\x08\x0e-\x19]")
_GZIP = b"\x1f\x8b"
# How much of a file is looked at when it is opened, and how much is handled at once later.
CHUNK = 2**20


@contextmanager
def unzipped(path: Path) -> Iterator[tuple[BufferedIOBase, BufferedIOBase]]:
    """A file's content, and the file as it is stored. They are the same stream unless it is gzipped."""
    try:
        with path.open("rb") as stored:
            yield gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(_GZIP) else stored, stored
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path.name} is a damaged gzip file ({error}). Get a whole copy of it.") from None


def read_top(path: Path, encoding: str | None) -> tuple[str, str, float]:
    """A file's encoding, its first lines with uniform ends, and how many times longer the whole file is."""
    with unzipped(path) as (content, stored):
        raw = content.read(CHUNK)
        scale = path.stat().st_size / max(stored.tell(), 1)
    if len(raw) == CHUNK and (end := max(raw.rfind(b"\n"), raw.rfind(b"\r"))) > 0:
        raw = raw[: end + end % 2]  # An even place beside a line end splits no character, in UTF-16 either.
    encoding, text = _decoded(raw, encoding, path)
    text = text.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n").replace("\r", "\n")
    return encoding, text, scale


def require_text(head: str, path: Path) -> None:
    """Refuse bytes that merely happen to decode."""
    if _CONTROL.search(head):
        raise _not_text(path)


def is_uniform(path: Path) -> bool:
    """Whether a file is stored as it is, with one kind of line end: LF or CRLF."""
    with unzipped(path) as (content, stored):
        if content is not stored:
            return False
        crlf = b"\r" in content.readline(CHUNK)
        content.seek(0)
        while chunk := content.read(CHUNK) + content.readline(CHUNK):
            if not chunk.count(b"\r") == chunk.count(b"\n") == chunk.count(b"\r\n") if crlf else b"\r" in chunk:
                return False
    return True


def misencoded(where: str, encoding: str) -> DataError:
    """The error for text that its encoding does not cover."""
    return DataError(f"{where} is not in {encoding}. Pass its encoding= to lk.read, such as 'cp1252'.")


def _decoded(raw: bytes, encoding: str | None, path: Path) -> tuple[str, str]:
    """The encoding and the text."""
    if encoding:
        try:
            return encoding, raw.decode(encoding)
        except UnicodeError:
            raise misencoded(path.name, encoding) from None
    from charset_normalizer import from_bytes

    # Tables are not prose, so no reading is ruled out as too untidy, and the strictest one that works wins.
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise _not_text(path)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    return match.encoding, str(match)


def _not_text(path: Path) -> DataError:
    return DataError(
        f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252, nor a workbook, Parquet or Stata file. "
        "Save it as one of these, or pass encoding= to lk.read."
    )
