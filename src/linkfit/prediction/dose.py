"""The dose at which a binomial model gives a probability, such as the LD50."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import ExtrapolationWarning, LinkfitError, listing, warn
from linkfit.fitting.estimate import Estimate
from linkfit.inference.effects import product_index, require_input, row_forms, term_inputs
from linkfit.inference.forms import Forms, margins
from linkfit.matrices.grid import Setting, grid, numbers
from linkfit.matrices.layout import encode, read_offset
from linkfit.matrices.new_rows import extrapolations


def dose(estimate: Estimate, p: object, of: str | None, settings: dict[str, Setting], level: float) -> pd.DataFrame:
    """The value of a numeric variable at which a binomial model gives each probability."""
    if estimate.family.response != "proportion":
        raise LinkfitError(f"dose() needs a binomial model, and this one's family is {estimate.family.name}.")
    shares = np.atleast_1d(np.asarray(p))
    if shares.dtype.kind != "f" or shares.ndim > 1 or not ((shares > 0) & (shares < 1)).all():
        raise LinkfitError(f"p must be one or more probabilities between 0 and 1, such as 0.5, not {p!r}.")
    others = [name for names in term_inputs(estimate) for name in names if name not in settings]
    numeric = list(dict.fromkeys(name for name in others if not estimate.inputs[name].categorical))
    variable = require_input(estimate, of) if of else estimate.inputs[numeric[0]] if len(numeric) == 1 else None
    if variable is None or variable.name not in numeric:
        raise LinkfitError(
            f"Name the numeric variable that is the dose, with of=. The model has {listing(numeric) or 'none'}."
        )
    # No subgroup stands for the others, so each gets its own dose.
    settings = settings | {name: estimate.inputs[name].spread for name in others if name not in numeric}
    sizes = [len(setting) for setting in settings.values()]
    rows = []
    for places in np.ndindex(*sizes):
        held = {key: settings[key].only(at) for key, at in zip(settings, places, strict=True)}
        rows += [_dose(estimate, variable.name, held, share, level) for share in shares]
    index = product_index([*((key, setting.labels) for key, setting in settings.items()), ("p", pd.Index(shares))])
    table = pd.DataFrame(rows, index=index, columns=["estimate", "std_error", "lower", "upper"])
    found = grid(estimate.design, estimate.inputs, {variable.name: numbers(table["estimate"].dropna().to_numpy())})
    for doubt in extrapolations({variable.name: estimate.ranges[variable.name]}, found):
        warn(doubt)
    return table


def _dose(estimate: Estimate, name: str, held: Mapping[str, Setting], share: float, level: float) -> list[float]:
    """A dose and its error. Its limits are Wald's on the scale at which the dose enters, such as its log."""
    design = estimate.design
    target = float(estimate.likelihood.link.link(np.array([share]))[0])
    low, high = estimate.ranges[name]

    def forms_at(doses: Floats) -> Forms:
        table = grid(design, estimate.inputs, {**held, name: numbers(doses)})
        rows = encode(design.layout, table).to_array()[design.layout.positions].T
        offset = read_offset(design.encoder, table)
        # A dose that a transform cannot take, such as a negative one under log(), comes out NaN by way of its offset.
        valid = np.asarray(np.isfinite(rows).all(axis=1))
        offset = np.where(valid, 0.0 if offset is None else offset, np.nan)
        rows = np.column_stack([np.where(valid[:, None], rows, 0.0), offset])
        return row_forms(estimate, rows)

    doses = _trial_doses(low, high)
    with np.errstate(all="ignore"):
        curve = forms_at(doses).values
        solve = partial(_crossing, lambda dose: float(forms_at(np.array([dose])).values[0]), doses, curve)
        inside = curve[(low <= doses) & (doses <= high)]
        if np.isfinite(inside).all() and np.count_nonzero(np.diff(inside > target)) > 1:
            raise LinkfitError(
                f"The fitted curve reaches {share:g} at more than one value of {name}, so the dose is not unique."
            )
        if np.isnan(found := solve(target, (low + high) / 2)):
            warn(
                ExtrapolationWarning(
                    f"The fit has no finite value of {name} with probability {share:g}, so that dose is NaN."
                )
            )
            return [np.nan] * 4
        step = 1e-6 * (min(abs(found), high - low) or high - low)
        near = forms_at(found + np.array([-step, 0.0, step]))
        error = float(near.errors[1])
        slope = (near.values[2] - near.values[0]) / (2 * step)
        rise = Forms(*(part[2:] - part[:1] for part in near))
        if not abs(rise.values[0]) > margins(estimate, rise, level)[0]:
            # A flat curve agrees with the data, and then so does any dose (Fieller).
            return [found, error / abs(slope), -np.inf if np.isfinite(curve[0]) else 0.0, np.inf]
        half = margins(estimate, near, level)[1] * np.sign(slope)
        return [found, error / abs(slope), solve(target - half, found), solve(target + half, found)]


def _trial_doses(low: float, high: float) -> Floats:
    """Doses among which to bracket a crossing: across the data, ever further out, and ever closer to zero."""
    reach = np.geomspace(0.02, 1e6, 60)
    beyond = (high - low) * reach
    return np.unique(np.concatenate([np.linspace(low, high, 65), low - beyond, high + beyond, low / (1 + reach)]))


def _crossing(predictor: Callable[[float], float], doses: Floats, curve: Floats, target: float, near: float) -> float:
    """Where a curve, known at some doses, crosses a target. Of several places, the nearest."""
    from scipy.optimize import brentq

    gaps = np.where(np.isfinite(curve), curve - target, np.nan)
    if not (places := np.flatnonzero(gaps[:-1] * gaps[1:] <= 0)).size:
        return np.nan
    at = places[np.abs(doses[places] - near).argmin()]
    return float(brentq(lambda dose: predictor(dose) - target, doses[at], doses[at + 1], xtol=1e-300, rtol=1e-13))
