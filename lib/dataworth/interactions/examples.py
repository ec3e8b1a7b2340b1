"""One shard's rated rows in a fixed order, each followed by its sampled negative."""

from dataclasses import dataclass

import numpy as np

from dataworth.compiled import derive_seed, kernel, mix
from dataworth.interactions.candidates import Catalogue


@dataclass(frozen=True)
class RatedRows:
    """`users` and `contexts` are local: positions in `user_indices` and `context_indices`."""

    user_indices: np.ndarray
    context_indices: np.ndarray
    item_count: int
    users: np.ndarray
    items: np.ndarray
    contexts: np.ndarray
    labels: np.ndarray
    ratings: np.ndarray
    times: np.ndarray
    splits: np.ndarray


@dataclass(frozen=True)
class ExampleList:
    """`rows` names the rated row that an example is, or, if `sampled`, is paired with."""

    ids: np.ndarray
    rows: np.ndarray
    items: np.ndarray
    sampled: np.ndarray


def ordered_rows(columns: dict[str, np.ndarray], item_count: int, seed: int) -> RatedRows:
    """By user, then by a hash of the item, whatever order Spark delivered them in."""
    keys = _order_keys(columns["user"], columns["item"], derive_seed(seed, "order"))
    has_context = columns["context"].any()
    order = np.lexsort((columns["context"], keys)) if has_context else np.argsort(keys)
    user_indices, users = _renumbered(columns["user"][order])
    context_indices, contexts = _renumbered(columns["context"][order])
    return RatedRows(
        user_indices,
        context_indices,
        item_count,
        users,
        columns["item"][order],
        contexts,
        columns["label"][order],
        columns["rating"][order],
        np.nan_to_num(columns["time"][order]),
        columns["split"][order],
    )


def with_negatives(rated: RatedRows, catalogue: Catalogue, seed: int) -> ExampleList:
    """Ids and negatives depend on the user alone, not on who shares the shard."""
    users = rated.user_indices[rated.users]
    negatives = catalogue.draw_negatives(
        users, rated.items, rated.times, derive_seed(seed, "negatives")
    )
    items = np.stack([rated.items, negatives], axis=1).ravel()
    slots = np.flatnonzero(items >= 0)
    rows = (slots >> 1).astype(np.int32)
    user_starts = np.searchsorted(rated.users, np.arange(len(rated.user_indices)))
    first_ids = (rated.user_indices.astype(np.int64) << 32) - 2 * user_starts
    return ExampleList(first_ids[rated.users[rows]] + slots, rows, items[slots], slots & 1 == 1)


def _renumbered(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present = np.zeros(indices.max() + 1, bool)
    present[indices] = True
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[indices]


@kernel
def _order_keys(users: np.ndarray, items: np.ndarray, seed: int) -> np.ndarray:
    keys = np.empty(len(users), np.int64)
    for row in range(len(users)):
        # An odd multiplier permutes 32-bit numbers, so two items never tie.
        bits = mix(seed, users[row])
        scrambled = np.uint64(items[row]) * (bits | np.uint64(1)) + (bits >> np.uint64(32))
        keys[row] = (np.int64(users[row]) << 32) | np.int64(scrambled & np.uint64(0xFFFFFFFF))
    return keys
