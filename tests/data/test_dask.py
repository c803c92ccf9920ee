import weakref

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import linkfit as lk

PARTITIONS = 40
ROWS = pd.DataFrame({"x": np.sin(np.arange(1000.0)), "y": np.cos(np.arange(1000.0) ** 2)})


class Reader:
    """Gives the partitions, and counts how often it is asked and how many are in memory at once."""

    def __init__(self):
        self.given = []
        self.most_alive = 0

    def __call__(self, at):
        partition = ROWS.iloc[25 * at : 25 * at + 25].copy()
        self.given.append(weakref.ref(partition))
        self.most_alive = max(self.most_alive, sum(each() is not None for each in self.given))
        return partition

    def frame(self):
        return dd.from_map(lambda at: self(at), range(PARTITIONS), meta=ROWS.iloc[:0])


@pytest.mark.parametrize(
    "derive", [lambda x: x, lambda x: x - x.mean(), lambda x: x.cumsum(), lambda x: x.shift(1), lambda x: x / x.std()]
)
def test_with_no_client_shared_work_is_not_done_for_each_partition(derive, same_fit):
    reader = Reader()
    frame = reader.frame()
    same_fit(lk.lm("y ~ d", frame.assign(d=derive(frame.x))), lk.lm("y ~ d", ROWS.assign(d=derive(ROWS.x))))
    assert len(reader.given) <= 3 * PARTITIONS


def test_with_no_client_a_frame_beyond_the_budget_is_never_held_whole():
    reader = Reader()
    frame = reader.frame()
    with lk.options(memory="2KB"), dask.config.set(scheduler="sync"):
        assert lk.lm("y ~ d", frame.assign(d=frame.x - frame.x.mean())).nobs == len(ROWS)
    assert len(reader.given) <= 2 * PARTITIONS
    assert reader.most_alive < PARTITIONS / 4


@pytest.mark.parametrize(
    "shuffle",
    [
        lambda d: d.shuffle("x"),
        lambda d: d.sort_values("x"),
        lambda d: d.shuffle("x", npartitions=6).repartition(npartitions=24),
        lambda d: d[["x"]].merge(d, on="x"),
        lambda d: (shuffled := d.shuffle("x")).assign(z=shuffled.x - shuffled.x.mean()).pipe(lambda e: e[e.z < 9]),
    ],
)
def test_with_no_client_a_shuffle_gives_each_row_once(shuffle, same_fit):
    reader = Reader()
    same_fit(lk.lm("y ~ x", shuffle(reader.frame())), lk.lm("y ~ x", ROWS))
    assert len(reader.given) <= 5 * PARTITIONS


@pytest.mark.parametrize("levels", [[2, 6, 10], ["10", "2", "6"], [0.5, 2.0, 10.0]])
def test_categories_that_each_partition_finds_are_sorted_as_in_pandas(levels):
    rows = ROWS[:90].assign(k=np.repeat(levels[::-1], 30))
    fit = lk.lm("y ~ k", dd.from_pandas(rows, npartitions=3).astype({"k": "category"}))
    pd.testing.assert_series_equal(fit.coef, lk.lm("y ~ k", rows.astype({"k": "category"})).coef)


def test_categories_in_parquet_keep_their_declared_order(tmp_path):
    rows = ROWS[:90].assign(dose=pd.Categorical(np.repeat(["high", "mid", "low"], 30), ["low", "mid", "high"]))
    dd.from_pandas(rows, npartitions=3).to_parquet(tmp_path)
    assert lk.lm("y ~ dose", dd.read_parquet(tmp_path)).coef.index[1:].tolist() == ["dose[mid]", "dose[high]"]
