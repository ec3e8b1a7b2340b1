"""How much a test value depends on the validation users who happened to pick its threshold."""

import numpy as np

from dataworth.valuation.intervals import BUCKETS

_STEPS = 256
# One resample of the buckets for each bucket. Every model meets the same ones, so they stay paired.
_RESAMPLES = np.random.default_rng(0).multinomial(BUCKETS, [1 / BUCKETS] * BUCKETS, BUCKETS)


class ThresholdLuck:
    """A bootstrap of the threshold, over a grid of scores that is finest at the top."""

    def __init__(self, validation: np.ndarray, buckets: np.ndarray, test: np.ndarray) -> None:
        count = len(validation)
        places = np.append(np.linspace(1, count, _STEPS), np.geomspace(1, count, _STEPS))
        grid = np.unique(np.sort(-validation)[np.round(places).astype(np.int64) - 1])
        self._width = len(grid) + 1
        self._cells = buckets.astype(np.int64) * self._width + np.searchsorted(grid, -validation)
        self._test_steps = np.searchsorted(grid, -test)

    def cuts(self, validation_gains: np.ndarray) -> np.ndarray:
        """For each resample, how many steps of the grid it is best to recommend."""
        by_bucket = np.bincount(self._cells, validation_gains, BUCKETS * self._width)
        totals = np.cumsum(_RESAMPLES @ by_bucket.reshape(BUCKETS, -1), axis=1)
        return np.argmax(np.pad(totals, ((0, 0), (1, 0))).round(6), axis=1)

    def spread(self, cuts: np.ndarray, test_gains: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Added to values by bucket, this leaves their mean and adds the bootstrap's variance."""
        by_step = np.bincount(self._test_steps, test_gains * weights, self._width)
        values = np.append(0, np.cumsum(by_step))[cuts] / (weights.sum() or 1)
        return (values - values.mean()) * BUCKETS**0.5
