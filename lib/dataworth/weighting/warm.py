"""What a model knows of the items that have interactions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from dataworth.ranking.sparse import (
    Matrix,
    column_sums,
    inverse,
    keep_entries,
    per_entry,
    row_sums,
    scale_columns,
    scale_rows,
)

_POPULARITY_RIDGE = 3.0
_POPULARITY_STEPS = 60


@dataclass(frozen=True)
class Warm:
    """Arrays over all items. Those that nobody liked have no features here, and are no neighbours.

    `teacher` is their collaborative similarity, and `popularity_weights` predict log likes.
    """

    features: Matrix
    likes: np.ndarray
    teacher: Matrix
    popularity_weights: np.ndarray

    @classmethod
    def of(cls, features: Matrix, likes: np.ndarray, teacher: Matrix | None = None) -> Self:
        features = keep_entries(features, per_entry(features, likes > 0))
        teacher = Matrix((len(likes), len(likes))) if teacher is None else teacher
        inputs = _popularity_inputs(features[likes > 0], _idf(features, likes)).astype(np.float64)
        logs = np.log(likes[likes > 0])
        means = inputs.mean(axis=0)
        centred = sparse.linalg.LinearOperator(
            inputs.shape,
            matvec=lambda weights: inputs @ weights - means @ weights,
            rmatvec=lambda errors: errors @ inputs - means * errors.sum(),
            dtype=np.float64,
        )
        damping = np.sqrt(_POPULARITY_RIDGE * (inputs[:, :-1].data ** 2).sum() / len(logs))
        weights = lsqr(centred, logs - logs.mean(), damping, iter_lim=_POPULARITY_STEPS)[0]
        return cls(features, likes, teacher, np.append(weights, logs.mean() - means @ weights))

    @cached_property
    def idf(self) -> np.ndarray:
        return _idf(self.features, self.likes)

    def mean_of(self, by_item: np.ndarray) -> float:
        return float(by_item[self.likes > 0].mean(dtype=np.float64))

    def expected_log_likes(self, features: Matrix) -> np.ndarray:
        *_, intercept = weights = self.popularity_weights
        return _popularity_inputs(features, self.idf) @ weights[:-1] + intercept


def norms(vectors: Matrix) -> np.ndarray:
    return np.sqrt(row_sums(vectors, vectors.data**2))


def normalised(vectors: Matrix, power: float) -> Matrix:
    """Rows divided by a power of their length: 1 gives cosines, and 0 plain dot products."""
    return scale_rows(vectors, inverse(norms(vectors)) ** power)


def _idf(features: Matrix, likes: np.ndarray) -> np.ndarray:
    return np.log((np.count_nonzero(likes) + 2) / (column_sums(features) + 1))


def _popularity_inputs(features: Matrix, idf: np.ndarray) -> Matrix:
    """Well-described items tend to be the well-known ones, so the count is an input too."""
    count = Matrix(3 * np.log1p(row_sums(features))[:, None])
    return sparse.hstack([normalised(scale_columns(features, idf), 0.5), count], format="csr")
