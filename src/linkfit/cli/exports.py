"""The work of writing a fit as SQL or as a rating table."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import linkfit as lk
from linkfit.cli.arguments import opened, refuse_overwriting
from linkfit.cli.messages import tell
from linkfit.cli.options import FileOptions, MachineOptions
from linkfit.data.columns import label
from linkfit.data.write import print_csv, write_table, write_text
from linkfit.errors import LinkfitError


def sql(model: str, output: str | None, columns: Sequence[str], **asked: object) -> None:
    """Write a saved fit's SQL. `asked` has the other arguments of its `to_sql`."""
    fit = lk.load(model)
    output = None if output == "-" else output
    refuse_overwriting([model], [output])
    write_sql(fit, output, columns=_by_name(columns, "--columns", "age=driver_age"), **asked)


def write_sql(fit: Any, output: str | None, **asked: object) -> None:
    """Write the expression to a file or to standard output, in UTF-8 as a level must keep its letters."""
    text = f"{fit.to_sql(**asked)}\n"
    if output:
        write_text(output, text)
    else:
        sys.stdout.buffer.write(text.encode())


def rates(
    model: str,
    data: str | None,
    output: str | None,
    base: Sequence[str],
    at: Sequence[str],
    level: float,
    file: FileOptions,
    machine: MachineOptions,
) -> None:
    """Write a saved fit's rating table, with exposures if there is the data that it was fitted to."""
    fit = lk.load(model)
    output = None if output == "-" else output
    refuse_overwriting([model, data] if data else [model], [output])
    check_rates_name(output)
    bases = "largest" if list(base) == ["largest"] else _by_name(base, "--base", "area=C, or largest alone") or None
    grids = {name: _grid(text) for name, text in _by_name(at, "--at", "age=18:90").items()}
    with opened(data, fit._estimate.design.encoder.inputs, file, machine) if data else nullcontext() as table:
        write_rates(lk.load(model, table) if data else fit, output, base=bases, at=grids, level=level)


def check_rates_name(output: str | None) -> None:
    """Refuse, before any work, a format that a rating table does not have."""
    if output is not None and Path(output).suffix.lower() not in (".xlsx", ".csv", ".tsv", ".parquet"):
        raise LinkfitError(f"Cannot write {output}. Name an .xlsx, .csv, .tsv or .parquet file.")


def write_rates(fit: Any, output: str | None, **asked: object) -> None:
    """Write a workbook, or else one long table whose notes go to standard error."""
    if output and Path(output).suffix.lower() == ".xlsx":
        fit.rating_table(path=output, **asked)
        return
    table = fit.rating_table(**asked)
    lines = table.reset_index()
    lines["level"] = list(map(label, table.index.get_level_values("level")))
    if output:
        write_table(lines, output)
    else:
        print_csv([lines])
    for note in table.attrs["notes"]:
        tell("note", note)


def _by_name(texts: Iterable[str], option: str, example: str) -> dict[str, str]:
    """Read values written as NAME=VALUE. A name may be a term such as lump(g, min = 5), and a level may hold =."""
    values = {}
    for text in texts:
        if not (match := re.fullmatch(r"([^=(]+\(.*?\)|[^=]+)=(.+)", text)) or match[1] in values:
            raise LinkfitError(f"Cannot use {text!r}. Give each name once, as in {option} {example}.")
        values[match[1]] = match[2]
    return values


def _grid(text: str) -> Sequence[float]:
    if match := re.fullmatch(r"(-?\d+):(-?\d+)", text):
        return range(int(match[1]), int(match[2]) + 1)
    try:
        return list(map(float, text.split(",")))
    except ValueError:
        raise LinkfitError(f"Cannot read the grid {text!r}. Write --at age=18:90 or --at power=1.5,2,3.") from None
