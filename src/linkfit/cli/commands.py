"""The commands that fit. Their docstrings are their help."""

import re
from functools import partial
from operator import methodcaller
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import linkfit as lk
from linkfit.cli.options import PLAIN, Data, Job, ranges
from linkfit.errors import LinkfitError

_BY_HELP = "Fit each group of this column by itself, and print the coefficients as CSV. Repeat it to cross columns."
By = Annotated[list[str] | None, Parameter(help=_BY_HELP)]
_FREE_HELP = "Terms that, like the intercept, are not shrunk, with spaces between them."
Unpenalized = Annotated[list[str] | None, Parameter(help=_FREE_HELP, consume_multiple=True)]


def lm(
    data: Data,
    formula: str,
    /,
    *,
    ml: bool = False,
    by: By = None,
    job: Job = PLAIN,
) -> None:
    """Fit a linear model.

    Example: linkfit lm example:stackloss "stack.loss ~ ."

    Parameters
    ----------
    formula
        An R formula, in quotes. A term such as (1 | g) or (x | g) gives random effects.
    ml
        Estimate random effects by maximum likelihood instead of REML.
    """
    _require_random(formula, by, {"--ml": ml})
    if by:
        job.run_by_group(by, data, formula)
    else:
        job.run(partial(lk.lm, reml=not ml), data, formula)


def glm(
    data: Data,
    formula: str,
    /,
    *,
    family: str,
    link: str | None = None,
    event: str | None = None,
    firth: bool = False,
    zero: str | None = None,
    hurdle: str | None = None,
    dispersion: str | None = None,
    theta: float | None = None,
    power: float | None = None,
    ml: bool = False,
    points: int | None = None,
    by: By = None,
    job: Job = PLAIN,
) -> None:
    """Fit a generalized linear model.

    Example: linkfit glm example:birthwt "low ~ age + factor(race)" --family binomial

    Parameters
    ----------
    formula
        An R formula, in quotes. A term such as (1 | g) or (x | g) gives random effects.
    family
        gaussian, binomial, poisson, negbin, gamma, inverse_gaussian, quasibinomial, quasipoisson, tweedie, beta or
        betabinomial.
    link
        identity, log, logit, probit, cloglog, cauchit, inverse, sqrt or inverse_squared. The default is R's.
    event
        The outcome whose probability a binomial model gives.
    firth
        Use Firth's penalty, which keeps estimates finite under separation.
    zero
        A formula for the chance of an excess zero, such as "~ age", or "~ 1" for a constant.
    hurdle
        A formula for the chance of any zero, with the family for the other responses.
    dispersion
        A formula for the log of theta, of the precision or of the dispersion.
    theta
        Fix the shape of the negbin family instead of estimating it.
    power
        Fix the variance power of the tweedie family instead of estimating it.
    ml
        Estimate a gaussian model's random effects by maximum likelihood instead of REML.
    points
        The quadrature points for one random effect, or 1 for Laplace's approximation. By default, enough.
    """
    _require_random(formula, by, {"--ml": ml, "--points": points is not None})
    model: dict[str, Any] = {"family": _family(family, theta, power), "link": link, "event": event, "firth": firth}
    model |= {"zero": zero, "hurdle": hurdle, "dispersion": dispersion}
    if by:
        job.run_by_group(by, data, formula, **model)
    else:
        job.run(partial(lk.glm, **model, reml=not ml, points=points), data, formula)


def multinom(
    data: Data,
    formula: str,
    /,
    *,
    baseline: str | None = None,
    job: Job = PLAIN,
) -> None:
    """Fit a multinomial logistic model.

    Example: linkfit multinom example:housing "Sat ~ Infl + Cont" --freq Freq

    Parameters
    ----------
    formula
        An R formula, in quotes.
    baseline
        The outcome with which the others are compared.
    """
    job.run(partial(lk.multinom, baseline=baseline), data, formula)


def ordinal(
    data: Data,
    formula: str,
    /,
    *,
    link: Literal["logit", "probit", "cloglog"] = "logit",
    levels: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    job: Job = PLAIN,
) -> None:
    """Fit an ordinal model by cumulative links.

    Example: linkfit ordinal example:housing "Sat ~ Infl + Cont" --freq Freq --levels Low Medium High

    Parameters
    ----------
    formula
        An R formula, in quotes.
    link
        The default is the logit, which gives proportional odds.
    levels
        The response's levels, from the lowest to the highest, apart or with commas. Text needs them.
    """
    order = [level.strip() for level in levels[0].split(",")] if levels and len(levels) == 1 else levels
    job.run(partial(lk.ordinal, link=link, levels=order), data, formula)


def loglin(
    data: Data,
    formula: str,
    /,
    *,
    job: Job = PLAIN,
) -> None:
    """Fit a log-linear model to a contingency table.

    Example: linkfit loglin example:HairEyeColor "~ Hair*Eye + Sex" --freq Freq

    Parameters
    ----------
    formula
        A one-sided R formula, in quotes.
    """
    if job.rows.weights:
        raise LinkfitError("A table of counts has no weights. Name the column of counts with --freq.")
    job.run(lk.loglin, data, formula)


def ridge(
    data: Data,
    formula: str,
    /,
    *,
    lambdas: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    select: Literal["loocv", "gcv"] = "loocv",
    unpenalized: Unpenalized = None,
    family: str = "gaussian",
    link: str | None = None,
    theta: float | None = None,
    power: float | None = None,
    event: str | None = None,
    unscaled: bool = False,
    job: Job = PLAIN,
) -> None:
    """Fit a ridge regression and choose its penalty.

    Example: linkfit ridge example:longley "Employed ~ ."

    Parameters
    ----------
    formula
        An R formula, in quotes.
    lambdas
        The penalties to choose among. By default, all.
    select
        The criterion: leave-one-out error (the default) or generalized cross-validation.
    family
        As for glm. The default is gaussian.
    link
        As for glm, if it keeps the mean in its range.
    theta
        The shape of the negbin family, which ridge cannot estimate.
    power
        The variance power of the tweedie family.
    event
        The outcome whose probability a binomial model gives.
    unscaled
        Penalize the slopes in the data's own units.
    """
    _refuse_for_shrunken("ridge", job)
    model: dict[str, Any] = {"family": _family(family, theta, power), "link": link, "event": event}
    model |= {"lambdas": lambdas, "select": select, "unpenalized": unpenalized, "standardize": not unscaled}
    job.run(partial(lk.ridge, **model), data, formula)


def lasso(
    data: Data,
    formula: str,
    /,
    *,
    alpha: float = 1,
    lambdas: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    folds: str = "10",
    select: Literal["min", "1se"] = "min",
    seed: int | None = None,
    unpenalized: Unpenalized = None,
    whole_terms: bool = False,
    family: str = "gaussian",
    link: str | None = None,
    theta: float | None = None,
    power: float | None = None,
    event: str | None = None,
    job: Job = PLAIN,
) -> None:
    """Fit the lasso or the elastic net, and choose its penalty by cross-validation.

    Example: linkfit lasso example:birthwt "low ~ age + lwt + smoke + ht + ui" --family binomial --seed 1

    Parameters
    ----------
    formula
        An R formula, in quotes.
    alpha
        The lasso's share of the penalty, from 0 to 1 (the default). The rest is ridge.
    lambdas
        The penalties to choose among. By default, 100 from the least that makes every slope zero.
    folds
        A number of random folds (10), the column that gives each row's fold, or none to fit one of --lambdas only.
    select
        The least held-out deviance (the default), or the largest penalty within one standard error of it.
    seed
        Makes the random folds the same on every run.
    whole_terms
        Use the group lasso, under which a factor or a spline enters whole.
    family
        As for glm, or multinomial. The default is gaussian.
    link
        As for glm, if it keeps the mean in its range.
    theta
        Fix the shape of the negbin family instead of estimating it.
    power
        Fix the variance power of the tweedie family instead of estimating it.
    event
        The outcome whose probability a binomial model gives, or the one that a multinomial model puts first.
    """
    _refuse_for_shrunken("lasso", job)
    model: dict[str, Any] = {"family": _family(family, theta, power), "link": link, "event": event}
    model |= {"alpha": alpha, "lambdas": lambdas, "unpenalized": unpenalized, "whole_terms": whole_terms}
    model |= {"folds": _folds(folds), "select": select, "seed": seed}
    job.run(partial(lk.lasso, **model), data, formula)


def rsm(
    data: Data,
    formula: str,
    /,
    *,
    coding: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    optimize: str | None = None,
    constraint: list[str] | None = None,
    job: Job = PLAIN,
) -> None:
    """Fit a response surface.

    Example: linkfit rsm runs.csv "y ~ SO(Time, Temp)" --coding Time=80:90 Temp=170:180

    Parameters
    ----------
    formula
        An R formula in the factors, such as "y ~ A * B", or with FO, TWI, PQ or SO, in quotes.
    coding
        NAME=LOW:HIGH for each factor. A sheet from linkfit design needs none.
    optimize
        Also find the best settings: max, min, or a target value.
    constraint
        One that those settings must meet, such as "Time + Temp <= 265". It may be repeated.
    """
    if constraint and not optimize:
        raise LinkfitError("--constraint limits the search for the best settings. Add --optimize max, or min.")
    goal = float(optimize) if optimize and re.fullmatch(r"[-+]?[\d.]*\d(e[-+]?\d+)?", optimize) else optimize
    best = methodcaller("optimize", goal, constraints=constraint) if optimize else None
    job.run(partial(lk.rsm, coding=ranges(coding or [])), data, formula, best)


def _require_random(formula: str, by: list[str] | None, options: dict[str, bool]) -> None:
    """Refuse options for random effects where they would be ignored."""
    for name in (name for name, given in options.items() if given):
        if by or "|" not in formula:
            raise LinkfitError(f"{name} is for a formula with random effects, such as (1 | g), and not for --by.")


def _refuse_for_shrunken(kind: str, job: Job) -> None:
    """Refuse, before any work, the shared options that a penalized fit cannot honour."""
    if job.output.step:
        raise LinkfitError(f"A {kind} fit has its penalty in place of a choice of terms by AIC. Leave out --step.")
    if job.errors.are_given:
        raise LinkfitError(f"A {kind} fit has no standard errors. Leave out --robust, --cluster and --strata.")


def _folds(text: str) -> int | str | None:
    """A count, none, or else a column."""
    if text.lower() == "none":
        return None
    if not re.fullmatch(r"[-+]?[\d.]+", text):
        return text
    if not text.isdecimal():
        raise LinkfitError(f"--folds takes a whole number from 2 up, a column or none, not {text}.")
    return int(text)


def _family(name: str, theta: float | None, power: float | None) -> "str | lk.Family":
    if power is not None and name.lower() != "tweedie":
        raise LinkfitError("--power goes with --family tweedie.")
    if theta is not None and name.lower() != "negbin":
        raise LinkfitError("--theta goes with --family negbin.")
    return lk.Tweedie(power) if power is not None else lk.NegativeBinomial(theta) if theta is not None else name
