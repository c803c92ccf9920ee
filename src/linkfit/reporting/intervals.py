"""The one estimate, interval and rounding that a table, a sentence and a forest plot all show."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from linkfit.errors import check_choice
from linkfit.inference.distributions import check_level
from linkfit.inference.tidy import limits
from linkfit.render import rounding
from linkfit.reporting.subject import Subject


@dataclass(frozen=True)
class IntervalEstimate:
    """A value and its limits on the link scale, and their `method`: "profile" or "wald". Limits it lacks are NaN."""

    value: float
    lower: float = math.nan
    upper: float = math.nan
    method: str | None = None

    def times(self, factor: float) -> "IntervalEstimate":
        """A multiple of the value, whose limits are that multiple of these by either method."""
        ends = (self.lower, self.upper) if factor > 0 else (self.upper, self.lower)
        return replace(self, value=factor * self.value, lower=factor * ends[0], upper=factor * ends[1])

    def spelled(self, *, ratio: bool, digits: int = 2) -> list[str]:
        """The value and then any limits, exponentiated for a ratio, and rounded."""
        ends = [] if math.isnan(self.lower) or math.isnan(self.upper) else [self.lower, self.upper]
        return rounding.estimates([self.value, *ends], ratio=ratio, digits=digits)


def choose_method(subject: Subject, interval: str | None) -> str | None:
    """The kind of interval that was asked for if it holds for this fit, or else the kind that does, or none."""
    if interval is None:
        return None
    check_choice("kind of interval", interval, ("profile", "wald"))
    if not subject.testable:
        return None
    if subject.estimate.solution.on_boundary:
        return "profile"
    return interval if subject.has_rows and subject.estimate.has_profiles else "wald"


def coefficient_intervals(
    subject: Subject, method: str | None, level: float, places: Collection[int] | None = None
) -> list[IntervalEstimate]:
    """Each coefficient with its interval, or at least those at some `places`, by a method from `choose_method`."""
    check_level(level)
    values = subject.estimate.solution.estimates.tolist()
    if method is None:
        return [IntervalEstimate(value) for value in values]
    ends, _ = limits(subject.estimate, method, level, places)
    return [
        IntervalEstimate(value, low, high, method) for value, (low, high) in zip(values, ends.tolist(), strict=True)
    ]


def method_name(subject: Subject, method: str) -> str:
    """What a kind of interval is called. Under least squares both kinds are the exact t interval."""
    estimate = subject.estimate
    if estimate.linear and not estimate.spec.sandwich:
        return "t"
    if method == "wald":
        return "Wald"
    return "penalized profile-likelihood" if estimate.spec.penalty else "profile-likelihood"
