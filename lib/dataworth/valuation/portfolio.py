"""Which set of dimensions to buy, and each dimension's margin against that set."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dataworth.study import Study
from dataworth.valuation.coalitions import NOTHING, Coalition, placebo_of
from dataworth.valuation.intervals import Estimate, estimate
from dataworth.valuation.measuring import Key, Measurements


@dataclass(frozen=True)
class Market:
    """Money over the study's volume, by its deciding task. Measurements are seeds x buckets."""

    study: Study
    measured: Mapping[Coalition, Measurements]

    @property
    def volume(self) -> float:
        return self.study.economics.volume or 1.0

    @property
    def offers(self) -> list[Coalition]:
        return [one for one in self.measured if one <= set(self.study.priced)]

    def cost(self, coalition: Coalition) -> float:
        return sum(self.study.dimensions[name].cost or 0.0 for name in sorted(coalition))

    def affordable(self, coalition: Coalition) -> bool:
        budget = self.study.economics.budget
        return budget is None or self.cost(coalition) <= budget

    def net(self, coalition: Coalition, split: str) -> np.ndarray:
        worth = self._gain(coalition, NOTHING, split)
        for name in sorted(coalition):
            scaled_up = self._margin(name, coalition, split)
            if self.study.dimensions[name].full_coverage and scaled_up is not None:
                worth = worth + scaled_up - self._gain(coalition, coalition - {name}, split)
        return worth - self.cost(coalition)

    def margin(self, name: str, beside: Coalition) -> Estimate | None:
        """What `name` adds to the rest of `beside`, on test data; None without both models."""
        samples = self._margin(name, beside, "test")
        return None if samples is None else estimate(samples)

    def placebo_gain(self, name: str) -> Estimate | None:
        """The gain from the dimension's shuffled copy, if that gain is significant."""
        if placebo_of(name) not in self.measured:
            return None
        gain = estimate(self._gain(placebo_of(name), NOTHING, "test"))
        return gain if gain.low > 0 else None

    def choose(self) -> Coalition:
        """The smallest set within noise of the best on validation data, corrected on test data.

        Validation data is the smaller, so it may pass over a source that test data shows to pay.
        Those join one at a time, each judged beside the last, so that twins are not both bought.
        """
        suspects = {name for name in self.study.priced if self.placebo_gain(name)}
        allowed = [one for one in self.offers if self.affordable(one) and not one & suspects]
        nets = {one: self.net(one, "validation") for one in allowed}
        best = max(allowed, key=lambda one: nets[one].mean())
        near_best = [one for one in allowed if estimate(nets[best] - nets[one]).low <= 0]
        chosen = min(near_best, key=lambda one: (len(one), -nets[one].mean()))
        visited = {chosen}
        while moves := [
            chosen ^ {name}
            for name in self.study.priced
            if chosen ^ {name} in nets.keys() - visited and self._is_misplaced(name, chosen)
        ]:
            chosen = max(moves, key=lambda one: nets[one].mean())
            visited.add(chosen)
        return chosen

    def _is_misplaced(self, name: str, chosen: Coalition) -> bool:
        margin, cost = self.margin(name, chosen), self.cost(frozenset([name]))
        assert margin is not None
        return margin.high < cost if name in chosen else margin.low > cost

    def _margin(self, name: str, beside: Coalition, split: str) -> np.ndarray | None:
        with_it, without = beside | {name}, beside - {name}
        if with_it not in self.measured or without not in self.measured:
            return None
        if full_coverage := self.study.dimensions[name].full_coverage:
            return full_coverage * self._gain(with_it, without, split, covered_by=name)
        return self._gain(with_it, without, split)

    def _gain(
        self, with_it: Coalition, without: Coalition, split: str, covered_by: str | None = None
    ) -> np.ndarray:
        key = Key(self.study.evaluation.decide_by, split, covered_by)
        return self.volume * (self.measured[with_it][key] - self.measured[without][key])
