"""The evidence that `blend` weighs: links from cold to warm items, and traits of the cold ones."""

import numpy as np

from dataworth.ranking.products import top_entries, top_product
from dataworth.ranking.sparse import (
    Matrix,
    inverse,
    lengths,
    per_entry,
    row_sums,
    scale_columns,
    scale_rows,
    with_values,
)
from dataworth.weighting.content import Cold, Form
from dataworth.weighting.ridge import local_ridge
from dataworth.weighting.warm import Warm, normalised, norms

SIGNALS = ("broad", "closest", "cfw", "cfw_ridge", "common_ridge", "rare_ridge", "walk")
TRAITS = ("popularity", "feature_count", "crowding")
_POWER = 0.5
_RIDGE_NEIGHBORS = 100
_RIDGE_PENALTY = 3.0


def blend_signals(warm: Warm, cold: Cold, cfw: Form) -> tuple[list[Matrix], np.ndarray]:
    """A cold-by-warm matrix for each of SIGNALS, and a row of values for each of TRAITS."""

    def nearest(form: Form, k: int) -> Matrix:
        return form.neighbors(warm, cold, k, [_POWER])[0]

    def fewer(matrix: Matrix, k: int) -> Matrix:
        return top_entries(matrix, k, cold.keys, cold.seed)

    def own_similarity(form: Form) -> tuple[Matrix, float]:
        vectors = normalised(form.vectors(warm.features, warm), _POWER)
        return vectors, warm.mean_of(norms(vectors) ** 2) or 1.0

    def ridge(form: Form, neighbors: Matrix) -> Matrix:
        vectors, unit = own_similarity(form)
        return local_ridge(neighbors, vectors, _RIDGE_PENALTY * unit)

    idf, common, rare = (Form(warm.idf**power) for power in (2, 1, 4))
    broad, by_cfw = nearest(idf, 1000), nearest(cfw, 200)
    close = fewer(broad, 200)
    best = row_sums(fewer(close, 1))
    close = with_values(close, close.data * (close.data / per_entry(close, best)) ** 3)
    crowding = row_sums(close) / own_similarity(idf)[1]
    cfw_ridge = ridge(cfw, fewer(by_cfw, _RIDGE_NEIGHBORS))
    steps = normalised(warm.teacher, 1)
    links = [
        scale_columns(broad, inverse(np.sqrt(warm.likes))),
        scale_rows(close, inverse(np.sqrt(crowding))),
        by_cfw,
        cfw_ridge,
        ridge(common, nearest(common, _RIDGE_NEIGHBORS)),
        ridge(rare, nearest(rare, _RIDGE_NEIGHBORS)),
        normalised(top_product(cfw_ridge, steps, 500, cold.keys, cold.seed), 1),
    ]
    popularity = warm.expected_log_likes(cold.features) - warm.popularity_weights[-1]
    return links, np.stack([popularity, np.log1p(lengths(cold.features)), np.log1p(crowding)])
