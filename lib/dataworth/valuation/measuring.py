"""All that is measured of one model and seed, by bucket of users."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dataworth.study.valuation import Economics
from dataworth.valuation import formulas
from dataworth.valuation.formulas import Payoffs
from dataworth.valuation.intervals import bucket_means
from dataworth.valuation.luck import ThresholdLuck

BASE_RATES = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
COST_RATIOS = (0.25, 0.5, 1.0, 2.0, 4.0)


class Key(NamedTuple):
    """What was measured, on which split, and on which rows or under which `Scenario`."""

    measure: str
    split: str = "test"
    detail: Any = None


class Scenario(NamedTuple):
    name: str
    setting: float | None


Measurements = dict[Key, np.ndarray]


@dataclass(frozen=True)
class Held:
    """The examples of one held-out split, by ascending id."""

    ids: np.ndarray
    labels: np.ndarray
    sampled: np.ndarray
    ratings: np.ndarray
    covered: np.ndarray
    buckets: np.ndarray
    payoffs: Payoffs

    @property
    def has_rated_negatives(self) -> bool:
        return bool((~self.labels & ~self.sampled).any())


@dataclass(frozen=True)
class Yardstick:
    """Scores and predicted ratings are arrays over the validation examples, then the test ones."""

    validation: Held
    test: Held
    economics: Economics
    threshold: float | None
    coverage_bits: dict[str, int]

    @cached_property
    def ids(self) -> np.ndarray:
        return np.concatenate([self.validation.ids, self.test.ids])

    def positions(self, ids: np.ndarray) -> np.ndarray:
        """Where each is among `self.ids`, or -1."""
        if np.array_equal(ids, self.ids):
            return np.arange(len(ids))
        return pd.Index(self.ids).get_indexer(ids)

    @property
    def scenarios(self) -> list[Scenario]:
        has_both = self.validation.has_rated_negatives and self.test.has_rated_negatives
        rates = sorted({*BASE_RATES, self.economics.base_rate or BASE_RATES[0]})
        return [
            *(Scenario("base_rate", rate) for rate in rates),
            *(Scenario("cost_ratio", ratio) for ratio in COST_RATIOS),
            *[Scenario("rated_only", None)] * has_both,
        ]

    def weights(self, held: Held, scenario: Scenario | None = None) -> np.ndarray:
        name, setting = scenario or ("", None)
        if name == "rated_only":
            return (~held.sampled).astype(np.float64)
        rate = setting if name == "base_rate" else self.economics.base_rate
        return formulas.base_rate_weights(held.labels, held.sampled, rate)

    def coverage(self, dimension: str, held: Held) -> np.ndarray:
        return (held.covered >> self.coverage_bits[dimension]) & 1

    def measure(
        self, scores: np.ndarray, with_scenarios: bool, threshold: float | None = None
    ) -> Measurements:
        """`threshold` fixes the cut-off for this model alone."""
        fixed = self.threshold if threshold is None else threshold
        ranks = self._by_split(scores if fixed is not None else self._priorities(scores))
        # Sorted once here, so that each scenario's search for a threshold finds them in order.
        order = np.argsort(-ranks["validation"])
        luck = ThresholdLuck(ranks["validation"], self.validation.buckets, ranks["test"])
        found: Measurements = {}
        for scenario in [None, *self.scenarios * with_scenarios]:
            ratio = scenario.setting if scenario and scenario.name == "cost_ratio" else None
            weights = {split: self.weights(held, scenario) for split, held in self._splits.items()}
            gains = {
                split: held.payoffs.of_recommending(held.labels, ratio or 1.0)
                for split, held in self._splits.items()
            }
            cut, spread = fixed, None
            if cut is None:
                weighted = gains["validation"] * weights["validation"]
                cut = formulas.best_threshold(ranks["validation"][order], weighted[order])
                spread = partial(luck.spread, luck.cuts(weighted), gains["test"])
            for split in ["test"] if scenario else self._splits:
                held, shown = self._splits[split], ranks[split] > cut
                payoff = held.payoffs.of_holding_back(held.labels) + shown * gains[split]
                for detail, own in self._row_weights(held, weights[split], scenario).items():
                    means = bucket_means(payoff, own, held.buckets)
                    luck_of_cut = spread(own) if spread and split == "test" else 0
                    found[Key("classification", split, detail)] = means + luck_of_cut
                share = np.average(shown, weights=weights[split])
                found[Key("share_recommended", split, scenario)] = np.array([share])
                if split == "test" and scenario is None:
                    found[Key("confusion")] = np.bincount(2 * held.labels + shown, minlength=4)
        test, test_scores = self.test, self._by_split(scores)["test"]
        weights_now = self.weights(test)
        found[Key("auc")] = area = formulas.auc(
            test_scores, test.labels, np.ones(len(test.ids)), test.buckets
        )
        if self.economics.base_rate is not None:
            area = formulas.auc(test_scores, test.labels, weights_now, test.buckets)
        found[Key("ranking")] = area * formulas.ranking_scale(
            test.labels, weights_now, test.payoffs
        )
        return found

    def measure_ratings(self, predicted: np.ndarray) -> Measurements:
        found: Measurements = {}
        for split, own in self._by_split(predicted).items():
            held = self._splits[split]
            is_rated = ~np.isnan(held.ratings)
            errors = np.where(is_rated, np.abs(own - held.ratings), 0)
            for detail, weights in self._row_weights(held, is_rated, None).items():
                found[Key("mae", split, detail)] = mae = bucket_means(errors, weights, held.buckets)
                found[Key("rating", split, detail)] = -mae * self.economics.error_cost
        return found

    @property
    def _splits(self) -> dict[str, Held]:
        return {"validation": self.validation, "test": self.test}

    def _by_split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self._splits, np.split(values, [len(self.validation.ids)]), strict=True))

    def _row_weights(
        self, held: Held, weights: np.ndarray, scenario: Scenario | None
    ) -> dict[Any, np.ndarray]:
        """By a key's detail: all rows and, outside scenarios, those that each dimension covers."""
        if scenario:
            return {scenario: weights}
        covered = {name: weights * self.coverage(name, held) for name in self.coverage_bits}
        return {None: weights, **covered}

    def _priorities(self, scores: np.ndarray) -> np.ndarray:
        """Where stakes vary, what to recommend first is not what is likeliest."""
        with np.errstate(all="ignore"):
            held = self._splits.values()
            odds = np.concatenate(
                [one.payoffs.if_positive / one.payoffs.if_negative for one in held]
            )
            tilt = np.nan_to_num(np.log(odds), posinf=100, neginf=-100)
        if np.ptp(tilt) == 0:
            return scores
        fit_on = np.arange(len(self.validation.ids))
        return formulas.log_odds(scores, fit_on, self.validation.labels) + tilt
