"""Sending rows, cells and friends' likes to their shards, and the examples back out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dataworth.blocks import parts
from dataworth.factorization.shard import OTHERS, SCORED, ShardPlan, build_shard
from dataworth.features.cells import NO_KEY
from dataworth.interactions.kinds import SPLIT_NAMES, TRAIN
from dataworth.interactions.log import Log, with_id
from dataworth.lake.runs import Run

ROWS_PER_SHARD = 25_000_000
TUNING_ROWS = 1_500_000
_EVERY_SHARD = -1
_CELL_TYPES = dict.fromkeys(("channel", "user", "item", "context", "friend", "copies"), "int32") | {
    "token": "int64",
    "number": "float64",
}
_LIKE_TYPES = {"user": "int32", "item": "int32", "time": "float64"}


@dataclass(frozen=True)
class Shards:
    """Parts by shard. `tuning` is shard 0, or an extra shard that holds a sample of the users."""

    parts: DataFrame
    count: int
    tuning: int
    train_rows: int
    user_count: int

    def named(self, *names: str) -> DataFrame:
        """The parts of the real shards."""
        return self.parts.where(F.col("name").isin(*names) & (F.col("task") < self.count))


def build_shards(run: Run, log: Log, cells: DataFrame, plan: ShardPlan) -> Shards:
    rows, users = log.counts["interactions"], log.counts["users"]
    count = min(run.study.model.shards or math.ceil(rows / ROWS_PER_SHARD), users)
    tuning_users = math.ceil(users * TUNING_ROWS / rows)
    has_extra = run.study.model.tuning_budget > 1 and (count > 1 or tuning_users < users)
    tasks = count + has_extra

    def to_shards(frame: DataFrame) -> DataFrame:
        extra = [F.when(F.col("user") < tuning_users, count)] * has_extra
        return frame.withColumn(
            "shard", F.explode(F.array_compact(F.array(F.col("user") % count, *extra)))
        )

    def build() -> DataFrame:
        sharded_rows, own_cells = (
            to_shards(log.rows),
            to_shards(cells.where(F.col("user") != NO_KEY)),
        )
        item_cells = cells.where((F.col("user") == NO_KEY) & (F.col("item") != NO_KEY))
        sharded_cells = own_cells.unionByName(item_cells.withColumn("shard", F.lit(_EVERY_SHARD)))
        if any(c.level == "context" for block in plan.space.blocks for c in block.channels):
            contexts = sharded_rows.select("shard", "context").distinct()
            sharded_cells = sharded_cells.unionByName(cells.join(contexts, "context"))
        sightings = log.rows.groupBy("item").agg(
            F.min("time").alias("first_seen"),
            F.count("*").alias("rows"),
            F.lit(_EVERY_SHARD).alias("shard"),
        )
        inputs = {
            "rows": sharded_rows,
            "cells": sharded_cells.withColumn("token", F.xxhash64("token")),
            "sightings": sightings,
        }
        if any(block.kind == "friends" for block in plan.space.blocks):
            inputs["likes"] = _friends_likes(own_cells, log.rows)
        packed = parts.union(*(parts.pack(frame, name, "shard") for name, frame in inputs.items()))
        every_shard = F.sequence(F.lit(0), F.lit(tasks - 1))
        targets = F.when(F.col("task") == _EVERY_SHARD, every_shard).otherwise(F.array("task"))
        return parts.run_tasks(parts.route(packed, targets), tasks, partial(_build, plan, count))

    return Shards(
        run.scratch.keep("shards", build), count, count * has_extra, log.counts["train"], users
    )


def _friends_likes(sharded_cells: DataFrame, rows: DataFrame) -> DataFrame:
    friends = sharded_cells.where(F.col("friend") != NO_KEY)
    wanted = friends.select("shard", F.col("friend").alias("user")).distinct()
    liked = rows.where(F.col("label") & (F.col("split") == TRAIN))
    return liked.groupBy("user", "item").agg(F.min("time").alias("time")).join(wanted, "user")


def _build(plan: ShardPlan, count: int, shard: int, inputs: parts.Inputs) -> Iterator[parts.Output]:
    def take(name: str) -> parts.Columns:
        types = {"cells": _CELL_TYPES, "likes": _LIKE_TYPES}.get(name, {})
        columns = inputs.columns(name) or {key: np.empty(0, kind) for key, kind in types.items()}
        inputs.release(name)
        return columns

    for name, value in build_shard(plan, take):
        if name in (SCORED, OTHERS):
            yield from parts.in_packs(shard, name, value)
        else:
            yield shard, name, value
        if name == "shard" and shard == count:
            return  # Tuning needs no more.
        if name == "shard" and count > 1:
            yield shard, "visits", {target: value.visits(target) for target in plan.targets}


def examples_table(packs: DataFrame, log: Log, has_time: bool) -> DataFrame:
    """From the shards' parts SCORED, or OTHERS, or both."""
    schema = (
        "example_id long, item int, context int, label boolean, sampled boolean, split byte, "
        "rating double, time double, covered long"
    )
    listing = parts.unpack(packs, schema).withColumns(
        {
            "user": F.shiftright("example_id", 32).cast("int"),
            "label": F.col("label").cast("int"),
            "split": F.get(F.lit(list(SPLIT_NAMES)), F.col("split").cast("int")),
            "time": F.when(F.lit(has_time), F.timestamp_seconds("time")),
        }
    )
    named = with_id(with_id(listing, "user", log.users), "item", log.items)
    named = with_id(named, "context", log.contexts)
    return named.withColumn("context", F.nullif("context", F.lit("{}")))
