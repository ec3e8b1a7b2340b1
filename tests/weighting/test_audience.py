import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dataworth.interactions.candidates import Catalogue
from dataworth.ranking.sparse import Matrix
from dataworth.weighting.audience import Audience

USERS, ITEMS = 9, 40


@given(st.integers(0, 999), st.booleans(), st.integers(1, 4))
def test_a_user_is_shown_open_items_of_their_groups_and_relevant_ones_but_none_seen(
    seed, dated, group_count
):
    rng = np.random.default_rng(seed)
    relevant, seen = rng.random((2, USERS, ITEMS)) < 0.15
    groups = rng.random((USERS, group_count)) < 0.4
    periods = np.sort(rng.integers(10, size=(USERS, 2))).astype(float)
    opens, closes = np.sort(rng.integers(10, size=(2, ITEMS)), axis=0).astype(float)
    if not dated:
        opens[:], closes[:], periods[:] = -np.inf, np.inf, np.nan
    items = Catalogue(opens, closes, rng.integers(group_count, size=ITEMS), np.ones(ITEMS))
    history = Matrix((USERS, 1))
    audience = Audience(
        np.arange(USERS), history, Matrix(relevant), Matrix(seen), periods, Matrix(groups), items
    )
    scores = rng.normal(size=(USERS, ITEMS)).astype("f4")
    masked = scores.copy()
    audience.mask(0, masked[:4])
    audience.mask(4, masked[4:])

    is_closed = (opens > periods[:, 1:]) | (closes < periods[:, :1])
    in_group = groups[:, items.groups] | ~groups.any(axis=1, keepdims=True)
    shown = ((in_group & ~is_closed) | relevant) & ~seen
    np.testing.assert_array_equal(masked, np.where(shown, scores, -np.inf))
