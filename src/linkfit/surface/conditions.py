"""The values of the variables that are not factors of the surface: held by the user, chosen, or averaged."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from linkfit.data.columns import label
from linkfit.errors import LinkfitError, listing
from linkfit.inference.effects import chosen_settings, term_inputs
from linkfit.surface.runs import is_block
from linkfit.surface.surface import Surface

MOST_COMBINATIONS = 1_000
At = Mapping[str, object] | None


def hold(surface: Surface, at: At) -> tuple[Surface, dict[str, float]]:
    """The surface with other variables held as asked, and the coded values at which factors are to stay."""
    settings = chosen_settings(surface.estimate, None, at)
    fixed = {}
    for name, setting in settings.items():
        numeric = name in surface.codings or not surface.estimate.inputs[name].categorical
        if numeric and (len(setting) != 1 or setting.labels.dtype.kind not in "iuf"):
            raise LinkfitError(f"at= takes one value for {name}, a number.")
        if name in surface.codings:
            fixed[name] = float(surface.codings[name].encode(setting.labels.to_numpy(np.float64))[0])
    others = {name: setting for name, setting in settings.items() if name not in fixed}
    return replace(surface, held={**surface.held, **others}) if others else surface, fixed


def hold_others(surface: Surface, at: At) -> Surface:
    """The same, for an analysis in which all the factors move."""
    surface.require_factors()
    surface, fixed = hold(surface, at)
    if fixed:
        raise LinkfitError(
            f"All factors of the surface move here, so at= cannot hold {listing(fixed)}. optimize() can."
        )
    return surface


def choices(surface: Surface) -> dict[str, list[object]]:
    """The levels of each categorical variable that is neither a block nor held."""
    return {
        name: each.spread.labels.tolist()
        for name, each in surface.others.items()
        if each.categorical and name not in surface.held and not is_block(name)
    }


def shaping(surface: Surface) -> dict[str, list[object]]:
    """Those of the `choices` that interact with the factors, so that each level has a surface of its own shape."""
    crossed = {name for names in term_inputs(surface.estimate) if set(names) & set(surface.codings) for name in names}
    return {name: levels for name, levels in choices(surface).items() if name in crossed}


def one_shape(surface: Surface, at: At, member: str) -> Surface:
    """The surface with other variables held as asked. An average of different shapes is refused."""
    surface = hold_others(surface, at)
    if found := shaping(surface):
        example = {name: levels[0] for name, levels in found.items()}
        raise LinkfitError(
            f"The surface has another shape for each level of {listing(found)}. "
            f"Choose one, as in {member}(at={example})."
        )
    return surface


def combinations_of(levels: Mapping[str, Sequence[object]]) -> Iterator[dict[str, object]]:
    """Every combination of some levels."""
    if (count := math.prod(map(len, levels.values()))) > MOST_COMBINATIONS:
        raise LinkfitError(
            f"There are {count:,} combinations of {listing(levels)}, and up to {MOST_COMBINATIONS:,} can be "
            "searched. Hold some with at=, which averages over a list of levels."
        )
    return (dict(zip(levels, chosen, strict=True)) for chosen in product(*levels.values()))


def spell_levels(levels: Mapping[str, object]) -> str:
    """Levels as in `Supplier = B, Line = 2`."""
    return ", ".join(f"{name} = {label(level)}" for name, level in levels.items())


def conditions(surface: Surface, besides: Sequence[str] = ()) -> list[str]:
    """A phrase for how each other variable enters a prediction."""
    phrases = []
    for name, each in surface.others.items():
        setting = surface.held.get(name)
        if name in besides:
            continue
        if setting is not None and len(setting) == 1:
            phrases.append(spell_levels({name: setting.labels[0]}))
        elif setting is not None:
            phrases.append(f"averaged over {name} ({listing(map(label, setting.labels))})")
        elif each.categorical:
            phrases.append(f"averaged over {name}")
        else:
            phrases.append(f"{name} at its mean ({each.typical.labels[0]:.6g})")
    return phrases
