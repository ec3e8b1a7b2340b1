"""A fitted channel: from cells to rows of a sparse matrix. Plain data, so it can be stored."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.errors import StudyError

MAX_VALUES_PER_KEY = 10_000
OTHER = "(other)"
_KNOTS = 8


class Cells(NamedTuple):
    """One channel's cells. Tokens are Spark's xxhash64 of the text."""

    keys: np.ndarray
    tokens: np.ndarray
    numbers: np.ndarray
    copies: np.ndarray

    def means(self, size: int) -> np.ndarray:
        """Each key's mean number, NaN if it has none."""
        order = np.lexsort((self.numbers, self.keys))
        keys, copies = self.keys[order], self.copies[order]
        totals = np.bincount(keys, self.numbers[order] * copies, size)
        with np.errstate(invalid="ignore"):
            return totals / np.bincount(keys, copies, size)


@dataclass(frozen=True)
class Encoding:
    """Either a vocabulary (`tokens` and their `texts`), or the `knots` of a number."""

    label: str
    tokens: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    has_other: bool = False
    knots: list[float] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """A readable name for each column."""
        if self.knots:
            return [f"{self.label} ~ {knot:.6g}" for knot in self.knots]
        return [f"{self.label} = {text}" for text in self.texts + [OTHER] * self.has_other]

    @property
    def width(self) -> int:
        return len(self.knots) + len(self.tokens) + self.has_other

    def encode(self, cells: Cells, size: int) -> sparse.csr_array:
        """A row per key: 1 for each known token, or a number's weights on its two nearest knots."""
        if self.knots:
            means = cells.means(size)
            keys = np.flatnonzero(~np.isnan(means))
            position = np.interp(means[keys], self.knots, np.arange(len(self.knots)))
            lower = position.astype(np.int64)
            rows, columns = np.tile(keys, 2), np.concatenate([lower, lower + 1])
            values = np.concatenate([1 - (position - lower), position - lower])
        else:
            rows, columns = (
                cells.keys,
                pd.Index(self.tokens, dtype="int64").get_indexer(cells.tokens),
            )
            if self.has_other:
                columns[columns < 0] = len(self.tokens)
            values = (columns >= 0).astype(np.float64)
        used = values > 0
        entries = values[used].astype(np.float32), (rows[used], columns[used])
        matrix = sparse.csr_array(entries, shape=(size, self.width))
        matrix.data = np.minimum(matrix.data, 1)
        if (most := np.diff(matrix.indptr).max(initial=0)) > MAX_VALUES_PER_KEY:
            raise StudyError(
                f"{self.label} has {most:,} values for one key, past the limit of "
                f"{MAX_VALUES_PER_KEY:,}. Set `top` on the feature."
            )
        return matrix


def quantile_knots(numbers: np.ndarray) -> list[float]:
    """Quantiles make the scale and any heavy tail irrelevant, and let the effect bend."""
    spread = np.quantile(numbers, np.linspace(0.01, 0.99, _KNOTS), method="nearest")
    knots = np.unique(spread)
    return (knots if len(knots) > 1 else np.unique([numbers.min(), numbers.max()])).tolist()


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale rows to length 1, so that a key with many values does not outweigh its id."""
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    values = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    return sparse.csr_array(
        (values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape
    )
