from dataclasses import replace

import numpy as np
import pytest

from dataworth.interactions.candidates import Catalogue
from dataworth.ranking.metrics import ranking_metrics
from dataworth.ranking.sparse import Matrix
from dataworth.similarity.histories import Histories
from dataworth.similarity.teachers import similarities, tune_teachers
from dataworth.weighting.folds import A, B, C, fold_by_launch, random_folds, usable_features
from dataworth.weighting.models import FAMILIES, RANDOM, Model
from dataworth.weighting.protocol import contest
from planted import Planted

WORLD = Planted.draw()
(FOLD,) = random_folds(300, 1, seed=0)


def teachers_of(arena):
    histories = Histories.of(arena.liked)
    teacher = tune_teachers(histories.on(FOLD.up_to(B), 0), ["rp3beta"], 0)["rp3beta"]
    return {end: similarities(histories.on(FOLD.up_to(end), 0), [teacher], 0)[0] for end in (A, B)}


def outcomes(name, arena):
    return list(contest(name, arena, FOLD, teachers_of(arena), n=10))


def ndcg(outcome):
    return ranking_metrics(outcome.lists, outcome.audience.relevant, 10)["ndcg"].mean()


@pytest.mark.parametrize("name", FAMILIES)
def test_every_model_learns_and_nothing_it_learns_depends_on_the_test_items(name):
    arena, changed = WORLD.arena(), WORLD.liked.copy()
    changed[:, FOLD.items(C)] = np.random.default_rng(1).random((300, 60)) < 0.1
    original, again = outcomes(name, arena), outcomes(name, WORLD.arena(changed))
    assert ndcg(original[0]) > 3 * ndcg(outcomes(RANDOM, arena)[0])
    assert ndcg(again[0]) < ndcg(original[0]) / 2
    for before, after in zip(original, again, strict=True):
        assert (before.model.tuning, before.validation) == (after.model.tuning, after.validation)
        np.testing.assert_array_equal(before.model.form.weights, after.model.form.weights)
        np.testing.assert_array_equal(before.model.form.factors, after.model.form.factors)
        relearned = Model.learn(
            before.model.tuning, arena.lesson(FOLD.up_to(A), teachers_of(arena)[A])
        )
        np.testing.assert_array_equal(relearned.form.weights, before.model.form.weights)


@pytest.mark.parametrize("name", ["cfw_d", "cfw_dv", "fbsm", "blend"])
def test_planted_features_outweigh_planted_noise(name):
    arena = WORLD.arena()
    weights = outcomes(name, arena)[0].model.form.weights / arena.warm(FOLD.up_to(A), None).idf ** 2
    assert weights[arena.groups == 0].min() > weights[arena.groups == 2].max()


def test_learned_weights_beat_content_knn_that_noise_misleads():
    arena = WORLD.arena()
    quality = {name: ndcg(outcomes(name, arena)[0]) for name in ("cbf_idf", "cfw_d", "blend")}
    assert min(quality["cfw_d"], quality["blend"]) > quality["cbf_idf"]


def test_the_parts_of_a_model_are_its_d_and_its_v():
    whole, diagonal, latent = (one.model for one in outcomes("cfw_dv", WORLD.arena()))
    assert [diagonal.tuning.name, latent.tuning.name] == ["cfw_dv.d", "cfw_dv.v"]
    assert diagonal.form.factors is None and not latent.form.weights.any()
    np.testing.assert_array_equal(diagonal.form.weights, whole.form.weights)
    np.testing.assert_array_equal(latent.form.factors, whole.form.factors)


@pytest.mark.parametrize("name", ["cbf", "blend"])
def test_lists_hold_only_candidates(name):
    """Users are active at time 0, and like nothing in the other half of the catalogue."""
    groups, opens = np.arange(300) % 2, np.where(np.arange(300) % 3 == 0, 5.0, -5.0)
    arena = WORLD.arena(WORLD.liked & (groups == groups[:, None]) & (opens < 0))
    arena = replace(arena, catalogue=Catalogue(opens, opens + 10, groups, np.ones(300)))
    (outcome,) = outcomes(name, arena)
    listed = FOLD.items(C)[outcome.lists]
    assert (outcome.lists >= 0).all() and (opens[listed] < 0).all()
    assert (groups[listed] == outcome.audience.users[:, None] % 2).all()


def test_five_folds_test_every_item_once():
    parts = np.stack([fold.parts for fold in random_folds(1000, 5, seed=3)])
    assert ((parts == C).sum(axis=0) == 1).all()
    assert np.bincount(parts[0]).tolist() == [600, 200, 200]


def test_a_split_by_launch_tests_the_latest_items():
    launches = np.array([9, np.nan, 1, 8, 2, 3, 7, 4, 6, 5])
    fold = fold_by_launch(launches, seed=0)
    assert [sorted(launches[fold.items(part)]) for part in (B, C)] == [[6, 7], [8, 9]]


def test_the_filter_drops_rare_and_common_features():
    features = Matrix((np.arange(20)[:, None] < [4, 5, 6, 7]).astype(np.float32))
    assert usable_features(features, 5, 0.3).tolist() == [1, 2]
