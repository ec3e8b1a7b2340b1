"""Combining what the shards did to the shared rows in one round."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Change(NamedTuple):
    """The rows that a shard touched, how far each could travel, and how each moved."""

    rows: np.ndarray
    travel: np.ndarray
    moves: np.ndarray


def merge(start: np.ndarray, changes: Sequence[Change]) -> np.ndarray:
    """start + sum of moves * s(total travel) / sum of s(travel), with s(t) = 1 - exp(-t).

    s is the share of the way to its optimum that a row covers. A rare row covers little on any
    shard, so its moves add up; a hot row gets all the way on each, so they are averaged.
    """
    moved = np.zeros_like(start)
    total, covered = np.zeros((2, len(start)))
    for rows, travel, moves in changes:
        moved[rows] += moves
        total[rows] += travel
        covered[rows] -= np.expm1(-travel)
    share = (-np.expm1(-total) / np.maximum(covered, 1e-30)).astype(np.float32)
    return start + share[:, None] * moved
