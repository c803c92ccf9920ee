"""The work of the commands that apply a saved fit to new rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

import linkfit as lk
from linkfit import progress
from linkfit.cli.arguments import opened, refuse_overwriting
from linkfit.cli.document import print_json, records
from linkfit.cli.kept import kept_names, with_kept
from linkfit.cli.messages import tell
from linkfit.cli.options import FileOptions, MachineOptions
from linkfit.data.dask import ScatteredFiles
from linkfit.data.files.source import FileSource
from linkfit.data.lazy import LazyRows, with_row_numbers
from linkfit.data.write import print_csv, write_batches
from linkfit.effects.terms import columns_read
from linkfit.errors import DataError, LinkfitError, LinkfitWarning, collecting, warn
from linkfit.parallel.threads import on_one_thread
from linkfit.prediction.gaps import count_gaps

_CAUSES = {
    "missing": "with a missing value",
    "unseen": "with a level that the fit has not seen",
    "beyond": "with a number beyond the bands of cut()",
    "open": "for which the fit determines no value",
}


def predict(
    model: str,
    data: str,
    output: str | None,
    keep: Sequence[str],
    file: FileOptions,
    machine: MachineOptions,
    *,
    typical: bool = False,
    **asked: object,
) -> None:
    """Write a saved fit's predictions. `asked` has the arguments of its `predict`, with None for a default."""
    fit = lk.load(model)
    output = None if output == "-" else output
    refuse_overwriting([model, data], [output])
    given = {name: value for name, value in asked.items() if value is not None}
    if "level" in given and "interval" not in given:
        raise LinkfitError("--level is the coverage of an interval. Add --interval confidence or prediction.")
    if typical and not fit._estimate.mixed:
        raise LinkfitError("--typical is for a fit with random effects. Leave it out.")
    if fit._estimate.mixed and "interval" in given and not (typical and given["interval"] == "confidence"):
        raise LinkfitError(
            "With random effects only the mean of a typical group has an interval. Use --typical --interval confidence."
        )
    given |= {"random": False} if typical else {}
    estimate = fit._estimate if typical else fit._estimate.predicting
    counts: Counter[str] = Counter()
    with opened(data, columns_read(estimate.expressions), file, machine) as table:
        kept = kept_names(table, keep) if keep else []
        pieces: Iterable[pd.DataFrame] = map(with_row_numbers, _counted(_pieces(fit, table, given), counts))
        pieces = with_kept(pieces, table, kept, output) if kept else pieces
        if output:
            with progress.activity("Predicting"):
                write_batches(pieces, output, verbatim=kept)
        else:
            print_csv(pieces, verbatim=kept)
        at_reference = given.get("unseen") == "reference"
        # The causes take another pass over large data.
        if counts["empty"] or at_reference:
            _tell_gaps(count_gaps(estimate, table), counts["empty"], counts["rows"], at_reference=at_reference)


def _pieces(fit: Any, table: object, given: dict[str, object]) -> Iterable[Any]:
    """The predictions in order, labelled by their positions in all of the data."""
    if isinstance(table, ScatteredFiles):
        return _from_workers(fit, table, given)
    result = fit.predict(table, **given)
    return result if isinstance(result, LazyRows) else [result]


def _from_workers(fit: Any, table: ScatteredFiles, given: dict[str, object]) -> Iterator[Any]:
    futures = table.client.map(partial(_of_file, fit, given), list(table.files), pure=False)
    start = 0
    while futures:
        pieces, doubts = futures.pop(0).result()
        for doubt in doubts:
            warn(doubt)
        for piece in pieces:
            yield piece.set_axis(pd.RangeIndex(start, start := start + len(piece)))


def _of_file(fit: Any, given: dict[str, object], file: FileSource) -> tuple[list[Any], list[LinkfitWarning]]:
    """A worker's predictions, and the warnings that nobody would see there. Its messages count rows in its file."""
    where = f"In {file.paths[0].name}: "
    with on_one_thread(), collecting() as doubts:
        try:
            has_rows = any(len(arrays[0]) for arrays in file.verbatim(file.names[:1]))
            pieces = list(_pieces(fit, file, given)) if has_rows else []
        except DataError as error:
            raise DataError(f"{where}{error}") from None
    return pieces, [type(doubt)(f"{where}{doubt}") for doubt in doubts]


def _counted(pieces: Iterable[Any], counts: Counter[str]) -> Iterator[Any]:
    """Pass pieces on, adding up their `rows` and those that are `empty`."""
    for piece in pieces:
        counts.update(rows=len(piece), empty=int(pd.DataFrame(piece).isna().all(axis=1).sum()))
        yield piece


def _tell_gaps(gaps: Counter[str], empty: int, rows: int, *, at_reference: bool) -> None:
    if at_reference and (moved := gaps.pop("unseen", 0)):
        tell(
            "warning", f"Scored {moved:,} of {rows:,} rows at the reference, in place of a level the fit has not seen."
        )
    if empty:
        gaps["open"] = empty - gaps.total()
        causes = ", ".join(f"{gaps[cause]:,} {words}" for cause, words in _CAUSES.items() if gaps[cause] > 0)
        tell("warning", f"Could not score {empty:,} of {rows:,} rows: {causes}.")


def score(model: str, data: str, unseen: str, file: FileOptions, machine: MachineOptions, *, as_json: bool) -> None:
    """Print how well a saved fit predicts rows whose responses are known."""
    fit = lk.load(model)
    wanted = columns_read([*fit._estimate.predicting.expressions, fit._estimate.design.response.expression])
    with opened(data, wanted, file, machine) as table:
        scores = fit.score(table, unseen=unseen)
    if as_json:
        print_json(records(scores.to_frame().T)[0])
    else:
        print_csv([scores.rename_axis("measure").reset_index(name="value")])
