"""Splitting items into A (train), B (validation) and C (test), and filtering their features."""

from dataclasses import dataclass

import numpy as np

from dataworth.compiled import derive_seed, uniforms
from dataworth.ranking.sparse import Matrix, column_sums

A, B, C = range(3)
FIFTHS = 5
_PARTS_OF_FIFTHS = np.array([A, A, A, B, C], np.int8)


@dataclass(frozen=True)
class Fold:
    """`parts` is A, B or C for each item."""

    parts: np.ndarray

    def up_to(self, part: int) -> np.ndarray:
        return self.parts <= part

    def items(self, part: int) -> np.ndarray:
        return np.flatnonzero(self.parts == part)


def random_folds(items: int, count: int, seed: int) -> list[Fold]:
    """Up to five folds, which rotate the same fifths: no item is in C twice."""
    fifths = _fifths(np.zeros(items), seed)
    return [Fold(_PARTS_OF_FIFTHS[(fifths + turn) % FIFTHS]) for turn in range(count)]


def fold_by_launch(launches: np.ndarray, seed: int) -> Fold:
    """The latest fifth is C. Items without a date (NaN) count as the oldest."""
    return Fold(_PARTS_OF_FIFTHS[_fifths(np.nan_to_num(launches, nan=-np.inf), seed)])


def _fifths(times: np.ndarray, seed: int) -> np.ndarray:
    order = np.lexsort((uniforms(derive_seed(seed, "folds"), np.arange(len(times))), times))
    return np.argsort(order) * FIFTHS // len(times)


def usable_features(features: Matrix, min_items: int, max_share: float) -> np.ndarray:
    """The columns that are on neither too few items nor too many."""
    counts = column_sums(features)
    return np.flatnonzero((counts >= min_items) & (counts <= max_share * features.shape[0]))
