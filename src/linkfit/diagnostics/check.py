"""Look for every common fault, in an order in which each check can trust those before it.

A wrong family or a missing term also shows as overdispersion, unequal variance and outliers. So once a check has found
a fault and its remedy, the later ones judge the mended fit.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from linkfit.diagnostics import curves, interactions, odd_rows, parts, spread, structure, suitability, symptoms, zeros
from linkfit.diagnostics.collinearity import collinearity
from linkfit.diagnostics.finding import Finding, Findings
from linkfit.diagnostics.verdict import LEVEL, USUAL_LEVEL, Irrelevant, Skipped, Verdict
from linkfit.errors import AliasWarning, BoundaryWarning, DataError, LinkfitError, SeparationWarning, collecting
from linkfit.fitting.estimate import Estimate
from linkfit.inference.findings import findings, unmeasured
from linkfit.inference.study import Study, as_occurrences, study_of
from linkfit.parallel.spread import NoRows
from linkfit.penalties.firth import Firth

Check = Callable[[Estimate, Study], Verdict]
_WARNINGS: dict[type, str] = {SeparationWarning: "separation", AliasWarning: "aliasing", BoundaryWarning: "boundary"}
_SPREAD: dict[str, Check] = {
    "dispersion": spread.dispersion,
    "unequal variance": spread.unequal_variance,
    "excess zeros": zeros.excess_zeros,
    "outliers": odd_rows.outliers,
    "influence": odd_rows.influence,
}
_MOST_TERMS = 3


@dataclass
class Review:
    """The checks so far. `estimate` is the fit with their remedies, and `code` is how a user would get it."""

    estimate: Estimate
    code: str = "fit"
    found: list[Finding] = field(default_factory=list)
    looked: list[str] = field(default_factory=list)
    doubtful: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    # With each verdict is its estimate, so that no other takes that one's id.
    _verdicts: dict[tuple[int, Check], tuple[Estimate, Verdict]] = field(default_factory=dict)

    @classmethod
    def after_fitting(cls, estimate: Estimate) -> "Review":
        """A review that counts what every fit looks for. Least squares cannot be separated."""
        return cls(estimate, looked=["aliasing"] if estimate.linear else ["separation", "aliasing"])

    def verdict(self, look: Check) -> Verdict:
        """What a check says of the fit so far. Its trial models are not fitted twice."""
        key = id(self.estimate), look
        if key not in self._verdicts:
            self._verdicts[key] = self.estimate, look(self.estimate, study_of(self.estimate))
        return self._verdicts[key][1]

    def trial(self) -> "Review":
        """A review of the fit so far whose findings are not recorded here."""
        return Review(self.estimate, _verdicts=self._verdicts)

    def run(self, kind: str, look: Check) -> Verdict:
        """Make one check and record its result."""
        try:
            verdict = self.verdict(look)
        except Irrelevant:
            return Verdict()
        except (NoRows, DataError):
            raise
        except LinkfitError as error:
            if kind not in self.looked:
                self.skipped[kind] = str(error) if isinstance(error, Skipped) else _first_clause(str(error))
            return Verdict()
        if verdict.p_value < LEVEL and not verdict.message:
            # Too strong to call weak or absent. A later check reports it under its cause.
            return verdict
        if verdict.remark:
            self.remarks[kind] = verdict.remark
        self.looked += [] if kind in self.looked else [kind]
        if verdict.message:
            self._record(kind, verdict)
        elif verdict.p_value < USUAL_LEVEL and all(each.kind != kind for each in self.found):
            self.doubtful[kind] = verdict.p_value
        return verdict

    def _record(self, kind: str, verdict: Verdict) -> None:
        assert verdict.message is not None
        step = verdict.step and verdict.step.replace("{fit}", self.code)
        if verdict.remedy and not verdict.remedy.fails and verdict.step is None:
            step = self.code = _chained(self.code, verdict.remedy.call)
        if verdict.remedy and verdict.remedy.estimate:
            self.estimate = verdict.remedy.estimate
            # The remedy may account for them.
            self.doubtful.clear()
        self.found.append(Finding(kind, verdict.message, step or None))
        self.doubtful.pop(kind, None)

    def skip(self, kinds: Iterable[str], reason: str) -> None:
        """Record why some checks were not made."""
        self.skipped |= dict.fromkeys(kinds, reason)

    def findings(self) -> Findings:
        """What the checks have found."""
        return Findings(tuple(self.found), tuple(self.looked), self.doubtful, self.skipped, remarks=self.remarks)


def check(estimate: Estimate) -> Findings:
    """Run every check that bears on a fit."""
    estimate.require_rows()
    review = _warned(estimate)
    # The fits that are only tried are not the user's, and nor are their warnings.
    with collecting(), np.errstate(all="ignore"):
        review.estimate = as_occurrences(estimate)
        review.run("response", suitability.response)
        biased = review.run("small sets", suitability.small_sets).message
        if estimate.likelihood.distributional:
            _judge_parts(review)
        elif reason := "the estimates are biased" if biased else _untestable(review.estimate):
            review.skip(["curvature", "lack of fit", "the spread of the residuals"], reason)
        else:
            _judge_residuals(review)
        review.run("collinearity", collinearity)
    return review.findings()


def _warned(estimate: Estimate) -> Review:
    """A review that starts with what the fit warned of."""
    review = Review.after_fitting(estimate)
    penalizable = Firth.suits(estimate.likelihood) and not estimate.spec.tabulated
    for warning in findings(estimate):
        kind = _WARNINGS.get(type(warning), "data")
        firth = kind == "separation" and penalizable
        review.found.append(Finding(kind, str(warning), "fit.update(firth=True)" if firth else None))
    for warning in unmeasured(estimate):
        if estimate.robust and estimate.robust.clusters:
            # Fixed effects of the clusters always bring this.
            review.remarks["data"] = str(warning)
        else:
            review.found.append(Finding("data", str(warning)))
    return review


def _untestable(estimate: Estimate) -> str | None:
    """Why the residuals cannot be tested, if they cannot."""
    solution = estimate.solution
    if not estimate.likelihood.has_family:
        return "this kind of model has no such checks"
    if solution.on_boundary:
        return "the maximum is on the boundary"
    if not estimate.df_unsettled or solution.perfect:
        return "the fit is perfect"
    return None


def _judge_residuals(review: Review) -> None:
    verdict = review.run("curvature", curves.curvature)
    for _ in range(_MOST_TERMS):
        if _unmended(verdict) or _untestable(review.estimate) or not _has_symptom(review):
            break
        if not (verdict := review.run("missing term", interactions.missing_term)).message:
            break
    if not (_unmended(verdict) or _untestable(review.estimate)):
        verdict = review.run("lack of fit", structure.lack_of_fit)
    if reason := _untestable(review.estimate):
        review.skip(["the spread of the residuals"], f"with those terms {reason}")
    elif _unmended(verdict):
        _judge_despite_misfit(review)
    else:
        _judge_spread(review)


def _judge_spread(review: Review) -> None:
    for kind, look in _SPREAD.items():
        # Each remedy changes which of the later ones apply.
        if kind in spread.relevant(review.estimate):
            review.run(kind, look)
        if review.estimate.likelihood.distributional:
            _judge_parts(review)
            return


def _judge_parts(review: Review) -> None:
    if np.isinf(review.estimate.loglik):
        review.skip(parts.CHECKS, "the likelihood has no bound")
        return
    for kind, look in parts.CHECKS.items():
        review.run(kind, look)


def _unmended(verdict: Verdict) -> bool:
    return bool(verdict.message) and verdict.remedy is None


def _judge_despite_misfit(review: Review) -> None:
    """Make the checks that wrong means hardly mislead, and name the others as skipped."""
    kinds = spread.relevant(review.estimate)
    if "dispersion" in kinds and spread.varies_within_replicates(review.estimate):
        review.run("dispersion", spread.dispersion)
        kinds.remove("dispersion")
    # An estimated theta takes up a misfit, and a part for the zeros may be just what the means lack.
    if "excess zeros" in kinds and review.estimate.likelihood.shape_estimated:
        review.run("excess zeros", zeros.excess_zeros)
        kinds.remove("excess zeros")
        if review.estimate.likelihood.distributional:
            _judge_parts(review)
            return
    review.skip(kinds, "the lack of fit would mislead such a check")


def _has_symptom(review: Review) -> bool:
    """Whether anything shows that a missing term could cause. Searching all true models would cost time and errors."""
    estimate = review.estimate
    if symptoms.fits_badly(estimate) or symptoms.bends_with_the_fit(estimate) < LEVEL:
        return True
    trial = review.trial()
    return any(trial.run(kind, _SPREAD[kind]).message for kind in spread.relevant(estimate))


def _chained(code: str, call: str) -> str:
    """Code followed by a call. Terms that are added one after another go into one formula, and rows into one list."""
    if call.startswith(odd_rows.DROPPING):
        # Each list has the rows of the one before.
        code = code.partition(f".{odd_rows.DROPPING}")[0]
    adding = 'update(". ~ . + '
    if call.startswith(adding) and code.rpartition(").")[2].removeprefix("fit.").startswith(adding):
        return code.removesuffix('")') + " + " + call.removeprefix(adding)
    return f"{code}.{call}"


def _first_clause(message: str) -> str:
    sentence = message.split(". ")[0].rstrip(".")
    return sentence[0].lower() + sentence[1:]
