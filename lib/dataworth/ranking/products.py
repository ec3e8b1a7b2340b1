"""Sparse matrix products that keep each row's top k, so that no full product ever exists."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dataworth.compiled import inlined, kernel
from dataworth.ranking.selection import key_column, key_score, row_salt, select, sort_best_first
from dataworth.ranking.sparse import Matrix, Rows, from_rows, rows_of

_LEAST_POSITIVE = 1e-30


@dataclass(frozen=True)
class Divisor:
    """What a dot product is divided by, given a size for its row and one for its column.

    That is row * column + shrink, or with `union`, row + column - dot + shrink.
    """

    rows: np.ndarray
    columns: np.ndarray
    shrink: float = 0.0
    union: bool = False


@inlined
def row_work(left: Rows, row: int, right: Rows) -> int:
    """The number of additions in left[row] @ right."""
    work = 0
    for entry in range(left[0][row], left[0][row + 1]):
        work += right[0][left[1][entry] + 1] - right[0][left[1][entry]]
    return work


@inlined
def add_rows(left: Rows, row: int, right: Rows, sums: np.ndarray) -> None:
    """sums += left[row] @ right. With no values, `right` holds ones."""
    offsets, columns, values = right
    for entry in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][entry], left[2][entry]
        start, stop = np.uint64(offsets[middle]), np.uint64(offsets[middle + 1])
        if len(values):
            for position in range(start, stop):
                sums[columns[position]] += weight * values[position]
        else:
            for position in range(start, stop):
                sums[columns[position]] += weight


@inlined
def _add_rows_tracked(
    left: Rows, row: int, right: Rows, sums: np.ndarray, touched: np.ndarray
) -> int:
    """`add_rows`, listing the columns reached. One whose sum returns to 0 may be listed twice."""
    offsets, columns, values = right
    count = np.uint64(0)
    for entry in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][entry], left[2][entry]
        for position in range(np.uint64(offsets[middle]), np.uint64(offsets[middle + 1])):
            column = columns[position]
            before = sums[column]
            sums[column] = before + (weight * values[position] if len(values) else weight)
            touched[count] = column
            count += np.uint64(np.float32(before).view(np.int32) == 0)
    return int(count)


@kernel
def add_product(left: Rows, right: Rows, first_row: int, sums: np.ndarray) -> None:
    """sums += left[first_row:][:len(sums)] @ right."""
    for row in range(len(sums)):
        add_rows(left, first_row + row, right, sums[row])


@kernel
def _top_products(
    left: Rows,
    right: Rows,
    masked: Rows,
    divisors: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    ties: tuple[int, np.ndarray],
    k: int,
    ordered: bool,
    out: Rows,
) -> None:
    row_sizes, column_sizes, shrinks, unions = divisors
    width = column_sizes.shape[1]
    sums, dots = np.zeros(width, np.float32), np.zeros(width, np.float32)
    scores, keys = np.zeros(width, np.float32), np.empty(width + k, np.int64)
    touched, every = np.empty(width, np.uint32), np.empty(width, np.uint32)
    for column in range(width):
        every[column] = column

    for row in range(len(left[0]) - 1):
        # Past this, a vectorised sweep of all columns costs less than listing those reached.
        sweep = 3 * row_work(left, row, right) >= width
        if sweep:
            add_rows(left, row, right, sums)
            count, columns = width, every
        else:
            count, columns = _add_rows_tracked(left, row, right, sums, touched), touched
        for entry in range(masked[0][row], masked[0][row + 1]):
            sums[masked[1][entry]] = 0
        if sweep:
            for position in range(width):
                dots[position] = sums[position]
                sums[position] = 0
        else:
            for position in range(count):
                dots[position] = sums[touched[position]]
                sums[touched[position]] = 0

        salt = row_salt(ties[0], ties[1][row])
        for variant in range(len(shrinks)):
            size, sizes, shrink = row_sizes[variant, row], column_sizes[variant], shrinks[variant]
            if not sweep:
                for position in range(count):
                    scores[position] = sizes[touched[position]]
            else:
                for position in range(count):
                    scores[position] = sizes[position]
            union = unions[variant]
            for position in range(count):
                dot, other = dots[position], scores[position]
                divisor = (size + other - dot if union else size * other) + shrink
                scores[position] = dot / divisor if divisor > 0 else np.float32(0)
            found = select(scores[:count], columns, k, _LEAST_POSITIVE, salt, keys)
            if ordered:
                sort_best_first(keys, found)
            start = out[0][variant, row]
            out[0][variant, row + 1] = start + found
            best, best_scores = out[1][variant, start:], out[2][variant, start:]
            for rank in range(found):
                best[rank] = key_column(keys[rank], salt)
                best_scores[rank] = key_score(keys[rank])


def top_products(
    left: Matrix,
    right: Matrix,
    k: int,
    divisors: Sequence[Divisor],
    row_keys: np.ndarray,
    seed: int,
    masked: Matrix | None = None,
    ordered: bool = False,
) -> list[Matrix]:
    """For each divisor, the k largest positive entries in each row of (left @ right) / divisor.

    The divisors share one pass over the product. Entries of `masked` are left out. With `ordered`,
    rows list their entries best first.
    """
    height, width = left.shape[0], right.shape[1]
    if left.shape[1] != right.shape[0] or len(row_keys) != height:
        raise ValueError(f"Cannot multiply {left.shape} by {right.shape} with {len(row_keys)} keys")
    k = max(1, min(k, width))
    offsets, columns, values = rows_of(right)
    sizes = (
        np.array([divisor.rows for divisor in divisors], np.float32),
        np.array([divisor.columns for divisor in divisors], np.float32),
        np.array([divisor.shrink for divisor in divisors], np.float32),
        np.array([divisor.union for divisor in divisors]),
    )
    out = (
        np.zeros((len(divisors), height + 1), np.int64),
        np.empty((len(divisors), height * k), np.uint32),
        np.empty((len(divisors), height * k), np.float32),
    )
    _top_products(
        rows_of(left),
        (offsets, columns, values[:0] if (values == 1).all() else values),
        rows_of(Matrix((height, width)) if masked is None else masked),
        sizes,
        (seed, np.array(row_keys, np.int64)),
        k,
        ordered,
        out,
    )
    return [
        from_rows(ends, best[: ends[-1]], scores[: ends[-1]], width)
        for ends, best, scores in zip(*out, strict=True)
    ]


def top_product(
    left: Matrix,
    right: Matrix,
    k: int,
    row_keys: np.ndarray,
    seed: int,
    masked: Matrix | None = None,
    ordered: bool = False,
) -> Matrix:
    """`top_products` with nothing to divide by."""
    plain = Divisor(np.ones(left.shape[0]), np.ones(right.shape[1]))
    return top_products(left, right, k, [plain], row_keys, seed, masked, ordered)[0]


def top_entries(
    matrix: Matrix, k: int, row_keys: np.ndarray, seed: int, ordered: bool = False
) -> Matrix:
    """Each row's k largest positive entries."""
    identity = one_per_row(np.arange(matrix.shape[1]), matrix.shape[1])
    return top_product(matrix, identity, k, row_keys, seed, ordered=ordered)


def one_per_row(columns: np.ndarray, width: int) -> Matrix:
    return from_rows(np.arange(len(columns) + 1), columns, np.ones(len(columns), np.float32), width)


def padded_columns(ordered: Matrix, n: int) -> np.ndarray:
    """The columns of an ordered top-n product in the form of `top_n`."""
    lists = np.full((ordered.shape[0], n), -1, np.int32)
    lists[np.arange(n) < np.diff(ordered.indptr)[:, None]] = ordered.indices
    return lists
