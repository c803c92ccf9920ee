"""Bring the description of a fit in an earlier format up to the present one."""

from typing import Any

from linkfit.formula.encoder import Encoder
from linkfit.formula.missing import sources_of_missing
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import Name, names_in

_NO_SURVEY = {"surveyed": False, "implied": False, "strata": None}


def migrated(saved: dict[str, Any], version: int) -> dict[str, Any]:
    """The description as the present format has it."""
    return _from_version_1(saved) if version == 1 else saved


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    # That release left out a row if any column was missing, also where a term such as ifelse(is.na(z), 0, z) was not.
    expressions = [*Encoder.from_json(saved["encoder"]).expressions, parse_expression(saved["response"]["expression"])]
    required = {node.name for node in sources_of_missing(expressions) if isinstance(node, Name)}
    read = {name.name for node in expressions for name in names_in(node)}
    lacking = [name for name in saved["rows"]["incomplete"] if name in read - required]
    return saved | {
        "request": saved["request"] | {"complete": list(dict.fromkeys([*saved["request"]["complete"], *lacking]))},
        "model": saved["model"] | {"tabulated": saved["kind"] == "loglin"} | _NO_SURVEY,
        "df_residual": saved["rows"]["nobs"] - len(saved["solution"]["columns"]),
    }
