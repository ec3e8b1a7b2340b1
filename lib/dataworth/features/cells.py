"""All channels' cells, keyed by index, holding only what was known in time."""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.errors import Problems
from dataworth.features.channels import Channel
from dataworth.features.levels import context_of, value_name
from dataworth.features.reading import KEYS, channel_value, table_cells, to_cells
from dataworth.interactions.kinds import TRAIN
from dataworth.interactions.log import Log, context_id, interaction_columns
from dataworth.lake.runs import Run
from dataworth.lake.sources import Sources
from dataworth.study.base import INTERACTIONS
from dataworth.study.dimensions import Friends

NO_KEY = -1


def by_table(channels: Sequence[Channel]) -> dict[str, list[Channel]]:
    ordered = sorted(channels, key=lambda channel: channel.table)
    return {name: list(group) for name, group in groupby(ordered, lambda channel: channel.table)}


def require_columns(sources: Sources, channels: Sequence[Channel]) -> None:
    """Open every table in use, and report all missing tables and columns together."""
    problems = Problems()
    with problems.gather():
        interaction_columns(sources)
    for channel in channels:
        with problems.gather():
            channel_value(channel, sources.table(channel.table))
    for name in by_table(channels).keys() - {INTERACTIONS}:
        spec = sources.study.tables[name]
        for column in filter(None, (spec.user, spec.item, spec.known_at)):
            with problems.gather():
                sources.table(name).field(column)
    problems.raise_any()


def read_cells(run: Run, channels: Sequence[Channel], usable: DataFrame) -> DataFrame:
    """Cells keyed by ids as text, for known and new keys alike. `usable` are the interactions."""

    def every_table() -> DataFrame:
        frames = [
            table_cells(run.sources.table(name), group)
            for name, group in by_table(channels).items()
            if name != INTERACTIONS
        ]
        keys = {"user": F.col("user"), "item": F.col("item")}
        for level, key in (keys | {"context": context_id(context_of(channels))}).items():
            on_row = [one for one in channels if one.table == INTERACTIONS and one.level == level]
            if on_row:
                values = [(channel, F.col(value_name(channel))) for channel in on_row]
                frames.append(to_cells(usable, {level: key}, values).distinct())
        return reduce(DataFrame.unionByName, frames)

    return run.scratch.keep("text-cells", every_table)


def index_cells(run: Run, channels: Sequence[Channel], cells: DataFrame, log: Log) -> DataFrame:
    """Columns: channel, user, item, context (indices, or -1), token, friend, number, copies."""

    def indexed() -> DataFrame:
        friends = [channel.index for channel in channels if isinstance(channel.feature, Friends)]
        frame = cells.withColumn("friend", F.when(F.col("channel").isin(friends), F.col("token")))
        dictionaries = zip(
            (*KEYS, "friend"), (log.users, log.items, log.contexts, log.users), strict=True
        )
        for key, ids in dictionaries:
            frame = frame.join(ids.select(F.col("id").alias(key), "index"), key, "left")
            frame = frame.where(F.col(key).isNull() | F.col("index").isNotNull())
            frame = frame.withColumn(key, F.coalesce("index", F.lit(NO_KEY))).drop("index")
        if any(table.known_at for table in run.study.tables.values()):
            frame = _known_in_training(frame, log.rows)
        same = frame.groupBy("channel", *KEYS, "token", "friend", "number")
        return same.agg(F.count("*").cast("int").alias("copies"))

    return run.scratch.keep("cells", indexed)


def _known_in_training(cells: DataFrame, rows: DataFrame) -> DataFrame:
    """A user's training period ends with their last training row; an item's with everyone's."""
    training = rows.where(F.col("split") == TRAIN)
    end = training.agg(F.max("time")).collect()[0][0]
    user_ends = training.groupBy("user").agg(F.max("time").alias("user_end"))
    cutoff = F.when(F.col("user") == NO_KEY, F.lit(end)).otherwise(F.col("user_end"))
    in_time = F.col("known_at") <= F.coalesce(cutoff, F.lit(float("-inf")))
    return cells.join(user_ends, "user", "left").where(in_time).drop("user_end")
