"""Another link, or a transform of the response, as the remedy for curvature."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linkfit.diagnostics.symptoms import is_straight
from linkfit.diagnostics.verdict import Remedy, affordable, update, with_shape_held
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Name
from linkfit.inference.study import Study
from linkfit.likelihoods.registry import for_family

_OTHER_LINKS = {"proportion": ("logit", "probit", "cloglog", "cauchit"), "count": ("log", "sqrt", "identity")}
_CONTINUOUS_LINKS = ("log", "identity", "inverse")


class _Scale(NamedTuple):
    """A remedy, the same with any shape held, and what puts the deviance of that in the units of the fit's own."""

    remedy: Remedy
    trial: Remedy
    units: float = 1.0


def other_scale(estimate: Estimate, study: Study, *, bounded: bool) -> Remedy | None:
    """A scale that fits better and under which nothing bends. Only if `bounded` may its link have a boundary."""
    # An offset is on the scale of this link, and means nothing on another.
    if estimate.design.encoder.offsets or study.outcome in ("table", "person-time") or study.robust:
        return None
    scales = list(_scales(estimate, bounded))
    if not affordable(estimate, len(scales)):
        return None
    for remedy, trial, units in scales:
        other = trial.estimate
        better = other and trial.sound(estimate) and other.solution.deviance * units < estimate.solution.deviance
        if other and better and is_straight(other) and remedy.sound(estimate):
            return remedy
    return None


def _scales(estimate: Estimate, bounded: bool) -> Iterator[_Scale]:
    """In the order of preference."""
    links = _OTHER_LINKS.get(estimate.family.response, _CONTINUOUS_LINKS)
    links = tuple(link for link in links if link != estimate.likelihood.link.name)
    if estimate.linear and isinstance(estimate.design.encoder.formula.response, Name):
        yield from _transforms(estimate)
        links = links[:1]
    held = with_shape_held(estimate)
    for link in links:
        if bounded or not np.isfinite(for_family(estimate.family, link).valid_range).any():
            remedy = update(estimate, link=link)
            yield _Scale(remedy, remedy if held is estimate else update(held, link=link))


def _transforms(estimate: Estimate) -> Iterator[_Scale]:
    """Box and Cox's Jacobian puts each sum of squares in the units of the response. A negative one has neither."""
    centre = np.exp(estimate.rows.sum(lambda block: block.counted(np.log(block.y))) / estimate.design.nobs)
    if centre >= 0:
        for function, units in (("log", centre**2), ("sqrt", 4 * centre)):
            remedy = update(estimate, f"{function}(.) ~ .")
            yield _Scale(remedy, remedy, units)
