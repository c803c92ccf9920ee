import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import linkfit as lk
from linkfit import doe

FACTORS = {"Time": (80, 90), "Feed rate": (0.3, 0.6)}


def test_runs_are_shuffled_within_blocks_by_the_seed():
    sheet, standard = doe.ccd(FACTORS, seed=1), doe.ccd(FACTORS, randomize=False)
    assert list(sheet) == ["run", "std_order", "Block", *FACTORS, "Time_coded", "Feed rate_coded"]
    assert sheet.run.tolist() == standard.std_order.tolist() == list(range(1, 15))
    assert sheet.Block.tolist() == ["B1"] * 7 + ["B2"] * 7
    assert_frame_equal(sheet.sort_values("std_order", ignore_index=True).iloc[:, 1:], standard.iloc[:, 1:])
    assert sheet.equals(doe.ccd(FACTORS, seed=1))
    assert not sheet.equals(doe.ccd(FACTORS, seed=2))
    assert_allclose(sheet.Time, 85 + 5 * sheet.Time_coded, atol=0.05)
    assert {0.3, 0.45, 0.6} < set(sheet["Feed rate"])


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_filled_file_can_be_extended_and_evaluated(tmp_path, suffix):
    path, sheet = tmp_path / f"runs.{suffix}", doe.factorial(FACTORS, center=2, seed=1)
    doe.save(sheet, path, responses="y")
    assert doe.augment(path, seed=1).y.isna().all()
    filled = sheet.assign(y=np.arange(6.0), note="fine")
    with pytest.raises(lk.DataError, match="may hold results"):
        doe.save(filled, path)
    doe.save(filled, path, overwrite=True)
    second = doe.augment(path, seed=1)
    assert_allclose(second.y, [*range(6), *[np.nan] * 7])
    assert second.run.tolist() == sorted(second.std_order) == list(range(1, 14))
    assert_frame_equal(second.drop(columns=["y", "note"]), doe.augment(sheet, seed=1), check_dtype=False)
    doe.save(second, path, overwrite=True)
    assert_frame_equal(doe.evaluate(path).measures, doe.evaluate(second).measures)
    assert doe.aliases(path).resolution == np.inf


def test_each_extension_is_a_new_block():
    sheet = doe.augment(doe.fold_over(doe.fractional(3, runs=4, seed=1), seed=1), seed=1)
    assert sheet.Block.unique().tolist() == ["B1", "B2", "B3"]


@pytest.mark.parametrize(
    "factors",
    [0, 2.5, True, ["a"], {}, {"a": (2, 1)}, {"run": (0, 1)}, {"a_coded": (0, 1)}, {"a": (0, 1), "A": (0, 1)}],
)
def test_unusable_factors(factors):
    with pytest.raises(lk.LinkfitError):
        doe.factorial(factors)


def test_a_plain_table_is_augmented_once_it_has_the_columns_that_its_refusal_asks_for():
    runs = pd.DataFrame({"a": [5, 7, 5, 7], "b": [20, 20, 30, 30]})
    with pytest.raises(lk.DataError, match="Add such a column for each factor, with -1 at its low"):
        doe.augment(runs)
    added = doe.augment(runs.assign(a_coded=[-1, 1, -1, 1], b_coded=[-1, -1, 1, 1]), alpha="face")[4:]
    assert set(zip(added.a, added.b, strict=True)) == {(5, 25), (7, 25), (6, 20), (6, 30), (6, 25)}


def test_unusable_sheets():
    sheet = doe.factorial(FACTORS, seed=1)
    with pytest.raises(lk.DataError, match="not a run sheet"):
        doe.augment(sheet[list(FACTORS)])
    with pytest.raises(lk.DataError, match="Time has no number in row 1"):
        doe.augment(sheet.assign(Time=[80, None, 90, 90]))


def test_settings_are_rounded_but_low_centre_and_high():
    factors = {"Time": (80, 90), "Dose": (1.2345, 2.3456)}
    sheet = doe.ccd(factors, seed=1)
    assert set(sheet.Time) == {77.9, 80, 85, 90, 92.1}
    assert set(sheet.Dose) == {1, 1.2345, 1.79005, 2.3456, 2.58}
    assert doe.ccd(factors, step=0).Time.max() == pytest.approx(85 + 50**0.5)
    assert doe.evaluate(sheet).measures.loc["design", ["rotatable", "orthogonal_blocks"]].all()


def test_the_default_step_keeps_close_settings_apart():
    assert doe.factorial({"a": (0, 1)}, levels=300).a.nunique() == 300


def test_a_coarse_step_shows_in_the_coded_column():
    sheet = doe.ccd(FACTORS, step={"Time": 3}, seed=1)
    assert set(sheet.Time) == {78, 80, 85, 90, 93}
    assert_allclose(sheet.Time, 85 + 5 * sheet.Time_coded)
    assert not doe.evaluate(sheet).measures.rotatable.item()
    with pytest.raises(lk.LinkfitError, match="too coarse"):
        doe.ccd(FACTORS, step={"Time": 10})


def test_the_remedies_for_a_negative_axial_run_work():
    factors = {"Dose": (1, 11), "Temp": (-5, 5)}
    with pytest.warns(lk.DataWarning, match=r"Dose to -1.1.*inscribed=True.*at most 1\.2\."):
        doe.ccd(factors)
    assert [doe.ccd(factors, **remedy).Dose.min() for remedy in ({"inscribed": True}, {"alpha": 1.2})] == [1, 0]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("drift", [0, 0.7])
def test_the_coding_survives_the_settings_that_were_reached(tmp_path, suffix, drift):
    sheet, rng = doe.factorial(FACTORS, center=3, seed=1), np.random.default_rng(1)
    sheet["Time"] += drift + rng.uniform(-0.4, 0.4, 7)
    sheet["y"] = 3 * (sheet.Time - 85) / 5 + rng.normal(0, 1e-6, 7)
    doe.save(sheet[1:], path := tmp_path / f"runs.{suffix}")
    fit = lk.rsm("y ~ FO(Time, `Feed rate`)", path)
    assert fit.coding == FACTORS
    assert_allclose(fit.coef, [0, 3, 0], atol=1e-5)
    assert set(doe.augment(path, alpha="face").Time[6:]) == {80, 85, 90}


def test_a_sheet_that_states_no_coding_shows_it_in_its_rows():
    sheet = doe.factorial(FACTORS, center=2, seed=1)
    assert_frame_equal(doe.augment(pd.DataFrame(dict(sheet.items())), seed=1), doe.augment(sheet, seed=1))


def test_settings_far_from_the_plan():
    sheet = doe.factorial(FACTORS, center=2, randomize=False).assign(y=np.sin(range(6)))
    with pytest.warns(lk.DataWarning, match="In 1 of the rows"):
        assert lk.rsm("y ~ FO(Time)", sheet.assign(Time=[8, 90, 80, 90, 85, 85])).coding == {"Time": (80, 90)}
    assert lk.rsm("y ~ FO(Time)", sheet.assign(Time=sheet.Time * 60)).coding == {"Time": (4800, 5400)}
    with pytest.raises(lk.DataError, match="Restore or remove"):
        doe.augment(sheet.assign(factor_coding="{"))


@pytest.mark.parametrize("seed", range(10))
def test_without_its_statement_a_sheet_of_reached_settings_gives_the_planned_coding(seed, tmp_path):
    planned = {"Time": (80, 90), "Dose": (0.2, 0.3)}
    sheet, random = doe.ccd(planned, seed=seed), np.random.default_rng(seed)
    for name, (low, high) in planned.items():
        sheet[name] += random.normal(0, 0.02 * (high - low), len(sheet))
    sheet.assign(y=random.normal(size=len(sheet))).to_csv(tmp_path / "runs.csv")
    assert lk.rsm("y ~ SO(Time, Dose)", tmp_path / "runs.csv").coding == planned


def test_new_units_replace_the_stated_coding_also_where_low_is_zero():
    sheet = doe.factorial({"T": (0, 10), "U": (1, 2)}, seed=1)
    assert set(doe.augment(sheet.assign(T=sheet["T"] * 60), alpha="face")["T"]) == {0, 300, 600}
