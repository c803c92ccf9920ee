"""Checks that the kind of model suits the kind of study."""

from linkfit.diagnostics.verdict import Irrelevant, Remedy, Verdict, robust, update
from linkfit.fitting.estimate import Estimate
from linkfit.inference.study import Study

# Under this risk, a Poisson variance is within a tenth of the binomial one.
_RARE = 0.1
_FEW_TRIALS = 10
MANY_LEVELS = 10
"""From so many levels, a factor is taken to mark units or sets, and not treatments."""


def response(estimate: Estimate, study: Study) -> Verdict:
    """Whether a 0/1 response has a family that misjudges its variance."""
    kind = estimate.likelihood.response_type.kind
    if study.outcome != "binary" or kind == "proportion" or study.robust:
        raise Irrelevant
    name, moments = estimate.design.response.name, estimate.design.moments
    if kind == "continuous" and estimate.design.arguments.weights is not None:
        return Verdict(
            message=f"{name} is always 0 or 1, so its variance is not constant. Robust errors allow for that. A "
            "logistic model would take whole weights for numbers of trials, so fit one only if that is what they are.",
            remedy=robust(estimate),
        )
    if kind == "continuous":
        return Verdict(
            message=f"{name} is always 0 or 1, so its variance is not constant, and a straight line can predict "
            "risks outside that range. Fit a logistic model, or for risk differences use robust().",
            remedy=update(estimate, family="binomial"),
        )
    if moments.first < _RARE * moments.weight:
        return Verdict()
    return Verdict(
        message=f"{name} is always 0 or 1, so it varies less than a count. The risk ratios are right, but their "
        "standard errors are too large.",
        remedy=robust(estimate),
    )


def small_sets(estimate: Estimate, study: Study) -> Verdict:
    """Whether a model of events has a parameter for each of many small sets, which biases all the others."""
    encoder, spec = estimate.design.encoder, estimate.spec
    events = estimate.likelihood.response_type.kind in ("category", "proportion")
    factors = {
        label: len(term.columns) + 1
        for label, term in zip(encoder.formula.term_labels, encoder.terms, strict=True)
        if all(encoder.variables[at].levels for at in term.variables)
    }
    label = max(factors, key=factors.__getitem__, default=None)
    if not events or spec.penalty or label is None or factors[label] < MANY_LEVELS or len(encoder.terms) < 2:
        raise Irrelevant
    trials = estimate.design.nobs if spec.surveyed else estimate.design.moments.weight
    if (size := trials / factors[label]) > _FEW_TRIALS:
        return Verdict()
    message = (
        f"{label} has a parameter for each of {factors[label]:,} sets of about {size:.2g} observations. That biases "
        "the other estimates away from zero, however many sets there are: with pairs, an odds ratio comes out "
        "squared. Matched sets need conditional logistic regression."
    )
    if estimate.likelihood.response_type.name != "binomial" or estimate.glm.bounded:
        return Verdict(message=message)
    return Verdict(message=f"{message} Firth's penalty removes most of the bias.", remedy=Remedy("update(firth=True)"))
