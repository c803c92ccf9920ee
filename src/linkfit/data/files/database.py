"""A DuckDB session that stays on this machine, and quoting for its SQL."""

import glob
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_CONFIG = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "enable_external_file_cache": "false",
    "python_enable_replacements": "false",
    "temp_directory": "",  # Otherwise DuckDB spills into the working directory.
}
# With room to run ahead, DuckDB parses the next rows while the last ones are decoded.
_SESSION = "SET enable_progress_bar = false; SET streaming_buffer_size = '16MB'"


def session() -> "DuckDBPyConnection":
    """A connection whose temporary tables are its own, and go when it closes."""
    return _database(os.getpid()).cursor().execute(_SESSION)


@cache
def _database(process: int) -> "DuckDBPyConnection":
    """One database for each process: starting it costs more than a small file, and it cannot cross a fork."""
    import duckdb

    return duckdb.connect(config={**_CONFIG})


def literal(text: str) -> str:
    """Quote text for SQL."""
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """Quote an absolute path so that it means that one file, whatever characters it holds."""
    return literal(glob.escape(str(path)))
