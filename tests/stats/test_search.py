import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upliftbench.stats.search import MARGIN, Search, chance_of_catching, is_shown_among

LOSSES = st.floats(-1, 1)


@given(st.lists(st.tuples(st.integers(0, 2), LOSSES), max_size=30), LOSSES, LOSSES)
def test_no_stake_gains_on_average_where_the_loss_is_the_margin(history, one, other):
    """This is all that the error rate rests on."""
    low, high = min(one, other, MARGIN - 0.01), max(one, other, MARGIN + 0.01)
    share_of_high = (MARGIN - low) / (high - low)

    def wealth_after(loss):
        search = Search([1, 3, 1])
        for task, earlier in history:
            search.observe(task, earlier)
        task, stake = search.choose(4)[0]
        search.settle(task, loss, stake)
        return np.exp(search.log_wealth)

    expected = share_of_high * wealth_after(high) + (1 - share_of_high) * wealth_after(low)
    assert expected == pytest.approx(1)


def test_a_batch_goes_to_a_suspect_and_is_spread_at_no_stake_while_there_is_none():
    search = Search([1] * 24)
    for task in range(24):
        search.observe(task, 0)
    assert search.choose(4) == [(task, 0) for task in range(4)]
    assert search.choose(4, only_suspects=True) == []
    for _ in range(2):
        search.observe(7, 1)
    assert {task for task, _ in search.choose(4)} == {7}


def test_a_hint_sets_the_order_and_makes_no_suspect():
    search = Search([1, 1, 4])
    assert (search.choose(1)[0][0], search.suspects()) == (2, [])


def test_finished_trials_need_more_to_show_a_break_among_more_tasks():
    assert is_shown_among(1, [1] * 10) and not is_shown_among(100, [1] * 10)


def test_a_larger_budget_or_fall_is_caught_more_often():
    noise = Search([1] * 24).noise()
    small = chance_of_catching(noise, 0.8, 0.3, 20)
    assert small < chance_of_catching(noise, 0.8, 0.3, 100) < chance_of_catching(noise, 1, 0, 100)
