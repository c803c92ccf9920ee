"""Every member of every model, where features meet.

A case has a model, a *setting* that changes the fit, and a *route* that should not. Each member is called on the fit
that took the route and on the one that did not. It must give the same numbers for both, or raise a `LinkfitError`.
"""

import inspect
import itertools
import pickle
import random
import sqlite3
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

ROWS = 160
LAMBDAS = [0.1, 0.03, 0.01]
MODELS = {
    "linear": (lk.lm, "level ~ x + g"),
    "logit": (partial(lk.glm, family="binomial"), "hit ~ x + g"),
    "firth": (partial(lk.glm, family="binomial", firth=True), "hit ~ x + g"),
    "trials": (partial(lk.glm, family="binomial", link="cloglog"), "cbind(wins, 12 - wins) ~ x + g"),
    "poisson": (partial(lk.glm, family="poisson"), "count ~ x + g"),
    "quasi": (partial(lk.glm, family="quasipoisson"), "count ~ x + g"),
    "negbin": (partial(lk.glm, family="negbin"), "count ~ x + g"),
    "gamma": (partial(lk.glm, family="gamma", link="log"), "amount ~ x + g"),
    "tweedie": (partial(lk.glm, family="tweedie"), "cost ~ x + g"),
    "inflated": (partial(lk.glm, family="poisson", zero="~ x"), "visits ~ x + g"),
    "hurdle": (partial(lk.glm, family="gamma", link="log", hurdle="~ g"), "cost ~ x + g"),
    "variance": (partial(lk.glm, dispersion="~ x"), "level ~ x + g"),
    "beta": (partial(lk.glm, family="beta"), "share ~ x + g"),
    "multinomial": (lk.multinom, "grade ~ x + g"),
    "ordinal": (lk.ordinal, "grade ~ x + g"),
    "loglinear": (lk.loglin, "~ g + hit + grade"),
    "ridge": (partial(lk.ridge, lambdas=[0.1, 3, 30]), "level ~ x + g"),
    "ridge poisson": (partial(lk.ridge, family="poisson", lambdas=[0.1, 3, 30]), "count ~ x + g"),
    "lasso": (partial(lk.lasso, lambdas=LAMBDAS, folds="fold"), "level ~ x + g"),
    "lasso logit": (partial(lk.lasso, family="binomial", lambdas=LAMBDAS, folds="fold"), "hit ~ x + g"),
    "lasso multinomial": (partial(lk.lasso, family="multinomial", lambdas=LAMBDAS, folds="fold"), "grade ~ x + g"),
    "surface": (lk.rsm, "level ~ g + SO(x, u)"),
    "mixed": (lk.lm, "level ~ x + g + (1 | site)"),
    "mixed logit": (partial(lk.glm, family="binomial"), "hit ~ x + g + (1 | site)"),
    "mixed poisson": (partial(lk.glm, family="poisson"), "count ~ x + g + (1 | site)"),
    "smooth": (lk.lm, "level ~ x + g + s(u, k = 5)"),
    "smooth poisson": (partial(lk.glm, family="poisson"), "count ~ x + g + s(u, k = 5)"),
    "smooth mixed": (lk.lm, "level ~ x + g + s(u, k = 5) + (1 | site)"),
    "matched": (partial(lk.glm, family="binomial"), "hit ~ x + g + strata(site)"),
}


def table():
    """A response of every kind. Where `rare` is 1, each response that has a least value takes it."""
    draw = np.random.default_rng(11)
    x, g, site = draw.normal(size=ROWS), draw.choice(list("abc"), ROWS), np.arange(ROWS) % 20
    u, rare = draw.choice(np.linspace(-1, 1, 9), ROWS), np.arange(ROWS) < 7
    eta = 0.5 * x + 0.5 * (g == "b") - u**2 + draw.normal(0.3, 0.6, 20)[site]
    some, share = ~rare * (draw.random(ROWS) > 0.3), draw.beta(3 * np.exp(eta), 3)
    columns = {
        "x": x,
        "u": u,
        "g": g,
        "z": draw.normal(0, 0.2, ROWS),
        "rare": 1 * rare,
        "site": site,
        "fold": site % 3,
        "w": draw.integers(1, 4, ROWS),
        "times": draw.integers(1, 4, ROWS),
        "level": eta + draw.normal(0, 0.5, ROWS),
        "amount": np.exp(eta) * draw.gamma(6, 1 / 6, ROWS),
        "cost": some * np.exp(eta) * draw.gamma(6, 1 / 6, ROWS),
        "hit": ~rare * 1 * (eta + draw.logistic(size=ROWS) > 0),
        "count": ~rare * draw.poisson(3 * np.exp(eta)),
        "visits": some * draw.poisson(6 * np.exp(eta)),
        "grade": ~rare * np.digitize(eta + draw.logistic(size=ROWS), [-0.5, 1]),
        "share": share,
        "wins": ~rare * draw.binomial(12, share),
    }
    return pd.DataFrame(columns)


DATA = table()
NEW = DATA.tail(40)


class Setting(NamedTuple):
    terms: str = ""
    options: Mapping = {}
    then: object = lambda fit: fit


SETTINGS = {
    "plain": Setting(),
    "weights": Setting(options={"weights": "w"}),
    "freq": Setting(options={"freq": "w"}),
    "offset": Setting(" + offset(z)"),
    "interaction": Setting(" + x:g"),
    "aliased": Setting(" + I(2 * x)"),
    "separated": Setting(" + rare"),
    "robust": Setting(then=lambda fit: fit.robust("HC0")),
    "clustered": Setting(then=lambda fit: fit.robust(cluster="site")),
}


def spoiled(**columns):
    """The data among copies of some rows, whose values are far out."""
    extra = DATA[5::9].assign(x=DATA.x + 40, level=99.0).assign(**columns)
    return pd.concat([extra.set_axis(extra.index + ROWS), DATA])


def by_missing_rows(fit, folder):
    return fit(spoiled(g=None)), fit(DATA)


def by_subset(fit, folder):
    return fit(spoiled(g="other"), subset="g != 'other'"), fit(DATA)


def by_rows_of_no_count(fit, folder):
    return fit(spoiled(times=0), freq="times"), fit(DATA, freq="times")


def by_counts(fit, folder):
    return fit(DATA, freq="times"), fit(DATA.loc[DATA.index.repeat(DATA.times)].reset_index(drop=True))


def by_another_order(fit, folder):
    return fit(DATA.sample(frac=1, random_state=1)), fit(DATA)


def by_an_aliased_term(fit, folder):
    return fit(DATA, " + I(3 * x)"), fit(DATA)


def by_saving(fit, folder):
    (fitted := fit(DATA)).save(folder / "fit.json")
    return lk.load(folder / "fit.json"), fitted


def by_saving_with_the_data(fit, folder):
    (fitted := fit(DATA)).save(folder / "fit.json")
    return lk.load(folder / "fit.json", DATA), fitted


def by_pickling(fit, folder):
    return pickle.loads(pickle.dumps(fit(DATA))), fit(DATA)


def by_streaming(fit, folder):
    for at in range(2):
        DATA[at * ROWS // 2 :][: ROWS // 2].to_parquet(folder / f"{at}.parquet", index=False)
    with lk.options(memory="1KB"):
        streamed = fit(folder / "*.parquet")
    return streamed, fit(DATA)


BY_ROW = {"augment", "dfbetas", "fitted", "influence", "linear_predictor", "model_matrix", "outliers", "residuals"}
BY_ROW |= {"working_weights"}
RANDOM = {"bootstrap", "simulate"}
# Results that say how the fit was reached.
OF_THE_SEARCH = {"n_iter", "trace", "n_dropped", "glance"}
# Each route, with the members that it may change. Those are still called.
ROUTES = {
    by_missing_rows: OF_THE_SEARCH,
    by_subset: set(),
    by_rows_of_no_count: OF_THE_SEARCH | RANDOM,
    by_counts: OF_THE_SEARCH | BY_ROW | RANDOM,
    by_another_order: OF_THE_SEARCH | RANDOM,
    by_an_aliased_term: OF_THE_SEARCH | {"condition_number", "drop1", "check"},
    by_saving: {"rating_table"},
    by_saving_with_the_data: set(),
    by_pickling: set(),
    by_streaming: OF_THE_SEARCH,
}
# Routes on which a member may be refused though the plain fit gives it.
WITHOUT_ROWS = {by_saving, by_streaming}


def arguments(fit, folder):
    """What to pass to members that need something, or would be slow or random without it."""
    return {
        "actual_expected": {"by": "g"},
        "add1": {"scope": "~ . + z"},
        "at": {"lam": 0.03},
        "bias": {"true_coef": getattr(fit, "coef", 0)},
        "bootstrap": {"n": 20, "seed": 1},
        "contrast": {"what": "g"},
        "cross_validate": {"folds": "fold"},
        "marginal": {"variables": "g"},
        "means": {"what": "g"},
        "part": {"name": "mean"},
        "predict": {"new": NEW},
        "save": {"path": folder / "again.json"},
        "simulate": {"seed": 1},
        "subgroups": {"x": "x", "by": "g"},
        "table": {"interval": "wald"} if hasattr(fit, "confint") else {},
        "to_sql": {"outcome": fit.outcomes[0]} if hasattr(fit, "outcomes") else {},
        "wald_test": {"hypothesis": "g"},
    }


def answer(fit, name, folder):
    """What a member gives, or the error with which it refuses."""
    try:
        member = getattr(fit, name)
        return member(**arguments(fit, folder).get(name, {})) if inspect.ismethod(member) else member
    except lk.LinkfitError as refusal:
        return refusal


def numbers(result, place=()):
    """Every number in a result, with the labels that lead to it."""
    if isinstance(result, Real):
        yield place, float(result)
    elif isinstance(result, lk.LazyRows):
        yield from numbers(result.compute(), place)
    elif isinstance(result, pd.DataFrame | pd.Series | Mapping):
        seen = Counter()
        for label, part in result.items():
            seen[label] += 1
            yield from numbers(part, (*place, label, seen[label]))
    elif hasattr(result, "_estimate"):
        yield from numbers(result.tidy(), place)
    elif hasattr(result, "to_frame"):
        frame = result.to_frame()
        names = [name for name in frame if frame[name].dtype == "str"]
        yield from numbers(frame.fillna(dict.fromkeys(names, "")).set_index(names) if names else frame, place)
    elif isinstance(result, list | tuple | np.ndarray):
        yield from numbers(dict(enumerate(result)), place)
    elif is_dataclass(result):
        yield from numbers(
            {field.name: getattr(result, field.name) for field in fields(result) if field.name[0] != "_"}, place
        )


def disagreement(routed, direct):
    """Where two results first differ. A label that only the first has may come of the route."""
    given = dict(numbers(routed))
    for place, number in numbers(direct):
        if place not in given or not np.isclose(given[place], number, rtol=1e-4, atol=1e-6, equal_nan=True):
            return f"at {place}: {given.get(place)} against {number}"
    return None


def fitter(model, setting):
    function, formula = MODELS[model]
    terms, options, then = SETTINGS[setting]

    def fit(data, more_terms="", **more):
        return then(function(formula + terms + more_terms, data, **options, **more))

    return fit


def members(fit):
    """All but the report, which is dear, and is made of the others."""
    return [name for name in dir(type(fit)) if not name.startswith("_") and name != "report"]


def fault(name, routed, direct, route, folder):
    """What is wrong with a member on a route, if anything."""
    one, other = answer(routed, name, folder), answer(direct, name, folder)
    refused = [isinstance(result, lk.LinkfitError) for result in (one, other)]
    if all(refused) or name in ROUTES[route] or (refused[0] and route in WITHOUT_ROWS):
        return None
    if any(refused):
        return f"refused on one route only: {one if refused[0] else other}"
    return disagreement(one, other)


def is_offered(model, setting, route=None):
    """Whether a model has a setting and a route at all."""
    shrunk = model.startswith(("ridge", "lasso"))
    has_sandwich = not (shrunk or model.startswith(("mixed", "smooth", "matched")))
    rules = [
        has_sandwich or setting not in ("robust", "clustered"),
        not (setting == "offset" and "multinomial" in model),
        not (setting == "separated" and model in ("mixed logit", "mixed poisson", "smooth poisson")),
        not (route is by_streaming and model in ("mixed logit", "mixed poisson", "matched")),
        # A penalty shares a slope among columns that are alike.
        not (shrunk and route is by_an_aliased_term),
        not (setting == "freq" and route in (by_counts, by_rows_of_no_count)),
        # Without the rows, CR2 has no intervals for combinations.
        not (setting == "clustered" and route is by_saving),
        model != "loglinear" or (setting in ("plain", "freq") and route not in (None, by_an_aliased_term)),
    ]
    return all(rules)


def sampled(model, choices, count):
    offered = [each for each in choices if is_offered(model, *each)]
    return [(model, *each) for each in random.Random(model).sample(offered, min(count, len(offered)))]


@pytest.mark.parametrize(
    ("model", "setting", "route"),
    [case for model in MODELS for case in sampled(model, itertools.product(SETTINGS, ROUTES), 3)],
)
def test_the_route_to_a_fit_changes_no_result(model, setting, route, tmp_path):
    routed, direct = route(fitter(model, setting), tmp_path)
    names = random.Random(f"{model}{setting}{route.__name__}").sample(members(direct), 10)
    faults = {name: fault(name, routed, direct, route, tmp_path) for name in ["tidy", *names]}
    assert {name: found for name, found in faults.items() if found} == {}


def own_rows(fit):
    return fit.predict(DATA), fit.fitted


def errors_of_the_covariance(fit):
    return np.sqrt(np.diag(fit.vcov)), fit.tidy().std_error.to_numpy()


def scores_of_own_rows(fit):
    return fit.score(DATA), fit.score()


def totals_of_own_rows(fit):
    return fit.actual_expected("g", DATA), fit.actual_expected("g")


def effects_of_means(fit):
    means = fit.means("g", over="rows").estimate
    return np.ravel(means.loc["b"] - means.loc["a"]), np.ravel(fit.marginal("g").estimate.loc["g", "b vs a"])


def a_mean_and_a_prediction(fit):
    """With their intervals, whose degrees of freedom are those of neither coefficient."""
    row, typical = {"x": 1.5, "g": "b", "u": 0.5, "z": 0.0, "rare": 0}, {"random": False} if hasattr(fit, "icc") else {}
    at = {name: value for name, value in row.items() if name in fit._estimate.inputs}
    predicted = fit.predict(pd.DataFrame([row]), interval="confidence", **typical)
    return predicted.to_numpy(), fit.means(at=at).to_numpy()


def an_update_and_back(fit):
    return fit.update(". ~ . + w").update(". ~ . - w"), fit


def a_dropped_and_an_added_term(fit):
    return fit.update(". ~ . + w").drop1("w").p_value["w"], fit.add1("~ . + w").p_value["w"]


def a_test_of_one_coefficient(fit):
    return fit.wald_test("x").p_value, fit.tidy().p_value["x"]


def a_contrast_of_two_levels(fit):
    return fit.contrast("g[b]").iloc[0, :2], fit.tidy().loc["g[b]"].iloc[:2]


def sql_of_new_rows(fit):
    with closing(sqlite3.connect(":memory:")) as database:
        NEW.to_sql("new", database)
        found = pd.read_sql(f"select {fit.to_sql('sqlite')} from new", database)
    return found.iloc[:, 0].to_numpy(), fit.predict(NEW).to_numpy()


RIDGES = {"ridge", "ridge poisson"}
LASSOS = {"lasso", "lasso logit", "lasso multinomial"}
# Pairs of results that must be equal, each with the models that lack one of them.
IDENTITIES = {
    own_rows: {"matched"},
    errors_of_the_covariance: LASSOS,
    scores_of_own_rows: {"matched"},
    totals_of_own_rows: {"matched"},
    effects_of_means: {"matched"},
    a_mean_and_a_prediction: {*RIDGES, *LASSOS, "matched", "multinomial", "ordinal"},
    an_update_and_back: set(),
    # As in R, theta is held at that of the fit that is asked.
    a_dropped_and_an_added_term: {*RIDGES, *LASSOS, "negbin"},
    a_test_of_one_coefficient: {*RIDGES, *LASSOS, "multinomial"},
    a_contrast_of_two_levels: {*RIDGES, *LASSOS, "multinomial"},
    sql_of_new_rows: {"matched", "multinomial", "ordinal", "lasso multinomial"},
}


@pytest.mark.parametrize(
    ("model", "setting"),
    [case for model in MODELS for case in sampled(model, zip(SETTINGS), 2)],
)
def test_members_agree_with_each_other(model, setting):
    fit = fitter(model, setting)(DATA)
    faults = {each.__name__: disagreement(*each(fit)) for each, lacking in IDENTITIES.items() if model not in lacking}
    assert {name: found for name, found in faults.items() if found} == {}


@pytest.mark.parametrize("model", MODELS)
def test_a_fit_pickles_with_all_that_it_has_worked_out(model, tmp_path):
    fit = fitter(model, "plain")(DATA)
    for name in ("summary", "tidy", "predict", "glance"):
        answer(fit, name, tmp_path)
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


def test_a_curve_among_groups_pickles_with_its_shape():
    fit = lk.glm("visits ~ s(u, k = 4) + (1 | site)", DATA, "negbin", points=1)
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)
