"""A model's numeric variables as functions of the columns of data that they read."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Dates, Numbers
from linkfit.data.table import Table
from linkfit.formula.encoder import Encoder
from linkfit.formula.syntax import names_in
from linkfit.matrices.design import Design
from linkfit.matrices.layout import read_variable

PROBES = 257
"""So many values across an input's range show whether a variable is straight in it."""
Columns = dict[int, Floats]
"""For each of some variables, a row of values for each of its columns."""


def inputs_of(encoder: Encoder, at: int) -> frozenset[str]:
    """The columns of data that a variable reads."""
    return frozenset(name.name for name in names_in(encoder.variables[at].expression))


def columns_at(encoder: Encoder, variables: Iterable[int], values: Mapping[str, Floats]) -> Columns:
    """Some numeric variables at given values of their inputs."""
    count = len(next(iter(values.values())))
    table = Table({name: Numbers(x) for name, x in values.items()}, pd.RangeIndex(count), range(count))
    return {at: read_variable(encoder.variables[at], table).astype(np.float64) for at in variables}


def is_straight(probes: Columns) -> bool:
    """Whether every column moves by equal steps from each probe to the next."""
    return all(
        (1e-7 * np.ptp(part, axis=1) >= np.abs(part - np.linspace(part[:, 0], part[:, -1], PROBES).T).T).all()
        for part in probes.values()
    )


def spell_value(design: Design, name: str, x: float) -> str:
    """A value of an input, as a date if it is one."""
    return spell_date(x) if isinstance(design.times.get(name), Dates) else f"{x + 0.0:.12g}"


def spell_date(days: float) -> str:
    """So many days after 1970 began, with the time unless that is midnight."""
    moment = np.datetime64(round(days * 86_400), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")
