import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from dataworth.interactions.candidates import Catalogue
from dataworth.interactions.examples import ordered_rows, with_negatives

ITEMS = 60


def rated_columns(random, count=400):
    rows = (
        pd.DataFrame(
            {
                key: random.integers(high, size=count)
                for key, high in [("user", 25), ("item", ITEMS), ("context", 3)]
            }
        )
        .drop_duplicates()
        .astype("i4")
    )
    pair = rows["user"] * ITEMS + rows["item"]
    return rows.assign(
        label=True,
        rating=1.0,
        time=random.uniform(0, 100, len(rows)),
        split=(pair % 3).astype("i1"),
    )


def examples_of(rows, catalogue):
    rated = ordered_rows({name: rows[name].to_numpy() for name in rows}, ITEMS, seed=1)
    examples = with_negatives(rated, catalogue, seed=1)
    at = examples.rows
    columns = {
        "user": rated.user_indices[rated.users[at]],
        "item": examples.items,
        "partner": rated.items[at],
    }
    columns |= {"sampled": examples.sampled, "time": rated.times[at], "split": rated.splits[at]}
    return pd.DataFrame(columns, index=examples.ids)


def random_catalogue(random):
    opens = random.uniform(0, 60, ITEMS)
    weights = random.integers(1, random.choice([2, 9]), size=ITEMS)
    return Catalogue(
        opens, opens + random.uniform(10, 90, ITEMS), random.integers(2, size=ITEMS), weights
    )


@given(st.integers(0, 2**32))
def test_negatives_are_unrated_candidates_and_live_in_one_split(seed):
    random = np.random.default_rng(seed)
    rows, catalogue = rated_columns(random), random_catalogue(random)
    examples = examples_of(rows, catalogue)
    negatives = examples[examples["sampled"]]
    assert len(negatives) > len(rows) / 2
    assert negatives.merge(rows, on=["user", "item"]).empty
    assert all(catalogue.candidates(n.time, n.partner)[n.item] for n in negatives.itertuples())
    assert examples.groupby(["user", "item"])["split"].nunique().max() == 1
    assert examples.index.is_unique


def test_examples_do_not_depend_on_row_order_or_on_who_shares_the_shard():
    random = np.random.default_rng(0)
    rows, catalogue = rated_columns(random), random_catalogue(random)
    shuffled = rows.sample(frac=1, random_state=0)
    shards = [examples_of(part, catalogue) for _, part in shuffled.groupby(shuffled["user"] % 4)]
    pd.testing.assert_frame_equal(pd.concat(shards).sort_index(), examples_of(rows, catalogue))


def test_draws_follow_the_weights():
    users, zeros = np.arange(30_000), np.zeros(30_000)
    for weights in (np.ones(4, int), np.array([5, 1, 2, 7])):
        catalogue = Catalogue(np.zeros(4), np.full(4, np.inf), np.zeros(4, int), weights)
        drawn = catalogue.draw_negatives(users, zeros.astype("i4"), zeros, seed=0)
        expected = np.append(0, weights[1:] / weights[1:].sum())
        np.testing.assert_allclose(np.bincount(drawn) / len(drawn), expected, atol=0.01)


def test_a_user_who_rated_everything_gets_no_negative():
    catalogue = Catalogue(np.zeros(3), np.full(3, np.inf), np.zeros(3, int), np.ones(3, int))
    drawn = catalogue.draw_negatives(np.zeros(3, int), np.arange(3, dtype="i4"), np.zeros(3), 0)
    assert drawn.tolist() == [-1, -1, -1]
