"""A shard's cells as sparse matrices over the feature space: by user, item, context and pair."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.compiled import derive_seed, uniforms
from dataworth.errors import StudyError
from dataworth.features import comparisons
from dataworth.features.channels import Channel
from dataworth.features.encoding import Cells, unit_rows
from dataworth.features.space import ALWAYS_ON, Block, FeatureSpace
from dataworth.interactions.examples import RatedRows

Columns = dict[str, np.ndarray]
Coded = tuple[np.ndarray, sparse.csr_array]
_DISTANCE_ORDER = "A distance takes latitude, longitude, latitude, longitude."


class ShardFeatures:
    """A pair is named by a rated row, which gives user, context and time, and by an item."""

    def __init__(
        self, space: FeatureSpace, rows: RatedRows, cells: Columns, likes: Columns, seed: int
    ) -> None:
        self._space, self._rows, self._cells, self._seed = space, rows, cells, seed
        by_friend = np.argsort(likes["user"])
        self._likes = {name: values[by_friend] for name, values in likes.items()}
        on_pair = (cells["user"] >= 0) & (cells["item"] >= 0)
        self._pairs = pd.Index(np.unique(self._keys("pair", on_pair, as_codes=True)))
        self._sizes = {
            "user": len(rows.user_indices),
            "item": rows.item_count,
            "context": len(rows.context_indices),
            "pair": len(self._pairs) + 1,  # Key 0 is any pair that no table lists.
        }

    def cells(self, channel: Channel, placebo: bool = False) -> Cells:
        """A placebo's values are shuffled among the keys that have one."""
        own = np.flatnonzero(self._cells["channel"] == channel.index)
        keys = self._keys(channel.level, own)
        if placebo and channel.level != "context":
            keys = self._shuffled(keys, channel.dimension)
        return Cells(keys, *(self._cells[name][own] for name in ("token", "number", "copies")))

    def entity_matrix(self, level: str) -> sparse.csr_array:
        """A row for each user, or each item."""
        size = self._sizes[level]
        matrix = self._placed(sparse.csr_array(np.ones((size, 1), np.float32)), ALWAYS_ON[level])
        return sum((self._encoded(block) for block in self._blocks(level)), matrix)

    def contexts(self) -> Coded:
        """For each rated row, its row in a matrix of the distinct contexts."""
        parts = [(self._row_contexts(b), self._encoded(b)) for b in self._blocks("context")]
        return self._combined(parts, len(self._rows.items))

    def pairs(self, rows: np.ndarray, items: np.ndarray) -> tuple[Coded, dict[range, np.ndarray]]:
        """Likewise for each pair; and each real comparison's codes, by its columns."""
        parts = []
        real_codes: dict[range, np.ndarray] = {}
        for block in self._blocks("pair"):
            if block.encoding:
                part = self._keys_at(block, block.channels[0], rows, items), self._encoded(block)
            else:
                width = len(block.columns)
                one_hot = sparse.eye_array(width + 1, width, k=-1, dtype=np.float32, format="csr")
                part = self._compare(block, rows, items), self._placed(one_hot, block.columns.start)
                real_codes |= {} if block.placebo else {block.columns: part[0]}
            parts.append(part)
        return self._combined(parts, len(rows)), real_codes

    def covers(self, block: Block, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Whether an encoded feature's table has a value, even one that its vocabulary lacks."""
        channel = block.channels[0]
        has_value = np.zeros(self._sizes[channel.level], bool)
        has_value[self.cells(channel).keys] = True
        return has_value[self._keys_at(block, channel, rows, items)]

    def _blocks(self, level: str) -> list[Block]:
        return [block for block in self._space.blocks if block.level == level]

    def _keys(self, level: str, which: np.ndarray, as_codes: bool = False) -> np.ndarray:
        if level == "item":
            return self._cells["item"][which]
        if level == "context":
            return np.searchsorted(self._rows.context_indices, self._cells["context"][which])
        users = np.searchsorted(self._rows.user_indices, self._cells["user"][which])
        if level == "user":
            return users
        codes = users * self._rows.item_count + self._cells["item"][which]
        return codes if as_codes else self._pairs.get_indexer(codes) + 1

    def _keys_at(
        self, block: Block, channel: Channel, rows: np.ndarray, items: np.ndarray
    ) -> np.ndarray:
        if channel.level == "item":
            return items
        if channel.level == "context":
            return self._row_contexts(block)[rows]
        users = self._rows.users[rows]
        if channel.level == "user":
            return users
        return self._pairs.get_indexer(users.astype(np.int64) * self._rows.item_count + items) + 1

    def _shuffled(self, keys: np.ndarray, dimension: str | None) -> np.ndarray:
        distinct, positions = np.unique(keys, return_inverse=True)
        order = np.argsort(uniforms(derive_seed(self._seed, "placebo", dimension), distinct))
        return distinct[order][positions]

    def _row_contexts(self, block: Block) -> np.ndarray:
        """Relabelling contexts would destroy nothing, so a placebo shuffles them among rows."""
        contexts = self._rows.contexts
        if not block.placebo:
            return contexts
        keys = [self.cells(one).keys for one in block.channels if one.level == "context"]
        covered = np.flatnonzero(np.isin(contexts, np.concatenate(keys)))
        shuffled = contexts.copy()
        shuffled[covered] = contexts[self._shuffled(covered, block.dimension)]
        return shuffled

    def _encoded(self, block: Block) -> sparse.csr_array:
        assert block.encoding
        cells = self.cells(block.channels[0], block.placebo)
        matrix = block.encoding.encode(cells, self._sizes[block.level])
        return self._placed(unit_rows(matrix), block.columns.start)

    def _placed(self, matrix: sparse.csr_array, offset: int) -> sparse.csr_array:
        entries = matrix.data, matrix.indices + offset, matrix.indptr
        return sparse.csr_array(entries, shape=(matrix.shape[0], self._space.width))

    def _compare(self, block: Block, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        if block.kind == "friends":
            return self._friend_codes(block, rows, items)
        half = len(block.channels) // 2
        sides: list[object] = []
        for channels in (block.channels[:half], block.channels[half:]):
            first = channels[0]
            if block.kind == "same":
                cells = self.cells(first, block.placebo)
                sides.append(
                    comparisons.grouped(cells.keys, cells.tokens, self._sizes[first.level])
                )
            else:
                sides.append(self._positions(channels, block.placebo))
            sides.append(self._keys_at(block, first, rows, items))
        compare = comparisons.same_codes if block.kind == "same" else comparisons.distance_codes
        return compare(*sides)  # type: ignore[arg-type]

    def _positions(self, channels: tuple[Channel, ...], placebo: bool) -> np.ndarray:
        if channels[0].level != channels[1].level:
            raise StudyError(
                f"{channels[0].label} describes the {channels[0].level} but {channels[1].label} "
                f"the {channels[1].level}. {_DISTANCE_ORDER}"
            )
        degrees = []
        for channel, name, limit in zip(
            channels, ("latitude", "longitude"), (90, 360), strict=True
        ):
            cells = self.cells(channel, placebo)
            if len(np.unique(cells.keys)) < len(cells.keys):
                raise StudyError(
                    f"{channel.label} has several values for one {channel.level}; keep one."
                )
            if (largest := np.abs(cells.numbers).max(initial=0)) > limit:
                raise StudyError(
                    f"{channel.label} reaches {largest:g}, which is no {name} in degrees. "
                    + _DISTANCE_ORDER
                )
            degrees.append(cells.means(self._sizes[channel.level]))
        return comparisons.unit_vectors(*degrees)

    def _friend_codes(self, block: Block, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        (channel,) = block.channels
        own = self._cells["channel"] == channel.index
        friends = self._cells["friend"][own]
        users = self.cells(channel, block.placebo).keys
        # One's own likes are the labels, and a shuffle can hand a user a list that names them.
        others = self._rows.user_indices[users] != friends
        known, numbered = np.unique(friends[others], return_inverse=True)
        likers = self._likes["user"]
        is_known = np.isin(likers, known)
        starts = np.append(np.searchsorted(likers[is_known], known), is_known.sum())
        return comparisons.friend_codes(
            self._rows.users[rows],
            items,
            self._rows.times[rows],
            comparisons.grouped(users[others], numbered, self._sizes["user"]),
            comparisons.Lists(starts, self._likes["item"][is_known].astype(np.int64)),
            np.nan_to_num(self._likes["time"][is_known], nan=-np.inf),
            self._rows.item_count,
        )

    def _combined(self, parts: Iterable[Coded], count: int) -> Coded:
        """Number the combinations of codes that occur: there are few, however many pairs."""
        parts = list(parts)
        matrix = sparse.csr_array((1, self._space.width), dtype=np.float32)
        if not parts:
            return np.zeros(count, np.uint8), matrix
        combinations, bound = np.zeros(count, np.int64), 1
        for codes, rows in parts:
            if bound * rows.shape[0] >= 2**62:
                combinations, distinct = pd.factorize(combinations)
                bound = len(distinct)
            combinations *= rows.shape[0]
            combinations += codes
            bound *= rows.shape[0]
        combinations, distinct = pd.factorize(combinations)
        sample = np.zeros(len(distinct), np.int64)
        sample[combinations] = np.arange(count)
        matrices = [rows[codes[sample]] for codes, rows in parts]
        return combinations.astype(np.min_scalar_type(len(distinct))), sum(
            matrices[1:], matrices[0]
        )
