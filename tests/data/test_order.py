import pytest

from linkfit.data.order import natural_order


@pytest.mark.parametrize(
    "natural",
    [
        ["0-39", "40-79", "80-119", "120+"],
        ["<25", "25-29", "30-35", ">35"],
        ["<1l", "1-1.5l", "1.5-2l", ">2l"],
        ["Under 5", "5 - 9", "10 - 14", "Over 14", "Unknown"],
        ["(-Inf,-5]", "(-5,0]", "(0,5]", "(5,100]", "(100,200]", "(200,Inf]"],
        ["$500-$999", "$1,000-$9,999", "$10,000+"],
        ["-10", "-2", "0.25", "0.5", "3"],
        ["A1", "A2", "A10", "B1"],
        ["2020-9", "2020-10", "2021-1"],
        ["a", "b", "c"],
    ],
)
def test_levels_that_were_sorted_as_text_come_in_order_of_size(natural):
    levels = sorted(natural)
    assert [levels[at] for at in natural_order(levels)] == natural


def test_a_chosen_reference_takes_its_place_among_the_bands():
    assert natural_order(["40-79", "0-39", "120+"]) == [1, 0, 2]


@pytest.mark.parametrize(
    "levels", [["low", "medium", "high"], ["c", "a", "b"], ["30", "20", "10"], ["x"], [], ["", "1"]]
)
def test_an_order_that_was_chosen_stays(levels):
    assert natural_order(levels) == list(range(len(levels)))
