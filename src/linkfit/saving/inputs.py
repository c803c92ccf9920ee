"""Save and restore the typical values of the columns that a model reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from linkfit.data.columns import Column, Factor, Flags, Numbers
from linkfit.matrices.grid import Input, Setting, numbers
from linkfit.saving.vectors import floats


def describe_input(each: Input) -> dict[str, Any]:
    """A column's levels, or its mean and a few of its values."""
    column = each.spread.values
    labels = each.spread.labels.tolist()
    if isinstance(column, Factor):
        values = [column.levels[code] if code >= 0 else None for code in column.codes]
        return {"kind": "text", "values": values, "labels": labels}
    if each.categorical:
        return {"kind": "boolean" if isinstance(column, Flags) else "codes", "values": column.values, "labels": labels}
    return {"kind": "number", "values": column.values, "mean": each.typical.labels[0]}


def restore_input(name: str, saved: Mapping[str, Any]) -> Input:
    """What `describe_input` described."""
    kind = saved["kind"]
    values = saved["values"]
    if kind == "number":
        return Input(name, False, numbers(floats(values)), numbers(floats([saved["mean"]])))
    if kind == "text":
        codes, levels = pd.factorize(np.array(values, dtype=object))
        column: Column = Factor(codes, tuple(levels))
    elif kind == "boolean":
        column = Flags(floats(values))
    else:
        column = Numbers(floats(values) if "NaN" in values else pd.to_numeric(np.array(values, dtype=object)))
    spread = Setting(column, pd.Index(saved["labels"]))
    return Input(name, True, spread, spread.only(0))
