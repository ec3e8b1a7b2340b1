"""Refusing a query that turns held-out interactions into features."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dataworth.errors import Problems
from dataworth.features.cells import by_table
from dataworth.features.channels import Channel
from dataworth.features.reading import table_cells, table_keys
from dataworth.interactions.kinds import TRAIN
from dataworth.interactions.log import Log, with_id
from dataworth.lake.runs import Run
from dataworth.lake.sources import Sources
from dataworth.study.base import INTERACTIONS


def refuse_leaking_queries(run: Run, channels: Sequence[Channel], log: Log) -> None:
    """A query over the interactions must say the same of a key without the held-out rows."""
    problems, sources = Problems(), run.sources
    for name, group in by_table(channels).items():
        guarded = [channel for channel in group if channel.feature and not channel.allows_leak]
        if name == INTERACTIONS or not guarded or not sources.uses_interactions(name):
            continue
        full = sources.table(name)
        partial = sources.over_other_interactions(name, _training_part(sources, log))
        keys = list(table_keys(full))
        before = table_cells(partial, guarded).select("channel", *keys, "token", _rounded())
        after = table_cells(full, guarded).select("channel", *keys, "token", _rounded())
        known = partial.frame.select([key.alias(k) for k, key in table_keys(partial).items()])
        changed = after.subtract(before).join(known, keys, "semi").select("channel").distinct()
        leaking = {row.channel for row in changed.collect()}
        problems.found += [
            f"dimensions.{channel.dimension}: {channel.label} is computed from the interactions, "
            "held-out ones included, so it knows the answers. Compute it from an earlier period "
            "in a table of its own, or set `allow_leak = true` on the feature."
            for channel in guarded
            if channel.index in leaking
        ]
    problems.raise_any()


def _rounded() -> Column:
    """An average of equal numbers can differ in its last bits."""
    return F.col("number").cast("float")


def _training_part(sources: Sources, log: Log) -> DataFrame:
    table, spec = sources.table(INTERACTIONS), sources.study.interactions
    pairs = log.rows.where(F.col("split") == TRAIN).select("user", "item")
    pairs = with_id(with_id(pairs, "user", log.users), "item", log.items).toDF("_user", "_item")
    same_pair = (table.id(spec.user) == F.col("_user")) & (table.id(spec.item) == F.col("_item"))
    return table.frame.join(pairs, same_pair, "semi")
