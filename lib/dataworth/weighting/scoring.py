"""From links between items to each user's list of cold items."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.compiled import inlined, kernel
from dataworth.ranking.products import add_product
from dataworth.ranking.selection import top_n
from dataworth.ranking.sparse import Matrix, lengths, rows_of, transposed
from dataworth.weighting.audience import Audience

_CHUNK_SCORES = 2**17
# A signal is read through two logarithms: one bends near its typical size, one far above it.
CURVE_GAINS = (4.0, 0.125)


@inlined
def _soft_log(value: Any) -> Any:
    """sign(x) * log2(1 + |x|), linear between powers of two: a float's own bits, read as an int."""
    bits = np.float32(np.float32(1) + abs(value)).view(np.int32)
    size = np.float32(np.int32(bits - np.int32(127 << 23))) * np.float32(2.0**-23)
    return size if value >= 0 else -size


@kernel
def add_curves(
    signal: np.ndarray, scales: np.ndarray, fine: float, coarse: float, scores: np.ndarray
) -> None:
    """scores += the two curves of each row of `signal` times its scale, weighted."""
    for row in range(len(signal)):
        high, low = (
            np.float32(scales[row] * CURVE_GAINS[0]),
            np.float32(scales[row] * CURVE_GAINS[1]),
        )
        values, sums = signal[row], scores[row]
        for column in range(len(values)):
            sums[column] += np.float32(fine) * _soft_log(high * values[column]) + np.float32(
                coarse
            ) * _soft_log(low * values[column])


def history_scales(history: Matrix) -> np.ndarray:
    """Long histories give large signals; this takes part of that out."""
    return (lengths(history) + 1.0) ** -0.25


@dataclass(frozen=True)
class Scorer:
    """Scores for some cold items: `prior`, plus history @ linksᵀ for each of `links`.

    With `curves`, a row of (scale, fine weight, coarse weight) each, they go through `add_curves`.
    Users with no history get `fallback`.
    """

    links: list[Matrix]
    prior: np.ndarray
    fallback: np.ndarray
    curves: np.ndarray | None = None

    def signals(self, history: Matrix) -> Iterator[tuple[int, np.ndarray]]:
        """For each chunk of users, its first row and its signals, in an array that is reused."""
        by_source = [rows_of(transposed(links)) for links in self.links]
        users, rows = history.shape[0], rows_of(history)
        size = max(16, _CHUNK_SCORES // max(1, len(self.prior)))
        sums = np.empty((len(by_source), size, len(self.prior)), np.float32)
        for start in range(0, users, size):
            chunk = sums[:, : users - start]
            for links, signal in zip(by_source, chunk, strict=True):
                signal.fill(0)
                add_product(rows, links, start, signal)
            yield start, chunk

    def top(self, audience: Audience, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Each user's n best candidates and their scores, as from `top_n`."""
        best = np.empty((len(audience.users), n), np.int32)
        best_scores = np.empty(best.shape, np.float32)
        scales, is_new = history_scales(audience.history), lengths(audience.history) == 0
        for start, signals in self.signals(audience.history):
            rows = slice(start, start + signals.shape[1])
            scores = np.tile(self.prior.astype(np.float32), (signals.shape[1], 1))
            for position, signal in enumerate(signals):
                if self.curves is None:
                    scores += signal
                else:
                    scale, fine, coarse = self.curves[position]
                    add_curves(signal, scales[rows] * scale, fine, coarse, scores)
            scores[is_new[rows]] = self.fallback
            audience.mask(start, scores)
            best[rows], best_scores[rows] = top_n(scores, n, audience.users[rows], seed)
        return best, best_scores

    def similarity(self) -> Matrix:
        """One cold-by-warm matrix: the score that a history of that one warm item would add."""
        if self.curves is None:
            return self.links[0]
        total = Matrix(self.links[0].shape, dtype=np.float32)
        for links, (scale, fine, coarse) in zip(self.links, self.curves, strict=True):
            curved = links.copy()
            curved.data[:] = 0
            scales = history_scales(Matrix([[1]])) * scale
            add_curves(links.data[None], scales, fine, coarse, curved.data[None])
            total = total + curved
        return total
