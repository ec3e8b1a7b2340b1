"""Which items could have been shown at a given time, and negatives drawn from those."""

from dataclasses import dataclass

import numpy as np

from dataworth.compiled import kernel, mix, uniform

_TRIES = 200


@dataclass(frozen=True)
class Catalogue:
    """Arrays by item. An item is a candidate from `opens` to `closes`, for its own `group`."""

    opens: np.ndarray
    closes: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    def candidates(self, time: float, item: int) -> np.ndarray:
        """A mask of what could have been shown in place of `item` at `time`."""
        return (self.opens <= time) & (time <= self.closes) & (self.groups == self.groups[item])

    def draw_negatives(
        self, users: np.ndarray, items: np.ndarray, times: np.ndarray, seed: int
    ) -> np.ndarray:
        """For each rated row an unrated candidate, or -1. A user's rows are adjacent, as are a
        pair's. No item is drawn for two of a user's pairs, so a negative lives in one split too.
        """
        order = np.lexsort((self.opens, self.groups))
        groups, closes = self.groups[order], self.closes[order]
        group_starts = np.searchsorted(groups, np.arange(groups[-1] + 2))
        latest_close = np.concatenate(
            [np.maximum.accumulate(part) for part in np.split(closes, group_starts[1:-1])]
        )
        weight_before = np.concatenate([[0.0], np.cumsum(self.weights[order], dtype=np.float64)])
        ordered = (order, group_starts, self.opens[order], latest_close, weight_before)
        is_uniform = bool(np.all(self.weights == self.weights[0]))
        return _draw(
            users, items, times, self.opens, self.closes, self.groups, ordered, is_uniform, seed
        )


@kernel
def _draw(
    users: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    opens: np.ndarray,
    closes: np.ndarray,
    groups: np.ndarray,
    ordered: tuple[np.ndarray, ...],
    is_uniform: bool,
    seed: int,
) -> np.ndarray:
    order, group_starts, sorted_opens, latest_close, weight_before = ordered
    negatives = np.full(len(items), -1, np.int32)
    taken_by = np.full(len(order), -1, np.int64)
    user_start = 0
    for row in range(len(items)):
        user, item, time = users[row], items[row], times[row]
        if row == 0 or users[row - 1] != user:
            user_start = end = row
            while end < len(items) and users[end] == user:
                taken_by[items[end]] = user
                end += 1
        elif items[row - 1] == item:
            # The same pair in another context repeats its negative too, if it was on offer.
            earlier = negatives[row - 1]
            if earlier >= 0 and opens[earlier] <= time <= closes[earlier]:
                negatives[row] = earlier
                continue
        first, last = group_starts[groups[item]], group_starts[groups[item] + 1]
        low = first + np.searchsorted(latest_close[first:last], time)
        high = first + np.searchsorted(sorted_opens[first:last], time, side="right")
        stream = mix(mix(seed, user), row - user_start)
        for attempt in range(_TRIES if low < high else 0):
            share = uniform(stream, attempt)
            if is_uniform:
                position = low + int(share * (high - low))
            else:
                point = weight_before[low] + share * (weight_before[high] - weight_before[low])
                position = low + np.searchsorted(weight_before[low + 1 : high], point, side="right")
            drawn = order[position]
            if taken_by[drawn] != user and time <= closes[drawn]:
                negatives[row], taken_by[drawn] = drawn, user
                break
    return negatives
