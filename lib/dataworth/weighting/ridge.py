"""A ridge regression from features to users, solved for each cold item among its neighbours.

KNN counts ten near-identical neighbours ten times. Writing the cold item as the best combination
of its neighbours counts them about once, and needs no inverse over all features.
"""

import numpy as np

from dataworth.compiled import inlined, kernel
from dataworth.ranking.sparse import Matrix, Rows, lengths, rows_of, with_values


def local_ridge(neighbors: Matrix, vectors: Matrix, penalty: float) -> Matrix:
    """Each row k of dot products with some rows X of `vectors` becomes (XXᵀ + penalty I)⁻¹ k."""
    solved = with_values(neighbors, neighbors.data.copy())
    size = int(lengths(neighbors).max(initial=0))
    entries = size * int(lengths(vectors).max(initial=0))
    _solve_rows(rows_of(solved), rows_of(vectors), vectors.shape[1], size, entries, penalty)
    return solved


@kernel
def _solve_rows(
    neighbors: Rows, vectors: Rows, width: int, most: int, entries: int, penalty: float
) -> None:
    offsets, features, values = vectors
    gram = np.zeros((most, most), np.float32)
    # For each feature, a linked list of the neighbours so far that have it.
    latest, previous = np.full(width, -1, np.int64), np.empty(entries, np.int64)
    holders, amounts = np.empty(entries, np.uint32), np.zeros(entries, np.float32)
    for row in range(len(neighbors[0]) - 1):
        items = neighbors[1][neighbors[0][row] : neighbors[0][row + 1]]
        count = 0
        for slot in range(len(items)):
            products = gram[slot]
            for other in range(slot):
                products[other] = 0
            products[slot] = penalty
            for entry in range(offsets[items[slot]], offsets[items[slot] + 1]):
                feature, value = features[entry], values[entry]
                previous[count], holders[count], amounts[count] = latest[feature], slot, value
                link = latest[feature] = count
                count += 1
                while link >= 0:
                    products[holders[link]] += value * amounts[link]
                    link = previous[link]
        for item in items:
            for feature in features[offsets[item] : offsets[item + 1]]:
                latest[feature] = -1
        _solve(gram, neighbors[2][neighbors[0][row] : neighbors[0][row + 1]])


@inlined
def _solve(lower: np.ndarray, right: np.ndarray) -> None:
    """Gaussian elimination in place, on the lower triangle of a positive definite matrix."""
    for pivot in range(len(right) - 1, 0, -1):
        source = lower[pivot]
        for row in range(pivot):
            ratio, target = source[row] / source[pivot], lower[row]
            right[row] -= ratio * right[pivot]
            for column in range(row + 1):
                target[column] -= ratio * source[column]
    for row in range(len(right)):
        rest = right[row]
        for column in range(row):
            rest -= lower[row, column] * right[column]
        right[row] = rest / lower[row, row]
