"""What every fitting command does around its fit."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import pandas as pd
from cyclopts import Parameter

from linkfit.cli.arguments import FileOptions, MachineOptions, RowOptions, opened, refuse_overwriting
from linkfit.errors import LinkfitError
from linkfit.formula.parser import parse_formula
from linkfit.render.numbers import grid, number
from linkfit.saving.document import plain


@Parameter(name="*", group="Results")
@dataclass(frozen=True)
class Output:
    """What to do with the fit.

    Parameters
    ----------
    step
        Choose among the formula's terms by AIC, and show the path.
    table
        Print the table for publication instead of the summary, with odds or rate ratios where the link gives them.
    check
        Also print what the checks of the model find.
    json
        Print JSON instead of the summary.
    report
        Also write a report, as one HTML file.
    save
        Also save the fit, for linkfit predict.
    """

    step: bool = False
    table: bool = False
    check: bool = False
    json: bool = False
    report: str | None = None
    save: str | None = None


@Parameter(name="*", group="Standard errors")
@dataclass(frozen=True)
class ErrorOptions:
    """Sandwich errors in place of the model's own. Any one of these asks for them.

    Parameters
    ----------
    robust
        The kind of sandwich.
    cluster
        A column that marks correlated rows, or a survey's sampling units. Repeat it to cluster in several ways.
    strata
        The column of a survey's strata.
    """

    robust: Literal["HC0", "HC1", "HC2", "HC3", "CR2", "survey"] | None = None
    cluster: list[str] | None = None
    strata: str | None = None

    @property
    def are_given(self) -> bool:
        """Whether any was asked for."""
        return self != ErrorOptions()


@Parameter(name="*")
@dataclass(frozen=True)
class Job:
    """The options that all fitting commands share."""

    output: Output = field(default_factory=Output)
    rows: RowOptions = field(default_factory=RowOptions)
    errors: ErrorOptions = field(default_factory=ErrorOptions)
    file: FileOptions = field(default_factory=FileOptions)
    machine: MachineOptions = field(default_factory=MachineOptions)

    def run(self, fitter: Callable[..., Any], data: str, formula: str, goal: str | float | None = None) -> None:
        """Fit, write any files, and print the result. A `goal` asks for a surface's best settings too."""
        output = self.output
        wanted = [name.name for name in parse_formula(formula).names]
        refuse_overwriting([data], [output.report, output.save])
        if output.json and (output.table or output.check):
            raise LinkfitError("--table and --check print text. Leave them out, or leave out --json.")
        with opened(data, wanted, self.file, self.machine) as table:
            fit = fitter(
                formula, table, **{name: value for name, value in asdict(self.rows).items() if value is not None}
            )
            fit = fit.step() if output.step else fit
            if self.errors.are_given:
                fit = fit.robust(self.errors.robust, cluster=self.errors.cluster, strata=self.errors.strata)
            best = None if goal is None else fit.optimize(goal)
            if output.save:
                fit.save(output.save)
            if output.report:
                fit.report(output.report)
            if output.json:
                print(json.dumps(plain(_described(fit, best)), indent=2, allow_nan=False))
            else:
                path = [_path(fit.steps)] if output.step else []
                shown = fit.table(exponentiate=fit._subject().ratio is not None) if output.table else fit
                print(*path, shown, *([best] if best else []), *([fit.check()] if output.check else []), sep="\n\n")


PLAIN = Job()


def _path(steps: pd.DataFrame) -> str:
    """The changes that `step` made, as a table."""
    numbers = [
        [str(name), *("" if pd.isna(value) else number(value, 6) for value in column)]
        for name, column in steps.drop(columns="change").items()
    ]
    return "\n".join(grid([["change", *(change or "<start>" for change in steps["change"])], *numbers]))


def _described(fit: Any, best: Any) -> dict[str, Any]:
    summary = fit.summary()
    table = fit.tidy()
    described = {
        "model": summary.title,
        "formula": fit.formula,
        **{name.lower(): fact for name, fact in summary.facts.items() if name not in ("Formula", "Rows")},
        "coefficients": _records(
            table.rename_axis(table.index.names if table.index.nlevels > 1 else "term").reset_index()
        ),
        "statistics": _records(fit.glance().assign(n_dropped=fit.n_dropped))[0],
        "notes": summary.notes,
    }
    if (name := fit._estimate.likelihood.free_name) in summary.sections:
        free = summary.sections[name][0].set_axis(["estimate", "std_error"], axis=1)
        described[name.lower()] = _records(free.rename_axis("term").reset_index())
    if (steps := getattr(fit, "steps", None)) is not None:
        described["steps"] = _records(steps)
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


def _records(frame: pd.DataFrame) -> list[Any]:
    """A dict for each row, with null for NaN."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
