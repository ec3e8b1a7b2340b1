"""SLIM: each item as a sparse, non-negative combination of its nearest candidates by cosine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dataworth.compiled import inlined, kernel, mix, uniform
from dataworth.ranking.products import add_rows, row_work, top_entries
from dataworth.ranking.sparse import (
    Matrix,
    Rows,
    per_entry,
    rows_of,
    transposed,
    with_values,
)
from dataworth.similarity.cooccurrence import Knn, cooccurrence_rows
from dataworth.similarity.histories import Histories, Totals

CANDIDATES = 200
_GRAM_BYTES = 2**28
_MAX_SWEEPS = 200


@dataclass(frozen=True)
class SlimNet:
    """Minimises |r - Rw|² / 2 + l1 * sum(w) + l2 * |w|² / 2, until no weight moves `tolerance`."""

    l1: float = 1.0
    l2: float = 50.0
    tolerance: float = 1e-4


@dataclass(frozen=True)
class SlimBpr:
    """Ranks each liked item above a random other one, by SGD."""

    rate: float = 0.01
    l2: float = 0.01
    epochs: int = 10


def slim_rows(
    histories: Histories,
    totals: Totals,
    items: np.ndarray,
    teachers: Sequence[SlimNet | SlimBpr],
    k: int,
    seed: int,
) -> dict[SlimNet | SlimBpr, Matrix]:
    """For each of `items`, the k items that predict it most. `histories` must hold every user.

    BPR moves the rows of two items at once, so it also needs every item.
    """
    if not teachers:
        return {}
    nearest = Knn("cosine", shrink=1.0)
    size = max(CANDIDATES, k)
    candidates = cooccurrence_rows(histories, totals, items, [nearest], size, seed)[nearest]
    candidates.sort_indices()
    nets = [teacher for teacher in teachers if isinstance(teacher, SlimNet)]
    weights: dict[SlimNet | SlimBpr, np.ndarray] = {}
    if nets:
        weights.update(zip(nets, _fit_nets(histories.liked, items, candidates, nets), strict=True))
    for teacher in teachers:
        if isinstance(teacher, SlimBpr):
            if not np.array_equal(items, np.arange(len(totals.likes))):
                raise ValueError("SLIM by BPR cannot be split into blocks of items")
            learned = rows_of(with_values(candidates, np.zeros(candidates.nnz)))
            settings = teacher.rate, teacher.l2, teacher.epochs
            _bpr(rows_of(histories.liked), np.flatnonzero(totals.likes), learned, *settings, seed)
            weights[teacher] = learned[2]
    return {
        teacher: top_entries(with_values(candidates, values), k, items, seed)
        for teacher, values in weights.items()
    }


def _fit_nets(
    liked: Matrix, items: np.ndarray, candidates: Matrix, nets: Sequence[SlimNet]
) -> np.ndarray:
    """Batch by batch, fill each item's small Gram matrix, then solve it for every setting."""
    by_item = rows_of(transposed(liked))
    offsets, columns, values = rows_of(liked)
    by_user = offsets, columns, values[:0]
    sizes = np.diff(candidates.indptr).astype(np.int64)
    gram_ends = np.cumsum(sizes * (sizes + 1))
    grams = np.empty(min(_GRAM_BYTES // 4, gram_ends.max(initial=0)), np.float32)
    weights = np.zeros((len(nets), candidates.nnz), np.float32)
    start = 0
    while start < len(items):
        before = gram_ends[start - 1] if start else 0
        stop = int(np.searchsorted(gram_ends, before + len(grams), side="right"))
        batch = candidates[start:stop]
        starts = np.concatenate([[0], gram_ends[start : stop - 1] - before])
        owners = per_entry(batch, np.arange(stop - start))
        uses = np.argsort(batch.indices, kind="stable")
        targets = items[start:stop].astype(np.int64)
        _fill_grams(by_item, by_user, rows_of(batch), targets, uses, owners, starts, grams)
        for net, learned in zip(nets, weights[:, candidates.indptr[start] :], strict=True):
            _descend(sizes[start:stop], starts, grams, net.l1, net.l2, net.tolerance, learned)
        start = stop
    return weights


@kernel
def _fill_grams(
    by_item: Rows,
    by_user: Rows,
    batch: Rows,
    targets: np.ndarray,
    uses: np.ndarray,
    owners: np.ndarray,
    starts: np.ndarray,
    grams: np.ndarray,
) -> None:
    """A target's matrix has a row for each candidate, then one for the target itself.

    `uses` are the batch's entries in order of candidate, so that each one's users are walked once.
    """
    offsets, candidates, _ = batch
    shared = np.zeros(len(by_item[0]) - 1, np.float32)
    current: Any = -1
    for entry in uses:
        if np.int64(candidates[entry]) != current:
            if current >= 0:
                _clear(by_item, current, by_user, shared)
            current = np.int64(candidates[entry])
            add_rows(by_item, current, by_user, shared)
        owner = owners[entry]
        others = candidates[offsets[owner] : offsets[owner + 1]]
        slot, size = entry - offsets[owner], len(others)
        row = grams[starts[owner] + slot * size :]
        for other in range(size):
            row[other] = shared[others[other]]
        grams[starts[owner] + size * size + slot] = shared[targets[owner]]


@inlined
def _clear(by_item: Rows, item: int, by_user: Rows, shared: np.ndarray) -> None:
    if 16 * row_work(by_item, item, by_user) > len(shared):
        for other in range(len(shared)):
            shared[other] = 0
    else:
        for user in by_item[1][by_item[0][item] : by_item[0][item + 1]]:
            for other in by_user[1][by_user[0][user] : by_user[0][user + 1]]:
                shared[other] = 0


@kernel
def _descend(
    sizes: np.ndarray,
    starts: np.ndarray,
    grams: np.ndarray,
    l1: float,
    l2: float,
    tolerance: float,
    learned: np.ndarray,
) -> None:
    """Cyclic coordinate descent. `residuals` is Rᵀ(r - Rw)."""
    first = 0
    for target in range(len(sizes)):
        size, gram = sizes[target], grams[starts[target] :]
        weights, residuals = learned[first : first + size], gram[size * size :][:size].copy()
        first += size
        for _ in range(_MAX_SWEEPS):
            largest = np.float32(0)
            for slot in range(size):
                if weights[slot] == 0 and residuals[slot] <= l1:
                    continue
                row = gram[slot * size :]
                pull = residuals[slot] + row[slot] * weights[slot] - l1
                weight = np.float32(max(pull, 0.0) / (row[slot] + l2))
                step, weights[slot] = weight - weights[slot], weight
                for other in range(size):
                    residuals[other] -= step * row[other]
                largest = max(largest, abs(step))
            if largest < tolerance:
                break


@kernel
def _bpr(
    liked: Rows, pool: np.ndarray, learned: Rows, rate: float, l2: float, epochs: int, seed: int
) -> None:
    offsets, candidates, weights = learned
    has = np.zeros(len(offsets) - 1, np.bool_)
    for epoch in range(epochs):
        for user in range(len(liked[0]) - 1):
            history = liked[1][liked[0][user] : liked[0][user + 1]]
            for item in history:
                has[item] = True
            for item in history:
                other = pool[int(uniform(mix(mix(seed, epoch), user), item) * len(pool))]
                if has[other]:
                    continue
                pair = (np.int64(item), 1.0), (np.int64(other), -1.0)
                margin = 0.0
                for target, sign in pair:
                    for entry in range(offsets[target], offsets[target + 1]):
                        margin += sign * weights[entry] * has[candidates[entry]]
                push = 1 / (1 + np.exp(margin))
                for target, sign in pair:
                    for entry in range(offsets[target], offsets[target + 1]):
                        if has[candidates[entry]]:
                            weights[entry] += rate * (sign * push - l2 * weights[entry])
            for item in history:
                has[item] = False
