"""Results as frames, whose `attrs` say what they are, what was held, and why any is NaN."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Dates, Numbers
from linkfit.effects import scale
from linkfit.effects.averages import Populations
from linkfit.effects.integrated import group_notes, widened
from linkfit.effects.quantities import Quantities
from linkfit.errors import AliasWarning, BoundaryWarning, SeparationWarning, listing, warn
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.sandwich.covariance import LACKING
from linkfit.formula.syntax import title
from linkfit.inference.distributions import check_level
from linkfit.inference.effects import wald_or_profile
from linkfit.inference.forms import Forms, forms_table, linearized
from linkfit.inference.robust import describe_errors
from linkfit.prediction.expected import as_labels

ERRORS = ["std_error", "lower", "upper", "p_value"]
BIASED = "The penalty biases these estimates, so they have no valid standard errors or intervals."
Labels = Sequence[tuple[str, pd.Index]]


def outcome_labels(estimate: Estimate) -> list[tuple[str, pd.Index]]:
    """The labels of a row's means, if it has several."""
    return [("outcome", pd.Index(outcomes))] if (outcomes := estimate.likelihood.outcomes) else []


def typed_labels(estimate: Estimate, name: object, labels: pd.Index) -> pd.Index:
    """The values of a column as times if it holds those, and otherwise as integers if they are whole."""
    if labels.dtype.kind != "f":
        return labels
    values = labels.to_numpy()
    kind = estimate.design.times.get(str(name))
    if isinstance(kind, Dates):
        kind = replace(kind, zone=dict(estimate.design.encoder.zones).get(str(name)))
    whole = np.array_equal(values, np.rint(values).clip(-1e15, 1e15))
    example = kind if isinstance(kind, Numbers) else Numbers(np.empty(0, int if whole else float))
    return as_labels(values, example).rename(labels.name)


def typed_index(estimate: Estimate, index: pd.Index) -> pd.Index:
    """The same for each level of a result's index."""
    if not isinstance(index, pd.MultiIndex):
        return typed_labels(estimate, index.name, index)
    levels: Any = [typed_labels(estimate, level.name, level) for level in index.levels]
    return index.set_levels(levels)


def delta_table(
    estimate: Estimate,
    found: Quantities,
    index: pd.Index,
    level: float,
    *,
    ratio: bool = False,
    linear: bool = False,
    variance_slopes: Floats | None = None,
) -> pd.DataFrame:
    """Quantities with intervals and tests. They may be the logs of a `ratio`, and `linear` in the coefficients."""
    check_level(level)
    values = np.where(found.inestimable, np.nan, found.values)
    if estimate.shrunk:
        return pd.DataFrame({"estimate": np.exp(values) if ratio else values, **dict.fromkeys(ERRORS, np.nan)}, index)
    measured = np.isfinite(values) & np.isfinite(found.gradient).all(axis=1)
    forms = linearized(estimate, values, np.where(measured[:, None], found.gradient, 0.0))
    if variance_slopes is not None:
        forms = widened(estimate, forms, np.where(measured[:, None], variance_slopes, 0.0))
    if linear and estimate.solution.on_boundary:
        table = wald_or_profile(estimate, _without_rounding(estimate, forms), index, level, ratio)
    else:
        table = forms_table(estimate, forms, index, level, ratio)
        if estimate.solution.on_boundary:
            measured[:] = False
            warn(BoundaryWarning("The maximum is on the boundary, where Wald intervals do not hold, so they are NaN."))
    if not measured.all():
        table.loc[~measured, ERRORS] = np.nan
    return table


def _without_rounding(estimate: Estimate, forms: Forms) -> Forms:
    """A profile needs the rows and a single coefficient, and differences of averages leave rounding in the others."""
    if estimate.training is None:
        return forms
    squares = estimate.rows.sum(lambda block: block.x.gram(None)).squares()[estimate.index.basis.positions]
    sizes = np.abs(forms.weights) / np.sqrt(np.where(squares > 0, squares, 1.0))
    return forms._replace(weights=np.where(sizes > 1e-10 * sizes.max(axis=1, keepdims=True), forms.weights, 0.0))


def spelled(value: object) -> str:
    """A level as it is, and a number to six digits."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def named(index: pd.Index, rows: Mask) -> str:
    """Some rows of a result, for a message."""
    keys = (key if isinstance(key, tuple) else (key,) for key in index[rows])
    return listing((f"({', '.join(map(spelled, key))})" if len(key) > 1 else spelled(key[0]) for key in keys), 4)


def not_estimable(index: pd.Index, rows: Mask) -> Iterator[str]:
    """A note and a warning of results that the data leave open."""
    if rows.any():
        text = f"Not estimable, because of an empty cell or an aliased column: {named(index, rows)}."
        warn(AliasWarning(f"{text} Choose levels with at=, or simplify the model."))
        yield text


def reasons(estimate: Estimate, found: Quantities, table: pd.DataFrame) -> Iterator[str]:
    """Why some results are NaN or in doubt. What a reader of the bare frame could miss is also a warning."""
    open_rows = found.inestimable
    yield from not_estimable(table.index, open_rows)
    if (invalid := found.invalid & ~open_rows).any():
        text = f"Some means lie outside the family's range, so treat with care: {named(table.index, invalid)}."
        warn(BoundaryWarning(text))
        yield text
    if estimate.robust and estimate.robust.lacks_degrees and table["lower"].isna().any():
        yield LACKING
    lacking = table["std_error"].isna().to_numpy() & ~open_rows
    if estimate.shrunk:
        yield BIASED
    elif estimate.solution.on_boundary:
        yield "On the boundary only a multiple of one coefficient has an interval, which is its profile's."
    elif estimate.solution.limit:
        if lacking.any():
            text = f"Separation leaves only a limit, or no value, and no interval: {named(table.index, lacking)}."
            warn(SeparationWarning(f"{text} Merge rare levels, or penalize the fit."))
            yield text
        known = (
            "Estimates on an edge" if estimate.likelihood.distributional else "Means that separation drives to a limit"
        )
        yield f"{known} count as known, so intervals that rest on them are too narrow."
    elif (lacking := lacking & ~invalid & np.isfinite(table["estimate"].to_numpy())).any():
        yield f"Too few rows or clusters inform a standard error for {named(table.index, lacking)}."


def averaging_notes(estimate: Estimate, populations: Populations, *, rate: bool) -> Iterator[str]:
    """Which rows were averaged, with what weights, and what was set in them."""
    design = estimate.design
    weights = {
        "weights": design.arguments.weights is not None,
        "trials": design.response.grouped,
        scale.exposure(estimate): rate,
    }
    factors = [name for name, used in weights.items() if used]
    weighted = f", weighted by {' times '.join(factors)}" if factors else ""
    groups = " and ".join(each.name for each in populations.groups)
    rows = f"the rows at each level of {groups}" if groups else f"the {design.nobs:,} rows used"
    yield f"Averaged over {rows}{weighted}."
    if populations.settings:
        yield f"Every row is set to the given value of {' and '.join(populations.settings)}."
    if (offsets := design.encoder.formula.offsets) and not rate:
        yield f"The offset, {' + '.join(map(title, offsets))}, is part of each row's mean."
    yield from scale.written_scale_notes(estimate)


def stamp(estimate: Estimate) -> int:
    """A number that tells the results of one fit from those of another."""
    return zlib.crc32(np.append(estimate.solution.estimates, estimate.std_errors).tobytes())


def described(
    estimate: Estimate,
    table: pd.DataFrame,
    kind: str,
    heading: str,
    measure: str,
    level: float,
    notes: Iterable[str],
    *,
    ratio: bool = False,
    groups: str = "typical",
) -> pd.DataFrame:
    """A result with what its table and its plot need: a `heading` for the whole, and the `measure` of its estimates."""
    table.attrs |= {"kind": kind, "title": heading, "measure": measure, "level": level, "ratio": ratio}
    errors = [f"Standard errors are {describe_errors(estimate)}."] if estimate.spec.sandwich else []
    table.attrs |= {
        "notes": [*notes, *group_notes(estimate, averaged=groups == "average"), *errors],
        "fit": stamp(estimate),
    }
    return table
