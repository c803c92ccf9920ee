"""The columns whose effects are asked for: their values, and the groups of rows that they mark."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from linkfit.arrays import Ints
from linkfit.data.columns import FLAG_LEVELS, Factor, is_numeric, label
from linkfit.data.table import Table
from linkfit.effects.scale import is_rate
from linkfit.effects.terms import columns_read, predictors
from linkfit.errors import LinkfitError, listing, warn
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import Variable
from linkfit.formula.syntax import Call, Chain, Name, walk
from linkfit.formula.values import categorical, numeric
from linkfit.inference.effects import At, Names, chosen_settings, require_input
from linkfit.matrices.grid import Input, Setting, describe_input, grid, numbers
from linkfit.matrices.layout import read_variable
from linkfit.matrices.new_rows import extrapolations

Settings = Mapping[str, Setting]
_BANDING = ("cut", "round", "floor", "ceiling", "trunc", "sign", "as.integer", "pmin", "pmax", "abs")


def column_names(estimate: Estimate, names: Names) -> list[str]:
    """The columns that a user names, each by itself or by a term."""
    given = [] if names is None else names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    known = set(estimate.design.encoder.inputs)
    return list(dict.fromkeys(name if name in known else require_input(estimate, name).name for name in given))


def readers(estimate: Estimate, name: str) -> list[Variable]:
    """The formula's variables that read a column."""
    return estimate.design.encoder.readers.get(name, [])


def is_number(estimate: Estimate, name: str) -> bool:
    """Whether the model sees more of a column than its level."""
    own = readers(estimate, name)
    levels_only = own and all(each.levels and columns_read([each.expression]) == [name] for each in own)
    return is_numeric(estimate.data.sample.example[name]) and not levels_only


def levels_of(estimate: Estimate, name: str) -> Input:
    """A column that is not a number. Unlike `Estimate.inputs`, this summarizes no other."""
    own = readers(estimate, name)
    if len(own) == 1 and isinstance(own[0].expression, Name) and isinstance(estimate.data.sample.example[name], Factor):
        levels = own[0].levels
        spread = Setting(Factor(np.arange(len(levels)), levels), pd.Index(levels))
        return Input(name, True, spread, spread.only(0))
    return estimate.remembered(("input", name), lambda: describe_input(estimate.data, name))


def require_one_coding(estimate: Estimate, variable: Input) -> None:
    """Refuse a banded number that enters in another way too, in which a band then has no one value."""
    require_no_offset(estimate, variable)
    own = readers(estimate, variable.name)
    if len(own) > 1 and _is_banded(estimate, variable):
        raise LinkfitError(
            f"{variable.name} is grouped in several ways ({listing(each.name for each in own)}), so its levels are "
            "ambiguous. Make one factor of it."
        )


def require_no_offset(estimate: Estimate, variable: Input) -> None:
    """Refuse a banded number that is part of each mean through the offset."""
    in_offset = variable.name in columns_read(estimate.design.encoder.offsets) and not is_rate(estimate, ())
    if in_offset and _is_banded(estimate, variable):
        raise LinkfitError(
            f"{variable.name} is in the offset and in {readers(estimate, variable.name)[0].name}, so a band of it has "
            "no one offset. Put the bands in a column of their own, and fit that."
        )


def _is_banded(estimate: Estimate, variable: Input) -> bool:
    """Whether a level stands for a range of numbers."""
    if not (variable.categorical and is_numeric(variable.spread.values)):
        return False
    parts = walk(readers(estimate, variable.name)[0].expression)
    return any(isinstance(part, Chain) or (isinstance(part, Call) and part.function in _BANDING) for part in parts)


def averaged_levels(estimate: Estimate, variable: Input) -> Setting | None:
    """The values that a grid averages over. A number has some only if it also enters as a factor."""
    if variable.categorical:
        return variable.spread
    for each in readers(estimate, variable.name):
        match each.expression:
            case Call("factor" | "as.factor" | "ordered", (Name(),), keywords) if "labels" not in dict(keywords):
                return numbers(np.array(each.levels, dtype=np.float64))
    return None


def level_notes(estimate: Estimate, names: Iterable[str]) -> Iterator[str]:
    """What True and False stand for, where a column enters only through a comparison."""
    for name in names:
        own = readers(estimate, name)
        if len(own) == 1 and own[0].levels == FLAG_LEVELS and own[0].name != name:
            yield f"{name} enters as {own[0].name}."


def takes_only(estimate: Estimate, name: str, values: Iterable[float]) -> bool:
    """Whether a number has no values but these in the rows used."""
    others = partial(_count_others, name, np.array(list(values), dtype=np.float64))
    sample = estimate.data.sample
    return not others(sample.example) and not sample.parts.sum(others)


def _count_others(name: str, values: np.ndarray, table: Table) -> int:
    return int((numeric(table[name])[:, None] != values).all(axis=1).sum())


def require_known_levels(estimate: Estimate, name: str, setting: Setting) -> None:
    """Refuse a level that the fit lacks, as a prediction does."""
    if estimate.inputs[name].categorical and not setting.labels.isin(estimate.inputs[name].spread.labels).all():
        grid(estimate.design, estimate.inputs, {name: setting})


def given_settings(estimate: Estimate, at: At) -> dict[str, Setting]:
    """The values of `at`. An unknown level is refused, and a number far outside the data draws a warning."""
    settings = chosen_settings(estimate, None, at)
    for name, setting in settings.items():
        require_known_levels(estimate, name, setting)
        if name in estimate.ranges and name in predictors(estimate.design.encoder):
            table = Table({name: setting.values}, pd.RangeIndex(len(setting)), range(len(setting)))
            for doubt in extrapolations({name: estimate.ranges[name]}, table):
                warn(doubt)
    return settings


@dataclass(frozen=True)
class Grouping:
    """A column whose values mark groups of rows. `factor` is the formula's variable whose levels they are, if any."""

    name: str
    setting: Setting
    factor: Variable | None

    def codes(self, table: Table) -> Ints:
        """Each row's group."""
        if self.factor:
            return read_variable(self.factor, table)
        if is_numeric(self.setting.values):
            return np.searchsorted(numeric(self.setting.values), numeric(table[self.name]))
        # A missing value, if it is a group, is the last.
        codes = categorical(table[self.name]).recoded([label(each) for each in self.setting.labels]).codes
        return np.where(codes < 0, len(self.setting) - 1, codes)


def grouping(estimate: Estimate, name: str) -> Grouping | None:
    """The groups that a column marks, unless it is a number with many values."""
    variable = estimate.inputs[name]
    spread = variable.spread
    if not variable.categorical:
        return Grouping(name, spread, None) if takes_only(estimate, name, numeric(spread.values)) else None
    own = (each for each in readers(estimate, name) if columns_read([each.expression]) == [name])
    return Grouping(name, spread, next((each for each in own if each.levels == tuple(spread.labels)), None))
