"""The options that the commands share, and the data that they name."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory, gettempdir
from typing import IO

from cyclopts import Parameter

from linkfit import datasets, settings
from linkfit.data.dask import ScatteredFiles, connect
from linkfit.data.files import ReadOptions, open_file
from linkfit.data.files.paths import find_files
from linkfit.data.files.source import FileSource
from linkfit.errors import DataError, LinkfitError


@Parameter(name="*", group="Rows")
@dataclass(frozen=True)
class RowOptions:
    """Which rows count, and how much.

    Parameters
    ----------
    weights
        The column of prior weights.
    freq
        The column that says how often each row occurred.
    subset
        The rows to use, such as "age > 40".
    """

    weights: str | None = None
    freq: str | None = None
    subset: str | None = None


@Parameter(name="*", group="Reading the file (worked out by default)")
@dataclass(frozen=True)
class FileOptions:
    """What a file cannot tell by itself.

    Parameters
    ----------
    sheet
        A workbook's sheet, by name or number.
    sep
        The separator, or "tab".
    decimal
        The decimal mark: "." or ",".
    encoding
        The text encoding, such as cp1250.
    header_row
        The line that holds the column names.
    names
        The column names of a file that has no header, with commas between them.
    skip
        How many rows under the header are not data.
    date_order
        dmy, mdy or ymd.
    missing
        A spelling of a missing value. Repeat the option for more.
    """

    sheet: str | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    names: str | None = None
    skip: int | None = None
    date_order: str | None = None
    missing: list[str] | None = None

    def for_reader(self) -> ReadOptions:
        """The same options, as the reader takes them."""
        given = asdict(self)
        given["sep"] = "\t" if self.sep in ("tab", r"\t") else self.sep
        given["names"] = None if self.names is None else self.names.split(",")
        return ReadOptions(**given)


@Parameter(name="*", group="Large data")
@dataclass(frozen=True)
class MachineOptions:
    """Where the work is done.

    Parameters
    ----------
    threads
        How many threads to use. By default, all cores.
    memory
        The memory to stay within, such as 2GB. Larger data is streamed.
    scheduler
        The address of a Dask scheduler. Its workers share out the files, which they must be able to read.
    """

    threads: int | None = None
    memory: str | None = None
    scheduler: str | None = None


WORK_IT_OUT = FileOptions()
HERE = MachineOptions()


@contextmanager
def opened(data: str, wanted: Collection[str], file: FileOptions, machine: MachineOptions) -> Iterator[object]:
    """The table that DATA names, with the machine's settings in force."""
    options = file.for_reader()
    with ExitStack() as stack:
        stack.enter_context(settings.options(threads=machine.threads, memory=machine.memory))
        if data.startswith("example:"):
            source: object = datasets.load(data.removeprefix("example:"))
        elif data == "-":
            source = open_file(stack.enter_context(_copied_input()), options, wanted)
        else:
            source = open_file(data, options, wanted)
        if machine.scheduler:
            if data == "-" or not (isinstance(source, FileSource) and source.rows_estimate):
                raise LinkfitError("--scheduler needs Parquet or text files that the workers can read.")
            source = ScatteredFiles(source.names, source.by_file(), stack.enter_context(connect(machine.scheduler)))
        yield source


@contextmanager
def _copied_input() -> Iterator[Path]:
    """Standard input as a private temporary file, since a fit may read its data more than once."""
    with TemporaryDirectory(prefix="linkfit-") as folder:
        path = Path(folder, "standard input")
        try:
            with path.open("wb") as file:
                copyfileobj(_standard_input(), file)
        except OSError as error:
            raise DataError(
                f"Cannot copy standard input to {gettempdir()}: {error.strerror or error}. "
                "Free some space there, or set TMPDIR to a larger disk."
            ) from None
        yield path


def _standard_input() -> IO[bytes]:
    if sys.stdin is None or sys.stdin.isatty():
        raise LinkfitError("DATA is -, but nothing is piped to standard input. Pipe a table in, or name a file.")
    return sys.stdin.buffer


def refuse_overwriting(inputs: Collection[str], outputs: Iterable[str | None]) -> None:
    """Make sure, before any work, that no result would replace an input or another result."""
    given = [name for name in inputs if name != "-" and not name.startswith("example:")]
    taken = [path for name in given for path in find_files(name)]
    for output in (name for name in outputs if name is not None):
        path = Path(output).expanduser().resolve()
        if output == "-" or path.is_dir():
            raise LinkfitError(f"Cannot write to {output!r}. Give the name of a file.")
        redirected = (
            "-" in inputs and path.exists() and os.path.samestat(path.stat(), os.fstat(_standard_input().fileno()))
        )
        if redirected or any(
            path == other or (path.exists() and other.exists() and path.samefile(other)) for other in taken
        ):
            raise LinkfitError(f"Writing {output} would replace an input or another result. Choose another name.")
        if not path.parent.is_dir():
            raise LinkfitError(f"Cannot write {output}: there is no folder {path.parent}.")
        taken.append(path)


def ranges(texts: Iterable[str]) -> dict[str, tuple[float, float]]:
    """Read factors written as NAME=LOW:HIGH."""
    factors = {}
    for text in texts:
        name, _, pair = text.rpartition("=")
        try:
            low, high = map(float, pair.split(":") if name else ())
        except ValueError:
            raise LinkfitError(f"Cannot read the factor {text!r}. Write NAME=LOW:HIGH, as in Time=80:90.") from None
        if name in factors:
            raise LinkfitError(f"{name} is given twice. Give each factor once.")
        factors[name] = low, high
    return factors
