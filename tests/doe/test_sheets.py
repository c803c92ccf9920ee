import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import linkfit as lk
from linkfit import doe

FACTORS = {"Time": (80, 90), "Feed rate": (0.1, 0.5)}


def test_runs_are_shuffled_within_blocks_by_the_seed():
    sheet, standard = doe.ccd(FACTORS, seed=1), doe.ccd(FACTORS, randomize=False)
    assert list(sheet) == ["run", "std_order", "Block", *FACTORS, "Time_coded", "Feed rate_coded"]
    assert sheet.run.tolist() == standard.std_order.tolist() == list(range(1, 15))
    assert sheet.Block.tolist() == ["B1"] * 7 + ["B2"] * 7
    assert_frame_equal(sheet.sort_values("std_order", ignore_index=True).iloc[:, 1:], standard.iloc[:, 1:])
    assert sheet.equals(doe.ccd(FACTORS, seed=1))
    assert not sheet.equals(doe.ccd(FACTORS, seed=2))
    assert_allclose(sheet.Time, 85 + 5 * sheet.Time_coded)
    assert {0.1, 0.3, 0.5} < set(sheet["Feed rate"])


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
    assert_frame_equal(second.iloc[:, :7], doe.augment(sheet, seed=1), check_dtype=False)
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


def test_unusable_sheets():
    sheet = doe.factorial(FACTORS, seed=1)
    with pytest.raises(lk.DataError, match="not a run sheet"):
        doe.augment(sheet[list(FACTORS)])
    with pytest.raises(lk.DataError, match="Time has no number in row 1"):
        doe.augment(sheet.assign(Time=[80, None, 90, 90]))
