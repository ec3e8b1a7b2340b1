"""Each model's arithmetic against the slow, obvious way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, nnls
from sklearn.linear_model import Ridge

from dataworth.errors import StudyError
from dataworth.ranking.sparse import Matrix, rows_of
from dataworth.weighting import cfw, fbsm
from dataworth.weighting.cfw import PairLoss, Student
from dataworth.weighting.content import Cold, Form
from dataworth.weighting.ridge import local_ridge
from dataworth.weighting.scoring import add_curves
from dataworth.weighting.warm import Warm


def random_sparse(rng, shape, density=0.35):
    return (rng.uniform(0.2, 1, shape) * (rng.random(shape) < density)).astype(np.float32)


def problem(seed, items=30, width=7):
    rng = np.random.default_rng(seed)
    return rng, random_sparse(rng, (items, width)), random_sparse(rng, (items, items))


@given(st.integers(0, 9999), st.sampled_from([1e-3, 0.5, 20]), st.sampled_from([0.0, 0.3]))
def test_cfw_d_matches_least_squares_over_explicit_pairs(seed, penalty, prior):
    _, features, teacher = problem(seed)
    first, second = np.nonzero(1 - np.eye(30))
    design = np.vstack([features[first] * features[second], np.sqrt(penalty) * np.eye(7)])
    wanted = np.concatenate([teacher[first, second], np.full(7, np.sqrt(penalty) * prior)])
    found = PairLoss(Matrix(features), Matrix(teacher)).diagonal(penalty, prior)
    np.testing.assert_allclose(found, nnls(design, wanted)[0], atol=1e-4)


def test_cfw_dv_gradients_match_those_of_the_dense_loss():
    rng, features, teacher = problem(1)
    both = rng.normal(size=(7, 4))

    def dense_loss(flat):
        weights, factors = np.split(flat.reshape(7, 4), [1], axis=1)
        similarity = features @ (np.diag(weights[:, 0]) + factors @ factors.T) @ features.T
        return ((2 * teacher - similarity) ** 2 * (1 - np.eye(30))).sum() / 2

    found = PairLoss(Matrix(features), Matrix(teacher)).with_factors(both[:, 0], both[:, 1:], 2)
    expected = approx_fprime(both.ravel(), dense_loss, 1e-7).reshape(7, 4)
    np.testing.assert_allclose(np.column_stack(found), expected, rtol=1e-3, atol=1e-2)


def test_lfw_is_plain_least_squares_on_the_stored_pairs():
    _, features, teacher = problem(2)
    warm = Warm.of(Matrix(features), np.ones(30), Matrix(teacher))
    scaled = features * warm.idf
    unit = scaled / np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-9)
    first, second = np.nonzero(teacher)
    expected = np.linalg.lstsq(unit[first] * unit[second], teacher[first, second])[0]
    found = Student(warm).least_squares(steps=100).weights / warm.idf**2
    np.testing.assert_allclose(found, expected / np.abs(expected).mean(), rtol=1e-3)


def test_a_small_fbsm_step_follows_the_gradient_of_bpr(monkeypatch):
    rng, features, _ = problem(3, items=5)
    start, rate = np.column_stack([np.ones(7), rng.normal(0, 0.5, (7, 3))]), 1e-6

    def log_likelihood(flat):
        weights, factors = np.split(flat.reshape(7, 4), [1], axis=1)
        form = np.diag(weights[:, 0]) + factors @ factors.T
        rests = (features[:3].sum(axis=0) - features[:3]) / 2
        margins = np.einsum("if,fg,ig->i", rests, form, features[:3] - features[4])
        return -np.logaddexp(0, -margins).sum()

    weights, factors = start[:, 0].copy(), start[:, 1:].copy()
    liked, only_rival = Matrix([[1, 1, 1, 0, 0]]), np.array([4])
    fbsm._epoch(rows_of(liked), rows_of(Matrix(features)), only_rival, weights, factors, rate, 0)
    visits = (features[:3] > 0).sum(axis=0) + 3 * (features[4] > 0)
    expected = approx_fprime(start.ravel(), log_likelihood, 1e-7).reshape(7, 4)
    expected -= fbsm._L2 * visits[:, None] * start
    step = np.column_stack([weights, factors]) - start
    np.testing.assert_allclose(step / rate, expected, atol=1e-4)


@pytest.mark.parametrize("power", [0.0, 0.5, 1.0])
def test_neighbours_follow_the_bilinear_form_and_skip_items_nobody_liked(power):
    rng, features, _ = problem(4)
    weights, factors = rng.normal(1, 1, 7), rng.normal(size=(7, 2))
    likes = np.arange(30) % 5 * 1.0
    warm, cold = Warm.of(Matrix(features), likes), Cold(Matrix(features[:6]), np.arange(6), 0)
    (found,) = Form(weights, factors).neighbors(warm, cold, 30, [power])
    dots = features[:6] @ (np.diag(weights) + factors @ factors.T) @ features.T
    lengths = np.sqrt(features**2 @ np.abs(weights) + ((features @ factors) ** 2).sum(axis=1))
    expected = dots / np.maximum(np.outer(lengths[:6], lengths), 1e-9) ** power * (likes > 0)
    np.testing.assert_allclose(found.toarray(), np.maximum(expected, 0), atol=1e-4)


def test_bm25_matches_its_formula():
    features = (problem(5)[1] > 0).astype(np.float32)
    warm = Warm.of(Matrix(features), np.ones(30))
    idf, length = np.log(32 / (features.sum(0) + 1)), features.sum(1, keepdims=True)
    expected = idf * features * 2.2 / (features + 1.2 * (0.25 + 0.75 * length / length.mean()))
    found = Form(warm.idf**2, bm25=0.75).vectors(warm.features, warm)
    np.testing.assert_allclose(found.toarray(), expected, rtol=1e-5)


def test_local_ridge_over_all_items_is_scikit_learns_ridge_from_features_to_users():
    rng, features, _ = problem(6)
    new, likes = random_sparse(rng, (4, 7)), rng.random((30, 9)) < 0.3
    features[:, 0] = new[:, 0] = 1  # A feature that all share makes every item a neighbour.
    links = local_ridge(Matrix(new @ features.T), Matrix(features), penalty=2.0)
    expected = Ridge(2.0, fit_intercept=False).fit(features, likes).predict(new)
    np.testing.assert_allclose(links @ likes, expected, atol=1e-4)


def test_curves_are_odd_increasing_and_near_their_logarithm():
    values = np.linspace(-50, 50, 1001, dtype=np.float32)[None]
    curve = np.zeros_like(values)
    add_curves(values, np.array([0.25]), 1.0, 0.0, curve)
    np.testing.assert_allclose(curve, np.sign(values) * np.log2(1 + np.abs(values)), atol=0.09)
    assert (np.diff(curve) > 0).all()


def test_features_whose_gram_matrix_would_not_fit_are_refused(monkeypatch):
    monkeypatch.setattr(cfw, "MAX_FEATURE_PAIRS", 40)
    with pytest.raises(StudyError, match="`top`"):
        cfw.require_sparse_pairs(Matrix(problem(7)[1]))
