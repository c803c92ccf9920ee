"""Predictions at settings that an analysis found, for a run that confirms them."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from linkfit.errors import LinkfitError, check_choice, listing
from linkfit.inference.distributions import critical
from linkfit.inference.forms import margins
from linkfit.surface.coding import as_number
from linkfit.surface.conditions import hold
from linkfit.surface.optimum import warn_if_far
from linkfit.surface.surface import Surface


@runtime_checkable
class Located(Protocol):
    """A result with a point in natural units, such as an optimum. Its `settings`, if it has any, say more."""

    @property
    def point(self) -> "pd.Series[float]":
        """The numeric factors' settings."""


def settings_in(new: object) -> Mapping[str, object] | None:
    """The value of each variable, if what is to be predicted is one point and no table."""
    if isinstance(new, pd.Series):
        return {str(name): value for name, value in new.items()}
    if isinstance(new, Located) and not isinstance(new, pd.DataFrame):
        return getattr(new, "settings", None) or settings_in(new.point)
    return None


def predict_at(
    surface: Surface, settings: Mapping[str, object], interval: str | None, level: float, runs: object
) -> "pd.Series[float] | pd.DataFrame":
    """As `predict` does for a row. Variables that the settings leave out, such as blocks, are as in `optimize`."""
    estimate = surface.estimate
    if lacking := [name for name in surface.factors if pd.isna(settings.get(name, np.nan))]:
        raise LinkfitError(f"This point has no setting of {listing(lacking)}. Give a table with every factor.")
    held, fixed = hold(surface, {name: value for name, value in settings.items() if name in estimate.inputs})
    point = np.array([fixed[name] for name in surface.factors])
    warn_if_far([surface], [point])
    forms = held.forms(point[None])
    if interval is None:
        return pd.Series(forms.values, name="fit")
    check_choice("kind of interval", interval, ("confidence", "prediction"))
    error = forms.errors
    half = margins(estimate, forms, level)
    if interval == "prediction":
        if not (weight := 1.0 if runs is None else as_number(runs)) > 0:
            raise LinkfitError(f"For one point, weights= is a positive number, such as that of the runs, not {runs!r}.")
        error = np.sqrt(np.square(error) + estimate.dispersion / weight)
        half = critical(level, estimate.df_dispersion) * error
    columns = {"fit": forms.values, "std_error": error, "lower": forms.values - half, "upper": forms.values + half}
    return pd.DataFrame(columns)
