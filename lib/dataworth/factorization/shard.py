"""Everything that training needs from one shard of users, as arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dataworth.features.availability import catalogue_of
from dataworth.features.channels import Channel
from dataworth.features.matrices import Columns, ShardFeatures
from dataworth.features.space import FeatureSpace
from dataworth.interactions.candidates import Catalogue
from dataworth.interactions.examples import ExampleList, RatedRows, ordered_rows, with_negatives
from dataworth.interactions.kinds import TEST, TRAIN, UNSCORED, VALIDATION

SCORED, OTHERS = "scored examples", "other examples"
_LISTED_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class ShardPlan:
    """User indices are in hash order, so "the first n users" is a random sample."""

    space: FeatureSpace
    candidate_channels: Sequence[Channel]
    priced: Sequence[str]
    item_count: int
    seed: int
    by_popularity: bool
    targets: Sequence[str]
    scored_users: int
    listed_users: dict[int, int]


@dataclass(frozen=True)
class Split:
    """User u's examples are user_starts[u] to user_starts[u + 1]. Tests carry no targets."""

    user_starts: np.ndarray
    items: np.ndarray
    contexts: np.ndarray
    pairs: np.ndarray
    targets: dict[str, np.ndarray]
    example_ids: np.ndarray


@dataclass(frozen=True)
class Shard:
    user_indices: np.ndarray
    matrices: dict[str, sparse.csr_array]
    splits: dict[int, Split]

    def visits(self, target: str) -> np.ndarray:
        """How often an epoch meets each item, then each feature column."""
        train = self.splits[TRAIN]
        used = ~np.isnan(train.targets[target])
        users = np.repeat(np.arange(len(self.user_indices)), np.diff(train.user_starts))
        entities = {
            "user": users,
            "item": train.items,
            "context": train.contexts,
            "pair": train.pairs,
        }
        counts = {
            level: np.bincount(entities[level][used], minlength=matrix.shape[0])
            for level, matrix in self.matrices.items()
        }
        columns = sum((matrix != 0).T @ counts[level] for level, matrix in self.matrices.items())
        return np.concatenate([counts["item"], columns])


@dataclass(frozen=True)
class Lists:
    """Users whose whole catalogue is ranked, each at the moment of their first row in a split."""

    users: np.ndarray
    contexts: np.ndarray
    candidates: np.ndarray
    pairs: np.ndarray
    pair_matrix: sparse.csr_array


def build_shard(plan: ShardPlan, take: Callable[[str], Columns]) -> Iterator[tuple[str, Any]]:
    """Yields the `shard`, its `lists`, its `coverage`, and its examples: SCORED and OTHERS.

    `take` hands over one input at a time, so that none outlives its use.
    """
    rated = ordered_rows(take("rows"), plan.item_count, plan.seed)
    features = ShardFeatures(plan.space, rated, take("cells"), take("likes"), plan.seed)
    catalogue = _catalogue(plan, features, take("sightings"))
    examples = with_negatives(rated, catalogue, plan.seed)
    row_contexts, context_matrix = features.contexts()
    (pairs, pair_matrix), comparisons = features.pairs(examples.rows, examples.items)
    labels = rated.labels[examples.rows] & ~examples.sampled
    is_scored = (rated.splits == TRAIN) | (rated.user_indices < plan.scored_users)[rated.users]
    splits = np.where(is_scored, rated.splits, np.int8(UNSCORED))[examples.rows]

    def ratings(own: np.ndarray) -> np.ndarray:
        return np.where(examples.sampled[own], np.nan, rated.ratings[examples.rows[own]])

    def split(code: int) -> Split:
        own = np.flatnonzero(splits == code)
        rows = examples.rows[own]
        targets = {
            name: labels[own] if name == "label" else ratings(own).astype(np.float32)
            for name in plan.targets
            if code != TEST
        }
        return Split(
            np.searchsorted(rated.users[rows], np.arange(len(rated.user_indices) + 1, dtype="i4")),
            examples.items[own].astype(np.min_scalar_type(plan.item_count)),
            row_contexts[rows],
            pairs[own],
            targets,
            examples.ids[own[:0] if code == TRAIN else own],
        )

    def listing(own: np.ndarray) -> Columns:
        rows = examples.rows[own]
        return {
            "example_id": examples.ids[own],
            "item": examples.items[own],
            "context": rated.context_indices[rated.contexts[rows]].astype(np.int32),
            "label": labels[own],
            "sampled": examples.sampled[own],
            "split": splits[own],
            "rating": ratings(own),
            "time": rated.times[rows],
            "covered": covered[own],
        }

    matrices = {level: features.entity_matrix(level) for level in ("user", "item")}
    matrices |= {"context": context_matrix, "pair": pair_matrix}
    codes = TRAIN, VALIDATION, TEST
    yield "shard", Shard(rated.user_indices, matrices, {code: split(code) for code in codes})
    yield (
        "lists",
        {
            code: _lists(rated, features, catalogue, row_contexts, code, user_limit)
            for code, user_limit in plan.listed_users.items()
        },
    )
    covered, counts = _coverage(plan, features, examples, comparisons, labels)
    yield "coverage", counts
    for start in range(0, len(splits), _LISTED_AT_ONCE):
        scored = np.isin(splits[start : start + _LISTED_AT_ONCE], (VALIDATION, TEST))
        yield SCORED, listing(start + np.flatnonzero(scored))
        yield OTHERS, listing(start + np.flatnonzero(~scored))


def _catalogue(plan: ShardPlan, features: ShardFeatures, sightings: Columns) -> Catalogue:
    size, by_item = plan.item_count, np.argsort(sightings["item"])
    opens = np.nan_to_num(sightings["first_seen"][by_item])
    weights = sightings["rows"][by_item] if plan.by_popularity else np.ones(size, np.int64)
    limits = [(channel, features.cells(channel)) for channel in plan.candidate_channels]
    return catalogue_of(limits, opens, weights)


def _lists(
    rated: RatedRows,
    features: ShardFeatures,
    catalogue: Catalogue,
    row_contexts: np.ndarray,
    split: int,
    user_limit: int,
) -> Lists:
    in_split = (rated.splits == split) & (rated.user_indices < user_limit)[rated.users]
    users = np.unique(rated.users[in_split & rated.labels])
    starts, ends = (np.searchsorted(rated.users, users, side) for side in ("left", "right"))
    anchors = np.empty(len(users), np.int32)
    candidates = np.empty((len(users), rated.item_count), bool)
    for position, (start, end) in enumerate(zip(starts, ends, strict=True)):
        own = start + np.flatnonzero(in_split[start:end])
        anchors[position] = anchor = own[np.argmin(rated.times[own])]
        candidates[position] = catalogue.candidates(rated.times[anchor], rated.items[anchor])
        candidates[position, rated.items[start:end][rated.splits[start:end] < split]] = False
    every_item = np.tile(np.arange(rated.item_count, dtype=np.int32), len(users))
    (pairs, pair_matrix), _ = features.pairs(np.repeat(anchors, rated.item_count), every_item)
    packed = np.packbits(candidates, axis=1)
    return Lists(users, row_contexts[anchors], packed, pairs.reshape(candidates.shape), pair_matrix)


def _coverage(
    plan: ShardPlan,
    features: ShardFeatures,
    examples: ExampleList,
    comparisons: dict[range, np.ndarray],
    labels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each example's bits; and how many rated negatives, positives and sampled negatives there
    are (row 0) and each feature covers (a row each)."""
    bits = np.zeros(len(labels), np.min_scalar_type(2 ** len(plan.priced) - 1))
    kinds = labels.astype(np.uint8) + 2 * examples.sampled.astype(np.uint8)
    of_kinds = [kinds == kind for kind in range(3)]
    counts = [list(map(np.count_nonzero, of_kinds))]
    for block in plan.space.blocks:
        if block.placebo:
            continue
        if block.encoding:
            covers = features.covers(block, examples.rows, examples.items)
        else:
            covers = comparisons[block.columns] > 0
        counts.append([np.count_nonzero(covers & of_kind) for of_kind in of_kinds])
        if block.dimension in plan.priced:
            bits |= covers.astype(bits.dtype) << plan.priced.index(block.dimension)
    return bits, np.array(counts)
