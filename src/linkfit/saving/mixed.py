"""Save and restore what a fit with random effects has beyond an ordinary estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import GroupEffects, MixedEstimate, RootErrors
from linkfit.fitting.mixed.satterthwaite import VarianceErrors
from linkfit.formula.encoder import Encoder, as_frozen
from linkfit.formula.parser import parse_expression
from linkfit.formula.random import RandomFactor
from linkfit.formula.syntax import spell
from linkfit.saving.vectors import floats


def describe_mixed(estimate: MixedEstimate) -> dict[str, Any]:
    """Each factor with its groups' effects, and what the tests of a linear model need."""
    factors = [
        {
            "name": factor.name,
            "key": spell(factor.key),
            "levels": factor.levels,
            "encoders": [each.to_json() for each in factor.encoders],
            "correlated": factor.correlated,
            **found._asdict(),
        }
        for factor, found in zip(estimate.factors, estimate.groups, strict=True)
    ]
    errors = estimate.variance_errors and asdict(estimate.variance_errors)
    return {
        "factors": factors,
        "points": estimate.points,
        "dispersion": estimate.dispersion,
        "variance_errors": errors,
        "root_errors": estimate.root_errors and estimate.root_errors._asdict(),
    }


def restore_mixed(saved: Mapping[str, Any], fixed: Estimate) -> MixedEstimate:
    """The estimate, from the ordinary one that was restored from the same file."""
    factors = tuple(map(_factor, saved["factors"]))
    layout = fixed.design.layout
    design = replace(fixed.design, layout=replace(layout, encoder=replace(layout.encoder, random=factors)))
    errors, width = saved["variance_errors"], layout.encoder.width
    return MixedEstimate(
        fixed.spec,
        design,
        fixed.likelihood,
        fixed.solution,
        None,
        {**fixed.known, "dispersion": float(saved["dispersion"])},
        groups=tuple(map(_effects, factors, saved["factors"])),
        points=int(saved["points"]),
        variance_errors=errors and _variance_errors(width, errors),
        plain=None,
        maximized=None,
        root_errors=saved["root_errors"] and _root_errors(factors, width, saved["root_errors"]),
    )


def _variance_errors(width: int, saved: Mapping[str, Any]) -> VarianceErrors:
    free = len(saved["covariance"])
    return VarianceErrors(
        floats(saved["covariance"]).reshape(free, free),
        floats(saved["changes"]).reshape(len(saved["changes"]), free, free),
        floats(saved["to_model"]).reshape(free, width),
    )


def _root_errors(factors: Sequence[RandomFactor], width: int, saved: Mapping[str, Any]) -> RootErrors:
    pairs = zip(factors, saved["roots"], strict=True)
    roots = [floats(own).reshape(-1, *factor.mask.shape) for factor, own in pairs]
    return RootErrors(roots, floats(saved["coef"]).reshape(len(roots[0]), width))


def _factor(saved: Mapping[str, Any]) -> RandomFactor:
    key = as_frozen(parse_expression(saved["key"]))
    encoders = tuple(map(Encoder.from_json, saved["encoders"]))
    return RandomFactor(saved["name"], key, tuple(saved["levels"]), encoders, tuple(saved["correlated"]))


def _effects(factor: RandomFactor, saved: Mapping[str, Any]) -> GroupEffects:
    width = len(factor.columns)
    effects, errors = (floats(saved[name]).reshape(width, len(factor.levels)) for name in ("effects", "errors"))
    root = floats(saved["root"]).reshape(width, width)
    return GroupEffects(root, effects, errors, float(saved["variance"]), bool(saved["singular"]))
