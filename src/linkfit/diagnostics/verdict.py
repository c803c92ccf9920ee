"""What one check concludes, and the change of model that it proposes."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.formula.update import updated
from linkfit.inference.robust import with_sandwich
from linkfit.likelihoods.glm import as_glm
from linkfit.likelihoods.registry import for_family

LEVEL = 0.005
"""The level of each test, low enough that all of them together stay quiet on most true models."""
USUAL_LEVEL = 0.05


class Skipped(LinkfitError):
    """A check bears on this kind of fit, but cannot be made. The message completes "Not checked: "."""


class Irrelevant(Exception):
    """A kind of fit cannot have the fault that a check looks for."""


@dataclass(frozen=True)
class Remedy:
    """A call on a fit as a user would write it, and the estimate that it gives."""

    call: str
    _fit: Callable[[], Estimate]

    @cached_property
    def estimate(self) -> Estimate | None:
        """The mended fit, unless the call fails."""
        try:
            return self._fit()
        except LinkfitError:
            return None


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
    """

    p_value: float = math.nan
    message: str | None = None
    remedy: Remedy | None = None
    step: str | None = None


def update(
    estimate: Estimate, formula: str | None = None, *, family: str | None = None, link: str | None = None
) -> Remedy:
    """The remedy of fitting another formula, family or link."""
    spec = estimate.spec
    if family or link:
        spec = replace(spec, likelihood=for_family(family or as_glm(spec.likelihood).family, link))
    arguments = [quoted(formula)] if formula else []
    arguments += [f"{name}={quoted(value)}" for name, value in (("family", family), ("link", link)) if value]

    def refit() -> Estimate:
        text = str(updated(estimate.design.encoder, formula or ". ~ ."))
        return fit_model(replace(estimate.data.request, formula=text), spec)

    return Remedy(f"update({', '.join(arguments)})", refit)


def robust(estimate: Estimate) -> Remedy:
    """The remedy of robust errors."""
    return Remedy("robust()", partial(with_sandwich, estimate, None, None, None))


def with_dispersion(estimate: Estimate) -> Remedy:
    """The remedy of an estimated dispersion."""
    spec = replace(estimate.spec, likelihood=estimate.glm.rescaled(None))
    return Remedy("with_dispersion()", lambda: estimate.respecified(spec))


def quoted(text: str) -> str:
    """Text as a Python literal."""
    return json.dumps(text, ensure_ascii=False)
