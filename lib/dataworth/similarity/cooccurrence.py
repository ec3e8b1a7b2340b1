"""Item KNN, P3alpha and RP3beta: one weighted count of shared users, divided in different ways."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dataworth.ranking.products import Divisor, one_per_row, top_products
from dataworth.ranking.sparse import (
    Matrix,
    inverse,
    lengths,
    scale_columns,
    transposed,
    with_values,
)
from dataworth.similarity.histories import Histories, Totals

Measure = Literal["cosine", "jaccard", "pearson", "adjusted_cosine"]
ON_RATINGS = ("pearson", "adjusted_cosine")


@dataclass(frozen=True)
class Knn:
    """Pearson centres ratings by item and adjusted cosine by user; the others count positives."""

    measure: Measure = "cosine"
    shrink: float = 0.0

    @property
    def product(self) -> str | float:
        return self.measure if self.measure in ON_RATINGS else 0.0

    def divisor(self, totals: Totals, items: np.ndarray) -> Divisor:
        if self.measure == "jaccard":
            return Divisor(totals.likes[items], totals.likes, self.shrink, union=True)
        squares = {
            "cosine": totals.likes,
            "pearson": totals.item_centred_squares,
            "adjusted_cosine": totals.user_centred_squares,
        }
        norms = np.sqrt(squares[self.measure])
        return Divisor(norms[items], norms, self.shrink)


@dataclass(frozen=True)
class Walk:
    """A random walk from item to user to item: RP3beta, or P3alpha when `beta` is 0."""

    alpha: float = 1.0
    beta: float = 0.0

    @property
    def product(self) -> str | float:
        return self.alpha

    def divisor(self, totals: Totals, items: np.ndarray) -> Divisor:
        return Divisor(totals.likes[items] ** self.alpha, totals.likes**self.beta)


def cooccurrence_rows(
    histories: Histories,
    totals: Totals,
    items: np.ndarray,
    teachers: Sequence[Knn | Walk],
    k: int,
    seed: int,
) -> dict[Knn | Walk, Matrix]:
    """Each teacher's k nearest for ascending `items`. Those with one `product` share its pass."""
    by_product = defaultdict(list)
    for teacher in teachers:
        by_product[teacher.product].append(teacher)
    itself = one_per_row(items, len(totals.likes))
    found: dict[Knn | Walk, Matrix] = {}
    for product, sharing in by_product.items():
        right = _user_rows(histories, totals, product)
        left = transposed(right if len(items) == right.shape[1] else right[:, items])
        if product and not isinstance(product, str):
            left = scale_columns(left, inverse(lengths(right)) ** product)
        divisors = [teacher.divisor(totals, items) for teacher in sharing]
        rows = top_products(left, right, k, divisors, items, seed, masked=itself)
        found.update(zip(sharing, rows, strict=True))
    return found


def _user_rows(histories: Histories, totals: Totals, product: str | float) -> Matrix:
    if product == "pearson":
        rated = histories.rated
        return with_values(rated, rated.data - totals.mean_ratings[rated.indices])
    return histories.centred_by_user() if product == "adjusted_cosine" else histories.liked
