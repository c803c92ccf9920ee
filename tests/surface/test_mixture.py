import itertools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.saving.document import write_document

SCHEFFE = "y ~ 0 + FO(a, b, c) + TWI(a, b, c)"


def lattice(names, degree=3):
    counts = [p for p in itertools.product(range(degree + 1), repeat=len(names)) if sum(p) == degree]
    return pd.DataFrame(np.array(counts * 2) / degree, columns=list(names))


@pytest.fixture
def blends():
    runs = lattice("abc")
    noise = np.random.default_rng(0).normal(0, 0.3, len(runs))
    return runs.assign(y=10 * runs.a + 8 * runs.b + 12 * runs.c + 9 * runs.a * runs.c + noise, z=np.sin(runs.index))


@pytest.mark.parametrize(("names", "total", "floor"), [("abc", 1, 0), ("abcd", 100, 10), ("ab", 7.5, 1)])
def test_no_blend_beats_the_optimum(names, total, floor):
    rng, listed = np.random.default_rng(0), ", ".join(names)
    room = total - floor * len(names)
    runs = floor + room * lattice(names)
    trials = pd.DataFrame(floor + room * rng.dirichlet([0.3] * len(names), 30_000), columns=list(names))
    for _ in range(6):
        fit = lk.rsm(f"y ~ 0 + FO({listed}) + TWI({listed})", runs.assign(y=rng.normal(size=len(runs))))
        values, top, bottom = fit.predict(trials), fit.optimize(), fit.optimize("min")
        assert bottom.predicted - 1e-9 <= values.min() <= values.max() <= top.predicted + 1e-9
        aimed = fit.optimize(aim := (top.predicted + 9 * bottom.predicted) / 10)
        assert aimed.predicted == pytest.approx(aim)
        joint = lk.desirability([lk.maximize(fit, -9, 9)])
        assert joint.predicted.item() == pytest.approx(top.predicted, abs=1e-6)
        for each in (top, bottom, aimed, joint):
            assert each.region == "simplex"
            assert each.point.sum() == pytest.approx(total)
            assert each.point.min() >= floor


def test_every_way_to_write_a_mixture_has_the_same_optimum(blends):
    best = lk.rsm(SCHEFFE, blends).optimize()
    with pytest.warns(lk.AliasWarning):
        whole = lk.rsm("y ~ SO(a, b, c)", blends)
    coded = lk.rsm(SCHEFFE, blends, coding={"a": (0, 1), "b": (0, 0.5)})
    for fit in (whole, coded, lk.rsm("y ~ SO(a, c)", blends), lk.rsm("y ~ SO(a, c)", blends.drop(columns="b"))):
        assert fit.optimize().predicted == pytest.approx(best.predicted)
        assert_allclose(fit.optimize().point[["a", "c"]], best.point[["a", "c"]])


def centroid(third, total=1):
    points = [*np.eye(3), *(1 - np.eye(3)) / 2, [1 / 3] * 3]
    runs = pd.DataFrame(np.array(points * 2), columns=list("abc"))
    noise = np.random.default_rng(0).normal(0, 0.2, len(runs))
    y = 100 + 10 * runs.a + 12 * runs.b + 8 * runs.c + 12 * runs.a * runs.b + noise
    return (total * runs.replace(1 / 3, third)).assign(y=y)


@pytest.mark.parametrize(("third", "total"), [(0.33, 1), (0.333, 100), (0.3333, 1), (0.34, 7.5)])
def test_rounded_shares_are_refused_with_a_step_that_gives_the_exact_table(third, total):
    data, exact = centroid(third, total), lk.rsm(SCHEFFE, centroid(1 / 3, total))
    with pytest.raises(lk.DataError, match="shares of a mixture") as refusal:
        lk.rsm(SCHEFFE, data)
    exec(str(refusal.value).partition("predict: ")[2], {"data": data})
    assert_allclose(lk.rsm(SCHEFFE, data).anova(), exact.anova(), rtol=1e-7)


@pytest.mark.filterwarnings("ignore::linkfit.AliasWarning")
def test_rounded_shares_are_refused_however_the_fit_is_reached():
    rounded = centroid(0.33)
    for ask in (
        lambda: lk.rsm("y ~ FO(a, b, c)", rounded),
        lambda: lk.rsm(SCHEFFE, rounded, coding={"a": (0, 1)}),
        lambda: lk.rsm(SCHEFFE, centroid(1 / 3)).update(data=rounded),
        lambda: lk.rsm("y ~ SO(a, b)", rounded).update(SCHEFFE),
    ):
        with pytest.raises(lk.DataError, match=r"sum to 0\.99, not 1"):
            ask()


def test_rounding_too_small_to_matter_passes():
    exact = lk.rsm(SCHEFFE, centroid(1 / 3)).anova()
    assert_allclose(lk.rsm(SCHEFFE, centroid(0.333333)).anova(), exact, rtol=2e-3)
    assert lk.rsm(SCHEFFE, centroid(0.33), subset="a != 0.33").nobs == 12


def test_held_shares_and_bounds_keep_the_total(blends):
    fit = lk.rsm(SCHEFFE, blends)
    for best in (fit.optimize(at={"b": 0.25}), lk.desirability([lk.maximize(fit, 0, 20)], at={"b": 0.25})):
        assert [best.point.b, best.point.sum()] == pytest.approx([0.25, 1])
    assert fit.optimize(bounds={"c": (0, 0.2)}).point.c == 0.2
    with pytest.raises(lk.LinkfitError, match="their total"):
        fit.optimize(at={"a": 0.7, "b": 0.7})


def test_a_process_factor_keeps_its_own_range(blends):
    runs = pd.concat([blends.assign(t=t, y=blends.y + t) for t in (-1, 1)], ignore_index=True)
    best = lk.rsm("y ~ 0 + FO(a, b, c, t) + TWI(a, b, c)", runs).optimize()
    assert_allclose(best.point, [*lk.rsm(SCHEFFE, blends).optimize().point, 1])


@pytest.mark.parametrize("robust", [False, True])
def test_measures_and_tests_are_those_of_the_model_with_an_intercept(blends, robust):
    fit = lk.rsm("y ~ 0 + z + FO(a, b, c) + TWI(a, b, c)", blends, weights="2 + z")
    same = lk.lm("y ~ z + FO(a, b) + TWI(a, b, c)", blends, weights="2 + z")
    if robust:
        fit, same = fit.robust(), same.robust()
    assert_allclose(fit.glance(), same.glance())
    assert [fit.r_squared, fit.adj_r_squared] == pytest.approx([same.r_squared, same.adj_r_squared])
    assert fit.global_test().p_value == pytest.approx(same.global_test().p_value)
    assert [line for line in fit.summary().measures if "Predicted" not in line] == same.summary().measures
    for kind in (1, 3):
        assert_allclose(fit.anova(kind).iloc[:4], same.anova(kind))
    single = same.update("y ~ z + FO(a, b) + a:b + a:c + b:c")
    assert_allclose(fit.anova(2).iloc[:6], single.anova(2))


def test_dropping_the_components_leaves_the_mean(blends):
    assert_allclose(lk.rsm("y ~ 0 + FO(a, b, c)", blends).drop1(), lk.lm("y ~ FO(a, b)", blends).drop1())


def test_canonical_analysis_keeps_the_total(blends):
    y = 5 - (blends.a - 0.2) ** 2 - 2 * (blends.b - 0.3) ** 2 + blends.z / 1e7
    found = lk.rsm(SCHEFFE, blends.assign(y=y)).canonical()
    assert (found.kind, found.inside, len(found.eigenvalues)) == ("maximum", True, 2)
    assert_allclose([*found.point, found.predicted], [0.2, 0.3, 0.5, 5], atol=1e-5)
    assert_allclose(found.eigenvectors.sum(), 0, atol=1e-12)
    assert lk.rsm("y ~ 0 + FO(a, b, c)", blends).direction.sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.steepest(),
        lambda fit: fit.canonical_path(),
        lambda fit: fit.stationary_region(),
        lambda fit: fit.optimize(region="sphere"),
        *(lambda fit, kind=kind: fit.plot(kind) for kind in ("surface", "path", "effect")),
    ],
)
def test_what_would_leave_the_simplex_is_refused(blends, ask):
    with pytest.raises(lk.LinkfitError, match="mixture"):
        ask(lk.rsm(SCHEFFE, blends))


def test_a_saved_mixture_stays_one(blends, tmp_path):
    fit, path = lk.rsm(SCHEFFE.replace("y", "log(y)"), blends), tmp_path / "fit.json"
    fit.save(path)
    assert (str(lk.load(path)), str(lk.load(path).optimize())) == (str(fit), str(fit.optimize()))
    # The first format has no more of a surface than this.
    saved = json.loads(path.read_text())["fit"]
    write_document(path, saved | {"surface": {key: saved["surface"][key] for key in ("anova", "radius")}})
    old = lk.load(path)
    assert str(old.optimize()) == str(fit.optimize())
    assert old.r_squared == pytest.approx(fit.r_squared)


def test_a_design_in_a_box_is_no_mixture_because_some_runs_sum_to_100():
    runs = lk.doe.fractional(dict.fromkeys("ABC", (0, 50)), generators="C = -AB", replicates=2, seed=1)
    fit = lk.rsm("y ~ A + B + C", runs.assign(y=runs.A + runs.B + runs.C + np.sin(runs.run)))
    assert_allclose(fit.effects().effect, 2 * fit.coef[1:])
    assert fit.optimize().region == "box"


@pytest.mark.filterwarnings("ignore::linkfit.AliasWarning")
def test_a_few_runs_on_a_diagonal_are_no_mixture():
    runs = {"A": [80, 85.1, 90] * 2, "B": [180, 175, 170] * 2, "y": [1, 3, 2, 2, 4, 2]}
    fit = lk.rsm("y ~ A + B", runs, coding={"A": (80, 90), "B": (170, 180)})
    assert_allclose(fit.fitted, lk.lm("y ~ A + B", runs).fitted)
