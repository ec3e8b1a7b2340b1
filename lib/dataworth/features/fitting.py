"""Vocabularies and knots, from the cells of training keys alone."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from dataworth.errors import Problems
from dataworth.features.cells import NO_KEY
from dataworth.features.channels import Channel
from dataworth.features.encoding import Encoding, quantile_knots
from dataworth.features.reading import KEYS
from dataworth.study.tables import folded

MAX_VOCABULARY = 1_000_000
_NUMBER_SAMPLE = 50_000
_KEYS_OF = {"user": ["user"], "item": ["item"], "pair": ["user", "item"], "context": ["context"]}


def training_cells(cells: DataFrame, channels: Sequence[Channel], training: DataFrame) -> DataFrame:
    """The cells whose key is in a training row, with the number of such rows as `weight`."""
    levels = sorted({channel.level for channel in channels if channel.is_encoded})
    keys = [
        F.struct(*((F.col(k) if k in _KEYS_OF[level] else F.lit(NO_KEY)).alias(k) for k in KEYS))
        for level in levels
    ]
    if not keys:
        return cells.limit(0).withColumn("weight", F.lit(0))
    weights = training.select(F.inline(F.array(*keys))).groupBy(*KEYS).count()
    return cells.join(weights.withColumnRenamed("count", "weight"), list(KEYS))


def fit_encodings(
    cells: DataFrame, channels: Sequence[Channel], min_keys: int = 2
) -> dict[int, Encoding]:
    """By channel index. `cells` have a `weight`, which ranks tokens for `top`.

    A token on fewer than `min_keys` users or items only repeats their ids, and is dropped.
    """
    encoded = [channel for channel in channels if channel.is_encoded]
    numbers = _sample_numbers(cells, [c.index for c in encoded if c.form == "number"])
    vocabularies = _vocabularies(cells, [c for c in encoded if c.form == "tokens"], min_keys)
    problems, encodings = Problems(), {}
    for channel in encoded:
        keep = getattr(channel.feature, "keep", None)
        if channel.index in numbers:
            encodings[channel.index] = Encoding(
                channel.label, knots=quantile_knots(numbers[channel.index])
            )
        elif channel.index in vocabularies:
            tokens, texts = vocabularies[channel.index]
            encodings[channel.index] = Encoding(channel.label, tokens, texts, keep is not None)
            if len(tokens) > MAX_VOCABULARY:
                problems.found.append(
                    f"{channel.label} has more than {MAX_VOCABULARY:,} values, the limit. Set "
                    "`top` on the feature."
                )
        else:
            wanted = "that is in `keep`" if keep else "that two keys share"
            problems.found.append(
                f"dimensions.{channel.dimension}: among the training rows {channel.label} has no "
                f"value{f' {wanted}' * (channel.form == 'tokens')}. Check the column and the "
                "feature's `kind`, `split` and `known_at`."
            )
    problems.raise_any()
    return encodings


def _vocabularies(
    cells: DataFrame, channels: Sequence[Channel], min_keys: int
) -> dict[int, tuple[list[int], list[str]]]:
    if not channels:
        return {}
    wanted, within_top = F.lit(False), F.lit(False)
    for channel in channels:
        own = F.col("channel") == channel.index
        keep = getattr(channel.feature, "keep", None)
        if keep is not None:
            wanted |= own & F.lower("token").isin(folded([str(value) for value in keep]))
        else:
            wanted |= own & (F.col("keys") >= (1 if channel.level == "context" else min_keys))
        top = getattr(channel.feature, "top", None) or MAX_VOCABULARY + 1
        within_top |= own & (F.col("rank") <= top)
    counted = (
        cells.where(F.col("channel").isin([channel.index for channel in channels]))
        .groupBy("channel", "token")
        .agg(F.count("*").alias("keys"), F.sum("weight").alias("weight"))
    )
    rank = F.row_number().over(Window.partitionBy("channel").orderBy(F.desc("weight"), "token"))
    ranked = counted.where(wanted).withColumn("rank", rank).where(within_top)
    found = ranked.select("channel", "rank", "token", F.xxhash64("token").alias("hash")).toArrow()
    groups = found.to_pandas().sort_values("rank").groupby("channel")
    return {index: (rows["hash"].tolist(), rows["token"].tolist()) for index, rows in groups}


def _sample_numbers(cells: DataFrame, channels: list[int]) -> dict[int, np.ndarray]:
    if not channels:
        return {}
    order = Window.partitionBy("channel").orderBy(F.xxhash64(*KEYS, "number"))
    ranked = cells.where(F.col("channel").isin(channels)).withColumn(
        "n", F.row_number().over(order)
    )
    sample = ranked.where(F.col("n") <= _NUMBER_SAMPLE).select("channel", "number").toArrow()
    return {
        index: rows.to_numpy() for index, rows in sample.to_pandas().groupby("channel")["number"]
    }
