"""What one check concludes, and the change of model that it proposes."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.fitting.choice import with_family
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.formula.syntax import Name, Node, Place, names_in, spell
from linkfit.formula.update import updated
from linkfit.inference.robust import with_sandwich
from linkfit.likelihoods.registry import for_family

LEVEL = 0.005
"""The level of each test, low enough that all of them together stay quiet on most true models."""
USUAL_LEVEL = 0.05
# The rows times the columns of all the models that one search may fit.
_MOST_WORK = 5e7


class Skipped(LinkfitError):
    """A check bears on this kind of fit, but cannot be made. The message completes "Not checked: "."""


class Irrelevant(Exception):
    """A kind of fit cannot have the fault that a check looks for."""


@dataclass(frozen=True)
class Remedy:
    """A call on a fit as a user would write it, and the estimate that it gives, if later checks need that."""

    call: str
    _fit: Callable[[], Estimate] | None = None

    @cached_property
    def estimate(self) -> Estimate | None:
        """The mended fit, unless the call fails."""
        try:
            return self._fit() if self._fit else None
        except LinkfitError:
            return None

    @property
    def fails(self) -> bool:
        """Whether the call was tried, and gave an error."""
        return self._fit is not None and self.estimate is None

    def sound(self, before: Estimate) -> bool:
        """Whether the call runs, and brings no aliasing, separation or boundary of its own."""
        after = self.estimate
        return after is not None and not after.solution.on_boundary and _unestimated(after) <= _unestimated(before)


def _unestimated(estimate: Estimate) -> int:
    return int(np.count_nonzero(~np.isfinite(estimate.solution.estimates[estimate.index.shown])))


class Verdict(NamedTuple):
    """The result of a check.

    Attributes
    ----------
    p_value
        The evidence for the fault, if it is tested.
    message
        What is wrong, if anything is.
    remedy
        The change that mends it. Later checks judge the fit that it gives.
    step
        Code to show in place of the remedy's call, with ``{fit}`` for the fit so far.
    remark
        What the check saw that a true model can show too.
    """

    p_value: float = math.nan
    message: str | None = None
    remedy: Remedy | None = None
    step: str | None = None
    remark: str | None = None


def update(estimate: Estimate, formula: str | None = None, **arguments: str | None) -> Remedy:
    """The remedy of fitting another formula, or with other arguments of `glm`."""
    changes = {name: value for name, value in arguments.items() if value}
    written = [*([quoted(formula)] if formula else []), *(f"{name}={quoted(value)}" for name, value in changes.items())]

    def refit() -> Estimate:
        request = replace(estimate.data.request, formula=str(updated(estimate.design.encoder, formula or ". ~ .")))
        return fit_model(*with_family(request, estimate.spec, changes) if changes else (request, estimate.spec))

    return Remedy(f"update({', '.join(written)})", refit)


def robust(estimate: Estimate) -> Remedy:
    """The remedy of robust errors."""
    return Remedy("robust()", partial(with_sandwich, estimate, None, None, None))


def with_dispersion(estimate: Estimate) -> Remedy:
    """The remedy of an estimated dispersion."""
    spec = replace(estimate.spec, likelihood=estimate.glm.rescaled(None))
    return Remedy("with_dispersion()", lambda: estimate.respecified(spec))


def with_shape_held(estimate: Estimate) -> Estimate:
    """The same fit with any estimated theta or power taken as given, so that no trial model searches for its own."""
    if not estimate.likelihood.shape_estimated:
        return estimate
    return estimate.respecified(replace(estimate.spec, likelihood=for_family(estimate.family, estimate.glm.link)))


def affordable(estimate: Estimate, fits: int) -> bool:
    """Whether a search may try so many models of about this size."""
    return estimate.rows.size * (estimate.design.encoder.width + 10) * fits <= _MOST_WORK


def has_room(estimate: Estimate) -> bool:
    """Whether a model has two rows for each coefficient, and so does more than trace them."""
    return estimate.df_residual >= estimate.solution.rank


def columns_read(node: Node) -> set[str]:
    """The columns that an expression reads."""
    return {name.name for name in names_in(node)}


def spelled(names: Iterable[str]) -> str:
    """Names of columns as the arguments of a call in a formula."""
    return ", ".join(spell(Name(name, Place(name, 0, 0))) for name in names)


def quoted(text: str) -> str:
    """Text as a Python literal."""
    return json.dumps(text, ensure_ascii=False)
