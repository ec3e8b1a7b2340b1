"""The best k of many scores. Ties break by a seeded hash of (row, column), never by position.

A candidate is one int64 that sorts as it ranks: the score's bits, then a reversible hash of its
column. Selection then moves plain integers, without branches.
"""

from typing import Any

import numpy as np

from dataworth.compiled import inlined, kernel, mix

_FIRST, _SECOND = 0x9E3779B1, 0x85EBCA6B
_FIRST_INVERSE, _SECOND_INVERSE = pow(_FIRST, -1, 2**32), pow(_SECOND, -1, 2**32)
_LOW = 2**32 - 1
_ONE = np.uint64(1)
_NO_KEY = np.iinfo(np.int64).min


@inlined
def row_salt(seed: Any, row_key: Any) -> Any:
    return np.int64(mix(seed, row_key) >> np.uint64(32))


@inlined
def _flipped(bits: Any) -> Any:
    """Between a float32's bits and an int of the same order, either way."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@inlined
def _key(score: Any, column: Any, salt: Any) -> np.int64:
    tie = ((np.int64(column) ^ salt) * _FIRST) & _LOW
    tie = ((tie ^ (tie >> 16)) * _SECOND) & _LOW
    bits = np.float32(score + np.float32(0)).view(np.int32)  # Adding 0 makes -0 tie with 0.
    return (_flipped(np.int64(bits)) << 32) | tie


@inlined
def key_column(key: Any, salt: Any) -> np.int64:
    tie = ((key & _LOW) * _SECOND_INVERSE) & _LOW
    return (((tie ^ (tie >> 16)) * _FIRST_INVERSE) & _LOW) ^ salt


@inlined
def key_score(key: Any) -> Any:
    return np.int32(_flipped(key >> 32)).view(np.float32)


@inlined
def _lower_bound(scores: np.ndarray, k: int, maxima: np.ndarray) -> Any:
    """No more than the k-th best score: the least of the maxima of k separate groups."""
    for group in range(k):
        maxima[group] = scores[group]
    for start in range(k, len(scores) - k + 1, k):
        run = scores[start : start + k]
        for group in range(k):
            maxima[group] = run[group] if run[group] > maxima[group] else maxima[group]
    least = maxima[0]
    for group in range(k):
        least = min(least, maxima[group])
    return least


@inlined
def _move_best_to_front(keys: np.ndarray, count: Any, k: int) -> None:
    """Quickselect over distinct keys."""
    low: Any = 0
    high = count
    while low < k < high:
        first, middle, last = keys[low], keys[(low + high - 1) // 2], keys[high - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        if high - low == 2:
            pivot = min(first, last)
        store = np.uint64(low)
        for position in range(np.uint64(low), np.uint64(high)):
            key = keys[position]
            keys[position] = keys[store]
            keys[store] = key
            store += np.uint64(key > pivot)
        if np.int64(store) > k:
            high = np.int64(store)
        else:
            low = np.int64(store)


@kernel
def select(
    scores: np.ndarray, columns: np.ndarray, k: int, floor: float, salt: int, keys: np.ndarray
) -> int:
    """Put the best k scores of at least `floor` in `keys`, unordered, and return their number.

    `keys` is work space too, and must be longer than `scores` by k.
    """
    size, least, count = len(scores), np.float32(floor), np.uint64(0)
    if size > 8 * k:
        least = max(least, _lower_bound(scores, k, keys.view(np.float32)))
    passing = 0
    for position in range(size):
        passing += scores[position] >= least
    if 8 * passing < size:  # So few that a branch is cheaper than a key for each.
        for position in range(size):
            if scores[position] >= least:
                keys[count] = _key(scores[position], columns[position], salt)
                count += _ONE
    else:
        for position in range(size):
            key = _key(scores[position], columns[position], salt)
            keys[position] = key if scores[position] >= least else _NO_KEY
        least_key = _NO_KEY + 1
        if passing > 16 * k:  # A bound on scores cannot thin out ties.
            least_key = max(least_key, _lower_bound(keys[:size], k, keys[size:]))
        for position in range(size):
            key = keys[position]
            keys[count] = key
            count += np.uint64(key >= least_key)
    _move_best_to_front(keys, np.int64(count), k)
    return int(min(np.int64(count), np.int64(k)))


@inlined
def sort_best_first(keys: np.ndarray, count: int) -> None:
    """Insertion sort, for lists that people read."""
    for position in range(1, count):
        key, slot = keys[position], position
        while slot > 0 and keys[slot - 1] < key:
            keys[slot] = keys[slot - 1]
            slot -= 1
        keys[slot] = key


@kernel
def _top_n(
    scores: np.ndarray, row_keys: np.ndarray, seed: int, best: np.ndarray, best_scores: np.ndarray
) -> None:
    columns = np.empty(scores.shape[1], np.uint32)
    for column in range(len(columns)):
        columns[column] = column
    keys = np.empty(len(columns) + best.shape[1], np.int64)
    for row in range(len(scores)):
        salt = row_salt(seed, row_keys[row])
        count = select(scores[row], columns, best.shape[1], -3.4e38, salt, keys)
        sort_best_first(keys, count)
        for rank in range(count):
            best[row, rank] = key_column(keys[rank], salt)
            best_scores[row, rank] = key_score(keys[rank])


def top_n(
    scores: np.ndarray, n: int, row_keys: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's n best columns and their scores, best first.

    A score of -inf masks its column. Short lists are padded with column -1 and score NaN.
    `row_keys` are integers that identify the rows, so that a row's ties do not depend on its batch.
    """
    best = np.full((len(scores), n), -1, np.int32)
    best_scores = np.full((len(scores), n), np.nan, np.float32)
    scores = np.require(scores, np.float32, ["C", "W"])
    _top_n(scores, np.array(row_keys, np.int64), seed, best, best_scores)
    return best, best_scores
