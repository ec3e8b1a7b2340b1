"""Content KNN: a cold item's neighbours among the warm ones, under some weighting of features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dataworth.ranking.products import Divisor, top_products
from dataworth.ranking.sparse import (
    Matrix,
    per_entry,
    row_sums,
    scale_columns,
    transposed,
    with_values,
)
from dataworth.weighting.warm import Warm, norms

_BM25_K1 = 1.2


@dataclass(frozen=True)
class Cold:
    """Items to find neighbours for. `keys` and `seed` break their ties."""

    features: Matrix
    keys: np.ndarray
    seed: int


@dataclass(frozen=True)
class Form:
    """sim(i, j) = f_iᵀ (D + VᵀV) f_j, with D = diag(weights) and V = factorsᵀ.

    `bm25` is that formula's b: how much a long description weakens each of its features.
    """

    weights: np.ndarray
    factors: np.ndarray | None = None
    bm25: float | None = None
    shrink: float = 0.0

    def vectors(self, features: Matrix, warm: Warm, signed: bool = False) -> Matrix:
        """Rows whose dot products are similarities, when one side is `signed`."""
        if self.bm25 is not None:
            length = row_sums(features) / (warm.mean_of(row_sums(warm.features)) or 1)
            damping = per_entry(features, _BM25_K1 * (1 - self.bm25 + self.bm25 * length))
            counts = features.data
            features = with_values(features, counts * (_BM25_K1 + 1) / (counts + damping))
        roots = np.sqrt(np.abs(self.weights)) * (np.sign(self.weights) if signed else 1)
        vectors = scale_columns(features, roots)
        if self.factors is not None:
            latent = Matrix((features @ self.factors).astype(np.float32))
            vectors = sparse.hstack([vectors, latent], format="csr")
        return vectors

    def neighbors(self, warm: Warm, cold: Cold, k: int, powers: Sequence[float]) -> list[Matrix]:
        """Cold by warm items, for each power of the two lengths that divides them."""
        left, right = self.vectors(cold.features, warm, True), self.vectors(warm.features, warm)
        cold_norms, warm_norms = norms(left), norms(right)
        divisors = [
            Divisor(
                cold_norms**power,
                warm_norms**power,
                self.shrink * warm.mean_of(warm_norms ** (2 * power)),
            )
            for power in powers
        ]
        return top_products(left, transposed(right), k, divisors, cold.keys, cold.seed)
