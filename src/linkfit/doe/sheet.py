"""Run sheets: make one from coded points, add to it and save it."""

import json
import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.stated import (
    CONSTRAINTS,
    STATEMENT,
)
from linkfit.data.write import PathLike, write_table
from linkfit.doe.arguments import (
    BLOCK,
    CODED,
    ORDER,
    RUN,
    Codings,
    as_list,
    check_new_names,
    check_runs,
    generator,
    whole,
)
from linkfit.doe.levels import Listed, categorical
from linkfit.doe.reading import RunSheet, as_frame, coded_column, numbers_in, stated_by
from linkfit.doe.settings import Step, as_steps, settings_of
from linkfit.doe.space import numeric_ranges
from linkfit.errors import DataError, DataWarning, LinkfitError, warn
from linkfit.surface.coding import AS_IS, Coding
from linkfit.surface.constraints import applicable
from linkfit.surface.region import TOLERANCE


def with_center(points: Floats, center: int, codings: Codings | None = None) -> Floats:
    """Points followed by runs at the centre, where a factor with listed numbers has the one nearest its middle.

    Categories have no centre, so the runs are repeated at each combination of them that the points have.
    """
    middle = np.zeros((whole("center", center, 0), points.shape[1]))
    if center and codings:
        if (text := categorical(codings)).all():
            raise LinkfitError("All factors are categorical, so there is no centre. Repeat runs with replicates=.")
        for at, coding in enumerate(codings.values()):
            if isinstance(coding, Listed):
                middle[:, at] = min(coding.settings, key=abs)
        middle = at_categories(middle[:, ~text], codings, points[:, text])
    return np.vstack([points, middle])


def at_categories(numeric: Floats, codings: Codings, levels: Floats) -> Floats:
    """Settings of the numeric factors, repeated at each distinct row of the categories' levels."""
    text = categorical(codings)
    levels = np.unique(levels, axis=0)
    check_runs(len(numeric) * len(levels))
    points = np.empty((len(levels), len(numeric), len(codings)))
    points[..., ~text] = numeric
    points[..., text] = levels[:, None]
    return points.reshape(-1, len(codings))


def run_sheet(
    codings: Codings, blocks: Sequence[Floats], seed: int | None, randomize: bool, *, step: Step = None
) -> pd.DataFrame:
    """The sheet of some blocks of coded points, each given in standard order."""
    steps = as_steps(step, codings)
    sizes = [len(block) for block in blocks]
    check_runs(total := sum(sizes))
    block = np.repeat(np.arange(len(blocks)), sizes)
    keys = generator(seed).random(total)
    order = np.lexsort((keys, block)) if randomize else np.arange(total)
    # Adding zero turns -0 into 0.
    coded = dict(zip(codings, np.vstack(blocks)[order].T + 0.0, strict=True))
    columns = {name: settings_of(name, codings[name], values, steps.get(name)) for name, values in coded.items()}
    frame = pd.DataFrame(
        {RUN: np.arange(1, total + 1), ORDER: order + 1}
        | ({BLOCK: [f"B{at + 1}" for at in block]} if len(blocks) > 1 else {})
        | {name: natural for name, (natural, _) in columns.items()}
        | {name + CODED: values for name, (_, values) in columns.items()}
    )
    return _with_statement(frame, codings)


def _with_statement(frame: pd.DataFrame, codings: Codings) -> pd.DataFrame:
    """A sheet that keeps its plan when settings are typed over. Factors in coded units need none."""
    if any(coding != AS_IS for coding in codings.values()):
        levels = {name: coding if isinstance(coding, Coding) else coding.levels for name, coding in codings.items()}
        frame.attrs[STATEMENT] = json.dumps(levels, ensure_ascii=False)
    return frame


def with_constraints(frame: pd.DataFrame, constraints: Sequence[str]) -> pd.DataFrame:
    """A sheet that also states the constraints that its runs keep to."""
    if constraints:
        frame.attrs[STATEMENT] = json.dumps({**stated_by(frame), CONSTRAINTS: constraints}, ensure_ascii=False)
    return frame


def add_block(sheet: RunSheet, points: Floats, seed: int | None, randomize: bool, *, step: Step = None) -> pd.DataFrame:
    """A sheet with more runs, as a block of their own. The old rows keep all that was typed into them."""
    old = sheet.frame.drop(columns=STATEMENT, errors="ignore")
    new = run_sheet(sheet.codings, [points], seed, randomize, step=step)
    check_runs(len(old) + len(new))
    for place, name in enumerate((RUN, ORDER)):
        if name not in old:
            old.insert(place, name, np.arange(1, len(old) + 1))
        new[name] += int(numbers_in(old, name).max())
    if BLOCK not in old:
        old.insert(list(old).index(ORDER) + 1, BLOCK, "B1")
    old[BLOCK] = old[BLOCK].astype(str)
    used = set(old[BLOCK])
    new[BLOCK] = next(label for at in count(len(used) + 1) if (label := f"B{at}") not in used)
    return _with_statement(pd.concat([old, new], ignore_index=True), sheet.codings)


def with_old_constraints(frame: pd.DataFrame, old: RunSheet) -> pd.DataFrame:
    """A sheet with added runs, which still states the constraints that those meet. It warns of the others."""
    points = np.column_stack([coded_column(frame, name, each) for name, each in old.codings.items()])
    added = points[len(old.frame) :, ~categorical(old.codings)]
    kept = []
    for text, limits in applicable(old.constraints, numeric_ranges(old.codings)):
        if broken := int((limits.normalised().room(added) < -TOLERANCE).any(axis=1).sum()):
            advice = "To keep to it, add runs with lk.doe.optimal(augment=)."
            warn(DataWarning(f"The sheet was planned under {text!r}, which {broken} of the new runs break. {advice}"))
        else:
            kept.append(text)
    return with_constraints(frame, kept)


def with_responses(sheet: pd.DataFrame, responses: str | Sequence[str]) -> pd.DataFrame:
    """A sheet for a file: with an empty column for each result, and with any statement of its factors as a column."""
    names = as_list(responses)
    check_new_names(names, [*map(str, sheet.columns), STATEMENT])
    if STATEMENT in sheet.attrs and STATEMENT not in sheet:
        sheet = sheet.assign(**{STATEMENT: sheet.attrs[STATEMENT]})
    # The statement is long, and would push the results off the page.
    return sheet.reindex(columns=sorted([*sheet.columns, *names], key=lambda name: name == STATEMENT))


def check_unused(path: PathLike) -> None:
    """Refuse a name that a file already has."""
    if os.path.lexists(Path(path).expanduser()):
        raise DataError(f"{path} already exists, and may hold results. Choose another name, or remove it first.")


def save(sheet: pd.DataFrame, path: PathLike, *, responses: str | Sequence[str] = (), overwrite: bool = False) -> None:
    """Write a run sheet, to be printed and filled in.

    Parameters
    ----------
    sheet
        A run sheet.
    path
        A .csv, .tsv or .xlsx file.
    responses
        The names of empty columns to add for the results.
    overwrite
        Replace the file if there is one. By default that is refused, as it may hold results.
    """
    if not isinstance(path, str | os.PathLike):
        raise LinkfitError(f"Give the name of a file, such as 'runs.xlsx', not {path!r}.")
    if not overwrite:
        check_unused(path)
    write_table(with_responses(as_frame(sheet), responses), path)
