"""Rows whose responses are known, beside their predictions: a fit's own, or held-out ones, wherever they are."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Column
from linkfit.data.dask import Distributed
from linkfit.data.source import Source, match_names, must_stream
from linkfit.data.table import Table, Tables
from linkfit.errors import DataError, LinkfitError, LinkfitWarning, warn
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction, predict
from linkfit.formula.evaluate import freeze
from linkfit.formula.syntax import Call, Node, names_in
from linkfit.matrices.grouping import keys_of
from linkfit.matrices.layout import read_offset
from linkfit.matrices.new_rows import check_unseen, known_rows, open_new, usable_rows
from linkfit.matrices.request import Arguments, Request, Unheld, argument_node, array_name, per_row, read_table
from linkfit.matrices.response import read_response
from linkfit.matrices.sample import Sample, select_sample
from linkfit.parallel.spread import Local, Part, Spread, Stored, changed, load
from linkfit.prediction.doubts import doubts

R = TypeVar("R")
Key = tuple[str, Node | None]
"""A name to group by, and its expression unless it stands for the prediction."""


@dataclass(frozen=True, slots=True)
class Outcomes:
    """Some rows with their responses and predictions.

    Attributes
    ----------
    weights, freq, sizes
        The total weights, the frequencies and `Block.sizes`.
    rate, exposure
        The prediction for one unit of exposure, and the units, whether they were given as an offset or as weights.
    rival
        Another fit's prediction.
    """

    table: Table
    y: Floats
    weights: Floats
    freq: Floats
    sizes: Floats
    prediction: Prediction
    rate: Floats
    exposure: Floats
    rival: Floats | None
    doubts: list[LinkfitWarning]

    def total(self, values: Floats) -> float:
        """The weighted sum of a value for each row. A row without trials has no say, even if its value is NaN."""
        return float(self.weights @ (values if self.weights.all() else np.where(self.weights > 0, values, 0.0)))


@dataclass(frozen=True)
class Observed:
    """The rows that can be predicted, `size` of them. They also have the columns of some frozen `keys`."""

    estimate: Estimate
    parts: Stored[Table]
    example: Table
    size: int
    held_out: bool
    unseen: str
    keys: Sequence[Key] = ()
    rival: Estimate | None = None

    @cached_property
    def _pieces(self) -> Spread[Outcomes]:
        if self.held_out:
            # Now, while the fit's rows are at hand, as the pieces may be elsewhere.
            _ = self.estimate.ranges
        return self.parts.view(partial(_outcomes, self.estimate, self.rival, self.unseen, self.held_out))

    @cached_property
    def _warned(self) -> set[type]:
        return set()

    def sum(self, function: Callable[[Outcomes], R]) -> R:
        """The sum of a summary of each piece. Each kind of doubt about the predictions draws one warning."""
        total, found = self._pieces.sum(lambda rows: (function(rows), rows.doubts))
        for doubt in found:
            if type(doubt) not in self._warned:
                self._warned.add(type(doubt))
                warn(doubt)
        return total


def observe(
    estimate: Estimate, data: object = None, unseen: str = "error", by: object = None, rival: Estimate | None = None
) -> Observed:
    """The complete rows of some data, weighted by the same columns as the fit's, or else the fit's own rows."""
    check_unseen(unseen)
    estimate, rival = estimate.predicting, rival and rival.predicting
    design = estimate.design
    if rival:
        _check_rival(estimate, rival)
    request = estimate.data.request if data is None else _request_for(design.arguments, open_new(design.encoder, data))
    keys, arrays = _keys(by, request.source, len(design.encoder.inputs))
    extra = [*(node for _, node in keys if node), *(rival.expressions if rival else ())]
    sample = _sample(estimate, request, [] if arrays else extra, own=data is None)
    if arrays or (sample.in_memory and extra):
        table = replace(
            sample.table, columns={**read_table(request.source, extra, arrays).columns, **sample.table.columns}
        )
        sample = replace(sample, parts=Local([table]), example=table.part(0, 1))
    parts, size = sample.parts, sample.size
    if data is not None or rival:
        parts, sizes = parts.expand(partial(_known, partial(_usable, estimate, rival, unseen)))
        if not (size := sum(sizes)):
            raise DataError("Every row has a level that the fit has not seen.")
    frozen = [(name, node and freeze(node, Tables(parts, sample.example))) for name, node in keys]
    return Observed(estimate, parts, sample.example, size, data is not None, unseen, frozen, rival)


def _check_rival(estimate: Estimate, rival: Estimate) -> None:
    own, other = estimate.design.response, rival.design.response
    if (own.name, own.event) != (other.name, other.event) or rival.likelihood.outcomes:
        raise LinkfitError(f"The other fit must predict the mean of {own.event or own.name} too. Fit it to that.")


def _keys(by: object, source: Source, width: int) -> tuple[list[Key], dict[str, Column]]:
    """The keys that a user names, and any array among them."""
    if by is None:
        return [], {}
    elsewhere = isinstance(source, Distributed) or must_stream(source, width)
    given = keys_of(by, sys.maxsize if elsewhere or isinstance(by, str) else len(source.labels))
    if names := [key for key in given if isinstance(key, str)]:
        fitted = {"fitted"} - set(source.names)
        return [(name, None if name in fitted else argument_node("by", name, source)) for name in names], {}
    if elsewhere:
        raise DataError("These rows are not in memory, so an array cannot be matched to them. Name a column as by=.")
    column = per_row("by", by, source)
    assert isinstance(column, Column)
    return [("group", argument_node("by", column, source))], {array_name("by"): column}


def _request_for(arguments: Arguments, source: Source) -> Request:
    if arguments.weights is Unheld.ARRAY:
        raise DataError("The fit's weights were an array, so new rows have none. Fit with weights named by a column.")
    counted = isinstance(arguments.freq, str) and match_names([arguments.freq], source.names)
    return arguments._replace(freq=arguments.freq if counted else None, subset=None, complete=()).on(source)


def _sample(estimate: Estimate, request: Request, extra: Sequence[Node], *, own: bool) -> Sample:
    """The rows. Unless they are in memory, they come with the columns of some further expressions."""
    design = estimate.design
    names = [name for node in extra for name in names_in(node)]
    if own and ((sample := estimate.data.sample).in_memory or all(n.name in sample.example.columns for n in names)):
        return sample
    # A column is read for is.na(), which leaves out no row.
    read = [Call("is.na", (name,), (), name.place) for name in names]
    labels = [design.response.expression, *estimate.expressions, *read]
    return select_sample(request, design.encoder.numeric_expressions, labels)


def _usable(estimate: Estimate, rival: Estimate | None, unseen: str, table: Table) -> Table:
    table = estimate.predictable(known_rows(estimate.design.encoder, table, unseen), unseen)
    if rival is None:
        return table
    return rival.predictable(usable_rows(rival.design.encoder, rival.design.times, table, unseen), unseen)


def _known(usable: Callable[[Table], Table], part: Part[Table]) -> tuple[list[Part[Table]], int]:
    kept = changed(usable, part)
    size = len(load(kept))
    return [kept] if size else [], size


def _outcomes(estimate: Estimate, rival: Estimate | None, unseen: str, held_out: bool, table: Table) -> Outcomes:
    design = estimate.design
    try:
        y, trials = read_response(design.response, table, estimate.likelihood.response_type)
    except DataError as error:
        if design.arguments.subset is None:
            raise
        raise DataError(f"The fit's subset= does not apply to other data, so filter that first. {error}") from None
    ones = np.ones(len(y))
    freq, prior, trials = (
        ones if each is None else each for each in (table.freq, table.attached.get("weights"), trials)
    )
    weights = freq * prior * trials
    prediction = predict(estimate, table, unseen=unseen)
    rate, units = _rate(estimate, prediction, read_offset(design.encoder, table))
    return Outcomes(
        table,
        y,
        weights,
        freq * (trials > 0),
        trials if design.response.grouped else prior,
        prediction,
        rate,
        weights * units,
        predict(rival, table, unseen=unseen).mean if rival else None,
        list(doubts(estimate, table, prediction)) if held_out else [],
    )


def offset_is_exposure(estimate: Estimate) -> bool:
    """Whether a fit has an offset that is the logarithm of an exposure."""
    likelihood = estimate.likelihood
    return (
        bool(estimate.design.encoder.offsets) and not likelihood.outcomes and likelihood.link.name in ("log", "cloglog")
    )


def _rate(estimate: Estimate, prediction: Prediction, offset: Floats | None) -> tuple[Floats, Floats | float]:
    likelihood = estimate.likelihood
    if offset is None or not offset_is_exposure(estimate):
        return prediction.mean, 1.0
    units = np.exp(offset)
    return likelihood.link.inverse(prediction.eta - offset) if likelihood.has_family else prediction.mean / units, units
