"""One numbering of all feature columns, placebos included. A model is a selection from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dataworth.features.channels import Channel
from dataworth.features.comparisons import FRIEND_COUNTS, KILOMETRES, SAME_CODES
from dataworth.features.encoding import Encoding
from dataworth.study import Study
from dataworth.study.dimensions import TimePart
from dataworth.study.tables import Level

ALWAYS_ON = {"user": 0, "item": 1}
_COMPARISON_WIDTHS = {
    "same": SAME_CODES,
    "distance": len(KILOMETRES),
    "friends": len(FRIEND_COUNTS),
}
_GLOBAL_IN_THE_PAPER = ("location", "temporal", "time")


@dataclass(frozen=True)
class Block:
    """The columns of one feature, or of its placebo."""

    dimension: str
    kind: str
    channels: tuple[Channel, ...]
    encoding: Encoding | None
    level: Level
    latent: bool
    placebo: bool
    columns: range


@dataclass(frozen=True)
class FeatureSpace:
    blocks: tuple[Block, ...]
    always_on: bool

    @property
    def width(self) -> int:
        return self.blocks[-1].columns.stop

    def select(self, dimensions: Collection[str], placebo: str | None) -> list[Block]:
        return [
            block
            for block in self.blocks
            if (block.dimension == placebo if block.placebo else block.dimension in dimensions)
        ]

    def columns_of(self, blocks: Sequence[Block]) -> np.ndarray:
        ranges = [range(len(ALWAYS_ON) * self.always_on), *(block.columns for block in blocks)]
        return np.concatenate([np.arange(one.start, one.stop) for one in ranges])


def feature_space(
    study: Study, channels: Sequence[Channel], encodings: Mapping[int, Encoding]
) -> FeatureSpace:
    blocks, start = [], len(ALWAYS_ON)
    is_paper = study.model.is_paper
    for position, (dimension, feature) in enumerate(study.features):
        own = tuple(channel for channel in channels if channel.owner == position)
        encoding = encodings.get(own[0].index)
        level: Level = own[0].level if encoding else "pair"
        width = encoding.width if encoding else _COMPARISON_WIDTHS[feature.kind]
        global_by_default = is_paper and (
            dimension in _GLOBAL_IN_THE_PAPER or level == "context" or isinstance(feature, TimePart)
        )
        wanted = not global_by_default if feature.latent is None else feature.latent
        has_placebo = dimension in study.priced and not is_paper
        for placebo in (False, True)[: 1 + has_placebo]:
            columns = range(start, start + width)
            latent = wanted and level != "pair"
            blocks.append(
                Block(dimension, feature.kind, own, encoding, level, latent, placebo, columns)
            )
            start += width
    return FeatureSpace(tuple(blocks), always_on=not is_paper)
