"""From scores and payoffs to money per decision."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from dataworth.valuation.intervals import bucket_means


@dataclass(frozen=True)
class Payoffs:
    """By example. Recommending gains `if_positive` on a positive, or loses `if_negative`."""

    true_positive_benefit: np.ndarray
    true_negative_benefit: np.ndarray
    false_positive_cost: np.ndarray
    false_negative_cost: np.ndarray

    @property
    def if_positive(self) -> np.ndarray:
        return self.true_positive_benefit + self.false_negative_cost

    @property
    def if_negative(self) -> np.ndarray:
        return self.true_negative_benefit + self.false_positive_cost

    def of_recommending(self, labels: np.ndarray, cost_ratio: float = 1.0) -> np.ndarray:
        """What recommending brings beyond holding back; for a top-N slot, all that can differ."""
        return np.where(labels, self.if_positive, -cost_ratio * self.if_negative)

    def of_holding_back(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels, -self.false_negative_cost, self.true_negative_benefit)


def base_rate_weights(
    labels: np.ndarray, sampled: np.ndarray, base_rate: float | None
) -> np.ndarray:
    """Weights under which `base_rate` of the examples are positive.

    The number of sampled negatives is ours and not the world's, so they take up the slack. Rated
    negatives shrink only when they alone are too many, and grow only when there are no others.
    """
    if base_rate is None:
        return np.ones(len(labels))
    wanted = labels.sum() * (1 - base_rate) / base_rate
    rated = len(labels) - labels.sum() - sampled.sum()
    if sampled.any() and wanted >= rated:
        return np.where(sampled, (wanted - rated) / sampled.sum(), 1.0)
    return np.where(labels, 1.0, np.where(sampled, 0.0, wanted / rated))


def best_threshold(scores: np.ndarray, gains: np.ndarray) -> float:
    """The t for which recommending every `score > t` gains most. Ties recommend less."""
    order = np.argsort(-scores)
    ranked = scores[order]
    ends = np.flatnonzero(np.append(ranked[1:] < ranked[:-1], True))
    totals = np.cumsum(gains[order])[ends]
    # Sums that differ only by rounding are ties.
    best = np.argmax(np.append(0, totals) >= max(totals.max(), 0) - 1e-10 * np.abs(gains).sum())
    if best in (0, len(ends)):
        return np.inf if best == 0 else -np.inf
    lowest_in, highest_out = ranked[ends[best - 1]], ranked[ends[best - 1] + 1]
    middle = lowest_in / 2 + highest_out / 2
    return float(middle if middle < lowest_in else highest_out)


def log_odds(scores: np.ndarray, fit_on: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Calibrate scores of any scale by a logistic regression on the examples `fit_on`."""
    if scores.min() >= 0 and scores.max() <= 1:
        scores = logit(np.clip(scores, 1e-7, 1 - 1e-7))
    standard = (scores - scores[fit_on].mean()) / (scores[fit_on].std() or 1)
    design = np.column_stack([standard[fit_on], np.ones(len(labels))])
    coefficients = np.zeros(2)
    for _ in range(12):
        chance = expit(design @ coefficients)
        # The unit ridge keeps a perfectly separated set finite.
        curvature = design.T @ (design * (chance * (1 - chance))[:, None]) + np.eye(2)
        coefficients += np.linalg.solve(curvature, design.T @ (labels - chance) - coefficients)
    return coefficients[0] * standard + coefficients[1]


def auc(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, buckets: np.ndarray
) -> np.ndarray:
    """The weighted AUC by bucket, from each example's placement among the other class."""
    _, level = np.unique(scores, return_inverse=True)
    of_positives, of_negatives = weights * labels, weights * ~labels

    def share_below(own: np.ndarray) -> np.ndarray:
        at_level = np.bincount(level, own)
        return ((np.cumsum(at_level) - at_level / 2) / own.sum())[level]

    from_positives = bucket_means(share_below(of_negatives), of_positives, buckets)
    from_negatives = bucket_means(1 - share_below(of_positives), of_negatives, buckets)
    return from_positives + from_negatives - from_positives.mean()


def ranking_scale(labels: np.ndarray, weights: np.ndarray, payoffs: Payoffs) -> float:
    """Money per unit of AUC: p(1 - p) times the sum of the four payoffs."""
    rate = np.average(labels, weights=weights)
    if_positive = np.average(payoffs.if_positive, weights=weights * labels)
    if_negative = np.average(payoffs.if_negative, weights=weights * ~labels)
    return float(rate * (1 - rate) * (if_positive + if_negative))
