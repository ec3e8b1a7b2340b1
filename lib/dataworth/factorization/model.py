"""One fit's parameters on one shard. Rows: items, the model's feature columns, local users."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from dataworth.compiled import derive_seed
from dataworth.errors import StudyError
from dataworth.factorization import kernel
from dataworth.factorization.runs import epoch_order, in_runs, scattered
from dataworth.factorization.settings import (
    Fit,
    Penalty,
    Recipe,
    best_epoch,
    has_diverged,
    rate_share,
    starting_rate,
)
from dataworth.factorization.shard import Lists, Shard
from dataworth.factorization.vectors import lanes
from dataworth.interactions.kinds import TEST, TRAIN, VALIDATION

_START_SCALE = 0.05
_BIAS_PRIOR = 3.0
# A row met more often than this takes smaller steps, or it would only track the last few users.
_HOT_VISITS = 100
_CURVATURE = {"label": 0.2, "rating": 0.6}
_SCORES_AT_ONCE = 2_000_000


class ShardData:
    """A shard in the kernels' types, shared by the fits of one task.

    `visits` are summed over all shards, by target; a lone shard counts its own.
    """

    def __init__(self, shard: Shard, recipe: Recipe, visits: dict[str, np.ndarray] | None = None):
        self.shard, self.recipe = shard, recipe
        self.own_visits = cache(shard.visits)
        self.visits = visits.__getitem__ if visits else self.own_visits
        self.examples = cache(self._examples)

    def _examples(self, code: int, target: str | None) -> tuple[kernel.Examples, np.ndarray]:
        """The examples that have this target, or all; and the targets, on the model's scale."""
        split = self.shard.splits[code]
        starts = split.user_starts
        used: slice | np.ndarray = np.s_[:]
        targets = split.targets[target].astype(np.float32) if target else np.empty(0)
        if target == "rating":
            used = rated = np.flatnonzero(~np.isnan(targets))
            starts = np.searchsorted(rated, starts)
            targets = (targets[used] - self.recipe.rating_mean) / self.recipe.rating_spread
        examples = in_runs(starts, split.items[used], split.contexts[used], split.pairs[used])
        if code == TRAIN:
            return scattered(examples, targets, derive_seed(self.recipe.seed, "runs"))
        return examples, targets


class Model:
    _vectors: np.ndarray
    _scalars: np.ndarray

    def __init__(self, data: ShardData, fit: Fit) -> None:
        self.data, self.fit = data, fit
        self._recipe, self._settings = data.recipe, data.recipe.settings
        self._lanes = lanes(self._settings.factors)
        self._blocks = self._recipe.space.select(fit.owned + fit.added, fit.placebo)
        self._columns = self._recipe.space.columns_of(self._blocks)
        self._item_count = data.shard.matrices["item"].shape[0]
        self.shared_rows = self._item_count + len(self._columns)
        sides = {level: self._side(matrix) for level, matrix in data.shard.matrices.items()}
        self._sides = kernel.Sides(**sides, first_user_row=self.shared_rows)
        self._seed = derive_seed(self._recipe.seed, "training", fit.seed)
        self._initialise()

    def parameters(self, rows: slice | np.ndarray = np.s_[:]) -> np.ndarray:
        """A copy: each row's vector, then its bias."""
        return np.column_stack([self._vectors[rows], self._scalars["bias"][rows]])

    def set_parameters(self, parameters: np.ndarray, rows: slice = np.s_[:]) -> None:
        self._vectors[rows], self._scalars["bias"][rows] = parameters[:, :-1], parameters[:, -1]

    def train_epoch(self, epoch: int, rate_share: float) -> None:
        examples, targets = self.data.examples(TRAIN, self.fit.target)
        order = epoch_order(len(examples.run_users), derive_seed(self._seed, epoch))
        rate = np.float32(rate_share * starting_rate(self._settings, self.fit.target))
        state = self._sides, self._vectors, self._scalars
        kernel.train_epoch(
            examples, targets, order, *state, rate, self.fit.target == "label", self._lanes
        )

    def travel(self, rate_share: float) -> np.ndarray:
        """For each shared row, this shard's step sizes in an epoch times the loss's curvature."""
        rate = rate_share * starting_rate(self._settings, self.fit.target)
        visits = self._of_shared_rows(self.data.own_visits(self.fit.target))
        scalars = self._scalars[: self.shared_rows]
        # A heavily penalised row settles at once; summing the shards' moves would overshoot.
        penalty = np.maximum(scalars["l2"], scalars["bias_l2"])
        curvature = np.maximum(penalty, _CURVATURE[self.fit.target])
        return (visits * rate * scalars["rate"] * curvature).astype(np.float32)

    def validation_loss(self) -> tuple[float, int]:
        """The summed loss, and the number of examples."""
        examples, targets = self.data.examples(VALIDATION, self.fit.target)
        scores = self._predict(examples)
        with np.errstate(all="ignore"):
            if self.fit.target == "label":
                wrong_way = scores * (1 - 2 * targets)
                losses = np.maximum(wrong_way, 0) + np.log1p(np.exp(-np.abs(scores)))
            else:
                losses = (scores - targets) ** 2
            return float(losses.sum(dtype=np.float64)), len(losses)

    def train_alone(self) -> list[float]:
        """Train to the end and keep the best epoch. Returns the loss after 0, 1, ... epochs."""
        losses: list[float] = []
        best = _cache_aligned(*self._vectors.shape), self._scalars.copy()
        while True:
            share = rate_share(losses, self._settings)
            total, count = self.validation_loss()
            losses.append(total / count)
            if len(losses) > 1 and best_epoch(losses) == len(losses) - 1:
                best[0][:], best[1]["bias"] = self._vectors, self._scalars["bias"]
            if share is None:
                self._vectors, self._scalars = best
                return losses
            self.train_epoch(len(losses) - 1, share)

    def predictions(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the validation and test examples, and probabilities or ratings."""
        codes, recipe = (VALIDATION, TEST), self._recipe
        scores = np.concatenate([self._predict(self.data.examples(c, None)[0]) for c in codes])
        ids = np.concatenate([self.data.shard.splits[code].example_ids for code in codes])
        if self.fit.target == "label":
            return ids, expit(scores)
        return ids, scores * recipe.rating_spread + recipe.rating_mean

    def catalogue_scores(self, lists: Lists) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of (user indices, users x items scores), with -inf for what is no candidate."""
        sides = self._sides._replace(pair=self._side(lists.pair_matrix))
        step = max(1, _SCORES_AT_ONCE // self._item_count)
        for start in range(0, len(lists.users), step):
            block = slice(start, start + step)
            keys = (
                one[block].astype(np.uint32) for one in (lists.users, lists.contexts, lists.pairs)
            )
            users, contexts, pairs = keys
            scores = kernel.predict_catalogue(
                users, contexts, pairs, sides, self._vectors, self._scalars, self._lanes
            )
            candidates = np.unpackbits(lists.candidates[block], axis=1, count=self._item_count)
            np.putmask(scores, candidates == 0, -np.inf)
            yield self.data.shard.user_indices[users], scores

    def _predict(self, examples: kernel.Examples) -> np.ndarray:
        return kernel.predict(examples, self._sides, self._vectors, self._scalars, self._lanes)

    def _of_shared_rows(self, visits: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [visits[: self._item_count], visits[self._item_count + self._columns]]
        )

    @cached_property
    def _is_latent(self) -> np.ndarray:
        is_latent = np.ones(self._recipe.space.width, bool)
        for block in self._blocks:
            is_latent[block.columns.start : block.columns.stop] = block.latent
        return is_latent[self._columns]

    def _side(self, matrix: sparse.csr_array) -> kernel.Side:
        own = matrix[:, self._columns]
        entries = np.empty(own.nnz, kernel.ENTRY)
        entries["row"], entries["value"] = own.indices + self._item_count, own.data
        entries["latent"] = own.data * self._is_latent[own.indices]
        return kernel.Side(own.indptr.astype(np.uint32), entries)

    def _initialise(self) -> None:
        examples, _ = self.data.examples(TRAIN, self.fit.target)
        users = self.data.shard.user_indices
        user_visits = np.bincount(examples.run_users, np.diff(examples.run_starts), len(users))
        visits = np.concatenate(
            [self._of_shared_rows(self.data.visits(self.fit.target)), user_visits]
        )
        features = slice(self._item_count, self.shared_rows)
        self._vectors = _cache_aligned(len(visits), self._settings.factors)
        # Features start at zero, and a row that training never meets stays there.
        scales = _START_SCALE * (visits > 0)
        scales[features] = 0
        keys = np.concatenate([np.arange(self.shared_rows), -1 - users])
        kernel.randomise(self._vectors, keys, scales, self._seed)

        penalty = Penalty.at(self.fit.point, self._settings, self.fit.target)
        self._scalars = scalars = np.zeros(len(visits), kernel.SCALARS)
        per_visit = 1 / np.maximum(visits, 1)
        scalars["l2"] = penalty.l2 + penalty.prior * per_visit
        if self._settings.is_paper:
            scalars["rate"], scalars["bias_l2"] = 1, penalty.l2
        else:
            scalars["rate"] = np.minimum(1, np.sqrt(_HOT_VISITS * per_visit))
            scalars["bias_l2"] = _BIAS_PRIOR * per_visit
            # Many features pulling at once would overshoot.
            scalars["rate"][features] *= min(1, 6 / max(len(self._blocks), 1))
        for block in self._blocks:
            first = features.start + np.searchsorted(self._columns, block.columns.start)
            own = scalars[first : first + len(block.columns)]
            # Penalised by the visit like vectors, so that a large factor gives back the baseline.
            own["bias_l2"] += penalty.l2 * (not self._settings.is_paper)
            for name in ("l2", "bias_l2"):
                own[name] *= self.fit.side_factor(block.dimension)


def require_convergence(fit: Fit, losses: list[float]) -> None:
    if has_diverged(losses):
        epoch = next((e for e, loss in enumerate(losses) if not np.isfinite(loss)), len(losses) - 1)
        raise StudyError(
            f"Model {fit.model} diverged: its validation loss went from {losses[0]:.3g} to "
            f"{losses[epoch]:.3g} by epoch {epoch}. Lower `learning_rate` under [model]."
        )


def _cache_aligned(rows: int, width: int) -> np.ndarray:
    """A row of 16 floats then takes one cache line, not two."""
    raw = np.zeros(rows * width + 16, np.float32)
    start = -raw.ctypes.data % 64 // 4
    return raw[start : start + rows * width].reshape(rows, width)
