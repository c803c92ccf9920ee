"""The result of `desirability`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.surface.desirability import JointGoals
from linkfit.surface.intervals import predictions
from linkfit.surface.optimum import prediction_notes, settings_at, settings_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Compromise:
    """The settings that suit all goals best.

    Attributes
    ----------
    point, point_coded : pandas.Series
        The settings in natural units, and in the coded units of the first fit that has each factor.
    levels : dict
        The level chosen for each categorical variable that is neither a block nor held.
    settings : dict
        Both of those, and whatever was held by `at`. Each fit's `predict` takes the whole result.
    desirability : float
        The weighted geometric mean of the goals' desirabilities, from 0 to 1.
    predicted, individual : pandas.Series
        Each response there in its own units, and its own desirability.
    confidence, prediction : pandas.DataFrame
        The `lower` and `upper` ends of each response's intervals: for its predicted value, and for one new run.
    level : float
        The coverage of each interval.
    region : str
        "box", "sphere" or "simplex", or several of them if the fits explored different ones.
    notes : tuple of str
        Sentences on how other variables were held, and on any transforms.
    """

    point: "pd.Series[float]"
    point_coded: "pd.Series[float]"
    levels: dict[str, object]
    settings: dict[str, object]
    desirability: float
    predicted: "pd.Series[float]"
    individual: "pd.Series[float]"
    confidence: pd.DataFrame
    prediction: pd.DataFrame
    level: float
    region: str
    notes: tuple[str, ...]
    _joint: JointGoals

    def plot(
        self,
        kind: Literal["overlay", "profile"] | None = None,
        *,
        x: str | Sequence[str] | None = None,
        y: str | None = None,
        labels: Mapping[str, str] | None = None,
        title: str | None = None,
        ax: object = None,
    ) -> "Figure":
        """Draw the responses around the compromise.

        Parameters
        ----------
        kind : {"overlay", "profile"}, optional
            "overlay" has each goal's limits over each pair of factors, or three components of a mixture, and leaves
            clear the settings that meet them all. It is the default, unless only one factor can move.
            "profile" has each response with its confidence band, and the desirability, along each factor.
        x, y : str, optional
            The factors to show. `x` may be a list.
        labels, title, ax
            As for a fit's `plot`.
        """
        from linkfit.plots import compromise

        view = compromise.CompromiseView.of(self._joint, np.asarray(self.point, np.float64), self.level, labels)
        return compromise.plot(view, kind, x, y, title, ax)

    def __repr__(self) -> str:
        results = pd.DataFrame(
            {"predicted": self.predicted.to_numpy(), "desirability": self.individual.to_numpy()}, self.predicted.index
        )
        for name, ends in {"confidence": self.confidence, "prediction": self.prediction}.items():
            if ends.notna().any(axis=None):
                results[f"{100 * self.level:g}% {name}"] = [f"{low:.6g} to {high:.6g}" for low, high in ends.to_numpy()]
        cut = ", cut to the constraints" if len(self._joint.overlap.constraints.rows) else ""
        parts = [
            f"Best settings in the {self.region}{cut}, with overall desirability {self.desirability:.4f}:",
            "\n".join(settings_lines(self.point, self.point_coded, self.levels)),
            "\n".join([results.to_string(float_format="{:.6g}".format), *self.notes]),
        ]
        return "\n\n".join(parts)


def compromise_at(joint: JointGoals, natural: Floats, level: float) -> Compromise:
    """The responses and their worth at some settings."""
    overlap = joint.overlap
    surfaces = joint.surfaces
    codings = {name: coding for surface in reversed(surfaces) for name, coding in surface.codings.items()}
    coded = [float(codings[name].encode(x)) for name, x in zip(overlap.factors, natural, strict=True)]
    names = [surface.scale.name for surface in surfaces]
    points = list(zip(surfaces, overlap.coded(natural[None]), strict=True))
    found = [predictions(surface, surface.forms(z), level) for surface, z in points]
    settings = [settings_at(surface, z[0]) for surface, z in points]
    shapes = dict.fromkeys(region.name for region in overlap.regions)
    notes = (note for surface in surfaces for note in prediction_notes(surface, list(joint.levels)))
    return Compromise(
        point=pd.Series(natural, overlap.factors, name="point"),
        point_coded=pd.Series(coded, overlap.factors, name="point_coded"),
        levels=joint.levels,
        settings={name: value for each in settings for name, value in each.items()},
        desirability=float(joint.overall(natural)),
        predicted=pd.Series(joint.predicted(natural), names, name="predicted"),
        individual=pd.Series(joint.individual(natural), names, name="desirability"),
        confidence=pd.DataFrame(np.hstack([each.confidence for each in found]).T, names, ["lower", "upper"]),
        prediction=pd.DataFrame(np.hstack([each.prediction for each in found]).T, names, ["lower", "upper"]),
        level=level,
        region=" and ".join(shapes),
        notes=tuple(dict.fromkeys(notes)),
        _joint=joint,
    )
