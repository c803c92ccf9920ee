"""What the commands print for `--json`."""

import json
from typing import Any

import pandas as pd

from linkfit.saving.document import plain


def print_json(document: object) -> None:
    """Print it as strict JSON, in which infinities are text."""
    print(json.dumps(plain(document), indent=2, allow_nan=False, default=str))


def describe_fit(fit: Any, best: Any) -> dict[str, Any]:
    """A fit, and a surface's best settings if they were asked for."""
    summary = fit.summary()
    table = fit.tidy()
    described = {
        "model": summary.title,
        "formula": fit.formula,
        **{name.lower(): fact for name, fact in summary.facts.items() if name not in ("Formula", "Rows")},
        "coefficients": records(
            table.rename_axis(table.index.names if table.index.nlevels > 1 else "term").reset_index()
        ),
        "statistics": records(fit.glance().assign(n_dropped=fit.n_dropped))[0],
        "notes": summary.notes,
    }
    if (name := fit._estimate.likelihood.free_name) in summary.sections:
        free = summary.sections[name][0].set_axis(["estimate", "std_error"], axis=1)
        described[name.lower()] = records(free.rename_axis("term").reset_index())
    if fit._estimate.mixed:
        described["groups"] = {each.name: len(each.levels) for each in fit._estimate.factors}
        described["random"] = records(fit.variances(None).reset_index())
    if fit._estimate.smooth:
        described["smooths"] = records(fit.smooths.reset_index())
    if not summary.tabled:
        described["effects"] = records(fit.effects().reset_index())
    if others := getattr(fit, "parts", [])[1:]:
        described["parts"] = {name: records(fit.part(name).rename_axis("term").reset_index()) for name in others}
    if (steps := getattr(fit, "steps", None)) is not None:
        described["steps"] = records(steps)
    if best:
        described["optimum"] = {
            "point": best.point.to_dict(),
            "levels": best.levels,
            "predicted": best.predicted,
            "confidence": best.confidence,
            "prediction": best.prediction,
            "region": best.region,
            "notes": best.notes,
        }
    return described


def describe_effects(result: pd.DataFrame) -> dict[str, Any]:
    """Means or average effects. A variable that has the name of a result's column gets a leading dot."""
    names = [
        f".{name}" if name in result or result.index.names[at + 1 :].count(name) else str(name)
        for at, name in enumerate(result.index.names)
    ]
    rows = records(result.rename_axis(index=names).reset_index())
    return {"title": result.attrs["title"], "rows": rows, "notes": result.attrs["notes"]}


def records(frame: pd.DataFrame) -> list[Any]:
    """A dict for each row, with null for NaN."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
