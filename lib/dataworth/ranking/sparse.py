"""Sparse matrices as kernels take them, and the few operations that scipy lacks."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = sparse.csr_array
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def rows_of(matrix: Matrix) -> Rows:
    """(64-bit offsets, unsigned columns, float32 values): one signature, so one compilation."""
    return (
        np.require(matrix.indptr, np.int64, ["C", "W"]),
        np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32),
        np.require(matrix.data, np.float32, ["C", "W"]),
    )


def from_rows(offsets: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int) -> Matrix:
    """The inverse of `rows_of`. The order within each row is kept."""
    index = np.int32 if offsets[-1] < 2**31 else np.int64
    columns = columns.view(np.int32) if columns.dtype == np.uint32 else columns
    parts = values, columns.astype(index, copy=False), offsets.astype(index, copy=False)
    return Matrix(parts, shape=(len(offsets) - 1, width))


def from_entries(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray | float, shape: tuple[int, int]
) -> Matrix:
    """Entries that share a cell add up."""
    data = np.broadcast_to(np.asarray(values, np.float32), len(rows))
    return Matrix((data, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def with_values(matrix: Matrix, values: np.ndarray) -> Matrix:
    parts = values.astype(np.float32, copy=False), matrix.indices, matrix.indptr
    return Matrix(parts, shape=matrix.shape)


def lengths(matrix: Matrix) -> np.ndarray:
    return np.diff(matrix.indptr)


def per_entry(matrix: Matrix, by_row: np.ndarray) -> np.ndarray:
    return np.repeat(by_row, lengths(matrix))


def row_sums(matrix: Matrix, values: np.ndarray | None = None) -> np.ndarray:
    summed = matrix if values is None else with_values(matrix, values)
    return summed @ np.ones(matrix.shape[1], np.float32)


def column_sums(matrix: Matrix, values: np.ndarray | None = None) -> np.ndarray:
    """Of `values`, one for each entry; by default, the number of entries."""
    return np.bincount(matrix.indices, values, matrix.shape[1]).astype(np.float64)


def scale_rows(matrix: Matrix, factors: np.ndarray) -> Matrix:
    return with_values(matrix, matrix.data * per_entry(matrix, factors.astype(np.float32)))


def scale_columns(matrix: Matrix, factors: np.ndarray) -> Matrix:
    return with_values(matrix, matrix.data * factors.astype(np.float32)[matrix.indices])


def keep_entries(matrix: Matrix, keep: np.ndarray) -> Matrix:
    offsets = np.concatenate([[0], np.cumsum(keep)])[matrix.indptr]
    return from_rows(offsets, matrix.indices[keep], matrix.data[keep], matrix.shape[1])


def transposed(matrix: Matrix) -> Matrix:
    return matrix.T.tocsr()


def stacked(blocks: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(blocks, format="csr")


def inverse(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values != 0)
