"""A report's analysis of a response surface."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from linkfit import reporting, surface
from linkfit.models.report.pieces import sheet
from linkfit.render import rounding
from linkfit.render.numbers import number
from linkfit.render.page import Part

if TYPE_CHECKING:
    from linkfit.reporting.naming import Naming


def two_level_effects(fit: Any, naming: "Naming") -> Iterator[Part]:
    """The effects and their aliases."""
    table = fit.effects()
    aliases = [f"{term} also holds {held}." for term, held in table["aliases"].items() if held]
    yield sheet(table.drop(columns="aliases"), naming, "Effects", "Term", *table.attrs["notes"], *aliases)


def canonical(fit: Any, naming: "Naming") -> Iterator[Part]:
    """The stationary point and the principal axes."""
    if reporting.experiment.only_twisted(fit._surface):
        yield reporting.experiment.NO_PEAK
        return
    found = fit.canonical()
    yield naming.reworded(found.verdict)
    if found.point.notna().all():
        point = pd.DataFrame({"natural": found.point, "coded": found.point_coded})
        yield sheet(point, naming, "Stationary point", "Factor", f"Predicted response: {number(found.predicted)}.")
    axes = pd.concat([found.eigenvalues.to_frame("Eigenvalue").T, found.eigenvectors])
    yield sheet(axes.add_prefix("axis "), naming, "Principal axes, in coded units", "")


def best_settings(fit: Any, naming: "Naming") -> Iterator[Part]:
    """Where the response is highest and lowest."""
    best = {"highest": fit.optimize("max"), "lowest": fit.optimize("min")}
    notes = [f"The search kept to the region explored: {best['highest']._searched}."]
    for name, each in best.items():
        value, low, high = rounding.estimates([each.predicted, *each.confidence])
        at = f" at {surface.conditions.spell_levels(each.levels)}" if each.levels else ""
        edge = ", on the edge of the region" if each.on_boundary else ""
        interval = "" if fit._subject().perfect else f" (95% CI {low} to {high})"
        notes.append(f"{name.capitalize()} response{at}{edge}: {value}{interval}.")
    notes += dict.fromkeys(note for each in best.values() for note in each.notes)
    points = pd.DataFrame({name: each.point for name, each in best.items()})
    yield sheet(points, naming, "Settings for the extreme responses", "Factor", *notes)


def steepest(fit: Any, naming: "Naming") -> Iterator[Part]:
    """The path of steepest ascent."""
    path = fit.steepest([0, 0.5, 1, 1.5, 2])
    levels = path.drop(columns=[*fit.coding, *(f"{name}_coded" for name in fit.coding), "predicted"])
    notes = [f"At {surface.conditions.spell_levels(levels.iloc[0].to_dict())}."] if levels.size else []
    notes += path.attrs["notes"]
    shown = sheet(path[[*fit.coding, "predicted"]], naming, "Path of steepest ascent", "Coded distance", *notes)
    yield replace(shown, header=[shown.header[0], *map(naming.of, fit.coding), "Predicted"])
