import math

import numpy as np
import pytest

from dataworth.factorization.merging import Change, merge
from dataworth.factorization.settings import best_epoch, has_diverged, rate_share, search
from dataworth.study.valuation import ModelSettings


def shares_for(loss_after, **settings):
    losses, shares = [], []
    while (share := rate_share(losses, ModelSettings(**settings))) is not None:
        shares.append(share)
        losses.append(loss_after(len(losses)))
    return shares


def test_the_rate_holds_until_the_loss_stalls_and_then_cools():
    shares = shares_for(lambda epoch: max(0.5, 0.7 - 0.02 * epoch))
    assert shares == pytest.approx([1] * 14 + [0.55**step for step in range(1, 7)])


def test_a_short_stall_does_not_stop_training():
    curve = [0.7, *[0.5] * 9, 0.45, 0.46, 0.47, 0.4]
    assert len(shares_for(lambda epoch: curve[min(epoch, 13)])) == 17 + 6


@pytest.mark.parametrize("limit", [1, 2, 7, 30])
def test_the_epoch_limit_holds(limit):
    assert len(shares_for(lambda epoch: 0.9**epoch, max_epochs=limit)) == limit


def test_divergence_stops_at_once_and_is_recognised():
    assert len(shares_for(lambda epoch: math.nan if epoch else 0.7)) == 2
    assert has_diverged([0.7, 0.6, math.nan]) and has_diverged([0.7, 9.0, 5.0])
    assert not has_diverged([0.7, 0.71, 0.72])
    assert best_epoch([0.1, 0.6, 0.5, math.nan]) == 2


@pytest.mark.parametrize("has_side_features", [True, False])
def test_every_search_spends_the_same_budget_and_finds_a_near_optimum(has_side_features):
    tried, optimum = [], (-1 * has_side_features, 1, 0)

    def loss(point):
        tried.append(point)
        return math.dist(point, optimum)

    assert search(loss, (0, 0, 0), 8, has_side_features) == optimum
    assert len(set(tried)) == len(tried) == 8


def test_merging_adds_rare_rows_averages_hot_ones_and_keeps_a_lone_shard_exact():
    start = np.ones((4, 3), "f4")
    first = Change(np.array([0, 1, 2]), np.array([1e-4, 1e4, 5.0]), np.full((3, 3), 2, "f4"))
    second = Change(np.array([0, 1]), np.array([1e-4, 1e4]), np.full((2, 3), 4, "f4"))
    moved = merge(start, [first, second]) - start
    np.testing.assert_allclose(moved, np.repeat([[6], [3], [2], [0]], 3, axis=1), rtol=1e-4)
