"""Save and restore the small frames that a fit keeps, such as its stepwise path."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from linkfit.saving.vectors import floats


def describe_frame(frame: pd.DataFrame | None) -> dict[str, Any] | None:
    """A frame as plain values."""
    if frame is None:
        return None
    return {"index": frame.index.tolist(), "columns": [[name, column.tolist()] for name, column in frame.items()]}


def restore_frame(saved: Mapping[str, Any] | None) -> pd.DataFrame | None:
    """What `describe_frame` described."""
    if saved is None:
        return None
    columns = {
        name: values if name in ("change", "df_residual") else floats(values) for name, values in saved["columns"]
    }
    return pd.DataFrame(columns, index=saved["index"])
