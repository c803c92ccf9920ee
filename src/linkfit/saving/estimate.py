"""Save and restore an estimate, with all that its predictions and summary need."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linkfit.data.columns import Dates, Durations
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import Encoder
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import spell
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.basis import Basis
from linkfit.linalg.parameters import ParameterIndex
from linkfit.matrices.design import Design
from linkfit.matrices.layout import choose_layout
from linkfit.matrices.response import Moments, Response
from linkfit.saving import recipe
from linkfit.saving.covariance import describe_covariance, restore_covariance
from linkfit.saving.inputs import describe_input, restore_input
from linkfit.saving.vectors import floats, packed, packed_parameters, unpacked, unpacked_parameters
from linkfit.solvers.separation import Limit
from linkfit.solvers.solution import Solution

_MOST_FACETS = 5_000
_TIMES = {"dates": Dates, "durations": Durations}


def describe_estimate(estimate: Estimate) -> dict[str, Any]:
    """An estimate without its rows."""
    design, response = estimate.design, estimate.design.response
    measures = ["null_deviance", "loglik"] + (["pearson"] if estimate.likelihood.has_family else [])
    measures = ["loglik"] if estimate.mixed or estimate.stratified else measures
    return {
        "request": recipe.describe_arguments(design.arguments),
        "model": recipe.describe_model(estimate.spec),
        "likelihood": recipe.describe_likelihood(estimate.likelihood),
        "encoder": design.encoder.to_json(),
        "response": {
            "expression": spell(response.expression),
            **{name: getattr(response, name) for name in ("name", "levels", "event", "grouped")},
        },
        "rows": {
            "count": design.size,
            **{name: getattr(design, name) for name in ("nobs", "dropped", "incomplete", "moments", "whole")},
            "level_weights": design.level_weights,
            **{
                key: [name for name, each in design.times.items() if isinstance(each, kind)]
                for key, kind in _TIMES.items()
            },
            "fingerprint": estimate.fingerprint,
            "ranges": estimate.ranges,
            "inputs": {name: describe_input(each) for name, each in estimate.inputs.items()},
        },
        "solution": _describe_solution(estimate.solution),
        "covariance": describe_covariance(estimate.covariance, estimate.index),
        "df_residual": estimate.df_residual,
        "df_unsettled": estimate.df_unsettled,
        "measures": {name: getattr(estimate, name) for name in measures},
    }


def _describe_solution(solution: Solution) -> dict[str, Any]:
    basis = solution.basis
    limit = None
    if solution.limit:
        from linkfit.linalg.cone import essential

        if (normals := essential(solution.limit.normals, _MOST_FACETS)) is None:
            raise LinkfitError("This separation is too intricate to save without the rows. Refit with firth=True.")
        limit = {"directions": packed_parameters(solution.index, solution.limit.directions), "normals": normals}
    return {
        # For the file's other readers. They follow from the rest.
        "estimates": solution.estimates,
        "origin": packed(basis, basis.origin),
        "steps": [packed(basis, step) for step in basis.steps],
        "null": packed(basis, solution.null),
        "coef": packed_parameters(solution.index, solution.coef),
        "limit": limit,
        "iterations": solution.steps,
        **{name: getattr(solution, name) for name in ("columns", "places", "finite", "deviance", "objective")},
        **{name: getattr(solution, name) for name in ("noise", "on_boundary")},
    }


def restore_estimate(saved: Mapping[str, Any], *, wide: bool = False) -> Estimate:
    """An estimate without rows, which knows the results that were worked out from them."""
    design = _restore_design(saved, wide=wide)
    rows = saved["rows"]
    spec = recipe.restore_model(saved["model"], {})
    likelihood = recipe.restore_likelihood(saved["likelihood"]).prepared(design)
    solution = _restore_solution(saved["solution"], design.basis, likelihood)
    known: dict[Hashable, Any] = {name: float(value) for name, value in saved["measures"].items()}
    known["covariance"] = restore_covariance(saved["covariance"], solution.index)
    known["inputs"] = {name: restore_input(name, each) for name, each in rows["inputs"].items()}
    known["ranges"] = {name: (float(low), float(high)) for name, (low, high) in rows["ranges"].items()}
    known["fingerprint"] = floats(rows["fingerprint"])
    known["df_unsettled"] = saved["df_unsettled"]
    return Estimate(spec, design, likelihood, solution, None, known)


def _restore_design(saved: Mapping[str, Any], *, wide: bool) -> Design:
    rows = saved["rows"]
    described = saved["response"]
    expression = parse_expression(described["expression"])
    levels = tuple(described["levels"])
    layout = choose_layout(Encoder.from_json(saved["encoder"]), rows["count"], wide=wide)
    origin = saved["solution"]["origin"]
    return Design(
        recipe.restore_arguments(saved["request"]),
        Response(expression, described["name"], levels, described["event"], described["grouped"]),
        layout,
        replace(layout.basis, origin=None if origin is None else unpacked(layout.basis, origin)),
        Moments(*floats(rows["moments"]).tolist()),
        size=rows["count"],
        nobs=rows["nobs"],
        dropped=rows["dropped"],
        incomplete=tuple(rows["incomplete"]),
        whole=rows["whole"],
        level_weights=tuple(map(float, rows["level_weights"])),
        times={name: kind(np.empty(0)) for key, kind in _TIMES.items() for name in rows[key]},
    )


def _restore_solution(saved: Mapping[str, Any], basis: Basis, likelihood: Likelihood) -> Solution:
    index = likelihood.index(replace(basis, steps=tuple(unpacked(basis, step) for step in saved["steps"])))
    limit = saved["limit"]
    return Solution(
        index,
        columns=np.array(saved["columns"], dtype=np.intp),
        places=np.array(saved["places"], dtype=np.intp),
        null=None if saved["null"] is None else unpacked(basis, saved["null"]),
        coef=unpacked_parameters(index, saved["coef"]),
        finite=floats(saved["finite"]),
        limit=limit and _restore_limit(limit, index),
        deviance=float(saved["deviance"]),
        objective=float(saved["objective"]),
        noise=float(saved["noise"]),
        steps=saved["iterations"],
        on_boundary=saved["on_boundary"],
    )


def _restore_limit(saved: Mapping[str, Any], index: ParameterIndex) -> Limit:
    directions = unpacked_parameters(index, saved["directions"])
    # An empty list does not say how wide it is.
    return Limit(directions, floats(saved["normals"]).reshape(len(saved["normals"]), len(directions)))
