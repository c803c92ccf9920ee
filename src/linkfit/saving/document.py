"""The envelope of a saved fit: strict JSON with a version and a checksum."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from linkfit.data.write import PathLike, checked_path, write_text
from linkfit.errors import DataError
from linkfit.saving.migration import migrated

FORMAT = "linkfit"
VERSION = 2
MOST_BYTES = 2_000_000_000


def plain(value: Any) -> Any:
    """A value in the types that JSON has. Numbers that it lacks become "Infinity", "-Infinity" and "NaN"."""
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return value.tolist() if finite else plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _checksum(fit: Any) -> str:
    """Of the content alone, so that a tool may indent the file or change its line ends."""
    return hashlib.sha256(json.dumps(fit, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def write_document(path: PathLike, fit: Mapping[str, Any]) -> None:
    """Write the description of a fit."""
    content = plain(fit)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(content), "fit": content}
    write_text(path, json.dumps(document, allow_nan=False) + "\n")


def read_document(path: PathLike) -> dict[str, Any]:
    """Read the description of a fit, making sure that it is whole."""
    file = Path(checked_path(path)).expanduser()
    try:
        if file.stat().st_size > MOST_BYTES:
            raise DataError(f"{file} is over the limit of 2 GB, so it is not a saved fit.")
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror or error}.") from None
    except (ValueError, RecursionError):
        raise damaged(path, "it is not whole JSON") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{file} is not a saved fit. Give a file that fit.save() or --save wrote.")
    if (version := document.get("version")) not in range(1, VERSION + 1):
        if isinstance(version, int) and version > VERSION:
            raise DataError(f"{file} has format version {version}, from a newer linkfit than this. Upgrade linkfit.")
        raise damaged(path, "it has no valid version")
    if document.get("sha256") != _checksum(document.get("fit")):
        raise damaged(path, "its checksum does not match")
    try:
        return migrated(dict(document["fit"]), document["version"])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise inconsistent(path, error) from None


def inconsistent(path: PathLike, error: Exception) -> DataError:
    """The error for a file that is whole, but does not describe a fit."""
    return damaged(path, f"its parts do not fit together ({error!r:.80})")


def damaged(path: PathLike, how: str) -> DataError:
    """The error for a file that is not as it was written."""
    return DataError(f"{path} is damaged, or is not a saved fit: {how}. Save the fit again.")
