"""Precision, recall, MRR, MAP and NDCG of top-k lists, with binary relevance."""

import numpy as np

from dataworth.ranking.sparse import Matrix, lengths, per_entry

METRICS = ("precision", "recall", "mrr", "map", "ndcg")


def hits_of(lists: np.ndarray, relevant: Matrix) -> np.ndarray:
    """Whether each listed column is among its row's relevant ones. Padding (-1) never is."""
    starts = np.arange(len(lists), dtype=np.int64) * relevant.shape[1]
    wanted = np.append(np.sort(per_entry(relevant, starts) + relevant.indices), -1)
    listed = starts[:, None] + lists
    return (wanted[np.searchsorted(wanted[:-1], listed)] == listed) & (lists >= 0)


def ideal_gain(relevant_counts: np.ndarray, k: int) -> np.ndarray:
    """The DCG at k of a perfect list."""
    return np.cumsum(_discounts(k))[np.minimum(relevant_counts, k) - 1]


def ranking_metrics(lists: np.ndarray, relevant: Matrix, k: int) -> dict[str, np.ndarray]:
    """Each metric at k, by row. Every row must have something relevant.

    Precision divides by k even when a list is shorter, and MAP by min(k, relevant).
    """
    counts = lengths(relevant)
    if not counts.all() or lists.shape[1] < k:
        raise ValueError("Each row needs a relevant column, and room for k in its list")
    hits = hits_of(lists[:, :k], relevant)
    ranks = np.arange(1, k + 1)
    return {
        "precision": hits.sum(1) / k,
        "recall": hits.sum(1) / counts,
        "mrr": (hits / ranks).max(1),
        "map": (hits * hits.cumsum(1) / ranks).sum(1) / np.minimum(counts, k),
        "ndcg": (hits * _discounts(k)).sum(1) / ideal_gain(counts, k),
    }


def _discounts(k: int) -> np.ndarray:
    return 1 / np.log2(np.arange(k) + 2)
