"""Bring the description of a fit in an earlier format up to the present one."""

from typing import Any

from linkfit.formula.encoder import Encoder
from linkfit.formula.missing import sources_of_missing
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import Name, names_in

_NO_SURVEY = {"surveyed": False, "implied": False, "strata": None}


def migrated(saved: dict[str, Any], version: int) -> dict[str, Any]:
    """The description as the present format has it."""
    return _completed(_from_version_1(saved) if version == 1 else saved)


def _completed(saved: dict[str, Any]) -> dict[str, Any]:
    """With the parts that version 2 has gained since its first files."""
    saved = {"df_unsettled": saved["df_residual"], **saved, "model": {"mixing": None} | saved["model"]}
    if "covariance" in saved:
        saved["covariance"] = {"even": False} | saved["covariance"]
    if saved["kind"] == "ridge":
        free = [0] if Encoder.from_json(saved["encoder"]).formula.intercept else []
        saved["ridge"] = {"unpenalized": [], "free": free} | saved["ridge"]
    if saved["kind"] == "rsm":
        saved["surface"] = {"constraints": [], "press": "NaN", "effects": None, "curvature": None} | saved["surface"]
    if saved["kind"] == "conditional" and len(saved["strata"]) == 2:
        _, events, _ = saved["rows"]["moments"]
        saved["strata"] = [*saved["strata"], round(events)]
    return saved


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    asked, fitted = _likelihoods(saved["model"], saved["theta"])
    solution, covariance = _flattened(saved)
    penalty = "firth" if saved["model"]["firth"] else None
    model = {"likelihood": asked, "penalty": penalty, "tabulated": saved["kind"] == "loglin"}
    return saved | {
        "request": saved["request"] | {"complete": _complete(saved)},
        "model": saved["model"] | model | _NO_SURVEY,
        "likelihood": fitted,
        "rows": saved["rows"] | {"whole": False, "level_weights": []},
        "solution": solution | {"on_boundary": solution["on_wall"]},
        "covariance": covariance,
        "robust_f": None,
        "df_residual": saved["rows"]["nobs"] - len(solution["columns"]),
    }


def _complete(saved: dict[str, Any]) -> list[str]:
    """That release left out a row if any column was missing, also where a term like ifelse(is.na(z), 0, z) was not."""
    expressions = [*Encoder.from_json(saved["encoder"]).expressions, parse_expression(saved["response"]["expression"])]
    required = {node.name for node in sources_of_missing(expressions) if isinstance(node, Name)}
    read = {name.name for node in expressions for name in names_in(node)}
    lacking = [name for name in saved["rows"]["incomplete"] if name in read - required]
    return list(dict.fromkeys([*saved["request"]["complete"], *lacking]))


def _likelihoods(model: dict[str, Any], theta: list[Any] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The likelihood that was asked for, and that with any estimate of theta."""
    if theta:
        asked = {"name": "negbin", "link": model["link"], "theta": None, "theta_se": "NaN"}
        return asked, asked | {"theta": theta[0], "theta_se": theta[1]}
    asked = model | {"name": "multinomial" if model["family"] == "multinomial" else "glm"}
    return asked, asked


def _flattened(saved: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The solution and the covariance with flat vectors. A multinomial model's had a row for each outcome."""
    solution = saved["solution"]
    covariance = saved["covariance"]
    if saved["kind"] != "multinom":
        return solution | {"places": solution["columns"]}, covariance
    width = len(solution["finite"][0])
    limit = solution["limit"]
    flat = {name: _flat(solution[name]) for name in ("coef", "finite", "estimates")}
    flat["places"] = [at * width + column for at in range(len(solution["finite"])) for column in solution["columns"]]
    flat["limit"] = limit and limit | {"directions": [*map(_flat, limit["directions"])]}
    return solution | flat, {"root": [*map(_flat, covariance["root"])], "extra": _flat(covariance["extra"])}


def _flat(rows: list[list[Any]]) -> list[Any]:
    return [value for row in rows for value in row]
