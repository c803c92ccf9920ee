import pytest

from linkfit.data.files import open_file, read
from linkfit.errors import DataWarning

ROWS = "g;y;x\na;1,5;10\nb;2;20\nc;4;60\n"


@pytest.mark.parametrize(
    "foot", ["Total;7,5;90", "\nSum:;7,5;30", "Grand total;7,51;", "Total;;", "Razem;7,5;90", ";7,5;", "Total;;90\n;;"]
)
def test_a_row_whose_numbers_are_the_sums_is_left_out(saved, foot):
    path = saved(ROWS + foot)
    with pytest.warns(DataWarning, match="Left out line"):
        assert read(path).to_dict("list") == {"g": ["a", "b", "c"], "y": [1.5, 2, 4], "x": [10, 20, 60]}
    with pytest.warns(DataWarning, match="Left out line"):
        assert open_file(path).fetch(["g"])[0].levels == ("a", "b", "c")


@pytest.mark.parametrize("label", ["total", "Average"])
def test_a_level_that_only_sounds_like_a_summary_is_kept(saved, label):
    with pytest.warns(DataWarning, match="line 5 .* as data"):
        assert read(saved(f"{ROWS}{label};3;20"))["y"].tolist() == [1.5, 2, 4, 3]


@pytest.mark.parametrize("foot", ["d;7,5;91", "d;7,5;", "a;7,5;90", "Total;1;1\nTotal;8,5;91"])
def test_a_coincidence_is_no_total(saved, foot):
    assert len(read(saved(ROWS + foot))) == 4 + foot.count("\n")


def test_a_total_is_found_above_other_summaries(saved):
    with pytest.warns(DataWarning) as caught:
        assert read(saved(ROWS + "Total;7,5;90\nMean;2,5;30"))["g"].tolist() == ["a", "b", "c", "Mean"]
    assert [str(each.message)[:15] for each in caught] == ["Left out line 5", "Read line 6 of "]
