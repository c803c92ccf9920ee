"""Temporary copies of what cannot be read where it is."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from linkfit.errors import DataError


@contextmanager
def private_copy(name: str, chunks: Iterable[bytes]) -> Iterator[Path]:
    """A file of that name in a private folder, which lasts as long as the `with` block."""
    with ExitStack() as stack:
        try:
            path = Path(stack.enter_context(TemporaryDirectory(prefix="linkfit-")), name)
            with path.open("wb") as file:
                file.writelines(chunks)
        except OSError as error:
            raise DataError(
                f"Cannot copy {name} to {gettempdir()}: {error.strerror or error}. "
                "Free some space there, or set TMPDIR to a larger disk."
            ) from None
        yield path
