"""One exposure's effect within subgroups, with a test of whether it differs between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import label
from linkfit.data.table import Table
from linkfit.effects import frames
from linkfit.effects.contrast import Options, contrast
from linkfit.effects.crossing import Crossing, banding, cross, crossed_terms, uncrossed
from linkfit.effects.held import held_notes
from linkfit.effects.integrated import group_notes
from linkfit.effects.rating_axes import level_labels
from linkfit.effects.reference import partners, require_one_predictor
from linkfit.effects.variables import Grouping, grouping, readers
from linkfit.errors import AliasWarning, DataWarning, LinkfitError, SeparationWarning, collecting, listing, warn
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Name
from linkfit.formula.values import numeric
from linkfit.inference.comparison import Nest, choose_test, columns_of
from linkfit.inference.effects import Names, require_input, term_inputs
from linkfit.inference.result import TestResult
from linkfit.likelihoods.base import Likelihood
from linkfit.matrices.build import make_block
from linkfit.matrices.design import Design

OVERALL = "(Overall)"


def subgroups(
    estimate: Estimate, x: str | None, by: Names, per: float, exponentiate: bool, level: float
) -> pd.DataFrame:
    """The overall effect, and that at each level of each subgroup variable, from a model with its interaction."""
    require_one_predictor(estimate, "A subgroup analysis")
    if estimate.spec.tabulated:
        raise LinkfitError("A log-linear model has no response for an exposure to affect. Fit one with lk.glm.")
    estimate.require_rows()
    x, names = _chosen(estimate, x, by)
    options = Options(per, exponentiate, level, "reference", None)
    options.check(factor=estimate.inputs[x].categorical)
    # One at a time, so that only one further fit's rows are held.
    found = [_within(estimate, x, cross(estimate, x, name), options) for name in names]
    columns = [each.attrs["column"] for each in found]
    common = uncrossed(estimate, x, columns)
    # All the subgroups of such a variable can lie on one side of the overall effect.
    unadjusted = [column for column in dict.fromkeys(columns) if not readers(estimate, column)]
    overall = _labelled(contrast(common, x, None, None, options), common, x, OVERALL, [""], _counts(common, None))
    table = pd.concat([overall, *found])
    # One variable may have been named in two ways.
    table = table[~table.index.duplicated()]
    notes = [
        *_exposure_notes(estimate, x),
        *_own_notes(common, overall, "Overall"),
        *(note for each in found for note in each.attrs["notes"]),
        "" if common is estimate else "The overall effect is from the model without these interactions.",
        f"The overall effect is not adjusted for {listing(unadjusted)}." if unadjusted else "",
        f"Interactions: {found[0].attrs['test']}s.",
    ]
    table.attrs = {"exposure": x, "test": found[0].attrs["test"], "added": [t for f in found for t in f.attrs["added"]]}
    measure = "Ratio" if exponentiate else "Difference"
    unique = filter(None, dict.fromkeys(notes))
    title = f"Effect of {x} by subgroup"
    return frames.described(estimate, table, "contrast", title, measure, level, unique, ratio=exponentiate)


def _chosen(estimate: Estimate, x: object, by: Names) -> tuple[str, list[str]]:
    """The exposure and the subgroup variables. What the user leaves out must follow from the model's interactions."""
    if not isinstance(x, str | None):
        raise LinkfitError(f"x= takes one exposure, not {x!r}. Put the subgroup variables in by=.")
    names = None if by is None else list(by) if pd.api.types.is_list_like(by) else [by]
    if names is not None and not (names and all(isinstance(name, str) for name in names)):
        raise LinkfitError(f"by= takes the name of a column or a list of them, not {by!r:.40}.")
    pairs = {frozenset(each): each for each in term_inputs(estimate) if len(each) > 1}
    pair = next(iter(pairs.values())) if len(pairs) == 1 else []
    free = [name for name in pair if name not in (names or ())]
    if x is None and len(pair) == 2 and len(free) == (1 if names else 2):
        x = min(free, key=partial(_as_subgroups, estimate, pair))
    exposure = None if x is None else require_input(estimate, x).name
    if exposure is not None and not readers(estimate, exposure):
        raise LinkfitError(
            f"{exposure} is only in the offset, so it has no effect to estimate. Give a predictor as x=."
        )
    if exposure is None or not (chosen := names or partners(estimate, exposure)):
        raise LinkfitError(
            "Give the exposure and the subgroup variables, as in x='treatment', by=['sex', 'centre']. "
            "They follow from the model only if it has exactly one interaction, of two variables."
        )
    return exposure, list(dict.fromkeys(map(str, chosen)))


def _as_subgroups(estimate: Estimate, pair: list[str], name: str) -> int:
    """How well a variable suits as the subgroups, and so how ill as the exposure: a number least, many levels most."""
    groups = grouping(estimate, name)
    if groups is None:
        (other,) = set(pair) - {name}
        return 3 if banding(estimate, other, name) else 0
    return min(len(groups.setting), 3)


def _within(estimate: Estimate, x: str, crossing: Crossing, options: Options) -> pd.DataFrame:
    """The rows of one subgroup variable."""
    larger, groups = crossing.estimate, crossing.groups
    # A contrast's own advice is for arguments that a subgroup analysis does not have.
    with collecting(AliasWarning) as gaps:
        if larger.inputs[groups.name].categorical:
            effects = contrast(larger, x, groups.name, None, options)
        else:
            effects = contrast(larger, x, None, {groups.name: numeric(groups.setting.values)}, options)
    values = level_labels(larger, groups.factor) if groups.factor else groups.setting.labels
    values = frames.typed_labels(larger, groups.name, values)
    levels = list(values.astype(str)) if values.dtype.kind in "Mm" else [label(each) for each in values]
    table = _labelled(effects, larger, x, crossing.name, levels, _counts(larger, groups))
    if gaps:
        where = f"{crossing.name} is {_levels_of(table[table['estimate'].isna()])}"
        warn(
            AliasWarning(f"The rows cannot show the effect of {x} where {where}. Merge levels, or simplify the model.")
        )
    test = _interaction_test(larger, x, groups.name)
    table["interaction_p"] = test.p_value
    notes = [
        *_own_notes(larger, effects, f"Within levels of {crossing.name}"),
        *_crossing_notes(estimate, crossing, test, table),
    ]
    name = test.name if test.name.startswith(("F ", "Wald")) else test.name.lower()
    table.attrs = {"notes": notes, "test": name, "column": groups.name, "added": crossing.added}
    return table


def _levels_of(rows: pd.DataFrame) -> str:
    return listing(dict.fromkeys(rows.index.get_level_values("level")))


def _interaction_test(larger: Estimate, x: str, column: str) -> TestResult:
    encoder = larger.design.encoder
    others = set(range(len(encoder.terms))) - set(crossed_terms(larger, x, [column]))
    return Nest(larger, choose_test(larger, None)).compare(columns_of(encoder, others), np.arange(encoder.width)).test


def _labelled(
    effects: pd.DataFrame, estimate: Estimate, x: str, name: str, levels: Sequence[str], counts: Floats
) -> pd.DataFrame:
    """Some contrasts under their subgroups, after the counts of those. A factor has one or more in each."""
    each = len(effects) // len(levels)
    keys = {"variable": [name] * len(effects), "level": np.repeat(levels, each).tolist()}
    if estimate.inputs[x].categorical:
        keys["contrast"] = effects.index.get_level_values(-1).tolist()
    table = effects.set_axis(pd.MultiIndex.from_arrays([*keys.values()], names=[*keys]))
    for place, (column, values) in enumerate(zip(("n", "events"), counts, strict=False)):
        whole = np.allclose(values, np.rint(values), rtol=0, atol=1e-6)
        table.insert(place, column, np.repeat(np.rint(values).astype(np.int64) if whole else values, each))
    return table


def _counts(estimate: Estimate, groups: Grouping | None) -> Floats:
    """The rows or trials in each group or in all, and then any events."""
    surveyed = estimate.spec.surveyed
    counts = estimate.data.sample.parts.sum(partial(_tally, estimate.design, estimate.likelihood, surveyed, groups))
    # Where a sampling weight is merged with a row's trials, its events cannot be counted without it.
    return counts[:1] if surveyed and estimate.design.response.grouped else counts


def _tally(design: Design, likelihood: Likelihood, surveyed: bool, groups: Grouping | None, table: Table) -> Floats:
    block = make_block(design.layout, design.response, likelihood.response_type, table)
    values = likelihood.tally(replace(block, weights=block.freq) if surveyed else block)[:2]
    if groups is None:
        return np.asarray(values.sum(axis=1, keepdims=True))
    codes = groups.codes(table)
    return np.array([np.bincount(codes, each, len(groups.setting)) for each in values])


def _own_notes(estimate: Estimate, effects: pd.DataFrame, where: str) -> Iterator[str]:
    """A contrast's notes. What is held differs between the models, and the errors and groups are named once for all."""
    held = list(held_notes(estimate, effects.attrs["held"]))
    shared = list(group_notes(estimate))
    for note in effects.attrs["notes"]:
        if note in held or note.startswith("Not estimable"):
            yield f"{where}: {note[0].lower()}{note[1:]}"
        elif not (note in shared or note.startswith("Standard errors")):
            yield note


def _exposure_notes(estimate: Estimate, x: str) -> Iterator[str]:
    straight = all(isinstance(each.expression, Name) for each in readers(estimate, x))
    if not (straight or grouping(estimate, x)):
        mean = frames.spelled(estimate.inputs[x].typical.labels[0])
        yield f"The effect is not a straight line, and is taken from the mean of {x}, {mean}."


def _crossing_notes(estimate: Estimate, crossing: Crossing, test: TestResult, table: pd.DataFrame) -> Iterator[str]:
    """What a reader of the bare frame could miss is also a warning."""
    name, larger = crossing.name, crossing.estimate
    if crossing.added:
        yield "Subgroup variables and their interactions were added to the model one at a time."
    if larger.design.nobs < estimate.design.nobs:
        text = f"Only {larger.design.nobs:,} of the {estimate.design.nobs:,} rows have a subgroup of {name}."
        warn(DataWarning(f"{text} Its effects and test are of just those."))
        yield text
    if larger.solution.limit and (lacking := table["std_error"].isna().to_numpy()).any():
        levels = _levels_of(table[lacking])
        firth = "" if larger.stratified else ", or use firth=True"
        warn(SeparationWarning(f"No finite effect where {name} is {levels}. Merge rare levels{firth}."))
    if test.remark:
        yield f"Test for {name}: {test.remark}"
