"""Changes in the linear predictor: between the levels of a factor, or with a number."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints, Mask
from linkfit.effects import frames, scale
from linkfit.effects.adjust import METHODS, adjust
from linkfit.effects.averages import require_room
from linkfit.effects.grid import grid_changes
from linkfit.effects.held import held_notes, held_values
from linkfit.effects.reference import partners
from linkfit.effects.terms import columns_read
from linkfit.effects.variables import Settings, level_notes, require_known_levels, require_no_offset
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting.estimate import Estimate
from linkfit.formula.terms import part_name
from linkfit.formula.update import find_term
from linkfit.formula.values import numeric
from linkfit.inference import effects
from linkfit.inference.distributions import check_level
from linkfit.inference.forms import Forms, degrees_of_freedom
from linkfit.matrices.grid import Input, Setting, numbers


@dataclass(frozen=True)
class Options:
    """How to compare, and how to show the result. The fields are arguments of `contrast`."""

    per: float
    exponentiate: bool
    level: float
    against: str
    adjust: str | None

    @property
    def method(self) -> str:
        """The adjustment, which by default is Tukey's for all pairs and otherwise none."""
        return self.adjust or ("tukey" if self.against == "all" else "none")

    def check(self, *, factor: bool) -> None:
        """Refuse what does not apply to a factor, or to anything else."""
        check_choice("value of against", self.against, ("reference", "all", "previous"))
        check_choice("adjustment", self.method if self.adjust is None else self.adjust, METHODS)
        check_level(self.level)
        if not (isinstance(self.per, int | float | np.number) and self.per and math.isfinite(self.per)):
            raise LinkfitError(f"per= is the size of a change, such as 10, not {self.per!r}.")
        if not factor and (self.against != "reference" or self.method in ("tukey", "dunnett")):
            raise LinkfitError(
                "against=, 'tukey' and 'dunnett' compare the levels of a factor. Leave them out, or fit factor(x)."
            )
        if (needed := {"tukey": "all", "dunnett": "reference"}.get(self.method, self.against)) != self.against:
            raise LinkfitError(f"adjust={self.method!r} is for against={needed!r}. Use that, or adjust='holm'.")


def contrast(
    estimate: Estimate, what: str | Mapping[str, float], by: effects.Names, at: effects.At, options: Options
) -> pd.DataFrame:
    """A variable's effect at each combination of some settings, or a combination of the coefficients."""
    variable = effects.find_input(estimate, what) if isinstance(what, str) else None
    if variable:
        options.check(factor=variable.categorical)
        table, notes = _of_variable(estimate, variable, effects.chosen_settings(estimate, by, at), options)
    else:
        _refuse_interaction(estimate, what)
        forms, index = effects.combination(estimate, what)
        options.check(factor=False)
        if by or at or options.per != 1:
            raise LinkfitError("by=, at= and per= apply to a variable, not to a combination of coefficients.")
        table, notes = _table(estimate, forms, index, np.arange(len(index))[None], 0, options)
    estimates = table["estimate"].to_numpy()
    if not estimate.solution.limit:
        notes += frames.not_estimable(table.index, np.isnan(estimates))
    elif (lacking := table["std_error"].isna().to_numpy()).any():
        notes.append(
            f"Separation or an empty cell leaves only a limit, or no value: {frames.named(table.index, lacking)}."
        )
    notes += [estimate.likelihood.reading_note] if estimate.likelihood.predictor_names else []
    if estimate.design.encoder.formula.parts:
        notes.append("Each is on the scale of one part's coefficients. For the overall mean, use marginal().")
    ratio = options.exponentiate
    notes += [] if ratio else scale.written_scale_notes(estimate)
    title = f"Contrasts of {variable.name}" if variable else "Combinations of the coefficients"
    measure = "Ratio" if ratio else "Difference"
    return frames.described(estimate, table, "contrast", title, measure, options.level, notes, ratio=ratio)


def _refuse_interaction(estimate: Estimate, what: object) -> None:
    """An interaction of one column is also a coefficient, and any other is no combination."""
    if not isinstance(what, str) or what in estimate.names:
        return
    term = find_term(estimate.design.encoder, what)
    if term is not None and len(names := effects.term_inputs(estimate)[term]) > 1:
        raise LinkfitError(
            f"{what} reads several variables. For the effect of one at each level of another, use "
            f"contrast({names[0]!r}, by={names[1]!r}). To test the term, use wald_test({what!r})."
        )


class _Changes(NamedTuple):
    """Changes in the model's columns and offset by subgroup and comparison, and which need a level that the fit lacks.

    The comparisons have `labels` if they are shown. They are among so many distinct `levels`.
    """

    rows: Floats
    lacking: Mask
    labels: pd.Index | None
    levels: int = 0


def _of_variable(
    estimate: Estimate, variable: Input, settings: dict[str, Setting], options: Options
) -> tuple[pd.DataFrame, list[str]]:
    """Other variables that interact with it are held at their mean, or averaged equally over their levels."""
    name = variable.name
    require_no_offset(estimate, variable)
    for key, setting in settings.items():
        require_known_levels(estimate, key, setting)
    own = settings.pop(name, None)
    if variable.categorical:
        changes = _between_levels(estimate, name, variable.spread if own is None else own, settings, options)
    else:
        changes = _along_number(estimate, variable, own, settings, options.per)
    forms = effects.row_forms(estimate, changes.rows.reshape(-1, changes.rows.shape[-1]))
    forms.values[changes.lacking.repeat(estimate.index.linear)] = np.nan
    shown = [(key, setting.labels) for key, setting in settings.items()]
    shown += [] if changes.labels is None else [(name, changes.labels)]
    if outcomes := estimate.likelihood.predictor_names:
        shown.append(("outcome", pd.Index(outcomes)))
    elif estimate.design.encoder.formula.parts:
        forms, parts = _of_parts_with(estimate, name, forms)
        shown += [("part", pd.Index(parts))] * (parts != ["mean"])
    index = frames.typed_index(estimate, effects.product_index(shown)) if shown else pd.Index([name])
    families = np.arange(len(index))[None]
    if variable.categorical:
        groups, pairs = changes.lacking.shape
        families = families.reshape(groups, pairs, -1).swapaxes(1, 2).reshape(-1, pairs)
    table, notes = _table(estimate, forms, index, families, changes.levels, options)
    interacting = set(partners(estimate, name))
    held = held_values(estimate, (each for each in estimate.inputs if each in interacting), settings)
    table.attrs["held"] = held
    return table, [*_change_notes(estimate, variable, options.per), *held_notes(estimate, held), *notes]


def _between_levels(estimate: Estimate, name: str, levels: Setting, settings: Settings, options: Options) -> _Changes:
    if options.per != 1 or len(levels) < 2:
        raise LinkfitError(
            f"{name} is a factor, so its levels are compared with the first. Give two or more, and no per=."
        )
    zeros = np.zeros(len(levels), dtype=np.intp)
    first = Setting(levels.values.take(zeros), levels.labels[zeros])
    rows, lacking = grid_changes(estimate, {**settings, name: levels}, name, first)
    rows = rows.reshape(-1, len(levels), rows.shape[1])
    lacking = lacking.reshape(-1, len(levels))
    earlier, later = _pairs(len(levels), options.against)
    require_room(estimate, len(rows) * len(later))
    labels = pd.Index([f"{a} vs {b}" for a, b in zip(levels.labels[later], levels.labels[earlier], strict=True)])
    # Levels that the formula merges are one mean to Tukey's method.
    distinct = np.unique(rows, axis=1).shape[1] if options.method == "tukey" else len(levels)
    return _Changes(rows[:, later] - rows[:, earlier], lacking[:, later] | lacking[:, earlier], labels, distinct)


def _along_number(
    estimate: Estimate, variable: Input, given: Setting | None, settings: Settings, per: float
) -> _Changes:
    # A variable with two values is compared between them, however it enters.
    two_valued = tuple(variable.spread.labels) == estimate.ranges.get(variable.name)
    default = variable.spread.only(0) if two_valued else variable.typical
    start = numeric((default if given is None else given).values)
    rows, lacking = grid_changes(
        estimate, {**settings, variable.name: numbers(start + per)}, variable.name, numbers(start)
    )
    return _Changes(rows, lacking, None if given is None else given.labels)


def _of_parts_with(estimate: Estimate, name: str, forms: Forms) -> tuple[Forms, list[str]]:
    """The forms of the parts that read a column, and the names of those parts."""
    encoder = estimate.design.encoder
    reading = {part_name(part): name in encoder.part(part).inputs for part in encoder.formula.intercepts}
    kept = np.resize(list(reading.values()), len(forms.values))
    return Forms(*(each[kept] for each in forms)), [part for part, reads in reading.items() if reads]


def _change_notes(estimate: Estimate, variable: Input, per: float) -> Iterator[str]:
    name = variable.name
    if not variable.categorical:
        unit = f" day{'s' * (per != 1)}" if name in estimate.design.times else ""
        yield f"Each is for an increase of {per:g}{unit} in {name}."
    yield from level_notes(estimate, [name])
    if name in columns_read(estimate.design.encoder.offsets):
        yield (
            f"These compare rates per unit of {scale.exposure(estimate)}."
            if scale.is_rate(estimate, [name])
            else f"The offset changes with {name} too."
        )


def _pairs(count: int, against: str) -> tuple[Ints, Ints]:
    """The earlier and the later level of each comparison."""
    if against == "all":
        earlier, later = np.triu_indices(count, 1)
        return earlier, later
    later = np.arange(1, count)
    return later - 1 if against == "previous" else np.zeros_like(later), later


def _table(
    estimate: Estimate, forms: Forms, index: pd.Index, families: Ints, levels: int, options: Options
) -> tuple[pd.DataFrame, list[str]]:
    """The table, adjusted within each row of `families`."""
    method, level = options.method, options.level
    size = families.shape[1]
    boundary = bool(estimate.solution.on_boundary)
    if boundary and method != "none":
        # Profiles have no joint distribution, so only Bonferroni's inequality applies.
        method = "bonferroni"
        level = 1 - (1 - level) / size
    table = effects.wald_or_profile(estimate, forms, index, level, options.exponentiate)
    tested = np.isfinite(table["p_value"].to_numpy()) & (forms.errors > 0)
    if method != "none" and boundary:
        table["p_value"] = np.minimum(size * table["p_value"].to_numpy(), 1)
    elif method != "none":
        table[["lower", "upper", "p_value"]] = _adjusted(
            estimate, forms, table, [family[tested[family]] for family in families], levels, options
        )
    table.attrs["adjust"] = method
    sizes = np.full(len(families), size) if boundary or method == "tukey" else tested[families].sum(axis=1)
    return table, list(_adjustment_notes(method, sizes))


def _adjusted(
    estimate: Estimate, forms: Forms, table: pd.DataFrame, families: list[Ints], levels: int, options: Options
) -> Floats:
    """The limits and the p-value of each row. One that is in no family keeps what it has."""
    found = table[["lower", "upper", "p_value"]].to_numpy(copy=True)
    errors = forms.errors
    df = degrees_of_freedom(estimate, forms)
    for rows in filter(len, families):
        values = forms.values[rows]
        adjusted = adjust(options.method, values / errors[rows], forms.root[rows], df[rows], levels, options.level)
        ends = values[:, None] + np.outer(adjusted.reach * errors[rows], [-1, 1])
        with np.errstate(over="ignore"):
            found[rows] = np.column_stack([np.exp(ends) if options.exponentiate else ends, adjusted.p_values])
    return found


def _adjustment_notes(method: str, sizes: Ints) -> Iterator[str]:
    count = len(sizes)
    size = int(sizes.max())
    scope = f"{'up to ' if sizes.min() < size else ''}{size:,} comparisons{' within each group' if count > 1 else ''}"
    if size <= 1:
        yield from ["Each comparison is alone in its group, so none is adjusted."] * (method != "none" and count > 1)
    elif method == "none":
        yield "Intervals and p-values are not adjusted for the number of comparisons."
    elif method == "holm":
        yield f"P-values are adjusted for {scope} by Holm's method, and intervals by Bonferroni's."
    else:
        yield f"Intervals and p-values are adjusted for {scope} by {method.capitalize()}'s method."
