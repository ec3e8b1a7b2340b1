"""Whether a column of the interactions describes the item, the user, or the occasion.

A sampled negative inherits its partner's context. If it inherited an item's attribute that way,
the mismatch with its own item would give its label away.
"""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dataworth.errors import Problems, StudyError
from dataworth.features.channels import Channel
from dataworth.features.reading import channel_value
from dataworth.lake.sources import Sources
from dataworth.progress import log
from dataworth.study.base import INTERACTIONS

NEARLY_DETERMINED = 0.6


def value_name(channel: Channel) -> str:
    return f"channel_{channel.index}"


def interaction_values(sources: Sources, channels: Sequence[Channel]) -> list[Column]:
    """What `read_interactions` must carry along for the channels on the interaction row."""
    table = sources.table(INTERACTIONS)
    on_row = [channel for channel in channels if channel.table == INTERACTIONS]
    return [channel_value(channel, table).alias(value_name(channel)) for channel in on_row]


def settle_levels(rows: DataFrame, channels: Sequence[Channel]) -> list[Channel]:
    """Give each channel on the interaction row its level, or refuse it."""
    problems, settled = Problems(), []
    for channel in channels:
        with problems.gather():
            settled.append(_settle(rows, channel) if channel.table == INTERACTIONS else channel)
    problems.raise_any()
    return settled


def context_of(channels: Sequence[Channel]) -> dict[str, Column]:
    """The values that make up a context, under readable and distinct names."""
    context: dict[str, Column] = {}
    for channel in channels:
        if channel.level == "context":
            name = channel.label.removeprefix(f"{INTERACTIONS}.")
            context[f"{name}#{channel.index}" if name in context else name] = F.col(
                value_name(channel)
            )
    return context


def _settle(rows: DataFrame, channel: Channel) -> Channel:
    present = rows.select("user", "item", F.col(value_name(channel)).alias("value")).dropna()
    for level in ("item", "user"):
        if (
            present.groupBy(level)
            .agg(F.count_distinct("value").alias("n"))
            .where("n > 1")
            .isEmpty()
        ):
            log.info(
                "%s is constant for each %s, so it describes the %s", channel.label, level, level
            )
            if level == "item" or channel.feature:
                return replace(channel, level=level)
    if channel.feature is None:
        raise StudyError(
            f"candidates.{channel.owner}: {channel.label} differs between the rows of one item. "
            "Use a column that describes the item."
        )
    share = _share_explained_by_item(present, channel.form == "number")
    if share >= NEARLY_DETERMINED and not channel.allows_leak:
        raise StudyError(
            f"dimensions.{channel.dimension}: the item nearly determines {channel.label} "
            f"({share:.0%} of its variation), so as context it would give sampled negatives away. "
            "Move it to a table keyed by item, or, if it truly is the occasion, set "
            "`allow_leak = true` on the feature."
        )
    return channel


def _share_explained_by_item(present: DataFrame, is_number: bool) -> float:
    """1 - (how much two rows of one item differ) / (how much any two rows differ)."""
    if is_number:
        tamed = F.signum("value") * F.log1p(F.abs("value"))
        spreads = present.groupBy("item").agg(F.count("*").alias("n"), F.var_samp(tamed).alias("v"))
        overall = present.agg(F.var_samp(tamed)).collect()[0][0]
    else:
        counts = present.groupBy("item", "value").agg(F.count("*").cast("double").alias("c"))
        totals = counts.groupBy("value").agg(F.sum("c").alias("c"))
        unequal = 1 - F.try_divide(
            F.sum(F.col("c") * (F.col("c") - 1)), F.sum("c") * (F.sum("c") - 1)
        )
        spreads = counts.groupBy("item").agg(F.sum("c").alias("n"), unequal.alias("v"))
        overall = totals.agg(unequal).collect()[0][0]
    weight = F.col("n") - 1
    within = spreads.agg(F.sum(F.col("v") * weight) / F.sum(weight)).collect()[0][0]
    return 1 - within / overall
