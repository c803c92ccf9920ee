"""Flag the rows that are odd or influential, each with its reason."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import ndtri

from linkfit.arrays import Floats, Ints
from linkfit.diagnostics.influence import measures, row_fit, unscaled_form, without_sampling_weights
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference.study import study_of
from linkfit.linalg.gram import Gram
from linkfit.linalg.rows import Block

# A default cut-off rises where chance alone would flag more rows than this.
_BY_CHANCE = 10
_COLUMNS = ["standardized", "studentized", "pearson", "deviance", "leverage", "cooks_d", "atkinson"]


@dataclass(frozen=True)
class Cutoffs:
    """The values beyond which a row is flagged. `residual` is for the scaled deviance residual."""

    standardized: float
    residual: float
    pearson: float
    leverage: float
    cooks_d: float
    atkinson: float


def choose_cutoffs(estimate: Estimate, **given: float | None) -> Cutoffs:
    """The usual cut-offs for a fit of this size, but for those given."""
    chosen = {name: value for name, value in given.items() if value is not None}
    for name, value in chosen.items():
        if not (isinstance(value, Real) and float(value) > 0):
            raise LinkfitError(f"The cut-off {name} must be a positive number, not {value!r}. Use inf to turn it off.")
    nobs = estimate.design.nobs
    chance = -float(ndtri(min(_BY_CHANCE / (2 * nobs), 0.5)))
    usual = Cutoffs(
        standardized=max(3.0, chance),
        residual=max(2.0, chance),
        # Far out, Pearson residuals are nothing like normal: each event of a rare kind has a huge one.
        pearson=chosen.get("residual", 2.0 if chance <= 2 else math.inf),
        leverage=max(2 * estimate.solution.rank / nobs, 0.2),
        cooks_d=0.5,
        # Its square is about the rows times Cook's distance, and under 0.01 of that moves nothing.
        atkinson=math.sqrt(max(10, nobs / 100)),
    )
    if study_of(estimate).outcome == "person-time":
        # An early event has a huge residual, and is as likely as any other.
        usual = replace(usual, standardized=math.inf, residual=math.inf, pearson=chosen.get("residual", math.inf))
    return replace(usual, **chosen)


def outliers(estimate: Estimate, cutoffs: Cutoffs, limit: int | None) -> pd.DataFrame:
    """The flagged rows, worst first. `attrs` has the cut-offs, and the number flagged before the limit."""
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise LinkfitError(f"limit must be a whole number from 1 up, or None for all rows, not {limit!r}.")
    if estimate.solution.on_boundary:
        raise LinkfitError(
            "The maximum is on the boundary of the valid range, where leverage and influence do not hold. "
            "Use residuals(), or the family's default link."
        )
    _ = estimate.dispersion
    found = estimate.rows.sum(partial(_flagged, estimate, unscaled_form(estimate), cutoffs, limit))
    table = pd.DataFrame(found.values[1:].T, index=found.labels, columns=_COLUMNS)
    table["reason"] = pd.array([_reason(row, cutoffs) for row in table.to_dict("records")], dtype="str")
    table.attrs.update(cutoffs=asdict(cutoffs), flagged=found.count)
    return table


@dataclass(frozen=True, slots=True)
class Worst:
    """The worst rows of some `count`, worst first: their labels, and their severity followed by other values."""

    count: int
    labels: pd.Index
    values: Floats
    limit: int | None

    @classmethod
    def of(cls, block: Block, chosen: Ints, values: Sequence[Floats], limit: int | None) -> "Worst":
        """The worst of some rows of a block."""
        assert block.places is not None
        order = chosen[np.argsort(-values[0][chosen], kind="stable")[:limit]]
        return cls(len(chosen), block.places.take(order).labels, np.array([row[order] for row in values]), limit)

    def __add__(self, other: "Worst") -> "Worst":
        values = np.hstack([self.values, other.values])
        order = np.argsort(-values[0], kind="stable")[: self.limit]
        return Worst(self.count + other.count, self.labels.append(other.labels)[order], values[:, order], self.limit)


def _by_measure(cutoffs: Cutoffs) -> dict[str, float]:
    return {"deviance" if name == "residual" else name: value for name, value in asdict(cutoffs).items()}


def _flagged(estimate: Estimate, form: Gram, cutoffs: Cutoffs, limit: int | None, block: Block) -> Worst:
    weighted = row_fit(estimate, form, block)
    scale = math.sqrt(estimate.dispersion)
    row = without_sampling_weights(estimate, block, weighted)
    values = measures(estimate, row)
    if row is not weighted:
        # A heavy row does move the estimates more.
        values["cooks_d"] = measures(estimate, weighted)["cooks_d"]
    values |= {
        "pearson": row.pearson / np.float64(scale),
        "deviance": row.deviance / np.float64(scale),
    }
    size = {name: np.nan_to_num(np.abs(values[name])) for name in _COLUMNS}
    excess = {name: size[name] / cutoff for name, cutoff in _by_measure(cutoffs).items()}
    flagged = np.flatnonzero(np.max([*excess.values()], axis=0) > 1)
    # Leverage alone, or a Pearson residual alone, does not make a row bad.
    severity = np.max([excess["cooks_d"], excess["atkinson"], size["studentized"] / 3, size["leverage"]], axis=0)
    return Worst.of(block, flagged, [severity, *(values[name] for name in _COLUMNS)], limit)


def _reason(row: dict[object, float], cutoffs: Cutoffs) -> str:
    beyond = {name for name, cutoff in _by_measure(cutoffs).items() if abs(row[name]) > cutoff}
    reasons = []
    if "standardized" in beyond:
        reasons.append(f"outlier: standardized residual {row['standardized']:.2f}")
    names = {"cooks_d": "Cook's distance", "atkinson": "Atkinson's measure"}
    if high := [f"{text} {row[name]:.2f}" for name, text in names.items() if name in beyond]:
        reasons.append(f"influential: {', '.join(high)}")
    if "leverage" in beyond:
        reasons.append(f"high leverage {row['leverage']:.2f}")
    # The mildest comes last, as pandas cuts long text short.
    if "standardized" not in beyond and (kinds := [kind for kind in ("deviance", "pearson") if kind in beyond]):
        reasons.append(f"merits a look: {kinds[0].replace('pearson', 'Pearson')} residual {row[kinds[0]]:.2f}")
    return "; ".join(reasons)
