"""The data and the files that a command names."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory, gettempdir
from typing import IO

import linkfit as lk
from linkfit import settings
from linkfit.cli.options import FileOptions, MachineOptions
from linkfit.data.dask import ScatteredFiles, connect
from linkfit.data.files import ReadOptions, open_file
from linkfit.data.files.paths import find_files
from linkfit.data.files.source import FileSource
from linkfit.errors import DataError, LinkfitError


@contextmanager
def opened(data: str, wanted: Collection[str], file: FileOptions, machine: MachineOptions) -> Iterator[object]:
    """The table that DATA names, with the machine's settings in force."""
    options = _for_reader(file)
    with ExitStack() as stack:
        stack.enter_context(settings.options(threads=machine.threads, memory=machine.memory))
        if data.startswith("example:"):
            source: object = lk.datasets.load(data.removeprefix("example:"))
        elif data == "-":
            source = open_file(stack.enter_context(_copied_input()), options, wanted)
        else:
            source = open_file(data, options, wanted)
        if machine.scheduler:
            if data == "-" or not (isinstance(source, FileSource) and source.rows_estimate):
                raise LinkfitError("--scheduler needs Parquet or text files that the workers can read.")
            source = ScatteredFiles(source.names, source.by_file(), stack.enter_context(connect(machine.scheduler)))
        yield source


def _for_reader(file: FileOptions) -> ReadOptions:
    """The same options, as the reader takes them."""
    given = asdict(file)
    given["sep"] = "\t" if file.sep in ("tab", r"\t") else file.sep
    given["names"] = None if file.names is None else file.names.split(",")
    return ReadOptions(**given)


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
