"""95% intervals, paired over buckets of users and over seeds.

A statistic travels as one value per bucket, whose mean is the statistic. Differences and Shapley
values are linear, so they are taken bucket by bucket and seed by seed, and stay paired.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

BUCKETS = 64


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def scaled(self, factor: float, minus: float = 0.0) -> "Estimate":
        return Estimate(*(end * factor - minus for end in self))

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def bucket_ratios(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """sum(totals) / sum(weights), linearised, so that buckets of unequal size count rightly."""
    if not weights.sum():
        return np.full(len(totals), np.nan)
    ratio = totals.sum() / weights.sum()
    return ratio + (totals - ratio * weights) / weights.mean()


def bucket_means(values: np.ndarray, weights: np.ndarray, buckets: np.ndarray) -> np.ndarray:
    """The weighted mean of `values`, by bucket."""
    return bucket_ratios(
        np.bincount(buckets, values * weights, BUCKETS), np.bincount(buckets, weights, BUCKETS)
    )


def estimate(samples: np.ndarray) -> Estimate:
    """The mean, with an interval that counts each axis (seeds, buckets, ...) as a source of noise.

    Noise that belongs to two axes counts in both, which errs on the wide side. The degrees of
    freedom are Satterthwaite's.
    """
    variances, freedoms = [], []
    for axis, size in enumerate(samples.shape):
        if size > 1:
            means = np.moveaxis(samples, axis, 0).reshape(size, -1).mean(axis=1)
            variances.append(means.var(ddof=1) / size)
            freedoms.append(size - 1)
    mean, variance = float(samples.mean()), sum(variances)
    if not variance > 1e-100:
        return Estimate(mean, mean, mean)
    freedom = variance**2 / sum(v**2 / f for v, f in zip(variances, freedoms, strict=True))
    half_width = float(stdtrit(freedom, 0.975) * variance**0.5)
    return Estimate(mean, mean - half_width, mean + half_width)
