"""Read a run sheet back, after a lab has typed into it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.files import read
from linkfit.data.source import match_names
from linkfit.data.stated import (
    STATEMENT,
    Stated,
    as_levels,
    made_numeric,
    stated_constraints,
    stated_levels,
    statement,
)
from linkfit.data.write import PathLike
from linkfit.doe.arguments import (
    BLOCK,
    CODED,
    ORDER,
    Codings,
    Factors,
    as_codings,
    check_runs,
)
from linkfit.doe.levels import Categories, FactorCoding, Listed, as_factor_coding, categorical
from linkfit.doe.settings import beyond_rounding, settings_of
from linkfit.errors import DataError, LinkfitError, check_choice, collecting, warn
from linkfit.surface.coding import recover_coding

SheetLike = pd.DataFrame | PathLike


@dataclass(frozen=True)
class RunSheet:
    """A run sheet, understood.

    Attributes
    ----------
    planned, actual
        A row of coded settings for each run: as the coded columns have them, and as the natural ones do
        but for the default rounding.
    blocks
        Each run's block, counting from 0.
    """

    frame: pd.DataFrame
    codings: Codings
    planned: Floats
    actual: Floats
    blocks: Ints

    @property
    def constraints(self) -> list[str]:
        """Those that it states."""
        return stated_constraints(stated_by(self.frame))

    @property
    def standard_order(self) -> Ints:
        """The positions of the runs before they were shuffled."""
        return np.argsort(numbers_in(self.frame, ORDER)) if ORDER in self.frame else np.arange(len(self.frame))

    @property
    def numeric(self) -> Floats:
        """The planned settings of the factors that are not categories."""
        return self.planned[:, ~categorical(self.codings)]

    @property
    def corners(self) -> Mask:
        """Which runs have every numeric factor low or high."""
        return np.asarray(np.isclose(np.abs(self.numeric), 1).all(axis=1))

    @property
    def two_level(self) -> bool:
        """Whether the numeric factors have corners, and no other runs except at the centre."""
        return bool(self.corners.any() and np.allclose(self.numeric[~self.corners], 0))

    def check_two_categories(self, what: str) -> None:
        """Refuse categories that have no low and high."""
        for name, coding in self.codings.items():
            if isinstance(coding, Categories) and (size := len(coding.levels)) > 2:
                raise LinkfitError(
                    f"{what} needs two-level factors, and {name} has {size} levels. "
                    "Judge the design with lk.doe.evaluate, and add runs with lk.doe.optimal."
                )

    def amounts(self, name: str) -> Floats:
        """A numeric factor's planned settings in natural units."""
        return settings_of(name, self.codings[name], self.planned[:, list(self.codings).index(name)], 0.0)[0]

    def settings(self, names: Sequence[str]) -> Floats:
        """The actual coded settings of some factors."""
        return self.actual[:, [list(self.codings).index(name) for name in names]]


def read_sheet(sheet: SheetLike, coding: Factors | None = None) -> RunSheet:
    """Understand a sheet from its columns alone. With `coding`, it need have no coded columns."""
    frame = as_frame(sheet)
    check_runs(len(frame))
    spellings = match_names([BLOCK], [str(column) for column in frame.columns])
    frame = frame.rename(columns={spelling: name for name, spelling in spellings.items()})
    if coding is None:
        planned = {name: numbers_in(frame, name + CODED) for name in factor_names(frame)}
        stated = stated_by(frame)
        codings: Codings = {name: _recovered(frame, name, planned[name], stated) for name in planned}
    else:
        planned = {}
        codings = as_codings(coding)
    if not codings:
        raise DataError(
            f"This is not a run sheet: it has no pair of columns such as Time and Time{CODED}. "
            "Add such a column for each factor, with -1 at its low setting and 1 at its high one."
        )
    actual = {name: coded_column(frame, name, codings[name]) for name in codings}
    for name, each in codings.items():
        if isinstance(each, Categories):
            frame[name] = each.decode(actual[name])
            # Without a statement, the levels that are left are numbered afresh.
            if planned and not np.isclose(planned[name][:, None], each.settings).any(axis=1).all():
                frame[name + CODED] = planned[name] = actual[name]
    blocks = pd.factorize(frame[BLOCK])[0] if BLOCK in frame else np.zeros(len(frame), dtype=np.intp)
    if blocks.min() < 0:
        raise DataError(f"{BLOCK} is empty in row {frame.index[int(blocks.argmin())]}. Give every run its block.")
    as_planned, as_run = (np.column_stack(list(columns.values())) for columns in (planned or actual, actual))
    return RunSheet(frame, codings, as_planned, beyond_rounding(as_run, as_planned), blocks)


def factor_names(frame: pd.DataFrame) -> list[str]:
    """The columns that have a coded one. A coded column on its own would be a factor that goes unseen."""
    coded = [name.removesuffix(CODED) for name in map(str, frame.columns) if name.endswith(CODED)]
    if alone := [name for name in coded if name not in frame]:
        raise DataError(f"The sheet has {alone[0]}{CODED} but no {alone[0]}. Rename or drop the two columns together.")
    return [name for name in frame.columns if name in coded]


def coded_column(frame: pd.DataFrame, name: str, coding: FactorCoding) -> Floats:
    """A factor's settings in coded units, from its natural ones."""
    if not isinstance(coding, Categories):
        return coding.encode(numbers_in(frame, name))
    check_choice("column", name, [str(column) for column in frame.columns])
    return coding.encode(frame[name], name, numbers_in(frame, name + CODED) if name + CODED in frame else None)


def _recovered(frame: pd.DataFrame, name: str, planned: Floats, stated: Stated) -> FactorCoding:
    """A factor as the sheet states it, unless its rows show that it has been changed since."""
    cells = frame[name]
    levels = stated_levels(stated, name)
    given = as_factor_coding(name, levels) if levels else None
    if isinstance(given, Categories):
        found = as_levels(cells, given.levels, planned)
        if not (is_numeric_dtype(cells) and made_numeric(found, given.levels, from_file=STATEMENT in frame)):
            # A new label is a slip, unless a stated one has gone.
            renamed = set(found) - {None, *levels} and set(levels) - set(found)
            return _shown_categories(name, found, planned) if renamed else given
    elif given is None and pd.to_numeric(cells, errors="coerce").count() < cells.count() / 2:
        return _shown_categories(name, cells, planned)
    coding = recover_coding(numbers_in(frame, name), planned, name, stated)
    return given if isinstance(given, Listed) and given.coding == coding else coding


def _shown_categories(name: str, cells: Iterable[object], planned: Floats) -> FactorCoding:
    """The commonest text at each coded value."""
    commonest = pd.Series(map(str, cells)).groupby(planned).agg(lambda texts: texts.mode().iloc[0])
    return as_factor_coding(name, list(dict.fromkeys(commonest)))


def as_frame(sheet: SheetLike) -> pd.DataFrame:
    """A sheet itself, or the one in a file."""
    with collecting() as doubts:
        frame = read(sheet) if isinstance(sheet, str | os.PathLike) else sheet
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"A run sheet is a pandas DataFrame or the path of a file, not a {type(frame).__name__}.")
    if frame.empty or not frame.columns.is_unique:
        raise DataError("A run sheet needs at least one run, and a different name for each column.")
    stated = stated_by(frame) if doubts else {}
    for doubt in doubts:
        # The statement settles how a factor's column is read.
        if not any(repr(name) in str(doubt) for name in stated):
            warn(doubt)
    return frame


def numbers_in(frame: pd.DataFrame, name: str) -> Floats:
    """A column that must have a number in every row."""
    check_choice("column", name, [str(column) for column in frame.columns])
    values = pd.to_numeric(frame[name], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (bad := ~np.isfinite(values)).any():
        raise DataError(f"{name} has no number in row {frame.index[int(bad.argmax())]}. Fill it in, or remove the run.")
    return values


def stated_by(frame: pd.DataFrame) -> Stated:
    """What a sheet states about its factors and constraints."""
    return statement(frame.get(STATEMENT, [frame.attrs.get(STATEMENT)]))
