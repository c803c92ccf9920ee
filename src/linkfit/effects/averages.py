"""Averages over the rows of a fit, all in one sweep."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.data.columns import Column
from linkfit.data.table import Table
from linkfit.effects.counterfactual import Counterfactuals
from linkfit.effects.quantities import Quantities
from linkfit.effects.run import MeanModel, Run
from linkfit.effects.slope import Slope
from linkfit.effects.variables import Grouping, Settings, grouping
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.linalg.rows import block_rows
from linkfit.matrices.grid import combinations
from linkfit.matrices.layout import read_offset
from linkfit.matrices.response import Response, read_response
from linkfit.parallel.spread import Local
from linkfit.parallel.threads import single_blas

Question = Counterfactuals | Slope
_RUN_ROWS = 32_768
_MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Populations:
    """The rows to average over: each group of them, under each combination of some `settings`."""

    groups: tuple[Grouping, ...]
    settings: Settings

    @classmethod
    def of(cls, estimate: Estimate, by: Sequence[str], at: Settings) -> Self:
        """What `by` and `at` ask for. A number with many values marks no groups, and is set to its quartiles."""
        found = {name: grouping(estimate, name) for name in by if name not in at}
        quartiles = {name: estimate.inputs[name].spread for name, groups in found.items() if groups is None}
        return cls(tuple(filter(None, found.values())), {**quartiles, **at})

    @property
    def labels(self) -> list[tuple[str, pd.Index]]:
        """The labels along each way in which they differ, the last changing fastest."""
        groups = [(each.name, each.setting.labels) for each in self.groups]
        return [*groups, *((name, setting.labels) for name, setting in self.settings.items())]

    def __len__(self) -> int:
        return math.prod(len(labels) for _, labels in self.labels)


def require_rows(estimate: Estimate, what: str) -> None:
    """Refuse an average by name if the rows are not at hand."""
    if not estimate.has_rows:
        raise LinkfitError(
            f"{what} averages over the rows, and this fit does not have them. Use lk.load(path, data=...), or means()."
        )


def require_room(estimate: Estimate, count: int) -> None:
    """Refuse so many results that their gradients would fill the memory."""
    count *= max(len(estimate.likelihood.outcomes), 1)
    if count * estimate.index.size > _MOST_CELLS:
        raise LinkfitError(
            f"That makes {count:,} results of {estimate.index.size:,} parameters, too many. "
            "Name fewer variables, or choose some levels with at=."
        )


def average(
    estimate: Estimate, model: MeanModel, questions: Sequence[Question], populations: Populations
) -> list[Quantities]:
    """For each question, its averages by way, population and mean. A group without rows has NaN."""
    require_room(estimate, len(populations) * sum(question.count for question in questions))
    sweep = _Sweep(model, estimate.design.response, questions, populations, *combinations(populations.settings))
    with progress.activity("Averaging"), single_blas(), np.errstate(all="ignore"):
        weights, sums = estimate.data.sample.parts.sum(sweep.of_table)
        found = Quantities(sums / weights[:, None, None])
    found.leave_open(weights == 0)
    if estimate.solution.limit:
        # Where every row is at its limit, a gradient of zero would claim certainty.
        found.gradient[~found.gradient.any(axis=-1)] = np.nan
    ends = np.cumsum([question.count for question in questions])
    return [found[end - question.count : end] for question, end in zip(questions, ends, strict=True)]


@dataclass(frozen=True)
class _Sweep:
    model: MeanModel
    response: Response
    questions: Sequence[Question]
    populations: Populations
    values: Mapping[str, Column]
    count: int

    def of_table(self, table: Table) -> tuple[Floats, Floats]:
        # A row has a value for each column, and one for each mean and predictor.
        most = min(block_rows(self.model.layout.dense + self.model.index.count**2), _RUN_ROWS)
        step = math.ceil(len(table) / math.ceil(len(table) / most))
        return Local([table.part(start, start + step) for start in range(0, len(table), step)]).sum(self._of_run)

    def _of_run(self, table: Table) -> tuple[Floats, Floats]:
        """The weight of each population, and its sums."""
        totals = np.zeros(len(self.populations))
        sums = np.empty(0)
        for group, rows in self._groups(table):
            run = self._run(rows)
            for way in range(self.count):
                set_run = run.setting({name: v.take(np.full(len(run), way)) for name, v in self.values.items()})
                packed = np.concatenate([question.sums(set_run).packed for question in self.questions])
                if not sums.size:
                    sums = np.zeros((len(packed), len(totals), *packed.shape[1:]))
                sums[:, group * self.count + way] = packed
                totals[group * self.count + way] = len(run) if run.weights is None else run.weights.sum()
        return totals, sums

    def _groups(self, table: Table) -> list[tuple[int, Table]]:
        groups = self.populations.groups
        if not groups:
            return [(0, table)]
        codes = np.ravel_multi_index([each.codes(table) for each in groups], [len(each.setting) for each in groups])
        return [(int(code), table.where(codes == code)) for code in np.unique(codes)]

    def _run(self, table: Table) -> Run:
        """A row counts by its weight, its frequency, its trials and its exposure."""
        model = self.model
        encoder = model.layout.encoder
        factors = [table.attached.get("weights"), table.freq]
        if self.response.grouped:
            factors.append(read_response(self.response, table, model.likelihood.response_type)[1])
        if model.rate and (offset := read_offset(encoder, table)) is not None:
            factors.append(np.exp(offset))
        present = [factor for factor in factors if factor is not None]
        names = [*encoder.inputs, *(model.random.inputs if model.random else ())]
        own = Table({name: table[name] for name in names}, table.labels, range(len(table)))
        return Run(model, own, np.prod(present, axis=0) if present else None)
