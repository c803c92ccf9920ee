"""The report of a fit. It is made of pieces, each of which calls the fit's public members as a user would."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from linkfit import surface
from linkfit.inference.goodness import is_binary
from linkfit.models.report import cost, regression, surfaces
from linkfit.models.report.pieces import Piece, frame, plots, sheet, test_sentence
from linkfit.models.report.writing import write_report

__all__ = ["Piece", "frame", "plots", "write_report"]

_NO_DIAGNOSTICS = "This kind of model has no diagnostic plots and no flagged rows."


def of_any_fit(fit: Any) -> Iterator[Piece]:
    """The pieces that every report has."""
    interval, reason = cost.choose_interval(fit)
    yield Piece("Findings", "Findings", lambda _: regression.quick_findings(fit))
    yield Piece("Findings", "Further checks", lambda _: [_NO_DIAGNOSTICS])
    yield Piece("Estimates", "Table of estimates", partial(regression.estimates, interval, reason, fit))
    yield Piece("Estimates", "Measures of fit", lambda _: regression.measures(fit))
    yield Piece("What the model says", "Equation", partial(regression.equation, fit))
    yield Piece(
        "What the model says",
        "Effects in words",
        lambda naming: [regression.if_short(fit).explain(labels=naming.given, interval=interval)],
    )


def of_likelihood_fit(fit: Any) -> Iterator[Piece]:
    """The checks, tests and effects of a fit by maximum likelihood."""
    if fit._estimate.has_rows:
        yield Piece("Findings", "Findings", lambda _: regression.checked_findings(fit))
    yield Piece("Estimates", "Stepwise path", partial(regression.stepwise_path, fit))
    # The test of a single term is that against the null model.
    if len(fit.terms) != 1:
        yield Piece(
            "Tests", "Test against the null model", lambda _: [test_sentence(regression.if_testable(fit).global_test())]
        )
    yield Piece("Tests", "Tests of terms", partial(regression.term_tests, fit, 2))
    yield Piece("Effects", "Forest plot", partial(regression.forest, fit))
    yield Piece("Effects", "Effect plots", partial(regression.effect_plots, fit))


def of_shrunken_fit(fit: Any) -> Iterator[Piece]:
    """The checks and effects of a fit whose penalty shrinks."""
    if fit._estimate.has_rows:
        yield Piece("Findings", "Findings", lambda _: regression.checked_findings(fit))
    yield Piece("Effects", "Effect plots", partial(regression.effect_plots, fit))


def of_residuals(fit: Any) -> Iterator[Piece]:
    """The diagnostics of a fit with one mean for each row."""
    yield Piece("Findings", "Further checks", lambda _: [])
    yield Piece("Diagnostics", "Residual plots", partial(regression.residual_plots, fit))
    if len(fit.terms) > 1:
        yield Piece(
            "Diagnostics",
            "Variance inflation",
            lambda naming: [sheet(fit.vif(), naming, "Variance inflation", "Term")],
        )
    yield Piece("Flagged rows", "Flagged rows", lambda _: regression.flagged_rows(fit))


def of_parts(fit: Any) -> Iterator[Piece]:
    """The diagnostics of a model in parts or with smooths."""
    yield Piece("Findings", "Further checks", lambda _: [])
    yield Piece("Diagnostics", "Residual plots", partial(regression.residual_plots, fit))


def of_mixed(fit: Any) -> Iterator[Piece]:
    """The variances, groups and diagnostics of a fit with random effects."""
    yield Piece("Findings", "Further checks", lambda _: [])
    yield Piece("Estimates", "Intervals of the random effects", partial(regression.variances, fit))
    yield plots(fit, "Effects", "Effects of the groups", "groups")
    yield Piece("Diagnostics", "Residual plots", partial(regression.residual_plots, fit))


def of_known_dispersion(fit: Any) -> Iterator[Piece]:
    """The test of fit of a GLM, if its family has one."""
    if fit.family.dispersion == 1:
        method = fit.hosmer_lemeshow if fit._estimate.has_rows and is_binary(fit._estimate) else fit.goodness_of_fit
        yield Piece("Tests", "Goodness of fit", lambda _: [test_sentence(method())])


def of_surface(fit: Any) -> Iterator[Piece]:
    """The analysis of a response surface."""
    if not surface.screening.has_squares(fit._surface) and not fit._surface.mixture:
        yield Piece("Estimates", "Effects of two-level factors", partial(surfaces.two_level_effects, fit))
        yield plots(fit, "Estimates", "Plots of the effects", "half_normal", "pareto")
        yield plots(fit, "Effects", "Interaction plots", "interaction")
        yield Piece("Tests", "Test for curvature", lambda _: [test_sentence(fit.curvature_test())])
    quadratic = not fit._surface.higher_order
    if quadratic:
        yield Piece("Response surface", "Canonical analysis", partial(surfaces.canonical, fit))
    yield Piece("Response surface", "Best settings", partial(surfaces.best_settings, fit))
    if quadratic:
        yield Piece("Response surface", "Steepest ascent", partial(surfaces.steepest, fit))
    kinds = ["contour"] if fit._surface.mixture else ["contour", "surface", *["path"] * quadratic]
    yield plots(fit, "Response surface", "Plots of the surface", *kinds)
    yield Piece("Tests", "Tests of terms", partial(regression.term_tests, fit, 1))
