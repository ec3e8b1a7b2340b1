"""Feature weights that reproduce a teacher: CFW D, CFW D+V and LFW.

The CFW loss runs over all pairs i ≠ j of warm items, yet no pair is ever formed: it is a quadratic
in D whose terms are sums over features.
"""

from functools import cached_property

import numpy as np
from scipy import optimize, sparse
from scipy.sparse.linalg import lsqr

from dataworth.errors import StudyError
from dataworth.ranking.sparse import Matrix, lengths, per_entry, scale_columns, stacked, transposed
from dataworth.weighting.content import Form
from dataworth.weighting.warm import Warm, normalised

MAX_FEATURE_PAIRS = 200_000_000
_BLOCK_ITEMS = 5000
_SOLVER_STEPS = 100
_FACTORS = 16
_ADAM_STEPS = 80
_ADAM_RATE = 0.05


def require_sparse_pairs(features: Matrix) -> None:
    """Refuse features whose Gram matrix could outgrow a task."""
    bound = min((lengths(features).astype(np.float64) ** 2).sum(), features.shape[1] ** 2)
    if bound > MAX_FEATURE_PAIRS:
        raise StudyError(
            f"Up to {bound:,.0f} pairs of features meet on an item, past the limit of "
            f"{MAX_FEATURE_PAIRS:,}. Set `top` on the widest feature, or raise coldstart.min_items."
        )


class PairLoss:
    """Half the squared error between a teacher and x_iᵀ (D + VᵀV) x_j, over all i ≠ j."""

    def __init__(self, vectors: Matrix, teacher: Matrix) -> None:
        self.vectors = vectors.astype(np.float64)
        self.squares = self.vectors.power(2)
        self.teacher = (teacher - sparse.diags_array(teacher.diagonal())).astype(np.float64)
        meetings = (transposed(self.vectors) @ self.vectors).power(2)
        self.gram = meetings - transposed(self.squares) @ self.squares
        self.target = np.zeros(vectors.shape[1])
        for start in range(0, vectors.shape[0], _BLOCK_ITEMS):
            block = slice(start, start + _BLOCK_ITEMS)
            self.target += ((self.teacher[block] @ self.vectors) * self.vectors[block]).sum(axis=0)

    @cached_property
    def typical_curvature(self) -> float:
        """The unit of penalties, so that one setting suits data of any size."""
        diagonal = self.gram.diagonal()
        shared = diagonal[diagonal > 1e-12]
        return float(np.median(shared)) if len(shared) else 1.0

    @cached_property
    def uniform_weight(self) -> float:
        """The best weight if all features had to share one."""
        return float(self.target.sum() / self.gram.sum()) if self.target.sum() > 0 else 1.0

    def diagonal(self, penalty: float, prior: np.ndarray | float = 0.0) -> np.ndarray:
        """The D ≥ 0 that minimises the loss plus penalty * |D - prior|² / 2."""
        unit = self.uniform_weight
        pull = (self.target + penalty * prior) / unit
        # In these units every weight has the same curvature, which L-BFGS needs.
        scales = 1 / np.sqrt(np.maximum(self.gram.diagonal(), 0) + penalty)

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scaled * scales
            curved = self.gram @ weights + penalty * weights
            return weights @ (curved / 2 - pull), (curved - pull) * scales

        if not len(pull):
            return pull
        options = {"maxiter": _SOLVER_STEPS, "ftol": 1e-12, "gtol": 1e-8}
        bounds = optimize.Bounds(0, np.inf)
        found = optimize.minimize(loss, 1 / scales, jac=True, bounds=bounds, options=options)
        return found.x * scales * unit

    def with_factors(
        self, weights: np.ndarray, factors: np.ndarray, scale: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradients in D and in Vᵀ, for the teacher times `scale`."""
        latent = self.vectors @ factors
        own = (latent**2).sum(axis=1)
        by_feature = self.vectors.T @ latent
        for_weights = self.gram @ weights - scale * self.target
        for_weights += (by_feature**2).sum(axis=1) - self.squares.T @ own
        for_latent = 2 * (
            self.vectors @ (weights[:, None] * by_feature)
            + latent @ (latent.T @ latent)
            - (self.squares @ weights + own)[:, None] * latent
        ) - scale * (self.teacher @ latent + self.teacher.T @ latent)
        return for_weights, self.vectors.T @ for_latent


class Student:
    """Learns from one teacher. Items are unit IDF vectors, so a weight of 1 means plain IDF."""

    def __init__(self, warm: Warm) -> None:
        self._warm = warm
        self._vectors = normalised(scale_columns(warm.features, warm.idf), 1)

    @cached_property
    def _loss(self) -> PairLoss:
        return PairLoss(self._vectors, self._warm.teacher)

    def _form(self, weights: np.ndarray, factors: np.ndarray | None = None) -> Form:
        idf = self._warm.idf
        return Form(weights * idf**2, None if factors is None else factors * idf[:, None])

    def diagonal(self, penalty: float) -> Form:
        """CFW D."""
        loss = self._loss
        return self._form(loss.diagonal(penalty * loss.typical_curvature) / loss.uniform_weight)

    def pooled(self, penalty: float, groups: np.ndarray) -> Form:
        """CFW D, with each weight pulled towards that of its group instead of towards 0."""
        loss = self._loss
        members = sparse.eye_array(groups.max(initial=0) + 1, format="csr")[groups]
        gram = (members.T @ loss.gram @ members).toarray()
        # Groups are pulled in turn, slightly, towards the weight common to all.
        slack = 0.05 * gram.diagonal() + loss.typical_curvature
        pull = members.T @ loss.target + slack * loss.uniform_weight
        by_group = np.maximum(np.linalg.solve(gram + np.diag(slack), pull), 0)
        weights = loss.diagonal(penalty * loss.typical_curvature, by_group[groups])
        return self._form(weights / loss.uniform_weight)

    def with_factors(self, penalty: float, seed: int) -> Form:
        """CFW D+V, by Adam on the exact gradient."""
        loss, width = self._loss, self._vectors.shape[1]
        penalty *= loss.typical_curvature
        start = np.random.default_rng(seed).normal(0, 0.02, (width, _FACTORS))
        both = np.column_stack([np.ones(width), start])
        rates = _ADAM_RATE * np.array([1, *[0.2] * _FACTORS])
        mean, square = np.zeros_like(both), np.zeros_like(both)
        for step in range(1, _ADAM_STEPS + 1):
            gradients = loss.with_factors(both[:, 0], both[:, 1:], 1 / loss.uniform_weight)
            gradient = np.column_stack(gradients) + penalty * both
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            spread = np.sqrt(square / (1 - 0.999**step)) + 1e-12
            both -= rates * mean / (1 - 0.9**step) / spread
            both[:, 0] = np.maximum(both[:, 0], 0)
        return self._form(both[:, 0], both[:, 1:])

    @cached_property
    def _stored_pairs(self) -> Matrix:
        teacher, vectors = self._warm.teacher, self._vectors
        firsts = per_entry(teacher, np.arange(teacher.shape[0]))
        blocks = np.array_split(np.arange(teacher.nnz), 1 + teacher.nnz // 500_000)
        return stacked([vectors[firsts[at]] * vectors[teacher.indices[at]] for at in blocks])

    def least_squares(self, steps: int) -> Form:
        """LFW: unconstrained and unpenalised, on the teacher's stored pairs, stopped early."""
        pairs, targets = self._stored_pairs.astype(np.float64), self._warm.teacher.data
        weights = lsqr(pairs, targets.astype(np.float64), iter_lim=steps)[0]
        return self._form(weights / (np.abs(weights).mean() or 1))
