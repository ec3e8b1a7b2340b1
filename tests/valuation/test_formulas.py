"""Each formula against a case worked by hand, and against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn.metrics import confusion_matrix, roc_auc_score

from dataworth.study.valuation import PAYOFFS, Economics
from dataworth.valuation import formulas
from dataworth.valuation.formulas import Payoffs
from dataworth.valuation.intervals import BUCKETS, bucket_means, bucket_ratios, estimate
from dataworth.valuation.luck import ThresholdLuck
from dataworth.valuation.measuring import Held, Key, Scenario, Yardstick

# Four positives, two rated negatives, four sampled negatives.
LABELS = np.arange(10) < 4
SAMPLED = np.arange(10) >= 6
WITHOUT = np.array([0.9, 0.8, 0.3, 0.2, 0.7, 0.6, 0.55, 0.1, 0.1, 0.1])  # tp 2, fp 2 + 1
WITH = np.array([0.9, 0.8, 0.7, 0.2, 0.6, 0.4, 0.3, 0.1, 0.1, 0.1])  # tp 3, fp 1 + 0
STAKES = dict(zip(PAYOFFS, (10.0, 1.0, 2.0, 5.0), strict=True))


def yardstick(labels=LABELS, sampled=SAMPLED, threshold=0.5, varying=None, **economics):
    economics, count = Economics(**economics), len(labels)
    amounts = {name: np.full(count, amount) for name, amount in economics.payoffs.items()}
    ratings = np.where(sampled, np.nan, 2.0 + 3 * labels)
    covered, buckets = np.arange(count) % 2, np.arange(count) % BUCKETS
    payoffs = Payoffs(**amounts | (varying or {}))
    held = Held(np.arange(count), labels, sampled, ratings, covered, buckets, payoffs)
    return Yardstick(held, held, economics, threshold, {"odd": 0})


def gain(stick, key):
    with_it, without = (stick.measure(np.tile(scores, 2), True) for scores in (WITH, WITHOUT))
    return (with_it[key] - without[key]).mean()


def test_default_economics_give_100_times_the_gain_in_accuracy():
    assert gain(yardstick(), Key("classification")) == pytest.approx(100 * (0.8 - 0.5))


def test_classification_with_all_four_payoffs():
    stick = yardstick(**STAKES)
    assert gain(stick, Key("classification")) == pytest.approx(0.4 * 0.25 * 15 + 0.6 * (2 / 6) * 3)
    expected_value = stick.measure(np.tile(WITH, 2), False)[Key("classification")].mean()
    assert expected_value == pytest.approx((3 * 10 + 5 * 1 - 1 * 2 - 1 * 5) / 10)


def test_a_lower_base_rate_stretches_only_the_sampled_negatives():
    # 4 positives at 10% need 36 negatives: 2 rated, and 4 sampled that weigh 8.5 each.
    assert formulas.base_rate_weights(LABELS, SAMPLED, 0.1).tolist() == [1] * 6 + [8.5] * 4
    expected = 0.1 * 0.25 * 15 + 0.9 * (1 + 8.5) / 36 * 3
    assert gain(yardstick(base_rate=0.1, **STAKES), Key("classification")) == pytest.approx(
        expected
    )
    scenario = Key("classification", "test", Scenario("base_rate", 0.1))
    assert gain(yardstick(**STAKES), scenario) == pytest.approx(expected)


def test_a_base_rate_above_the_rated_pairs_own_shrinks_the_rated_negatives():
    weights = formulas.base_rate_weights(LABELS, SAMPLED, 0.8)
    assert weights == pytest.approx([1] * 4 + [0.5] * 2 + [0] * 4)


def test_rated_pairs_alone_a_cost_ratio_and_covered_rows():
    stick = yardstick(**STAKES)
    details = {
        Scenario("rated_only", None): (15 + 3) / 6,
        Scenario("cost_ratio", 4.0): (15 + 2 * 12) / 10,
        "odd": 3 / 5,
    }
    for detail, expected in details.items():
        assert gain(stick, Key("classification", "test", detail)) == pytest.approx(expected)


def test_payoffs_that_vary_by_example():
    margins = {"true_positive_benefit": np.arange(10) * 100.0}
    stick = yardstick(varying=margins, **STAKES)
    assert gain(stick, Key("classification")) == pytest.approx((200 + 5 + 2 * 3) / 10)


def test_ranking():
    # Of 24 pairs, 18 are in order without the dimension and 21 with it.
    assert gain(yardstick(**STAKES), Key("ranking")) == pytest.approx(0.4 * 0.6 * (3 / 24) * 18)


def test_rating():
    stick = yardstick(error_cost=2.0)
    flat = stick.measure_ratings(np.full(20, 4.0))
    closer = stick.measure_ratings(np.tile(np.where(LABELS, 4.5, 2.0), 2))
    assert flat[Key("mae")].mean() == pytest.approx((4 * 1 + 2 * 2) / 6)
    assert (closer[Key("rating")] - flat[Key("rating")]).mean() == pytest.approx(2 * (8 - 2) / 6)


@given(st.integers(0, 2**32))
def test_confusion_counts_and_auc_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    labels = random.random(300) < 0.4
    scores, weights = np.round(expit(random.normal(labels)), 1), random.random(300)
    stick = yardstick(labels, ~labels & (random.random(300) < 0.5))
    measured = stick.measure(np.tile(scores, 2), False)
    assert (
        measured[Key("confusion")].tolist()
        == confusion_matrix(labels, scores > 0.5).ravel().tolist()
    )
    assert measured[Key("auc")].mean() == pytest.approx(roc_auc_score(labels, scores))
    weighted = formulas.auc(scores, labels, weights, stick.test.buckets).mean()
    assert weighted == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights))


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-5, 5)), min_size=1, max_size=12))
def test_no_threshold_beats_the_best_one(examples):
    scores, gains = np.array(examples, float).T
    best = gains[scores > formulas.best_threshold(scores, gains)].sum()
    assert best == max(gains[scores > cut].sum() for cut in np.arange(-3.5, 4))


def test_with_varying_stakes_a_rich_long_shot_comes_before_a_poor_safe_bet():
    random = np.random.default_rng(0)
    chance, margin = random.random(20_000), random.choice([0.1, 10.0], 20_000)
    labels = random.random(20_000) < chance
    economics = {"false_positive_cost": 1.0, "false_negative_cost": 0.0}
    stick = yardstick(labels, ~labels, None, {"true_positive_benefit": margin}, **economics)
    ideal = np.mean((chance * margin > 1 - chance) * np.where(labels, margin, -1))
    measured = stick.measure(np.tile(chance, 2), False)[Key("classification")].mean()
    assert measured == pytest.approx(ideal, abs=0.005)


def test_threshold_luck_matches_the_spread_over_fresh_validation_sets():
    random, count = np.random.default_rng(0), 2000

    def draw():
        chance = random.random(count)
        return chance, np.where(random.random(count) < chance, 1.0, -1.0)

    (test, test_gains), values, spreads = draw(), [], []
    for _ in range(200):
        scores, gains = draw()
        values.append(np.mean(test_gains * (test > formulas.best_threshold(scores, gains))))
        luck = ThresholdLuck(scores, np.arange(count) % BUCKETS, test)
        spreads.append(luck.spread(luck.cuts(gains), test_gains, np.ones(count)))
    assert np.abs(np.mean(spreads, axis=1)).max() < 1e-12
    assert np.std(spreads) / BUCKETS**0.5 == pytest.approx(np.std(values), rel=0.4)


def test_with_one_seed_the_interval_is_students():
    samples = np.random.default_rng(0).normal(size=(1, BUCKETS))
    expected = stats.ttest_1samp(samples[0], 0).confidence_interval()
    assert estimate(samples)[1:] == pytest.approx(expected)


def test_seeds_that_disagree_widen_the_interval():
    samples = np.repeat([[1.0], [2.0], [3.0]], BUCKETS, axis=1)
    assert estimate(samples) == pytest.approx(
        (2, 2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4
    )


def test_uneven_buckets_keep_the_overall_ratio():
    assert bucket_ratios(np.array([1.0, 9, 0]), np.array([1.0, 99, 0])).mean() == pytest.approx(0.1)


def test_intervals_cover_the_truth_when_users_and_seeds_both_add_noise():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        users = np.repeat(np.arange(300), random.geometric(0.2, 300))
        values = 1 + random.normal(size=300)[users] + random.normal(size=len(users))
        by_seed = [values + random.normal(0, 0.08) for _ in range(3)]
        samples = [bucket_means(one, np.ones(len(users)), users % BUCKETS) for one in by_seed]
        _, low, high = estimate(np.array(samples))
        covered += low < 1 < high
    assert 0.92 < covered / 400 < 0.99
