import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataworth.ranking.products import Divisor, top_entries, top_product, top_products
from dataworth.ranking.selection import top_n
from dataworth.ranking.sparse import Matrix

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def small_integers(rng, shape, density):
    """Sums of these are exact, tie often and sometimes cancel."""
    return (rng.integers(-2, 4, shape) * (rng.random(shape) < density)).astype(np.float32)


@quick
@given(st.integers(0, 999), st.integers(1, 900), st.integers(1, 12))
def test_top_n_matches_a_full_sort_and_skips_masked_columns(seed, width, n):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(5, width)).round(seed % 3).astype(np.float32)
    scores[rng.random(scores.shape) < 0.3] = -np.inf
    best, best_scores = top_n(scores, n, np.arange(5), seed)
    for row, columns, values in zip(scores, best, best_scores, strict=True):
        expected = np.sort(row[np.isfinite(row)])[::-1][:n]
        found = columns[: len(expected)]
        assert len(set(found)) == len(expected) and (columns[len(expected) :] == -1).all()
        np.testing.assert_array_equal(row[found], expected)
        np.testing.assert_array_equal(values[: len(expected)], expected)


def test_ties_are_fair_repeatable_and_independent_of_the_batch():
    scores, keys = np.zeros((20_000, 10)), np.arange(20_000)
    best, _ = top_n(scores, 2, keys, seed=1)
    np.testing.assert_allclose(np.bincount(best[:, 0]) / len(best), 0.1, atol=0.01)
    np.testing.assert_array_equal(top_n(scores[7:9], 2, keys[7:9], seed=1)[0], best[7:9])
    assert (top_n(scores, 2, keys, seed=2)[0] != best).mean() > 0.8


@pytest.mark.parametrize("untied", [0, 0.002, 0.05])
def test_a_short_list_among_many_ties_is_the_start_of_the_whole_ranking(untied):
    rng = np.random.default_rng(0)
    scores = small_integers(rng, (50, 2000), untied)
    scores[rng.random(scores.shape) < 0.5] = -np.inf
    short, whole = (top_n(scores, n, np.arange(50), seed=0)[0] for n in (10, 2000))
    np.testing.assert_array_equal(short, whole[:, :10])


@quick
@given(st.integers(0, 999), st.integers(1, 400), st.integers(1, 30), st.floats(0.01, 0.9))
def test_top_product_matches_the_dense_product(seed, width, k, density):
    rng = np.random.default_rng(seed)
    left, right = small_integers(rng, (6, 20), 0.4), small_integers(rng, (20, width), density**2)
    masked = rng.random((6, width)) < 0.2
    product = np.where(masked, 0, left @ right)
    keys = np.arange(6)
    top = top_product(Matrix(left), Matrix(right), k, keys, seed, Matrix(masked), ordered=True)
    for row, expected in enumerate(product):
        entries = slice(*top.indptr[row : row + 2])
        np.testing.assert_array_equal(top.data[entries], np.sort(expected[expected > 0])[::-1][:k])
        np.testing.assert_array_equal(top.data[entries], expected[top.indices[entries]])
        assert len(set(top.indices[entries])) == len(top.indices[entries])
    assert (top_entries(Matrix(product), k, keys, seed) != top).nnz == 0


def test_divisors_that_share_a_pass_equal_their_own_passes():
    rng = np.random.default_rng(0)
    left, right = (Matrix((rng.random(shape) < 0.2) * 1.0) for shape in [(9, 30), (30, 50)])
    sizes = left.sum(1), right.sum(0)
    divisors = [Divisor(*sizes, shrink=2), Divisor(*sizes, union=True)]
    together = top_products(left, right, 5, divisors, np.arange(9), 0)
    for divisor, shared in zip(divisors, together, strict=True):
        (alone,) = top_products(left, right, 5, [divisor], np.arange(9), 0)
        assert alone.nnz > 0 and (alone != shared).nnz == 0


def test_mismatched_shapes_are_refused_before_the_kernel_reads_past_an_array():
    with pytest.raises(ValueError, match="Cannot multiply"):
        top_product(Matrix((2, 3)), Matrix((4, 2)), 1, np.arange(2), 0)
