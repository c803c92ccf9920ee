"""Save and restore an estimate, with all that its predictions and summary need."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linkfit.data.columns import Column, Dates, Durations, Factor, Flags, Numbers
from linkfit.data.dask import AbsentSource
from linkfit.data.table import Table
from linkfit.errors import LinkfitError
from linkfit.families import NegativeBinomial
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.encoder import Encoder
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import spell
from linkfit.likelihoods.glm import Moments
from linkfit.linalg.basis import Basis
from linkfit.linalg.rows import Rows
from linkfit.matrices.build import Design
from linkfit.matrices.grid import Input, Setting, numbers
from linkfit.matrices.layout import choose_layout
from linkfit.matrices.response import Response
from linkfit.matrices.sample import Sample
from linkfit.parallel.spread import Absent
from linkfit.saving.covariance import describe_covariance, restore_covariance
from linkfit.saving.recipe import ARRAY_ROLES, describe_model, describe_request, restore_model, restore_request
from linkfit.saving.vectors import floats, packed, unpacked
from linkfit.solvers.given import given_solution
from linkfit.solvers.separation import Limit
from linkfit.solvers.shape import Theta
from linkfit.solvers.solve import Solution

_MOST_FACETS = 5_000
_TIMES = {"dates": Dates, "durations": Durations}
_ABSENT_ARRAYS: dict[str, Column] = dict.fromkeys(ARRAY_ROLES, Numbers(np.empty(0)))


def describe_estimate(estimate: Estimate) -> dict[str, Any]:
    """An estimate without its rows."""
    design = estimate.design
    response, sample = design.response, design.sample
    return {
        "request": describe_request(design.request),
        "model": describe_model(estimate.model),
        "encoder": design.encoder.to_json(),
        "response": {
            "expression": spell(response.expression),
            **{name: getattr(response, name) for name in ("name", "levels", "event", "grouped")},
        },
        "rows": {
            "count": sample.size,
            "nobs": design.nobs,
            "dropped": sample.dropped,
            "incomplete": sample.incomplete,
            "moments": design.moments,
            "fingerprint": design.fingerprint,
            "ranges": design.ranges,
            **{
                key: [name for name, column in sample.example.columns.items() if isinstance(column, kind)]
                for key, kind in _TIMES.items()
            },
            "inputs": {name: _describe_input(each) for name, each in estimate.inputs.items()},
        },
        "solution": _describe_solution(estimate.solution),
        "covariance": describe_covariance(estimate.covariance, estimate.solution.basis),
        "theta": estimate.theta and (estimate.theta.estimate, estimate.theta.std_error),
        "df_residual": estimate.df_residual,
        "measures": {
            name: getattr(estimate, name)
            for name in ("null_deviance", "loglik", "pearson")[: 3 - estimate.model.nominal]
        },
    }


def _describe_input(each: Input) -> dict[str, Any]:
    column, labels = each.spread.values, each.spread.labels.tolist()
    if isinstance(column, Factor):
        values = [column.levels[code] if code >= 0 else None for code in column.codes]
        return {"kind": "text", "values": values, "labels": labels}
    if each.categorical:
        return {"kind": "boolean" if isinstance(column, Flags) else "codes", "values": column.values, "labels": labels}
    return {"kind": "number", "values": column.values, "mean": each.typical.labels[0]}


def _restore_input(name: str, saved: Mapping[str, Any]) -> Input:
    kind, values = saved["kind"], saved["values"]
    if kind == "number":
        return Input(name, False, numbers(floats(values)), numbers(floats([saved["mean"]])))
    if kind == "text":
        codes, levels = pd.factorize(np.array(values, dtype=object))
        column: Column = Factor(codes, tuple(levels))
    elif kind == "boolean":
        column = Flags(floats(values))
    else:
        column = Numbers(floats(values) if "NaN" in values else pd.to_numeric(np.array(values, dtype=object)))
    spread = Setting(column, pd.Index(saved["labels"]))
    return Input(name, True, spread, spread.only(0))


def _describe_solution(solution: Solution) -> dict[str, Any]:
    basis, limit = solution.basis, None
    if solution.slope.limit:
        from linkfit.linalg.cone import essential

        if (normals := essential(solution.slope.limit.normals, _MOST_FACETS)) is None:
            raise LinkfitError("This separation is too intricate to save without the rows. Refit with firth=True.")
        limit = {"directions": packed(basis, solution.slope.limit.directions), "normals": normals}
    return {
        "estimates": solution.estimates,
        "origin": packed(basis, basis.origin),
        "steps": [packed(basis, step) for step in basis.steps],
        "null": packed(basis, solution.null),
        "coef": packed(basis, solution.coef),
        "limit": limit,
        "noise": solution.slope.noise,
        "iterations": solution.steps,
        "on_wall": solution.on_boundary,
        **{name: getattr(solution, name) for name in ("columns", "finite", "deviance", "objective")},
    }


def restore_estimate(saved: Mapping[str, Any], remembered: Mapping[Hashable, Any]) -> Estimate:
    """An estimate that refuses whatever needs the rows. `remembered` holds further results that it should know."""
    design, model = _restore_design(saved), restore_model(saved["model"], _ABSENT_ARRAYS)
    theta = Theta(*map(float, saved["theta"])) if saved["theta"] else None
    fitted = replace(model, family=NegativeBinomial(theta.estimate)) if theta else model
    solution = _restore_solution(saved["solution"], design, fitted)
    estimate = Estimate(design, model, solution, theta)
    estimate.recall(known_results(saved, solution), remembered)
    if model.tabulated:
        estimate.recall({"df_unsettled": saved["df_residual"]}, {})
    return estimate


def known_results(saved: Mapping[str, Any], solution: Solution) -> dict[str, Any]:
    """The cached members of an estimate that were worked out from its rows."""
    covariance = restore_covariance(saved["covariance"], solution.basis)
    inputs = {name: _restore_input(name, each) for name, each in saved["rows"]["inputs"].items()}
    return {name: float(value) for name, value in saved["measures"].items()} | {
        "covariance": covariance,
        "inputs": inputs,
    }


def _restore_design(saved: Mapping[str, Any]) -> Design:
    encoder, rows, described = Encoder.from_json(saved["encoder"]), saved["rows"], saved["response"]
    response = Response(
        parse_expression(described["expression"]),
        described["name"],
        tuple(described["levels"]),
        described["event"],
        described["grouped"],
    )
    layout = choose_layout(encoder, rows["count"])
    times: dict[str, Column] = {name: kind(np.empty(0)) for key, kind in _TIMES.items() for name in rows[key]}
    example = Table(times, pd.RangeIndex(0), range(0))
    design = Design(
        restore_request(saved["request"], AbsentSource(encoder.inputs), _ABSENT_ARRAYS),
        Sample(Absent(), example, rows["count"], rows["dropped"], tuple(rows["incomplete"]), "disk"),
        response,
        layout,
        Rows(Absent(), rows["count"]),
        Basis(layout.positions, layout.width, layout.coded if encoder.formula.intercept else None),
        Moments(*floats(rows["moments"]).tolist()),
        rows["nobs"],
    )
    ranges = {name: (float(low), float(high)) for name, (low, high) in rows["ranges"].items()}
    vars(design).update(ranges=ranges, fingerprint=floats(rows["fingerprint"]))
    return design


def _restore_solution(saved: Mapping[str, Any], design: Design, model: ModelSpec) -> Solution:
    basis = design.basis
    origin, null = (None if saved[name] is None else unpacked(basis, saved[name]) for name in ("origin", "null"))
    basis = replace(basis, origin=origin, steps=tuple(unpacked(basis, step) for step in saved["steps"]))
    columns, coef = np.array(saved["columns"], dtype=np.intp), unpacked(basis, saved["coef"])
    solution = given_solution(
        design.rows, model.problem(design).likelihood, basis, columns, coef, float(saved["deviance"])
    )
    slope = replace(solution.slope, noise=float(saved["noise"]))
    if limit := saved["limit"]:
        slope = replace(slope, limit=Limit(unpacked(basis, limit["directions"]), columns[:0], floats(limit["normals"])))
    results = {"objective": float(saved["objective"]), "steps": saved["iterations"], "on_boundary": saved["on_wall"]}
    solution = replace(solution, slope=slope, null=null, finite=floats(saved["finite"]), **results)
    vars(solution)["estimates"] = floats(saved["estimates"])
    return solution
