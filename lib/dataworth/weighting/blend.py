"""Learning how to weigh the signals, by a smooth stand-in for the quality of a list's top."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.special import expit

from dataworth.ranking.metrics import ideal_gain
from dataworth.ranking.sparse import per_entry
from dataworth.weighting.audience import Audience
from dataworth.weighting.scoring import Scorer, add_curves, history_scales

# A positive with soft rank r gains (1 + r / _TOP) ** -_DECAY, much like a DCG discount.
_TOP, _DECAY = 3.0, 0.45
_PENALTY = 3e-3
_STEPS = 30
_RANKS_IN_FULL = 25


@dataclass(frozen=True)
class Examples:
    """Inputs of each user's positives, and of rivals that stand for `rival_counts` items each."""

    scales: np.ndarray
    positives: np.ndarray
    owners: np.ndarray
    rivals: np.ndarray
    rival_counts: np.ndarray

    def fit(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A scorer's `curves` and the weights of the traits, learned from a mask of users."""
        kept = users[self.owners]
        owners = (np.cumsum(users) - 1)[self.owners[kept]]
        counts, rivals = self.rival_counts[users], self.rivals[:, users]
        rivals = rivals.reshape(len(rivals), -1)
        spread = rivals.std(axis=1, dtype=np.float64)
        spread[spread < 1e-6] = np.inf
        positives = self.positives[:, kept].astype(np.float64)
        importance = 1 / ideal_gain(np.bincount(owners), 10)[owners]
        with np.errstate(divide="ignore"):
            log_counts = np.log(counts)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = weights / spread
            scores = (scaled.astype(np.float32) @ rivals).reshape(counts.shape) + log_counts
            highest = np.maximum(scores.max(axis=1), -1e4)
            shares = np.exp(scores - highest[:, None])
            totals = shares.sum(axis=1, dtype=np.float64) + 1e-30
            margins = scaled @ positives - (highest + np.log(totals / _TOP))[owners]
            gains = importance * np.exp(-_DECAY * np.logaddexp(0, -margins)) + 1e-300
            pulls = gains * expit(-margins) / gains.sum()
            shares *= (np.bincount(owners, pulls) / totals).astype(np.float32)[:, None]
            gradient = (rivals @ shares.ravel() - positives @ pulls) / spread
            value = -np.log(gains.sum()) / _DECAY + _PENALTY * weights @ weights
            return value, gradient + 2 * _PENALTY * weights

        start = np.full(len(spread), 0.1)
        found = optimize.minimize(
            loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}
        )
        curves, traits = np.split(found.x / spread, [2 * len(self.scales)])
        return np.column_stack([self.scales, curves.reshape(-1, 2)]), traits


def draw_examples(scorer: Scorer, traits: np.ndarray, audience: Audience, seed: int) -> Examples:
    """Rivals are all the items at the top of a rough ranking, and ever fewer further down."""
    width, users = traits.shape[1], len(audience.users)
    edges = [0]
    while edges[-1] < width:
        edges.append(min(width, edges[-1] + 1 + edges[-1] // _RANKS_IN_FULL))
    sizes = np.diff(edges)
    ranks = edges[:-1] + np.random.default_rng(seed).integers(0, sizes, (users, len(sizes)))
    relevant, scales = audience.relevant, history_scales(audience.history).astype(np.float32)
    owners = per_entry(relevant, np.arange(users))
    columns = np.empty(ranks.shape, np.int64)
    counts = np.empty(ranks.shape, np.float32)
    rivals = np.empty((len(scorer.links), *ranks.shape), np.float32)
    positives = np.empty((len(scorer.links), relevant.nnz), np.float32)
    squares = np.zeros(len(scorer.links))
    for start, signals in scorer.signals(audience.history):
        local = np.arange(signals.shape[1])[:, None]
        rows = slice(start, start + len(local))
        entries = slice(relevant.indptr[rows.start], relevant.indptr[rows.stop])
        liked = owners[entries] - start, relevant.indices[entries]
        rough = np.tile(traits[0].astype(np.float32), (len(local), 1))
        for position, signal in enumerate(signals):
            mean_squares = np.einsum("ij,ij->i", signal, signal).astype(np.float64) / width
            squares[position] += mean_squares @ scales[rows] ** 2
            add_curves(signal, 1 / np.sqrt(mean_squares + 1e-30), 1 / len(signals), 0.0, rough)
        audience.mask(start, rough)
        rough[liked] = -np.inf
        columns[rows] = np.take_along_axis(_best_first(rough), ranks[rows], axis=1)
        counts[rows] = sizes * np.isfinite(rough[local, columns[rows]])
        rivals[:, rows] = signals[:, local, columns[rows]] * scales[rows, None]
        positives[:, entries] = signals[:, *liked] * scales[owners[entries]]
    typical = np.sqrt(squares / users)
    signal_scales = np.divide(1, typical, out=np.zeros(len(typical)), where=typical > 0)
    rival_inputs = _inputs(
        rivals.reshape(len(rivals), -1), signal_scales, traits[:, columns.ravel()]
    )
    return Examples(
        signal_scales,
        _inputs(positives, signal_scales, traits[:, relevant.indices]),
        owners,
        rival_inputs.reshape(-1, *ranks.shape),
        counts,
    )


def _best_first(scores: np.ndarray) -> np.ndarray:
    """Like argsort, to three decimals, but with ties in the same order on every CPU."""
    steps = (np.clip(scores, -1e3, 1e3) * -1000).astype(np.int64)
    return np.sort((steps << 32) + np.arange(scores.shape[1])) & 0xFFFFFFFF


def _inputs(signals: np.ndarray, scales: np.ndarray, traits: np.ndarray) -> np.ndarray:
    curves = np.zeros((2, *signals.shape), np.float32)
    add_curves(signals, scales, 1.0, 0.0, curves[0])
    add_curves(signals, scales, 0.0, 1.0, curves[1])
    return np.concatenate([*curves.swapaxes(0, 1), traits], dtype=np.float32)
