"""FBSM: the form D + VᵀV, learned straight from interactions by BPR."""

import numpy as np

from dataworth.compiled import kernel, mix, uniform
from dataworth.ranking.products import add_rows
from dataworth.ranking.sparse import Matrix, Rows, rows_of, scale_columns
from dataworth.weighting.content import Form
from dataworth.weighting.warm import Warm, normalised

_FACTORS = 16
_EPOCHS = 10
_L2 = 0.002


def fit_fbsm(warm: Warm, liked: Matrix, rate: float, seed: int) -> Form:
    """Items are unit IDF vectors, as for CFW."""
    vectors = normalised(scale_columns(warm.features, warm.idf), 1)
    weights = np.ones(vectors.shape[1])
    factors = np.random.default_rng(seed).normal(0, 0.05, (len(weights), _FACTORS))
    pool = np.flatnonzero(warm.likes)
    for epoch in range(_EPOCHS):
        _epoch(rows_of(liked), rows_of(vectors), pool, weights, factors, rate, seed + epoch)
    return Form(weights * warm.idf**2, factors * warm.idf[:, None])


@kernel
def _epoch(
    liked: Rows,
    vectors: Rows,
    pool: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    rate: float,
    seed: int,
) -> None:
    """For a user's liked item i and another j, raise (p - f_i)ᵀ W f_i over (p - f_i)ᵀ W f_j.

    The profile p sums the history. Its own share of V's step is taken once, after the user's last.
    """
    offsets, features, values = vectors
    size = factors.shape[1]
    profile, has = np.zeros(len(weights), np.float32), np.zeros(len(offsets) - 1, np.bool_)
    whole, rest, gap, owed = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for user in range(len(liked[0]) - 1):
        history = liked[1][liked[0][user] : liked[0][user + 1]]
        if len(history) < 2:
            continue
        share = 1 / (len(history) - 1)
        add_rows(liked, user, vectors, profile)
        for factor in range(size):
            whole[factor] = owed[factor] = 0
        for item in history:
            has[item] = True
            for entry in range(offsets[item], offsets[item + 1]):
                for factor in range(size):
                    whole[factor] += values[entry] * factors[features[entry], factor]

        for item in history:
            other = pool[int(uniform(mix(seed, user), item) * len(pool))]
            if has[other]:
                continue
            pair = (np.int64(item), 1.0), (np.int64(other), -1.0)
            for entry in range(offsets[item], offsets[item + 1]):
                profile[features[entry]] -= values[entry]
            margin = 0.0
            for factor in range(size):
                gap[factor] = 0
            for target, sign in pair:
                for entry in range(offsets[target], offsets[target + 1]):
                    feature, value = features[entry], sign * values[entry]
                    margin += share * profile[feature] * weights[feature] * value
                    for factor in range(size):
                        gap[factor] += value * factors[feature, factor]
                if sign > 0:
                    for factor in range(size):
                        rest[factor] = share * (whole[factor] - gap[factor])
            for factor in range(size):
                margin += rest[factor] * gap[factor]
            step = rate / (1 + np.exp(margin))
            for target, sign in pair:
                for entry in range(offsets[target], offsets[target + 1]):
                    feature, push = features[entry], step * sign * values[entry]
                    weights[feature] += push * share * profile[feature]
                    weights[feature] -= rate * _L2 * weights[feature]
                    # The profile's step, below, includes item i, which is not part of p - f_i.
                    excess = push * share if sign > 0 else 0.0
                    for factor in range(size):
                        decay = rate * _L2 * factors[feature, factor]
                        factors[feature, factor] += (
                            push * rest[factor] - excess * gap[factor] - decay
                        )
            for factor in range(size):
                owed[factor] += step * share * gap[factor]
            for entry in range(offsets[item], offsets[item + 1]):
                profile[features[entry]] += values[entry]

        for item in history:
            has[item] = False
            for entry in range(offsets[item], offsets[item + 1]):
                profile[features[entry]] = 0
                for factor in range(size):
                    factors[features[entry], factor] += values[entry] * owed[factor]
