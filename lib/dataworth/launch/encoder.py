"""From items' cells to their features, the same way in training and in serving."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import sparse

from dataworth.blocks.parts import Columns
from dataworth.features.availability import catalogue_of
from dataworth.features.channels import Channel
from dataworth.features.encoding import Cells, Encoding
from dataworth.interactions.candidates import Catalogue
from dataworth.ranking.sparse import Matrix
from dataworth.study.dimensions import Feature

_CELL_TYPES = {"item": "int32", "token": "int64", "number": "float64", "copies": "int32"}


def counted_cells(cells: DataFrame) -> DataFrame:
    """One row for each distinct (channel, item, token, number), with its `copies`."""
    same = cells.groupBy("channel", "item", "token", "number")
    return same.agg(F.count("*").cast("int").alias("copies"))


def hashed_tokens(cells: DataFrame) -> DataFrame:
    return cells.withColumn("token", F.xxhash64("token"))


def cells_of(columns: Columns | None, channel: Channel) -> Cells:
    """One channel's share of the packed `hashed_tokens`."""
    if columns is None:
        return Cells(*(np.empty(0, kind) for kind in _CELL_TYPES.values()))
    own = columns["channel"] == channel.index
    return Cells(*(columns[name][own] for name in _CELL_TYPES))


def candidates_of(columns: Columns | None, limits: Sequence[Channel], size: int) -> Catalogue:
    by_limit = [(channel, cells_of(columns, channel)) for channel in limits]
    return catalogue_of(by_limit, np.full(size, -np.inf), np.ones(size))


@dataclass(frozen=True)
class ItemEncoder:
    """The channels' encodings side by side; `kept` are the columns that passed the filter."""

    channels: list[Channel]
    encodings: list[Encoding]
    kept: list[int]

    @property
    def groups(self) -> np.ndarray:
        """For each feature, the position of its channel."""
        widths = [encoding.width for encoding in self.encodings]
        return np.repeat(np.arange(len(widths)), widths)[self.kept]

    @property
    def dimensions(self) -> np.ndarray:
        return np.array([channel.dimension for channel in self.channels], object)[self.groups]

    @property
    def names(self) -> list[str]:
        names = [name for encoding in self.encodings for name in encoding.names]
        return [names[column] for column in self.kept]

    def encode(self, columns: Columns | None, size: int) -> Matrix:
        pairs = zip(self.channels, self.encodings, strict=True)
        blocks = [encoding.encode(cells_of(columns, channel), size) for channel, encoding in pairs]
        features = sparse.hstack(blocks, format="csr")[:, self.kept]
        features.sort_indices()
        return features

    def unseen(self, columns: Columns | None) -> dict[str, np.ndarray]:
        """For each column of a table, its distinct tokens that are not in the vocabulary."""
        return {
            channel.label: np.setdiff1d(cells_of(columns, channel).tokens, encoding.tokens)
            for channel, encoding in zip(self.channels, self.encodings, strict=True)
            if encoding.tokens and not encoding.has_other
        }

    def to_json(self) -> dict[str, Any]:
        channels = [
            {key: getattr(channel, key) for key in ("reference", "form", "dimension")}
            | {"feature": channel.feature and channel.feature.model_dump()}
            for channel in self.channels
        ]
        encodings = [asdict(encoding) for encoding in self.encodings]
        return {"channels": channels, "encodings": encodings, "kept": self.kept}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        to_feature: Any = TypeAdapter(Feature).validate_python
        channels = [
            Channel(index, index, level="item", **one | {"feature": to_feature(one["feature"])})
            for index, one in enumerate(stored["channels"])
        ]
        return cls(channels, [Encoding(**one) for one in stored["encodings"]], stored["kept"])
