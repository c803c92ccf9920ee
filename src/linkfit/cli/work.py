"""The work of the commands that fit."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any, cast

import pandas as pd

import linkfit as lk
from linkfit.cli.advice import findings_of, summary_of, table_of, with_rerun
from linkfit.cli.arguments import opened, refuse_overwriting
from linkfit.cli.document import describe_effects, describe_fit, print_json, records
from linkfit.cli.exports import check_rates_name, write_rates, write_sql
from linkfit.cli.options import Job, Output
from linkfit.compiler import cost
from linkfit.data.write import print_csv
from linkfit.errors import LinkfitError
from linkfit.fitting.choice import PART_ARGUMENTS, parse_part
from linkfit.formula.parser import parse_formula
from linkfit.formula.syntax import names_in
from linkfit.render.numbers import grid, number

# About what choosing terms, profiling or checking costs, in fits.
_REFITS = 20
_OWN_OPTION = re.compile(r"\b(outcome|at)=")


def run(job: Job, fitter: Callable[..., Any], data: str, formula: str, optimize: Callable[[Any], Any] | None) -> None:
    """Fit, and do with the fit all that the job asks."""
    output = job.output
    wanted = _columns(formula, getattr(fitter, "keywords", {}))
    refuse_overwriting([data], [output.report, output.save, output.sql, output.rates])
    check_rates_name(output.rates)
    if output.json and (output.table or output.check):
        raise LinkfitError("--table and --check print text. Leave them out, or leave out --json.")
    refits = output.step or output.table or output.check or output.report
    with opened(data, wanted, job.file, job.machine) as table, cost.foreseeing(_REFITS if refits else 1):
        fit = fitter(formula, table, **{name: value for name, value in asdict(job.rows).items() if value is not None})
        fit = fit.step() if output.step else fit
        if job.errors.are_given:
            fit = fit.robust(job.errors.robust, cluster=job.errors.cluster, strata=job.errors.strata)
        try:
            best = optimize(fit) if optimize else None
        except LinkfitError as error:
            raise LinkfitError(with_rerun(fit, str(error))) from None
        if output.save:
            fit.save(output.save)
        if output.report:
            fit.report(output.report)
        _export(fit, output)
        means = {name: _means(fit, name, chosen=output.step) for name in output.means or ()}
        marginal = [fit.marginal()] if output.marginal else []
        if output.json:
            described = describe_fit(fit, best)
            described |= {"means": {name: describe_effects(result) for name, result in means.items()}} if means else {}
            described |= {"marginal": describe_effects(marginal[0])} if marginal else {}
            print_json(described)
        else:
            path = [_path(fit.steps)] if output.step else []
            shown = table_of(fit) if output.table else summary_of(fit)
            effects = [fit.effect_table(result) for result in (*means.values(), *marginal)]
            findings = [findings_of(fit)] if output.check else []
            print(*path, shown, *effects, *([best] if best else []), *findings, sep="\n\n")


def _export(fit: Any, output: Output) -> None:
    """Write any SQL and rating table. Their own options belong to other commands, so a refusal points there."""
    for command, path, write in (("sql", output.sql, write_sql), ("rates", output.rates, write_rates)):
        try:
            if path:
                write(fit, path)
        except LinkfitError as error:
            further = f" That is an option of linkfit {command}, which reads the file that --save writes."
            raise LinkfitError(f"--{command}: {error}{further * bool(_OWN_OPTION.search(str(error)))}") from None


def _columns(formula: str, model: Mapping[str, Any]) -> list[str]:
    """The columns that a formula names, with those of any other parts of the model and of the folds."""
    parts = [parse_part(name, model[name]) for name in PART_ARGUMENTS if model.get(name) is not None]
    others = [name.name for part in parts for name in names_in(part) if name.name != "."]
    folds = [model["folds"].strip("`")] if isinstance(model.get("folds"), str) else []
    return [*(name.name for name in parse_formula(formula).names), *others, *folds]


def _means(fit: Any, text: str, *, chosen: bool) -> pd.DataFrame:
    """The means at each level of a column, or in each cell of several with colons between them."""
    inputs = fit._estimate.design.encoder.inputs
    try:
        return cast(pd.DataFrame, fit.means(text if text in inputs else text.split(":")))
    except LinkfitError as error:
        raise LinkfitError(f"{error} --step chose {fit.formula}." if chosen else str(error)) from None


def run_by_group(job: Job, by: list[str], data: str, formula: str, model: Mapping[str, Any]) -> None:
    """Print the coefficients of a fit to each group."""
    if replace(job.output, json=False) != Output() or job.errors.are_given or job.machine.scheduler:
        raise LinkfitError(
            "--by prints only coefficients, with the model's own errors, from one machine. "
            "For more, fit one group with --subset."
        )
    wanted = [*_columns(formula, model), *by]
    with opened(data, wanted, job.file, job.machine) as table, cost.foreseeing(1):
        lines = lk.by_group(formula, table, by=by, **model, **asdict(job.rows)).reset_index(allow_duplicates=True)
    if job.output.json:
        print_json(records(lines))
    else:
        print_csv([lines])


def _path(steps: pd.DataFrame) -> str:
    """The changes that `step` made, as a table."""
    numbers = [
        [str(name), *("" if pd.isna(value) else number(value, 6) for value in column)]
        for name, column in steps.drop(columns="change").items()
    ]
    return "\n".join(grid([["change", *(change or "<start>" for change in steps["change"])], *numbers]))
