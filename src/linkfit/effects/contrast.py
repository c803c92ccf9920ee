"""Changes in the linear predictor: between the levels of a factor, or with a number."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.effects import frames, scale
from linkfit.effects.adjust import METHODS, adjust
from linkfit.effects.averages import require_room
from linkfit.effects.means import held_notes
from linkfit.effects.terms import columns_read
from linkfit.effects.variables import averaged_levels, level_notes, require_no_offset
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting.estimate import Estimate
from linkfit.formula.terms import part_name
from linkfit.inference import effects
from linkfit.inference.distributions import check_level
from linkfit.inference.forms import Forms, degrees_of_freedom
from linkfit.matrices.grid import Input, Setting, grid, model_rows, numbers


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


def _of_variable(
    estimate: Estimate, variable: Input, settings: dict[str, Setting], options: Options
) -> tuple[pd.DataFrame, list[str]]:
    """Other variables that interact with it are held at their mean, or averaged equally over their levels."""
    design, name = estimate.design, variable.name
    own = settings.pop(name, variable.spread if variable.categorical else variable.typical)
    if variable.categorical and (options.per != 1 or len(own) < 2):
        raise LinkfitError(
            f"{name} is a factor, so its levels are compared with the first. Give two or more, and no per=."
        )
    interacting = {other for names in effects.term_inputs(estimate) if name in names for other in names}
    others = [each for each in estimate.inputs.values() if each.name in interacting - {name, *settings}]
    averaged = {each.name: levels for each in others if (levels := averaged_levels(estimate, each))}
    require_no_offset(estimate, variable)
    rate = scale.is_rate(estimate, [name])

    def rows_at(setting: Setting) -> Floats:
        table = grid(design, estimate.inputs, {**settings, name: setting, **averaged})
        columns, offsets = model_rows(design, table)
        rows = np.column_stack([columns, offsets * (not rate)])
        return np.asarray(rows.reshape(-1, len(setting), math.prod(map(len, averaged.values())), rows.shape[1]))

    if variable.categorical:
        rows = rows_at(own)
        earlier, later = _pairs(len(own), options.against)
        require_room(estimate, len(rows) * len(later))
        labels = pd.Index([f"{a} vs {b}" for a, b in zip(own.labels[later], own.labels[earlier], strict=True)])
        # Differences first, so that what the levels share cancels exactly.
        means = (rows - rows[:, :1]).mean(axis=2)
        changes = means[:, later] - means[:, earlier]
        # Levels that the formula merges are one mean to Tukey's method.
        distinct = np.unique(means, axis=1).shape[1]
    else:
        # A variable with two values is compared between them, however it enters.
        two_valued = tuple(variable.spread.labels) == estimate.ranges.get(name)
        labels = variable.spread.labels[:1] if own is variable.typical and two_valued else own.labels
        start = np.asarray(labels, dtype=np.float64)
        distinct = 0
        changes = (rows_at(numbers(start + options.per)) - rows_at(numbers(start))).mean(axis=2)
    shown = [(key, setting.labels) for key, setting in settings.items()]
    shown += [(name, labels)] if variable.categorical or own is not variable.typical else []
    forms = effects.row_forms(estimate, changes.reshape(-1, changes.shape[-1]))
    if outcomes := estimate.likelihood.predictor_names:
        shown.append(("outcome", pd.Index(outcomes)))
    elif design.encoder.formula.parts:
        forms, parts = _of_parts_with(estimate, name, forms)
        shown += [("part", pd.Index(parts))] * (parts != ["mean"])
    index = effects.product_index(shown) if shown else pd.Index([name])
    families = np.arange(len(index))[None]
    if variable.categorical:
        families = families.reshape(len(changes), len(labels), -1).swapaxes(1, 2).reshape(-1, len(labels))
    table, notes = _table(estimate, forms, index, families, distinct, options)
    held = {each.name: "averaged" if each.name in averaged else each.typical.labels[0] for each in others}
    table.attrs["held"] = held
    return table, [*_change_notes(estimate, variable, options.per, rate=rate), *held_notes(estimate, held), *notes]


def _of_parts_with(estimate: Estimate, name: str, forms: Forms) -> tuple[Forms, list[str]]:
    """The forms of the parts that read a column, and the names of those parts."""
    encoder = estimate.design.encoder
    reading = {part_name(part): name in encoder.part(part).inputs for part in encoder.formula.intercepts}
    kept = np.resize(list(reading.values()), len(forms.values))
    return Forms(*(each[kept] for each in forms)), [part for part, reads in reading.items() if reads]


def _change_notes(estimate: Estimate, variable: Input, per: float, *, rate: bool) -> Iterator[str]:
    name = variable.name
    if not variable.categorical:
        unit = f" day{'s' * (per != 1)}" if name in estimate.design.times else ""
        yield f"Each is for an increase of {per:g}{unit} in {name}."
    yield from level_notes(estimate, [name])
    if name in columns_read(estimate.design.encoder.offsets):
        yield (
            f"These compare rates per unit of {scale.exposure(estimate)}."
            if rate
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
