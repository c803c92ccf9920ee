"""A file's bytes and text, whether or not it is compressed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from linkfit.errors import DataError, DataWarning, warn

# How much of a file is looked at when it is opened, and how much is handled at once later.
CHUNK = 2**20
_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f": "zstd"}
# Short cells cannot tell one legacy code page from another, so only the commonest is on offer.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """A file's content, and the file as it is stored."""
    with path.open("rb"), pa.OSFile(str(path)) as stored:  # Python words a refusal better than Arrow does.
        compression = _COMPRESSIONS.get(stored.read(3))
        stored.seek(0)
        try:
            yield pa.input_stream(stored, compression=compression), stored
        except OSError as error:
            raise DataError(f"{path.name} is a damaged {compression or 'or unreadable'} file ({error}).") from None


def read_top(path: Path, size: int) -> tuple[bytes, float]:
    """The start of a file's content, and about how many times longer the whole is."""
    with _opened(path) as (content, stored):
        return content.read(size), stored.size() / max(stored.tell(), 1)


def find_encoding(top: bytes, name: str) -> str:
    """The encoding of text that starts so. One that can only be guessed comes with a warning."""
    import chardet

    encoding = chardet.detect(top, max_bytes=CHUNK, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if encoding is None:
        raise DataError(f"{name} is not text, nor in another format that linkfit reads. Save it as CSV in UTF-8.")
    if encoding == "cp1252":
        guess = f"{name} is not in UTF-8, so it is read as Windows-1252, which is right only for Western Europe"
        warn(DataWarning(f"{guess}. Pass encoding='cp1252' to lk.read to confirm, or name another, such as 'cp1250'."))
    return "utf-8" if encoding == "ascii" else encoding  # Other letters may come later.


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """A file's text, with uniform line ends."""
    try:
        with _opened(path) as (content, _), io.TextIOWrapper(content, encoding) as file:
            yield file
    except UnicodeError:
        raise DataError(f"{path.name} is not in {encoding}. Pass its encoding= to lk.read, such as 'cp1250'.") from None
