import numpy as np
import pandas as pd
import pytest

import linkfit as lk


@pytest.fixture
def days():
    """A response that is the day of the month, but for errors that are orthogonal to it."""
    return pd.DataFrame({"day": pd.date_range("2024-01-01", periods=16), "y": np.arange(1, 17) + [1, -1, -1, 1] * 4})


def test_dates_predict_from_dates_files_and_iso_text(days, tmp_path):
    fit, new = lk.lm("y ~ day", days), pd.DataFrame({"day": ["2024-01-09"]})
    new.to_csv(path := tmp_path / "new.csv", index=False)
    assert fit.predict(path)[0] == pytest.approx(9)
    assert fit.predict(new.apply(pd.to_datetime))[0] == pytest.approx(9)
    assert fit.predict(new)[0] == pytest.approx(9)
    assert fit.predict({"day": ["2024-01-09", None]}).isna().tolist() == [False, True]
    with pytest.raises(lk.DataError, match="holds dates"):
        fit.predict({"day": ["9 January"]})


def test_a_file_without_offsets_is_not_taken_for_utc(days, tmp_path):
    fit = lk.lm("y ~ day", days.assign(day=days.day.dt.tz_localize("Asia/Tokyo")))
    (path := tmp_path / "new.csv").write_text("day\n2024-01-09 00:00\n")
    with pytest.raises(lk.DataError, match="time zone Asia/Tokyo"):
        fit.predict(path)
    path.write_text("day\n2024-01-09 00:00+09:00\n")
    assert [fit.predict(path)[0], fit.predict(lk.read(path))[0]] == pytest.approx([9, 9])


def test_a_frame_read_from_parquet_keeps_its_zone(days, tmp_path):
    zoned = days.assign(day=days.day.dt.tz_localize("Asia/Tokyo"))
    zoned.to_parquet(path := tmp_path / "a.parquet")
    pd.testing.assert_frame_equal(lk.read(path), zoned)


def test_many_dates_as_text_warn_unless_a_factor_is_meant(days):
    text = pd.concat([days, days.assign(y=0)]).astype({"day": str})
    with pytest.warns(lk.LinkfitWarning, match="dates stored as text"):
        lk.lm("y ~ day", text)
    assert len(lk.lm("y ~ factor(day)", text).coef) == 16
    assert len(lk.lm("y ~ day", text[text.day < "2024-01-04"]).coef) == 3
