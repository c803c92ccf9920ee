"""Look for every common fault, in an order in which each check can trust those before it.

A wrong family or a missing term also shows as overdispersion, unequal variance and outliers. So once a check has found
a fault and its remedy, the later ones judge the mended fit.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from linkfit.diagnostics import spread, structure, suitability
from linkfit.diagnostics.collinearity import collinearity
from linkfit.diagnostics.finding import Finding, Findings
from linkfit.diagnostics.verdict import LEVEL, USUAL_LEVEL, Irrelevant, Skipped, Verdict
from linkfit.errors import AliasWarning, BoundaryWarning, DataError, LinkfitError, SeparationWarning, collecting
from linkfit.fitting.estimate import Estimate
from linkfit.inference.findings import findings, unmeasured
from linkfit.inference.study import Study, study_of
from linkfit.parallel.spread import NoRows
from linkfit.penalties.firth import Firth

Check = Callable[[Estimate, Study], Verdict]
_WARNINGS: dict[type, str] = {SeparationWarning: "separation", AliasWarning: "aliasing", BoundaryWarning: "boundary"}
_SPREAD: dict[str, Check] = {
    "dispersion": spread.dispersion,
    "unequal variance": spread.unequal_variance,
    "excess zeros": spread.excess_zeros,
    "outliers": spread.outliers,
    "influence": spread.influence,
}
_MOST_TERMS = 3


@dataclass
class _Review:
    """The checks so far. `estimate` is the fit with their remedies, and `code` is how a user would get it."""

    estimate: Estimate
    code: str = "fit"
    found: list[Finding] = field(default_factory=list)
    looked: list[str] = field(default_factory=lambda: ["separation", "aliasing"])
    doubtful: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def run(self, kind: str, look: Check) -> Verdict:
        """Make one check and record its result."""
        try:
            verdict = look(self.estimate, study_of(self.estimate))
        except Irrelevant:
            return Verdict()
        except (NoRows, DataError):
            raise
        except LinkfitError as error:
            if kind not in self.looked:
                self.skipped[kind] = str(error) if isinstance(error, Skipped) else _first_clause(str(error))
            return Verdict()
        self.looked += [] if kind in self.looked else [kind]
        if verdict.message:
            self._record(kind, verdict)
        elif verdict.p_value < USUAL_LEVEL and all(each.kind != kind for each in self.found):
            self.doubtful[kind] = verdict.p_value
        return verdict

    def _record(self, kind: str, verdict: Verdict) -> None:
        assert verdict.message is not None
        step = verdict.step and verdict.step.replace("{fit}", self.code)
        if verdict.remedy and verdict.remedy.estimate:
            self.estimate = verdict.remedy.estimate
            if verdict.step is None:
                step = self.code = _chained(self.code, verdict.remedy.call)
            # The remedy may account for them.
            self.doubtful.clear()
        self.found.append(Finding(kind, verdict.message, step or None))
        self.doubtful.pop(kind, None)

    def skip(self, kinds: list[str], reason: str) -> None:
        """Record why some checks were not made."""
        self.skipped |= dict.fromkeys(kinds, reason)


def check(estimate: Estimate) -> Findings:
    """Run every check that bears on a fit."""
    estimate.require_rows()
    review = _Review(estimate, found=list(_warned(estimate)))
    # The fits that are only tried are not the user's, and nor are their warnings.
    with collecting(), np.errstate(all="ignore"):
        review.run("collinearity", collinearity)
        collinear = [review.found.pop()] if review.found and review.found[-1].kind == "collinearity" else []
        review.run("response", suitability.response)
        biased = review.run("small sets", suitability.small_sets).message
        if reason := "the estimates are biased" if biased else _untestable(review.estimate):
            review.skip(["curvature", "lack of fit", "the spread of the residuals"], reason)
        else:
            _judge_residuals(review)
    return Findings((*review.found, *collinear), tuple(review.looked), review.doubtful, review.skipped)


def _warned(estimate: Estimate) -> Iterator[Finding]:
    penalizable = Firth.suits(estimate.likelihood) and not estimate.spec.tabulated
    for warning in (*findings(estimate), *unmeasured(estimate)):
        kind = _WARNINGS.get(type(warning), "data")
        firth = kind == "separation" and penalizable
        yield Finding(kind, str(warning), "fit.update(firth=True)" if firth else None)


def _untestable(estimate: Estimate) -> str | None:
    """Why the residuals cannot be tested, if they cannot."""
    solution = estimate.solution
    if estimate.likelihood.outcomes:
        return "a model of categories has no such checks"
    if solution.on_boundary:
        return "the maximum is on the boundary"
    if not estimate.df_unsettled or solution.perfect:
        return "the fit is perfect"
    return None


def _judge_residuals(review: _Review) -> None:
    review.run("curvature", structure.curvature)
    for _ in range(_MOST_TERMS):
        if _untestable(review.estimate) or not _has_symptom(review.estimate):
            break
        if not review.run("missing term", structure.missing_term).remedy:
            break
    if reason := _untestable(review.estimate):
        review.skip(["the spread of the residuals"], f"with those terms {reason}")
        return
    verdict = review.run("lack of fit", structure.lack_of_fit)
    if verdict.message and not verdict.remedy:
        if spread.varies_within_replicates(review.estimate):
            review.run("dispersion", spread.dispersion)
        review.skip(["outliers", "unequal variance"], "the lack of fit would distort them")
        return
    for kind, look in _SPREAD.items():
        review.run(kind, look)


def _has_symptom(estimate: Estimate) -> bool:
    """Whether anything shows that a missing term could cause. Searching all true models would cost time and errors."""
    if structure.fits_badly(estimate) or structure.bends_with_the_fit(estimate) < LEVEL:
        return True
    trial = _Review(estimate)
    return any(trial.run(kind, look).message for kind, look in _SPREAD.items())


def _chained(code: str, call: str) -> str:
    """Code followed by a call. Terms that are added one after another go into one formula."""
    adding = 'update(". ~ . + '
    if call.startswith(adding) and code.rpartition(").")[2].removeprefix("fit.").startswith(adding):
        return code.removesuffix('")') + " + " + call.removeprefix(adding)
    return f"{code}.{call}"


def _first_clause(message: str) -> str:
    sentence = message.split(". ")[0].rstrip(".")
    return sentence[0].lower() + sentence[1:]
