"""Sweeps give the same result in the same order, however they are run."""

import operator
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linkfit as lk
from linkfit.parallel.spread import Absent, Lazy, Local, NoRows, Streamed, add
from linkfit.parallel.threads import fold, ordered_map


def spreads(pieces):
    return Local(pieces), Local([Lazy(lambda piece=piece: piece) for piece in pieces]), Streamed(lambda: iter(pieces))


@given(st.lists(st.floats(-1e18, 1e18), min_size=1, max_size=12), st.integers(1, 4))
def test_summaries_are_added_in_order(pieces, threads):
    total = pieces[0]
    for piece in pieces[1:]:
        total += piece
    with lk.options(threads=threads):
        for spread in spreads(pieces):
            assert spread.sum(lambda piece: (piece, 1)) == (total, len(pieces))
            assert list(spread.view(abs).each(str)) == [str(abs(piece)) for piece in pieces]


def test_a_late_first_piece_still_comes_first():
    second_done = threading.Event()

    def work(piece):
        assert second_done.wait(30) if piece == 0 else second_done.set() is None
        return piece

    with lk.options(threads=2):
        assert list(ordered_map(work, [0, 1, 2])) == [0, 1, 2]


def test_none_adds_nothing():
    assert add((1, None, None), (2, 5, None)) == (3, 5, None)


def test_a_lazy_piece_is_made_anew_in_each_sweep_and_not_by_a_change():
    made = []
    doubled = Local([Lazy(lambda: made.append(1) or 3), 4]).map(lambda piece: 2 * piece)
    assert not made
    assert (doubled.sum(int), doubled.sum(int), len(made)) == (14, 14, 2)


def test_a_stream_is_not_read_far_ahead():
    read = []
    with lk.options(threads=2):
        assert next(Streamed(lambda: (read.append(at) or at for at in range(1000))).each(int)) == 0
    assert len(read) < 10


def test_an_error_in_a_piece_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Local([1, 0, 2]).sum(lambda piece: 1 / piece)


def test_a_sweep_within_a_sweep_does_not_wait_for_a_thread():
    with lk.options(threads=1):
        assert Local([1, 2]).sum(lambda piece: Local([10, 20]).sum(lambda inner: inner * piece)) == 90


def test_overflow_in_a_task_is_quiet():
    assert Local([1e3, 1.0]).sum(np.exp) == np.inf


def test_absent_pieces_ask_for_the_data():
    with pytest.raises(NoRows, match="data="):
        Absent().sum(len)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_fold_adds_in_order_and_raises_the_first_error(threads):
    def spell(item):
        time.sleep(0.001 * (item % 3))
        if item in (41, 42):
            raise ValueError(item)
        return f"{item},"

    with lk.options(threads=threads):
        assert fold(spell, range(40), operator.add, "") == "".join(f"{item}," for item in range(40))
        with pytest.raises(ValueError, match="41"):
            fold(spell, range(60), operator.add, "")


def test_a_stalled_item_keeps_few_later_results_waiting():
    started = []

    def note(item):
        started.append(item)
        if item == 0:
            time.sleep(0.1)
            return len(started)
        return 0

    with lk.options(threads=2):
        assert fold(note, range(500), operator.add, 0) <= 12
