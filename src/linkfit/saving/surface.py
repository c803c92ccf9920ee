"""Save and restore what a response surface knows from its runs."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference.result import TestResult
from linkfit.saving.vectors import floats, statistics
from linkfit.surface.aliasing import Alias, find_aliases
from linkfit.surface.explored import plain_box, simplex, within_ball
from linkfit.surface.mixture import about_mean, centred_statistics
from linkfit.surface.region import Limits, SearchRegion
from linkfit.surface.screening import Contrasts, contrasts, curvature_test
from linkfit.surface.surface import Surface
from linkfit.surface.terms import press
from linkfit.surface.transform import positive_range


def describe_surface(surface: Surface) -> dict[str, Any]:
    """A surface's region, aliases and measures, without its runs."""
    region = surface.explored
    return {
        "radius": surface.radius,
        "region": {
            **{name: getattr(region, name) for name in ("name", "box", "centre", "unit", "radius")},
            "limits": region.limits._asdict(),
        },
        "response_range": surface.response_range,
        "centred": centred_statistics(surface),
        "aliases": [[alias.term, list(alias.weights.items())] for alias in find_aliases(surface)],
        "constraints": surface.constraints,
        "press": press(surface.estimate),
        "effects": _if_any(lambda: contrasts(surface)._asdict()),
        "curvature": _if_any(lambda: asdict(curvature_test(surface))),
    }


def _if_any(describe: Callable[[], dict[str, Any]]) -> dict[str, Any] | None:
    with suppress(LinkfitError):
        return describe()
    return None


def _of_two_levels(saved: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    if own := saved["effects"]:
        factors = list(map(tuple, own["factors"]))
        weights = floats(own["weights"]).reshape(len(factors), -1)
        spreads, spare = floats(own["spreads"]), floats(own["spare"])
        yield "contrasts", Contrasts(own["names"], factors, own["aliases"], weights, spreads, own["highs"], spare)
    if own := saved["curvature"]:
        yield "curvature test", TestResult(**own)


def restore_surface(saved: Mapping[str, Any], estimate: Estimate) -> dict[Hashable, Any]:
    """The results that an estimate without its rows must remember."""
    radius = float(saved["radius"])
    return {
        "radius": radius,
        "constraints": list(map(str, saved["constraints"])),
        "press": float(saved["press"]),
        **dict(_of_two_levels(saved)),
        **(_with_region(saved) if "region" in saved else _from_version_1(radius, Surface(estimate, {}))),
    }


def _with_region(saved: Mapping[str, Any]) -> dict[Hashable, Any]:
    region = saved["region"]
    box, centre, unit = (floats(region[name]) for name in ("box", "centre", "unit"))
    rows, low, high = (floats(region["limits"][name]) for name in Limits._fields)
    limits = Limits(rows.reshape(len(low), len(centre)), low, high)
    return {
        "explored": SearchRegion(region["name"], box, limits, centre, unit, float(region["radius"])),
        "response range": saved["response_range"] and tuple(map(float, saved["response_range"])),
        "centred": statistics(saved["centred"]),
        "aliases": [Alias(term, dict(weights)) for term, weights in saved["aliases"]],
    }


def _from_version_1(radius: float, surface: Surface) -> dict[Hashable, Any]:
    """What follows from the little that the first format has: the ranges, the means and the farthest run."""
    estimate = surface.estimate
    size = len(surface.factors)
    design = estimate.design
    box = plain_box(surface.box)
    region = within_ball(box, box.centre, np.ones(size), radius)
    centred = {}
    intercept = design.encoder.formula.intercept
    total = sum(estimate.inputs[name].typical.labels[0] for name in surface.factors)
    wholes = [float(whole) for whole in (1, 100) if math.isclose(total, whole, rel_tol=0.01)]
    if wholes and size > 1 and (not intercept or estimate.solution.null is not None):
        region = simplex(surface.box, Limits(np.ones((1, size)), floats(wholes), floats(wholes)), surface.codings)
        weight, first, second = design.moments
        centred = {} if intercept else about_mean(estimate, second - first**2 / weight)
    return {"explored": region, "response range": positive_range(design.response), "centred": centred, "aliases": []}
