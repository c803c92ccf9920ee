"""Checks of the model for the mean: its curves, interactions and link. Each holds whatever the variance is."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from linkfit.diagnostics import probes, spread
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.verdict import LEVEL, USUAL_LEVEL, Irrelevant, Remedy, Skipped, Verdict, quoted, update
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import Sandwich
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import Call, Name, Node, Place, names_in, spell
from linkfit.inference import goodness, selection
from linkfit.inference.comparison import df_between, wald_beyond
from linkfit.inference.study import Study, study_of

_MOST_CANDIDATES, _MOST_CROSSED = 60, 5
# The rows times the columns of all the models that one search may fit.
_MOST_WORK = 5e7
_FEW_VALUES = 4
_OTHER_LINKS = {"proportion": ("logit", "probit", "cloglog", "cauchit"), "count": ("log", "sqrt", "identity")}
_CONTINUOUS_LINKS = ("log", "identity", "inverse")


def level_of(study: Study) -> float:
    """The level for lack of fit. A surface's summary prints that test, so there the usual one applies."""
    return USUAL_LEVEL if study.factors else LEVEL


def fit_p_value(estimate: Estimate) -> float:
    """The p-value of lack of fit: against replicates, or for binary data without them by Hosmer and Lemeshow."""
    return estimate.remembered("lack of fit", lambda: _fit_p_value(estimate, study_of(estimate)))


def _fit_p_value(estimate: Estimate, study: Study) -> float:
    if study.outcome == "table":
        test = goodness.dispersion_test(estimate)
        return test.p_value / 2 if test.statistic > 0 else 1.0
    if study.robust:
        raise Skipped("the test needs independent rows with the family's own variance")
    if study.outcome == "person-time":
        raise Skipped("single events in person-time have no such test")
    try:
        return _against_replicates(estimate, study)
    except LinkfitError:
        if study.outcome == "binary" and estimate.family.response == "proportion":
            return goodness.hosmer_lemeshow(estimate, 10).p_value
        raise


def _against_replicates(estimate: Estimate, study: Study) -> float:
    if not estimate.data.sample.in_memory:
        raise Skipped("the rows are not in memory")
    deviance, pearson, df_pure = goodness.pure_error(estimate)
    df = estimate.df_residual - df_pure
    if not df_pure:
        raise Skipped("no rows are replicated")
    if df <= 0:
        raise Irrelevant
    if estimate.family.closed and goodness.has_small_settings(estimate):
        raise Skipped("the groups of replicates have too few counts")
    if estimate.family.dispersion is None:
        return goodness.lack_of_fit(estimate).p_value
    return probes.gain_p_value(estimate, estimate.solution.deviance - deviance, df, pearson, df_pure)


def fits_badly(estimate: Estimate) -> bool:
    """Whether the test of lack of fit applies and rejects."""
    try:
        return fit_p_value(estimate) < level_of(study_of(estimate))
    except (LinkfitError, Irrelevant):
        return False


def _evidence(estimate: Estimate, p_value: float) -> str:
    """A p-value, with that of lack of fit if that is small too, as a summary may show it."""
    return spell_p(p_value) + (f"; lack of fit {spell_p(fit_p_value(estimate))}" if fits_badly(estimate) else "")


def curvature(estimate: Estimate, study: Study) -> Verdict:
    """Whether the residuals bend with a predictor, or with the fitted values."""
    if study.outcome == "table":
        raise Irrelevant
    names, p_values = _bends(estimate)
    if not names:
        raise Irrelevant
    least = float(p_values.min())
    level = level_of(study) if fits_badly(estimate) else LEVEL
    bent = [name for at in np.argsort(p_values) if p_values[at] < level and (name := names[at])]
    if not least < level:
        return Verdict(least)
    if _is_interaction(estimate, study, least if bent else 1.0):
        return Verdict()
    curves = _curves(estimate, study, bent) if bent else None
    curved = curves.estimate if curves else None
    if curves and curved and len(bent) > 1 and _is_centre_alone(estimate, curved):
        return _needs_axial_runs(estimate, study, least, curves)
    enough = curved and len(bent) == 1 and _is_straight(curved)
    if not (enough or study.factors) and (scale := _other_scale(estimate, study)):
        message = (
            f"Curvature: the residuals bend ({_evidence(estimate, least)}), and on another scale they do not. "
            "The coefficients will then describe that scale."
        )
        return Verdict(least, message, scale)
    if not bent:
        # Only the fitted values show it, and the later checks look for the cause.
        return Verdict(least)
    effects = f"effect of {bent[0]} is not a straight line" if len(bent) == 1 else f"effects of {listing(bent)} bend"
    return Verdict(least, f"Curvature: the {effects} ({_evidence(estimate, least)}).", curves)


def _is_interaction(estimate: Estimate, study: Study, p_value: float) -> bool:
    """Whether a missing interaction has stronger evidence than a curve, and leaves none."""
    try:
        rival = missing_term(estimate, study)
    except (LinkfitError, Irrelevant):
        return False
    crossed = rival.remedy.estimate if rival.remedy else None
    return crossed is not None and rival.p_value <= p_value and _is_straight(crossed)


def _bends(estimate: Estimate) -> tuple[list[str | None], np.ndarray]:
    """The directions that can bend, and the p-value of each, adjusted for their number."""

    def compute() -> tuple[list[str | None], np.ndarray]:
        trend = probes.trends(estimate)
        p_values = probes.curvature(estimate, trend) if trend.names else np.empty(0)
        tested = np.isfinite(p_values)
        return [name for name, kept in zip(trend.names, tested, strict=True) if kept], p_values[tested] * tested.sum()

    return estimate.remembered("bends", compute)


def _is_straight(estimate: Estimate) -> bool:
    return not (_bends(estimate)[1] < LEVEL).any()


def bends_with_the_fit(estimate: Estimate) -> float:
    """The adjusted p-value of curvature in the fitted values, or 1 if that has no test."""
    if estimate.spec.tabulated:
        return 1.0
    return float(dict(zip(*_bends(estimate), strict=True)).get(None, 1.0))


def _curves(estimate: Estimate, study: Study, bent: list[str]) -> Remedy:
    """Give some predictors a curve each: squares on a surface, and otherwise the first kind that can be fitted."""
    if study.factors and (squared := [name for name in study.factors if name in bent]):
        return update(estimate, f". ~ . + PQ({_spelled(squared)})")
    values = probes.trends(estimate).few_values(estimate, bent, _FEW_VALUES)
    for curve in ("ns({}, df = 3)", "poly({}, 2)"):
        forms = {name: "factor({})" if few else curve for name, few in zip(bent, values, strict=True)}
        if (remedy := update(estimate, _with_curves(estimate, forms))).estimate:
            break
    return remedy


def _with_curves(estimate: Estimate, forms: dict[str, str]) -> str:
    """The formula with some variables wrapped in functions. Those that share a column give way to one curve in it."""
    encoder, formula = estimate.design.encoder, estimate.design.encoder.formula
    variables, dropped = list(formula.variables), set[int]()
    for at, variable in enumerate(encoder.variables):
        if variable.name in forms and at not in dropped:
            reads = _reads(formula.variables[at])
            kin = {other for other, node in enumerate(formula.variables) if _reads(node) == reads and len(reads) == 1}
            flexible = len(kin) > 1 or len(variable.columns) > 1
            inner = names_in(formula.variables[at])[0] if flexible else formula.variables[at]
            form = forms[variable.name].replace("df = 3", "df = 5") if flexible else forms[variable.name]
            variables[at] = parse_expression(form.replace("{}", spell(inner)))
            dropped |= kin - {at}
    terms = tuple(term for term in formula.terms if dropped.isdisjoint(term))
    return str(replace(formula, variables=tuple(variables), terms=terms))


def _reads(node: Node) -> set[str]:
    return {name.name for name in names_in(node)}


def _is_centre_alone(estimate: Estimate, curved: Estimate) -> bool:
    """Whether curves in several predictors add just one coefficient, as only centre runs lie between two levels."""
    return curved.solution.rank == estimate.solution.rank + 1


def _needs_axial_runs(estimate: Estimate, study: Study, p_value: float, curves: Remedy) -> Verdict:
    message = (
        f"Curvature: the centre runs differ from the plane through the corners ({_evidence(estimate, p_value)}), but "
        "these runs cannot tell which factor bends. Add axial runs, and then fit a second-order model."
    )
    if not study.factors:
        return Verdict(p_value, message, curves, "")
    if f"{study.factors[0]}_coded" in estimate.data.request.source.names:
        return Verdict(p_value, message, curves, "lk.doe.augment(data)")
    return Verdict(p_value, f"{message} They are the second block of this design.", curves, "lk.doe.ccd(fit.coding)")


def _other_scale(estimate: Estimate, study: Study) -> Remedy | None:
    """Another link, or a transform of the response, under which nothing bends."""
    if study.outcome in ("table", "person-time") or study.robust:
        return None
    links = _OTHER_LINKS.get(estimate.family.response, _CONTINUOUS_LINKS)
    options = [update(estimate, link=link) for link in links if link != estimate.likelihood.link.name]
    if estimate.linear and isinstance(estimate.design.encoder.formula.response, Name):
        options = [update(estimate, "log(.) ~ ."), update(estimate, "sqrt(.) ~ ."), *options[:1]]
    if not _affordable(estimate, len(options)):
        return None
    usable = (option for option in options if option.estimate and not option.estimate.solution.on_boundary)
    return next((option for option in usable if option.estimate and _is_straight(option.estimate)), None)


def _affordable(estimate: Estimate, fits: int) -> bool:
    return estimate.rows.size * (estimate.design.encoder.width + 10) * fits <= _MOST_WORK


def missing_term(estimate: Estimate, study: Study) -> Verdict:
    """Search the interactions that could be added for one that accounts for some other sign of trouble."""
    candidates = list(_interactions(estimate, study))
    if not candidates:
        raise Irrelevant
    if len(candidates) > _MOST_CANDIDATES or not _affordable(estimate, len(candidates)):
        raise Skipped("there are too many to try, so use add1() on the likely ones")
    p_values = selection.add1(estimate, candidates, None)["p_value"].dropna()
    if p_values.empty:
        raise Skipped("the rows are too few to test any")
    best = str(p_values.idxmin())
    remedy = update(estimate, f". ~ . + {best}")
    if remedy.estimate is None:
        return Verdict()
    p_value = max(float(p_values.min()), _confirmed(estimate, remedy.estimate, study)) * len(p_values)
    if not p_value < max(level_of(study), 2 * LEVEL):
        return Verdict(p_value)
    what = "variables are associated" if study.outcome == "table" else "effects depend on each other"
    message = f"Missing term: {best}, as these {what} ({_evidence(estimate, p_value)})."
    if study.outcome != "table" and not remedy.estimate.df_residual:
        message += " If each row is a unit with variation of its own, that looks the same: then use with_dispersion()."
    return Verdict(p_value, message, remedy)


def _interactions(estimate: Estimate, study: Study) -> Iterator[str]:
    """The terms that the model lacks although it has all within them, of variables that share no column."""
    formula = estimate.design.encoder.formula
    functions = [node.function if isinstance(node, Call) else "" for node in formula.variables]
    if len(study.factors) > 1 and "TWI" not in functions and all(len(term) == 1 for term in formula.terms):
        yield f"TWI({_spelled(study.factors)})"
    terms = {frozenset(term) for term in formula.terms}
    mains = [
        at for at in range(len(formula.variables)) if frozenset([at]) in terms and functions[at] not in ("TWI", "PQ")
    ]
    for wider in dict.fromkeys(frozenset([*term, at]) for term in formula.terms for at in mains):
        nodes = [formula.variables[at] for at in sorted(wider)]
        apart = all(_reads(one).isdisjoint(_reads(other)) for one, other in combinations(nodes, 2))
        if wider not in terms and apart and wider <= set(mains) and all(wider - {at} in terms for at in wider):
            yield ":".join(map(spell, nodes))


def _confirmed(estimate: Estimate, larger: Estimate, study: Study) -> float:
    """The p-value of a larger model by tests that extra or unequal variance does not mislead."""
    if study.robust or study.single_events or study.outcome == "table":
        return 0.0
    df = df_between(estimate, larger)
    p_value = probes.gain_p_value(estimate, _gain(estimate, larger), df, larger.pearson, larger.df_residual)
    if larger.df_residual < probes.ENOUGH_FOR_SANDWICH:
        return p_value
    robust = larger.respecified(replace(larger.spec, sandwich=Sandwich("HC3")))
    shared = np.flatnonzero(np.isin(larger.design.encoder.column_names, estimate.design.encoder.column_names))
    return float(np.fmax(p_value, wald_beyond(robust, shared, df).p_value))


def lack_of_fit(estimate: Estimate, study: Study) -> Verdict:
    """Whether the means are still missed, once the single curves and interactions that could be named are in."""
    along_fit = bends_with_the_fit(estimate)
    if along_fit < LEVEL and not fits_badly(estimate):
        p_value, symptom = along_fit, "the residuals bend with the fitted values"
    elif (p_value := fit_p_value(estimate)) < level_of(study):
        symptom = "the means differ from the model's by more than chance"
    else:
        return Verdict(p_value)
    message = f"Lack of fit: {symptom} ({spell_p(p_value)})."
    if study.outcome == "table":
        largest = " * ".join(map(spell, estimate.design.encoder.formula.variables))
        return Verdict(p_value, f"{message} More terms are missing.", step=f"{{fit}}.step({quoted('~ ' + largest)})")
    advice, remedy = _mend(estimate, study)
    if along_fit >= LEVEL and spread.has_unequal_variance((remedy and remedy.estimate) or estimate):
        raise Skipped("unequal variance would distort its test")
    return Verdict(p_value, f"{message} {advice}", remedy)


def _mend(estimate: Estimate, study: Study) -> tuple[str, Remedy | None]:
    """The first of some other models that ends a lack of fit, and a sentence on it."""
    options = list(_second_order(estimate, study) if study.factors else _richer_models(estimate))
    if _affordable(estimate, len(options)):
        for advice, remedy in options:
            if remedy.estimate and _is_better(remedy.estimate, estimate, level_of(study)):
                return advice, remedy
    return "A variable may be missing, or a term not yet tried. See plot('residuals').", None


def _second_order(estimate: Estimate, study: Study) -> Iterator[tuple[str, Remedy]]:
    variables = estimate.design.encoder.formula.variables
    present = {node.function for node in variables if isinstance(node, Call)}
    wanted = ["TWI"] * (len(study.factors) > 1) + ["PQ"]
    if missing := [f"{group}({_spelled(study.factors)})" for group in wanted if group not in present]:
        remedy = update(estimate, f". ~ . + {' + '.join(missing)}")
        if remedy.estimate and len(remedy.estimate.solution.columns) == remedy.estimate.design.encoder.width:
            yield "A second-order model follows them.", remedy


def _richer_models(estimate: Estimate) -> Iterator[tuple[str, Remedy]]:
    """A more flexible curve in each predictor, and then all interactions up to some order."""
    encoder = estimate.design.encoder
    pairs = zip(encoder.variables, encoder.formula.variables, strict=True)
    numeric = [variable.name for variable, node in pairs if not variable.levels and len(_reads(node)) == 1]
    for df in (4, 8, 16):
        for name in numeric:
            curved = _with_curves(estimate, {name: f"ns({{}}, df = {df})"})
            yield "A more flexible curve follows them.", update(estimate, curved)
    if len(encoder.variables) == len(encoder.inputs) <= _MOST_CROSSED:
        for order in range(2, len(encoder.variables) + 1):
            yield "Several interactions together follow them.", update(estimate, f". ~ .^{order}")


def _is_better(richer: Estimate, estimate: Estimate, level: float) -> bool:
    """Whether a model ends the lack of fit, and not merely by using up the degrees of freedom of its test."""
    df = richer.solution.rank - estimate.solution.rank
    if df <= 0 or not richer.df_residual:
        return False
    needed = probes.gain_p_value(estimate, _gain(estimate, richer), df, richer.pearson, richer.df_residual) < level
    return needed and not fits_badly(richer) and bends_with_the_fit(richer) >= LEVEL


def _gain(estimate: Estimate, larger: Estimate) -> float:
    """The fall in deviance. Deviances at different thetas do not compare."""
    if estimate.likelihood.shape_estimated:
        return 2 * (larger.loglik - estimate.loglik)
    return estimate.solution.deviance - larger.solution.deviance


def _spelled(names: Iterable[str]) -> str:
    return ", ".join(spell(Name(name, Place(name, 0, 0))) for name in names)
