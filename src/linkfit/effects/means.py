"""The mean at each level of some variables: on a balanced grid, or standardized to the rows."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from linkfit.arrays import Floats
from linkfit.data.columns import Dates
from linkfit.effects import curve, frames, scale
from linkfit.effects.averages import Populations, average, require_room, require_rows
from linkfit.effects.counterfactual import Counterfactuals
from linkfit.effects.grid import grid_offsets, grid_rows, grid_variances
from linkfit.effects.held import held_notes, held_values
from linkfit.effects.integrated import EffectDistribution, integrated, with_variance_slopes
from linkfit.effects.quantities import Quantities
from linkfit.effects.run import MeanModel
from linkfit.effects.selection import kept_predictors
from linkfit.effects.terms import columns_read
from linkfit.effects.variables import (
    Settings,
    column_names,
    given_settings,
    level_notes,
    require_one_coding,
)
from linkfit.errors import LinkfitError, check_choice, listing
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import check_level
from linkfit.inference.effects import At, Names, product_index
from linkfit.likelihoods.limits import at_limits
from linkfit.linalg.matrix import Matrix
from linkfit.matrices.grid import combinations
from linkfit.prediction.bands import carried_over, mean_limits


def means(
    estimate: Estimate, what: Names, by: Names, at: At, over: str, level: float, groups: str = "typical"
) -> pd.DataFrame:
    """The means, indexed by `by`, then `at`, then `what`, then any outcome."""
    check_choice("value of over", over, ("grid", "rows"))
    check_level(level)
    if over == "rows":
        require_rows(estimate, "means(over='rows')")
    names = column_names(estimate, what)
    within = column_names(estimate, by)
    if twice := set(names) & set(within):
        raise LinkfitError(f"{listing(sorted(twice))} is both the variable and in by=. Name it once.")
    given = given_settings(estimate, at)
    for name in {*names, *within} - set(given):
        require_one_coding(estimate, estimate.inputs[name])
    own = {name: given.pop(name, estimate.inputs[name].spread) for name in names}
    rate = scale.is_rate(estimate, [*names, *within, *given])
    model = replace(MeanModel.of(estimate, rate=rate), random=EffectDistribution.asked(estimate, groups))
    quantity = scale.quantity(estimate, rate=rate)
    with np.errstate(all="ignore"):
        if over == "rows":
            table, notes = _standardized(estimate, model, own, Populations.of(estimate, within, given), level)
        else:
            settings = {name: estimate.inputs[name].spread for name in within} | given | own
            table, notes = _on_grid(estimate, model, settings, level)
            if inverse := scale.inverse_transform(estimate):
                table = _carried_back(table, inverse)
                quantity = inverse.quantity
                notes.append(f"Means and limits are carried back from {estimate.design.response.name}.")
            else:
                notes += scale.written_scale_notes(estimate)
    notes += level_notes(estimate, [*within, *names])
    table.index = frames.typed_index(estimate, table.index)
    dates = [name for name in [*within, *names] if isinstance(estimate.design.times.get(name), Dates)]
    if dates := [name for name in dates if estimate.inputs[name].categorical]:
        notes.append(f"The levels of {listing(dates)} are days since 1970, unless at= gives dates.")
    if rate or scale.is_transformed(estimate):
        table.columns.name = quantity
    title = f"{'Standardized' if over == 'rows' else 'Estimated'} {quantity}"
    title += f", by {' and '.join(names)}" if names else ""
    return frames.described(
        estimate, table, "means", title, quantity[0].upper() + quantity[1:], level, notes, groups=groups
    )


def _index(estimate: Estimate, labels: frames.Labels) -> pd.Index:
    labels = [*labels, *frames.outcome_labels(estimate)]
    return product_index(labels) if labels else pd.Index(["overall"])


def _standardized(
    estimate: Estimate, model: MeanModel, own: Settings, populations: Populations, level: float
) -> tuple[pd.DataFrame, list[str]]:
    require_room(estimate, math.prod(map(len, own.values())))
    question = Counterfactuals.of(model, *combinations(own))

    def averaged(random: EffectDistribution | None) -> Quantities:
        (found,) = average(estimate, replace(model, random=random), [question], populations)
        return Quantities(found.packed.swapaxes(0, 1)).flat()

    found, slopes = with_variance_slopes(estimate, model.random, averaged)
    index = _index(estimate, [*populations.labels, *((name, each.labels) for name, each in own.items())])
    linear = curve.has_link(estimate.likelihood, "identity")
    table = frames.delta_table(estimate, found, index, level, linear=linear, variance_slopes=slopes).drop(
        columns="p_value"
    )
    # A limit beyond the range of the means says no more than the end of that range does.
    wanted = estimate.likelihood.response_type
    low, high = (0.0, 1.0) if estimate.likelihood.outcomes else wanted.means
    inside = table["estimate"].between(low, high)
    table.loc[inside, ["lower", "upper"]] = table.loc[inside, ["lower", "upper"]].clip(low, high)
    notes = [f"Every row is set to each value of {' and '.join(own)} in turn."] if own else []
    notes += frames.averaging_notes(estimate, populations, rate=model.rate)
    return table, [*notes, *frames.reasons(estimate, found, table)]


def _on_grid(estimate: Estimate, model: MeanModel, settings: Settings, level: float) -> tuple[pd.DataFrame, list[str]]:
    rows, lacking = grid_rows(estimate, settings)
    x = Matrix.of(estimate.index.basis.lift(rows).T)
    eta, signs = model.at(x, None if model.rate else grid_offsets(estimate, settings))
    mean, jacobian = curve.response(estimate.likelihood, eta, signs)
    drift = np.where(lacking | estimate.solution.inestimable(x), np.nan, 0.0)
    invalid = model.invalid(eta[0, :, None])
    index = _index(estimate, [(name, each.labels) for name, each in settings.items()])
    if model.random:
        found, table = _over_groups(
            estimate, model.random, settings, Quantities.of(eta[0], x.dense.T, (drift, 0.0)), index, level
        )
    elif estimate.likelihood.has_family:
        limits = eta[0] if signs is None else at_limits(eta[0], signs[0])
        found = Quantities.of(limits, x.dense.T, (drift, 0.0), invalid)
        table = _from_link(estimate, frames.delta_table(estimate, found, index, level, linear=True), jacobian[0, 0])
    else:
        gradient = np.array([estimate.index.row_forms(x, amounts) for amounts in jacobian])
        found = Quantities(Quantities.of(mean, gradient, (drift, 0.0)).packed.swapaxes(0, 1))
        table = _with_limits(estimate, found, index, level)
        found = found.flat()
    held = _held(estimate, settings, rate=model.rate)
    table = table.drop(columns="p_value")
    table.attrs["held"] = held
    return table, [*held_notes(estimate, held), *frames.reasons(estimate, found, table)]


def _over_groups(
    estimate: Estimate,
    random: EffectDistribution,
    settings: Settings,
    typical: Quantities,
    index: pd.Index,
    level: float,
) -> tuple[Quantities, pd.DataFrame]:
    """Means over the groups, from a typical group's predictors. Their limits too come from the link scale."""
    link = estimate.likelihood.link

    def linked(effects: EffectDistribution | None) -> Quantities:
        assert effects
        mean, slope = integrated(link, typical.values, grid_variances(estimate, settings, effects))
        return typical.through(link.link(mean), slope / link.derivative(link.link(mean)))

    found, slopes = with_variance_slopes(estimate, random, linked)
    table = frames.delta_table(estimate, found, index, level, variance_slopes=slopes)
    return found, _from_link(estimate, table, link.derivative(found.values))


def _from_link(estimate: Estimate, table: pd.DataFrame, slopes: Floats) -> pd.DataFrame:
    """A table of linear predictors as one of means."""
    low, high = estimate.likelihood.valid_range
    eta = table["estimate"].to_numpy()
    mean = estimate.likelihood.link.inverse(eta)
    lower, upper = carried_over(estimate.likelihood, eta, mean, table[["lower", "upper"]].to_numpy().T)
    valid = np.where((eta < low - 1e-8) | (eta > high + 1e-8), np.nan, 1.0)
    return table.assign(
        estimate=mean,
        std_error=valid * table["std_error"].to_numpy() * np.abs(slopes),
        lower=valid * lower,
        upper=valid * upper,
    )


def _with_limits(estimate: Estimate, found: Quantities, index: pd.Index, level: float) -> pd.DataFrame:
    """Means that no one predictor gives. The limits of outcomes' probabilities come from their log odds."""
    if not estimate.likelihood.outcomes:
        table = frames.delta_table(estimate, found.flat(), index, level)
        mean, upper = table[["estimate", "upper"]].to_numpy().T
        table["lower"], table["upper"] = mean_limits(estimate.likelihood, mean, upper - mean)
        # A mean at an end of its range is only a limit.
        table.loc[(table["std_error"] == 0) & table["lower"].isna(), "std_error"] = np.nan
        return table
    share = found.values
    # Not one less the share, which has no digits left where that outcome is all but sure.
    rest = share @ (1 - np.eye(share.shape[1]))
    table = frames.delta_table(estimate, found.through(np.log(share / rest), 1 / (share * rest)).flat(), index, level)
    return table.assign(
        estimate=np.where(found.inestimable, np.nan, share).ravel(),
        std_error=table["std_error"].to_numpy() * (share * rest).ravel(),
        lower=expit(table["lower"].to_numpy()),
        upper=expit(table["upper"].to_numpy()),
    )


def _carried_back(table: pd.DataFrame, inverse: scale.BackTransform) -> pd.DataFrame:
    error = table["std_error"].to_numpy() * inverse.derivative(table["estimate"].to_numpy())
    carried = {name: inverse.function(table[name].to_numpy()) for name in ("estimate", "lower", "upper")}
    return table.assign(std_error=error, **carried)


def _held(estimate: Estimate, settings: Settings, *, rate: bool) -> dict[str, object]:
    encoder = estimate.design.encoder
    names = dict.fromkeys([*kept_predictors(estimate), *(() if rate else columns_read(encoder.offsets))])
    return held_values(estimate, names, settings)
