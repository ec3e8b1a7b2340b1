"""Some users' interactions as matrices, and the totals by item that teachers need of all users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dataworth.compiled import derive_seed, uniforms
from dataworth.ranking.sparse import (
    Matrix,
    column_sums,
    from_entries,
    inverse,
    keep_entries,
    lengths,
    per_entry,
    row_sums,
    stacked,
    with_values,
)

# A user costs the square of their history, and the longest say least about any one pair.
MAX_HISTORY = 2000


@dataclass(frozen=True)
class Histories:
    """A row for each of `users`. `liked` holds ones; `rated` holds ratings, where they are used."""

    users: np.ndarray
    liked: Matrix
    rated: Matrix

    @classmethod
    def of(cls, liked: Matrix, rated: Matrix | None = None) -> Self:
        return cls(
            np.arange(liked.shape[0]), liked, Matrix(liked.shape) if rated is None else rated
        )

    @classmethod
    def from_rows(cls, rows: Mapping[str, np.ndarray], items: int) -> Self:
        """From distinct pairs in any order: columns user, item, label, and perhaps rating."""
        present = np.bincount(rows["user"] - rows["user"].min()) > 0
        owners = (np.cumsum(present) - 1)[rows["user"] - rows["user"].min()]
        users = np.flatnonzero(present) + rows["user"].min()
        ratings = rows.get("rating", np.full(len(owners), np.nan))

        def matrix(kept: np.ndarray, values: np.ndarray | float) -> Matrix:
            return from_entries(owners[kept], rows["item"][kept], values, (len(users), items))

        is_rated = ~np.isnan(ratings)
        return cls(users, matrix(rows["label"], 1), matrix(is_rated, ratings[is_rated]))

    @classmethod
    def joined(cls, parts: Sequence["Histories"]) -> Self:
        return cls(
            np.concatenate([part.users for part in parts]),
            stacked([part.liked for part in parts]),
            stacked([part.rated for part in parts]),
        )

    def rows(self, positions: np.ndarray) -> "Histories":
        return Histories(self.users[positions], self.liked[positions], self.rated[positions])

    def touching(self, items: np.ndarray) -> "Histories":
        """The users with an interaction in a mask of items."""
        counts = (row_sums(matrix, items[matrix.indices]) for matrix in (self.liked, self.rated))
        return self.rows(np.flatnonzero(sum(counts)))

    def on(self, items: np.ndarray, seed: int) -> "Histories":
        """Only the interactions in a mask of items, with the longest histories sampled down."""
        liked, rated = (
            _capped(keep_entries(matrix, items[matrix.indices]), self.users, seed)
            for matrix in (self.liked, self.rated)
        )
        return Histories(self.users, liked, rated)

    def centred_by_user(self) -> Matrix:
        sums = self.rated.astype(np.float64).sum(axis=1)
        means = sums * inverse(lengths(self.rated))
        return with_values(self.rated, self.rated.data - per_entry(self.rated, means))

    def totals(self) -> "Totals":
        ratings = self.rated.data.astype(np.float64)
        return Totals(
            column_sums(self.liked),
            column_sums(self.rated),
            column_sums(self.rated, ratings),
            column_sums(self.rated, ratings**2),
            column_sums(self.rated, self.centred_by_user().data ** 2),
        )


@dataclass(frozen=True)
class Totals:
    """Sums over users for each item, so those of separate users add up."""

    likes: np.ndarray
    ratings: np.ndarray
    rating_sums: np.ndarray
    rating_squares: np.ndarray
    user_centred_squares: np.ndarray

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(value + vars(other)[name] for name, value in vars(self).items()))

    @property
    def mean_ratings(self) -> np.ndarray:
        return self.rating_sums * inverse(self.ratings)

    @property
    def item_centred_squares(self) -> np.ndarray:
        squares = self.rating_squares - self.rating_sums * self.mean_ratings
        return np.where(squares > 1e-9 * self.rating_squares, squares, 0)


def _capped(matrix: Matrix, users: np.ndarray, seed: int) -> Matrix:
    too_long = np.flatnonzero(lengths(matrix) > MAX_HISTORY)
    if not len(too_long):
        return matrix
    keep = np.ones(matrix.nnz, bool)
    for row in too_long:
        start, stop = matrix.indptr[row : row + 2]
        items = matrix.indices[start:stop].astype(np.int64)
        draws = uniforms(derive_seed(seed, "history", users[row]), items)
        keep[start + np.argsort(draws)[MAX_HISTORY:]] = False
    return keep_entries(matrix, keep)
