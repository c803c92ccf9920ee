"""A number's effect along its range, against a reference value."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.effects import frames
from linkfit.effects.grid import grid_changes
from linkfit.effects.held import held_notes, held_values
from linkfit.effects.variables import Settings
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference import effects
from linkfit.inference.distributions import check_level
from linkfit.matrices.grid import numbers, present_values


def require_one_predictor(estimate: Estimate, what: str) -> None:
    """Refuse a model in which a variable has several effects."""
    if estimate.likelihood.predictor_names or estimate.design.encoder.formula.parts:
        raise LinkfitError(
            f"{what} needs a model with one linear predictor, and this has one for each outcome or part. "
            "Use contrast() or marginal(), or the plot 'effect'."
        )


def partners(estimate: Estimate, name: str) -> list[str]:
    """The columns that share a term with one."""
    shared = (other for names in effects.term_inputs(estimate) if name in names for other in names)
    return [other for other in dict.fromkeys(shared) if other != name]


def median(estimate: Estimate, name: str) -> float:
    """The median of a column in the rows used, each as often as it occurred."""
    return float(present_values(estimate.data, name).quantiles(np.array([0.5]))[0])


def against_reference(
    estimate: Estimate, name: str, values: Floats, reference: float, settings: Settings, level: float
) -> pd.DataFrame:
    """The change in the linear predictor from a reference to each of some values, at each combination of settings.

    As in a contrast, other variables that interact with it are held at their mean or averaged over their levels.
    """
    check_level(level)
    start = numbers(np.full(len(values), reference))
    changes, _ = grid_changes(estimate, {**settings, name: numbers(values)}, name, start)
    index = effects.product_index([*((key, each.labels) for key, each in settings.items()), (name, pd.Index(values))])
    # What does not change has no error, and so no degrees of freedom to ask for.
    moved = np.abs(changes).max(axis=1) > 1e-13 * np.abs(changes).max()
    table = pd.DataFrame(0.0, index, ["estimate", "lower", "upper"])
    if moved.any():
        found = effects.wald_or_profile(
            estimate, effects.row_forms(estimate, changes[moved]), index[moved], level, False
        )
        table.iloc[np.flatnonzero(moved)] = found[table.columns].to_numpy()
    notes = _notes(estimate, name, settings, table)
    return frames.described(estimate, table, "contrast", f"Effect of {name}", "Difference", level, notes)


def _notes(estimate: Estimate, name: str, settings: Settings, table: pd.DataFrame) -> Iterator[str]:
    yield from held_notes(estimate, held_values(estimate, partners(estimate, name), settings))
    if not np.isfinite(table["estimate"]).all():
        yield "There is no curve where aliasing or separation leaves it undetermined."
    elif table["lower"].isna().any():
        yield "Where the band is missing, the uncertainty is unknown."
