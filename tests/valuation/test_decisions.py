"""Shapley values and verdicts on games whose answer is known."""

import numpy as np
import pytest

from dataworth import StudyError, load_study
from dataworth.valuation import coalitions
from dataworth.valuation.coalitions import placebo_of, shapley_values, subsets
from dataworth.valuation.decisions import decide, money
from dataworth.valuation.intervals import BUCKETS
from dataworth.valuation.measuring import Key
from dataworth.valuation.portfolio import Market


def study_of(costs, extra=None, **economics):
    features = [{"kind": "category", "column": "interactions.c"}]
    dimensions = {
        name: {"cost": cost, "features": features, **(extra or {})} for name, cost in costs.items()
    }
    return load_study(
        {
            "name": "game",
            "interactions": {"source": "x", "user": "u", "item": "i"},
            "dimensions": dimensions,
            "economics": {"volume": 1, "base_rate": 0.5, **economics},
        }
    )


def market_of(study, worth, noise=1.0, validation_noise=None, placebos=None):
    """`noise` is the standard error of each model's value, whose mean is exact."""
    random = np.random.default_rng(0)

    def samples(mean, spread):
        draws = random.normal(0, spread * BUCKETS**0.5, (1, BUCKETS))
        return mean + draws - draws.mean()

    means = {one: worth(one) for one in subsets(study.priced)}
    means |= {placebo_of(name): gain for name, gain in (placebos or {}).items()}
    measured = {one: {Key("share_recommended"): np.array([0.4])} for one in means}
    for one, mean in means.items():
        for split, spread in (("test", noise), ("validation", validation_noise or noise)):
            measured[one][Key("classification", split)] = samples(mean, spread)
            for name in study.priced:
                measured[one][Key("classification", split, name)] = samples(5 * mean, spread)
    return Market(study, measured)


def decisions_of(market):
    chosen = market.choose()
    return {name: decide(market, chosen, name, None) for name in market.study.priced}


def verdicts(*arguments, **options):
    return [row["verdict"] for row in decisions_of(market_of(*arguments, **options)).values()]


@pytest.mark.parametrize(
    ("worth", "expected"),
    [
        (
            lambda one: "a" in one and len(one) > 1,
            [2 / 3, 1 / 6, 1 / 6],
        ),  # One left glove, two right.
        (lambda one: len(one) >= 2, [1 / 3] * 3),  # A majority vote.
        (
            lambda one: max([{"a": 3, "b": 9, "c": 10}[n] for n in one], default=0),
            [1, 4, 5],
        ),  # A runway.
    ],
)
def test_exact_shapley_values(worth, expected):
    values = shapley_values({one: np.array(float(worth(one))) for one in subsets("abc")}, "abc", 0)
    assert list(values.values()) == pytest.approx(expected)


def test_sampled_shapley_values_are_exact_for_pairwise_games_and_need_only_planned_models():
    study = study_of(dict.fromkeys("abcdefg", 0))
    planned = coalitions.planned_coalitions(study)
    worth = {one: np.array(len(one) + 10.0 * ({"a", "b"} <= one)) for one in planned}
    values = shapley_values(worth, study.priced, study.seed)
    assert [own.mean() for own in values.values()] == pytest.approx([6, 6, 1, 1, 1, 1, 1])
    assert len(planned) < 2**7 / 2


def test_model_names_round_trip_and_strangers_are_refused():
    for one in [*subsets(["b", "a"]), placebo_of("a")]:
        assert coalitions.parse_model(coalitions.model_name(one, ["b", "a"]), ["b", "a"]) == one
    with pytest.raises(StudyError, match="Unknown model 'baseline\\+c'"):
        coalitions.parse_model("baseline+c", ["a"])


def test_buy_skip_and_unclear_with_break_even_and_roi():
    study = study_of({"a": 40, "b": 40, "c": 40})
    rows = decisions_of(
        market_of(study, lambda one: sum({"a": 100, "b": 10, "c": 41}[n] for n in one))
    )
    assert [row["verdict"] for row in rows.values()] == ["buy", "skip", "unclear"]
    assert (rows["a"]["break_even"], rows["a"]["roi"]) == pytest.approx((100, 1.5))


@pytest.mark.parametrize("validation_noise", [1, 200])
def test_of_two_interchangeable_sources_exactly_one_is_bought(validation_noise):
    found = verdicts(study_of({"a": 60, "b": 60}), lambda one: 100 * bool(one), 1, validation_noise)
    assert sorted(found) == ["buy", "skip"]


def test_the_cheaper_twin_wins():
    assert verdicts(study_of({"a": 60, "b": 30}), lambda one: 100 * bool(one)) == ["skip", "buy"]


def test_sources_that_pay_only_together_are_bought_together():
    assert verdicts(study_of({"a": 30, "b": 30}), lambda one: 100 * (len(one) == 2)) == ["buy"] * 2


def test_a_budget_picks_the_best_set_that_fits():
    study = study_of({"a": 60, "b": 40, "c": 40}, budget=80)
    rows = decisions_of(
        market_of(study, lambda one: sum({"a": 150, "b": 100, "c": 100}[n] for n in one))
    )
    assert [row["verdict"] for row in rows.values()] == ["skip", "buy", "buy"]
    assert "budget of 80" in rows["a"]["reason"]


def test_a_placebo_that_gains_forces_unclear_and_does_not_displace_a_twin():
    found = verdicts(
        study_of({"a": 10, "b": 60}), lambda one: 100 * bool(one), placebos={"a": 50, "b": 0}
    )
    assert found == ["unclear", "buy"]


def test_a_sample_is_judged_by_its_covered_rows_only_when_the_study_says_so():
    assert verdicts(study_of({"a": 50}), lambda one: 20 * len(one)) == ["skip"]
    market = market_of(study_of({"a": 50}, {"full_coverage": 0.9}), lambda one: 20 * len(one))
    row = decisions_of(market)["a"]
    assert (row["verdict"], row["break_even"]) == ("buy", pytest.approx(90))
    assert market.net(frozenset("a"), "test").mean() == pytest.approx(40)


def test_money_reads_well_at_any_size():
    assert [money(x) for x in (1234567.8, -12.345, 0.000123456, 0)] == [
        "1,234,568",
        "-12.3",
        "0.000123",
        "0",
    ]
