import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances

from dataworth.features import comparisons
from dataworth.features.comparisons import FRIEND_COUNTS, KILOMETRES, Lists, grouped

seeds = st.integers(0, 2**32)


def random_sets(random, keys, values):
    member = random.random((keys, values)) < random.uniform(0.05, 0.5)
    return member, grouped(*np.nonzero(member), keys)


@given(seeds)
def test_same_tells_no_data_from_no_overlap_from_overlap(seed):
    random = np.random.default_rng(seed)
    (left, left_lists), (right, right_lists) = random_sets(random, 8, 5), random_sets(random, 9, 5)
    a, b = random.integers(8, size=50, dtype="i4"), random.integers(9, size=50, dtype="i4")
    expected = (left[a].any(1) & right[b].any(1)) * (1 + (left[a] & right[b]).any(1))
    assert comparisons.same_codes(left_lists, a, right_lists, b).tolist() == expected.tolist()


@given(seeds)
def test_distance_bands_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    points = random.uniform([-60, -180], [60, 180]) + random.normal(
        size=(30, 2)
    ) * 10 ** random.uniform(-3, 1, (30, 1))
    kilometres = 6371 * haversine_distances(np.radians(points)).ravel()
    expected = np.searchsorted(KILOMETRES, kilometres, side="right").reshape(30, 30)
    points[0] = np.nan
    expected[0], expected[:, 0] = 0, 0
    vectors, (a, b) = comparisons.unit_vectors(*points.T), np.indices((30, 30), "i4").reshape(2, -1)
    assert comparisons.distance_codes(vectors, a, vectors, b).tolist() == expected.ravel().tolist()


@given(seeds)
def test_friends_count_only_earlier_likes(seed):
    random = np.random.default_rng(seed)
    (follows, friends), (liked, likes) = random_sets(random, 6, 12), random_sets(random, 12, 7)
    when = random.random(liked.shape)
    users, items = (
        np.sort(random.integers(6, size=60, dtype="i4")),
        random.integers(7, size=60, dtype="i4"),
    )
    times = random.random(60)
    counts = (follows[users] & liked[:, items].T & (times[:, None] > when[:, items].T)).sum(1)
    expected = follows[users].any(1) * np.searchsorted(FRIEND_COUNTS, counts, side="right")
    codes = comparisons.friend_codes(users, items, times, friends, Lists(*likes), when[liked], 7)
    assert codes.tolist() == expected.tolist()
