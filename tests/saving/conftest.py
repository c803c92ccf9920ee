import warnings

import numpy as np
import pytest

import linkfit as lk


def births():
    return lk.datasets.load("birthwt")


def school():
    return lk.datasets.load("quine")


def housing():
    return lk.datasets.load("housing")


def runs():
    sheet = lk.doe.ccd({"Time": (80, 90), "Temp": (170, 180)}, center=(3, 3), step=0, randomize=False)
    time, temp = sheet["Time"] - 86, sheet["Temp"] - 176
    return sheet[["Time", "Temp"]].assign(y=80 - time**2 / 20 - temp**2 / 30 + np.sin(np.arange(len(sheet))) / 4)


# Each has a file in version1, so a recipe must not change.
RECIPES = {
    "lm": (births, lambda d: lk.lm("bwt ~ poly(age, 2) + factor(race) * smoke + I(2 * lwt) + lwt", d)),
    "glm": (births, lambda d: lk.glm("low ~ ns(age, df = 2) + I(ftv > 0) + scale(lwt)", d, "binomial", link="probit")),
    "negbin": (school, lambda d: lk.glm("Days ~ Eth * Sex + Age", d, "negbin").step()),
    "robust": (school, lambda d: lk.glm("Days ~ Eth", d, "quasipoisson").robust("HC0", cluster="Age")),
    "tweedie": (school, lambda d: lk.glm("Days ~ C(Age, contr.sum)", d, lk.Tweedie(1.5), subset="Days < 60")),
    "offset": (
        lambda: lk.datasets.load("Insurance"),
        lambda d: lk.glm("Claims ~ Age + offset(log(Holders))", d, "poisson"),
    ),
    "firth": (births, lambda d: lk.glm("low ~ age + factor(ptl)", d, "binomial", firth=True)),
    "separated": (births, lambda d: lk.glm("low ~ age + factor(ptl)", d, "binomial")),
    "multinom": (housing, lambda d: lk.multinom("Sat ~ Infl + Cont", d, freq="Freq")),
    "multinom-separated": (births, lambda d: lk.multinom("race ~ factor(ptl)", d)),
    "loglin": (housing, lambda d: lk.loglin("~ Sat * Infl + Cont", d, freq="Freq")),
    "ridge": (births, lambda d: lk.ridge("bwt ~ age + lwt + factor(race)", d, lambdas=[0, 30, 3000])),
    "ridge-binomial": (births, lambda d: lk.ridge("low ~ age + lwt", d, family="binomial", lambdas=[3])),
    "rsm": (runs, lambda d: lk.rsm("y ~ SO(Time, Temp)", d, coding={"Time": (80, 90), "Temp": (170, 180)})),
}


@pytest.fixture(scope="module", params=RECIPES)
def case(request):
    """The name of a kind of model, its data and a fresh fit."""
    read, fit = RECIPES[request.param]
    data = read()
    with warnings.catch_warnings(action="ignore", category=lk.LinkfitWarning):
        return request.param, data, fit(data)
