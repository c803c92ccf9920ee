"""The checks of a fit whose penalty shrinks.

Shrinkage leaves in the residuals what it takes from the slopes, and that looks like curvature, overdispersion and
outliers. So the tests are those of a plain fit, made with the penalty lifted. Only the advice is their own.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from linkfit.diagnostics import curves, odd_rows, probes, spread, symptoms
from linkfit.diagnostics.check import Check, Review
from linkfit.diagnostics.finding import Findings, spell_p
from linkfit.diagnostics.relaxed import fully_relaxed, partly_relaxed
from linkfit.diagnostics.scales import other_scale
from linkfit.diagnostics.verdict import LEVEL, Irrelevant, Skipped, Verdict, affordable, columns_read, quoted, update
from linkfit.errors import collecting
from linkfit.fitting.estimate import Estimate
from linkfit.formula.update import find_term
from linkfit.inference.study import Study

_MOST_CURVES = 3
_SPLINE = "ns({}, df = 3)"
_CURVES = ("poly({}, 2)", _SPLINE, "ns({}, df = 6)")
_QUASI = {"poisson": "quasipoisson", "binomial": "quasibinomial"}


def check(
    estimate: Estimate, df_effective: float, own: Mapping[str, Verdict], unpenalized: Sequence[str] = ()
) -> Findings:
    """Run every check that bears on a shrunken fit.

    Parameters
    ----------
    estimate : Estimate
        A fit with a family. The steps call its `update` with a formula, `family`, `link`, `subset` and `unpenalized`.
    df_effective : float
        Its residual degrees of freedom.
    own : dict
        By kind, the verdicts of the checks that only its own model can make, such as of its choice of penalty.
    unpenalized : list of str
        The names of its unpenalized terms.
    """
    estimate.require_rows()
    review = Review(estimate)
    # The fits that are only tried are not the user's, and nor are their warnings.
    with collecting(), np.errstate(all="ignore"):
        for kind, verdict in own.items():
            review.run(kind, partial(_given, verdict))
        if not estimate.likelihood.has_family:
            review.skip(["curvature"], "a penalized multinomial fit has no test of it")
        elif review.run("response", _response).message:
            review.skip(["curvature", *_spread_kinds(estimate)], "the wrong family would distort them")
        else:
            _judge_residuals(review, df_effective, unpenalized)
    return review.findings()


def own_verdicts(
    warnings: Mapping[str, Warning | None], edge: tuple[str, str | None] | None, *, chosen: bool
) -> dict[str, Verdict]:
    """Verdicts from a fit's warnings by kind, and from any message and call on a penalty at the edge of those tried."""
    own = {kind: Verdict(message=str(warning) if warning else None) for kind, warning in warnings.items()}
    if edge:
        message, call = edge
        # With all penalties searched there is nothing to mend, and true models end there too.
        own["lambda at the edge"] = (
            Verdict(message=message, step=f"{{fit}}.{call}") if call else Verdict(remark=message)
        )
    elif chosen:
        own["lambda at the edge"] = Verdict()
    return own


def _given(verdict: Verdict, estimate: Estimate, study: Study) -> Verdict:
    return verdict


def _judge_residuals(review: Review, df_effective: float, unpenalized: Sequence[str]) -> None:
    estimate = review.estimate
    kinds = _spread_kinds(estimate)
    if plain := fully_relaxed(estimate):
        review.estimate = plain
        _until_a_fault(review, {"curvature": partial(_curvature, unpenalized), **{k: _SPREAD[k] for k in kinds}})
        return
    review.skip(kinds, "without the penalty the model leaves too little in the residuals, or is too large to fit")
    if all(variable.levels for variable in estimate.design.encoder.variables):
        return
    # Residuals that the fit has all but used up would pass any test against a known dispersion.
    spent = estimate.family.dispersion is not None and df_effective < spread.FEW_DF
    if spent or not (plain := partly_relaxed(estimate)):
        review.skip(["curvature"], "the fit leaves too little in the residuals to test")
        return
    review.estimate = plain
    review.run("curvature", partial(_leading_curvature, unpenalized))


def _until_a_fault(review: Review, looks: Mapping[str, Check]) -> None:
    """Make checks in turn, each of which assumes that the earlier ones found nothing."""
    for at, (kind, look) in enumerate(looks.items(), 1):
        if review.run(kind, look).message:
            review.skip(list(looks)[at:], f"the {kind} would distort them, so mend that and check again")
            return


def _spread_kinds(estimate: Estimate) -> list[str]:
    return [kind for kind in spread.relevant(estimate) if kind in _SPREAD]


def _response(estimate: Estimate, study: Study) -> Verdict:
    """Whether a 0/1 response is fitted as a measurement."""
    if study.outcome != "binary" or estimate.family.response != "continuous":
        raise Irrelevant
    message = (
        f"{estimate.design.response.name} is always 0 or 1, so its variance is not constant, and the fit can predict "
        "risks outside that range. Fit a logistic model."
    )
    if estimate.design.arguments.weights is not None:
        message += " It will take whole weights for numbers of trials."
    return Verdict(message=message, step='{fit}.update(family="binomial")')


def _curvature(unpenalized: Sequence[str], plain: Estimate, study: Study) -> Verdict:
    """Whether the residuals bend with a predictor, or with the fitted values."""
    p_values = _bends(plain, study)
    if not p_values:
        raise Irrelevant
    if not (least := min(p_values.values())) < LEVEL:
        return Verdict(least)
    bent = _bent(p_values)
    one_alone = len(bent) == 1 and not p_values.get(None, 1.0) < LEVEL
    if not one_alone and (scale := other_scale(plain, study, bounded=False)):
        message = f"Curvature: the residuals bend ({spell_p(least)}), and on another scale they do not."
        return Verdict(least, message, step=f"{{fit}}.{scale.call}")
    if bent:
        step = _step(plain, _best_curves(plain, bent), unpenalized)
        return Verdict(least, curves.bend_message(bent, spell_p(least)), step=step)
    message = (
        f"Curvature: the residuals bend with the fitted values ({spell_p(least)}). "
        "An interaction may be missing, or the link may be wrong."
    )
    return Verdict(least, message)


def _leading_curvature(unpenalized: Sequence[str], plain: Estimate, study: Study) -> Verdict:
    """Whether the residuals bend with one of the predictors that are released from the penalty."""
    # Shrinkage of any other term in a variable bends the residuals along it, and the fitted values have them all.
    alone = _read_once(plain)
    p_values: dict[str | None, float] = {name: p for name, p in _bends(plain, study).items() if name in alone}
    if not p_values:
        raise Skipped("none of the largest slopes is that of a number which can bend and which no other term reads")
    if not (least := min(p_values.values())) < LEVEL:
        remark = f"Curvature was looked for only in {len(p_values)} of the predictors with the largest slopes."
        return Verdict(least, remark=remark)
    bent = _bent(p_values)
    message = curves.bend_message(bent, spell_p(least))
    message += " Too strong a penalty on related predictors can look the same."
    return Verdict(least, message, step=_step(plain, _curves(plain, bent, _SPLINE), unpenalized))


def _bends(plain: Estimate, study: Study) -> dict[str | None, float]:
    """The adjusted p-value of each direction that can bend. That of the fitted values has no name."""
    if study.outcome == "table":
        raise Irrelevant
    names, p_values = symptoms.bends(plain)
    return dict(zip(names, p_values.tolist(), strict=True))


def _bent(p_values: Mapping[str | None, float]) -> list[str]:
    """The few predictors that bend most clearly."""
    ranked = sorted(p_values, key=p_values.__getitem__)
    return [name for name in ranked if name and p_values[name] < LEVEL][:_MOST_CURVES]


def _read_once(estimate: Estimate) -> set[str]:
    """The variables whose columns of the data enter no other term."""
    encoder = estimate.design.encoder
    reads = [columns_read(node) for node in encoder.formula.variables]
    uses = Counter(name for term in encoder.formula.terms for at in term for name in reads[at])
    pairs = zip(encoder.variables, reads, strict=True)
    return {variable.name for variable, read in pairs if all(uses[name] == 1 for name in read)}


def _curves(plain: Estimate, bent: list[str], form: str) -> dict[str, str]:
    """For each of some terms as it is written, a curve of this form, or a factor if it has few values."""
    encoder = plain.design.encoder
    written = {variable.name: encoder.formula.written((at,)) for at, variable in enumerate(encoder.variables)}
    few = probes.trends(plain).few_values(plain, bent, curves.FEW_VALUES)
    forms = ["factor({})" if levels else form for levels in few]
    return {written[name]: own.format(written[name]) for name, own in zip(bent, forms, strict=True)}


def _best_curves(plain: Estimate, bent: list[str]) -> dict[str, str]:
    """The form of curve with the least BIC, as too stiff a one would leave a misfit that looks like other faults."""
    options = [_curves(plain, bent, form) for form in _CURVES] if affordable(plain, len(_CURVES)) else []
    remedies = [update(plain, _replacing(option)) for option in options]
    fits = {at: each.estimate for at, each in enumerate(remedies) if each.estimate and each.sound(plain)}
    if not fits:
        return _curves(plain, bent, _SPLINE)
    price = np.log(plain.design.nobs) * min(fit.dispersion for fit in fits.values())
    return options[min(fits, key=lambda at: fits[at].solution.deviance + price * fits[at].solution.rank)]


def _replacing(curved: Mapping[str, str]) -> str:
    return ". ~ ." + "".join(f" - {old} + {new}" for old, new in curved.items())


def _step(plain: Estimate, curved: Mapping[str, str], unpenalized: Sequence[str]) -> str:
    """The step that puts curves in the place of terms. That of an unpenalized term is unpenalized."""
    arguments = [quoted(_replacing(curved))]
    encoder = plain.design.encoder
    by_term = {find_term(encoder, old): new for old, new in curved.items()}
    free = [by_term.get(find_term(encoder, term), term) for term in unpenalized]
    if free != list(unpenalized):
        arguments.append(f"unpenalized=[{', '.join(map(quoted, free))}]")
    return f"{{fit}}.update({', '.join(arguments)})"


def _dispersion(plain: Estimate, study: Study) -> Verdict:
    """Whether counts vary more or less than their family allows."""
    verdict = spread.dispersion(plain, study)
    if not verdict.message:
        return verdict
    family, link = plain.family, plain.likelihood.link
    if family.name not in _QUASI:
        return Verdict(verdict.p_value, verdict.message)
    kept = "" if link.name == family.link else f", link={quoted(link.name)}"
    more = plain.pearson_dispersion > 1
    message = (
        f"{'Overdispersion' if more else 'Underdispersion'}: the counts vary {'more' if more else 'less'} than the "
        f"{family.name} family allows (dispersion {plain.pearson_dispersion:.3g}, {spell_p(verdict.p_value)}). The "
        "estimates do not depend on that, but any standard errors and simulated responses do."
    )
    return Verdict(verdict.p_value, message, step=f"{{fit}}.update(family={quoted(_QUASI[family.name])}{kept})")


def _unequal_variance(plain: Estimate, study: Study) -> Verdict:
    """Whether the spread of a measurement changes with the predictors."""
    verdict = spread.unequal_variance(plain, study)
    if not verdict.message:
        return verdict
    message = (
        f"Unequal variance: the spread of the residuals changes with the predictors ({spell_p(verdict.p_value)}), so "
        "the noisiest rows have too much say in the slopes and in lambda. Use weights=, another family or a "
        "transformed response."
    )
    return Verdict(verdict.p_value, message)


def _outliers(plain: Estimate, study: Study) -> Verdict:
    """Whether some rows are further from the fit than its family allows."""
    verdict = odd_rows.outliers(plain, study)
    if not verdict.message:
        return verdict
    rows = odd_rows.extremes_of(plain).outlying
    data = plain.data
    labels = odd_rows.literals(plain, rows.labels) if rows.count == len(rows.labels) else None
    # A subset has a value for each row of the data, and `fitted` only for those that were used.
    if not (labels and len(data.request.source.labels) == data.sample.size):
        return Verdict(message=verdict.message)
    return Verdict(message=verdict.message, step=f"{{fit}}.update(subset=~{{fit}}.fitted.index.isin([{labels}]))")


_SPREAD = {"dispersion": _dispersion, "unequal variance": _unequal_variance, "outliers": _outliers}
