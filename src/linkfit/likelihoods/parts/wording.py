"""What to say of a model in parts: its predictors, its estimates on an edge, and data that cannot inform it."""

import math
from collections.abc import Collection, Iterator, Mapping

from linkfit.errors import BoundaryWarning, LinkfitWarning, SeparationWarning, listing
from linkfit.families import Link
from linkfit.formula.terms import MEAN
from linkfit.likelihoods.base import Wording
from linkfit.likelihoods.optional import Edge
from linkfit.likelihoods.parts.families import PartFamily
from linkfit.matrices.design import Design

_SCALES = {
    "logit": "the odds of the {}",
    "probit": "the probit of the {}",
    "cloglog": "the complementary log-log of the {}",
    "inverse": "the reciprocal of the {}",
}


def of_part(family: PartFamily, link: Link, zeros: str | None, part: str, response: str, mean: str) -> Wording:
    """How to speak of one part, given what the response and its mean are called."""
    if part == "zero":
        what = f"an excess zero in {response}" if zeros == "zero" else f"{response} = 0"
        heading = "Zero inflation" if zeros == "zero" else "Zeros"
        return Wording(heading, f"the odds of {what}", ("{}({})", "logit", f"P({what})"), "odds")
    if part == "dispersion":
        shape = str(family.shape)
        called = "variance" if family.name == "gaussian" else shape
        what = f"theta for {response}" if shape == "theta" else f"the {called} of {response}"
        return Wording(called.capitalize(), what, ("{}({})", "log", called), "mean")
    return _of_mean(family, link, zeros, response, mean)


def _of_mean(family: PartFamily, link: Link, zeros: str | None, response: str, mean: str) -> Wording:
    heading = "Mean"
    what = f"mean of {response}" if family.kind == "continuous" else None
    if zeros == "zero":
        heading = "Counts"
        what = f"mean of {response} apart from excess zeros"
        mean = f"E[{response} | no excess zero]"
    elif zeros and family.at_zero:
        heading = "Positive counts"
        what = f"mean of {response} before truncation at zero"
        mean = f"E[untruncated {response}]"
    elif zeros:
        heading = "Positive values"
        what = f"mean of {response} where it is not zero"
        mean = f"E[{response} | {response} > 0]"
    template = {"identity": "{}", "inverse": "1 / {}"}.get(link.name)
    equation = (template, mean) if template else ("{}({})", link.name, mean)
    return Wording(heading, what and _SCALES.get(link.name, "the {}").format(what), equation)


def scale_notes(family: PartFamily, link: Link, zeros: str | None, parts: Collection[str]) -> tuple[str, ...]:
    """Sentences on the scales that are easily mistaken."""
    notes = ["On the mean's scale, a positive difference means a lower mean."] * (link.name == "inverse")
    if zeros:
        notes.append("The zero part is for the chance of a zero. For effects on the overall mean, use marginal().")
    if "dispersion" in parts and family.shape != "dispersion":
        notes.append(f"A higher {family.shape} means less variance.")
    return tuple(notes)


def unfit_parts(family: PartFamily, extra: Collection[str]) -> str:
    """Why a formula's parts are not those of the model."""
    if "dispersion" in extra:
        return f"This {family.name} model has no dispersion to give terms to. Remove them, or use family='negbin'."
    if extra:
        return "Terms in zero() need a model for the zeros. Take them out, and give them in zero= or hurdle=."
    return "A model for the zeros needs terms. Give zero= or hurdle=, as in '~ 1'."


def uninformative(family: PartFamily, zeros: str | None, design: Design) -> str | None:
    """Why the responses cannot inform this model, if they cannot."""
    name = design.response.name
    moments = design.moments
    if zeros and not moments.first:
        return f"{name} is 0 in every row, so there is nothing to fit but the zeros. Check the data and any subset."
    if zeros and design.whole and design.binary:
        return f"{name} is only ever 0 or 1, which cannot inform two parts. Use family='binomial'."
    if family.kind == "proportion" and math.isclose(moments.weight, design.nobs):
        return (
            f"Each row of {name} has one trial, which says nothing of the precision. Give cbind(successes, failures), "
            "or use family='binomial' for single outcomes and family='beta' for shares that are not counted."
        )
    return None


def failure(design: Design) -> str:
    """The likely cause of a failed search, and the next step."""
    parts = listing(name for name in design.encoder.formula.intercepts if name)
    step = f"Use fewer terms, above all in the {parts} part" if parts else "Use fewer terms, or another link"
    return f"these rows cannot tell the model's parameters apart, or its likelihood has no maximum. {step}."


def edge_warnings(
    family: PartFamily, zeros: str | None, edges: Mapping[str, Edge], rows: int
) -> Iterator[LinkfitWarning]:
    """A warning for each part that has an estimate on the edge of its range."""
    logarithmic = zeros == "hurdle" and family.shape == "theta" and "dispersion" in edges and edges["dispersion"].below
    for part, edge in edges.items():
        if not edge.lacking:
            continue
        if not (edge.below or edge.above):
            yield SeparationWarning(
                f"Nothing in the rows determines {listing(edge.lacking, 20)}, as those that would are all zeros or "
                "say nothing of it. The other estimates hold. Merge rare levels, or drop that term."
            )
        elif part == "zero":
            yield _of_zeros(family, zeros, edge, rows)
        elif part == "dispersion":
            yield BoundaryWarning(_of_shape(family, zeros, edge, rows, edges[MEAN]))
        elif zeros == "zero" and edges["zero"].above >= edge.below and not edge.above:
            yield SeparationWarning(
                f"Separation: the counts' mean is 0 {_where(edge.below, rows)}, {_consequence(edge)} Where excess "
                "zeros are certain too, either alone would explain those rows. Merge rare levels."
            )
        elif not logarithmic:
            limits = "is 0" if family.means[1] > 1 and not edge.above else "is at an end of its range"
            yield SeparationWarning(
                f"Separation: the mean {'before truncation ' * (zeros == 'hurdle')}{limits} "
                f"{_where(edge.below + edge.above, rows)}, {_consequence(edge)} "
                "For finite estimates, merge rare levels."
            )


def _where(count: int, rows: int) -> str:
    return "in every row" if count == rows else "in 1 row" if count == 1 else f"in {count:,} rows"


def _consequence(edge: Edge) -> str:
    return f"so there is no finite estimate of {listing(edge.lacking, 20)}. The other estimates are at their limits."


def _of_zeros(family: PartFamily, zeros: str | None, edge: Edge, rows: int) -> LinkfitWarning:
    if edge.below == rows and zeros == "zero":
        return BoundaryWarning(
            f"There are no excess zeros: their chance is estimated as 0, so this is the {family.title} fit without "
            "zero inflation. Leave out zero=."
        )
    if edge.below == rows:
        rest = "of counts truncated at zero" if family.at_zero else "without a hurdle"
        return BoundaryWarning(f"No response is zero, so the chance of a zero is 0 and this is the fit {rest}.")
    ends = [f"{end} {_where(count, rows)}" for end, count in ((0, edge.below), (1, edge.above)) if count]
    chance = "the chance of an excess zero" if zeros == "zero" else "the chance of a zero"
    return SeparationWarning(
        f"Separation in the zero part: {chance} is {' and '.join(ends)}, {_consequence(edge)} "
        "For finite estimates, give that part fewer terms, or merge rare levels."
    )


def _of_shape(family: PartFamily, zeros: str | None, edge: Edge, rows: int, mean: Edge) -> str:
    shape = "theta" if family.shape == "theta" else f"the {family.shape}"
    simpler = family.limit
    if simpler is None:
        return (
            f"The response has no variance about its mean {_where(edge.below + edge.above, rows)}, "
            f"{_consequence(edge)} The likelihood has no bound, so AIC and the tests of those terms mean nothing. "
            "Check those rows, or merge their level with another."
        )
    if edge.above == rows:
        return (
            f"The counts show no overdispersion, so {shape} is infinite. Use family='{simpler}', which gives this fit."
        )
    sentences = []
    if edge.above:
        sentences.append(f"The counts show no overdispersion {_where(edge.above, rows)}, where {shape} is infinite.")
    if edge.below and zeros == "hurdle":
        sentences.append(
            f"The positive counts are so skewed that theta is 0 {_where(edge.below, rows)}. They then have the "
            "logarithmic distribution, and their mean before truncation is 0 too."
        )
    elif edge.below:
        what = "all or none of the trials succeed" if family.kind == "proportion" else "every count is zero"
        sentences.append(f"{shape.capitalize()} is 0 {_where(edge.below, rows)}, where {what}.")
    lacking = [*mean.lacking, *edge.lacking] if edge.below and zeros == "hurdle" else edge.lacking
    sentences.append(f"So there is no finite estimate of {listing(lacking, 20)}. The others, and predictions, hold.")
    return " ".join(sentences)
