import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet

from dataworth.compiled import kernel, mix, uniform
from dataworth.ranking.sparse import Matrix, lengths
from dataworth.similarity import histories as histories_module
from dataworth.similarity import slim
from dataworth.similarity.cooccurrence import Knn, Walk
from dataworth.similarity.histories import Histories
from dataworth.similarity.slim import SlimBpr, SlimNet
from dataworth.similarity.teachers import assembled, similarities, teacher_rows, tune_teachers

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
COUNTING = [
    *(Knn(m, s) for m in ("cosine", "jaccard", "pearson", "adjusted_cosine") for s in (0.0, 3.0)),
    *(Walk(alpha, beta) for alpha in (0.5, 1.0) for beta in (0.0, 0.6)),
]


def random_ratings(seed, users=40, items=25, density=0.3):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 6, (users, items)) * (rng.random((users, items)) < density) * 1.0


def histories_of(ratings):
    return Histories.of(Matrix((ratings >= 3).astype(np.float32)), Matrix(ratings))


def divide(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def dense_similarity(ratings, teacher):
    liked, rated = (ratings >= 3) * 1.0, ratings > 0
    if isinstance(teacher, Walk):
        to_user = divide(liked.T, liked.sum(0)[:, None]) ** teacher.alpha
        to_item = divide(liked, liked.sum(1)[:, None]) ** teacher.alpha
        full = divide(to_user @ to_item, liked.sum(0) ** teacher.beta)
    elif teacher.measure == "jaccard":
        either = (liked[:, :, None] + liked[:, None, :] > 0).sum(0)
        full = divide(liked.T @ liked, either + teacher.shrink)
    else:
        values = liked
        if teacher.measure != "cosine":
            axis = 0 if teacher.measure == "pearson" else 1
            means = divide(ratings.sum(axis, keepdims=True), rated.sum(axis, keepdims=True))
            values = (ratings - means) * rated
        norms = np.linalg.norm(values, axis=0)
        full = divide(values.T @ values, np.outer(norms, norms) + teacher.shrink)
    np.fill_diagonal(full, 0)
    return np.maximum(full, 0)


def in_blocks(histories, teachers, count, k):
    """As on Spark: totals summed over shards of users, and each block given only its users."""
    users, items = histories.liked.shape
    first, second = (histories.rows(half) for half in np.array_split(np.arange(users), 2))
    totals, blocks = first.totals() + second.totals(), []
    for block in np.array_split(np.arange(items), count):
        mask = np.isin(np.arange(items), block) | isinstance(teachers[0], SlimNet)
        given = Histories.joined([first.touching(mask), second.touching(mask)])
        blocks.append(teacher_rows(given, totals, block, teachers, 0, k))
    return [assembled(*pair) for pair in zip(teachers, zip(*blocks, strict=True), strict=True)]


@quick
@given(st.integers(0, 9999), st.floats(0.03, 0.6), st.integers(1, 7), st.integers(1, 30))
def test_each_similarity_matches_numpy_whatever_the_block_count(seed, density, blocks, k):
    ratings = random_ratings(seed, density=density)
    split, whole = (in_blocks(histories_of(ratings), COUNTING, n, k) for n in (blocks, 1))
    for teacher, matrix, unsplit in zip(COUNTING, split, whole, strict=True):
        expected, found = dense_similarity(ratings, teacher), matrix.toarray()
        np.testing.assert_allclose(found, expected * (found > 0), atol=1e-5, err_msg=str(teacher))
        best = np.sort(expected)[:, ::-1][:, :k]
        np.testing.assert_allclose(np.sort(found)[:, ::-1][:, :k], best, atol=1e-5)
        assert lengths(matrix).max() <= k
        np.testing.assert_array_equal(found, unsplit.toarray())


@pytest.mark.parametrize(("seed", "blocks", "l1", "l2"), [(0, 1, 0.5, 2.0), (1, 4, 2.0, 20.0)])
def test_slim_matches_scikit_learn(seed, blocks, l1, l2, monkeypatch):
    monkeypatch.setattr(slim, "_GRAM_BYTES", 10_000)
    ratings = random_ratings(seed, users=80)
    (found,) = in_blocks(histories_of(ratings), [SlimNet(l1, l2, 1e-7)], blocks, k=25)
    liked = (ratings >= 3) * 1.0
    oracle = ElasticNet(
        (l1 + l2) / len(liked),
        l1_ratio=l1 / (l1 + l2),
        positive=True,
        fit_intercept=False,
        tol=1e-9,
    )
    others = 1 - np.eye(25)
    expected = [oracle.fit(liked * others[item], liked[:, item]).coef_.copy() for item in range(25)]
    assert found.nnz > 25
    np.testing.assert_allclose(found.toarray().T, expected, atol=1e-5)


@kernel
def draw(seed, epoch, user, item):
    return uniform(mix(mix(seed, epoch), user), item)


def test_slim_bpr_matches_numpy_on_the_same_draws():
    ratings, teacher = random_ratings(2), SlimBpr(rate=0.1, l2=0.05, epochs=3)
    liked = ratings >= 3
    allowed = dense_similarity(ratings, Knn()) > 0
    pool, weights = np.flatnonzero(liked.any(0)), np.zeros((25, 25))
    for epoch in range(teacher.epochs):
        for user, item in zip(*np.nonzero(liked), strict=True):
            other = pool[int(draw(7, epoch, user, item) * len(pool))]
            if not liked[user, other]:
                push = 1 / (1 + np.exp((weights[item] - weights[other]) @ liked[user]))
                for target, sign in ((item, 1), (other, -1)):
                    step = teacher.rate * (sign * push - teacher.l2 * weights[target])
                    weights[target] += step * liked[user] * allowed[target]
    (found,) = similarities(histories_of(ratings), [teacher], seed=7)
    assert found.nnz > 25
    np.testing.assert_allclose(found.toarray().T, np.maximum(weights, 0), atol=1e-5)


def test_a_huge_history_is_sampled_down_alike_in_any_shard(monkeypatch):
    monkeypatch.setattr(histories_module, "MAX_HISTORY", 5)
    histories, wanted = histories_of(random_ratings(3, density=0.6)), np.arange(25) % 4 > 0
    capped = histories.on(wanted, seed=0).liked
    np.testing.assert_array_equal(lengths(capped), np.minimum(histories.liked @ wanted, 5))
    assert wanted[capped.indices].all()
    assert (histories.rows(np.arange(10, 20)).on(wanted, 0).liked != capped[10:20]).nnz == 0


def test_tuning_finds_the_measure_that_predicts_held_out_likes():
    """Ratings are noise here, so only who liked what can predict."""
    rng = np.random.default_rng(0)
    taste = np.arange(300)[:, None] % 6 == np.arange(120) % 6
    liked = rng.random(taste.shape) < np.where(taste, 0.5, 0.01)
    noise = Matrix(random_ratings(0, 300, 120))
    tuned = tune_teachers(Histories.of(Matrix(liked.astype(np.float32)), noise), ["knn"], 0)
    assert tuned["knn"].measure in ("cosine", "jaccard")
