"""A synthetic catalogue in which `topic` and `maker` drive who likes what, and `noise` does not."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dataworth.interactions.candidates import Catalogue
from dataworth.ranking.sparse import Matrix, column_sums
from dataworth.weighting.protocol import Arena

VALUES = {"topic": 8, "maker": 20, "noise": 12}


@dataclass(frozen=True)
class Planted:
    values: dict[str, np.ndarray]
    liked: np.ndarray

    @classmethod
    def draw(cls, users=300, items=300, seed=0):
        rng = np.random.default_rng(seed)
        values = {name: rng.integers(count, size=items) for name, count in VALUES.items()}
        chance = 0.004
        for name, boost in (("topic", 0.3), ("maker", 0.25)):
            chance = chance + boost * (rng.integers(VALUES[name], size=(users, 1)) == values[name])
        return cls(values, rng.random((users, items)) < chance)

    def arena(self, liked=None):
        liked = Matrix((self.liked if liked is None else liked).astype(np.float32))
        users, items = liked.shape
        blocks = [np.eye(count, dtype=np.float32)[self.values[n]] for n, count in VALUES.items()]
        always = np.full(items, np.inf)
        return Arena(
            sparse.csr_array(np.hstack(blocks)),
            np.repeat(np.arange(len(VALUES)), list(VALUES.values())),
            column_sums(liked),
            Catalogue(-always, always, np.zeros(items, int), np.ones(items)),
            np.arange(users),
            liked,
            np.zeros(liked.nnz),
            seed=0,
        )
