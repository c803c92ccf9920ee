"""Look for every common fault, and say what was found in plain words."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from linkfit.diagnostics import probes
from linkfit.diagnostics.collinearity import vif
from linkfit.errors import LinkfitError, listing
from linkfit.families.builtin import quasi
from linkfit.inference import goodness
from linkfit.inference.distributions import two_sided
from linkfit.inference.effects import term_inputs
from linkfit.inference.estimate import Estimate
from linkfit.inference.findings import findings

LEVEL = 0.005
"""The level of each test, low enough that all of them together stay quiet on most true models."""
_HIGH_VIF = 10
_LEAST_DF = 5
_KINDS = {"SeparationWarning": "separation", "AliasWarning": "aliasing", "BoundaryWarning": "boundary"}


@dataclass(frozen=True)
class Finding:
    """One fault of a fit: its `kind`, and a `message` that ends with what to do about it."""

    kind: str
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, repr=False)
class Findings:
    """What `check` found, and which faults it `looked` for. It is a sequence of `Finding`, and false if empty."""

    found: tuple[Finding, ...]
    looked: tuple[str, ...]

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.found)

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, at: int) -> Finding:
        return self.found[at]

    def __repr__(self) -> str:
        lines = [textwrap.fill(each.message, 88, initial_indent="- ", subsequent_indent="  ") for each in self.found]
        return "\n".join(lines) or textwrap.fill(f"The checks found no problems with {listing(self.looked, 12)}.", 88)


def check(estimate: Estimate) -> Findings:
    """Run every check that applies to a fit."""
    found = [Finding(_KINDS.get(type(each).__name__, "data"), str(each)) for each in findings(estimate)]
    looked = ["separation", "aliasing"]
    testable = _testable(estimate)
    for kind, look in _CHECKS.items():
        if testable or kind == "collinearity":
            try:
                with np.errstate(all="ignore"):
                    message = look(estimate, {each.kind for each in found})
            except LinkfitError:
                continue
            looked.append(kind)
            found += [Finding(kind, message)] if message else []
    return Findings(tuple(found), tuple(looked))


def _testable(estimate: Estimate) -> bool:
    """Whether the residuals can be tested: they are enough, and more than rounding, and the usual theory holds."""
    solution = estimate.solution
    if estimate.model.nominal or estimate.df_residual < _LEAST_DF or solution.on_wall:
        return False
    if estimate.family.closed and estimate.family.dispersion is None:
        # Zeros say next to nothing of an unknown dispersion.
        nonzero = estimate.rows.sum(lambda block: block.counted(1.0 * (block.y != 0)))
        if nonzero - solution.rank < _LEAST_DF:
            return False
    return solution.deviance > 10 * solution.slope.noise


class _DoesNotApply(LinkfitError):
    """Like the refusals of the tests themselves, this passes over a check."""


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _trends(estimate: Estimate) -> probes.Trend:
    trend = estimate.remembered("trends", lambda: probes.trends(estimate))
    if not trend.names:
        raise _DoesNotApply
    return trend


def _dispersion(estimate: Estimate, _: set[str]) -> str | None:
    if estimate.family.dispersion != 1:
        raise _DoesNotApply
    test = goodness.dispersion_test(estimate)
    if test.p_value >= LEVEL or abs(np.log(test.estimate)) < 0.05:
        return None
    more = test.statistic > 0
    remedy = " or the negbin family" if more and estimate.family.name == "poisson" else ""
    return (
        f"{'Overdispersion' if more else 'Underdispersion'}: the counts vary {'more' if more else 'less'} than the "
        f"{estimate.family.name} family allows (dispersion {test.estimate:.3g}, {_p(test.p_value)}), so its standard "
        f"errors are too {'small' if more else 'large'}. Use with_dispersion(){remedy}."
    )


def _curvature(estimate: Estimate, _: set[str]) -> str | None:
    trend = _trends(estimate)
    p_values = probes.curvature(estimate, trend) * len(trend.names)
    if not (bent := [trend.names[at] for at in np.argsort(p_values) if p_values[at] < LEVEL]):
        return None
    if named := [name for name in bent if name]:
        return (
            f"Curvature: the effect of {listing(named)} is not a straight line ({_p(p_values.min())}). "
            f"Try a transform, or a curve such as ns({named[0]}, df = 3)."
        )
    return (
        f"Curvature: the residuals bend with the fitted values ({_p(p_values.min())}). "
        "Try an interaction, another link, or a transform of the response."
    )


def _against_replicates(estimate: Estimate) -> float:
    """The p-value of lack of fit against pure error, where that error is well enough known."""
    known = estimate.family.dispersion
    if estimate.family.closed and not known:
        raise _DoesNotApply
    return goodness.lack_of_fit(estimate).p_value


def _lack_of_fit(estimate: Estimate, found: set[str]) -> str | None:
    if goodness.is_binary(estimate):
        p_value, reason = goodness.hosmer_lemeshow(estimate, 10).p_value, "events differ from their expected number"
    elif estimate.family.dispersion and (goodness.small_groups(estimate) or "dispersion" in found):
        raise _DoesNotApply
    else:
        p_value, reason = _against_replicates(estimate), "the means of replicated rows differ from the model's"
    if not p_value < LEVEL:
        return None
    return (
        f"Lack of fit: {reason} by more than chance ({_p(p_value)}). Add interactions or curves, or try another link."
    )


def _unequal_variance(estimate: Estimate, _: set[str]) -> str | None:
    if estimate.family.closed or estimate.model.sandwich:
        raise _DoesNotApply
    trend = _trends(estimate)
    signed, overall = probes.unequal_variance(estimate, trend)
    at = int(np.abs(signed).argmax())
    along = 2 * len(signed) * float(two_sided(signed[at], np.inf))
    if not min(along, 2 * overall) < LEVEL:
        return None
    how = "differs between groups of rows"
    if along < LEVEL:
        name, sign = trend.names[at], signed[at]
        if name is None:
            link = estimate.model.link
            sign *= np.sign(link.derivative(link.link(np.array([estimate.glm.centre]))))[0]
        how = f"{'grows' if sign > 0 else 'shrinks'} with {name or 'the fitted value'}"
    return (
        f"Unequal variance: the spread of the residuals {how} ({_p(min(along, 2 * overall))}), so the standard errors "
        "may be wrong. Use robust(), weights, another family or a transform of the response."
    )


def _excess_zeros(estimate: Estimate, _: set[str]) -> str | None:
    if estimate.family.response != "count" or estimate.family.cdf is None or not estimate.counted:
        raise _DoesNotApply
    observed, expected, p_value = probes.excess_zeros(estimate)
    if not p_value < LEVEL:
        return None
    first = "the negbin family, or " if estimate.family.name == "poisson" else ""
    return (
        f"Excess zeros: there are {observed:,.0f} where the model expects {expected:,.0f} ({_p(p_value)}). "
        f"Try {first}a binomial model for whether the count is zero beside a model for the other counts."
    )


def _outliers(estimate: Estimate, found: set[str]) -> str | None:
    rows, df = probes.extreme_rows(estimate, LEVEL), estimate.df_residual
    if "dispersion" in found and estimate.pearson - rows[0].values[1].sum() > df + 3 * np.sqrt(2 * df):
        # The worst rows do not account for the overdispersion, and against too narrow a spread ordinary rows look odd.
        wider = replace(estimate, model=replace(estimate.model, family=quasi(estimate.family)))
        rows = probes.extreme_rows(wider, LEVEL)
    parts = []
    for chosen, what in zip(rows, ("further from the fit than chance allows", "moving the fit a lot"), strict=True):
        if chosen.count:
            more = chosen.count - len(chosen.labels)
            names = listing(chosen.labels) + (f" and {more:,} more" if more else "")
            parts.append(f"rows {names} are {what}" if chosen.count > 1 else f"row {names} is {what}")
    if not parts:
        return None
    return f"Outliers: {', and '.join(parts)}. See outliers(), check for errors, and compare a fit without such rows."


def _collinearity(estimate: Estimate, _: set[str]) -> str | None:
    reads = term_inputs(estimate)
    if len(reads) < 2 or not estimate.design.encoder.formula.intercept:
        raise _DoesNotApply
    # A power or an interaction goes with its own variable by construction, which harms nothing.
    uses = Counter(name for names in reads for name in names)
    inflation = vif(estimate)["adjusted"][[all(uses[name] == 1 for name in names) for names in reads]] ** 2
    if (high := inflation[(inflation > _HIGH_VIF) & np.isfinite(inflation)].sort_values(ascending=False)).empty:
        return None
    names = listing(f"{name} (VIF {value:,.0f})" for name, value in high.items())
    return (
        f"Collinearity: other terms nearly repeat {names}, so the separate effects are poorly determined. "
        f"Drop or combine terms{'' if estimate.model.nominal else ', or use lk.ridge'}."
    )


_CHECKS: dict[str, Callable[[Estimate, set[str]], str | None]] = {
    "dispersion": _dispersion,
    "lack of fit": _lack_of_fit,
    "curvature": _curvature,
    "unequal variance": _unequal_variance,
    "excess zeros": _excess_zeros,
    "outliers": _outliers,
    "collinearity": _collinearity,
}
